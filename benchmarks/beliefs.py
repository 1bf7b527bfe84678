"""Yes/no beliefs under weighted implications, against PySAT's stratified RC2.

Both sides start from the same arrays, so their times include stating the problem. The data are generated.
"""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed

BELIEFS, RULES = 2000, 4000
PEER_LIMIT = 5.0  # seconds
_UNIT = 1000  # all costs are whole multiples of its inverse, as RC2 needs whole weights


class Beliefs(NamedTuple):
    """Rule i says that the belief ``premises[i]`` implies that ``conclusions[i]`` has the value ``signs[i]``."""

    odds: np.ndarray  # the gain from holding each belief
    premises: np.ndarray
    conclusions: np.ndarray
    signs: np.ndarray
    weights: np.ndarray


def _any_pairs(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    premises = rng.integers(BELIEFS, size=RULES)
    return premises, (premises + rng.integers(1, BELIEFS, RULES)) % BELIEFS


def _unrelated(rng: np.random.Generator, exclusions: float, strength: float = 1.0) -> Beliefs:
    """Scores and rules that know nothing of each other, so that many rules are at odds with the scores."""
    signs = rng.random(RULES) >= exclusions
    return Beliefs(rng.normal(0, 2, BELIEFS), *_any_pairs(rng), signs, strength * rng.uniform(0.5, 3, RULES))


def _whole_weights(rng: np.random.Generator) -> Beliefs:
    odds = rng.integers(1, 11, BELIEFS) * rng.choice([-1.0, 1.0], BELIEFS)
    return Beliefs(odds, *_any_pairs(rng), rng.random(RULES) < 0.5, rng.integers(1, 11, RULES).astype(float))


def _chains(rng: np.random.Generator) -> Beliefs:
    """Chains of 20 entailments, with further ones across them."""
    beliefs = _unrelated(rng, 0.0)
    links = np.flatnonzero(np.arange(1, BELIEFS + 1) % 20)
    beliefs.premises[: len(links)], beliefs.conclusions[: len(links)] = links, links + 1
    return beliefs


def _noisy_truth(rng: np.random.Generator) -> Beliefs:
    """The log-odds of a classifier that is right five times in six, under rules that the truth nearly always keeps."""
    truth, (premises, conclusions) = rng.random(BELIEFS) < 0.4, _any_pairs(rng)
    is_sound = truth[premises] & (rng.random(RULES) < 0.95)
    signs = np.where(is_sound, truth[conclusions], rng.random(RULES) < 0.5)
    return Beliefs(rng.normal(np.where(truth, 2, -2), 2), premises, conclusions, signs, rng.uniform(1, 5, RULES))


def _exclusive_groups(rng: np.random.Generator) -> Beliefs:
    """Groups of four beliefs that exclude each other, and implications across the groups."""
    beliefs, firsts = _unrelated(rng, 0.0), np.arange(0, BELIEFS, 4)[:, None]
    premises, conclusions = ((firsts + side).ravel() for side in np.triu_indices(4, 1))
    within = slice(len(premises))
    beliefs.premises[within], beliefs.conclusions[within], beliefs.signs[within] = premises, conclusions, False
    return beliefs


GENERATORS: dict[str, Callable[[np.random.Generator], Beliefs]] = {
    "Chains of entailment": _chains,
    "Noisy log-odds of a hidden truth": _noisy_truth,
    "Random, half of them exclusions": functools.partial(_unrelated, exclusions=0.5),
    "The same, with weights from 1 to 10": _whole_weights,
    "The same, with rules five times as strong": functools.partial(_unrelated, exclusions=0.5, strength=5.0),
    "Groups of mutual exclusions": _exclusive_groups,
}


def generated(name: str, seed: int) -> Beliefs:
    beliefs = GENERATORS[name](np.random.default_rng(seed))
    odds, weights = (np.rint(costs * _UNIT) / _UNIT for costs in (beliefs.odds, beliefs.weights))
    return beliefs._replace(odds=odds, weights=weights)


def with_softcfn(beliefs: Beliefs) -> float:
    m = sc.Model()
    x = m.bools(BELIEFS)
    m.maximize(x @ beliefs.odds)
    m.soft(x[beliefs.premises].implies(x[beliefs.conclusions] == beliefs.signs), beliefs.weights)
    solution = m.solve()
    if solution.status != "optimal" or solution.objective is None:
        raise AssertionError(f"softcfn ended as {solution.status}")
    return solution.objective


def with_rc2(beliefs: Beliefs, **settings: object) -> float | None:
    """None if it does not end within PEER_LIMIT."""
    from pysat.examples.rc2 import RC2Stratified
    from pysat.formula import WCNF

    formula = WCNF()
    gains, weights = (np.rint(costs * _UNIT).astype(int).tolist() for costs in (beliefs.odds, beliefs.weights))
    for variable, gain in enumerate(gains, 1):
        if gain:
            formula.append([variable if gain > 0 else -variable], weight=abs(gain))
    clauses = np.column_stack([-1 - beliefs.premises, np.where(beliefs.signs, 1, -1) * (1 + beliefs.conclusions)])
    for clause, weight in zip(clauses.tolist(), weights, strict=True):
        formula.append(clause, weight=weight)
    with RC2Stratified(formula, **settings) as solver:
        alarm = threading.Timer(PEER_LIMIT, solver.interrupt)
        alarm.start()
        is_solved = solver.compute(expect_interrupt=True) is not None
        alarm.cancel()
        return (sum(gain for gain in gains if gain > 0) - solver.cost) / _UNIT if is_solved else None


def rows(seeds: int) -> Iterator[list[str]]:
    for name in GENERATORS:
        own, peer, unfinished = [], [], 0
        for seed in range(seeds):
            beliefs = generated(name, seed)
            seconds, objective = timed(functools.partial(with_softcfn, beliefs), 3)
            peer_seconds, peer_objective = timed(functools.partial(with_rc2, beliefs))
            if peer_objective is not None and not math.isclose(objective, peer_objective):
                raise AssertionError(f"{name}: softcfn found {objective}, and RC2 {peer_objective}")
            own.append(seconds)
            peer.append(peer_seconds)
            unfinished += peer_objective is None
        times = [duration(summary(part)) for part in (own, peer) for summary in (np.mean, np.max)]
        note = f" or more; RC2 did not end on {unfinished} of {seeds}" if unfinished else ""
        yield [name, *times, f"{sum(peer) / sum(own):.1f}x{note}"]


def main(argv: Sequence[str] | None = None) -> None:
    header = ["beliefs", "softcfn", "slowest", "RC2", "slowest", "speed-up"]
    title = f"{BELIEFS:,} beliefs under {RULES:,} weighted implications, warm"
    print_table(title, header, rows(1 if options(__doc__).parse_args(argv).quick else 3))


if __name__ == "__main__":
    main()
