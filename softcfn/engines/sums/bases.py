"""A network's hard trees and spans, laid out for the kernels."""

import numpy as np

from softcfn.compiler.network import Network
from softcfn.compiler.scopes import tabulate
from softcfn.engines.exact.layout import Plan
from softcfn.engines.structured.bases import Base, find_bases
from softcfn.engines.sums.charts import disjoint_chart, nested_chart, projective_chart
from softcfn.engines.sums.layout import (
    BASE,
    DISJOINT_SPANS,
    NESTED_SPANS,
    OPERAND,
    PROJECTIVE_TREE,
    RULE,
    SPANNING_TREE,
    Bases,
)
from softcfn.engines.sums.spanning_trees import room_for_tree
from softcfn.engines.sums.tuning import MOST_CHART_PRODUCTS, MOST_ENTRIES
from softcfn.gates.kinds import NO_CROSSING, NO_OVERLAP, TREE, Circuit, Flags, Ints, Records, gate_of, is_negated
from softcfn.gates.nodes import literal_bounds

NO_BASES = Bases(np.zeros(0, BASE), np.zeros(0, OPERAND), np.zeros(0, np.int64), np.zeros(0, RULE))


def bases_of(network: Network) -> tuple[Bases, Flags]:
    """The bases, and which of the hard literals they stand for. Any that is too large to sum over is left out."""
    circuit, gates = network.circuit, network.circuit.gates
    is_node = np.isin(gates["op"][gate_of(network.hard)], (TREE, NO_OVERLAP, NO_CROSSING)) & ~is_negated(network.hard)
    is_taken, parts = np.zeros(len(network.hard), bool), [NO_BASES]
    is_used, operands, leaves, rules = np.zeros(network.variable_count + 1, bool), 0, 0, 0
    for place in np.flatnonzero(is_node):
        found = find_bases(circuit, network.hard[place : place + 1])
        if not found or is_used[found[0].variables].any() or (part := _laid_out(circuit, found[0])) is None:
            continue
        for name, first in (("operand", operands), ("rule", rules)):
            part.bases[f"first_{name}"] += first
            part.bases[f"last_{name}"] += first
        part.operands["first_leaf"] += leaves
        operands, leaves, rules = operands + len(part.operands), leaves + len(part.leaves), rules + len(part.rules)
        parts.append(part)
        is_taken[place], is_used[found[0].variables], is_used[0] = True, True, False
    return Bases(*map(np.concatenate, zip(*parts, strict=True))), is_taken


def _laid_out(circuit: Circuit, base: Base) -> Bases | None:
    count = len(base.operands)
    classes, operands = count + 1 if base.kind == TREE else 2, np.zeros(count, OPERAND)
    rules: Records = NO_BASES.rules
    if base.kind != TREE:
        starts, lengths = literal_bounds(circuit, base.starts)[0], literal_bounds(circuit, base.lengths)[0]
        operands["start"], operands["end"] = starts, starts + lengths
        kind, chart = (DISJOINT_SPANS, disjoint_chart) if base.kind == NO_OVERLAP else (NESTED_SPANS, nested_chart)
        rules = chart(starts, starts + lengths)
    elif base.is_projective:
        kind, rules = PROJECTIVE_TREE, projective_chart(count, base.has_single_root)
    else:
        kind, rules = SPANNING_TREE, rules if count**3 <= 8 * MOST_CHART_PRODUCTS else None  # these are vectorised
    if rules is None or (found := _values(circuit, base)) is None:
        return None
    values, operands["size"] = found
    operands["variable"], operands["first_leaf"] = base.variables, operands["size"].cumsum() - operands["size"]
    owners = np.arange(count).repeat(operands["size"])
    is_valid = (values >= 0) & (values < classes)
    is_in_place = values == np.arange(len(values)) - operands["first_leaf"][owners]
    operands["is_plain"] = (np.bincount(owners, is_in_place) == classes) & (operands["size"] == classes)
    cells = max(int(rules["target"].max(initial=0)) + 1, room_for_tree(count) if kind == SPANNING_TREE else 0)
    record = np.array([(kind, base.has_single_root, classes, cells, 0, count, 0, len(rules))], BASE)
    return Bases(record, operands, np.where(is_valid, values, -1), rules)


def _values(circuit: Circuit, base: Base) -> tuple[Ints, Ints] | None:
    """Each operand's value at each value of its variable, and how many these are."""
    varies, variables = base.variables > 0, circuit.gates[base.variables]
    if (tables := tabulate(circuit, gate_of(base.operands[varies]), MOST_ENTRIES)) is None:
        return None
    sizes = (variables["upper"] - variables["lower"] + 1).astype(np.int64)
    values = literal_bounds(circuit, base.operands)[0].repeat(sizes)
    is_complement = is_negated(base.operands[varies]).repeat(sizes[varies])
    values[varies.repeat(sizes)] = np.where(is_complement, 1 - tables.entries, tables.entries)
    return values.astype(np.int64), sizes


def entangling_terms(plan: Plan, bases: Bases) -> Ints:
    """The gates of the terms that tie a base's variables to each other, or to wide terms."""
    parts = plan.variables["part"]
    counts = np.bincount(parts[bases.operands["variable"]], minlength=len(parts))
    counts[0] = 0
    gates, wide = plan.terms["gate"], plan.wide_terms
    joining = gates[(plan.scopes["second"][gates] != 0) & (counts[parts[plan.scopes["first"][gates]]] > 1)]
    scores = plan.scores["first"][(plan.scores["second"] > 0) & (counts[parts[plan.scores["first"]]] > 1)]
    return np.concatenate([wide[counts[parts[plan.scopes["first"][wide]]] > 0], joining, scores]).astype(np.int64)
