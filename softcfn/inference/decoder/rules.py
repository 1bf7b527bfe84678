"""The user's function of rules, and the models that it makes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Labels, implies
from softcfn.expressions.array import numeric_on
from softcfn.inference.model import Model

Rules = Callable[..., Any]
NAME = "y"  # of the label array in a decoder's models


class Data(np.ndarray):
    """Plain data on which rules that were written for expressions still work."""

    implies = implies


def stating(rules: Rules | None, data_names: Any) -> Rules:
    """``rules`` as a function of a model, the labels and data. One of the labels and data alone returns a hard rule."""
    if rules is None:
        return lambda m, y, **data: None
    parameters = inspect.signature(rules).parameters.values()
    positional = [own for own in parameters if own.kind <= own.POSITIONAL_OR_KEYWORD and own.name not in data_names]
    if sum(own.default is own.empty for own in positional) == 1:
        return lambda m, y, **data: m.hard(rules(y, **data), name=getattr(rules, "__name__", None))

    def state(m: Model, y: Labels, **data: Any) -> None:
        if isinstance(rules(m, y, **data), Expr):
            raise TypeError("rules(m, y) returned a rule; state it with m.hard or m.soft")

    return state


def instance_model(state: Rules, labels: Any, length: int, data: Mapping[str, Any]) -> Model:
    """The rules of one instance. Its data are constant expressions, as in a trace, unless the rules need arrays."""
    if data and all(np.asarray(values).dtype.kind in "biu" for values in data.values()):
        m = Model()
        y = m.labels(length, labels, name=NAME)
        try:
            state(m, y, **{name: numeric_on(m.tape, values) for name, values in data.items()})
            return m
        except Exception:  # whatever is wrong with the rules themselves is raised again below
            pass
    m = Model()
    arrays = {name: np.asarray(values).view(Data) if np.ndim(values) else values for name, values in data.items()}
    state(m, m.labels(length, labels, name=NAME), **arrays)
    return m
