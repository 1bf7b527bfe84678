"""Dividing a circuit's variables into items: those of the bases, with their labels, and a forest of all the others."""

from typing import NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.engines.structured.bases import Base
from softcfn.engines.structured.groups import Columns
from softcfn.engines.structured.layout import BASE, FOREST, ITEM
from softcfn.engines.structured.tuning import LARGEST_PAIR, MOST_OPTIONS, WIDEST_DOMAIN
from softcfn.gates.kinds import DISTINCT, IS, TREE, TRUE, VAR, Circuit, Ints, Records, gate_of, is_negated, ranges


class Items(NamedTuple):
    items: Records
    bases: Records
    slots: Ints  # per row, as far as they are known without the data
    unslotted: Ints  # the items of which they are not
    item_of: Ints  # per VAR gate, the item that chooses its value; -1 for the other gates

    def over(self, one: Ints, other: Ints) -> Ints:
        """The item that has both of two VAR gates, or -1. The ``other`` may be 0, for none."""
        first, second, mine, theirs = self.items["first"], self.items["second"], self.item_of[one], self.item_of[other]
        has_other = (other == 0) | (first[mine] == other) | (second[mine] == other)
        return np.where(has_other, mine, np.where(second[theirs] == one, theirs, -1))


def matching_base(columns: Columns) -> Base:
    """Its operands are its variables, whose slots ``divided`` takes from the columns."""
    variables = np.unique(columns.variables)
    return Base(DISTINCT, TRUE, 2 * variables, variables)


def divided(circuit: Circuit, bases: list[Base], columns: Columns | None, pairs: Ints) -> Items | None:
    """``pairs`` are rows of two VAR gates that had best share an item, the most important first. None if too large."""
    gates = circuit.gates
    sizes = np.minimum(gates["upper"] - gates["lower"] + 1, 2.0 * MOST_OPTIONS)[: 1 + _last_variable(gates)]
    sizes = sizes.astype(np.int64)
    firsts = np.concatenate([np.zeros(0, np.int64), *[base.variables for base in bases]])
    is_free = np.append(gates["op"][: len(sizes)] == VAR, False)[: len(sizes)]
    if sizes[is_free].max(initial=0) > max(WIDEST_DOMAIN, 2 * len(firsts)):
        return None
    is_free[firsts] = False
    pairs = pairs[sizes[pairs].prod(1) <= LARGEST_PAIR]
    labels = _labels(firsts, pairs, is_free)[firsts]
    is_free[labels] = False
    children, parents = _forest(np.flatnonzero(is_free), pairs[is_free[pairs].all(1)])

    items, count = np.zeros(len(firsts) + len(children), ITEM), len(firsts)
    items["first"], items["second"] = np.append(firsts, children), np.append(labels, parents)
    options = sizes[items["first"]] * sizes[items["second"]]
    if options.sum() > MOST_OPTIONS:
        return None
    item_of = np.full(len(gates), -1)
    item_of[labels], item_of[items["first"]], item_of[0] = np.arange(count), np.arange(len(items)), -1
    items["size"], items["width"], items["parent"][count:] = sizes[items["second"]], 1, item_of[parents]
    items["width"][:count] = items["size"][:count]
    items["rows"] = rows = options // items["width"]
    items["first_option"], items["first_row"] = options.cumsum() - options, rows.cumsum() - rows
    items["operand"] = np.concatenate([*[base.operands for base in bases], 2 * children])
    slots, unslotted = _slots(circuit, items)

    records, first = [], 0
    for base in bases:
        own = items[first : first + len(base.operands)]
        if len(base.starts):
            own["start"], own["length"] = base.starts, base.lengths
        least, width = _slot_range(circuit, base)
        if columns is not None:
            least, width, slots[: own["rows"].sum()] = 0, len(columns.literals), -1
            places = columns.values - gates["lower"][columns.variables].astype(np.int64)
            slots[items["first_row"][item_of[columns.variables]] + places] = columns.columns
        has_exemptions = columns is not None and len(columns.values) < own["rows"].sum()
        if len(own) * (width + len(own) * has_exemptions) > MOST_OPTIONS:
            return None
        is_direct = (own["rows"] == width).all() and not np.count_nonzero(unslotted < first + len(own))
        if is_direct:
            own_slots = slots[own["first_row"][0] :][: len(own) * width]
            is_direct = (own_slots.reshape(-1, width) == np.arange(least, least + width)).all()
        shape = first, first + len(own), least, width, has_exemptions, is_direct
        for rule in (*base.variants, base):
            records.append((rule.kind, rule.literal, rule.is_projective, rule.has_single_root, *shape))
        first += len(own)
    if len(children):
        records.append((FOREST, TRUE, 0, 0, count, len(items), 0, 0, 0, 0))
    return Items(items, np.array(records, BASE), slots, unslotted, item_of)


