"""Sharing the cores and the time between proving and improving.

The whole integer program goes to its solver first, and an easy model ends there. After a head start, workers on the
other cores look for better assignments. If they pull ahead while a proof is far off, they take over the solver's cores;
once they stall, the solver gets these back, and starts from their best. A program that is too large is never built.
"""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import time
from typing import TYPE_CHECKING

import numpy as np

import ilp
from ilp.cores import usable_cores
from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.clock import compile_aside
from softcfn.compiler.network import Network
from softcfn.engines import integer_program
from softcfn.engines.base import Outcome, Settings
from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.sequencing import Sequencing
from softcfn.engines.hybrid.state import SharedState
from softcfn.engines.linear import program_size
from softcfn.engines.linear.size import ProgramSize
from softcfn.engines.native import largest_native_rule
from softcfn.engines.orders.clues import clues
from softcfn.gates.kinds import Ints

if TYPE_CHECKING:
    from softcfn.engines.hybrid.improving import Improver
    from softcfn.engines.hybrid.local_turns import LocalTurns

_SOLVER = "the integer program"


def solve(network: Network, settings: Settings) -> Outcome:
    """Solve within the time limit. Without one, this is the integer program's solver alone."""
    if not settings.budget.is_timed:
        return integer_program.solve(network, settings)
    state = SharedState(network, settings)
    with state.until_stopped(), state.budget.applied():
        state.budget.check()
        if clues(network) is None:
            _Schedule(state).run()
        else:
            Sequencing(state, settings.threads or usable_cores(), lambda cores: _Schedule(state, cores).run()).run()
    if state.error is not None:
        raise state.error
    if not state.is_proven:
        state.add_plain_bound()
        state.offer_start()
    if state.is_proven:
        return state.outcome()
    return state.outcome("hybrid search" if state.best is None else f"hybrid search ({state.finder})")


def is_affordable(size: ProgramSize, budget: Budget) -> bool:
    """Whether a program fits in memory, and can be built in a fair share of the time that is left."""
    return size.memory <= ilp.MEMORY_LIMIT and _is_built_in_time(size, budget)


def _is_built_in_time(size: ProgramSize, budget: Budget) -> bool:
    return size.entries <= max(tuning.ALWAYS_BUILT, tuning.ENTRIES_PER_SECOND * budget.remaining())


