"""Files with one token a line in tab-separated columns, such as CoNLL-U and IOB2."""

import re
from collections.abc import Collection
from typing import NamedTuple

from examples.corpora.files import CorpusError, PathName, numbered_lines
from examples.corpora.hmm import Tagged


class Row(NamedTuple):
    place: str  # for messages
    cells: list[str]  # a number, a word, and the rest


def read_rows(path: PathName, columns: int) -> list[list[list[Row]]]:
    """The rows of each sentence of each document, each with at least so many columns."""
    documents: list[list[list[Row]]] = [[]]
    count = 0  # words of the current sentence
    for place, line in numbered_lines(path):
        cells = [cell.strip() for cell in line.split("\t")]
        if not line:
            count = 0
        elif re.match(r"#\s*newdoc\b", line):
            documents.append([])
            count = 0
        elif not line.startswith("#") and not re.fullmatch(r"\d+[-.]\d+", cells[0]):  # contractions and elided words
            if len(cells) < columns or not cells[1]:
                raise CorpusError(f"{place}: expected a number, a word and a tag in {columns} tab-separated columns")
            if cells[0] not in ("1", str(count + 1)):
                raise CorpusError(f"{place}: expected word number {count + 1}, not {cells[0]!r}")
            count = int(cells[0])
            if count == 1:
                documents[-1].append([])
            documents[-1][-1].append(Row(place, cells))
    if not any(documents):
        raise CorpusError(f"{path} holds no sentences")
    return [document for document in documents if document]


def read_documents(path: PathName, column: int, tags: Collection[str]) -> list[list[Tagged]]:
    """The sentences of each document. ``column``, counted from 0, has the tag."""

    def tagged(rows: list[Row]) -> Tagged:
        for place, cells in rows:
            if cells[column] not in tags:
                raise CorpusError(f"{place}: unknown tag {cells[column]!r}; the tags are {', '.join(tags)}")
        return Tagged([row.cells[1] for row in rows], [row.cells[column] for row in rows])

    return [[tagged(rows) for rows in document] for document in read_rows(path, column + 1)]
