"""Hard circuits. The indicator of ``successors[i] == j`` is the arc x_ij, so a cost per arc needs no further column."""

from functools import partial

import numpy as np

from ilp import constraints
from softcfn.engines.linear.encoding import Encoding
from softcfn.engines.linear.forms import Forms, each, totals
from softcfn.gates.kinds import CIRCUIT, FALSE, Floats, Ints
from softcfn.gates.nodes import operands_of


def encode_circuits(encoding: Encoding) -> None:
    plan, builder, nodes = encoding.plan, encoding.builder, encoding.pending(CIRCUIT)
    encoding.settle(nodes, Forms(len(nodes), (), 1.0))
    for node in nodes:
        successors = operands_of(plan.network.circuit, node)
        count = len(successors)
        tails, heads = encoding.literal_domains(successors)
        arcs = encoding.indicator(successors[tails], heads)
        valid = (heads >= 0) & (heads < count) & ((heads != tails) | (count == 1)) & (arcs != FALSE)
        builder.require(each(arcs[~valid]) <= 0)
        tails, heads, arcs = tails[valid], heads[valid], arcs[valid]
        if plan.native[node] and count > 2 and len(arcs):
            builder.constrain(partial(constraints.Circuit, tails, heads), encoding.affine(arcs))
            continue
        builder.require(totals(count, heads, arcs).equals(1))
        if count > 2:
            _forbid_subtours(encoding, successors, tails, heads, arcs)


def _forbid_subtours(encoding: Encoding, successors: Ints, tails: Ints, heads: Ints, arcs: Ints) -> None:
    """The rows of Miller, Tucker and Zemlin, as lifted by Desrochers and Laporte. u_i is i's place after position 0.

    ``u_i - u_j + (n - 1) x_ij + (n - 3) x_ji <= n - 2``, and ``x_ij + x_ji <= 1`` follows from a pair of them.
    """
    builder, count = encoding.builder, len(successors)
    nodes = builder.new_nodes(count - 1)
    builder.columns(nodes, 1, count - 1, recipe=lambda value: _places(value(successors))[1:])
    inner = (tails > 0) & (heads > 0)
    i, j, forward = tails[inner], heads[inner], arcs[inner]
    backward = encoding.indicator(successors[j], i)
    rise = each(nodes[i - 1]) - each(nodes[j - 1])
    builder.require(rise + (count - 1) * each(forward) + (count - 3) * each(backward) <= count - 2)


def _places(successors: Floats) -> Floats:
    places, position = np.ones(len(successors)), 0
    for place in range(1, len(successors)):
        position = int(successors[position]) % len(successors)
        places[position] = place
    return places