class _Schedule:
    def __init__(self, state: SharedState, cores: int | None = None) -> None:
        """``cores`` replaces the number of threads in the settings."""
        network, self._threads = state.network, cores or state.settings.threads
        self._state, self._size = state, program_size(network)
        self._has_solver = is_affordable(self._size, state.budget)
        self._largest_rule = largest_native_rule(network)
        self._cores = self._threads or usable_cores()
        # The workers that run beside the solver. On a tour or a schedule it has all the cores, so they are extra.
        self._spare = 0 if self._largest_rule and self._threads else self._cores // 2
        turn = max(tuning.SHORTEST_TURN, tuning.TURN_SHARE * state.seconds)
        turn = max(turn, tuning.TURN_PER_OPERAND * len(network.circuit.edges))
        self._turn = min(turn, tuning.LONGEST_TURN_SHARE * state.seconds)
        self._is_proving, self._turn_began = self._has_solver, state.budget.elapsed()
        self._solver_gained_at = -math.inf
        head_start = min(tuning.HEAD_START, self._turn / 4) * (self._size.entries <= tuning.LARGEST_QUICK_PROGRAM)
        self._head_start_ends = self._turn_began + head_start
        self._workers: list[threading.Thread] = []
        self._trial_seconds = 0.0  # that workers have spent while the solver led
        self._improver: Improver | None = None
        self._is_setting_up = False  # the improver
        self._lock = threading.Lock()

    @functools.cached_property
    def _local_turns(self) -> LocalTurns:
        from softcfn.engines.hybrid.local_turns import LocalTurns  # an easy model need not load local search

        self._state.add_plain_bound()
        self._state.offer_start()
        return LocalTurns(self._state)

    def run(self) -> None:
        state = self._state
        if self._has_solver and self._largest_rule > tuning.LARGE_RULE:
            self._local_turns.find_first(state.budget.share(tuning.FIRST_ANSWER_SHARE))
            self._head_start_ends = 0.0
        elif not self._has_solver and not self._are_workers_worthwhile():
            self._local_turns.run_alone()
            return
        try:
            self._hire(self._spare, state.budget)
            while not state.is_finished() and not state.ended.is_set():
                if self._has_solver:
                    self._prove()
                if not state.is_finished():
                    self._improve()
        finally:
            state.ended.set()
            patience = time.monotonic() + tuning.GRACE
            for worker in self._workers:  # one that is still compiling kernels ends when that is done
                worker.join(max(0.0, patience - time.monotonic()))

    def _are_workers_worthwhile(self) -> bool:
        """Whether a program that is too large for the solver should still be built, for its neighbourhoods."""
        state, size = self._state, self._size
        if self._largest_rule or not size.fits(timed=True) or not _is_built_in_time(size, state.budget):
            return False
        if self._can_slice():
            return True
        # The model itself is vast. Its program exceeds the memory limit, so it is built only as the last hope.
        self._local_turns.find_first(state.budget.share(tuning.FIRST_WALK_SHARE))
        return state.best is None

    def _prove(self) -> None:
        """Give the solver a turn."""
        state = self._state
        self._is_proving, self._turn_began = True, state.budget.elapsed()
        settings = state.delegated(
            _SOLVER,
            threads=self._solver_threads(),
            budget=state.budget.share(until=self._should_yield),
            on_solution=self._take_from_solver,
        )
        state.take(integer_program.solve(state.network, settings))
        self._is_proving = False

    def _solver_threads(self) -> int | None:
        """None leaves the choice to the solver. Each of its threads has a copy of the program."""
        size, given = self._size, self._threads
        threads = self._cores if self._largest_rule else self._cores - self._spare
        fitting = int((ilp.MEMORY_LIMIT - tuning.SLICING_BYTES * size.entries) / max(size.memory, 1))
        if given is None and (self._cores == 2 or self._largest_rule) and fitting >= max(self._cores, 3):
            return None  # it takes at least three, as it has no portfolio on one
        return max(1, min(threads, fitting))

    def _take_from_solver(self, assignment: Ints) -> None:
        if self._state.offer(assignment, _SOLVER):
            self._solver_gained_at = self._state.budget.elapsed()

    def _should_yield(self) -> bool:
        """Whether the workers should have the solver's cores."""
        state, best, began = self._state, self._state.best, self._turn_began
        spent = state.budget.elapsed() - began
        if spent <= self._turn:
            return False
        if self._largest_rule and state.budget.elapsed() - self._solver_gained_at < self._turn:
            return False
        if self._largest_rule and not self._spare:
            return True
        if not self._spare:  # turns on a single core
            return began < self._turn or spent > 2 * self._turn
        if best is None or state.finder == _SOLVER or state.improved_at < began:
            return False
        gap = best.costs[0] - state.bounds[0]
        is_far = gap == math.inf or gap > tuning.CLOSE_GAP * abs(best.costs[0])
        return is_far or spent > tuning.LONGEST_TURN_SHARE * state.seconds

    def _improve(self) -> None:
        """Let workers have the solver's cores until they stall, if there is still time for a turn of the solver."""
        state, budget = self._state, self._state.budget
        began, recalled = budget.elapsed(), threading.Event()
        hired = self._hire(self._cores - self._spare, budget.share(until=recalled.is_set))
        while not budget.is_over() and any(worker.is_alive() for worker in hired):
            if self._has_solver and budget.remaining() > self._turn and self._have_stalled(began):
                recalled.set()
            state.ended.wait(tuning.POLL)

    def _have_stalled(self, began: float) -> bool:
        """Whether the workers, who have had all the cores since ``began``, no longer gain enough to keep them."""
        state, now = self._state, self._state.budget.elapsed()
        if not self._largest_rule:
            return now - max(began, state.improved_at) > tuning.STALL_SHARE * state.seconds
        earlier = next((cost for seconds, cost in reversed(state.trace) if seconds < now - self._turn), math.inf)
        latest = state.trace[-1][1] if state.trace else math.inf
        return now - began > self._turn and not earlier - latest > tuning.WORTHWHILE_GAIN * abs(latest)

    def _hire(self, count: int, budget: Budget) -> list[threading.Thread]:
        for _ in range(count):
            worker = threading.Thread(target=self._work, args=(len(self._workers), budget), name="softcfn")
            worker.start()
            self._workers.append(worker)
        return self._workers[len(self._workers) - count :]

    def _should_rest(self) -> bool:
        """Whether the solver is better left alone."""
        state, now = self._state, self._state.budget.elapsed()
        if not self._is_proving:
            return False
        if now < self._head_start_ends:
            return True
        if not self._largest_rule or state.finder != _SOLVER:
            return False
        return now < self._turn or self._trial_seconds > tuning.TRIAL_SHARE * now

    def _work(self, number: int, budget: Budget) -> None:
        state, rng = self._state, np.random.default_rng([self._state.settings.seed, number])
        compile_aside()
        try:
            with contextlib.suppress(OutOfBudget), state.budget.applied():
                while not budget.is_over():
                    if self._should_rest():
                        state.ended.wait(tuning.POLL)
                        continue
                    began, is_trial = time.monotonic(), state.finder == _SOLVER
                    self._step(budget, rng)
                    self._trial_seconds += time.monotonic() - began if is_trial else 0.0
        except BaseException as error:
            state.error = error
            state.ended.set()

    def _step(self, budget: Budget, rng: np.random.Generator) -> None:
        """Do one piece of a worker's work. The neighbourhoods are set up by the first that needs them."""
        with self._lock:
            local_turns = self._local_turns
            is_due = self._improver is None and not self._is_setting_up and self._needs_neighbourhoods()
            self._is_setting_up |= is_due
        if is_due:
            from softcfn.engines.hybrid.improving import Improver

            self._improver = Improver(self._state, local_turns, not self._has_solver or self._can_slice())
        elif self._improver is not None:
            self._improver.step(budget, rng)
        elif local_turns.is_spent:
            self._state.ended.wait(tuning.POLL)
        else:
            local_turns.turn(budget, rng)

    def _needs_neighbourhoods(self) -> bool:
        """Local search works alone for some times as long as their set-up takes, unless it is getting nowhere."""
        state, local_turns = self._state, self._local_turns
        if local_turns.is_spent or not local_turns.seconds:
            return local_turns.is_spent
        set_up = self._size.entries / tuning.ENTRIES_PER_SECOND
        if state.best is None:
            patience = max(tuning.FIRST_WALK_SHARE * state.seconds, tuning.FIRST_WALK_SET_UPS * set_up)
            return local_turns.seconds > min(patience, tuning.FIRST_ANSWER_SHARE * state.seconds)
        is_lost = state.finder == _SOLVER or state.idle_seconds() > tuning.STALL_SHARE * state.seconds
        return is_lost or local_turns.seconds > tuning.LOCAL_SET_UPS * set_up

    def _can_slice(self) -> bool:
        """Whether the workers can afford a whole program of their own, which has no tours or schedules in it."""
        if self._largest_rule:
            return False
        size = program_size(self._state.network, "highs")
        memory = tuning.SLICING_BYTES * size.entries + (self._size.memory if self._has_solver else 0)
        return memory <= ilp.MEMORY_LIMIT and _is_built_in_time(size, self._state.budget)
