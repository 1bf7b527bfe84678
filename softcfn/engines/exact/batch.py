"""Solving many instances of networks with parameters, in a loop that runs without the interpreter.

A ``Template`` is analysed once, and each instance only brings its data. The kernel finds a template's arrays by their
addresses, so that one call serves instances of any templates, and each can be dropped without moving the others.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import allocating_inner_kernel, inner_kernel, kernel
from softcfn.compiler.network import Network
from softcfn.compiler.parameters import HARD, SCORE, TERM, LinearCosts, hard_terms
from softcfn.engines.exact.analysis import analysed, chain_work
from softcfn.engines.exact.binding import INPUT, bind_scores, largest_gain, narrow, read_inputs, score_totals
from softcfn.engines.exact.by_value import wide_choices
from softcfn.engines.exact.counts import counted_terms
from softcfn.engines.exact.layout import (
    ARENA_TOP,
    MANY,
    MEMO_SIZE,
    SCOPE,
    SEARCHES,
    SLOT,
    SOLVED,
    SPENT,
    TABLES_KEY,
    UNFINISHED,
    VARIABLE,
    WIDE_SLOT,
    Plan,
    Workspace,
)
from softcfn.engines.exact.pointers import array_at
from softcfn.engines.exact.rounds import (
    add_totals,
    evaluate_slot,
    forget_tables,
    new_workspace,
    solve_plan,
    weigh_terms,
)
from softcfn.engines.exact.tuning import (
    FEW_VARIABLES,
    FEWEST_RELAXED_VARIABLES,
    LONG_WORK,
    LONGEST_BATCHED_WORK,
    MOST_BRANCHED_RULES,
    SPARE_CELLS,
    SPARE_SLOTS,
    WIDEST_RANGE,
    WORK_BEFORE_MODEL,
)
from softcfn.gates.kinds import EDGE, GATE, Flags, Floats, Ints, Records

OUT_OF_RANGE = 3  # a status: some datum is outside the bounds that the network was stated for
# A template's header has the address and the length of each array of its plan and of its inputs, and then these.
_ROOM, _MOST_WORK, _TABLES_KEY, _HAS_WHOLE_NUMBERS = range(20, 24)


class Template:
    """A network's plan, ready for any data. ``inputs`` says which entry of an instance's data each parameter is."""

    def __init__(self, network: Network, costs: LinearCosts, inputs: Records) -> None:
        terms = np.concatenate([costs.terms, hard_terms(network)], dtype=TERM) if len(network.hard) else costs.terms
        count = network.variable_count
        plan, room = analysed(*network.circuit[:3], terms, costs.scores, count, False)
        if count and room >= 0:
            plan = plan._replace(lists=plan.lists[: plan.slots["last_datum"][-1]].copy())
        leaves_early = room >= 0 and _is_quicker_as_model(plan)
        self._arrays = *plan, inputs
        self.header = np.array(
            [
                *[number for array in self._arrays for number in (array.ctypes.data, len(array))],
                room,
                int(WORK_BEFORE_MODEL) if leaves_early else 2**62,
                hash(plan.tables.tobytes()),
                inputs["is_whole_number"].any(),
            ]
        ).tobytes()
        self.variable_count, self.plan = count, plan
        self.is_plain = room >= 0  # whether the plan is complete
        self.nbytes = sum(array.nbytes for array in self._arrays)
        self.size = len(plan.gates) + int(plan.variables["offset"][0]) * (room >= 0)  # a measure of work


def _is_quicker_as_model(plan: Plan) -> bool:
    """Whether a model has a better way than a long search: roof duality, cases, split terms or multipliers."""
    wide = plan.slots[WIDE_SLOT]
    if wide["first_term"] == wide["last_term"] or len(plan.variables) <= FEW_VARIABLES:
        return False
    if plan.variables["size"].max() <= 2 and (plan.scopes["second"][plan.wide_terms] != MANY).all():
        return True
    soft = np.count_nonzero(plan.terms["group"][wide["first_term"] : wide["last_term"]] != HARD)
    if 0 < soft <= MOST_BRANCHED_RULES or wide_choices(plan).any():
        return True
    return len(plan.variables) > FEWEST_RELAXED_VARIABLES and bool(counted_terms(plan))


class Answers(NamedTuple):
    """Instance ``i`` has the values of its first variables in ``codes[offsets[i]:offsets[i + 1]]``."""

    statuses: Ints
    searched: Flags  # whether the chains alone were not enough
    offsets: Ints
    codes: Ints
    totals: Floats  # by instance and group, unscaled; the hard group counts the infinite costs that are paid


@allocating_inner_kernel
def plan_at(header: Ints) -> Plan:
    return Plan(
        array_at(header[0], header[1], GATE),
        array_at(header[2], header[3], EDGE),
        array_at(header[4], header[5], np.float64),
        array_at(header[6], header[7], SCOPE),
        array_at(header[8], header[9], TERM),
        array_at(header[10], header[11], SCORE),
        array_at(header[12], header[13], VARIABLE),
        array_at(header[14], header[15], SLOT),
        array_at(header[16], header[17], np.int64),
    )


@inner_kernel
def has_room(work: Workspace, plan: Plan, room: int) -> bool:
    fits = len(plan.gates) <= len(work.values) and len(plan.variables) <= len(work.choices)
    fits &= len(plan.terms) <= len(work.weights) and plan.variables[0].offset <= len(work.suffix)
    return fits and room + SPARE_CELLS <= len(work.arena)


@allocating_inner_kernel
def _solve(
    plan: Plan,
    work: Workspace,
    data: Floats,
    starts: Ints,
    scales: Floats,
    limit: float,
    found: Ints,
    codes: Ints,
    totals: Floats,
) -> int:
    """Solve one instance whose inputs have been read; with a limit of 0, only evaluate its codes. Returns a status.

    An instance whose numbers need more care than plain doubles give is left unfinished.
    """
    weigh_terms(plan, work, scales)
    largest = max(largest_gain(plan, work), bind_scores(plan, work, data, starts, scales))
    if largest == np.inf:
        return UNFINISHED
    if limit:
        if work.counts[ARENA_TOP] > SPARE_CELLS or work.counts[MEMO_SIZE] > SPARE_SLOTS:
            forget_tables(work)
        status = solve_plan(plan, work, data, limit, np.inf, found)[0]
        if status != SOLVED:
            return status
    elif len(codes) + 1 < len(plan.variables):
        return UNFINISHED
    else:
        for index in range(len(codes)):
            work.values[1 + index] = codes[index]
        evaluate_slot(plan, work.values, WIDE_SLOT)
    largest = max(largest, add_totals(plan, work, totals), score_totals(plan, work, data, starts, scales, totals))
    cost = 0.0
    for group in range(HARD + 1, len(totals)):
        cost += scales[group] * totals[group] if scales[group] < np.inf else 0.0
    if not largest <= WIDEST_RANGE * (abs(cost) if cost else 1.0) and not totals[HARD]:
        return UNFINISHED
    for index in range(len(codes)):
        codes[index] = int(work.values[1 + index])
    return SOLVED


@kernel
def solve_range(
    instances: tuple[Any, ...], results: tuple[Any, ...], scales: Floats, limit: float, first: int, last: int
) -> int:
    """Solve the instances ``order[first:last]``, each within ``limit``; or, if that is 0, only evaluate their codes.

    Instance ``order[t]`` has the template ``headers[rows[t]]``, and source j of instance i is at ``starts[i, j]`` in
    the data. Returns after about 0.1 s, with the place in ``order`` to go on from.
    """
    (order, rows, headers, data, starts), answers = instances, Answers(*results)  # plain tuples are passed faster
    halt, found = np.zeros(1, np.int64), np.empty((1, 1), np.int64)
    work, spent = new_workspace(1, 1, 0, 0, 0, 0, halt), 0.0
    for turn in range(first, last):
        if spent + work.counts[SPENT] > LONG_WORK:
            return turn
        instance = order[turn]
        header = headers[rows[turn]]
        if header[_ROOM] < 0:
            continue
        plan, inputs, room = plan_at(header), array_at(header[18], header[19], INPUT), header[_ROOM]
        if header[_HAS_WHOLE_NUMBERS]:
            gates = np.empty(len(plan.gates), GATE)
            if narrow(plan, inputs, data, starts[instance], gates):
                count = len(plan.variables) - 1
                everything: Any = np.bool_(False)  # a literal would be compiled apart
                plan, room = analysed(gates, plan.edges, plan.tables, plan.terms, plan.scores, count, everything)
            else:
                plan = Plan(
                    gates,
                    plan.edges,
                    plan.tables,
                    plan.scopes,
                    plan.terms,
                    plan.scores,
                    plan.variables,
                    plan.slots,
                    plan.lists,
                )
        effort = chain_work(plan, room)
        if effort > LONGEST_BATCHED_WORK:
            continue
        if not has_room(work, plan, room):
            spent += work.counts[SPENT]
            work = new_workspace(
                max(len(plan.gates), len(work.values)),
                max(len(plan.variables), len(work.choices)),
                max(len(plan.terms), len(work.weights)),
                max(plan.variables[0].offset, len(work.suffix)),
                max(room + SPARE_CELLS, len(work.arena)),
                2 * max(len(plan.variables), len(work.choices)) + SPARE_SLOTS,
                halt,
            )
            found = np.empty((1, len(work.choices)), np.int64)
        work.counts[TABLES_KEY], spent = header[_TABLES_KEY], spent + effort
        if not read_inputs(inputs, data, starts[instance], work.values):
            answers.statuses[instance] = OUT_OF_RANGE
            continue
        codes = answers.codes[answers.offsets[instance] : answers.offsets[instance + 1]]
        allowed, totals = min(limit, header[_MOST_WORK]), answers.totals[instance]
        answers.statuses[instance] = _solve(plan, work, data, starts[instance], scales, allowed, found, codes, totals)
        answers.searched[instance] = work.counts[SEARCHES] > 0
    return last
