"""The methods that a search gains when its terms are tabulated."""

from collections.abc import Callable
from functools import partial

import numpy as np

from softcfn.engines.local.schedule import Method, Plan, cooling
from softcfn.engines.local.tables.layout import LARGEST_BLOCK
from softcfn.engines.local.tables.walker import BLOCK, HEAT, PRESS, TableWalker

# After so many increases per table, this share of the added weight is kept.
_PACES = [(0.03, 0.3), (0.03, 0.7), (0.5, 0.7), (3, 0.7)]
_BLOCK_LIMIT = 1024  # entries of a table made by elimination


class TableMethods:
    def __init__(self, tables: TableWalker, work_left: Callable[[], float]) -> None:
        self.tables, self.walker, self.work_left = tables, tables.walker, work_left
        soft = ~tables.is_hard & (tables.spans > 0)
        self.has_costs, self.has_rules = bool(soft.any()), bool(tables.is_hard.any())
        self.usual_step, self.hot, self.cold = 1.0, 0.6, 0.1
        if self.has_costs:
            self.usual_step = float(tables.steps[soft].mean())
            self.hot = float(np.quantile(tables.spans[soft], 0.9))
            self.cold = min(float(np.quantile(tables.steps[soft], 0.1)), self.hot) / 8

    def methods(self, number: int) -> list[Method]:
        methods: list[Method] = [self.heat, self.press] if number % 2 else [self.press, self.heat]
        return [*methods, self.solve_blocks] if self.has_costs or self.walker.rng.random() < 0.25 else methods

    def press(self, work: int) -> Plan:
        """Descend under weights that grow at each local minimum. No one pace suits all networks, so it is drawn."""
        tables, rng = self.tables, self.walker.rng
        tables.weigh(self.usual_step)
        paces = _PACES[1:] if self.has_costs else _PACES[:1] * 3 + _PACES
        period, decay = paces[rng.integers(len(paces))]
        patience = 20 + int(len(tables.spans) * period)
        self.walker.set(growth=float(rng.choice([0.1, 0.3, 1.0])), decay=decay, patience=patience, bumps=0)
        yield partial(tables.advance, PRESS), work

    def heat(self, work: int) -> Plan:
        tables = self.tables
        for stage, (temperature, share) in enumerate(cooling(self.hot, self.cold, work, self.work_left)):
            self.walker.set(temperature=temperature)
            if stage % 4 == 0:
                tables.weigh(self.hot + 4 * temperature if self.has_costs else 1.0)
            yield partial(tables.advance, HEAT), share

    def solve_blocks(self, work: int) -> Plan:
        """Improve the best assignment block by block."""
        tables, sizes = self.tables, self.tables.sizes
        if self.walker.is_feasible:
            tables.move_to(self.walker.state.best)
        else:
            tables.move_to(tables.best_values())
        tables.weigh(tables.spans[~tables.is_hard].sum() + 1)
        sizes["block_size"] = min(LARGEST_BLOCK, len(tables.state.variables))
        sizes["block_limit"] = max(_BLOCK_LIMIT, 16 * tables.state.variables["size"].max())
        sizes["hot"], sizes["cold"], sizes["slack"] = 2 * self.hot, 8 * self.cold, 2 * self.cold
        yield partial(tables.advance, BLOCK), work
