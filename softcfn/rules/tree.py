"""Heads that form a dependency tree."""

from functools import partial
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, concatenate, maximum, minimum, where
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import SELECT, TREE, Floats
from softcfn.rules.base import Expansion, GlobalRule, as_positions

_GATES_PER_PAIR = 4


def tree(heads: Any, projective: bool = False, single_root: bool = True, axis: Axis = None) -> GlobalRule:
    """``heads[i]`` in 0..n is the head of word i + 1, 0 being the root, and the arcs form a tree.

    In a projective tree no two arcs cross, the root standing before the first word. Labels that are not numbers stand
    for the positions in their listed order.
    """
    for what, option in (("projective", projective), ("single_root", single_root)):
        if np.ndim(option) or option not in (False, True):
            raise ModelError(f"{what} must be True or False, not {option!r}")
    return GlobalRule(_tree, heads, axis, projective=bool(projective), single_root=bool(single_root))


def _tree(heads: Expr, projective: bool, single_root: bool) -> Expr:
    heads = as_positions(heads, "a tree's heads")
    if not heads.size:
        return (heads == 0).all(-1)
    operands = np.empty((*heads.shape[:-1], heads.shape[-1] + 2), np.int64)
    operands[..., :-2], operands[..., -2], operands[..., -1] = heads.wires, projective, single_root
    return Expr(heads.tape, heads.tape.gates(TREE, operands), Kind.BOOLEAN)


def _is_rooted(heads: Expr) -> Expr:
    """Per word, by pointer jumping: each round doubles the steps taken. A head that is out of range is a loop."""
    tape, count = heads.tape, len(heads)
    ancestors = where((heads >= 0) & (heads <= count), heads, np.arange(1, count + 1))
    for _ in range((count - 1).bit_length()):
        choices = np.tile(concatenate([[0, 0], ancestors]).wires, (count, 1))
        choices[:, 0] = ancestors.wires
        ancestors = Expr(tape, tape.gates(SELECT, choices), Kind.INTEGER)
    return ancestors == 0


def _crossings(heads: Expr) -> Expr:
    """Per ordered pair of arcs, whether the second starts inside the first and ends after it."""
    words = np.arange(1, len(heads) + 1)
    left, right = minimum(heads, words), maximum(heads, words)
    return (left[:, None] < left) & (left < right[:, None]) & (right[:, None] < right)


def _holds(operands: Expr, projective: bool, single_root: bool) -> Expr:
    """That there is a root, and no loop, follows from the rest. It tightens a solver's relaxation."""
    heads = operands[:-2]
    roots = (heads == 0).sum()
    holds = _is_rooted(heads).all() & (heads != np.arange(1, len(heads) + 1)).all()
    holds &= roots == 1 if single_root else roots >= 1
    return holds & ~_crossings(heads).any() if projective else holds


def _violation(operands: Expr, projective: bool, single_root: bool) -> Expr:
    heads = operands[:-2]
    faults = (~_is_rooted(heads)).sum()
    if single_root:
        faults += maximum((heads == 0).sum() - 1, 0)
    return faults + _crossings(heads).sum() if projective else faults


def _expansion(state: Any, lower: Floats) -> Expansion:
    count, projective = len(lower) - 2, bool(lower[-2])
    size = count**2 * (count.bit_length() + _GATES_PER_PAIR * projective)
    return Expansion(size, partial(state, projective=projective, single_root=bool(lower[-1])))


def expand_holds(lower: Floats, upper: Floats) -> Expansion:
    return _expansion(_holds, lower)


def expand_violation(lower: Floats, upper: Floats) -> Expansion:
    return _expansion(_violation, lower)
