"""Random small models, each with a brute-force meaning written in plain Python that shares no code with softcfn.

``random_case(rng)`` takes a ``random.Random``, so it serves both seeded loops and Hypothesis (``st.randoms()``).
"""

import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

import softcfn as sc

COMPARISONS = [operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne]
MIRROR = dict(
    zip(COMPARISONS, [operator.gt, operator.ge, operator.lt, operator.le, operator.ne, operator.eq], strict=True)
)
PENALTIES = [1, 2, 0.5, 0.1, 1.75, 3.3, math.pi, 0, -1, -0.3]


def overlaps(starts, lengths, present):
    """The pairs of present tasks in which neither ends by the time that the other starts."""
    spans = [(start, start + length) for start, length, there in zip(starts, lengths, present, strict=True) if there]
    return sum(not (end <= begin or stop <= start) for (start, end), (begin, stop) in itertools.combinations(spans, 2))


def overload(starts, lengths, demands, capacity, present):
    """The demand beyond the capacity at the start of each task that uses the resource, and with no task at all."""
    tasks = [task[:3] for task in zip(starts, lengths, demands, present, strict=True) if all(task[1:])]
    loads = [sum(demand for start, length, demand in tasks if start <= time < start + length) for time, _, _ in tasks]
    return sum(max(0, load - capacity) for load in [0, *loads])


def crossings(starts, lengths, present):
    spans = [
        (start, start + length) for start, length, is_there in zip(starts, lengths, present, strict=True) if is_there
    ]
    return sum(a < c < b < d for a, b in spans for c, d in spans)


def tree_faults(heads, projective, single_root):
    heads, rooted = list(heads), {0}
    for _ in heads:
        rooted |= {word for word, head in enumerate(heads, 1) if head in rooted}
    arcs = [(min(word, head), abs(word - head), True) for word, head in enumerate(heads, 1)]
    crossed = crossings(*zip(*arcs, strict=True)) if projective else 0
    return len(heads) + 1 - len(rooted) + crossed + single_root * max(heads.count(0) - 1, 0)


def unvisited(successors):
    """The positions that following the successors from 0 never arrives at."""
    position, missing = 0, set(range(len(successors)))
    while missing and (position := successors[position]) in missing:
        missing.remove(position)
    return len(missing)


@dataclass
class Node:
    """An expression, its value as a function of a dict of assignments, and the cells that it mentions."""

    expression: object
    value: Callable
    cells: frozenset = frozenset()
    amount: Callable | None = None  # (assignment, negated) -> amount; None where the design leaves it open


def flat_amount(value):
    return lambda a, negated: int(bool(value(a)) == negated)


def combined(expression, function, *parts):
    cells = frozenset().union(*(part.cells for part in parts))
    return Node(expression, lambda a: function(*(part.value(a) for part in parts)), cells)


@dataclass
class Case:
    model: sc.Model
    domains: dict  # (variable name, position) -> values
    score: Callable = lambda a: 0
    hard: list = field(default_factory=list)
    soft: list = field(default_factory=list)  # (priority, penalty, d)

    def assignments(self):
        for values in itertools.product(*self.domains.values()):
            yield dict(zip(self.domains, values, strict=True))

    def by_name(self, assignment):
        """An assignment in the form that ``Model.evaluate`` takes."""
        names = {}
        for (name, _), value in assignment.items():
            names.setdefault(name, []).append(value)
        return names

    def read(self, solution):
        return {(name, place): solution[name].tolist()[place] for name, place in self.domains}

    def is_feasible(self, assignment):
        return all(rule(assignment) for rule in self.hard) and math.isfinite(self.score(assignment))

    def costs(self, assignment):
        """What is minimised, by priority from the highest."""
        levels = {0: float(self.score(assignment)) * (-1 if self.model.maximizing else 1)}
        for priority, penalty, d in self.soft:
            levels[priority] = levels.get(priority, 0) + penalty * float(d(assignment))
        return tuple(levels[priority] for priority in sorted(levels, reverse=True))

    def objective(self, assignment):
        return sum(self.costs(assignment)) * (-1 if self.model.maximizing else 1)

    def ranked(self):
        """The feasible assignments, best first."""
        feasible = filter(self.is_feasible, self.assignments())
        return sorted(feasible, key=lambda a: tuple(round(cost, 9) for cost in self.costs(a)))

    def check(self, solution):
        """Assert that a solution is a proven optimum, or a proof that there is none."""
        ranked = self.ranked()
        assert solution.status == ("optimal" if ranked else "infeasible")
        if ranked:
            found = self.read(solution)
            assert self.is_feasible(found)
            assert np.allclose(self.costs(found), self.costs(ranked[0]), rtol=0, atol=1e-7)
            assert math.isclose(solution.objective, self.objective(ranked[0]), abs_tol=1e-7)


