"""Printing, files and PuLP."""

import os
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


def read_with_highs(path):
    reader = highspy.Highs()
    reader.silent()
    assert reader.readModel(str(path)) != highspy.HighsStatus.kError
    return reader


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


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
def test_highs_and_cbc_read_a_file_back(suffix, tmp_path):
    path, answer = tmp_path / f"model{suffix}", tmp_path / "answer.txt"
    for program in programs(40):
        program.write(path)
        best = optimum(program)
        reader = read_with_highs(path)
        reader.run()
        if best is None:
            assert reader.getModelStatus() == highspy.HighsModelStatus.kInfeasible
            continue
        sign = -1 if program.maximize and suffix == ".mps" else 1
        assert sign * reader.getObjectiveValue() == pytest.approx(best[0])
        assert list(reader.getLp().col_cost_)[: program.n_columns] == (sign * program.objectives[0].cost).tolist()
        if dense(program)[np.isfinite(program.row_lower) | np.isfinite(program.row_upper)].any():
            command = [executable(), path, "-preprocess", "off", "-solve", "-solution", answer]
            answer.unlink(missing_ok=True)
            subprocess.run(command, check=True, capture_output=True)
            assert sign * float(answer.read_text().split("\n")[0].split()[-1]) == pytest.approx(best[0], abs=1e-6)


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
