"""Arrays of labels."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions.array import Expr, elements_of, expressions_in, foreign_values, stacked_wires
from softcfn.expressions.data import BOOLEAN, INTEGER, LABEL, as_array, numbers
from softcfn.expressions.label_sets import LabelSet
from softcfn.expressions.parameter import Parameter, table_of
from softcfn.expressions.shaped import BASIC_INDICES, Shaped
from softcfn.expressions.tables import looked_up
from softcfn.gates.kinds import MATCH, Ints
from softcfn.gates.tape import Tape, Wires


class Labels(Expr):
    """An immutable array with one label in each cell."""

    __slots__ = ("label_set",)

    def __init__(self, tape: Tape, wires: Wires, label_set: LabelSet) -> None:
        self.tape, self.wires, self.kind, self.label_set = tape, wires, LABEL, label_set

    def rearranged(self, wires: Wires) -> Labels:
        return Labels(self.tape, wires, self.label_set)

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The labels that a cell can have, in their declared order."""
        return self.label_set.labels

    @property
    def codes(self) -> Expr:
        """Each cell's position in ``labels``."""
        return Expr(self.tape, self.wires, INTEGER)

    @property
    def onehot(self) -> Expr:
        """Truth values of shape ``shape + (k,)``: which label each cell has."""
        every_code = self.tape.constants(np.arange(len(self.label_set)))
        return Expr(self.tape, self.tape.binary(MATCH, self.wires[..., None], every_code), BOOLEAN)

    def numeric(self) -> Expr:
        values = self.label_set.array
        if values.dtype.kind not in "biuf":
            raise TypeError(
                f"labels such as {self.labels[0]!r} are not numbers or truth values: compare them with ==, != or "
                ".isin, with each comparison in parentheses, or use .codes for their positions"
            )
        if values.dtype.kind == "i" and (np.diff(values) == 1).all():
            return self.codes + int(values[0])
        return looked_up(self.tape, *numbers(values), [self.wires])

    def value_under(self, assignment: Ints) -> NDArray[Any]:
        return self.label_set.array[self.codes.value_under(assignment)]

    def recoded(self, label_set: LabelSet) -> Wires:
        """Wires for the cells' codes in another set; -1 for a label that it lacks."""
        if label_set.labels[: len(self.label_set)] == self.labels:
            return self.wires
        codes = np.array([label_set.positions.get(label, -1) for label in self.labels])
        return looked_up(self.tape, codes, INTEGER, [self.wires]).wires

    def _equal(self, other: Any, negations: int) -> Expr:
        if type(other) is Labels and other.label_set is self.label_set and other.tape is self.tape:
            wires = other.wires
        elif type(other) is str:
            wires = self.tape.constant(self.label_set.code(other))
        elif isinstance(other, Parameter):
            wires = other.as_codes(self.label_set).wires
        elif isinstance(other, Expr) and not isinstance(other, Labels):
            return self.numeric()._equal(other, negations)
        else:
            wires = labels_on(self.tape, other, self.label_set).wires
        return Expr(self.tape, self.tape.binary(MATCH, self.wires, wires, negations), BOOLEAN)

    def __getitem__(self, index: Any) -> Labels:
        is_basic = type(index) in BASIC_INDICES or (type(index) is tuple and BASIC_INDICES.issuperset(map(type, index)))
        if is_basic and not self.tape.allows_empty_picks:
            return Labels(self.tape, self.wires[index], self.label_set)
        return Shaped.__getitem__(self, index)

    def isin(self, values: Iterable[Any]) -> Expr:
        """Whether each cell has one of these labels."""
        if isinstance(values, str):
            raise TypeError(f"isin needs a list of labels: write isin([{values!r}])")
        if isinstance(values, Parameter):
            return (self[..., None] == values.ravel()).any(-1)
        if hasattr(values, "__array__"):
            values = as_array(values).ravel().tolist()
        codes = {self.label_set.code(label) for label in values}
        if len(codes) == 1:
            return Expr(self.tape, self.tape.binary(MATCH, self.wires, self.tape.constant(codes.pop())), BOOLEAN)
        member = np.zeros(len(self.label_set))
        for code in codes:
            member[code] = 1
        return looked_up(self.tape, member, BOOLEAN, [self.wires])

    def score(self, scores: Any) -> Expr:
        """The total of ``scores[cell, label]`` over the cells. A score of minus infinity forbids that label there."""
        expected = (*self.shape, len(self.label_set))
        table: Any
        is_variable = isinstance(scores, Expr) and not isinstance(scores, Parameter)
        table, kind = (scores, None) if is_variable else table_of(scores, "the score")
        if table.shape != expected and (table.size or self.size):
            raise ModelError(f"the scores have shape {table.shape}, but one per cell and label is shape {expected}")
        if kind is None:
            return (self.onehot * scores).sum()
        return looked_up(self.tape, table.reshape(expected), kind, [self.wires], per_cell=True).sum()

    def transition_score(self, scores: Any) -> Expr:
        """The total of ``scores[label, next label]`` along the last axis; shape ``(k, k)``, or one such per step."""
        if not self.ndim:
            raise ModelError("transition_score needs a sequence of labels, not a single one")
        before, after, square = self.wires[..., :-1], self.wires[..., 1:], (len(self.label_set),) * 2
        table, kind = table_of(scores, "the transition score")
        if table.shape not in (square, (before.shape[-1], *square), (*before.shape, *square)):
            raise ModelError(
                f"the transition scores have shape {table.shape}, but must have {square} or {(*before.shape, *square)}"
            )
        return looked_up(self.tape, table, kind, [before, after], per_cell=True).sum()


def labels_on(tape: Tape, value: Any, label_set: LabelSet) -> Labels:
    """Label arrays, plain labels, or nested lists of both, as codes of ``label_set`` on ``tape``."""
    if isinstance(value, Labels):
        if value.tape is not tape:
            return labels_on(tape, foreign_values(value), label_set)
        return value if value.label_set is label_set else Labels(tape, value.recoded(label_set), label_set)
    if isinstance(value, Expr):
        raise TypeError("labels and numeric expressions cannot share an array; use .codes for the labels' positions")
    if next(expressions_in(value), None) is not None:
        return Labels(tape, stacked_wires(labels_on(tape, part, label_set) for part in elements_of(value)), label_set)
    return Labels(tape, tape.constants(label_set.codes(value)), label_set)


def joint_label_set(arrays: Sequence[Labels]) -> LabelSet:
    sets = dict.fromkeys(array.label_set for array in arrays)
    return LabelSet.of(list(dict.fromkeys(label for label_set in sets for label in label_set.labels)))
