"""Coreference: a classifier scores each pair of mentions, and soft transitivity turns its links into clusters.

The documents are simulated. A few entities are mentioned often and many rarely, and each pair's score is noisy.
"""

import argparse
from collections.abc import Sequence

import numpy as np

import softcfn as sc


def simulate(mentions: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each mention's entity, and the log-odds that two mentions corefer, above the diagonal."""
    rng = np.random.default_rng(seed)
    frequency = 1 / np.arange(1, mentions // 3 + 2)
    entity = rng.choice(len(frequency), mentions, p=frequency / frequency.sum())
    return entity, np.triu(rng.normal(np.where(entity[:, None] == entity, 2.0, -3.0), 2.0), 1)


def build_model(scores: np.ndarray, penalty: float) -> sc.Model:
    n = len(scores)
    m = sc.Model()
    link = m.bools((n, n), name="link")  # only the part above the diagonal is used
    m.maximize((link * scores).sum())
    order = np.arange(n)
    i, j, k = np.nonzero((order[:, None, None] < order[:, None]) & (order[:, None] < order))
    a, b, c = link[i, j], link[j, k], link[i, k]
    m.soft(sc.stack([(a & b).implies(c), (a & c).implies(b), (b & c).implies(a)]), penalty, name="transitive")
    return m


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mentions", type=int, default=80)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-limit", type=float, default=30, help="seconds for each solve")
    options = parser.parse_args(argv)
    entity, scores = simulate(options.mentions, options.seed)
    pairs = np.triu_indices(options.mentions, 1)
    corefer = (entity[:, None] == entity)[pairs]

    print(f"{options.mentions} mentions of {len(set(entity))} entities")
    print("penalty  wrong pairs  broken triples  seconds  status")
    for penalty in (0, 0.3, 1, np.inf):
        solution = build_model(scores, penalty).solve(time_limit=options.time_limit)
        wrong = (solution["link"][pairs] != corefer).sum() if solution else "-"
        print(f"{penalty:7}  {wrong:>11}  {len(solution.violations):14}  {solution.seconds:7.2f}  {solution.status}")


if __name__ == "__main__":
    main()
