"""``measure="learn"``: a cost function for any rule, learned once and remembered."""

import functools
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import VAR, gate_of
from softcfn.gates.rewrite import scope
from softcfn.gates.simplify import simplify
from softcfn.icn import CostFunction
from softcfn.icn.domain import Domain, whole_number
from softcfn.icn.spaces import MAX_VALUE, Concept, Instance, RowsPredicate
from softcfn.learning.fitting import Fit, fitted
from softcfn.learning.stated_rules import as_predicate
from softcfn.rules import GlobalRule
from softcfn.rules.base import domain_of
from softcfn.rules.rows import evaluator

_REMEMBERED = 256
_CUT_DOMAIN = 1_000
_WAIT = 0.02  # seconds between looks at the time limit, while another thread learns the same rule


@functools.lru_cache(maxsize=_REMEMBERED)
def _slot(key: Hashable) -> tuple[threading.Lock, list[Fit]]:
    return threading.Lock(), []


def _remembered(key: Hashable, learn: Callable[[], Fit]) -> Fit:
    """Learn once per key. Learning that is cut short raises, and leaves nothing behind."""
    lock, fits = _slot(key)
    if not fits:
        while not lock.acquire(timeout=_WAIT):
            checkpoint()
        try:
            fits[:] = fits or [learn()]
        finally:
            lock.release()
    return fits[0]


def _frozen(value: Any) -> Hashable:
    """An option as part of a key. An object that cannot be hashed never matches another."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict | list | tuple | set):
        return type(value), tuple(map(_frozen, value.items() if isinstance(value, dict) else value))
    try:
        hash(value)
    except TypeError:
        return object()
    return value


def _instance(x: Expr, parameter: Any) -> Instance:
    """A domain too wide to learn on is cut down to its values nearest to zero."""
    domain = domain_of(x)
    if isinstance(domain, range) and max(-domain[0], domain[-1]) > MAX_VALUE:
        domain = range(max(domain[0], -_CUT_DOMAIN), min(domain[-1], _CUT_DOMAIN) + 1) or domain
    return replace(Instance.of(1, domain, parameter), n=x.shape[-1])


def fit_of_predicate(predicate: Callable[..., Any], x: Expr, parameter: Any) -> Fit:
    """For a Python predicate on each row of ``x``."""
    instance = _instance(x, parameter)
    if x.kind is Kind.BOOLEAN:
        instance = replace(instance, domain=Domain.of([False, True]))
    concept = Concept(predicate, instance)
    key = _frozen((predicate, parameter, instance.n, instance.domain, instance.domain.boolean))
    return _remembered(key, lambda: fitted(concept, shrinks=True))


def _depends_on_operands_alone(rule: GlobalRule) -> bool:
    """Whether the rule is the same on every row, and has no variable among its options."""
    x = rule.operands
    if not x.size or x.kind is Kind.REAL:
        return False
    try:
        return "predicate" in rule.options or not rule.restated(Domain.of(domain_of(x)).model(x.shape[-1])[1]).shape
    except (TypeError, ValueError):  # a definition may also refuse whole numbers in place of truth values
        return False


def _fit_of_global(rule: GlobalRule) -> tuple[Fit, Any]:
    """The first whole number among the rule's options, such as a total or a length, is its parameter."""
    options, definition = rule.options, rule.definition
    if "predicate" in options:
        return fit_of_predicate(options["predicate"], rule.operands, options["parameter"]), options["parameter"]
    numbers = [
        k for k, v in options.items() if whole_number(v) is not None and not isinstance(v, bool) and "axis" not in k
    ]
    parameter = options[numbers[0]] if numbers else None

    def rule_of(x: Expr, *value: int) -> Expr:
        return definition(x, **{**options, **dict(zip(numbers, value, strict=False))})

    concept = Concept(as_predicate(rule_of), _instance(rule.operands, parameter))
    key = _frozen((definition, options, concept.instance))
    return _remembered(key, lambda: fitted(concept, shrinks=True)), parameter


def _measure_of_element(rule: Expr) -> Expr:
    """Any one rule, as a predicate on its own variables in the order of their declaration."""
    tape = rule.tape
    x = Expr(tape, scope(tape, rule.wires.flatten()), Kind.INTEGER)
    if x.size < 2:
        return _applied((), rule, x)
    lower, upper = (bound.astype(np.int64) for bound in x.bounds())
    variables = tape.number[gate_of(x.wires)].astype(np.int64)

    def learn() -> Fit:
        holds = evaluator(rule, variables)
        predicate = RowsPredicate(lambda rows, domain, parameter: holds(rows.clip(lower, upper)))
        return fitted(Concept(predicate, _instance(x, None)), shrinks=False, tidy=lambda rows: rows.clip(lower, upper))

    (gates, edges, tables, predicates), views = simplify(tape, np.append(rule.wires, x.wires))
    gates["number"][gates["op"] == VAR] = 0
    key = (*(repr(part.tolist()) for part in (gates, edges, views)), tables.tobytes(), predicates)
    return _applied(_remembered(key, learn).costs, rule, x)


def _applied(costs: tuple[CostFunction, ...], rule: Expr, x: Expr, parameter: Any = None) -> Expr:
    """The best function on ``x``, or the 0-1 measure if there is none."""
    with TAPE_LOCK:
        return costs[0].on(x, parameter=parameter) if costs else ~rule * 1


def learned_measure(rule: Expr) -> Expr:
    """A learned estimate of the Hamming cost of each element of ``rule``."""
    if isinstance(rule, GlobalRule) and _depends_on_operands_alone(rule):
        fit, parameter = _fit_of_global(rule)
        return _applied(fit.costs, rule, rule.operands, parameter)
    wires = np.zeros(rule.shape, np.int64)
    for index in np.ndindex(rule.shape):
        checkpoint()
        wires[index] = _measure_of_element(rule[index]).wires
    return Expr(rule.tape, wires[()], Kind.INTEGER)
