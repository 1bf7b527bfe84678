"""Exact decoding of citations, sentences and relations, against hand-written models for other tools."""

import functools
import importlib.util
import inspect
import multiprocessing
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import softcfn as sc
from benchmarks import decoding_peers as peers
from benchmarks.common import duration, options, print_table, timed
from examples.corpora import conll04, cora, ewt, uner
from examples.corpora.hmm import Hmm

PENALTY = 2.0
_PATIENCE = 5  # seconds for a peer's first three instances
_FLAT_LIMIT = 2.0  # seconds, at which a plain solver is stopped and counted as done
_TOLERANCE = 1e-4  # some peers round their costs


class Task(NamedTuple):
    name: str
    instances: list[tuple[Any, ...]]  # the arguments of the functions below, but for the penalty
    model: Callable[..., sc.Model]
    program: Callable[..., peers.Program]
    toulbar2: Callable[..., list[int]]
    build: Callable[..., None]  # for sc.compile
    decoder: Callable[[], sc.Decoder] | None = None


def _sequence_task(name: str, corpus: Any, labels: list[str], hmm: Hmm, test: Sequence[Any], *peer_models: Any) -> Task:
    def build(m: sc.Model, scores: np.ndarray, transitions: np.ndarray, cue: Any, penalty: float) -> None:
        y = m.labels(len(scores), labels)
        m.maximize(y.score(scores) + y.transition_score(transitions))
        corpus.add_rules(m, y, cue, penalty)

    def model(*data: Any) -> sc.Model:
        build(m := sc.Model(), *data)
        return m

    def decoder() -> sc.Decoder:
        return sc.Decoder(labels, lambda m, y, **cue: corpus.add_rules(m, y, cue, PENALTY))

    instances = [(hmm.scores(own.words), hmm.transitions, corpus.cues(own.words)) for own in test]
    return Task(name, instances, model, *peer_models, build, decoder)


def tasks(data: Path) -> Iterator[Task]:
    citations = cora.read_citations(data / "cora_citations")
    hmm = cora.train_hmm(citations[::2])
    yield _sequence_task(
        "Cora", cora, cora.FIELDS, hmm, citations[1::2], peers.citation_program, peers.citation_with_toulbar2
    )
    train, test = (ewt.read_sentences(data / "ud_english_ewt", part) for part in ("dev", "test"))
    hmm = ewt.train_hmm(train)
    yield _sequence_task(
        "Part of speech", ewt, ewt.TAGS, hmm, test, peers.sentence_program, peers.sentence_with_toulbar2
    )
    classifiers = conll04.Classifiers(conll04.read_sentences(data / "conll04", "train"))
    instances = [classifiers.scores(own) for own in conll04.read_sentences(data / "conll04", "test")]
    yield Task(
        "CoNLL04",
        instances,
        conll04.joint_model,
        peers.joint_program,
        peers.joint_with_toulbar2,
        conll04.state_sentence,
    )


def _each(work: Callable[..., Any], instances: Sequence[tuple[Any, ...]]) -> tuple[np.ndarray, list[Any]]:
    """The seconds and the result of each instance, after one call to warm up."""
    work(*instances[0], PENALTY)
    seconds, results = zip(*(timed(functools.partial(work, *own, PENALTY)) for own in instances), strict=True)
    return np.array(seconds), list(results)


def _is_hopeless(work: Callable[..., Any], instances: Sequence[tuple[Any, ...]]) -> bool:
    """Tried in a process of its own, as toulbar2 cannot be stopped otherwise."""
    trial = multiprocessing.Process(target=_each, args=(work, instances[:3]))
    trial.start()
    trial.join(_PATIENCE)
    hopeless = trial.is_alive()
    trial.kill()
    return hopeless


def _objective(m: sc.Model, codes: list[int]) -> float:
    labels = {name: own.array.label_set.array[codes[own.cells]] for name, own in m.variables.items()}
    return m.evaluate(labels).objective


def _check(found: Any, expected: Any, who: str) -> None:
    if not np.allclose(found, expected, rtol=0, atol=_TOLERANCE):
        raise AssertionError(f"{who} and softcfn differ by {np.abs(np.subtract(found, expected)).max()}")


def _decode(decoder: sc.Decoder, instances: Sequence[tuple[Any, ...]]) -> Any:
    scores, transitions, cues = zip(*instances, strict=True)
    result = decoder.decode(
        scores, transitions=transitions[0], data={name: [own[name] for own in cues] for name in cues[0]}
    )
    list(result)
    return result


