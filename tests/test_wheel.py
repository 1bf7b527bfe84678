"""An installed wheel leaves nothing to compile. Building it takes about a minute on 2 cores."""

import os
import pickle
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WARM_UP = "from precompile.warm_up import USES\nfor use in USES: use()"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--no-build-isolation", "--no-deps", "--no-index", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    return folder


@pytest.fixture
def compiled_by(site, tmp_path):
    """Runs Python on the installed package, and returns the kernels that it or its children compiled."""

    def run(*arguments, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment.update(variables, PYTHONPATH=f"{site}{os.pathsep}{ROOT}", NUMBA_CACHE_DIR=str(tmp_path))
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, check=True)
        return sorted({path.name.partition("-")[0] for path in tmp_path.rglob("*.kernel")})

    return run


def test_the_manual_compiles_nothing(compiled_by):
    options = ["-q", "-p", "no:cacheprovider", "-o", "pythonpath=", "-k", "test_code_runs"]
    assert compiled_by("-m", "pytest", *options, ROOT / "tests" / "test_docs.py") == []


def test_the_demo_compiles_nothing(compiled_by):
    assert compiled_by("-m", "softcfn", "demo") == []


def test_the_plainest_processor_compiles_nothing(compiled_by):
    assert compiled_by("-c", WARM_UP, NUMBA_CPU_NAME="generic") == []


def test_loading_changes_no_setting_of_numba(compiled_by):
    state = "dict(os.environ), {name: value for name, value in vars(numba.config).items() if name.isupper()}"
    assert compiled_by("-c", f"import os, numba\nbefore = {state}\n{WARM_UP}\nassert before == ({state})") == []


def test_only_a_damaged_kernel_is_compiled(compiled_by, site):
    files = {path: path.read_bytes() for path in site.rglob("*.all_hold-*.kernel")}
    try:
        for path, data in files.items():
            path.write_bytes(data[:-100])
        assert compiled_by("-c", WARM_UP) == ["softcfn.gates.evaluate.all_hold"]
    finally:
        for path, data in files.items():
            path.write_bytes(data)


def test_the_tags_name_this_python_and_platform(site):
    (metadata,) = site.glob("softcfn-*.dist-info/WHEEL")
    python, system = f"cp{sysconfig.get_config_var('py_version_nodot')}", re.sub(r"\W", "_", sysconfig.get_platform())
    (tag,) = re.findall(r"^Tag: (.*)", metadata.read_text(), re.MULTILINE)
    assert tag.startswith(f"{python}-{python}-{system.partition('_')[0]}") and tag.endswith(platform.machine().lower())


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("objdump"), reason="needs objdump for x86-64")
def test_each_kernel_has_code_without_later_extensions_of_x86_64(site, tmp_path):
    later = re.compile(r"\t(v[a-z]\w+ .*%[xyz]mm|popcnt|lzcnt|andn |s[ah][lr]x|round[sp]|pcmpgtq|p?blend|pshufb)")
    plain, extended = set(), set()
    for path in site.rglob("*.kernel"):
        _, code, *_ = pickle.loads(path.read_bytes()[32:])
        (tmp_path / "code.o").write_bytes(code)
        listing = subprocess.check_output(["objdump", "--disassemble", tmp_path / "code.o"], text=True)
        (extended if later.search(listing) else plain).add(path.name.partition("-")[0])
    assert plain and extended <= plain
