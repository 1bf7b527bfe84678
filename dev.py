"""Set up this checkout and run it. Needs only Python 3.11 to 3.14.

python dev.py demo         the handwritten Sudoku
python dev.py test         ruff, mypy and pytest; further arguments go to pytest
python dev.py docs         the manual as a site, in site/
python dev.py run COMMAND  any command in the environment, which then also has the benchmarks' peers
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
PYTHON = ROOT / ".venv" / SCRIPTS / "python"
UV = "uv>=0.14,<0.15"


def run(*command: str | Path, **options: object) -> None:
    status = subprocess.call(command, **options)
    if status:
        sys.exit(status)


def environment(*groups: str) -> dict[str, str]:
    """Install the locked dependencies into .venv, with a private uv. Returns the variables that activate it."""
    tools, packages = ROOT / ".tools", ROOT / ".venv"
    if not any((tools / SCRIPTS).glob("uv*")):
        print("Installing uv into .tools", flush=True)
        venv.create(tools, with_pip=True)
        run(tools / SCRIPTS / "python", "-m", "pip", "install", "--quiet", UV)
    variables = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(packages), "VIRTUAL_ENV": str(packages)}
    sync = ["sync", "--frozen", "--inexact", "--compile-bytecode", "--no-default-groups", "--python", sys.executable]
    run(tools / SCRIPTS / "uv", *sync, *(f"--group={group}" for group in groups), cwd=ROOT, env=variables)
    return {**variables, "PATH": f"{packages / SCRIPTS}{os.pathsep}{os.environ.get('PATH', '')}"}


def compile_kernels(variables: dict[str, str]) -> None:
    print("Compiling the kernels that are not cached yet; all of them take about a minute on 2 cores", flush=True)
    run(PYTHON, "-m", "precompile", cwd=ROOT, env=variables)


def main() -> None:
    task, *arguments = sys.argv[1:] or [""]
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        sys.exit(f"softcfn needs Python 3.11 to 3.14, but this is {sys.version.split()[0]}")
    if task == "demo":
        variables = environment()
        if not any(ROOT.glob("softcfn/**/*.kernel")):
            compile_kernels(variables)
        run(PYTHON, "-m", "softcfn", "demo", *arguments, env=variables)
    elif task == "test":
        variables = environment("dev")
        for tool in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]):
            run(PYTHON, "-m", *tool, cwd=ROOT, env=variables)
        compile_kernels(variables)
        run(PYTHON, "-m", "pytest", *arguments, cwd=ROOT, env=variables)
    elif task == "docs":
        options = ["--fail-on-warning", "--quiet", "--conf-dir", "docs", *arguments]
        run(PYTHON, "-m", "sphinx", *options, ".", "site", cwd=ROOT, env=environment("docs"))
        print(f"Open {(ROOT / 'site' / 'index.html').as_uri()}")
    elif task == "run" and arguments:
        run(*arguments, env=environment("dev", "benchmarks"))
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
