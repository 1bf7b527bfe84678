"""Reading corpus files, with errors that name the file and the line."""

import sys
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

PathName = str | PathLike[str]


class CorpusError(ValueError):
    """A corpus file is missing or malformed."""


def located(path: PathName, pattern: str) -> Path:
    """``path`` itself, or, if it is a folder, its one file whose name matches ``pattern``."""
    if not Path(path).is_dir():
        return Path(path)
    found = sorted(Path(path).glob(pattern))
    if len(found) != 1:
        raise CorpusError(f"{path} must hold one file named {pattern}, but holds {len(found)}")
    return found[0]


def folder(path: PathName) -> Path:
    if not Path(path).is_dir():
        raise CorpusError(f"{path} is not a folder")
    return Path(path)


def read_text(path: PathName) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CorpusError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise CorpusError(f"{path} is not UTF-8 text (see byte {error.start}); save it as UTF-8") from None


def numbered_lines(path: PathName) -> Iterator[tuple[str, str]]:
    """Each line's place, for messages, and its text without the space around it."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        yield f"{path}, line {number}", line.strip()


def run(main: Callable[[], None]) -> None:
    """Run an example; a bad corpus ends it with a message and no traceback."""
    try:
        main()
    except CorpusError as error:
        sys.exit(f"error: {error}")
