"""toulbar2's keywords that start with w, which pay for each count or sum by the gap to what it should be.

With the measure "hard" a gap costs 1, with "lin" its size, and with "quad" its square; each times the cost.
"""

from collections.abc import Callable

import numpy as np

from softcfn.expressions import Expr, maximum
from softcfn.formats.cost_functions import Term, hard_term, value_counts
from softcfn.formats.parameters import Parameters
from softcfn.formats.source import shown
from softcfn.gates.kinds import Ints

MISSED_BY: dict[str, Callable[[Expr], Expr]] = {  # from the left side less the right; not positive where it holds
    ">=": lambda lead: -lead,
    ">": lambda lead: 1 - lead,
    "<=": lambda lead: lead,
    "<": lambda lead: lead + 1,
    "==": abs,
    "!=": lambda lead: 1 * (lead == 0),
}


def _pricing(given: Parameters, metrics: tuple[str, ...] = ("hard", "lin", "quad")) -> Callable[[Expr, int], Term]:
    """Read the measure and the cost. Returns what prices an array of gaps, given how large one can be."""
    metric, weight = given.metric(*metrics), given.cost("cost")

    def priced(gaps: Expr, most: int) -> Term:
        if metric == "hard":
            amounts, most = gaps > 0, 1
        else:
            amounts = maximum(gaps, 0)
        if metric == "quad":
            amounts, most = amounts * amounts, most * most
        return Term(weight, amounts.sum(), most * gaps.size, lambda: (gaps <= 0).all())

    return priced


def _compared(given: Parameters, left: Expr, most: int, right: Expr | None = None) -> tuple[Expr, int]:
    """Read a comparator, and the right side unless it is given. Both sides lie from 0 to ``most``."""
    if (comparator := given.word("comparator")) not in MISSED_BY:
        raise given.error(f"the comparator {shown(comparator)} is not one of {' '.join(MISSED_BY)}")
    if right is not None:
        return MISSED_BY[comparator](left - right), most + 1
    return MISSED_BY[comparator](left - (target := given.number("to"))), most + abs(target) + 1


def _outside(counts: Expr, least: Ints | int, most: Ints | int) -> Expr:
    return maximum(least - counts, counts - most)


def count_limits(given: Parameters) -> tuple[Ints, Ints, Ints]:
    """Read values, each with its least and its greatest count."""
    rows = {}
    for _ in given.entries("bounds", grouped=True):
        if (value := given.number()) in rows:
            raise given.error(f"the value {value} has bounds already")
        rows[value] = value, (fewest := given.number(least=0)), given.number(least=fewest)
    values, least, most = np.array(list(rows.values()), np.int64).reshape(-1, 3).T
    return values, least, most


def _halves(scope: Ints, given: Parameters) -> Expr:
    if len(scope) % 2:
        raise given.error("this function needs a scope of two lists of equal length")
    return given.x[scope.reshape(2, -1)]


def _among(scope: Ints, given: Parameters) -> list[Term]:
    priced, count, least = _pricing(given), value_counts(given.x[scope], given.values()).sum(), given.number("min", 0)
    return [priced(_outside(count, least, given.number("max", least)), max(least, len(scope)))]


def _among_last(scope: Ints, given: Parameters) -> list[Term]:
    priced, x = _pricing(given, ("hard",)), given.x[scope]
    return [priced(abs(value_counts(x[:-1], given.values()).sum() - x[-1]), 1)]


def _sum(scope: Ints, given: Parameters) -> list[Term]:
    priced = _pricing(given)
    return [priced(*_compared(given, given.x[scope].sum(), int(given.sizes[scope].sum())))]


def _sum_last(scope: Ints, given: Parameters) -> list[Term]:
    priced, x = _pricing(given), given.x[scope]
    return [priced(*_compared(given, x[:-1].sum(), int(given.sizes[scope].sum()), x[-1]))]


def _overlap(scope: Ints, given: Parameters) -> list[Term]:
    priced, (first, second) = _pricing(given), _halves(scope, given)
    return [priced(*_compared(given, ((first == second) & (first != 0)).sum(), len(first)))]


def _all_different(scope: Ints, given: Parameters) -> list[Term]:
    return [_pricing(given)(value_counts(given.x[scope], np.arange(given.sizes[scope].max())) - 1, len(scope) - 1)]


def _cardinality(scope: Ints, given: Parameters) -> list[Term]:
    priced, (values, least, most) = _pricing(given), count_limits(given)
    return [priced(_outside(value_counts(given.x[scope], values), least, most), int(least.max(initial=len(scope))))]


def _same(scope: Ints, given: Parameters, limited: bool = False) -> list[Term]:
    priced, halves, width = _pricing(given), _halves(scope, given), given.sizes[scope].max()
    first, second = (value_counts(half, np.arange(width)) for half in halves)
    terms = [priced(abs(first - second), len(scope) // 2)]
    if limited:
        values, least, most = count_limits(given)
        known = (values >= 0) & (values < width)  # toulbar2 passes over the others
        widest = int(least.max(initial=len(scope)))
        for counts in (first, second):
            terms.append(priced(_outside(counts[values[known]], least[known], most[known]), widest))
    return terms


def _diverse(scope: Ints, given: Parameters) -> list[Term]:
    """At least so many variables differ from the given values."""
    distance, values = given.number("distance", 0), [given.number() for _ in given.entries("values", len(scope))]
    return [hard_term((given.x[scope] != values).sum() >= distance)]


GAP_KEYWORDS: dict[str, Callable[[Ints, Parameters], list[Term]]] = {
    "wamong": _among,
    "wvaramong": _among_last,
    "wsum": _sum,
    "wvarsum": _sum_last,
    "woverlap": _overlap,
    "walldiff": _all_different,
    "walldifferent": _all_different,
    "wgcc": _cardinality,
    "wsame": _same,
    "wsamegcc": lambda scope, given: _same(scope, given, limited=True),
    **dict.fromkeys(("wdiverse", "whdiverse", "wtdiverse"), _diverse),
}
