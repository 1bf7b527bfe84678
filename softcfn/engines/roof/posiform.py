"""A network's costs as a *posiform*: a sum of products of two literals, each with a positive weight."""

from typing import Any, NamedTuple

import numpy as np

from softcfn.compiler.network import Network
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.gates.kinds import TRUE, Floats, Ints, gate_of, is_negated


class Posiform(NamedTuple):
    """Term i costs ``weights[i]`` if both its literals hold. A variable's gate holds if it has its higher value."""

    literals: Ints  # two per term; the second is TRUE in a term over one variable
    weights: Floats  # infinity forbids


def posiform_of(network: Network) -> Posiform | None:
    """The costs and hard rules, up to a constant. None if a variable has more values, or a term more variables."""
    if len(network.costs) > 1 or not network.variable_count or (network.upper - network.lower).max() > 1:
        return None
    if (found := _pair_tables(network)) is None:
        return None
    pairs, tables = found
    # Moving each row's and each column's least cost to its variable makes the flow's bound as strong as it can be.
    unary = np.zeros((network.variable_count + 1, 2))
    for side in (0, 1):
        least = tables.min(2 - side, keepdims=True)
        np.add.at(unary, pairs[:, side], least.reshape(-1, 2))
        tables = np.subtract(tables, least, out=np.zeros_like(tables), where=least < np.inf)
    unary[0] = 0.0
    unary -= np.nan_to_num(unary.min(1, keepdims=True), posinf=0.0)
    (terms, rows, columns), (variables, values) = tables.nonzero(), unary.nonzero()
    firsts = np.append(2 * pairs[terms, 0] + 1 - rows, 2 * variables + 1 - values)
    seconds = np.append(2 * pairs[terms, 1] + 1 - columns, np.full(len(variables), TRUE))
    return Posiform(np.column_stack([firsts, seconds]), np.append(tables[tables != 0], unary[unary != 0]))


def _pair_tables(network: Network) -> tuple[Ints, Floats] | None:
    """The pairs of variables' gates that share terms, and a 2 x 2 table for each. A lone variable is paired with 0."""
    (cost,), count = network.costs, network.variable_count + 1
    roots = np.concatenate([cost.gates, gate_of(network.hard)])
    scopes, arities = small_scopes(network.circuit, 2)
    if not len(roots) or arities[roots].min() < 1 or arities[roots].max() > 2:
        return None
    if (tabulated := tabulate(network.circuit, roots)) is None:
        return None
    first, second = scopes[roots].astype(np.int64).T
    first, second = np.where((second > 0) & (second < first), (second, first), (first, second))
    steps = np.append(0, network.upper - network.lower)  # 0 for a fixed variable, whose table has one row or column
    rows, columns = np.outer(steps[first] * (steps[second] + 1), (0, 1)), np.outer(steps[second], (0, 1))
    tables = tabulated.entries[tabulated.starts[:-1, None, None] + rows[:, :, None] + columns[:, None, :]]
    soft, hard = np.split(tables, [len(cost.gates)])
    soft *= cost.weights[:, None, None]
    soft -= soft.min((1, 2), keepdims=True)
    hard[...] = np.where(hard == is_negated(network.hard)[:, None, None], np.inf, 0.0)
    keys, places = np.unique(first * count + second, return_inverse=True)
    sums: Any = np.bincount((4 * places[:, None] + np.arange(4)).ravel(), tables.ravel())
    return np.column_stack(np.divmod(keys, count)), sums.reshape(-1, 2, 2)
