"""Exact sums for one ordinary model."""

from typing import NamedTuple

import numpy as np

from softcfn._support.errors import IntractableError, ModelError
from softcfn.compiler.network import Network
from softcfn.compiler.parameters import HARD
from softcfn.engines.sums.layout import ELIMINATION
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.probabilities.running import Request, Summation
from softcfn.inference.probabilities.templates import network_of, template_of
from softcfn.model.problem import Problem, Rule

_NO_DATA, _NO_SOURCES = np.zeros(0), np.zeros((1, 1), np.int64)
_COSTS, _FIRST_PROBE = HARD + 1, HARD + 2  # groups


class Summed(NamedTuple):
    log_partition: float
    marginals: Floats  # per value of each variable
    sizes: Ints  # each variable's number of values
    samples: Ints  # a row each, of values less their lower bounds
    expected: Floats  # per probe
    route: str


def summed(network: Network, request: Request, probes: int = 0) -> Summed:
    """The last ``probes`` of the network's terms cost nothing, and only have their expected values found."""
    groups = np.append(np.full(len(network.terms.views) - probes, _COSTS), _FIRST_PROBE + np.arange(probes))
    template, scales = template_of(network, groups), np.append(np.ones(_FIRST_PROBE), np.zeros(probes))
    if template.refusal is not None and not len(request.given):
        raise template.error()
    offsets = (np.array([0, end]) for end in (template.label_count, len(template.sizes), 0))
    sums = request.sums(*offsets, _NO_SOURCES - 1, len(scales))  # type: ignore[call-arg,misc,arg-type]
    summation = Summation(_NO_DATA, _NO_SOURCES, scales, sums)
    if summation.run([np.zeros(1, np.int64)], [template]):
        raise ModelError("the model has an infinite reward, or a cost that is no number")
    samples = sums.samples.reshape(request.samples, len(template.sizes))
    route = ELIMINATION if summation.eliminated else template.route
    return Summed(
        sums.log_partitions.item(), sums.marginals, template.sizes, samples, sums.totals[0, _FIRST_PROBE:], route
    )


def expected_values(problem: Problem, request: Request, log_partition: float, expression: Expr) -> Floats:
    """All elements in one sum if that is within reach; else, for a rule, by making one element hard at a time."""
    name, probed = "that is asked about", problem.copy()
    probed.rules.append(Rule("penalty", name, None, None, expression, 1.0))
    try:
        return summed(network_of(probed), request, expression.size).expected.reshape(expression.shape)
    except IntractableError:
        if expression.kind is not Kind.BOOLEAN:
            raise
    logs = np.empty(expression.shape)
    for index in np.ndindex(expression.shape):
        probed.rules[-1] = Rule("hard", name, expression[index], None, None, np.inf)
        logs[index] = summed(network_of(probed), request).log_partition
    return np.exp(np.minimum(logs - log_partition, 0.0))
