"""Hard global rules as CP-SAT's own constraints. Their operands have to be affine in one column each."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ilp import constraints
from softcfn.compiler.hard_rules import Automaton, TupleTable
from softcfn.engines.linear.encoding import Encoding
from softcfn.engines.linear.forms import Forms, each
from softcfn.gates.kinds import CUMULATIVE, DISTINCT, NO_OVERLAP, WIDE_DISTINCT, Ints, gate_of
from softcfn.gates.nodes import operands_of, tasks_of


def encode_native_rules(encoding: Encoding) -> None:
    _encode_schedules(encoding)
    plan, builder = encoding.plan, encoding.builder
    counts = np.append(plan.of_kind(DISTINCT), plan.of_kind(WIDE_DISTINCT))
    counts = counts[plan.native[counts]]
    encoding.settle(counts, Forms(len(counts), (), plan.arity(counts)))
    rules: list[tuple[Callable[..., constraints.Constraint], Ints]]
    rules = [(constraints.AllDifferent, operands_of(plan.network.circuit, count)) for count in counts.tolist()]
    rules += [(_maker(rule), 2 * (rule.variables + 1)) for rule in plan.listed]
    for make, operands in rules:
        builder.constrain(make, encoding.affine(operands))
    if rules:
        _link_indicators(encoding, np.unique(gate_of(np.concatenate([operands for _, operands in rules]))))


def _maker(rule: Automaton | TupleTable) -> Callable[..., constraints.Constraint]:
    if isinstance(rule, TupleTable):
        return partial(constraints.Table, rule.tuples)
    return partial(constraints.Automaton, rule.moves, int(rule.start), rule.accepting)


def _link_indicators(encoding: Encoding, gates: Ints) -> None:
    """These rules strike out single values, which CP-SAT must pass on to the indicators that rows read."""
    plan = encoding.plan
    gates = gates[plan.by_value[gates] & ~plan.boolean[gates]]
    if len(gates):
        owners, values = encoding.domains(gates)
        subjects, indicators = 2 * gates[owners], encoding.indicator(2 * gates[owners], values)
        make = partial(constraints.Indicators, values)
        encoding.builder.constrain(make, encoding.affine(subjects), encoding.affine(indicators))


def _encode_schedules(encoding: Encoding) -> None:
    plan, builder = encoding.plan, encoding.builder
    nodes = np.append(plan.of_kind(NO_OVERLAP), plan.of_kind(CUMULATIVE))
    if not len(nodes):
        return
    encoding.settle(nodes, Forms(len(nodes), (), 1.0))
    schedules = [tasks_of(plan.network.circuit, node) for node in nodes.tolist()]
    starts, lengths, present = (np.concatenate([tasks[part] for tasks in schedules]) for part in range(3))
    parts = [
        encoding.affine(starts),
        encoding.affine(lengths),
        _ends(encoding, starts, lengths),
        encoding.affine(present),
    ]
    first = 0
    for node, tasks in zip(nodes, schedules, strict=True):
        intervals = np.array([part[first : first + len(tasks.starts)] for part in parts])
        first += len(tasks.starts)
        if plan.op[node] == NO_OVERLAP:
            builder.constrain(constraints.NoOverlap, *intervals)
            continue
        using, capacity = plan.bounds(tasks.demands)[1] > 0, np.atleast_1d(tasks.capacity)
        builder.require(each(capacity) >= 0)
        demands = encoding.affine(tasks.demands[using])
        builder.constrain(constraints.Cumulative, *intervals[:, using], demands, encoding.affine(capacity))


def _ends(encoding: Encoding, starts: Ints, lengths: Ints) -> Ints:
    """``start + length``, once for each task. It takes a column only where the length varies."""
    plan, builder = encoding.plan, encoding.builder
    tasks, task_of = np.unique(starts * (2 * len(plan.op)) + lengths, return_inverse=True)
    starts, lengths = np.divmod(tasks, 2 * len(plan.op))
    (earliest, latest), (shortest, longest) = plan.bounds(starts), plan.bounds(lengths)
    ends, fixed, varying = builder.new_nodes(len(tasks)), shortest == longest, shortest < longest
    builder.define(ends[fixed], each(encoding.affine(starts[fixed])) + shortest[fixed])
    starts, lengths = starts[varying], lengths[varying]
    builder.columns(
        ends[varying],
        (earliest + shortest)[varying],
        (latest + longest)[varying],
        recipe=lambda value: value(starts) + value(lengths),
    )
    builder.require((each(encoding.affine(starts)) + each(encoding.affine(lengths))).equals(each(ends[varying])))
    return ends[task_of]
