"""The errors that softcfn raises on purpose."""

import difflib
from collections.abc import Iterable


class ModelError(ValueError):
    """A model, a rule or its data is not valid."""


class InexactError(ModelError):
    """Something cannot be solved exactly, for its digits or its range."""


class IntractableError(ModelError):
    """Exact probabilities are out of reach. ``rule`` is the name of the rule at fault, or None for the objective."""

    rule: str | None = None

    @classmethod
    def of(cls, rule: str | None, reason: str, may_estimate: bool = False) -> "IntractableError":
        culprit = "the objective" if rule is None else f"the rule {rule!r}"
        advice = ". Leave it out, or call sc.marginals(model, estimate=True)" if may_estimate and rule else ""
        error = cls(f"exact probabilities are out of reach for {culprit}: {reason}{advice}")
        error.rule = rule
        return error


class EngineError(RuntimeError):
    """An engine failed, or gave an answer that the evaluator does not confirm."""


class NoSolutionError(ValueError):
    """Values were asked of a solve that found no assignment."""


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A question that names the closest of the known names; empty if none is close."""
    close = difflib.get_close_matches(str(name), list(known), 1)
    return f"did you mean {close[0]!r}?" if close else ""
