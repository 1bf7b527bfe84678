import itertools
import threading

import numpy as np
import pytest

import softcfn as sc
from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import compile_network
from softcfn.compiler.scopes import small_scopes, tabulate


def test_every_gate_gets_its_scope_and_the_evaluators_values():
    m = sc.Model()
    x = m.ints(4, [-1, 0, 2, 0], [1, 3, 4, 1])
    m.soft(abs(x[:-1] - x[1:]) >= 2)
    m.soft(x[3] * x[0] + x[2] != 3)
    m.hard(x.sum() <= 6)
    network = compile_network(m)
    roots = np.arange(1, len(network.circuit.gates))
    tables, (scopes, counts) = tabulate(network.circuit, roots), small_scopes(network.circuit, 2)
    assert set(counts[roots]) == {1, 2, 3}
    for number, gate in enumerate(roots):
        scope = tables.scopes[tables.scope_starts[number] : tables.scope_starts[number + 1]]
        assert counts[gate] == min(len(scope), 3)
        assert len(scope) > 2 or set(scopes[gate]) - {0} == set(scope)
        cells = list(itertools.product(*(range(network.lower[v], network.upper[v] + 1) for v in scope - 1)))
        rows = np.tile(network.lower, (len(cells), 1))
        rows[:, scope - 1] = cells
        entries = tables.entries[tables.starts[number] : tables.starts[number + 1]]
        assert entries.tolist() == network.gate_values(rows)[:, gate].tolist()


def test_a_large_table_is_filled_in_slices_within_its_allowance_and_budget():
    m = sc.Model()
    x = m.ints(2, 0, 1499)
    m.minimize(abs(x[0] - 2 * x[1]))
    network = compile_network(m)
    roots, grid = network.costs[0].gates, np.indices((1500, 1500))
    assert (tabulate(network.circuit, roots).entries == abs(grid[0] - 2 * grid[1]).ravel()).all()
    assert tabulate(network.circuit, roots, most_cells=10**6) is None
    assert tabulate(network.circuit, roots, most_work=10**6) is None
    (stop := threading.Event()).set()
    with Budget(stop=stop).applied(), pytest.raises(OutOfBudget):
        tabulate(network.circuit, roots)
