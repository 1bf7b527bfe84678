"""Printing, files and PuLP."""

import itertools
import os
import shutil
import subprocess
from dataclasses import replace

import highspy
import numpy as np
import pulp
import pytest
from ilp_programs import INF, dense, make, max_sat, optimum, random_program

from ilp.cbc import executable
from ilp.files import atomic_write

AWKWARD = ["x+", "x-", "x", "", "1e5", "e1", "End", "a\nENDATA", "名", "inf", "free", "r0", "constant", "n" * 999, "st"]


def programs(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        program = random_program(rng, "real")
        names = rng.choice(AWKWARD, program.n_columns).tolist()
        yield replace(program, names=names.copy)


def optimum_in_highs(path):
    reader = highspy.Highs()
    reader.silent()
    assert reader.readModel(str(path)) != highspy.HighsStatus.kError
    reader.run()
    return None if reader.getModelStatus() == highspy.HighsModelStatus.kInfeasible else reader.getObjectiveValue()


def optimum_in_cbc(path):
    answer = path.with_suffix(".cbc")
    answer.unlink(missing_ok=True)
    command = [executable(), path, "-preprocess", "off", "-solve", "-solution", answer]
    subprocess.run(command, check=True, capture_output=True)
    status = answer.read_text().split("\n")[0]
    return None if "infeasible" in status.lower() else float(status.split()[-1])


def optimum_in_glpk(path):
    if not shutil.which("glpsol"):
        pytest.skip("needs GLPK's glpsol")
    answer = path.with_suffix(".glpk")
    command = ["glpsol", "--lp" if path.suffix == ".lp" else "--freemps", path, "--write", answer]
    subprocess.run(command, check=True, capture_output=True)
    fields = next(line for line in answer.read_text().splitlines() if line.startswith("s ")).split()
    return float(fields[-1]) if fields[4] in ("o", "f") else None


def optimum_in_pulp(path):
    problem = pulp.LpProblem.fromMPS(str(path))[1]
    result = problem.solve(pulp.COIN_CMD(path=executable(), msg=False, options=["preprocess off"]))
    is_optimal = result == 1 if isinstance(result, int) else result.has_solution  # PuLP 3, or 4
    return pulp.value(problem.objective) if is_optimal else None


def test_rows_read_as_they_are_written_on_paper():
    rows = [(0, [1, 1, -1, 0], INF), (0, [-1, 0, 1, 0], INF), (-1, [-1, -1, 0, 0], INF), (1, [2, 0, 0, -1], 3)]
    program = make([0] * 4, [1, 1, 1, 9], rows, [0, 0, -2.5, 1], offset=1, names=lambda: ["y[0]", "y[1]", "z0", "n"])
    assert str(program).split("\n") == [
        *("minimize", "  -2.5 z0 + n + 1"),
        *("subject to", "  y[0] + y[1] >= z0", "  z0 >= y[0]", "  y[0] + y[1] <= 1", "  1 <= 2 y[0] - n <= 3"),
        *("where", "  y[0], y[1], z0 in {0, 1}", "  n in {0..9}"),
    ]


def test_a_huge_program_prints_short():
    text = str(max_sat(300, 3000))
    assert "2,800 more rows" in text
    assert len(text) < 10_000


KEYWORDS = """
    name objsense objname objsect rows columns rhs ranges bounds bound endata qsection qmatrix quadobj qcmatrix csection
    sets sos sos1 s1 indicators delayedrows modelcuts usercuts gencons pwlobj marker intorg intend bnd obj constant r1
    max maximum maximize maxi min minimise minutes st s subject such to that free gen generals int integers bin binaries
    semi semis end e e1 e_1 east inf infinity info nan nancy 1 0x10 1e5 up lo fx fr mi pl bv ui li sc n g l program
"""


def edge_cases():
    """Programs with their optima."""
    for spell in (str.lower, str.upper, str.title):
        names = list(map(spell, KEYWORDS.split()))
        count = len(names)
        rows = [(-INF, [2] * count, 4 * count - 1)]
        # Each column is 2 at most, and the row takes 1 from the cheapest.
        yield make([0] * count, [2] * count, rows, -1.0 - np.arange(count), names=names.copy), 1 - count * (count + 1)
    for maximize in (False, True):
        yield make([], [], [], [], offset=2.5, maximize=maximize), 2.5
        yield make([], [], [], [], maximize=maximize), 0
        yield make([-9, 4], [-2, 4], [], [1, 2], offset=-7, maximize=maximize), -1 if maximize else -8
    yield make([], [], [(1, [], INF)], []), None
    yield make([0], [5], [(1, [0], INF)], [1]), None
    yield make([-(10**10)], [10**10], [(-INF, [2], 7)], [-1]), -3
    mixed = [True, False, True, False, False, True]
    yield make([0] * 6, [1, 9, 9, 1, 9, 1], [(-INF, row, 1) for row in 2 * np.eye(6)], [-1] * 6, integer=mixed), -1.5


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        *itertools.product([".mps", ".lp"], [optimum_in_highs, optimum_in_cbc, optimum_in_glpk]),
        (".mps", optimum_in_pulp),
    ],
)
def test_other_tools_find_the_same_optimum(suffix, read, tmp_path):
    path = tmp_path / f"model{suffix}"
    for program, best in [*edge_cases(), *((program, (optimum(program) or [None])[0]) for program in programs(40))]:
        is_bound = dense(program)[np.isfinite(program.row_lower) | np.isfinite(program.row_upper)].any()
        if read in (optimum_in_cbc, optimum_in_pulp) and not is_bound:
            continue  # the CBC of PuLP 4 crashes on a matrix without entries
        program.write(path)
        if best is not None and program.maximize and suffix == ".mps":
            best = -best
        assert read(path) == pytest.approx(best, abs=1e-6), path.read_text()


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
def test_costs_keep_every_digit(suffix, tmp_path):
    costs, reader = [0.1 + 0.2, -1 / 3, 1e-7 / 7, 1e15 / 7], highspy.Highs()
    make([0] * 4, [1] * 4, [], costs).write(path := tmp_path / f"model{suffix}")
    reader.readModel(str(path))
    assert list(reader.getLp().col_cost_) == costs


def test_pulp_gets_every_column_and_the_same_optimum():
    for program in programs(25):
        problem, best = program.to_pulp(), optimum(program)
        assert len({variable.name for variable in problem.variables()}) == program.n_columns
        if best and dense(program)[np.isfinite(program.row_lower) | np.isfinite(program.row_upper)].any():
            problem.solve(pulp.COIN_CMD(path=executable(), msg=False))
            assert pulp.value(problem.objective) == pytest.approx(best[0])


def test_several_objectives_and_unknown_formats_are_refused(tmp_path):
    with pytest.raises(ValueError, match="one objective"):
        make([0], [1], [], [1], [2]).write(tmp_path / "model.lp")
    with pytest.raises(ValueError, match="one objective"):
        make([0], [1], [], [1], [2]).to_pulp()
    with pytest.raises(ValueError, match=r"\.mps or \.lp"):
        make([0], [1], [], [1]).write(tmp_path / "model.txt")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_a_write_follows_a_link_and_keeps_the_permissions(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"text")
        assert reader.read() == b"text"
    assert pipe.is_fifo()
