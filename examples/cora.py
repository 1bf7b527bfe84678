"""Label the fields of citations with an HMM and soft rules, whose penalties are learned.

PATH is Cora's tagged_references.txt, or its folder. The rules are in examples/corpora/cora.py.
"""

import argparse
import math
from collections.abc import Sequence

import numpy as np

import softcfn as sc
from examples.corpora import cora
from examples.corpora.files import run
from examples.corpora.hmm import Tagged, held_out_scores
from examples.corpora.predicting import TIME_LIMIT, accuracy, predict

SETTINGS = ["no rules", "hard rules", "soft, unit", "soft, learned", "learned, ICN"]


def gold_of(citations: Sequence[Tagged]) -> list[dict[str, list[str]]]:
    return [{"field": citation.tags} for citation in citations]


def training_models(train: Sequence[Tagged], once: str = "prefix") -> list[sc.Model]:
    scored = zip(train, held_out_scores(train, cora.train_hmm), strict=True)
    return [cora.citation_model(citation.words, *scores, once=once) for citation, scores in scored]


def learn(train: Sequence[Tagged], once: str = "prefix") -> sc.Penalties:
    return sc.learn_penalties(training_models(train, once), gold_of(train), time_limit=TIME_LIMIT)


def accuracies(train: Sequence[Tagged], test: Sequence[Tagged]) -> list[float]:
    """Token accuracy on ``test`` for each of SETTINGS."""
    hmm = cora.train_hmm(train)

    def models(penalty: float | None, once: str = "prefix") -> list[sc.Model]:
        return [cora.citation_model(words, hmm.scores(words), hmm.transitions, penalty, once) for words, _ in test]

    plain, soft = predict(models(None)), models(1.0)
    predictions = [
        plain,
        predict(models(math.inf), fallback=plain),
        predict(soft),
        predict(learn(train).apply(soft)),
        predict(learn(train, "learned").apply(models(1.0, "learned"))),
    ]
    return [accuracy(found, gold_of(test), "field") for found in predictions]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 20, 300], help="numbers of training citations")
    parser.add_argument("--splits", type=int, default=5, help="how many random splits to average over")
    arguments = parser.parse_args(argv)
    if min(arguments.splits, *arguments.sizes) < 1:
        parser.error("--sizes and --splits must be at least 1")
    citations = cora.read_citations(arguments.path)
    splits = {size: [cora.split(citations, size, seed) for seed in range(arguments.splits)] for size in arguments.sizes}

    print(f"Token accuracy on held-out citations (splits: {arguments.splits})\n")
    print("training", *(f"{setting:>14}" for setting in SETTINGS))
    for size, folds in splits.items():
        means = np.mean([accuracies(train, test) for train, test in folds], axis=0)
        print(f"{size:8}", *(f"{mean:14.1%}" for mean in means), flush=True)


if __name__ == "__main__":
    run(main)
