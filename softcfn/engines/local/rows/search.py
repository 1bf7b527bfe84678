"""The rows of a landscape as graphs, and the method of search that walks on them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.engines.local import tuning
from softcfn.engines.local.cooling import Plan, cooling
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.rows.automata import Automata, unrolled
from softcfn.engines.local.rows.paths import BRANCH, RESOURCE, STEP, Paths
from softcfn.engines.local.rows.steps import SCORE, SUM, walk_rows
from softcfn.engines.local.rows.sums import ACROSS, Sums, placed, wide_sums
from softcfn.engines.local.walker import Walker
from softcfn.gates.kinds import Floats, Ints, Records, ranges


class RowGraphs(NamedTuple):
    """What the workers share. The automata's shares are now only those of sums across rows, numbered among these."""

    automata: Automata
    sums: Sums
    across: Ints
    resources: Records
    uses: Any
    use_costs: Floats


def row_graphs(landscape: Landscape) -> RowGraphs | None:
    """None unless all the variables form one array, and each term is local to a row or a function of one wide sum."""
    is_small = (
        len(landscape.graph.inputs) <= tuning.MOST_ARCS // 2
        and landscape.widths.max(initial=0) < tuning.MOST_ROW_VALUES
    )
    if not is_small or landscape.domains.permutations or not len(landscape.soft) or not (found := placed(landscape)):
        return None
    checkpoint()
    if (sums := wide_sums(landscape, found[1])) is None or ACROSS not in sums.rows or sums.rows.max() < 0:
        return None
    within = (sums.rows >= 0).nonzero()[0]
    within, counts = within[sums.rows[within].argsort(kind="stable")], np.bincount(sums.rows[within])
    if counts.max() > tuning.MOST_RESOURCES or (automata := unrolled(landscape, *found, sums)) is None:
        return None
    across, numbers = (sums.rows < 0).nonzero()[0], np.zeros(len(sums.rows), np.int64)
    numbers[across], numbers[within] = np.arange(len(across)), ranges(0 * counts, counts)[1]
    labels, shares, (rows, columns) = automata.labels, automata.shares, automata.cells.shape
    owners, is_own = np.arange(len(labels)).repeat(labels["last"] - labels["first"]), sums.rows[shares["sum"]] >= 0
    shares["sum"], uses = numbers[shares["sum"]], np.zeros((len(labels), counts.max()), np.int32)
    np.add.at(uses, (owners[is_own], shares["sum"][is_own]), shares["amount"][is_own])
    kept = np.append(0, np.cumsum(~is_own))
    labels["first"], labels["last"] = kept[labels["first"]], kept[labels["last"]]

    # A resource's use is counted from the least of each layer, so that it only grows along a path.
    layers, firsts = np.unique(labels["layer"], return_index=True)
    if len(layers) < rows * columns:  # no row keeps the rules
        return None
    least = np.minimum.reduceat(uses, firsts)
    uses -= least[layers.searchsorted(labels["layer"])]
    use_costs = np.append(np.where(sums.violations > 0, np.inf, sums.costs), 0)
    resources, slots = np.zeros((rows, counts.max()), RESOURCE), (sums.rows[within], numbers[within])
    resources["first"] = len(use_costs) - 1  # where a row has fewer
    resources["first"][slots] = sums.origins[within] + least.reshape(rows, columns, -1).sum(1)[slots]
    finite = np.append(-1, np.isfinite(use_costs).nonzero()[0])
    resources["limit"][slots] = finite[finite.searchsorted(sums.starts[within + 1]) - 1] - resources["first"][slots]
    return RowGraphs(automata._replace(shares=shares[~is_own]), sums, across, resources, uses, use_costs)


