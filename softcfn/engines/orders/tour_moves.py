"""Simulated annealing on a tour, by 2-opt and 3-opt moves between cities that are near each other.

A *cut* is the arc that leaves a place. Two cuts reverse the stretch between them. Three cuts enclose two stretches,
which change places, and one of which may be reversed; if one is short, that is Or-opt. The arcs' costs are added up
first, and only a move that they leave a chance goes on to the other rules.
"""

import math

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.orders import tuning
from softcfn.engines.orders.annealing import (
    allowance,
    assign,
    change_decision,
    conclude,
    copy,
    is_record,
    log_uniform,
    price,
    push,
    reset,
    rise,
    save,
)
from softcfn.engines.orders.layout import Evaluation, Tour

_REVERSAL, _SWAP, _SWAP_FIRST_REVERSED, _SWAP_SECOND_REVERSED = range(4)


@inner_kernel
def _arc(t: Tour, origin: int, target: int) -> float:
    """The cost from the city at one place to that at another. ``order`` has city 0 at both ends."""
    return t.costs[t.order[origin] * len(t.places) + t.order[target]]


@inner_kernel
def _reverse(t: Tour, first: int, last: int) -> None:
    while first < last:
        t.order[first], t.order[last] = t.order[last], t.order[first]
        t.places[t.order[first]], t.places[t.order[last]] = first, last
        first, last = first + 1, last - 1


@inner_kernel
def _near(e: Evaluation, t: Tour, place: int) -> int:
    """The place of a likely successor of the city at a place."""
    run, count = e.run[0], len(t.places)
    if not t.is_plain and below(run, 2):
        return (place + (2 * below(run, 2) - 1) * log_uniform(run, count - 1)) % count
    width, draw = len(t.nearest) // count, uniform(run)
    return t.places[t.nearest[t.order[place] * width + int(draw * draw * width)]]


@inner_kernel
def _cuts(e: Evaluation, t: Tour) -> tuple[int, int, int]:
    """Three cuts in rising order, of which the last two are equal for a reversal."""
    run, count = e.run[0], len(t.places)
    low, kind = below(run, count), below(run, 8)
    middle = high = _near(e, t, low)
    if kind == 0:
        low, middle, high = low - 1, middle - 1, high - 1
    elif kind == 2 or kind == 3:  # bring the neighbour here, with the cities after it
        middle, high = middle - 1, middle + below(run, tuning.OR_OPT)
    elif kind == 4:  # or with those before it
        high = middle - 1 - below(run, tuning.OR_OPT)
    elif kind > 4:  # and join what it leaves behind to a neighbour too
        middle = middle - 1 if middle else count - 1
        high = _near(e, t, middle) - 1
    low, middle, high = low % count, middle % count, high % count
    least = min(min(low, middle), high)
    most = max(max(low, middle), high)
    middle = low + middle + high - least - most
    return least, most if middle == least else middle, most


@inner_kernel
def _change(t: Tour, kind: int, low: int, middle: int, high: int) -> float:
    """What a move adds to the cost of the arcs at its cuts."""
    removed = _arc(t, low, low + 1) + _arc(t, high, high + 1)
    if kind == _REVERSAL:
        return _arc(t, low, high) + _arc(t, low + 1, high + 1) - removed
    first_in, first_out = (middle, low + 1) if kind == _SWAP_FIRST_REVERSED else (low + 1, middle)
    second_in, second_out = (high, middle + 1) if kind == _SWAP_SECOND_REVERSED else (middle + 1, high)
    added = _arc(t, low, second_in) + _arc(t, second_out, first_in) + _arc(t, first_out, high + 1)
    return added - removed - _arc(t, middle, middle + 1)


@inner_kernel
def _reversal_change(t: Tour, kind: int, low: int, middle: int, high: int) -> float:
    """What a move adds to the cost within the stretch that it reverses."""
    change, first, last = 0.0, low + 1, middle
    if kind == _SWAP_SECOND_REVERSED:
        first, last = middle + 1, high
    for place in range(first, 0 if t.is_symmetric or kind == _SWAP else last):
        change += _arc(t, place + 1, place) - _arc(t, place, place + 1)
    return change


@inner_kernel
def _move(t: Tour, kind: int, low: int, middle: int, high: int) -> None:
    if kind == _SWAP or kind == _SWAP_SECOND_REVERSED:
        _reverse(t, low + 1, middle)
    if kind == _SWAP or kind == _SWAP_FIRST_REVERSED:
        _reverse(t, middle + 1, high)
    _reverse(t, low + 1, high)


@inner_kernel
def _show(e: Evaluation, t: Tour) -> float:
    """Write the tour into its variables. Returns how far that is from their bounds."""
    missed = 0.0
    for place in range(0 if t.has_successors else 1, len(t.places)):
        slot = t.slots[t.order[place] if t.has_successors else place]
        city = t.order[place + 1] if t.has_successors else t.labels[t.order[place]]
        missed += assign(e, slot.variable, float(city - slot.offset)) > 0 and slot.variable > 0
    return missed


@inner_kernel
def _push_along(e: Evaluation, t: Tour, raises: bool) -> float:
    missed, count = 0.0, len(t.places)
    for step in range(count if t.direction else 0):
        place = step if t.direction > 0 else count - 1 - step
        missed += push(e, 1 + t.order[place], raises)
        if len(e.blocks) > 2 + count:
            missed += push(e, 1 + count * (1 + t.order[place]) + t.order[place + 1], raises)
    return missed + push(e, 0, raises)


@lean_kernel
def anneal_tour(e: Evaluation, t: Tour, moves: int) -> None:
    """Try so many moves. With 0, take the order and the floors as they stand for the current state."""
    run, count = e.run[0], len(t.places)
    for _ in range(moves or 1):
        allowed, change = allowance(run), 0.0
        if not moves:
            run.cost, run.arc_cost = math.inf, 0.0
            for place in range(count):
                change += _arc(t, place, place + 1)
        elif len(e.decisions) and uniform(run) * (count + len(e.decisions)) < len(e.decisions):
            change_decision(e, below(run, len(e.decisions)))
        else:
            low, middle, high = _cuts(e, t)
            if low == high:
                continue
            kind = _REVERSAL if middle == high else _SWAP if t.is_plain or below(run, 2) else 2 + below(run, 2)
            change = _change(t, kind, low, middle, high)
            for other in range(2, 4 if t.is_plain and kind == _SWAP else 0):
                other_change = _change(t, other, low, middle, high)
                if other_change < change:
                    kind, change = other, other_change
            # At best, the move clears all other costs and violations.
            most = allowed + run.cost - run.arc_cost + run.penalty * run.violation
            if change <= most:
                change += _reversal_change(t, kind, low, middle, high)
            if change > most:
                run.trial_cost, run.trial_violation = run.arc_cost + change, 0.0
                conclude(e, -math.inf)
                continue
            _move(t, kind, low, middle, high)
        run.trial_cost, run.trial_violation = run.arc_cost + change, 0.0
        if t.is_plain:
            conclude(e, math.inf)
        else:
            reset(e)
            outside = _show(e, t)
            missed = _push_along(e, t, True)
            price(e, run.trial_cost, outside + missed)
            if rise(run) <= allowed:
                run.trial_violation += _push_along(e, t, False) - missed
            if not conclude(e, allowed):
                copy(t.current, t.trial)
                continue
            copy(t.trial, t.current)
        run.arc_cost += change
        if is_record(run):
            _show(e, t)
            save(e)
