"""``sc.compile``."""

import bisect
import inspect
import itertools
import math
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from softcfn._support.budget import Budget
from softcfn._support.errors import EngineError
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.attempt import work_limit
from softcfn.engines.exact.batch import OUT_OF_RANGE, Answers
from softcfn.engines.exact.layout import SOLVED
from softcfn.engines.exact.tuning import LONG_WORK
from softcfn.gates.kinds import Ints
from softcfn.inference.compiled.arguments import Arguments, flattened, read_instance
from softcfn.inference.compiled.marginals import ManyMarginals
from softcfn.inference.compiled.running import Runner, checked_jobs, in_order, new_answers, solve_batch
from softcfn.inference.compiled.solutions import CompiledSolution, Solutions, Solved
from softcfn.inference.compiled.structure import OBJECTIVE
from softcfn.inference.compiled.templates import Templates, Wave
from softcfn.inference.model import Model
from softcfn.inference.probabilities.models import Marginals, sample
from softcfn.inference.probabilities.running import limited, sum_template
from softcfn.inference.solution import Solution
from softcfn.inference.solving import check_options
from softcfn.model.problem import Variable

_SCALES = np.ones(OBJECTIVE + 1)
_ONLY_FOR_MODELS = ("start", "on_solution", "verbose")  # options that the loop over templates does not have


