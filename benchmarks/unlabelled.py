"""Constraint-driven learning on Cora: how many of the errors that rules leave do unlabelled citations remove?

The penalty and the learner's options were chosen on the first fifth of the corpus, which no split uses.
"""

import functools

import numpy as np

from benchmarks.common import options, print_table
from examples import cora_unlabelled as example
from examples.corpora import cora

SIZES = (5, 10, 20)
OTHER_PENALTIES = (3.0, 6.0, 12.0, 20.0)


def rules_alone(penalty: float, splits: list) -> np.ndarray:
    """Each split's accuracy without unlabelled citations."""
    labeller = functools.partial(example.predict, example.decoder_with(penalty))
    return np.array(
        [example.accuracy(labeller, example.fit(*zip(*train, strict=True)), test) for train, _, test in splits]
    )


def errors_removed(before: np.ndarray, after: np.ndarray) -> str:
    shares = (after - before) / (1 - before)
    return f"{shares.mean():.0%} ({shares.min():.0%} to {shares.max():.0%})"


def row(citations: list, size: int, count: int) -> list[object]:
    splits = [example.split(citations, size, seed) for seed in range(count)]
    shares = np.array([example.accuracies(*split) for split in splits])
    _, _, rules, both = shares.T
    strongest = max([rules, *(rules_alone(penalty, splits) for penalty in OTHER_PENALTIES)], key=np.mean)
    means = [f"{mean:.1%}" for mean in shares.mean(0)]
    return [size, *means, errors_removed(rules, both), errors_removed(strongest, both)]


def main() -> None:
    arguments = options(__doc__).parse_args()
    citations, count = cora.read_citations(arguments.data / "cora_citations"), 2 if arguments.quick else 10
    print_table(
        f"Token accuracy on Cora, mean of {count} splits",
        ["labelled", *example.SETTINGS, "errors removed (range)", "if rules alone choose their penalty on test data"],
        (row(citations, size, count) for size in SIZES),
    )


if __name__ == "__main__":
    main()
