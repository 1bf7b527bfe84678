"""Recognising *bases*: rules that an algorithm of their own optimises over, given a cost for each value of a variable.

Each operand of a base depends on one variable at most, and no two on the same. The circuit may have parameters.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from softcfn.compiler.scopes import small_scopes
from softcfn.gates.kinds import (
    DISTINCT,
    HOLDS,
    IS,
    LE,
    NO_CROSSING,
    NO_OVERLAP,
    TREE,
    TRUE,
    WIDE_DISTINCT,
    Circuit,
    Ints,
    gate_of,
    is_negated,
)
from softcfn.gates.nodes import operands_of, tasks_of

_MOST_VARIANTS = 64  # that are looked at, as each is compared with each base
_NONE = np.zeros(0, np.int64)


class Base(NamedTuple):
    kind: int  # TREE, NO_OVERLAP or NO_CROSSING; or DISTINCT for a matching
    literal: int  # TRUE if the rule is hard; else its gate, negated if the rule holds where that is 0 and not 1
    operands: Ints  # literals: the heads, the spans' presences, or the values that must differ
    variables: Ints = _NONE  # per operand, the VAR gate that it depends on, or 0
    starts: Ints = _NONE  # of the spans, as literals that depend on no variable
    lengths: Ints = _NONE
    is_projective: bool = False
    has_single_root: bool = False
    gate: int = 0  # the node, or the distinct count
    variants: tuple[Any, ...] = ()  # bases over the same operands that need not hold, such as a projective tree


def find_bases(circuit: Circuit, hard: Ints, needed: Ints | None = None) -> list[Base]:
    """Bases over disjoint variables: those that ``hard`` requires, and then any among the ``needed`` gates."""
    required = np.unique(gate_of(hard))
    is_hard = np.zeros(2 * len(circuit.gates), bool)
    is_hard[hard] = True
    found = list(_candidates(circuit, required if needed is None else needed))
    found = [base._replace(literal=TRUE) if is_hard[base.literal] else base for base in found]
    found = [base for base in found if base.literal == TRUE or needed is not None]
    if not found:
        return []
    scopes, counts = small_scopes(circuit, 1)
    optional = [base for base in found if base.literal != TRUE]
    is_taken, bases = np.zeros(len(circuit.gates), bool), []
    for base in sorted(found, key=_rank):
        operands, times = gate_of(base.operands), gate_of(np.append(base.starts, base.lengths))
        if counts[operands].max() != 1 or counts[times].any():
            continue
        variables = scopes[operands, 0].astype(np.int64)
        used = variables[variables > 0]
        is_whole = circuit.gates["integer"][operands].all() and circuit.gates["integer"][times].all()
        if is_whole and not is_taken[used].any() and len(np.unique(used)) == len(used):
            is_taken[used] = True
            variants = tuple(other for other in optional[:_MOST_VARIANTS] if other is not base and _alike(base, other))
            bases.append(base._replace(variables=variables, variants=variants))
    return bases


def _rank(base: Base) -> tuple[bool | int, ...]:
    """Hard rules come first, and of those the ones that say most."""
    is_loose = base.kind == NO_CROSSING or (base.kind == TREE and not base.is_projective)
    return base.literal != TRUE, base.kind == DISTINCT, -len(base.operands), is_loose


def _alike(one: Base, other: Base) -> bool:
    pairs = (one.operands, other.operands), (one.starts, other.starts), (one.lengths, other.lengths)
    return (one.kind == DISTINCT) == (other.kind == DISTINCT) and all(np.array_equal(*pair) for pair in pairs)


def _holds(circuit: Circuit, node: int) -> int:
    return 2 * node + int(circuit.gates["number"][node] != HOLDS)


def _candidates(circuit: Circuit, among: Ints) -> Iterator[Base]:
    gates = circuit.gates
    kinds = gates["op"][among]
    for gate in among[kinds == TREE].tolist():
        operands = operands_of(circuit, gate)
        is_projective, has_single_root = (operands[-2:] == TRUE).tolist()
        base = Base(TREE, _holds(circuit, gate), operands[:-2], gate=gate)
        yield base._replace(is_projective=is_projective, has_single_root=has_single_root)
    for gate in among[(kinds == NO_OVERLAP) | (kinds == NO_CROSSING)].tolist():
        spans = tasks_of(circuit, gate)
        base = Base(int(gates["op"][gate]), _holds(circuit, gate), spans.present, gate=gate)
        yield base._replace(starts=spans.starts, lengths=spans.lengths)
    tests = among[(kinds == LE) | (kinds == IS)]
    counts = gate_of(circuit.edges["literal"][gates["start"][tests]])
    literals = 2 * tests + (gates["op"][tests] == LE)
    is_count = (gates["op"][counts] == DISTINCT) | (gates["op"][counts] == WIDE_DISTINCT)
    is_full = is_count & (gates["number"][tests] + is_negated(literals) == (gates["stop"] - gates["start"])[counts])
    for literal, count in zip(literals[is_full].tolist(), counts[is_full].tolist(), strict=True):
        yield Base(DISTINCT, literal, operands_of(circuit, count), gate=count)
