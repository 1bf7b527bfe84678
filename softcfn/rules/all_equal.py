"""Every element has the same value."""

from typing import Any

from softcfn.expressions import Expr
from softcfn.expressions.array import Axis
from softcfn.rules.base import WIDEST_COUNTED, GlobalRule, domain_of


def all_equal(x: Any, axis: Axis = None) -> GlobalRule:
    """Every element has the same value."""
    return GlobalRule(_all_equal, x, axis, _all_equal_hamming)


def _all_equal(x: Expr) -> Expr:
    return (x[..., :-1] == x[..., 1:]).all(-1)


def _all_equal_hamming(x: Expr) -> Expr:
    domain = domain_of(x)
    candidates = list(domain) if len(domain) <= WIDEST_COUNTED else x[..., None, :]
    return x.shape[-1] - (x[..., None] == candidates).sum(-2).max(-1)
