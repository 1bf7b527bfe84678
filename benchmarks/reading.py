"""Time and memory to load large generated files, beside PySAT's and toulbar2's readers.

Each load runs in a new process, and is timed after the library's imports. No data set is needed.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import duration, options, print_table

_LOADERS = {
    "softcfn": "import softcfn.formats.{module}; from softcfn import read as load",
    "PySAT": "from pysat.formula import WCNF; load = lambda path: WCNF(from_file=path)",
    "pytoulbar2": "import pytoulbar2; network = pytoulbar2.CFN(); load = network.CFN.read",
}
_MEASURED = """
import sys, time
{}
start = time.perf_counter()
loaded = load(sys.argv[1])
print(time.perf_counter() - start, next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
_VALUES = 10


def _line(numbers: list) -> str:
    return " ".join(map(str, numbers)) + "\n"


def wcnf(random: np.random.Generator, megabytes: float, header: bool, width: int) -> str:
    """Clauses of 1 to ``width`` literals, a third of them hard."""
    count = int(megabytes * 1e6 / (6.3 + 7.2 * (width + 1) / 2))
    variables, top = max(count // 4, 400_000), 10**9
    lengths = random.integers(1, width + 1, count)
    literals = (random.integers(1, variables + 1, lengths.sum()) * random.choice([-1, 1], lengths.sum())).tolist()
    weights = [weight if weight % 3 else top if header else "h" for weight in random.integers(1, 1000, count).tolist()]
    clauses = zip(weights, np.cumsum(lengths).tolist(), lengths.tolist(), strict=True)
    lines = [_line([weight, *literals[end - length : end], 0]) for weight, end, length in clauses]
    return f"p wcnf {variables} {count} {top}\n" * header + "".join(lines)


def _pairs(random: np.random.Generator, count: int) -> tuple[int, list[list[int]]]:
    variables = count // 5 + 100
    first = random.integers(0, variables, count)
    return variables, np.column_stack([first, (first + random.integers(1, variables, count)) % variables]).tolist()


def wcsp(random: np.random.Generator, megabytes: float) -> str:
    variables, scopes = _pairs(random, int(megabytes * 1e6 / 220))
    lines = [_line(["random", variables, _VALUES, len(scopes), 10**9]), _line([_VALUES] * variables)]
    for scope in scopes:
        cells, costs = random.permutation(_VALUES**2)[:30].tolist(), random.integers(1, 100, 30).tolist()
        lines.append(_line([2, *scope, 0, len(cells)]))
        lines += [f"{cell // _VALUES} {cell % _VALUES} {cost}\n" for cell, cost in zip(cells, costs, strict=True)]
    return "".join(lines)


def uai(random: np.random.Generator, megabytes: float) -> str:
    variables, scopes = _pairs(random, int(megabytes * 1e6 / 910))
    lines = [f"MARKOV\n{variables}\n", _line([_VALUES] * variables), f"{len(scopes)}\n"]
    lines += [_line([2, *scope]) for scope in scopes]
    lines += [_line([_VALUES**2, *random.random(_VALUES**2).round(6).tolist()]) for _ in scopes]
    return "".join(lines)


def cfn(random: np.random.Generator, megabytes: float) -> str:
    variables, scopes = _pairs(random, int(megabytes * 1e6 / 730))
    tables = random.random((len(scopes), _VALUES**2)).round(3).tolist()
    functions = {f"f{number}": {"scope": scope, "costs": tables[number]} for number, scope in enumerate(scopes)}
    domains = {f"v{number}": _VALUES for number in range(variables)}
    problem = {"name": "random", "mustbe": "<1000000.000"}
    return json.dumps({"problem": problem, "variables": domains, "functions": functions}).replace("}, ", "},\n") + "\n"


def _load(library: str, path: Path, repeats: int) -> tuple[float, int]:
    imports = _LOADERS[library].format(module=path.suffix[1:].replace("wcnf", "dimacs"))
    command = [sys.executable, "-c", _MEASURED.format(imports), str(path)]
    runs = [subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() for _ in range(repeats)]
    return min((float(seconds), int(kilobytes) // 1000) for *_, seconds, kilobytes in runs)


def _rows(folder: Path, megabytes: float, repeats: int, kinds: list[str]) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    for label, peer, text in (
        (".wcnf with a header, 1 to 5 literals", "PySAT", lambda: wcnf(random, megabytes, True, 5)),
        (".wcnf of 2022, 1 to 5 literals", "PySAT", lambda: wcnf(random, megabytes, False, 5)),
        (".wcnf of 2022, 1 to 50 literals", "PySAT", lambda: wcnf(random, megabytes, False, 50)),
        (".wcsp", "pytoulbar2", lambda: wcsp(random, megabytes)),
        (".uai", "pytoulbar2", lambda: uai(random, megabytes)),
        (".cfn", "pytoulbar2", lambda: cfn(random, megabytes)),
    ):
        path = folder / f"random{label.split()[0]}"
        if kinds and path.suffix[1:] not in kinds:
            continue
        size = path.write_text(text()) / 1e6
        (own, own_memory), (other, other_memory) = _load("softcfn", path, repeats), _load(peer, path, repeats)
        sides = f"{duration(own)}, {own_memory} MB", peer, f"{duration(other)}, {other_memory} MB"
        yield [label, f"{size:.0f} MB", *sides, f"{other / own:.1f}"]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("kinds", nargs="*", help="of wcnf, wcsp, uai and cfn; all by default")
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        rows = _rows(Path(folder), *((2, 1) if arguments.quick else (50, 2)), arguments.kinds)
        print_table("Loading a file", ["format", "size", "softcfn", "peer", "its load", "times faster"], rows)


if __name__ == "__main__":
    main()