class Generator:
    def __init__(self, rng, largest_space):
        self.rng, self.model, self.domains = rng, sc.Model(), {}
        while True:
            self.labels = ["A", "B", "C"][: rng.choice([2, 3, 3])]
            lower, width = rng.randint(-2, 2), rng.choice([1, 2, 2, 3, 4])
            lengths = rng.randint(1, 5), rng.randint(1, 3), rng.randint(1, 3)
            if len(self.labels) ** lengths[0] * (width + 1) ** lengths[1] * 2 ** lengths[2] <= largest_space:
                break
        self.y = self._cells(self.model.labels(lengths[0], self.labels, name="y"), "y", self.labels)
        self.values = range(lower, lower + width + 1)
        self.x = self._cells(self.model.ints(lengths[1], lower, lower + width, name="x"), "x", self.values)
        self.b = self._cells(self.model.bools(lengths[2], name="b"), "b", [False, True])
        self.case = Case(self.model, self.domains)

    def _cells(self, array, name, domain):
        self.domains.update({(name, place): domain for place in range(len(array))})
        return [Node(array[i], operator.itemgetter((name, i)), frozenset([(name, i)])) for i in range(len(array))]

    def array(self, nodes):
        return combined(sc.stack([node.expression for node in nodes]), lambda *values: list(values), *nodes)

    def some(self, cells):
        return self.array(self.rng.sample(cells, self.rng.randint(1, len(cells))))

    def number(self, depth):
        rng = self.rng
        if depth <= 0:
            return rng.choice(self.x)
        kind, a = rng.randrange(15), self.number(depth - 1)
        if kind < 3:
            op, b = [operator.add, operator.sub, operator.mul][kind], self.number(depth - 1)
            return combined(op(a.expression, b.expression), op, a, b)
        if kind == 3:
            factor, shift = rng.randint(-3, 3), rng.randint(-2, 2)
            return combined(factor * a.expression + shift, lambda v: factor * v + shift, a)
        if kind == 4:
            return combined(abs(a.expression), abs, a)
        if kind == 5:
            b, (ours, plain) = self.number(depth - 1), rng.choice([(sc.maximum, max), (sc.minimum, min)])
            return combined(ours(a.expression, b.expression), plain, a, b)
        if kind == 6:
            op, divisor = rng.choice([operator.floordiv, operator.mod]), rng.choice([-3, -2, 1, 2, 3])
            return combined(op(a.expression, divisor), lambda v: op(v, divisor), a)
        if kind == 7:
            op, b, sign = rng.choice([operator.floordiv, operator.mod]), rng.choice(self.x), rng.choice([-1, 1])
            shift = 1 - self.values[0]
            return combined(
                op(a.expression, sign * (b.expression + shift)), lambda v, w: op(v, sign * (w + shift)), a, b
            )
        if kind == 8:
            test, b = self.rule(depth - 1), self.number(depth - 1)
            chosen = sc.where(test.expression, a.expression, b.expression)
            return combined(chosen, lambda t, v, w: v if t else w, test, a, b)
        if kind == 9:
            rules = self.array([self.rule(depth - 1) for _ in range(rng.randint(1, 4))])
            return combined(rules.expression.sum(), sum, rules)
        if kind == 10:
            table, b = np.array([[rng.randint(-3, 3) for _ in range(2)] for _ in range(3)]), rng.choice(self.b)
            entry = sc.constant(table)[a.expression % 3, b.expression]
            return combined(entry, lambda v, w: int(table[v % 3, int(w)]), a, b)
        if kind == 11:
            options = self.array([self.number(depth - 1) for _ in range(3)])
            return combined(options.expression[a.expression % 3], lambda own, v: own[v % 3], options, a)
        if kind == 12:
            cells = self.some(rng.choice([self.y, self.x, [a, *self.x]]))
            return combined(sc.distinct_count(cells.expression), lambda own: len(set(own)), cells)
        if kind == 13:
            cells, pivot = self.array(self.y[:-1] or self.y), self.y[-1]
            return combined((cells.expression == pivot.expression).sum(), list.count, cells, pivot)
        test = self.rule(depth - 1)
        return combined(test.expression * a.expression, operator.mul, test, a)

    def comparison(self, depth):
        rng = self.rng
        op, a = rng.choice(COMPARISONS), self.number(depth)
        limit = rng.randint(-3, 5)
        b = self.number(depth - 1) if rng.random() < 0.5 else Node(limit, lambda _: limit)
        if rng.random() < 0.2:
            p, q, r = (Fraction(rng.randint(-30, 30), 10) for _ in range(3))
            left = float(p) * a.expression + float(q) * (rng.choice(self.x).expression * 0 + b.expression)
            return combined(op(left, float(r)), lambda v, w: op(p * v + q * w, r), a, b)
        node = combined(op(a.expression, b.expression), op, a, b)

        def amount(assignment, negated):
            own, v, w = MIRROR[op] if negated else op, a.value(assignment), b.value(assignment)
            missed = 1 if own is operator.ne else abs(v - w) + (own in (operator.lt, operator.gt))
            return 0 if own(v, w) else missed

        node.amount = amount
        return node

    def test(self):
        rng, cell = self.rng, self.rng.choice(self.y)
        kind, label, other = rng.randrange(4), rng.choice(self.labels), rng.choice(self.y)
        if kind == 0:
            node = combined(cell.expression == label, lambda v: v == label, cell)
        elif kind == 1:
            node = combined(cell.expression == other.expression, operator.eq, cell, other)
        elif kind == 2:
            node = combined(cell.expression.isin([label, "A"]), lambda v: v in (label, "A"), cell)
        else:
            node = combined((own := rng.choice(self.b)).expression, bool, own)
        node.amount = flat_amount(node.value)
        return node

    def global_rule(self, depth):
        rng, kind = self.rng, self.rng.randrange(17)
        numbers = self.some(self.x) if depth <= 0 else self.array([self.number(depth - 1) for _ in range(3)])
        tags, p = self.some(self.y), rng.randint(0, 3)
        either, ignored = rng.choice([(numbers, self.values[0]), (tags, "A")])
        pairs = itertools.combinations
        rules = [
            self.parse,
            lambda: self.brackets(depth),
            lambda: (sc.all_different(either.expression), lambda v: len(set(v)) == len(v), either),
            lambda: (
                sc.all_different(either.expression, ignore=[ignored]),
                lambda v: all(s != t or s == ignored for s, t in pairs(v, 2)),
                either,
            ),
            lambda: (sc.all_equal(either.expression), lambda v: len(set(v)) == 1, either),
            lambda: (
                sc.ordered(numbers.expression, strict=p == 0),
                lambda v: all(s < t or (p and s == t) for s, t in itertools.pairwise(v)),
                numbers,
            ),
            lambda: (
                sc.no_overlap(numbers.expression, p),
                lambda v: all(abs(s - t) >= p for s, t in pairs(v, 2)),
                numbers,
            ),
            lambda: (sc.linear_sum(numbers.expression, p), lambda v: sum(v) == p, numbers),
            lambda: (
                sc.cardinality(tags.expression, {"A": (1, p + 1), "B": p % 2}),
                lambda v: 1 <= v.count("A") <= p + 1 and v.count("B") == p % 2,
                tags,
            ),
            lambda: self.table(tags),
            lambda: self.automaton(tags),
            lambda: (
                sc.one_run_per_label(either.expression),
                lambda v: len(list(itertools.groupby(v))) == len(set(v)),
                either,
            ),
            lambda: (
                sc.holds(lambda v: v[0] != v[-1] or len(v) > p, tags.expression),
                lambda v: v[0] != v[-1] or len(v) > p,
                tags,
            ),
            lambda: self.tasks(depth, cumulative=False),
            lambda: self.tasks(depth, cumulative=True),
            lambda: self.tour(),
            lambda: self.far_apart(numbers),
        ]
        return combined(*rules[kind]())

    def column(self, count, varying, constants):
        """Cells of which none, some or all vary."""
        share, cells = self.rng.choice([0, 0.5, 1]), []
        for _ in range(count):
            value = self.rng.choice(constants)
            cells.append(varying() if self.rng.random() < share else Node(value, lambda _, value=value: value))
        return combined([cell.expression for cell in cells], lambda *values: list(values), *cells)

    def size(self):
        cell = self.rng.choice(self.x + self.b)
        return combined(abs(cell.expression + 0), abs, cell)

    def tasks(self, depth, cumulative):
        """Times and demands are sometimes in halves."""
        count, unit = self.rng.randint(2, 4), self.rng.choice([1, 1, 0.5])
        starts = self.column(count, lambda: self.number(depth - 1), range(-1, 3))
        lengths, demands = (self.column(count, self.size, [unit * size for size in range(4)]) for _ in range(2))
        present, capacity = self.column(count, self.test, [True]), self.column(1, self.size, range(-1, 5))
        if not cumulative:
            rule = sc.no_overlap(starts.expression, lengths.expression, present=present.expression)
            return rule, lambda *columns: not overlaps(*columns), starts, lengths, present
        columns = starts, lengths, demands
        rule = sc.cumulative(*(c.expression for c in columns), capacity.expression[0], present=present.expression)
        return rule, lambda s, n, d, c, p: not overload(s, n, d, c[0], p), *columns, capacity, present

    def tour(self):
        def successor():
            cell, shift = self.rng.choice(self.x), self.rng.choice([0, 0, 1]) + self.values[0]
            return combined(cell.expression - shift, lambda v: v - shift, cell)

        count = self.rng.randint(2, 3)
        successors = self.array([successor(), *(self.rng.choice([successor(), self.size()]) for _ in range(count - 1))])
        return sc.circuit(successors.expression), lambda v: not unvisited(v), successors

    def parse(self):
        def head():
            cell, shift = self.rng.choice(self.x), self.rng.choice([0, 0, 1]) + self.values[0]
            return combined(cell.expression - shift, lambda v: v - shift, cell)

        heads = self.array([head(), *(self.rng.choice([head(), self.size()]) for _ in range(self.rng.randint(0, 3)))])
        options = self.rng.random() < 0.5, self.rng.random() < 0.5
        return sc.tree(heads.expression, *options), lambda v: not tree_faults(v, *options), heads

    def brackets(self, depth):
        count = self.rng.randint(2, 4)
        starts = self.column(count, lambda: self.number(depth - 1), range(-1, 3))
        lengths, present = self.column(count, self.size, range(4)), self.column(count, self.test, [True])
        rule = sc.no_crossing(starts.expression, lengths.expression, present=present.expression)
        return rule, lambda *columns: not crossings(*columns), starts, lengths, present

    def far_apart(self, numbers):
        others = [-7000, 500, 1000, 9000, 50_000]
        rule = sc.all_different(sc.concatenate([numbers.expression * 1000, others]))
        return rule, lambda v: len({*v, 1}) == len(v) + 1 and not {-7, 9, 50} & set(v), numbers

    def table(self, tags):
        tuples = [t for t in itertools.product(self.labels, repeat=len(tags.expression)) if self.rng.random() < 0.5]
        return sc.table(tags.expression, tuples), lambda v: tuple(v) in tuples, tags

    def automaton(self, tags):
        rng = self.rng
        moves = {(s, label): rng.randrange(3) for s in range(3) for label in self.labels if rng.random() < 0.85}
        moves[1, "A"] = 2

        def accepts(values):
            state = 0
            for value in values:
                state = moves.get((state, value))
            return state in (0, 2)

        return sc.regular(tags.expression, moves, 0, [0, 2]), accepts, tags

    def rule(self, depth):
        rng = self.rng
        kind = rng.randrange(4 if depth <= 0 else 10)
        if kind < 2:
            return self.test()
        if kind == 2:
            return self.comparison(depth)
        if kind == 3:
            return self.global_rule(depth)
        a, b = self.rule(depth - 1), self.rule(depth - 1)
        if kind == 4:
            return self.negation(a)
        if kind == 5:
            op = rng.choice([operator.xor, operator.eq])
            return combined(op(a.expression, b.expression), lambda v, w: op(bool(v), bool(w)), a, b)
        if kind == 6:
            return self.junction(a.expression & b.expression, all, [a, b])
        if kind == 7:
            return self.junction(a.expression | b.expression, any, [a, b])
        if kind == 8:
            return self.junction(a.expression.implies(b.expression), any, [self.negation(a), b])
        parts, function = [a, b, *(self.test() for _ in range(rng.randint(0, 3)))], rng.choice([all, any])
        return self.junction(getattr(self.array(parts).expression, function.__name__)(), function, parts)

    def negation(self, part):
        node = combined(~part.expression, operator.not_, part)
        node.amount = part.amount and (lambda a, negated: part.amount(a, not negated))
        return node

    def junction(self, expression, function, parts):
        node = combined(expression, lambda *values: function(values), *parts)
        if all(part.amount for part in parts):
            node.amount = lambda a, negated: (sum if (function is all) != negated else min)(
                part.amount(a, negated) for part in parts
            )
        return node

    def hamming(self, rule):
        """The Hamming measure by search; None if the rule never holds."""
        cells = sorted(rule.cells)
        rows = itertools.product(*(self.domains[cell] for cell in cells))
        solutions = np.array([row for row in rows if rule.value(dict(zip(cells, row, strict=True)))], object)
        if not len(solutions):
            return None
        return lambda a: (solutions != np.array([a[cell] for cell in cells], object)).sum(1).min()

    def add_score(self):
        rng, k, n = self.rng, len(self.labels), len(self.y)
        maximizing = rng.random() < 0.5

        def draw(*shape):
            table = np.array(
                [rng.choice([rng.gauss(0, 1), rng.randint(-2, 2)]) for _ in range(math.prod(shape))], float
            )
            if rng.random() < 0.2:
                table[rng.randrange(len(table))] = -math.inf if maximizing else math.inf
            return table.reshape(shape)

        emissions, transitions, extra = draw(n, k), draw(k, k) * 1.0, self.number(1)
        if rng.random() < 0.4:
            transitions = np.zeros((k, k))
        y, tags = self.model.variable("y").array, self.array(self.y)
        score = y.score(emissions) + y.transition_score(transitions) + 0.3 * extra.expression
        (self.model.maximize if maximizing else self.model.minimize)(score)

        def value(a):
            codes = [self.labels.index(label) for label in tags.value(a)]
            steps = sum(transitions[pair] for pair in itertools.pairwise(codes))
            return emissions[range(n), codes].sum() + steps + 0.3 * extra.value(a)

        self.case.score = value

    def add_rule(self, depth, priorities):
        rng, model, case = self.rng, self.model, self.case
        kind, rule, penalty = rng.randrange(10), self.rule(depth), rng.choice(PENALTIES)
        priority = rng.choice([0, 0, 1, -1]) if priorities else 0
        options = {"priority": priority}

        def d(a):
            return int(not rule.value(a))

        if kind == 0:
            model.hard(rule.expression) if rng.random() < 0.5 else model.soft(rule.expression, math.inf)
            case.hard.append(rule.value)
            return
        if kind == 1 and rule.amount:
            model.soft(rule.expression, penalty, measure="amount", **options)
            case.soft.append((priority, penalty, lambda a: rule.amount(a, False)))
        elif kind in (2, 3) and (distance := self.hamming(rule)):
            model.soft(rule.expression, abs(penalty), measure="hamming", **options)
            case.soft.append((priority, abs(penalty), distance))
        elif kind == 4:
            size, scale = self.number(depth), rng.choice([1, 1, 0.5])
            model.soft(rule.expression, penalty, measure=size.expression * scale, **options)
            case.soft.append((priority, penalty, lambda a: d(a) * max(1, size.value(a) * scale)))
        elif kind == 5:
            size = self.number(depth)
            model.penalize(size.expression, penalty, **options)
            case.soft.append((priority, penalty, size.value))
        elif kind == 6:
            other = self.rule(depth)
            model.soft_cases([(rule.expression, 1.5), (other.expression, 3)], penalty, **options)
            case.soft.append((priority, penalty, lambda a: 1.5 * d(a) + 3 * (not other.value(a))))
        elif kind == 7:
            ours, plain = rng.choice(PREFIX_RULES)
            tags = self.array(self.y)
            model.soft_prefix(tags.expression, ours, penalty, **options)
            ends = range(1, len(self.y) + 1)
            case.soft.append((priority, penalty, lambda a: sum(not plain(tags.value(a)[:end]) for end in ends)))
        else:
            model.soft(rule.expression, penalty, **options)
            case.soft.append((priority, penalty, d))


PREFIX_RULES = [
    (lambda s: (s == "A").sum() <= 1, lambda s: s.count("A") <= 1),
    (lambda s: (s == "A").sum() >= (s == "B").sum(), lambda s: s.count("A") >= s.count("B")),
    (lambda s: (s[-1] == "B").implies(~(s[:-1] == "B").any()), lambda s: s[-1] != "B" or "B" not in s[:-1]),
    (
        lambda s: len(s) < 2 or (s[-1] == s[-2]) | (s[:-1] != s[-1]).all(),
        lambda s: len(s) < 2 or s[-1] == s[-2] or s[-1] not in s[:-1],
    ),
]


def random_case(rng, *, depth=2, rules=4, priorities=True, largest_space=600):
    """A model over labels "y", integers "x" and Booleans "b", with up to ``rules`` rules of every kind and measure."""
    generator = Generator(rng, largest_space)
    if rng.random() < 0.8:
        generator.add_score()
    with_priorities = priorities and rng.random() < 0.25
    for _ in range(rng.randint(1, rules)):
        generator.add_rule(rng.randint(0, depth), with_priorities)
    return generator.case
