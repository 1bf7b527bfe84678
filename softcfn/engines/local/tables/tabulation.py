"""Writing each small term of a landscape out as a table, by trying all the values of its variables."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.engines.local.incremental import assign, settle, undo
from softcfn.engines.local.layout import State
from softcfn.engines.local.tables.layout import HARD, SLOT, SOFT, TABLE, VARIABLE
from softcfn.engines.local.walker import Walker
from softcfn.gates.kinds import Floats, Ints, Records, ranges

_WIDEST_SCOPE, _LARGEST_TABLE, _MOST_ENTRIES, _MOST_WORK = 10, 2**17, 2**23, 2**28
_MOST_LEFT_OUT = 1  # hard terms; one is often a cap on the total cost


class Tabulated(NamedTuple):
    tables: Records
    slots: Records
    uses: Any
    variables: Records
    entries: Floats


@lean_kernel
def _find_scopes(s: State, scopes: Any, counts: Ints) -> None:
    """List the free variables behind each node. A count above the width of ``scopes`` means too many."""
    width = scopes.shape[1]
    for index in range(s.run[0].node_count):
        form, count = s.forms[index], 0
        if index < s.run[0].variable_count and form.lower < form.upper:
            scopes[index, 0], count = index, 1
        for position in range(form.first_input, form.last_input):
            source = s.inputs[position].source
            count = count if counts[source] <= width else width + 1
            for place in range(counts[source] if count <= width else 0):
                known = 0
                while known < min(count, width) and scopes[index, known] != scopes[source, place]:
                    known += 1
                if known < width:
                    scopes[index, known] = scopes[source, place]
                count = max(count, known + 1)
        counts[index] = count


@lean_kernel
def _fill(s: State, terms: Ints, tables: Records, slots: Records, entries: Floats) -> None:
    """Write the values of each term's node, the first variable of its scope running fastest."""
    for number in range(len(terms)):
        table = tables[number]
        at, slot = int(table.start), int(table.first)
        for own in range(table.first, table.last):
            assign(s, int(slots[own].variable), s.forms[slots[own].variable].lower)
        while slot < table.last:
            settle(s)
            entries[at], at, slot = s.nodes[terms[number]].value, at + 1, int(table.first)
            while slot < table.last:
                variable = int(slots[slot].variable)
                value, form = s.nodes[variable].value, s.forms[variable]
                assign(s, variable, value + 1 if value < form.upper else form.lower)
                if value < form.upper:
                    break
                slot += 1
        settle(s)
        undo(s)


def tabulate(walker: Walker) -> Tabulated | None:
    """None unless the tables cover the costs and nearly all the hard rules, at a modest size."""
    landscape, state = walker.landscape, walker.state
    forms, domains = state.forms, state.domains
    if walker.calls_python or len(landscape.domains.permutations):
        return None
    terms = np.concatenate([landscape.soft, landscape.hard])
    kinds = np.repeat([SOFT, HARD], [len(landscape.soft), len(landscape.hard)])
    scopes, counts = np.zeros((len(forms), _WIDEST_SCOPE), np.int32), np.zeros(len(forms), np.int64)
    _find_scopes(state, scopes, counts)
    widths, scopes, counts = domains["upper"] - domains["lower"] + 1, scopes[terms], counts[terms]
    strides = np.cumprod(widths[scopes], axis=1, dtype=float)
    small = (counts <= _WIDEST_SCOPE) & (strides[:, -1] <= _LARGEST_TABLE)
    if not small[kinds == SOFT].all() or np.count_nonzero(~small) > _MOST_LEFT_OUT or not np.any(counts[small] > 1):
        return None
    terms, kinds, scopes, counts, strides = (
        own[small & (counts > 0)] for own in (terms, kinds, scopes, counts, strides)
    )
    sizes = strides[:, -1].astype(np.int64)
    owner, places = ranges(np.zeros(len(terms), np.int64), counts)
    slots, tables = np.zeros(len(owner), SLOT), np.zeros(len(terms), TABLE)
    slots["table"], slots["variable"] = owner, scopes[owner, places]
    slots["stride"] = strides[owner, places] / widths[slots["variable"]]
    degrees = np.bincount(slots["variable"], minlength=len(domains))
    if sizes.sum() > _MOST_ENTRIES or sizes @ degrees[scopes[:, 0]] > _MOST_WORK:
        return None
    tables["start"], tables["kind"] = sizes.cumsum() - sizes, kinds
    tables["first"], tables["last"] = counts.cumsum() - counts, counts.cumsum()
    entries, work = np.empty(sizes.sum()), walker.run["work"]
    _fill(state, terms, tables, slots, entries)
    walker.set(work=work)
    entries *= np.where(kinds == HARD, forms["hard"][terms], forms["soft"][terms]).repeat(sizes)
    entries -= np.minimum.reduceat(entries, tables["start"]).repeat(sizes)
    variables = np.zeros(len(domains), VARIABLE)
    variables["size"] = widths = np.where(degrees > 0, widths, 1)
    variables["price"] = widths.cumsum() - widths
    variables["first"], variables["last"] = degrees.cumsum() - degrees, degrees.cumsum()
    return Tabulated(tables, slots, slots["variable"].argsort(kind="stable").astype(np.int32), variables, entries)
