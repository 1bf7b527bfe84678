"""Maximum likelihood, where an assignment's probability is proportional to exp(-weights @ features).

The gradient of the log-likelihood is the expected features less those of gold, so at the maximum each rule costs as
much in expectation as it does in gold. The problem is convex if gold is complete, and L-BFGS solves it.

A rule that gold never breaks would get an infinite weight. It is smoothed instead: gold is taken to pay what half an
instance pays when there are no penalties.
"""

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from softcfn.gates.kinds import Flags, Floats
from softcfn.penalties.corpus import NOISE, RULES, Corpus, Step, column_weights, rounded

_SMOOTHING = 0.5  # instances
_ITERATIONS = 5  # in a round; a dozen rules, some of them seldom broken, take about fifty
_TOLERANCE = 1e-4  # of the gradient, in standard deviations


def likelihood(corpus: Corpus, signed: Flags, rounds: int) -> list[Step]:
    """A step per round. The loss is minus the log-likelihood per cell."""
    total, expected, gold = corpus.likelihood(column_weights(np.zeros(len(signed))))
    # Each weight is measured in the spread of its feature. One that the data says nothing of stays at 1.
    spreads = np.linalg.norm((expected - gold)[:, RULES], axis=0)
    informed = spreads > NOISE * np.abs(gold[:, RULES]).sum(0)
    is_kept = ~gold[:, RULES].any(0) & (expected[:, RULES] >= 0).all(0)
    smoothing = _SMOOTHING * is_kept * expected[:, RULES].mean(0)
    steps: list[Step] = []

    def weights_at(point: Floats) -> Floats:
        return np.divide(point, spreads, out=np.ones(len(point)), where=informed)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        weights = weights_at(point)
        total, expected, gold = corpus.likelihood(column_weights(weights))
        gradient = (gold - expected)[:, RULES].sum(0) + smoothing
        return float(smoothing @ weights) - total, np.divide(gradient, spreads, out=0 * point, where=informed)

    def record(intermediate_result: OptimizeResult) -> None:  # SciPy looks for this name
        weights = weights_at(intermediate_result.x)
        steps.append(Step(rounded(weights), float(intermediate_result.fun - smoothing @ weights) / corpus.cells))

    start, bounds = np.zeros(len(signed)), Bounds(np.where(signed & ~is_kept, -np.inf, 0))
    options = {"maxiter": rounds * _ITERATIONS, "maxcor": 30, "gtol": _TOLERANCE, "ftol": 1e-12}
    minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=record, options=options)
    round_ends = steps[_ITERATIONS - 1 : -1 : _ITERATIONS] + steps[-1:]
    return round_ends or [Step(weights_at(start), -total / corpus.cells)]
