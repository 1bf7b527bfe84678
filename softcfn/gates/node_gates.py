"""Adding a node to a circuit, with its operands scaled to whole numbers."""

from softcfn._support.jit import inner_kernel
from softcfn.gates.arithmetic import draft_numerators, drafted
from softcfn.gates.intern import Workspace
from softcfn.gates.kinds import CUMULATIVE, EXACT, HOLDS, NO_CROSSING, NO_OVERLAP, TREE, VIOLATION, WIDE_DISTINCT
from softcfn.gates.logic import not_positive
from softcfn.gates.views import View, align, load, magnitude, view_of


@inner_kernel
def node(work: Workspace, op: int, number: float, count: int) -> View:
    """The node over the first ``count`` terms. If they cannot be scaled exactly, its gate is not an integer."""
    has_pairs = op == NO_OVERLAP or op == NO_CROSSING
    tasks, has_tasks = count // 3 if has_pairs else count // 4, has_pairs or op == CUMULATIVE
    divisor = 1.0 if align(work, 0, 2 * tasks if has_tasks else count, False) else 0.0
    for task in range(tasks if has_tasks else 0):
        if (
            magnitude(work.gates, load(work.terms, task)) + magnitude(work.gates, load(work.terms, tasks + task))
            >= EXACT
        ):
            divisor = 0.0
    most = tasks * (tasks - 1) / 2 if has_pairs else float(count * count if op == TREE else count)
    if op == CUMULATIVE:
        divisor *= align(work, 3 * tasks, count, True)
        most = 0.0
        for term in range(3 * tasks, count):
            most += (tasks + 1) * magnitude(work.gates, load(work.terms, term))
    draft_numerators(work, 0, count)
    if op == WIDE_DISTINCT:
        return drafted(work, op, 0.0, count, min(most, 1.0), most, divisor)
    if number == HOLDS and divisor:
        return drafted(work, op, HOLDS, count, 0.0, 1.0, 1.0)
    amount = drafted(work, op, VIOLATION, count, 0.0, most, divisor)
    return view_of(work.gates, not_positive(work, amount)) if number == HOLDS else amount
