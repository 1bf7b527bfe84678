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
_NUMBER_STARTS = tuple("0123456789+-.")


def _tag(name: str) -> str:
    return rf'(?:"{name}:?"|{name}(?![^][{{}}\s,:"]))'


_GAP = r"[\s,:]*+"
_TABLE_HEAD = re.compile(
    rf"{_GAP}({_WORD.pattern})?+{_GAP}[{{\[]"
    rf"{_GAP}{_tag('scope')}{_GAP}[{{\[]({_FLAT.pattern})[]}}]"
    rf"(?:{_GAP}{_tag('defaultcost')}{_GAP}({_WORD.pattern}))?+"
    rf"{_GAP}{_tag('costs')}{_GAP}(?:[{{\[]|(?(3)(?!)|({_WORD.pattern})))",
    re.ASCII,
)
_FUNCTION_END = re.compile(rf"{_GAP}[]}}]", re.ASCII)
_LIST_AND_FUNCTION_END = re.compile("[]}]" + _FUNCTION_END.pattern, re.ASCII)
_SEARCHED = 2**16  # characters

Span = tuple[int, int]


class Scanner:
    """Reads tokens in order. In a ``tagged`` file each field follows its name."""

    def __init__(self, source: Source) -> None:
        self.source, self.text, self.tagged = source, source.text(), False
        if "#" in self.text or "/" in self.text:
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
        return self.ahead.lstrip('"')[:1] in _NUMBER_STARTS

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
        return self.unquoted(token)

    def key(self, what: str) -> str:
        """A name that precedes its value. If no colon follows it, one at its end is taken for that colon."""
        name = self.word(what)
        return name if ":" in self.text[self._match.start() : self._match.start(1)] else name.removesuffix(":")

    def unquoted(self, token: str, position: int | None = None) -> str:
        if "\\" not in token or token[0] != '"':
            return token.strip('"')
        try:
            return json.loads(token)
        except ValueError:
            raise self.error(f"{shown(token)} is not a valid JSON string", position) from None

    def at_tag(self, name: str) -> bool:
        """toulbar2's tutorials also put the colon within the quotes."""
        return self.ahead.strip('":') == name

    def has_tag(self, name: str) -> bool:
        """Pass over this name if it comes next."""
        if found := self.at_tag(name):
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

    def table_functions(self) -> Iterator[tuple[re.Match[str], Span | None]]:
        """Pass over the next functions that have tags and a table, many times faster than token by token.

        Yields a match of the name, the scope's list, the default cost and a shared table's name; and the list of costs.
        """
        text, start = self.text, self._match.start()
        while self.tagged and (head := _TABLE_HEAD.match(text, start)):
            costs = None if head[4] else self._list_from(head.end())
            end = _LIST_AND_FUNCTION_END.match(text, costs[1]) if costs else _FUNCTION_END.match(text, head.end())
            if not end:
                break
            yield head, costs
            start = end.end()
        self._look(start)

    def _list_from(self, start: int) -> Span:
        """Up to the next bracket outside quotes. Searching for single characters is far quicker than a pattern."""
        end = self.text.find("]", start, start + _SEARCHED)
        if end < 0 or '"' in (body := self.text[start:end]) or "}" in body or "[" in body or "{" in body:
            return _FLAT.match(self.text, start).span()  # type: ignore[union-attr]
        return start, end

    def span(self, what: str) -> Span:
        """Pass over a list of words. Returns where the words are."""
        self.open(what)
        span = self._list_from(self.position + 1)
        self._look(span[1])
        self.close(what)
        return span

    def words(self, span: Span) -> list[str]:
        body = self.text[span[0] : span[1]]
        if "\\" in body:
            return [self.unquoted(token, span[1]) for token in _WORD.findall(body)]
        if '"' in body or not body.isascii():
            return [token.strip('"') for token in _WORD.findall(body)]
        return body.replace(",", " ").replace(":", " ").split()

    def error_in_list(self, span: Span, index: int, message: str) -> FormatError:
        matches = list(_WORD.finditer(self.text, *span))
        return self.error(message, matches[index].start() if index < len(matches) else span[1])
