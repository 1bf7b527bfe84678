"""A network as whole-numbered tables over one or two variables."""

from typing import NamedTuple

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.compiler.network import Network
from softcfn.compiler.scopes import Scopes
from softcfn.engines.pairwise.consistency import FORBIDDEN, LOST, ROSE, Graph
from softcfn.gates.kinds import CALL, VAR, Floats, Ints, Records

_MOST_TERMS, _MOST_CELLS, _WIDEST_DOMAIN = 20_000, 2**22, 1000
_MANY_VARIABLES, _FEWEST_PAIRS = 500, 1.5  # per variable; a solver ends a sparser network before it is tabulated
_UNITS = 2.0**48  # costs that are no short decimals are rounded to this many parts of their total


class Pairwise:
    """Costs per value, and tables by pairs of variables in both orders. Infinity forbids."""

    def __init__(self, sizes: list[int]) -> None:
        self.unary: list[Floats] = [np.zeros(size) for size in sizes]
        self.tables: list[dict[int, Floats]] = [{} for _ in sizes]
        self.followers: dict[int, tuple[int, Ints]] = {}  # a variable whose value is a function of another's

    def add(self, x: int, y: int, table: Floats) -> None:
        self.tables[x][y] = table = table + self.tables[x].get(y, 0)
        self.tables[y][x] = table.T

    def merge_followers(self) -> None:
        """A variable that has at most one allowed value for each value of another passes its costs to that one."""
        for y, around in enumerate(self.tables):
            x = next((x for x, table in around.items() if (np.isfinite(table).sum(0) <= 1).all()), None)
            if x is None or len(self.unary[x]) > 2 * len(self.unary[y]):
                continue
            link = around.pop(x)
            del self.tables[x][y]
            self.followers[y] = x, (image := link.argmin(0))
            self.unary[x] += link.min(0) + self.unary[y][image]
            self.unary[y] = np.zeros(1)
            for z in list(around):
                del self.tables[z][y]
                self.add(x, z, around.pop(z)[image])

    def completed(self, values: Ints) -> Ints:
        for y, (x, image) in reversed(self.followers.items()):
            values[y] = image[values[x]]
        return values


@lean_kernel
def _widths(gates: Records, edges: Records, pairs: Ints, widths: Ints) -> None:
    """How many variables each gate depends on, counting no further than 3. ``pairs`` holds the first two."""
    for index in range(len(gates)):
        if gates[index].op == VAR:
            pairs[index, 0], widths[index] = index, 1
        for edge in range(gates[index].start, gates[index].stop):
            operand = edges[edge].literal >> 1
            if widths[operand] > 2 or gates[index].op == CALL:
                widths[index] = 3
            for place in range(min(widths[operand], 2)):
                variable = pairs[operand, place]
                if widths[index] < 3 and variable != pairs[index, 0] and variable != pairs[index, 1]:
                    pairs[index, min(widths[index], 1)] = variable
                    widths[index] += 1


def pairwise_form(network: Network) -> Pairwise | None:
    """None unless all costs and hard rules are small tables over one or two variables, and some cost is over two."""
    cost, (gates, edges, _, _) = network.costs[0], network.circuit
    roots = np.concatenate([cost.gates, network.hard >> 1])
    if len(network.costs) > 1 or not len(cost.gates) or len(roots) > _MOST_TERMS:
        return None
    pairs, widths = np.zeros((len(gates), 2), np.int64), np.zeros(len(gates), np.int64)
    _widths(gates, edges, pairs, widths)
    if widths[roots].min() < 1 or widths[roots].max() > 2 or widths[cost.gates].max() < 2:
        return None
    if network.variable_count > max(_MANY_VARIABLES, np.count_nonzero(widths[roots] == 2) / _FEWEST_PAIRS):
        return None
    sizes = np.append(1, network.upper - network.lower + 1)
    if sizes.max() > _WIDEST_DOMAIN or sizes.sum() + sizes[pairs[roots]].prod(1).sum() > _MOST_CELLS:
        return None
    scopes = Scopes(network)
    form = Pairwise(scopes.sizes)
    for place, gate in enumerate(roots.tolist()):
        scope = scopes.scope(cone := scopes.cone(gate))
        values = scopes.table(cone, scope).reshape(scopes.shape(scope))
        if place < len(cost.gates):
            table = values * cost.weights[place]
        else:
            table = np.where(values == network.hard[place - len(cost.gates)] & 1, np.inf, 0)
        if len(scope) == 1:
            form.unary[scope[0]] += table
        else:
            form.add(scope[0], scope[1], table)
    return form


class Laid(NamedTuple):
    graph: Graph
    order: Ints  # the variables as the graph numbers them
    error: float  # how far rounding can have changed a total


def laid_out(form: Pairwise) -> Laid:
    """Costs flow towards the first variables, so those with the most neighbours come first."""
    count = len(form.unary)
    order = np.argsort([-len(around) for around in form.tables], kind="stable")
    rank = np.argsort(order)
    pairs = [(x, y) for x in order.tolist() for y in form.tables[x]]
    parts = [form.unary[x] for x in order] + [form.tables[x][y].ravel() for x, y in pairs]
    starts = np.cumsum([0, *map(len, parts)])
    flat = np.concatenate(parts)
    allowed = flat < np.inf
    least = np.minimum.reduceat(flat, starts[:-1])
    scale, exact = _scale(flat[allowed], np.maximum.reduceat(np.where(allowed, np.abs(flat), 0), starts[:-1]).sum())
    units = np.rint(flat * scale) - np.repeat(np.where(least < np.inf, np.rint(least * scale), 0), np.diff(starts))
    ceiling = int(np.maximum.reduceat(np.where(allowed, units, 0), starts[:-1]).sum()) + 1
    whole = np.where(allowed, units, FORBIDDEN).astype(np.int64)

    firsts, sizes = starts[: count + 1], np.diff(starts[: count + 1])
    numbers = {pair: arc for arc, pair in enumerate(pairs)}
    own, other = rank[np.array(pairs, np.int64).reshape(-1, 2).T]
    shifts = 1 + count + firsts[-1] + np.append(0, np.cumsum(sizes[own]))
    opposites = np.array([numbers[y, x] for x, y in pairs], np.int64)
    arcs = np.column_stack([other, opposites, starts[count:-1], shifts[:-1]])
    state = np.concatenate([[0], sizes, np.minimum(whole[: firsts[-1]], ceiling), np.zeros(sizes[own].sum(), np.int64)])
    graph = Graph(
        firsts=firsts,
        arc_firsts=np.searchsorted(own, np.arange(count + 1)),
        arcs=arcs,
        tables=whole,
        values=np.arange(firsts[-1]) - np.repeat(firsts[:-1], sizes),
        supports=np.zeros_like(state),
        weights=np.ones(len(pairs), np.int64),
        marks=np.full(count, LOST | ROSE),
        scratch=np.zeros(2 * sizes.max(), np.int64),
        status=np.array([ceiling, -1, 0]),
        state=state,
    )
    return Laid(graph, order, 0.0 if exact else len(parts) / scale)


def _scale(costs: Floats, total: float) -> tuple[float, bool]:
    """What to multiply the costs by, and whether that makes them whole."""
    for decimals in range(10):
        scaled = np.abs(costs) * 10.0**decimals
        noise = 1e-15 * scaled + min(1e-15 * scaled.max(initial=0), 1e-9)
        if total * 10.0**decimals < _UNITS and (np.abs(scaled - np.rint(scaled)) <= noise).all():
            return 10.0**decimals, True
    return _UNITS / total, False
