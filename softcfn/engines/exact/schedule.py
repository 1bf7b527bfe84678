"""Turning wide terms into a machine that reads one variable a step.

A gate is *ready* at the step of its last variable. The machine's state is what later steps need of earlier ones: the
values of gates that are ready and not yet used, and the running results of sums, conjunctions and the like. A running
result that spans many steps is *watched*: its bounds charge a term as soon as it is sure to be paid.
"""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.graph import collect
from softcfn.engines.exact.layout import STAMP, Plan, Workspace
from softcfn.engines.exact.tuning import SHORTEST_WATCH
from softcfn.gates.kinds import AND, DISTINCT, IS, LE, MAX, SELECT, SUM, TABLE, VAR, Floats, Ints, Records

# EVALUATE computes a gate at once; OPEN, FEED and CLOSE make a running result; BOUND bounds a watched
# gate; CHARGE and FORESEE price a term by its value and by its bounds; KEEP lists a gate of the state.
EVALUATE, OPEN, FEED, CLOSE, BOUND, CHARGE, FORESEE, KEEP = range(8)
INSTRUCTION = np.dtype(
    [("code", np.int32), ("gate", np.int32), ("operand", np.int64), ("weight", np.float64), ("extra", np.float64)]
)
_BITS = 52  # that a double holds
NEVER = 2**30


@inner_kernel
def order_variables(plan: Plan, work: Workspace, first_term: int, everything: bool, order: Ints) -> tuple[int, int]:
    """List the gates that a block's terms need, and its chains as the terms meet them. Returns both counts."""
    marks, variables, cone = work.marks, plan.variables, work.cone
    work.counts[STAMP] += 1
    stamp, count, term = work.counts[STAMP], 0, first_term
    while term >= 0:
        count = collect(plan.gates, plan.edges, plan.scopes, marks, plan.terms[term].gate, stamp, cone, count)
        term = work.following[term]
    for variable in range(1, len(variables) if everything else 0):
        count = collect(plan.gates, plan.edges, plan.scopes, marks, variable, stamp, cone, count)
    for place in range(count):
        if cone[place] < len(variables):
            work.choices[variables[cone[place]].head].position = -1
    steps = 0
    for place in range(count):
        if cone[place] < len(variables) and plan.scopes[cone[place]].first:
            variable = variables[cone[place]].head
            if work.choices[variable].position < 0:
                while variable:
                    work.choices[variable].position, order[steps] = steps, variable
                    steps += 1
                    variable = variables[variable].after
    return count, steps


@inner_kernel
def _may_run(gates: Records, edges: Records, gate: int) -> bool:
    """Whether a gate can take its operands one at a time. The values that DISTINCT has seen are bits of one number."""
    op = gates[gate].op
    if op == DISTINCT:
        for edge in range(gates[gate].start, gates[gate].stop):
            operand = gates[edges[edge].literal >> 1]
            if not (operand.integer and operand.lower >= 0 and operand.upper < _BITS):
                return False
        return True
    return op == SUM or op == AND or op == MAX or op == TABLE


@inner_kernel
def _is_count(gates: Records, edges: Records, gate: int) -> bool:
    """Whether a gate is a sum of whole numbers, none negative."""
    if gates[gate].op != SUM or not gates[gate].integer:
        return False
    for edge in range(gates[gate].start, gates[gate].stop):
        if edges[edge].weight < 1 or gates[edges[edge].literal >> 1].lower < 0:
            return False
    return True


@inner_kernel
def _cap_operands(gates: Records, edges: Records, marks: Records, index: int) -> None:
    """A gate's *cap* is a value from which on no term can tell its values apart, so that states may merge."""
    gate, cap = gates[index], np.inf
    if gate.op == LE or gate.op == IS:
        cap = np.floor(gate.number) + 1
    elif gate.op == SELECT or gate.op == MAX:
        cap = marks[index].cap
    elif _is_count(gates, edges, index):
        cap = max(0.0, marks[index].cap - gate.number)
    for edge in range(gate.start, gate.stop):
        literal = edges[edge].literal
        whole = literal & 1 == 1 or (gate.op == SELECT and edge == gate.start)
        marks[literal >> 1].cap = max(marks[literal >> 1].cap, np.inf if whole else cap)


