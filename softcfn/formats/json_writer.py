"""Writing softcfn's own JSON, which holds the gates that a model's rules use."""

import json
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind, Labels
from softcfn.formats.json_reader import DEEPEST_LABEL, FORMAT, NODE_VERSION, PLAIN_VERSION
from softcfn.formats.source import FormatError
from softcfn.formats.tape_checks import KINDS, Checked, Gates
from softcfn.gates.kinds import CALL, CONST, MAX, MIN, NODES, RATIO, TABLE, VAR, Floats, Ints, ranges
from softcfn.gates.simplify import cone
from softcfn.gates.tape import Tape
from softcfn.model.problem import Problem, Rule, Variable


def json_text(problem: Problem, name: str) -> Iterator[str]:
    tape = problem.tape
    stated = [(f"the rule {rule.name!r}", part) for rule in problem.rules for part in rule if isinstance(part, Expr)]
    stated += [] if problem.score is None else [("the objective", problem.score)]
    used = cone(tape, np.concatenate([np.zeros(0, np.int64), *(part.wires.ravel() for _, part in stated)]))
    declared = tape.variable_literals[: tape.variable_count][problem.declared()] >> 1
    hidden = np.setdiff1d(used[tape.op[used] == VAR], declared)
    order = np.concatenate([[0], declared, hidden, used[(tape.op[used] != VAR) & (used > 0)]])

    def refusal(gate: int, why: str) -> FormatError:
        owner = next(owner for owner, part in stated if gate in cone(tape, part.wires.ravel()))
        return FormatError(f"the model does not fit a .json file: {owner} {why}")

    if len(calls := order[tape.op[order] == CALL]):
        raise refusal(calls[0], "calls a Python function, and loading a file never runs code")
    count = tape.gate_count
    whole = Gates(
        tape.op[:count].astype(np.int64), tape.number[:count], np.diff(tape.start[: count + 1]), tape.operands
    )
    gates, moved = _reordered(whole, order)
    variables = tape.number[order[1 : 1 + len(declared) + len(hidden)]].astype(np.int64)
    bounds = tape.lower[variables], tape.upper[variables]
    tables, table_starts = _tables(tape, gates)
    checked = Checked(gates, *bounds, tables, table_starts)
    if checked.fault is not None:
        raise refusal(order[checked.fault[0]], f"has an operation that {checked.fault[1]}")
    if len(checked.unproven):
        gates, shifted = _clamped(checked, Expr(tape, 2 * order, Kind.REAL))
        moved = shifted[moved]
        if fault := Checked(gates, *bounds, tables, table_starts).any_fault():
            raise refusal(order[np.searchsorted(shifted[: len(order)], fault[0])], f"has an operation that {fault[1]}")

    def array(expression: Expr | None) -> dict[str, Any] | None:
        if expression is None:
            return None
        wires = expression.wires.ravel()
        return {"shape": expression.shape, "literals": (2 * moved[wires >> 1] + (wires & 1)).tolist()}

    def rule_fields(rule: Rule) -> dict[str, Any]:
        fields = rule._asdict() | {"holds": array(rule.holds), "distance": array(rule.distance)}
        fields["measure"] = array(rule.measure) if isinstance(rule.measure, Expr) else rule.measure
        return fields | {"penalty": _one_or_all(np.ravel(rule.penalty))}

    computed = slice(1 + len(variables), None)
    codes, kinds = np.unique(gates.op[computed], return_inverse=True)
    words = {code: word for word, (code, _, _) in KINDS.items()}
    entries = _listed(tables)
    yield from _lines(
        {
            "format": FORMAT,
            "version": NODE_VERSION if np.isin(codes, NODES).any() else PLAIN_VERSION,
            "variables": [_variable_fields(tape, variable) for variable in problem.variables.values()],
            "hidden": {"lower": bounds[0][len(declared) :].tolist(), "upper": bounds[1][len(declared) :].tolist()},
            "tables": [entries[start:stop] for start, stop in pairwise(table_starts)],
            "gates": {
                "words": [words[code] for code in codes.tolist()],
                "kinds": kinds.tolist(),
                "arities": gates.counts[computed].tolist(),
                "operands": gates.operands.tolist(),
                "constants": _listed(gates.number[gates.op == CONST][1:]),
                "tables": _listed(gates.number[gates.op == TABLE]),
            },
            "sense": "maximize" if problem.maximizing else "minimize",
            "score": array(problem.score),
            "rules": [rule_fields(rule) for rule in problem.rules],
        }
    )


