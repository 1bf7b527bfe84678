"""Progress bars, which appear on standard error once a stage has run for a while."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

Item = TypeVar("Item")
_PATIENCE = 2.0  # seconds
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)
_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    """True shows every stage, False none, and None the long ones on a terminal."""
    token = _wanted.set(progress)
    try:
        yield
    finally:
        _wanted.reset(token)


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Call ``check`` before each tracked item. It ends the work by raising."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def _checked(items: Iterable[Item], check: Callable[[], None]) -> Iterator[Item]:
    for item in items:
        check()
        yield item


def tracked(items: Iterable[Item], stage: str, total: int | None = None) -> Iterable[Item]:
    wanted = _wanted.get()
    if check := _check.get():
        items, total = _checked(items, check), total or length_hint(items) or None
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=stage, total=total, delay=0.0 if wanted else _PATIENCE, leave=False)