def _solve_many(infer: sc.Compiled, instances: Sequence[dict[str, Any]]) -> sc.Solutions:
    results = infer.solve_many(instances)
    for solution in results:
        dict(solution)  # the peers read their labels too
    return results


def against_peers(task: Task, count: int) -> Iterator[list[str]]:
    """Everyone solves the same ``count`` instances, but the two peers that are far behind take a tenth of them."""
    instances = task.instances[:: max(1, len(task.instances) // count)][:count]
    ours, objectives = _each(lambda *own: task.model(*own).solve().objective, instances)
    contenders = {
        name: lambda *own, solve=solve: solve(task.program(*own)) for name, solve in peers.LINEAR_SOLVERS.items()
    }
    times = {}
    if _is_hopeless(task.toulbar2, instances):
        yield ["pytoulbar2", "3", f"over {duration(_PATIENCE / 4)}", "", ""]
    else:
        contenders["pytoulbar2"] = task.toulbar2
    for name, solve in contenders.items():
        step = 10 if name in ("CPMpy", "PuLP with CBC") else 1
        times[name], answers = _each(solve, instances[::step])
        models = [task.model(*own, PENALTY) for own in instances[::step]]
        _check(list(map(_objective, models, answers)), objectives[::step], name)
    fastest = min(seconds.mean() for seconds in times.values() if len(seconds) == len(ours))
    for name, seconds in {**times, "softcfn, a model per instance": ours}.items():
        yield [
            name,
            str(len(seconds)),
            duration(seconds.mean()),
            duration(np.quantile(seconds, 0.99)),
            f"{fastest / seconds.mean():.3g}",
        ]
    names = list(inspect.signature(task.build).parameters)[1:]
    named = [dict(zip(names, (*instance, PENALTY), strict=True)) for instance in instances]
    clients = [("sc.compile", functools.partial(sc.compile, task.build), _solve_many, named)]
    clients += [("Decoder", task.decoder, _decode, instances)] if task.decoder else []
    for name, make, solve, batch in clients:
        solve(make(), batch[:1])  # loads the kernels
        client = make()
        first, result = timed(functools.partial(solve, client, batch))
        _check(result.objectives, objectives, name)
        later = timed(functools.partial(solve, client, batch), 10)[0]
        alone = np.array([timed(functools.partial(solve, client, [instance]))[0] for instance in batch])
        for how, mean, tail in (
            ("first batch, which traces", first / len(batch), ""),
            ("later batches", later / len(batch), ""),
            ("a call per instance", alone.mean(), duration(np.quantile(alone, 0.99))),
        ):
            yield [f"softcfn {name}, {how}", str(len(batch)), duration(mean), tail, f"{fastest / mean:.3g}"]


def flat_scores(task: Task, count: int) -> list[str]:
    """Scores so flat and random that they say little about which rules will bind."""
    rng = np.random.default_rng(0)
    instances = [
        tuple(rng.random(part.shape) if isinstance(part, np.ndarray) else part for part in own)
        for own in task.instances[:: len(task.instances) // count][:count]
    ]

    def solved(solver: str, limit: float | None, *own: Any) -> sc.Solution:
        return task.model(*own).solve(solver, time_limit=limit)

    times, results = {}, {}
    for solver in ("auto", "cbc", "cpsat", "highs"):
        limit = None if solver == "auto" else _FLAT_LIMIT
        times[solver], results[solver] = _each(functools.partial(solved, solver, limit), instances)
        pairs = zip(results[solver], results["auto"], strict=True)
        proven = [(own.objective, ours.objective) for own, ours in pairs if own.status == "optimal"]
        _check(*np.reshape(proven, (-1, 2)).T, solver)
    means = [seconds.mean() for seconds in times.values()]
    by_solver = sum("integer program" in own.route for own in results["auto"])
    return [task.name, *map(duration, means), f"{means[0] / min(means[1:]):.3g}", f"{by_solver} of {count}"]


def spans(data: Path) -> Iterator[list[str]]:
    """BIO decoding from the same padded tensors. pytorch-crf has -10000 for the moves that BIO forbids."""
    import torch
    from torchcrf import CRF

    train, test = (
        [own for document in uner.read_part(data / "uner_english_ewt", part) for own in document]
        for part in ("dev", "test")
    )
    hmm = Hmm(train, uner.TAGS)
    torch.set_num_threads(1)  # its operations are too small to gain from more
    inside = np.array([tag[0] == "I" for tag in uner.TAGS])
    forbidden = inside & np.array([[before[1:] != tag[1:] for tag in uner.TAGS] for before in uner.TAGS])
    crf = CRF(len(uner.TAGS), batch_first=True).requires_grad_(False)
    crf.transitions[:] = torch.tensor(np.where(forbidden, -1e4, hmm.transitions))
    crf.start_transitions[:], crf.end_transitions[:] = torch.tensor(-1e4 * inside), 0
    decoder = sc.Decoder(uner.TAGS, sc.bio, transitions=hmm.transitions)
    scores = [torch.tensor(hmm.scores(own.words), dtype=torch.float32) for own in test]
    for size in (32, 256, len(scores)):
        batches = []
        for first in range(0, len(scores), size):
            padded = torch.nn.utils.rnn.pad_sequence(scores[first : first + size], batch_first=True)
            lengths = torch.tensor([len(own) for own in scores[first : first + size]])
            batches.append((padded, torch.arange(padded.shape[1]) < lengths[:, None]))
        theirs, paths = timed(lambda batches=batches: [crf.decode(*batch) for batch in batches], 3)
        ours = timed(lambda batches=batches: [list(decoder.decode(*batch)) for batch in batches], 10)[0]
        for (padded, mask), own in zip(batches, paths, strict=True):
            _check(
                decoder.evaluate(padded, own, mask).objectives, decoder.decode(padded, mask).objectives, "pytorch-crf"
            )
        yield [str(size), duration(theirs / len(scores)), duration(ours / len(scores)), f"{theirs / ours:.3g}"]


def streaming(task: Task, counts: Sequence[int]) -> Iterator[list[str]]:
    decoder, instances = task.decoder(), task.instances
    _decode(decoder, instances)

    def consume(count: int) -> int:
        source = ((scores.copy(), cue) for i in range(count) for scores, _, cue in [instances[i % len(instances)]])
        return sum(1 for _ in decoder.stream(source, transitions=instances[0][1]))

    for count in counts:
        seconds = timed(functools.partial(consume, count))[0]
        tracemalloc.start()
        consume(count)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"{count:,}", duration(seconds), f"{peak / 2**20:.1f} MB"]


_FIRST_CALLS = {
    "a model": "m = sc.Model(); y = m.labels(2, ['O', 'B-X']); m.maximize(y.score(scores)); m.solve()",
    "a decoder": "sc.Decoder(['O', 'B-X'], sc.bio).decode([scores])",
}


def first_calls() -> Iterator[list[str]]:
    for name, code in _FIRST_CALLS.items():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", f"import softcfn as sc; scores = [[0.5, 1], [1, 0]]; {code}"], check=True)
        yield [name, duration(time.perf_counter() - start)]


def main(argv: Sequence[str] | None = None) -> None:
    parser = options(__doc__)
    parts = ["peers", "flat", "spans", "stream", "first"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="the tables to print")
    arguments = parser.parse_args(argv)
    quick, only = arguments.quick, arguments.only
    every_task = list(tasks(arguments.data))
    for task in every_task if "peers" in only else ():
        header = ["Tool", "Instances", "Mean", "99th percentile", "Speed over the fastest peer"]
        print_table(
            f"{task.name}: building and solving one instance", header, against_peers(task, 40 if quick else 250)
        )
    if "flat" in only:
        header = ["Task", "auto", "cbc", "cpsat", "highs", "auto over the best", "Left to a solver"]
        print_table("Flat random scores", header, (flat_scores(task, 3 if quick else 12) for task in every_task))
    if "spans" in only and importlib.util.find_spec("torchcrf"):
        print_table("BIO tags, per sentence", ["Batch", "pytorch-crf", "softcfn", "Ratio"], spans(arguments.data))
    if "stream" in only:
        counts = (2_000, 5_000) if quick else (10_000, 100_000)
        print_table("Streaming sentences", ["Sentences", "Time", "Peak memory"], streaming(every_task[1], counts))
    if "first" in only:
        print_table("A new process, from its start to its first answer", ["Through", "Time"], first_calls())


if __name__ == "__main__":
    main()
