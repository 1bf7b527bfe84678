"""The templates of ordinary models."""

import functools
from collections.abc import Callable

import numpy as np

from softcfn._support.errors import IntractableError, ModelError
from softcfn.compiler.network import Network, compile_network
from softcfn.compiler.parameters import HARD, SCORE, Elements, LinearCosts, linear_costs
from softcfn.engines.exact.binding import INPUT
from softcfn.engines.sums.template import SumTemplate
from softcfn.gates.kinds import Ints, Records
from softcfn.model.problem import Problem

_NO_SCORES, _NO_INPUTS = np.zeros(0, SCORE), np.zeros(0, INPUT)


def network_of(problem: Problem) -> Network:
    """The network of a model that has probabilities. Variables of the model's other copies get one value each."""
    for rule in problem.rules:
        if rule.priority:
            raise ModelError(f"the rule {rule.name!r} has a priority, but probabilities need a single objective")
        if rule.kind == "repair":
            raise IntractableError.of(rule.name, "its Hamming measure has no closed form")
    tape = problem.tape
    lower, upper, foreign = tape.lower.copy(), tape.upper.copy(), np.flatnonzero(~problem.declared())
    upper[foreign] = lower[foreign]
    return compile_network(problem, domains=(lower, upper))


def template_of(network: Network, groups: Ints | int = HARD + 1, scores: Records = _NO_SCORES) -> SumTemplate:
    """``groups`` gives the group of costs of each of ``network.terms``. ``scores`` are added to its costs."""
    return SumTemplate(functools.partial(_compiled, network, groups, scores))


def _compiled(
    network: Network, groups: Ints | int, scores: Records, expand: Callable[[Network], Network]
) -> tuple[Network, LinearCosts, Records]:
    network = expand(network)
    zeros = np.zeros(len(network.terms.views), np.int64)
    elements = Elements(network.terms.views, network.terms.factors, zeros, zeros + groups)
    if (costs := linear_costs(network.circuit, elements, scores)) is None:
        raise IntractableError.of(None, "its costs are too many sums of too many terms")
    return network, costs._replace(scores=scores), _NO_INPUTS
