"""A compiled model as a sum of the functions that .wcsp, .cfn and .wcnf files can hold.

Values are positions in the domains. Costs are to be minimised, and +inf forbids.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from softcfn.compiler.network import Network
from softcfn.compiler.scopes import Scopes
from softcfn.formats.source import FormatError
from softcfn.gates.kinds import AND, DISTINCT, FALSE, IS, LE, MAX, Floats, Ints
from softcfn.gates.sums import opened_sums

LARGEST_TABLE, MOST_ENTRIES = 2**22, 2**27
_SMALL_TABLE, _MOST_LISTED = 256, 2**18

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
        self.gates, self.edges = network.circuit.gates, network.circuit.edges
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
        for literal in network.hard.tolist():
            if literal == FALSE:
                self._full[()] = np.array([np.inf])
            else:
                self._add(literal >> 1, math.inf, 1 - (literal & 1))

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
        if cells > _SMALL_TABLE and len(scope) > 3 and self._add_by_form(gate, scope, weight, required):
            return
        self._entries += 0 if scope in self._full else cells
        if cells > LARGEST_TABLE:
            raise self._refusal(gate, f"ties {len(scope):,} variables in a table of over {LARGEST_TABLE:,} entries")
        if self._entries > MOST_ENTRIES:
            raise self._refusal(gate, f"brings the tables to over {MOST_ENTRIES:,} entries")
        values = scopes.table(cone, scope)
        costs = values * weight if required is None else np.where(values == required, 0, np.inf)
        self._full[scope] = self._full[scope] + costs if scope in self._full else costs

    def _refusal(self, gate: int, why: str) -> FormatError:
        return misfit(self.kind, f"{self.scopes.network.user_of(gate)} {why}")

    def _operands(self, gate: int) -> list[tuple[int, float]]:
        return self.edges[self.gates["start"][gate] : self.gates["stop"][gate]].tolist()

    def _add_by_form(self, gate: int, scope: Scope, weight: float, required: int | None) -> bool:
        op = int(self.gates["op"][gate])
        if op == AND:
            return self._add_listed(gate, scope, weight, required)
        if not self.keywords:
            return False
        if op == DISTINCT and weight < 0 and self._compares_positions(gate, scope):
            self.constant += weight * len(scope)
            self.counting.append(Counting("salldiff", scope, -weight, {}))
            return True
        if op == MAX and required is None and weight > 0 and self.gates["integer"][gate]:
            return self._add_among(gate, scope, weight)
        if required is None or op not in (LE, IS):
            return False
        subject, limit = self._operands(gate)[0][0] >> 1, int(self.gates["number"][gate])
        if self.gates["op"][subject] == DISTINCT:
            full = limit + (op == LE) == len(scope) and required == (op == IS)
            if found := full and self._compares_positions(subject, scope):
                self.counting.append(Counting("salldiff", scope, math.inf, {}))
            return found
        if (op == IS and not required) or (linear := self._linear(subject)) is None:
            return False
        weights, constant = linear
        if required:
            self.knapsacks.append(Knapsack({variable: -own for variable, own in weights.items()}, constant - limit))
        if op == IS or not required:
            self.knapsacks.append(Knapsack(weights, limit + (op == LE) - constant))
        return True

    def _add_among(self, gate: int, scope: Scope, weight: float) -> bool:
        """A maximum that says how far the number of variables with certain values lies outside a range."""
        counts, members = np.arange(len(scope) + 1), None
        heights = np.full(len(counts), self.gates["number"][gate])
        for literal, _ in self._operands(gate):
            if literal & 1 or (linear := self._linear(literal >> 1)) is None or len(linear[0]) < len(scope):
                return False
            rises = [own - own[0] for own in linear[0].values()]
            longest = max(rises, key=len)
            members, slope = longest != 0 if members is None else members, longest[np.abs(longest).argmax()]
            if not slope or any((rise != slope * members[: len(rise)]).any() for rise in rises):
                return False
            heights = np.maximum(heights, linear[1] + sum(own[0] for own in linear[0].values()) + slope * counts)
        least, most = np.flatnonzero(heights == heights.min())[[0, -1]].tolist()
        if members is None or (heights - heights.min() != np.abs(counts - counts.clip(least, most))).any():
            return False
        self.constant += weight * heights.min()
        given = {"min": least, "max": most, "values": np.flatnonzero(members).tolist()}
        self.counting.append(Counting("samong", scope, weight, given))
        return True

    def _compares_positions(self, gate: int, scope: Scope) -> bool:
        """Whether the operands are distinct plain variables whose domains start alike."""
        literals = np.sort([literal for literal, _ in self._operands(gate)])
        plain = len(literals) == len(scope) and (literals == 2 * (np.array(scope) + 1)).all()
        return bool(plain and np.ptp(self.gates["lower"][literals >> 1]) == 0)

    def _unary(self, literal: int) -> tuple[int, Floats] | None:
        """The variable and the values of a literal that depends on one variable only."""
        scope = self.scopes.scope(cone := self.scopes.cone(literal >> 1))
        if len(scope) != 1 or self.scopes.sizes[scope[0]] > LARGEST_TABLE:
            return None
        values = self.scopes.table(cone, scope)
        return scope[0], 1 - values if literal & 1 else values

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
        values = [np.flatnonzero(own).tolist() for own in passing.values()]
        return list(itertools.product(*values)) if math.prod(map(len, values)) <= _MOST_LISTED else None

    def _exceptions(self, gate: int, scope: Scope) -> tuple[int, list[Scope]] | None:
        """The value that a conjunction has on few tuples, and those: it joins tests, or negated such conjunctions."""
        literals = [literal for literal, _ in self._operands(gate)]
        if (rows := self._tuples(literals, scope)) is not None:
            return 1, rows
        failing: dict[Scope, None] = {}
        for literal in literals:
            nested = literal & 1 and self.gates["op"][literal >> 1] == AND
            tests = [inner for inner, _ in self._operands(literal >> 1)] if nested else [literal ^ 1]
            if (rows := self._tuples(tests, scope)) is None or len(failing) > _MOST_LISTED:
                return None
            failing.update(dict.fromkeys(rows))
        return 0, list(failing)

    def _add_listed(self, gate: int, scope: Scope, weight: float, required: int | None) -> bool:
        if (found := self._exceptions(gate, scope)) is None:
            return False
        rare, rows = found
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
