"""Scores for the labelled arcs of dependency trees. The classifiers see the corpus's own part-of-speech tags."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from examples.corpora.classifier import Classifier
from examples.corpora.treebank import Sentence


def _features(sentence: Sentence) -> list[list[str]]:
    """One list for each word and each head that it could have."""
    words, tags, rows = ["", *map(str.lower, sentence.words)], ["ROOT", *sentence.tags, "END"], []
    for child in range(1, len(words)):
        for head in range(len(words)):
            arc = f"{tags[head]} {tags[child]} {head < child}"
            features = [
                f"{tags[child]} {head < child} {head == 0}",
                f"{arc} length {abs(head - child).bit_length()}",
                f"{arc} head {words[head]}",
                f"{arc} child {words[child]}",
            ]
            features += [f"{arc} {step} beside head {tags[head + step]}" for step in (-1, 1)]
            features += [f"{arc} {step} beside child {tags[child + step]}" for step in (-1, 1)]
            features += [f"{arc} over {tag}" for tag in sorted(set(tags[min(head, child) + 1 : max(head, child)]))]
            rows.append(features)
    return rows


class ArcScorer:
    """One classifier says whether an arc is in the tree, and another which relation it would have."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        rows = [row for sentence in sentences for row in _features(sentence)]
        is_arc = np.concatenate([np.eye(len(own.heads) + 1, dtype=bool)[own.heads].ravel() for own in sentences])
        self._arcs = Classifier(rows, np.where(is_arc, "yes", "no").tolist())
        relations = [relation for sentence in sentences for relation in sentence.relations]
        self._relations = Classifier([rows[place] for place in np.flatnonzero(is_arc)], relations)
        self.relations = self._relations.labels

    def scores(self, sentence: Sentence) -> np.ndarray:
        """Log-probabilities by word, head and relation."""
        rows, shape = _features(sentence), (len(sentence.words), len(sentence.words) + 1, -1)
        (arcs,), (relations,) = self._arcs.scores([rows]), self._relations.scores([rows])
        odds = (arcs[:, 1] - arcs[:, 0]).reshape(shape)
        return log_softmax(odds, axis=1) + relations.reshape(shape)
