"""What learning records after each round."""

from typing import NamedTuple


class Round(NamedTuple):
    """The state after one pass over the training data."""

    weights: dict[str, float]
    loss: float  # per cell: the hinge loss under a margin, minus the log-likelihood, or the share of wrong cells
    margin: float
    held_out_accuracy: float | None
