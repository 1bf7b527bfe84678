"""A minimal conflict among hard rules: ``explain_infeasible`` beside CPMpy's ``mus`` and ``quickxplain`` on CP-SAT.

Both sides get the same list of rules, stated by the same code, and stating is timed. softcfn also finds the cheapest
relaxation, which the peer does not.
"""

import contextlib
import itertools
import multiprocessing

import cpmpy
import numpy as np
from cpmpy.tools import explain

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed


def sudoku(ints, all_different, box):
    """Clues from a solved grid. One is changed to a value that no other clue directly rules out."""
    rng, n = np.random.default_rng(0), box * box
    rows, columns = np.indices((n, n))
    grid = rng.permutation(n)[(box * (rows % box) + rows // box + columns) % n] + 1
    cells = np.arange(n * n).reshape(n, n)
    groups = [*cells, *cells.T, *cells.reshape(box, box, box, box).swapaxes(1, 2).reshape(n, n)]
    clues = {cell: grid.flat[cell] for cell in rng.permutation(n * n)[: n * n * 3 // 5].tolist()}
    for cell in clues:
        seen = {clues[other] for group in groups if cell in group for other in group if other in clues}
        if len(seen) < n:
            clues[cell] = min(set(range(1, n + 1)) - seen)
            break
    x = ints(n * n, 1, n)
    return [all_different(x[group]) for group in groups] + [x[cell] == int(value) for cell, value in clues.items()]


def colouring(ints, _all_different, n):
    """A sparse random graph, with a clique that needs a fifth colour."""
    rng = np.random.default_rng(0)
    edges = {tuple(sorted(pair)) for pair in rng.integers(n, size=(2 * n, 2)).tolist() if pair[0] != pair[1]}
    edges |= set(itertools.combinations(sorted(rng.permutation(n)[:5].tolist()), 2))
    x = ints(n, 0, 3)
    return [x[first] != x[second] for first, second in sorted(edges)]


def project(ints, _all_different, n):
    """Precedences whose longest path just passes the deadline."""
    rng, earliest, rules = np.random.default_rng(0), [0] * n, []
    lengths, start = rng.integers(1, 20, n).tolist(), ints(n, 0, 20 * n)
    for task in range(1, n):
        for before in set(rng.integers(max(0, task - 30), task, 2).tolist()):
            rules.append(start[before] + lengths[before] <= start[task])
            earliest[task] = max(earliest[task], earliest[before] + lengths[before])
    return [*rules, start[int(np.argmax(earliest))] <= max(earliest) - 1]


def roster(ints, _all_different, days):
    """Six people, four needed each day, none for four days running, and two days off asked for by too many."""
    work = ints(6 * days, 0, 1).reshape(6, days)
    rules = [work[:, day].sum() >= 4 for day in range(days)]
    rules += [work[person, day : day + 4].sum() <= 3 for person in range(6) for day in range(days - 3)]
    return rules + [work[person, days // 2 + person % 2] == 0 for person in (0, 1, 2, 4)]


def clauses(ints, _all_different, n):
    """Random clauses of three literals, six per variable."""
    rng, x = np.random.default_rng(0), ints(n, 0, 1)
    chosen = [(rng.permutation(n)[:3].tolist(), rng.integers(2, size=3).tolist()) for _ in range(6 * n)]
    return [(x[a] == p) | (x[b] == q) | (x[c] == r) for (a, b, c), (p, q, r) in chosen]


LIMIT, STARTING = 10.0, 3.0  # seconds for a finder, and for its process to start
CASES = [(sudoku, 3), (sudoku, 4), (colouring, 100), (colouring, 1000), (project, 100), (project, 1000)]
CASES += [(roster, 28), (roster, 280), (clauses, 30)]


def ours(state, size):
    m = sc.Model()
    m.hard(state(m.ints, sc.all_different, size))
    why = sc.explain_infeasible(m)
    assert why.status == "infeasible" and why.minimal
    return why.conflict


def peer(finder, state, size):
    """Run in a process of its own, as the finders take no time limit. A tiny conflict loads the solver first."""

    def find(state, size):
        return finder(state(lambda n, lower, upper: cpmpy.intvar(lower, upper, shape=n), cpmpy.AllDifferent, size))

    find(roster, 8)
    seconds, core = timed(lambda: find(state, size))
    return seconds, len(core)


def fastest_peer(state, size):
    """Seconds, the conflict's size and the finder's name."""
    results = [(LIMIT, "none", "neither ends")]
    for finder in (explain.mus, explain.quickxplain):
        with multiprocessing.get_context("spawn").Pool(1) as pool, contextlib.suppress(multiprocessing.TimeoutError):
            patience = min(results)[0] + STARTING
            results.append((*pool.apply_async(peer, (finder, state, size)).get(patience), finder.__name__))
    return min(results)


def rows(quick):
    for state, size in CASES[:: 2 if quick else 1]:
        ours(state, size)
        seconds, conflict = timed(lambda: ours(state, size))  # noqa: B023
        best, count, name = fastest_peer(state, size)
        sizes = f"{len(conflict)}, {count}"
        yield f"{state.__name__} {size}", duration(seconds), f"{duration(best)}, {name}", f"{best / seconds:.1f}", sizes


if __name__ == "__main__":
    header = "Model", "softcfn", "CPMpy", "Ratio", "Elements in each conflict"
    print_table("Minimal conflicts", header, rows(options(__doc__).parse_args().quick))
