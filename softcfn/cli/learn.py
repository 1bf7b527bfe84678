"""``softcfn learn``."""

import contextlib
import inspect
import json
import runpy
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from softcfn import rules
from softcfn._support.errors import ModelError
from softcfn.cli.exit_codes import Exit
from softcfn.cli.options import RULES
from softcfn.cli.output import new_axes, print_json, save_figure, show
from softcfn.icn import learn_cost
from softcfn.learning.stated_rules import as_predicate

BUILT_IN: dict[str, Callable[..., Any]] = {
    "all-different": lambda x: rules.all_different(x, -1),
    "all-equal": lambda x: rules.all_equal(x, -1),
    "ordered": lambda x: rules.ordered(x, -1),
    "one-run-per-label": lambda x: rules.one_run_per_label(x),
    "linear-sum": lambda x, total: rules.linear_sum(x, total, -1),
    "minimum": lambda x, least: x.min(-1) >= least,
    "maximum": lambda x, most: x.max(-1) <= most,
    "no-overlap": lambda x, length: rules.no_overlap(x, length, -1),
    "circuit": lambda x: rules.circuit(x, -1),
}


@contextlib.contextmanager
def _users_code(name: str) -> Iterator[None]:
    """What the code prints goes to standard error, and what it raises becomes one line that says where."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except SyntaxError as error:
        raise ModelError(f"{error.filename or name}, line {error.lineno or 1}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name]
        if lines:
            raise ModelError(f"{name}, line {lines[-1]}: {type(error).__name__}: {error}") from None
        if isinstance(error, TypeError | ValueError) and not isinstance(error, ModelError):
            raise ModelError(f"{name}: {error}") from None  # the predicate's answer, or a rule on the wrong domain
        raise


def _from_file(path: Path, name: str) -> Callable[..., Any]:
    """The named function of a Python file, or its only public one."""
    path.open("rb").close()  # run_path would take a folder for a package
    sys.path.insert(0, str(path.resolve().parent))
    with _users_code(str(path)):
        names = runpy.run_path(str(path))
    functions = [
        key for key, value in names.items() if inspect.isfunction(value) and value.__module__ == names["__name__"]
    ]
    if not name and len(public := [key for key in functions if not key.startswith("_")]) == 1:
        return names[public[0]]
    if not callable(names.get(name)):
        problem = f"{path} has no function {name!r}" if name else f"name the predicate, as in {path}:FUNCTION"
        raise ModelError(f"{problem}; it defines {', '.join(functions) or 'none'}")
    return names[name]


def _check_arguments(function: Callable[..., Any], name: str, parameter: Any) -> None:
    try:
        inspect.signature(function).bind(*(["values"] if parameter is None else ["values", parameter]))
    except ValueError:  # a built-in function with no signature
        return
    except TypeError:
        hint = "give --parameter if it needs one" if parameter is None else "leave out --parameter if it needs none"
        wanted = "the values alone" if parameter is None else "the values and a parameter"
        raise ModelError(f"{name} cannot be called with {wanted}; {hint}") from None


def _with_arrays(value: Any) -> Any:
    """JSON with each list of single values as an array, and any other list as a tuple."""
    if isinstance(value, dict):
        return {key: _with_arrays(part) for key, part in value.items()}
    if not isinstance(value, list):
        return value
    return tuple(map(_with_arrays, value)) if any(isinstance(part, list | dict) for part in value) else np.array(value)


def _parameter(given: Any) -> Any:
    """A number or a label as it is; data are written in JSON."""
    if not (isinstance(given, str) and given.startswith(("[", "{")) and len(given) > 1):
        return given
    try:
        return _with_arrays(json.loads(given))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"--parameter must be JSON, such as [[3, 1, 4, 2], 25]: {error}") from None


def run(options: Namespace) -> int:
    file, colon, name = options.rule.rpartition(":")
    if not (colon and name.isidentifier()):
        file, name = options.rule, ""
    predicate: Any
    if (function := BUILT_IN.get(options.rule.lower().replace("_", "-"))) is not None:
        source, predicate = options.rule, as_predicate(function)
    elif file.lower().endswith(".py"):
        source = str(Path(file))
        function = predicate = _from_file(Path(file), name)
    else:
        raise ModelError(f"unknown rule {options.rule!r}; give FILE.py:FUNCTION or one of {', '.join(RULES)}")
    _check_arguments(function, options.rule, options.parameter)

    parameter = _parameter(options.parameter)
    settings = {key: getattr(options, key) for key in ("operations", "method", "seed", "samples")}
    with _users_code(source):
        cost = learn_cost(predicate, options.n, options.domain, parameter, progress=sys.stderr.isatty(), **settings)
    if options.output:
        cost.save(options.output)
    if options.plot:
        save_figure(cost.plot(new_axes()), options.plot)
    if options.json:
        figures = {key: getattr(cost, key) for key in ("formula", "faithful", "error", "validation_error")}
        print_json({**figures, "function": cost.to_dict()})
    else:
        show(cost.blocks())
    return Exit.DONE
