"""Large-neighbourhood search: a block of variables gets its best values at once, by bucket elimination.

The block is a ball around a random variable, less those that must stay fixed for the elimination to be cheap. Noise on
the price of each value, in proportion to the temperature, lets the search leave a local minimum.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.tables.layout import HARD, SOFT, Tables
from softcfn.engines.local.tables.prices import change, save_if_best
from softcfn.engines.local.tuning import BLOCKS_PER_MOVE, LARGEST_BLOCK, MESSAGE_ROOM

_OPEN, _FIXED = -1, -2


@inner_kernel
def _join(t: Tables, first: int, second: int) -> None:
    if first != second and not t.adjacent[first * LARGEST_BLOCK + second]:
        t.adjacent[first * LARGEST_BLOCK + second] = 1
        t.members[first].load += t.members[second].bits


@inner_kernel
def _admit(t: Tables, index: int, count: int) -> None:
    member, variable = t.members[count], t.variables[index]
    member.variable, member.turn, member.bucket, variable.member = index, _OPEN, 0, count + 1
    member.load = member.bits = math.log2(float(variable.size))
    member.noise = 0.25 + uniform(t.run[0])


@inner_kernel
def _gather(t: Tables, centre: int, size: int) -> int:
    """Collect the members breadth first, and note which of them share a table. Returns their number."""
    run, count, done = t.run[0], 1, 0
    _admit(t, centre, 0)
    while done < count:
        variable = t.variables[t.members[done].variable]
        degree = variable.last - variable.first
        offset = below(run, degree)
        for use in range(degree):
            table = t.tables[t.slots[t.uses[variable.first + (use + offset) % degree]].table]
            for position in range(table.first, table.last):
                index = int(t.slots[position].variable)
                if not t.variables[index].member and count < size:
                    _admit(t, index, count)
                    count += 1
                if t.variables[index].member:
                    _join(t, done, t.variables[index].member - 1)
        run.work += 2 * degree
        done += 1
    return count


@inner_kernel
def _order_members(t: Tables, count: int, most_entries: float) -> int:
    """A min-weight elimination order. Where no member's message is small enough, a heavy one is fixed instead.

    Returns the number of turns, one per eliminated member.
    """
    turns, limit, waiting = 0, math.log2(most_entries), LARGEST_BLOCK
    for index in range(count):
        t.order[waiting + index] = index
    for left in range(count, 0, -1):
        light, heavy, least, most = 0, 0, np.inf, -1.0
        for place in range(left):
            member = t.members[t.order[waiting + place]]
            if member.load < least:
                light, least = place, member.load
            if member.load * member.noise > most:
                heavy, most = place, member.load * member.noise
        fits = least <= limit
        place = waiting + (light if fits else heavy)
        index, t.order[place] = int(t.order[place]), t.order[waiting + left - 1]
        t.members[index].turn, t.order[turns], near = turns if fits else _FIXED, index, 0
        turns += fits
        for place in range(left - 1):
            other = int(t.order[waiting + place])
            if t.adjacent[index * LARGEST_BLOCK + other]:
                t.adjacent[index * LARGEST_BLOCK + other] = t.adjacent[other * LARGEST_BLOCK + index] = 0
                t.members[other].load -= t.members[index].bits
                if fits:
                    t.axes[near].member = other
                    near += 1
        for pair in range(near * near):
            _join(t, int(t.axes[pair // near].member), int(t.axes[pair % near].member))
        t.run[0].work += (left >> 2) + near * near
    return turns


@inner_kernel
def _put_in_bucket(t: Tables, number: int, start: int, first: int, last: int) -> None:
    """Put a factor in the bucket of its member that goes first."""
    factor, earliest = t.factors[number], t.members[t.parts[first].variable]
    for position in range(first + 1, last):
        if t.members[t.parts[position].variable].turn < earliest.turn:
            earliest = t.members[t.parts[position].variable]
    factor.start, factor.first, factor.last, factor.next, earliest.bucket = start, first, last, earliest.bucket, number


@inner_kernel
def _condition(t: Tables, turns: int) -> int:
    """Make a factor of each table in the block, the fixed variables at their values. Returns the parts used."""
    used = 0
    for turn in range(turns):
        variable = t.variables[t.members[t.order[turn]].variable]
        for use in range(variable.first, variable.last):
            number = int(t.slots[t.uses[use]].table)
            table, last, is_first = t.tables[number], used, True
            start = int(table.at)
            for position in range(table.first, table.last):
                slot = t.slots[position]
                other = t.variables[slot.variable]
                if other.member and t.members[other.member - 1].turn >= 0:
                    is_first &= t.members[other.member - 1].turn >= turn
                    t.parts[last].variable, t.parts[last].stride = other.member - 1, slot.stride
                    start, last = start - other.value * slot.stride, last + 1
            if is_first:
                _put_in_bucket(t, 1 + LARGEST_BLOCK + number, start, used, last)
                used = last
        t.run[0].work += 2 * (variable.last - variable.first)
    return used


@inner_kernel
def _add_factor(t: Tables, number: int, rank: int, target: int, size: int) -> None:
    """Add a factor to the table over ``axes[:rank]`` at ``target``."""
    factor = t.factors[number]
    for axis in range(rank):
        t.axes[axis].stride = t.axes[axis].digit = 0
    for position in range(factor.first, factor.last):
        t.axes[t.members[t.parts[position].variable].axis - 1].stride = t.parts[position].stride
    weight = t.tables[number - 1 - LARGEST_BLOCK].weight if number > LARGEST_BLOCK else 1.0
    at, width, stride, end = int(factor.start), int(t.axes[0].size), int(t.axes[0].stride), target + size
    while target < end:
        source, last = at, target + width
        while target < last:
            t.entries[target] += weight * t.entries[source]
            target, source = target + 1, source + stride
        for axis in range(1, rank):
            dimension = t.axes[axis]
            dimension.digit, at = dimension.digit + 1, at + dimension.stride
            if dimension.digit < dimension.size:
                break
            dimension.digit, at = 0, at - dimension.stride * dimension.size
    t.run[0].work += 4 + (size >> 2)


@inner_kernel
def _open_axes(t: Tables, index: int) -> int:
    """List a member, and then the others that its bucket involves. Returns how many there are."""
    t.axes[0].member, t.members[index].axis, rank, number = index, 1, 1, int(t.members[index].bucket)
    while number:
        for position in range(t.factors[number].first, t.factors[number].last):
            other = t.parts[position].variable
            if not t.members[other].axis:
                t.axes[rank].member, t.members[other].axis = other, rank + 1
                rank += 1
        number = int(t.factors[number].next)
    return rank


@inner_kernel
def _eliminate(t: Tables, turns: int, used: int) -> bool:
    """Pass each member's least costs on. Its noise is kept before its message. Returns False if room runs out."""
    top, run = t.sizes[0].entry_count, t.run[0]
    for turn in range(turns):
        member, size = t.members[t.order[turn]], 1
        rank = _open_axes(t, int(t.order[turn]))
        for axis in range(rank):
            dimension = t.axes[axis]
            dimension.size = t.variables[t.members[dimension.member].variable].size
            t.parts[used + axis].variable, t.parts[used + axis].stride = dimension.member, size // t.axes[0].size
            size *= dimension.size
        width, member.choice = int(t.axes[0].size), top
        fits = top + width + size <= t.sizes[0].entry_count + MESSAGE_ROOM
        for value in range(width + size if fits else 0):
            t.entries[top + value] = run.temperature * uniform(run) if value < width else t.entries[top + value - width]
        top, number = top + width, int(member.bucket) if fits else 0
        while number:
            _add_factor(t, number, rank, top, size)
            number = int(t.factors[number].next)
        for axis in range(rank):
            t.members[t.axes[axis].member].axis = 0
        if not fits:
            return False
        for entry in range(size // width):
            least = np.inf
            for at in range(top + entry * width, top + entry * width + width):
                least = t.entries[at] if t.entries[at] < least else least
            t.entries[top + entry] = least
        if rank > 1:
            _put_in_bucket(t, 1 + turn, top, used + 1, used + rank)
        top, used = top + size // width, used + rank
        run.work += 12 + (size >> 2)
    return True


@inner_kernel
def _backtrack(t: Tables, turns: int) -> None:
    """Go back through the members, giving each its best value under those chosen so far."""
    for turn in range(turns - 1, -1, -1):
        index, member = t.order[turn], t.members[t.order[turn]]
        variable, costs, number = t.variables[member.variable], int(member.choice), int(member.bucket)
        while number:
            factor, stride = t.factors[number], 0
            at = int(factor.start)
            for position in range(factor.first, factor.last):
                part = t.parts[position]
                if part.variable == index:
                    stride = int(part.stride)
                else:
                    at += part.stride * t.variables[t.members[part.variable].variable].value
            weight = t.tables[number - 1 - LARGEST_BLOCK].weight if number > LARGEST_BLOCK else 1.0
            for value in range(variable.size):
                t.entries[costs + value] += weight * t.entries[at + value * stride]
            number = int(factor.next)
        best = 0
        for value in range(1, variable.size):
            best = value if t.entries[costs + value] < t.entries[costs + best] else best
        if best != variable.value:
            entry = t.journal[t.sizes[0].journal_size]
            entry.variable, entry.stride = member.variable, variable.value
            t.sizes[0].journal_size += 1
            change(t, member.variable, best)


@inner_kernel
def _log_uniform(t: Tables, least: float, most: float) -> float:
    return least * math.exp(uniform(t.run[0]) * math.log(most / least))


@inner_kernel
def move_block(t: Tables) -> None:
    """Solve a block under noise and then others around it without, and go back if the result is worse."""
    run, sizes, hard, soft = t.run[0], t.sizes[0], t.sides[HARD], t.sides[SOFT]
    centre = t.slots[t.tables[below(run, sizes.table_count)].first].variable
    size = min(int(_log_uniform(t, 8.0, 1.5 * sizes.block_size)), sizes.block_size)
    limit = _log_uniform(t, sizes.block_limit / 16, float(sizes.block_limit))
    violation, cost, sizes.journal_size = hard.cost, soft.cost, 0
    run.temperature = _log_uniform(t, sizes.cold, sizes.hot) if below(run, 4) else sizes.tolerance
    for _ in range(BLOCKS_PER_MOVE):
        count, changes = _gather(t, centre, size), sizes.journal_size
        turns = _order_members(t, count, limit)
        if _eliminate(t, turns, _condition(t, turns)):
            _backtrack(t, turns)
            save_if_best(t)
        for index in range(count):
            t.variables[t.members[index].variable].member = 0
        if sizes.journal_size == changes or (hard.cost <= violation and soft.cost <= cost + sizes.tolerance):
            break
        run.temperature = sizes.tolerance
    is_costlier = soft.cost > cost - sizes.slack * math.log(1 - uniform(run))
    if hard.cost > violation + 1e-9 or (hard.cost > violation - 1e-9 and is_costlier):
        for place in range(sizes.journal_size - 1, -1, -1):
            change(t, t.journal[place].variable, t.journal[place].stride)
