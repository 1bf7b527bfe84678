"""The instances of a corpus as templates whose parameters are the weights, so that one call decodes them all."""

import math
from collections.abc import Sequence

import numpy as np

from softcfn.compiler.expansion import TooLargeError, expanded
from softcfn.compiler.parameters import HARD, SCORE, Elements, linear_costs
from softcfn.engines.exact.attempt import work_limit
from softcfn.engines.exact.batch import Template
from softcfn.engines.exact.binding import INPUT
from softcfn.engines.exact.layout import SOLVED
from softcfn.gates.kinds import Flags, Floats, Ints
from softcfn.inference.compiled.running import new_answers, solve_batch
from softcfn.penalties.instance import Instance, Task


class BatchedInstances:
    """Each column of the features is a group of costs. What has no template is left to ``Instance.excess``."""

    def __init__(self, instances: Sequence[Instance], task: Task) -> None:
        seconds = task.options.get("time_limit")
        self._limit = work_limit(math.inf if seconds is None else seconds)
        self._templates = [_template(instance) if task.solver == "auto" else None for instance in instances]
        self._sizes = np.array([instance.network.variable_count for instance in instances])
        # Gold's features come from the templates too, so that a prediction equal to it has an excess of exactly 0.
        gold = np.nan_to_num(
            np.concatenate([instance.gold[:size] for instance, size in zip(instances, self._sizes, strict=True)])
        )
        everything, ones = np.arange(len(instances)), np.ones(len(task.names) + 2)
        self._targets, self._has_target = self._features(ones, everything, gold.astype(np.int64))

    def excess(self, weights: Floats, numbers: Ints) -> tuple[Floats, list[int]]:
        """The rows of these instances, as in ``Corpus.excess``; and the places of those still to be found."""
        features, is_solved = self._features(weights, numbers, None)
        return features - self._targets[numbers], np.flatnonzero(~(is_solved & self._has_target[numbers])).tolist()

    def _features(self, weights: Floats, numbers: Ints, codes: Ints | None) -> tuple[Floats, Flags]:
        """Those of the best assignments, or of the given ones; and for which instances they were found."""
        answers = new_answers(np.append(0, self._sizes[numbers].cumsum()), 1 + len(weights), codes)
        members, templates = list(np.arange(len(numbers))[:, None]), [self._templates[number] for number in numbers]
        no_data = np.zeros(0), np.zeros((len(numbers), 1), np.int64)
        limit = self._limit if codes is None else 0.0
        solve_batch(members, templates, *no_data, answers, np.append(1.0, weights), limit, None)
        return answers.totals[:, HARD + 1 :], (answers.statuses == SOLVED) & (answers.totals[:, HARD] == 0)


def _template(instance: Instance) -> Template | None:
    if np.isnan(instance.gold).any() or len(instance.network.priorities) > 1:  # partial gold, or repaired copies
        return None
    try:
        network = expanded(instance.network)
    except TooLargeError:
        return None
    terms = network.terms
    elements = Elements(
        terms.views, terms.factors, np.zeros(len(terms.views), np.int64), HARD + 1 + instance.all_columns
    )
    costs = linear_costs(network.circuit, elements, np.zeros(0, SCORE))
    return None if costs is None else Template(network, costs, np.zeros(0, INPUT))
