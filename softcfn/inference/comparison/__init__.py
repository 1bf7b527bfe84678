"""Engines, measures and seeds side by side on one model."""

from softcfn.inference.comparison.run import Run
from softcfn.inference.comparison.running import compare
from softcfn.inference.comparison.table import Comparison

__all__ = ["Comparison", "Run", "compare"]
