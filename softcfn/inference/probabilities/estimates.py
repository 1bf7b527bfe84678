"""Estimates by importance sampling, from the model without the rules that put exact sums out of reach."""

import math
from typing import NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import IntractableError
from softcfn.compiler.network import Network
from softcfn.gates.evaluate import view_values
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.probabilities.exact import summed
from softcfn.inference.probabilities.running import Request
from softcfn.inference.probabilities.templates import network_of

DRAWS = 10_000
_MOST_LEFT_OUT = 16  # rule names; each takes a failed attempt to find
_MOST_NUMBERS = 2**22  # evaluated at once


class Estimate(NamedTuple):
    log_partition: float
    assignments: Ints  # a row each
    weights: Floats  # they add up to 1
    left_out: tuple[str, ...]


def estimated(network: Network, refusal: IntractableError, request: Request) -> Estimate:
    """Each draw is weighted by exp(-penalty) under the rules that were left out, or by 0 if it breaks a hard one."""
    problem, relaxed = network.problem, network.problem.copy()
    left_out: list[str] = []
    while True:
        if refusal.rule is None or refusal.rule in left_out or len(left_out) == _MOST_LEFT_OUT:
            raise IntractableError.of(refusal.rule, "it ties too many variables together, even for an estimate")
        left_out.append(refusal.rule)
        relaxed.rules = [rule for rule in problem.rules if rule.name not in left_out]
        try:
            proposal = summed(network_of(relaxed), request)
            break
        except IntractableError as error:
            refusal = error
    assignments = proposal.samples + network.lower
    if proposal.log_partition == -np.inf:
        return Estimate(-np.inf, assignments, np.zeros(len(assignments)), tuple(left_out))
    is_left_out = np.append(False, [rule.name in left_out for rule in problem.rules])
    terms, chosen = network.terms, is_left_out.repeat(np.diff(network.terms.rule_starts, prepend=0))
    logs, rows = np.empty(len(assignments)), max(1, _MOST_NUMBERS // max(len(network.circuit.gates), len(chosen)))
    for first in range(0, len(assignments), rows):
        checkpoint()
        values = view_values(network.gate_values(assignments[first : first + rows]), terms.views)
        is_broken = values[:, chosen & (terms.factors == np.inf)].any(1)
        logs[first : first + rows] = np.where(is_broken, -np.inf, -terms.paid(values)[:, chosen].sum(1))
    if logs.max() == -np.inf:
        raise IntractableError.of(left_out[0], f"none of {len(logs):,} draws for an estimate kept the hard rules")
    weights = np.exp(logs - logs.max())
    log_partition = proposal.log_partition + float(logs.max()) + math.log(weights.mean())
    return Estimate(log_partition, assignments, weights / weights.sum(), tuple(left_out))
