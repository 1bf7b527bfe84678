"""Which variables a gate of a circuit depends on, and its value for each of their combinations."""

import math

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.compiler.network import Network
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import CALL, Circuit, Floats, Ints, Records


@lean_kernel
def _reach(gates: Records, edges: Records, found: Ints, count: int, stamps: Ints, stamp: int) -> int:
    """Extend the first ``count`` gates of ``found`` by all that they depend on. Returns the new count."""
    for root in range(count):
        stamps[found[root]] = stamp
    done = 0
    while done < count:
        for edge in range(gates[found[done]].start, gates[found[done]].stop):
            operand = edges[edge].literal >> 1
            if stamps[operand] != stamp:
                stamps[operand], found[count] = stamp, operand
                count += 1
        done += 1
    return count


@lean_kernel
def _tabulate(
    gates: Records, edges: Records, tables: Floats, values: Floats, cone: Ints, axes: int, out: Floats
) -> None:
    """The last gate's values. The cone is in order, so it starts with its ``axes`` variables."""
    for axis in range(axes):
        values[cone[axis]] = gates[cone[axis]].lower
    for cell in range(len(out)):
        for place in range(axes, len(cone)):
            values[cone[place]] = gate_value(gates, edges, tables, values, cone[place])
        out[cell] = values[cone[-1]]
        for axis in range(axes - 1, -1, -1):
            values[cone[axis]] += 1
            if values[cone[axis]] <= gates[cone[axis]].upper:
                break
            values[cone[axis]] = gates[cone[axis]].lower


def tabulated(circuit: Circuit, cone: Ints, axes: int, size: int, values: Floats | None = None) -> Floats:
    """The ``size`` values of a cone's last gate, as its first ``axes`` gates range. ``values`` is room to work in."""
    out = np.empty(size)
    _tabulate(*circuit[:3], np.zeros(len(circuit.gates)) if values is None else values, cone, axes, out)
    return out


class Scopes:
    """Questions about one gate at a time, each taking time in proportion to what the gate depends on."""

    def __init__(self, network: Network) -> None:
        self.network, self.circuit = network, network.circuit
        self.sizes: list[int] = (network.upper - network.lower + 1).tolist()
        count = len(self.circuit.gates)
        self._found, self._stamps, self._values = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count)
        self._stamp = 0

    def cone(self, roots: int | Ints) -> Ints:
        """Distinct gates and all that they depend on, in order, without the constant gate 0."""
        count = 1 if isinstance(roots, int) else len(roots)
        self._found[:count] = roots
        self._stamp = self._stamps[0] = self._stamp + 1
        count = _reach(self.circuit.gates, self.circuit.edges, self._found, count, self._stamps, self._stamp)
        return np.sort(self._found[:count])

    def scope(self, cone: Ints) -> tuple[int, ...]:
        return tuple((cone[: cone.searchsorted(self.network.variable_count + 1)] - 1).tolist())

    def shape(self, scope: tuple[int, ...]) -> list[int]:
        return [self.sizes[variable] for variable in scope]

    def calls_python(self, cone: Ints) -> bool:
        return bool(self.circuit.predicates) and bool((self.circuit.gates["op"][cone] == CALL).any())

    def table(self, cone: Ints, scope: tuple[int, ...]) -> Floats:
        """The values of the cone's last gate, the last variable changing fastest."""
        return tabulated(self.circuit, cone, len(scope), math.prod(self.shape(scope)), self._values)
