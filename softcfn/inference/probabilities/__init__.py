"""Probabilities of assignments: the log-partition, marginals and samples."""

from softcfn.inference.probabilities.models import Marginals, marginals, sample

__all__ = ["Marginals", "marginals", "sample"]
