"""A model's functions with whole costs that are not negative, as toulbar2's and the MaxSAT formats need."""

import math
from typing import NamedTuple

import numpy as np

from softcfn.compiler.expansion import TooLargeError, expanded
from softcfn.compiler.network import Network, compile_network
from softcfn.formats.decomposition import Counting, Decomposition, Knapsack, Table, misfit
from softcfn.formats.precision import MOST_DECIMALS
from softcfn.gates.kinds import CUMULATIVE, EXACT, NO_CROSSING, NO_OVERLAP, Floats
from softcfn.model.problem import Problem

_FEWEST_ROUNDED_DECIMALS = 6
_LARGEST_DECIMAL_TOTAL = 5e14  # in units of the precision; such decimals pass through a double unchanged
_NOISE, _LARGEST_NOISE = 2.0**-48, 1e-12


class WholeCosts(NamedTuple):
    """Costs in units of ``10**-decimals``. Each table's least cost is 0. A total must stay below ``bound``."""

    tables: list[Table]
    counting: list[Counting]
    knapsacks: list[Knapsack]
    constant: int
    bound: int
    loose: bool  # whether only forbidden tuples reach the bound
    decimals: int

    @property
    def forbidden(self) -> int:
        """A cost that reaches the bound whatever is added to it."""
        return max(self.bound - min(self.constant, 0), 1)


def writable_network(problem: Problem, kind: str) -> Network:
    """The compiled model, unless its objective or its hidden variables have no place in this kind of file."""
    if problem.maximizing and kind != ".cfn":
        raise misfit(kind, "it maximises", ".cfn or .json")
    for rule in problem.rules:
        if rule.priority and np.any(rule.penalty != math.inf):
            raise misfit(kind, f"the rule {rule.name!r} has a priority")
        if rule.kind == "repair":
            raise misfit(kind, f"the Hamming measure of the rule {rule.name!r} needs hidden variables")
    try:  # a circuit or a distinct count is no narrower in plain gates, so those stay whole
        return expanded(compile_network(problem), (NO_OVERLAP, NO_CROSSING, CUMULATIVE))
    except TooLargeError:
        raise misfit(kind, "its no_overlap or cumulative rules have too many tasks") from None


def whole_costs(parts: Decomposition, cutoff: float = math.inf, other_costs: Floats | None = None) -> WholeCosts:
    """Only a .cfn file takes decimals. ``other_costs`` are whole, and belong to functions written apart."""
    kind, tables = parts.kind, parts.tables()
    weights = np.array([rule.cost for rule in parts.counting])
    lengths = [len(table.costs) for table in tables]
    flat = np.concatenate([*(table.costs for table in tables), weights, [parts.constant]])
    starts = np.cumsum([0, *lengths])
    finite = np.where(flat == np.inf, 0, flat)
    spans = np.maximum.reduceat(np.abs(finite), starts)[:-1]
    repeats = np.array([len(rule.scope) for rule in parts.counting])
    others = 0.0 if other_costs is None else other_costs.sum()
    total = spans.sum() + finite[starts[-1] : -1] @ repeats + abs(parts.constant) + others
    if 2 * total >= EXACT:
        raise misfit(kind, "its costs add up to 2**52 or more")
    decimals = _decimals(finite, total, kind)

    units = np.rint(flat * 10.0**decimals)
    least = np.minimum.reduceat(units, starts)[:-1]
    least[least == np.inf] = 0
    units[: starts[-1]] -= np.repeat(least, lengths)
    constant = int(units[-1] + least.sum())
    if constant < 0 and kind != ".cfn":
        raise misfit(kind, f"it has rewards: the least costs of its functions add up to {constant}", ".cfn or .json")
    finite = np.where(units == np.inf, 0, units)
    most = constant + int(np.maximum.reduceat(finite, starts)[:-1].sum() + finite[starts[-1] : -1] @ repeats + others)
    return WholeCosts(
        [
            table._replace(costs=units[start:stop])
            for table, start, stop in zip(tables, starts, starts[1:], strict=False)
        ],
        [rule._replace(cost=cost) for rule, cost in zip(parts.counting, units[starts[-1] : -1], strict=True)],
        parts.knapsacks,
        constant,
        math.floor(min(most, cutoff * 10.0**decimals)) + 1,
        most < cutoff * 10.0**decimals,
        decimals,
    )


def _decimals(costs: Floats, total: float, kind: str) -> int:
    """The fewest decimals that hold the costs; failing that, as many as keep the totals exact."""
    costs = np.unique(np.abs(costs))
    noise = _NOISE * costs + min(_NOISE * costs[-1], _LARGEST_NOISE)
    room = min(MOST_DECIMALS, math.floor(math.log10(_LARGEST_DECIMAL_TOTAL / max(total, 1.0))))
    for decimals in range(max(room, 0) + 1 if kind == ".cfn" else 1):
        inexact = np.abs(np.round(costs, decimals) - costs) > noise
        if not inexact.any():
            return decimals
    if kind != ".cfn":
        raise misfit(kind, f"the cost {costs[inexact][0]:.15g} is not a whole number", ".cfn or .json")
    if min(costs[-1], 1.0) * 10.0**room < 10.0**_FEWEST_ROUNDED_DECIMALS:
        raise misfit(kind, f"the cost {costs[inexact][0]:.15g} has too many decimals beside a total of {total:.3g}")
    return room