def _last_variable(gates: Records) -> int:
    return int(np.flatnonzero(gates["op"] == VAR).max(initial=0))


def _slots(circuit: Circuit, items: Records) -> tuple[Ints, Ints]:
    """The slots where the operand is the variable, or a test of it; and the items where it is neither."""
    operands = circuit.gates[gate_of(items["operand"])]
    is_test = operands["op"] == IS
    is_test[is_test] = circuit.edges["literal"][operands["start"][is_test]] == 2 * items["first"][is_test]
    owners, slots = ranges(circuit.gates["lower"][items["first"]].astype(np.int64), items["rows"])
    slots = np.where(is_test[owners], slots == operands["number"][owners], slots) ^ is_negated(items["operand"])[owners]
    return slots, np.flatnonzero(~is_test & (operands["op"] != VAR))


def _slot_range(circuit: Circuit, base: Base) -> tuple[int, int]:
    """The least slot that the base can use, and how many there are."""
    if base.kind != DISTINCT:
        return 0, len(base.operands) + 1 if base.kind == TREE else 2
    operands, negated = circuit.gates[gate_of(base.operands)], is_negated(base.operands)
    least, most = np.where(negated, 0, operands["lower"]).min(), np.where(negated, 1, operands["upper"]).max()
    return (int(least), int(most - least) + 1) if max(-least, most) < MOST_OPTIONS else (0, 2 * MOST_OPTIONS)


def _labels(firsts: Ints, pairs: Ints, is_free: Ints) -> Ints:
    """Per VAR gate of a base, a free variable that it is paired with, or 0."""
    labels, is_first = np.zeros(len(is_free), np.int64), np.zeros(len(is_free), bool)
    is_first[firsts] = True
    pairs = np.where(is_first[pairs[:, :1]], pairs, pairs[:, ::-1])
    label_of, taken = dict[int, int](), set[int]()
    for first, label in pairs[is_first[pairs[:, 0]] & is_free[pairs[:, 1]]].tolist():
        if first not in label_of and label not in taken:
            label_of[first] = label
            taken.add(label)
    labels[list(label_of)] = list(label_of.values())
    return labels


def _forest(variables: Ints, pairs: Ints) -> tuple[Ints, Ints]:
    """A spanning forest by Kruskal's algorithm: the variables, each after its parent, and their parents or 0."""
    leaders = {variable: variable for variable in variables.tolist()}
    neighbours: dict[int, list[int]] = {variable: [] for variable in leaders}

    def leader(variable: int) -> int:
        while leaders[variable] != variable:
            leaders[variable] = leaders[leaders[variable]]
            variable = leaders[variable]
        return variable

    for turn, (one, other) in enumerate(zip(*pairs.T.tolist(), strict=True)):
        if turn % 4096 == 4095:
            checkpoint()
        if leader(one) != leader(other):
            leaders[leader(one)] = leader(other)
            neighbours[one].append(other)
            neighbours[other].append(one)
    parents: dict[int, int] = {}
    for root in leaders:
        waiting = [] if root in parents else [(root, 0)]
        for variable, parent in waiting:
            parents[variable] = parent
            waiting += [(child, variable) for child in neighbours[variable] if child != parent]
    return np.array(list(parents), np.int64), np.array(list(parents.values()), np.int64)
