"""From an order of items to their times, by the serial schedule generation scheme.

Each item in turn gets the earliest time that its predecessors and the resources allow. On a machine it goes behind the
tasks that came before it in the order. On a cumulative resource it takes the first gap that is large enough.
"""

import math

from softcfn._support.jit import inner_kernel
from softcfn.engines.orders.layout import NEVER, Evaluation, Schedule, Shop
from softcfn.gates.node_values import literal_value


@inner_kernel
def load(e: Evaluation, shop: Shop) -> float:
    """Read the floors, lags, lengths, demands and capacities. Returns the demand that no capacity can hold."""
    words, excess = len(shop.guards), 0.0
    for number in range(len(shop.arcs)):
        arc = shop.arcs[number]
        if arc.gate:
            arc.lag = math.ceil(e.values[arc.gate] / arc.scale)
    for word in range(words):
        shop.room[word] = shop.guards[word]
    for number in range(len(shop.resources)):
        resource = shop.resources[number]
        capacity = int(literal_value(e.values, resource.capacity))
        shop.room[resource.word] += (capacity > 0) * capacity << resource.shift
        excess -= (capacity < 0) * capacity
    for index in range(1, len(shop.items)):
        item = shop.items[index]
        item.begin = item.end = 0
        if 0 < item.gate < len(e.floors):
            item.floor = e.floors[item.gate]
        for word in range(words):
            shop.needs[index * words + word] = 0
        for number in range(item.first_task, item.last_task):
            task = shop.tasks[number]
            offset, length = e.values[task.offset], literal_value(e.values, task.length)
            task.begin, task.end = math.floor(offset / task.scale), math.ceil((offset + length) / task.scale)
            task.is_present = literal_value(e.values, task.present) != 0
            demand = int(literal_value(e.values, task.demand))
            if number >= item.first_use and task.is_present and length > 0 and demand > 0:
                resource = shop.resources[task.resource]
                word, is_first = resource.word, item.begin == item.end
                need = shop.needs[index * words + word] + (demand << resource.shift)
                overdraft = demand - literal_value(e.values, resource.capacity)
                if overdraft > 0 or ~(shop.room[word] - need) & shop.guards[word]:
                    excess += overdraft if overdraft > 0 else 1.0
                else:
                    shop.needs[index * words + word] = need
                    item.begin = task.begin if is_first or task.begin < item.begin else item.begin
                    item.end = task.end if is_first or task.end > item.end else item.end
    return excess


@inner_kernel
def _split(s: Schedule, words: int, segment: int, time: int, new: int) -> None:
    """Let the segment ``new`` begin at a time within another."""
    s.segment_times[new], s.segment_links[new], s.segment_links[segment] = time, s.segment_links[segment], new
    for word in range(words):
        s.segment_room[new * words + word] = s.segment_room[segment * words + word]


@inner_kernel
def _book(shop: Shop, s: Schedule, index: int, start: int, segment: int) -> int:
    """Give an item the first gap from ``start`` on, looking from a segment no later. Returns where the gap begins."""
    times, links, room, words = s.segment_times, s.segment_links, s.segment_room, len(shop.guards)
    length = shop.items[index].end - shop.items[index].begin
    need, guard = shop.needs[index * words], shop.guards[0]
    while times[links[segment]] <= start:
        segment = links[segment]
    ahead = segment
    while times[ahead] < start + length:
        lacking = ~(room[ahead * words] - need) & guard
        for word in range(1, words):
            lacking |= ~(room[ahead * words + word] - shop.needs[index * words + word]) & shop.guards[word]
        ahead = links[ahead]
        segment, start = ahead if lacking else segment, times[ahead] if lacking else start
    if times[segment] < start:
        _split(s, words, segment, start, 2 * index)
        segment = 2 * index
    while times[segment] < start + length:
        if times[links[segment]] > start + length:
            _split(s, words, segment, start + length, 2 * index + 1)
        room[segment * words] -= need
        for word in range(1, words):
            room[segment * words + word] -= shop.needs[index * words + word]
        segment = links[segment]
    s.hints[index] = segment
    return start


