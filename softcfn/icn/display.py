"""Cost functions as text, as HTML and as a picture."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from softcfn.errors import ModelError

if TYPE_CHECKING:
    from softcfn.icn.function import CostFunction

Table = Sequence[Sequence[str]]


def _text_table(rows: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _html_table(rows: Table) -> str:
    def line(tag: str, row: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row) + "</tr>"

    return "<table>" + line("th", rows[0]) + "".join(line("td", row) for row in rows[1:]) + "</table>"


def _error(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def verdict(cost: "CostFunction") -> str:
    if not cost.checks:
        return "not checked"
    errors = f"mean error {cost.error:.3g} in training"
    if cost.validation_error is not None:
        errors += f", {cost.validation_error:.3g} in validation"
    if cost.faithful:
        return f"faithful on {sum(check.rows for check in cost.checks):,} rows; {errors}"
    return f"not faithful ({cost.counterexample}); {errors}"


def _checks_table(cost: "CostFunction") -> Table:
    return [("space", "rows", "labels", "mean error", "disagreements")] + [
        (c.space, f"{c.rows:,}", "exact" if c.exact_labels else "estimated", _error(c.error), f"{c.disagreements:,}")
        for c in cost.checks
    ]


def report(cost: "CostFunction") -> str:
    table = _text_table(_checks_table(cost)) if cost.checks else ""
    return "\n\n".join(filter(None, [f"{cost.formula}\n{verdict(cost)}", table, textwrap.fill(cost.search, 110)]))


def html(cost: "CostFunction") -> str:
    table = _html_table(_checks_table(cost)) if cost.checks else ""
    heading = f"<p><code>{escape(cost.formula)}</code><br>{escape(verdict(cost))}</p>"
    return f"<div>{heading}{table}<p><small>{escape(cost.search)}</small></p></div>"


class Ranking(tuple["CostFunction", ...]):
    """Cost functions, best first."""

    def table(self) -> Table:
        rows = [("", "faithful", "training error", "validation error", "ILP columns", "ILP rows", "formula")]
        for rank, cost in enumerate(self):
            try:
                columns, constraints = (f"{count:,}" for count in cost.ilp_size())
            except ModelError:
                columns = constraints = "-"
            faithful = {True: "yes", False: "no", None: "-"}[cost.faithful]
            errors = _error(cost.error), _error(cost.validation_error)
            rows.append((str(rank), faithful, *errors, columns, constraints, cost.formula))
        return rows

    def __repr__(self) -> str:
        return _text_table(self.table())

    def _repr_html_(self) -> str:
        return _html_table(self.table())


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
