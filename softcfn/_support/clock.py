"""The clock of time limits. It stands still while kernels are compiled or loaded."""

import threading
import time

_THREAD = threading.local()


class _Pauses:
    """Counts the seconds during which some thread holds or awaits the compiler's lock."""

    def __init__(self) -> None:
        self.depths: dict[int, int] = {}  # by thread
        self.state: tuple[float, float | None] = 0.0, None  # the seconds so far, and when the current pause began
        self.lock = threading.RLock()

    def seconds(self) -> float:
        seconds, since = self.state
        return seconds if since is None else seconds + time.monotonic() - since

    def set_depth(self, depth: int) -> None:
        with self.lock:
            self.depths[threading.get_ident()] = depth
            self.depths = {thread: held for thread, held in self.depths.items() if held > 0}
            self.state = self.seconds(), time.monotonic() if self.depths else None


_PAUSES = _Pauses()


def pause() -> None:
    if not hasattr(_THREAD, "is_aside"):
        _PAUSES.set_depth(_PAUSES.depths.get(threading.get_ident(), 0) + 1)


def resume() -> None:
    _PAUSES.set_depth(_PAUSES.depths.get(threading.get_ident(), 0) - 1)


def compiling_seconds() -> float:
    """How long the clock has stood still."""
    if _PAUSES.depths:  # this thread is not compiling, though Ctrl-C may have kept Numba from saying so
        _PAUSES.set_depth(0)
    return _PAUSES.seconds()


def now() -> float:
    return time.monotonic() - compiling_seconds()


def compile_aside() -> None:
    """Let the clock run while this thread compiles, as the solve that it helps goes on meanwhile."""
    _THREAD.is_aside = True
