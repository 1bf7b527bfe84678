"""One search's own state, and the calls into its kernels."""

import ctypes
import math

import numpy as np

from softcfn._support.budget import Budget
from softcfn.engines.local import layout
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.layout import CHAIN, CHANGE, EXCHANGE, MOVE_KINDS, PREDICATE, State
from softcfn.engines.local.native import Callback
from softcfn.engines.local.steps import ENTER_DOMAINS, EVALUATE, MATCH, advance
from softcfn.engines.local.tuning import LEAST_MOVE_SHARE, MEMO_SIZE, MOVE_MEMORY
from softcfn.gates.kinds import Floats, Records

_CACHE_LINE = 64


def aligned(count: int, dtype: np.dtype) -> Records:
    """Zeroed records that start a cache line, and share none with another thread's."""
    memory = np.zeros(count * dtype.itemsize + 2 * _CACHE_LINE, np.uint8)
    return np.ndarray(count, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def _useful_moves(landscape: Landscape) -> Floats:
    useful = np.full(MOVE_KINDS, float(len(landscape.grid) > 0))
    useful[EXCHANGE] *= landscape.domains.records["rows"].max() > 1
    useful[CHANGE], useful[CHAIN] = 1, len(landscape.hard) > 0
    return useful


class Walker:
    def __init__(self, landscape: Landscape, rng: np.random.Generator, budget: Budget) -> None:
        self.landscape, self.rng, self.budget = landscape, rng, budget
        self.error: BaseException | None = None  # raised by a predicate
        graph, domains = landscape.graph, landscape.domains
        size, variables, depth = len(graph.nodes), len(domains.records), int(graph.specs["level"].max()) + 1
        self.calls_python = bool(np.count_nonzero(graph.nodes["kind"] == PREDICATE))
        nodes = aligned(size, layout.NODE)
        nodes.view(np.uint8)[:] = graph.nodes.view(np.uint8)
        self.state = State(
            run=aligned(1, layout.RUN),
            nodes=nodes,
            marks=np.zeros(size, layout.MARK),
            cells=np.zeros(graph.cell_count, layout.CELL),
            events=graph.events.copy(),
            levels=landscape.levels.copy(),
            tallies=aligned(MOVE_KINDS, layout.TALLY),
            heads=np.zeros(depth + _CACHE_LINE, np.int32),
            depths=np.zeros(depth // 64 + _CACHE_LINE, np.int64),
            trail=np.empty(size, np.int32),
            broken=np.empty(size, np.int32),
            unsaved=np.empty(size, np.int32),
            best=np.zeros(size),
            staged=np.empty(2 * variables, layout.STAGED),
            holders=np.zeros(domains.holder_count, np.int32),
            scratch=np.empty(max(variables, 2 * len(graph.events), len(graph.inputs) * self.calls_python), np.int64),
            memo=np.zeros(MEMO_SIZE * self.calls_python, np.int64),
            specs=graph.specs,
            inputs=graph.inputs,
            links=graph.links,
            tests=graph.tests,
            tables=landscape.network.circuit.tables,
            costs=np.ascontiguousarray(landscape.costs.T).ravel(),
            domains=domains.records,
            allowed=domains.allowed,
            grid=landscape.grid,
            terms=landscape.terms,
        )
        self.run = self.state.run[0]
        self.set(node_count=size, cell_count=graph.cell_count, variable_count=variables)
        self.set(free_count=len(landscape.free), hard_count=len(landscape.hard), soft_count=len(landscape.soft))
        self.set(level_count=len(landscape.levels), least_violation=math.inf)
        self.set(random=int(rng.integers(2**63)))
        if self.calls_python:
            self._callback = Callback(self._verdict)
            self.set(callback=ctypes.cast(self._callback, ctypes.c_void_p).value or 0)
        self.useful = _useful_moves(landscape)
        self.share_moves()

    @property
    def memory(self) -> int:
        """The bytes that it does not share with other walkers."""
        return sum(array.nbytes for array in self.state[: State._fields.index("specs")])

    def set(self, **fields: float) -> None:
        for name, value in fields.items():
            self.run[name] = value

    def _verdict(self, number: int, count: int) -> bool:
        """Once the search must end, the answers are not real, and ``halted`` keeps the kernel from saving a best."""
        if self.budget.is_over():
            self.run["halted"] = 1
        if not self.run["halted"]:
            try:
                return self.landscape.network.circuit.predicates[number](self.state.scratch[:count].copy())
            except BaseException as error:  # it cannot pass through the kernel
                self.error, self.run["halted"] = error, 1
        return False

    def random_values(self) -> Floats:
        """Values within the bounds, in which each tour whose successors are all variables is one cycle."""
        domains = self.landscape.domains
        values = self.rng.integers(domains.records["lower"], domains.records["upper"], endpoint=True).astype(float)
        for tour in domains.tours:
            order = self.rng.permutation(len(tour.stops))
            values[tour.variables[order]] = np.roll(tour.stops[order], -1) - tour.offset
        return values

    def best_values(self) -> Floats:
        return self.state.best[: len(self.state.domains)].copy()

    def move_to(self, values: Floats) -> bool:
        """Go to these values, or near them if they break a domain or a permutation. False if no values keep both."""
        self.state.nodes["value"][: len(values)] = values
        advance(self.state, ENTER_DOMAINS)
        while advance(self.state, MATCH):
            self.budget.check()
        if self.run["refused"]:
            return False
        advance(self.state, EVALUATE)
        return True

    def advance(self, mode: int) -> None:
        advance(self.state, mode)
        if not self.run["finished"]:
            self.share_moves()

    def weigh(self, penalty: float | Floats, cost_scale: float) -> None:
        """Guide by ``cost_scale`` times the costs, plus ``penalty`` for each step that a hard term is away."""
        specs, hard, weights = self.state.specs, self.landscape.hard, self.state.nodes["weight"]
        self.run["cost_scale"], self.state.marks["penalty"][hard] = cost_scale, penalty
        self.state.cells["penalty"] = 0
        weights[:] = cost_scale * specs["soft"]
        weights[hard] += penalty * specs["hard"][hard] / specs["unit"][hard]

    def share_moves(self) -> None:
        """Adaptive operator selection: a kind of move's chance grows with what it has lately gained for its work."""
        tallies = self.state.tallies
        gain, work = tallies["gain"], tallies["work"]
        rates = self.useful * (gain + 1) / (work + work.sum() / 64 + 1)
        if not work.any():  # nothing is known yet, so begin with the cheapest
            rates[CHANGE] *= 32
        shares = (rates / rates.sum() + LEAST_MOVE_SHARE * self.useful).cumsum()
        tallies["share"] = shares / shares[-1]
        gain *= MOVE_MEMORY
        work *= MOVE_MEMORY

    @property
    def is_feasible(self) -> bool:
        """Whether its best assignment is."""
        return bool(self.run["least_violation"] == 0)
