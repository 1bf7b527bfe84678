"""Functions that combine expressions. Constants and nested lists are accepted wherever an expression is."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions.array import (
    Axis,
    Expr,
    collected,
    common_tape,
    elements_of,
    expressions_in,
    foreign_values,
    numeric_on,
    stacked_wires,
    truth_wires,
)
from softcfn.expressions.data import BOOLEAN, INTEGER, REAL, as_array
from softcfn.expressions.labels import Labels, joint_label_set, labels_on
from softcfn.expressions.parameter import Parameter, table_of
from softcfn.expressions.tables import looked_up
from softcfn.gates.kinds import DISTINCT, MAX, MIN, SELECT, WIDE_DISTINCT
from softcfn.gates.tape import Tape, broadcast_shape, check_size

_FEWEST_VALUES_COUNTED = 64
_LONGEST_COMPARED = 5  # so few values of a wide range are compared in pairs, which is quicker than expanding a node


def alike(values: Sequence[Any], tape: Tape | None = None) -> list[Expr]:
    """Values as expressions of one kind on one tape."""
    tape = tape or common_tape(values)
    found = list(expressions_in(values))
    labelled = [array for array in found if isinstance(array, Labels)]
    if labelled and len(labelled) == len(found):
        label_set = joint_label_set(labelled)
        return [labels_on(tape, value, label_set) for value in values]
    parts = [numeric_on(tape, value) for value in values]
    kind = max(part.kind for part in [part for part in parts if part.size] or parts)
    return [part if part.kind is kind else Expr(tape, part.wires, kind) for part in parts]


def as_expression(value: Any) -> Expr:
    """An expression, a constant, or a nested list or a generator of these, as one expression."""
    if isinstance(value, Expr):
        return value
    value = collected(value)
    if type(value) is list and value and type(value[0]) is Expr:  # as in scalar loops
        tape = value[0].tape
        if all(type(part) is Expr and part.tape is tape for part in value):
            return Expr(tape, stacked_wires(value), max(part.kind for part in value))
    return alike([value])[0]


def constant(values: Any) -> Expr:
    """Numbers or truth values as an expression, for instance to index by variables: ``constant(table)[x]``."""
    return as_expression(values)


def stack(arrays: Iterable[Any], axis: int = 0) -> Expr:
    """Join arrays of one shape along a new axis."""
    parts = _parts(arrays)
    wires = stacked_wires(parts)
    return parts[0].rearranged(wires if axis == 0 else np.moveaxis(wires, 0, operator.index(axis)))


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> Expr:
    """Join arrays along an existing axis."""
    parts = _parts(arrays)
    try:
        return parts[0].rearranged(np.concatenate([part.wires for part in parts], axis))
    except ValueError:
        shapes = [part.shape for part in parts[:5]]
        raise ModelError(f"arrays of the shapes {shapes} cannot be joined along axis {axis}") from None


def _parts(arrays: Iterable[Any]) -> list[Expr]:
    values = elements_of(arrays)
    if not values:
        raise ModelError("at least one array is needed to join")
    return alike(values)


def where(condition: Any, if_true: Any, if_false: Any) -> Expr:
    """``if_true`` where the condition holds, and ``if_false`` elsewhere."""
    tape = common_tape([condition, if_true, if_false])
    test = numeric_on(tape, condition).astype(bool)
    yes, no = alike([if_true, if_false], tape)
    shape = broadcast_shape(test.shape, yes.shape, no.shape)
    if (test.wires <= 1).all():
        return yes.rearranged(np.asarray(np.where(test.wires, yes.wires, no.wires))[()])
    if yes.kind is REAL:
        return test * yes + ~test * no
    if yes.kind is BOOLEAN:
        return (test & yes) | (~test & no)
    operands = np.empty((*shape, 3), np.int64)
    operands[..., 0], operands[..., 1], operands[..., 2] = test.wires, no.wires, yes.wires
    return yes.rearranged(tape.gates(SELECT, operands))


def implies(condition: Any, consequence: Any) -> Expr:
    """``condition.implies(consequence)``, also for a condition that is plain data."""
    if isinstance(consequence, Expr) and isinstance(condition, np.ndarray) and condition.dtype == bool:
        condition = numeric_on(consequence.tape, condition)
    return as_expression(condition).implies(consequence)


def _extreme(op: int, first: Any, second: Any, axis: Axis) -> Expr:
    if second is None:
        array = as_expression(first)
        return array.max(axis) if op == MAX else array.min(axis)
    if axis is not None:
        raise TypeError("give either a second array, to compare element by element, or an axis")
    tape = common_tape([first, second])
    a, b = alike([numeric_on(tape, first), numeric_on(tape, second)], tape)
    if a.kind is BOOLEAN:
        return a | b if op == MAX else a & b
    return Expr(tape, tape.binary(op, a.wires, b.wires), a.kind)


def maximum(first: Any, second: Any = None, *, axis: Axis = None) -> Expr:
    """The greater of two arrays, element by element; or, given one array, its greatest value along ``axis``."""
    return _extreme(MAX, first, second, axis)


def minimum(first: Any, second: Any = None, *, axis: Axis = None) -> Expr:
    """The lesser of two arrays, element by element; or, given one array, its least value along ``axis``."""
    return _extreme(MIN, first, second, axis)


def _position(tape: Tape, index: Any, length: int) -> Expr:
    """An index as a whole number known to lie in ``range(length)``. Labels index by their codes."""
    if isinstance(index, Parameter) and index.tape is tape:
        return index.as_index(length)
    position = numeric_on(tape, index.codes if isinstance(index, Labels) else index)
    if position.kind is REAL:
        raise ModelError("an index must be a whole number, not a float")
    lower, upper = position.bounds()
    least, most = lower.min(initial=0), upper.max(initial=-1)
    if least < -length or most >= length:
        raise ModelError(
            f"an index ranges from {lower.min():.0f} to {upper.max():.0f}, but its axis has length {length}"
        )
    return position % length if least < 0 else position


def _without_masks(indices: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The indices with each plain mask replaced, as in NumPy, by the positions of its true entries along its axes."""
    result: list[Any] = []
    for index in indices:
        is_plain = not isinstance(index, Expr | slice) and next(expressions_in(index), None) is None
        if is_plain and (mask := as_array(index, "an index")).dtype == bool:
            axes = shape[len(result) : len(result) + mask.ndim]
            if not mask.ndim or mask.shape != axes:
                raise ModelError(f"a mask of shape {mask.shape} cannot index axis {len(result)} of the shape {shape}")
            result += mask.nonzero()
        else:
            result.append(index)
    return tuple(result)


