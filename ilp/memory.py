"""How much memory a solver needs for a program."""

from typing import NamedTuple

MEMORY_LIMIT = 1.2e9
"""Bytes for a solver under a time limit. With Python and its libraries, the process then stays under 1.5 GB."""

# Bytes per column, row and entry for one search thread, fitted to the peaks on clauses, rosters and flows.
# CBC is taken to be like HiGHS.
_BYTES = {"cbc": (1000, 300, 230), "cpsat": (1500, 200, 100), "highs": (1000, 300, 230)}


class Size(NamedTuple):
    columns: float
    rows: float
    entries: float

    def memory(self, solver: str) -> float:
        """Roughly, the bytes that one search thread of `solver` takes."""
        per_column, per_row, per_entry = _BYTES[solver]
        return per_column * self.columns + per_row * self.rows + per_entry * self.entries
