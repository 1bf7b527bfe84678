"""The inside-outside algorithm on a chart, and the charts of projective trees and of spans.

Each cell of a chart has one ``RULE``: a sum of products of two runs of cells. A chart of n positions thus takes about
n**2 rules for its n**3 products.
"""

from typing import Any

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.sums.layout import RULE, Room
from softcfn.engines.sums.tuning import MOST_CHART_CELLS, MOST_CHART_PRODUCTS
from softcfn.engines.sums.weights import draw, softmax
from softcfn.gates.kinds import Floats, Ints, Records


@inner_kernel
def _log_shares(rule: Records, cells: Floats, shares: Floats) -> float:
    """The log of a rule's sum, and the share of each product in it."""
    for place in range(rule.count):
        shares[place] = cells[rule.left + place * rule.left_stride] + cells[rule.right + place * rule.right_stride]
    if rule.count > 1:
        return softmax(shares[: rule.count])
    total, shares[0] = shares[0], 1.0
    return total


@inner_kernel
def inside(rules: Records, room: Room, in_logs: bool) -> float:
    """Fill in the cells. Returns the last one's weight."""
    cells, total = room.cells, 0.0
    for index in range(len(rules)):
        rule, total = rules[index], 0.0
        if in_logs:
            total = _log_shares(rule, cells, room.rows[len(room.rows) // 3 :])
        else:
            left, right, left_stride, right_stride = rule.left, rule.right, rule.left_stride, rule.right_stride
            for _ in range(rule.count):
                total, left, right = total + cells[left] * cells[right], left + left_stride, right + right_stride
        cells[rule.target] = total
    return total


@inner_kernel
def outside(rules: Records, room: Room, in_logs: bool, is_sampling: bool) -> None:
    """Add to the flows, which start at zero, the probability that each cell is used; or, in logs, one derivation."""
    cells, flows, shares = room.cells, room.flows, room.rows[len(room.rows) // 3 :]
    flows[rules[len(rules) - 1].target] = 1.0
    for index in range(len(rules) - 1, -1, -1):
        rule = rules[index]
        flow = flows[rule.target]
        if flow < 1e-100:
            continue
        if in_logs:
            _log_shares(rule, cells, shares)
            if is_sampling:
                draw(shares[: rule.count], room.generator)
        else:
            flow /= cells[rule.target]
        left, right, left_stride, right_stride = rule.left, rule.right, rule.left_stride, rule.right_stride
        for place in range(rule.count):
            part = flow * (shares[place] if in_logs else cells[left] * cells[right])
            flows[left] += part
            flows[right] += part
            left, right = left + left_stride, right + right_stride


def _rules(target: Any, left: Any, left_stride: Any, right: Any, right_stride: Any, count: Any) -> Records:
    columns = np.broadcast_arrays(*np.atleast_1d(target, left, left_stride, right, right_stride, count))
    return np.stack(columns, -1, dtype=np.int32).view(RULE)[:, 0]


def _products(target: Any, left: Any, right: Any) -> Records:
    return _rules(target, left, 0, right, 0, 1)


def _two_products(target: Any, first: tuple[Any, Any], second: tuple[Any, Any]) -> Records:
    return _rules(target, first[0], second[0] - first[0], first[1], second[1] - first[1], 2)


def _by_width(stages: list[Records], widths: Ints) -> Records:
    """Rules for the same spans, the narrowest first, and stage after stage within one width."""
    return np.concatenate(stages)[np.argsort(np.tile(widths, len(stages)), kind="stable")]


def projective_chart(count: int, has_single_root: bool) -> Records | None:
    """Eisner's algorithm over the root and the words; None if it is too large."""
    n = count + 1
    if 6 * n**2 > MOST_CHART_CELLS or n**3 // 2 > MOST_CHART_PRODUCTS:
        return None
    zero, one = count * n, count * n + 1
    # Complete spans headed on the left or on the right, two that face each other, and those with an arc across.
    from_left, from_right, facing, arc_right, arc_left = one + 1 + n * n * np.arange(5)
    i, j = np.triu_indices(n, 1)
    span, widths, points = i * n + j, j - i, (n + 1) * np.arange(n)
    splits = np.where(has_single_root & (i == 0), 1, widths)  # a single root has no child before this one
    stages = [
        _rules(facing + span, from_left + i * n + i, 1, from_right + (i + 1) * n + j, n, splits),
        _products(arc_right + span, facing + span, (j - 1) * n + i),
        _products(arc_left + span, facing + span, np.where(i > 0, (i - 1) * n + j, zero)),
        _rules(from_right + span, from_right + i * n + i, 1, arc_left + span, n, widths),
        _rules(from_left + span, arc_right + i * n + i + 1, 1, from_left + (i + 1) * n + j, n, widths),
    ]
    words = _products(np.append(from_left + points, from_right + points), one, one)
    return np.concatenate([words, _by_width(stages, widths)])


def _span_cells(count: int) -> tuple[int, int, Ints, int]:
    """The cells of 0 and 1, of each span's odds of being present, and the first that is free."""
    return 2 * count, 2 * count + 1, 2 * count + 2 + np.arange(count), 3 * count + 2


def disjoint_chart(starts: Floats, ends: Floats) -> Records:
    """In the order of their ends, each span is absent, or present after the spans that end before it starts."""
    _, one, odds, free = _span_cells(len(starts))
    order, ranks = np.lexsort((starts, ends)), np.arange(len(starts))
    earlier = np.minimum(np.searchsorted(ends[order], starts[order], "right"), ranks)
    spans = _two_products(free + ranks + 1, (one, free + ranks), (odds[order], free + earlier))
    return np.concatenate([_products(free, one, one), spans])


def nested_chart(starts: Floats, ends: Floats) -> Records | None:
    """The CKY algorithm over the points where spans start or end, up to the widest span; None if it is too large.

    A stretch is a row of *blocks*, each an outermost span or an uncovered gap between two neighbouring points.
    """
    zero, one, odds, free = _span_cells(len(starts))
    points, places = np.unique(np.append(starts, ends), return_inverse=True)
    firsts, widths = places[: len(starts)], places[len(starts) :] - places[: len(starts)]
    gaps, row = len(points) - 1, max(int(widths.max()), 1) + 1
    if 3 * gaps * row > MOST_CHART_CELLS or gaps * row**2 // 3 > MOST_CHART_PRODUCTS:
        return None
    # Equal spans may be present together. ``covered`` is the cell of the weight that at least one of them is.
    covered, whole, singles = np.full((gaps + 1, row), zero), one, []
    for first, width, cell in zip(firsts.tolist(), widths.tolist(), odds.tolist(), strict=True):
        if width and covered[first, width] == zero:
            covered[first, width] = cell
            continue
        singles.append((free, one, 0, one, cell - one, 2))  # absent or present
        if width:
            singles.append((free + 1, covered[first, width], cell - covered[first, width], free, one - free, 2))
            covered[first, width] = free + 1
        else:  # an empty span crosses nothing
            singles.append((free + 1, whole, 0, free, 0, 1))
            whole = free + 1
        free += 2
    # By first point and width: two or more blocks, one block, and any number. The last is from each point to the end.
    several, block, stretch, rest = free + (gaps + 1) * row * np.arange(4)
    i, w = np.nonzero((np.arange(gaps)[:, None] + np.arange(row) <= gaps) & (np.arange(row) > 0))
    span, is_wide, back = i * row + w, w > 1, np.arange(gaps)[::-1]
    blocks = np.where(is_wide, block + i * row + 1, one), np.where(is_wide, stretch + span + row - 1, one)
    stages = [
        _rules(several + span, blocks[0], 1, blocks[1], row - 1, np.maximum(w - 1, 1)),
        _two_products(block + span, (covered[i, w], several + span), (np.where(is_wide, zero, one), one)),
        _two_products(stretch + span, (block + span, one), (np.where(is_wide, several + span, zero), one)),
    ]
    rests = _rules(rest + back, block + back * row + 1, 1, rest + back + 1, 1, np.minimum(gaps - back, row - 1))
    return np.concatenate([np.array(singles, RULE), _by_width(stages, w), _products(rest + gaps, whole, one), rests])
