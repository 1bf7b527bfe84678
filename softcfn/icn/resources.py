"""Operations on what positions share: the load of a value, a resource over time, a group."""

from typing import Any

import numpy as np

from softcfn.icn.arguments import Members, Number, PerPosition, PerValue, Word
from softcfn.icn.operation import Array, of_data
from softcfn.icn.primitives import fewest_changes, group_members, most_within, occurrences, places, relate, zeros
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
    effort=5.5,
    **_CHANGES,
)
def changes_to_loads(x: Array, s: Setting, weights: Array, relation: str, limit: Any, among: str) -> Array:
    """The heaviest items leave an overloaded value first, and join an underloaded one first."""
    marks, limits = _bins(x, s, limit, among)
    gap = _loads(marks, weights) - limits
    leaving = joining = zeros(x)
    if relation != "at least":
        leaving = fewest_changes(gap, weights, lambda t: _loads(marks, np.maximum(weights - t, 0))).sum(axis=-1)
    if relation != "at most":
        joining = fewest_changes(-gap, weights, lambda t: _loads(~marks, np.maximum(weights - t, 0))).sum(axis=-1)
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


def _covering(x: Array, lengths: Array, demands: Array, machines: Array, moment: str) -> Array:
    """At [i, j], whether task j runs when i starts and came first; or the same with time running backwards.

    Of tasks that start together the smaller comes first, so that the larger is the one in the way.
    """
    lengths, demands, machines = (np.broadcast_to(entries, x.shape[-1]) for entries in (lengths, demands, machines))
    times = x if moment == "starts" else -(x + lengths)
    rank = np.argsort(np.lexsort((lengths, demands)))
    late = times[..., :, None] - times[..., None, :]
    runs = (lengths > 0) & (demands > 0)
    return (
        (late >= (rank > rank[:, None]) * 1)
        & (late < lengths)
        & (runs & runs[:, None] & (machines == machines[:, None]))
    )


_TASKS = (PerPosition("p", 1), Number(0, "p"), WEIGHT, PerPosition(0))
_TASKS_TEXT = "tasks of length {0} + {1}, demand {2}, on machine {3}"


@of_data("transformation", f"load({_TASKS_TEXT}, when i {{4}})", *_TASKS, Word("starts", "ends"), effort=4.5)
def task_load(x: Array, s: Setting, lengths: Array, pause: int, demands: Array, machines: Array, moment: str) -> Array:
    return _loads(_covering(x, lengths + pause, demands, machines, moment), demands)


def _to_move(x: Array, lengths: Array, demands: Array, machines: Array, capacity: int, misplaced: Array) -> Array:
    """The misplaced tasks, and those that find no room beside the tasks before them which are sure to stay.

    Time may run either way, and the larger count is the closer.
    """
    counts, itself = [], np.eye(x.shape[-1], dtype=bool)
    for moment in ("starts", "ends"):
        covering = _covering(x, lengths, demands, machines, moment) & ~misplaced[..., None, :]
        stays = (_loads(covering, demands) <= capacity)[..., None, :] | itself
        counts.append(((_loads(covering & stays, demands) > capacity) | misplaced).sum(axis=-1))
    return np.maximum(*counts)


@of_data("aggregation", f"to_move({_TASKS_TEXT}, capacity {{4}})", *_TASKS, Number("p", 1, 2), effort=6.5, **_CHANGES)
def tasks_to_move(
    x: Array, s: Setting, lengths: Array, pause: int, demands: Array, machines: Array, capacity: int
) -> Array:
    return _to_move(x, lengths + pause, demands, machines, capacity, np.zeros(s.n, dtype=bool))


@of_data(
    "aggregation", "to_move(tasks of length {0}, one at a time, from {1})", *[PerPosition()] * 2, effort=7, **_CHANGES
)
def released_to_move(x: Array, s: Setting, lengths: Array, releases: Array) -> Array:
    return _to_move(x, lengths, 1, 0, 1, x < releases)


@of_data(
    "aggregation",
    "to_move(tasks of length {0}, one at a time, from {1} until {2})",
    PerPosition(),
    PerPosition(0),
    PerPosition("p"),
    effort=7,
    **_CHANGES,
)
def due_to_move(x: Array, s: Setting, lengths: Array, releases: Array, deadlines: Array) -> Array:
    return _to_move(x, lengths, 1, 0, 1, (x < releases) | (x + lengths > deadlines))


@of_data(
    "aggregation",
    "(n - most tasks of length {0} within a span of {1})",
    PerPosition(),
    Number("p"),
    effort=4,
    **_CHANGES,
)
def off_span(x: Array, s: Setting, lengths: Array, span: int) -> Array:
    return s.n - most_within(x, x + lengths, span)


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
    *(Word("the same", "another", "like i a nonzero"), PerPosition(), Word("==", "!=", "<", ">", "<=", ">=")),
    ordered=False,
    effort=3,
)
def group_pairs(x: Array, s: Setting, which: str, groups: Array, relation: str) -> Array:
    same, flagged = groups == groups[:, None], (groups != 0) & (groups != 0)[:, None]
    linked = {"the same": same, "another": ~same, "like i a nonzero": flagged}[which] & places(s.n, "after")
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
    "aggregation",
    "changes_until({0}, for the groups {1})",
    *(Word("each group has one value", "each value has one group"), PerPosition()),
    ordered=False,
    effort=3,
    **_CHANGES,
)
def off_group_values(x: Array, s: Setting, rule: str, groups: Array) -> Array:
    frequencies = (occurrences(x, s)[..., None, :, :] & group_members(groups)[:, None, :]).sum(axis=-1)
    return s.n - frequencies.max(axis=-1 if rule.startswith("each group") else -2).sum(axis=-1)


@of_data(
    "aggregation",
    "#(values of {0} that x lacks, {1})",
    Members(),
    Word("with repeats", "without repeats"),
    ordered=False,
    effort=3,
    **_CHANGES,
)
def members_lacking(x: Array, s: Setting, members: Array, counted: str) -> Array:
    values, wanted = np.unique(members, return_counts=True)
    found = (x[..., None, :] == values[:, None]).sum(axis=-1)
    return np.maximum((wanted if counted == "with repeats" else 1) - found, 0).sum(axis=-1)
