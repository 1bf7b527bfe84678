"""Backtracking search on all-different rules that cross, as in a Sudoku with given cells.

Such grids have many near-solutions and often one solution, which a walk rarely meets. This search propagates naked and
hidden singles, branches by dom/wdeg with phase saving, and restarts. Its propagation also narrows the walk's domains.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.layout import RUN, record
from softcfn.engines.local.native import bit_count
from softcfn.engines.local.tuning import CONFLICTS_PER_DIVE, MOST_DOUBLINGS, PHASE_SAVING
from softcfn.gates.kinds import Floats, Ints

MOST_VALUES = 62  # values, one to a bit
# Bit b of ``mask`` allows the value ``base + b``. The cell's rules are ``memberships[first:last]``.
# ``failures`` counts the conflicts in them, and ``saved`` is the bit that the cell last had.
_CELL = record(f8="failures", i8="mask saved", i4="first last")
_RULE = record(i4="first last next", i1="queued")
# A cell's mask before a change. ``tried`` is the bit chosen for it, or 0 if the change was inferred.
_CHANGE = record(i8="cell mask tried")
_COUNTS = record(i8="cells queue changes conflicts")  # the last is how many the dive may still meet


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
def _propagate_rule(grid: _Grid, rule: Any) -> bool:
    """Naked singles: remove a fixed cell's value from the others. Returns False on a conflict.

    Hidden singles: if every value is needed, one that fits only one cell goes there.
    """
    fixed = once = twice = clashes = 0
    for place in range(rule.first, rule.last):
        mask = grid.cells[grid.members[place]].mask
        single = 0 if mask & (mask - 1) else mask
        clashes, fixed, twice, once = clashes | (fixed & single), fixed | single, twice | (once & mask), once | mask
    spare = bit_count(once) - (rule.last - rule.first)
    if clashes or spare < 0:
        return False
    hidden = 0 if spare else once & ~twice & ~fixed
    for place in range(rule.first, rule.last if hidden | (fixed & twice) else rule.first):
        mask = grid.cells[grid.members[place]].mask
        if mask & (hidden | fixed) and mask & (mask - 1):
            if bit_count(mask & hidden) > 1 or not mask & ~fixed:
                return False
            _restrict(grid, grid.members[place], mask & hidden if mask & hidden else mask & ~fixed, 0)
    return True


@inner_kernel
def _propagate(grid: _Grid) -> bool:
    """Propagate the queued rules. A conflict counts as a failure of its rule's open cells."""
    counts, is_consistent = grid.counts[0], True
    while counts.queue:
        rule = grid.rules[counts.queue]
        counts.queue, rule.queued = rule.next, 0
        grid.run[0].work += (rule.last - rule.first) >> 2
        if is_consistent and not _propagate_rule(grid, rule):
            is_consistent = False
            for place in range(rule.first, rule.last):
                cell = grid.cells[grid.members[place]]
                cell.failures += bit_count(cell.mask) > 1
    return is_consistent


@inner_kernel
def _branch(grid: _Grid) -> bool:
    """Fix the open cell with the fewest values per failure, to its saved value if it can. False if none is open."""
    chosen, least, run = -1, np.inf, grid.run[0]
    for index in range(grid.counts[0].cells):
        cell = grid.cells[index]
        if not cell.mask & (cell.mask - 1):
            cell.saved = cell.mask
        elif bit_count(cell.mask) < least * cell.failures:
            chosen, least = index, bit_count(cell.mask) / cell.failures
    run.work += 4 + (grid.counts[0].cells >> 2)
    if chosen >= 0:
        mask = grid.cells[chosen].mask
        if mask & grid.cells[chosen].saved and uniform(run) < PHASE_SAVING:
            mask = grid.cells[chosen].saved
        for _ in range(below(run, bit_count(mask))):
            mask &= mask - 1
        _restrict(grid, chosen, mask & -mask, mask & -mask)
    return chosen >= 0


@lean_kernel
def _dive(grid: _Grid, propagates_only: bool) -> bool:
    """Search until the conflicts run out, and go back to the root; or pause at the work limit.

    Returns whether the cells' ``saved`` values complete the grid or, after propagating only, whether it is consistent.
    """
    counts, run, is_complete = grid.counts[0], grid.run[0], False
    if propagates_only:
        for index in range(counts.cells):
            _restrict(grid, index, grid.cells[index].mask, 0)
        return _propagate(grid)
    while counts.conflicts and run.work < run.work_limit:
        if not _propagate(grid):
            counts.conflicts -= 1
        elif _branch(grid):
            continue
        else:
            counts.conflicts, is_complete = 0, True
        while True:
            if not counts.changes:
                counts.conflicts = 0
                return is_complete
            counts.changes -= 1
            change = grid.changes[counts.changes]
            grid.cells[change.cell].mask = change.mask
            if change.tried and counts.conflicts:
                _restrict(grid, change.cell, change.mask & ~change.tried, 0)
                break
    return False


class AllDifferents(NamedTuple):
    """All-different rules over variables whose values are ``base`` plus a bit of their mask."""

    variables: Ints
    masks: Ints
    base: int
    sizes: Ints
    members: Ints  # places in ``variables``, rule after rule


class Backtracker:
    def __init__(self, all_differents: AllDifferents, run: Any = None) -> None:
        self.all_differents, self.dives = all_differents, 0
        _, masks, _, sizes, members = all_differents
        cells, rules, counts = np.zeros(len(masks), _CELL), np.zeros(len(sizes) + 1, _RULE), np.zeros(1, _COUNTS)
        degrees = np.bincount(members)
        cells["mask"], cells["failures"], counts["cells"] = masks, 1, len(masks)
        cells["first"], cells["last"] = degrees.cumsum() - degrees, degrees.cumsum()
        rules["first"][1:], rules["last"][1:] = sizes.cumsum() - sizes, sizes.cumsum()
        memberships = np.arange(1, len(rules)).repeat(sizes)[members.argsort(kind="stable")]
        changes, run = np.empty((MOST_VALUES + 1) * len(masks), _CHANGE), np.zeros(1, RUN) if run is None else run
        self.grid = _Grid(run, counts, cells, rules, members, memberships, changes)

    def narrowed(self) -> AllDifferents | None:
        """The rules without the values that propagation removes; None on a contradiction."""
        return self.all_differents._replace(masks=self.grid.cells["mask"].copy()) if _dive(self.grid, True) else None

    def complete(self, values: Floats) -> bool:
        """Search on until the run's work limit. On success, writes the grid into the variables' ``values``."""
        run, counts, (variables, _, base, _, _) = self.grid.run[0], self.grid.counts[0], self.all_differents
        while run["work"] < run["work_limit"]:
            run["work"] += 100
            if not counts["conflicts"]:
                self.dives += 1
                doublings = min((self.dives & -self.dives).bit_length() - 1, MOST_DOUBLINGS)
                counts["conflicts"] = CONFLICTS_PER_DIVE << doublings
            if _dive(self.grid, False):
                values[variables] = base + np.log2(self.grid.cells["saved"]).round()
                return True
        return False
