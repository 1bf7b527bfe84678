"""Setting up the evaluation of what an order leaves open, and choosing the variables that moves change."""

import numpy as np

from softcfn.compiler.reachability import adjacency, reached
from softcfn.engines.orders.decisions import take_decisions
from softcfn.engines.orders.derived import Pushes
from softcfn.engines.orders.layout import RUN, TERM, Evaluation
from softcfn.engines.orders.remainder import Remainder
from softcfn.gates.kinds import AND, DIV, LE, MAX, MUL, SELECT, SUM, VAR, Flags, Ints, gate_of, negation
from softcfn.gates.nodes import edges_of


def evaluation(rest: Remainder, pushes: Pushes, ordered: Flags, settings: Ints) -> Evaluation:
    """A blank evaluation of the remainder.

    ``ordered`` flags the variables of a tour, and ``settings`` lists the gates that decoding a schedule reads.
    """
    circuit, size, is_time = rest.circuit, len(rest.gates), rest.is_time
    given = ordered | is_time
    terms = np.zeros(np.count_nonzero(rest.weights), TERM)
    terms["gate"] = gates = np.flatnonzero(rest.weights)
    terms["weight"] = weights = rest.weights[gates]
    terms["least"] = weights * np.where(weights > 0, rest.gates["lower"][gates], rest.gates["upper"][gates])

    lowered = [2 * gates + (weights < 0), negation(rest.hard), pushes.sources, 2 * settings, 2 * settings + 1]
    wants_high = _raised(rest, np.concatenate(lowered))[:size]
    is_computed = (is_time | pushes.is_derived) & rest.is_variable
    is_free = rest.is_variable & ~given & ~is_computed & wants_high  # the others stay at their least
    # It may pay to wait. A variable that an equation defines can only do so through the times that it follows from.
    may_wait = is_computed & (wants_high | is_time & (pushes.is_defined & wants_high).any()) & ~pushes.is_defined
    decisions, options = take_decisions(rest, is_free, may_wait)
    needed = reached(rest.down, rest.roots(), given)
    outputs = np.flatnonzero(needed & ~given & (rest.gates["op"] != VAR) & (rest.widths > 0))
    return Evaluation(
        np.zeros(1, RUN),
        np.zeros(len(circuit.gates)),
        np.zeros(1 + rest.network.variable_count, np.int64),
        np.zeros(1 + rest.network.variable_count, np.int64),
        circuit.gates,
        circuit.edges,
        circuit.tables,
        decisions,
        options,
        np.flatnonzero((is_free | pushes.is_derived) & ~given),
        pushes.records,
        pushes.blocks,
        pushes.program,
        outputs,
        terms,
        rest.hard,
    )


def _raised(rest: Remainder, lowered: Ints) -> Flags:
    """For each gate, whether a higher value may help to lower one of these literals."""
    gates, (users, places) = rest.circuit.gates, edges_of(rest.circuit, np.arange(len(rest.circuit.gates)))
    edges, kinds, is_first = rest.circuit.edges[places], gates["op"][users], places == gates["start"][users]
    is_monotone = np.isin(kinds, (SUM, AND, MAX, LE)) | (kinds == SELECT) & ~is_first | (kinds == DIV) & is_first
    is_signed = np.bincount(users, gates["lower"][gate_of(edges["literal"])] < 0, len(gates)) > 0
    is_monotone |= (kinds == MUL) & ~is_signed[users]
    operands = edges["literal"] ^ ((kinds == LE) | (kinds == SUM) & (edges["weight"] < 0))
    sources, targets = np.append(2 * users, 2 * users[~is_monotone]), np.append(operands, operands[~is_monotone] ^ 1)
    graph = adjacency(np.append(sources, negation(sources)), np.append(targets, negation(targets)), 2 * len(gates))
    return reached(graph, lowered)[1::2]


def work(e: Evaluation) -> int:
    """About how many operands one evaluation reads."""
    return 4 * (len(e.outputs) + len(e.reset) + len(e.decisions)) + len(e.terms) + len(e.hard)


def private(shared: Evaluation, seed: int) -> Evaluation:
    """An evaluation for one search."""
    run = np.zeros(2, RUN)[:1]  # the spare record keeps other threads' data out of its cache line
    run["random"], run["penalty"], run["best_violation"] = seed, 1.0, np.inf
    return shared._replace(run=run, values=shared.values.copy(), floors=shared.floors.copy(), best=shared.best.copy())
