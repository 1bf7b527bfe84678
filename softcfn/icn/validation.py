"""Spaces of other sizes, domains and parameter values, on which a function must also be right."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from softcfn.icn.domain import Domain, whole_number
from softcfn.icn.progress import tracked
from softcfn.icn.sampling import boundary_space, patterned
from softcfn.icn.spaces import Concept, Instance, Space, enumerated

_MAX_ROWS = 8_000


def _resized(domain: Domain, size: int, shift: int, rng: Generator) -> Domain:
    """About ``size`` values. Labels cannot be invented, so they are drawn from those known."""
    codes = domain.codes
    if domain.labels is not None:
        return Domain(tuple(sorted(rng.permutation(codes)[:size].tolist())), domain.labels)
    if isinstance(codes, range):
        return Domain(range(codes[0] + shift * codes.step, codes[0] + (shift + size) * codes.step, codes.step))
    return Domain((*codes, *range(codes[-1] + 1, codes[-1] + 1 + min(size, 64)))[:size])


def _parameters(training: Instance, n: int, domain: Domain, turn: int) -> list[Any]:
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
    return list(dict.fromkeys(value for value in tried if value > 0 or number <= 0))


def _shapes(training: Instance) -> Iterator[tuple[int, int, int, bool]]:
    """The number of variables, the number of values, a shift of the domain, and whether to enumerate."""
    n, d = min(training.n, 4), len(training.domain)
    for size, values, shift in (
        (n, d, 0),
        (3, d + 3, 0),
        (4, d + 2, 0),
        (5, d + 1, 0),
        (6, min(d, 4), 0),
        (5, 5, 0),
        (n, d, -1 if training.domain.codes[0] > 0 else 1),
        (7, 3, 0),
        (n, d, 2),
    ):
        yield size, min(values, int(_MAX_ROWS ** (1 / size))), shift, True
    if d <= 3:
        yield 8 if d == 3 else 10, d, 0, True
    yield 8, d, 0, False
    yield 6, d + 2, 0, False
    yield 10, max(12, min(d * 12 // training.n, 100)), 0, False


def _attempt(concept: Concept, complete: bool, rng: Generator) -> Space | None:
    """The labelled space, or None if the predicate raises there, always holds or never does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if not complete:
                return boundary_space(concept, rng)
            holds = concept.holds(patterned(concept.instance, 300, rng))
            return enumerated(concept) if holds.any() and not holds.all() else None
    except Exception:  # a predicate written for one size may fail in any way at another
        return None


def validation_spaces(concept: Concept, rng: Generator) -> list[Space]:
    """Small complete spaces and larger boundary samples, all with exact labels."""
    training = concept.instance
    spaces, seen = [], {str(training)}
    for turn, (n, values, shift, complete) in enumerate(tracked(list(_shapes(training)), "validating")):
        domain = _resized(training.domain, values, shift, rng)
        for parameter in _parameters(training, n, domain, turn)[: None if complete else 5]:
            other = concept.at(n=n, domain=domain, parameter=parameter)
            if str(other.instance) in seen:
                continue
            seen.add(str(other.instance))
            if (space := _attempt(other, complete, rng)) is not None:
                spaces.append(space)
                break
    return spaces
