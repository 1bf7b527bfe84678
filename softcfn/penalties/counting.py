"""How often rules are broken, and the penalties that follow from that alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from softcfn.compiler.network import Network
from softcfn.gates.evaluate import view_bounds
from softcfn.gates.kinds import Flags, Floats
from softcfn.inference.solution import Solution
from softcfn.model.problem import Rule

_SMOOTHING = 0.5  # added to both counts


class Tally(NamedTuple):
    """Sums over the elements of the rules of each name."""

    cases: Floats  # elements that could be broken
    broken: Floats
    declared: Floats  # the finite penalties of the cases


def _bounded_rules(network: Network) -> Iterator[tuple[Rule, slice, Floats, Floats]]:
    """Each rule with its terms and their bounds. The last rule of an instance counts errors, and is left out."""
    lower, upper = view_bounds(network.circuit.gates, network.terms.views)
    starts = network.terms.rule_starts.tolist()
    for rule, start, stop in zip(network.problem.rules[:-1], starts, starts[1:], strict=False):
        if rule.kind != "repair":
            yield rule, slice(start, stop), lower[start:stop], upper[start:stop]


def score_terms(networks: Iterable[Network]) -> set[str]:
    """The names of penalised expressions that are scores: their best value is not the 0 of a rule that holds."""
    return {
        rule.name
        for network in networks
        for rule, _, lower, upper in _bounded_rules(network)
        if rule.holds is None and ((lower != 0) & (lower < upper)).any()
    }


def tally(solutions: Iterable[Solution], names: Sequence[str], *, soft_only: bool = False) -> Tally:
    places, sums = {name: place for place, name in enumerate(names)}, np.zeros((3, len(names)))
    for solution in solutions:
        network = solution.network
        for rule, terms, lower, upper in _bounded_rules(network):
            if rule.name in places:
                penalties, broken = network.terms.factors[terms], solution.term_values[terms] != 0
                soft = penalties != np.inf
                cases = soft & (lower < upper) & (penalties != 0) if soft_only else (lower < upper) | broken
                sums[:, places[rule.name]] += cases.sum(), (cases & broken).sum(), penalties[cases & soft].sum()
    return Tally(*sums)


def log_odds(gold: Sequence[Solution], names: Sequence[str], signed: Flags) -> Floats:
    """Weights that make each rule's penalty log(times kept / times broken) in gold. Score terms keep a weight of 1."""
    cases, broken, declared = tally(gold, names, soft_only=True)
    scores = score_terms(solution.network for solution in gold)
    known = (declared != 0) & np.array([name not in scores for name in names], bool)
    odds = np.log((cases - broken + _SMOOTHING) / (broken + _SMOOTHING))
    weights = np.divide(odds * cases, declared, out=np.ones(len(names)), where=known)
    return np.where(signed, weights, np.maximum(weights, 0))
