"""Each label forms one run."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind, Labels, concatenate
from softcfn.gates.tape import check_size
from softcfn.rules.base import GlobalRule, domain_of, listed


def one_run_per_label(y: Any, axis: int = -1, *, ignore: Iterable[Any] = ()) -> GlobalRule:
    """The cells of each label, except those in ``ignore``, are adjacent."""
    return GlobalRule(_one_run_per_label, y, axis, ignore=listed(ignore))


def _one_run_per_label(y: Expr, ignore: tuple[Any, ...]) -> Expr:
    if isinstance(y, Labels):
        y.label_set.codes(list(ignore))  # raises for an unknown label
    domain = domain_of(y)
    if isinstance(y, Labels) or (len(domain) <= y.shape[-1] and y.kind is not Kind.REAL):
        has = y[..., None] == [value for value in domain if value not in ignore]
        run_starts = concatenate([has[..., :1, :], has[..., 1:, :] & ~has[..., :-1, :]], -2)
        return (run_starts.sum(-2) <= 1).all(-1)
    check_size(4 * y.size * y.shape[-1])  # at least eight operands per pair
    earlier, later = np.triu_indices(y.shape[-1], 2)
    returns = (y[..., earlier] == y[..., later]) & ~y[..., later].isin(ignore)
    return returns.implies(y[..., later - 1] == y[..., later]).all(-1)
