"""``measure="learn"``: a cost function for any rule, learned once and remembered."""

import functools
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import AND, CALL, VAR, gate_of, is_negated
from softcfn.gates.rewrite import scope
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape
from softcfn.icn.domain import Domain, whole_number
from softcfn.icn.spaces import MAX_VALUE, Concept, Instance, RowsPredicate, TooLargeToLearnError
from softcfn.learning import tuning
from softcfn.learning.closures import held_values
from softcfn.learning.fitting import Fit, at_full_size, fitted_predicate, fitted_rule
from softcfn.learning.held_data import whole_array
from softcfn.learning.stated_rules import as_predicate
from softcfn.rules import GlobalRule
from softcfn.rules.base import domain_of
from softcfn.rules.predicate import call_at
from softcfn.rules.rows import evaluator

_REMEMBERED = 256
_CUT_DOMAIN = 1_000
_WAIT = 0.02  # seconds between looks at the time limit, while another thread learns the same rule
# Per model and predicate's code, the fits by their keys. No other model's fits may shape this one's objective.
_FITS: weakref.WeakKeyDictionary[Tape, dict[Hashable, dict[Hashable, Fit]]] = weakref.WeakKeyDictionary()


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


def forget() -> None:
    """Drop what has been learned, so that new models learn again."""
    _slot.cache_clear()


@dataclass(frozen=True)
class _Identity:
    address: int
    value: Any = field(compare=False)  # kept alive, so that no other object takes its address


def _frozen(value: Any) -> Hashable:
    """An option as part of a key. An object that cannot be hashed matches only itself."""
    if isinstance(value, np.ndarray):
        if value.dtype != object:
            return value.dtype, value.shape, value.tobytes()
        value = value.tolist()
    if isinstance(value, dict | list | tuple | set):
        return type(value), tuple(map(_frozen, value.items() if isinstance(value, dict) else value))
    try:
        hash(value)
    except TypeError:
        return _Identity(id(value), value)
    return value


def _instance(x: Expr, parameter: Any) -> Instance:
    """A domain too wide to learn on is cut down to its values nearest to zero."""
    domain = domain_of(x)
    if isinstance(domain, range) and max(-domain[0], domain[-1]) > MAX_VALUE:
        domain = range(max(domain[0], -_CUT_DOMAIN), min(domain[-1], _CUT_DOMAIN) + 1) or domain
    return replace(Instance.of(1, domain, parameter), n=x.shape[-1])


def fit_of_predicate(predicate: Callable[..., Any], x: Expr, parameter: Any, owner: Tape | None = None) -> Fit:
    """For a Python predicate on each row of ``x``. ``owner`` is the model's own tape, if ``x`` is on a copy of it."""
    try:
        instance = _instance(x, parameter)
    except TooLargeToLearnError:
        return Fit(Instance(x.shape[-1], Domain.of(domain_of(x))), np.zeros((0, x.shape[-1]), np.int64))
    if x.kind is Kind.BOOLEAN:
        instance = replace(instance, domain=Domain.of([False, True]))
    key = _frozen((predicate, parameter, instance.n, instance.domain, instance.domain.boolean))
    function = getattr(predicate, "func", predicate)  # a partial's
    with TAPE_LOCK:
        kin = _FITS.setdefault(owner or x.tape, {}).setdefault(_frozen(getattr(function, "__code__", function)), {})
        earlier = tuple(dict.fromkeys(cost for fit in kin.values() if fit.is_faithful for cost in fit.costs))
        may_learn = bool(earlier) or sum(not fit.is_faithful for fit in kin.values()) < tuning.MOST_FAILURES
    if key not in kin:
        held = _frozen([whole_array(value) for value in held_values(predicate).values()])  # may differ between models
        names = tuple(cost.network for cost in earlier)
        learn = functools.partial(fitted_predicate, Concept(predicate, instance), earlier, may_learn)
        fit = _remembered((key, held, names, may_learn), learn)
        with TAPE_LOCK:
            kin[key] = fit
    return kin[key]


def _depends_on_operands_alone(rule: GlobalRule) -> bool:
    """Whether the rule is the same on every row, and has no variable among its options."""
    x = rule.operands
    if not x.size or x.kind is Kind.REAL:
        return False
    try:
        return "predicate" in rule.options or not rule.restated(Domain.of(domain_of(x)).model(x.shape[-1])[1]).shape
    except (TypeError, ValueError):  # a definition may also refuse whole numbers in place of truth values
        return False


def _fit_of_global(rule: GlobalRule) -> Fit:
    """The first whole number among the rule's options, such as a total or a length, is its parameter."""
    options, definition = rule.options, rule.definition
    if "predicate" in options:
        return fit_of_predicate(options["predicate"], rule.operands, options["parameter"])
    numbers = [
        k for k, v in options.items() if whole_number(v) is not None and not isinstance(v, bool) and "axis" not in k
    ]

    def rule_of(x: Expr, *value: int) -> Expr:
        return definition(x, **{**options, **dict(zip(numbers, value, strict=False))})

    concept = Concept(as_predicate(rule_of), _instance(rule.operands, options[numbers[0]] if numbers else None))
    return _remembered(_frozen((definition, options, concept.instance)), lambda: fitted_rule(concept))


def _measure_of_element(rule: Expr) -> Expr:
    """One rule: a predicate, all of several, or else a predicate on its variables in the order of their declaration."""
    tape, gate = rule.tape, gate_of(rule.wires)
    if tape.op[gate] == CALL and not is_negated(rule.wires):
        predicate, x = call_at(tape, gate)
        return _applied(fit_of_predicate(predicate.function, x, predicate.parameter), rule, x)
    if tape.op[gate] == AND and not is_negated(rule.wires):
        parts = tape.operands[tape.start[gate] : tape.start[gate + 1]].copy()
        if (tape.op[gate_of(parts)] == CALL).any():
            return learned_measure(Expr(tape, parts, Kind.BOOLEAN)).sum()
    x = Expr(tape, scope(tape, rule.wires.flatten()), Kind.INTEGER)
    if x.size < 2:
        return ~rule * 1
    lower, upper = (bound.astype(np.int64) for bound in x.bounds())
    variables = tape.number[gate_of(x.wires)].astype(np.int64)

    def learn() -> Fit:
        holds = evaluator(rule, variables)
        predicate = RowsPredicate(lambda rows, domain, parameter: holds(rows.clip(lower, upper)))
        return at_full_size(Concept(predicate, _instance(x, None)), lambda rows: rows.clip(lower, upper))

    (gates, edges, tables, predicates), views = simplify(tape, np.append(rule.wires, x.wires))
    gates["number"][gates["op"] == VAR] = 0
    key = (*(repr(part.tolist()) for part in (gates, edges, views)), tables.tobytes(), predicates)
    return _applied(_remembered(key, learn), rule, x)


def _applied(fit: Fit, rule: Expr, x: Expr) -> Expr:
    """The grade of ``x``, or the 0-1 measure if nothing was learned."""
    with TAPE_LOCK:
        return ~rule * 1 if fit.is_empty else fit.grade(x)


def learned_measure(rule: Expr) -> Expr:
    """A learned estimate of the Hamming cost of each element of ``rule``."""
    if isinstance(rule, GlobalRule) and _depends_on_operands_alone(rule):
        return _applied(_fit_of_global(rule), rule, rule.operands)
    wires = np.zeros(rule.shape, np.int64)
    for index in np.ndindex(rule.shape):
        checkpoint()
        wires[index] = _measure_of_element(rule[index]).wires
    return Expr(rule.tape, wires[()], Kind.INTEGER)
