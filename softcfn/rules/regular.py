"""Sequences that an automaton accepts."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, maximum, minimum
from softcfn.expressions.array import elements_of
from softcfn.expressions.data import whole_numbers
from softcfn.expressions.label_sets import plain
from softcfn.expressions.tables import looked_up
from softcfn.gates.kinds import Ints
from softcfn.rules.base import GlobalRule, listed

Move = tuple[Hashable, Any, Hashable]
_WIDEST_ALPHABET = 100_000


def regular(x: Any, transitions: Any, start: Hashable, accepting: Iterable[Hashable], axis: int = -1) -> GlobalRule:
    """A deterministic automaton accepts the sequence along ``axis``.

    ``transitions`` is ``{(state, symbol): next_state}`` or a list of ``(state, symbol, next_state)``.
    A symbol with no transition rejects the sequence.
    """
    listing = (
        [(*key, to) for key, to in transitions.items()]
        if isinstance(transitions, Mapping)
        else elements_of(transitions)
    )
    moves = tuple(dict.fromkeys(map(listed, listing)))
    if any(len(move) != 3 for move in moves):
        raise ModelError("transitions must be {(state, symbol): next_state} or a list of (state, symbol, next_state)")
    rule = GlobalRule(regular_definition, x, axis, moves=moves, start=plain(start), accepting=listed(accepting))
    rule.guide = _rejections
    return rule


def _symbols(x: Expr, moves: tuple[Move, ...]) -> tuple[Expr, list[int], int]:
    """The sequence and the moves' symbols as column numbers, and the number of columns."""
    if isinstance(x, Labels):
        return x.codes, [x.label_set.code(symbol) for _, symbol, _ in moves], len(x.labels)
    symbols = whole_numbers([symbol for _, symbol, _ in moves], "a symbol").tolist()
    least, most = min(symbols, default=0) - 1, max(symbols, default=0) + 1
    if x.kind is Kind.REAL or most - least > _WIDEST_ALPHABET:
        raise ModelError(f"an automaton reads labels, or whole numbers within a range of {_WIDEST_ALPHABET:,}")
    return minimum(maximum(x, least), most) - least, [symbol - least for symbol in symbols], most - least + 1


def _state_numbers(moves: tuple[Move, ...], start: Hashable, accepting: tuple[Hashable, ...]) -> dict[Hashable, int]:
    names = dict.fromkeys([start, *(state for source, _, target in moves for state in (source, target))])
    states = {name: number for number, name in enumerate(names)}
    for name in accepting:
        if name not in states:
            raise ModelError(f"the accepting state {name!r} is not among the states {list(states)}")
    return states


def _automaton(x: Expr, moves: tuple[Move, ...], start: Hashable, accepting: tuple[Hashable, ...]) -> tuple[Any, ...]:
    """The sequence's columns, the next state by state and column, and which states accept. The last state rejects."""
    states = _state_numbers(moves, start, accepting)
    sequence, symbols, width = _symbols(x, moves)
    rejected = len(states)
    following = np.full((rejected + 1, width), rejected)
    for (source, name, target), symbol in zip(moves, symbols, strict=True):
        if following[states[source], symbol] != rejected:
            raise ModelError(f"the automaton is not deterministic: state {source!r} has two moves on {name!r}")
        following[states[source], symbol] = states[target]
    return sequence, following, np.isin(np.arange(rejected + 1), [states[name] for name in accepting])


def coded_automaton(x: Expr, moves: tuple[Move, ...], **ends: Any) -> tuple[Ints, int, Ints]:
    """The moves as rows of (state, value or label code, next state), the start, and the accepting states."""
    states = _state_numbers(moves, **ends)
    code = x.label_set.code if isinstance(x, Labels) else int
    rows = [(states[source], code(symbol), states[target]) for source, symbol, target in moves]
    accepting = [states[name] for name in ends["accepting"]]
    return np.array(rows, np.int64).reshape(-1, 3), 0, np.unique(np.array(accepting, np.int64))


def _states(sequence: Expr, following: Any) -> Any:
    """The wires of the state before each symbol and after the last, along the last axis."""
    states = np.zeros((*sequence.shape[:-1], sequence.shape[-1] + 1), np.int64)
    for place in range(sequence.shape[-1]):
        indices = [states[..., place], sequence.wires[..., place]]
        states[..., place + 1] = looked_up(sequence.tape, following, Kind.INTEGER, indices).wires
    return states


def regular_definition(x: Expr, **automaton: Any) -> Expr:
    sequence, following, accepted = _automaton(x, **automaton)
    return looked_up(x.tape, accepted, Kind.BOOLEAN, [_states(sequence, following)[..., -1]])


def _rejections(x: Expr, **automaton: Any) -> Expr:
    """How often the automaton fails, if it reads a symbol that it rejects as it would at the start, or skips it."""
    sequence, following, accepted = _automaton(x, **automaton)
    fails = following == len(following) - 1
    states = _states(
        sequence, np.where(fails, np.where(fails[0], np.arange(len(fails))[:, None], following[0]), following)
    )
    failures = looked_up(x.tape, fails, Kind.BOOLEAN, [states[..., :-1], sequence.wires]).sum(-1)
    return failures + ~looked_up(x.tape, accepted, Kind.BOOLEAN, [states[..., -1]])
