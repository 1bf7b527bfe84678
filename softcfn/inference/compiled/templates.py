"""The traces of one function and their templates, within a memory limit, matched to the instances of a batch."""

import functools
import itertools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import BLOCK_STRIDE, Floats, Ints
from softcfn.gates.tape import Untraceable
from softcfn.inference.compiled.environment import Environment
from softcfn.inference.compiled.instantiation import OutOfBoundsError, instantiated
from softcfn.inference.compiled.running import Runner
from softcfn.inference.compiled.structure import OBJECTIVE, Additions, Structure, single_parameters
from softcfn.inference.compiled.trace import TracedModel
from softcfn.inference.model import Model

# The cache takes at most 192 MB. A batch is solved in waves, each of which holds on to at most 64 MB more.
MOST_CACHED_BYTES, MOST_WAVE_BYTES = 192 * 2**20, 64 * 2**20
_BYTES_PER_OBJECT = 1000  # a rule, a step or a template has about so much beside its arrays
Template = Any  # of one of the engines, for best assignments or for sums; it has ``nbytes``
Prepare = Callable[[Structure], Template]


class Makers(NamedTuple):
    prepare: Prepare  # gets a structure only once its structural blocks have their values
    prefer: Prepare  # is asked first, and may give None


def _no_template(_: Structure) -> None:
    return None


class Batch(Protocol):
    """Instances, in groups whose data have the same shapes and types."""

    groups: list[tuple[Hashable, Ints]]  # a key for the shapes and types, and the instances that have them
    data: Floats
    starts: Ints  # by instance: where each of its data begins in ``data``

    def stacked(self, source: int, instances: Ints) -> NDArray[Any]:
        """One datum of instances of one group, along a first axis."""

    def traced(self, instance: int) -> tuple[TracedModel, Additions]:
        """The trace of an instance's group, and what is added to it."""

    def model(self, instance: int) -> Model:
        """The model that the function states on an instance's own data."""


class Trace:
    """What is known of one group. Without a ``model``, the function must be called for each instance."""

    _serials = itertools.count()

    def __init__(self, batch: Batch, instance: int, group_of: Callable[[str], int], makers: Makers) -> None:
        self.model: TracedModel | None = None
        self.template: Template | None = None  # if one serves all instances
        self.runner: Runner | None = None  # of that template, once an instance has come alone
        self.obstacle: str | None = None
        self.steps: list[int] = []  # to replay
        self.folded: list[int] = []  # the blocks whose values each template is made for
        self.serial, self.nbytes, self._group_of = next(self._serials), _BYTES_PER_OBJECT, group_of
        self._makers = makers
        try:
            self.model, self._additions = batch.traced(instance)
            tape = self.model.tape
            self.steps = tape.program.needed_by(block.source for block in tape.blocks)
            structure = Structure(self.model, tape, group_of, self._additions)
            self.template = makers.prefer(structure)
            if self.template is None:
                self.folded = structure.structural_blocks()
                self.template = None if self.folded else makers.prepare(structure)
        except Untraceable as error:
            self.obstacle = str(error)
        if self.model is not None:
            objects = len(self.model.rules) + len(self.model.tape.program.sources)
            self.nbytes += self.model.tape.nbytes + _BYTES_PER_OBJECT * objects + getattr(self.template, "nbytes", 0)

    @functools.cached_property
    def sign(self) -> float:
        """What turns a cost into the objective."""
        return -1.0 if self.model is not None and self.model.maximizing else 1.0

    @functools.cached_property
    def folded_entries(self) -> list[tuple[int, Ints]]:
        """For each folded block, its source and the entries that the model reads."""
        tape = self.model.tape  # type: ignore[union-attr]
        owners, entries = np.divmod(single_parameters(tape), BLOCK_STRIDE)
        blocks = [(tape.blocks[number], number) for number in self.folded]
        return [
            (block.source, entries[owners == number] if block.table is None else np.asarray(block.table, np.int64))
            for block, number in blocks
        ]

    def instantiated(self, data: Floats, starts: Ints) -> Model:
        """The model of an instance. Raises ``OutOfBoundsError`` if the trace does not cover it."""
        assert self.model is not None
        return instantiated(self.model, lambda source: data[starts[source] :])

    def folded_template(self, values_of: Callable[[int], Any]) -> Template | None:
        """None if the instance has to be solved as a model."""
        assert self.model is not None
        try:
            model = instantiated(self.model, values_of, self.folded)
            structure = Structure(model, self.model.tape, self._group_of, self._additions)
            if (template := self._makers.prefer(structure)) is None:  # then other values will hardly suit it either
                self._makers = self._makers._replace(prefer=_no_template)
                template = self._makers.prepare(structure)
        except (OutOfBoundsError, Untraceable):
            return None
        template.nbytes += 3 * _BYTES_PER_OBJECT + sum(entries.nbytes for _, entries in self.folded_entries)  # its key
        return template