def _lines(document: dict[str, Any]) -> Iterator[str]:
    """A line for each variable, table and rule."""
    encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
    for place, (key, value) in enumerate(document.items()):
        yield f'{"," if place else "{"}\n"{key}": '
        yield "[" + ",".join(f"\n  {encode(item)}" for item in value) + "\n]" if type(value) is list else encode(value)
    yield "\n}\n"


def _reordered(gates: Gates, order: Ints) -> tuple[Gates, Ints]:
    """These gates in this order, and the new place of each old one."""
    moved = np.zeros(len(gates.op), np.int64)
    moved[order] = np.arange(len(order))
    operands = gates.operands[ranges((np.cumsum(gates.counts) - gates.counts)[order], gates.counts[order])[1]]
    op = gates.op[order]
    number = np.where((op == CONST) | (op == TABLE), gates.number[order], 0)
    return Gates(op, number, gates.counts[order], 2 * moved[operands >> 1] + (operands & 1)), moved


def _tables(tape: Tape, gates: Gates) -> tuple[Floats, Ints]:
    """The entries of the tables in use and where each starts. The gates' offsets become the tables' numbers."""
    lookups = np.flatnonzero(gates.op == TABLE)
    offsets, users, numbers = np.unique(gates.number[lookups], return_index=True, return_inverse=True)
    axes = gates.counts[lookups[users]] // 2
    owners, edges = ranges(np.cumsum(gates.counts)[lookups[users]] - axes, axes)
    lengths = np.ones(len(offsets), np.int64)
    literals = gates.operands[edges]
    np.multiply.at(lengths, owners, np.where(literals == 1, 1, gates.number[literals >> 1]).astype(np.int64))
    gates.number[lookups] = numbers
    return tape.tables[ranges(offsets.astype(np.int64), lengths)[1]], np.append(0, np.cumsum(lengths))


def _clamped(checked: Checked, originals: Expr) -> tuple[Gates, Ints]:
    """Operands that are in range, but not by interval arithmetic, get a clamp that compiling folds away again."""
    (op, number, counts, operands), edges = checked.gates, checked.unproven
    literals, owners, last = operands[edges], checked.owners[edges], checked.last_index[edges]
    lower, upper = originals.rearranged(originals.wires[literals >> 1] ^ (literals & 1)).bounds()
    lower, upper = np.where(np.isnan(last), lower, 0), np.where(np.isnan(last), upper, last)
    floor, ceiling, raised, clamped = 2 * (len(op) + np.arange(4 * len(edges))).reshape(4, -1)
    operands = operands.copy()
    operands[edges] = np.where(op[owners] == RATIO, floor, clamped)
    extended = Gates(
        np.concatenate([op, np.repeat([CONST, CONST, MAX, MIN], len(edges))]),
        np.concatenate([number, lower, upper, np.zeros(2 * len(edges))]),
        np.concatenate([counts, np.repeat([0, 0, 2, 2], len(edges))]),
        np.concatenate(
            [operands, np.column_stack([literals, floor]).ravel(), np.column_stack([raised, ceiling]).ravel()]
        ),
    )
    return _reordered(extended, np.argsort(np.append(np.arange(len(op)), np.tile(owners - 0.5, 4)), kind="stable"))


def _listed(values: Floats) -> list[Any]:
    """Whole numbers without a decimal point, and infinities as text, for which JSON has no number."""
    items = values.astype(object)
    whole = (values == np.rint(values)) & (np.abs(values) < 2**53)
    items[whole] = values[whole].astype(np.int64)
    items[values == np.inf], items[values == -np.inf] = "inf", "-inf"
    return items.tolist()


def _one_or_all(values: Floats | Ints) -> Any:
    alike = len(values) and (values == values[0]).all()
    return _listed(values[:1].astype(float))[0] if alike else _listed(values.astype(float))


def _variable_fields(tape: Tape, variable: Variable) -> dict[str, Any]:
    array = variable.array
    fields = {"name": variable.name, "shape": array.shape}
    if isinstance(array, Labels):
        return fields | {"type": "label", "labels": [_label(label, variable.name) for label in array.labels]}
    if array.kind is Kind.BOOLEAN:
        return fields | {"type": "boolean"}
    lower, upper = _one_or_all(tape.lower[variable.cells]), _one_or_all(tape.upper[variable.cells])
    return fields | {"type": "integer", "lower": lower, "upper": upper}


def _label(label: Any, variable: str, depth: int = 0) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if type(label) is tuple and depth < DEEPEST_LABEL:
        return [_label(part, variable, depth + 1) for part in label]
    if label is None or type(label) in (str, int, bool) or (type(label) is float and math.isfinite(label)):
        return label
    raise FormatError(
        f"the model does not fit a .json file: the variable {variable!r} has the label {label!r}, but a saved label "
        "is text, a finite number, True, False, None, or a tuple of these"
    )
