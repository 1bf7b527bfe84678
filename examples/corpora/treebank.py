"""Dependency trees in CoNLL-U files."""

from typing import NamedTuple

import numpy as np

from examples.corpora.columns import Row, read_rows
from examples.corpora.files import CorpusError, PathName, folder, located


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]
    heads: np.ndarray  # 0 is the root, and words count from 1
    relations: list[str]  # without their subtypes: "nsubj:pass" is "nsubj"
    rows: list[Row]

    def ancestors(self, word: int) -> list[int]:
        """The word, its head, and so on up to the root's child. Here words count from 0."""
        path = [word]
        while self.heads[path[-1]] and len(path) <= len(self.heads):
            path.append(int(self.heads[path[-1]]) - 1)
        return path


def read_trees(path: PathName, part: str) -> list[Sentence]:
    """The sentences of the folder's "dev" or "test" file."""
    documents = read_rows(located(folder(path), f"*{part}.conllu"), 8)
    return [_sentence(rows) for document in documents for rows in document]


def _sentence(rows: list[Row]) -> Sentence:
    for place, cells in rows:
        if not cells[6].isdecimal() or int(cells[6]) > len(rows):
            raise CorpusError(f"{place}: the head must be a number from 0 to {len(rows)}, not {cells[6]!r}")
    words, tags, heads, relations = ([row.cells[column] for row in rows] for column in (1, 3, 6, 7))
    sentence = Sentence(words, tags, np.array(heads, int), [name.partition(":")[0] for name in relations], rows)
    for word, row in enumerate(rows):
        if len(sentence.ancestors(word)) > len(rows):
            raise CorpusError(f"{row.place}: the heads form a cycle")
    return sentence
