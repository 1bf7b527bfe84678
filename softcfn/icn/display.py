"""A cost function's results as a sentence, a table and a picture."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from softcfn._support.errors import ModelError
from softcfn._support.reports import Table
from softcfn.icn.checks import Check, first_counterexample, mean_error


def verdict(checks: Sequence[Check]) -> str:
    if not checks:
        return "not checked"
    errors = f"mean error {checks[0].error:.3g} in training"
    if len(checks) > 1:
        errors += f", {mean_error(checks[1:]):.3g} in validation"
    if (counterexample := first_counterexample(checks)) is not None:
        return f"not faithful ({counterexample}); {errors}"
    return f"faithful on {sum(check.rows for check in checks):,} rows; {errors}"


def checks_table(checks: Sequence[Check]) -> Table:
    labels = {True: "exact", False: "estimated"}
    rows = [(c.space, c.rows, labels[c.exact_labels], rounded(c.error), c.disagreements) for c in checks]
    return Table(("space", "rows", "labels", "mean error", "disagreements"), rows, limit=None)


def rounded(error: float | None) -> float | None:
    return None if error is None else round(error, 3)


def plot(formula: str, checks: Sequence[Check], ax: Any) -> Any:
    if not checks:
        raise ModelError("this function has no results to plot; call checked_on(space) first")
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        ax = plt.subplots(figsize=(6, 5.6), layout="constrained")[1]
    counts: Counter[tuple[int, int]] = Counter()
    for check in checks:
        counts.update({(true, predicted): count for true, predicted, count in check.table})
    top, most = max(max(cell) for cell in counts), max(counts.values())
    ax.axline((0, 0), slope=1, color="0.8", zorder=0)
    for wrong, colour, label in ((False, "tab:blue", "agrees on solution or not"), (True, "tab:red", "disagrees")):
        if cells := [cell for cell in counts if ((cell[0] == 0) != (cell[1] == 0)) == wrong]:
            areas = [12 + 700 * counts[cell] / most for cell in cells]
            ax.scatter(*zip(*cells, strict=True), s=areas, color=colour, alpha=0.6, linewidths=0)
            ax.plot([], [], "o", color=colour, alpha=0.6, label=label)
    if top <= 12:  # a larger grid has no room for the counts
        for cell, count in counts.items():
            offset = (4 + 13 * (count / most) ** 0.5, -3)
            ax.annotate(f"{count:,}", cell, xytext=offset, textcoords="offset points", fontsize=8, color="0.3")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Hamming cost", ylabel="predicted cost", xlim=(-0.6, max(true for true, _ in counts) + 0.9))
    ax.set_ylim(min(0, *(predicted for _, predicted in counts)) - 0.6, top + 0.6)
    ax.set_title(textwrap.fill(formula, 70), fontsize=10, parse_math=False)
    ax.legend(title="rows of all spaces checked", loc="upper left", frameon=False, fontsize=9, title_fontsize=9)
    ax.spines[["top", "right"]].set_visible(False)
    return ax.figure
