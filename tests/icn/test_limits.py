"""Learning under a time limit, a stop and Ctrl-C. Predicates count their calls, so no test waits on a clock."""

import contextlib
import threading
import time

import numpy as np
import pytest

import softcfn as sc
from softcfn._support.budget import Budget, OutOfBudget
from softcfn.icn import CostFunction
from softcfn.learning import learn_rule_cost, race


class Distinct:
    """A predicate that calls ``action`` at one of its calls, and from then on counts those on shorter rows."""

    def __init__(self, action=lambda: None, at=0):
        self.action, self.at, self.calls, self.late = action, at, 0, 0

    def __call__(self, v):
        self.calls += 1
        self.late += self.calls > self.at and len(v) < 12
        if self.calls == self.at:
            self.action()
        return len(set(v)) == len(v)


def model_of(predicate, add="hard", **options):
    m = sc.Model()
    x = m.ints(12, 0, 11, name="x")
    getattr(m, add)(sc.holds(predicate, x), **options)
    return m


@pytest.mark.parametrize("at", [1, 400, 20_000])
@pytest.mark.parametrize(("solver", "measure"), [("local", "learn"), ("highs", None)])
def test_a_stop_ends_learning_at_the_next_call(solver, measure, at):
    stop = threading.Event()
    predicate = Distinct(stop.set, at)
    model_of(predicate, measure=measure).solve(solver, stop=stop)
    assert stop.is_set() and predicate.late == 0


def test_the_search_goes_on_without_a_guide_and_a_later_solve_learns_it():
    slow = True

    def predicate(v):
        if slow and len(v) < 12:
            time.sleep(0.05)  # learning would take hours
        return v[0] != v[1]

    model_of(predicate).solve("local", iterations=1)  # loads the search
    m = model_of(predicate, measure="learn")
    assert m.solve("local", time_limit=2).feasible
    (run,) = sc.compare(m, solvers="local", time_limit=1)
    assert "not learned in time" in run.note
    slow = False
    assert isinstance(m.with_learned_guides().rules[0].measure, sc.Expr)
    m.solve("local", iterations=1)
    size = m.tape.gate_count
    assert m.solve("local", iterations=100).feasible and m.tape.gate_count == size


@pytest.mark.parametrize("at", [1, 3_000, 30_000])
def test_a_soft_measure_is_learned_whole_or_not_at_all(at):
    stop = threading.Event()
    predicate = Distinct(stop.set, at)
    with pytest.raises(OutOfBudget), Budget(stop=stop).applied():
        model_of(predicate, "soft", measure="learn")
    assert predicate.calls == at
    assert model_of(predicate, "soft", measure="learn").evaluate({"x": [0] * 6 + [1, 2, 3, 4, 5, 6]}).objective == 5


def test_ctrl_c_while_learning_leaves_the_model_usable():
    def interrupt():
        raise KeyboardInterrupt

    m = model_of(Distinct(interrupt, 1_000), measure="learn")
    with contextlib.suppress(KeyboardInterrupt):  # a short solve passes it on
        assert m.solve("local").interrupted
    assert m.solve("local", iterations=20_000).feasible


def test_the_learners_take_limits():
    stop = threading.Event()
    predicate = Distinct(stop.set, 50)
    with pytest.raises(TimeoutError, match="was stopped"):
        sc.learn_cost(predicate, 4, range(5), stop=stop)
    assert predicate.calls == 50
    with pytest.raises(TimeoutError, match="time_limit=0"):
        learn_rule_cost(sc.all_different, 8, range(8), time_limit=0)
    timed, free = (sc.learn_cost(Distinct(), 4, range(5), time_limit=limit) for limit in (1e6, None))
    assert timed.to_dict() == free.to_dict()


def test_a_stop_ends_a_race():
    stop, built = threading.Event(), []

    def build(cost):
        built.append(cost)
        stop.set()
        m = sc.Model()
        m.penalize(cost.on(m.ints(40, 1, 4)))
        return m

    result = race(
        [CostFunction.build("T1", "count"), CostFunction.build("T1", "sum")], build, time_limit=None, stop=stop
    )
    assert len(built) == 1 and len(result.entries) == 2


@pytest.mark.parametrize("use", ["stand-in", "guide", "soft", "learn_cost"])
def test_a_predicate_over_truth_values_gets_truth_values(use):
    kinds = set()

    def two_off(v):
        kinds.add(v.dtype)
        return (~v).sum() >= 2

    m = sc.Model()
    b = m.bools(14, name="b")
    m.maximize(b @ np.arange(1, 15))
    if use == "learn_cost":
        m.penalize(sc.learn_cost(two_off, 5, [False, True]).on(b), 10)
    elif use == "soft":
        m.soft(sc.holds(two_off, b), 10, measure="learn")
    else:
        m.hard(sc.holds(two_off, b), measure="learn" if use == "guide" else None)
    assert m.solve("local" if use == "guide" else "highs", iterations=2_000).objective == 102
    assert m.evaluate({"b": [True] * 14}).penalty == (20 if use in ("soft", "learn_cost") else 0)
    assert kinds == {np.dtype(bool)}
