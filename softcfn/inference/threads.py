"""Sharing the instances of a batch among threads."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from softcfn._support import budget
from softcfn.engines.exact.tuning import CHUNKS_PER_THREAD, LEAST_CHUNK


@functools.cache
def _cores() -> int:
    from ilp.cores import usable_cores

    return usable_cores()


@functools.lru_cache(maxsize=4)
def _executor(threads: int, _process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(threads, "softcfn-batch")


def in_chunks(run: Callable[[int, int], int], count: int, size: int, n_jobs: int | None, kept: object) -> None:
    """Cover ``range(count)`` by calls of ``run(first, last)``, which returns where it stopped, until the budget ends.

    ``size`` measures all the work. ``kept`` owns the arrays that the calls find by their addresses.
    """
    chunks = min(count, size // LEAST_CHUNK)
    threads = 1 if chunks < 2 else _cores() if n_jobs is None else n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs
    chunks = min(chunks, threads * CHUNKS_PER_THREAD) if threads > 1 else 1
    pending = iter([(count * chunk // chunks, count * (chunk + 1) // chunks) for chunk in range(chunks)])
    allowed, is_abandoned = budget.current(), False

    def drain() -> None:
        for first, last in pending:
            while first < last and not is_abandoned and not allowed.is_over():
                first = run(first, last)

    helpers = [_executor(threads - 1, os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:  # after Ctrl-C what is kept must outlive the threads that read it
        is_abandoned = True
        for helper in helpers:
            helper.add_done_callback(lambda _, kept=kept: None)  # type: ignore[misc]