@inner_kernel
def time_gates(plan: Plan, work: Workspace, first_term: int, count: int) -> tuple[int, int]:
    """Note when each gate of the cone opens, is ready, is last read, and is watched.

    Returns the program's size, and the number of operands that one run of it reads.
    """
    gates, edges, marks = plan.gates, plan.edges, work.marks
    for place in range(count):
        index = work.cone[place]
        gate, mark = gates[index], marks[index]
        mark.wakes, mark.sleeps, mark.nested, mark.needed, mark.cap = NEVER, -1, 0, 0, -np.inf
        if not plan.scopes[index].first or gate.op == VAR:
            mark.ready = mark.opens = mark.expires = work.choices[index].position if plan.scopes[index].first else -1
            continue
        ready, opens, early = -1, NEVER, 0
        for edge in range(gate.start, gate.stop):
            operand = marks[edges[edge].literal >> 1]
            ready, opens = max(ready, operand.ready), min(opens, operand.ready if operand.ready >= 0 else NEVER)
        op = gate.op
        passes_bounds = op == SUM or op == AND or op == MAX or op == LE or op == IS
        for edge in range(gate.start, gate.stop):
            operand = marks[edges[edge].literal >> 1]
            early += 0 <= operand.ready < ready
            if passes_bounds and operand.wakes < operand.sleeps:
                mark.wakes, mark.sleeps, mark.nested = (
                    min(mark.wakes, operand.wakes),
                    max(mark.sleeps, operand.sleeps),
                    1,
                )
        running = early > 1 and _may_run(gates, edges, index)
        mark.ready, mark.expires, mark.opens = ready, ready, opens if running else ready
        if ready - mark.opens >= SHORTEST_WATCH and op != TABLE:
            mark.wakes, mark.sleeps = min(mark.wakes, opens), ready
        for edge in range(gate.start, gate.stop if not running else gate.start):
            operand = marks[edges[edge].literal >> 1]
            operand.expires = max(operand.expires, ready if operand.ready >= 0 else -1)
    size, reads, term = 0, 0, first_term
    while term >= 0:
        mark = marks[plan.terms[term].gate]
        mark.needed, mark.cap = 1, np.inf
        size += 1 + max(0, mark.sleeps - mark.wakes)
        term = work.following[term]
    for place in range(count - 1, -1, -1):
        gate, mark = gates[work.cone[place]], marks[work.cone[place]]
        if not mark.needed:  # its bounds would reach no term
            mark.wakes, mark.sleeps = NEVER, -1
        elif mark.nested:
            for edge in range(gate.start, gate.stop):
                marks[edges[edge].literal >> 1].needed = 1
        _cap_operands(gates, edges, marks, work.cone[place])
        size += 2 + mark.expires - mark.opens + max(0, mark.sleeps - mark.wakes)
        size += gate.stop - gate.start if mark.opens < mark.ready else 0
        reads += (gate.stop - gate.start) * (1 + mark.nested * max(0, mark.sleeps - mark.wakes))
    return size, reads


@inner_kernel
def _emit(
    program: Records, ends: Ints, section: int, code: int, gate: int, operand: int, weight: float, extra: float
) -> None:
    """Append an instruction to a section; with an empty program, only count it."""
    if len(program):
        instruction = program[ends[section]]
        instruction.code, instruction.gate, instruction.operand, instruction.weight, instruction.extra = (
            code,
            gate,
            operand,
            weight,
            extra,
        )
    ends[section] += 1


@inner_kernel
def _emit_gate(plan: Plan, marks: Records, index: int, program: Records, ends: Ints, rests: Floats) -> None:
    gate, mark, edges = plan.gates[index], marks[index], plan.edges
    opens, ready, op = mark.opens, mark.ready, gate.op
    running_cap = mark.cap if opens < ready and _is_count(plan.gates, edges, index) else np.inf
    for step in range(opens, mark.expires):
        cap = running_cap if step < ready else mark.cap
        _emit(program, ends, 2 * step + 1, KEEP, index, 0, 1 / (index + np.pi), cap)
    for step in range(mark.wakes, mark.sleeps + 1):
        rests[2 * step], rests[2 * step + 1] = 0.0, 0.0
    if opens < ready:
        _emit(
            program, ends, 2 * opens, OPEN, index, 0, 1.0 if op == AND else 0.0 if op == DISTINCT else gate.number, 0.0
        )
        for edge in range(gate.start, gate.stop):
            literal, weight = edges[edge].literal, edges[edge].weight
            step, operand = max(opens, marks[literal >> 1].ready), plan.gates[literal >> 1]
            _emit(program, ends, 2 * step, FEED, index, literal, weight, op + 0.0)
            if mark.wakes <= step <= mark.sleeps:
                rests[2 * step] += min(weight * operand.lower, weight * operand.upper)
                rests[2 * step + 1] += max(weight * operand.lower, weight * operand.upper) if op == SUM else 1.0
        if op == TABLE or op == DISTINCT:
            _emit(program, ends, 2 * ready, CLOSE, index, 0, 0.0, 0.0)
    elif op != VAR and ready >= 0:
        _emit(program, ends, 2 * ready, EVALUATE, index, 0, 0.0, 0.0)
    low, high = 0.0, 0.0  # what the operands after a step can still add
    for step in range(mark.sleeps - 1, mark.wakes - 1, -1):
        low, high = low + rests[2 * step + 2], high + rests[2 * step + 3]
        _emit(program, ends, 2 * step, BOUND, index, 0, low, high)


@inner_kernel
def write_program(
    plan: Plan, work: Workspace, first_term: int, count: int, program: Records, ends: Ints, rests: Floats
) -> None:
    """Step t runs ``program[ends[2t - 1]:ends[2t]]``, and its state is listed from there to ``ends[2t + 1]``."""
    for section in range(len(ends)):
        ends[section] = 0
    for length in (0, len(program)):
        top, target = 0, program[:length]
        for section in range(len(ends)):
            ends[section], top = top, top + ends[section]
        for place in range(count):
            _emit_gate(plan, work.marks, work.cone[place], target, ends, rests)
        term = first_term
        while term >= 0:
            gate, weight = plan.terms[term].gate, work.weights[term]
            mark = work.marks[gate]
            _emit(target, ends, 2 * mark.ready, CHARGE, gate, 0, weight, 0.0)
            for step in range(mark.wakes, mark.sleeps):
                _emit(target, ends, 2 * step, FORESEE, gate, 0, weight, 0.0)
            term = work.following[term]
