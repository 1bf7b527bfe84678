"""The "hamming" measure: the fewest of a rule's own variables to change so that it holds.

In order of preference: a global rule's closed form, a count of tests, a table, and a repaired copy of the variables.
"""

import math

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.hamming_grid import hamming_grid
from softcfn.expressions import Expr, Kind, element, maximum, stack
from softcfn.gates.kinds import AND, CALL, IS, LE, SUM, VAR, Circuit, Ints, gate_of, is_negated
from softcfn.gates.rewrite import scope, substituted
from softcfn.gates.simplify import cone, simplify
from softcfn.gates.tape import Tape, Wires
from softcfn.model.measures.amount import amounts
from softcfn.rules import GlobalRule
from softcfn.rules.rows import evaluator

_LARGEST_TABULATED = 512


class UnsatisfiableError(ModelError):
    def __init__(self, name: str) -> None:
        super().__init__(f"the rule {name!r} cannot hold within its variables' domains, so it has no Hamming measure")


def hamming(rule: Expr, name: str, may_copy: bool = True) -> tuple[Expr, Expr]:
    """The measure, and per element a rule that must be made hard: its repaired copy, or true if it needs none.

    Without ``may_copy``, the amount stands in where a copy would be needed.
    """
    tape, repairs = rule.tape, np.ones(rule.shape, np.int64)
    wires, pending = np.zeros(rule.shape, np.int64), np.ones(rule.shape, bool)
    if isinstance(rule, GlobalRule) and rule.hamming is not None:
        if (distance := _closed_form(rule)) is not None:
            return distance, Expr(tape, repairs, Kind.BOOLEAN)
        if rule.overfull is not None and (overfull := rule.overfull(rule.operands, **rule.options)).any():
            wires[...], pending[overfull] = rule.hamming(rule.operands, **rule.options).wires, False  # type: ignore[union-attr]
    for index in map(tuple, np.argwhere(pending)):
        single = rule[index]
        measure = _count_of_tests(single)
        if measure is None:
            measure = _tabulated(single, name)
        if measure is None and may_copy:
            measure, repairs[index] = _repaired(single, name)
        wires[index] = amounts(tape, single.wires.flatten(), as_guide=True)[0] if measure is None else measure.wires
    return Expr(tape, wires, Kind.INTEGER), Expr(tape, repairs, Kind.BOOLEAN)


def _closed_form(rule: GlobalRule) -> Expr | None:
    tape, x = rule.tape, rule.operands
    variables = tape.variable_indices(x.wires)
    if rule.hamming is None or variables is None or not x.size:
        return None
    one_domain = np.ptp(tape.lower[variables]) == 0 and np.ptp(tape.upper[variables]) == 0
    whole_label_set = x.kind is not Kind.LABEL or tape.upper[variables].max() + 1 == len(x.labels)  # type: ignore[attr-defined]
    distinct = np.diff(np.sort(variables)).all()
    return rule.hamming(x, **rule.options) if one_domain and whole_label_set and distinct else None


def _tests(tape: Tape, circuit: Circuit, literals: Ints) -> Expr | None:
    """Literals as expressions, if each is a test of a variable of its own, and so can be flipped by one change."""
    gates, edges = circuit.gates, circuit.edges
    tests, seen = [], set()
    for literal in literals.tolist():
        gate = subject = gates[gate_of(literal)]
        if gate["op"] in (IS, LE):
            subject = gates[gate_of(edges["literal"][gate["start"]])]
        if subject["op"] != VAR or subject["number"] in seen or (gate["lower"], gate["upper"]) != (0, 1):
            return None
        seen.add(subject["number"])
        x = Expr(tape, tape.variable_literals[int(subject["number"])], Kind.INTEGER)
        test = x <= gate["number"] if gate["op"] == LE else x == (gate["number"] if gate["op"] == IS else 1)
        tests.append(~test if is_negated(literal) else test)
    return stack(tests)


def _count_of_tests(rule: Expr) -> Expr | None:
    """The measure of a rule that says how many of some independent tests pass."""
    circuit, views = simplify(rule.tape, rule.wires.flatten())
    gates, edges = circuit.gates, circuit.edges
    top, negated = gates[views["gate"][0]], views["scale"][0] < 0
    operands = edges[top["start"] : top["stop"]]
    if top["op"] == AND:
        tests = _tests(rule.tape, circuit, operands["literal"])
        return None if tests is None else ~rule if negated else (~tests).sum()
    if top["op"] not in (IS, LE) or (counted := gates[gate_of(operands["literal"][0])])["op"] != SUM:
        return None
    terms = edges[counted["start"] : counted["stop"]]
    tests = _tests(rule.tape, circuit, terms["literal"]) if (np.abs(terms["weight"]) == 1).all() else None
    if tests is None:
        return None
    excess = tests @ terms["weight"].astype(np.int64) + int(counted["number"] - top["number"])
    if top["op"] == IS:
        return ~rule if negated else abs(excess)
    return maximum(1 - excess if negated else excess, 0)


def _variables(rule: Expr) -> tuple[Expr, Ints, Ints]:
    """The variables of a rule that have a choice, with their bounds."""
    x = Expr(rule.tape, scope(rule.tape, rule.wires.flatten()), Kind.INTEGER)
    lower, upper = (bound.astype(np.int64) for bound in x.bounds())
    return x[lower < upper], lower[lower < upper], upper[lower < upper]


def _tabulated(rule: Expr, name: str) -> Expr | None:
    tape = rule.tape
    x, lower, upper = _variables(rule)
    shape = (upper - lower + 1).tolist()
    if math.prod(shape) > _LARGEST_TABULATED:
        return None
    rows = lower + np.indices(shape).reshape(len(shape), math.prod(shape)).T
    solutions = evaluator(rule, tape.number[gate_of(x.wires)].astype(np.int64))(rows).reshape(shape)
    if not solutions.any():
        raise UnsatisfiableError(name)
    distances = hamming_grid(solutions)
    return ~rule if distances.max() <= 1 else element(distances, *(x - lower))


def _repaired(rule: Expr, name: str) -> tuple[Expr, Wires]:
    """The distance to a copy of the variables on which the rule holds. Only minimising it makes it the measure."""
    tape = rule.tape
    if tape.predicates and (tape.op[cone(tape, rule.wires.flatten())] == CALL).any():
        raise ModelError(
            f"the rule {name!r} calls a Python predicate with too many cases to find its exact Hamming measure; "
            'use measure="learn", or state the rule in expressions'
        )
    x, lower, upper = _variables(rule)
    copies = Expr(tape, tape.variables(x.shape, lower, upper), Kind.INTEGER)
    return (x != copies).sum(), substituted(tape, rule.wires.flatten(), x.wires, copies.wires)[0]
