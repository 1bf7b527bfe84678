"""Small random models with a base and further rules, as functions of their data, and their answers by brute force."""

import itertools

import numpy as np

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.gates.evaluate import literal_values, view_values


def _required(m, rule, how):
    if how == "hard":
        m.hard(rule)
    elif how == "soft":
        m.soft(rule, 1.5)
    elif how == "by amount":
        m.soft(rule, 0.9, measure="amount")
    elif how == "negated":
        m.hard(~rule)
    else:
        m.soft(~rule, 0.7)


def _further_rule(rng, x, y, values, numbers, flags):
    """A rule over the base's variables ``x`` and their labels ``y``. ``numbers`` and ``flags`` are data."""
    n = len(x)
    (i, j, k), (a, b), bound = rng.integers(n, size=3), rng.choice(values, 2).tolist(), int(rng.integers(3))
    rules = [
        lambda: (x == a).sum() <= bound,
        lambda: (x == a).sum() == bound,
        lambda: (x != a).sum() != bound,
        lambda: ((x[:, None] == np.array(values)) & (y == 1)[:, None]).sum(0) <= 1,
        lambda: (x == a).any().implies((y == 0).any()),
        lambda: (x[i] == a).implies(x[j] != b),
        lambda: (x == a) == (y == 0),
        lambda: x[i] + 2 * x[j] - y[k] >= bound + 2,
        lambda: x[i] != x[j],
        lambda: y[i] == y[j],
        lambda: (numbers * y).sum() <= numbers[0] + bound,
        lambda: flags.implies(x != a) if isinstance(flags, sc.Expr) else (x != a) | ~flags,
        lambda: (x == numbers).sum() >= 1,
        lambda: sc.element(numbers, sc.minimum(x, n - 1)).sum() >= bound + 2,
        lambda: y[sc.minimum(x[i], n - 1)] == 1,
        lambda: x.max() - x.min() <= bound,
        lambda: abs(x - np.arange(n)).sum() <= n,
        lambda: x[i] * y[j] <= bound,
    ]
    return rules[rng.integers(len(rules))]()


def _add_rules(m, rng, x, y, values, numbers, flags, penalty):
    for _ in range(rng.integers(4)):
        rule, use = _further_rule(rng, x, y, values, numbers, flags), rng.integers(6)
        if use == 0:
            m.hard(rule)
        elif use == 1:
            m.soft(rule, 0.8, measure="amount")
        elif use == 2:
            m.soft(~rule, 0.6)
        else:
            m.soft(rule, [penalty, 2.5, -0.4][use - 3])


def random_case(kind, seed):
    """A function for ``sc.compile``, and one that draws data for it."""
    rng = np.random.default_rng(seed)
    n, labels = int(rng.integers(1, 5)), int(rng.integers(1, 3))
    how = rng.choice(["hard"] * 5 + ["soft", "soft", "by amount", "negated", "soft negated"])
    option, other_option = rng.random(2) < 0.5
    width = {"tree": n + 1, "spans": 3, "matching": n + int(rng.integers(2)), "matrix": n, "forest": 2}[kind]
    if kind == "spans":
        n, labels = (n + 1, labels) if n < 4 else (7, 1)
    if kind == "forest":
        n, labels = 11, 1
    if kind == "matrix":
        n, width, labels = 3, 3 + int(option), 1
    parents = [int(rng.integers(max(child // 2, 1))) for child in range(1, n)]

    def build(m, scores, numbers, flags, lengths, penalty):
        if kind == "matrix":
            cells = m.bools((n, width), name="x")
            m.maximize((cells * scores[..., 0]).sum())
            m.hard(cells.sum(1) == 1 if other_option else cells.sum(1) <= 1)
            m.hard(cells.sum(0) <= 1)
            x, y = cells @ np.arange(width), cells[:, 0] * 1
        else:
            x, y = m.ints(n, 0, width - 1, name="x"), m.ints(n, 0, labels - 1, name="y")
            m.maximize(sc.joint_score(scores, x, y))
        if kind == "tree":
            _required(m, sc.tree(x, projective=option, single_root=other_option), how)
            if seed % 4 == 0:
                m.soft(sc.tree(x, projective=not option), penalty)
        elif kind == "spans":
            if seed % 4 == 0:
                m.soft((sc.no_crossing if option else sc.no_overlap)(numbers, lengths, present=x != 0), penalty)
            _required(m, (sc.no_overlap if option else sc.no_crossing)(numbers, lengths, present=x != 0), how)
        elif kind == "matching":
            _required(m, sc.all_different(x, ignore=[0] if option and other_option else []), how)
        elif kind == "forest":
            m.hard(x[1:] <= x[parents]) if option else m.soft(x[1:] == x[parents], penalty)
        _add_rules(m, np.random.default_rng(seed), x, y, list(range(width)), numbers, flags, penalty)

    def draw():
        scores = rng.normal(size=(n, width, labels))
        scores = scores.round() if rng.random() < 0.25 else scores
        if rng.random() < 0.3:
            scores[rng.random(scores.shape) < 0.2] = rng.choice([-np.inf, -1e30])
        numbers, flags, lengths = rng.integers(4, size=n), rng.random(n) < 0.5, rng.integers(4, size=n)
        penalty = float(rng.choice([0.0, 0.3, 1.0, 4.0, np.inf]))
        return {"scores": scores, "numbers": numbers, "flags": flags, "lengths": lengths, "penalty": penalty}

    return build, draw


def ranked(m, over=None):
    """The objective of each feasible assignment, best first; or of the best for each value of the variable ``over``."""
    network = compile_network(m)
    rows = np.array(list(itertools.product(*map(range, network.lower, network.upper + 1))))
    values = network.gate_values(rows)
    is_feasible = literal_values(values, network.hard).all(1)
    rows, values = rows[is_feasible], values[is_feasible]
    objectives = -network.terms.paid(view_values(values, network.terms.views)).sum(1) if len(rows) else np.zeros(0)
    order = np.argsort(-objectives)
    if over is not None:
        order = order[np.sort(np.unique(rows[order][:, m.variables[over].cells], axis=0, return_index=True)[1])]
    return objectives[order]
