"""Whether a network is a tour or a schedule. Most are neither, and are told apart without a close look."""

from typing import NamedTuple

import numpy as np

from softcfn.compiler.hard_rules import all_different_counts
from softcfn.compiler.network import Network
from softcfn.engines.orders.inequalities import clause_members
from softcfn.engines.orders.remainder import Remainder, kept_nodes
from softcfn.engines.orders.schedules import ScheduleModel, as_schedule
from softcfn.engines.orders.tours import TourModel, as_circuit, as_permutation
from softcfn.gates.kinds import CALL, CIRCUIT, CUMULATIVE, FALSE, LE, NO_OVERLAP, SUM, VAR, Ints, gate_of, is_negated
from softcfn.gates.nodes import operands_of


class Ordering(NamedTuple):
    network: Network
    model: ScheduleModel | TourModel
    is_whole: bool  # whether the order decides everything, and some order gives a best assignment


def _permutation(network: Network) -> Ints | None:
    """The variables of the network's only all-different rule, if it has as many values."""
    gates, counts = network.circuit.gates, all_different_counts(network)[1]
    if len(counts) != 1 or is_negated(operands := operands_of(network.circuit, counts[0])).any():
        return None
    members = gates[gate_of(operands)]
    is_plain = ((members["op"] == VAR) | (members["lower"] == members["upper"])).all()
    return gate_of(operands) if is_plain and members["upper"].max() - members["lower"].min() < len(members) else None


def _has_disjunctions(network: Network) -> bool:
    """Whether a hard clause has two comparisons of sums."""
    gates, (owners, members) = network.circuit.gates, clause_members(network.circuit, network.hard)
    is_bound = gates["op"][gate_of(members)] == LE
    sides = gates[gate_of(network.circuit.edges["literal"][gates["start"][gate_of(members[is_bound])]])]
    return bool((np.bincount(owners[is_bound][sides["op"] == SUM]) == 2).any())


def recognised(network: Network) -> Ordering | None:
    """The network as a search over orders. It may be graded or not."""
    if FALSE in network.hard or (network.circuit.gates["op"] == CALL).any():
        return None
    circuits, members = kept_nodes(network, (CIRCUIT,)), _permutation(network)
    readings = []
    if len(circuits) == 1:
        readings.append(lambda rest: as_circuit(rest, int(circuits[0])))
    elif members is not None:
        readings.append(lambda rest: as_permutation(rest, members))
    if not len(circuits) and (len(kept_nodes(network, (NO_OVERLAP, CUMULATIVE))) or _has_disjunctions(network)):
        readings.append(as_schedule)
    for read in readings:
        rest = Remainder(network)
        if (rest.widths >= 0).all() and (model := read(rest)) is not None:
            return Ordering(network, model, not rest.has_hardened and not len(model.evaluation.decisions))
    return None
