"""Running the search for its share of a solve."""

import numpy as np

from softcfn._support.budget import Budget
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.pairwise import tuning
from softcfn.engines.pairwise.consistency import WORK
from softcfn.engines.pairwise.search import EXHAUSTED, IMPROVED, advance
from softcfn.engines.pairwise.tables import BinaryNetwork, arc_graph
from softcfn.engines.pairwise.terms import Terms, pairwise_terms

ROUTE = "branch and bound with soft arc consistency"


def branch_and_bound(run: Incumbent) -> None:
    """Give ``run`` what the search finds and proves. A network of another kind is left alone."""
    budget = run.settings.budget.share(tuning.SHARE_OF_TIME)
    with run.until_stopped(), budget.applied():
        terms = pairwise_terms(run.network, budget)
        while terms is not None and _search(run, terms, budget):
            assert run.best is not None
            terms.forbid_above(2 * terms.excess(run.best.gate_values))


def _search(run: Incumbent, terms: Terms, budget: Budget) -> bool:
    """Returns True to be run again: outsized costs, which no good answer pays, made the rounding too coarse."""
    network, lower, rounded = run.network, run.network.lower, terms.rounded()
    binary = BinaryNetwork((network.upper - lower + 1).tolist(), terms.tables._replace(entries=rounded.entries))
    binary.eliminate_functional()
    graph, numbers = arc_graph(binary)
    sizes, largest = np.diff(graph.firsts), terms.largest()
    depth = int(np.ceil(np.log2(sizes)).sum())
    if depth * len(graph.state) > tuning.MOST_SAVED:
        return False
    if np.count_nonzero(sizes > 1) > tuning.FEW_VARIABLES:
        seconds = tuning.BRIEF_SECONDS
    else:
        seconds = budget.remaining() if budget.is_timed else tuning.LONG_SECONDS
    saved, choices = np.empty((depth, len(graph.state)), np.int64), np.zeros((depth, 2), np.int64)
    counters, best, is_exact = np.zeros(2, np.int64), np.full(len(numbers), -1), True
    while graph.status[WORK] < tuning.WORK_PER_SECOND * seconds:
        budget.check()
        result = advance(graph, saved, choices, counters, best, int(graph.status[WORK]) + tuning.WORK_PER_SLICE)
        if result == IMPROVED:
            run.offer(binary.completed(best[numbers]) + lower, ROUTE)
            assert run.best is not None
            if rounded.error:
                excess = terms.excess(run.best.gate_values)
                is_exact = excess == 0 or rounded.error <= tuning.RESOLUTION * min(excess, abs(run.best.costs[0]))
                if not is_exact and largest > tuning.OUTSIZED * excess:
                    return True
        elif result == EXHAUSTED:
            if is_exact:
                run.prove(ROUTE)
            break
    return False
