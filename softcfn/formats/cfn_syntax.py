"""The tokens of a .cfn file: JSON in which quotes, commas, colons and the kind of bracket are optional."""

import json
import re
from collections.abc import Iterator

from softcfn.formats.source import FormatError, Source, shown

_QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'
_WORD = re.compile(rf'{_QUOTED}|[^][{{}}\s,:"]++', re.ASCII)
_TOKEN = re.compile(rf"[\s,:]*+({_WORD.pattern}|.|$)", re.ASCII)
_FLAT = re.compile(rf'(?:[^][{{}}"]++|{_QUOTED})*+')
_COMMENT = re.compile(rf'({_QUOTED})|(?:#(?<![^][{{}}\s,:"]#)|//)[^\n]*', re.ASCII)
_OPENING, _CLOSING = ("{", "["), ("}", "]")


class Scanner:
    """Reads tokens in order. In a ``tagged`` file each field follows its name."""

    def __init__(self, source: Source) -> None:
        self.source, self.text, self.tagged = source, source.text(), False
        if "#" in self.text or "//" in self.text:
            self.text = _COMMENT.sub(r"\1", self.text)
        self.position = 0  # of the token taken last
        self._look(0)

    def _look(self, start: int) -> None:
        self._match: re.Match[str] = _TOKEN.match(self.text, start)  # type: ignore[assignment]
        self.ahead = self._match[1]  # the next token, as written; empty at the end

    def _take(self) -> None:
        self.position = self._match.start(1)
        self._look(self._match.end())

    def error(self, message: str, position: int | None = None) -> FormatError:
        before = self.text[: self.position if position is None else position].encode()
        return self.source._replace(data=self.text.encode()).error(len(before), message)

    def unexpected(self, what: str) -> FormatError:
        found = f"found {shown(self.ahead)}" if self.ahead else "the file ends here"
        return self.error(f"expected {what}, but {found}", self._match.start(1))

    def at_opening(self) -> bool:
        return self.ahead in _OPENING

    def at_closing(self) -> bool:
        return self.ahead in _CLOSING

    def at_number(self) -> bool:
        return self.ahead.lstrip('"')[:1] in tuple("0123456789+-.")

    def open(self, what: str) -> None:
        if self.ahead not in _OPENING:
            raise self.unexpected(f"a bracket that opens {what}")
        self._take()

    def close(self, what: str) -> None:
        if self.ahead not in _CLOSING:
            raise self.unexpected(f"the bracket that closes {what}")
        self._take()

    def word(self, what: str) -> str:
        token = self.ahead
        if token in ("", '"', "{", "[", "}", "]"):
            raise self.unexpected(what)
        self._take()
        return self._unquoted(token)

    def _unquoted(self, token: str) -> str:
        if "\\" not in token or token[0] != '"':
            return token.strip('"')
        try:
            return json.loads(token)
        except ValueError:
            raise self.error(f"{shown(token)} is not a valid JSON string") from None

    def has_tag(self, name: str) -> bool:
        """Pass over this name if it comes next."""
        if found := self.ahead.strip('"') == name:
            self._take()
        return found

    def tag(self, name: str) -> None:
        if self.tagged and name and not self.has_tag(name):
            raise self.unexpected(f"the field {name!r} (fields come in a fixed order)")

    def entries(self, what: str) -> Iterator[None]:
        """Step through a list in brackets."""
        self.open(what)
        while self.ahead and self.ahead not in _CLOSING:
            yield
        self.close(what)

    def words(self, what: str) -> list[str]:
        """A whole list of words at once. ``error_in_list`` then points at one of them."""
        self.open(what)
        self._list = span = _FLAT.match(self.text, self.position + 1).span()  # type: ignore[union-attr]
        body = self.text[span[0] : span[1]]
        self._look(span[1])
        self.close(what)
        if '"' in body or not body.isascii():
            return [self._unquoted(token) for token in _WORD.findall(body)]
        return body.replace(",", " ").replace(":", " ").split()

    def error_in_list(self, index: int, message: str) -> FormatError:
        matches = list(_WORD.finditer(self.text, *self._list))
        return self.error(message, matches[index].start() if index < len(matches) else None)
