"""Probabilities by listing every assignment."""

import itertools

import numpy as np
from scipy.special import logsumexp

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines.sums import template
from softcfn.gates.evaluate import view_values


class Listing:
    """A small model's assignments as rows of values, with their probabilities under the evaluator."""

    def __init__(self, m):
        network = compile_network(m)
        values = [range(least, most + 1) for least, most in zip(network.lower, network.upper, strict=True)]
        self.rows = np.array(list(itertools.product(*values)), np.int64)
        terms = view_values(network.gate_values(self.rows), network.terms.views)
        is_broken = terms[:, network.terms.factors == np.inf].any(1)
        self.logs = np.where(is_broken, -np.inf, -network.terms.paid(terms).sum(1))
        self.log_partition = logsumexp(self.logs) if self.logs.max() > -np.inf else -np.inf
        self.chances = np.exp(self.logs - self.log_partition) if self.log_partition > -np.inf else None

    def mean(self, expression):
        return np.tensordot(self.chances, expression.value_under(self.rows), 1)

    def table(self, array, values):
        return np.tensordot(self.chances, array.value_under(self.rows)[..., None] == values, 1)


def without_trellises(monkeypatch):
    """Leave all to variable elimination, except trees and spans."""
    build = template.trellis_of
    monkeypatch.setattr(template, "Overflow", type(None))
    monkeypatch.setattr(template, "trellis_of", lambda *given: build(*given) if given[2].any() else None)


def check(m, p=None):
    """Assert that the marginals of all variables are right, and return them."""
    p, listing = sc.marginals(m) if p is None else p, Listing(m)
    np.testing.assert_allclose(p.log_partition, listing.log_partition, rtol=1e-11, atol=1e-9)
    for name in m.variables if listing.chances is not None else ():
        is_truth = p[name].shape == m[name].shape
        expected = listing.mean(m[name]) if is_truth else listing.table(m[name], p.values(name))
        np.testing.assert_allclose(p[name], expected, atol=1e-9)
    return p


def check_samples(m, rows):
    """Assert that whole assignments come about as often as they should, by a chi-squared test."""
    listing = Listing(m)
    numbers = {row: number for number, row in enumerate(map(tuple, listing.rows.tolist()))}
    counts = np.bincount([numbers[tuple(row)] for row in np.asarray(rows).tolist()], minlength=len(numbers))
    assert not counts[listing.chances == 0].any()
    expected = len(rows) * listing.chances
    is_common = expected >= 5
    counts, expected = (np.append(part[is_common], part[~is_common].sum()) for part in (counts, expected))
    assert len(counts) > 3
    assert ((counts - expected) ** 2 / np.maximum(expected, 1)).sum() < len(counts) + 6 * np.sqrt(2 * len(counts))
