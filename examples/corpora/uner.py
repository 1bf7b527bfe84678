"""Named entities in the English Web Treebank, from Universal NER (Mayhew et al., NAACL 2024; CC BY-SA 4.0)."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from examples.corpora.columns import read_documents
from examples.corpora.files import CorpusError, PathName, folder, located
from examples.corpora.hmm import Tagged

TYPES = ["PER", "ORG", "LOC"]
TAGS = ["O", *(f"{part}-{name}" for name in TYPES for part in "BI")]
BERT = "dslim/bert-base-NER"
_BATCH = 32


def read_part(path: PathName, part: str) -> list[list[Tagged]]:
    """The documents of the folder's "dev" or "test" file, each a list of sentences."""
    return read_documents(located(folder(path), f"*{part}.iob2"), 2, TAGS)


def entities(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Each entity's first token, last token and type. As in CoNLL's scorer, a stray I- tag starts an entity."""
    found: list[tuple[int, int, str]] = []
    for place, tag in enumerate(tags):
        if tag[0] == "I" and found and found[-1][1:] == (place - 1, tag[2:]):
            found[-1] = (found[-1][0], place, tag[2:])
        elif tag != "O":
            found.append((place, place, tag[2:]))
    return set(found)


def bert_scores(documents: Sequence[Sequence[Tagged]], cache: Path | None = None) -> list[np.ndarray]:
    """For each document, a row of log-probabilities over TAGS per word. ``cache`` is a folder to keep them in."""
    sentences = [sentence.words for document in documents for sentence in document]
    kept = cache and cache / f"{hashlib.sha256(repr((BERT, TAGS, sentences)).encode()).hexdigest()[:16]}.npy"
    if kept and kept.exists():
        scores = np.load(kept)
    else:
        scores = _run_bert(sentences)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.save(kept.with_suffix(".part.npy"), scores)
            kept.with_suffix(".part.npy").replace(kept)
    sizes = [sum(len(sentence.words) for sentence in document) for document in documents]
    return np.split(scores, np.cumsum(sizes)[:-1])


def _run_bert(sentences: list[list[str]]) -> np.ndarray:
    try:
        import torch
        from transformers import AutoModelForTokenClassification, AutoTokenizer
    except ImportError:
        raise CorpusError("scoring with BERT needs two more packages: pip install torch transformers") from None
    tokenizer, bert = AutoTokenizer.from_pretrained(BERT), AutoModelForTokenClassification.from_pretrained(BERT)
    # The corpus has no MISC type, so that probability goes to O.
    merge = np.eye(len(TAGS))[[TAGS.index(t) if t in TAGS else 0 for _, t in sorted(bert.config.id2label.items())]]
    rows = [np.full((len(words), len(TAGS)), 1 / len(TAGS)) for words in sentences]
    order = sorted(range(len(sentences)), key=lambda number: len(tokenizer.tokenize(" ".join(sentences[number]))))
    for start in tqdm(range(0, len(order), _BATCH), desc="BERT", leave=False):
        batch = order[start : start + _BATCH]
        words = [sentences[number] for number in batch]
        pieces = tokenizer(words, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            probabilities = bert(**pieces).logits.double().softmax(-1).numpy() @ merge
        for row, number in enumerate(batch):
            for piece, word in reversed(list(enumerate(pieces.word_ids(row)))):  # a word's first piece speaks for it
                if word is not None:
                    rows[number][word] = probabilities[row, piece]
    return np.log(np.concatenate(rows))
