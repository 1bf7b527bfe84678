"""Bucket elimination on tables of log-weights. One pass serves sums and maxima, marginals, samples and best values.

Each table lies in the *bucket* of its first variable in the order. Eliminating that variable leaves a *message*, a
table over its separator. The last bucket has the tables over no free variable, and its message is the total.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import inner_kernel, kernel
from softcfn.engines.sums.layout import GENERATOR
from softcfn.engines.sums.ordering import Order, Scopes
from softcfn.engines.sums.tuning import LONG_WORK
from softcfn.engines.sums.weights import drawn, softmax
from softcfn.gates.kinds import Floats, Ints, Records

_ELIMINATE, _DISTRIBUTE, _CHOOSE = range(3)  # passes; the last two take the buckets in reverse
_WORK_PER_CELL = 10


class _Tables(NamedTuple):
    """The factors, and then each bucket's message. In a table the last variable changes fastest."""

    scopes: Ints
    scope_starts: Ints
    firsts: Ints  # per table: its first cell
    logs: Floats
    chances: Floats  # per cell
    sizes: Ints  # per variable
    order: Ints  # per bucket: its variable
    members: Ints  # tables, bucket after bucket
    member_starts: Ints
    axes: Ints  # per variable: its place in the clique at hand, or -1
    strides: Ints  # by axis of that clique and by member; and then each member's cell
    counters: Ints  # per axis
    row: Floats  # per value of the bucket's variable


@inner_kernel
def _visit(tables: _Tables, bucket: int, task: int, is_maximum: bool, values: Ints, generator: Records) -> None:
    """Go through the cells of a bucket's separator; when choosing, only that of ``values``."""
    message, variable, sizes = len(tables.firsts) - len(tables.order) + bucket - 1, tables.order[bucket], tables.sizes
    members = tables.members[tables.member_starts[bucket] : tables.member_starts[bucket + 1]]
    separator = tables.scopes[tables.scope_starts[message] : tables.scope_starts[message + (task != _CHOOSE)]]
    count, width, row = len(members), len(separator), tables.row[: sizes[variable]]
    strides, own, cells = tables.strides, tables.strides[width * count :], tables.strides[(width + 1) * count :]
    for axis in range(width + 1):
        tables.axes[separator[axis] if axis < width else variable], tables.counters[axis] = axis, 0
    for member in range(count):
        table, stride = members[member], 1
        cells[member] = tables.firsts[table]
        for axis in range(width + 1):
            strides[axis * count + member] = 0
        for place in range(tables.scope_starts[table + 1] - 1, tables.scope_starts[table] - 1, -1):
            other = tables.scopes[place]
            if tables.axes[other] >= 0:
                strides[tables.axes[other] * count + member] = stride
            else:
                cells[member] += stride * values[other]
            stride *= sizes[other]
    for cell in range(
        tables.firsts[message], tables.firsts[message + 1] if task != _CHOOSE else tables.firsts[message] + 1
    ):
        if task != _DISTRIBUTE or tables.chances[cell]:
            best = 0
            for label in range(len(row)):
                total = 0.0
                for member in range(count):
                    total += tables.logs[cells[member] + label * own[member]]
                row[label], best = total, label if total > row[best] else best
            total = row[best] if is_maximum else softmax(row)
            if task == _ELIMINATE:
                tables.logs[cell] = total
            elif task == _CHOOSE:
                values[variable] = best if is_maximum else drawn(row, generator)
            for label in range(len(row) if task == _DISTRIBUTE else 0):
                for member in range(count):
                    tables.chances[cells[member] + label * own[member]] += tables.chances[cell] * row[label]
        for axis in range(width - 1, -1, -1):
            is_last = tables.counters[axis] == sizes[separator[axis]] - 1
            move = -tables.counters[axis] if is_last else 1
            tables.counters[axis] += move
            for member in range(count):
                cells[member] += move * strides[axis * count + member]
            if not is_last:
                break
    for axis in range(width + 1):
        tables.axes[separator[axis] if axis < width else variable] = -1


@kernel
def _run(fields: tuple[Any, ...], task: int, is_maximum: bool, rows: Ints, generator: Records, buckets: Ints) -> None:
    tables = _Tables(*fields)
    for row in range(len(rows)):
        for bucket in buckets:
            _visit(tables, bucket, task, is_maximum, rows[row], generator)


class Buckets:
    """The product of factors whose cells lie in ``logs``, in turn. ``total`` is the log of its sum or maximum.

    Variable 0 has one value. ``values`` has those of the variables that the order leaves out.
    """

    def __init__(self, scopes: Scopes, logs: Floats, sizes: Ints, values: Ints, order: Order, is_maximum: bool) -> None:
        variables, count = np.append(order.variables, 0), len(order.variables)
        members = np.append(scopes.variables, order.separators.variables)
        starts = np.concatenate([scopes.starts[:-1], len(scopes.variables) + order.separators.starts, [len(members)]])
        places, lengths = np.full(len(sizes), count), np.diff(starts)
        places[order.variables] = np.arange(count)
        homes = np.where(lengths > 0, np.minimum.reduceat(np.append(places[members], count), starts[:-1]), count)[:-1]
        cells = np.where(lengths > 0, np.multiply.reduceat(np.append(sizes[members], 1), starts[:-1]), 1)
        firsts, member_counts = np.append(0, cells.cumsum()), np.bincount(homes, minlength=count + 1)
        widest = int(lengths[-count - 1 :].max()) + 2
        self._tables = _Tables(
            members,
            starts,
            firsts,
            np.append(logs, np.empty(firsts[-1] - len(logs))),
            logs[:0],
            sizes,
            variables,
            np.argsort(homes, kind="stable"),
            np.append(0, member_counts.cumsum()),
            np.full(len(sizes), -1),
            np.empty(widest * member_counts.max(), np.int64),
            np.empty(widest, np.int64),
            np.zeros(sizes[variables].max()),
        )
        self._cell_count, self._values, self._is_maximum = len(logs), values, is_maximum
        self._generator = np.zeros(1, GENERATOR)
        work = _WORK_PER_CELL * (cells[-count - 1 :] * sizes[variables]).cumsum()
        self._slices = np.split(np.arange(count + 1), 1 + np.flatnonzero(np.diff(work // LONG_WORK)))
        for buckets in self._slices:
            self._pass(_ELIMINATE, values[None], buckets)
        self.total = float(self._tables.logs[-1])

    def _pass(self, task: int, rows: Ints, buckets: Ints) -> None:
        checkpoint()
        _run(tuple(self._tables), task, self._is_maximum, rows, self._generator, np.ascontiguousarray(buckets))

    def marginals(self) -> Floats:
        """The probability of each factor's cells."""
        self._tables = self._tables._replace(chances=np.zeros(len(self._tables.logs)))
        self._tables.chances[-1] = 1.0
        for buckets in reversed(self._slices):
            self._pass(_DISTRIBUTE, self._values[None], buckets[::-1])
        return self._tables.chances[: self._cell_count]

    def choices(self, count: int = 1, seed: int = 0) -> Ints:
        """Rows of values: samples, or the best."""
        rows, buckets = np.repeat(self._values[None], count, 0), np.arange(len(self._tables.order))[::-1]
        self._generator["random"], step = seed, 1 + int(LONG_WORK) // (100 * len(buckets))
        for first in range(0, count, step):
            self._pass(_CHOOSE, rows[first : first + step], buckets)
        return rows
