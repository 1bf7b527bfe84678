"""Cost tables as files give them, dense or by listed tuples, and their expressions. A cost of +inf forbids."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softcfn.expressions import Expr
from softcfn.gates.kinds import FALSE, TABLE, TRUE, Flags, Floats, Ints
from softcfn.gates.tape import MAX_ENTRIES

LARGEST_DOMAIN, LARGEST_INTERVAL = 1_000_000, 2**31
MOST_AXES_ALWAYS_FULL = 3  # toulbar2 holds such tables in full, so no real file has a huge one
_CELLS_PER_TUPLE, _FEW_CELLS, _SMALL_TABLE, _SPARE_CELLS = 32, 64, 2**16, 2**24


class Stated(NamedTuple):
    """Some of a file's functions on a tape."""

    functions: Ints  # their numbers in the file
    costs: Ints  # the wires of their finite costs
    allowed: Ints  # the wires of whether they are not forbidden
    most: float  # a bound on the total of the finite costs


@dataclass(eq=False)
class Dense:
    """Functions of one arity. Table ``t`` is ``costs[starts[t]:starts[t + 1]]``, the last variable changing fastest."""

    functions: Ints
    scopes: Ints  # a row of variables per function
    tables: Ints  # each function's table
    starts: Ints
    costs: Floats

    @cached_property
    def _least(self) -> Floats:
        return np.minimum.reduceat(self.costs, self.starts[:-1])

    def reward(self) -> float:
        return float(np.minimum(self._least, 0)[self.tables].sum())

    def _permitted(self, slack: float) -> tuple[Floats, Floats, Flags]:
        """Per table: the least cost that forbids, the greatest cost below that, and whether any tuple is forbidden.

        A tuple is forbidden if it exceeds its table's reward, its least cost if negative, by ``slack`` or more.
        """
        limits, most = np.minimum(self._least, 0) + slack, np.maximum.reduceat(self.costs, self.starts[:-1])
        if (forbids := most >= limits).any():
            permitted = self.costs < limits.repeat(np.diff(self.starts))
            most = np.maximum.reduceat(np.where(permitted, self.costs, -np.inf), self.starts[:-1])
            most[most == -np.inf] = 0
        return limits, most, forbids

    def most(self, slack: float) -> float:
        return float(self._permitted(slack)[1][self.tables].sum())

    def in_units(self, scale: float) -> "Dense":
        """Takes over the array of costs, which may be large."""
        np.rint(np.multiply(self.costs, scale, out=self.costs), out=self.costs)
        return replace(self)

    def stated(self, x: Expr, sizes: Ints, slack: float) -> Stated:
        lengths, finite = self.starts[1:] - self.starts[:-1], self.costs
        costs, allowed = np.full(len(self.functions), FALSE), np.full(len(self.functions), TRUE)
        limits, most, forbids = self._permitted(slack)
        if forbids.any():
            permitted = finite < limits.repeat(lengths)
            finite = np.where(permitted, finite, most.repeat(lengths))
            if self.scopes.shape[1]:
                self._look_up(x, sizes, permitted, lengths, forbids, allowed)
            else:
                allowed[forbids[self.tables]] = FALSE
        varies = self._least < np.minimum(most, limits)
        if (fixed := (~varies & (most != 0))[self.tables]).any():
            costs[fixed] = x.tape.constants(most[self.tables[fixed]])
        if varies.any():
            self._look_up(x, sizes, finite, lengths, varies, costs)
        return Stated(self.functions, costs, allowed, float(most[self.tables].sum()))

    def _look_up(
        self, x: Expr, sizes: Ints, entries: Floats | Flags, lengths: Ints, wanted: Flags, wires: Ints
    ) -> None:
        """Store the wanted tables, and set the wires of the functions that use them."""
        tape, users, kept = x.tape, wanted[self.tables], lengths * wanted
        offsets = tape.table(entries if wanted.all() else entries[wanted.repeat(lengths)]) + kept.cumsum() - kept
        scopes = self.scopes[users]
        distinct = np.array(sorted(set((shapes := sizes[scopes]).ravel().tolist())))
        operands = np.concatenate([x.wires[scopes], tape.constants(distinct)[distinct.searchsorted(shapes)]], 1)
        wires[users] = tape.gates(TABLE, operands, offsets[self.tables[users]])


