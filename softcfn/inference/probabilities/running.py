"""Summing over a batch: templates on all cores, and then slower routes for the instances that they left."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from softcfn._support import budget
from softcfn._support.errors import ModelError
from softcfn.engines.sums import elimination
from softcfn.engines.sums.batch import HEADER_SIZE, Sums, sum_range
from softcfn.engines.sums.layout import PENDING, SUMMED
from softcfn.engines.sums.template import SumTemplate
from softcfn.engines.sums.tuning import MASK, MOST_ENTRIES, MOST_KEPT_BYTES, MOST_WORK, TAMED_MASK, WORK_PER_SECOND
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.threads import in_chunks

_NO_HEADER, _NO_CODES = bytes(8 * HEADER_SIZE), np.zeros(0, np.int64)
_SIZE_PER_NANOSECOND = 0.2  # in the measure of ``in_chunks``, which then gives a thread at least 150 microseconds
_OVERRUN = 0.2  # seconds past a time limit, by which a sum that is begun may be expected to end
_SLOWDOWN = 3  # of a sum whose chart outgrows the caches, against the time that its template expects
# By template: its factors for elimination, or itself with a long trellis. Each was slow to make.
_ROUTES: weakref.WeakKeyDictionary[SumTemplate, Any] = weakref.WeakKeyDictionary()
_ROUTES_LOCK = threading.Lock()


def sum_template(structure: Any) -> SumTemplate:
    """The template of a compiled model's ``Structure``."""
    return SumTemplate(structure.compiled)


@contextlib.contextmanager
def limited(time_limit: float | None, stop: threading.Event | None) -> Iterator[None]:
    """A sum has no partial answer, so the end of its budget is an error."""
    try:
        with budget.Budget(time_limit, stop).applied():
            yield
    except budget.OutOfBudget:
        raise TimeoutError("the sum over all assignments was stopped, or ran out of time") from None


class Request(NamedTuple):
    """What is asked beside the marginals; see ``Sums``."""

    given: Ints = _NO_CODES
    observed: Ints = _NO_CODES
    samples: int = 0
    seed: int | None = None

    def with_samples(self, count: int, seed: int | None) -> "Request":
        if not (isinstance(count, Integral) and count >= 0):
            raise ModelError(f"the number of samples must be a whole number, at least 0, not {count!r}")
        if not (seed is None or (isinstance(seed, Integral) and seed >= 0)):
            raise ModelError(f"the seed must be None or a whole number, at least 0, not {seed!r}")
        return self._replace(samples=int(count), seed=seed)

    def sums(
        self,
        marginal_offsets: Ints,
        code_offsets: Ints,
        gradient_offsets: Ints,
        gradient_starts: Ints,
        groups: int,
        first_group: int = 0,
    ) -> Sums:
        """Room for the answers, all pending."""
        count, samples, seeds = len(code_offsets) - 1, _NO_CODES, _NO_CODES
        if self.samples:
            if (size := self.samples * int(code_offsets[-1])) > 16 * MOST_ENTRIES:
                raise ModelError(f"{self.samples:,} samples would hold {size:,} values; draw them in parts")
            samples, seeds = np.full(size, -1), np.random.default_rng(self.seed).integers(2**63, size=count)
        statuses = np.empty(count, np.int64)
        statuses.fill(PENDING)
        answers = statuses, np.empty(count), marginal_offsets, np.zeros(marginal_offsets[-1])
        gradient = gradient_offsets, np.zeros(gradient_offsets[-1]), gradient_starts, np.zeros((count, groups))
        return Sums(*answers, code_offsets, self.given, samples, seeds, *gradient, first_group, self.observed)


