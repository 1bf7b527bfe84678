"""One search's state on the cost tables. What it finds is handed to its walker on the circuit, which judges it."""

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.engines.local.tables import layout
from softcfn.engines.local.tables.elimination import move_block
from softcfn.engines.local.tables.layout import HARD, SOFT, Tables
from softcfn.engines.local.tables.prices import metropolis_step, refresh, save_if_best, weighting_step
from softcfn.engines.local.tables.tabulation import CostTables
from softcfn.engines.local.tuning import BLOCKS_PER_MOVE, CHANGES_PER_STEP, LARGEST_BLOCK, MESSAGE_ROOM, OFFERS_PER_STEP
from softcfn.engines.local.walker import Walker, aligned
from softcfn.gates.kinds import Floats

REFRESH, WEIGHTING, METROPOLIS, ELIMINATION = range(4)
_MOST_AXES = 32  # of an elimination's table


@lean_kernel
def advance_tables(t: Tables, mode: int) -> None:
    run = t.run[0]
    if mode == REFRESH:
        refresh(t)
        save_if_best(t)
    while mode != REFRESH and run.work < run.work_limit:
        if mode == ELIMINATION:
            move_block(t)
        elif mode == WEIGHTING:
            for _ in range(CHANGES_PER_STEP):
                weighting_step(t)
        else:
            for _ in range(OFFERS_PER_STEP):
                metropolis_step(t)
        if t.sides[HARD].best == 0 and t.sides[SOFT].best <= 0 and t.sizes[0].improvements:
            break


class TableWalker:
    def __init__(self, walker: Walker, cost_tables: CostTables) -> None:
        self.walker = walker
        tables, slots, uses, variables, entries = cost_tables
        self.state = Tables(
            run=walker.state.run,
            sizes=aligned(1, layout.SIZES),
            sides=aligned(2, layout.SIDE),
            tables=tables.copy(),
            variables=variables.copy(),
            prices=np.zeros(variables["size"].sum()),
            costly=np.zeros(2 * len(tables), np.int32),
            listed=np.zeros(len(variables), np.int32),
            unsaved=np.zeros(len(variables), np.int32),
            best=np.zeros(len(variables), np.int32),
            entries=np.empty(len(entries) + MESSAGE_ROOM),
            slots=slots,
            uses=uses,
            members=np.zeros(LARGEST_BLOCK, layout.MEMBER),
            adjacent=np.zeros(LARGEST_BLOCK**2, np.int8),
            order=np.zeros(2 * LARGEST_BLOCK, np.int32),
            journal=np.zeros(BLOCKS_PER_MOVE * LARGEST_BLOCK, layout.SLOT),
            factors=np.zeros(1 + LARGEST_BLOCK + len(tables), layout.FACTOR),
            parts=np.zeros(len(slots) + _MOST_AXES * LARGEST_BLOCK, layout.SLOT),
            axes=np.zeros(_MOST_AXES, layout.AXIS),
        )
        self.state.entries[: len(entries)] = entries
        self.sizes, self.is_hard = self.state.sizes[0], tables["kind"] == HARD
        # Per table, its greatest entry and its least positive one.
        self.spans = np.maximum.reduceat(entries, tables["start"])
        self.steps = np.minimum.reduceat(np.where(entries > 0, entries, np.inf), tables["start"])
        self.sizes["variable_count"], self.sizes["table_count"] = len(variables), len(tables)
        self.sizes["entry_count"] = len(entries)
        self.sizes["tolerance"] = 1e-13 * self.spans[~self.is_hard].sum() + 1e-9 * min(self.steps.min(), 1)
        self.state.sides["best"] = np.inf
        self.is_tabled = variables["size"] > 1
        self.move_to(walker.best_values())
        self.weigh(1.0)

    def move_to(self, values: Floats) -> None:
        """Takes effect at the next ``weigh``."""
        self.state.variables["value"] = (values - self.walker.state.domains["lower"]) * self.is_tabled

    def best_values(self) -> Floats:
        return np.where(self.is_tabled, self.state.best + self.walker.state.domains["lower"], self.walker.best_values())

    def weigh(self, penalty: float) -> None:
        """Let the least step in a hard table cost ``penalty``."""
        tables = self.state.tables
        tables["weight"] = tables["base"] = np.where(self.is_hard, penalty / self.steps, 1.0)
        self.refresh()

    def refresh(self) -> None:
        advance_tables(self.state, REFRESH)

    def advance(self, mode: int) -> None:
        advance_tables(self.state, mode)
        if self.sizes["improvements"]:
            self.sizes["improvements"] = 0
            self.walker.move_to(self.best_values())
