"""Collecting columns, definitions and rows, and writing them out as sparse matrices.

Encodings speak of *nodes*: the circuit's gates and then the auxiliary values that they add. A node is a column, one
minus a column, or a linear form over other nodes, which is substituted wherever it is used.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from ilp.constraints import Affine, Constraint
from softcfn._support.budget import checkpoint
from softcfn._support.jit import lean_kernel
from softcfn.engines.linear.forms import Forms, Rows, each
from softcfn.engines.linear.tuning import ROWS_PER_SLICE
from softcfn.gates.evaluate import literal_values
from softcfn.gates.kinds import Flags, Floats, Ints
from softcfn.gates.tape import check_size

Recipe = Callable[[Callable[[Ints], Floats]], Any]  # from the values of literals to those of some new nodes


class Sparse(NamedTuple):
    """Linear forms in compressed rows."""

    starts: Ints
    indices: Ints
    weights: Floats
    constants: Floats


class Columns(NamedTuple):
    literals: Ints  # what each column's value is
    lower: Floats
    upper: Floats
    integer: Flags


class Built(NamedTuple):
    columns: Columns
    rows: Sparse
    room: Floats  # each row lies between 0 and this
    constraints: tuple[Constraint, ...]
    extra: list[Sparse]  # the forms that were asked for, over the columns


@lean_kernel
def _tally(rows: Ints, owners: Ints, starts: Ints) -> None:
    for owner in owners:
        starts[rows[owner] + 2] += 1


@lean_kernel
def _scatter(
    rows: Ints, owners: Ints, literals: Ints, weights: Floats, starts: Ints, into: tuple[Ints, Floats]
) -> None:
    """Put entries at the next free places of their rows, which ``starts`` holds one further on."""
    for entry in range(len(owners)):
        place = starts[rows[owners[entry]] + 1]
        starts[rows[owners[entry]] + 1] += 1
        into[0][place], into[1][place] = literals[entry], weights[entry if len(weights) > 1 else 0]


@lean_kernel
def _substitute(
    forms: Sparse, begin: int, end: int, definitions: Sparse, column_of: Ints, out: Sparse, stack: Sparse, place: Ints
) -> int:
    """Write forms over nodes as forms over columns. Returns ``end``, or the first form that ``out`` has no room for."""
    top = out.starts[begin]
    for row in range(begin, end):
        first, constant = top, forms.constants[row]
        for entry in range(forms.starts[row], forms.starts[row + 1]):
            stack.indices[0], stack.weights[0], depth = forms.indices[entry], forms.weights[entry], 1
            while depth:
                depth -= 1
                literal, weight = stack.indices[depth], stack.weights[depth]
                node = literal >> 1
                column = column_of[node]
                if (literal ^ max(column, 0)) & 1:
                    constant, weight = constant + weight, -weight
                if column < 0:
                    constant += weight * definitions.constants[node]
                    for part in range(definitions.starts[node + 1] - 1, definitions.starts[node] - 1, -1):
                        stack.indices[depth] = definitions.indices[part]
                        stack.weights[depth] = weight * definitions.weights[part]
                        depth += 1
                elif first <= place[column >> 1] < top and out.indices[place[column >> 1]] == column >> 1:
                    out.weights[place[column >> 1]] += weight
                elif top == len(out.indices):
                    return row
                else:
                    place[column >> 1], out.indices[top], out.weights[top] = top, column >> 1, weight
                    top += 1
        last, top = top, first
        for entry in range(first, last):
            if out.weights[entry] != 0:
                out.indices[top], out.weights[top] = out.indices[entry], out.weights[entry]
                top += 1
        out.starts[row + 1], out.constants[row] = top, constant
    return end


@lean_kernel
def _prune(rows: Sparse, room: Floats, columns: Columns) -> int:
    """Drop rows that the bounds imply, after turning rows of one entry into bounds. Returns how many are kept."""
    kept, top, stop = 0, 0, 0
    for row in range(len(room)):
        start, stop = stop, rows.starts[row + 1]
        constant = rows.constants[row]
        if stop - start == 1 and columns.integer[rows.indices[start]]:
            column, weight = rows.indices[start], rows.weights[start]
            first, second = -constant / weight, (room[row] - constant) / weight
            lower = max(columns.lower[column], np.ceil(min(first, second)))
            upper = min(columns.upper[column], np.floor(max(first, second)))
            if lower <= upper:
                columns.lower[column], columns.upper[column] = lower + 0.0, upper + 0.0
        least, most = constant, constant
        for entry in range(start, stop):
            first = rows.weights[entry] * columns.lower[rows.indices[entry]]
            second = rows.weights[entry] * columns.upper[rows.indices[entry]]
            least, most = least + min(first, second), most + max(first, second)
        if least < 0 or most > room[row]:
            for entry in range(start, stop):
                rows.indices[top], rows.weights[top] = rows.indices[entry], rows.weights[entry]
                top += 1
            rows.starts[kept + 1], rows.constants[kept], room[kept] = top, constant, room[row]
            kept += 1
    return kept


def _empty(count: int, entries: int) -> Sparse:
    return Sparse(np.zeros(count + 2, np.int64), np.empty(entries, np.int64), np.empty(entries), np.zeros(count))


def _enlarged(forms: Sparse) -> Sparse:
    size = len(forms.indices)
    check_size(2 * size)
    larger = forms._replace(indices=np.empty(4 * size, np.int64), weights=np.empty(4 * size))
    larger.indices[:size], larger.weights[:size] = forms.indices, forms.weights
    return larger


def _compressed(count: int, placed: Sequence[tuple[Ints, Forms]]) -> Sparse:
    """Forms in compressed rows. Each batch comes with the rows that it fills."""
    parts = [(rows, entries) for rows, forms in placed for entries in forms.entries if len(entries.owners)]
    out = _empty(count, sum(len(entries.owners) for _, entries in parts))
    for rows, forms in placed:
        out.constants[rows] = forms.constant
    for rows, entries in parts:
        checkpoint()
        _tally(rows, entries.owners, out.starts)
    out.starts.cumsum(out=out.starts)
    for rows, (owners, literals, weights) in parts:
        checkpoint()
        weights = np.array(weights, float, copy=None, order="C", ndmin=1)
        _scatter(rows, owners, np.ascontiguousarray(literals), weights, out.starts, (out.indices, out.weights))
    return out


class Builder:
    def __init__(self, gate_count: int) -> None:
        self.node_count = gate_count
        self._columns: list[tuple[Ints, Any, Any, Any]] = []
        self._definitions: list[tuple[Ints, Forms]] = []
        self._rows: list[Rows] = []
        self._constraints: list[tuple[Callable[..., Constraint], tuple[Ints, ...]]] = []
        self._recipes: list[tuple[Ints, Recipe]] = []

    def new_nodes(self, count: int) -> Ints:
        """The literals of ``count`` nodes, each of which is 0 until it is made a column or defined."""
        self.node_count += count
        check_size(self.node_count)
        return np.arange(2 * (self.node_count - count), 2 * self.node_count, 2)

    def columns(
        self, literals: Ints, lower: Any = 0, upper: Any = 1, integer: Any = True, recipe: Recipe | None = None
    ) -> Ints:
        """Give each literal a column. Nodes that are not gates need a recipe, for warm starts."""
        self._columns.append((literals, lower, upper, integer))
        if recipe is not None:
            self._recipes.append((literals >> 1, recipe))
        return literals

    def new_binaries(self, count: int, recipe: Recipe) -> Ints:
        return self.columns(self.new_nodes(count), recipe=recipe)

    def define(self, literals: Ints, forms: Forms) -> None:
        checkpoint()
        self._definitions.append((literals >> 1, forms))

    def require(self, *rows: Rows) -> None:
        checkpoint()
        self._rows += [batch for batch in rows if batch.forms.count]

    def constrain(self, make: Callable[..., Constraint], *operands: Ints) -> None:
        """Add the global constraint ``make(*operands)``, over literals that are each affine in one column."""
        checkpoint()
        self._constraints.append((make, operands))

    def node_values(self, gate_values: Floats) -> Floats:
        """The value of every node that is a column, given the gates'."""
        values = np.concatenate([gate_values, np.zeros(self.node_count - len(gate_values))])
        for nodes, recipe in self._recipes:
            values[nodes] = recipe(lambda literals: literal_values(values, literals))
        return values

    def finish(self, extra: Sequence[Forms]) -> Built:
        count = sum(len(literals) for literals, *_ in self._columns)
        columns, start = Columns(np.empty(count, np.int64), np.empty(count), np.empty(count), np.empty(count, bool)), 0
        for batch in self._columns:
            span = slice(start, start := start + len(batch[0]))
            for field, values in zip(columns, batch, strict=True):
                field[span] = values
        column_of = np.full(self.node_count, -1)
        column_of[columns.literals >> 1] = 2 * np.arange(count) + (columns.literals & 1)
        definitions = _compressed(self.node_count, self._definitions)
        stack, place = _empty(0, len(definitions.indices) + 1), np.zeros(count, np.int64)

        def over_columns(batches: Sequence[Forms]) -> Sparse:
            firsts = np.cumsum([0, *(forms.count for forms in batches)]).tolist()
            forms = _compressed(
                firsts[-1], [(np.arange(*pair), batch) for pair, batch in zip(pairwise(firsts), batches, strict=True)]
            )
            out, done = _empty(firsts[-1], 2 * len(forms.indices) + len(definitions.indices) + 16), 0
            while done < firsts[-1]:
                checkpoint()
                end = min(done + ROWS_PER_SLICE, firsts[-1])
                done = _substitute(forms, done, end, definitions, column_of, out, stack, place)
                if done < end:
                    out = _enlarged(out)
            return _trimmed(out, firsts[-1])

        rows = over_columns([batch.forms for batch in self._rows])
        room = np.repeat([batch.upper for batch in self._rows], [batch.forms.count for batch in self._rows] or 0)
        kept = _prune(rows, room, columns)
        constraints: tuple[Constraint, ...] = ()
        if self._constraints:
            operands = [literals for _, batches in self._constraints for literals in batches]
            affines = _affines(over_columns([each(np.concatenate(operands))]), operands)
            constraints = tuple(make(*islice(affines, len(batches))) for make, batches in self._constraints)
        return Built(columns, _trimmed(rows, kept), room[:kept], constraints, [over_columns([one]) for one in extra])


def _affines(forms: Sparse, batches: Sequence[Ints]) -> Iterator[Affine]:
    """Forms of at most one entry each, cut into runs as long as the batches."""
    parts, varying = np.zeros((3, len(forms.constants)), np.int64), np.diff(forms.starts) > 0
    parts[0, varying], parts[1, varying], parts[2] = forms.indices, forms.weights, forms.constants
    for start, stop in pairwise(accumulate(map(len, batches), initial=0)):
        yield Affine(*parts[:, start:stop])


def _trimmed(forms: Sparse, count: int) -> Sparse:
    size = forms.starts[count]
    return Sparse(forms.starts[: count + 1], forms.indices[:size], forms.weights[:size], forms.constants[:count])
