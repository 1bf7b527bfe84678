"""Maximum likelihood, where an assignment's probability is proportional to exp(-weights @ features).

The gradient of the log-likelihood is the expected features less those of gold, so at the maximum each rule costs as
much in expectation as it does in gold. The problem is convex if gold is complete, and L-BFGS solves it.
"""

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from softcfn.gates.kinds import Flags, Floats
from softcfn.penalties.corpus import NOISE, RULES, Corpus, Step, column_weights, rounded

_TOLERANCE = 1e-4  # of the gradient, in standard deviations


def likelihood(corpus: Corpus, signed: Flags, rounds: int) -> list[Step]:
    """A step per iteration. The loss is minus the log-likelihood per cell."""
    total, expected, gold = corpus.likelihood(column_weights(np.zeros(len(signed))))
    # Each weight is measured in the spread of its feature. One that the data says nothing of stays at 1.
    spreads = np.linalg.norm((expected - gold)[:, RULES], axis=0)
    informed = spreads > NOISE * np.abs(gold[:, RULES]).sum(0)
    steps: list[Step] = []

    def weights_at(point: Floats) -> Floats:
        return np.divide(point, spreads, out=np.ones(len(point)), where=informed)

    def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
        total, expected, gold = corpus.likelihood(column_weights(weights_at(point)))
        return -total, informed * weights_at((gold - expected)[:, RULES].sum(0))

    def record(intermediate_result: OptimizeResult) -> None:  # SciPy looks for this name
        steps.append(Step(rounded(weights_at(intermediate_result.x)), intermediate_result.fun / corpus.cells))

    start, bounds = np.zeros(len(signed)), Bounds(np.where(signed, -np.inf, 0))
    options = {"maxiter": rounds, "maxcor": 30, "gtol": _TOLERANCE, "ftol": 1e-12}
    minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=record, options=options)
    return steps or [Step(weights_at(start), -total / corpus.cells)]
