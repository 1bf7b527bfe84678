"""Lagrangian relaxation of counts: multipliers move a count's price into the chains.

The search's heuristic knows only local terms, so it is blind to a budget such as ``(y == "D").sum() <= 2``. The terms
f(S) on a count S equal ``m * S + (f(S) - m * S)``. The first part is local, and with the right multiplier m the chains'
own best answer nearly keeps the budget. Any m gives the same costs; only the speed differs. No m suits a flat penalty,
which is left to ``cases``.
"""

import dataclasses
import math

import numpy as np

from softcfn._support import budget
from softcfn.compiler.network import Cost, Network, restricted_to
from softcfn.engines.exact import tuning
from softcfn.engines.exact.attempt import Attempt, attempt, restated
from softcfn.engines.exact.counts import Count, counts_of
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED, Plan
from softcfn.gates.kinds import EDGE, GATE, IS, LE, TABLE, Circuit, Floats


def priced_attempt(
    network: Network, plan: Plan, brief: Attempt, limit: float, wanted: int, ceiling: float = math.inf
) -> Attempt | None:
    """Search with multipliers on the counts, after a brief attempt without. None if they do not promise to help."""
    counts, (cost,) = counts_of(network, plan), network.costs
    terms = np.array([gate for count in counts for gate in count.terms], np.int64)
    if not brief.tracked[terms].any() or np.count_nonzero(brief.tracked) > len(terms) + tuning.MOST_OTHER_TERMS:
        return None
    if len(counts) > 1 and not plan.variables["before"].any():  # without chains, the linear relaxation is quicker
        return None
    if (brief.tracked[terms] & np.isin(plan.gates["op"][terms], (IS, LE)) & np.isin(terms, cost.gates)).any():
        return None
    prices = [count.prices(cost.by_gate(len(plan.gates)), network.hard) for count in counts]
    if any(price.min() == math.inf for price in prices):
        return brief._replace(status=INFEASIBLE, assignments=brief.assignments[:0], searched=True)
    is_local = np.ones(len(plan.gates), bool)
    is_local[plan.wide_terms] = False
    multipliers = _multipliers(restricted_to(network, is_local), counts, [price - price.min() for price in prices])
    priced = _priced(network, counts, prices, multipliers)
    limit = min(limit, wanted * (tuning.RELAXED_BASE_WORK + tuning.RELAXED_WORK_PER_EDGE * len(plan.edges)))
    return restated(attempt(priced, limit, wanted, ceiling=ceiling), priced, network, brief)


def _multipliers(local: Network, counts: list[Count], prices: list[Floats]) -> Floats:
    """The multipliers of the best Lagrangian bound found. Each has a step that grows until its slope changes sign."""
    (cost,), size = local.costs, len(counts)
    grouped = dataclasses.replace(local, costs=(cost, *(count.parts for count in counts)))
    typical = np.median(cost.spreads(local.circuit)) if len(cost.gates) else 0.0
    steps = tuning.FIRST_STEP * typical / np.array([np.abs(count.parts.weights).mean() for count in counts])
    multipliers, signs = np.zeros(size), np.zeros(size)
    best = -math.inf, multipliers
    for _ in range(tuning.MULTIPLIER_ROUNDS):
        found = attempt(grouped, tuning.ROUND_WORK, scales=np.append([1.0, 1.0], multipliers))
        if found.status != SOLVED or budget.current().is_over():
            break
        bound, slopes = found.totals[1], np.zeros(size)
        for number, count in enumerate(counts):
            distances = found.totals[2 + number] + count.parts.constant - count.values
            charges = prices[number] + multipliers[number] * distances
            cheapest = distances[charges == (least := charges.min())]
            bound, slopes[number] = bound + least, int(cheapest[-1] > 0) - int(cheapest[0] < 0)
        if bound > best[0]:
            best = bound, multipliers
        steps, signs = (
            steps * np.choose((1 + signs * slopes).astype(int), [tuning.STEP_SHRINKING, 1, tuning.STEP_GROWTH]),
            slopes,
        )
        if (np.abs(signs) * steps <= tuning.LAST_STEP * np.abs(multipliers)).all():
            break
        multipliers = multipliers + signs * steps
    return best[1]


def _priced(network: Network, counts: list[Count], prices: list[Floats], multipliers: Floats) -> Network:
    """The same costs, with ``m * S`` on each count's parts and a table of the rest in place of its soft terms."""
    (cost,), circuit = network.costs, network.circuit
    weights, constant = cost.by_gate(len(circuit.gates) + len(counts)), cost.constant
    for count, price, multiplier in zip(counts, prices, multipliers, strict=True):
        if multiplier or price[price < math.inf].max() == price.min():
            rest = price - price.min() - multiplier * (count.values - count.parts.constant)
            weights[list(count.terms)], weights[len(circuit.gates)] = 0.0, 1.0
            weights[count.parts.gates] += multiplier * count.parts.weights
            circuit = _with_table(circuit, count.gate, np.where(rest < math.inf, rest - rest.min(), 0.0))
            constant += float(price.min() + rest.min())
    gates = np.flatnonzero(weights)
    return dataclasses.replace(network, circuit=circuit, costs=(Cost(gates, weights[gates], constant),))


def _with_table(circuit: Circuit, index: int, table: Floats) -> Circuit:
    """The circuit with a new last gate, which has an entry of the table for each value of the gate ``index``."""
    start, offset = len(circuit.edges), len(circuit.tables) - circuit.gates["lower"][index]
    gate = np.array([(TABLE, False, start, start + 1, offset, 0.0, table.max())], GATE)
    return circuit._replace(
        gates=np.concatenate([circuit.gates, gate], dtype=GATE),
        edges=np.concatenate([circuit.edges, np.array([(2 * index, 1.0)], EDGE)]),
        tables=np.concatenate([circuit.tables, table]),
    )
