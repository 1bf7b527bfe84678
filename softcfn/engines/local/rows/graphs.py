"""All that the searches over rows share: the automata, the resources within each row, and the sums across the rows."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.engines.local import tuning
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.rows.automata import Automata, unrolled
from softcfn.engines.local.rows.paths import RESOURCE
from softcfn.engines.local.rows.sums import ACROSS, Sums, placed, wide_sums
from softcfn.gates.kinds import Floats, Ints, Records, ranges


class RowGraphs(NamedTuple):
    automata: Automata  # its shares are only those of the sums in ``across``, numbered among these
    sums: Sums
    across: Ints
    resources: Records  # by row
    uses: Any  # by label and resource
    use_costs: Floats


def row_graphs(landscape: Landscape) -> RowGraphs | None:
    """None unless all the variables form one array, and each term is local to a row or a function of one wide sum."""
    if len(landscape.graph.inputs) > tuning.MOST_ARCS // 2 or (landscape.widths >= tuning.MOST_ROW_VALUES).any():
        return None
    if landscape.domains.permutations or not len(landscape.soft) or (found := placed(landscape)) is None:
        return None
    cells, places = found
    checkpoint()
    if (sums := wide_sums(landscape, places)) is None or ACROSS not in sums.rows:
        return None
    counts = np.bincount(sums.rows[sums.rows >= 0], minlength=len(cells))
    if counts.max() > tuning.MOST_RESOURCES or (automata := unrolled(landscape, cells, places, sums)) is None:
        return None
    if len(np.unique(automata.labels["layer"])) < cells.size:  # some row cannot keep its rules
        return None
    return _with_resources(automata, sums, counts)


def _with_resources(automata: Automata, sums: Sums, counts: Ints) -> RowGraphs:
    """Turn the labels' shares of the sums within a row into uses of its resources, of which it has ``counts``."""
    across, within = (sums.rows < 0).nonzero()[0], (sums.rows >= 0).nonzero()[0]
    within, numbers = within[sums.rows[within].argsort(kind="stable")], np.zeros(len(sums.rows), np.int64)
    numbers[across], numbers[within] = np.arange(len(across)), ranges(0 * counts, counts)[1]
    labels, shares, most = automata.labels, automata.shares, max(int(counts.max()), 1)
    owners, is_own = np.arange(len(labels)).repeat(labels["last"] - labels["first"]), sums.rows[shares["sum"]] >= 0
    shares["sum"], uses = numbers[shares["sum"]], np.zeros((len(labels), most), np.int32)
    np.add.at(uses, (owners[is_own], shares["sum"][is_own]), shares["amount"][is_own])
    kept = np.append(0, np.cumsum(~is_own))
    labels["first"], labels["last"] = kept[labels["first"]], kept[labels["last"]]

    # A resource's use is counted from the least of each layer, so that it only grows along a path.
    _, firsts, layer_of = np.unique(labels["layer"], return_index=True, return_inverse=True)
    least = np.minimum.reduceat(uses, firsts)
    uses -= least[layer_of]
    use_costs = np.append(np.where(sums.violations > 0, np.inf, sums.costs), 0)
    resources, slots = np.zeros((len(counts), most), RESOURCE), (sums.rows[within], numbers[within])
    resources["first"] = len(use_costs) - 1  # where a row has fewer
    resources["first"][slots] = sums.origins[within] + least.reshape(*automata.cells.shape, most).sum(1)[slots]
    finite = np.append(-1, np.isfinite(use_costs).nonzero()[0])
    resources["limit"][slots] = finite[finite.searchsorted(sums.starts[within + 1]) - 1] - resources["first"][slots]
    return RowGraphs(automata._replace(shares=shares[~is_own]), sums, across, resources, uses, use_costs)
