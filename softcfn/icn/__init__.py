"""Cost functions learned from a predicate, as Interpretable Compositional Networks (Richoux and Baffier)."""

from softcfn.icn.arguments import Number, PerPosition, Value, Word
from softcfn.icn.function import CostFunction, load_cost
from softcfn.icn.learn import learn_cost
from softcfn.icn.library import ALL, PAPER, Operations
from softcfn.icn.operation import Operation, aggregation, comparison, transformation
from softcfn.icn.setting import Setting
from softcfn.icn.spaces import Space, complete_space

__all__ = [
    "ALL",
    "PAPER",
    "CostFunction",
    "Number",
    "Operation",
    "Operations",
    "PerPosition",
    "Setting",
    "Space",
    "Value",
    "Word",
    "aggregation",
    "comparison",
    "complete_space",
    "learn_cost",
    "load_cost",
    "transformation",
]
