"""The command's options."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from softcfn import __version__
from softcfn.cli import exit_codes
from softcfn.engines.names import SOLVERS

RULES = (
    "all-different",
    "all-equal",
    "ordered",
    "one-run-per-label",
    "linear-sum",
    "minimum",
    "maximum",
    "no-overlap",
    "circuit",
)
PICTURES = (".png", ".svg", ".pdf")
_WHOLE = r"\s*([-+]?\d{1,15})\s*"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # else "--domain -1..1" is taken for two options

    def error(self, message: str) -> NoReturn:
        from softcfn._support.reports import printable

        super().error(printable(message))


def _at_least(least: int, kind: type = int) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not value >= least:
            wanted = "a whole number" if kind is int else "a number"
            raise argparse.ArgumentTypeError(f"{wanted} of at least {least} is needed, not {text!r}")
        return value

    return read


def _output(*extensions: str) -> Callable[[str], Path]:
    """A path to write to. It is checked now, so that no work is lost to it later."""

    def read(text: str) -> Path:
        path = Path(text)
        if extensions and path.suffix.lower() not in extensions:
            raise argparse.ArgumentTypeError(f"{text!r} must end in one of {', '.join(extensions)}")
        if path.is_dir():
            raise argparse.ArgumentTypeError(f"{text!r} is a folder")
        if not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"there is no folder {str(path.parent)!r}")
        return path

    return read


def _value(text: str) -> int | str:
    return int(text) if re.fullmatch(_WHOLE, text) else text.strip()


def _domain(text: str) -> range | list[int | str]:
    if ends := re.fullmatch(rf"{_WHOLE}\.\.{_WHOLE}", text):
        return range(int(ends[1]), int(ends[2]) + 1)
    values = [_value(part) for part in text.split(",")]
    if len(values) < 2 or "" in values:
        raise argparse.ArgumentTypeError(f"a range such as 1..5, or a list such as B,I,O, is needed, not {text!r}")
    return values


def _add_model(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "file", type=Path, help="a .wcsp, .cfn, .uai, .cnf, .wcnf, .mps, .lp or .json file; may be compressed"
    )
    command.add_argument("--bound", type=_at_least(0), metavar="N", help="for the unbounded columns of an .mps or .lp")
    command.add_argument("--hard", action="store_true", help="make the clauses of a .cnf file hard; else each costs 1")
    evidence = command.add_mutually_exclusive_group()
    evidence.add_argument(
        "--evidence", type=Path, default=True, metavar="FILE", help="for a .uai (default: NAME.uai.evid)"
    )
    evidence.add_argument("--no-evidence", dest="evidence", action="store_false", help="ignore NAME.uai.evid")


def _add_limits(command: argparse.ArgumentParser, seconds: float | None, text: str) -> None:
    command.add_argument("--time-limit", type=_at_least(0, float), default=seconds, metavar="SECONDS", help=text)
    command.add_argument("--threads", type=_at_least(1), metavar="N", help="the most threads that a solver uses")


def _add_seed(command: argparse.ArgumentParser, text: str) -> None:
    command.add_argument("--seed", type=_at_least(0), default=0, metavar="N", help=f"{text} (default: 0)")


def _add_json(command: argparse._ActionsContainer) -> None:
    command.add_argument("--json", action="store_true", help="print one JSON object")


def _add_solver(command: argparse.ArgumentParser) -> None:
    command.add_argument("--solver", type=str.lower, choices=SOLVERS, default="auto", help="default: auto")
    _add_limits(command, None, "then give the best solution so far")


def _solve(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    _add_solver(command)
    _add_seed(command, "of the solver")
    command.add_argument(
        "--gap",
        type=_at_least(0, float),
        metavar="FRACTION",
        help="stop once proven this close to the best, as in 0.01",
    )
    command.add_argument("--explain", action="store_true", help="if the hard rules conflict, show which")
    output = command.add_mutually_exclusive_group()
    output.add_argument("--values", action="store_true", help="list every variable's value")
    _add_json(output)


def _compare(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument(
        "--solver", type=str.lower, choices=SOLVERS, action="append", help="may be repeated (default: all)"
    )
    _add_limits(command, 10.0, "for each run (default: 10)")
    command.add_argument("--seeds", type=_at_least(1), default=1, metavar="N", help="runs per solver (default: 1)")
    command.add_argument("--plot", type=_output(*PICTURES), metavar="FILE", help="draw the objective against time")
    command.add_argument("--csv", type=_output(), metavar="FILE", help="save the table")
    _add_json(command)


def _convert(command: argparse.ArgumentParser) -> None:
    _add_model(command)
    command.add_argument("target", type=_output(), help="a .wcsp, .cfn, .wcnf, .json, .mps or .lp file")
    _add_json(command)


def _learn(command: argparse.ArgumentParser) -> None:
    command.add_argument("rule", help=f"FILE.py:FUNCTION, which runs that file; or one of {', '.join(RULES)}")
    command.add_argument("-n", "--n", type=_at_least(1), default=4, help="values in a training row (default: 4)")
    command.add_argument("--domain", type=_domain, default=range(1, 6), help="as in 1..5 (the default) or B,I,O")
    command.add_argument("--parameter", type=_value, metavar="P", help="the predicate's second argument; data as JSON")
    command.add_argument("--operations", choices=("all", "paper"), default="all", help="default: all")
    command.add_argument("--method", choices=("auto", "genetic", "exact"), default="auto", help="default: auto")
    command.add_argument("--samples", type=_at_least(1), metavar="N", help="learn from sampled rows")
    _add_seed(command, "of the sampling and the search")
    command.add_argument("-o", "--output", type=_output(".json"), metavar="FILE", help="save it for sc.load_cost")
    command.add_argument("--plot", type=_output(*PICTURES), metavar="FILE", help="draw predicted against true cost")
    _add_json(command)


def _demo(command: argparse.ArgumentParser) -> None:
    _add_solver(command)
    _add_seed(command, "picks the puzzle and the scans")
    command.add_argument(
        "-o", "--output", type=_output(*PICTURES), default="sudoku.png", metavar="FILE", help="default: sudoku.png"
    )


def parser() -> argparse.ArgumentParser:
    layout: dict[str, Any] = {"epilog": exit_codes.HELP, "formatter_class": argparse.RawDescriptionHelpFormatter}
    top = _Parser(prog="softcfn", description="Inference with hard and soft constraints.", **layout)
    top.add_argument("--version", action="version", version=f"softcfn {__version__}")
    commands = top.add_subparsers(dest="command", required=True)
    for name, add_options, summary in (
        ("solve", _solve, "find the best assignment of a model file"),
        ("compare", _compare, "run every engine on a model file"),
        ("convert", _convert, "write a model file in another format"),
        ("learn", _learn, "learn a cost function from a rule or a predicate"),
        ("demo", _demo, "read a handwritten Sudoku and correct the misreadings"),
    ):
        add_options(
            commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", **layout)
        )
    return top
