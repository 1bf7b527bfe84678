"""Entities and the relations between them in news sentences, labelled by Dan Roth and Wen-tau Yih (CoNLL 2004).

As in their paper, the entities' boundaries are given. Their types and their relations are to be found.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

import softcfn as sc
from examples.corpora.files import CorpusError, PathName, folder, located, read_text
from examples.corpora.hmm import shape

TYPES = ["Peop", "Org", "Loc", "Other"]
SIGNATURES = {
    "Work_For": ("Peop", "Org"),
    "Kill": ("Peop", "Peop"),
    "OrgBased_In": ("Org", "Loc"),
    "Live_In": ("Peop", "Loc"),
    "Located_In": ("Loc", "Loc"),
}
RELATIONS = ["None", *SIGNATURES]


class Sentence(NamedTuple):
    words: list[str]
    spans: list[tuple[int, int]]  # the start and stop of each entity
    types: list[str]
    relations: list[str]  # one for each of pairs(len(spans))


def pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The head and the tail of each ordered pair of distinct entities."""
    heads, tails = np.nonzero(~np.eye(count, dtype=bool))
    return heads, tails


def read_sentences(path: PathName, part: str) -> list[Sentence]:
    """The sentences with two or more entities in the folder's "train", "dev" or "test" file."""
    path = located(folder(path), f"*{part}.json")
    try:
        records = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise CorpusError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(records, list):
        raise CorpusError(f"{path} must hold a list of sentences")
    sentences = [_sentence(f"{path}, sentence {number}", record) for number, record in enumerate(records, 1)]
    if not any(sentence.relations for sentence in sentences):
        raise CorpusError(f"{path} holds no sentence with two entities")
    return [sentence for sentence in sentences if sentence.relations]


def _sentence(place: str, record: Any) -> Sentence:
    match record:
        case {"tokens": [*words], "tags": [*tags], "relations": [*links]} if len(words) == len(tags):
            if not all(isinstance(text, str) for text in words + tags):
                raise CorpusError(f"{place}: tokens and tags must be text")
        case _:
            raise CorpusError(f'{place}: expected the lists "tokens", "tags" (one per token) and "relations"')
    for tag in tags:
        if not re.fullmatch(f"O|[BILU]-({'|'.join(TYPES)})", tag):
            raise CorpusError(f"{place}: unknown tag {tag!r}")
    marks = "".join(tag[0] for tag in tags)
    spans = [found.span() for found in re.finditer("U|BI*L", marks)]
    if not re.fullmatch("(O|U|BI*L)*", marks) or any(len({tag[2:] for tag in tags[a:b]}) > 1 for a, b in spans):
        raise CorpusError(f"{place}: the tags are not a valid BILOU sequence")
    relations = dict.fromkeys(zip(*pairs(len(spans)), strict=True), "None")
    for link in links:
        match link:
            case {"head": int(head), "tail": int(tail), "type": str(name)} if (
                head,
                tail,
            ) in relations and name in SIGNATURES:
                relations[head, tail] = name
            case _:
                raise CorpusError(f"{place}: {link} is not one of {list(SIGNATURES)} between two of its entities")
    return Sentence(words, spans, [tags[start][2:] for start, _ in spans], list(relations.values()))


def _entity_features(words: list[str], start: int, stop: int) -> list[str]:
    padded = ["", *map(str.lower, words), ""]
    features = [f"before {padded[start]}", f"after {padded[stop + 1]}", f"last {padded[stop]}", f"size {stop - start}"]
    for word in words[start:stop]:
        features += [f"word {word.lower()}", f"shape {shape(word)}", f"end {word[-3:]}"]
    return features


def _features(sentence: Sentence) -> tuple[list[list[str]], list[list[str]]]:
    """The features of each entity and of each pair."""
    words, spans = sentence.words, sentence.spans
    entities, links = [_entity_features(words, *span) for span in spans], []
    for head, tail in zip(*pairs(len(spans)), strict=True):
        between = words[spans[min(head, tail)][1] : spans[max(head, tail)][0]]
        features = [f"entities {abs(head - tail)}", f"words {len(between).bit_length()}", f"all {between[:4]}"]
        features += [f"between {word.lower()}" for word in between]
        features += [f"head {feature}" for feature in entities[head]] + [
            f"tail {feature}" for feature in entities[tail]
        ]
        links.append([f"{head < tail} {feature}" for feature in features])
    return entities, links


class _Classifier:
    def __init__(self, rows: list[list[str]], gold: list[str], labels: list[str]) -> None:
        if missing := set(labels) - set(gold):
            raise CorpusError(f"the training sentences have no example of {', '.join(sorted(missing))}")
        self._columns = DictVectorizer()
        matrix = self._columns.fit_transform(dict.fromkeys(row, 1) for row in rows)
        self._regression = LogisticRegression(solver="newton-cg", tol=1e-3)
        weights = np.full(len(gold), 3)  # a third of the default regularisation, in every version of scikit-learn
        self._regression.fit(matrix, [labels.index(label) for label in gold], sample_weight=weights)

    def scores(self, rows: list[list[str]]) -> np.ndarray:
        return self._regression.predict_log_proba(self._columns.transform(dict.fromkeys(row, 1) for row in rows))


class Classifiers:
    """Two independent logistic regressions: one for entity types, one for relations."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        entities, links = (
            [row for rows in part for row in rows] for part in zip(*map(_features, sentences), strict=True)
        )
        self._types = _Classifier(entities, [label for sentence in sentences for label in sentence.types], TYPES)
        self._relations = _Classifier(
            links, [label for sentence in sentences for label in sentence.relations], RELATIONS
        )

    def scores(self, sentence: Sentence) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities: a row over TYPES for each entity, and a row over RELATIONS for each pair."""
        entities, links = _features(sentence)
        return self._types.scores(entities), self._relations.scores(links)


def state_sentence(m: sc.Model, type_scores: np.ndarray, relation_scores: np.ndarray, penalty: float | None) -> None:
    """State one sentence, whose variables are "type" and "relation". This is a function for ``sc.compile``.

    Every rule has the same penalty: ``math.inf`` makes them hard, and None leaves them out.
    """
    heads, tails = pairs(len(type_scores))
    entity, relation = m.labels(len(type_scores), TYPES, name="type"), m.labels(len(heads), RELATIONS, name="relation")
    m.maximize(entity.score(type_scores) + relation.score(relation_scores))
    if penalty is None:
        return
    for name, (head, tail) in SIGNATURES.items():
        fits = (entity[heads] == head) & (entity[tails] == tail)
        m.soft((relation == name).implies(fits), penalty, name=f"{name} joins {head} to {tail}")
    related, forward = relation != "None", np.flatnonzero(heads < tails)
    backward = np.lexsort((heads, tails))[forward]
    m.soft(~(related[forward] & related[backward]), penalty, name="a relation runs one way")
    m.soft(related.any(), penalty, name="has a relation")  # this corpus keeps only sentences that do


def joint_model(type_scores: np.ndarray, relation_scores: np.ndarray, penalty: float | None = 1.0) -> sc.Model:
    state_sentence(m := sc.Model(), type_scores, relation_scores, penalty)
    return m
