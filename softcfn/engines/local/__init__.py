"""Local search on a network's circuit, with moves evaluated incrementally."""

from softcfn.engines.local.team import Walk, solve

__all__ = ["Walk", "solve"]
