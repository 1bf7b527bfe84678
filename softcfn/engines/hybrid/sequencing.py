"""Sharing the cores on a tour or a schedule.

Half of them search over orders, after a head start in which the solver proves the easy models. The solver has the
others, and starts again from each better answer, after longer and longer turns. It gives them up while a proof is far
off. If other variables matter beside the order, the general schedule gets its cores, or all if the orders fall behind.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import ilp
from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.clock import compile_aside
from softcfn.engines import integer_program
from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.state import SharedState
from softcfn.engines.linear import program_size
from softcfn.engines.native import largest_native_rule
from softcfn.engines.orders import ROUTE

if TYPE_CHECKING:
    from softcfn.engines.orders.recognition import Ordering

_SOLVER = "the integer program"


class Sequencing:
    """``general`` runs the schedule for any model on so many cores, or with None on all."""

    def __init__(self, state: SharedState, cores: int, general: Callable[[int | None], None]) -> None:
        self._state, self._general = state, general
        self._spare, self._cores = cores // 2, cores - cores // 2
        self._ordering: Ordering | None = None
        self._is_read, self._lock, self._recalled = False, threading.Lock(), threading.Event()
        self._turns = 0

    def _read(self) -> Ordering | None:
        with self._lock:
            if not self._is_read:
                from softcfn.engines.orders.recognition import recognised

                self._state.add_plain_bound()
                self._state.offer_start()
                self._ordering, self._is_read = recognised(self._state.network), True
        return self._ordering

    def _anneal(self, budget: Budget, threads: int) -> None:
        if (ordering := self._read()) is not None:
            from softcfn.engines.orders.search import anneal

            with self._lock:
                turn = self._turns = self._turns + 1
            anneal(ordering, self._state, budget, threads, turn)

    def _anneal_aside(self, head_start: float) -> None:
        state = self._state
        if head_start:
            compile_aside()
        try:
            with contextlib.suppress(OutOfBudget), state.budget.applied():
                if not self._recalled.wait(head_start):
                    self._anneal(state.budget.share(until=self._recalled.is_set), self._spare)
        except BaseException as error:
            state.error = error
            state.ended.set()

    def run(self) -> None:
        state = self._state
        is_small = 0 < largest_native_rule(state.network) <= tuning.LARGE_RULE
        if not is_small:
            if self._read() is None:
                self._general(None)
                return
            self._anneal(state.budget.share(seconds=0), 1)  # for a first answer
        helper = threading.Thread(
            target=self._anneal_aside, args=(is_small * tuning.ORDERS_HEAD_START,), name="softcfn"
        )
        if self._spare:
            helper.start()
        try:
            self._take_turns()
        finally:
            self._recalled.set()
            if self._spare:
                helper.join(tuning.GRACE)  # if it is still compiling kernels, it ends when that is done

    def _take_turns(self) -> None:
        state, budget, size = self._state, self._state.budget, program_size(self._state.network)
        has_solver = size.memory * self._cores <= ilp.MEMORY_LIMIT
        has_solver &= size.entries <= max(
            tuning.ALWAYS_BUILT, tuning.ORDERS_ENTRIES_SHARE * tuning.ENTRIES_PER_SECOND * state.seconds
        )
        turn = min(max(tuning.TURN_SHARE * state.seconds, tuning.SHORTEST_TURN), tuning.ORDERS_FIRST_TURN)
        turn = min(turn, state.seconds / 2)
        if has_solver:
            self._prove(turn)
        if not state.is_finished():  # even an empty turn stops the clock until the kernels are compiled
            self._anneal(budget.share(seconds=0 if has_solver and self._spare else turn), self._cores)
        while not budget.is_over() and not state.is_finished():
            ordering, turn = self._read(), turn * tuning.ORDERS_TURN_GROWTH
            turn = turn if 2 * turn < budget.remaining() else budget.remaining()
            is_enough = ordering is not None and ordering.is_whole and state.best is not None
            has_hope = self._has_annealing_led() or (state.best is None and self._spare > 0)
            if ordering is None or not (is_enough or has_hope):
                self._recalled.set()
                self._general(None)
                return
            if not is_enough and self._spare:
                self._general(self._cores)
                return
            if has_solver and self._may_be_proven():
                self._prove(turn)
            else:
                self._anneal(budget.share(seconds=turn), self._cores)

    def _has_annealing_led(self) -> bool:
        """On a single core it must still lead."""
        return self._state.finder == ROUTE or (self._spare > 0 and ROUTE in self._state.gains)

    def _may_be_proven(self) -> bool:
        """Whether the bound is close, or the annealing has nothing more to give."""
        state = self._state
        assert state.best is not None
        cost, has_stalled = state.best.costs[0], state.idle_seconds() > tuning.ORDERS_STALL * state.budget.elapsed()
        is_close = self._spare > 0 and cost - state.bounds[0] <= tuning.ORDERS_CLOSE_GAP * abs(cost)
        return is_close or has_stalled or state.finder != ROUTE

    def _prove(self, seconds: float) -> None:
        """Give the solver a turn. It goes on for as long as it has the best answer, if that needs nothing else."""
        state, turn, known = self._state, self._state.budget.share(seconds=seconds), self._state.best

        def should_yield() -> bool:
            if self._is_read and self._ordering is None:
                return True
            is_current = state.finder == _SOLVER or state.best is known
            is_enough = self._ordering is not None and self._ordering.is_whole and state.best is not None
            return turn.is_over() and not (is_current and is_enough and self._spare)

        settings = state.delegated(_SOLVER, threads=self._cores, budget=state.budget.share(until=should_yield))
        state.take(integer_program.solve(state.network, settings))
