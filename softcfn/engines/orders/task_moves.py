"""Simulated annealing on the order of a schedule's items."""

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.orders import tuning
from softcfn.engines.orders.annealing import (
    allowance,
    assign,
    change_decision,
    compute,
    conclude,
    copy,
    is_record,
    log_uniform,
    price,
    push,
    reset,
    rise,
    save,
    set_floor,
)
from softcfn.engines.orders.decoding import decode, load, sort_by_time, turn_around
from softcfn.engines.orders.layout import Evaluation, Goal, Schedule, Shop

_PRECEDENCE, _CHOICE = -1, -2  # kinds of link on a critical path; a machine's link has its number


@inner_kernel
def _relocate(shop: Shop, s: Schedule, origin: int, target: int) -> int:
    """Move the item at one place to another. Returns the first place that changed.

    It takes along whatever must stay on its side: by a precedence, or by a machine that it shares with another item
    that is taken along. So it alone changes its rank on any machine.
    """
    step, mover, count = 1 if origin < target else -1, s.order[origin], 0
    for machine in range(shop.machine_count):
        s.last[machine] = 0  # whether an item on it is taken along
    s.marks[mover] = 1
    for place in range(origin, target + step, step):
        index = s.order[place]
        item, is_taken = shop.items[index], s.marks[index]
        for number in range(item.first_task, item.first_use):
            is_taken |= s.last[shop.tasks[number].resource] & shop.tasks[number].is_present
        for number in range(item.first_arc, item.last_arc if step > 0 else 0):
            before = shop.arcs[number].before
            is_taken |= s.marks[before] & (number < item.first_choice or before != mover)
        if not is_taken:
            s.order[place - step * count], s.places[index] = index, place - step * count
            continue
        s.marks[index], s.spare[count] = 1, index
        count += 1
        for number in range(item.first_task, item.first_use if index != mover else 0):
            s.last[shop.tasks[number].resource] |= shop.tasks[number].is_present
        for number in range(item.first_arc, 0 if step > 0 else item.first_choice if index == mover else item.last_arc):
            before = shop.arcs[number].before
            s.marks[before] |= target <= s.places[before] < place
    for number in range(count):
        index, place = s.spare[number], target - step * (count - 1 - number)
        s.order[place], s.places[index], s.marks[index] = index, place, 0
    return origin if step > 0 else target


@inner_kernel
def _blamed_item(e: Evaluation, shop: Shop, s: Schedule, goal: Goal) -> int:
    """An item that is too late, or that a broken rule or a costly term reads; failing that, any that can move."""
    run, gate = e.run[0], 0
    for _ in range(tuning.BLAME_TRIES):
        if run.violation > 0 and below(run, 2):
            index = below(run, len(s.times))
            if s.times[index] > shop.items[index].upper:
                return index
            literal = e.hard[below(run, len(e.hard))] if len(e.hard) else 1
            gate = literal >> 1 if e.values[literal >> 1] == literal & 1 else 0
        elif len(e.terms):
            term = e.terms[below(run, len(e.terms))]
            gate = term.gate if term.weight * e.values[term.gate] > term.least else 0
        while not goal.item_of[gate] and e.gates[gate].start < e.gates[gate].stop:
            gate = e.edges[e.gates[gate].start + below(run, e.gates[gate].stop - e.gates[gate].start)].literal >> 1
        if goal.item_of[gate]:
            return goal.item_of[gate]
    return goal.movers[below(run, len(goal.movers))]


@inner_kernel
def _critical_path(e: Evaluation, shop: Shop, s: Schedule, index: int) -> int:
    """Walk back from an item along links without slack, which go to ``links``, and their items to ``spare``."""
    run, length = e.run[0], 0
    while index and length < tuning.LONGEST_PATH:
        item, time, cause, link = shop.items[index], s.times[index], 0, _PRECEDENCE
        for number in range(item.first_arc, item.last_arc):
            before = shop.arcs[number].before
            is_tight = s.times[before] + shop.arcs[number].lag == time and s.places[before] < s.places[index]
            if is_tight and (not cause or below(run, 2)):
                cause, link = before, _PRECEDENCE if number < item.first_choice else _CHOICE
        for number in range(item.first_task, item.first_use):
            task, earlier = shop.tasks[number], shop.tasks[s.previous[number]]
            is_tight = task.is_present and s.times[earlier.item] + earlier.end == time + task.begin
            if is_tight and earlier.item != index and (not cause or below(run, 2)):
                cause, link = earlier.item, task.resource
        s.spare[length], s.links[length], index = index, link, cause
        length += 1
    return length


