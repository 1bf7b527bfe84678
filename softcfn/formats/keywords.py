"""toulbar2's functions given by a keyword: each reads its parameters and gives the terms of its cost.

They compare values by their positions in the domains, except that alldiff and gcc compare their names.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from softcfn.expressions import Expr, distinct_count, maximum, stack
from softcfn.formats.automata import regular_terms, weighted_regular_terms
from softcfn.formats.cost_functions import Term, hard_term, value_counts, whole_amounts
from softcfn.formats.gap_keywords import GAP_KEYWORDS, MISSED_BY, count_limits
from softcfn.formats.parameters import Parameters
from softcfn.formats.source import shown
from softcfn.formats.tables import LARGEST_DOMAIN
from softcfn.gates.kinds import Ints
from softcfn.rules import all_different

_LONGEST_PAIRWISE = 2_000
_KNAPSACK_STATE = ("deltacosts",), ("lb", "assigneddeltas")


def keyword_reader(keyword: str, scope: Ints, given: Parameters) -> Callable[[], list[Term]]:
    """What reads the parameters of this function."""
    if keyword not in _KEYWORDS:
        raise given.error(f"the function {shown(keyword)} is not supported; those that are: {' '.join(_KEYWORDS)}")
    if not len(scope) or len(set(scope.tolist())) < len(scope):
        raise given.error(f"{keyword} needs a scope of distinct variables")
    if keyword in _ARITHMETIC and len(scope) != 2:
        raise given.error(f"{keyword} needs two variables, not {len(scope)}")
    if keyword not in _ARITHMETIC and given.sizes[scope].max() > LARGEST_DOMAIN:
        raise given.error(f"{keyword} needs variables of at most {LARGEST_DOMAIN:,} values")
    return partial(_KEYWORDS[keyword], scope, given)


def _all_different(scope: Ints, given: Parameters, metrics: tuple[str, ...]) -> list[Term]:
    """The measure "var" counts the variables that repeat a value; "dec" and "decbi" count equal pairs."""
    metric, weight, x = given.metric(*metrics), given.cost("cost"), given.x[scope]
    holds = partial(all_different, x)
    if metric == "hard":
        return [hard_term(holds())]
    if metric == "var":
        return [Term(weight, len(x) - distinct_count(x), len(x) - 1)]
    if len(x) > _LONGEST_PAIRWISE:
        raise given.error(f"the measure {metric} is supported on at most {_LONGEST_PAIRWISE:,} variables")
    first, second = np.triu_indices(len(x), 1)
    width = given.sizes[scope].max()
    if len(x) < 3 or width > 2 * len(x):
        return [Term(weight, (x[first] == x[second]).sum(), len(first), holds)]
    # The k-th variable with a value makes k - 1 pairs. Unlike the pairs themselves, this has a tight linear relaxation.
    pairs = maximum(value_counts(x, np.arange(width))[:, None] - np.arange(1, len(x)), 0).sum()
    return [Term(weight, pairs, len(first), holds)]


def _hard_all_different(scope: Ints, given: Parameters) -> list[Term]:
    ignored = given.values("exceptedvalues") if given.has_more("exceptedvalues") else np.zeros(0, np.int64)
    given.no_solver_state(("removedvalues", "deltacosts"))
    x, ignored = given.by_name(scope, ignored)
    return [hard_term(all_different(x, ignore=set(ignored.tolist())))]


def _cardinality(scope: Ints, given: Parameters, metrics: tuple[str, ...], summed: bool = False) -> list[Term]:
    """With "var" the greater of the total shortage and excess, with "dec" their sum, with "wdec" a weighted sum."""
    metric, weight, x = given.metric(*metrics), given.cost("cost"), given.x[scope]
    limits, weights = {}, {}
    for _ in given.entries("bounds", grouped=True):
        value, fewest = given.number(), given.number(least=0)
        limits[value] = fewest, given.number(least=fewest)
        weights[value] = (given.cost(), given.cost()) if metric == "wdec" else (weight, weight)
    least, most = np.array(list(limits.values()), np.int64).reshape(-1, 2).T
    counts = value_counts(x, np.array(list(limits), np.int64))
    holds = partial(_all_within, counts, least, most)
    if metric == "hard":
        return [hard_term(holds())]
    shortage, excess = maximum(least - counts, 0), maximum(counts - most, 0)
    if metric == "wdec":
        return [
            term
            for row, (short, over) in enumerate(weights.values())
            for term in (Term(short, shortage[row], int(least[row])), Term(over, excess[row], len(x)))
        ]
    amount = maximum(shortage.sum(), excess.sum()) if metric == "var" and not summed else (shortage + excess).sum()
    return [Term(weight, amount, sum(least.tolist()) + len(x), holds)]


def _hard_cardinality(scope: Ints, given: Parameters) -> list[Term]:
    values, least, most = count_limits(given)
    given.no_solver_state(("removedvalues", "deltacosts", "deltaCosts"), ("lb", "sumcostsprojectonvar"))
    return [hard_term(_all_within(value_counts(*given.by_name(scope, values)), least, most))]


def _all_within(counts: Expr, least: Ints, most: Ints) -> Expr:
    return ((counts >= least) & (counts <= most)).all()


def _among(scope: Ints, given: Parameters) -> list[Term]:
    """How far the number of variables with one of the values lies outside a range."""
    given.metric("var")
    weight, least = given.cost("cost"), given.number("min", 0)
    most = given.number("max", least)
    count = value_counts(given.x[scope], given.values()).sum()
    amount = maximum(maximum(least - count, count - most), 0)
    return [Term(weight, amount, max(least, len(scope) - most), lambda: (count >= least) & (count <= most))]


def _same(scope: Ints, given: Parameters) -> list[Term]:
    """The fewest variables to change so that one list is a permutation of the other."""
    weight, (first, second) = given.cost("cost"), given.two_lists()
    if len(first) != len(second) or sorted(first + second) != sorted(scope.tolist()):
        raise given.error("ssame needs its scope split into two lists of equal length")
    values = np.arange(given.sizes[scope].max())
    surplus = value_counts(given.x[first], values) - value_counts(given.x[second], values)
    return [Term(weight, maximum(surplus, 0).sum(), len(first), lambda: (surplus == 0).all())]


def _knapsack(scope: Ints, given: Parameters) -> list[Term]:
    """The weights of the variables that are 1 add up to the capacity or more."""
    capacity = given.number("capacity")
    weights = np.array([given.number() for _ in given.entries("weights", len(scope))])
    given.no_solver_state(*_KNAPSACK_STATE)
    if given.sizes[scope].max() > 2:
        raise given.error("knapsack needs variables with the values 0 and 1; knapsackv takes others")
    return [hard_term(given.x[scope] @ weights >= capacity)]


def _at_least(given: Parameters, capacity: int, items: list[tuple[int, int, int]]) -> list[Term]:
    variables, values, weights = np.array(items, np.int64).reshape(-1, 3).T
    return [hard_term((given.x[variables] == values) @ weights >= capacity)]


def _knapsack_by_variable(scope: Ints, given: Parameters) -> list[Term]:
    capacity = given.number("capacity")
    items = [
        (variable, given.number(), given.number())
        for _, variable in zip(given.entries("weights", len(scope)), scope, strict=True)
        for _ in given.entries("", grouped=True)
    ]
    given.no_solver_state(*_KNAPSACK_STATE)
    return _at_least(given, capacity, items)


def _knapsack_by_value(scope: Ints, given: Parameters) -> list[Term]:
    capacity = given.number("capacity")
    items = [(given.variable(), given.number(), given.number()) for _ in given.entries("weightedvalues", grouped=True)]
    if not {variable for variable, _, _ in items} <= set(scope.tolist()):
        raise given.error("knapsackv weighs a variable that is not in its scope")
    given.no_solver_state(*_KNAPSACK_STATE)
    return _at_least(given, capacity, items)


def _clique(scope: Ints, given: Parameters) -> list[Term]:
    """At most one variable takes one of the values listed for it."""
    given.number("rhs", 1, 1)
    items = [
        (variable, value, -1)
        for _, variable in zip(given.entries("values", len(scope)), scope, strict=True)
        for value in given.values("").tolist()
    ]
    return _at_least(given, -1, items)


def _maximum(scope: Ints, given: Parameters) -> list[Term]:
    """The greatest of the variables' own costs, which are the default unless they are listed."""
    default = given.finite_cost("defaultcost")
    listed: dict[int, dict[int, float]] = {variable: {} for variable in scope.tolist()}
    for _ in given.entries("tuples", grouped=True):
        if (variable := given.variable()) not in listed:
            raise given.error("this function has a cost for a variable that is not in its scope")
        value = given.number()
        listed[variable][value] = given.finite_cost()
    costs, unit = whole_amounts(np.array([default, *(cost for row in listed.values() for cost in row.values())]), 2)
    rises = np.split((costs[1:] - costs[0]).astype(np.int64), np.cumsum(list(map(len, listed.values())))[:-1])
    above_default = [
        (given.x[variable] == np.array(list(row), np.int64)) @ rise
        for (variable, row), rise in zip(listed.items(), rises, strict=True)
    ]
    return [Term(unit, stack(above_default).max() + int(costs[0]), int(costs.max()))]


