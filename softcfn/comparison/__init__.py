"""Engines, measures and seeds side by side on one model."""

from softcfn.comparison.running import compare
from softcfn.comparison.table import Comparison, Run

__all__ = ["Comparison", "Run", "compare"]
