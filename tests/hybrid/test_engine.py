import _thread
import random
import subprocess
import sys
import threading

import numpy as np
import pytest

import ilp
import softcfn as sc
from examples import nurse_rostering
from softcfn._support.budget import Budget
from softcfn.compiler.network import compile_network
from softcfn.engines import hybrid
from softcfn.engines.base import Settings
from softcfn.engines.hybrid.graph import DependencyGraph
from softcfn.engines.hybrid.improving import Improver
from softcfn.engines.hybrid.local_turns import LocalTurns
from softcfn.engines.hybrid.neighbourhoods import neighbourhoods
from softcfn.engines.hybrid.parts import satisfy_parts
from softcfn.engines.hybrid.relaxation import Relaxation
from softcfn.engines.hybrid.resolving import CompilingResolver, Effort, SlicingResolver
from softcfn.engines.hybrid.state import SharedState
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.linear import linearize
from softcfn.engines.local import Walk
from softcfn.inference import solving
from softcfn.inference.solving import confirmed
from tests.random_models import random_case

INSTANCE = """SECTION_HORIZON
14
SECTION_SHIFTS
E,480,
L,480,E
SECTION_STAFF
{staff}
SECTION_DAYS_OFF
A,3
SECTION_SHIFT_ON_REQUESTS
A,3,E,2
SECTION_SHIFT_OFF_REQUESTS
B,1,L,3
SECTION_COVER
{cover}
""".format(
    staff="\n".join(f"{name},E=14|L=14,4320,3360,5,2,2,1" for name in "ABCDEFGH"),
    cover="\n".join(f"{day},{shift},1,100,1" for day in range(14) for shift in "EL"),
)


def effort(seed=0):
    return Effort(300, Budget(), np.random.default_rng(seed))


def max_cut(size=70):
    m = sc.Model()
    x = m.bools(size)
    m.soft(x[:, None] != x, np.random.default_rng(0).normal(size=(size, size)))
    return m


