"""Costs split into ordinary and outsized parts, and the networks in which the outsized ones are capped or fixed.

The *excess* of an outsized term is what it costs above its least. Capping every excess gives a relaxation.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from softcfn.compiler.network import Cost, Network, with_terms
from softcfn.engines.outsized.tables import Entries, with_sum, with_value_tests
from softcfn.engines.outsized.terms import is_nonlinear, magnitudes, separate_terms, steps, times
from softcfn.engines.outsized.tuning import FIRST_CAP, HARMLESS, LARGEST, LARGEST_GIVEN, LARGEST_WHOLE, NEGLIGIBLE, TIER
from softcfn.gates.kinds import TABLE, Circuit, Flags, Floats, Ints
from softcfn.gates.views import HUGE


def _part(cost: Cost, chosen: Flags) -> Cost:
    return Cost(cost.gates[chosen], cost.weights[chosen], 0.0)


def _joined(ordinary: Cost, linear: Cost, tables: Ints, scale: float = 1.0) -> Cost:
    gates = np.concatenate([ordinary.gates, linear.gates, tables])
    weights = np.concatenate([scale * ordinary.weights, scale * linear.weights, np.ones(len(tables))])
    return Cost(gates, weights, scale * linear.constant)


def _fixing(circuit: Circuit, terms: Cost, gate_values: Floats) -> tuple[Circuit, Ints]:
    """Literals that keep the total of some whole-numbered terms at its present value.

    Terms whose weights are small multiples of the smallest are held only as a sum, so that one can replace another.
    """
    gates, values = terms.gates, gate_values[terms.gates]
    multiples = terms.weights / np.abs(terms.weights).min(initial=LARGEST)
    is_pooled = (multiples == np.rint(multiples)) & (np.abs(multiples) <= TIER)
    pool = Cost(gates[is_pooled], multiples[is_pooled], 0.0)
    if len(pool.gates) > 1 and np.abs(pool.weights) @ magnitudes(circuit, pool.gates) < HUGE:
        circuit, total = with_sum(circuit, pool.gates, pool.weights)
        gates, values = np.append(gates[~is_pooled], total), np.append(values[~is_pooled], pool.value(gate_values))
    is_boolean = (circuit.gates["lower"][gates] >= 0) & (circuit.gates["upper"][gates] <= 1)
    circuit, tests = with_value_tests(circuit, gates[~is_boolean], values[~is_boolean])
    return circuit, np.append(2 * gates[is_boolean] + (values[is_boolean] == 0), 2 * tests)


class SplitCost:
    """One priority's terms: ordinary ones, ``linear`` ones with an outsized weight, and tables with such entries."""

    def __init__(self, circuit: Circuit, cost: Cost) -> None:
        self.circuit, self.cost = circuit, cost
        sizes = steps(circuit, cost)
        is_table = (circuit.gates["op"][cost.gates] == TABLE) & (sizes >= HUGE)
        tables = _part(cost, is_table)
        self.entries = entries = Entries(circuit, tables.gates, tables.weights)
        amounts = times(tables.weights[entries.first_gate][entries.owners], entries.values)
        numbers = np.concatenate([sizes[~is_table], np.abs(amounts[amounts != 0])])
        threshold = max(HUGE, TIER * float(numbers.min(initial=LARGEST)))
        self.largest = float(numbers.max(initial=0.0))
        self.largest_ordinary = float(numbers[numbers < threshold].max(initial=0.0))

        self.ordinary = _part(cost, ~is_table & (sizes < threshold))
        self.linear = _part(cost, ~is_table & (sizes >= threshold))
        self.huge_entries = np.where(np.abs(amounts) >= threshold, amounts, 0.0)
        self.small_entries = amounts - self.huge_entries
        self.excesses = self.huge_entries - entries.least(self.huge_entries)[entries.owners]
        linear = circuit.gates[self.linear.gates]
        self._cheapest = np.where(self.linear.weights > 0, linear["lower"], linear["upper"])

        small_spreads = entries.greatest(self.small_entries) - entries.least(self.small_entries)
        self._ordinary_spread = float(self.ordinary.spreads(circuit).sum() + small_spreads[entries.table_of].sum())
        # If it can, the first cap outweighs all ordinary costs together, so the fewest outsized ones are paid.
        self.first_cap = min(2 * self._ordinary_spread or math.inf, FIRST_CAP * self.largest_ordinary) or 1.0

    @functools.cached_property
    def blur(self) -> float:
        """The size of the ordinary terms that hide a huge number which could not be taken out of them."""
        cost, circuit = self.ordinary, self.circuit
        is_opaque = is_nonlinear(circuit, cost.gates) & ~circuit.gates["integer"][cost.gates]
        sizes = times(np.abs(cost.weights), magnitudes(circuit, cost.gates))[is_opaque]
        return float(sizes[sizes >= TIER * HUGE].max(initial=0.0))

    def amounts(self, gate_values: Floats) -> tuple[Floats, Floats]:
        """What each outsized term costs, and what each ordinary term does."""
        read, linear, ordinary = self.entries.read_at(gate_values), self.linear, self.ordinary
        return (
            np.concatenate([times(linear.weights, gate_values[linear.gates]), self.huge_entries[read]]),
            np.concatenate([times(ordinary.weights, gate_values[ordinary.gates]), self.small_entries[read]]),
        )

    def _paid(self, gate_values: Floats) -> tuple[Floats, Floats]:
        """Per outsized term, its excess per step and the number of steps paid."""
        read = self.entries.read_at(gate_values)
        counts = np.abs(gate_values[self.linear.gates] - self._cheapest)
        return np.append(np.abs(self.linear.weights), self.excesses[read]), np.append(counts, np.ones(len(read)))

    def excess(self, gate_values: Floats) -> float:
        return float(times(*self._paid(gate_values)).sum())

    def _capped_steps(self, cap: float) -> Floats:
        sizes = np.append(np.abs(self.linear.weights), self.excesses)
        return sizes[sizes > cap]

    def is_uniform(self, cap: float) -> bool:
        """Whether the cap keeps the proportions among what it lowers."""
        capped = self._capped_steps(cap)
        return not len(capped) or capped.min() == capped.max()

    def hidden_gap(self, gate_values: Floats, cap: float, gap: float) -> float:
        """How much further from the optimum an assignment can be than the ``gap`` that it has under the cap.

        Another assignment saves a capped step only if the gap and the uncapped terms together are worth one cap.
        Each step that it cannot save costs it at least the smallest of them.
        """
        sizes, counts = self._paid(gate_values)
        is_paid = (sizes > cap) & (counts > 0)
        if not is_paid.any():
            return 0.0
        is_whole = self.circuit.gates["integer"][self.linear.gates].all()
        smallest = float(self._capped_steps(cap).min()) if is_whole else cap
        uncapped = self.entries.greatest(np.where(self.excesses > cap, 0.0, self.excesses))[self.entries.table_of].sum()
        uncapped += _part(self.linear, np.abs(self.linear.weights) <= cap).spreads(self.circuit).sum()
        saved = min(float(counts[is_paid].sum()), np.floor((gap + self._ordinary_spread + uncapped) / cap + 1e-6))
        return float(times(sizes[is_paid] - smallest, counts[is_paid]).sum() + times(saved, smallest - cap))  # type: ignore[arg-type]

    def scale(self, cap: float) -> float:
        """The power of two by which ``capped`` multiplies the cost."""
        largest = max(min(cap, self.largest), self.largest_ordinary, 1.0)
        return math.ldexp(1.0, min(0, math.frexp(LARGEST_GIVEN / largest)[1]))

    def capped(self, circuit: Circuit, cap: float) -> tuple[Circuit, Cost]:
        """The cost with no excess above ``cap`` per step, on a circuit that extends the given one."""
        # What a solver cannot see under a raised cap is left out, so that no other engine takes it for a difference.
        least = NEGLIGIBLE * min(cap, self.largest) if cap > self.first_cap else 0.0
        scale, entries = self.scale(cap), self.small_entries + np.minimum(self.excesses, cap)
        circuit, tables = self.entries.restated(circuit, scale * np.where(np.abs(entries) < least, 0.0, entries))
        weights = np.clip(self.linear.weights, -cap, cap)
        weights[Cost(self.linear.gates, weights, 0.0).spreads(circuit) < least] = 0.0
        linear = Cost(self.linear.gates, weights, -float(weights @ self._cheapest))
        return circuit, _joined(_part(self.ordinary, self.ordinary.spreads(circuit) >= least), linear, tables, scale)

    def without_top_tier(self, gate_values: Floats, cap: float) -> tuple[Circuit, Cost, Ints] | None:
        """The cost without its largest numbers, and literals that fix what those add to it at its present value.

        None if one of them is the weight of a real gate, whose value no literal can test.
        """
        floor, entries = min(cap, self.largest) / TIER, self.entries
        is_fixed = np.abs(self.linear.weights) >= floor
        if not self.circuit.gates["integer"][self.linear.gates[is_fixed]].all():
            return None
        circuit, literals = _fixing(self.circuit, _part(self.linear, is_fixed), gate_values)

        top = np.where(np.abs(self.huge_entries) >= floor, self.huge_entries, 0.0)
        circuit, tables = entries.restated(circuit, self.small_entries + (self.huge_entries - top))
        circuit, tests = entries.with_tests_of_present(circuit, top, gate_values)
        return circuit, _joined(self.ordinary, _part(self.linear, ~is_fixed), tables), np.append(literals, 2 * tests)


