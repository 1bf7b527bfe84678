"""The best objective of each run against time."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from softcfn.inference.comparison.run import Run

_WIDE = 10  # the ratio of largest to smallest from which an axis is logarithmic
_HUGE = 1e6  # times the final objectives: an early answer that pays a mask, and would flatten all the curves


def plot(comparison: Sequence[Run], maximizing: bool, path: str | PathLike[str] | None, ax: Any) -> Any:
    """One colour per solver and measure, one line per seed. A star ends a run that proved its optimum."""
    if ax is None and path is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained", figsize=(8, 4.5)).add_subplot()
    elif ax is None:  # a figure that is only saved stays out of pyplot's list
        ax = Figure(layout="constrained", figsize=(8, 4.5)).add_subplot()
    groups: dict[str, list[Run]] = {}
    for run in comparison:
        groups.setdefault(f"{run.solver} ({run.measure})" if run.measure else run.solver, []).append(run)
    finals = [abs(run.objective) for run in comparison if run.objective is not None]
    largest = _HUGE * max([1.0, *finals])
    for number, (title, runs) in enumerate(groups.items()):
        colour = f"C{number}"
        if not any(run.solution for run in runs):
            title += ": " + ("no solution" if runs[0].status == "unknown" else runs[0].status)
        ax.plot([], [], color=colour, label=title.replace("$", r"\$"))
        for run in runs:
            _draw(ax, run, colour, largest)
    steps = [step for run in comparison if run.solution for step in run.solution.trace if abs(step[1]) <= largest]
    _scale(
        ax.xaxis,
        ax.set_xscale,
        [seconds for seconds, _ in steps] + [run.solution.seconds for run in comparison if run.solution],
    )
    _scale(ax.yaxis, ax.set_yscale, [objective for _, objective in steps])
    _draw_bound(ax, comparison, maximizing)
    ax.set(xlabel="seconds", ylabel=f"best objective ({'higher' if maximizing else 'lower'} is better)")
    ax.grid(alpha=0.3)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if path is not None:
        ax.figure.savefig(path, dpi=150)
    return ax


def _draw(ax: Any, run: Run, colour: str, largest: float) -> None:
    if run.solution:
        steps = [step for step in run.solution.trace if abs(step[1]) <= largest]
        seconds, objectives = zip(*steps, (run.seconds, run.objective), strict=True)
        ax.step(seconds, objectives, where="post", color=colour, alpha=0.8)
        marker, size = ("*", 12) if run.status == "optimal" else ("o", 4)
        ax.plot(seconds[-1], objectives[-1], marker, color=colour, markersize=size)


def _draw_bound(ax: Any, comparison: Sequence[Run], maximizing: bool) -> None:
    """The best bound of any run, unless it is so weak that it would flatten the curves."""
    bounds = [run.bound for run in comparison if run.bound is not None]
    if bounds and any(run.solution for run in comparison):
        bound, (low, high) = min(bounds) if maximizing else max(bounds), ax.get_ylim()
        reach = (low / _WIDE, high * _WIDE) if ax.get_yscale() == "log" else (2 * low - high, 2 * high - low)
        if reach[0] <= bound <= reach[1]:
            ax.axhline(bound, color="black", linestyle=":", linewidth=1, label="proven bound")


def _scale(axis: Any, set_scale: Any, values: list[float]) -> None:
    if values and 0 < _WIDE * min(values) < max(values):
        set_scale("log")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(values) < _WIDE**3 * min(values) else (1,)))
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
