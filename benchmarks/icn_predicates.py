"""Predicates from the XCSP3 core and from tagging, each with a training instance and two larger test instances."""

from collections import Counter
from collections.abc import Callable
from itertools import combinations, groupby, pairwise
from typing import Any, NamedTuple


class Case(NamedTuple):
    name: str
    predicate: Callable[..., bool]
    parameter: Any = None
    test_parameter: Any = None
    domain: Any = range(1, 6)
    tests: tuple[tuple[int, Any], ...] = ((6, range(1, 8)), (8, range(1, 5)))  # those that do not apply are skipped


def runs(values: list[Any]) -> list[tuple[Any, int]]:
    return [(value, len(list(run))) for value, run in groupby(values)]


def windows(values: list[Any], width: int) -> list[list[Any]]:
    return [values[start : start + width] for start in range(len(values) - width + 1)]


def tagging(name: str, predicate: Callable[..., bool], tags: Any, parameter: Any = None, test: Any = None) -> Case:
    return Case(name, predicate, parameter, test, tags, ((6, tags), (7 if len(tags) > 4 else 8, tags)))


def is_circuit(values: list[int]) -> bool:
    seen, at = set(), 0
    for _ in values:
        at = values[at]
        seen.add(at)
    return len(seen) == len(values)


def is_unimodal(values: list[int]) -> bool:
    top = values.index(max(values))
    return values[:top] == sorted(values[:top]) and values[top:] == sorted(values[top:], reverse=True)


FROM_ZERO = {"domain": range(5), "tests": ((6, range(7)), (8, range(4)))}
BITS = {"domain": range(2), "tests": ((6, range(2)), (12, range(2)))}
POSITIONS = {"domain": range(4), "tests": ((6, range(6)),)}