class Wave:
    """Instances of a batch with their templates: ``members[row]`` have ``templates[row]``, which may be None."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.data, self.starts = batch, batch.data, batch.starts
        self.members: list[Ints] = []
        self.templates: list[Template | None] = []
        self.traces: list[Trace | None] = []  # None where the function must be called
        self.obstacle: str | None = None
        self.nbytes = 0

    def add(self, members: Ints, trace: Trace | None, template: Template | None) -> None:
        self.members.append(members)
        self.traces.append(trace)
        self.templates.append(template)

    def with_results(self, results: list[tuple[Ints, int, NDArray[Any]]]) -> "Wave":
        """Append the results of steps to the data. Each is given by its instances, its source and its values."""
        if results:
            missing = max(0, 1 + max(source for _, source, _ in results) - self.starts.shape[1])
            self.starts = np.concatenate([self.starts, np.zeros((len(self.starts), missing), np.int64)], 1)
            top = len(self.data)
            for members, source, values in results:
                self.starts[members, source] = top + values.size // len(members) * np.arange(len(members))
                top += values.size
            self.data = np.concatenate([self.data, *(values for _, _, values in results)], None, dtype=np.float64)
        return self


class Templates:
    """A cache by the least recent use. It is emptied when the function, or anything that it reads, has changed."""

    def __init__(
        self,
        first_named_group: int | None = None,
        prepare: Prepare = Structure.template,
        prefer: Prepare = _no_template,
    ) -> None:
        """With ``first_named_group``, each rule name gets a group of costs, numbered from there."""
        self.groups: dict[str, int] = {}
        self.nbytes, self._first_named_group, self._makers = 0, first_named_group, Makers(prepare, prefer)
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()
        self._environment = Environment(None)
        self._lock = threading.RLock()

    def __reduce__(self) -> Any:
        return Templates, (self._first_named_group, *self._makers)

    def follow(self, function: Any) -> None:
        """Forget all unless it came from this function in its present surroundings."""
        with self._lock:
            if function is not self._environment.function or self._environment.has_changed():
                self._environment, self.groups, self.nbytes = Environment(function), {}, 0
                self._entries.clear()

    def ready(self, key: Hashable) -> Trace | None:
        """A group's trace, if it is known and its template takes the data as they are."""
        with self._lock:
            trace = self._entries.get(key)
            if trace is None or trace.template is None or trace.steps:
                return None
            self._entries.move_to_end(key)
            return trace

    def waves(self, batch: Batch) -> Iterator[Wave]:
        """All the batch's instances. Those with a trace come first, so that new traces evict none that is awaited."""
        wave = Wave(batch)
        others: list[tuple[Hashable, Ints]] = []
        results: list[tuple[Ints, int, NDArray[Any]]] = []
        for key, members in batch.groups:
            if (trace := self.ready(key)) is not None:
                wave.add(members, trace, trace.template)
                wave.nbytes += trace.nbytes
            else:
                others.insert(0 if key in self._entries else len(others), (key, members))
        for key, members in others:
            if wave.nbytes > MOST_WAVE_BYTES:
                yield wave.with_results(results)
                wave, results = Wave(batch), []
            trace = self.cached(key, lambda: self._traced(batch, members))  # noqa: B023
            wave.obstacle, wave.nbytes = trace.obstacle or wave.obstacle, wave.nbytes + trace.nbytes
            try:
                arrays = self._replayed(batch, trace, members)
            except (Exception, Untraceable) as error:  # an error of the function itself comes again, from a model
                wave.add(members, None, None)
                wave.obstacle = str(error)
                continue
            results += [(members, source, values) for source, values in arrays.items() if values.dtype.kind in "biuf"]
            parts = self._by_values(batch, trace, members, arrays) if trace.folded else [(members, trace.template)]
            for part, template in parts:
                wave.add(part, trace if trace.model is not None else None, template)
                wave.nbytes += template.nbytes if template and trace.folded else 0
                if wave.nbytes > MOST_WAVE_BYTES and trace.folded:
                    yield wave.with_results(results)
                    wave, results = Wave(batch), [result for result in results if result[0] is members]
        yield wave.with_results(results)

    def model(self, wave: Wave, row: int, instance: int, is_covered: bool = True) -> Model:
        """An instance as an ordinary model: from its trace if that ``is_covered``, else from the function."""
        if (trace := wave.traces[row]) is not None and is_covered:
            try:
                return trace.instantiated(wave.data, wave.starts[instance])
            except OutOfBoundsError:
                pass
        try:
            return self.calling(wave.batch.model, instance)
        except Exception:  # the fault is this instance's, and must not mark its shapes as untraceable
            with self._lock:
                for key in [key for key, entry in self._entries.items() if getattr(entry, "obstacle", None)]:
                    self.nbytes -= self._entries.pop(key).nbytes
            raise

    def calling(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call that runs the function, whose own side effects are no reason to trace it again."""
        with self._lock:
            try:
                return call(*arguments)
            finally:
                self._environment.ignore_changes()

    def _traced(self, batch: Batch, members: Ints) -> Trace:
        return self.calling(Trace, batch, int(members[0]), self.group_of, self._makers)

    def group_of(self, name: str) -> int:
        if self._first_named_group is None:
            return OBJECTIVE
        return self.groups.setdefault(name, self._first_named_group + len(self.groups))

    @staticmethod
    def _replayed(batch: Batch, trace: Trace, members: Ints) -> dict[int, NDArray[Any]]:
        if not trace.steps or trace.model is None:
            return {}
        return dict(trace.model.tape.program.replay(trace.steps, lambda source: batch.stacked(source, members)))

    def _by_values(
        self, batch: Batch, trace: Trace, members: Ints, arrays: dict[int, NDArray[Any]]
    ) -> Iterator[tuple[Ints, Template | None]]:
        """The instances of a group that agree in the folded blocks, and their template."""
        sources = {source for source, _ in trace.folded_entries}
        stacks = {source: arrays[source] if source in arrays else batch.stacked(source, members) for source in sources}
        rows = {source: stack.reshape(len(members), stack.size // len(members)) for source, stack in stacks.items()}
        values = np.concatenate([rows[source][:, entries] for source, entries in trace.folded_entries], 1, dtype=float)
        alike: dict[bytes, list[int]] = {}
        for place, row in enumerate(values):
            alike.setdefault(row.tobytes(), []).append(place)
        for content, places in alike.items():
            make = functools.partial(trace.folded_template, lambda source: rows[source][places[0]].astype(float))  # noqa: B023
            yield members[places], self.cached((trace.serial, content), make)

    def cached(self, key: Hashable, make: Callable[[], Any]) -> Any:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
            if (entry := make()) is not None:
                self._entries[key], self.nbytes = entry, self.nbytes + entry.nbytes
                while self.nbytes > MOST_CACHED_BYTES:
                    self.nbytes -= self._entries.popitem(last=False)[1].nbytes
            return entry
