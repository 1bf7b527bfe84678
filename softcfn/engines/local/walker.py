"""One search's own state, and the calls into its kernels."""

import ctypes
import math
from collections.abc import Callable

import numpy as np

from softcfn.engines.local import layout
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.layout import CHAIN, CHANGE, EXCHANGE, MOVE_KINDS, PREDICATE, State
from softcfn.engines.local.native import Callback
from softcfn.engines.local.steps import ARRANGE, EVALUATE, advance
from softcfn.gates.kinds import Floats, Ints, Records

_CACHE_LINE = 64
_MEMO_SIZE = 2**20
_LEAST_SHARE = 0.03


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
    """``should_stop`` is asked after each call of a Python predicate, which may be slow."""

    def __init__(self, landscape: Landscape, rng: np.random.Generator, should_stop: Callable[[], bool]) -> None:
        self.landscape, self.rng, self.should_stop = landscape, rng, should_stop
        self.error: BaseException | None = None  # raised by a predicate
        graph, domains = landscape.graph, landscape.domains
        size, variables, depth = len(graph.nodes), len(domains.records), int(graph.forms["level"].max()) + 1
        self.calls_python = bool(np.count_nonzero(graph.nodes["kind"] == PREDICATE))
        nodes = aligned(size, layout.NODE)
        nodes.view(np.uint8)[:] = graph.nodes.view(np.uint8)
        self.state = State(
            run=aligned(1, layout.RUN),
            nodes=nodes,
            marks=np.zeros(size, layout.MARK),
            cells=np.zeros(graph.cell_count, layout.CELL),
            levels=landscape.levels.copy(),
            tallies=aligned(MOVE_KINDS, layout.TALLY),
            heads=np.zeros(depth + _CACHE_LINE, np.int32),
            depths=np.zeros(depth // 64 + _CACHE_LINE, np.int64),
            trail=np.empty(size, np.int32),
            broken=np.empty(size, np.int32),
            unsaved=np.empty(variables, np.int32),
            best=np.zeros(variables),
            staged=np.empty(2 * variables, layout.STAGED),
            holders=np.zeros(domains.holder_count, np.int32),
            scratch=np.empty(max(variables, len(graph.inputs) * self.calls_python), np.int64),
            memo=np.zeros(_MEMO_SIZE * self.calls_python, np.int64),
            forms=graph.forms,
            inputs=graph.inputs,
            links=graph.links,
            tests=graph.tests,
            tables=landscape.model.circuit.tables,
            costs=np.ascontiguousarray(landscape.costs.T).ravel(),
            domains=domains.records,
            allowed=domains.allowed,
            grid=landscape.grid,
            terms=landscape.terms,
        )
        self.run = self.state.run[0]
        self.set(node_count=size, cell_count=graph.cell_count, variable_count=variables, staged_limit=variables)
        self.set(free_count=len(landscape.free), hard_count=len(landscape.hard), soft_count=len(landscape.soft))
        self.set(level_count=len(landscape.levels), least_violation=math.inf, tolerance=1e-9)
        self.set(random=int(rng.integers(2**63)), memo_mask=_MEMO_SIZE - 1)
        if self.calls_python:
            self._callback = Callback(self._verdict)
            self.set(callback=ctypes.cast(self._callback, ctypes.c_void_p).value or 0)
        self.useful = _useful_moves(landscape)
        self.share_moves()

    def set(self, **fields: float) -> None:
        for name, value in fields.items():
            self.run[name] = value

    def _verdict(self, number: int, count: int) -> bool:
        """Once the search must end, the answers are not real, and ``halt`` keeps the kernel from saving a best."""
        if self.run["improvements"] and self.should_stop():
            self.run["halt"] = 1
        if not self.run["halt"]:
            try:
                return self.landscape.model.circuit.predicates[number](self.state.scratch[:count].copy())
            except BaseException as error:  # it cannot pass through the kernel
                self.error, self.run["halt"] = error, 1
        return False

    def random_values(self) -> Floats:
        domains = self.landscape.domains.records
        return self.rng.integers(domains["lower"], domains["upper"], endpoint=True).astype(float)

    def move_to(self, values: Floats) -> bool:
        """Go to these values, or near them if they break a domain or a permutation. False if no values keep both."""
        self.state.nodes["value"][: len(values)] = values
        advance(self.state, ARRANGE)
        if self.run["refused"]:
            return False
        advance(self.state, EVALUATE)
        return True

    def advance(self, mode: int) -> None:
        advance(self.state, mode)
        if not self.run["finished"]:
            self.share_moves()

    def weigh(self, pressure: float | Floats, softness: float) -> None:
        """Guide by ``softness`` times the costs, plus ``pressure`` for each step that a hard term is away."""
        forms, hard, weights = self.state.forms, self.landscape.hard, self.state.nodes["weight"]
        self.run["softness"], self.state.marks["pressure"][hard] = softness, pressure
        self.state.cells["pressure"] = 0
        weights[:] = softness * forms["soft"]
        weights[hard] += pressure * forms["hard"][hard] / forms["unit"][hard]

    def share_moves(self) -> None:
        """Give each kind of move a chance that grows with what it has lately gained for its work."""
        tallies = self.state.tallies
        gain, work = tallies["gain"], tallies["work"]
        rates = self.useful * (gain + 1) / (work + work.sum() / 64 + 1)
        if not work.any():
            rates[CHANGE] *= 32
        shares = (rates / rates.sum() + _LEAST_SHARE * self.useful).cumsum()
        tallies["share"] = shares / shares[-1]
        gain *= 0.9
        work *= 0.9

    @property
    def is_feasible(self) -> bool:
        """Whether its best assignment is."""
        return bool(self.run["least_violation"] == 0)

    def rank(self) -> tuple[float, ...]:
        """How good the best assignment is; less is better."""
        return float(self.run["least_violation"]), *self.state.levels["best"].tolist()

    def assignment(self) -> Ints:
        return self.landscape.model.decode(self.state.best)
