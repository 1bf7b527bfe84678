"""Progress bars, which appear on standard error once a stage has run for a while."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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


def tracked(items: Iterable[Item], stage: str) -> Iterable[Item]:
    if check := _check.get():
        items = _checked(items, check)
    if _wanted.get() is False:
        return items
    from tqdm import tqdm

    delay, disable = (0.0, False) if _wanted.get() else (_PATIENCE, None)  # None: not into a pipe or a file
    return tqdm(items, desc=stage, delay=delay, disable=disable, leave=False)
