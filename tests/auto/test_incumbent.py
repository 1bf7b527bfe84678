import math

import numpy as np
import pytest

import softcfn as sc
from softcfn._support.budget import OutOfBudget
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent


def incumbent(penalty=0.0, **settings):
    m = sc.Model()
    b = m.bools(3)
    m.hard(b[0] | b[1])
    m.minimize(b[1] + 2 * b[2])
    m.soft(b[0], penalty)
    return Incumbent(compile_network(m), Settings(**settings))


@pytest.mark.parametrize("penalty", [1.0, 1e18, 1e38])
def test_only_feasible_improvements_are_kept_and_reported(penalty):
    seen = []
    run = incumbent(penalty, on_solution=seen.append)
    offers = [[0, 0, 0], [1, 0, 1], [1, 1, 1], [1, 1, 0], [1, 1, 0], [1, 0, 0]]
    assert [run.offer(np.array(offer), "a test") for offer in offers] == [False, True, False, True, False, True]
    outcome = run.outcome()
    assert (outcome.status, outcome.assignment.tolist()) == ("feasible", [1, 0, 0])
    assert len(seen) == len(outcome.trace) == 3


def test_meeting_a_bound_is_a_proof():
    run = incumbent()
    run.raise_bound(0.0)
    run.offer(np.array([1, 1, 0]), "a test")
    assert not run.is_finished()
    run.offer(np.array([1, 0, 0]), "a test")
    assert run.is_finished() and run.outcome().status == "optimal"


def test_a_claim_that_an_assignment_in_hand_refutes_is_dropped():
    run = incumbent()
    run.offer(np.array([1, 1, 0]), "a test")
    run.take(Outcome(Status.INFEASIBLE, None, (math.inf,), "a solver"))
    run.take(Outcome(Status.OPTIMAL, np.array([1, 0, 1]), (2.0,), "a solver"))
    run.take(Outcome(Status.UNKNOWN, None, (2.0,), "a solver"))
    assert (run.status, run.bounds) == ("feasible", (-math.inf,))


@pytest.mark.parametrize("ending", [OutOfBudget, KeyboardInterrupt])
def test_the_best_survives_the_end_of_the_budget(ending):
    run = incumbent()
    with run.until_stopped():
        run.offer(np.array([1, 1, 0]), "a test")
        raise ending
    assert (run.outcome().status, run.outcome().interrupted) == ("feasible", ending is KeyboardInterrupt)
