"""Dependency parsing: a classifier scores each arc, hard rules make a tree, and a soft rule discourages crossings.

PATH is a folder with a *dev.conllu file to train on and a *test.conllu file, as in UD English EWT (Stanford UD English
team, CC BY-SA 4.0). The classifier sees the corpus's own part-of-speech tags.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import SGDClassifier

import softcfn as sc
from examples.corpora.columns import read_documents
from examples.corpora.ewt import read_sentences
from examples.corpora.files import folder, located, run

HEADS = {str(number) for number in range(1000)}


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]
    heads: np.ndarray  # 0 is the root, and words count from 1


def read_trees(path: str, part: str) -> list[Sentence]:
    documents = read_documents(located(folder(path), f"*{part}.conllu"), 6, HEADS)
    heads = [np.array(sentence.tags, int) for document in documents for sentence in document]
    return [Sentence(*tagged, parents) for tagged, parents in zip(read_sentences(path, part), heads, strict=True)]


def arc_features(sentence: Sentence) -> Iterator[list[str]]:
    """One list for each word and each head that it could have."""
    words, tags = ["", *map(str.lower, sentence.words)], ["ROOT", *sentence.tags, "END"]
    for child in range(1, len(words)):
        for head in range(len(words)):
            arc = f"{tags[head]} {tags[child]} {head < child}"
            between = set(tags[min(head, child) + 1 : max(head, child)])
            yield [
                f"{arc} length {abs(head - child).bit_length()}",
                f"{arc} head {words[head]}",
                f"{arc} child {words[child]}",
                *(f"{arc} {step} beside head {tags[head + step]}" for step in (-1, 1)),
                *(f"{arc} {step} beside child {tags[child + step]}" for step in (-1, 1)),
                *(f"{arc} over {tag}" for tag in between),
            ]


def arc_scores(train: Sequence[Sentence], test: Sequence[Sentence]) -> list[np.ndarray]:
    """For each test sentence, the log-probability of each head of each word."""
    hasher = FeatureHasher(2**20, input_type="string")
    known, new = (
        hasher.transform(arc for sentence in part for arc in arc_features(sentence)) for part in (train, test)
    )
    is_arc = np.concatenate([np.eye(len(sentence.heads) + 1)[sentence.heads].ravel() for sentence in train])
    odds = SGDClassifier("log_loss", alpha=2e-6, random_state=0).fit(known, is_arc).decision_function(new)
    lengths = np.array([len(sentence.heads) for sentence in test])
    parts = np.split(odds, np.cumsum(lengths * (lengths + 1))[:-1])
    return [log_softmax(part.reshape(n, n + 1), axis=1) for part, n in zip(parts, lengths, strict=True)]


def tree_model(scores: np.ndarray, crossing_penalty: float = 0.0) -> sc.Model:
    n = len(scores)
    m = sc.Model()
    head = m.labels(n, range(n + 1), name="head")
    depth = m.ints(n, 1, n, name="depth")
    m.maximize(head.score(scores))
    m.hard((head == 0).sum() == 1, name="one root")
    m.hard(depth > sc.concatenate([[0], depth])[head], name="no cycle")
    if crossing_penalty:
        word = np.arange(1, n + 1)
        left, right = sc.minimum(head, word), sc.maximum(head, word)
        crosses = (left[:, None] < left) & (left < right[:, None]) & (right[:, None] < right)
        m.soft(~crosses, crossing_penalty, name="arcs do not cross")
    return m


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--sentences", type=int, help="parse only the first of the test file")
    parser.add_argument("--penalty", type=float, default=2.0, help="for each pair of arcs that cross")
    parser.add_argument("--time-limit", type=float, default=10, help="seconds for each sentence")
    options = parser.parse_args(argv)
    test = read_trees(options.path, "test")[: options.sentences]
    scores = arc_scores(read_trees(options.path, "dev"), test)
    gold = np.concatenate([sentence.heads for sentence in test])

    print(f"Heads right, in {len(test):,} sentences")
    print(f"  {'best head per word':20} {(np.concatenate([table.argmax(1) for table in scores]) == gold).mean():.2%}")
    for setting, penalty in (("a tree", 0.0), ("and few crossings", options.penalty)):
        start = time.perf_counter()
        solutions = sc.solve_many((tree_model(table, penalty) for table in scores), time_limit=options.time_limit)
        heads = [found["head"] if found else table.argmax(1) for found, table in zip(solutions, scores, strict=True)]
        proven, seconds = sum(found.status == "optimal" for found in solutions), time.perf_counter() - start
        print(f"  {setting:20} {(np.concatenate(heads) == gold).mean():.2%}  {proven:,} proven, in {seconds:.1f} s")


if __name__ == "__main__":
    run(main)
