"""Progress bars, which appear on standard error once a stage has run for a while."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from softcfn._support.budget import checkpoint

Item = TypeVar("Item")
_PATIENCE = 2.0  # seconds
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    """True shows every stage, False none, and None the long ones on a terminal."""
    token = _wanted.set(progress)
    try:
        yield
    finally:
        _wanted.reset(token)


def _with_checkpoints(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        checkpoint()
        yield item


def tracked(items: Iterable[Item], stage: str, total: int | None = None) -> Iterable[Item]:
    """The items of a long stage, under a bar. Each is preceded by a checkpoint of the current budget."""
    wanted, checked = _wanted.get(), _with_checkpoints(items)
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        return checked
    from tqdm import tqdm

    total = total or length_hint(items) or None
    return tqdm(checked, desc=stage, total=total, delay=0.0 if wanted else _PATIENCE, leave=False)
