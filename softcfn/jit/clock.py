"""How long this process has spent compiling kernels, loading them, or waiting for either."""

import sys
import threading
import time

from numba.core import event

_THREAD = threading.local()


class _Clock(event.Listener):
    """Runs while some thread holds or awaits the compiler's lock."""

    def __init__(self) -> None:
        self.depths: dict[int, int] = {}  # by thread
        self.state: tuple[float, float | None] = 0.0, None  # the seconds so far, and since when it has been running
        self.lock = threading.RLock()

    def reading(self) -> float:
        seconds, since = self.state
        return seconds if since is None else seconds + time.monotonic() - since

    def set_depth(self, depth: int) -> None:
        with self.lock:
            self.depths[threading.get_ident()] = depth
            self.depths = {thread: own for thread, own in self.depths.items() if own > 0}
            self.state = self.reading(), time.monotonic() if self.depths else None

    def on_start(self, _: event.Event) -> None:
        if not hasattr(_THREAD, "is_aside"):
            self.set_depth(self.depths.get(threading.get_ident(), 0) + 1)

    def on_end(self, _: event.Event) -> None:
        self.set_depth(self.depths.get(threading.get_ident(), 0) - 1)


class _Announcer(event.Listener):
    """Tells a terminal, once, why it has to wait."""

    has_spoken = False

    def on_start(self, happening: event.Event) -> None:
        ours = happening.data["dispatcher"].__module__.startswith("softcfn.")
        if ours and not self.has_spoken and sys.stderr is not None and sys.stderr.isatty():
            self.has_spoken = True
            print("softcfn: compiling kernels, once per installation", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


_CLOCK = _Clock()
event.register("numba:compiler_lock", _CLOCK)
event.register("numba:compile", _Announcer())


def compiling_seconds() -> float:
    """Time limits leave these seconds out, so that a first solve is a whole one."""
    if _CLOCK.depths:  # this thread is not compiling, though Ctrl-C may have kept Numba from saying so
        _CLOCK.set_depth(0)
    return _CLOCK.reading()


def compile_aside() -> None:
    """Leave this thread off the clock, as the solve that it helps goes on while it compiles."""
    _THREAD.is_aside = True
