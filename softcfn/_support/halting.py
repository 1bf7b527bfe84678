"""Running a long kernel so that the budget, or Ctrl-C, can end it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from softcfn._support.budget import Budget

Result = TypeVar("Result")
NEVER_HALTED = np.zeros(1, np.int64)
_POLL_SECONDS = 0.01


def supervised(run: Callable[[Any], Result], budget: Budget) -> Result:
    """Call ``run(halt)`` in a thread. It must return soon after ``halt[0]`` is set."""
    halt = np.zeros(1, np.int64)
    with ThreadPoolExecutor(1, "softcfn-kernel") as executor:
        try:
            running = executor.submit(run, halt)
            while wait([running], _POLL_SECONDS).not_done:
                halt[0] = budget.is_over()
        finally:
            halt[0] = 1
    return running.result()
