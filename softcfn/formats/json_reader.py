"""Reading softcfn's own JSON. Nothing in the file is trusted."""

import json
import math
from collections.abc import Hashable
from typing import Any, get_args

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind
from softcfn.formats.source import FormatError, Source, shown
from softcfn.formats.tape_checks import KINDS, Checked, Gates, Ranges
from softcfn.gates.kinds import CONST, CUMULATIVE, EXACT, NO_CROSSING, NO_OVERLAP, TABLE, VAR, Floats, Ints
from softcfn.gates.nodes import split_tasks
from softcfn.gates.tape import Tape
from softcfn.model import measures
from softcfn.model.builder import Builder
from softcfn.model.problem import Rule, RuleKind

FORMAT = "softcfn model"
PLAIN_VERSION, NODE_VERSION = 1, 2  # a file has the second only if it has nodes
DEEPEST_LABEL = 16
_MOST_AXES = 64  # as in NumPy
_FIELDS = ("format", "version", "variables", "hidden", "tables", "gates", "sense", "score", "rules")
_RULE_FIELDS = ("kind", "name", "holds", "measure", "distance", "penalty", "priority", "origin")
_DOMAIN_FIELDS = {"boolean": (), "integer": ("lower", "upper"), "label": ("labels",)}
_NAMES = {str: "text", int: "a whole number", list: "a list", dict: "an object"}


