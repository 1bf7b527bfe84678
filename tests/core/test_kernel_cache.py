"""A cached kernel is used only if it is whole and fits; otherwise it is compiled again, and the user is told."""

import importlib
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import config

from softcfn._support.jit import cache, stamps

ROOT = Path(__file__).parents[2]
HEADER = "import collections, numpy as np\nfrom softcfn._support.jit import inner_kernel, kernel\n"
SEVEN = "@kernel\ndef f(): return 7\n"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Writes modules, and imports the last of them as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SHIPPED", tmp_path)
    config.reload_config()

    def imported(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(HEADER + source)
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        stamps.file_stamp.cache_clear()
        return importlib.import_module(name)

    yield imported
    monkeypatch.undo()
    config.reload_config()


def was_compiled(kernel, result=7):
    assert kernel() == result
    return bool(kernel.stats.cache_misses)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: np.random.default_rng(0).bytes(len(data)),
        lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:],
    ],
    ids=["emptied", "truncated", "garbage", "one bit"],
)
def test_a_damaged_file_is_replaced(fresh, tmp_path, damage):
    assert [was_compiled(fresh(example=SEVEN).f) for _ in range(2)] == [True, False]
    (path,) = tmp_path.rglob("*.kernel")
    path.write_bytes(damage(path.read_bytes()))
    assert [was_compiled(fresh(example=SEVEN).f) for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ("@inner_kernel\ndef g(): return {}", "from lower import g\n@kernel\ndef f(): return g()"),
        ("@inner_kernel\ndef g(): return {}", "import lower\n@kernel\ndef f(): return lower.g()"),
        ("N = {}", "from lower import N\n@kernel\ndef f(): return N"),
        ("N = np.int8({})", "import lower\n@kernel\ndef f(): return lower.N"),
        ("N = np.array([{}])", "from lower import N\n@kernel\ndef f(): return N[0]"),
    ],
)
def test_a_cached_kernel_follows_a_change_in_another_file(fresh, lower, upper):
    for value in (1, 2):
        assert was_compiled(fresh(lower=lower.format(value), upper=upper).f, value)
    assert not was_compiled(fresh(lower=lower.format(2), upper=upper).f, 2)


@pytest.mark.parametrize(("name", "fields", "expected"), [("Old", "y x", 2), ("New", "x y", 1)])
def test_a_cached_kernel_follows_a_change_in_a_named_tuple(fresh, name, fields, expected):
    upper = "import lower\n@inner_kernel\ndef g(pair): return pair.x\n@kernel\ndef f(pair): return g(pair)"
    module = fresh(lower="Old = collections.namedtuple('Old', 'x y')", upper=upper)
    assert module.f(module.lower.Old(1, 2)) == 1
    module = fresh(lower=f"{name} = collections.namedtuple('{name}', '{fields}')", upper=upper)
    assert module.f(getattr(module.lower, name)(1, 2)) == expected


def test_a_loaded_kernel_can_be_linked_to_and_can_raise(fresh):
    source = (
        "@kernel\ndef g(n): a = np.ones(3); a[:] = np.ones(n); return a.sum()\n@kernel\ndef f(): return g(len('abc'))"
    )
    fresh(example=source).g(3)
    module = fresh(example=source)
    with pytest.raises(ValueError, match="cannot assign slice"):
        module.g(2)
    assert module.f() == 3 and not module.g.stats.cache_misses


def ship(kernel, target):
    kernel()
    kernel._cache.write(cache.SHIPPED / kernel._cache.file_name((), target), kernel.overloads[()])
    for path in kernel._cache.folder.glob("*.kernel"):
        path.unlink()


def test_a_shipped_kernel_is_not_for_another_numba_or_for_bounds_checks(fresh, monkeypatch):
    ship(fresh(example=SEVEN).f, cache.GENERIC)
    assert not was_compiled(fresh(example=SEVEN).f)
    with monkeypatch.context() as patch:
        patch.setattr(numba, "__version__", "0.1")
        assert was_compiled(fresh(example=SEVEN).f)
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "" if config.BOUNDSCHECK else "1")
    config.reload_config()
    assert was_compiled(fresh(example=SEVEN).f)


def test_only_a_processor_with_all_its_features_gets_the_faster_code():
    haswell = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3,+xsave"
    assert cache.portable_targets(f"{haswell},-avx512f") == [cache.X86_64_V3, cache.GENERIC]
    for features in ("", "+neon", haswell.replace("+avx,", "-avx,"), haswell.replace("+bmi2", "-bmi2")):
        assert cache.portable_targets(features) == [cache.GENERIC]


def test_kernels_run_where_no_cache_can_be_written(fresh, tmp_path, monkeypatch):
    blocked = tmp_path / "__pycache__"
    blocked.write_text("a file, so that no folder can be made here or below it")
    for variable in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(variable, str(blocked))
    config.reload_config()
    assert [was_compiled(fresh(example=SEVEN).f) for _ in range(2)] == [True, True]


def test_compiling_is_announced_once_even_without_a_terminal(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = """
import softcfn as sc
m = sc.Model()
x = m.ints(3, 0, 3)
m.copy().bools(2)
m.hard(x[0] < x[1])
m.hard(x[1:] > x[:-1])
"""
    runs = [subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, check=True) for _ in range(2)]
    assert len(list(tmp_path.rglob("*.kernel"))) > 1
    assert [run.stderr.count(b"compiling kernels") for run in runs] == [1, 0]
