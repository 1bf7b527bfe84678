"""The scheduling and routing models in CP-SAT's own interface, as its examples state them.

Each returns the optimum, or with ``max_time_in_seconds`` the best value found, which is infinite if there is none.
"""

import math
from typing import Any

import numpy as np
from ortools.sat.python import cp_model


def _optimum(model: cp_model.CpModel, **parameters: Any) -> float:
    solver = cp_model.CpSolver()
    solver.parameters.catch_sigint_signal = False
    for name, value in parameters.items():
        setattr(solver.parameters, name, value)
    status = solver.solve(model)
    if status != cp_model.OPTIMAL and "max_time_in_seconds" not in parameters:
        raise RuntimeError("CP-SAT proved no optimum")
    return solver.objective_value if status in (cp_model.OPTIMAL, cp_model.FEASIBLE) else math.inf


def _shop(machines: np.ndarray, lengths: np.ndarray) -> tuple[cp_model.CpModel, list[Any], int]:
    """The model without an objective, the jobs' ends, and the horizon."""
    model, horizon, ends = cp_model.CpModel(), int(lengths.sum()), []
    on_machine: dict[int, list[Any]] = {}
    for route, durations in zip(machines.tolist(), lengths.tolist(), strict=True):
        end: Any = 0
        for machine, length in zip(route, durations, strict=True):
            start = model.new_int_var(0, horizon, "")
            on_machine.setdefault(machine, []).append(model.new_fixed_size_interval_var(start, length, ""))
            model.add(start >= end)
            end = start + length
        ends.append(end)
    for intervals in on_machine.values():
        model.add_no_overlap(intervals)
    return model, ends, horizon


def due_dates(
    machines: np.ndarray, lengths: np.ndarray, due: np.ndarray, weights: np.ndarray, **parameters: Any
) -> float:
    model, ends, horizon = _shop(machines, lengths)
    tardiness = [model.new_int_var(0, horizon, "") for _ in ends]
    for late, end, date in zip(tardiness, ends, due.tolist(), strict=True):
        model.add(late >= end - date)
    model.minimize(cp_model.LinearExpr.weighted_sum(tardiness, weights.tolist()))
    return _optimum(model, **parameters)


def job_shop(machines: np.ndarray, lengths: np.ndarray, **parameters: Any) -> float:
    model, ends, horizon = _shop(machines, lengths)
    makespan = model.new_int_var(0, horizon, "")
    model.add_max_equality(makespan, ends)
    model.minimize(makespan)
    return _optimum(model, **parameters)


def project(
    lengths: np.ndarray, demands: np.ndarray, capacities: np.ndarray, precedences: np.ndarray, **parameters: Any
) -> float:
    model, horizon, durations = cp_model.CpModel(), int(lengths.sum()), lengths.tolist()
    starts = [model.new_int_var(0, horizon, "") for _ in durations]
    intervals = [model.new_fixed_size_interval_var(*task, "") for task in zip(starts, durations, strict=True)]
    for before, after in precedences.tolist():
        model.add(starts[before] + durations[before] <= starts[after])
    for needs, capacity in zip(demands.tolist(), capacities.tolist(), strict=True):
        model.add_cumulative(intervals, needs, capacity)
    model.minimize(starts[-1])
    return _optimum(model, **parameters)


def tour(distances: np.ndarray, **parameters: Any) -> float:
    model, count = cp_model.CpModel(), len(distances)
    arcs = [(i, j, model.new_bool_var("")) for i in range(count) for j in range(count) if i != j]
    model.add_circuit(arcs)
    costs = distances[~np.eye(count, dtype=bool)].tolist()
    model.minimize(cp_model.LinearExpr.weighted_sum([arc[2] for arc in arcs], costs))
    return _optimum(model, **parameters)
