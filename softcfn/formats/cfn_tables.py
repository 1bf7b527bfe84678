"""The cost tables of a .cfn file. They are parsed last, all those of one arity and form together."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softcfn.formats.cfn_declarations import Declarations, position_of, unknown
from softcfn.formats.cfn_syntax import Span
from softcfn.formats.cost_functions import Part
from softcfn.formats.numerals import reals
from softcfn.formats.source import shown
from softcfn.formats.tables import Dense, Listings, cell_counts, cell_numbers, scope_fault
from softcfn.formats.tokens import Tokens
from softcfn.gates.kinds import EXACT, Floats, Ints
from softcfn.gates.tape import MAX_ENTRIES

_FEWEST_IN_BULK, _PIECE = 400, 120_000  # characters
_NUMERIC = b"0123456789+-.eEinf \t\n"
_PLAIN = bytes(byte if byte in _NUMERIC else ord(" ") if byte in b",:" else 0 for byte in range(256))


class Use(NamedTuple):
    """A function that has a table."""

    function: int
    scope: list[int]
    position: int
    default: float | None  # None for a full table
    table: Span | str  # or the name of the function that has it


class _Rows(NamedTuple):
    """Of some tables: how many costs each has; those costs; and their tuples, unless the tables are full."""

    counts: Ints
    costs: Floats
    tuples: Ints


def stored(declared: Declarations, uses: list[Use], names: list[str | None]) -> Iterator[Part]:
    groups: dict[tuple[int, bool], list[tuple[Use, Use]]] = {}
    for pair in zip(uses, _owners(declared, uses, names), strict=True):
        groups.setdefault((len(pair[0].scope), pair[1].default is None), []).append(pair)
    for (_, full), group in groups.items():
        users, owners = zip(*group, strict=True)
        functions, scopes = np.array([use.function for use in users]), np.array([use.scope for use in users], np.int64)
        if fault := scope_fault(scopes, declared.sizes):
            raise declared.scanner.error(fault[1], users[fault[0]].position)
        owning = np.array([use.function for use in owners])
        is_owner = owning == functions
        heads = functions, scopes, functions[is_owner].searchsorted(owning)
        tables, shapes = [use for use, owner in group if use is owner], declared.sizes[scopes[is_owner]]
        counts, costs, tuples = map(np.concatenate, zip(*_pieces(declared, tables, shapes), strict=True))
        if full:
            yield Dense(*heads, np.append(0, counts.cumsum()), costs)
        else:
            defaults = declared.minimised(np.array([use.default for use in tables]))
            yield from Listings(*heads, shapes, defaults, counts, tuples, costs).stored()


def _pieces(declared: Declarations, tables: list[Use], shapes: Ints) -> Iterator[_Rows]:
    """A block of text at a time, since fresh memory costs as much as parsing."""
    first, size = 0, 0
    for stop, use in enumerate(tables, 1):
        size += use.table[1] - use.table[0]  # type: ignore[operator]
        if size > _PIECE or stop == len(tables):
            piece = tables[first:stop]
            rows = _in_bulk(declared, piece, shapes[first:stop]) if size >= _FEWEST_IN_BULK else None
            rows = rows or _one_by_one(declared, piece)
            yield rows._replace(costs=declared.minimised(rows.costs))
            first, size = stop, 0


def _owners(declared: Declarations, uses: list[Use], names: list[str | None]) -> list[Use]:
    """For each use, the one that has its table: itself, or the next function of the name that it gives."""
    owners, sizes = uses.copy(), declared.size_list
    named = {names[use.function]: use for use in uses if not isinstance(use.table, str)}
    for place in reversed(range(len(uses)) if len(named) < len(uses) else ()):
        function, scope, position, _, table = uses[place]
        if not isinstance(table, str):
            named[names[function]] = uses[place]
        elif table not in named:
            raise declared.scanner.error(f"no function named {shown(table)} has a table to share", position)
        elif [sizes[variable] for variable in named[table].scope] != [sizes[variable] for variable in scope]:
            raise declared.scanner.error(
                f"the domain sizes of this scope differ from those of {shown(table)}", position
            )
        else:
            owners[place] = named[table]
    return owners


def _in_bulk(declared: Declarations, tables: list[Use], shapes: Ints) -> _Rows | None:
    """None unless the tables hold only numbers, and have no fault and no tuple twice."""
    scanner, full = declared.scanner, tables[0].default is None
    bodies = [scanner.text[slice(*use.table)] for use in tables]
    ends = np.cumsum([len(body) + 1 for body in bodies])
    text = " ".join(bodies).encode()
    text = (text.replace(b'"inf"', b" inf ") if b'"' in text else text).translate(_PLAIN)
    if b"\0" in text:
        return None
    tokens = Tokens(scanner.source._replace(data=text), real=True)
    width, cells = 1 if full else shapes.shape[1] + 1, cell_counts(shapes)
    counts, left_over = np.divmod(np.diff(tokens.starts.searchsorted(ends.astype(np.int32)), prepend=0), width)
    costs = tokens.reals[width - 1 :: width]
    if left_over.any() or not declared.is_cost(costs).all() or (full and (counts != cells).any()):
        return None
    tuples = tokens.values.reshape(-1, width)[:, :-1]
    if not full:
        if cells.sum() >= EXACT or ((tuples < 0) | (tuples >= shapes.repeat(counts, 0))).any():
            return None
        places = np.sort(cell_numbers((cells.cumsum() - cells).astype(np.int64), shapes, counts, tuples))
        if (places[1:] == places[:-1]).any():
            return None
    return _Rows(counts, costs, tuples)


def _one_by_one(declared: Declarations, tables: list[Use]) -> _Rows:
    costs, tuples = zip(*(_table(declared, use) for use in tables), strict=True)
    return _Rows(np.array(list(map(len, costs))), np.concatenate(costs), np.concatenate(tuples))


def _table(declared: Declarations, use: Use) -> tuple[Floats, Ints]:
    scanner, span, shape = declared.scanner, use.table, [declared.size_list[variable] for variable in use.scope]
    assert not isinstance(span, str)
    words, width = scanner.words(span), 1 if use.default is None else len(shape) + 1
    if use.default is None and len(words) != math.prod(shape):
        needed = f"{math.prod(shape):,}" if math.prod(shape) <= MAX_ENTRIES else f"over {MAX_ENTRIES:,}"
        raise scanner.error(f"this table has {len(words):,} costs, but its scope needs {needed}", span[1])
    if len(words) % width:
        raise scanner.error(f"this table has {len(words):,} entries, but each of its tuples takes {width}", span[1])
    costs = reals([word.encode(errors="replace") for word in words[width - 1 :: width]])
    if not (fine := declared.is_cost(costs)).all():
        index = (int(fine.argmin()) + 1) * width - 1
        raise scanner.error_in_list(span, index, f"expected a cost, but found {shown(words[index])}")
    tuples = np.empty((len(costs), width - 1), np.int64)
    if use.default is None:
        return costs, tuples
    for axis, (variable, size) in enumerate(zip(use.scope, shape, strict=True)):
        column = words[axis::width]
        known = {word: position_of(word, declared.value_indices[variable], size) for word in dict.fromkeys(column)}
        if -1 in known.values():
            word = min(known, key=known.__getitem__)
            index = column.index(word) * width + axis
            raise scanner.error_in_list(span, index, unknown(word, "a value of its variable", size))
        tuples[:, axis] = [known[word] for word in column]
    seen: dict[tuple[int, ...], float] = {}
    for row, (values, cost) in enumerate(zip(map(tuple, tuples.tolist()), costs.tolist(), strict=True)):
        if seen.setdefault(values, cost) != cost:
            raise scanner.error_in_list(span, row * width, "this tuple was listed before with another cost")
    return costs, tuples
