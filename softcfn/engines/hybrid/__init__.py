"""The best answer within a time limit: the integer program's solver, local search and large-neighbourhood search."""

from softcfn.engines.hybrid.schedule import is_affordable, solve

__all__ = ["is_affordable", "solve"]
