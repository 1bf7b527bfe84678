"""Whatever is saved can be loaded, and files of version 1 keep their meaning."""

from pathlib import Path

import numpy as np
import pytest

import softcfn as sc
from softcfn._support import json_files
from softcfn.formats import source
from softcfn.penalties import Conflict

FOLDER = Path(__file__).parent


def test_a_cost_function_of_version_1():
    cost = sc.load_cost(FOLDER / "version1_cost.json")
    assert [cost(row) for row in ([1, 2, 3], [1, 1, 2], [2, 2, 2])] == [0, 1, 2]
    assert [check.n for check in cost.checks] == [3, 3, 4, 5, 3, 3, 10]


def test_penalties_of_version_1():
    penalties = sc.load_penalties(FOLDER / "version1_penalties.json")
    assert (dict(penalties), penalties.method) == ({"one verb": 1.5, "é": -0.25}, "perceptron")
    assert penalties.history == (({"one verb": 1, "é": 0}, 0.5, 0, None), (dict(penalties), 0.25, 1, 0.75))
    assert penalties.conflicts == ((3, "bio", (1, 2)),)


def test_penalties_with_many_conflicts(tmp_path):
    conflicts = [Conflict(np.int64(7), "long name " * 300, (place,)) for place in range(10_000)]
    sc.Penalties({"rule": 1}, conflicts=conflicts).save(path := tmp_path / "p.json")
    assert path.stat().st_size > 30e6
    assert list(sc.load_penalties(path).conflicts) == conflicts


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.wcnf"])
def test_a_model_with_many_unused_variables(tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "SPARE_VARIABLES", 100)
    m = sc.Model()
    m.soft(m.bools(5000)[7], 2)
    m.write(tmp_path / name)
    assert sc.read(tmp_path / name).tape.variable_count == 5000


def test_what_would_not_load_is_not_saved(tmp_path, monkeypatch):
    m = sc.Model()
    m.soft(m.bools(2), name="a" * 10**6)
    monkeypatch.setattr(source, "FREE_EXPANSION", 1000)
    with pytest.raises(sc.FormatError, match=r"leave out \.xz"):
        m.write(tmp_path / "a.json.xz")
    monkeypatch.setattr(source, "LARGEST_FILE", 1000)
    with pytest.raises(sc.FormatError, match="larger than the limit"):
        m.write(tmp_path / "a.json")
    monkeypatch.setattr(json_files, "MAX_BYTES", 10)
    with pytest.raises(sc.ModelError, match="too large"):
        sc.Penalties({"rule": 1}).save(tmp_path / "p.json")
    assert not list(tmp_path.iterdir())
