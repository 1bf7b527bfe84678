"""Local search on a network's circuit, with moves evaluated incrementally."""

from softcfn.engines.local.team import solve

__all__ = ["solve"]
