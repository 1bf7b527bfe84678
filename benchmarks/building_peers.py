"""The models of the building benchmark, written by hand for PuLP, CPMpy and CP-SAT's own interface.

Each function stops where the solver has the model: PuLP has written CBC's file, and the others hold a CP-SAT model.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cpmpy
import numpy as np
import pulp
from ortools.sat.python import cp_model

from examples.nurse_rostering import Instance

_pulp_sum = getattr(pulp.LpAffineExpression, "from_list", pulp.LpAffineExpression)  # several times faster than lpSum


def _write(problem: pulp.LpProblem) -> None:
    with tempfile.TemporaryDirectory() as folder:
        problem.writeMPS(str(Path(folder) / "model.mps"), rename=1)


def clauses_pulp(count: int, variables: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> pulp.LpProblem:
    problem = pulp.LpProblem("clauses")
    x = [problem.add_variable(f"x{i}", cat="Binary") for i in range(count)]
    broken = [problem.add_variable(f"z{j}", cat="Binary") for j in range(len(weights))]
    for z, row, positive in zip(broken, variables.tolist(), signs.tolist(), strict=True):
        terms = [(x[i], 1 if sign else -1) for i, sign in zip(row, positive, strict=True)]
        problem += _pulp_sum([(z, 1), *terms]) >= 1 - positive.count(False)
    problem += _pulp_sum(list(zip(broken, weights.tolist(), strict=True)))
    _write(problem)
    return problem


def clauses_cpsat(count: int, variables: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> cp_model.CpModel:
    model = cp_model.CpModel()
    x = [model.new_bool_var("") for _ in range(count)]
    broken = [model.new_bool_var("") for _ in weights]
    for z, row, positive in zip(broken, variables.tolist(), signs.tolist(), strict=True):
        model.add_bool_or([z] + [x[i] if sign else ~x[i] for i, sign in zip(row, positive, strict=True)])
    model.minimize(cp_model.LinearExpr.weighted_sum(broken, weights.tolist()))
    return model


def clauses_cpmpy(count: int, variables: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> Any:
    x, broken = list(cpmpy.boolvar(shape=count)), cpmpy.boolvar(shape=len(weights))
    clauses = [
        cpmpy.any([z] + [x[i] if sign else ~x[i] for i, sign in zip(row, positive, strict=True)])
        for z, row, positive in zip(broken, variables.tolist(), signs.tolist(), strict=True)
    ]
    return cpmpy.SolverLookup.get("ortools", cpmpy.Model(clauses, minimize=cpmpy.sum(broken * weights)))


def _roster_rows(data: Instance, integer: Callable[[int], Any], total: Callable[..., Any]) -> Iterator[Any]:
    """The integer program of Curtois and Qu: its constraints, and last its objective.

    ``integer(upper)`` makes a variable, and ``total(variables, weights=None)`` is the library's fastest sum.
    """
    days, shifts = range(data.days), range(len(data.shifts))
    banned = [[[data.shifts.index(s) for s in side] for side in pair] for pair in data.cannot_follow.items()]
    on = [[[integer(1) for _ in shifts] for _ in days] for _ in data.nurses]
    for n, own in enumerate(on):
        works = [integer(1) for _ in days]
        for d in days:
            yield total(own[d]) == works[d]
            if data.day_off[n, d]:
                yield works[d] == 0
            for later, earlier in banned if d else ():
                yield total([own[d - 1][s] for s in earlier] + [own[d][s] for s in later]) <= 1
        for s in shifts:
            if data.most_shifts[n, s] < data.days:
                yield total([day[s] for day in own]) <= int(data.most_shifts[n, s])
        minutes = total([x for day in own for x in day], data.minutes.tolist() * data.days)
        yield minutes >= int(data.least_minutes[n])
        yield minutes <= int(data.most_minutes[n])
        longest = int(data.longest_run[n])
        for d in range(data.days - longest):
            yield total(works[d : d + longest + 1]) <= longest
        for sign, shortest in ((1, data.shortest_run[n]), (-1, data.shortest_rest[n])):
            for length in range(1, shortest):
                for d in range(data.days - length - 1):
                    weights = [sign, *[-sign] * length, sign]
                    yield total(works[d : d + length + 2], weights) >= (1 - length if sign > 0 else -1)
        weekends = [integer(1) for _ in days[5::7]]
        for weekend, saturday in zip(weekends, days[5::7], strict=True):
            yield works[saturday] <= weekend
            yield works[saturday + 1] <= weekend
        yield total(weekends) <= int(data.most_weekends[n])
    requests = data.unwanted - data.wanted
    paid, weights = [on[n][d][s] for n, d, s in np.argwhere(requests).tolist()], requests[requests != 0].tolist()
    for d in days:
        for s in shifts:
            under, over = integer(int(data.cover[d, s])), integer(len(on))
            yield total([own[d][s] for own in on] + [under, over], [1] * len(on) + [1, -1]) == int(data.cover[d, s])
            paid += [under, over]
            weights += [int(data.under_weight[d, s]), int(data.over_weight[d, s])]
    yield total(paid, weights) + int(data.wanted.sum())


def roster_pulp(data: Instance) -> pulp.LpProblem:
    problem, names = pulp.LpProblem("roster"), map("x{}".format, range(10**9))

    def total(variables: list[Any], weights: list[int] | None = None) -> Any:
        return _pulp_sum(list(zip(variables, weights or [1] * len(variables), strict=True)))

    *rows, objective = _roster_rows(data, lambda upper: problem.add_variable(next(names), 0, upper, "Integer"), total)
    for row in rows:
        problem.addConstraint(row)
    problem.setObjective(objective)
    _write(problem)
    return problem


def roster_cpsat(data: Instance) -> cp_model.CpModel:
    model, linear = cp_model.CpModel(), cp_model.LinearExpr

    def total(variables: list[Any], weights: list[int] | None = None) -> Any:
        return linear.sum(variables) if weights is None else linear.weighted_sum(variables, weights)

    *rows, objective = _roster_rows(data, lambda upper: model.new_int_var(0, upper, ""), total)
    for row in rows:
        model.add(row)
    model.minimize(objective)
    return model


def roster_cpmpy(data: Instance) -> Any:
    def total(variables: list[Any], weights: list[int] | None = None) -> Any:
        return (
            cpmpy.sum(variables) if weights is None else cpmpy.expressions.core.Operator("wsum", [weights, variables])
        )

    *rows, objective = _roster_rows(
        data, lambda upper: cpmpy.boolvar() if upper == 1 else cpmpy.intvar(0, upper), total
    )
    return cpmpy.SolverLookup.get("ortools", cpmpy.Model(rows, minimize=objective))
