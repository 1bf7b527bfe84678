"""A first feasible assignment, where the hard rules fall into independent parts such as one per nurse."""

import numpy as np

from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.graph import DependencyGraph
from softcfn.engines.hybrid.resolving import Effort, SlicingResolver
from softcfn.engines.incumbent import Incumbent
from softcfn.gates.kinds import gate_of, is_negated


def satisfy_parts(run: Incumbent, graph: DependencyGraph, resolver: SlicingResolver, effort: Effort) -> None:
    """Solve the parts that are broken, ignoring the costs. Gives up on a part that takes ``effort.seconds``."""
    parts = graph.parts
    if run.best is not None or parts.max() < 1:
        return
    network, first = run.network, run.completed_start()
    rules = gate_of(network.hard)
    broken = rules[network.gate_values(first)[rules] == is_negated(network.hard)]
    variables = np.flatnonzero((parts >= 0) & np.isin(parts, parts[graph.variables_under(broken, effort.rng)]))
    variables = variables[np.argsort(parts[variables], kind="stable")]
    groups = np.searchsorted(parts[variables], parts[variables]) // tuning.PART_GROUP
    assignment = first.copy()
    for group in np.split(variables, np.flatnonzero(np.diff(groups)) + 1):
        seconds = tuning.PART_FIRST_TRY
        while (answer := resolver.satisfy(first, group, effort._replace(seconds=seconds))).assignment is None:
            seconds *= 2
            if answer.proven or seconds > effort.seconds or effort.budget.is_over():
                return
        if run.best is not None or effort.budget.is_over():
            return
        assignment[group] = answer.assignment[group]
    completed = resolver.improve(assignment, graph.slacks, effort).assignment if len(graph.slacks) else assignment
    if completed is not None:
        run.offer(completed, "solving the parts")
