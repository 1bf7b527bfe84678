"""Decode BERT's named entities a document at a time: BIO tags are valid, and repeated mentions tend to agree.

PATH is a folder with Universal NER's *dev.iob2, to learn the penalties from, and *test.iob2. This example alone needs
`pip install torch transformers`; it downloads the model dslim/bert-base-NER.
"""

import argparse
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import softcfn as sc
from examples.corpora import uner
from examples.corpora.files import run
from examples.corpora.hmm import Tagged
from examples.corpora.predicting import TIME_LIMIT, f1, predict

Document = Sequence[Tagged]


def repeats(words: Sequence[str], scores: np.ndarray) -> np.ndarray:
    """Pairs of successive mentions of each word that BERT puts in a name at least once."""
    lowered = np.char.lower(words)
    names = {word.lower() for word, row in zip(words, scores, strict=True) if row.argmax() and word[0].isupper()}
    places = [np.flatnonzero(lowered == name) for name in sorted(names) if len(name) > 3]
    return np.array([pair for mentions in places for pair in itertools.pairwise(mentions)], int).reshape(-1, 2).T


def document_model(document: Document, scores: np.ndarray, penalty: float | None, bio: bool = True) -> sc.Model:
    words = np.array([word for sentence in document for word in sentence.words])
    m = sc.Model()
    y = m.labels(len(words), uner.TAGS, name="tag")
    m.maximize(y.score(scores))
    if bio:
        for start, stop in bounds(document):
            m.hard(sc.bio(y[start:stop]), name="BIO")
    if penalty is not None:
        types = sc.stack([y.isin([f"B-{name}", f"I-{name}"]) for name in uner.TYPES], axis=1)
        first, second = repeats(words, scores)
        agree, same_case = (types[first] == types[second]).all(axis=1), words[first] == words[second]
        m.soft(agree[same_case], penalty, name="repeated mentions agree")
        m.soft(agree[~same_case], penalty, name="so do those that differ in case")
    return m


def bounds(document: Document) -> Iterable[tuple[int, int]]:
    """Where each sentence starts and stops."""
    return itertools.pairwise(np.cumsum([0, *(len(sentence.words) for sentence in document)]))


def gold_of(documents: Iterable[Document]) -> list[dict[str, list[str]]]:
    return [{"tag": [tag for sentence in document for tag in sentence.tags]} for document in documents]


def entities(documents: Sequence[Document], assignments: Sequence[Mapping[str, Any]]) -> set[tuple[Any, ...]]:
    return {
        (number, start, *entity)
        for number, (document, values) in enumerate(zip(documents, assignments, strict=True))
        for start, stop in bounds(document)
        for entity in uner.entities(values["tag"][start:stop])
    }


def evaluate(path: str, cache: Path | None = None, most: int | None = None) -> tuple[dict[str, float], sc.Penalties]:
    """Entity F1 on the test file for each way of using the rules, and the learned penalties."""
    dev, test = uner.read_part(path, "dev")[:most], uner.read_part(path, "test")[:most]
    scored = zip(dev, uner.bert_scores(dev, cache), strict=True)
    penalties = sc.learn_penalties([document_model(*pair, 1.0) for pair in scored], gold_of(dev), time_limit=TIME_LIMIT)
    scores, gold = uner.bert_scores(test, cache), entities(test, gold_of(test))

    def models(penalty: float | None, bio: bool = True) -> list[sc.Model]:
        return [document_model(*pair, penalty, bio) for pair in zip(test, scores, strict=True)]

    settings = {
        "no rules": models(None, bio=False),
        "hard BIO alone": models(None),
        "hard rules": models(math.inf),
        "unit penalties": models(1.0),
        "learned penalties": penalties.apply(models(1.0)),
    }
    return {setting: f1(entities(test, predict(variant)), gold) for setting, variant in settings.items()}, penalties


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep BERT's scores for the next run")
    arguments = parser.parse_args(argv)
    results, penalties = evaluate(arguments.path, arguments.cache)
    print("Entity F1 on the test file")
    for setting, score in results.items():
        print(f"  {setting:18} {score:.1%}")
    print(f"\n{penalties}")


if __name__ == "__main__":
    run(main)