@dataclasses.dataclass(frozen=True)
class Split:
    """A network whose costs are, but for constants, these."""

    network: Network
    costs: tuple[SplitCost, ...]

    @property
    def first_caps(self) -> list[float]:
        return [cost.first_cap for cost in self.costs]

    def capped(self, caps: Sequence[float]) -> Network:
        circuit, costs = self.network.circuit, []
        for cost, cap in zip(self.costs, caps, strict=True):
            circuit, terms = cost.capped(circuit, cap)
            costs.append(terms)
        network = with_terms(self.network, circuit, costs)
        return dataclasses.replace(network, restate=functools.partial(_capped_alike, caps=caps))

    def ranks_truly(self, assignment: Ints) -> bool:
        """Whether all that ranks after this assignment under the first caps does so without them."""
        values = self.network.gate_values(assignment)
        return not any(cost.blur or cost.hidden_gap(values, cost.first_cap, 0.0) for cost in self.costs)

    def without_top_tier(self, level: int, gate_values: Floats, cap: float) -> "Split | None":
        """As ``SplitCost.without_top_tier``, at one priority."""
        if (rest := self.costs[level].without_top_tier(gate_values, cap)) is None:
            return None
        circuit, terms, literals = rest
        costs = [terms if place == level else cost.cost for place, cost in enumerate(self.costs)]
        network = with_terms(self.network, circuit, [], literals)
        return Split(network, tuple(SplitCost(circuit, cost) for cost in costs))


def _split(network: Network) -> Split:
    circuit, costs = separate_terms(network)
    return Split(dataclasses.replace(network, circuit=circuit), tuple(SplitCost(circuit, cost) for cost in costs))


def _capped_alike(network: Network, caps: Sequence[float]) -> Network:
    return _split(network).capped(caps) if network.has_huge_costs else network


def _is_exact(circuit: Circuit, cost: Cost) -> bool:
    is_whole = circuit.gates["integer"][cost.gates].all() and (cost.weights == np.floor(cost.weights)).all()
    return bool(is_whole and steps(circuit, cost).max(initial=0) <= LARGEST_WHOLE >= abs(cost.constant) / TIER)


def split_costs(network: Network) -> Split | None:
    """None if the engines can take the network as it is."""
    if not network.has_huge_costs:
        return None
    split = _split(network)
    for whole, cost in zip(network.costs, split.costs, strict=True):
        largest = max(cost.largest, abs(whole.constant))
        is_harmless = largest < HUGE or largest <= min(HARMLESS * cost.largest_ordinary, LARGEST_GIVEN)
        if cost.blur or not (is_harmless or (cost.largest <= LARGEST_WHOLE and _is_exact(network.circuit, whole))):
            return split
    return None
