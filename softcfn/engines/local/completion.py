"""Completing a grid of all-different rules with given cells, by inference and randomised backtracking.

Such grids have many near-solutions and often one solution, which a walk rarely meets. The same inference narrows the
domains before the search.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.local.layout import RUN, record
from softcfn.engines.local.native import bit_count
from softcfn.engines.local.randomness import below, uniform
from softcfn.gates.kinds import Floats, Ints

WIDEST = 62  # values, one to a bit
# Bit b of ``mask`` allows the value ``base + b``. The cell's rules are ``memberships[first:last]``.
_CELL = record(f8="blame", i8="mask liked", i4="first last")
_RULE = record(i4="first last next", i1="queued")
# A cell's mask before a change. ``tried`` is the bit chosen for it, or 0 if the change was inferred.
_CHANGE = record(i8="cell mask tried")
_COUNTS = record(i8="cells queue changes")
_CONFLICTS_PER_DIVE, _LONGEST_DIVE = 32, 8  # the second is a number of doublings


class _Grid(NamedTuple):
    run: Any
    counts: Any
    cells: Any
    rules: Any  # from 1
    members: Ints
    memberships: Ints
    changes: Any


@inner_kernel
def _restrict(grid: _Grid, index: int, mask: int, tried: int) -> None:
    counts, cell = grid.counts[0], grid.cells[index]
    change = grid.changes[counts.changes]
    change.cell, change.mask, change.tried, cell.mask = index, cell.mask, tried, mask
    counts.changes += 1
    for place in range(cell.first, cell.last):
        rule = grid.rules[grid.memberships[place]]
        if not rule.queued:
            rule.queued, rule.next, counts.queue = 1, counts.queue, grid.memberships[place]


@inner_kernel
def _sift(grid: _Grid, rule: Any) -> bool:
    """A fixed value is no one else's, and if no value is spare, one with a single taker is that taker's."""
    fixed = once = twice = clashes = 0
    for place in range(rule.first, rule.last):
        mask = grid.cells[grid.members[place]].mask
        single = 0 if mask & (mask - 1) else mask
        clashes, fixed, twice, once = clashes | (fixed & single), fixed | single, twice | (once & mask), once | mask
    spare = bit_count(once) - (rule.last - rule.first)
    if clashes or spare < 0:
        return False
    lonely = 0 if spare else once & ~twice & ~fixed
    for place in range(rule.first, rule.last if lonely | (fixed & twice) else rule.first):
        mask = grid.cells[grid.members[place]].mask
        if mask & (lonely | fixed) and mask & (mask - 1):
            if bit_count(mask & lonely) > 1 or not mask & ~fixed:
                return False
            _restrict(grid, grid.members[place], mask & lonely if mask & lonely else mask & ~fixed, 0)
    return True


@inner_kernel
def _infer(grid: _Grid) -> bool:
    """Sift the queued rules. The cells of a rule that fails are blamed, and so chosen sooner."""
    counts, is_consistent = grid.counts[0], True
    while counts.queue:
        rule = grid.rules[counts.queue]
        counts.queue, rule.queued = rule.next, 0
        grid.run[0].work += (rule.last - rule.first) >> 2
        if is_consistent and not _sift(grid, rule):
            is_consistent = False
            for place in range(rule.first, rule.last):
                cell = grid.cells[grid.members[place]]
                cell.blame += bit_count(cell.mask) > 1
    return is_consistent


@inner_kernel
def _branch(grid: _Grid) -> bool:
    """Fix the open cell with the fewest values for its blame, to the value it last had if it can. False if none is."""
    chosen, least, run = -1, np.inf, grid.run[0]
    for index in range(grid.counts[0].cells):
        cell = grid.cells[index]
        if not cell.mask & (cell.mask - 1):
            cell.liked = cell.mask
        elif bit_count(cell.mask) < least * cell.blame:
            chosen, least = index, bit_count(cell.mask) / cell.blame
    run.work += 4 + (grid.counts[0].cells >> 2)
    if chosen >= 0:
        mask = grid.cells[chosen].mask
        if mask & grid.cells[chosen].liked and uniform(run) < 0.98:
            mask = grid.cells[chosen].liked
        for _ in range(below(run, bit_count(mask))):
            mask &= mask - 1
        _restrict(grid, chosen, mask & -mask, mask & -mask)
    return chosen >= 0


@lean_kernel
def _dive(grid: _Grid, conflicts: int) -> bool:
    """Backtrack through so many conflicts at most. Returns whether every cell's ``liked`` completes the grid.

    With no conflicts allowed, only infer, keep the result, and return whether it is consistent.
    """
    counts = grid.counts[0]
    if not conflicts:
        for index in range(counts.cells):
            _restrict(grid, index, grid.cells[index].mask, 0)
        return _infer(grid)
    counts.changes, is_complete = 0, False
    while conflicts:
        if not _infer(grid):
            conflicts -= 1
        elif _branch(grid):
            continue
        else:
            conflicts, is_complete = 0, True
        while True:
            if not counts.changes:
                return is_complete
            counts.changes -= 1
            change = grid.changes[counts.changes]
            grid.cells[change.cell].mask = change.mask
            if change.tried and conflicts:
                _restrict(grid, change.cell, change.mask & ~change.tried, 0)
                break
    return is_complete


class Puzzle(NamedTuple):
    """All-different rules over variables whose values are ``base`` plus a bit of their mask."""

    variables: Ints
    masks: Ints
    base: int
    sizes: Ints
    members: Ints  # places in ``variables``, rule after rule


class Completion:
    def __init__(self, puzzle: Puzzle, run: Any = None) -> None:
        self.puzzle, self.dives = puzzle, 0
        _, masks, _, sizes, members = puzzle
        cells, rules, counts = np.zeros(len(masks), _CELL), np.zeros(len(sizes) + 1, _RULE), np.zeros(1, _COUNTS)
        degrees = np.bincount(members)
        cells["mask"], cells["blame"], counts["cells"] = masks, 1, len(masks)
        cells["first"], cells["last"] = degrees.cumsum() - degrees, degrees.cumsum()
        rules["first"][1:], rules["last"][1:] = sizes.cumsum() - sizes, sizes.cumsum()
        memberships = np.arange(1, len(rules)).repeat(sizes)[members.argsort(kind="stable")]
        changes, run = np.empty((WIDEST + 1) * len(masks), _CHANGE), np.zeros(1, RUN) if run is None else run
        self.grid = _Grid(run, counts, cells, rules, members, memberships, changes)

    def narrowed(self) -> Puzzle | None:
        """The puzzle without the values that inference rules out; None on a contradiction."""
        return self.puzzle._replace(masks=self.grid.cells["mask"].copy()) if _dive(self.grid, 0) else None

    def complete(self, values: Floats) -> bool:
        """Dive until the run's work limit. On success, writes the grid into the variables' ``values``."""
        run = self.grid.run[0]
        while run["work"] < run["work_limit"]:
            run["work"] += 100
            self.dives += 1
            doublings = min((self.dives & -self.dives).bit_length() - 1, _LONGEST_DIVE)
            if _dive(self.grid, _CONFLICTS_PER_DIVE << doublings):
                values[self.puzzle.variables] = self.puzzle.base + np.log2(self.grid.cells["liked"]).round()
                return True
        return False
