"""Constraint weighting and simulated annealing on cost tables.

The *price* of a value is the weighted cost of its variable's tables if it took that value. All prices are kept up to
date, as in a tabu search's move table, so that a move is judged by one subtraction.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.tables.layout import HARD, SOFT, Tables
from softcfn.engines.local.tuning import COMPARED_VARIABLES, MOST_INCREASED


@inner_kernel
def _list_candidate(t: Tables, index: int) -> None:
    if not t.variables[index].listed:
        t.variables[index].listed, t.listed[t.sizes[0].listed_count] = 1, index
        t.sizes[0].listed_count += 1


@inner_kernel
def _add_prices(t: Tables, number: int, weight: float) -> None:
    table = t.tables[number]
    for position in range(table.first, table.last):
        slot = t.slots[position]
        variable = t.variables[slot.variable]
        at = table.at - variable.value * slot.stride
        for value in range(variable.size):
            t.prices[variable.price + value] += weight * t.entries[at + value * slot.stride]
        _list_candidate(t, int(slot.variable))
        t.run[0].work += 1 + (variable.size >> 2)


@inner_kernel
def _book(t: Tables, number: int, old: float, new: float) -> None:
    """Book a table's change of cost in its side's total, and in the list of costly tables."""
    table = t.tables[number]
    side, first = t.sides[table.kind], table.kind * t.sizes[0].table_count - 1
    side.cost += new - old
    if old == 0:
        side.count += 1
        t.costly[first + side.count], table.place = number, side.count
    elif new == 0:
        last = t.costly[first + side.count]
        t.costly[first + table.place], t.tables[last].place = last, table.place
        side.count -= 1


@inner_kernel
def _mark_unsaved(t: Tables, index: int) -> None:
    if not t.variables[index].unsaved:
        t.variables[index].unsaved, t.unsaved[t.sizes[0].unsaved_count] = 1, index
        t.sizes[0].unsaved_count += 1


@inner_kernel
def refresh(t: Tables) -> None:
    """Compute the prices and the costs afresh, from the values and the weights."""
    for index in range(t.sizes[0].variable_count):
        _mark_unsaved(t, index)
        for value in range(t.variables[index].size):
            t.prices[t.variables[index].price + value] = 0.0
    for kind in range(2):
        t.sides[kind].cost, t.sides[kind].count = 0.0, 0
    for number in range(t.sizes[0].table_count):
        table = t.tables[number]
        table.at = table.start
        for position in range(table.first, table.last):
            table.at += t.slots[position].stride * t.variables[t.slots[position].variable].value
        _add_prices(t, number, table.weight)
        if t.entries[table.at]:
            _book(t, number, 0.0, t.entries[table.at])


@inner_kernel
def change(t: Tables, index: int, value: int) -> None:
    changed, work = t.variables[index], 4
    step, changed.value, changed.moved = value - changed.value, value, t.run[0].stamp
    t.run[0].stamp += 1
    _mark_unsaved(t, index)
    for use in range(changed.first, changed.last):
        changed_slot = t.slots[t.uses[use]]
        table, shift = t.tables[changed_slot.table], step * changed_slot.stride
        weight, old = table.weight, int(table.at)
        table.at += shift
        if t.entries[old] != t.entries[old + shift]:
            _book(t, int(changed_slot.table), t.entries[old], t.entries[old + shift])
        for position in range(table.first, table.last):
            slot = t.slots[position]
            if slot.variable != index:
                other, stride = t.variables[slot.variable], int(slot.stride)
                at, price, last = old - other.value * stride, int(other.price), other.price + other.size
                while price < last:
                    t.prices[price] += weight * (t.entries[at + shift] - t.entries[at])
                    at, price = at + stride, price + 1
                _list_candidate(t, int(slot.variable))
                work += 1 + (other.size >> 2)
    t.run[0].work += work


@inner_kernel
def save_if_best(t: Tables) -> None:
    sizes, hard, soft = t.sizes[0], t.sides[HARD], t.sides[SOFT]
    violation = max(hard.cost, 1e-9) if hard.count else 0.0
    if violation < hard.best * (1 - 1e-9) or (violation == 0 and soft.cost < soft.best - sizes.tolerance):
        hard.best, soft.best = violation, soft.cost
        for place in range(sizes.unsaved_count):
            variable = t.variables[t.unsaved[place]]
            t.best[t.unsaved[place]], variable.unsaved = variable.value, 0
        sizes.unsaved_count = 0
        sizes.improvements += 1


@inner_kernel
def _descend(t: Tables) -> bool:
    """Make the best of some improving changes. A variable is not considered again until its prices change."""
    sizes, most, chosen, best, found = t.sizes[0], t.sizes[0].tolerance, 0, 0, 0
    place = below(t.run[0], sizes.listed_count)
    for _ in range(sizes.listed_count):
        place = (place if place else sizes.listed_count) - 1
        index = int(t.listed[place])
        variable = t.variables[index]
        now, gain, cheapest = t.prices[variable.price + variable.value], 0.0, 0
        for value in range(variable.size):
            if now - t.prices[variable.price + value] > gain:
                gain, cheapest = now - t.prices[variable.price + value], value
        t.run[0].work += 1 + (variable.size >> 3)
        if gain <= sizes.tolerance:
            sizes.listed_count -= 1
            variable.listed, t.listed[place] = 0, t.listed[sizes.listed_count]
            continue
        if gain > most or (gain == most and variable.moved < t.variables[chosen].moved):
            most, chosen, best = gain, index, cheapest
        found += 1
        if found == COMPARED_VARIABLES:
            break
    if chosen:
        change(t, chosen, best)
    return chosen > 0


@inner_kernel
def _lower_table(t: Tables, number: int) -> None:
    """Make the cheapest change that lowers a table's cost; of equals, that of the variable longest unchanged."""
    table, least, chosen, best = t.tables[number], np.inf, 0, 0
    for position in range(table.first, table.last):
        slot = t.slots[position]
        variable = t.variables[slot.variable]
        value = below(t.run[0], int(variable.size))
        for _ in range(variable.size):
            value = value + 1 if value + 1 < variable.size else 0
            loss = t.prices[variable.price + value] - t.prices[variable.price + variable.value]
            helps = t.entries[table.at + (value - variable.value) * slot.stride] < t.entries[table.at]
            if helps and (loss < least or (loss == least and variable.moved < t.variables[chosen].moved)):
                least, chosen, best = loss, int(slot.variable), value
    if chosen and (table.kind == SOFT or least <= 0):
        change(t, chosen, best)


