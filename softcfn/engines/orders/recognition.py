"""Reading a network as a tour or a schedule."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from softcfn.compiler.network import Network
from softcfn.engines.orders.clues import clues
from softcfn.engines.orders.remainder import Remainder
from softcfn.engines.orders.schedules import ScheduleModel, as_schedule
from softcfn.engines.orders.tours import TourModel, as_circuit, as_permutation


class Ordering(NamedTuple):
    network: Network
    model: ScheduleModel | TourModel
    is_whole: bool  # whether the order decides everything: no other variable is searched, and each rule is as stated


def recognised(network: Network) -> Ordering | None:
    """None if the network has no order to search. It may be graded or not."""
    if (found := clues(network)) is None:
        return None
    readings: list[Callable[[Remainder], ScheduleModel | TourModel | None]] = []
    if found.circuit is not None:
        readings.append(partial(as_circuit, node=found.circuit))
    if found.permutation is not None:
        readings.append(partial(as_permutation, members=found.permutation))
    if found.has_tasks:
        readings.append(as_schedule)
    for read in readings:
        rest = Remainder(network)
        if (rest.widths >= 0).all() and (model := read(rest)) is not None:
            return Ordering(network, model, rest.is_faithful and not len(model.evaluation.decisions))
    return None
