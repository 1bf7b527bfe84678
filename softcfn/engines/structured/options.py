"""The costs of the items' options, and the options that the bases choose at those costs."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.structured.arborescence import cheapest_arborescence
from softcfn.engines.structured.assignment import cheapest_assignment
from softcfn.engines.structured.eisner import cheapest_projective_tree
from softcfn.engines.structured.layout import FOREST, Plan, Workspace
from softcfn.engines.structured.spans import cheapest_spans
from softcfn.engines.structured.tuning import WORK_PER_EVALUATED_GATE
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import AND, DISTINCT, IS, NO_CROSSING, TREE, TRUE, VAR, Floats, Ints, Records
from softcfn.gates.node_values import literal_value


@inner_kernel
def evaluate(plan: Plan, work: Workspace, order: Ints) -> None:
    values, tables = work.values, work.values[len(plan.gates) :]
    for place in range(len(order)):
        values[order[place]] = gate_value(plan.gates, plan.edges, tables, values, order[place])
    work.tally[0].spent += WORK_PER_EVALUATED_GATE * len(order)


@inner_kernel
def _cone(plan: Plan, work: Workspace, leaf: int, second: int) -> Ints:
    """The gates to evaluate for a leaf, in order. Each gets a new stamp, which is odd if it reads ``second``."""
    work.tally[0].stamp += 2
    stamps, stamp, cone, stack = work.stamps, work.tally[0].stamp, work.stack, work.stack[len(plan.gates) :]
    stack[0], top, count = leaf, 1, 0
    while top:
        top -= 1
        index = stack[top]
        gate = plan.gates[abs(index)]
        if index < 0:  # its operands are done
            cone[count], count = -index, count + 1
            for edge in range(gate.start, gate.stop):
                stamps[-index] |= stamps[plan.edges[edge].literal >> 1] & 1
        elif stamps[index] < stamp:
            stamps[index] = stamp + (index == second and index > 0)
            if plan.owners[index] >= 0 and gate.op != VAR:
                stack[top], top = -index, top + 1
                for edge in range(gate.start, gate.stop):
                    stack[top], top = plan.edges[edge].literal >> 1, top + 1
    return cone[:count]


@inner_kernel
def tabulate(plan: Plan, work: Workspace, leaf: int) -> None:
    """List the options at which a leaf is not 0, after the entries in use, and set its bounds at the root."""
    item, gate, state, values = plan.items[plan.owners[leaf]], plan.gates[leaf], work.states[leaf], work.values
    cone, count = _cone(plan, work, leaf, item.second), work.tally[0].entries
    state.first_entry, options, least, most = count, item.rows * item.width, np.inf, -np.inf
    lowest, first, last = plan.gates[item.first].lower, 0, options // item.size
    if gate.op == IS and plan.edges[gate.start].literal == 2 * item.first:
        first, last = max(first, int(gate.number - lowest)), min(last, int(gate.number - lowest) + 1)
    for one in range(first, last):
        values[item.first], is_settled = lowest + one, False  # whether the second variable no longer matters
        for other in range(item.size):
            if not is_settled:
                values[item.second] = plan.gates[item.second].lower + other
                evaluate(plan, work, cone)
                is_settled = not work.stamps[leaf] & 1
                for edge in range(gate.start, gate.stop if gate.op == AND else 0):
                    literal = plan.edges[edge].literal
                    is_settled |= values[literal >> 1] == literal & 1 and not work.stamps[literal >> 1] & 1
            if values[leaf]:
                entry, option = work.entries[count], one * item.size + other
                entry.value, entry.option = values[leaf], item.first_option + option
                entry.row = item.first_row + (option if item.width == 1 else one)
                count, least, most = count + 1, min(least, values[leaf]), max(most, values[leaf])
            elif is_settled:
                break
    has_zero = count - state.first_entry < options
    state.root_lower, state.root_upper = min(least, 0.0) if has_zero else least, max(most, 0.0) if has_zero else most
    state.last_entry = count


@inner_kernel
def vetted(tally: Records, cost: float) -> float:
    """A cost as the search takes it: a mask becomes infinite. Notes what could make that wrong."""
    tally.is_invalid |= not cost > -tally.mask
    tally.is_immodest |= cost < tally.modest
    tally.is_masked |= (cost >= tally.mask) & (cost < np.inf)
    return np.inf if cost >= tally.mask else cost


@inner_kernel
def charge(plan: Plan, work: Workspace, leaf: int, weight: float, origin: float, is_lasting: bool) -> None:
    """Add ``weight * (leaf - origin)`` to its item's options: for good, or for one solve with the leaf's bounds."""
    tally, owner, state = work.tally[0], plan.owners[leaf], work.states[leaf]
    item, target, place = plan.items[owner], work.costs if is_lasting else work.extra, state.first_entry
    lower, upper = (-np.inf, np.inf) if is_lasting else (state.lower, state.upper)
    is_sparse = origin == 0 and lower <= 0 <= upper
    steps, row = state.last_entry - place if is_sparse else item.rows * item.width, item.first_row
    for step in range(steps):
        entry, option, value = work.entries[place], item.first_option + step, 0.0
        row += step == (row + 1 - item.first_row) * item.width
        if is_sparse or (place < state.last_entry and entry.option == option):
            option, row, value, place = entry.option, entry.row, entry.value, place + 1
        cost = np.inf if not lower <= value <= upper else 0.0 if value == origin else weight * (value - origin)
        if cost:
            target[option] += vetted(tally, cost) if is_lasting else cost
            if not work.is_changed[row]:
                work.is_changed[row], work.changed[tally.changed], work.changed[tally.changed + 1] = 1, row, owner
                tally.changed += 2
    tally.spent += 3 * steps


@inner_kernel
def price_rows(plan: Plan, work: Workspace, forgets: bool) -> None:
    """Give each changed row the cost of its cheapest option. If it ``forgets``, the extra costs are dropped first."""
    tally = work.tally[0]
    for place in range(0, tally.changed, 2):
        row, item, least = work.changed[place], plan.items[work.changed[place + 1]], np.inf
        first = item.first_option + (row - item.first_row) * item.width
        for option in range(first, first + item.width):
            work.extra[option] = 0.0 if forgets else work.extra[option]
            least = min(least, work.costs[option] + work.extra[option])
        work.row_costs[row], work.is_changed[row] = least, not forgets
        tally.spent += item.width
    tally.changed = 0 if forgets else tally.changed


@inner_kernel
def _cheapest_forest(plan: Plan, work: Workspace, base: Records) -> bool:
    """Min-sum message passing. Parents come before their children, and an item's second variable is its parent's."""
    below = work.matrix  # from an item's first row on: per value of its variable, the least cost of its subtrees
    for index in range(base.first, base.last):
        item = plan.items[index]
        for row in range(item.first_row, item.first_row + item.rows // item.size):
            below[row] = 0.0
    for turn in range(2 * (base.last - base.first)):  # up from the leaves, and then down from the roots
        is_upward = turn < base.last - base.first
        index = base.last - 1 - turn if is_upward else 2 * base.first + turn - base.last
        item = plan.items[index]
        parent, first, last = plan.items[max(item.parent, 0)], 0, item.size
        if item.parent >= 0 and not is_upward:
            first = (work.chosen[item.parent] - parent.first_row) // parent.size
            last = first + 1
        for other in range(first, last):
            least = np.inf
            for one in range(item.rows // item.size):
                row = item.first_row + one * item.size + other
                if work.row_costs[row] + below[item.first_row + one] < least:
                    least, work.chosen[index] = work.row_costs[row] + below[item.first_row + one], row
            if is_upward and item.parent >= 0:
                below[parent.first_row + other] += least
            elif least == np.inf:
                return False
        work.tally[0].spent += 10 + item.rows
    return True


@inner_kernel
def _fill_matrix(plan: Plan, work: Workspace, base: Records, width: int) -> None:
    """Per item and column, the cost of its cheapest row there; and, unless the base is direct, that row."""
    count, items, matrix = base.last - base.first, plan.items[base.first :], work.matrix
    slots, row_costs = work.slots if len(plan.unslotted) else plan.slots, work.row_costs[items[0].first_row :]
    for cell in range(count * width):
        matrix[cell] = row_costs[cell] if base.is_direct else np.inf
    for index in range(0 if base.is_direct else count):
        row, stop = items[index].first_row, items[index].first_row + items[index].rows
        while row < stop:
            slot, best, least = slots[row], row, np.inf
            while row < stop and slots[row] == slot:
                cost = work.row_costs[row]
                best, least, row = best + (row - best) * (cost < least), cost if cost < least else least, row + 1
            column = base.columns + index if slot < 0 and base.has_exemptions else slot - base.least_slot
            if 0 <= column < width and least < matrix[index * width + column]:
                matrix[index * width + column], work.origins[index * width + column] = least, best


@inner_kernel
def _solve_base(plan: Plan, work: Workspace, base: Records) -> bool:
    """Choose a row for each of its items."""
    count, items, picks = base.last - base.first, plan.items[base.first :], work.chosen[base.first :]
    width = base.columns + count * base.has_exemptions  # an exempt item has a column of its own
    matrix, reals, room = work.matrix, work.matrix[count * width :], work.origins[count * width :]
    effort = 40 * count + 6 * count * width
    _fill_matrix(plan, work, base, width)
    if base.kind == DISTINCT:
        is_solved, effort = cheapest_assignment(count, width, matrix, picks, reals, room, work.halt), 3 * effort
    elif base.is_projective:
        is_solved = cheapest_projective_tree(count, base.has_single_root != 0, matrix, picks, reals, room, work.halt)
        effort += count * count * count // 2
    elif base.kind == TREE:
        roots = cheapest_arborescence(count, False, matrix, picks, room)
        if roots > 1 and base.has_single_root:  # this is slower, and seldom needed
            _fill_matrix(plan, work, base, width)
            roots = cheapest_arborescence(count, True, matrix, picks, room)
        is_solved = roots == 1 or (roots > 1 and not base.has_single_root)
    else:
        for index in range(count):
            room[index] = int(literal_value(work.values, items[index].start))
            room[count + index] = room[index] + int(literal_value(work.values, items[index].length))
        is_solved = cheapest_spans(count, base.kind == NO_CROSSING, matrix, picks, reals, room, work.halt)
    for index in range(count if is_solved else 0):
        cell = index * width + picks[index]
        picks[index] = items[0].first_row + cell if base.is_direct else work.origins[cell]
    work.tally[0].spent += effort
    return is_solved


@inner_kernel
def _cheapest_rows(plan: Plan, work: Workspace, base: Records) -> bool:
    """For a base whose rule need not hold."""
    for index in range(base.first, base.last):
        item, least = plan.items[index], np.inf
        for row in range(item.first_row, item.first_row + item.rows):
            if work.row_costs[row] < least:
                least, work.chosen[index] = work.row_costs[row], row
        if least == np.inf:
            return False
        work.tally[0].spent += 10 + item.rows
    return True


@inner_kernel
def choose_options(plan: Plan, work: Workspace) -> tuple[float, float, float]:
    """Solve the bases. Returns the chosen options' cost, their extra cost, and the size of their costs.

    The cost is infinite if some base has no solution.
    """
    price_rows(plan, work, False)
    done = 0
    for index in range(len(plan.bases)):
        base = plan.bases[index]
        has_variant = index + 1 < len(plan.bases) and plan.bases[index + 1].first == base.first
        state, is_active = work.states[base.literal >> 1], work.is_active[base.literal >> 1] != 0
        is_required = base.literal == TRUE or (is_active and state.lower == state.upper == 1 - (base.literal & 1))
        if base.first < done or (has_variant and not is_required):
            continue
        if base.kind == FOREST:
            is_solved = _cheapest_forest(plan, work, base)
        else:
            is_solved = _solve_base(plan, work, base) if is_required else _cheapest_rows(plan, work, base)
        if not is_solved:
            return np.inf, 0.0, 0.0
        done = base.last
    cost, extra, size = 0.0, 0.0, 0.0
    for index in range(len(plan.items)):
        item, row = plan.items[index], work.chosen[index]
        option = item.first_option + (row - item.first_row) * item.width
        while work.costs[option] + work.extra[option] != work.row_costs[row]:
            option += 1
        work.chosen[index] = option
        cost, extra, size = cost + work.costs[option], extra + work.extra[option], size + abs(work.costs[option])
    return cost, extra, size


@inner_kernel
def typical_regret(plan: Plan, row_costs: Floats) -> float:
    """The mean gap between an item's two cheapest rows, as a scale for multipliers."""
    total, count = 0.0, 0
    for index in range(len(plan.items)):
        item, least, second = plan.items[index], np.inf, np.inf
        for row in range(item.first_row, item.first_row + item.rows):
            least, second = min(least, row_costs[row]), min(second, max(least, row_costs[row]))
        if least < second < np.inf:
            total, count = total + second - least, count + 1
    return total / count if count else 1.0
