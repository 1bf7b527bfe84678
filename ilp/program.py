"""A program: its matrix and its global constraints, and the ways to show and export it."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ilp import display, lp, mps, pulp_export
from ilp.constraints import Constraint
from ilp.files import atomic_write
from ilp.matrix import Floats, Matrix
from ilp.names import safe_names
from ilp.text import texts

_FORMATS = {".lp": lp.pieces, ".mps": mps.pieces}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Program(Matrix):
    """A `Matrix` whose solutions also keep `constraints`. A program that has any is for CP-SAT alone."""

    constraints: tuple[Constraint, ...] = ()

    def is_feasible(self, values: Floats) -> bool:
        return super().is_feasible(values) and all(constraint.holds(values) for constraint in self.constraints)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write an .mps or .lp file."""
        pieces = _FORMATS.get(Path(path).suffix.lower())
        if pieces is None:
            raise ValueError(f"a program is written as .mps or .lp, got {os.fspath(path)!r}")
        self._require_plain("an MPS or LP file")
        with atomic_write(path) as file:
            file.writelines(pieces(self, texts(safe_names(self.column_names()))))

    def to_pulp(self) -> Any:
        """The same program as a `pulp.LpProblem`."""
        self._require_plain("a PuLP problem")
        return pulp_export.problem(self, safe_names(self.column_names()))

    def _require_plain(self, target: str) -> None:
        if self.constraints:
            raise ValueError(f"{target} holds only rows, but the program has global constraints")
        if len(self.objectives) > 1:
            raise ValueError(f"{target} holds one objective, but there are {len(self.objectives)} (one per priority)")

    def __repr__(self) -> str:
        return f"<Program: {self.n_columns:,} columns, {self.n_rows:,} rows, {len(self.data):,} entries>"

    def __str__(self) -> str:
        kinds = Counter(type(constraint).__name__ for constraint in self.constraints)
        return display.describe(self) + "".join(f"\nand {count:,} {kind}" for kind, count in kinds.items())
