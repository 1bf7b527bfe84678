"""Choosing how to solve a network: exact search where the structure allows it, and solvers for the rest.

The later engines are imported where they are needed, so that a model which exact search solves loads none of them.
"""

import functools
import math

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.expansion import needed_nodes
from softcfn.compiler.network import Network
from softcfn.compiler.one_hot import recode
from softcfn.engines.auto import nodes, probe, structures, tuning
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import Attempt, attempt, work_limit
from softcfn.engines.exact.layout import SOLVED, UNFINISHED
from softcfn.engines.exact.priorities import lexicographic
from softcfn.engines.exact.tuning import BRIEF_WORK
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.native import largest_native_rule


def solve(network: Network, settings: Settings) -> Outcome:
    if settings.budget.is_timed and len(network.circuit.edges) >= tuning.VAST:
        return _with_fallback(network, settings)
    return _within_budget(network, settings)


def _with_fallback(network: Network, settings: Settings) -> Outcome:
    """Keep the hard rules first, as setting up the costs of a vast network may take all the time."""
    from softcfn.engines.local import first_answer

    run = Incumbent(network, settings)
    with run.until_stopped():
        if (first := first_answer(network, settings)) is not None:
            run.offer(first, "local search on the hard rules")
        run.take(_within_budget(network, run.delegated("auto", start=settings.start)))
    return run.outcome(run.route or "auto")


def _within_budget(network: Network, settings: Settings) -> Outcome:
    try:
        return _solve(network, settings)
    except (OutOfBudget, KeyboardInterrupt) as end:
        run = Incumbent(network, settings)
        run.interrupted = isinstance(end, KeyboardInterrupt)
        run.offer_start()
        return run.outcome("auto" if run.best is None else None)


def _require_time(network: Network, budget: Budget) -> None:
    """Raise ``OutOfBudget`` if another pass over the network would end too late."""
    if len(network.circuit.edges) > tuning.OPERANDS_PER_SECOND * (budget.remaining() + tuning.OVERRUN):
        raise OutOfBudget


def _solve(network: Network, settings: Settings) -> Outcome:
    _require_time(network, settings.budget)
    if structures.names_a_structure(network):
        return structures.structured_first(network, settings, functools.partial(_unstructured, network, True))
    return _unstructured(network, False, settings)


def _unstructured(network: Network, has_tried_structures: bool, settings: Settings) -> Outcome:
    plain = nodes.for_exact_search(network, settings.budget) if len(needed_nodes(network)) else network
    if plain is None:
        return _with_nodes(network, settings)
    limit = work_limit(settings.budget.remaining())
    found = lexicographic(plain, limit) if len(plain.costs) > 1 else attempt(plain, min(limit, BRIEF_WORK))
    if found.status != UNFINISHED:
        return _proven(plain, found)
    if len(plain.costs) == 1 and (outcome := _with_labels(plain, min(limit, BRIEF_WORK))) is not None:
        return outcome
    is_better_whole = plain is not network and nodes.is_better_whole(network, found)
    if is_better_whole or nodes.has_long_order(network, settings.budget):
        return _with_nodes(network, settings)
    settings, go_on = settings.for_relaxation(plain, network), functools.partial(_after_brief_search, plain, found)
    return go_on(settings) if has_tried_structures else structures.structured_first(plain, settings, go_on)


def _with_labels(network: Network, limit: float) -> Outcome | None:
    """Exact search again with each one-hot group of truth values as one variable, which may then form a chain."""
    if not len(network.costs[0].gates) or len(network.circuit.edges) >= tuning.VAST:
        return None
    recoded, coding = recode(network)
    if recoded is network or (found := attempt(recoded, limit)).status == UNFINISHED:
        return None
    outcome = _proven(recoded, found)
    assignment = None if outcome.assignment is None else coding.decode(np.append(0.0, outcome.assignment))
    return outcome._replace(assignment=assignment, route=f"{outcome.route} over one-hot groups")


def _proven(network: Network, found: Attempt) -> Outcome:
    if found.status != SOLVED:
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(network.costs), found.route)
    totals = found.totals.tolist()
    bounds = tuple([cost.constant + totals[group] for group, cost in enumerate(network.costs, 1)])
    return Outcome(Status.OPTIMAL, found.assignments[0], bounds, found.route)


def _with_nodes(network: Network, settings: Settings) -> Outcome:
    from softcfn.engines import hybrid

    satisfied = None if largest_native_rule(network) else probe.satisfy(network, settings)
    return satisfied or hybrid.solve(network, settings)


def _after_brief_search(network: Network, brief: Attempt, settings: Settings) -> Outcome:
    settings.budget.check()
    _require_time(network, settings.budget)
    from softcfn.engines.sums.best import best_by_elimination

    if (outcome := best_by_elimination(network) or probe.satisfy(network, settings)) is not None:
        return outcome
    if not any(len(cost.gates) for cost in network.costs):
        return _search_longer(network, brief, settings)
    from softcfn.engines import roof
    from softcfn.engines.pairwise import branch_and_bound

    if (outcome := roof.solve(network, settings, _within_budget)) is not None:
        return outcome
    run = Incumbent(network, settings)
    branch_and_bound(run)
    if run.is_proven:
        return run.outcome()
    if run.interrupted:
        run.offer_start()
        return run.outcome()
    if run.best is None:
        return _search_longer(network, brief, settings)
    with run.until_stopped():
        run.offer_start()
        run.take(_search_longer(network, brief, run.delegated("the search after branch and bound")))
    return run.outcome()


def _search_longer(network: Network, found: Attempt, settings: Settings) -> Outcome:
    if len(network.costs) == 1:
        from softcfn.engines.exact.cases import keep_or_pay, part_by_part
        from softcfn.engines.exact.second import second_attempt

        limit = work_limit(settings.budget.remaining())
        if (by_parts := part_by_part(network, found, limit)) is not None:
            found = by_parts
        elif (branched := keep_or_pay(network, found, limit)) is not None:
            from softcfn.engines.auto import cases

            return cases.finish(network, branched, settings)
        else:
            found = second_attempt(network, found, limit)
    if found.status != UNFINISHED:
        return _proven(network, found)
    settings.budget.check()
    _require_time(network, settings.budget)
    from softcfn.engines.auto import remainder

    return remainder.solve(network, found, settings)
