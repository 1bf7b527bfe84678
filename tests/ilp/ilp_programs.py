"""Programs for the tests, and the brute force that judges the solvers."""

import itertools

import numpy as np
from scipy import sparse

import ilp

INF = np.inf


def make(lower, upper, rows, *costs, offset=0.0, integer=None, **options):
    """`rows` holds (lower bound, dense coefficients, upper bound)."""
    matrix = sparse.csr_array(np.array([row[1] for row in rows], float).reshape(len(rows), len(lower)))
    return ilp.Program(
        lower=lower,
        upper=upper,
        integer=np.ones(len(lower), bool) if integer is None else integer,
        indptr=matrix.indptr,
        indices=matrix.indices,
        data=matrix.data,
        row_lower=[row[0] for row in rows],
        row_upper=[row[2] for row in rows],
        objectives=tuple(ilp.Objective(cost, offset) for cost in costs),
        **options,
    )


def dense(program):
    shape = (program.n_rows, program.n_columns)
    return sparse.csr_array((program.data, program.indices, program.indptr), shape).toarray()


def solutions(program):
    ranges = (range(int(low), int(high) + 1) for low, high in zip(program.lower, program.upper, strict=True))
    points = np.array(list(itertools.product(*ranges)), float)
    activity = points @ dense(program).T
    return points[((program.row_lower <= activity) & (activity <= program.row_upper)).all(axis=1)]


def optimum(program, tie=1e-13):
    """The best value of each objective, or None if the program is infeasible."""
    points, best = solutions(program), []
    if not len(points):
        return None
    sign = -1 if program.maximize else 1
    for objective in program.objectives:
        values = sign * (points @ objective.cost)
        points = points[values <= values.min() + tie * np.abs(objective.cost).max(initial=0)]
        best.append(sign * values.min() + objective.offset)
    return best


COSTS = {
    "whole": lambda rng, n: rng.integers(-3, 4, n) * 1.0,
    "decimal": lambda rng, n: rng.integers(-3, 4, n) * 0.1,
    "thirds": lambda rng, n: rng.integers(-3, 4, n) / 3,
    "real": lambda rng, n: rng.normal(size=n) * rng.integers(0, 2, n),
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-9,
    "huge": lambda rng, n: rng.normal(size=n) * 1e9,
    "mixed": lambda rng, n: rng.integers(-3, 4, n) * rng.choice([1e9 / 3, 1e-3], n),
    "close": lambda rng, n: rng.integers(-1, 2, n) + rng.integers(-3, 4, n) * rng.choice([1e-7, 1e-9, 1e-11 / 3]),
}


def random_program(rng, costs="whole", objectives=1, largest=3, columns=8):
    """Clauses, counts and general rows, most of which a hidden point satisfies."""
    n = rng.integers(1, columns + 1)
    wide = rng.random(n) < 0.25
    lower = np.where(wide, rng.integers(-3, 3, n), 0)
    upper = lower + np.where(wide, rng.integers(0, 4, n), 1)
    point = rng.integers(lower, upper + 1)
    rows = []
    for _ in range(rng.integers(0, columns)):
        size = rng.choice([1, 1, 3, largest], n if rng.random() < 0.5 else 1)
        row = rng.integers(-size, size + 1, n) * (rng.random(n) < 0.6)
        centre = row @ point + (rng.integers(-2, 3) if rng.random() < 0.15 else 0)
        rows.append((centre - rng.choice([0, 1, INF, INF]), row, centre + rng.choice([0, 1, INF, INF])))
    vectors = [COSTS[costs](rng, n) for _ in range(objectives)]
    offset = rng.integers(-2, 3) * np.abs(vectors[0]).max()
    return make(lower, upper, rows, *vectors, offset=offset, maximize=bool(rng.integers(2)))


def max_sat(variables, clauses, seed=0):
    """Weighted max-3-SAT. With 300 variables and 3,000 clauses, solutions are easy to find and none can be proven."""
    rng = np.random.default_rng(seed)
    picked = rng.integers(variables, size=(clauses, 1)) + np.cumsum(rng.integers(1, variables // 3, (clauses, 3)), 1)
    signs = rng.choice([-1.0, 1.0], (clauses, 3))
    n = variables + clauses
    return ilp.Program(
        lower=np.zeros(n),
        upper=np.ones(n),
        integer=np.ones(n, bool),
        indptr=np.arange(clauses + 1) * 4,
        indices=np.column_stack([picked % variables, np.arange(variables, n)]).ravel(),
        data=np.column_stack([signs, np.ones(clauses)]).ravel(),
        row_lower=1.0 - (signs < 0).sum(axis=1),
        row_upper=np.full(clauses, INF),
        objectives=(ilp.Objective(np.append(np.zeros(variables), rng.integers(1, 10, clauses)), 5.0),),
    )
