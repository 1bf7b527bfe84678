"""Predicates that were written once the operations were fixed, and not used to change them."""

from collections import Counter
from itertools import accumulate, combinations, pairwise

from benchmarks.icn_predicates import BITS, FROM_ZERO, POSITIONS, Case, runs, tagging, windows

HELD_OUT = [
    Case("maximum > p", lambda v, p: max(v) > p, 3, 5),
    Case("maximum != p", lambda v, p: max(v) != p, 4, 3),
    Case("p does not occur", lambda v, p: p not in v, 3, 1),
    Case("p occurs at least twice", lambda v, p: v.count(p) >= 2, 2, 4),
    Case("exactly p even values", lambda v, p: sum(a % 2 == 0 for a in v) == p, 1, 3),
    Case("fewer than p distinct values", lambda v, p: len(set(v)) < p, 3, 4),
    Case("some value occurs p times or more", lambda v, p: max(Counter(v).values()) >= p, 3, 4),
    Case("some value repeats", lambda v: len(set(v)) < len(v)),
    Case("each value occurs 0 or 2 times", lambda v: set(Counter(v).values()) == {2}),
    Case("sum divisible by p", lambda v, p: sum(v) % p == 0, 3, 4),
    Case("first half sums to less than the second", lambda v: sum(v[: len(v) // 2]) < sum(v[len(v) // 2 :])),
    Case("first counts the 1s among the rest", lambda v: v[0] == v[1:].count(1), **FROM_ZERO),
    Case("last is the minimum", lambda v: v[-1] == min(v)),
    Case("first < last", lambda v: v[0] < v[-1]),
    Case("range >= p", lambda v, p: max(v) - min(v) >= p, 3, 2),
    Case("never rises", lambda v: all(a >= b for a, b in pairwise(v))),
    Case("rises by 0 or 1", lambda v: all(b - a in (0, 1) for a, b in pairwise(v))),
    Case("falls by at most p", lambda v, p: all(a - b <= p for a, b in pairwise(v)), 1, 2),
    Case("neighbours at least p apart", lambda v, p: all(abs(a - b) >= p for a, b in pairwise(v)), 2, 3),
    Case("at most p inversions", lambda v, p: sum(a > b for a, b in combinations(v, 2)) <= p, 2, 4),
    Case("no two values sum to p", lambda v, p: all(a + b != p for a, b in combinations(v, 2)), 6, 5),
    Case("no three rise in a row", lambda v: not any(a < b < c for a, b, c in windows(v, 3))),
    Case(
        "valley", lambda v: any(v[:i] == sorted(v[:i], reverse=True) and v[i:] == sorted(v[i:]) for i in range(len(v)))
    ),
    Case("prefix sums at most p", lambda v, p: max(accumulate(v)) <= p, 2, 3, range(-2, 3), ((6, range(-3, 4)),)),
    Case("exactly one fixed point", lambda v: sum(a == i for i, a in enumerate(v)) == 1, **POSITIONS),
    Case("no cycle of two", lambda v: all(v[a] != i or a == i for i, a in enumerate(v)), **POSITIONS),
    Case(
        "ones at least p apart",
        lambda v, p: all(j - i >= p for i, j in combinations([i for i, a in enumerate(v) if a], 2)),
        2,
        3,
        **BITS,
    ),
    Case("a zero in any p", lambda v, p: all(0 in w for w in windows(v, p)), 3, 4, **BITS),
    tagging("does not end with D", lambda v: v[-1] != "D", "DNVA"),
    tagging("A is followed by A or N", lambda v: all(b in "AN" for a, b in pairwise([*v, "."]) if a == "A"), "DNVA"),
    tagging("exactly one V, not first", lambda v: v.count("V") == 1 and v[0] != "V", "DNVA"),
    tagging("at most p tags other than O", lambda v, p: len(v) - v.count("O") <= p, "OXYZ", 2, 3),
    tagging("exactly p runs", lambda v, p: len(runs(v)) == p, "ABC", 2, 4),
    tagging("fields in the order A, B, C", lambda v: v == sorted(v), "ABC"),
    tagging("typed BIO", lambda v: all(a.lower() == b for a, b in pairwise(["O", *v]) if b.islower()), "OPpLl"),
    tagging("spans of X last at least p", lambda v, p: all(k >= p for tag, k in runs(v) if tag == "X"), "OXY", 2, 3),
    tagging("O is the commonest tag", lambda v: v.count("O") == max(Counter(v).values()), "OXY"),
    tagging("the first tag never returns", lambda v: [tag for tag, _ in runs(v)].count(v[0]) == 1, "ABCD"),
    # The two exceptions: the arguments p+1 and k*n were added for them.
    Case("all values within p..p+1", lambda v, p: all(p <= a <= p + 1 for a in v), 2, 3),
    Case("sum > 3 n", lambda v: sum(v) > 3 * len(v)),
]
