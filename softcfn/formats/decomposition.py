"""A compiled model as a sum of the functions that .wcsp, .cfn and .wcnf files can hold.

Values are positions in the domains. Costs are to be minimised, and +inf forbids.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from softcfn.compiler.hard_rules import hard_all_different
from softcfn.compiler.network import Network
from softcfn.compiler.scopes import Scopes
from softcfn.formats.source import FormatError
from softcfn.gates.kinds import (
    AND,
    DISTINCT,
    FALSE,
    IS,
    LE,
    MAX,
    WIDE_DISTINCT,
    Floats,
    Ints,
    gate_of,
    is_negated,
    negation,
)
from softcfn.gates.nodes import operands_of
from softcfn.gates.sums import opened_sums

LARGEST_TABLE, MOST_ENTRIES = 2**22, 2**27
_SMALL_TABLE, _WIDEST_PLAIN = 256, 3  # entries and variables; a table within either is always written in full
_MOST_LISTED = 2**18

Scope = tuple[int, ...]


class Table(NamedTuple):
    """Every cost in order; or, with ``tuples``, their costs and then the default."""

    scope: Scope
    costs: Floats
    tuples: Ints | None = None


class Knapsack(NamedTuple):
    """The weights of the variables' values must add up to the capacity or more."""

    weights: dict[int, Floats]
    capacity: int


class Counting(NamedTuple):
    """A keyword whose "var" measure counts variables, each of which pays the cost."""

    keyword: str
    scope: Scope
    cost: float
    parameters: dict[str, Any]


