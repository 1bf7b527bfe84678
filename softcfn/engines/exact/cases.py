"""Branch and bound on whether each soft global rule is kept or paid.

A flat penalty tells the search nothing until the rule is broken, and it suits no multiplier. But a rule that is *kept*
is hard, and one that is *paid* costs a constant, or its measure. Each node solves the network without its undecided
rules, which gives a bound, and branches on a rule that the answer breaks.
"""

import contextlib
import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from softcfn._support import budget
from softcfn.compiler.network import Cost, Network, restricted_to, with_terms
from softcfn.compiler.scopes import small_scopes
from softcfn.engines.exact import tuning
from softcfn.engines.exact.attempt import Attempt, attempt, plan_of
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED, UNFINISHED
from softcfn.engines.exact.second import second_attempt
from softcfn.gates.kinds import FALSE, SELECT, Circuit, Flags, Ints, gate_of, is_negated

ROUTE = "A* search, branching on soft rules"


class _Rule(NamedTuple):
    """A term that costs ``least`` if the literal holds, and else ``least + penalty * measure``."""

    term: int  # its place among the costs
    holds: int
    least: float
    penalty: float
    measure: int  # a gate; 0 if the penalty is flat


class Case(NamedTuple):
    bound: float  # on its cost
    kept: tuple[_Rule, ...]
    paid: tuple[_Rule, ...]


class Branched(NamedTuple):
    """Any assignment that is better than the last of ``best`` has its true cost in one of the ``open`` networks."""

    best: list[Ints]  # best first
    open: list[tuple[float, Network]]  # the cases that the search could not finish, each with a bound


def _rule_of(network: Network, term: int) -> _Rule:
    (cost,), (gates, edges, *_) = network.costs, network.circuit
    gate, weight = int(cost.gates[term]), float(cost.weights[term])
    if not _is_measured(network.circuit, cost.gates[term : term + 1])[0] or weight < 0:
        return _Rule(term, 2 * gate + (weight > 0), min(weight, 0.0), abs(weight), 0)
    holds, measure, _ = edges["literal"][gates["start"][gate] : gates["stop"][gate]].tolist()
    return _Rule(term, holds, 0.0, weight, gate_of(measure))


def _is_measured(circuit: Circuit, indices: Ints) -> Flags:
    """Which of the gates are ``0 if rule else measure``, with a measure above 0."""
    gates, literals = circuit.gates[indices], circuit.edges["literal"]
    found = (gates["op"] == SELECT) & (gates["stop"] - gates["start"] == 3)
    measures, zeros = (literals[gates["start"][found] + place] for place in (1, 2))
    found[found] = (zeros == FALSE) & ~is_negated(measures) & (circuit.gates["lower"][gate_of(measures)] > 0)
    return found


def _is_rule(network: Network) -> Flags:
    """Which of the costs are soft rules: truth values, or measured ones."""
    terms, weights, _ = network.costs[0]
    gates = network.circuit.gates[terms]
    is_flat = gates["integer"] & (gates["lower"] == 0) & (gates["upper"] == 1)
    return is_flat | (_is_measured(network.circuit, terms) & (weights > 0))


def _rules_to_branch_on(network: Network, brief: Attempt) -> list[_Rule]:
    """The wide soft rules, dearest first; if they are many, those on many variables that the search has met."""
    terms = network.costs[0].gates
    chosen, is_tracked = _is_rule(network), brief.tracked[terms]
    if not (chosen & is_tracked).any():
        return []
    plan = plan_of(network)[0]
    chosen &= np.isin(terms, plan.wide_terms)
    if np.count_nonzero(chosen) > 1 and not plan.variables["before"].any():  # without chains, a solver is quicker
        return []
    if np.count_nonzero(chosen) > tuning.MOST_BRANCHED_RULES:
        chosen &= is_tracked & (small_scopes(network.circuit, tuning.SMALL_SCOPE)[1][terms] > tuning.SMALL_SCOPE)
    if np.count_nonzero(chosen) > tuning.MOST_BRANCHED_RULES or not (chosen & is_tracked).any():
        return []
    return sorted([_rule_of(network, term) for term in np.flatnonzero(chosen).tolist()], key=lambda rule: -rule.penalty)


def _network_of(network: Network, case: Case, left_out: Sequence[_Rule] = ()) -> Network:
    """The network with the case's decisions. The other rules of ``left_out`` cost their least."""
    (cost,), dropped = network.costs, {*case.kept, *case.paid, *left_out}
    terms, measured = [rule.term for rule in dropped], [rule for rule in case.paid if rule.measure]
    gates = np.append(np.delete(cost.gates, terms), np.array([rule.measure for rule in measured], np.int64))
    weights = np.append(np.delete(cost.weights, terms), [rule.penalty for rule in measured])
    fixed = [rule.least for rule in dropped] + [rule.penalty for rule in case.paid if not rule.measure]
    holding = np.array([rule.holds for rule in case.kept], np.int64)
    return with_terms(network, network.circuit, [Cost(gates, weights, cost.constant + math.fsum(fixed))], holding)


