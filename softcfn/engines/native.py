"""Whether a network is a tour or a schedule, which CP-SAT has its own constraints and searches for."""

from softcfn.compiler.hard_rules import hard_nodes
from softcfn.compiler.network import Network
from softcfn.gates.kinds import CIRCUIT, CUMULATIVE, NO_OVERLAP
from softcfn.gates.nodes import literal_bounds, operands_of, tasks_of


def largest_native_rule(network: Network) -> int:
    """The most cities, or tasks that can move, in a hard rule. Tasks at fixed times are only a few linear rows."""
    circuit = network.circuit
    sizes = [len(operands_of(circuit, gate)) for gate in hard_nodes(network, CIRCUIT)]
    for gate in [*hard_nodes(network, NO_OVERLAP), *hard_nodes(network, CUMULATIVE)]:
        lower, upper = literal_bounds(circuit, tasks_of(circuit, gate).starts)
        sizes.append(int((lower < upper).sum()))
    return max(sizes, default=0)
