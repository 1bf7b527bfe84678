"""Two ways to merge states that A* does without, as it never visits most of them. Both leave each path's cost as it is.

A term such as ``max(count - 3, 0)`` is linear from some count on. The count then stays at that cap, and each further
step up is charged at once. And when a rule is sure to hold or to fail, the gates that it alone reads no longer matter.
"""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.compiler.parameters import HARD
from softcfn.compiler.scopes import tabulated
from softcfn.engines.exact.counts import counted_terms
from softcfn.engines.exact.layout import WIDE_SLOT, Plan
from softcfn.gates.kinds import MAX, Circuit, Ints, Records, gate_of, ranges, record

TAIL = record(reals="cap slope", integers="gate term")  # from the cap of a count's gate on, a term has this slope
_NO_TAILS, _MOST_VALUES, _SHARED = np.zeros(0, TAIL), 2**20, -1


def linear_tails(plan: Plan) -> Records:
    """The tails of the terms on each count that nothing else reads."""
    gates, wide = plan.gates, plan.wide_terms
    if not np.count_nonzero(gates["op"][wide] == MAX):
        return _NO_TAILS
    needed = np.flatnonzero(plan.scopes["first"])
    readers, edges = ranges(gates["start"][needed], (gates["stop"] - gates["start"])[needed])
    readers, operands, weights = needed[readers], gate_of(plan.edges["literal"][edges]), plan.edges["weight"][edges]
    circuit, tails = Circuit(gates, plan.edges, plan.tables, ()), []
    for gate, cones in counted_terms(plan).items():
        own, is_part, lower = np.concatenate(cones), readers == gate, gates["lower"][gate]
        only_rises = (weights[is_part] > 0).all() and (gates["lower"][operands[is_part]] >= 0).all()
        size = gates["upper"][gate] - lower + 1
        if not (only_rises and gates["integer"][gate] and 2 < size < _MOST_VALUES):
            continue
        if not np.isin(readers[np.isin(operands, own)], own).all():
            continue
        cap, slopes = 0, {}
        for cone in cones:
            steps = np.diff(tabulated(circuit, cone, 1, int(size)))
            for term in plan.slots["first_term"][WIDE_SLOT] + np.flatnonzero(wide == cone[-1]):
                slopes[term] = 0.0 if plan.terms["group"][term] == HARD else steps[-1]
                cap = max(cap, 1 + int(np.flatnonzero(steps != slopes[term]).max(initial=-1)))
        tails += [(lower + cap, slope, gate, term) for term, slope in slopes.items()]
    return np.array(tails, TAIL)


@inner_kernel
def find_owners(plan: Plan, cone: Ints, tails: Records, owners: Ints) -> None:
    """For each gate of the wide terms' cone, the gate of the one rule that depends on it, if there is only one."""
    for place in range(len(cone)):
        owners[cone[place]] = 0
    for term in range(plan.slots[WIDE_SLOT].first_term, plan.slots[WIDE_SLOT].last_term):
        index, gate = plan.terms[term].gate, plan.gates[plan.terms[term].gate]
        owners[index] = index if gate.integer and gate.lower >= 0 and gate.upper <= 1 else _SHARED
    for place in range(len(tails)):
        owners[tails[place].gate] = _SHARED
    for place in range(len(cone) - 1, -1, -1):
        gate, owner = plan.gates[cone[place]], owners[cone[place]]
        for edge in range(gate.start, gate.stop if plan.scopes[cone[place]].first else gate.start):
            operand = plan.edges[edge].literal >> 1
            owners[operand] = owner if owners[operand] == 0 or owners[operand] == owner else _SHARED
