"""Random nested rules of every kind and measure, against an independent brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ilp
from softcfn.compiler.network import compile_network
from softcfn.engines.linear import linearize
from tests.random_models import random_case

generators = st.randoms(use_true_random=True)


@pytest.mark.parametrize("solver", ilp.SOLVERS)
@given(rng=generators)
def test_solver_matches_brute_force(solver, rng):
    case = random_case(rng)
    case.check(case.model.solve(solver))


@given(rng=generators)
def test_evaluate_matches_brute_force(rng):
    case = random_case(rng, depth=3)
    graded = compile_network(case.model, graded=True)
    for assignment in rng.sample(list(case.assignments()), 4):
        result = case.model.evaluate(case.by_name(assignment))
        assert result.feasible == case.is_feasible(assignment)
        assert math.isclose(result.objective, case.objective(assignment), abs_tol=1e-9)
        assert any(violation.hard for violation in result.violations) != result.feasible
        assert math.isclose(sum(v.paid for v in result.violations if not v.hard), result.penalty, abs_tol=1e-9)
        assert (graded.violation.value(graded.gate_values(result.assignment)) == 0) == result.feasible


@given(rng=generators, reference=st.booleans())
def test_a_feasible_assignment_is_a_complete_warm_start(rng, reference):
    case = random_case(rng)
    linear = linearize(compile_network(case.model), reference=reference, for_export=reference)
    sign = -1 if linear.program.maximize else 1
    ranked = case.ranked()
    for assignment in rng.sample(ranked, min(3, len(ranked))):
        result = case.model.evaluate(case.by_name(assignment))
        columns = linear.start(result.assignment)
        assert linear.program.is_feasible(columns)
        assert np.allclose([sign * objective.value(columns) for objective in linear.program.objectives], result.costs)
        assert (linear.assignment(columns, result.assignment) == result.assignment).all()


@given(rng=generators)
def test_reference_program_has_the_same_optimum(rng):
    case = random_case(rng, priorities=False)
    program, ranked = case.model.program(reference=True), case.ranked()
    result = ilp.solve(program, "highs")
    assert result.status == ("optimal" if ranked else "infeasible")
    if ranked:
        assert math.isclose(program.objectives[0].value(result.values), case.objective(ranked[0]), abs_tol=1e-7)