def _children(network: Network, case: Case, broken: list[_Rule]) -> Iterator[Case]:
    """For each broken rule, the case that keeps it and pays for those before.

    A flat penalty is a constant, so the case that pays for them all has its parent's answers, and needs no solve.
    """
    bound, kept, paid = case
    for rule in broken:
        yield Case(bound, (*kept, rule), paid)
        bound += rule.penalty * (network.circuit.gates["lower"][rule.measure] if rule.measure else 1.0)
        paid = (*paid, rule)
    if any(rule.measure for rule in broken):
        yield Case(bound, kept, paid)


def keep_or_pay(network: Network, brief: Attempt, limit: float, wanted: int = 1) -> Branched | None:
    """Look for the best assignments, with ``limit`` work per case. None if the brief attempt met no such rule."""
    if not brief.allowance or not (rules := _rules_to_branch_on(network, brief)):
        return None
    allowed = budget.current().share(tuning.BRANCHING_SHARE)
    queue, solved, ceiling = [Case(-math.inf, (), ())], 0, math.inf
    unfinished: list[Case] = []
    best: list[tuple[float, tuple[int, ...]]] = []
    while queue and queue[0].bound < ceiling:
        if solved == tuning.MOST_CASES or len(unfinished) > tuning.MOST_OPEN_CASES or allowed.is_over():
            unfinished = [Case(min(queue + unfinished).bound, (), ())]
            break
        case, solved = heapq.heappop(queue), solved + 1
        relaxed = _network_of(network, case, rules)
        if (found := attempt(relaxed, min(limit, tuning.BRIEF_WORK), wanted, ceiling=ceiling)).status == UNFINISHED:
            found = second_attempt(relaxed, found, limit, wanted, ceiling)
        if found.status == UNFINISHED:
            unfinished.append(case)
        elif len(rows := found.assignments):
            values = network.gate_values(rows)
            costs = map(network.costs[0].value, values)
            known = {row: cost for cost, row in best} | dict(zip(map(tuple, rows.tolist()), costs, strict=True))
            best = sorted((cost, row) for row, cost in known.items())[:wanted]
            ceiling = best[-1][0] if len(best) == wanted else math.inf
            broken = [r for r in rules if r not in case.paid and (values[:, gate_of(r.holds)] == r.holds & 1).any()]
            for child in _children(network, case._replace(bound=relaxed.costs[0].value(values[0])), broken):
                heapq.heappush(queue, child)
    return Branched(
        [np.array(row, np.int64) for _, row in best],
        [(case.bound, _network_of(network, case)) for case in unfinished if case.bound < ceiling],
    )


def part_by_part(network: Network, brief: Attempt, limit: float) -> Attempt | None:
    """Go on with each open independent part alone, as their cases would multiply. None unless several have rules."""
    terms = network.costs[0].gates
    if not len(brief.assignments) or len(met := terms[_is_rule(network) & brief.tracked[terms]]) < 2:
        return None
    plan = plan_of(network)[0]
    parts = plan.variables["part"][plan.scopes["first"]] * (plan.scopes["first"] > 0)
    by_variable = parts[1 : 1 + network.variable_count]
    open_parts = np.unique(by_variable[brief.unfinished])
    if len(open_parts) > tuning.MOST_BRANCHED_PARTS or len(np.intersect1d(parts[met], open_parts)) < 2:
        return None
    found = brief._replace(assignments=brief.assignments.copy(), flags=brief.flags.copy(), searched=True)
    with contextlib.suppress(budget.OutOfBudget), budget.current().share(tuning.BRANCHING_SHARE).applied():
        for number in open_parts:
            budget.checkpoint()
            if (best := best_assignments(restricted_to(network, parts == number), limit)) is None:
                continue
            if not (rows := best[0]):
                return found._replace(status=INFEASIBLE, assignments=found.assignments[:0])
            np.copyto(found.assignments[0], rows[0], where=by_variable == number)
            found.unfinished[by_variable == number] = False
    if found.unfinished.any():
        return found
    cost = network.costs[0]._replace(constant=0.0).value(network.gate_values(found.assignments[0]))
    return found._replace(status=SOLVED, totals=np.array([0.0, cost]))


def best_assignments(network: Network, limit: float, wanted: int = 1) -> tuple[list[Ints], str] | None:
    """Up to ``wanted`` best assignments and their route, by all the engine's means. None if these do not finish."""
    if (found := attempt(network, tuning.BRIEF_WORK, wanted)).status == UNFINISHED:
        if (branched := keep_or_pay(network, found, limit, wanted)) is not None:
            return None if branched.open else (branched.best, ROUTE)
        found = second_attempt(network, found, limit, wanted)
    return None if found.status == UNFINISHED else (list(found.assignments), found.route)