class Compiled:
    """A function that states a model, traced once for each combination of its data's shapes and types."""

    def __init__(
        self, build: Callable[..., Any], solver: str = "auto", *, n_jobs: int | None = None, **options: Any
    ) -> None:
        from softcfn.inference.compiled.structured import structured_template  # a Decoder loads this file, but not that

        if not callable(build):
            raise TypeError(f"compile takes a function such as build(m, scores), not {build!r}")
        check_options(solver, options)
        self.build, self._solver, self._options = build, solver, options
        self._threads = checked_jobs(n_jobs) or options.get("threads")
        self.obstacle: str | None = None  # why some instances of the last call were stated one at a time, if so
        self._templates, self._stop = Templates(prefer=structured_template), options.get("stop")
        self._sum_templates = Templates(prepare=sum_template)
        self._uses_templates = solver == "auto" and all(options.get(name) in (None, False) for name in _ONLY_FOR_MODELS)
        self._limit = work_limit(math.inf if options.get("time_limit") is None else options["time_limit"])

    def solve(self, *arrays: Any, **data: Any) -> Solution:
        """The solution for one instance's data, given as ``build`` takes them after the model."""
        started, data = time.perf_counter(), self._named(arrays, data)
        pieces: list[Any] = []
        sizes: list[int] = []
        key = read_instance(data, pieces, sizes)[1]
        self._templates.follow(self.build)
        if self._uses_templates and self._stop is None and (trace := self._templates.ready(key)) is not None:
            runner = trace.runner = trace.runner or Runner(trace.template, sizes)
            answer = runner.solve(numbers := flattened(pieces), _SCALES, self._limit)
            if answer is not None and not answer[1].item(HARD):
                (codes, totals, has_searched), self.obstacle = answer, None
                instance, seconds = (trace, numbers, runner.starts, 0), time.perf_counter() - started
                return CompiledSolution(instance, trace.template, codes, totals.item(OBJECTIVE), has_searched, seconds)
        return self._solved(Arguments(self.build, [data]), started)[0]

    def solve_many(self, instances: Iterable[Mapping[str, Any]]) -> Solutions:
        """A solution for each mapping of names to data. The options, ``time_limit`` too, apply to each instance."""
        if isinstance(instances, Mapping):
            raise TypeError("solve_many takes a list with a mapping of data per instance; for one, call solve(**data)")
        started = time.perf_counter()
        self._templates.follow(self.build)
        return self._solved(Arguments(self.build, instances), started)

    def model(self, *arrays: Any, **data: Any) -> Model:
        """One instance as an ordinary model, to explain, to compare or to solve for its k best."""
        return self._templates.calling(Arguments(self.build, [self._named(arrays, data)]).model, 0)

    def marginals(self, *arrays: Any, **data: Any) -> Marginals:
        """What ``sc.marginals`` gives for one instance's model."""
        return self.marginals_many([self._named(arrays, data)])[0]

    def marginals_many(
        self, instances: Iterable[Mapping[str, Any]], given: Sequence[Mapping[str, Any]] | None = None
    ) -> ManyMarginals:
        """Marginals for each mapping of data, with the log-partitions and their gradients.

        ``given`` has for each instance a mapping from variables' names to the codes that they must have, or -1 for any.
        """
        if isinstance(instances, Mapping):
            raise TypeError("marginals_many takes a list with a mapping of data per instance; for one, call marginals")
        self._sum_templates.follow(self.build)
        arguments, seconds = Arguments(self.build, instances), self._options.get("time_limit")
        with limited(seconds and seconds * max(len(arguments), 1), self._stop):
            result = ManyMarginals(self._sum_templates, arguments, given, self._threads)
        self.obstacle = result.obstacle
        return result

    def sample(self, count: int, /, *arrays: Any, seed: int | None = None, **data: Any) -> list[Solution]:
        """What ``sc.sample`` gives for one instance's model."""
        model, seconds = self.model(*arrays, **data), self._options.get("time_limit")
        return sample(model, count, seed=seed, time_limit=seconds, stop=self._stop)

    def with_function(self, build: Callable[..., Any]) -> "Compiled":
        """Another function, compiled with the same options."""
        return Compiled(build, self._solver, n_jobs=self._threads, **self._options)

    def variables_many(self, instances: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Variable]]:
        """Each instance's variables by name, from the traces that ``marginals_many`` uses."""
        templates, batch, found = self._sum_templates, Arguments(self.build, instances), {}
        templates.follow(self.build)
        for wave in templates.waves(batch):
            for members, trace in zip(wave.members, wave.traces, strict=True):
                for instance in members.tolist():
                    model = (trace and trace.model) or templates.calling(batch.model, instance)
                    found[instance] = model.variables
        return [found[instance] for instance in range(len(batch))]

    def _named(self, arrays: tuple[Any, ...], data: dict[str, Any]) -> dict[str, Any]:
        if not arrays:
            return data
        _, *named = inspect.signature(self.build).bind_partial(None, *arrays).arguments.items()
        return dict(**dict(named), **data)

    def _solved(self, batch: Arguments, started: float) -> Solutions:
        objectives, obstacle, done = np.empty(len(batch)), None, 0
        parts: list[Solved] = []
        turns = np.empty(len(batch), np.int64)  # per instance, its place among those of all the parts
        fallbacks: dict[int, Solution] = {}
        for wave in self._templates.waves(batch):
            self.obstacle = obstacle = wave.obstacle or obstacle
            if not wave.members:
                continue
            order, rows = in_order(wave.members)
            stops = list(itertools.accumulate(map(len, wave.members)))
            places, starts = list(map(slice, [0, *stops], stops)), wave.starts[order]
            answers, left = self._from_templates(wave, places, rows, starts)
            costs = np.where(answers.statuses == SOLVED, answers.totals[:, OBJECTIVE], np.nan)
            signs = np.array([trace.sign if trace else 0.0 for trace in wave.traces])
            objectives[order], turns[order] = signs[rows] * costs + 0.0, np.arange(done, done + len(order))
            groups = zip(places, wave.traces, wave.templates, strict=True)
            parts += [Solved(done + group[0].start, *group, wave.data, starts, answers) for group in groups]
            fallbacks.update(self._as_models(wave, order, answers, left))
            done += len(order)
        for instance, solution in fallbacks.items():
            objectives[instance] = np.nan if solution.objective is None else solution.objective
        seconds = (time.perf_counter() - started) / max(len(batch), 1)
        firsts, turn_of = [part.first_turn for part in parts], turns.tolist()

        def solution_of(instance: int) -> Solution:
            if instance in fallbacks:
                return fallbacks[instance]
            return parts[bisect.bisect(firsts, turn := turn_of[instance]) - 1].solution(turn, seconds)

        return Solutions(objectives, len(fallbacks), solution_of, parts, turn_of)

    def _from_templates(
        self, wave: Wave, places: list[slice], rows: Ints, starts: Ints
    ) -> tuple[Answers, list[tuple[int, int]]]:
        """The answers in the wave's order, which keeps each row's together; and the rows and places that are left."""
        templates = wave.templates if self._uses_templates else [None] * len(wave.templates)
        sizes = np.array([template.variable_count if template else 0 for template in templates])[rows]
        answers = new_answers(np.append(0, sizes.cumsum()), len(_SCALES))
        members = list(map(np.arange(len(rows)).__getitem__, places))
        limit = self._limit if self._stop is None else min(self._limit, LONG_WORK)  # a model's search can be halted
        with Budget(stop=self._stop).applied():
            left = solve_batch(members, templates, wave.data, starts, answers, _SCALES, limit, self._threads)
        if np.count_nonzero(answers.totals[answers.statuses == SOLVED, HARD]):
            raise EngineError("the search gave an assignment that breaks a hard rule")
        return answers, left

    def _as_models(
        self, wave: Wave, order: Ints, answers: Answers, left: list[tuple[int, int]]
    ) -> Iterator[tuple[int, Solution]]:
        names_instance = len(wave.starts) > 1
        for row, place in left:
            instance = int(order[place])
            try:
                model = self._templates.model(wave, row, instance, answers.statuses[place] != OUT_OF_RANGE)
                solution = model.solve(self._solver, **self._options)
            except Exception as error:
                if names_instance:
                    error.add_note(f"This is instance {instance}.")
                raise
            if solution.interrupted and names_instance:
                raise KeyboardInterrupt
            yield instance, solution

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle  # it also pickles lambdas and local functions

        return {**vars(self), "build": cloudpickle.dumps(self.build)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, build=pickle.loads(state["build"]))

    def __repr__(self) -> str:
        return f"<Compiled model of {getattr(self.build, '__name__', self.build)}>"


def compile(build: Callable[..., Any], solver: str = "auto", **options: Any) -> Compiled:
    """Compile ``build(m, **data)``, which states a problem on the model ``m``, to solve it for many instances.

    The answers are those of the ordinary models that ``build`` states. The options are those of ``Model.solve``, and
    ``n_jobs``, the threads for ``solve_many``.
    """
    return Compiled(build, solver, **options)