def indexed(array: Expr, index: Any) -> Expr:
    """``array[index]`` for an index that holds expressions."""
    parts = index if isinstance(index, tuple) else (index,)
    parts = tuple(part if next(expressions_in(part), None) is None else as_expression(part) for part in parts)
    if any(isinstance(part, Expr) and part.kind is BOOLEAN and part.ndim for part in parts):
        return array.tape.selected(array, index)
    parts = _without_masks(parts, array.shape)
    for part, length in zip(parts, array.shape, strict=False):
        if isinstance(part, Expr) and part.kind is BOOLEAN and length != 2:
            raise TypeError(
                f"a truth value picks one of two entries, but its axis has {length}; to index by it use .astype(int)"
            )
    return element(array, *parts)


def element(array: Any, *indices: Any) -> Expr:
    """``array[indices]`` where indices may be expressions. The array is a constant table or an expression.

    An expression of truth values indexes by 0 and 1, and one of labels by their positions.
    """
    if any(index is Ellipsis or index is None for index in indices):
        raise ModelError("... and None cannot stand beside a variable index; write the slices out")
    tape = common_tape([indices, array])
    if isinstance(array, Expr) and array.tape is not tape:
        array = foreign_values(array)
    variable = next(expressions_in(array), None) is not None and not isinstance(array, Parameter)
    array, kind = (as_expression(array), None) if variable else table_of(array, "the table")
    indices = _without_masks(indices, array.shape)
    if len(indices) > array.ndim:
        raise ModelError(f"{len(indices)} indices were given for an array of shape {array.shape}")
    array = array[tuple(index if isinstance(index, slice) else slice(None) for index in indices)]
    picked = [axis for axis, index in enumerate(indices) if not isinstance(index, slice)]
    positions = [_position(tape, indices[axis], array.shape[axis]).wires for axis in picked]
    # The other axes are indexed by their whole range, placed as NumPy places them.
    depth = len(broadcast_shape(*(wires.shape for wires in positions)))
    others = [axis for axis in range(array.ndim) if axis not in picked]
    before = picked[0] if picked and picked[-1] - picked[0] == len(picked) - 1 else 0
    after = len(others) - before
    by_axis = {axis: wires[(..., *[None] * after)] for axis, wires in zip(picked, positions, strict=True)}
    for rank, axis in enumerate(others):
        trailing = len(others) - rank - 1 + (depth if rank < before else 0)
        by_axis[axis] = tape.constants(np.arange(array.shape[axis]).reshape(-1, *[1] * trailing))
    wires = [by_axis[axis] for axis in range(array.ndim)]
    if kind is not None:
        return looked_up(tape, array, kind, wires)
    return _selected(array, [Expr(tape, index, INTEGER) for index in wires])


