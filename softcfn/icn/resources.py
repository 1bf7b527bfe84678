"""Operations on what positions share: the load of a value, a resource over time, a group."""

from typing import Any

import numpy as np

from softcfn.icn.arguments import Number, PerPosition, PerValue, Word
from softcfn.icn.operation import Array, of_data
from softcfn.icn.primitives import fewest_changes, group_members, occurrences, places, relate, zeros
from softcfn.icn.setting import Setting

WEIGHT = PerPosition(1)
_CHANGES: dict[str, Any] = {"whole_row": True, "is_cost": True}

# Loads per value, as in bin packing: the load of v is the total weight of the positions that hold v


def _bins(x: Array, s: Setting, limit: Any, among: str) -> tuple[Array, Array]:
    """A row of marks for each value that counts, and that value's limit."""
    if isinstance(limit, tuple):
        values, limits = np.arange(len(limit[0])) + limit[1], limit[0]
    else:
        values, limits = s.values, np.full(s.d, limit)
    counted = (values != 0) | (among != "each value but 0")
    marks = x[..., None, :] == values[counted][:, None]
    return marks, marks.any(axis=-1) * limits[counted] if among == "each used value" else limits[counted]


def _loads(marks: Array, weights: Array) -> Array:
    return (marks * weights).sum(axis=-1)


_LOAD_RULE = (
    WEIGHT,
    Word("at most", "at least", "exactly"),
    PerValue("v", "p"),
    Word("each value", "each used value", "each value but 0"),
)


@of_data(
    "aggregation",
    "sum(how far load({0}) of v is from {1} {2}, for v {3})",
    *_LOAD_RULE,
    grades=("load",),
    ordered=False,
    effort=2,
    **_CHANGES,
)
def load_excess(x: Array, s: Setting, weights: Array, relation: str, limit: Any, among: str) -> Array:
    marks, limits = _bins(x, s, limit, among)
    gap = _loads(marks, weights) - limits
    if relation == "exactly":
        return np.abs(gap).sum(axis=-1)
    return np.maximum(gap if relation == "at most" else -gap, 0).sum(axis=-1)


@of_data(
    "aggregation",
    "changes_until(load({0}) of v is {1} {2}, for v {3})",
    *_LOAD_RULE,
    grades=("load",),
    ordered=False,
    effort=3,
    **_CHANGES,
)
def changes_to_loads(x: Array, s: Setting, weights: Array, relation: str, limit: Any, among: str) -> Array:
    """The heaviest items leave an overloaded value first, and join an underloaded one first."""
    marks, limits = _bins(x, s, limit, among)
    gap, heaviest = _loads(marks, weights) - limits, int(np.max(np.abs(weights)))
    leaving = joining = zeros(x)
    if relation != "at least":
        leaving = fewest_changes(gap, heaviest, lambda t: _loads(marks, np.maximum(weights - t, 0))).sum(axis=-1)
    if relation != "at most":
        joining = fewest_changes(-gap, heaviest, lambda t: _loads(~marks, np.maximum(weights - t, 0))).sum(axis=-1)
    return np.maximum(leaving, joining)


@of_data(
    "aggregation",
    "range(load({0}) of {1})",
    *(PerPosition(), Word("each value", "each used value")),
    whole_row=True,
    ordered=False,
    effort=3,
)
def load_range(x: Array, s: Setting, weights: Array, among: str) -> Array:
    marks = x[..., None, :] == s.values[:, None]
    loads = _loads(marks, weights)
    most = loads.max(axis=-1)
    if among == "each used value":
        loads = np.where(marks.any(axis=-1), loads, most[..., None])
    return most - loads.min(axis=-1)


# Tasks, whose starts are the values


def _covering(x: Array, lengths: Array, demands: Array, moment: str) -> Array:
    """At [i, j], whether task j runs when i starts and came first; or the same with time running backwards.

    Of tasks that start together the smaller comes first, so that the larger is the one in the way.
    """
    times = x if moment == "starts" else -(x + lengths)
    rank = np.argsort(np.lexsort((lengths, demands)))
    late = times[..., :, None] - times[..., None, :]
    runs = (lengths > 0) & (demands > 0)
    return (late >= (rank > rank[:, None]) * 1) & (late < lengths) & (runs & runs[:, None])


