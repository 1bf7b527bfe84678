"""The methods that a search gains when its terms are tabulated."""

from collections.abc import Callable
from functools import partial

import numpy as np

from softcfn.engines.local.cooling import Method, Plan, cooling
from softcfn.engines.local.tables.walker import ELIMINATION, METROPOLIS, WEIGHTING, TableWalker
from softcfn.engines.local.tuning import LARGEST_BLOCK, LARGEST_MESSAGE, TABLE_SMOOTHINGS


class TableMethods:
    def __init__(self, tables: TableWalker, work_left: Callable[[], float]) -> None:
        self.tables, self.walker, self.work_left = tables, tables.walker, work_left
        soft = ~tables.is_hard & (tables.spans > 0)
        self.has_costs = bool(soft.any())
        self.usual_step, self.hot, self.cold = 1.0, 0.6, 0.1
        if self.has_costs:
            self.usual_step = float(tables.steps[soft].mean())
            self.hot = float(np.quantile(tables.spans[soft], 0.9))
            self.cold = min(float(np.quantile(tables.steps[soft], 0.1)), self.hot) / 8

    def methods(self, number: int) -> list[Method]:
        methods: list[Method] = [self.weight_constraints, self.anneal]
        if number % 2:
            methods.reverse()
        return [*methods, self.solve_blocks] if self.has_costs or self.walker.rng.random() < 0.25 else methods

    def weight_constraints(self, work: int) -> Plan:
        """Descend under weights that grow at each local minimum. No one rate suits all networks, so it is drawn."""
        tables, rng = self.tables, self.walker.rng
        tables.weigh(self.usual_step)
        smoothings = TABLE_SMOOTHINGS[1:] if self.has_costs else TABLE_SMOOTHINGS[:1] * 3 + TABLE_SMOOTHINGS
        period, decay = smoothings[rng.integers(len(smoothings))]
        smoothing_period = 20 + int(len(tables.spans) * period)
        self.walker.set(growth=float(rng.choice([0.1, 0.3, 1.0])), decay=decay)
        self.walker.set(smoothing_period=smoothing_period, increases=0)
        yield partial(tables.advance, WEIGHTING), work

    def anneal(self, work: int) -> Plan:
        tables = self.tables
        for stage, (temperature, share) in enumerate(cooling(self.hot, self.cold, work, self.work_left)):
            self.walker.set(temperature=temperature)
            if stage % 4 == 0:
                tables.weigh(self.hot + 4 * temperature if self.has_costs else 1.0)
            yield partial(tables.advance, METROPOLIS), share

    def solve_blocks(self, work: int) -> Plan:
        """Improve the best assignment block by block, each solved by bucket elimination."""
        tables, sizes = self.tables, self.tables.sizes
        if self.walker.is_feasible:
            tables.move_to(self.walker.best_values())
        else:
            tables.move_to(tables.best_values())
        tables.weigh(tables.spans[~tables.is_hard].sum() + 1)
        sizes["block_size"] = min(LARGEST_BLOCK, len(tables.state.variables))
        sizes["block_limit"] = max(LARGEST_MESSAGE, 16 * tables.state.variables["size"].max())
        sizes["hot"], sizes["cold"], sizes["slack"] = 2 * self.hot, 8 * self.cold, 2 * self.cold
        yield partial(tables.advance, ELIMINATION), work
