"""The learning curve."""

import textwrap
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from softcfn._support.errors import ModelError
from softcfn._support.reports import printable
from softcfn.penalties.rounds import Round

_MOST_RULES = 20


def learning_curve(
    penalties: Mapping[str, float], history: Sequence[Round], is_likelihood: bool, path: str | PathLike[str] | None
) -> Any:
    """The losses and the largest weights, round by round."""
    if not history:
        raise ModelError("these penalties were not learned in rounds, so they have no learning curve")
    if path is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained", figsize=(11, 4.2))
    else:  # a figure that is only saved stays out of pyplot's list
        figure = Figure(layout="constrained", figsize=(11, 4.2))
    losses, weights = figure.subplots(1, 2)
    rounds = range(1, len(history) + 1)
    plain = "minus the log-likelihood" if is_likelihood else "training errors"
    for style, label, margin in (("o-", plain, False), ("s--", "training hinge loss", True)):
        if any(bool(entry.margin) == margin for entry in history):
            losses.plot(
                rounds,
                [entry.loss if bool(entry.margin) == margin else None for entry in history],
                style,
                label=label,
                clip_on=False,
            )
    if history[0].held_out_accuracy is not None:
        losses.plot(rounds, [1 - (entry.held_out_accuracy or 0) for entry in history], "o-", label="held-out errors")
    losses.set(ylabel="per cell", title="Learning curve", ylim=(0, None))
    if not is_likelihood:
        losses.yaxis.set_major_formatter(PercentFormatter(1))
    losses.legend()
    names = sorted(penalties, key=lambda name: -abs(penalties[name]))[:_MOST_RULES]
    lines = [
        weights.plot(rounds, [entry.weights.get(name) for entry in history], ".-" if rank < 10 else ".--")[0]
        for rank, name in enumerate(names)
    ]
    blanks = [" "] * len(names)  # Matplotlib 3.9 would drop a name that starts with an underscore
    legend = weights.legend(lines, blanks, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
    for text, name in zip(legend.texts, names, strict=True):
        text.set(text=textwrap.fill(printable(name), 40, max_lines=1, placeholder="..."), parse_math=False)
    weights.set(
        ylabel="weight", title="Weights" if len(names) == len(penalties) else f"The {len(names)} largest weights"
    )
    for ax in (losses, weights):
        ax.set_xlabel("round")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.grid(alpha=0.3)
    if path is not None:
        figure.savefig(path)
    return figure
