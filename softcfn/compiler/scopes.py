"""Which variables a gate of a circuit depends on (its *scope*), and its value for each of their combinations.

A gate's *cone* is the gate and all that it depends on, in order. In a table, the last variable changes fastest.
Tabulating raises ``OutOfBudget`` once the current budget has ended.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.compiler.network import Network
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import CALL, VAR, Circuit, Floats, Ints, Records

MOST_CELLS = 2**23  # the memory allowance of one call of ``tabulate``: 64 MB of entries, and as much for the cones
_SLICE = 2**22  # operands read between looks at the budget, at a few nanoseconds each


@lean_kernel
def _find_scopes(gates: Records, edges: Records, scopes: Any, counts: Any) -> None:
    width = scopes.shape[1]
    for gate in range(len(gates)):
        count = width + 1 if gates[gate].op == CALL else 0
        if gates[gate].op == VAR:
            scopes[gate, 0], count = gate, 1
        for edge in range(gates[gate].start, gates[gate].stop):
            operand = edges[edge].literal >> 1
            if count > width or counts[operand] > width:
                count = width + 1
                break
            for axis in range(counts[operand]):
                place = 0
                while place < min(count, width) and scopes[gate, place] != scopes[operand, axis]:
                    place += 1
                if place < width:
                    scopes[gate, place] = scopes[operand, axis]
                count = max(count, place + 1)
        counts[gate] = count


def small_scopes(circuit: Circuit, width: int) -> tuple[Ints, Ints]:
    """For every gate, a row of the VAR gates that it depends on, unordered and padded with 0, and their number.

    The number is ``width + 1`` if there are more, or if the gate calls Python; the row then means nothing.
    """
    scopes, counts = np.zeros((len(circuit.gates), width), np.int32), np.zeros(len(circuit.gates), np.int32)
    _find_scopes(circuit.gates, circuit.edges, scopes, counts)
    return scopes, counts  # type: ignore[return-value]


@lean_kernel
def _reach(gates: Records, edges: Records, found: Ints, first: int, count: int, stamps: Ints, stamp: int) -> int:
    """Extend ``found[first:count]`` by all that those gates depend on, except gate 0. Returns the new end."""
    stamps[0] = stamp
    for root in range(first, count):
        stamps[found[root]] = stamp
    while first < count:
        for edge in range(gates[found[first]].start, gates[found[first]].stop):
            operand = edges[edge].literal >> 1
            if stamps[operand] != stamp:
                stamps[operand], found[count] = stamp, operand
                count += 1
        first += 1
    return count


@lean_kernel
def _find_cones(gates: Records, edges: Records, roots: Ints, found: Ints, starts: Ints, stamps: Ints) -> bool:
    """List each root's cone, unordered, from ``starts[i]`` on. False if ``found`` may be too short."""
    for number in range(len(roots)):
        first = starts[number]
        if first + len(gates) > len(found):
            return False
        found[first] = roots[number]
        starts[number + 1] = _reach(gates, edges, found, first, first + 1, stamps, number + 1)
    return True


class _Cones(NamedTuple):
    gates: Ints  # cone i is gates[starts[i]:starts[i + 1]]
    starts: Ints
    axes: Ints  # how many of a cone's first gates range over their bounds
    cells: Ints  # its table is entries[cells[i]:cells[i + 1]]


@inner_kernel
def _evaluate_cells(
    gates: Records, edges: Records, tables: Floats, values: Floats, cone: Ints, axes: int, first: int, out: Floats
) -> None:
    """The values of the cone's last gate, from cell ``first`` on."""
    for axis in range(axes - 1, -1, -1):
        size = int(gates[cone[axis]].upper - gates[cone[axis]].lower) + 1
        values[cone[axis]], first = gates[cone[axis]].lower + first % size, first // size
    for cell in range(len(out)):
        for place in range(axes, len(cone)):
            values[cone[place]] = gate_value(gates, edges, tables, values, cone[place])
        out[cell] = values[cone[len(cone) - 1]]
        for axis in range(axes - 1, -1, -1):
            values[cone[axis]] += 1
            if values[cone[axis]] <= gates[cone[axis]].upper:
                break
            values[cone[axis]] = gates[cone[axis]].lower


