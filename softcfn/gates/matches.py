"""Sums and conjunctions, and the special case of those that compare many variables with one."""

from softcfn._support.jit import inner_kernel
from softcfn.gates.arithmetic import select, total
from softcfn.gates.intern import Workspace
from softcfn.gates.kinds import AND, EQ, SUM, VAR, Records
from softcfn.gates.logic import conjunction, has_value
from softcfn.gates.views import View, load, store, view_of

_FEWEST_MATCHES, WIDEST_PIVOT = 4, 64
# ``latest`` describes the last count per value: its size, kind and values; then its results; then its terms.
_RESULTS, _TERMS = 1, 1 + WIDEST_PIVOT


@inner_kernel
def _pivot(work: Workspace, count: int) -> int:
    """A variable with few values that every term compares with another variable; 0 if there is none."""
    first, second = 0, 0
    for term in range(count):
        gate = work.gates[work.terms[term].gate]
        if gate.op != EQ or work.terms[term].scale != work.terms[0].scale:
            return 0
        left, right = work.edges[gate.start].literal >> 1, work.edges[gate.start + 1].literal >> 1
        if work.gates[left].op != VAR or work.gates[right].op != VAR:
            return 0
        if term == 0:
            first, second = left, right
        first = first if first == left or first == right else 0
        second = second if second == left or second == right else 0
    pivot = max(first, second)
    return pivot if 1 < work.gates[pivot].upper - work.gates[pivot].lower < WIDEST_PIVOT else 0


@inner_kernel
def _fold(work: Workspace, op: int, begin: int, end: int) -> View:
    return view_of(work.gates, conjunction(work, begin, end)) if op == AND else total(work, begin, end)


@inner_kernel
def sum_or_conjunction(work: Workspace, latest: Records, op: int, count: int) -> View:
    """Counting matches of one variable p is done per value: ``sum(x == p)`` is ``[sum(x == v) for v][p]``.

    The counts no longer involve p, so rules that ask the same of many variables share them. A count that extends the
    last one, as a rule over prefixes does, starts from its results.
    """
    pivot = _pivot(work, count) if count >= _FEWEST_MATCHES and (op == SUM or work.terms[0].scale < 0) else 0
    if not pivot:
        return _fold(work, op, 0, count)
    lower, upper = work.gates[pivot].lower, work.gates[pivot].upper
    known, end = latest[0].gate, count + int(upper - lower) + 1
    if known > count or load(latest, 0) != (known, op + 0.0, lower, upper):
        known = 0
    for term in range(count):
        gate, scale, offset, divisor = load(work.terms, term)
        edge = work.gates[gate].start
        other = ((work.edges[edge].literal + work.edges[edge + 1].literal) >> 1) - pivot
        if term < known and load(latest, _TERMS + term) != (other, scale, offset, divisor):
            known = 0
        store(latest, _TERMS + term, (other, scale, offset, divisor))
    store(latest, 0, (count, op + 0.0, lower, upper))
    for value in range(end - count):
        store(work.terms, end, load(latest, _RESULTS + value))
        top = end + 1 if known else end
        for term in range(known, count):
            other, scale, offset, divisor = load(latest, _TERMS + term)
            match = view_of(work.gates, has_value(work, other, lower + value))
            store(work.terms, top, (match[0], scale * match[1], scale * match[2] + offset, divisor))
            top += 1
        result = _fold(work, op, end, top)
        store(work.terms, count + value, result)
        store(latest, _RESULTS + value, result)
    return select(work, (pivot, 1.0, -lower, 1.0), count, end)
