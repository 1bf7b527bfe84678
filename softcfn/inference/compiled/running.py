"""Running the exact engine over many instances, on several threads."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral

import numpy as np

from softcfn._support import budget
from softcfn._support.errors import ModelError
from softcfn.engines.exact.batch import NO_HEADER, Answers, Template, solve_range
from softcfn.engines.exact.layout import UNFINISHED
from softcfn.engines.exact.tuning import CHUNKS_PER_THREAD, LEAST_CHUNK
from softcfn.gates.kinds import Floats, Ints

_FIRST = np.zeros(1, np.int64)


def checked_jobs(n_jobs: int | None) -> int | None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise ModelError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
    return n_jobs


def new_answers(offsets: Ints, groups: int, codes: Ints | None = None) -> Answers:
    """Room for the answers of instances whose variables begin at ``offsets``, all unfinished."""
    count = len(offsets) - 1
    statuses = np.empty(count, np.int64)
    statuses.fill(UNFINISHED)
    codes = np.empty(offsets[-1], np.int64) if codes is None else codes
    return Answers(statuses, np.zeros(count, bool), offsets, codes, np.zeros((count, groups)))


@functools.cache
def _cores() -> int:
    from ilp.cores import usable_cores

    return usable_cores()


@functools.lru_cache(maxsize=4)
def _executor(threads: int, _process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(threads, "softcfn-batch")


def solve_one(template: Template, data: Floats, starts: Ints, scales: Floats, limit: float) -> Answers:
    """As ``solve_batch`` for one instance, at a third of its fixed cost."""
    answers = new_answers(np.array([0, template.variable_count]), len(scales))
    header = np.frombuffer(bytearray(template.header), np.int64)[None]
    solve_range((_FIRST, _FIRST, header, data, starts), tuple(answers), scales, limit, 0, 1)
    return answers


def solve_batch(
    members: Sequence[Ints],
    templates: Sequence[Template | None],
    data: Floats,
    starts: Ints,
    answers: Answers,
    scales: Floats,
    limit: float,
    n_jobs: int | None,
) -> list[tuple[int, int]]:
    """Solve the instances ``members[row]`` on ``templates[row]``, until the current budget ends.

    Each gets ``limit`` work; with 0, its codes are evaluated. Returns the row and the number of each that is left.
    """
    if not members:
        return []
    counts = [len(part) for part in members]
    order, rows = np.concatenate(members), np.arange(len(counts)).repeat(counts)
    headers = bytearray().join([NO_HEADER if template is None else template.header for template in templates])
    instances = order, rows, np.frombuffer(headers, np.int64).reshape(len(counts), -1), data, starts
    arguments = instances, tuple(answers), scales, float(limit)
    size = sum([count * template.size for count, template in zip(counts, templates, strict=True) if template])
    in_chunks(functools.partial(solve_range, *arguments), len(order), size, n_jobs, templates)
    if not np.count_nonzero(answers.statuses):
        return []
    left = answers.statuses[order] >= UNFINISHED
    return list(zip(rows[left].tolist(), order[left].tolist(), strict=True))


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
