"""Files with one token a line in tab-separated columns, such as CoNLL-U and IOB2."""

import re
from collections.abc import Collection

from examples.corpora.files import CorpusError, PathName, numbered_lines
from examples.corpora.hmm import Tagged


def read_documents(path: PathName, column: int, tags: Collection[str]) -> list[list[Tagged]]:
    """The sentences of each document. The first columns hold a number and a word; ``column``, from 0, has the tag."""
    documents: list[list[Tagged]] = [[]]
    count = 0  # words of the current sentence
    for place, line in numbered_lines(path):
        cells = [cell.strip() for cell in line.split("\t")]
        if not line:
            count = 0
        elif re.match(r"#\s*newdoc\b", line):
            documents.append([])
            count = 0
        elif not line.startswith("#") and not re.fullmatch(r"\d+[-.]\d+", cells[0]):  # contractions and elided words
            if len(cells) <= column or not cells[1]:
                raise CorpusError(f"{place}: expected a number, a word and a tag in {column + 1} tab-separated columns")
            if cells[0] not in ("1", str(count + 1)):
                raise CorpusError(f"{place}: expected word number {count + 1}, not {cells[0]!r}")
            if cells[column] not in tags:
                raise CorpusError(f"{place}: unknown tag {cells[column]!r}; the tags are {', '.join(tags)}")
            count = int(cells[0])
            if count == 1:
                documents[-1].append(Tagged([], []))
            documents[-1][-1].words.append(cells[1])
            documents[-1][-1].tags.append(cells[column])
    if not any(documents):
        raise CorpusError(f"{path} holds no sentences")
    return [document for document in documents if document]