@inner_kernel
def _rewind(shop: Shop, s: Schedule, first: int) -> None:
    """Put the resources as they were before the place ``first``. Segment 0 is all of time, and segment 1 its end."""
    s.segment_times[0], s.segment_times[1], s.segment_links[0] = -NEVER, NEVER, 1
    for word in range(len(shop.guards)):
        s.segment_room[word] = shop.room[word]
    unknown = shop.machine_count
    for machine in range(unknown):
        s.ready[machine], s.last[machine] = -NEVER, 0
    while unknown and first > shop.fixed_count:
        first -= 1
        item = shop.items[s.order[first]]
        for number in range(item.first_task, item.first_use):
            task = shop.tasks[number]
            if task.is_present and not s.last[task.resource]:
                s.ready[task.resource], s.last[task.resource] = s.times[task.item] + task.end, number
                unknown -= 1


@inner_kernel
def decode(shop: Shop, s: Schedule, first: int) -> int:
    """Compute the times from the place ``first`` on. Returns how far all times are beyond their upper bounds."""
    items, arcs, tasks, times, ready = shop.items, shop.arcs, shop.tasks, s.times, s.ready
    first = 1 if len(shop.guards) else first
    _rewind(shop, s, first)
    for place in range(first, len(s.order)):
        index = s.order[place]
        item, cause = items[index], 0
        time = item.floor
        for number in range(item.first_arc, item.first_choice):
            earliest = times[arcs[number].before] + arcs[number].lag
            time, cause = earliest if earliest > time else time, arcs[number].before if earliest > time else cause
        for number in range(item.first_choice, item.last_arc):
            earliest = times[arcs[number].before] + arcs[number].lag
            time = earliest if (earliest > time) & (s.places[arcs[number].before] < place) else time
        for number in range(item.first_task, item.first_use):
            earliest = ready[tasks[number].resource] - tasks[number].begin
            time = earliest if (earliest > time) & (tasks[number].is_present != 0) else time
        if len(shop.guards):
            segment = s.hints[index] = s.hints[cause]
            if item.begin < item.end:
                start = time + item.begin
                time = _book(shop, s, index, start, segment if s.segment_times[segment] <= start else 0) - item.begin
        times[index] = time
        for number in range(item.first_task, item.first_use):
            task = tasks[number]
            if task.is_present:
                s.previous[number] = s.last[task.resource]
                ready[task.resource], s.last[task.resource] = time + task.end, number
    late = 0
    for index in range(len(times)):
        late += times[index] - items[index].upper if times[index] > items[index].upper else 0
    return late


@inner_kernel
def sort_by_time(shop: Shop, s: Schedule) -> None:
    """Sort the order by when the items begin, except that none comes before a predecessor. By insertion."""
    order, keys = s.order, s.spare
    for place in range(shop.fixed_count, len(order)):
        index = order[place]
        item = shop.items[index]
        key = s.times[index] + item.begin
        for number in range(item.first_arc, item.first_choice):
            before = shop.arcs[number].before
            key = keys[before] if before and keys[before] > key else key
        keys[index], hole = key, place
        while hole > shop.fixed_count and keys[order[hole - 1]] > key:
            order[hole] = order[hole - 1]
            hole -= 1
        order[hole] = index
    for place in range(len(order)):
        s.places[order[place]] = place


@inner_kernel
def turn_around(shop: Shop, s: Schedule) -> None:
    """Reverse time, and order the items for ``shop``, which is the mirror image of the one they were decoded in."""
    for index in range(len(s.times)):
        s.times[index] = -s.times[index]
    low, high = shop.fixed_count, len(s.order) - 1
    while low < high:
        s.order[low], s.order[high] = s.order[high], s.order[low]
        low, high = low + 1, high - 1
    sort_by_time(shop, s)
