"""Marginals for many instances of a compiled model."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.engines.sums.batch import Sums
from softcfn.engines.sums.layout import ELIMINATION, OUT_OF_RANGE
from softcfn.expressions import Labels
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.compiled.arguments import Arguments, Path
from softcfn.inference.compiled.derivatives import pulled_back
from softcfn.inference.compiled.structure import OBJECTIVE
from softcfn.inference.compiled.templates import Templates, Wave
from softcfn.inference.probabilities.models import Marginals, exact_marginals, given_codes
from softcfn.inference.probabilities.running import Request, Summation

_SCALES = np.ones(OBJECTIVE + 1)


class _Answer(NamedTuple):
    """Where an instance's results are."""

    wave: Wave
    row: int
    sums: Sums
    eliminated: set[int]


def _offsets(sizes: Ints) -> Ints:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


class ManyMarginals(Sequence[Marginals]):
    """``Marginals`` for each instance. ``log_partition`` is an array, and ``gradient`` gives its derivatives.

    Indexed by a variable's name, it gives that variable's probabilities in each instance, or None where there are none.
    """

    def __init__(
        self, templates: Templates, batch: Arguments, given: Sequence[Mapping[str, Any]] | None, n_jobs: int | None
    ) -> None:
        if given is not None and (isinstance(given, Mapping) or len(given) != len(batch)):
            raise ModelError(f"given needs a mapping of codes for each of the {len(batch)} instances")
        self._batch, self._given, self.log_partition = batch, given, np.empty(len(batch))
        self._answers: dict[int, _Answer] = {}
        self._as_models: dict[int, Marginals] = {}
        self.obstacle: str | None = None  # why some instances were stated one at a time, if so
        for wave in templates.waves(batch):
            self.obstacle, sums = wave.obstacle or self.obstacle, self._new_sums(wave)
            summation = Summation(wave.data, wave.starts, _SCALES, sums, n_jobs)
            left = summation.run(wave.members, wave.templates)  # type: ignore[arg-type]
            for row, members in enumerate(wave.members):
                self.log_partition[members] = sums.log_partitions[members]
                self._answers.update(dict.fromkeys(members.tolist(), _Answer(wave, row, sums, summation.eliminated)))
            for row, instance in left:
                try:
                    model = templates.model(wave, row, instance, sums.statuses[instance] != OUT_OF_RANGE)
                    request = Request() if given is None else Request(given_codes(model, given[instance]))
                    self._as_models[instance] = found = exact_marginals(model, request)
                except Exception as error:
                    if len(batch) > 1:
                        error.add_note(f"This is instance {instance}.")
                    raise
                self.log_partition[instance] = found.log_partition

    def _new_sums(self, wave: Wave) -> Sums:
        """An instance's gradient is by each of its trace's sources in turn."""
        sizes, starts = np.zeros((len(self), 3), np.int64), np.zeros(wave.starts.shape, np.int64)
        codes: dict[int, Ints] = {}
        for members, trace, template in zip(wave.members, wave.traces, wave.templates, strict=True):
            if trace is None or template is None or template.header == b"":
                continue
            assert trace.model is not None
            firsts = trace.model.tape.program.firsts
            sizes[members] = template.label_count, len(template.sizes), firsts[-1]  # type: ignore[attr-defined]
            starts[members, : len(firsts) - 1] = firsts[:-1][: len(starts.T)]
            for instance in members.tolist() if self._given is not None else ():
                codes[instance] = given_codes(trace.model, self._given[instance])  # type: ignore[index]
        request = Request(np.concatenate([codes[instance] for instance in sorted(codes)])) if codes else Request()
        return request.sums(*map(_offsets, sizes.T), starts, len(_SCALES), len(_SCALES))  # type: ignore[call-arg,misc,arg-type]

    def __len__(self) -> int:
        return len(self.log_partition)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._of_variable(index)
        instance = range(len(self))[index]
        if isinstance(instance, range):
            return [self[number] for number in instance]
        if instance in self._as_models:
            return self._as_models[instance]
        wave, row, sums, eliminated = self._answers[instance]
        trace: Any = wave.traces[row]
        template: Any = wave.templates[row]
        return Marginals(
            trace.model,
            functools.partial(trace.instantiated, wave.data, wave.starts[instance]),
            self.log_partition.item(instance),
            sums.marginals[sums.marginal_offsets[instance] : sums.marginal_offsets[instance + 1]],
            template.sizes,
            ELIMINATION if instance in eliminated else template.route,
            Request(sums.given[sums.code_offsets[instance] : sums.code_offsets[instance + 1]]),
        )

    def _of_variable(self, name: str) -> list[Floats | None]:
        """Where each cell has all the array's values, as labels do, an instance's probabilities need no copy."""
        found: list[Floats | None] = []
        layouts: dict[int, tuple[int, int, tuple[int, ...]] | None] = {}  # by trace
        for instance, log_partition in enumerate(self.log_partition.tolist()):
            if log_partition == -np.inf or instance in self._as_models:
                found.append(None if log_partition == -np.inf else self[instance][name])
                continue
            wave, row, sums, _ = self._answers[instance]
            trace: Any = wave.traces[row]
            if trace.serial not in layouts:
                variable, sizes = trace.model.variable(name), wave.templates[row].sizes  # type: ignore[union-attr]
                layouts[trace.serial] = None
                if isinstance(array := variable.array, Labels):
                    first = int(sizes[: variable.first].sum()) if variable.first else 0
                    layouts[trace.serial] = first, array.size * len(array.labels), (*array.shape, len(array.labels))
            if (layout := layouts[trace.serial]) is None:
                found.append(self[instance][name])
            else:
                first = sums.marginal_offsets.item(instance) + layout[0]
                found.append(sums.marginals[first : first + layout[1]].reshape(layout[2]))
        return found

    def gradient(self, name: Path) -> list[Floats]:
        """For each instance, the derivative of its log-partition by one datum. For a score, that is its probability.

        An entry of a dict of data is named by a tuple of the keys that lead to it.
        """
        gradients = []
        for instance in range(len(self)):
            names = list(self._batch.data_of(instance))
            if name not in names:
                raise ModelError(f"instance {instance} has no datum {name!r}; its data are {names}")
            if instance in self._as_models:
                why = self.obstacle or "its data are outside what was traced"
                raise ModelError(f"instance {instance} has no gradient, as it was stated on its own: {why}")
            wave, row, sums, _ = self._answers[instance]
            by_sources = sums.gradient[sums.gradient_offsets[instance] : sums.gradient_offsets[instance + 1]]
            trace: Any = wave.traces[row]
            gradients.append(pulled_back(trace, wave.data, wave.starts[instance], by_sources, names.index(name), name))
        return gradients

    def __repr__(self) -> str:
        return f"<marginals of {len(self)} instances>"
