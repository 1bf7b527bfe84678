"""Inference with hard and soft constraints.

Names are imported on first use, so that ``import softcfn`` loads no solver, no Numba and no plotting library.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "batch": "solve_many",
    "comparison": "Comparison compare",
    "decoder": "Decoder bilou bio",
    "display.sequence": "show_sequence",
    "engines.base": "Status",
    "errors": "EngineError InexactError ModelError NoSolutionError",
    "explanations": "explain explain_infeasible keeping_penalty why_not",
    "expressions": "Expr Labels concatenate constant distinct_count element implies maximum minimum stack where",
    "formats": "FormatError read",
    "icn": "CostFunction learn_cost load_cost",
    "model": "Model",
    "penalties": "ConstrainedTagger Penalties learn_penalties load_penalties rule_report",
    "rules": "all_different all_equal cardinality count holds linear_sum no_overlap one_run_per_label ordered regular "
    "table table_cost",
    "solution": "Solution Violation",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'softcfn' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"softcfn.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
