"""Handing the solvers those cases of soft rules, kept or paid, that exact search left open."""

import dataclasses
import functools
import math

from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import attempt
from softcfn.engines.exact.cases import ROUTE, Branched
from softcfn.engines.exact.tuning import BRIEF_WORK
from softcfn.engines.incumbent import Incumbent


def finish(network: Network, branched: Branched, settings: Settings) -> Outcome:
    run, route = Incumbent(network, settings), ROUTE
    for assignment in branched.best:
        run.offer(assignment, ROUTE)
    bounds = [bound for bound, _ in branched.open]  # infinite once a case is solved

    def report_bound(number: int, solved: Network, bound: float) -> None:
        """A case's bound holds for the network as far as no other case, and no known solution, lies below it."""
        if settings.on_bound is not None and solved is branched.open[number][1]:
            bounds[number] = max(bounds[number], bound)
            settings.on_bound(network, min(*bounds, math.inf if run.best is None else run.best.costs[0]))

    with run.until_stopped():
        if settings.start is not None:
            run.offer_start()
        for number, (bound, case) in enumerate(branched.open):
            if run.best is not None and bound >= run.best.costs[0]:
                bounds[number] = math.inf
                continue
            report_bound(number, case, bound)
            if run.is_finished():
                break
            from softcfn.engines.auto import remainder  # it loads the solvers

            share = settings.budget.share(1 / (len(bounds) - number))
            own = dataclasses.replace(run.delegated("a case of the soft rules"), budget=share)
            if settings.on_bound is not None:
                own = dataclasses.replace(own, on_bound=functools.partial(report_bound, number))
            outcome = remainder.solve(case, attempt(case, BRIEF_WORK), own)
            run.interrupted, route = outcome.interrupted, f"{outcome.route}, branching on soft rules"
            if outcome.assignment is not None and run.evaluated(outcome.assignment) is None:
                run.nearest = outcome.assignment
            elif outcome.assignment is not None:
                run.offer(outcome.assignment, route)
            is_solved = outcome.status in (Status.OPTIMAL, Status.INFEASIBLE)
            bounds[number] = math.inf if is_solved else max(bounds[number], outcome.bounds[0])
    if (least := min(bounds, default=math.inf)) == math.inf:
        run.prove(route)
    else:
        run.raise_bound(least if run.best is None else min(least, run.best.costs[0]))
    return run.outcome(route)
