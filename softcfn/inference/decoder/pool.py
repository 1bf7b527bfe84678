"""The plans of one function of rules, one per length, kept in shared arrays so that one call decodes any lengths."""

import dataclasses
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.compiler.network import Cost, Network, compile_network
from softcfn.engines.exact.attempt import plan_of
from softcfn.engines.exact.counts import counted_terms
from softcfn.engines.exact.layout import Plan
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import TABLE, Floats, Ints
from softcfn.gates.rewrite import scope
from softcfn.inference.decoder.rules import NAME, Rules
from softcfn.inference.decoder.selection import TracedModel

OWN_OBJECTIVE, FIRST_NAMED_GROUP = 1, 2  # groups of terms; the rules may state an objective of their own
TRUTH = (0, 1)  # the bounds of data that count as truth values
_PROBE_LENGTH = 32
_SHORTEST_PRICED = 32  # shorter sequences are searched quickly whatever they count
_NO_COST = Cost(np.zeros(0, np.int64), np.zeros(0), 0.0)


class Column(NamedTuple):
    """One kind of data, as a trace sees it."""

    name: str
    shape: tuple[int, ...] | None  # per token; None for one value per instance
    bounds: tuple[int, int]

    @property
    def width(self) -> int:
        return math.prod(self.shape or ())


