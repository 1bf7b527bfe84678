"""Ways of choosing the variables to set free, drawn from the shapes of the declared arrays and from the rules."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softcfn.compiler.network import Network
from softcfn.engines.hybrid.graph import Graph
from softcfn.gates.kinds import Ints

# From a variable to start at and the share of all variables that is wanted, to the variables.
Neighbourhood = Callable[[int, float, np.random.Generator], Ints]

_SHORTEST_AXIS = 4


class Axis(NamedTuple):
    places: Ints  # per variable; -1 if its array lacks this axis, and it is then free wherever the others are
    length: int


def neighbourhoods(network: Network, graph: Graph, parts: Ints) -> dict[str, Neighbourhood]:
    def near(seed: int, share: float, rng: np.random.Generator) -> Ints:
        size, chosen = _rounded(share * len(graph.searched), rng), np.array([seed])
        while len(chosen := graph.around(chosen, size, rng)) < min(size, len(graph.searched)):
            others = np.setdiff1d(graph.searched, chosen)  # no rule leads on from here
            chosen = np.append(chosen, rng.choice(others, min(len(chosen), len(others)), replace=False))
        return chosen

    found: dict[str, Neighbourhood] = {"graph": near}
    axes = _array_axes(network) or _part_axes(parts)
    for number, axis in enumerate(axes):
        found[f"window {number}"] = functools.partial(_block, [(axis, True)])
        if len(axes) > 1:
            found[f"sample {number}"] = functools.partial(_block, [(axis, False)])
    longest = sorted(range(len(axes)), key=lambda number: -axes[number].length)[:2]
    for sampled, windowed in itertools.permutations(longest, 2):
        found[f"sample {sampled}, window {windowed}"] = functools.partial(
            _block, [(axes[sampled], False), (axes[windowed], True)]
        )
    return found


def _array_axes(network: Network) -> list[Axis]:
    """The axes of the largest array, if it is a large part of the model. Other arrays share those of equal length."""
    variables = [own for own in network.problem.variables.values() if own.first < network.variable_count]
    main = max(variables, key=lambda own: own.array.size).array.shape
    if 4 * np.prod(main) < network.variable_count:
        return []
    places = np.full((len(main), network.variable_count), -1)
    for variable in variables:
        shape, unmatched = variable.array.shape, list(range(len(main)))
        for length, indices in zip(shape, np.indices(shape, sparse=True), strict=True):
            for axis in [axis for axis in unmatched if main[axis] == length][:1]:
                places[axis, variable.cells] = np.broadcast_to(indices, shape).ravel()
                unmatched.remove(axis)
    return [Axis(own, length) for own, length in zip(places, main, strict=True) if length >= _SHORTEST_AXIS]


def _part_axes(parts: Ints) -> list[Axis]:
    """For variables declared one by one: the parts as rows, each in the order of declaration."""
    inside = np.flatnonzero(parts >= 0)
    sizes = np.bincount(parts[inside])
    if min(len(sizes), int(sizes.max(initial=0))) < _SHORTEST_AXIS or 2 * len(inside) < len(parts):
        return [Axis(np.arange(len(parts)), len(parts))]
    order, places = inside[np.argsort(parts[inside], kind="stable")], np.full(len(parts), -1)
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[parts[order]]
    places[order] = ranks * sizes.max() // sizes[parts[order]]
    return [Axis(parts, len(sizes)), Axis(places, int(sizes.max()))]


def _rounded(size: float, rng: np.random.Generator) -> int:
    return max(1, int(size + rng.random()))


def _block(cuts: list[tuple[Axis, bool]], seed: int, share: float, rng: np.random.Generator) -> Ints:
    """On each axis, a window or else a sample of the places, which includes the seed's."""
    chosen, split = np.ones(len(cuts[0][0].places), bool), rng.uniform(0.3, 0.7)
    for (axis, windowed), power in zip(cuts, (split, 1 - split) if len(cuts) > 1 else (1,), strict=True):
        count = min(_rounded(axis.length * share**power, rng), axis.length)
        own = axis.places[seed] if axis.places[seed] >= 0 else rng.integers(axis.length)
        taken = np.zeros(axis.length + 1, bool)
        if windowed:
            first = min(max(own - rng.integers(count), 0), axis.length - count)
            taken[first : first + count] = True
        else:
            taken[(own + 1 + rng.choice(axis.length - 1, count - 1, replace=False)) % axis.length] = True
        taken[own] = taken[-1] = True
        chosen &= taken[axis.places]
    return np.flatnonzero(chosen)