class Summation:
    """Fills in ``sums`` for instances whose source j begins at ``starts[instance, j]`` in the data."""

    def __init__(self, data: Floats, starts: Ints, scales: Floats, sums: Sums, n_jobs: int | None = None) -> None:
        self._data, self._starts, self._scales, self._sums, self._n_jobs = data, starts, scales, sums, n_jobs
        self.eliminated: set[int] = set()  # the instances that took that route

    def run(self, members: Sequence[Ints], templates: Sequence[SumTemplate | None]) -> list[tuple[int, int]]:
        """Sum for the instances ``members[row]`` on ``templates[row]``. Raises ``IntractableError`` if out of reach.

        Returns the row and the number of each instance that has no template, or data that its template cannot take.
        """
        order, rows = self._in_kernel(members, templates)
        statuses, logs = self._sums.statuses, self._sums.log_partitions
        if not np.count_nonzero(statuses) and not np.count_nonzero(np.abs(logs) >= MASK):
            return []
        left = []
        for row, instance in zip(rows.tolist(), order.tolist(), strict=True):
            if (template := templates[row]) is not None and statuses[instance] == PENDING:
                self._slowly(template, instance)
            if template is None or statuses[instance] != SUMMED:
                left.append((row, instance))
            elif MASK <= abs(logs[instance]) < np.inf and not len(self._sums.observed):
                self._with_tamed_masks(template, instance)
        return left

    def _in_kernel(self, members: Sequence[Ints], templates: Sequence[SumTemplate | None]) -> tuple[Ints, Ints]:
        """Returns the instances, and the row of each."""
        if not members:
            return _NO_CODES, _NO_CODES
        counts = [len(part) for part in members]
        order, rows = np.concatenate(members), np.arange(len(counts)).repeat(counts)
        joined = bytearray().join([(template and template.header) or _NO_HEADER for template in templates])
        headers = np.frombuffer(joined, np.int64).reshape(len(counts), -1)
        instances = order, rows, headers, self._data, self._starts
        size = sum([count * template.size for count, template in zip(counts, templates, strict=True) if template])
        if (allowed := budget.current()).is_timed:  # one instance's sum cannot be interrupted
            longest = max(template.size if template else 0 for template in templates)
            if _SLOWDOWN * longest > 1e9 * (allowed.remaining() + _OVERRUN):
                raise budget.OutOfBudget
        run = functools.partial(sum_range, instances, tuple(self._sums), self._scales)
        in_chunks(run, len(order), int(size * _SIZE_PER_NANOSECOND), self._n_jobs, templates)
        budget.checkpoint()
        return order, rows

    def _slowly(self, template: SumTemplate, instance: int) -> None:
        """One instance of a template without a trellis: by one for its own data, by elimination, or by a long one."""
        if template.refusal is not None:
            raise template.error()
        arguments = self._data, self._starts[instance], self._scales
        if template.wide_terms_read_data:
            template = template.specialised(*arguments)
            if template.is_entangled:  # its own model writes the base out, or names the rule at fault
                return
        route, overflow = template if template.has_trellis else _ROUTES.get(template), None
        if not isinstance(route, SumTemplate):
            try:
                reads_data = template.circuit.gates["integer"][template.inputs["gate"]].any()
                factors = route or elimination.Factors(template.specialised(*arguments) if reads_data else template)
                factors.sum(*arguments, self._sums, instance)
                self.eliminated.add(instance)
                _keep(template, None if reads_data else factors)
                return
            except elimination.TooWideError as error:
                overflow = error.args[0] if error.args else None
            limit = min(MOST_WORK, WORK_PER_SECOND * budget.current().remaining())
            if not (route := template.extended(limit)).has_trellis:
                raise route.error(overflow or route.overflow) if limit == MOST_WORK else budget.OutOfBudget
            _keep(template, route)
        self._in_kernel([np.array([instance])], [route])

    def _with_tamed_masks(self, template: SumTemplate, instance: int) -> None:
        """Sum again for an instance that cannot avoid a huge cost, which has rounded the other costs away."""
        numbers = np.abs(np.concatenate([self._data, self._scales, template.huge_numbers()]))
        if not len(huge := numbers[(numbers >= MASK) & (numbers < np.inf)]):
            return
        factor, sums = TAMED_MASK / huge.min(), self._sums
        data, scales = (np.where(np.abs(part) >= MASK, factor * part, part) for part in (self._data, self._scales))
        log_partition, totals = sums.log_partitions[instance], sums.totals[instance].copy()
        sums.gradient[sums.gradient_offsets[instance] : sums.gradient_offsets[instance + 1]] = sums.totals[instance] = 0
        sums.marginals[sums.marginal_offsets[instance] : sums.marginal_offsets[instance + 1]] = 0
        again, template = Summation(data, self._starts, scales, sums), template.tamed(factor)
        sums.statuses[instance] = PENDING
        again._in_kernel([np.array([instance])], [template])
        if sums.statuses[instance] == PENDING:
            again._slowly(template, instance)
        sums.log_partitions[instance] = log_partition
        np.copyto(sums.totals[instance], totals, where=np.abs(totals) >= TAMED_MASK)


def _keep(template: SumTemplate, route: Any) -> None:
    with _ROUTES_LOCK:
        if route is not None and template not in _ROUTES:
            if route.nbytes + sum(kept.nbytes for kept in _ROUTES.values()) > MOST_KEPT_BYTES:
                _ROUTES.clear()
            _ROUTES[template] = route