# Known while the operations were written.
DEVELOPMENT = [
    Case("all equal", lambda v: len(set(v)) == 1),
    Case("not all equal", lambda v: len(set(v)) > 1),
    Case("maximum <= p", lambda v, p: max(v) <= p, 3, 2),
    Case("maximum == p", lambda v, p: max(v) == p, 3, 4),
    Case("sum <= p", lambda v, p: sum(v) <= p, 10, 17),
    Case("sum >= p", lambda v, p: sum(v) >= p, 14, 26),
    Case("sum <= 11", lambda v: sum(v) <= 11),
    Case("at most p distinct values", lambda v, p: len(set(v)) <= p, 2, 3),
    Case("exactly p distinct values", lambda v, p: len(set(v)) == p, 2, 3),
    Case("each value at most p times", lambda v, p: max(Counter(v).values()) <= p, 2, 3),
    Case("strictly decreasing", lambda v: all(a > b for a, b in pairwise(v))),
    Case("neighbours differ", lambda v: all(a != b for a, b in pairwise(v))),
    Case("neighbours within p", lambda v, p: all(abs(a - b) <= p for a, b in pairwise(v)), 1, 2),
    Case("range <= p", lambda v, p: max(v) - min(v) <= p, 2, 1),
    Case("p occurs exactly once", lambda v, p: v.count(p) == 1, 2, 4),
    Case("1 occurs at most p times", lambda v, p: v.count(1) <= p, 1, 2),
    Case("palindrome", lambda v: v == v[::-1]),
    Case("first is the maximum", lambda v: v[0] == max(v)),
    Case("all different except 0", lambda v: all(a != b or a == 0 for a, b in combinations(v, 2)), **FROM_ZERO),
    Case("unimodal", is_unimodal),
    Case("circuit", is_circuit, **POSITIONS),
    Case("three in a row sum to at most p", lambda v, p: all(sum(w) <= p for w in windows(v, 3)), 8, 9),
    Case("even sum", lambda v: sum(v) % 2 == 0),
    Case("first half lex <= second half", lambda v: v[: len(v) // 2] <= v[len(v) // 2 : len(v) // 2 * 2]),
    Case("1 precedes 2", lambda v: 2 not in v or 1 in v[: v.index(2)]),
    Case("one run per value", lambda v: len(runs(v)) == len(set(v))),
    Case("runs of at most p", lambda v, p: all(length <= p for _, length in runs(v)), 2, 3),
    Case("at most p changes", lambda v, p: len(runs(v)) - 1 <= p, 1, 2),
    tagging("I follows B or I", lambda v: all(b != "I" or a != "O" for a, b in pairwise(["O", *v])), "OBI"),
    tagging("tag p is contiguous", lambda v, p: sum(tag == p for tag, _ in runs(v)) <= 1, "ABCD", "B", "D"),
    Case("minimum == p", lambda v, p: min(v) == p, 2, 3),
    Case("p is at the end and nowhere else", lambda v, p: v[-1] == p and p not in v[:-1], 2, 3),
    Case("last is among the others", lambda v: v[-1] in v[:-1]),
    Case("last is the sum of the others", lambda v: v[-1] == sum(v[:-1]), **FROM_ZERO),
    Case("last is the maximum of the others", lambda v: v[-1] == max(v[:-1])),
    Case("the maximum is unique", lambda v: v.count(max(v)) == 1),
    Case("p values are 2 or 3", lambda v, p: sum(a in (2, 3) for a in v) == p, 2, 3),
    Case("as many 1s as 2s", lambda v: v.count(1) == v.count(2)),
    Case("sum within p..p+2", lambda v, p: p <= sum(v) <= p + 2, 10, 18),
    Case("position-weighted sum <= p", lambda v, p: sum(i * a for i, a in enumerate(v)) <= p, 15, 50),
    Case("sum of squares <= p", lambda v, p: sum(a * a for a in v) <= p, 30, 60),
    Case("queens", lambda v: all(len({a + k * i for i, a in enumerate(v)}) == len(v) for k in (-1, 0, 1))),
    Case("at most two of length p overlap", lambda v, p: all(sum(a <= t < a + p for a in v) <= 2 for t in v), 2, 3),
    Case(
        "inverse of itself",
        lambda v: all(v[a - 1] == i + 1 for i, a in enumerate(v)),
        None,
        None,
        range(1, 5),
        ((6, range(1, 7)),),
    ),
    Case("values form an interval", lambda v: max(v) - min(v) + 1 == len(set(v))),
    Case("no value occurs once", lambda v: 1 not in Counter(v).values()),
    Case("balanced frequencies", lambda v: max(Counter(v).values()) - min(Counter(v).values()) <= 1),
    Case("a majority value", lambda v: 2 * max(Counter(v).values()) > len(v)),
    Case("total variation <= p", lambda v, p: sum(abs(a - b) for a, b in pairwise(v)) <= p, 4, 7),
    Case("at most one descent", lambda v: sum(a > b for a, b in pairwise(v)) <= 1),
    Case("no peak", lambda v: not any(a < b > c for a, b, c in windows(v, 3))),
    Case("convex", lambda v: all(a + c >= 2 * b for a, b, c in windows(v, 3))),
    Case("cyclic neighbours differ", lambda v: all(v[i] != v[i - 1] for i in range(len(v)))),
    Case("halves share no value", lambda v: not set(v[: len(v) // 2]) & set(v[len(v) // 2 :])),
    Case("period p", lambda v, p: v[p:] == v[:-p], 2, 3),
    Case("zeros come last", lambda v: all(a != 0 or b == 0 for a, b in pairwise(v)), **FROM_ZERO),
    Case("sorted, ignoring zeros", lambda v: [a for a in v if a] == sorted(a for a in v if a), **FROM_ZERO),
    Case("p ones in a row somewhere", lambda v, p: any(a == 1 and k >= p for a, k in runs(v)), 2, 3, **BITS),
    Case("runs of at least p", lambda v, p: all(k >= p for _, k in runs(v)), 2, 3),
    Case(
        "prefix sums stay >= 0",
        lambda v: all(sum(v[: i + 1]) >= 0 for i in range(len(v))),
        None,
        None,
        range(-2, 3),
        ((6, range(-3, 4)),),
    ),
    tagging("A requires B", lambda v: "A" not in v or "B" in v, "ABCD"),
    tagging("A excludes B", lambda v: not ("A" in v and "B" in v), "ABCD"),
    tagging("no B after any A", lambda v: "A" not in v or "B" not in v[v.index("A") :], "ABCD"),
    tagging("starts with A or B, and has a C", lambda v: v[0] in "AB" and "C" in v, "ABCD"),
    tagging("no A B A", lambda v: "ABA" not in "".join(v), "ABC"),
    tagging(
        "brackets balance",
        lambda v: v.count("(") == v.count(")") and all(v[:i].count("(") >= v[:i].count(")") for i in range(len(v))),
        "()x",
    ),
    tagging("at most p spans", lambda v, p: sum(tag != "O" for tag, _ in runs(v)) <= p, "OXY", 1, 2),
    tagging("no lone tag between equal ones", lambda v: not any(a == c != b for a, b, c in windows(v, 3)), "ABCD"),
    Case("at least p distinct values", lambda v, p: len(set(v)) >= p, 3, 4),
    Case("minimum <= p", lambda v, p: min(v) <= p, 2, 1),
    Case("sum != p", lambda v, p: sum(v) != p, 12, 20),
    Case("mean < p", lambda v, p: sum(v) < p * len(v), 3, 2),
    Case("at least p values above 2", lambda v, p: sum(a > 2 for a in v) >= p, 2, 4),
    Case("between 1 and p zeros", lambda v, p: 1 <= v.count(0) <= p, 2, 3, **FROM_ZERO),
    Case("1 and 2 occur at most once each", lambda v: v.count(1) <= 1 and v.count(2) <= 1),
    Case("all equal except 0", lambda v: len(set(v) - {0}) <= 1, **FROM_ZERO),
    Case("at most p values besides 0", lambda v, p: len(set(v) - {0}) <= p, 2, 1, **FROM_ZERO),
    Case(
        "falls by at least p",
        lambda v, p: all(a - b >= p for a, b in pairwise(v)),
        1,
        2,
        range(1, 7),
        ((6, range(1, 12)),),
    ),
    Case("first is the strict minimum", lambda v: v[0] < min(v[1:])),
    Case("first is the number of distinct others", lambda v: v[0] == len(set(v[1:]))),
    Case("element: x[x[0]] == p", lambda v, p: v[v[0]] == p, 2, 4, **POSITIONS),
    Case("derangement", lambda v: len(set(v)) == len(v) and all(a != i for i, a in enumerate(v)), **POSITIONS),
    Case("values appear in order", lambda v: list(dict.fromkeys(v)) == sorted(set(v))),
    Case("lex >= its reverse", lambda v: list(v) >= list(v)[::-1]),
    Case(
        "each bin holds at most p of the items sized 1, 2, ...",
        lambda v, p: all(sum(i + 1 for i, a in enumerate(v) if a == b) <= p for b in v),
        5,
        11,
    ),
    Case("all different, within p..", lambda v, p: len(set(v)) == len(v) and min(v) >= p, 2, 1),
    Case("sorted with sum >= p", lambda v, p: list(v) == sorted(v) and sum(v) >= p, 12, 22),
    Case("at most p distinct steps", lambda v, p: len({b - a for a, b in pairwise(v)}) <= p, 2, 3),
    Case("p in a row are all different", lambda v, p: all(len(set(w)) == p for w in windows(v, p)), 3, 4),
    Case("neighbours sum to at least p", lambda v, p: all(a + b >= p for a, b in pairwise(v)), 5, 6),
    Case("ends differ by at most p", lambda v, p: abs(v[0] - v[-1]) <= p, 1, 2),
    Case("even positions hold odd values", lambda v: all(a % 2 for a in v[::2])),
    Case("monotone either way", lambda v: list(v) in (sorted(v), sorted(v, reverse=True))),
    Case("at most 2 ones in any p", lambda v, p: all(sum(w) <= 2 for w in windows(v, p)), 3, 5, **BITS),
    Case("an odd number of ones", lambda v: v.count(1) % 2 == 1, **BITS),
    tagging("BILOU", lambda v: all((a in "BI") == (b in "IL") for a, b in pairwise(["O", *v, "O"])), "BILOU"),
    tagging("each D is followed by an N", lambda v: all(b == "N" for a, b in pairwise([*v, ""]) if a == "D"), "DNVA"),
    tagging("a V between the first and the last", lambda v: "V" in v[1:-1], "DNVA"),
    tagging("an N before every V", lambda v: all("N" in v[:i] for i, a in enumerate(v) if a == "V"), "DNVA"),
    tagging("no more V than N", lambda v: v.count("V") <= v.count("N"), "DNVA"),
    tagging("tag p never twice in a row", lambda v, p: (p, p) not in pairwise(v), "ABCD", "A", "C"),
    tagging("exactly one span of tag p", lambda v, p: sum(tag == p for tag, _ in runs(v)) == 1, "ABCD", "B", "A"),
    tagging("spans of X last at most p", lambda v, p: all(k <= p for tag, k in runs(v) if tag == "X"), "OXY", 2, 3),
    tagging(
        "one run per tag except O",
        lambda v: max(Counter(t for t, _ in runs(v) if t != "O").values(), default=0) <= 1,
        "OXYZ",
    ),
    tagging("begins and ends alike, not with O", lambda v: v[0] == v[-1] != "O", "OXY"),
    tagging("A and B both occur", lambda v: {"A", "B"} <= set(v), "ABCD"),
    tagging("at least half are O", lambda v: 2 * v.count("O") >= len(v), "OXY"),
    tagging(
        "X stays p away from Y",
        lambda v, p: all(abs(i - j) > p for i, a in enumerate(v) for j, b in enumerate(v) if a + b == "XY"),
        "OXY",
        1,
        2,
    ),
]
