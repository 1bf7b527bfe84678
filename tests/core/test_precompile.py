"""The warm-up reaches every kernel with the build's dependencies alone, and with the signature that users need."""

import importlib
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from numba.extending import is_jitted

import softcfn as sc
from precompile.warm_up import USES

ROOT = Path(__file__).parents[2]
WARM_UP = """
import gc, sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))  # so that importing these fails
from numba.core.dispatcher import Dispatcher
from precompile.warm_up import USES
for use in USES:
    use()
print(*(f"{k.__module__}.{k.__name__}" for k in gc.get_objects() if isinstance(k, Dispatcher) and k.signatures))
"""


def kernels_that_python_calls():
    paths = [path for path in ROOT.glob("softcfn/**/*.py") if b"_support.jit" in path.read_bytes()]
    names = [".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for path in paths]
    kernels = [value for name in names for value in vars(importlib.import_module(name)).values() if is_jitted(value)]
    return {f"{k.__module__}.{k.__name__}" for k in kernels if not k.targetoptions.get("no_cpython_wrapper")}


def test_the_warm_up_calls_every_kernel_and_needs_only_the_dependencies_of_the_build():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for_use = project["project"]["dependencies"]
    for_build = project["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]["dependencies"]
    assert set(for_build) <= set(for_use)  # above all, the same Numba
    absent = {re.match(r"[\w-]+", requirement)[0] for requirement in set(for_use) - set(for_build)}
    modules = [module for module, sources in packages_distributions().items() if absent & set(map(str.lower, sources))]
    assert "ortools" in modules
    run = subprocess.run([sys.executable, "-c", WARM_UP, *modules], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    kernels = kernels_that_python_calls()
    assert "softcfn.gates.simplify._build" in kernels
    assert kernels - set(run.stdout.decode().split()) == set(), "add a use that calls these to precompile/warm_up.py"


def read_only(array):
    return np.lib.stride_tricks.as_strided(array, writeable=False)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def narrow(array):
    return array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind])


def whole(array):
    return array if array.dtype == bool else array.astype(np.uint8)


@pytest.mark.parametrize("held", [read_only, strided, narrow, whole, np.asfortranarray])
def test_input_in_any_form_needs_only_the_signatures_of_the_warm_up(held):
    """The fixture ``one_signature_per_kernel`` fails this test if it needs others."""
    for use in USES:
        use()
    rng = np.random.default_rng(0)
    scores, transitions = rng.integers(0, 9, (2, 4, 3)).astype(float), rng.integers(0, 3, (3, 3)).astype(float)
    gold, mask, sizes = rng.integers(0, 3, (2, 4)), np.ones((2, 4), bool), np.array([1, 2, 1, 2])

    def results(form):
        def rules(m, y, size):
            m.soft(((y == 0) * size).sum() <= 1, 2, name="few")

        decoder = sc.Decoder(3, rules, transitions=form(transitions), start=form(transitions[0]), time_limit=1000)
        options = {"data": {"size": form(np.stack([sizes, sizes]))}, "weights": {"few": 2}, "emission_scale": 2}
        for loss in (1, form(transitions)):
            decoded = decoder.decode(form(scores), form(mask), gold=form(gold), loss=loss, **options)
            yield decoded.padded().tolist()
        yield decoder.decode([form(scores[0])], data={"size": [form(sizes)]}).padded().tolist()
        yield decoder.evaluate(form(scores), form(gold), form(mask), **options).objectives.tolist()

        m = sc.Model()
        y, x = m.labels(4, range(3), name="y"), m.ints(4, form(sizes), form(sizes + 6), name="x")
        m.maximize(y.score(form(scores[0])) - (x * form(sizes)).sum())
        m.hard(sc.no_overlap(x, form(sizes)))
        m.soft(x > form(sizes), form(scores[1, :, 0]), measure="amount")
        start = {"y": form(gold[0]), "x": form(np.array([1, 2, 4, 5]))}
        yield m.evaluate(start).objective
        yield [solution.objective for solution in m.solve_top(2, time_limit=1000)]
        for solver in ("auto", "cpsat", "highs"):
            yield m.solve(solver, start=start, time_limit=1000).objective
        yield m.solve("local", start=start, iterations=np.int32(100), seed=np.uint8(1), threads=1).objective

    assert list(results(held)) == list(results(np.asarray))