class Plans(NamedTuple):
    """What a batch needs of a pool. Later traces leave it as it is."""

    state: Rules
    rows: Ints  # per instance; -1 without a plan
    names: tuple[str, ...]  # of the groups from FIRST_NAMED_GROUP on
    arrays: tuple[NDArray[Any], ...]  # the fields of a plan, for all plans; empty if there is none
    places: Ints
    largest: Ints
    constants: Floats
    has_own_variables: bool
    has_counts: bool

    @property
    def gates_per_token(self) -> int:
        return int(self.largest[0] // self.largest[1]) + 1


class UntraceableError(Exception):
    """The rules cannot be compiled apart from an instance."""


class _Growing:
    def __init__(self, dtype: Any) -> None:
        self.array, self.size = np.zeros(0, dtype), 0

    def append(self, values: NDArray[Any]) -> None:
        stop = self.size + len(values)
        if stop > len(self.array):
            larger = np.empty(2 * stop, self.array.dtype)
            larger.view(np.uint8)[: self.array.nbytes] = self.array.view(np.uint8)
            self.array = larger
        self.array[self.size : stop].view(np.uint8)[:] = values.view(np.uint8)
        self.size = stop


class Pool:
    """Plans by length, for given kinds of data and given rules made hard. ``groups`` numbers the rules' names."""

    def __init__(
        self, state: Rules, labels: Any, columns: tuple[Column, ...] | None, hardened: frozenset[str], chained: bool
    ) -> None:
        self.state, self.labels, self.hardened, self.chained = state, labels, hardened, chained
        self.columns, self.traceable = columns or (), columns is not None
        self.groups: dict[str, int] = {}
        self.rows: dict[int, int] = {0: -1}  # by length; -1 without a plan
        self.obstacle: str | None = None  # why some length has no plan
        self.has_own_variables = self.has_counts = False
        self.places = np.zeros((1, len(Plan._fields) - 1), np.int64)
        self.largest = np.ones(5, np.int64)  # gates, variables, terms, labels, and room for tables
        self.constants: Floats = np.zeros((1, FIRST_NAMED_GROUP))  # by row and group; the last row stands for -1
        self._parts: list[_Growing] = []
        self._tables, self._table_places = _Growing(np.float64), dict[bytes, int]()

    @property
    def nbytes(self) -> int:
        return sum(part.array.nbytes for part in self._parts) + 2 * self._tables.array.nbytes

    def plans_for(self, lengths: Ints, weighted_names: Collection[str]) -> Plans:
        """The plans for these lengths, tracing those that are new. Raises if a weight names no rule."""
        listed = lengths.tolist()
        self._trace(set(listed))
        if unknown := [name for name in weighted_names if name not in self.groups]:
            self._trace({_PROBE_LENGTH})  # short sequences may lack a rule
            for name in unknown:
                if name not in self.groups and self.obstacle is None:
                    raise ModelError(f"there is a weight for {name!r}, but the rules are {list(self.groups)}")
        arrays = [part.array for part in self._parts]
        return Plans(
            self.state,
            np.array(list(map(self.rows.__getitem__, listed)), np.int64),
            tuple(self.groups),
            (*arrays[:2], self._tables.array, *arrays[2:]) if arrays else (),
            self.places,
            self.largest,
            self.constants,
            self.has_own_variables,
            self.has_counts,
        )

    def _trace(self, lengths: set[int]) -> None:
        for length in sorted(lengths - self.rows.keys()):
            try:
                self.rows[length] = self._add(length, self._traced(length))
            except UntraceableError as error:
                self.rows[length], self.obstacle = -1, str(error)

    def group(self, name: str) -> int:
        return self.groups.setdefault(name, FIRST_NAMED_GROUP + len(self.groups))

    def _traced(self, length: int) -> Network:
        """The network with a variable for each value of the data, and a cost for each group."""
        if not self.traceable:
            raise UntraceableError("some data are neither truth values nor whole numbers")
        m = TracedModel()
        y = m.labels(length, self.labels, name=NAME)
        bounds = [column.bounds for column in self.columns for _ in range(column.width)]
        given = m.tape.variables((length, len(bounds)), *np.reshape(bounds, (-1, 2)).T)
        data, first = {}, 0
        for name, shape, limits in self.columns:
            wires = (
                given[0, first] if shape is None else given[:, first : first + math.prod(shape)].reshape(length, *shape)
            )
            data[name] = Expr(m.tape, wires, Kind.BOOLEAN if limits == TRUTH else Kind.INTEGER)
            first += math.prod(shape or ())
        try:
            self.state(m, y, **data)
            for rule in m.rules:
                if rule.priority or rule.kind == "repair":
                    raise UntraceableError(f"the rule {rule.name!r} has a priority or a repaired copy")
                counts_changes = isinstance(rule.measure, str) and rule.measure != "amount"
                if counts_changes and np.isin(scope(m.tape, rule.holds.wires.flatten()), given).any():  # type: ignore[union-attr]
                    raise UntraceableError(f"the measure of the rule {rule.name!r} depends on the data")
            m.rules = [
                rule.weighted(math.inf if rule.name in self.hardened else 1.0)._replace(priority=-self.group(rule.name))
                for rule in m.rules
            ]
            network = compile_network(m)
        except UntraceableError:
            raise
        except Exception as error:  # an error of the rules themselves comes again, from an instance's own model
            raise UntraceableError(f"{type(error).__name__}: {error}") from None
        by_group = {
            -priority or OWN_OBJECTIVE: cost for priority, cost in zip(network.priorities, network.costs, strict=True)
        }
        costs = tuple(by_group.get(group, _NO_COST) for group in range(1, FIRST_NAMED_GROUP + len(self.groups)))
        return dataclasses.replace(network, costs=costs)

    def _add(self, length: int, network: Network) -> int:
        gates, _, tables, _ = network.circuit
        if (key := tables.tobytes()) not in self._table_places:
            self._table_places[key] = self._tables.size
            self._tables.append(tables)
        gates["number"][gates["op"] == TABLE] += self._table_places[key]
        given = length * sum(column.width for column in self.columns)
        plan, room = plan_of(network, length, length if self.chained else 0, given)
        if room < 0:
            raise UntraceableError("a rule calls a Python predicate")
        if not plan.variables["size"][1 : 1 + length].all():
            raise UntraceableError("the rules' own variables are too many, or their domains too wide")
        self.has_own_variables |= network.variable_count > length + given
        self.has_counts = self.has_counts or (length >= _SHORTEST_PRICED and bool(counted_terms(plan)))
        lists = plan.lists[: plan.slots["last_datum"][-1]]
        parts = plan.gates, plan.edges, plan.scopes, plan.terms, plan.variables, plan.slots, lists
        self._parts = self._parts or [_Growing(part.dtype) for part in parts]
        for own, part in zip(self._parts, parts, strict=True):
            own.append(part)
        self.places = np.vstack([self.places, [own.size for own in self._parts]])
        sizes = len(gates), len(plan.variables), len(plan.terms), plan.variables["offset"][0], room
        self.largest = np.maximum(self.largest, sizes)
        row = len(self.places) - 2
        constants = np.zeros((row + 2, 1 + len(network.costs)))
        constants[:row, : self.constants.shape[1]] = self.constants[:row]
        constants[row, 1:] = [cost.constant for cost in network.costs]
        self.constants = constants
        return row
