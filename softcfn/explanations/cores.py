"""Unsatisfiable cores from CP-SAT: each truth value gets a selector that requires it, and the selectors are assumed."""

import numpy as np

from ilp import RangeError
from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError
from softcfn.compiler.network import compile_network
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.engines.linear import linearize
from softcfn.explanations.subproblems import Solver, requiring
from softcfn.gates.kinds import AND, Ints, negation
from softcfn.model.problem import Problem

_SECONDS = 0.4  # for one solve, which cannot be stopped
# A later solve that needs more work than this usually hides a pigeonhole argument, which an ordinary LP sees at once.
_WORK, _WORK_PER_ENTRY = 0.002, 2e-6
_LOADING_SHARE = 0.25  # of the time left
_MOST_ENTRIES = 500_000  # of a program that is loaded in about that time
_RELOAD = 4  # a smaller program is built once only one in this many of its elements are left


class Cores:
    """Decides sets of elements quickly where it can. After one that it cannot decide, it gives up for good."""

    def __init__(self, problem: Problem, wires: Ints, given: Ints, solver: Solver, is_wanted: bool) -> None:
        self._problem, self._wires, self._given, self._solver = problem, wires, given, solver
        self._is_usable = is_wanted and solver.name in ("auto", "cpsat") and not problem.tape.predicates
        self._loaded_count, self._literals = 0, np.zeros(len(wires), np.int64)
        self._is_assumed = np.zeros(len(wires), bool)  # the others always hold

    def decide(self, kept: Ints, among: Ints) -> tuple[Ints | None, Ints | None]:
        """Those of ``kept`` that conflict, or an assignment that keeps all; later calls must stay within ``among``."""
        is_first = not self._loaded_count
        if self._is_usable and not len(among) <= self._loaded_count < _RELOAD * len(among):
            self._is_usable = self._load(among)
        if not self._is_usable:
            return None, None
        kept = kept[self._is_assumed[kept]]
        work = _SECONDS if is_first else _WORK + _WORK_PER_ENTRY * len(self._linear.program.data)
        values, core = self._program.solve(
            self._literals[kept], work, min(_SECONDS, self._solver.budget.remaining() / 4)
        )
        if core is not None:
            return kept[np.isin(self._literals[kept], core)], None
        self._is_usable = values is not None
        return None, None if values is None else self._linear.assignment(values)[: self._variable_count]

    def _load(self, places: Ints) -> bool:
        from ilp.assumptions import Assumptions

        problem = Problem()
        with TAPE_LOCK:
            tape = problem.tape = self._problem.tape.copy()  # the selectors must not stay in the user's model
        self._variable_count, selectors = tape.variable_count, tape.variables((len(places),), 0, 1)
        implied = negation(tape.binary(AND, selectors, negation(self._wires[places])))
        problem.rules = [requiring(problem, np.concatenate([implied, self._given]))]
        try:
            with self._solver.budget.share(_LOADING_SHARE, seconds=10 * _SECONDS).applied():
                self._linear = linearize(compile_network(problem), solver="cpsat")
            if len(self._linear.program.data) > _MOST_ENTRIES:
                return False
            self._program = Assumptions(self._linear.program, self._solver.seed)
        except (OutOfBudget, ModelError, RangeError):  # too large, or not for CP-SAT
            return False
        selected = self._variable_count + np.arange(len(places))
        has_column, literals = self._linear.binary_literals(selected)
        self._loaded_count = len(places)
        self._is_assumed[places], self._literals[places[has_column]] = has_column, literals
        return bool((has_column == self._linear.used[selected]).all())
