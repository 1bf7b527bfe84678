"""The bytes of a file, unpacked, and errors that point at their line."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from softcfn._support.errors import ModelError

LARGEST_FILE = 2**30
FREE_EXPANSION, LARGEST_RATIO = 2**26, 50  # a packed file may give this much, plus so many bytes per byte
PACKERS: dict[str, Any] = {".gz": gzip, ".xz": lzma, ".bz2": bz2}
SPARE_VARIABLES = 2**22
_PIECE = 2**20


class FormatError(ModelError):
    """A file is not valid in its format, or a model does not fit the format that it is to be written in."""

    line: int | None = None


class Source(NamedTuple):
    """A file's text as bytes, with ``\\n`` for every line end."""

    path: Path
    data: bytes

    def error(self, position: int, message: str) -> FormatError:
        """An error on the line of this byte; past the end, on the last line that has text."""
        if position >= len(self.data):
            position = len(self.data.rstrip())
        line = self.data.count(b"\n", 0, position) + 1
        error = FormatError(f"{self.path}, line {line}: {message}")
        error.line = line
        return error

    def most_variables(self) -> int:
        """A few bytes must not claim much memory, but a file may leave some variables unused."""
        return SPARE_VARIABLES + len(self.data)

    def text(self) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            raise self.error(error.start, "this is not UTF-8 text; save the file as UTF-8") from None


def extensions(path: Path) -> tuple[str, str]:
    """The extension of the format, and that of the compression or an empty text."""
    last = path.suffix.lower()
    return (Path(path.stem).suffix.lower(), last) if last in PACKERS else (last, "")


def load(path: Path) -> Source:
    if path.stat().st_size > LARGEST_FILE:
        raise _too_large(path)
    packing = extensions(path)[1]
    data = (_unpacked(path, packing) if packing else path.read_bytes()).removeprefix(codecs.BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    source = Source(path, data)
    if (null := data.find(b"\0")) >= 0:
        raise source.error(
            null, "this is not UTF-8 text; save the file as UTF-8, or add .gz or .xz to its name if it is compressed"
        )
    return source


def _too_large(path: Path) -> FormatError:
    return FormatError(f"{path} is larger than the limit of {LARGEST_FILE >> 30} GiB of text")


def _pieces(path: Path, packing: str) -> Iterator[tuple[bytes, int]]:
    """The unpacked file in pieces, each with how far the whole has outgrown the usual ratio."""
    with path.open("rb") as raw, PACKERS[packing].open(raw) as file:
        try:
            while piece := file.read(_PIECE):
                if file.tell() > LARGEST_FILE:
                    raise _too_large(path)
                yield piece, file.tell() - LARGEST_RATIO * raw.tell()
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise FormatError(f"{path} cannot be unpacked: {error}") from None


def _unpacked(path: Path, packing: str) -> bytes:
    """A file that expands suspiciously is measured first, and kept only on a second reading."""
    kept: list[bytes] | None = []
    for piece, excess in _pieces(path, packing):
        if excess > FREE_EXPANSION:
            raise FormatError(
                f"{path} expands past the limit of {FREE_EXPANSION >> 20} MiB plus {LARGEST_RATIO} times its "
                "compressed size; if you trust it, unpack it first"
            )
        if excess > 4 * _PIECE:
            kept = None
        elif kept is not None:
            kept.append(piece)
    return b"".join([piece for piece, _ in _pieces(path, packing)] if kept is None else kept)


def _packed(file: BinaryIO, extension: str) -> AbstractContextManager[BinaryIO]:
    """What compresses into an open file. Equal text gives equal bytes, so gzip records no name and no time."""
    if extension == ".gz":
        return gzip.GzipFile("", "wb", 6, file, mtime=0)  # type: ignore[return-value]
    return PACKERS[extension].open(file, "wb") if extension else nullcontext(file)


def write_whole(path: Path, pieces: Iterable[str], variable_count: int) -> None:
    """Replace the file by this text, unless the limits of reading would then refuse it."""
    from ilp.files import atomic_write

    packing = extensions(path)[1]
    with atomic_write(path) as plain:
        with _packed(plain, packing) as file:
            size = sum(file.write(piece.encode()) for piece in pieces)
            size += file.write(b"\n" * (variable_count - SPARE_VARIABLES - size))  # see Source.most_variables
        if size > LARGEST_FILE:
            raise _too_large(path)
        if packing and size > FREE_EXPANSION and not path.is_fifo():
            plain.flush()
            if any(excess > FREE_EXPANSION for _, excess in _pieces(Path(plain.name), packing)):
                raise FormatError(f"{path} would expand past the limit of reading; leave out {packing}")


def shown(token: bytes | str) -> str:
    """A token for a message."""
    text = token if isinstance(token, str) else token[:200].decode(errors="replace")
    return repr(text if len(text) <= 40 else text[:40] + "...")