@lean_kernel
def _fill_slice(
    gates: Records, edges: Records, tables: Floats, values: Floats, cones: _Cones, cell: int, entries: Floats
) -> int:
    """Fill the entries from ``cell`` on, for about ``_SLICE`` operands. Returns the next cell."""
    work = 0
    for number in range(len(cones.axes)):
        if cones.cells[number + 1] <= cell:
            continue
        cone, operands = cones.gates[cones.starts[number] : cones.starts[number + 1]], 1
        for place in range(len(cone)):
            operands += gates[cone[place]].stop - gates[cone[place]].start
        stop = min(cones.cells[number + 1], cell + 1 + (_SLICE - work) // operands)
        first = cell - cones.cells[number]
        _evaluate_cells(gates, edges, tables, values, cone, cones.axes[number], first, entries[cell:stop])
        work, cell = work + (stop - cell) * operands, stop
        if work > _SLICE:
            break
    return cell


def _entries(circuit: Circuit, cones: _Cones, values: Floats) -> Floats:
    entries, cell = np.empty(cones.cells[-1]), 0
    while (cell := _fill_slice(*circuit[:3], values, cones, cell, entries)) < len(entries):
        checkpoint()
    return entries


class Tables(NamedTuple):
    """Table ``i`` is ``entries[starts[i]:starts[i + 1]]``, over ``scopes[scope_starts[i]:scope_starts[i + 1]]``."""

    entries: Floats
    starts: Ints
    scopes: Ints  # VAR gates, in rising order within a scope
    scope_starts: Ints


def tabulate(circuit: Circuit, roots: Ints, most_cells: int = MOST_CELLS, most_work: float = math.inf) -> Tables | None:
    """The table of each root, over its variables' bounds. The circuit's VAR gates must precede all others but gate 0.

    None if one calls Python, or if together they exceed ``most_cells`` entries or ``most_work`` operands to read.
    """
    gates, count = circuit.gates, len(circuit.gates)
    found, starts = np.empty(MOST_CELLS + count, np.int64), np.zeros(len(roots) + 1, np.int64)
    if not _find_cones(gates, circuit.edges, roots.astype(np.int64), found, starts, np.zeros(count, np.int64)):
        return None
    offsets = np.repeat(count * np.arange(len(roots)), np.diff(starts))
    members = np.sort(offsets + found[: starts[-1]]) - offsets
    kinds = gates["op"][members]
    is_variable = kinds == VAR
    with np.errstate(over="ignore"):
        widths = np.where(is_variable, gates["upper"][members] - gates["lower"][members] + 1, 1)
        sizes = np.multiply.reduceat(widths, starts[:-1])
    operands = np.add.reduceat(gates["stop"][members] - gates["start"][members], starts[:-1], dtype=float)
    if sizes.sum() > most_cells or sizes @ operands > most_work or (kinds == CALL).any():
        return None
    axes = np.add.reduceat(is_variable, starts[:-1], dtype=np.int64)
    cones = _Cones(members, starts, axes, np.append(0, sizes.astype(np.int64).cumsum()))
    entries = _entries(circuit, cones, np.zeros(count))
    return Tables(entries, cones.cells, members[is_variable], np.append(0, axes.cumsum()))


def tabulated(circuit: Circuit, cone: Ints, axes: int, size: int, values: Floats | None = None) -> Floats:
    """The ``size`` values of a cone's last gate, as its first ``axes`` gates range. ``values`` is room to work in."""
    cones = _Cones(cone, np.array([0, len(cone)]), np.array([axes]), np.array([0, size]))
    return _entries(circuit, cones, np.zeros(len(circuit.gates)) if values is None else values)


class Cones:
    """Finds one cone at a time, in time proportional to its size."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._found, self._stamps = np.zeros(len(circuit.gates), np.int64), np.zeros(len(circuit.gates), np.int64)
        self._stamp = 0

    def cone(self, roots: int | Ints) -> Ints:
        """Distinct gates and all that they depend on, in order, without the constant gate 0."""
        count = 1 if isinstance(roots, int) else len(roots)
        self._found[:count] = roots
        self._stamp += 1
        count = _reach(self.circuit.gates, self.circuit.edges, self._found, 0, count, self._stamps, self._stamp)
        return np.sort(self._found[:count])


class Scopes(Cones):
    """The scope and the table of one gate at a time."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.circuit)
        self.network, self._values = network, np.zeros(len(network.circuit.gates))
        self.sizes: list[int] = (network.upper - network.lower + 1).tolist()

    def scope(self, cone: Ints) -> tuple[int, ...]:
        return tuple((cone[: cone.searchsorted(self.network.variable_count + 1)] - 1).tolist())

    def shape(self, scope: tuple[int, ...]) -> list[int]:
        return [self.sizes[variable] for variable in scope]

    def calls_python(self, cone: Ints) -> bool:
        return bool(self.circuit.predicates) and bool((self.circuit.gates["op"][cone] == CALL).any())

    def table(self, cone: Ints, scope: tuple[int, ...]) -> Floats:
        """The values of the cone's last gate."""
        return tabulated(self.circuit, cone, len(scope), math.prod(self.shape(scope)), self._values)
