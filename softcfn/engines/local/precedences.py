"""The hard rules of the form ``after >= before + lag`` around the starts of tasks, as a graph without cycles."""

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import lean_kernel
from softcfn.compiler.network import Network
from softcfn.engines.local.layout import record
from softcfn.gates.kinds import EQ, IS, LE, SUM, VAR, Circuit, Flags, Floats, Ints, Records, gate_of, is_negated, ranges

_ARC = record(f8="lag", i8="before after")


def leading_variables(circuit: Circuit, literals: Ints, signs: Floats | float = 1.0) -> tuple[Ints, Floats]:
    """For each literal times its sign, the variable that can raise it most through sums, and the slope; else 0 and 1.

    In ``start + length - next_start`` that is ``start``, which ranges more widely; under the sign -1, ``next_start``.
    """
    gates, edges = circuit.gates, circuit.edges
    found, slopes = gate_of(literals), np.where(is_negated(literals), -1.0, 1.0) * signs
    while len(rows := ((gates["op"][found] == SUM) & (gates["stop"][found] > gates["start"][found])).nonzero()[0]):
        checkpoint()
        counts = gates["stop"][found[rows]] - gates["start"][found[rows]]
        owner, positions = ranges(gates["start"][found[rows]], counts)
        operands, weights = gate_of(edges["literal"][positions]), slopes[rows][owner] * edges["weight"][positions]
        rises = weights * (gates["upper"][operands] - gates["lower"][operands])
        greatest = np.lexsort((rises, owner))[counts.cumsum() - 1]
        found[rows], slopes[rows] = operands[greatest], weights[greatest]
    is_found = (gates["op"][found] == VAR) & (slopes > 0)
    return np.where(is_found, found, 0), np.where(is_found, slopes, 1.0)


def _arcs(network: Network, values: Floats, is_start: Flags) -> Records:
    """An arc for each comparison that sets a start against another variable, its other terms at these gate values.

    An equation gives an arc each way. Arcs that would let a start follow something later than itself are left out.
    """
    gates, operands = network.circuit.gates, network.circuit.edges["literal"]
    kinds = gates["op"][gate_of(network.hard)]
    hard = network.hard[(kinds == LE) | ((kinds == IS) | (kinds == EQ)) & ~is_negated(network.hard)]
    tests, negated = gates.take(gate_of(hard)), is_negated(hard)
    left, right, has_two_sides = operands[tests["start"]], operands[tests["stop"] - 1], tests["op"] == EQ
    rising, slopes = leading_variables(network.circuit, left)
    falling, other_slopes = leading_variables(network.circuit, right, np.where(has_two_sides, 1.0, -1.0))
    is_pair = (rising > 0) & (falling > 0) & (slopes == other_slopes) & (is_start[rising] | is_start[falling])
    slack = np.where(has_two_sides, values[gate_of(right)], tests["number"]) - values[gate_of(left)]
    is_equation = tests["op"] != LE
    at_most, at_least = is_pair & ~negated, is_pair & (negated | is_equation)
    before, after = np.append(rising[at_most], falling[at_least]), np.append(falling[at_most], rising[at_least])
    steps = np.append((slack / slopes)[at_most], ((-slack - negated) / slopes)[at_least])
    arcs = np.zeros(len(before), _ARC)
    arcs["before"], arcs["after"], arcs["lag"] = before, after, values[after] - values[before] - np.floor(steps)
    least_lag = np.append(is_equation[at_most], is_equation[at_least])
    return arcs[~is_start[after] | (arcs["lag"] >= least_lag)]


def _topological_order(variables: Ints, arcs: Records, count: int) -> Ints:
    """By Kahn's algorithm. The variables on a cycle, or behind one, come last."""
    arcs = arcs[arcs["before"].argsort(kind="stable")]
    starts, successors = arcs["before"].searchsorted(np.arange(count + 1)).tolist(), arcs["after"].tolist()
    degrees = np.bincount(arcs["after"], minlength=count)
    order, waiting = variables[degrees[variables] == 0].tolist(), degrees.tolist()
    for done, variable in enumerate(order):
        if done % 1024 == 0:
            checkpoint()
        for successor in successors[starts[variable] : starts[variable + 1]]:
            waiting[successor] -= 1
            if not waiting[successor]:
                order.append(successor)
    return np.append(np.array(order, np.int64), np.flatnonzero(waiting))


@lean_kernel
def _longest_paths(arcs: Records, lag_scale: float, values: Floats) -> None:
    """Raise the values along arcs that come in topological order."""
    for number in range(len(arcs)):
        arc = arcs[number]
        if values[arc.before] + lag_scale * arc.lag > values[arc.after]:
            values[arc.after] = values[arc.before] + lag_scale * arc.lag


class Precedences:
    """``variables`` are the starts and what they are compared with, such as ends, in topological order."""

    def __init__(self, network: Network, gate_values: Floats, is_start: Flags) -> None:
        arcs, count = _arcs(network, gate_values, is_start), len(is_start)
        is_time, ranks = is_start.copy(), np.zeros(count, np.int64)
        is_time[arcs["before"]] = is_time[arcs["after"]] = True
        self.variables = _topological_order(is_time.nonzero()[0], arcs, count)
        ranks[self.variables] = np.arange(len(self.variables))
        arcs = arcs[ranks[arcs["before"]] < ranks[arcs["after"]]]
        self.arcs = arcs[arcs["before"].argsort(kind="stable")]
        self.arc_starts = self.arcs["before"].searchsorted(np.arange(count + 1))
        self._forward = arcs[ranks[arcs["before"]].argsort(kind="stable")]
        self._backward = self._forward[::-1].copy()
        self._backward["before"], self._backward["after"] = self._forward["after"][::-1], self._forward["before"][::-1]

    def earliest(self, lower: Ints) -> Floats:
        _longest_paths(self._forward, 1.0, values := lower.astype(float))
        return values

    def latest(self, upper: Ints) -> Floats:
        _longest_paths(self._backward, 1.0, values := -upper.astype(float))
        return -values

    def ordered(self, priorities: Floats) -> Ints:
        """The variables by rising priority value, except that none comes before a predecessor."""
        _longest_paths(self._forward, 0.0, keys := priorities.astype(float))
        return self.variables[keys[self.variables].argsort(kind="stable")]
