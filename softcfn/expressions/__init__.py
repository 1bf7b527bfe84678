"""Immutable arrays of expressions that behave as NumPy's arrays do."""

from softcfn.expressions import numpy_functions  # noqa: F401  (registers them)
from softcfn.expressions.array import Expr, Kind
from softcfn.expressions.data import as_array, as_scores
from softcfn.expressions.functions import (
    as_expression,
    concatenate,
    constant,
    distinct_count,
    element,
    implies,
    maximum,
    minimum,
    stack,
    where,
)
from softcfn.expressions.label_sets import LabelSet
from softcfn.expressions.labels import Labels

__all__ = [
    "Expr",
    "Kind",
    "LabelSet",
    "Labels",
    "as_array",
    "as_expression",
    "as_scores",
    "concatenate",
    "constant",
    "distinct_count",
    "element",
    "implies",
    "maximum",
    "minimum",
    "stack",
    "where",
]
