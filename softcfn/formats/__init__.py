"""Reading and writing models, in the format that a file's extension names."""

from __future__ import annotations

import importlib
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from softcfn.formats.source import FormatError, extensions, load, packed

if TYPE_CHECKING:
    from softcfn.inference.model import Model

__all__ = ["READ", "WRITTEN", "FormatError", "read", "write"]

READ = (".wcsp", ".cfn", ".uai", ".cnf", ".wcnf", ".json")
_WRITERS = {
    ".wcsp": ("toulbar2_writers", "wcsp_text"),
    ".cfn": ("toulbar2_writers", "cfn_text"),
    ".wcnf": ("dimacs_writer", "wcnf_text"),
    ".json": ("json_writer", "json_text"),
}
WRITTEN = (*_WRITERS, ".mps", ".lp")


def read(path: str | PathLike[str], *, evidence: str | PathLike[str] | bool = True, hard: bool = False) -> Model:
    """The model in a .wcsp, .cfn, .uai, .cnf, .wcnf or .json file, which may also end in .gz, .xz or .bz2.

    ``evidence`` is the evidence file of a .uai network: by default NAME.uai.evid if it exists, and none for False.
    ``hard`` makes every clause of a .cnf file hard; by default each costs 1, as in MaxSAT.
    """
    path = Path(path)
    kind = _format(path, READ, "read")
    if kind != ".uai" and not isinstance(evidence, bool):
        raise FormatError(f"evidence belongs to a .uai file, not to {path}")
    if hard and kind != ".cnf":
        raise FormatError(f"hard=True applies to a .cnf file, not to {path}")
    source = load(path)
    if kind == ".wcsp":
        from softcfn.formats.wcsp import read_wcsp

        return read_wcsp(source)
    if kind == ".json":
        from softcfn.formats.json_reader import read_json

        return read_json(source)
    if kind == ".cfn":
        from softcfn.formats.cfn import read_cfn

        return read_cfn(source)
    if kind == ".uai":
        from softcfn.formats.uai import evidence_beside, read_uai

        return read_uai(source, evidence_beside(path) if evidence is True else Path(evidence) if evidence else None)
    from softcfn.formats.dimacs import read_dimacs

    return read_dimacs(source, kind == ".wcnf", hard)


def write(model: Model, path: str | PathLike[str]) -> None:
    """Save a model as .wcsp, .cfn, .wcnf, .json, .mps or .lp. The file is replaced whole or not at all.

    The first four are compressed if the name ends in .gz, .xz or .bz2.
    """
    path = Path(path)
    kind, packing = _format(path, WRITTEN, "written"), extensions(path)[1]
    if kind in (".mps", ".lp"):
        if packing:
            raise FormatError(f"{path} cannot be written: a {kind} file is not compressed; leave out {packing}")
        return model.program().write(path)
    from ilp.files import atomic_write

    module, function = _WRITERS[kind]
    pieces = getattr(importlib.import_module(f"softcfn.formats.{module}"), function)(model, path.name.split(".")[0])
    with atomic_write(path) as plain, packed(plain, packing) as file:
        file.writelines(map(str.encode, pieces))


def _format(path: Path, known: tuple[str, ...], action: str) -> str:
    if (kind := extensions(path)[0]) not in known:
        raise FormatError(f"{path} cannot be {action}: its extension must be one of {', '.join(known)}")
    return kind
