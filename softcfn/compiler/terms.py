"""A model's score and rules as flat arrays, one entry per element."""

import operator
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softcfn.expressions import Expr
from softcfn.gates.kinds import Floats, Ints, negation
from softcfn.model import measures
from softcfn.model.measures.amount import amounts
from softcfn.model.problem import Problem, Rule

TAPE_LOCK = threading.RLock()  # held by whatever adds to a tape in the course of solving or explaining


class TermWires(NamedTuple):
    """The score, and then every element of every rule."""

    wires: Ints  # the score, or the element's d; for a hard element, whether it is broken
    factors: Floats
    priorities: Ints
    rule_starts: Ints
    guides: Ints  # if graded, the measure of each hard element


def term_wires(problem: Problem, graded: bool) -> TermWires:
    """Flatten a model. Measures written to the tape for this are remembered, so solving again adds no gates."""
    if graded:
        problem = problem.with_learned_guides()
    content = [problem.score, problem.maximizing, *problem.rules]
    with TAPE_LOCK:
        known, flat = problem.flattened.get(graded, ((), None))
        if len(known) == len(content) and all(map(operator.is_, known, content)):
            return flat
        size = problem.tape.gate_count
        flat = _flattened(problem, graded)
        if problem.tape.gate_count > size:
            problem.flattened[graded] = content, flat
        return flat


def _flat(parts: Sequence[Ints]) -> Ints:
    """Scalars and arrays in a row. A run of scalars is converted at once, as loops over scalar rules make many."""
    pieces: list[Ints] = []
    run: list[Ints] = []
    for part in parts:
        if part.shape:
            pieces += [np.array(run, np.int64), part.ravel()] if run else [part.ravel()]
            run = []
        else:
            run.append(part)
    return np.concatenate([*pieces, np.array(run, np.int64)])


def _guide(rule: Rule) -> Expr | None:
    """The measure of a rule's hard elements; None for "amount", which is also the default."""
    if rule.holds is None:
        return abs(rule.distance)  # type: ignore[arg-type]
    if rule.kind != "hard" or rule.measure is None:
        guide = getattr(rule.holds, "guide", None)  # a global rule's
        return None if guide is None else guide(rule.holds.operands, **rule.holds.options)  # type: ignore[attr-defined]
    if isinstance(rule.measure, Expr):
        return measures.graded(rule.holds, rule.measure)
    if rule.measure == "hamming":
        from softcfn.model.measures.hamming import hamming

        return hamming(rule.holds, rule.name, may_copy=False)[0]
    return None


def _flattened(problem: Problem, graded: bool) -> TermWires:
    tape, rules = problem.tape, problem.rules
    parts = [np.int64(0) if problem.score is None else problem.score.wires]
    parts += [negation(rule.holds.wires) if rule.distance is None else rule.distance.wires for rule in rules]  # type: ignore[union-attr]
    sizes = np.array([part.size for part in parts])
    wires, starts = _flat(parts), sizes.cumsum()  # type: ignore[arg-type]
    uniform = [rule.penalty if type(rule.penalty) is float else 0.0 for rule in rules]
    factors = np.array([-1.0 if problem.maximizing else 1.0, *uniform]).repeat(sizes)
    priorities = np.array([0, *[rule.priority for rule in rules]]).repeat(sizes)
    by_amount, guided = [], []
    for number, rule in enumerate(rules):
        is_guided = graded and getattr(rule.holds, "guide", None) is not None
        if rule.measure is None and rule.distance is None and type(rule.penalty) is float and not is_guided:
            continue
        elements = slice(starts[number], starts[number + 1])
        factors[elements] = np.ravel(rule.penalty)
        hard = factors[elements] == np.inf
        if rule.distance is None and isinstance(rule.measure, str) and rule.measure == "amount":
            by_amount.append(elements.start + np.flatnonzero(~hard))
        if np.count_nonzero(hard):
            broken = rule.distance != 0 if rule.holds is None else ~rule.holds
            wires[elements] = np.where(hard, broken.wires.ravel(), wires[elements])  # type: ignore[union-attr]
            if graded and (guide := _guide(rule)) is not None:
                guided.append((elements, guide.wires.ravel()))
    if by_amount:
        chosen = np.concatenate(by_amount)
        wires[chosen] = amounts(tape, negation(wires[chosen]))
    guides = wires[:0]
    if graded:
        hard, guides = factors == np.inf, wires.copy()
        guides[hard] = amounts(tape, negation(wires[hard]), as_guide=True)
        for elements, measured in guided:
            guides[elements] = measured
        guides = guides[hard]
    return TermWires(wires, factors, priorities, starts, guides)
