"""Ways of choosing the variables to set free, drawn from the shapes of the declared arrays and from the rules."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from softcfn.compiler.expansion import needed_nodes
from softcfn.compiler.network import Network
from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.graph import DependencyGraph
from softcfn.engines.incumbent import Point
from softcfn.gates.evaluate import literal_values
from softcfn.gates.kinds import CIRCUIT, CUMULATIVE, NO_OVERLAP, Ints, gate_of
from softcfn.gates.nodes import operands_of, tasks_of

# From the current point, a variable to start at, and the share of all variables that is wanted, to the variables.
Neighbourhood = Callable[[Point, int, float, np.random.Generator], Ints]


class Axis(NamedTuple):
    places: Ints  # per variable; -1 if it is not on this axis, and it is then free wherever the others are
    length: int


def neighbourhoods(network: Network, graph: DependencyGraph) -> dict[str, Neighbourhood]:
    found: dict[str, Neighbourhood] = {"graph": functools.partial(_connected, graph)}
    axes = _array_axes(network, graph.searched) or _part_axes(graph.parts)
    for number, axis in enumerate(axes):
        found[f"window {number}"] = functools.partial(_block, [(axis, True)])
        if len(axes) > 1:
            found[f"sample {number}"] = functools.partial(_block, [(axis, False)])
    longest = sorted(range(len(axes)), key=lambda number: -axes[number].length)[:2]
    for sampled, windowed in itertools.permutations(longest, 2):
        found[f"sample {sampled}, window {windowed}"] = functools.partial(
            _block, [(axes[sampled], False), (axes[windowed], True)]
        )
    if len(schedules := needed_nodes(network, (NO_OVERLAP, CUMULATIVE))):
        tasks = np.hstack([tasks_of(network.circuit, gate)[:3] for gate in schedules])
        found["time window"] = functools.partial(_time_window, graph, tasks)
    if len(tours := needed_nodes(network, (CIRCUIT,))):
        successors = [operands_of(network.circuit, gate) for gate in tours]
        found["tour segments"] = functools.partial(_tour_segments, graph, successors)
    return found


def _connected(graph: DependencyGraph, _point: Point, seed: int, share: float, rng: np.random.Generator) -> Ints:
    """Variables that share rules with the seed, or with each other."""
    size, chosen = _rounded(share * len(graph.searched), rng), np.array([seed])
    while len(chosen := graph.around(chosen, size, rng)) < min(size, len(graph.searched)):
        others = np.setdiff1d(graph.searched, chosen)  # no rule leads on from here
        chosen = np.append(chosen, rng.choice(others, min(len(chosen), len(others)), replace=False))
    return chosen


def _time_window(
    graph: DependencyGraph, tasks: Ints, point: Point, seed: int, share: float, rng: np.random.Generator
) -> Ints:
    """The tasks that start one after another. ``tasks`` has rows of starts, lengths and presences, as literals."""
    ranks = literal_values(point.gate_values, tasks[0]).argsort().argsort()
    variables = graph.variable_under_each(gate_of(tasks.ravel()), rng)
    places = np.full(len(point.assignment), -1)
    places[variables[variables >= 0]] = np.tile(ranks, len(tasks))[variables >= 0]
    return _block([(Axis(places, len(ranks)), True)], point, seed, share, rng)


def _tour_segments(
    graph: DependencyGraph, tours: list[Ints], point: Point, _seed: int, share: float, rng: np.random.Generator
) -> Ints:
    """The successors along a few stretches of a tour, and the variables that are in no tour."""
    successors = tours[rng.integers(len(tours))]
    following, order = literal_values(point.gate_values, successors).astype(np.int64).tolist(), [0]
    for _ in range(len(successors) - 1):
        order.append(following[order[-1]] % len(successors))  # a soft tour may be broken
    count = int(rng.integers(1, tuning.MOST_SEGMENTS + 1))
    steps = rng.integers(len(order), size=(count, 1)) + np.arange(_rounded(share * len(order) / count, rng))
    chosen = graph.variables_under(gate_of(successors[np.take(order, steps.ravel(), mode="wrap")]), rng)
    return np.union1d(chosen, np.setdiff1d(graph.searched, graph.variables_under(gate_of(np.hstack(tours)), rng)))


def _array_axes(network: Network, searched: Ints) -> list[Axis]:
    """The axes of the largest array, if it is a large part of the search. Other arrays share those of equal length."""
    variables = [variable for variable in network.problem.variables.values() if variable.first < network.variable_count]
    is_searched = np.isin(np.arange(network.variable_count), searched)
    main = max(variables, key=lambda variable: np.count_nonzero(is_searched[variable.cells])).array.shape
    if 4 * np.prod(main) < len(searched):
        return []
    places = np.full((len(main), network.variable_count), -1)
    for variable in variables:
        shape, unmatched = variable.array.shape, list(range(len(main)))
        for length, indices in zip(shape, np.indices(shape, sparse=True), strict=True):
            axis = next((axis for axis in unmatched if main[axis] == length), None)
            if axis is not None:
                places[axis, variable.cells] = np.broadcast_to(indices, shape).ravel()
                unmatched.remove(axis)
    return [Axis(row, length) for row, length in zip(places, main, strict=True) if length >= tuning.SHORTEST_AXIS]


def _part_axes(parts: Ints) -> list[Axis]:
    """For variables declared one by one: the parts as rows, each in the order of declaration."""
    inside = np.flatnonzero(parts >= 0)
    sizes = np.bincount(parts[inside])
    if min(len(sizes), int(sizes.max(initial=0))) < tuning.SHORTEST_AXIS or 2 * len(inside) < len(parts):
        return [Axis(np.arange(len(parts)), len(parts))]
    order, places = inside[np.argsort(parts[inside], kind="stable")], np.full(len(parts), -1)
    ranks = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[parts[order]]
    places[order] = ranks * sizes.max() // sizes[parts[order]]
    return [Axis(parts, len(sizes)), Axis(places, int(sizes.max()))]


def _rounded(size: float, rng: np.random.Generator) -> int:
    return max(1, int(size + rng.random()))


def _block(cuts: list[tuple[Axis, bool]], _point: Point, seed: int, share: float, rng: np.random.Generator) -> Ints:
    """On each axis, a window or else a sample of the places, which includes the seed's."""
    chosen, split = np.ones(len(cuts[0][0].places), bool), rng.uniform(0.3, 0.7)
    for (axis, windowed), power in zip(cuts, (split, 1 - split) if len(cuts) > 1 else (1,), strict=True):
        count = min(_rounded(axis.length * share**power, rng), axis.length)
        centre = axis.places[seed] if axis.places[seed] >= 0 else rng.integers(axis.length)
        taken = np.zeros(axis.length + 1, bool)
        if windowed:
            first = min(max(centre - rng.integers(count), 0), axis.length - count)
            taken[first : first + count] = True
        else:
            taken[(centre + 1 + rng.choice(axis.length - 1, count - 1, replace=False)) % axis.length] = True
        taken[centre] = taken[-1] = True
        chosen &= taken[axis.places]
    return np.flatnonzero(chosen)
