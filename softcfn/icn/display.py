"""Cost functions as text, as HTML and as a picture."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from softcfn._support.errors import ModelError
from softcfn._support.reports import Block, Report, Table

if TYPE_CHECKING:
    from softcfn.icn.function import CostFunction


def verdict(cost: "CostFunction") -> str:
    if not cost.checks:
        return "not checked"
    errors = f"mean error {cost.error:.3g} in training"
    if cost.validation_error is not None:
        errors += f", {cost.validation_error:.3g} in validation"
    if cost.faithful:
        return f"faithful on {sum(check.rows for check in cost.checks):,} rows; {errors}"
    return f"not faithful ({cost.counterexample}); {errors}"


def blocks(cost: "CostFunction") -> Iterator[Block]:
    yield cost.formula
    yield verdict(cost)
    rows = [
        (
            check.space,
            check.rows,
            "exact" if check.exact_labels else "estimated",
            _rounded(check.error),
            check.disagreements,
        )
        for check in cost.checks
    ]
    yield Table(("space", "rows", "labels", "mean error", "disagreements"), rows, limit=None)
    yield cost.search


def _rounded(error: float | None) -> float | None:
    return None if error is None else round(error, 3)


class Ranking(Report, tuple["CostFunction", ...]):
    """Cost functions, best first."""

    def blocks(self) -> Iterator[Block]:
        rows = []
        for rank, cost in enumerate(self):
            size: tuple[int | None, ...] = (None, None)
            with suppress(ModelError):
                size = cost.ilp_size()
            faithful = {True: "yes", False: "no", None: None}[cost.faithful]
            rows.append((rank, faithful, _rounded(cost.error), _rounded(cost.validation_error), *size, cost.formula))
        yield Table(("", "faithful", "error", "validation error", "ILP columns", "ILP rows", "formula"), rows)


def plot(cost: "CostFunction", ax: Any) -> Any:
    if not cost.checks:
        raise ModelError("this function has no results to plot; call checked_on(space) first")
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        ax = plt.subplots(figsize=(6, 5.6), layout="constrained")[1]
    counts: Counter[tuple[int, int]] = Counter()
    for check in cost.checks:
        counts.update({(true, predicted): count for true, predicted, count in check.table})
    top, most = max(max(cell) for cell in counts), max(counts.values())
    ax.axline((0, 0), slope=1, color="0.8", zorder=0)
    for wrong, colour, label in ((False, "tab:blue", "agrees on solution or not"), (True, "tab:red", "disagrees")):
        if cells := [cell for cell in counts if ((cell[0] == 0) != (cell[1] == 0)) == wrong]:
            areas = [12 + 700 * counts[cell] / most for cell in cells]
            ax.scatter(*zip(*cells, strict=True), s=areas, color=colour, alpha=0.6, linewidths=0)
            ax.plot([], [], "o", color=colour, alpha=0.6, label=label)
    for cell, count in counts.items() if top <= 12 else ():
        offset = (4 + 13 * (count / most) ** 0.5, -3)
        ax.annotate(f"{count:,}", cell, xytext=offset, textcoords="offset points", fontsize=8, color="0.3")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Hamming cost", ylabel="predicted cost", xlim=(-0.6, max(true for true, _ in counts) + 0.9))
    ax.set_ylim(min(0, *(predicted for _, predicted in counts)) - 0.6, top + 0.6)
    ax.set_title(textwrap.fill(cost.formula, 70), fontsize=10, parse_math=False)
    ax.legend(title="rows of all spaces checked", loc="upper left", frameon=False, fontsize=9, title_fontsize=9)
    ax.spines[["top", "right"]].set_visible(False)
    return ax.figure
