"""Writing each small term of a landscape out as a table."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.local import tuning
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.tables.layout import HARD, SLOT, SOFT, TABLE, VARIABLE
from softcfn.gates.kinds import Floats, Records, ranges


class CostTables(NamedTuple):
    tables: Records
    slots: Records
    uses: Any
    variables: Records
    entries: Floats

    @property
    def memory(self) -> int:
        """About the bytes that each worker needs for them."""
        return sum(array.nbytes for array in self) + 8 * tuning.MESSAGE_ROOM


def cost_tables(landscape: Landscape) -> CostTables | None:
    """None unless the tables cover the costs and nearly all the hard rules, at a modest size."""
    if landscape.domains.permutations:
        return None
    graph, domains = landscape.graph, landscape.domains.records
    circuit, widths = landscape.domains.narrow(landscape.network.circuit), domains["upper"] - domains["lower"] + 1
    terms = np.concatenate([landscape.soft, landscape.hard])
    kinds = np.repeat([SOFT, HARD], [len(landscape.soft), len(landscape.hard)])
    scopes, counts = (array[graph.gates[terms]] for array in small_scopes(circuit, tuning.WIDEST_SCOPE))
    checkpoint()
    small = (counts <= tuning.WIDEST_SCOPE) & (widths[scopes].prod(1, dtype=float) <= tuning.LARGEST_TABLE)
    counts = np.count_nonzero(widths[scopes] > 1, axis=1)  # fixed variables get no slot
    if not small[kinds == SOFT].all() or np.count_nonzero(~small) > tuning.MOST_LEFT_OUT or not any(counts[small] > 1):
        return None
    terms, kinds, counts = (array[small & (counts > 0)] for array in (terms, kinds, counts))
    written = tabulate(circuit, graph.gates[terms], tuning.MOST_ENTRIES, tuning.MOST_TABULATION_WORK)
    if written is None:
        return None
    checkpoint()
    tables, sizes, entries = np.zeros(len(terms), TABLE), np.diff(written.starts), written.entries
    tables["start"], tables["kind"] = written.starts[:-1], kinds
    tables["first"], tables["last"] = counts.cumsum() - counts, counts.cumsum()
    weights = np.where(kinds == HARD, graph.specs["hard"][terms], graph.specs["soft"][terms])
    entries *= (weights / graph.gate_scales[terms]).repeat(sizes)
    entries -= np.minimum.reduceat(entries, tables["start"]).repeat(sizes)
    checkpoint()

    slots = np.zeros(counts.sum(), SLOT)
    slots["table"], axes = ranges(0 * counts, counts)
    slots["variable"] = written.scopes[widths[written.scopes] > 1]
    for axis in range(counts.max()):  # the last variable changes fastest
        chosen = (axes == axis).nonzero()[0]
        spans = sizes if axis == 0 else slots["stride"][chosen - 1]
        slots["stride"][chosen] = spans // widths[slots["variable"][chosen]]
    degrees, variables = np.bincount(slots["variable"], minlength=len(domains)), np.zeros(len(domains), VARIABLE)
    variables["size"] = widths = np.where(degrees > 0, widths, 1)
    variables["price"] = widths.cumsum() - widths
    variables["first"], variables["last"] = degrees.cumsum() - degrees, degrees.cumsum()
    return CostTables(tables, slots, slots["variable"].argsort(kind="stable").astype(np.int32), variables, entries)