def _comparison(scope: Ints, given: Parameters, missed_by: Callable[[Expr], Expr]) -> list[Term]:
    """``x`` against ``y + offset``: it costs what it is missed by, and is forbidden past a tolerance."""
    (x, y), offset, tolerance = given.x[scope], given.number(), given.number(least=0)
    gap = missed_by(x - y - offset)
    most = min(tolerance, int(given.sizes[scope].max()) + abs(offset))
    return [hard_term(gap <= tolerance), Term(1.0 if tolerance else 0.0, maximum(gap, 0), most)]


def _disjunction(scope: Ints, given: Parameters) -> list[Term]:
    """Two tasks with these starts and lengths pay if they overlap."""
    (x, y), x_length, y_length = given.x[scope], given.number(), given.number()
    return [Term(given.cost(), (x < y + y_length) & (y < x + x_length), 1)]


def _optional_disjunction(scope: Ints, given: Parameters) -> list[Term]:
    """Two tasks must not overlap, but either can be dropped at a cost by taking its last start."""
    (x, y), (x_length, y_length, x_last, y_last) = given.x[scope], [given.number() for _ in range(4)]
    apart = (x >= x_last) | (y >= y_last) | (x >= y + y_length) | (y >= x + x_length)
    rule = (x <= x_last) & (y <= y_last) & apart
    return [hard_term(rule), Term(given.cost(), x == x_last, 1), Term(given.cost(), y == y_last, 1)]


