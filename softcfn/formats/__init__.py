"""Reading and writing models, in the format that a file's extension names.

A format's module is imported when it is needed: the writers load Numba, and the readers do not.
"""

from __future__ import annotations

import importlib
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from softcfn.formats.source import FormatError, extensions, load, write_whole

if TYPE_CHECKING:
    from softcfn.model.builder import Builder
    from softcfn.model.problem import Problem

__all__ = ["READ", "WRITTEN", "FormatError", "read", "write"]

_READERS = {
    ".wcsp": ("wcsp", "read_wcsp"),
    ".cfn": ("cfn", "read_cfn"),
    ".uai": ("uai", "read_uai"),
    ".cnf": ("dimacs", "read_cnf"),
    ".wcnf": ("dimacs", "read_wcnf"),
    ".json": ("json_reader", "read_json"),
    ".mps": ("linear_programs", "read_linear_program"),
    ".lp": ("linear_programs", "read_linear_program"),
}
_WRITERS = {
    ".wcsp": ("toulbar2_writers", "wcsp_text"),
    ".cfn": ("toulbar2_writers", "cfn_text"),
    ".wcnf": ("dimacs_writer", "wcnf_text"),
    ".json": ("json_writer", "json_text"),
}
READ, WRITTEN = (*_READERS,), (*_WRITERS, ".mps", ".lp")


def read(
    path: str | PathLike[str],
    *,
    evidence: str | PathLike[str] | bool = True,
    hard: bool = False,
    bound: int | None = None,
) -> Builder:
    """What a file states. ``softcfn.read`` makes a model of it, and describes the options."""
    path = Path(path)
    kind = _format(path, READ, "read")
    if kind != ".uai" and not isinstance(evidence, bool):
        raise FormatError(f"evidence belongs to a .uai file, not to {path}")
    if hard and kind != ".cnf":
        raise FormatError(f"hard=True applies to a .cnf file, not to {path}")
    if bound is not None and not (kind in (".mps", ".lp") and isinstance(bound, Integral) and bound >= 0):
        raise FormatError(f"bound= is a whole number, at least 0, for an .mps or .lp file; got {bound!r} for {path}")
    by_kind: dict[str, list[Any]] = {".uai": [evidence], ".cnf": [hard], ".mps": [bound], ".lp": [bound]}
    source, options = load(path), by_kind.get(kind, [])
    try:
        return _imported(*_READERS[kind])(source, *options)
    except FormatError as error:
        if not error.line and not str(error).startswith(str(path)):  # about the file as a whole
            error.args = (f"{path}: {error}",)
        raise


def write(model: Problem, path: str | PathLike[str]) -> None:
    """Save a model as .wcsp, .cfn, .wcnf, .json, .mps or .lp. The file is replaced whole or not at all.

    The first four are compressed if the name ends in .gz, .xz or .bz2.
    """
    path = Path(path)
    kind, packing = _format(path, WRITTEN, "written"), extensions(path)[1]
    if kind in _WRITERS:
        write_whole(path, _imported(*_WRITERS[kind])(model, path.name.split(".")[0]), model.tape.variable_count)
    elif packing:
        raise FormatError(f"{path} cannot be written: a {kind} file is not compressed; leave out {packing}")
    else:
        from softcfn.compiler.network import compile_network
        from softcfn.engines.linear import linearize

        linearize(compile_network(model), for_export=True).program.write(path)


def _format(path: Path, known: tuple[str, ...], action: str) -> str:
    if (kind := extensions(path)[0]) not in known:
        raise FormatError(f"{path} cannot be {action}: its extension must be one of {', '.join(known)}")
    return kind


def _imported(module: str, function: str) -> Any:
    return getattr(importlib.import_module(f"softcfn.formats.{module}"), function)
