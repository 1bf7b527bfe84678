"""The operations of Richoux and Baffier's network: 18 transformations, 2 aggregations and 9 comparisons."""

import numpy as np

from softcfn.icn.operation import Array, aggregation, comparison, transformation
from softcfn.icn.primitives import count_others, distinct, places, shifted
from softcfn.icn.setting import Setting


def _repeats(x: Array, s: Setting) -> Array:
    return s.n - distinct(x)


@transformation("x[i]", name="T0", effort=0)
def identity(x: Array, s: Setting) -> Array:
    return x


@transformation("#(j > i: x[j] == x[i])", name="T1", ordered=False, shortcuts={"count": _repeats})
def equal_after(x: Array, s: Setting) -> Array:
    return count_others(x, "==", "after")


@transformation("#(j > i: x[j] < x[i])", name="T2", effort=3)
def below_after(x: Array, s: Setting) -> Array:
    return count_others(x, "<", "after")


@transformation("#(j > i: x[j] > x[i])", name="T3", effort=3)
def above_after(x: Array, s: Setting) -> Array:
    return count_others(x, ">", "after")


@transformation("#(j < i: x[j] == x[i])", name="T4", ordered=False, shortcuts={"count": _repeats})
def equal_before(x: Array, s: Setting) -> Array:
    return count_others(x, "==", "before")


@transformation("#(j < i: x[j] < x[i])", name="T5", effort=3)
def below_before(x: Array, s: Setting) -> Array:
    return count_others(x, "<", "before")


@transformation("#(j < i: x[j] > x[i])", name="T6", effort=3)
def above_before(x: Array, s: Setting) -> Array:
    return count_others(x, ">", "before")


@transformation("#(j != i: x[j] == x[i] + p)", name="T7", uses_parameter=True, effort=3)
def equal_shifted(x: Array, s: Setting) -> Array:
    return count_others(x, "==", "elsewhere", s.p)


@transformation("#(j != i: x[j] < x[i] + p)", name="T8", uses_parameter=True, effort=3)
def below_shifted(x: Array, s: Setting) -> Array:
    return count_others(x, "<", "elsewhere", s.p)


@transformation("#(j != i: x[j] > x[i] + p)", name="T9", uses_parameter=True, effort=3)
def above_shifted(x: Array, s: Setting) -> Array:
    return count_others(x, ">", "elsewhere", s.p)


@transformation("max(0, x[i] - p)", name="T10", uses_parameter=True)
def over_parameter(x: Array, s: Setting) -> Array:
    return np.maximum(x - s.p, 0)


@transformation("max(0, p - x[i])", name="T11", uses_parameter=True)
def under_parameter(x: Array, s: Setting) -> Array:
    return np.maximum(s.p - x, 0)


@transformation("max(0, x[i] - x[i+1])", name="T12")
def fall(x: Array, s: Setting) -> Array:
    return np.maximum(x - shifted(x, 1)[0], 0)


@transformation("max(0, x[i+1] - x[i])", name="T13")
def rise(x: Array, s: Setting) -> Array:
    return np.maximum(shifted(x, 1)[0] - x, 0)


@transformation("#(j != i: x[j] == x[i])", name="T14", ordered=False, effort=3)
def equal_elsewhere(x: Array, s: Setting) -> Array:
    return count_others(x, "==", "elsewhere")


@transformation("#(j != i: x[j] > x[i])", name="T15", effort=3)
def above_elsewhere(x: Array, s: Setting) -> Array:
    return count_others(x, ">", "elsewhere")


@transformation("#(j != i: x[j] < x[i])", name="T16", effort=3)
def below_elsewhere(x: Array, s: Setting) -> Array:
    return count_others(x, "<", "elsewhere")


@transformation("#(j != i: x[i] <= x[j] <= x[i] + p)", name="T17", uses_parameter=True, effort=3)
def just_above(x: Array, s: Setting) -> Array:
    here, other = x[..., :, None], x[..., None, :]
    return ((other >= here) & (other <= here + s.p) & places(s.n, "elsewhere")).sum(axis=-1)


@aggregation("count({v})", name="count", effort=0)
def count_positive(y: Array, s: Setting) -> Array:
    return (y > 0).sum(axis=-1)


@aggregation("sum({v})", name="sum", effort=0)
def total(y: Array, s: Setting) -> Array:
    return y.sum(axis=-1)


@comparison("{v}", name="C0", effort=0)
def unchanged(v: Array, s: Setting) -> Array:
    return v


@comparison("abs({v} - p)", name="C1", uses_parameter=True)
def off_parameter(v: Array, s: Setting) -> Array:
    return np.abs(v - s.p)


@comparison("max(0, p - {v})", name="C2", uses_parameter=True)
def short_of_parameter(v: Array, s: Setting) -> Array:
    return np.maximum(s.p - v, 0)


@comparison("max(0, {v} - p)", name="C3", uses_parameter=True)
def past_parameter(v: Array, s: Setting) -> Array:
    return np.maximum(v - s.p, 0)


@comparison("0 if v == p else 1 + abs(v - p) // d, where v = {v}", name="C4", uses_parameter=True, effort=2)
def domains_off_parameter(v: Array, s: Setting) -> Array:
    return np.abs(v - s.p) // s.d + (v != s.p)


@comparison("0 if v == 0 else 1 + v // d, where v = {v}", name="C5", effort=2)
def domains_off_zero(v: Array, s: Setting) -> Array:
    return (v != 0) + v // s.d


@comparison("abs({v} - n)", name="C6", effort=2)
def off_size(v: Array, s: Setting) -> Array:
    return np.abs(v - s.n)


@comparison("max(0, n - {v})", name="C7")
def short_of_size(v: Array, s: Setting) -> Array:
    return np.maximum(s.n - v, 0)


@comparison("max(0, {v} - n)", name="C8")
def past_size(v: Array, s: Setting) -> Array:
    return np.maximum(v - s.n, 0)
