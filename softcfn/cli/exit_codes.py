"""What the command tells its caller."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILURE = 1
    MISTAKE = 2
    INFEASIBLE = 3
    UNKNOWN = 4
    INTERRUPTED = 130
    BROKEN_PIPE = 141


HELP = """exit codes:
  0    done; for a solve, a solution was found
  1    a solver failed, or memory ran out
  2    a mistake in the options or in a file
  3    the hard rules conflict
  4    no solution was found, and none was ruled out
  130  interrupted
  141  the output was closed"""


def of_status(status: str, interrupted: bool) -> Exit:
    if interrupted:
        return Exit.INTERRUPTED
    return {"infeasible": Exit.INFEASIBLE, "unknown": Exit.UNKNOWN}.get(status, Exit.DONE)
