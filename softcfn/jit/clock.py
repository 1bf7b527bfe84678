"""How long this process has spent compiling."""

import sys
import threading
import time

from numba.core import event

_THREAD = threading.local()


class _CompilerClock(event.Listener):
    """Adds up the time spent compiling, and tells a terminal why it has to wait."""

    def __init__(self) -> None:
        self.seconds, self.depth, self.since, self.announced = 0.0, 0, 0.0, False

    def on_start(self, happening: event.Event) -> None:
        if not self.depth:
            self.since = time.monotonic()
        self.depth += not hasattr(_THREAD, "is_aside")
        ours = happening.data["dispatcher"].__module__.startswith("softcfn.")
        if ours and not self.announced and sys.stderr is not None and sys.stderr.isatty():
            self.announced = True
            print("softcfn: compiling kernels, once per installation", file=sys.stderr)

    def on_end(self, happening: event.Event) -> None:
        if not hasattr(_THREAD, "is_aside"):
            self.depth -= 1
            self.seconds += 0.0 if self.depth else time.monotonic() - self.since


_CLOCK = _CompilerClock()
event.register("numba:compile", _CLOCK)


def compiling_seconds() -> float:
    """Time limits leave these seconds out, so that a first solve is a whole one."""
    return _CLOCK.seconds + (time.monotonic() - _CLOCK.since if _CLOCK.depth else 0.0)


def compile_aside() -> None:
    """Leave this thread off the clock, as the solve that it helps goes on while it compiles."""
    _THREAD.is_aside = True
