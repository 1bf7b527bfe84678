"""How much held-out data the learned penalties reproduce, when gold is the optimum under known penalties."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import softcfn as sc
from benchmarks.common import duration, options, print_table

Family = Callable[[np.random.Generator, float], sc.Model]


def sequence(random: np.random.Generator, scale: float) -> sc.Model:
    """Labels under 0-1, prefix and case rules."""
    m, length = sc.Model(), random.integers(4, 9)
    y = m.labels(length, list("abcd"), name="y")
    m.maximize(y.score(scale * random.normal(size=(length, 4))))
    m.soft((y == "a").any(), name="has an a")
    m.soft((y[:-1] == "b").implies(y[1:] != "c"), name="no c after b")
    m.soft_prefix(y, lambda seen: (seen == "d").sum() <= 1, 0.5, name="one d")
    m.soft_cases([(y[0] != "c", 1.0), (y[-1] != "b", 2.0)], name="ends")
    return m


def integers(random: np.random.Generator, scale: float) -> sc.Model:
    """A minimised cost, under graded rules with unlike declared penalties."""
    m = sc.Model()
    x = m.ints(4, 0, 3, name="x")
    m.minimize(sc.element(3 * scale * random.normal(size=(4, 4)), np.arange(4), x).sum())
    m.soft(x.sum() <= int(random.integers(3, 8)), 0.5, measure="amount", name="budget")
    m.soft(sc.all_different(x), 2.0, measure="hamming", name="different")
    m.soft(x[0] == x[3], measure=abs(x[0] - x[3]), name="equal ends")
    m.penalize(x.max(), name="peak")
    return m


def graph(random: np.random.Generator, scale: float) -> sc.Model:
    """Truth values on a random graph, with a hard rule, a reward and a penalty per edge."""
    m = sc.Model()
    b, edges = m.bools(8, name="b"), random.permuted(np.tile(np.arange(8), (6, 1)), axis=1)[:, :2]
    m.maximize(b @ (2 * scale * random.normal(size=8)))
    m.hard(b.sum() <= 6, name="at most six")
    m.soft(b[edges[:3, 0]] == b[edges[:3, 1]], random.uniform(0.5, 1.5, 3), name="agree")
    m.soft(b[edges[3:, 0]].implies(b[edges[3:, 1]]), name="follow")
    m.soft(~(b[0] & b[7]), -1.0, name="bonus")
    return m


FAMILIES: list[Family] = [sequence, integers, graph]


def recovery(family: Family, seed: int, scale: float, size: int, tests: int, **learning: Any) -> tuple[float, float]:
    """The share of held-out assignments that come out whole, and the seconds that learning took."""
    random = np.random.default_rng(seed)
    models = [family(random, scale) for _ in range(size + tests)]
    truth = sc.Penalties({rule.name: scale * random.uniform(0.2, 2.5) for rule in models[0].rules})
    gold = [model.solve() for model in truth.apply(models)]
    start = time.perf_counter()
    learned = sc.learn_penalties(models[:size], gold[:size], seed=seed, **learning)
    seconds = time.perf_counter() - start
    found = [model.solve() for model in learned.apply(models[size:])]
    same = [
        all((own[name] == other[name]).all() for name in own) for own, other in zip(found, gold[size:], strict=True)
    ]
    return float(np.mean(same)), seconds


def main(argv: Sequence[str] | None = None) -> None:
    quick = options(__doc__).parse_args(argv).quick
    size, tests, scales = (30, 30, [1.0]) if quick else (200, 300, [0.001, 1.0, 1000.0] * 2)

    def rows() -> Iterator[list[str]]:
        for family in FAMILIES:
            for method in ("max_margin", "perceptron", "count"):
                runs = [recovery(family, seed, scale, size, tests, method=method) for seed, scale in enumerate(scales)]
                shares, seconds = np.transpose(runs)
                yield [family.__name__, method, f"{shares.mean():.1%}", f"{shares.min():.1%}", duration(seconds.mean())]

    title = f"Held-out assignments reproduced: {size} training instances, {len(scales)} seeds"
    print_table(title, ["models", "method", "mean", "worst", "learning time"], rows())


if __name__ == "__main__":
    main()
