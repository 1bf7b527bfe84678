"""Decoding a batch: the kernel on all cores, then ordinary models for the instances that it left."""

import functools
import math
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from softcfn._support.errors import EngineError
from softcfn.engines.base import Status
from softcfn.engines.exact.attempt import work_limit
from softcfn.engines.exact.layout import HARD, INFEASIBLE, SOLVED, UNFINISHED
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.kernel import EMISSION, LOSS, NOT_A_SCORE, TRANSITION, add_up_scores, decode_range
from softcfn.inference.decoder.pool import FIRST_NAMED_GROUP, OWN_OBJECTIVE, Plans
from softcfn.inference.decoder.result import Decoded
from softcfn.inference.decoder.rules import NAME, instance_model, stating
from softcfn.inference.decoder.scoring import Scoring, declared_totals, not_a_score

_LEAST_CHUNK, _LARGEST_CHUNK = 30_000, 3_000_000  # in gates and scores
_CHUNKS_PER_THREAD = 8
_WORK_BEFORE_PRICING = 3e6  # then an ordinary model is faster, as it prices its counts by multipliers


@functools.cache
def _cores() -> int:
    from ilp.cores import usable_cores

    return usable_cores()


@functools.lru_cache(maxsize=4)
def _executor(threads: int, _process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(threads, "softcfn-decoder")


def _in_chunks(work: Callable[[int, int], None], count: int, size: int, n_jobs: int | None) -> None:
    """Call ``work(first, last)`` on ranges that cover ``count`` instances of this size in all."""
    if size < 2 * _LEAST_CHUNK:
        return work(0, count)
    cores = _cores()
    threads = cores if n_jobs is None else n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)
    chunks = min(count, max(size // _LARGEST_CHUNK, min(size // _LEAST_CHUNK, threads * _CHUNKS_PER_THREAD)))
    ranges = iter([(count * chunk // chunks, count * (chunk + 1) // chunks) for chunk in range(chunks)])

    def drain() -> None:
        for first, last in ranges:
            work(first, last)

    helpers = [_executor(threads - 1, os.getpid()).submit(drain) for _ in range(threads - 1)]
    try:
        drain()
    finally:
        list(ranges)  # after Ctrl-C, the other threads find nothing more to do
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return None


def _data_matrix(batch: Batch) -> Floats:
    """A row of all data for each token."""
    tokens = len(batch.scores)
    columns = [
        (values.repeat(batch.lengths) if name in batch.scalars else values).reshape(tokens, -1)
        for name, values in batch.data.items()
    ]
    return np.concatenate(columns, 1, dtype=np.float64) if columns else np.empty((tokens, 0))


def _as_model(
    plans: Plans,
    batch: Batch,
    scoring: Scoring,
    label_set: LabelSet,
    instance: int,
    codes: Ints,
    given: bool,
    time_limit: float | None,
) -> tuple[bool, tuple[bool, float, dict[str, float]] | None]:
    """Solve or evaluate one instance.

    Returns whether that is proven; and whether it is feasible with its ``declared_totals``, or None without labels.
    """
    tokens, labels = batch.tokens(instance), label_set.labels
    length = int(batch.lengths[instance])
    try:
        rules = instance_model(plans.state, labels, length, batch.data_of(instance))
    except IndexError:
        if length:
            raise
        rules = instance_model(stating(None, ()), labels, 0, {})  # rules about y[0] say nothing of an empty sequence
    y = rules.variable(NAME).array
    m = scoring.completed(rules, batch.scores[tokens], scoring.gold[tokens])
    if given and len(m.variables) == 1:
        solution = m.evaluate({NAME: label_set.array[codes[tokens]]})
    else:
        if given:
            m.hard(y.codes == codes[tokens])  # type: ignore[attr-defined]
        solution = m.solve(time_limit=None if given else time_limit)
    if solution.interrupted:
        raise KeyboardInterrupt
    is_proven = given or solution.status in (Status.OPTIMAL, Status.INFEASIBLE)
    if solution.assignment is None or not (given or solution.feasible):
        return is_proven, None
    codes[tokens] = solution[y.codes]  # type: ignore[attr-defined]
    return is_proven, (solution.feasible, *declared_totals(rules, solution))


def run(
    plans: Plans,
    batch: Batch,
    scoring: Scoring,
    label_set: LabelSet,
    given: Ints | None,
    n_jobs: int | None,
    time_limit: float | None,
) -> Decoded:
    """Decode the batch, or evaluate the ``given`` codes."""
    count, names, weights = len(batch), plans.names, scoring.weights
    codes = np.full(len(batch.scores), -1) if given is None else given
    statuses, totals = np.full(count, UNFINISHED), np.zeros((count, FIRST_NAMED_GROUP + len(names)))
    if plans.arrays and len(codes) and (given is None or not plans.has_own_variables):
        factors = [1.0 if (weight := weights.get(name, 1.0)) == math.inf else weight for name in names]
        scales = np.array([*[1.0] * FIRST_NAMED_GROUP, *factors])
        order = (-batch.lengths).argsort()  # a plan stays in the processor's cache, and the longest work starts first
        inputs = order, plans.rows, batch.offsets, batch.scores, _data_matrix(batch), scoring.gold
        terms = scoring.transitions, scoring.losses, scales, scoring.emission_scale, scoring.transition_scale
        limit = min(
            work_limit(math.inf if time_limit is None else time_limit),
            _WORK_BEFORE_PRICING if plans.has_counts else math.inf,
        )
        limit = limit if given is None else 0.0
        arguments = plans.arrays, plans.places, plans.largest, inputs, terms, (statuses, codes, totals), limit
        size = batch.scores.size + len(codes) * plans.gates_per_token
        _in_chunks(functools.partial(decode_range, *arguments), count, size, n_jobs)
        totals[:, : plans.constants.shape[1]] += plans.constants[plans.rows]
    elif not (batch.scores < np.inf).all():
        statuses[:] = NOT_A_SCORE
    by_name = defaultdict(lambda: np.zeros(count), zip(names, totals.T[FIRST_NAMED_GROUP:], strict=True))
    fallbacks, proven = 0, np.ones(count, bool)
    if np.count_nonzero(statuses):
        if (statuses == NOT_A_SCORE).any():
            instance = int(np.searchsorted(batch.offsets, np.argmin((batch.scores < np.inf).all(1)), "right")) - 1
            raise not_a_score(batch.scores[batch.tokens(instance)], f"the scores of instance {instance}")
        for instance in np.flatnonzero(statuses == UNFINISHED).tolist():
            fallbacks += 1
            proven[instance], result = _as_model(
                plans, batch, scoring, label_set, instance, codes, given is not None, time_limit
            )
            statuses[instance], totals[instance] = INFEASIBLE if result is None else SOLVED, 0.0
            if result is not None:
                totals[instance, HARD], totals[instance, OWN_OBJECTIVE] = not result[0], result[1]
                for name, total in result[2].items():
                    by_name[name][instance] = total
        for column in by_name.values():
            column[statuses != SOLVED] = np.nan
    if given is None and np.count_nonzero(totals[:, HARD]):
        raise EngineError("the search gave labels that break a hard rule")

    sums = np.empty((count, 3))
    add_up_scores(batch.offsets, batch.scores, scoring.transitions, scoring.losses, scoring.gold, codes, statuses, sums)
    emission, transition = sums[:, EMISSION], sums[:, TRANSITION]
    feasible = (emission + transition > -np.inf) & (totals[:, HARD] == 0)
    with np.errstate(invalid="ignore"):
        objectives = scoring.emission_scale * emission + scoring.transition_scale * transition + sums[:, LOSS]
    objectives -= totals[:, OWN_OBJECTIVE]
    for name, column in by_name.items():
        if (weight := weights.get(name, 1.0)) < math.inf:
            objectives -= weight * column
    objectives[~feasible] = -np.inf
    return Decoded(
        label_set.array,
        codes,
        batch.offsets,
        batch.mask,
        feasible,
        objectives,
        emission,
        transition,
        dict(by_name),
        fallbacks,
        proven,
    )
