"""A network's costs as lists of terms in which no huge weight has been added to a small one."""

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.compiler.network import Cost, Network
from softcfn.engines.outsized.tables import with_tables_for
from softcfn.engines.outsized.tuning import LARGEST
from softcfn.gates.evaluate import view_bounds
from softcfn.gates.kinds import INFINITE, MAX, MUL, SELECT, SUM, TABLE, Circuit, Flags, Floats, Ints, Records
from softcfn.gates.views import HUGE


@lean_kernel
def _spread_apart(gates: Records, edges: Records, weights: Floats, is_signed: Flags) -> None:
    """Hand weights down through the sums, the small ones in row 0 of ``weights`` and the huge ones in row 1.

    A huge weight stays on a whole-numbered sum whose terms can cancel, as in ``1e30 * (supply - demand)``: each is
    huge even where the sum is zero. Such a sum takes both signs, or has a narrower range than its terms, as ``x % 2``.
    """
    for index in range(len(gates) - 1, 0, -1):
        gate = gates[index]
        if gate.op != SUM:
            continue
        width, heaviest = 0.0, 0.0
        for edge in range(gate.start, gate.stop):
            operand = gates[edges[edge].literal >> 1]
            width += abs(edges[edge].weight) * (operand.upper - operand.lower)
            heaviest = max(heaviest, abs(edges[edge].weight))
        stays = gate.integer and heaviest < HUGE and (is_signed[index] or gate.upper - gate.lower < width)
        for row in range(1 if stays else 2):
            weight, weights[row, index] = weights[row, index], 0.0
            if weight != 0:
                for edge in range(gate.start, gate.stop):
                    share = min(max(weight * edges[edge].weight, -LARGEST), LARGEST)
                    weights[1 if abs(share) >= HUGE else 0, edges[edge].literal >> 1] += share


def magnitudes(circuit: Circuit, gates: Ints) -> Floats:
    return np.maximum(-circuit.gates["lower"][gates], circuit.gates["upper"][gates])


def times(weights: Floats, values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum(weights * values, -LARGEST), LARGEST)


def steps(circuit: Circuit, cost: Cost) -> Floats:
    """The size of each term's numbers: a table's largest entry, and for any other gate its weight."""
    is_table = circuit.gates["op"][cost.gates] == TABLE
    return times(np.abs(cost.weights), np.where(is_table, magnitudes(circuit, cost.gates), 1.0))


def _terms_at(network: Network, priority: int) -> Cost:
    circuit, terms = network.circuit, network.terms
    gates, is_soft = circuit.gates, (terms.priorities == priority) & (terms.factors != np.inf)
    views = terms.views[is_soft]
    shares = times(terms.factors[is_soft], views["scale"] / np.maximum(views["divisor"], 1))
    weights = np.zeros((2, len(gates)))
    np.add.at(weights, ((np.abs(shares) >= HUGE).astype(int), views["gate"]), shares)
    is_signed = (gates["lower"] < 0) & (gates["upper"] > 0)
    lower, upper = view_bounds(gates, views)
    is_signed[views["gate"][(lower < 0) & (upper > 0)]] = True
    _spread_apart(gates, circuit.edges, weights, is_signed)
    weights[:, (gates["op"] == INFINITE) | (gates["lower"] == gates["upper"])] = 0
    rows, used = weights.nonzero()
    return Cost(used, weights[rows, used], 0.0)


def is_nonlinear(circuit: Circuit, gates: Ints) -> Flags:
    """Which gates may pass on a huge number that one of their operands has."""
    kinds = circuit.gates["op"][gates]
    return (kinds == SELECT) | (kinds == MAX) | (kinds == MUL)


def separate_terms(network: Network) -> tuple[Circuit, list[Cost]]:
    """Each priority's cost but for a constant. A gate may come twice, and may be a sum.

    Nonlinear terms that can be huge, such as ``where(b, masked[x], 0)``, become tables of the circuit if they can.
    """
    circuit, costs = network.circuit, [_terms_at(network, priority) for priority in network.priorities]
    for cost in costs:
        sizes = magnitudes(circuit, cost.gates)
        is_real = ~circuit.gates["integer"][cost.gates]
        is_huge = np.where(is_real, times(np.abs(cost.weights), sizes), sizes) >= HUGE
        chosen = is_huge & is_nonlinear(circuit, cost.gates)
        circuit, cost.gates[chosen] = with_tables_for(circuit, cost.gates[chosen])
    return circuit, costs
