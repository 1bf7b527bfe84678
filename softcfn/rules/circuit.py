"""Successors that form one tour."""

from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind, concatenate, where
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import CIRCUIT, DISTINCT, SELECT, Floats
from softcfn.rules.base import Expansion, GlobalRule, as_positions


def circuit(successors: Any, axis: Axis = None) -> GlobalRule:
    """Following the successors, counted from 0, visits every position once and returns.

    Labels that are not numbers stand for the positions in their listed order.
    """
    return GlobalRule(_circuit, successors, axis)


def _circuit(successors: Expr) -> Expr:
    successors = as_positions(successors, "a circuit's successors")
    if successors.shape[-1] < 2:
        return (successors == 0).all(-1)
    return Expr(successors.tape, successors.tape.gates(CIRCUIT, successors.wires), Kind.BOOLEAN)


def _steps(successors: Expr) -> tuple[Expr, Expr]:
    """Where each position leads, and where each of n steps from 0 arrives.

    A successor that is out of range leads to the dead end n, which is the last entry of both.
    """
    tape, count = successors.tape, len(successors)
    leads = concatenate([where((successors >= 0) & (successors < count), successors, count), [count]])
    choice, path = np.append(0, leads.wires), leads.wires.copy()
    for step in range(1, count):
        choice[0] = path[step - 1]
        path[step] = tape.gates(SELECT, choice)
    return leads, leads.rearranged(path)


def _missing(positions: Expr) -> Expr:
    return len(positions) - Expr(positions.tape, positions.tape.gates(DISTINCT, positions.wires), Kind.INTEGER)


def _holds(successors: Expr) -> Expr:
    """The path arrives everywhere. The rest follows from that, and tightens a solver's relaxation."""
    leads, path = _steps(successors)
    is_permutation = (_missing(leads) <= 0) & (successors != np.arange(len(successors))).all()
    return (_missing(path) <= 0) & (path[-2] == 0) & is_permutation


def expand_holds(lower: Floats, upper: Floats) -> Expansion:
    return Expansion(len(lower) ** 2, _holds)


def expand_violation(lower: Floats, upper: Floats) -> Expansion:
    return Expansion(len(lower) ** 2, lambda successors: _missing(_steps(successors)[1]))
