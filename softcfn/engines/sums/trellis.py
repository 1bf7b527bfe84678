"""All the states that the exact engine's machine can reach, step by step, and the arcs between them.

A* visits a few of these states for each instance. A sum needs them all, but they depend on no score and no penalty, so
they are listed once.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, kernel
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.graph import mixed
from softcfn.engines.exact.layout import CONSTANT_SLOT, WIDE_SLOT, Plan, Workspace
from softcfn.engines.exact.machine import run_step
from softcfn.engines.exact.rounds import evaluate_slot, new_workspace
from softcfn.engines.exact.schedule import INSTRUCTION, KEEP, order_variables, time_gates, write_program
from softcfn.engines.sums.layout import ARC, CHARGE, STEP, Trellis
from softcfn.engines.sums.merging import find_owners, linear_tails
from softcfn.engines.sums.tuning import MOST_ARCS, MOST_STATE_NUMBERS, STEPS_FORESEEN, WORK_PER_ARC
from softcfn.engines.sums.vectors import LANES
from softcfn.gates.kinds import Flags, Floats, Ints, Records

_WORK_PER_PRODUCT = 0.1  # of a label and the one before, in the passes to come


class Overflow(NamedTuple):
    """Why a trellis was not built."""

    blame: Floats  # per gate: the log of the number of values that the states had to tell apart


class _Machine(NamedTuple):
    order: Ints
    program: Records
    ends: Ints
    first_terms: Ints  # per step: the first of the soft terms that are ready there
    tails: Records
    owners: Ints


@inner_kernel
def _state_number(
    work: Workspace, owners: Ints, turn: int, kept: Records, states: Floats, count: int, buckets: Ints
) -> int:
    """The number of the state that the machine is in. If it is new, it is stored as number ``count``.

    A state has its gates' values and then its key, in which a gate whose owner is decided shows only the outcome.
    """
    width, digest = len(kept), 0
    state = states[2 * count * width :]
    for place in range(width):
        owner = owners[kept[place].gate]
        key = state[place] = min(work.values[kept[place].gate], kept[place].extra) + 0.0
        mark = work.marks[max(owner, 0)]
        if owner > 0 and mark.wakes <= turn < mark.sleeps and mark.low == mark.high:
            key = np.inf if mark.low else -np.inf
        state[width + place], digest = key, mixed(digest, key)
    while True:
        digest &= len(buckets) - 1
        if buckets[digest] < 0:
            buckets[digest] = count
        other, is_same = buckets[digest], True
        for place in range(width, 2 * width):
            is_same &= states[2 * other * width + place] == state[place]
        if is_same:
            return other
        digest += 1


@inner_kernel
def _add_charges(plan: Plan, work: Workspace, machine: _Machine, turn: int, charges: Records, top: int) -> int:
    """List what the step just taken adds to the soft terms. Returns the new number of charges."""
    term = machine.first_terms[turn]
    while term >= 0:
        charges[top].term, charges[top].amount = term, work.values[plan.terms[term].gate] - plan.terms[term].origin
        top, term = top + (charges[top].amount != 0), work.following[term]
    for place in range(len(machine.tails)):
        tail = machine.tails[place]
        if work.marks[tail.gate].opens <= turn < work.marks[tail.gate].ready and work.values[tail.gate] > tail.cap:
            charges[top].term, charges[top].amount = tail.term, tail.slope * (work.values[tail.gate] - tail.cap)
            top += tail.slope != 0
    return top


@inner_kernel
def _list_states(
    plan: Plan,
    work: Workspace,
    machine: _Machine,
    is_skipped: Flags,
    trellis: Trellis,
    states: Floats,
    buckets: Ints,
    limit: float,
) -> tuple[int, int, int]:
    """Returns the number of steps and -1; or, if the limit is reached, the step that failed and its number of states.

    The last number is where those states begin. Two halves of ``states`` take turns.
    """
    order, program, ends, values, half = machine.order, machine.program, machine.ends, work.values, len(states) // 2
    steps, arcs, nodes, charges, count, rows, first_state = 0, 0, 1, 0, 1, 1, 0
    trellis.is_live[0], trellis.is_live[1] = False, True
    for turn in range(len(order) + 1):
        step = trellis.steps[steps]
        step.first_arc, step.first_node, step.states, step.rows, step.variable = arcs, nodes, count, rows, 0
        trellis.arcs[arcs].first_charge = charges
        if turn == len(order) or is_skipped[order[turn]]:
            continue
        step.variable, variable = order[turn], plan.variables[order[turn]]
        begin, middle = ends[2 * turn - 1] if turn else 0, ends[2 * turn]
        held, kept = program[ends[2 * turn - 2] if turn else 0 : begin], program[middle : ends[2 * turn + 1]]
        size, ahead = count * variable.size, min(len(order) - turn, STEPS_FORESEEN) if len(kept) else 1
        effort = size * (WORK_PER_ARC + _WORK_PER_PRODUCT * rows + len(held) + middle - begin + len(kept))
        if ahead * effort > limit or arcs + ahead * size >= len(trellis.arcs):
            return turn, count, first_state
        limit -= effort
        table = 2
        while table < 2 * size and len(kept):
            table *= 2
        for bucket in range(table):
            buckets[bucket] = -1
        before, after = states[first_state:], states[half - first_state : 2 * half - first_state]
        nodes, rows, found = nodes + count * rows + LANES, variable.size if variable.after else 1, 0
        for state in range(count):
            for label in range(variable.size):
                for place in range(len(held)):
                    values[held[place].gate] = before[2 * state * len(held) + place]
                values[order[turn]] = variable.lower + label
                costs = run_step(plan.gates, plan.edges, plan.tables, work.marks, values, program[begin:middle], turn)
                arc, arcs = trellis.arcs[arcs], arcs + 1
                arc.target, arc.first_charge = 0, charges
                if costs[0] + costs[1] == np.inf:
                    continue
                is_full = 2 * (found + 1) * len(kept) > half or nodes + (found + 1) * rows > len(trellis.is_live)
                if is_full or charges + 2 * len(plan.terms) >= len(trellis.charges):
                    return turn, count, first_state
                number = _state_number(work, machine.owners, turn, kept, after, found, buckets[:table])
                for row in range(rows if number == found else 0):
                    trellis.is_live[nodes + number * rows + row] = False
                found += number == found
                arc.target = nodes + number * rows + (label if variable.after else 0)
                trellis.is_live[arc.target] = True
                charges = _add_charges(plan, work, machine, turn, trellis.charges, charges)
        steps, count, first_state = steps + 1, found, half - first_state
    return steps, -1, 0


@kernel
def _build(
    fields: tuple[Any, ...],
    everything: bool,
    is_skipped: Flags,
    tails: Records,
    room: tuple[Any, ...],
    states: Floats,
    limit: float,
) -> tuple[int, int, int, Records]:
    """As ``_list_states``, with the instructions that list the gates of the states that failed."""
    plan, buckets = Plan(*fields), np.empty(4 * len(room[1]), np.int64)
    wide, order = plan.slots[WIDE_SLOT], np.empty(len(plan.variables), np.int64)
    work = new_workspace(len(plan.gates), len(plan.variables), len(plan.terms), 0, 0, 0, order)
    for gate in range(len(plan.gates)):  # parameters get some value that is safe to compute with
        work.values[gate] = plan.gates[gate].lower
    evaluate_slot(plan, work.values, CONSTANT_SLOT)
    first_term = -1
    for term in range(wide.last_term - 1, wide.first_term - 1, -1):
        work.weights[term] = plan.terms[term].weight if plan.terms[term].group == HARD else 0.0
        work.following[term], first_term = first_term, term
    gates, steps = order_variables(plan, work, first_term, everything, order)
    size, reads = time_gates(plan, work, first_term, gates)
    if max(WORK_PER_ARC * size, reads) > limit + 4 * WORK_PER_ARC * steps or size > MOST_ARCS:
        return 0, 0, 0, np.empty(0, INSTRUCTION)
    program, ends = np.empty(size + 1, INSTRUCTION), np.empty(2 * steps, np.int64)
    write_program(plan, work, first_term, gates, program, ends, np.empty(2 * steps, np.float64))
    first_terms = np.empty(steps, np.int64)  # the soft terms are listed again, by the step at which they are ready
    for step in range(steps):
        first_terms[step] = -1
    for term in range(wide.first_term, wide.last_term):
        if plan.terms[term].group != HARD:
            step = work.marks[plan.terms[term].gate].ready
            work.following[term], first_terms[step] = first_terms[step], term
    for place in range(ends[2 * steps - 1] if len(tails) else 0):
        for tail in range(len(tails)):
            if program[place].code == KEEP and program[place].gate == tails[tail].gate:
                program[place].extra = min(program[place].extra, tails[tail].cap)
    machine = _Machine(order[:steps], program, ends, first_terms, tails, np.empty(len(plan.gates), np.int64))
    find_owners(plan, work.cone[:gates], tails, machine.owners)
    step, count, first_state = _list_states(plan, work, machine, is_skipped, Trellis(*room), states, buckets, limit)
    return step, count, first_state, program[ends[2 * step - 2] : ends[2 * step - 1]] if step else program[:0]


def trellis_of(plan: Plan, limit: float, is_skipped: Flags, everything: bool = True) -> Trellis | Overflow:
    """The trellis of the wide terms, which must read no parameter, if listing it takes at most ``limit`` work.

    It has a step for each variable that is not skipped; without ``everything``, only for those that the terms need.
    """
    labels = int(plan.variables["offset"][0])
    limit += labels * (
        WORK_PER_ARC + _WORK_PER_PRODUCT * int(plan.variables["size"].max())
    )  # the chains alone are free
    most = 2 + int(min(limit / WORK_PER_ARC, MOST_ARCS + labels))  # pages that are never touched take no memory
    room = (
        np.empty(len(plan.variables), STEP),
        np.empty(most, ARC),
        np.empty(most + 2 * len(plan.terms), CHARGE),
        np.empty(2 * most + LANES * len(plan.variables), bool),
    )
    states = np.empty(min(4 * int(limit) + 2, MOST_STATE_NUMBERS))
    steps, count, first_state, held = _build(
        tuple(plan), everything, is_skipped, linear_tails(plan), room, states, float(limit)
    )
    if count >= 0:
        blame = 1e-6 * (plan.gates["stop"] - plan.gates["start"])  # decides if the machine itself is too long
        keys = states[first_state:][: 2 * min(count, 4096) * len(held)].reshape(min(count, 4096), 2, len(held))[:, 1]
        keys = np.sort(keys, 0)
        blame[held["gate"]] += np.log(1 + np.count_nonzero(keys[1:] != keys[:-1], axis=0))
        return Overflow(blame)
    end = room[0][steps]
    ends = steps + 1, end["first_arc"] + 1, room[1]["first_charge"][end["first_arc"]], end["first_node"] + 1
    return Trellis(*[array[:stop].copy() for array, stop in zip(room, ends, strict=True)])
