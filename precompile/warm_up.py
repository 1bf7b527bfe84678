"""Small uses of softcfn that between them call every kernel, and so tell Numba each one's signature.

Whoever adds a kernel that these do not reach adds a use that does; tests/core/test_precompile.py names it.
A use may depend on no timing, and may import only the build's dependencies, which include no solver.
"""

import tempfile
from pathlib import Path

import numpy as np

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.compiler.scopes import Scopes
from softcfn.engines import pairwise, roof
from softcfn.engines.base import Settings
from softcfn.engines.exact.attempt import plan_of
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.linear import program_size
from softcfn.engines.lookup import engine_named


def _colouring(count: int) -> sc.Model:
    """Random costs on all pairs of variables, so that no search ends at once."""
    m, rng = sc.Model(), np.random.default_rng(0)
    x = m.ints(count, 0, 3, name="x")
    first, second = np.triu_indices(count, 1)
    m.soft(x[first] != x[second], rng.integers(1, 9, len(first)))
    m.hard(x[0] < x[1])
    return m


def _schedule() -> sc.Model:
    m, lengths = sc.Model(), np.arange(1, 41)
    starts = m.ints(len(lengths), 0, 2000)
    m.hard(sc.no_overlap(starts, lengths))
    m.hard(starts[1] >= starts[0] + 5)
    m.minimize(((starts + lengths) * (lengths % 7)).sum())
    return m


def local_search() -> None:
    _colouring(12).solve("local", iterations=100, threads=1)


def exact_search() -> None:
    m = _colouring(3)
    m.solve()
    plan_of(compile_network(m))
    m.soft(m["x"][2] > 0, 1e30)
    m.solve()


def batches() -> None:
    tagger, scores = sc.Decoder(["O", "B-X", "I-X"], sc.bio, n_jobs=1), [np.eye(3)]
    tagger.evaluate(scores, list(tagger.decode(scores)))
    sc.compile(lambda m, scores: m.maximize(m.labels(3, range(3)).score(scores))).solve(scores=np.eye(3))


def structures() -> None:
    m = sc.Model()
    heads = m.labels(3, range(4))
    m.hard(sc.tree(heads))
    m.maximize(heads.score(np.eye(3, 4)))
    m.solve()


def sums() -> None:
    sc.marginals(_colouring(3))
    m = sc.Model()
    x = m.ints(31, 0, 9)
    m.soft(x[1:] != x[np.arange(30) // 2])  # a binary tree, whose trellis is too wide
    sc.marginals(m)
    plain = sc.Decoder(["O", "B", "I"], sc.bio, transitions=np.zeros((3, 3)))
    plain.marginals(np.zeros((1, 3, 3)))
    plain.decode(np.zeros((1, 3, 3)))


def local_search_on_tables() -> None:
    _colouring(12).solve("local", iterations=20_000, threads=1)


def local_search_on_rows() -> None:
    m = sc.Model()
    works = m.bools((3, 12))
    m.hard(~(works[:, 1:] & works[:, :-1]))
    m.hard(works.sum(1) <= 4)
    m.soft(works.sum(0) >= 2, measure="amount")
    m.soft(works.sum() >= 13)
    m.solve("local", iterations=4000, threads=1)


def branch_and_bound() -> None:
    network = compile_network(_colouring(5))
    pairwise.branch_and_bound(Incumbent(network, Settings()))
    Scopes(network).cone(1)


def roof_duality() -> None:
    m = sc.Model()
    x = m.bools(2)
    m.soft(x[0].implies(x[1]))
    roof.solve(compile_network(m), Settings(), engine_named("auto"))


def local_search_on_global_rules() -> None:
    m = sc.Model()
    square = m.ints((9, 9), 1, 9)
    m.hard(sc.all_different(square, axis=0) & sc.all_different(square, axis=1) & (square[0, 0] == 1))
    m.solve("local", iterations=100, threads=1)


def search_over_orders() -> None:
    _schedule().solve("local", iterations=10, threads=1)
    m = sc.Model()
    successors = m.ints(20, 0, 19)
    m.hard(sc.circuit(successors))
    m.minimize(successors @ np.arange(20))
    m.solve("local", iterations=10, threads=1)


def integer_programs() -> None:
    for m in (_colouring(3), _schedule()):
        m.program()
        program_size(compile_network(m))


def stating_and_files() -> None:
    m = _colouring(200)
    m.soft(m["x"].sum() <= 3, measure="amount")
    m.copy().bools(2)  # a variable that only the copy has
    m.hard(m["x"][2] > 0)
    with tempfile.TemporaryDirectory() as folder:
        m.write(Path(folder, "model.json"))
        sc.read(Path(folder, "model.json"))


# Those that compile for longest come first, so that the cores finish together.
USES = [
    local_search,
    exact_search,
    structures,
    sums,
    search_over_orders,
    branch_and_bound,
    batches,
    local_search_on_tables,
    local_search_on_rows,
    local_search_on_global_rules,
    integer_programs,
    roof_duality,
    stating_and_files,
]
