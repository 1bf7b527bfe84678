"""The ``softcfn`` command. Nothing slow is imported until the options have been read."""

import contextlib
import importlib
import io
import os
import sys
from collections.abc import Sequence

from softcfn._support.errors import EngineError, ModelError
from softcfn.cli.exit_codes import Exit
from softcfn.cli.options import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _run(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _complain("interrupted", Exit.INTERRUPTED)
    except OSError as error:
        _drop_unwritten_output()
        if isinstance(error, BrokenPipeError):
            return Exit.BROKEN_PIPE
        return _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error), Exit.MISTAKE)
    except MemoryError:
        return _complain("out of memory", Exit.FAILURE)
    return code


def _run(argv: Sequence[str] | None) -> int:
    try:
        options = parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    from ilp import RangeError, SolverError

    try:
        return importlib.import_module(f"softcfn.cli.{options.command}").run(options)
    except (ModelError, RangeError) as error:
        return _complain(str(error), Exit.MISTAKE)
    except (EngineError, SolverError) as error:
        return _complain(str(error), Exit.FAILURE)


def _drop_unwritten_output() -> None:
    """Python flushes again as it exits, and would print a second error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _complain(message: str, code: Exit) -> Exit:
    from softcfn._support.reports import printable

    with contextlib.suppress(OSError):
        print(f"softcfn: {printable(message)}", file=sys.stderr)
    return code
