"""Running templates over many instances, on several threads."""

import functools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.engines.exact.batch import Answers, solve_range
from softcfn.engines.exact.layout import SOLVED, UNFINISHED
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.threads import in_chunks

Template = Any  # of the exact or the structured engine
_FIRST, _UNFINISHED = np.zeros(1, np.int64), np.array([UNFINISHED])


def checked_jobs(n_jobs: int | None) -> int | None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise ModelError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}")
    return n_jobs


def new_answers(offsets: Ints, groups: int, codes: Ints | None = None) -> Answers:
    """Room for the answers of instances whose variables begin at ``offsets``, all unfinished."""
    count = len(offsets) - 1
    statuses = np.empty(count, np.int64)
    statuses.fill(UNFINISHED)
    codes = np.zeros(offsets[-1], np.int64) if codes is None else codes
    return Answers(statuses, np.zeros(count, bool), offsets, codes, np.zeros((count, groups)))


def _kernel_of(template: Template) -> Any:
    """The exact engine's, unless the template brings its own."""
    return getattr(template, "solve_range", solve_range)


class Runner:
    """Solves one instance at a time, with all prepared that is the same for a template's instances."""

    def __init__(self, template: Template, sizes: list[int]) -> None:
        """``sizes`` has the count of numbers in each datum."""
        self.starts, self._offsets = np.cumsum([[0, *sizes]], 1), np.array([0, template.variable_count])
        self._template, self._kernel = template, _kernel_of(template)  # its header points into the template
        self._header = np.frombuffer(bytearray(template.header), np.int64)[None]

    def solve(self, data: Floats, scales: Floats, limit: float) -> tuple[Ints, Floats, bool] | None:
        """The codes, the totals and whether there was a search; None unless the instance is solved."""
        statuses, searched, totals = _UNFINISHED.copy(), np.zeros(1, bool), np.zeros((1, len(scales)))
        codes = np.empty(self._template.variable_count, np.int64)
        results = statuses, searched, self._offsets, codes, totals
        self._kernel((_FIRST, _FIRST, self._header, data, self.starts), results, scales, limit, 0, 1)
        return (codes, totals, searched.item()) if statuses.item() == SOLVED else None


def in_order(members: Sequence[Ints]) -> tuple[Ints, Ints]:
    """All the members, and the row of each."""
    return np.concatenate(members), np.arange(len(members)).repeat(list(map(len, members)))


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
    for kind in set(map(type, templates)) - {type(None)}:
        rows = [row for row, template in enumerate(templates) if type(template) is kind]
        own = [members[row] for row in rows], [templates[row] for row in rows]
        _run(*own, (data, starts), (tuple(answers), scales, float(limit)), n_jobs)
    if not members or not np.count_nonzero(answers.statuses):
        return []
    order, owners = in_order(members)
    left = answers.statuses[order] >= UNFINISHED
    return list(zip(owners[left].tolist(), order[left].tolist(), strict=True))


def _run(members: list[Ints], templates: list[Any], inputs: Any, settings: Any, n_jobs: int | None) -> None:
    """Solve the instances of one kind of template."""
    order, rows = in_order(members)
    headers = bytearray().join([template.header for template in templates])
    instances = order, rows, np.frombuffer(headers, np.int64).reshape(len(members), -1), *inputs
    size = sum([len(part) * template.size for part, template in zip(members, templates, strict=True)])
    solve = functools.partial(_kernel_of(templates[0]), instances, *settings)
    in_chunks(solve, len(order), size, n_jobs, templates)
