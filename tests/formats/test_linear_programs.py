"""Reading .mps and .lp files."""

import gzip
import itertools
import json

import numpy as np
import pytest

import softcfn as sc
from softcfn.cli import main

PLAN = """Maximize
 profit: 3 chairs + 2 stools + 5
Subject To
 wood: chairs + stools <= 4
 hours: chairs + 3 stools <= 6
General
 chairs stools
End
"""
MPS = """NAME ranged
ROWS
 N obj
 L room
COLUMNS
 M 'MARKER' 'INTORG'
 x obj 1 room 1
 y obj 2 room 1
 M 'MARKER' 'INTEND'
RHS
 r room 5 obj 3
RANGES
 r room 2
BOUNDS
 UP b x 2
 UP b y 4
ENDATA
"""


def read(tmp_path, text, name="model.lp", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return sc.read(tmp_path / name, **options)


def lp_text(cost, matrix, senses, sides, bounds):
    def terms(row):
        return " ".join(f"{value:+} x{column}" for column, value in enumerate(row))

    rows = [f" r{number}: {terms(matrix[number])} {sense} {sides[number]}" for number, sense in enumerate(senses)]
    names = [f"x{column}" for column in range(len(cost))]
    limits = [f" {lower} <= {name} <= {upper}" for name, (lower, upper) in zip(names, bounds, strict=True)]
    return "\n".join(["Minimize", terms(cost), "Subject To", *rows, "Bounds", *limits, "General", *names, "End"])


def test_names_sense_and_constant_are_kept(tmp_path):
    m = read(tmp_path, PLAN)
    s = m.solve()
    assert m.rule_names == ["wood", "hours"]
    assert (s.status, s.objective, dict(s)) == ("optimal", 17, {"chairs": 4, "stools": 0})


def test_ranges_and_the_offset_of_an_mps_file(tmp_path):
    s = read(tmp_path, MPS, "model.mps").solve()
    assert (s.objective, dict(s)) == (1, {"x": 2, "y": 1})


@pytest.mark.parametrize(
    "name, content",
    [
        ("model.LP", PLAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("model.lp", PLAN.replace("End\n", "END").replace("chairs", "stühle").encode()),
        ("model.lp", PLAN.replace("3 stools", "2 stools + stools").encode()),
        ("model.lp.gz", gzip.compress(PLAN.encode())),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, content, name).solve().objective == 17


def test_a_softened_row_no_longer_bounds_its_columns(tmp_path):
    s = read(tmp_path, PLAN).soften(["wood"], 1, measure="amount").solve()
    assert (s.objective, s["chairs"]) == (21, 6)


def test_long_decimals_beside_unbounded_columns(tmp_path):
    text = lp_text([3, 2], [[0.333333333333, 0.1]], [">="], [1], [(0, "inf")] * 2)
    assert read(tmp_path, text).solve().objective == 11


@pytest.mark.parametrize(
    "text, name, cause",
    [
        (PLAN.replace(" chairs stools", " chairs"), "a.lp", "the column 'stools' is continuous"),
        (PLAN.replace("chairs + ", "chairs - "), "a.lp", "'chairs', 'stools' are unbounded.*bound="),
        (PLAN.replace("End\n", ""), "a.lp", "ends without End"),
        (PLAN.replace("stools <= 4", "stools + 1 <= 4"), "a.lp", "constant on the left"),
        (PLAN.replace("+ 5", "+ [ 2 chairs * stools ] / 2"), "a.lp", "quadratic"),
        (MPS.replace("y obj 2 room", "y obj 2 rum"), "a.mps", '"rum".* not defined'),
        (MPS.replace("obj 2", "obj 2,5"), "a.mps", "2,5"),
        (MPS.replace("obj 2", "obj 1e30"), "a.mps", "'y' is given an infinite cost"),
        (MPS.replace("y 4", "y -4"), "a.mps", "'y' is given bounds with no whole number"),
        (MPS[:150], "a.mps", "ends without ENDATA"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, text, name, cause):
    with pytest.raises(sc.FormatError, match=cause):
        read(tmp_path, text, name)


def test_a_bound_for_unbounded_columns(tmp_path, capsys):
    assert read(tmp_path, PLAN.replace("chairs + stools", "chairs - stools").replace("+ 3 s", "- 3 s"), bound=7)
    assert main(["solve", str(tmp_path / "model.lp"), "--bound", "7", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["assignment"] == {"chairs": 7, "stools": 7}


def test_random_programs_match_brute_force(tmp_path, monkeypatch):
    """With no room to spare, the implied bounds alone have to hold an optimum."""
    monkeypatch.setattr("softcfn.formats.linear_programs.WIDE", 0)
    rng, seen = np.random.default_rng(0), {"optimal": 0, "infeasible": 0, "refused": 0}
    points = np.array(list(itertools.product(range(-25, 26), repeat=3)))
    for _ in range(150):
        cost, matrix, sides = rng.integers(-2, 5, 3), rng.integers(-1, 4, (3, 3)), rng.integers(-2, 9, 3)
        senses = rng.choice(["<=", ">=", "="], 3, p=[0.45, 0.45, 0.1])
        bounds = [[(0, np.inf), (-2, 2), (-np.inf, 1)][kind] for kind in rng.choice(3, 3, p=[0.5, 0.35, 0.15])]
        try:
            m = read(tmp_path, lp_text(cost, matrix, senses, sides, bounds))
        except sc.FormatError as error:
            assert "unbounded" in str(error)
            seen["refused"] += 1
            continue
        excess, (lower, upper) = points @ matrix.T - sides, np.transpose(bounds)
        kept = np.where(senses == "<=", excess <= 0, np.where(senses == ">=", excess >= 0, excess == 0)).all(1)
        kept &= ((lower <= points) & (points <= upper)).all(1)
        s = m.solve()
        assert s.objective == (min(points[kept] @ cost) if kept.any() else None)
        seen[s.status] += 1
    assert min(seen.values()) >= 5


@pytest.mark.parametrize("name", ["model.mps", "model.lp"])
def test_a_written_program_is_read_back(tmp_path, name):
    m = sc.Model()
    x = m.ints(3, -1, 4, name="x")
    m.hard(x.sum() >= 5)
    m.soft(x[0] <= 0, 1.5)
    m.minimize(x @ [1, 2, 3] + 7)
    m.write(tmp_path / name)
    assert sc.read(tmp_path / name).solve().objective == m.solve().objective == 13.5
