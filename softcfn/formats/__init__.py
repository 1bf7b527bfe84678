"""Reading and writing models, in the format that a file's extension names."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from softcfn.formats.source import FormatError, extensions, load

if TYPE_CHECKING:
    from softcfn.model import Model

__all__ = ["READ", "WRITTEN", "FormatError", "read", "write"]

READ = (".wcsp", ".cfn", ".uai", ".cnf", ".wcnf", ".json")
WRITTEN = (".wcsp", ".cfn", ".wcnf", ".json", ".mps", ".lp")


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
    if kind == ".cfn":
        from softcfn.formats.cfn import read_cfn

        return read_cfn(source)
    if kind == ".uai":
        from softcfn.formats.uai import evidence_beside, read_uai

        return read_uai(source, evidence_beside(path) if evidence is True else Path(evidence) if evidence else None)
    from softcfn.formats.dimacs import read_dimacs

    return read_dimacs(source, kind == ".wcnf", hard)


def write(model: Model, path: str | PathLike[str]) -> None:
    """Save a model as .wcsp, .cfn, .wcnf, .json, .mps or .lp. The file is replaced whole or not at all."""
    path = Path(path)
    _format(path, (".mps", ".lp"), "written")
    model.program().write(path)


def _format(path: Path, known: tuple[str, ...], action: str) -> str:
    if (kind := extensions(path)[0]) not in known:
        raise FormatError(f"{path} cannot be {action}: its extension must be one of {', '.join(known)}")
    return kind
