"""Label the fields of citations after seeing a few labelled ones: rules turn the unlabelled rest into training data.

PATH is Cora's tagged_references.txt, or its folder. The rules are in examples/corpora/cora.py.
"""

import argparse
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import softcfn as sc
from examples.corpora import cora
from examples.corpora.files import CorpusError, run
from examples.corpora.hmm import Tagged
from examples.corpora.naive_bayes import NaiveBayesHmm

SETTINGS = ["neither", "unlabelled", "rules", "both"]
PENALTY = 9.0  # of every rule; a handful of citations is too few to learn them from
TIME_LIMIT = 0.2  # seconds for one citation; nearly all take under a millisecond

Words = Sequence[str]
cues = functools.cache(cora.cues)


@functools.cache
def decoder_with(penalty: float | None) -> sc.Decoder:
    """A penalty of None leaves the rules out."""

    def rules(m: sc.Model, y: sc.Labels, **cue: Any) -> None:
        if penalty is not None:
            cora.add_rules(m, y, cue, penalty)

    return sc.Decoder(cora.FIELDS, rules, time_limit=TIME_LIMIT)


def fit(citations: Sequence[Words], fields: Sequence[Sequence[str]]) -> NaiveBayesHmm:
    return NaiveBayesHmm(citations, fields, cora.FIELDS)


def predict(decoder: sc.Decoder, hmm: NaiveBayesHmm, citations: Sequence[Words]) -> sc.Decoded:
    found = [cues(tuple(words)) for words in citations]
    data = {name: [cue[name] for cue in found] for name in found[0]}
    return decoder.decode([hmm.scores(words) for words in citations], data=data, transitions=hmm.transitions)


def accuracy(labeller: Callable[..., sc.Decoded], hmm: NaiveBayesHmm, test: Sequence[Tagged]) -> float:
    gold = [cora.FIELDS.index(tag) for _, tags in test for tag in tags]
    return float(np.mean(labeller(hmm, [words for words, _ in test]).codes == gold))


def accuracies(train: Sequence[Tagged], unlabelled: Sequence[Words], test: Sequence[Tagged]) -> list[float]:
    """Token accuracy on ``test`` for each of SETTINGS."""
    citations, fields, shares = [words for words, _ in train], [tags for _, tags in train], []
    for penalty in (None, PENALTY):
        labeller = functools.partial(predict, decoder_with(penalty))
        supervised = fit(citations, fields)
        self_trained = sc.learn_from_unlabelled(fit, labeller, citations, fields, unlabelled)
        shares += [accuracy(labeller, supervised, test), accuracy(labeller, self_trained, test)]
    return shares


def split(citations: Sequence[Tagged], size: int, seed: int) -> tuple[list[Tagged], list[Words], list[Tagged]]:
    """Labelled, unlabelled and test citations. The unlabelled ones are the rest of those that may be trained on."""
    train, test = cora.split(citations, size, seed)
    everything, _ = cora.split(citations, len(citations) - 2 * len(test), seed)
    if len(everything) == size:
        raise CorpusError(f"{size} labelled citations leave none to be unlabelled")
    return train, [words for words, _ in everything[size:]], test


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 10, 20], help="numbers of labelled citations")
    parser.add_argument("--splits", type=int, default=5, help="how many random splits to average over")
    arguments = parser.parse_args(argv)
    if min(arguments.splits, *arguments.sizes) < 1:
        parser.error("--sizes and --splits must be at least 1")
    citations = cora.read_citations(arguments.path)
    splits = {size: [split(citations, size, seed) for seed in range(arguments.splits)] for size in arguments.sizes}

    print(f"Token accuracy on held-out citations, with rules and unlabelled citations (splits: {arguments.splits})\n")
    print("labelled", *(f"{setting:>11}" for setting in SETTINGS))
    for size, folds in splits.items():
        means = np.mean([accuracies(*fold) for fold in folds], axis=0)
        print(f"{size:8}", *(f"{mean:11.1%}" for mean in means), flush=True)


if __name__ == "__main__":
    run(main)
