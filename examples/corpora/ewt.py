"""Part-of-speech tags in the Universal Dependencies English Web Treebank (Stanford UD English team, CC BY-SA 4.0)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import softcfn as sc
from examples.corpora.columns import read_documents
from examples.corpora.files import PathName, folder, located
from examples.corpora.hmm import Hmm, Tagged, shape

TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905


def read_sentences(path: PathName, part: str) -> list[Tagged]:
    """The sentences of the folder's "dev" or "test" file."""
    documents = read_documents(located(folder(path), f"*{part}.conllu"), 3, TAGS)
    return [sentence for document in documents for sentence in document]


def _kind(word: str) -> tuple[str, str]:
    return shape(word), word[-2:] if word.islower() else ""


def train_hmm(sentences: Sequence[Tagged]) -> Hmm:
    return Hmm(sentences, TAGS, _kind)


def cues(words: Sequence[str]) -> dict[str, np.ndarray]:
    """What the rules need to know: for each cue, one truth value per token."""
    return {"capital": np.array([word[0].isupper() for word in words])}


def add_rules(m: sc.Model, y: sc.Labels, cue: Mapping[str, Any], penalty: float = 1.0) -> None:
    """State every rule at one penalty; ``math.inf`` makes them hard."""
    verbs = y.isin(["VERB", "AUX"]).sum()
    m.soft(verbs >= 1, penalty, name="has a verb")
    m.soft(y.isin(["NOUN", "PROPN", "PRON"]).any(), penalty, name="has a noun or pronoun")
    m.soft((y == "SCONJ").any().implies(verbs >= 2), penalty, name="a subordinate clause means two verbs")
    m.soft((y == "PROPN").implies(cue["capital"]), penalty, name="a proper noun has a capital")


def sentence_model(words: Sequence[str], scores: Any, transitions: Any, penalty: float | None = 1.0) -> sc.Model:
    """The model of one sentence, whose variable is "tag". A penalty of None leaves the rules out."""
    m = sc.Model()
    y = m.labels(len(words), TAGS, name="tag")
    m.maximize(y.score(scores) + y.transition_score(transitions))
    if penalty is not None:
        add_rules(m, y, cues(words), penalty)
    return m
