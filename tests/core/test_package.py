"""Importing the package, and its cache of compiled kernels. Each check runs in a fresh process."""

import os
import subprocess
import sys
from pathlib import Path

import softcfn as sc

ROOT = Path(__file__).parents[2]


def output(code, *folders, **variables):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [ROOT, *folders])), **variables}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_importing_and_modelling_load_nothing_heavy():
    code = """
import sys, softcfn as sc
m = sc.Model()
m.soft(sc.all_different(m.ints(3, 0, 5)))
print(*{name.split(".")[0] for name in sys.modules})
"""
    assert not set(output(code).split()) & {"numba", "ortools", "highspy", "pulp", "matplotlib", "sklearn", "deap"}


def test_every_public_name_exists():
    assert [name for name in sc.__all__ if not callable(getattr(sc, name))] == []


def test_a_cached_kernel_follows_a_change_in_its_callee(tmp_path):
    header = "from softcfn.jit import inner_kernel, kernel\n"
    (tmp_path / "caller.py").write_text(f"{header}from callee import g\n@kernel\ndef f(): return g()\n")
    for value in ("1", "22"):
        (tmp_path / "callee.py").write_text(f"{header}@inner_kernel\ndef g(): return {value}\n")
        assert output("import caller; print(caller.f())", tmp_path).strip() == value


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "own.py").write_text("from softcfn.jit import kernel\n@kernel\ndef f(): return 7\n")
    blocked = tmp_path / "__pycache__"
    blocked.write_text("a file, so that no folder can be made here or below it")
    variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert output("import own; print(own.f())", tmp_path, **variables).strip() == "7"
