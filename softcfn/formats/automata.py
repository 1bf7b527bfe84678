"""toulbar2's automata: the distance to the nearest accepted word (sregular), and the cheapest path (wregular)."""

import math
from typing import NamedTuple

import numpy as np

from softcfn.expressions import Expr, Kind, stack
from softcfn.expressions.tables import looked_up
from softcfn.formats.cost_functions import Term, whole_amounts
from softcfn.formats.parameters import Parameters
from softcfn.gates.kinds import MIN, SUM, Flags, Floats, Ints

_LARGEST_STEP_TABLE = 2**24
_MOST_PROFILES = 3000


class _Automaton(NamedTuple):
    """The least cost to be in a state at first, to go from state to state on a value, and to end from a state."""

    first: Floats
    steps: Floats  # by value, source and target
    last: Floats


def regular_terms(scope: Ints, given: Parameters, metrics: tuple[str, ...]) -> list[Term]:
    """With "var" a value can be replaced; with "edit" it can also be deleted, and any symbol inserted."""
    metric, weight = given.metric(*metrics), given.cost("cost")
    first, steps, last = _empty(scope, given)
    width, count, _ = steps.shape
    first[[given.number("", 0, count - 1) for _ in given.entries("starts")]] = 0
    last[[given.number("", 0, count - 1) for _ in given.entries("ends")]] = 0
    for _ in given.entries("transitions", grouped=True):
        source, symbol, target = given.number("", 0, count - 1), given.number(), given.number("", 0, count - 1)
        steps[:, source, target] = np.minimum(steps[:, source, target], np.arange(width) != symbol)
    automaton = _Automaton(first, steps, last)
    if metric == "edit":
        automaton = _with_edits(automaton)
    x, useful = given.x[scope], _useful_states(automaton, len(scope))
    if not useful.any():
        return [Term(math.inf, x[0] >= 0, 1)]
    chain = _by_profiles(x, given.sizes[scope], automaton, useful)
    distance = _by_minima(x, automaton, useful) if chain is None else chain[0].amount
    return [Term(weight, distance, len(scope) + count * (metric == "edit"))]


def weighted_regular_terms(scope: Ints, given: Parameters) -> list[Term]:
    """Starts, ends and transitions have costs, of either sign. A word that is not accepted is forbidden."""
    automaton = first, steps, last = _empty(scope, given)
    width, count, _ = steps.shape
    for costs, tag in ((first, "starts"), (last, "ends")):
        for _ in given.entries(tag, grouped=True):
            state = given.number("", 0, count - 1)
            costs[state] = given.signed_cost()
        if costs is first and (first == np.inf).all():
            raise given.error("wregular needs a state to start in")
    for _ in given.entries("transitions", grouped=True):
        source, symbol, target = given.number("", 0, count - 1), given.number(), given.number("", 0, count - 1)
        cost = given.signed_cost()
        if 0 <= symbol < width:
            steps[symbol, source, target] = cost
    whole, unit = whole_amounts(np.concatenate([costs.ravel() for costs in automaton]), 2 * (len(scope) + 2))
    reward = 0.0
    # A word has one start, one step per variable and one end, so each kind can give up its least cost.
    for costs, units, times in zip(automaton, np.split(whole, [count, -count]), (1, len(scope), 1), strict=True):
        least = units.min(initial=0)
        costs.flat[:] = units - least
        reward += times * least
    x = given.x[scope]
    terms = _by_profiles(x, given.sizes[scope], automaton, _useful_states(automaton, len(scope)))
    if terms is None:
        raise given.error("this automaton is too large: making it deterministic takes too many states")
    terms[0] = terms[0]._replace(weight=unit)
    return [*terms, Term(float(reward) * unit, x[0] >= 0, 1)] if reward else terms


def _empty(scope: Ints, given: Parameters) -> _Automaton:
    """Read the number of states."""
    count, width = given.number("nb_states", 1), int(given.sizes[scope].max())
    if count * count * width > _LARGEST_STEP_TABLE:
        raise given.error(f"states x states x values is past the limit of {_LARGEST_STEP_TABLE:,}")
    return _Automaton(np.full(count, np.inf), np.full((width, count, count), np.inf), np.full(count, np.inf))


def _with_edits(automaton: _Automaton) -> _Automaton:
    from scipy.sparse.csgraph import shortest_path

    first, steps, last = automaton
    insertions = shortest_path(np.isfinite(steps[0]), unweighted=True)
    closed = np.broadcast_to(insertions + 1, steps.shape).copy()  # delete the value, then insert
    for source, target in np.argwhere(np.isfinite(steps[0])):
        closed[:, source] = np.minimum(closed[:, source], steps[:, source, target, None] + insertions[target])
    return _Automaton((first[:, None] + insertions).min(0), closed, last)


def _useful_states(automaton: _Automaton, length: int) -> Flags:
    """Per number of values read, the states that lie on a way from a start to an end."""
    linked = np.isfinite(automaton.steps.min(0))
    forward, backward = [np.isfinite(automaton.first)], [np.isfinite(automaton.last)]
    for _ in range(length):
        forward.append(linked[forward[-1]].any(0))
        backward.append(linked[:, backward[-1]].any(1))
    return np.array(forward) & np.array(backward[::-1])


def _by_profiles(x: Expr, sizes: Ints, automaton: _Automaton, useful: Flags) -> list[Term] | None:
    """The cost and any ban, as a chain of table lookups, whose linear relaxation is tight; None for too many states.

    This is weighted determinisation. A state is a profile: the distances to the automaton's states, less the least.
    """
    tape, state, paid, stuck, most = x.tape, np.int64(0), [], [], 0
    profiles = np.where(useful[0], automaton.first, np.inf)[None]
    for place, size in enumerate(sizes):
        following = np.stack([(profile[:, None] + automaton.steps[:size]).min(1) for profile in profiles])
        following[..., ~useful[place + 1]] = np.inf
        if place == len(sizes) - 1:
            following = (following + automaton.last).min(-1, keepdims=True)
        least, indices = following.min(-1), [state, x.wires[place]]
        if (dead := least == np.inf).any():
            least[dead] = 0
            stuck.append(looked_up(tape, dead, Kind.BOOLEAN, indices))
        rows = (following - least[..., None]).reshape(least.size, -1)
        profiles, numbers = np.unique(rows, axis=0, return_inverse=True)
        if len(profiles) > min(_MOST_PROFILES, _LARGEST_STEP_TABLE // automaton.steps.size):
            return None
        paid.append(looked_up(tape, least, Kind.INTEGER, indices))
        state = looked_up(tape, numbers.reshape(least.shape), Kind.INTEGER, indices).wires
        most += int(least.max())
    return [Term(1.0, stack(paid).sum(), most), *([Term(math.inf, stack(stuck).any(), 1)] if stuck else [])]


def _by_minima(x: Expr, automaton: _Automaton, useful: Flags) -> Expr:
    """The Viterbi recursion as gates: the distance to each state, value by value."""
    tape, steps = x.tape, automaton.steps
    distances = tape.constants(automaton.first[useful[0]])
    for place in range(len(x)):
        links = steps[:, useful[place]][:, :, useful[place + 1]]
        targets, sources = np.nonzero(np.isfinite(links[0]).T)
        value = np.broadcast_to(x.wires[place], len(sources))
        changes = looked_up(tape, links[:, sources, targets].T, Kind.INTEGER, [value], per_cell=True)
        distances = tape.ragged(MIN, np.bincount(targets), tape.binary(SUM, distances[sources], changes.wires))
    return Expr(tape, distances, Kind.INTEGER).min()
