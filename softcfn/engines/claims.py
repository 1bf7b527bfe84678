"""Checking what an engine claims against the evaluator."""

import math
from collections.abc import Sequence

import numpy as np

from softcfn._support.errors import EngineError
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Status
from softcfn.gates.evaluate import is_within_domains
from softcfn.gates.kinds import Floats

_TOLERANCE = 1e-7  # between an engine's cost and the evaluator's, relative to the size of the terms


def check_domains(network: Network, outcome: Outcome) -> None:
    assignment = outcome.assignment
    if assignment is not None and (
        len(assignment) != network.variable_count or not is_within_domains(network.circuit.gates, assignment)
    ):
        raise EngineError(f"{outcome.route} gave a variable a value outside its domain")


def check_bounds(network: Network, outcome: Outcome, gate_values: Floats, costs: Sequence[float]) -> None:
    """No bound may be above the assignment's cost, and that of an optimal one must equal it."""
    for cost, value, bound in zip(network.costs, costs, outcome.bounds, strict=True):
        if math.isclose(value, bound, rel_tol=_TOLERANCE):
            continue
        sizes = np.abs(cost.weights) * np.maximum(1, np.abs(gate_values[cost.gates]))
        if abs(value - bound) <= _TOLERANCE * (sizes.sum() + abs(cost.constant)):
            continue
        if value < bound or outcome.status is Status.OPTIMAL:
            raise EngineError(f"{outcome.route} claims a best cost of {bound!r}, but its assignment costs {value!r}")
        return  # bounds on lower priorities assume that this one is optimal


def checked(network: Network, outcome: Outcome) -> Outcome:
    """The outcome, once its assignment is seen to have the costs claimed for it."""
    check_domains(network, outcome)
    if outcome.assignment is not None and outcome.status in (Status.OPTIMAL, Status.FEASIBLE):
        values = network.gate_values(outcome.assignment)
        if not network.is_feasible(values):
            raise EngineError(f"{outcome.route} gave an assignment that breaks a hard rule")
        check_bounds(network, outcome, values, network.cost_values(values))
    return outcome