class Decomposition:
    """``kind`` is the file's extension. Without ``keywords``, there are only tables."""

    def __init__(self, network: Network, kind: str, keywords: bool) -> None:
        self.scopes, self.kind, self.keywords = Scopes(network), kind, keywords
        self.gates = network.circuit.gates
        self.knapsacks: list[Knapsack] = []
        self.counting: list[Counting] = []
        self._full: dict[Scope, Floats] = {}
        self._listed: dict[Scope, dict[Scope, float]] = {}  # what a tuple adds to the default, which is at ()
        self._allowed: list[Table] = []
        self._entries = 0.0
        cost = network.costs[network.priorities.index(0)]
        self.constant = cost.constant
        for gate, weight in zip(cost.gates.tolist(), cost.weights.tolist(), strict=True):
            self._add(gate, weight)
        all_different = dict(hard_all_different(network))
        for literal in network.hard.tolist():
            if literal == FALSE:
                self._full[()] = np.array([np.inf])
            elif literal not in all_different or not self._add_all_different(literal, all_different[literal]):
                self._add(gate_of(literal), math.inf, int(not is_negated(literal)))

    def tables(self) -> list[Table]:
        tables = [Table(scope, costs) for scope, costs in self._full.items()]
        for scope, extra in self._listed.items():
            rows = [row for row in extra if row]
            tuples = np.array(rows, np.int64).reshape(len(rows), len(scope))
            tables.append(Table(scope, np.array([*(extra[row] for row in rows), 0]) + extra.get((), 0), tuples))
        return tables + self._allowed

    def _add(self, gate: int, weight: float, required: int | None = None) -> None:
        """A gate that costs its weight, or one that is required to have a value."""
        scopes = self.scopes
        scope = scopes.scope(cone := scopes.cone(gate))
        if scopes.calls_python(cone):
            raise self._refusal(gate, "calls a Python function")
        cells = math.prod(scopes.shape(scope)) if len(scope) < 1000 else math.inf
        if cells > _SMALL_TABLE and len(scope) > _WIDEST_PLAIN and self._add_by_form(gate, scope, weight, required):
            return
        self._make_room(gate, scope, cells)
        values = scopes.table(cone, scope)
        self._add_full(scope, values * weight if required is None else np.where(values == required, 0, np.inf))

    def _make_room(self, gate: int, scope: Scope, cells: float) -> None:
        self._entries += 0 if scope in self._full else cells
        if cells > LARGEST_TABLE:
            raise self._refusal(gate, f"ties {len(scope):,} variables in a table of over {LARGEST_TABLE:,} entries")
        if self._entries > MOST_ENTRIES:
            raise self._refusal(gate, f"brings the tables to over {MOST_ENTRIES:,} entries")

    def _add_full(self, scope: Scope, costs: Floats) -> None:
        self._full[scope] = self._full[scope] + costs if scope in self._full else costs

    def _refusal(self, gate: int, why: str) -> FormatError:
        return misfit(self.kind, f"{self.scopes.network.user_of(gate)} {why}")

    def _operands(self, gate: int) -> list[int]:
        return operands_of(self.scopes.circuit, gate).tolist()

    def _add_all_different(self, literal: int, operands: Ints) -> bool:
        """A hard rule as a keyword, or else pair by pair if each operand depends on a variable of its own."""
        scope = self.scopes.scope(cone := self.scopes.cone(gate_of(literal)))
        if len(scope) <= _WIDEST_PLAIN or self.scopes.calls_python(cone):
            return False
        if self.keywords and self._compares_positions(operands.tolist(), scope):
            self.counting.append(Counting("salldiff", scope, math.inf, {}))
            return True
        values = dict(filter(None, map(self._unary, operands.tolist())))
        if len(values) < len(operands):
            return False
        for pair in itertools.combinations(sorted(values), 2):
            first, second = values[pair[0]], values[pair[1]]
            self._make_room(gate_of(literal), pair, len(first) * len(second))
            self._add_full(pair, np.where(first[:, None] == second, np.inf, 0).ravel())
        return True

    def _add_by_form(self, gate: int, scope: Scope, weight: float, required: int | None) -> bool:
        """A wide gate as listed tuples or as a keyword, if it has the form for that."""
        op = int(self.gates["op"][gate])
        if op == AND:
            return self._add_listed(gate, scope, weight, required)
        if not self.keywords:
            return False
        if op in (DISTINCT, WIDE_DISTINCT) and weight < 0 and self._compares_positions(self._operands(gate), scope):
            self.constant += weight * len(scope)
            self.counting.append(Counting("salldiff", scope, -weight, {}))
            return True
        if op == MAX and required is None and weight > 0 and self.gates["integer"][gate]:
            return self._add_among(gate, scope, weight)
        if required is None or op not in (LE, IS):
            return False
        subject, limit = gate_of(self._operands(gate)[0]), int(self.gates["number"][gate])
        if (op == IS and not required) or (linear := self._linear(subject)) is None:
            return False
        weights, constant = linear
        if required:
            self.knapsacks.append(Knapsack({variable: -row for variable, row in weights.items()}, constant - limit))
        if op == IS or not required:
            self.knapsacks.append(Knapsack(weights, limit + (op == LE) - constant))
        return True

    def _add_among(self, gate: int, scope: Scope, weight: float) -> bool:
        """A maximum that says how far the number of variables with certain values lies outside a range."""
        counts, members = np.arange(len(scope) + 1), None
        heights = np.full(len(counts), self.gates["number"][gate])
        for literal in self._operands(gate):
            if is_negated(literal) or (linear := self._linear(gate_of(literal))) is None or len(linear[0]) < len(scope):
                return False
            rises = [row - row[0] for row in linear[0].values()]
            longest = max(rises, key=len)
            members, slope = longest != 0 if members is None else members, longest[np.abs(longest).argmax()]
            if not slope or any((rise != slope * members[: len(rise)]).any() for rise in rises):
                return False
            heights = np.maximum(heights, linear[1] + sum(row[0] for row in linear[0].values()) + slope * counts)
        least, most = np.flatnonzero(heights == heights.min())[[0, -1]].tolist()
        if members is None or (heights - heights.min() != np.abs(counts - counts.clip(least, most))).any():
            return False
        self.constant += weight * heights.min()
        given = {"min": least, "max": most, "values": np.flatnonzero(members).tolist()}
        self.counting.append(Counting("samong", scope, weight, given))
        return True

    def _compares_positions(self, operands: list[int], scope: Scope) -> bool:
        """Whether the operands are distinct plain variables whose domains start alike."""
        variables = np.array(scope) + 1  # their gates
        return sorted(operands) == (2 * variables).tolist() and not np.ptp(self.gates["lower"][variables])

    def _unary(self, literal: int) -> tuple[int, Floats] | None:
        """The variable and the values of a literal that depends on one variable only."""
        scope = self.scopes.scope(cone := self.scopes.cone(gate_of(literal)))
        if len(scope) != 1 or self.scopes.sizes[scope[0]] > LARGEST_TABLE:
            return None
        values = self.scopes.table(cone, scope)
        return scope[0], 1 - values if is_negated(literal) else values

    def _linear(self, gate: int) -> tuple[dict[int, Floats], int] | None:
        """A whole-numbered gate as a weight per value of each variable, and a constant."""
        gates, factors, constant = opened_sums(self.scopes.circuit, gate)
        weights: dict[int, Floats] = {}
        for term, factor in zip(gates.tolist(), factors.tolist(), strict=True):
            if (unary := self._unary(2 * term)) is None:
                return None
            weights[unary[0]] = weights.get(unary[0], 0) + factor * unary[1]
        return weights, int(constant)

    def _tuples(self, literals: list[int], scope: Scope) -> list[Scope] | None:
        """Where all of some tests of single variables pass, if those tuples are few."""
        passing = {variable: np.ones(min(self.scopes.sizes[variable], LARGEST_TABLE), bool) for variable in scope}
        for literal in literals:
            if (unary := self._unary(literal)) is None:
                return None
            passing[unary[0]] &= unary[1] == 1
        values = [np.flatnonzero(passes).tolist() for passes in passing.values()]
        return list(itertools.product(*values)) if math.prod(map(len, values)) <= _MOST_LISTED else None

    def _exceptions(self, gate: int, scope: Scope) -> tuple[int, list[Scope]] | None:
        """The value that a conjunction has on few tuples, and those: it joins tests, or negated such conjunctions."""
        literals = self._operands(gate)
        if (rows := self._tuples(literals, scope)) is not None:
            return 1, rows
        failing: dict[Scope, None] = {}
        for literal in literals:
            nested = is_negated(literal) and self.gates["op"][gate_of(literal)] == AND
            tests = self._operands(gate_of(literal)) if nested else [negation(literal)]
            if (rows := self._tuples(tests, scope)) is None or len(failing) > _MOST_LISTED:
                return None
            failing.update(dict.fromkeys(rows))
        return 0, list(failing)

    def _add_listed(self, gate: int, scope: Scope, weight: float, required: int | None) -> bool:
        if (found := self._exceptions(gate, scope)) is None:
            return False
        rare, rows = found  # the gate has the value ``rare`` on these tuples only
        if required == rare:
            tuples = np.array(rows, np.int64).reshape(len(rows), len(scope))
            self._allowed.append(Table(scope, np.append(np.zeros(len(rows)), np.inf), tuples))
            return True
        extra = self._listed.setdefault(scope, {})
        if required is None and not rare:
            extra[()], weight = extra.get((), 0) + weight, -weight
        for row in rows:
            extra[row] = extra.get(row, 0) + weight
        return True


def listing(table: Table, sizes: list[int]) -> tuple[float, Ints, Floats]:
    """A default cost, and the tuples and costs that differ from it."""
    costs = table.costs
    if table.tuples is not None:
        return costs[-1], table.tuples, costs[:-1]
    default = 0.0 if 2 * np.count_nonzero(costs) <= len(costs) else costs.max()
    cells = (costs != default).nonzero()[0]
    tuples, rest = np.empty((len(cells), len(table.scope)), np.int64), cells
    for axis in reversed(range(len(table.scope))):
        rest, tuples[:, axis] = np.divmod(rest, sizes[table.scope[axis]])
    return default, tuples, costs[cells]


def misfit(kind: str, why: str, instead: str = ".json") -> FormatError:
    return FormatError(f"the model does not fit a {kind} file: {why}. Write it as {instead}")
