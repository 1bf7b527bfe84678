"""The method of search that walks on the graphs of the rows."""

from collections.abc import Callable

import numpy as np

from softcfn.engines.local import tuning
from softcfn.engines.local.cooling import Plan, cooling
from softcfn.engines.local.rows.graphs import RowGraphs
from softcfn.engines.local.rows.paths import BRANCH, STEP, Paths
from softcfn.engines.local.rows.steps import SCORE, SUM, walk_rows
from softcfn.engines.local.walker import Walker
from softcfn.gates.kinds import Floats, Records, ranges


def _least_steps(labels: Records) -> Floats:
    """For each cell whose labels differ in cost, how much dearer than the cheapest the next is."""
    _, firsts, layer_of = np.unique(labels["layer"], return_index=True, return_inverse=True)
    excess = labels["cost"] - np.minimum.reduceat(labels["cost"], firsts)[layer_of]
    steps = np.minimum.reduceat(np.where(excess > 1e-9 * excess.max(), excess, np.inf), firsts)
    return steps[steps < np.inf]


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
        self._weigh_first()

    def _weigh_first(self) -> None:
        """Scale each sum so that its greatest step is about a typical one of a cell's own cost."""
        sums, across = self.graphs.sums, self.graphs.across
        rises = np.abs(np.diff(sums.costs, append=0))
        rises[sums.starts[1:] - 1] = 0
        steps, own = np.maximum.reduceat(rises, sums.starts[:-1])[across], _least_steps(self.graphs.automata.labels)
        penalty = max(steps.max(), own.max(initial=0)) or 1.0
        self.fine_step = float(np.median(own)) if len(own) else tuning.FINE_SHARE * penalty
        steps += penalty * (np.maximum.reduceat(sums.violations, sums.starts[:-1])[across] > 0)
        light_step = tuning.FIRST_SUM_STEP * self.fine_step
        self.first_weights = light_step / np.maximum(steps, light_step)
        self.paths.sums["penalty"], self.paths.sums["weight"] = penalty, self.first_weights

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
        # A last descent under the true costs.
        weights, sums["weight"] = sums["weight"].copy(), 1
        self._move_to(walker.best_values())
        walker.set(growth=0.0, decay=1.0)
        yield self._advance, work // 32
        self._report()
        sums["weight"] = weights
        self.sweep_work = self.sweep_steps * (run["work"] - began) / max(run["step"] - steps, 1)
