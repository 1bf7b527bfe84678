"""Spaces of other sizes, domains and parameter values, on which a function must also be right."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from softcfn._support.budget import OutOfBudget
from softcfn._support.progress import tracked
from softcfn.icn.checks import wrong_rows
from softcfn.icn.data_draws import DataDraws
from softcfn.icn.domain import Domain, whole_number
from softcfn.icn.network import Network
from softcfn.icn.sampling import boundary_space, damaged_space, patterned
from softcfn.icn.setting import Setting
from softcfn.icn.spaces import Concept, Instance, Space, enumerated

_MAX_ROWS = 8_000
_FEW_LABELS = 7
_MAX_LABEL_ROWS = 17_000
_MAX_DATA_ROWS = 3_200  # fewer, as predicates on data are slower and more spaces are needed
_ENOUGH_SPACES = 9
_LONG = 24


def _resized(domain: Domain, size: int, shift: int, rng: Generator) -> Domain:
    """About ``size`` values. Labels cannot be invented, so they are drawn from those known."""
    codes = domain.codes
    if domain.boolean:
        return domain
    if domain.labels is not None:
        return Domain(tuple(sorted(rng.permutation(codes)[:size].tolist())), domain.labels)
    if isinstance(codes, range):
        return Domain(range(codes[0] + shift * codes.step, codes[0] + (shift + size) * codes.step, codes.step))
    return Domain((*codes, *range(codes[-1] + 1, codes[-1] + 1 + min(size, 64)))[:size])


def _parameters(training: Instance, n: int, domain: Domain, turn: int, factor: int) -> list[Any]:
    """Values to try in order. Each turn starts with another, and the parameter may be a value, a count or a total."""
    p = training.parameter
    if training.domain.is_label(p):
        return domain.decode(np.roll(domain.codes, -turn)[:3].tolist())
    if (number := whole_number(p)) is None or isinstance(p, bool):
        return [p]
    setting = training.setting
    share = (number / training.n - setting.low) / max(setting.high - setting.low, 1)
    as_total = round(n * (domain.codes[0] + share * (domain.codes[-1] - domain.codes[0])))
    near = [number + 1, number, number - 1, number + 2]
    tried = [*near[turn % 4 :], *near[: turn % 4], round(number * n / training.n), 2, 1]
    tried.insert(0 if 0.1 < share < 0.9 and number > setting.high else 4, as_total + turn % 3 - 1)
    tried = [*(number * k + (k > 1) for k in (factor, factor // 2) if factor > 1), *tried]
    return list(dict.fromkeys(value for value in tried if value > 0 or number <= 0))


class _Shape(NamedTuple):
    n: int
    values: int
    complete: bool
    shift: int = 0  # of the domain
    factor: int = 1  # of the parameter
    long: bool = False
    spare: bool = False  # whether it is used only where few spaces have been found


def _shapes(training: Instance) -> Iterator[_Shape]:
    n, d = min(training.n, 4), len(training.domain)
    small = [(n, d, 0), (3, d + 3, 0), (4, d + 2, 0), (5, d + 1, 0), (6, min(d, 4), 0), (5, 5, 0), (7, 3, 0), (n, d, 2)]
    small.append((n, d, -1 if training.domain.codes[0] > 0 else 1))
    for size, values, shift in small:
        if not training.domain.is_closed or d > _FEW_LABELS:
            yield _Shape(size, min(values, int(_MAX_ROWS ** (1 / size))), True, shift)
        elif d**size <= _MAX_LABEL_ROWS:  # without some of its labels a rule would be another rule
            yield _Shape(size, d, True)
    if d <= 3:
        yield _Shape(8 if d == 3 else 10, d, True)
    yield _Shape(8, d, False)
    yield _Shape(6, d + 2, False, factor=2)
    yield _Shape(10, max(12, min(d * 12 // training.n, 100)), False)
    yield _Shape(13, d + 4, False, factor=4)
    yield _Shape(_LONG, d, False, long=True)
    yield _Shape(_LONG, max(_LONG, min(d * _LONG // training.n, 100)), False, long=True)


def _shapes_with_data(training: Instance, shifts: bool) -> Iterator[_Shape]:
    d, low = len(training.domain), training.domain.codes[0]
    small = [(4, d, 0), (4, d + 2, 0), (5, d, 0), (3, 2 * d, 0), (5, 4, 0), (6, 3, 0), (7, 3, 0), (10, 2, 0)]
    small += [(4, d, 0), (5, d, 0), (4, d + 1, 0), (6, 3, 0)]
    if d == 2 or (training.domain.is_closed and d <= _FEW_LABELS):  # without its values a rule may be another rule
        longest = int(np.log(_MAX_DATA_ROWS) / np.log(max(d, 2)))
        small = [
            (max(longest - shorter, 3), d, 0) for shorter in ([5, 4, 3, 2, 1, 3] if d == 2 else [0, 1, 0, 2, 0, 1]) * 2
        ]
        small += [(5, 3, 0), (4, 4, 0)] * (not training.domain.is_closed)
    small += [(4, d, -1 if low > 0 else 1)] * (shifts and d > 2)
    for size, values, shift in small:
        yield _Shape(size, min(values, max(int(_MAX_DATA_ROWS ** (1 / size)), 2)), True, shift)
    # These are for a rule that needs room, such as no overlap, and so has no solution in many of the others.
    yield from (_Shape(size, values, True, spare=True) for size, values in [(4, 8), (5, 7), (4, 7), (3, 12), (4, 8)])
    per_position = max(d / training.n, 1)
    yield _Shape(6, min(round(6 * per_position) + 1, 100), False)
    yield _Shape(8, min(d, 100), False)
    yield _Shape(11, min(round(12 * per_position), 100), False)
    yield _Shape(_LONG, min(d, 100), False, long=True)
    yield _Shape(_LONG, min(round(_LONG * per_position), 100), False, long=True)


def _labelled(concept: Concept, shape: _Shape, rng: Generator) -> Space | None:
    """The labelled space, or None if the predicate seems always or never to hold there."""
    if shape.long:
        return damaged_space(concept, rng)
    if not shape.complete:
        return boundary_space(concept, rng, 30 if concept.instance.setting.data else 60)
    holds = concept.holds(patterned(concept.instance, 300, rng))
    return enumerated(concept) if holds.any() and not holds.all() else None


def has_accidental_term(network: Network, spaces: Sequence[Space], rng: Generator) -> bool:
    """Whether one term is faithful alone and, at some size or parameter, another is positive where it is zero.

    That other term then vanishes on solutions only by an accident of the spaces at hand.
    """
    if len(network.terms) == 1 or spaces[0].instance.setting.data:
        return False
    training = spaces[0].instance
    p = training.setting.parameter
    scaled = [p] if p is None or training.domain.is_label(training.parameter) else [p, 2 * p, 5 * p]
    for core in (Network((term,)) for term in network.terms):
        if any(wrong_rows(space, core.on_rows(space.rows, space.instance.setting)).size for space in spaces):
            continue
        for n, parameter in product({space.instance.n for space in spaces}, scaled):
            rows, setting = (
                patterned(Instance(n, training.domain), 300, rng),
                Setting(n, training.domain.codes, parameter),
            )
            if network.on_rows(rows[core.on_rows(rows, setting) == 0], setting).any():
                return True
    return False


def validation_spaces(concept: Concept, rng: Generator) -> list[Space]:
    """Small complete spaces and larger boundary samples, with exact labels; then long rows with known repairs."""
    training = concept.instance
    draws = DataDraws(concept, rng) if training.setting.data else None
    shapes = list(_shapes_with_data(training, not draws.per_value) if draws else _shapes(training))
    spaces: list[Space] = []
    seen, indexes = {str(training)}, False
    for turn, shape in enumerate(tracked(shapes, "validating")):
        if shape.shift < 0 and indexes:
            continue  # values serve as indices, and Python would let a negative one wrap around
        if (shape.long and spaces and spaces[-1].long) or (shape.spare and len(spaces) >= _ENOUGH_SPACES):
            continue
        n, domain = shape.n, _resized(training.domain, shape.values, shape.shift, rng)
        if draws:
            others: Iterable[Concept] = draws.promising(n, domain, tight=shape.long)
        else:
            parameters = _parameters(training, n, domain, turn, shape.factor)[: None if shape.complete else 6]
            others = [concept.at(n=n, domain=domain, parameter=parameter) for parameter in parameters]
        for other in others:
            if str(other.instance) in seen:
                continue
            seen.add(str(other.instance))
            try:
                with np.errstate(all="ignore"):
                    space = _labelled(other, shape, rng)
            except OutOfBudget:
                raise
            except Exception as error:  # a predicate written for one size may fail in any way at another
                indexes |= isinstance(error, IndexError)
                continue
            if space is not None:
                spaces.append(space)
                break
    return spaces
