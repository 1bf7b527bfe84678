"""A network's terms as tables over one or two variables, and their costs as whole numbers."""

from typing import NamedTuple

import numpy as np

from softcfn._support.budget import Budget
from softcfn.compiler.network import Network
from softcfn.compiler.scopes import Tables, small_scopes, tabulate
from softcfn.engines.pairwise import tuning
from softcfn.gates.kinds import Floats, gate_of, is_negated

_ROUNDING = 1e-15  # a few units in the last place of a double
_SAMPLE_STEP = 101  # a sample of the costs rules most scales out


class Rounded(NamedTuple):
    entries: Floats  # whole numbers, or infinity
    error: float  # how far rounding can have changed the difference of two totals, in the network's own units


class Terms:
    """The cost terms and then the hard ones. Each table's least entry is 0, and infinity forbids."""

    def __init__(self, network: Network, tables: Tables) -> None:
        self.tables, self._cost = tables, network.costs[0]
        self._starts, self._sizes = tables.starts[:-1], np.diff(tables.starts)
        count = len(self._cost.gates)
        soft, hard = np.split(tables.entries, [tables.starts[count]])
        costs = soft * self._cost.weights.repeat(self._sizes[:count])
        self._least = np.minimum.reduceat(costs, self._starts[:count])
        is_broken = hard == is_negated(network.hard).repeat(self._sizes[count:])
        self.entries = np.append(costs - self._least.repeat(self._sizes[:count]), np.where(is_broken, np.inf, 0))
        self._offsets = np.append(np.abs(self._least), np.zeros(len(network.hard)))

    def excess(self, gate_values: Floats) -> float:
        """What an assignment pays above the least that each term can cost."""
        return float((self._cost.weights * gate_values[self._cost.gates] - self._least).sum())

    def largest(self) -> float:
        return float(self.entries.max(initial=0, where=self.entries < np.inf))

    def forbid_above(self, limit: float) -> None:
        self.entries[self.entries > limit] = np.inf

    def rounded(self) -> Rounded:
        is_allowed = self.entries < np.inf
        costs = np.where(is_allowed, self.entries, 0)
        maxima = np.maximum.reduceat(costs, self._starts)
        scale = self._scale(costs, maxima)
        scaled = costs * scale
        whole = np.rint(scaled)
        misses = np.abs(scaled - whole)
        # A decimal that a double holds only nearly has not been changed.
        misses[misses <= np.minimum(_ROUNDING * (scaled + scale * self._offsets.repeat(self._sizes)), 1e-6)] = 0
        error = 2 * np.maximum.reduceat(misses, self._starts).sum() / scale
        return Rounded(np.where(is_allowed, whole, np.inf), float(error))

    def _scale(self, costs: Floats, maxima: Floats) -> float:
        """The least power of ten that makes the costs whole, or else the largest scale that there is room for."""
        greatest_total, noise = maxima.sum(), _ROUNDING * (maxima + self._offsets).repeat(self._sizes)

        def are_whole(scale: float, step: int) -> bool:
            scaled = costs[::step] * scale
            return bool((np.abs(scaled - np.rint(scaled)) <= noise[::step] * scale).all())

        for decimals in range(tuning.MOST_DECIMALS + 1):
            scale = 10.0**decimals
            if greatest_total * scale < tuning.UNITS and are_whole(scale, _SAMPLE_STEP) and are_whole(scale, 1):
                return scale
        return tuning.UNITS / greatest_total


def pairwise_terms(network: Network, budget: Budget) -> Terms | None:
    """None unless all costs and hard rules are small tables over one or two variables, and some cost is over two."""
    cost = network.costs[0]
    if len(network.costs) > 1 or not len(cost.gates) or len(cost.gates) + len(network.hard) > tuning.MOST_TERMS:
        return None
    roots = np.concatenate([cost.gates, gate_of(network.hard)])
    scopes, arities = small_scopes(network.circuit, 2)
    if arities[roots].min() < 1 or arities[roots].max() > 2 or arities[cost.gates].max() < 2:
        return None
    if network.variable_count > max(tuning.MANY_VARIABLES, np.count_nonzero(arities[roots] == 2) / tuning.FEWEST_PAIRS):
        return None
    sizes = np.append(1, network.upper - network.lower + 1)
    most_cells = min(tuning.MOST_CELLS, tuning.CELLS_PER_SECOND * budget.remaining())
    if sizes.max() > tuning.WIDEST_DOMAIN or sizes.sum() + sizes[scopes[roots]].prod(1).sum() > most_cells:
        return None
    tables = tabulate(network.circuit, roots, most_work=tuning.MOST_TABULATING_WORK)
    return None if tables is None else Terms(network, tables)
