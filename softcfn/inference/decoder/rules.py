"""The user's function of rules, and the models that it makes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Labels, LabelSet, element, implies
from softcfn.inference.compiled.data import ARITHMETIC
from softcfn.inference.compiled.program import found_in
from softcfn.inference.model import Model

Rules = Callable[..., Any]
NAME = "y"  # of the label array in a decoder's models


class PlainData(np.ndarray):
    """One instance's numbers, on which rules work as they do on traced data."""

    implies = implies

    def isin(self, values: Any) -> Any:
        return np.isin(self, list(values)).view(PlainData)

    def __getitem__(self, index: Any) -> Any:
        if found_in(index, Expr):
            return element(self.view(np.ndarray), *(index if type(index) is tuple else (index,)))
        try:
            return np.asarray(super().__getitem__(index)).view(PlainData)
        except IndexError:
            if self.size:
                raise
            return self

    def __iter__(self) -> Any:
        return (self[place] for place in range(len(self)))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.item())

    def __array_ufunc__(self, function: Any, method: Any, /, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        """Truth values are the numbers 0 and 1 in arithmetic, as in expressions."""
        plain = [part.view(np.ndarray) if isinstance(part, PlainData) else part for part in arguments]
        if function in ARITHMETIC:
            plain = [
                part.astype(int) if isinstance(part, np.ndarray) and part.dtype == bool else part for part in plain
            ]
        if "out" in options:
            options["out"] = tuple(np.asarray(part) for part in options["out"])
        result = getattr(function, method)(*plain, **options)
        return np.asarray(result).view(PlainData) if isinstance(result, np.ndarray | np.generic) else result


def state_rules(rules: Rules | None, m: Model, y: Labels, data: Mapping[str, Any]) -> None:
    """A function of the labels and data alone returns a hard rule; any other states its rules on the model."""
    if rules is None:
        return
    parameters = inspect.signature(rules).parameters.values()
    positional = [known for known in parameters if known.kind <= known.POSITIONAL_OR_KEYWORD and known.name not in data]
    if sum(known.default is known.empty for known in positional) == 1:
        m.hard(rules(y, **data), name=getattr(rules, "__name__", None))
    elif isinstance(rules(m, y, **data), Expr):
        raise TypeError("rules(m, y) returned a rule; state it with m.hard or m.soft")


def instance_model(rules: Rules | None, label_set: LabelSet, length: int, data: Mapping[str, Any]) -> Model:
    """The rules of one instance. In an empty sequence ``y[0]`` is empty too, so a rule about it has no element."""
    m = Model()
    m.tape.allows_empty_picks = not length
    arrays = {
        name: np.array(values).view(PlainData) if np.asarray(values).dtype.kind in "biuf" else values
        for name, values in data.items()
    }
    state_rules(rules, m, m.labels(length, label_set, name=NAME), arrays)
    m.tape.allows_empty_picks = False
    return m
