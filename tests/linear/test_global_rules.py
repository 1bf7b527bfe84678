"""Hard global rules as CP-SAT's own constraints and as rows, against brute force."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import ilp
import softcfn as sc
from ilp.cpsat_settings import TACTICS
from softcfn.compiler.network import compile_network
from softcfn.engines.linear import linearize
from tests.random_models import overlaps, overload, unvisited

SEEDS = 40
POINTS = np.array(list(itertools.product(range(4), range(4), range(4), range(2), range(2), range(3))))


class Case:
    """A model over three integers, two Booleans and a label. An operand is an expression with its values."""

    def __init__(self, seed, unit=1):
        self.rng, self.model, self.unit = random.Random(seed), sc.Model(), unit
        self.x, self.b = self.model.ints(3, 0, 3, name="x"), self.model.bools(2, name="b")
        self.y = self.model.labels((), list("pqr"), name="y")
        self.kept, self.cost = np.ones(len(POINTS), bool), np.zeros(len(POINTS))

    def number(self):
        """Never negative."""
        (i, j), c, x = self.rng.sample(range(3), 2), self.rng.randrange(4), self.x
        table = np.array([self.rng.randrange(4) for _ in range(4)])
        expression, values = self.rng.choice(
            [
                (x[i], POINTS[:, i]),
                (x[i], POINTS[:, i]),
                (x[i] * 0 + c, np.full(len(POINTS), c)),
                (x[i] * 0 + c, np.full(len(POINTS), c)),
                (3 - x[i], 3 - POINTS[:, i]),
                (2 * x[i] + c, 2 * POINTS[:, i] + c),
                (x[i] + x[j], POINTS[:, i] + POINTS[:, j]),
                (sc.maximum(x[i], x[j]), POINTS[:, [i, j]].max(1)),
                (sc.constant(table)[x[i]], table[POINTS[:, i]]),
                (self.y.codes + 0, POINTS[:, 5]),
                (1 - self.b[0], 1 - POINTS[:, 3]),
            ]
        )
        return expression * self.unit, values * self.unit

    def truth(self):
        i, c = self.rng.randrange(2), self.rng.randrange(3)
        return self.rng.choice(
            [
                *[(self.x[0] >= 0, POINTS[:, 0] >= 0)] * 4,
                (self.x[0] < 0, POINTS[:, 0] < 0),
                (self.b[i], POINTS[:, 3 + i] == 1),
                (~self.b[i], POINTS[:, 3 + i] == 0),
                (self.y == "pqr"[c], POINTS[:, 5] == c),
                (self.x[i] > c, POINTS[:, i] > c),
                (self.b[i] | (self.x[2] == c), (POINTS[:, 3 + i] == 1) | (POINTS[:, 2] == c)),
            ]
        )

    def several(self, make, count):
        expressions, values = zip(*(make() for _ in range(count)), strict=True)
        return sc.stack(expressions), np.stack(values, 1).tolist()

    def no_overlap(self):
        (starts, at), (lengths, long), (present, there) = (
            self.several(make, 4) for make in (self.number, self.number, self.truth)
        )
        return sc.no_overlap(starts, lengths, present=present), [
            not overlaps(*row) for row in zip(at, long, there, strict=True)
        ]

    def cumulative(self):
        parts = [self.several(make, 4) for make in (self.number, self.number, self.number, self.truth)]
        (starts, lengths, demands, present), (capacity, room) = (part[0] for part in parts), self.number()
        spare = self.rng.randint(-1, 3)
        rows = zip(*(part[1] for part in parts[:3]), room + spare, parts[3][1], strict=True)
        return sc.cumulative(starts, lengths, demands, capacity + spare, present=present), [
            not overload(*row) for row in rows
        ]

    def circuit(self):
        extra, values = self.number()
        successors, rows = sc.stack([*self.x, extra]), np.column_stack([POINTS[:, :3], values])
        order = self.rng.sample(range(4), self.rng.choice([1, 2, 3, 4, 4, 4, 4]))
        return sc.circuit(successors[order]), [not unvisited(row) for row in rows[:, order].tolist()]

    def all_different(self):
        operands, rows = self.several(self.number, 3)
        padding = np.arange(100, 100 + self.rng.choice([0, 0, 30]))  # makes the rule wide and long
        return sc.all_different([*operands, *(padding * 9)]), [len(set(row)) == 3 for row in rows]

    def table(self):
        wide = self.model.ints((), 0, 500)  # too wide for the table to be one lookup
        self.model.hard(wide == self.x[0] + self.b[0])
        rows = np.column_stack([POINTS[:, 1:3], POINTS[:, 0] + POINTS[:, 3]]).tolist()
        allowed = [[self.rng.randrange(5) for _ in range(3)] for _ in range(12)]
        return sc.table(sc.stack([self.x[1], self.x[2], wide]), allowed), [row in allowed for row in rows]

    def regular(self):
        moves = {key: self.rng.randrange(3) for key in self.rng.sample(list(np.ndindex(3, 5)), 7)} | {(0, 5): 1}

        def accepts(row):
            state = 0
            for symbol in row:
                state = moves.get((state, symbol))
            return state == 1

        return sc.regular(self.x, moves, 0, [1]), [accepts(row) for row in POINTS[:, :3].tolist()]

    def state(self, kind):
        rule, holds = getattr(self, kind)()
        self.model.hard(rule)
        self.kept &= holds
        rule, holds = getattr(self, kind)() if self.rng.random() < 0.5 else self.truth()
        if kind == "regular" or self.rng.random() < 0.5:  # an automaton is native only in a model without costs
            other, also = self.truth()
            self.model.hard(rule | other if kind != "regular" else rule & other)
            self.kept &= holds | also if kind != "regular" else holds & also
        else:
            self.model.soft(rule, 7)
            self.cost += 7 * ~np.array(holds)
        if kind != "regular":
            weights = np.array([self.rng.randint(-9, 9) for _ in range(6)])
            self.model.minimize(sc.stack([*self.x, *(self.b * 1), self.y.codes]) @ weights)
            self.cost += POINTS @ weights
        return self


def assert_solves(case, linear, solver, **options):
    result = ilp.solve(linear.program, solver, **options)
    if not case.kept.any():
        assert result.status == "infeasible"
        return
    found = np.flatnonzero((linear.assignment(result.values)[:6] == POINTS).all(1))[0]
    assert result.status == "optimal" and case.kept[found]
    assert case.cost[found] == case.cost[case.kept].min() == result.bounds[0]


@pytest.mark.parametrize(
    ("kind", "constraint"),
    [
        ("no_overlap", "NoOverlap"),
        ("cumulative", "Cumulative"),
        ("circuit", "Circuit"),
        ("all_different", "AllDifferent"),
        ("table", "Table"),
        ("regular", "Automaton"),
    ],
)
def test_native_and_linear_forms_match_brute_force(kind, constraint):
    seen = Counter()
    for seed in range(SEEDS):
        case = Case(seed).state(kind)
        network = compile_network(case.model)
        native, plain = linearize(network, solver="cpsat"), linearize(network)
        assert not plain.program.constraints
        for tactic in (None, *TACTICS):
            assert_solves(case, native, "cpsat", tactic=tactic)
        assert_solves(case, plain, ilp.SOLVERS[seed % 3])
        seen.update({type(each).__name__ for each in native.program.constraints} | {bool(case.kept.any())})
    assert seen[constraint] >= SEEDS / 3 and seen[True] >= SEEDS / 5


@pytest.mark.parametrize(
    ("kind", "seed", "unit"),
    [("no_overlap", 243, 3 * 10**9 + 1), ("cumulative", 2203, 10**9 + 7), ("cumulative", 2317, 3 * 10**9 + 1)],
)
def test_numbers_that_overflow_cpsats_cuts_and_presolve(kind, seed, unit):
    case = Case(seed, unit).state(kind)
    assert_solves(case, linearize(compile_network(case.model), solver="cpsat"), "cpsat", tactic="presolved")


@pytest.mark.parametrize("kind", ["no_overlap", "cumulative", "circuit", "all_different", "regular"])
def test_a_program_accepts_the_columns_of_an_assignment_only_if_it_keeps_the_rule(kind):
    for seed in range(8):
        case = Case(seed)
        rule, holds = getattr(case, kind)()
        case.model.hard(rule)
        linear = linearize(compile_network(case.model), solver="cpsat")
        for point in range(seed, len(POINTS), 7):
            assert linear.program.is_feasible(linear.start(POINTS[point])) == holds[point], (seed, point)


def test_a_job_shop_has_a_column_per_start_and_one_for_the_makespan():
    m, lengths = sc.Model(), np.array([[3, 2], [2, 1], [4, 3], [1, 2], [2, 2], [1, 3]])
    start = m.ints((6, 2), 0, 26)
    m.hard((start + lengths)[:, :-1] <= start[:, 1:])
    m.hard(sc.no_overlap(start, lengths, 0))
    m.minimize((start + lengths).max())
    program = linearize(compile_network(m), solver="cpsat").program
    assert (program.n_columns, len(program.constraints)) == (13, 2)
    assert not m.program().constraints
    assert {m.solve(solver).objective for solver in ilp.SOLVERS} == {14}  # the first machine is busy for 13


def test_the_costs_of_a_tour_are_on_its_arcs():
    distances, m = np.random.default_rng(0).integers(1, 99, (7, 7)), sc.Model()
    successor = m.ints(7, 0, 6)
    m.hard(sc.circuit(successor))
    m.minimize(sc.constant(distances)[np.arange(7), successor].sum())
    program = linearize(compile_network(m), solver="cpsat").program
    ((tails, heads, arcs),) = program.constraints
    assert program.n_columns == 49
    assert program.objectives[0].cost[arcs.columns].tolist() == distances[tails, heads].tolist()
    best = min(distances[(0, *tour), (*tour, 0)].sum() for tour in itertools.permutations(range(1, 7)))
    assert {m.solve(solver).objective for solver in ilp.SOLVERS} == {best}


def test_global_constraints_are_for_cpsat_alone(tmp_path):
    m = sc.Model()
    m.hard(sc.circuit(m.ints(4, 0, 3)))
    program = linearize(compile_network(m), solver="cpsat").program
    assert ilp.choose_solver(program) == "cpsat" and "1 Circuit" in str(program)
    with pytest.raises(ilp.RangeError, match=r"global constraints\. Use solver='cpsat'"):
        ilp.solve(program, "highs")
    with pytest.raises(ValueError, match="global constraints"):
        program.write(tmp_path / "tour.lp")
