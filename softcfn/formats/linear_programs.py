"""Reading .mps and .lp files with HiGHS: a variable for each column and a hard rule for each row, under their names."""

import math
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from highspy import _core as highs
from scipy import sparse

from softcfn.expressions import Expr, Kind
from softcfn.formats.implied_bounds import implied_bounds
from softcfn.formats.source import FormatError, Source, extensions
from softcfn.gates.kinds import EXACT, TRUE, Flags, Floats
from softcfn.model.builder import Builder
from softcfn.model.problem import Rule

WIDE = 10**6  # the range of a column without a bound, which leaves room for softening the rows that limit it
_HARMLESS = re.compile(  # warnings after which nothing is lost
    "fixed format parser|negative upper bound|inconsistent bounds|names? with spaces|coefficients are summed", re.I
)
_LAST_WORD = {".mps": b"ENDATA", ".lp": b"End"}


def read_linear_program(source: Source, bound: int | None) -> Builder:
    """``bound`` limits the size of the columns that the file leaves unbounded."""
    program = _parsed(source)
    names, entries = program.col_names_, program.a_matrix_
    shape = program.num_row_, program.num_col_
    matrix = sparse.csc_array((entries.value_, entries.index_, entries.start_), shape, dtype=float).tocsr()
    lower, upper, cost = (np.array(part) for part in (program.col_lower_, program.col_upper_, program.col_cost_))
    row_lower, row_upper = np.array(program.row_lower_), np.array(program.row_upper_)
    is_integer = np.array([kind == highs.HighsVarType.kInteger for kind in program.integrality_] or False)
    is_constant = (lower == upper) & (lower == np.round(lower))
    _refuse(names, ~(is_integer | is_constant), "continuous", "softcfn has only integer variables")
    lower, upper = np.ceil(lower), np.floor(upper)
    _refuse(names, lower > upper, "given bounds with no whole number between them", "correct the bounds")
    _refuse(names, np.isinf(cost), "given an infinite cost", "HiGHS reads 1e20 and more as infinite")
    maximizing = program.sense_ == highs.ObjSense.kMaximize
    if bound is None:
        least, most = implied_bounds(matrix, row_lower, row_upper, lower, upper, -cost if maximizing else cost)
        is_open = ~np.isfinite(least) | ~np.isfinite(most)
        _refuse(names, is_open, "unbounded", "add bounds to the file, or give one for all with bound= or --bound")
        wide = min(WIDE, _exact_range(matrix))
        least, most = np.minimum(least, -wide), np.maximum(most, wide)
    else:
        least, most = np.full(len(names), -bound), np.full(len(names), bound)
    lower = np.where(lower == -np.inf, np.minimum(least, upper), lower)
    upper = np.where(upper == np.inf, np.maximum(most, lower), upper)
    _refuse(names, np.maximum(-lower, upper) >= EXACT, "bounded beyond 2^53", "give tighter bounds")

    model = Builder()
    domains = zip(names, lower.astype(np.int64).tolist(), upper.astype(np.int64).tolist(), strict=True)
    columns = [model.ints((), least, most, name).wires for name, least, most in domains]
    x = Expr(model.tape, np.array(columns, np.int64), Kind.INTEGER)
    (model.maximize if maximizing else model.minimize)(x @ cost + program.offset_)
    holds = _rows(matrix @ x, row_lower, row_upper)
    model.rules += [
        Rule("hard", name, Expr(model.tape, wire, Kind.BOOLEAN), None, None, math.inf)
        for name, wire in zip(program.row_names_, holds, strict=True)
    ]
    return model


def _exact_range(matrix: Any) -> int:
    """How large the columns may be, for every row to stay below 2^53 once it is scaled to whole numbers."""
    decimals = next((count for count in range(16) if (matrix.data.round(count) == matrix.data).all()), 16)
    return int(EXACT / 2 / 10**decimals / abs(matrix).sum(axis=1).max(initial=1.0))


def _rows(activity: Expr, lower: Floats, upper: Floats) -> Any:
    """The wires of the rows' rules."""
    wires = np.full(len(lower), TRUE)
    is_equation, has_lower, has_upper = lower == upper, lower > -np.inf, upper < np.inf
    wires[is_equation] = (activity[is_equation] == lower[is_equation]).wires
    for rows, rule in (
        (has_lower & ~has_upper, lambda a, rows: a >= lower[rows]),
        (has_upper & ~has_lower, lambda a, rows: a <= upper[rows]),
        (has_lower & has_upper & ~is_equation, lambda a, rows: (a >= lower[rows]) & (a <= upper[rows])),
    ):
        wires[rows] = rule(activity[rows], rows).wires
    return wires


def _parsed(source: Source) -> Any:
    """HiGHS skips what it cannot place, with a warning, and reads a file without its end. Both are errors here."""
    kind, complaints, reader = extensions(source.path)[0], [], highs._Highs()
    source.text()  # raises unless names are UTF-8
    if not re.search(rb"(?im)(?:^|\s)" + _LAST_WORD[kind] + rb"\b", source.data[-(2**16) :]):
        raise source.error(len(source.data), f"the file ends without {_LAST_WORD[kind].decode()}; is it cut short?")

    def listen(_kind: object, message: str, found: Any, _reply: Any, _user: object) -> None:
        if found.log_type in (highs.HighsLogType.kWarning, highs.HighsLogType.kError) and not _HARMLESS.search(message):
            complaints.append(" ".join(message.split()[1:]))

    reader.setOptionValue("log_to_console", False)
    reader.setOptionValue("small_matrix_value", 1e-12)  # the least that it allows
    reader.setOptionValue("large_matrix_value", float(EXACT))
    reader.setCallback(listen, None)
    reader.startCallback(highs.cb.HighsCallbackType.kCallbackLogging)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "model" + kind)  # unpacked, and under the extension that HiGHS goes by
        copy.write_bytes(source.data)
        status = reader.readModel(str(copy))
    if complaints or status == highs.HighsStatus.kError:
        raise FormatError(f"HiGHS cannot read it whole: {'; '.join(complaints[:3]).replace(str(copy), 'the file')}")
    if reader.getHessianNumNz():
        raise FormatError("the objective is quadratic, and only linear programs are read")
    return reader.getLp()


def _refuse(names: list[str], columns: Flags, fault: str, advice: str) -> None:
    if count := int(np.count_nonzero(columns)):
        listed = ", ".join(repr(names[column]) for column in np.flatnonzero(columns)[:5])
        listed += f" and {count - 5} more" if count > 5 else ""
        raise FormatError(f"the column{'s' * (count > 1)} {listed} {'are' if count > 1 else 'is'} {fault}; {advice}")
