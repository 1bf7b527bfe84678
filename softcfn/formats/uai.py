"""Reading the UAI competitions' format for Markov and Bayesian networks, and its evidence files."""

import re
from decimal import Decimal
from os import PathLike
from pathlib import Path

import numpy as np

from softcfn.formats.cost_functions import costs_and_rules
from softcfn.formats.source import FormatError, Source, extensions, load
from softcfn.formats.tables import LARGEST_DOMAIN, Dense, cell_counts, scope_fault
from softcfn.formats.tokens import Tokens
from softcfn.gates.kinds import TRUE, Floats, Ints, ranges
from softcfn.model.builder import Builder

_COMMENT = re.compile(rb"#[^\n]*")
_TINY, _TINY_EXPONENT = 1e-300, re.compile(rb"-0*(?:[3-9]\d\d|\d{4})")


def read_uai(source: Source, evidence: str | PathLike[str] | bool) -> Builder:
    """The model minimises the energy: minus the natural logarithm of the product of the factors."""
    tokens = Tokens(_without_comments(source), real=True)
    if tokens.word("MARKOV or BAYES").upper() not in (b"MARKOV", b"BAYES"):
        raise tokens.unexpected(0, "MARKOV or BAYES")
    count = tokens.integer("the number of variables", 0, source.most_variables())
    sizes = tokens.integers(count, "a domain size", 1, LARGEST_DOMAIN)
    factor_count = tokens.integer("the number of factors")
    firsts = _scope_starts(tokens, factor_count, count)
    arities, cells = tokens.values[firsts - 1], np.zeros(factor_count)
    groups = []
    for arity in np.bincount(arities).nonzero()[0]:
        factors = np.flatnonzero(arities == arity)
        scopes = tokens.checked(firsts[factors, None] + np.arange(arity), "a variable", 0, count - 1)
        if fault := scope_fault(scopes, sizes):
            raise tokens.error(firsts[factors[fault[0]]], fault[1])
        cells[factors] = cell_counts(sizes[scopes])
        groups.append((factors, scopes))

    tables_begin = tokens.cursor
    firsts = _table_starts(tokens, cells)
    energies = _energies(tokens, tables_begin)
    tokens.require_end(f"the tables of the {factor_count:,} factors that the header declares")

    parts = []
    for factors, scopes in groups:
        lengths = cells[factors].astype(np.int64)
        costs = energies[ranges(firsts[factors] - tables_begin, lengths)[1]]
        parts.append(Dense(factors, scopes, np.arange(len(factors)), np.append(0, np.cumsum(lengths)), costs))
    model = Builder()
    x = model.ints(count, 0, sizes - 1, "x")
    energy, allowed, _ = costs_and_rules(x, sizes, parts)
    model.minimize(energy.sum())
    if (allowed.wires != TRUE).any():
        model.hard(allowed, name="factor")
    if observed := _evidence_beside(source.path) if evidence is True else evidence:
        variables, values = _observations(Tokens(_without_comments(load(Path(observed)))), sizes)
        model.hard(x[variables] == values, name="evidence")
    return model


def _without_comments(source: Source) -> Source:
    return source._replace(data=_COMMENT.sub(b"", source.data)) if b"#" in source.data else source


def _energies(tokens: Tokens, first: int) -> Floats:
    """Minus the logarithm of each token from this one up to the cursor."""
    entries, data = tokens.reals[first : tokens.cursor], tokens.source.data
    if not (fine := (entries >= 0) & (entries < np.inf)).all():
        raise tokens.unexpected(first + int(fine.argmin()), "a finite number that is not negative")
    with np.errstate(divide="ignore"):
        energies = 0.0 - np.log(entries)
    # A double reads 1e-400 as 0, which would forbid.
    if entries.min(initial=1) < _TINY and (_TINY_EXPONENT.search(data) or b"0" * 200 in data):
        for place in np.flatnonzero(entries < _TINY).tolist():
            try:
                energies[place] = -Decimal(tokens.text(first + place).decode()).ln()
            except ArithmeticError:
                raise tokens.unexpected(first + place, "a number that is not negative") from None
    return energies


def _scope_starts(tokens: Tokens, factor_count: int, count: int) -> Ints:
    """Pass over the scopes. Returns the token of each one's first variable."""
    firsts, items, cursor, end = [], tokens.items, tokens.cursor, len(tokens)
    for _ in range(factor_count):
        if not (cursor < end and 0 <= (arity := items[cursor]) <= count and cursor + arity < end):
            tokens.cursor = cursor
            tokens.skip(tokens.integer("the size of a scope", 0, count), "a scope")  # raises
        firsts.append(cursor + 1)
        cursor += 1 + arity
    tokens.cursor = cursor
    return np.array(firsts, np.int64)


def _table_starts(tokens: Tokens, cells: Floats) -> Ints:
    """Pass over the tables, each of which follows its number of entries. Returns the token of each first entry."""
    heads = np.minimum(np.cumsum(np.append(tokens.cursor, cells + 1)), len(tokens) + 1).astype(np.int64)
    stated = tokens.values.take(heads[:-1], mode="clip")
    if (wrong := (stated != cells) | (heads[1:] > len(tokens))).any():
        factor = wrong.argmax()
        tokens.cursor, needed = int(heads[factor]), cells[factor]
        if (given := tokens.integer("the number of entries in a table")) != needed:
            raise tokens.unexpected(tokens.cursor - 1, f"{needed:,.0f}, the number of entries of factor {factor}")
        tokens.skip(given, "a table")  # raises
    tokens.cursor = int(heads[-1])
    return heads[:-1] + 1


def _evidence_beside(path: Path) -> Path | None:
    """The file named as this one with .evid added, in any case. Either may be compressed."""
    names = [path.name, path.stem] if extensions(path)[1] else [path.name]
    for name in names:
        if (exact := path.with_name(name + ".evid")).exists():
            return exact
    found = {}
    for file in path.parent.glob("*.[eE][vV][iI][dD]*"):
        plain = file.with_suffix("") if extensions(file)[1] else file
        if plain.suffix.lower() == ".evid" and plain.stem.casefold() in map(str.casefold, names):
            found[file] = plain.with_suffix("")
    # Where a.uai and A.uai are two networks, A.uai.evid belongs to the second only.
    files = [
        file
        for file, network in found.items()
        if network.name in names or not network.exists() or network.samefile(path)
    ]
    if len(files) > 1:
        raise FormatError(f"its evidence could be {' or '.join(sorted(map(str, files)))}; name the one to read")
    return files[0] if files else None


def _observations(tokens: Tokens, sizes: Ints) -> tuple[Ints, Ints]:
    """A count and that many pairs. The form of 2010 starts with a number of samples, which makes the length even."""
    if len(tokens) % 2 == 0 and len(tokens) and tokens.values[0] == 1:
        tokens.cursor = 1
    count = tokens.integer("the number of observed variables") if len(tokens) else 0
    pairs = tokens.skip(2 * count, "the evidence") + 2 * np.arange(count)
    tokens.require_end(f"{count:,} observations (evidence with several samples is not supported)")
    variables = tokens.checked(pairs, "a variable", 0, len(sizes) - 1)
    return variables, tokens.checked(pairs + 1, "a value of the variable", 0, sizes[variables] - 1)
