"""Progress bars, which appear on standard error once a stage has run for a while."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from typing import TypeVar

from softcfn._support.budget import checkpoint

Item = TypeVar("Item")
PATIENCE = 2.0  # seconds
_wanted: ContextVar[bool | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None) -> Iterator[None]:
    """True shows every stage, False none, and None the long ones on a terminal or in a notebook."""
    token = _wanted.set(progress)
    try:
        yield
    finally:
        _wanted.reset(token)


def in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")


def is_watched() -> bool:
    """Whether a person sees standard error as it is written: on a terminal or in a notebook."""
    return sys.stderr is not None and (sys.stderr.isatty() or in_notebook())


def is_foreground() -> bool:
    """Whether this is the main thread of the main process. Lines drawn by several workers would garble each other."""
    processes = sys.modules.get("multiprocessing")  # a worker process has imported it
    return threading.current_thread() is threading.main_thread() and not (processes and processes.parent_process())


def _with_checkpoints(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        checkpoint()
        yield item


def tracked(items: Iterable[Item], stage: str, total: int | None = None) -> Iterable[Item]:
    """The items of a long stage, under a bar. Each is preceded by a checkpoint of the current budget."""
    wanted, checked = _wanted.get(), _with_checkpoints(items)
    if not (is_watched() if wanted is None else wanted):
        return checked
    from tqdm import tqdm

    total = total or length_hint(items) or None
    return tqdm(checked, desc=stage, total=total, delay=0.0 if wanted else PATIENCE, leave=False)