class RowSearch:
    def __init__(self, walker: Walker, graphs: RowGraphs, work_left: Callable[[], float]) -> None:
        self.walker, self.graphs, self.work_left = walker, graphs, work_left
        automata, sums, window = graphs.automata, graphs.sums, tuning.LONGEST_WINDOW + 1
        states, labels = (window * np.diff(automata.layers[field]).max() for field in ("state", "label"))
        self.scores, self.reported, self.next_report = np.zeros(1, SCORE), 0, 0
        self.paths = Paths(
            walker.state.run,
            np.zeros(len(automata.layers) - 1, STEP),
            graphs.resources.copy(),
            np.empty(labels, np.float32),
            np.empty(labels, np.int64),
            np.empty(states * tuning.WIDEST_RESOURCE_TABLE, np.float32),
            np.empty(tuning.WIDEST_RESOURCE_TABLE, np.float32),
            np.zeros(window, BRANCH),
            np.zeros(len(graphs.across), SUM),
            np.zeros(len(automata.layers) - 1, np.int64),
            *automata[1:],
            graphs.uses,
            graphs.use_costs,
            sums.costs,
            sums.violations,
        )
        self.sweep_steps = automata.cells.size / min(automata.cells.shape[1], tuning.LONGEST_WINDOW)
        self.sweep_work = 4.0 * len(automata.arcs)  # a guess, until it has been measured
        rises = np.abs(np.diff(sums.costs, append=0))
        rises[sums.starts[1:] - 1] = 0
        steps, costs = np.maximum.reduceat(rises, sums.starts[:-1])[graphs.across], automata.labels["cost"]
        firsts = np.unique(automata.labels["layer"], return_index=True)[1]
        spreads = np.maximum.reduceat(costs, firsts) - np.minimum.reduceat(costs, firsts)
        coarse_step = max(steps.max(), spreads.max()) or 1.0
        self.fine_step = float(np.median(spreads[spreads > 0])) if spreads.any() else coarse_step / 32
        self.paths.sums["penalty"] = coarse_step
        is_hard = np.maximum.reduceat(sums.violations, sums.starts[:-1])[graphs.across] > 0
        self.first_weights = np.minimum(1.5 * self.fine_step / np.maximum(steps + coarse_step * is_hard, 1e-300), 1)
        self.paths.sums["weight"] = self.first_weights

    def _move_to(self, values: Floats) -> None:
        """Follow feasible values through the graphs."""
        p, graphs, cells = self.paths, self.graphs, self.graphs.automata.cells
        steps = p.steps.reshape(len(cells), -1)
        states = p.layers["state"][: -1 : steps.shape[1]]
        for column, wanted in enumerate(values[cells.T]):
            row, arcs = ranges(p.first_arcs[states], p.first_arcs[states + 1] - p.first_arcs[states])
            arcs = arcs[p.labels["value"][p.arcs["label"][arcs]] == wanted[row]]
            steps["state"][:, column], steps["arc"][:, column], states = states, arcs, p.arcs["target"][arcs]
        steps["state"][:, -1] = states
        taken = p.arcs["label"][steps["arc"][:, :-1]]
        p.resources["use"], p.sums["place"] = p.uses[taken].sum(1), graphs.sums.origins[graphs.across]
        labels = p.labels.take(taken.ravel())
        shares = p.shares.take(ranges(labels["first"], labels["last"] - labels["first"])[1])
        np.add.at(p.sums["place"], shares["sum"], shares["amount"])
        self.scores[0] = self.reported = 0  # costs are counted from here

    def _advance(self) -> None:
        walk_rows(self.paths, self.scores)
        if self.walker.run["work"] > self.next_report or not self.work_left():
            self._report()

    def _report(self) -> None:
        """Hand the best paths to the walker, which evaluates them, if they have improved."""
        if self.scores["least"][0] == self.reported:
            return
        self.reported, run = self.scores["least"][0], self.walker.run
        before = int(run["work"])
        p, cells, values = self.paths, self.graphs.automata.cells, self.walker.best_values()
        values[cells] = p.labels["value"][p.arcs["label"][p.best.reshape(len(cells), -1)[:, :-1]]]
        self.walker.move_to(values)
        self.next_report = before + tuning.WORK_BETWEEN_REPORTS * (run["work"] - before)

    def reoptimise_rows(self, work: int) -> Plan:
        """Begin with the sums as light as the cells' own costs. Noise and the weights' growth then fall together."""
        walker, sums, run = self.walker, self.paths.sums, self.walker.run
        work = max(work, int(min(tuning.FEWEST_SWEEPS * self.sweep_work, self.work_left())))
        steps, began = run["step"], run["work"]
        self._move_to(walker.best_values())
        sums["weight"] = np.sqrt(sums["weight"] * self.first_weights)
        hot, growth = self.fine_step, min(tuning.WEIGHT_GROWTH * self.sweep_work / work, tuning.FASTEST_GROWTH)
        for noise, share in cooling(hot, tuning.LAST_NOISE * hot, work * 15 // 16, self.work_left):
            rate = growth * noise / hot
            walker.set(temperature=noise, growth=rate, decay=(1 + rate) ** -tuning.COSTLY_SHARE)
            yield self._advance, share
        self._report()
        weights, sums["weight"] = sums["weight"].copy(), 1
        self._move_to(walker.best_values())
        walker.set(growth=0.0, decay=1.0)
        yield self._advance, work // 32
        self._report()
        sums["weight"] = weights
        self.sweep_work = self.sweep_steps * (run["work"] - began) / max(run["step"] - steps, 1)
