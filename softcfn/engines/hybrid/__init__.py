"""The best answer within a time limit: the integer program's solver, local search, and the two together."""

from softcfn.engines.hybrid.schedule import solve

__all__ = ["solve"]
