"""What one call may spend: its time, and the signal that ends it early."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from numbers import Real

from softcfn._support.clock import now
from softcfn._support.errors import ModelError


class OutOfBudget(Exception):
    """Unwinds a phase that has nothing to give when the budget ends. The public call catches it."""


class Budget:
    """A deadline and a stop signal. A phase gets a ``share`` of its caller's budget, and ends when either does."""

    def __init__(self, time_limit: float | None = None, stop: threading.Event | None = None) -> None:
        if time_limit is not None and not (isinstance(time_limit, float | Real) and time_limit >= 0):
            raise ModelError(f"time_limit must be a number of seconds, at least 0, not {time_limit!r}")
        self.started = now()
        self.deadline = self.started + (math.inf if time_limit is None else float(time_limit))
        self._signals: tuple[Callable[[], object], ...] = () if stop is None else (stop.is_set,)

    @property
    def is_timed(self) -> bool:
        return self.deadline < math.inf

    @property
    def is_stoppable(self) -> bool:
        return bool(self._signals)

    def elapsed(self) -> float:
        """Seconds since the public call began, for a share too."""
        return now() - self.started

    def remaining(self) -> float:
        """Seconds left; infinite without a time limit."""
        return max(0.0, self.deadline - now()) if self.is_timed else math.inf

    def is_stopped(self) -> bool:
        for signal in self._signals:  # noqa: SIM110 (a generator would cost more than the signals)
            if signal():
                return True
        return False

    def is_over(self) -> bool:
        return (self.deadline < math.inf and now() >= self.deadline) or self.is_stopped()

    def check(self) -> None:
        if self.is_over():
            raise OutOfBudget

    def share(
        self, fraction: float = 1.0, *, seconds: float = math.inf, until: Callable[[], object] | None = None
    ) -> Budget:
        """A budget of this fraction of the time left, at most ``seconds``, which also ends once ``until()`` holds."""
        part = object.__new__(Budget)
        part.started, part._signals = self.started, self._signals if until is None else (*self._signals, until)
        part.deadline = min(self.deadline, now() + min(fraction * self.remaining() if fraction else 0.0, seconds))
        return part

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Make this the thread's ``current`` budget, for code that is not handed one, such as a rule's definition."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


UNLIMITED = Budget()
_CURRENT: ContextVar[Budget] = ContextVar("budget", default=UNLIMITED)
current = _CURRENT.get


def checkpoint() -> None:
    """Raise ``OutOfBudget`` if the current budget has ended."""
    current().check()
