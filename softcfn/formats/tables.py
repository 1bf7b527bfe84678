"""Cost tables as files give them, dense or by listed tuples, and their expressions. A cost of +inf forbids."""

from typing import NamedTuple

import numpy as np

from softcfn.circuit.gates import FALSE, TABLE, TRUE, Flags, Floats, Ints, ranges
from softcfn.circuit.tape import MAX_ENTRIES
from softcfn.expressions import Expr

LARGEST_DOMAIN, LARGEST_INTERVAL = 1_000_000, 2**31
MOST_AXES_ALWAYS_FULL = 3  # toulbar2 holds such tables in full, so no real file has a huge one
_CELLS_PER_TUPLE, _FEW_CELLS, _SMALL_TABLE, _SPARE_CELLS = 32, 64, 2**16, 2**24


class Stated(NamedTuple):
    """Some of a file's functions on a tape."""

    functions: Ints  # their numbers in the file
    costs: Ints  # the wires of their finite costs
    allowed: Ints  # the wires of whether they are not forbidden
    most: float  # a bound on the total of the finite costs


class Dense(NamedTuple):
    """Functions of one arity. Table ``t`` is ``costs[starts[t]:starts[t + 1]]``, the last variable changing fastest."""

    functions: Ints
    scopes: Ints  # a row of variables per function
    tables: Ints  # each function's table
    starts: Ints
    costs: Floats

    def rewards(self) -> Floats:
        """Per table, its least cost if that is negative."""
        return np.minimum(np.minimum.reduceat(self.costs, self.starts[:-1]), 0)

    def reward(self) -> float:
        return float(self.rewards()[self.tables].sum())

    def stated(self, x: Expr, sizes: Ints, slack: float) -> Stated:
        """A tuple is forbidden if it exceeds its table's reward by ``slack`` or more."""
        firsts, lengths = self.starts[:-1], np.diff(self.starts)
        forbidden = self.costs >= np.repeat(self.rewards() + slack, lengths)
        most = np.maximum.reduceat(np.where(forbidden, -np.inf, self.costs), firsts)
        most[most == -np.inf] = 0
        finite = np.where(forbidden, np.repeat(most, lengths), self.costs)
        varies = np.minimum.reduceat(finite, firsts) < most
        costs, allowed = np.full(len(self.functions), FALSE), np.full(len(self.functions), TRUE)
        fixed = (~varies & (most != 0))[self.tables]
        costs[fixed] = x.tape.constants(most[self.tables[fixed]])
        self._look_up(x, sizes, finite, varies, costs)
        if self.scopes.shape[1]:
            self._look_up(x, sizes, ~forbidden, np.logical_or.reduceat(forbidden, firsts), allowed)
        else:
            allowed[forbidden[self.tables]] = FALSE
        return Stated(self.functions, costs, allowed, float(most[self.tables].sum()))

    def _look_up(self, x: Expr, sizes: Ints, entries: Floats | Flags, wanted: Flags, wires: Ints) -> None:
        """Store the wanted tables, and set the wires of the functions that use them."""
        if not wanted.any():
            return
        tape, lengths, users = x.tape, np.diff(self.starts), wanted[self.tables]
        kept = lengths * wanted
        offsets = tape.table(entries[np.repeat(wanted, lengths)]) + np.cumsum(kept) - kept
        scopes = self.scopes[users]
        distinct = np.unique(sizes[scopes])
        shapes = tape.constants(distinct)[np.searchsorted(distinct, sizes[scopes])]
        wires[users] = tape.gates(TABLE, np.hstack([x.wires[scopes], shapes]), offsets[self.tables[users]])


class Listed(NamedTuple):
    """One function whose table is too large for its few tuples to be stored in full."""

    function: int
    scope: Ints
    default: float
    tuples: Ints  # distinct rows of values
    costs: Floats

    def reward(self) -> float:
        return float(self.costs.min(initial=min(self.default, 0)))

    def stated(self, x: Expr, sizes: Ints, slack: float) -> Stated:
        limit = self.reward() + slack
        matches, kept = (x[self.scope] == self.tuples).all(-1), self.costs < limit
        if self.default < limit:
            allowed, base = (~matches[~kept]).all(), self.default
        else:
            allowed, base = matches[kept].any(), self.costs[kept].min(initial=0)
        paying = kept & (self.costs != base)
        cost = (matches[paying] * (self.costs[paying] - base)).sum() + float(base)
        most = float(self.costs[kept].max(initial=base))
        return Stated(np.array([self.function]), cost.wires.flatten(), allowed.wires.flatten(), most)


class Listings(NamedTuple):
    """Functions of one arity whose tables list tuples. Table ``t`` has the next ``counts[t]`` rows of ``tuples``."""

    functions: Ints
    scopes: Ints
    tables: Ints
    shapes: Ints  # this and what follows are per table
    defaults: Floats
    counts: Ints
    tuples: Ints
    costs: Floats

    def stored(self) -> list[Dense | Listed]:
        """In full where that takes little room. Of a tuple listed twice, the last cost counts."""
        cells = cell_counts(self.shapes)
        full = cells <= np.maximum(_FEW_CELLS, _CELLS_PER_TUPLE * self.counts)
        small = ~full & (cells <= _SMALL_TABLE) & (self.shapes.shape[1] <= MOST_AXES_ALWAYS_FULL)
        full |= small & (np.cumsum(np.where(small, cells, 0)) <= _SPARE_CELLS)
        firsts = np.cumsum(self.counts) - self.counts
        parts: list[Dense | Listed] = [self._dense(full, firsts)] if full.any() else []
        for user in np.flatnonzero(~full[self.tables]):
            table = self.tables[user]
            rows = np.arange(firsts[table], firsts[table] + self.counts[table])[::-1]
            tuples, last = np.unique(self.tuples[rows], axis=0, return_index=True)
            default = float(self.defaults[table])
            parts.append(Listed(self.functions[user], self.scopes[user], default, tuples, self.costs[rows[last]]))
        return parts

    def _dense(self, full: Flags, firsts: Ints) -> Dense:
        shapes, users = self.shapes[full], full[self.tables]
        starts = np.append(0, np.cumsum(shapes.prod(1)))
        owner, rows = ranges(firsts[full], self.counts[full])
        places = np.zeros(len(rows), np.int64)
        for axis in range(shapes.shape[1]):
            places = places * shapes[owner, axis] + self.tuples[rows, axis]
        costs = np.repeat(self.defaults[full], np.diff(starts))
        costs[starts[owner] + places] = self.costs[rows]
        tables = (np.cumsum(full) - 1)[self.tables[users]]
        return Dense(self.functions[users], self.scopes[users], tables, starts, costs)


def cell_counts(shapes: Ints) -> Floats:
    with np.errstate(over="ignore"):
        return shapes.prod(-1, float)


def scope_fault(scopes: Ints, sizes: Ints) -> tuple[int, str] | None:
    """The first row that cannot be the scope of a table, and why."""
    for row in np.flatnonzero((np.diff(np.sort(scopes)) == 0).any(1))[:1]:
        return row, "a variable occurs twice in this scope"
    if 1 < scopes.shape[1] <= MOST_AXES_ALWAYS_FULL:
        cells = cell_counts(sizes[scopes])
        for row in np.flatnonzero(cells > MAX_ENTRIES)[:1]:
            return row, f"this table would have {cells[row]:,.0f} entries; the limit is {MAX_ENTRIES:,}"
    return None
