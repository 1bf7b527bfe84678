"""Local search on a tour or a schedule: over orders first, and over single variables if these can do more."""

from collections.abc import Callable

from softcfn._support.budget import Budget
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.orders import tuning
from softcfn.engines.orders.clues import clues


def search_orders(run: Incumbent, threads: int, walk: Callable[[Budget], None]) -> None:
    """Share the budget with ``walk``, which goes on from the best assignment. It gets all if there is no order."""
    budget, ordering = run.settings.budget, None
    if not budget.is_over() and clues(run.network) is not None:
        from softcfn.engines.orders import recognition, search

        ordering = recognition.recognised(run.network)
    if ordering is None:
        walk(budget)
        return
    if run.settings.start is not None:
        run.offer_start()
    is_clocked = budget.is_timed and run.settings.iterations is None
    search.anneal(ordering, run, budget.share(tuning.TRIAL_SHARE) if is_clocked else budget, threads)
    is_enough = ordering.is_whole and run.best is not None
    if is_clocked and not run.is_finished():
        found = run.best
        if not is_enough:
            walk(budget.share(tuning.TRIAL_SHARE))
        if found and run.best and run.best.costs[0] >= found.costs[0] - tuning.CLEAR_LEAD * abs(found.costs[0]):
            search.anneal(ordering, run, budget.share(1 if is_enough else 1 - tuning.POLISHING_SHARE), threads, 1)
    if not run.is_proven and (not is_enough or ordering.model.size <= tuning.SMALL_ORDER):
        walk(budget)
