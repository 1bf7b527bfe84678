"""The errors that softcfn raises on purpose."""


class ModelError(ValueError):
    """A model, a rule or its data is not valid."""


class InexactError(ModelError):
    """Something cannot be solved exactly, for its digits or its range."""


class EngineError(RuntimeError):
    """An engine failed, or gave an answer that the evaluator does not confirm."""


class NoSolutionError(ValueError):
    """Values were asked of a solve that found no assignment."""