_TASKS = (PerPosition("p", 1), Number(0, "p"), WEIGHT)


@of_data(
    "transformation",
    "load(tasks of length {0} + {1} and demand {2}, when i {3})",
    *_TASKS,
    Word("starts", "ends"),
    effort=3,
)
def task_load(x: Array, s: Setting, lengths: Array, pause: int, demands: Array, moment: str) -> Array:
    each = np.zeros(s.n, dtype=np.int64)
    return _loads(_covering(x, each + lengths + pause, each + demands, moment), demands)


@of_data(
    "aggregation",
    "tasks_to_move(length {0} + {1}, demand {2}, capacity {3}, by their {4})",
    *(*_TASKS, Number("p", 1), Word("starts", "ends")),
    effort=5,
    **_CHANGES,
)
def tasks_to_move(
    x: Array, s: Setting, lengths: Array, pause: int, demands: Array, capacity: int, moment: str
) -> Array:
    """The tasks that find no room beside those before them which are sure to stay."""
    each = np.zeros(s.n, dtype=np.int64)
    covering = _covering(x, each + lengths + pause, each + demands, moment)
    stays = _loads(covering, demands) <= capacity
    return (_loads(covering & (stays[..., None, :] | np.eye(s.n, dtype=bool)), demands) > capacity).sum(axis=-1)


@of_data(
    "transformation",
    "#(j > i: abs(x[i] - x[j]) < the {0} of their {1})",
    Word("sum", "max", "min"),
    PerPosition(),
    effort=3,
)
def too_close(x: Array, s: Setting, how: str, radii: Array) -> Array:
    needed = {"sum": np.add, "max": np.maximum, "min": np.minimum}[how](radii[:, None], radii)
    return ((np.abs(x[..., :, None] - x[..., None, :]) < needed) & places(s.n, "after")).sum(axis=-1)


# Pairs and groups of positions that the data link


@of_data(
    "transformation",
    "#(j > i with {0} {1}: x[j] {2} x[i])",
    *(Word("the same", "another"), PerPosition(), Word("==", "!=", "<", ">", "<=", ">=")),
    ordered=False,
    effort=3,
)
def group_pairs(x: Array, s: Setting, which: str, groups: Array, relation: str) -> Array:
    linked = ((groups == groups[:, None]) == (which == "the same")) & places(s.n, "after")
    return (relate(x[..., None, :], relation, x[..., :, None]) & linked).sum(axis=-1)


@of_data(
    "transformation",
    "#(j with a {0} {1}: x[j] {2} x[i])",
    *(Word("greater", "smaller"), PerPosition(), Word("<", ">", "<=", ">=")),
    effort=3,
)
def ranked_pairs(x: Array, s: Setting, which: str, ranks: Array, relation: str) -> Array:
    linked = relate(ranks, ">" if which == "greater" else "<", ranks[:, None])
    return (relate(x[..., None, :], relation, x[..., :, None]) & linked).sum(axis=-1)


@of_data(
    "transformation",
    "#(earlier j with x[j] == x[i] whose span from {0} {1} {2} meets i's)",
    *(PerPosition(), Word("for", "until"), PerPosition("p")),
    ordered=False,
    effort=3,
)
def clashes(x: Array, s: Setting, starts: Array, form: str, given: Array) -> Array:
    """Fixed spans that share a value, as bookings may share a room."""
    ends = starts * (form == "for") + given
    rank = np.argsort(np.argsort(ends, kind="stable"))
    linked = (starts < ends[:, None]) & (starts[:, None] < ends) & (rank < rank[:, None])
    return ((x[..., None, :] == x[..., :, None]) & linked).sum(axis=-1)


@of_data(
    "aggregation", "changes_until(x is equal within groups {0})", PerPosition(), ordered=False, effort=3, **_CHANGES
)
def off_group_values(x: Array, s: Setting, groups: Array) -> Array:
    frequencies = (occurrences(x, s)[..., None, :, :] & group_members(groups)[:, None, :]).sum(axis=-1)
    return s.n - frequencies.max(axis=-1).sum(axis=-1)
