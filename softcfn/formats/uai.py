"""Reading the UAI competitions' format for Markov and Bayesian networks, and its evidence files."""

from pathlib import Path

import numpy as np

from softcfn.formats.cost_functions import costs_and_rules
from softcfn.formats.source import Source, extensions, load
from softcfn.formats.tables import LARGEST_DOMAIN, Dense, cell_counts, scope_fault
from softcfn.formats.tokens import Tokens
from softcfn.gates.kinds import TRUE, Floats, Ints, ranges
from softcfn.inference.model import Model


def read_uai(source: Source, evidence: Path | None) -> Model:
    """The model minimises the energy: minus the natural logarithm of the product of the factors."""
    tokens = Tokens(source, real=True)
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
    entries = tokens.reals[tables_begin : tokens.cursor]
    for place in np.flatnonzero(~((entries >= 0) & (entries < np.inf)))[:1]:
        raise tokens.unexpected(tables_begin + place, "a finite number that is not negative")
    tokens.require_end(f"the tables of the {factor_count:,} factors that the header declares")
    with np.errstate(divide="ignore"):
        energies = 0.0 - np.log(entries)

    parts = []
    for factors, scopes in groups:
        lengths = cells[factors].astype(np.int64)
        costs = energies[ranges(firsts[factors] - tables_begin, lengths)[1]]
        parts.append(Dense(factors, scopes, np.arange(len(factors)), np.append(0, np.cumsum(lengths)), costs))
    model = Model()
    x = model.ints(count, 0, sizes - 1, "x")
    energy, allowed, _ = costs_and_rules(x, sizes, parts)
    model.minimize(energy.sum())
    if (allowed.wires != TRUE).any():
        model.hard(allowed, name="factor")
    if evidence is not None:
        variables, values = _observations(Tokens(load(evidence)), sizes)
        model.hard(x[variables] == values, name="evidence")
    return model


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
    for factor in np.flatnonzero((stated != cells) | (heads[1:] > len(tokens)))[:1]:
        tokens.cursor, needed = int(heads[factor]), cells[factor]
        if (given := tokens.integer("the number of entries in a table")) != needed:
            raise tokens.unexpected(tokens.cursor - 1, f"{needed:,.0f}, the number of entries of factor {factor}")
        tokens.skip(given, "a table")  # raises
    tokens.cursor = int(heads[-1])
    return heads[:-1] + 1


def evidence_beside(path: Path) -> Path | None:
    """The file named as this one with .evid added, before or after the extension of its compression."""
    names = [path.name, path.stem] if extensions(path)[1] else [path.name]
    return next((found for name in names if (found := path.with_name(name + ".evid")).exists()), None)


def _observations(tokens: Tokens, sizes: Ints) -> tuple[Ints, Ints]:
    """A count and that many pairs. The form of 2010 starts with a number of samples, which makes the length even."""
    if len(tokens) % 2 == 0 and len(tokens) and tokens.values[0] == 1:
        tokens.cursor = 1
    count = tokens.integer("the number of observed variables") if len(tokens) else 0
    pairs = tokens.skip(2 * count, "the evidence") + 2 * np.arange(count)
    tokens.require_end(f"{count:,} observations (evidence with several samples is not supported)")
    variables = tokens.checked(pairs, "a variable", 0, len(sizes) - 1)
    return variables, tokens.checked(pairs + 1, "a value of the variable", 0, sizes[variables] - 1)
