"""Semantic roles in Universal Propositions 1.0, English EWT (from the annotations of PropBank, CDLA-Sharing 1.0).

The corpus marks an argument's head word. Its span is that word's subtree, or the word alone if the subtree would cover
the predicate. Every word is a candidate, except the predicate and punctuation.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from examples.corpora.classifier import Classifier
from examples.corpora.files import CorpusError, PathName
from examples.corpora.treebank import Sentence, read_trees

NONE = "_"
_SENSE = 10  # the column that marks a predicate; a column of roles for each predicate follows


class Proposition(NamedTuple):
    """A predicate's candidate arguments."""

    features: list[list[str]]
    starts: np.ndarray
    lengths: np.ndarray
    roles: list[str]


def read_propositions(path: PathName, part: str) -> list[Proposition]:
    """Those of the folder's "dev" or "test" file."""
    propositions = [found for sentence in read_trees(path, part) for found in _propositions(sentence)]
    if not propositions:
        raise CorpusError(f"the {part} file in {path} marks no predicate in column {_SENSE + 1}")
    return propositions


def _propositions(sentence: Sentence) -> Iterator[Proposition]:
    rows, words = sentence.rows, range(len(sentence.words))
    predicates = [word for word in words if rows[word].cells[_SENSE : _SENSE + 1] not in ([], [NONE])]
    for place, cells in rows if predicates else ():
        if len(cells) != _SENSE + 1 + len(predicates):
            raise CorpusError(f"{place}: expected a column of roles for each of {len(predicates)} predicates")
    paths = [sentence.ancestors(word) for word in words]
    subtrees = [[word for word in words if top in paths[word]] for top in words]
    for column, predicate in enumerate(predicates, _SENSE + 1):
        candidates = [word for word in words if word != predicate and sentence.tags[word] != "PUNCT"]
        if not candidates:
            continue
        spans = [[w] if subtrees[w][0] <= predicate <= subtrees[w][-1] else subtrees[w] for w in candidates]
        features = [_features(sentence, paths[w], paths[predicate], subtrees[w][0]) for w in candidates]
        starts, lengths = np.array([(span[0], span[-1] + 1 - span[0]) for span in spans]).T.copy()
        yield Proposition(features, starts, lengths, [rows[word].cells[column] for word in candidates])


def _features(sentence: Sentence, up: list[int], down: list[int], first: int) -> list[str]:
    """``up`` and ``down`` are the ancestors of the candidate and of the predicate; ``first`` begins its subtree."""
    word, predicate = sentence.rows[up[0]].cells, sentence.rows[down[0]].cells
    rising = [sentence.rows[step].cells[7] for step in up if step not in down]
    falling = [sentence.relations[step] for step in down if step not in up]
    distance = f"{min(len(rising), 3)} up {min(len(falling), 3)} down"
    if len(rising) > 2 or len(falling) > 2:
        return [distance]
    path, lemma, sense = f"{rising} {falling}", word[2].lower(), predicate[_SENSE]
    opening, side = sentence.words[first].lower(), up[0] < down[0]
    return [
        distance,
        path,
        f"{path} {side} {predicate[4]}",
        f"{path} {word[4]}",
        f"{path} {sense}",
        f"{path} {predicate[7]}",
        f"{path} opening {opening}",
        f"{distance} {side} {word[3]} {predicate[3]}",
        f"{distance} lemma {lemma}",
        f"{distance} {sense} {opening}",
    ]


def train_classifier(propositions: Sequence[Proposition]) -> Classifier:
    rows = [row for proposition in propositions for row in proposition.features]
    return Classifier(rows, [role for proposition in propositions for role in proposition.roles])


def instances(classifier: Classifier, propositions: Sequence[Proposition]) -> list[dict[str, Any]]:
    """The data of each predicate's model."""
    tables = classifier.scores([proposition.features for proposition in propositions])
    return [
        {"scores": scores, "starts": proposition.starts, "lengths": proposition.lengths}
        for scores, proposition in zip(tables, propositions, strict=True)
    ]
