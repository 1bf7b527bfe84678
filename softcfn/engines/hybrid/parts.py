"""A first feasible assignment, where the hard rules fall into independent parts such as one per nurse."""

import numpy as np

from softcfn.engines.hybrid.progress import Progress
from softcfn.engines.hybrid.resolving import Effort, Resolver
from softcfn.gates.kinds import Ints

_GROUP = 100  # variables; smaller parts are solved together
_FIRST_TRY = 0.25  # seconds


def satisfy_parts(progress: Progress, resolver: Resolver, parts: Ints, effort: Effort) -> None:
    """Solve the parts that are broken, ignoring the costs. Gives up on a part that takes ``effort.seconds``."""
    if progress.best is not None or parts.max() < 1:
        return
    network, first = progress.network, progress.default()
    broken = network.hard[network.gate_values(first)[network.hard >> 1] == network.hard & 1] >> 1
    variables = np.flatnonzero((parts >= 0) & np.isin(parts, parts[resolver.graph.variables_under(broken, effort.rng)]))
    variables = variables[np.argsort(parts[variables], kind="stable")]
    groups = np.searchsorted(parts[variables], parts[variables]) // _GROUP
    assignment = first.copy()
    for group in np.split(variables, np.flatnonzero(np.diff(groups)) + 1):
        seconds = _FIRST_TRY
        while (answer := resolver.satisfy(first, group, effort._replace(seconds=seconds))).assignment is None:
            seconds *= 2
            if answer.proven or seconds > effort.seconds or effort.stop.is_set():
                return
        if progress.best is not None:
            return
        assignment[group] = answer.assignment[group]
    slacks = resolver.graph.slacks
    completed = resolver.improve(assignment, slacks, effort, restless=False).assignment if len(slacks) else assignment
    if completed is not None:
        progress.offer(completed, "solving the parts")
