"""Answers to "why?", in a model's own rule names, indices and labels."""

from softcfn.explanations.breakdown import Breakdown, RuleCost, explain
from softcfn.explanations.contrast import Contrast, why_not
from softcfn.explanations.differences import Change
from softcfn.explanations.elements import HardElement
from softcfn.explanations.infeasible import Infeasibility, explain_infeasible
from softcfn.explanations.threshold import Threshold, keeping_penalty

__all__ = [
    "Breakdown",
    "Change",
    "Contrast",
    "HardElement",
    "Infeasibility",
    "RuleCost",
    "Threshold",
    "explain",
    "explain_infeasible",
    "keeping_penalty",
    "why_not",
]
