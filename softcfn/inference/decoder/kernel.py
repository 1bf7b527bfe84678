"""The loop over a batch, which runs without the interpreter."""

from typing import Any

import numpy as np

from softcfn._support.jit import inner_kernel, kernel
from softcfn.engines.exact.layout import ARENA_TOP, CONSTANT_SLOT, MEMO_SIZE, SOLVED, WIDE_SLOT, Plan
from softcfn.engines.exact.rounds import add_totals, evaluate_slot, forget_tables, new_workspace, solve_plan
from softcfn.gates.kinds import Floats, Ints

EMISSION, TRANSITION, LOSS = range(3)  # the columns of ``sums``
NOT_A_SCORE = -1  # a status
_SPARE_ROOM, _SPARE_SLOTS = 2**14, 256  # for tables to be shared between instances


@inner_kernel
def _cost(score: float, scale: float) -> float:
    return np.inf if score == -np.inf else -scale * score


@kernel
def decode_range(
    pool: tuple[Any, ...],
    places: Ints,
    largest: Ints,
    batch: tuple[Ints, Ints, Ints, Floats, Floats, Ints],
    scoring: tuple[Floats, Floats, Floats, float, float],
    results: tuple[Ints, Ints, Floats],
    limit: float,
    first: int,
    last: int,
) -> None:
    """Decode the instances ``order[first:last]``, each within ``limit``; or, if that is 0, only evaluate their codes.

    Instance i has the plan ``rows[i]``, whose arrays are those of the pool from ``places[row]`` to ``places[row + 1]``.
    ``transitions`` has two more rows, for the start and the end.
    """
    gates, edges, tables, scopes, terms, variables, slots, lists = pool
    order, rows, offsets, scores, data, gold = batch
    transitions, losses, scales, emission_scale, transition_scale = scoring
    statuses, codes, totals = results
    k, columns = scores.shape[1], data.shape[1]
    room, most_slots = largest[4], 2 * largest[1]
    work = new_workspace(largest[0], largest[1], largest[2], largest[3], room + _SPARE_ROOM, most_slots + _SPARE_SLOTS)
    moves, found = np.empty(k * k, np.float64), np.empty((1, largest[1]), np.int64)
    for before in range(k):
        for label in range(k):
            moves[label * k + before] = _cost(transitions[before, label], transition_scale)
    for turn in range(first, last):
        instance = order[turn]
        start, length = offsets[instance], offsets[instance + 1] - offsets[instance]
        for token in range(start, start + length):
            for label in range(k):
                if not scores[token, label] < np.inf:
                    statuses[instance] = NOT_A_SCORE
                    return
        if rows[instance] < 0:
            continue
        low, high = places[rows[instance]], places[rows[instance] + 1]
        plan = Plan(
            gates[low[0] : high[0]],
            edges[low[1] : high[1]],
            tables,
            scopes[low[2] : high[2]],
            terms[low[3] : high[3]],
            variables[low[4] : high[4]],
            slots[low[5] : high[5]],
            lists[low[6] : high[6]],
        )
        values, suffix = work.values, work.suffix
        for token in range(length):
            for column in range(columns):
                values[1 + length + token * columns + column] = data[start + token, column]
        if limit:
            if work.counts[ARENA_TOP] > _SPARE_ROOM or work.counts[MEMO_SIZE] > _SPARE_SLOTS:
                forget_tables(work)
            for token in range(length):
                for label in range(k):
                    suffix[token * k + label] = _cost(scores[start + token, label], emission_scale)
                for label in range(k if len(gold) else 0):
                    suffix[token * k + label] -= losses[gold[start + token], label]
            for label in range(k):
                suffix[label] += _cost(transitions[k, label], transition_scale)
                suffix[(length - 1) * k + label] += _cost(transitions[k + 1, label], transition_scale)
            for label in range(length * k, plan.variables[0].offset):
                suffix[label] = 0.0
            statuses[instance] = solve_plan(plan, work, scales, moves, limit, found)[0]
            if statuses[instance] != SOLVED:
                continue
            for token in range(length):
                codes[start + token] = found[0, 1 + token]
        else:
            for token in range(length):
                values[1 + token] = codes[start + token]
            evaluate_slot(plan, values, CONSTANT_SLOT)
            evaluate_slot(plan, values, WIDE_SLOT)
            statuses[instance] = SOLVED
        add_totals(plan, values, totals[instance])


@kernel
def add_up_scores(
    offsets: Ints,
    scores: Floats,
    transitions: Floats,
    losses: Floats,
    gold: Ints,
    codes: Ints,
    statuses: Ints,
    sums: Floats,
) -> None:
    """Each solved instance's unscaled scores and loss; NaN for the others."""
    k = scores.shape[1]
    for instance in range(len(statuses)):
        emission = transition = loss = 0.0 if statuses[instance] == SOLVED else np.nan
        if statuses[instance] == SOLVED and offsets[instance + 1] > offsets[instance]:
            before = k
            for token in range(offsets[instance], offsets[instance + 1]):
                emission += scores[token, codes[token]]
                transition += transitions[before, codes[token]]
                loss += losses[gold[token], codes[token]] if len(gold) else 0.0
                before = codes[token]
            transition += transitions[k + 1, before]
        sums[instance, EMISSION], sums[instance, TRANSITION], sums[instance, LOSS] = emission, transition, loss