@inner_kernel
def _critical_move(e: Evaluation, shop: Shop, s: Schedule, goal: Goal) -> int:
    """Move an item within its block: a stretch of a critical path on one machine. Returns 0 if none was found."""
    run, links = e.run[0], s.links
    length = _critical_path(e, shop, s, _blamed_item(e, shop, s, goal))
    for _ in range(4 if length > 1 else 0):
        first = last = chosen = below(run, length - 1)
        if links[chosen] == _PRECEDENCE:
            continue
        while first and links[first - 1] == links[chosen]:
            first -= 1
        while last < length - 1 and links[last] == links[chosen]:
            last += 1
        is_delay = below(run, 2)
        distance = chosen + 1 - first if is_delay else last - chosen
        if uniform(run) > tuning.TO_BLOCK_END:
            distance = log_uniform(run, distance)
        mover = s.spare[chosen + is_delay]
        other = s.spare[chosen + 1 - distance if is_delay else chosen + distance]
        return _relocate(shop, s, s.places[mover], s.places[other])
    return 0


@inner_kernel
def _random_move(e: Evaluation, shop: Shop, s: Schedule, goal: Goal) -> int:
    """Move any item, or exchange it with another."""
    run, mover = e.run[0], goal.movers[below(e.run[0], len(goal.movers))]
    origin, gate = s.places[mover], shop.items[mover].gate
    is_delay = origin == shop.fixed_count or (origin < len(s.order) - 1 and below(run, 2) == 1)
    room = len(s.order) - 1 - origin if is_delay else origin - shop.fixed_count
    distance = 1 + below(run, room if room < tuning.NEAR else tuning.NEAR) if below(run, 2) else log_uniform(run, room)
    target = origin + distance if is_delay else origin - distance
    if len(e.decisions) and not is_delay and below(run, 2):
        set_floor(e, gate, int(e.gates[gate].lower))
    other = s.order[target]
    first = _relocate(shop, s, origin, target)
    if uniform(run) < tuning.EXCHANGES:
        _relocate(shop, s, s.places[other], origin)
    return first


@inner_kernel
def _show(e: Evaluation, shop: Shop, s: Schedule, index: int) -> None:
    assign(e, shop.items[index].gate, float(s.times[index]))


@lean_kernel
def anneal_schedule(e: Evaluation, shop: Shop, mirror: Shop, s: Schedule, goal: Goal, moves: int) -> None:
    """Try so many moves. With 0, take the order and the floors as they stand for the current state."""
    run, is_loaded, misfit = e.run[0], False, 0.0
    for _ in range(moves or 1):
        first = 1
        if not moves:
            run.cost = float("inf")
        elif uniform(run) * (len(goal.movers) + len(e.decisions)) < len(e.decisions):
            number = below(run, len(e.decisions))
            _show(e, shop, s, goal.item_of[e.decisions[number].variable])
            change_decision(e, number)
            if not below(run, tuning.SORTING_PERIOD):
                sort_by_time(shop, s)
        elif goal.makespan:  # forward-backward improvement: as late as the makespan allows, and then as early
            mirror.items[goal.makespan].floor = -s.times[goal.makespan]
            turn_around(mirror, s)
            _random_move(e, mirror, s, goal)
            decode(mirror, s, 1)
            turn_around(shop, s)
        else:
            first = _critical_move(e, shop, s, goal) if uniform(run) < tuning.CRITICAL_MOVES else 0
            first = first or _random_move(e, shop, s, goal)
        reset(e)
        is_changed = run.undone != 0
        if is_changed or not is_loaded:
            push(e, 0, True)
            compute(e, goal.settings, 0, len(goal.settings))
            misfit, first = load(e, shop), 1
            reset(e)
        violation = misfit + decode(shop, s, first)
        for place in range(len(goal.shown)):
            _show(e, shop, s, goal.shown[place])
        missed, allowed = push(e, 0, True), allowance(run)
        price(e, 0.0, violation + missed)
        if rise(run) <= allowed:
            run.trial_violation += push(e, 0, False) - missed
        is_accepted = conclude(e, allowed)
        is_loaded = is_accepted or not is_changed
        if not is_accepted:
            copy(s.current, s.trial)
            continue
        copy(s.trial, s.current)
        if is_record(run):
            for index in range(len(s.times)):
                _show(e, shop, s, index)
            save(e)
