"""Learning the rules' penalties from gold assignments, and a scorer from unlabelled data and rules."""

from typing import Any

from softcfn.penalties.learn import learn_penalties
from softcfn.penalties.report import RuleReport, rule_report
from softcfn.penalties.unlabelled import learn_from_unlabelled
from softcfn.penalties.weights import Conflict, Penalties, load_penalties

__all__ = [
    "Conflict",
    "ConstrainedTagger",
    "Penalties",
    "RuleReport",
    "learn_from_unlabelled",
    "learn_penalties",
    "load_penalties",
    "rule_report",
]


def __getattr__(name: str) -> Any:
    if name != "ConstrainedTagger":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from softcfn.penalties.estimator import ConstrainedTagger  # loads scikit-learn

    return ConstrainedTagger
