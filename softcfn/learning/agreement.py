"""Comparing rules with a predicate at full size, on rows near the border between its solutions and the rest."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from softcfn._support.budget import checkpoint, current
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Settings, Status
from softcfn.engines.lookup import engine_named
from softcfn.expressions import Expr
from softcfn.gates.kinds import Flags
from softcfn.icn.domain import Domain
from softcfn.icn.sampling import patterned
from softcfn.icn.spaces import Concept, Rows
from softcfn.learning import tuning
from softcfn.rules.rows import evaluator

RuleOf = Callable[[Expr], Expr]


class Evidence:
    """Rows that have been put to a predicate. Every comparison adds some, which later rules must also get right."""

    def __init__(self, concept: Concept) -> None:
        self.concept, self.rng = concept, np.random.default_rng(0)
        self.rows, self.truths = np.zeros((0, concept.instance.n), np.int64), np.zeros(0, bool)
        self._has_border = False
        self._ask(patterned(concept.instance, tuning.PATTERNED_ROWS, self.rng))

    @property
    def solutions(self) -> Rows:
        return self.rows[self.truths]

    def _ask(self, rows: Rows) -> Flags:
        truths = self.concept.holds(rows)
        self.rows, self.truths = np.concatenate([self.rows, rows]), np.append(self.truths, truths)
        return truths

    @property
    def has_both_kinds(self) -> bool:
        """Whether there are solutions and other rows. Agreement on one kind alone says little."""
        return bool(self.truths.any() and not self.truths.all())

    def agrees_with(self, rule_of: RuleOf) -> bool:
        """Whether the rule and the predicate agree on every row tried."""
        instance = self.concept.instance
        model, x = instance.domain.model(instance.n)
        model.hard(rule := rule_of(x))
        claims = evaluator(rule, np.arange(instance.n))
        if (claims(self.rows) != self.truths).any():
            return False
        network, local = compile_network(model, graded=True), engine_named("local")
        for seed in range(tuning.SEED_SOLVES):  # a rule that is too lax may have solutions that no sample shows
            start = self.rows[self.rng.integers(tuning.PATTERNED_ROWS // 5)].astype(float) if seed else None
            settings = Settings(budget=current(), seed=seed, threads=1, start=start, iterations=tuning.SEED_ITERATIONS)
            outcome = local(network, settings)
            if outcome.interrupted:
                raise KeyboardInterrupt
            checkpoint()
            row = network.lower[None] if outcome.assignment is None else outcome.assignment[None]
            if not instance.domain.outsiders(row).size and self._ask(row) != claims(row):
                return False
            if outcome.status is Status.UNKNOWN:
                break
        if self.has_both_kinds and not self._has_border:
            self._walk(self._bisected())
            self._has_border = True
        return bool((claims(self.rows) == self.truths).all())

    def _bisected(self) -> Rows:
        """Solutions at the border: each takes over half of its differences from a non-solution, while it stays one."""
        inside, outside = (self.rng.choice(self.rows[kind], tuning.WALKERS) for kind in (self.truths, ~self.truths))
        for _ in range(self.concept.instance.n.bit_length() + 1):
            middle = np.where(self.rng.random(inside.shape) < 0.5, inside, outside)
            holds = self._ask(middle)[:, None]
            inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
        return inside

    def _walk(self, solutions: Rows) -> None:
        for _ in range(tuning.WALK_STEPS):
            moved = _neighbours(solutions, self.concept.instance.domain, self.rng)
            solutions = np.where(self._ask(moved)[:, None], moved, solutions)


def _neighbours(rows: Rows, domain: Domain, rng: Generator) -> Rows:
    """In each row, one value is drawn afresh, moved by a small step, or swapped with another."""
    moved, each = rows.copy(), np.arange(len(rows))
    first, second = rng.integers(0, rows.shape[1], (2, len(rows)))
    old, kind = rows[each, first], rng.integers(0, 3, len(rows))
    drawn = domain.at(rng.integers(0, len(domain), len(rows)))
    stepped = old + rng.choice([-2, -1, 1, 2], len(rows))
    stepped = np.where(np.isin(stepped, domain.outsiders(stepped)), drawn, stepped)
    moved[each, second] = np.where(kind == 2, old, rows[each, second])
    moved[each, first] = np.choose(kind, [drawn, stepped, rows[each, second]])
    return moved