_Reader = Callable[[Ints, Parameters], list[Term]]
_ARITHMETIC: dict[str, _Reader] = {
    **{name: partial(_comparison, missed_by=MISSED_BY[name]) for name in (">=", ">", "<=", "<")},
    "=": partial(_comparison, missed_by=MISSED_BY["=="]),
    "disj": _disjunction,
    "sdisj": _optional_disjunction,
}
_KEYWORDS: dict[str, _Reader] = {
    "salldiff": partial(_all_different, metrics=("var", "dec", "decbi")),
    "salldiffdp": partial(_all_different, metrics=("var",)),
    "salldiffkp": partial(_all_different, metrics=("hard",)),
    "alldiff": _hard_all_different,
    "sgcc": partial(_cardinality, metrics=("var", "dec", "wdec")),
    "sgcckp": partial(_cardinality, metrics=("hard",)),
    "gcc": _hard_cardinality,
    "sgccdp": partial(_cardinality, metrics=("var",), summed=True),
    "sregular": partial(regular_terms, metrics=("var", "edit")),
    "sregulardp": partial(regular_terms, metrics=("var",)),
    "samong": _among,
    "samongdp": _among,
    "ssame": _same,
    "knapsack": _knapsack,
    "knapsackp": _knapsack_by_variable,
    "knapsackv": _knapsack_by_value,
    "clique": _clique,
    "max": _maximum,
    "smaxdp": _maximum,
    "wregular": weighted_regular_terms,
    **GAP_KEYWORDS,
    **_ARITHMETIC,
}
