"""A program as a PuLP problem."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ilp.matrix import Matrix
from ilp.sides import AT_LEAST, EQUAL, one_sided


def problem(program: Matrix, names: Sequence[str]) -> Any:
    """Uses only what PuLP 3.3 and PuLP 4 share."""
    import pulp

    result = pulp.LpProblem("program", pulp.LpMaximize if program.maximize else pulp.LpMinimize)
    domains = zip(names, program.lower.tolist(), program.upper.tolist(), program.integer.tolist(), strict=True)
    columns = [
        result.add_variable(name, lower, upper, pulp.LpInteger if integer else pulp.LpContinuous)
        for name, lower, upper, integer in domains
    ]
    # PuLP 4 builds an expression from terms with a class method, and PuLP 3 with the constructor.
    expression = getattr(pulp.LpAffineExpression, "from_list", pulp.LpAffineExpression)
    objective = program.objectives[0]
    result.setObjective(expression(list(zip(columns, objective.cost.tolist(), strict=True)), constant=objective.offset))

    sides = one_sided(program)
    terms = list(zip(map(columns.__getitem__, sides.indices.tolist()), sides.data.tolist(), strict=True))
    rows = zip(pairwise(sides.indptr.tolist()), sides.relation.tolist(), sides.bound.tolist(), strict=True)
    for row, ((start, end), relation, bound) in enumerate(rows):
        left = expression(terms[start:end])
        rule = left >= bound if relation == AT_LEAST else left == bound if relation == EQUAL else left <= bound
        result.addConstraint(rule, f"r{row}")
    return result
