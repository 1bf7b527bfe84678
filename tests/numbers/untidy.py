"""Small random models with untidy numbers, each with the exact cost of every assignment."""

import itertools
from fractions import Fraction

import numpy as np

import softcfn as sc

HUGE = [1e9, 2.0**31 + 0.5, 1e12, 1e15, 1e18, 1e30, float(np.finfo(np.float32).max)]
TOLERANCE = Fraction(1, 10**9)  # of what the compared answers pay


class Untidy:
    """``terms`` are (priority, function from an assignment to a cost); ``rules`` tell whether one is feasible.

    An assignment is a tuple of three label codes, three truth values and a whole number.
    """

    def __init__(self, seed, sizes=None, priorities=True):
        self.random = random = np.random.default_rng(seed)
        self.sizes = sizes or random.choice(HUGE, random.choice([1, 1, 2, 4])).tolist()
        self.is_jittered = sizes is None and random.random() < 0.3
        self.decimals = random.choice([0, 2, 8, 17])
        self.k = k = int(random.choice([1, 2, 2, 3]))
        self.model = m = sc.Model()
        self.y, self.b, self.x = m.labels(3, range(k), name="y"), m.bools(3, name="b"), m.ints((), -1, 2, name="x")
        self.sign = int(random.choice([-1, 1]))  # of the score within the cost
        self.has_priorities = priorities and random.random() < 0.25
        self.terms, self.rules, self.parts, self.spellings = [], [], [], set()
        self.plain_scores()
        for name in random.choice(SPELLINGS, random.integers(1, 5)):
            self.spellings.add(str(name))
            getattr(self, name)()
        for _ in range(random.integers(3)):
            rule, holds = self.rule()
            m.hard(rule)
            self.rules.append(holds)
        (m.minimize if self.sign == 1 else m.maximize)(sum(self.parts))
        self.levels = sorted({0, *(priority for priority, _ in self.terms)}, reverse=True)
        grid = itertools.product(*[range(k)] * 3, *[range(2)] * 3, range(-1, 3))
        self.costs, self.paid = {}, {}
        for a in grid:
            if all(holds(a) for holds in self.rules):
                amounts = [[Fraction(f(a)) for priority, f in self.terms if priority == level] for level in self.levels]
                self.costs[a] = tuple(sum(part) for part in amounts)
                self.paid[a] = tuple(sum(map(abs, part)) + 1 for part in amounts)
        self.ranked = sorted(self.costs, key=self.costs.get)

    def small(self, *shape):
        return np.round(3 * self.random.normal(size=shape), self.decimals)

    def huge(self):
        """A cost, which is a reward now and then."""
        size = self.random.choice(self.sizes) * (1 + self.is_jittered * self.random.random())
        return float(size if self.random.random() < 0.85 else -size)

    def masked(self, *shape):
        table = self.small(*shape)
        for place in self.random.integers(table.size, size=1 + table.size // 5):
            table.flat[place] = self.huge() + table.flat[place] * (self.random.random() < 0.3)
        return table

    def rule(self):
        y, b, x, (i, j), v = self.y, self.b, self.x, self.random.permutation(3)[:2], int(self.random.integers(self.k))
        choices = [
            (b[i], lambda a: a[3 + i]),
            (~b[i], lambda a: not a[3 + i]),
            (y[i] == v, lambda a: a[i] == v),
            (b[i] | (y[j] != v), lambda a: a[3 + i] or a[j] != v),
            (b[i] & b[j], lambda a: a[3 + i] and a[3 + j]),
            (b.sum() <= 1, lambda a: sum(a[3:6]) <= 1),
            (x + b[i] >= 2, lambda a: a[6] + a[3 + i] >= 2),
            (y[i] == y[j], lambda a: a[i] == a[j]),
        ]
        return choices[self.random.integers(len(choices))]

    def add_score(self, cost, *functions):
        self.parts.append(self.sign * cost if self.random.random() < 0.5 else cost if self.sign == 1 else -cost)
        self.terms += [(0, function) for function in functions]

    def priority(self):
        return int(self.random.integers(-1, 2)) if self.has_priorities else 0

    def add_soft(self, rule, penalty, distance, measure=None):
        self.model.soft(rule, penalty, measure=measure, priority=(priority := self.priority()))
        self.terms.append((priority, lambda a: Fraction(penalty) * int(distance(a))))

    def plain_scores(self):
        self.add_table(self.small(3, self.k))
        weights, slope = self.small(3), float(self.small())
        self.add_score(self.b @ weights, *(lambda a, i=i: weights[i] * a[3 + i] for i in range(3)))
        self.add_score(self.x * slope, lambda a: slope * a[6])
        rule, holds = self.rule()
        self.add_soft(rule, 1.5, lambda a: not holds(a))

    def add_table(self, table):
        self.parts.append(self.y.score(self.sign * table))
        self.terms += [(0, lambda a, i=i: table[i, a[i]]) for i in range(3)]

    def score_table(self):
        self.add_table(self.masked(3, self.k))

    def transition_table(self):
        table = self.masked(self.k, self.k)
        self.parts.append(self.y.transition_score(self.sign * table))
        self.terms += [(0, lambda a, i=i: table[a[i], a[i + 1]]) for i in range(2)]

    def one_hot(self):
        table = self.masked(3, self.k)
        self.add_score((self.y.onehot * table).sum(), *(lambda a, i=i: table[i, a[i]] for i in range(3)))

    def product(self):
        (rule, holds), big = self.rule(), self.huge()
        self.add_score(~rule * big if self.random.random() < 0.7 else ~rule / (1 / big), lambda a: big * (not holds(a)))

    def difference(self):
        (rule, holds), big = self.rule(), self.huge()
        self.add_score(big - big * rule, lambda a: big * (not holds(a)))

    def where(self):
        (rule, holds), big, small = self.rule(), self.huge(), float(self.small())
        self.add_score(sc.where(rule, small, big), lambda a: small if holds(a) else big)

    def where_table(self):
        (rule, holds), table = self.rule(), self.masked(4)
        self.add_score(
            sc.where(rule, sc.constant(table)[self.x + 1], 0.5), lambda a: table[a[6] + 1] if holds(a) else 0.5
        )

    def missing_count(self):
        big = self.huge()
        self.add_score(big * (~self.b).sum(), lambda a: Fraction(big) * (3 - sum(a[3:6])))

    def slack(self):
        """A difference that a hard rule keeps from going below zero."""
        big = abs(self.huge())
        self.model.hard(self.x >= self.b.sum() - 1)
        self.rules.append(lambda a: a[6] >= sum(a[3:6]) - 1)
        self.model.penalize(self.x + 1 - self.b.sum(), big, priority=(priority := self.priority()))
        self.terms.append((priority, lambda a: Fraction(big) * (a[6] + 1 - sum(a[3:6]))))

    def remainder(self):
        big = abs(self.huge())
        self.add_score(big * ((self.x + self.b.sum()) % 2), lambda a: big * (sum(a[3:]) % 2))

    def soft(self):
        rule, holds = self.rule()
        self.add_soft(rule, self.huge(), lambda a: not holds(a))

    def amount(self):
        self.add_soft(self.x + self.b.sum() >= 3, self.huge(), lambda a: max(0, 3 - sum(a[3:])), "amount")

    def hamming(self):
        self.add_soft(self.b.all(), abs(self.huge()), lambda a: 3 - sum(a[3:6]), "hamming")

    def assignment(self, solution):
        return (*solution["y"].tolist(), *map(int, solution["b"]), int(solution["x"]))

    def check_objective(self, solution):
        a = self.assignment(solution)
        assert (
            abs(self.sign * Fraction(solution.objective) - sum(self.costs[a])) <= TOLERANCE * sum(self.paid[a]) / 1000
        )
        return a

    def check_as_good(self, a, rival):
        for cost, other, paid, other_paid in zip(
            self.costs[a], self.costs[rival], self.paid[a], self.paid[rival], strict=True
        ):
            assert cost - other <= TOLERANCE * (paid + other_paid), (a, rival)
            if cost != other or max(paid, other_paid) > 1e6:  # then the lower priorities may be those of a near tie
                return

    def check_top(self, solutions, k):
        assert len(solutions) == min(k, len(self.ranked))
        left = list(self.ranked)
        for solution in solutions:
            assert solution.status == "optimal"
            a = self.check_objective(solution)
            for rival in left[: left.index(a)]:
                self.check_as_good(a, rival)
            left.remove(a)

    def check(self, solution, proves=True):
        if not self.ranked:
            assert solution.status == "infeasible" if proves else not solution.feasible
            return
        a, best = self.check_objective(solution), self.ranked[0]
        assert solution.status == "optimal" or not proves
        if solution.status == "optimal":
            self.check_as_good(a, best)
        elif len(self.levels) == 1 and np.isfinite(solution.bound):
            assert self.sign * Fraction(solution.bound) <= self.costs[best][0] + TOLERANCE * self.paid[best][0]


SPELLINGS = [
    "score_table",
    "transition_table",
    "one_hot",
    "product",
    "difference",
    "where",
    "where_table",
    "missing_count",
    "slack",
    "remainder",
    "soft",
    "amount",
    "hamming",
]
