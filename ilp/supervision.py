"""Running a search so that a time limit, a stop event and Ctrl-C all end it promptly."""

from __future__ import annotations

import threading
import time

from ilp.search import Result, Search

_POLL = 0.02  # seconds between looks at the stop event
_GRACE = 0.35  # seconds that a solver gets to hand over its best solution


def supervise(search: Search, stop: threading.Event | None) -> Result:
    """Python delivers Ctrl-C only between bytecodes of the main thread, so the solver runs in another thread.

    A solver that does not answer within the grace period is left behind: a process is killed, and a thread ends when
    it next looks at its limits. Python waits for that thread on exit, as a solver that outlives it aborts the process.
    """
    done = threading.Event()

    def work() -> None:
        try:
            search.run()
        except BaseException as error:
            search.error = error
        finally:
            done.set()

    interrupted = False
    try:
        try:
            if stop and stop.is_set():
                search.interrupt()
            threading.Thread(target=work, name="ilp", daemon=False).start()
            while not (done.wait(_POLL) or search.halted() or (stop and stop.is_set())):
                pass
        except KeyboardInterrupt:
            interrupted = True
        patience = time.monotonic() + _GRACE
        while not done.is_set() and time.monotonic() < patience:
            search.interrupt()
            done.wait(_POLL)
    finally:
        error = search.error
        search.interrupt()
        search.close()
    if isinstance(error, KeyboardInterrupt):
        interrupted = True
    elif error:
        raise error
    return search.result(interrupted)
