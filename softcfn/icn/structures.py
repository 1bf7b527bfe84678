"""Transformations that see the structure of a row: pairs, frequencies, runs, chains and pointers."""

import numpy as np

from softcfn.icn.arguments import Number, Word
from softcfn.icn.operation import Array, transformation
from softcfn.icn.primitives import chain_lengths, count_others, places, pointed_at, relate, shifted
from softcfn.icn.setting import Setting

ORIGIN = Number(0, 1)

# Pairs of positions and value frequencies


@transformation("[#(j < i: x[j] == x[i]) >= {0}]", Number("p", 2, 3), ordered=False, effort=3)
def surplus(x: Array, s: Setting, allowed: int) -> Array:
    return count_others(x, "==", "before") >= allowed


@transformation("[x[i] is new and occurs {0} {1} times]", Word("<", "!="), Number("p", 2, 3), ordered=False, effort=3)
def frequency_is(x: Array, s: Setting, relation: str, times: int) -> Array:
    return (count_others(x, "==", "before") == 0) & relate(count_others(x, "==", "after") + 1, relation, times)


@transformation("[x[i] is new]", ordered=False, effort=2)
def is_new(x: Array, s: Setting) -> Array:
    return count_others(x, "==", "before") == 0


@transformation("[x[i] + {0} is missing {1}]", Number(-1, 1), Word("before", "elsewhere"), effort=3)
def lacks_adjacent_value(x: Array, s: Setting, shift: int, where: str) -> Array:
    return count_others(x, "==", where, shift) == 0


@transformation("[x[i] is among the {0} values before it]", Number("p", "p-1", 2, 3), ordered=False, effort=2)
def recent_repeat(x: Array, s: Setting, reach: int) -> Array:
    back = np.arange(s.n)[:, None] - np.arange(s.n)
    return ((x[..., None, :] == x[..., :, None]) & ((back > 0) & (back <= reach))).any(axis=-1)


@transformation("#(j: x[i] - {0} < x[j] <= x[i])", Number("p", 2, 3), effort=3)
def load(x: Array, s: Setting, length: int) -> Array:
    here, other = x[..., :, None], x[..., None, :]
    return ((other <= here) & (other > here - length)).sum(axis=-1)


@transformation("#(j > i: {0} == {1})", Word("x[i] + x[j]", "abs(x[i] - x[j])"), Number("p", 1), effort=3)
def pairs_making(x: Array, s: Setting, form: str, target: int) -> Array:
    here, other = x[..., :, None], x[..., None, :]
    made = np.abs(here - other) if form.startswith("abs") else here + other
    return ((made == target) & places(s.n, "after")).sum(axis=-1)


@transformation("(x[i] - max(x[:i]))", effort=2)
def over_record(x: Array, s: Setting) -> Array:
    records = [x[..., 0]]
    for i in range(s.n - 1):
        records.append(np.maximum(records[-1], x[..., i]))
    return x - np.stack(records, axis=-1)


# Runs and chains


@transformation("[x[i] starts a run]", ordered=False)
def run_start(x: Array, s: Setting) -> Array:
    other, exists = shifted(x, -1)
    return (x != other) | ~exists


@transformation("[x[i] starts a run and is not new]", ordered=False, effort=2)
def comeback(x: Array, s: Setting) -> Array:
    return (x != shifted(x, -1)[0]) & (count_others(x, "==", "before") > 0)


def _repeated(x: Array, times: int) -> Array:
    same = x == x
    for ahead in range(1, min(times, x.shape[-1] + 1)):
        other, exists = shifted(x, ahead)
        same = same & (x == other) & exists
    return same


@transformation("[x[i] and the next {0} are equal]", Number("p", "p-1", 2, 3), ordered=False, effort=2)
def long_run(x: Array, s: Setting, length: int) -> Array:
    return _repeated(x, length + 1)


@transformation("[x[i] starts a run shorter than {0}]", Number("p", 2, 3), ordered=False, effort=2)
def short_run(x: Array, s: Setting, length: int) -> Array:
    other, exists = shifted(x, -1)
    return ((x != other) | ~exists) & ~_repeated(x, length)


@transformation("longest_chain({0}, {1} i)", Word("<=", ">=", "<", ">"), Word("up to", "from"), effort=4)
def chain(x: Array, s: Setting, relation: str, side: str) -> Array:
    if side == "up to":
        return chain_lengths(relate(x[..., None, :], relation, x[..., :, None]))
    backwards = x[..., ::-1]
    return chain_lengths(relate(backwards[..., :, None], relation, backwards[..., None, :]))[..., ::-1]


# Values read as positions, counted from an origin


@transformation("x[x[i] - {0}]", ORIGIN, effort=4)
def pointee(x: Array, s: Setting, origin: int) -> Array:
    return pointed_at(x, x, origin)


@transformation("[x[x[i] - {0}] != i + {0}]", ORIGIN, effort=3)
def unreturned(x: Array, s: Setting, origin: int) -> Array:
    points = x[..., :, None] == np.arange(s.n) + origin
    return ~(points & np.moveaxis(points, -1, -2)).any(axis=-1)


@transformation("[i leads a cycle of i -> x[i] - {0} shorter than n]", ORIGIN, effort=5)
def short_cycle(x: Array, s: Setting, origin: int) -> Array:
    positions = np.arange(s.n) + origin
    reached, least, closed = x, x == x, x != x
    for _ in range(s.n - 1):
        least = least & (reached >= positions)
        closed = closed | (least & (reached == positions))
        reached = pointed_at(x, reached, origin)
    return closed