@pytest.fixture
def instance(tmp_path):
    (tmp_path / "small.txt").write_text(INSTANCE, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "small.txt"


@pytest.fixture
def roster(instance):
    return compile_network(nurse_rostering.build_model(nurse_rostering.read_instance(instance))[0])


@pytest.mark.parametrize("seed", range(150))
@pytest.mark.parametrize("kind", [SlicingResolver, CompilingResolver])
def test_neighbourhoods_and_bounds_match_brute_force(kind, seed):
    rng = random.Random(seed)
    case = random_case(rng)
    network, ranked = compile_network(case.model), case.ranked()
    if not ranked or network.circuit.predicates or not case.model.declared().all():
        return
    graph, run = DependencyGraph(network), Incumbent(network, Settings())
    resolver = kind(network, graph)
    rows = np.array([case.model.encode(case.by_name(a)) for a in ranked]).astype(np.int64)
    origin = rows[rng.randrange(len(rows))]
    for size in (rng.randint(1, len(origin)), len(origin)):
        free = np.array(rng.sample(range(len(origin)), size))
        held = np.flatnonzero(~graph.with_slacks(free)[1 : 1 + len(origin)])
        best = ranked[np.flatnonzero((rows[:, held] == origin[held]).all(1))[0]]
        answer = resolver.improve(origin, free, effort())
        assert answer.proven and (answer.assignment[held] == origin[held]).all()
        assert run.evaluated(answer.assignment).costs == pytest.approx(
            run.evaluated(rows[ranked.index(best)]).costs, abs=1e-7
        )
        assert run.evaluated(resolver.improve(origin, free, effort(), perturbed=True).assignment)
    relaxation, optimum = Relaxation(linearize(network).program), run.evaluated(rows[0]).costs[0]
    for _ in range(4):
        relaxation.advance()
        assert relaxation.bound() <= optimum + 1e-12


@pytest.mark.parametrize("seed", range(200, 220))
def test_the_solver_alone_proves_small_models(seed):
    case = random_case(random.Random(seed))
    network, settings = compile_network(case.model), Settings(budget=Budget(100))
    if not network.circuit.predicates:
        case.check(confirmed(network, hybrid.solve(network, settings), settings))


def test_the_relaxation_nears_the_simplex_bound(roster):
    program = linearize(roster).program
    relaxation = Relaxation(program)
    while relaxation.steps < 4000:
        relaxation.advance()
    assert relaxation.bound() == pytest.approx(ilp.relax(program)[1], abs=1)


def test_each_nurse_is_a_part_and_the_parts_give_a_roster(roster):
    graph, run = DependencyGraph(roster), Incumbent(roster, Settings())
    assert (graph.parts.reshape(8, 14) == np.arange(8)[:, None]).all()
    satisfy_parts(run, graph, SlicingResolver(roster, graph), effort())
    assert run.route == "solving the parts" and roster.is_feasible(run.best.gate_values)
    kinds = neighbourhoods(roster, graph)
    nurses, days = np.divmod(kinds["window 1"](run.best, 20, 0.5, effort().rng), 14)
    assert len(set(nurses)) == 8 and np.ptp(days) == 6 and 6 in days
    assert all(20 in kind(run.best, 20, 0.2, effort().rng) for kind in kinds.values())


def test_rules_with_slacks_do_not_join_the_parts():
    m = sc.Model()
    on, under, over = m.bools((30, 9)), m.ints(9, 0, 30), m.ints(9, 0, 30)
    m.hard(on.sum(1) == 3)
    m.hard(on.sum(0) + under - over == 10)
    m.minimize((100 * under + over).sum())
    network = compile_network(m)
    graph, run = DependencyGraph(network), Incumbent(network, Settings())
    resolver = SlicingResolver(network, graph)
    assert graph.parts.tolist() == [*np.arange(30).repeat(9), *[-1] * 18]
    satisfy_parts(run, graph, resolver, effort())
    assert (run.best.assignment[-18:-9] * run.best.assignment[-9:] == 0).all()


def test_local_search_takes_variables_declared_after_one_hot_groups():
    m = sc.Model()
    on, spare = m.bools((6, 4)), m.ints(4, 0, 6)
    m.hard(on.sum(1) == 1)
    m.hard(on.sum(0) + spare == 3)
    m.minimize(spare @ [1, 2, 3, 4])
    assert m.solve("local", iterations=50_000).objective == 9


@pytest.mark.parametrize("slices", [True, False])
def test_workers_alone_reach_the_optimum(roster, slices):
    optimum = roster.problem.solve("cpsat").objective
    state, rng = SharedState(roster, Settings(budget=Budget(300))), np.random.default_rng(0)
    state.raise_bound(optimum)
    improver = Improver(state, LocalTurns(state), slices)
    while not state.is_finished():
        improver.step(state.budget, rng)
    assert state.status == "optimal" and state.best.costs == (optimum,)


@pytest.mark.parametrize("threads", [None, 1, 2])
def test_a_hard_model_ends_feasible_with_a_valid_bound(threads):
    m, seen = max_cut(), []
    s = m.solve(time_limit=1.5, threads=threads, on_solution=lambda found: seen.append(found.objective))
    assert s.status == "feasible" and s.bound < s.objective == seen[-1] == pytest.approx(s.trace[-1][1])
    assert seen == sorted(seen, reverse=True)


def test_with_no_time_a_model_without_hard_rules_still_has_a_solution():
    assert max_cut().solve(time_limit=0).status == "feasible"


@pytest.mark.parametrize("how", ["stop", "interrupt", "error"])
def test_ending_early(how):
    stop, once = threading.Event(), threading.Lock()

    def seen(_solution):
        if threading.current_thread().name == "softcfn" and once.acquire(blocking=False):
            {"stop": stop.set, "interrupt": _thread.interrupt_main, "error": lambda: 1 / 0}[how]()

    settings = Settings(budget=Budget(600, stop), on_solution=seen)
    if how == "error":
        with pytest.raises(ZeroDivisionError):
            hybrid.solve(compile_network(max_cut()), settings)
    else:
        outcome = hybrid.solve(compile_network(max_cut()), settings)
        assert (outcome.status, outcome.interrupted) == ("feasible", how == "interrupt")
    for thread in threading.enumerate():
        if thread.name == "softcfn":
            thread.join()


def test_an_easy_model_loads_no_local_search():
    code = """
import sys, softcfn as sc
from softcfn.engines import hybrid
from softcfn.engines.base import Settings
from softcfn.compiler.network import compile_network
m = sc.Model()
m.hard(sc.all_different(m.ints(5, 1, 5)))
from softcfn.inference.solving import settings_for
found = hybrid.solve(compile_network(m), settings_for(m, {"time_limit": 100}))
print(found.status, "softcfn.engines.local" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "optimal False\n"


def test_the_example_prints_a_roster(instance, capsys):
    nurse_rostering.main([str(instance), "--solver", "cpsat"])
    printed = capsys.readouterr().out
    assert "(optimal)" in printed and "2  shift wanted" in printed
    instance.write_text("hello")
    with pytest.raises(SystemExit):
        nurse_rostering.main([str(instance)])
    assert "no SECTION_HORIZON" in capsys.readouterr().err


def test_a_walk_takes_up_an_assignment_that_it_is_offered():
    m = sc.Model()
    x, needle = m.ints(12, 0, 9), np.arange(12) % 10
    m.soft(sc.holds(lambda values: (values == needle).all(), x), 5)
    walk = Walk(compile_network(m, graded=True), Settings(budget=Budget(60)))
    assert walk.step() and (walk.assignment != needle).any()
    walk.offer(needle)
    while walk.step():
        pass
    assert (walk.assignment == needle).all()


def test_ctrl_c_before_an_engine_has_anything_ends_a_long_solve_like_any_other(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(solving, "engine_named", lambda _: interrupted)
    network = compile_network(max_cut(5))
    old = Budget()
    old.started -= 60
    solution = solving.solve_network(network, "auto", Settings(budget=old))
    assert (solution.status, solution.interrupted) == ("unknown", True)
    with pytest.raises(KeyboardInterrupt):
        solving.solve_network(network, "auto", Settings())