def _selected(array: Expr, indices: list[Expr]) -> Expr:
    """``array[indices]``, choosing only along the axes whose index varies."""
    fixed, varying = {}, []
    for axis, index in enumerate(indices):
        lower, upper = index.bounds()
        if (lower == upper).all():
            fixed[axis] = lower.astype(np.int64)
        else:
            varying.append(axis)
    options = array.transpose(*fixed, *varying).wires[tuple(fixed.values())]
    if not varying:
        return array.rearranged(options)
    options = options.reshape(*options.shape[: -len(varying)], -1)
    chooser = indices[varying[0]]
    for axis in varying[1:]:
        chooser = chooser * array.shape[axis] + indices[axis]
    shape = broadcast_shape(*(index.shape for index in indices))
    check_size(int(np.prod(shape)) * options.shape[-1])
    operands = np.empty((*shape, 1 + options.shape[-1]), np.int64)
    operands[..., 0], operands[..., 1:] = chooser.wires, options
    return array.rearranged(array.tape.gates(SELECT, operands))


def distinct_count(values: Any, axis: Axis = -1) -> Any:
    """The number of distinct values along ``axis``. A plain array gives a plain array."""
    values = collected(values)
    if next(expressions_in(values), None) is None:
        ordered = np.sort(as_array(values), axis=axis)  # type: ignore[arg-type]
        axis = 0 if axis is None else axis
        return (np.diff(ordered, axis=axis) != 0).sum(axis) + (ordered.shape[axis] > 0)  # type: ignore[arg-type,index]
    rows = as_expression(values).rows(axis)
    length = rows.shape[-1]
    if rows.kind is not REAL and rows.size:
        lower, upper = rows.bounds()
        narrow = upper.max() - lower.min() < max(_FEWEST_VALUES_COUNTED, 4 * length) or isinstance(rows, Labels)
        if narrow or length > _LONGEST_COMPARED:
            return Expr(rows.tape, rows.tape.gates(DISTINCT if narrow else WIDE_DISTINCT, rows.wires), INTEGER)
    check_size(3 * rows.size * length // 2)  # three operands per pair
    firsts = [(rows[..., :place] != rows[..., place, None]).all(-1) for place in range(length)]
    return stack(firsts, -1).sum(-1) if firsts else (rows == rows).sum(-1)


def rule_on(tape: Tape, rule: Any) -> Expr:
    """A rule in any accepted form as truth values on ``tape``."""
    if not isinstance(rule, Expr) or rule.tape is not tape:
        if rule is None or callable(rule):
            raise TypeError(f"a rule must be an expression or a truth value, not {rule!r}; see also sc.holds")
        rule = numeric_on(tape, collected(rule))
    return rule if rule.kind is BOOLEAN else Expr(tape, truth_wires(rule), BOOLEAN)
