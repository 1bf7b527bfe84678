"""Large spaces with exact labels: for a rule in the modelling language, the ILP gives each row's Hamming cost."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from softcfn._support.budget import Budget, checkpoint, current
from softcfn._support.progress import showing, tracked
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.lookup import engine_named
from softcfn.gates.kinds import CALL
from softcfn.icn import CostFunction, Space, learn_cost
from softcfn.icn.learn import limited
from softcfn.icn.sampling import latin_hypercube, sampled_space
from softcfn.icn.spaces import Concept, Instance, Rows
from softcfn.learning import black_box
from softcfn.learning.stated_rules import as_predicate, codes_of, stated


def rule_space(
    rule_of: Callable[..., Any],
    n: int,
    domain: Any,
    parameter: Any = None,
    *,
    samples: int = 40,
    seed: int = 0,
    solver: str = "auto",
    time_limit: float | None = 10.0,
) -> Space:
    """Sampled rows, labelled by solving for each one's nearest solution.

    ``rule_of(x)``, or ``rule_of(x, parameter)``, states the rule over a row of variables. If a solve reaches
    ``time_limit``, that row keeps an upper bound and the space is marked as not exact.
    """
    instance, rng = Instance.of(n, domain, parameter), np.random.default_rng(seed)
    engine, seconds = engine_named(solver), Budget(time_limit).remaining()

    def nearest(row: Rows) -> tuple[Rows | None, Status]:
        model, x = instance.domain.model(instance.n)
        model.hard(stated(rule_of, x, parameter))
        if len(codes := instance.domain.codes) <= codes[-1] - codes[0]:
            model.hard(x.isin(codes))
        model.minimize((codes_of(x) != row).sum())
        network = compile_network(model, graded=solver == "local")
        budget = current().share(seconds=seconds)
        settings = Settings(budget=budget, seed=seed)
        incumbent = Incumbent(network, settings)
        with incumbent.until_stopped(), budget.applied():
            if solver != "local" and (network.circuit.gates["op"] == CALL).any():
                incumbent.take(black_box.solve(network, settings, engine=engine))
            else:
                incumbent.take(engine(network, settings))
        if incumbent.interrupted:
            raise KeyboardInterrupt
        checkpoint()  # labels that the caller's limit cut short would change the result
        return None if incumbent.best is None else incumbent.best.assignment[: instance.n], incumbent.status

    def solved() -> Rows:
        found = []
        for row in latin_hypercube(instance, 10, rng):
            if (solution := nearest(row)[0]) is None:
                break
            found.append(solution)
        return np.array(found, dtype=np.int64).reshape(-1, instance.n)

    space = sampled_space(Concept(as_predicate(rule_of), instance), samples, rng, last_resort=solved)
    costs, exact = space.costs.copy(), True
    for index in tracked(np.flatnonzero(costs > 1), "solving for labels"):
        solution, status = nearest(space.rows[index])
        exact &= status == Status.OPTIMAL
        if solution is not None:
            costs[index] = min(costs[index], np.count_nonzero(solution != space.rows[index]))
    return Space(instance, space.rows, costs, exact)


def learn_rule_cost(
    rule_of: Callable[..., Any],
    n: int,
    domain: Any,
    parameter: Any = None,
    *,
    samples: int = 40,
    seed: int = 0,
    progress: bool | None = None,
    time_limit: float | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> CostFunction:
    """``learn_cost`` on a ``rule_space``. The options are those of ``learn_cost``, and its limits cover both."""
    with showing(progress), limited(time_limit, stop):
        space = rule_space(rule_of, n, domain, parameter, samples=samples, seed=seed)
        return learn_cost(as_predicate(rule_of), space=space, seed=seed, progress=progress, **options)
