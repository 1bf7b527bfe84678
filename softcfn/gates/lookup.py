"""Table lookups on views."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.arithmetic import draft_linear, drafted
from softcfn.gates.intern import EDGES, Workspace
from softcfn.gates.kinds import BLOCK_STRIDE, EXACT, PARAMETER, TABLE, Floats
from softcfn.gates.views import View, common_divisor, denominator, is_boolean, load, restrict, store, two_valued

_SEEN, _DIVISOR, _LOWER, _UPPER = range(4)
SUMMARY_SIZE = 4


@inner_kernel
def _read_table(source: Floats, target: Floats, summary: Floats, start: int, stop: int) -> None:
    """Copy a table, as numerators over one divisor if it has one, and note that divisor and their bounds."""
    divisor, lower, upper = 1.0, np.inf, -np.inf
    for entry in range(start, stop):
        lower, upper = min(lower, source[entry]), max(upper, source[entry])
        if divisor:
            divisor = common_divisor(divisor, denominator(source[entry]))
    if max(-lower, upper) * divisor >= EXACT:
        divisor = 0.0
    for entry in range(start, stop):
        target[entry] = np.rint(source[entry] * divisor) if divisor else source[entry]
    if divisor:
        lower, upper = np.rint(lower * divisor), np.rint(upper * divisor)
    summary[_SEEN], summary[_DIVISOR], summary[_LOWER], summary[_UPPER] = 1.0, divisor, lower, upper


@inner_kernel
def _scale_indices(work: Workspace, axes: int) -> float:
    """Multiply each index by its stride. The terms are the ``axes`` indices and then the shape. Returns the size."""
    size = 1.0
    for axis in range(axes - 1, -1, -1):
        gate, scale, offset, _ = index = load(work.terms, axis)
        length = work.terms[axes + axis].offset
        restrict(work.gates, index, 0.0, length - 1)
        store(work.terms, axis, (gate, scale * size, offset * size, 1.0))
        size *= length
    return size


@inner_kernel
def parameter(work: Workspace, bounds: Floats, number: float, axes: int) -> View:
    """An entry of data that are not known yet, so that nothing is folded."""
    _scale_indices(work, axes)
    count, base = draft_linear(work, 0, axes)
    block = int(number) // BLOCK_STRIDE
    return drafted(work, PARAMETER, number + base, count, bounds[2 * block], bounds[2 * block + 1], 1.0)


@inner_kernel
def lookup(work: Workspace, source: Floats, target: Floats, summaries: Floats, start: int, axes: int) -> View:
    """An entry of the table at ``start``."""
    size, summary = _scale_indices(work, axes), summaries[start]
    if not summary[_SEEN]:
        _read_table(source, target, summary, start, start + int(size))
    divisor, lower, upper = summary[_DIVISOR], summary[_LOWER], summary[_UPPER]
    count, base = draft_linear(work, 0, axes)
    base += start
    if count == 0:
        lower = upper = target[int(base)]
    elif count == 1:
        edge = work.edges[work.counts[EDGES]]
        gate, stride = edge.literal >> 1, edge.weight
        first, last = work.gates[gate].lower, work.gates[gate].upper
        if is_boolean(work.gates, gate) and first < last:
            if_false, if_true = target[int(base)], target[int(base + stride)]
            if abs(if_true - if_false) < np.inf:
                return two_valued(work, gate, if_false, if_true, divisor)
        if last - first + 1 < size:
            lower, upper = np.inf, -np.inf
            for value in range(int(first), int(last) + 1):
                entry = target[int(base + stride * value)]
                lower, upper = min(lower, entry), max(upper, entry)
    return drafted(work, TABLE, base, count, lower, upper, divisor)