def read_json(source: Source) -> Builder:
    text = source.text()
    try:
        document = json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise source.error(len(text[: error.pos].encode()), f"this is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{source.path} is not a valid model: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        hint = "; name it .cfn if it is in toulbar2's format" if '"mustbe"' in text[:1000] else ""
        raise FormatError(f'{source.path} is not a saved model, which has the field "format": "{FORMAT}"{hint}')
    if (version := document.get("version")) not in (PLAIN_VERSION, NODE_VERSION):
        raise FormatError(
            f"{source.path} has format version {version!r:.20}, but this softcfn reads those up to {NODE_VERSION}"
        )
    try:
        return _model(document, source.most_variables())
    except ModelError as error:
        raise FormatError(f"{source.path} is damaged: {error}") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("an object has two fields of one name")
    return fields


def _typed(value: Any, kind: type, where: str) -> Any:
    if type(value) is not kind:
        raise ModelError(f"{where} must be {_NAMES[kind]}")
    return value


def _fields(value: Any, names: tuple[str, ...], where: str) -> list[Any]:
    if _typed(value, dict, where).keys() != set(names):
        odd = min(value.keys() ^ set(names))
        raise ModelError(f"{where} {'lacks the' if odd in names else 'has an unknown'} field {shown(odd)}")
    return [value[name] for name in names]


def _choice(value: Any, words: Any, where: str) -> Any:
    if _typed(value, str, where) not in words:
        raise ModelError(f"{where} is {shown(value)}, but must be one of: {', '.join(words)}")
    return value


def _whole(values: Any, where: str, least: float = 0, most: float = EXACT - 1, count: int | None = None) -> Ints:
    types = set(map(type, _typed(values, list, where)))
    whole = types <= {int} or (types <= {int, float} and all(value % 1 == 0 for value in values))
    if not whole or (values and not least <= min(values) <= max(values) <= most):
        raise ModelError(f"{where} must hold whole numbers from {least:,.0f} to {most:,.0f}")
    return _counted(np.array(values, np.int64), count, where)


def _real(values: Any, where: str, count: int | None = None) -> Floats:
    types = set(map(type, _typed(values, list, where)))
    if types <= {int, float} or all(type(value) in (int, float) or value in ("inf", "-inf") for value in values):
        try:
            if not np.isnan(array := np.fromiter(map(float, values), float, len(values))).any():
                return _counted(array, count, where)
        except OverflowError:
            pass
    raise ModelError(f'{where} must hold numbers, "inf" or "-inf"')


def _counted(array: Any, count: int | None, where: str) -> Any:
    if count not in (None, len(array)):
        raise ModelError(f"{where} has {len(array):,} entries, but needs {count:,}")
    return array


def _shape(value: Any, where: str, room: int) -> tuple[int, ...]:
    shape = tuple(_whole(value, f"{where}.shape").tolist())
    if len(shape) > _MOST_AXES or math.prod(filter(None, shape)) > room:
        raise ModelError(f"{where}.shape is too large for a file of this size")
    return shape


def _label(value: Any, where: str, depth: int = 0) -> Hashable:
    if type(value) is list and depth < DEEPEST_LABEL:
        return tuple(_label(part, where, depth + 1) for part in value)
    if type(value) in (list, dict) or (type(value) is float and not math.isfinite(value)):
        raise ModelError(f"{where} has a label that is not text, a finite number, true, false, null or a list of these")
    return value


def _bound(value: Any, shape: tuple[int, ...], where: str) -> Ints:
    if type(value) is list:
        return _whole(value, where, 1 - EXACT, count=math.prod(shape)).reshape(shape)
    return _whole([value], where, 1 - EXACT)[0]


def _declare(model: Builder, entry: Any, where: str, room: int) -> None:
    kind = _choice(_typed(entry, dict, where).get("type"), _DOMAIN_FIELDS, f"{where}.type")
    _, name, lengths, *domain = _fields(entry, ("type", "name", "shape", *_DOMAIN_FIELDS[kind]), where)
    name, shape = _typed(name, str, f"{where}.name"), _shape(lengths, where, room - model.tape.variable_count)
    if kind == "boolean":
        model.bools(shape, name)
    elif kind == "label":
        model.labels(shape, [_label(label, where) for label in _typed(domain[0], list, f"{where}.labels")], name)
    else:
        model.ints(shape, _bound(domain[0], shape, f"{where}.lower"), _bound(domain[1], shape, f"{where}.upper"), name)


def _add_gates(model: Builder, fields: Any, tables: Any) -> Ranges:
    tape = model.tape
    words, kinds, arities, operands, constants, read = _fields(
        fields, ("words", "kinds", "arities", "operands", "constants", "tables"), "gates"
    )
    lengths = [len(_typed(table, list, "each table")) for table in _typed(tables, list, "tables")]
    entries, starts = _real([entry for table in tables for entry in table], "each table"), np.cumsum([0, *lengths])
    if not all(lengths) or not np.isfinite(entries).all():
        raise ModelError("each table must hold finite numbers, and at least one")
    codes = [KINDS[_choice(word, KINDS, "a kind of gate")][0] for word in _typed(words, list, "gates.words")]
    op = np.array(codes, np.int64)[_whole(kinds, "gates.kinds", most=len(codes) - 1)]
    operands = _whole(operands, "gates.operands")
    counts, number = _whole(arities, "gates.arities", most=len(operands), count=len(op)), np.zeros(len(op))
    _counted(operands, int(counts.sum()), "gates.operands")
    number[op == CONST] = _real(constants, "gates.constants", int(np.count_nonzero(op == CONST)))
    number[op == TABLE] = _whole(read, "gates.tables", count=int(np.count_nonzero(op == TABLE)))

    count, before = tape.variable_count, (1 + tape.variable_count, 0)
    every_op = np.concatenate([[CONST], np.full(count, VAR), op])
    gates = Gates(every_op, np.pad(number, before), np.pad(counts, before), operands)
    checked = Checked(gates, tape.lower[:count], tape.upper[:count], entries, starts)
    if fault := checked.any_fault():
        word = next(word for word, (code, _, _) in KINDS.items() if code == every_op[fault[0]])
        raise ModelError(f"gate {fault[0]}, of kind {word!r}, {fault[1]}")
    number[op == TABLE] = tape.table(entries) + starts[number[op == TABLE].astype(np.int64)]
    tape.ragged(op, counts, operands, number)
    _check_tasks(tape)
    return checked.ranges


def _check_tasks(tape: Tape) -> None:
    """The test that stating the rule makes, which interval arithmetic on the tape is too coarse for."""
    sizes = []
    for gate in np.flatnonzero(np.isin(tape.op, (NO_OVERLAP, NO_CROSSING, CUMULATIVE))).tolist():
        tasks = split_tasks(tape.op[gate], tape.operands[tape.start[gate] : tape.start[gate + 1]])
        sizes += [tasks.lengths, tasks.demands]
    if sizes and not (Expr(tape, np.concatenate(sizes), Kind.REAL).bounds()[0] >= 0).all():
        raise ModelError("a task's length or demand can be negative")


def _model(document: dict[str, Any], room: int) -> Builder:
    _, _, variables, hidden, tables, gates, sense, score, rules = _fields(document, _FIELDS, "the file")
    model = Builder()
    for number, entry in enumerate(_typed(variables, list, "variables")):
        _declare(model, entry, f"variables[{number}]", room)
    lower, upper = (_whole(bound, "hidden", 1 - EXACT) for bound in _fields(hidden, ("lower", "upper"), "hidden"))
    if lower.shape != upper.shape or (lower > upper).any():
        raise ModelError("each hidden variable needs a lower bound and an upper bound that is no less")
    model.tape.variables(lower.shape, lower, upper)
    ranges = _add_gates(model, gates, tables)
    truth, whole = (test(np.arange(0, 2 * model.tape.gate_count, 2)) for test in (ranges.truth, ranges.whole))

    def array(value: Any, where: str, is_rule: bool = False) -> Expr | None:
        if value is None:
            return None
        lengths, literals = _fields(value, ("shape", "literals"), where)
        shape = _shape(lengths, where, room)
        wires = _whole(literals, f"{where}.literals", most=2 * len(truth) - 1, count=math.prod(shape))
        if not truth[(wires if is_rule else wires[wires & 1 == 1]) >> 1].all():
            raise ModelError(f"{where} needs truth values where it has numbers")
        kind = Kind.BOOLEAN if is_rule else Kind.INTEGER if whole[wires >> 1].all() else Kind.REAL
        return Expr(model.tape, wires.reshape(shape)[()], kind)

    model.maximizing = _choice(sense, ("minimize", "maximize"), "sense") == "maximize"
    model.score = array(score, "score")
    if model.score is not None and model.score.shape:
        raise ModelError("score must be one number")
    for number, entry in enumerate(_typed(rules, list, "rules")):
        where = f"rules[{number}]"
        kind, name, holds, measure, distance, penalty, priority, origin = _fields(entry, _RULE_FIELDS, where)
        named = isinstance(measure, str)
        rule = Rule(
            _choice(kind, get_args(RuleKind), f"{where}.kind"),
            _typed(name, str, f"{where}.name"),
            array(holds, f"{where}.holds", is_rule=True),
            _choice(measure, measures.NAMED, f"{where}.measure") if named else array(measure, f"{where}.measure"),
            array(distance, f"{where}.distance"),
            _real(penalty if type(penalty) is list else [penalty], f"{where}.penalty"),
            int(_whole([priority], f"{where}.priority", -(2**63) + 1, 2**63 - 1)[0]),
            tuple(_whole(origin, f"{where}.origin").tolist()),
        )
        model.rules.append(_consistent(rule, type(penalty) is list, where))
    return model


def _consistent(rule: Rule, penalty_per_element: bool, where: str) -> Rule:
    """The rule with its penalty in shape, if its parts fit its kind and each other."""
    measured = rule.measure is not None and not (isinstance(rule.measure, str) and rule.measure == "amount")
    needs_distance = rule.kind in ("penalty", "cases", "repair") or (measured and rule.kind != "hard")
    if (rule.holds is None) != (rule.kind == "penalty") or (rule.distance is not None) != needs_distance:
        raise ModelError(f"{where} does not have the parts of a rule of kind {rule.kind!r}")
    if len({part.shape for part in rule if isinstance(part, Expr)}) > 1:
        raise ModelError(f"{where} has parts of different shapes")
    penalty = np.asarray(rule.penalty)
    if (penalty == -np.inf).any() or (rule.kind in ("hard", "repair") and (penalty != np.inf).any()):
        raise ModelError(f"{where} has a penalty that a rule of kind {rule.kind!r} cannot have")
    if not penalty_per_element:
        return rule._replace(penalty=float(penalty[0]))
    return rule._replace(penalty=_counted(penalty, math.prod(rule.shape), f"{where}.penalty").reshape(rule.shape))
