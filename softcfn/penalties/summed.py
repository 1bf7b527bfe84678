"""Exact sums over the instances of a corpus, each compiled once, under changing weights."""

from collections.abc import Sequence

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn.compiler.parameters import HARD
from softcfn.gates.kinds import Floats
from softcfn.inference.probabilities.running import Request, Summation
from softcfn.inference.probabilities.templates import network_of, template_of
from softcfn.penalties.instance import Instance, blaming


class SummedInstances:
    """Each column of the features is a group of costs."""

    def __init__(self, instances: Sequence[Instance]) -> None:
        self._templates, codes = [], []
        for instance in tracked(instances, "compiling"):
            with blaming(instance.label):
                network = network_of(instance.network.problem)
                self._templates.append(template_of(network, HARD + 1 + instance.all_columns))
            codes.append(np.nan_to_num(instance.gold - network.lower[: len(instance.gold)], nan=-1).astype(np.int64))
        self._gold, self._offsets = np.concatenate(codes), np.cumsum([0, *map(len, codes)])

    def sums(self, weights: Floats, given_gold: bool) -> tuple[Floats, Floats]:
        """The log-partitions and the expected features: of all assignments, or of those that agree with gold."""
        count, request = len(self._templates), Request(self._gold) if given_gold else Request()
        nothing, no_sources = np.zeros(count + 1, np.int64), np.zeros((count, 1), np.int64)
        sums = request.sums(nothing, self._offsets, nothing, no_sources - 1, 1 + len(weights))
        summation = Summation(np.zeros(0), no_sources, np.append(1.0, weights), sums)
        for _, number in summation.run(list(np.arange(count)[:, None]), self._templates):
            raise ModelError(f"instance {number} has an infinite reward, so it has no probabilities")
        return sums.log_partitions, sums.totals[:, HARD + 1 :]