class Listed(NamedTuple):
    """One function whose table is too large for its few tuples to be stored in full."""

    function: int
    scope: Ints
    default: float
    tuples: Ints  # distinct rows of values
    costs: Floats

    def reward(self) -> float:
        return float(self.costs.min(initial=min(self.default, 0)))

    def most(self, slack: float) -> float:
        costs = np.append(self.costs, self.default)
        return float(costs[costs < self.reward() + slack].max(initial=self.reward()))

    def in_units(self, scale: float) -> "Listed":
        return self._replace(default=float(np.rint(self.default * scale)), costs=np.rint(self.costs * scale))

    def stated(self, x: Expr, sizes: Ints, slack: float) -> Stated:
        limit = self.reward() + slack
        matches, kept = (x[self.scope] == self.tuples).all(-1), self.costs < limit
        if self.default < limit:
            allowed, base = (~matches[~kept]).all(), self.default
        else:
            allowed, base = matches[kept].any(), self.costs[kept].min(initial=0)
        paying = kept & (self.costs != base)
        cost = (matches[paying] * (self.costs[paying] - base)).sum() + float(base)
        return Stated(np.array([self.function]), cost.wires.flatten(), allowed.wires.flatten(), self.most(slack))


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
        if full.all():
            return [self._dense()]
        small = ~full & (cells <= _SMALL_TABLE) & (self.shapes.shape[1] <= MOST_AXES_ALWAYS_FULL)
        full |= small & (np.cumsum(np.where(small, cells, 0)) <= _SPARE_CELLS)
        firsts = np.cumsum(self.counts) - self.counts
        parts: list[Dense | Listed] = [self._only(full)._dense()] if full.any() else []
        for user in np.flatnonzero(~full[self.tables]):
            table = self.tables[user]
            rows = np.arange(firsts[table], firsts[table] + self.counts[table])[::-1]
            tuples, last = np.unique(self.tuples[rows], axis=0, return_index=True)
            default = float(self.defaults[table])
            parts.append(Listed(self.functions[user], self.scopes[user], default, tuples, self.costs[rows[last]]))
        return parts

    def _only(self, kept: Flags) -> "Listings":
        users, rows = kept[self.tables], kept.repeat(self.counts)
        heads = self.functions[users], self.scopes[users], (kept.cumsum() - 1)[self.tables[users]]
        per_table = self.shapes[kept], self.defaults[kept], self.counts[kept]
        return Listings(*heads, *per_table, self.tuples[rows], self.costs[rows])

    def _dense(self) -> Dense:
        lengths = self.shapes.prod(1)
        starts, costs = np.append(0, lengths.cumsum()), self.defaults.repeat(lengths)
        costs[cell_numbers(starts[:-1], self.shapes, self.counts, self.tuples)] = self.costs
        return Dense(self.functions, self.scopes, self.tables, starts, costs)


def cell_numbers(starts: Ints, shapes: Ints, counts: Ints, tuples: Ints) -> Ints:
    """Where each tuple lies if table ``t``, which has the next ``counts[t]`` of them, is in full from ``starts[t]``."""
    places = np.zeros(len(tuples), np.int64)
    for axis in range(shapes.shape[1]):
        if axis:
            places *= shapes[:, axis].repeat(counts)
        places += tuples[:, axis]
    places += starts.repeat(counts)
    return places


def cell_counts(shapes: Ints) -> Floats:
    with np.errstate(over="ignore"):
        return shapes.prod(-1, float)


def scope_fault(scopes: Ints, sizes: Ints) -> tuple[int, str] | None:
    """The first row that cannot be the scope of a table, and why."""
    if scopes.shape[1] < 2:
        return None
    ordered = np.sort(scopes)
    if (repeated := ordered[:, 1:] == ordered[:, :-1]).any():
        return int(repeated.any(1).argmax()), "a variable occurs twice in this scope"
    if scopes.shape[1] <= MOST_AXES_ALWAYS_FULL and (cells := cell_counts(sizes[scopes])).max() > MAX_ENTRIES:
        row = int((cells > MAX_ENTRIES).argmax())
        return row, f"this table would have {cells[row]:,.0f} entries; the limit is {MAX_ENTRIES:,}"
    return None
