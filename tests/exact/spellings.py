"""Rules on label sequences, spelled in many ways, each with its d in plain Python."""

import itertools

import numpy as np

import softcfn as sc


def returns(v):
    return sum(v[i] != v[i - 1] and v[i] in v[:i] for i in range(1, len(v)))


def once_by_comparison(m, y, mask, penalty):
    def rule(seen):
        return len(seen) < 2 or (seen[-1] != seen[-2]).implies(~(seen[:-1] == seen[-1]).any())

    m.soft_prefix(y, rule, penalty)


def once_by_count(m, y, mask, penalty):
    m.soft_prefix(y, lambda s: len(s) < 3 or (s[-1] == s[-2]) | ((s[:-2] == s[-1]).sum() == 0), penalty)


def once_by_onehot(m, y, mask, penalty):
    hot = y.onehot
    for i in range(2, len(y)):
        m.soft(~(hot[i] & ~hot[i - 1] & hot[:i].any(0)).any(), penalty)


def once_by_labels(m, y, mask, penalty):
    for label in y.labels:

        def rule(seen, label=label):
            has = seen == label
            return len(seen) < 3 or (has[-1] & ~has[-2]).implies(~has[:-2].any())

        m.soft_prefix(y, rule, penalty)


def once_by_cumsum(m, y, mask, penalty):
    hot = y.onehot
    m.soft((hot[1:] & ~hot[:-1]).implies(hot.cumsum(0)[:-1] == 0), penalty)


def once_by_run_starts(m, y, mask, penalty):
    hot = y.onehot
    m.soft(hot[0] + (hot[1:] & ~hot[:-1]).sum(0) <= 1, penalty, measure="amount")


def once_by_distinct(m, y, mask, penalty):
    m.penalize(1 + (y[1:] != y[:-1]).sum() - sc.distinct_count(y), penalty)


def no_abc(m, y, mask, penalty):
    a, b, c = y.labels[:3]
    moves = {(state, label): int(label == a) for state in range(3) for label in y.labels} | {(1, b): 2}
    del moves[2, c]
    m.soft(sc.regular(y, moves, 0, [0, 1, 2]), penalty)


def _soft(rule, **options):
    return lambda m, y, mask, penalty: m.soft(rule(y, mask, *y.labels[:3]), penalty, **options)


def _has_abc(v):
    return any(v[i : i + 3] == (0, 1, 2) for i in range(len(v)))


def _masked(v, mask):
    return [label for label, flag in zip(v, mask, strict=True) if flag]


# By name: what states the rule, and its d for a tuple of codes and a mask.
SPELLINGS = {
    **{
        state.__name__: (state, lambda v, mask: returns(v))
        for state in (
            once_by_comparison,
            once_by_count,
            once_by_onehot,
            once_by_labels,
            once_by_cumsum,
            once_by_run_starts,
            once_by_distinct,
        )
    },
    "one run": (_soft(lambda y, *_: sc.one_run_per_label(y)), lambda v, mask: returns(v) > 0),
    "automaton": (no_abc, lambda v, mask: _has_abc(v)),
    "trigrams": (
        _soft(lambda y, mask, a, b, c: ~((y[:-2] == a) & (y[1:-1] == b) & (y[2:] == c)).any()),
        lambda v, mask: _has_abc(v),
    ),
    "exists": (_soft(lambda y, mask, a, b, c: (y == a).any()), lambda v, mask: 0 not in v),
    "at most one": (
        _soft(lambda y, mask, a, b, c: (y == a).sum() <= 1, measure="amount"),
        lambda v, mask: max(0, v.count(0) - 1),
    ),
    "running count": (
        _soft(lambda y, mask, a, b, c: (y == b).cumsum() <= 1),
        lambda v, mask: sum(v[: i + 1].count(1) > 1 for i in range(len(v))),
    ),
    "exactly two": (_soft(lambda y, mask, a, b, c: sc.count(y, c) == 2), lambda v, mask: v.count(2) != 2),
    "as many": (
        _soft(lambda y, mask, a, b, c: (y == a).sum() == (y == b).sum(), measure="amount"),
        lambda v, mask: abs(v.count(0) - v.count(1)),
    ),
    "one implies another": (
        _soft(lambda y, mask, a, b, c: (y == a).any().implies((y == b).sum() >= 2)),
        lambda v, mask: 0 in v and v.count(1) < 2,
    ),
    "answered later": (
        _soft(lambda y, mask, a, b, c: [(y[i] == a).implies((y[i + 1 :] == b).any()) for i in range(len(y))]),
        lambda v, mask: sum(v[i] == 0 and 1 not in v[i + 1 :] for i in range(len(v))),
    ),
    "few kinds": (_soft(lambda y, *_: sc.distinct_count(y) <= 2), lambda v, mask: len(set(v)) > 2),
    "ends agree": (_soft(lambda y, *_: y[0] == y[-1]), lambda v, mask: v[0] != v[-1]),
    "mirror": (_soft(lambda y, *_: y == y[::-1]), lambda v, mask: sum(np.not_equal(v, v[::-1]))),
    "by implies": (
        _soft(lambda y, mask, a, b, c: (y == a).implies(mask)),
        lambda v, mask: _masked(v, ~mask).count(0),
    ),
    "by indexing": (
        _soft(lambda y, mask, a, b, c: y[mask].isin([a, b])),
        lambda v, mask: sum(label > 1 for label in _masked(v, mask)),
    ),
    "count by indexing": (
        _soft(lambda y, mask, a, b, c: (y[~mask] != a).sum() <= 1),
        lambda v, mask: sum(label != 0 for label in _masked(v, ~mask)) > 1,
    ),
    "any by indexing": (
        _soft(lambda y, mask, a, b, c: (y[mask] == a).any() | (y == b)[mask].all()),
        lambda v, mask: not (0 in _masked(v, mask) or set(_masked(v, mask)) <= {1}),
    ),
    "changes by indexing": (
        _soft(lambda y, mask, *_: y[:-1][~mask[:-1]] == y[1:][~mask[:-1]]),
        lambda v, mask: sum(v[i] != v[i + 1] and not mask[i] for i in range(len(v) - 1)),
    ),
    "masked count": (
        _soft(lambda y, mask, a, b, c: ((y == a) & mask).sum() >= mask.sum() - 1, measure="amount"),
        lambda v, mask: max(0, sum(mask) - 1 - _masked(v, mask).count(0)),
    ),
}


def objectives(scores, transitions, mask, penalties):
    """The objective of every labelling, by brute force. ``penalties`` maps names of spellings to numbers."""
    result = {}
    for v in itertools.product(range(scores.shape[1]), repeat=len(scores)):
        total = scores[np.arange(len(v)), v].sum() + transitions[v[:-1], v[1:]].sum()
        distances = [(penalty, SPELLINGS[name][1](v, mask)) for name, penalty in penalties.items()]
        result[v] = total - sum(penalty * d for penalty, d in distances if d)
    return result


def sequence_model(scores, transitions, mask, penalties):
    m = sc.Model()
    y = m.labels(len(scores), [f"L{code}" for code in range(scores.shape[1])], name="y")
    m.maximize(y.score(scores) + y.transition_score(transitions))
    for name, penalty in penalties.items():
        SPELLINGS[name][0](m, y, mask, penalty)
    return m