@inner_kernel
def weighting_step(t: Tables) -> None:
    """Descend. At a local minimum, raise the weights of broken hard tables, or of a costly soft one, and lower one."""
    run = t.run[0]
    if _descend(t):
        return
    save_if_best(t)
    kind = HARD if t.sides[HARD].count else SOFT
    count, number = t.sides[kind].count, 0
    first = below(run, count)
    run.work += 4
    for place in range(first, first + min(count, MOST_INCREASED if kind == HARD else 1)):
        number = int(t.costly[kind * t.sizes[0].table_count + place % count])
        increase = t.tables[number].base * (1.0 if kind == HARD else run.growth)
        t.tables[number].weight += increase
        _add_prices(t, number, increase)
        run.increases += 1
    if count:
        _lower_table(t, number)
    if run.increases > run.smoothing_period:
        for number in range(t.sizes[0].table_count):
            table = t.tables[number]
            table.weight = table.base + (table.weight - table.base) * run.decay
        run.increases = 0
        refresh(t)


@inner_kernel
def metropolis_step(t: Tables) -> None:
    """Offer the next variable in turn another value, by the Metropolis rule."""
    run, sizes = t.run[0], t.sizes[0]
    sizes.cursor = sizes.cursor + 1 if sizes.cursor < sizes.variable_count - 1 else 0
    variable = t.variables[sizes.cursor]
    run.work += 1
    if variable.size > 1:
        value = below(run, variable.size - 1) if variable.size > 2 else 0
        value += value >= variable.value
        rise = (t.prices[variable.price + value] - t.prices[variable.price + variable.value]) / run.temperature
        if rise < 12 and uniform(run) < (math.exp(-rise) if rise > 0 else 0.95):
            change(t, sizes.cursor, value)
            save_if_best(t)
