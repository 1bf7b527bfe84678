"""Choosing labelled spans that do not overlap, against HiGHS: semantic roles, and entities in CoNLL04.

The scores come from classifiers that are trained first. Every side starts from the same arrays and runs on one thread.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import softcfn as sc
from benchmarks import spans_peers
from benchmarks.common import duration, options, print_table, timed
from examples import semantic_roles
from examples.corpora import conll04, propositions
from examples.corpora.classifier import Classifier
from examples.corpora.hmm import shape

NONE = propositions.NONE
LONGEST_ENTITY = 8  # words
SOFT = 2.0  # about what examples.semantic_roles learns


class Task(NamedTuple):
    name: str
    build: Callable[..., None]
    peer: Callable[..., float]  # takes an instance's data and ``pruned``
    instances: list[dict[str, Any]]


def role_tasks(folder: Path, most: int | None) -> Iterator[Task]:
    classifier = propositions.train_classifier(propositions.read_propositions(folder, "dev")[:most])
    instances = propositions.instances(classifier, propositions.read_propositions(folder, "test")[:most])
    roles = classifier.labels
    for name, penalty in (("hard", math.inf), ("soft", SOFT)):
        penalties = dict.fromkeys(semantic_roles.RULES, penalty)
        build = functools.partial(semantic_roles.state_roles, roles=roles, penalties=penalties)
        peer = spans_peers.Roles(roles, roles.index(NONE), penalties)
        yield Task(f"Semantic roles, {name} rules", build, peer.best, instances)


def _spans(sentence: conll04.Sentence) -> list[tuple[int, int]]:
    count = len(sentence.words)
    return [
        (start, stop) for start in range(count) for stop in range(start + 1, min(start + LONGEST_ENTITY, count) + 1)
    ]


def _span_features(sentence: conll04.Sentence) -> list[list[str]]:
    """The words and shapes at both ends of each span, inside and outside, and the shapes that it holds."""
    words, rows = ["", *sentence.words, ""], []
    shapes = [shape(word) for word in words]
    for start, stop in _spans(sentence):
        ends = {"before": start, "first": start + 1, "last": stop, "after": stop + 1}
        features = [f"{end} {text}" for end, at in ends.items() for text in (words[at].lower(), f"shape {shapes[at]}")]
        rows.append([*features, f"size {stop - start}", f"shapes {sorted(set(shapes[start + 1 : stop + 1]))}"])
    return rows


def state_entities(m: sc.Model, scores: Any, starts: Any, lengths: Any, *, labels: list[str]) -> None:
    entity = m.labels(len(scores), labels, name="entity")
    m.maximize(entity.score(scores))
    m.hard(sc.no_overlap(starts, lengths, present=entity != NONE))


def entity_task(folder: Path, most: int | None) -> Task:
    train, test = (conll04.read_sentences(folder, part)[:most] for part in ("train", "test"))
    types = [dict(zip(sentence.spans, sentence.types, strict=True)) for sentence in train]
    gold = [own.get(span, NONE) for sentence, own in zip(train, types, strict=True) for span in _spans(sentence)]
    classifier, instances = Classifier([row for sentence in train for row in _span_features(sentence)], gold), []
    for sentence, scores in zip(test, classifier.scores([_span_features(own) for own in test]), strict=True):
        starts, stops = np.array(_spans(sentence)).T.copy()
        instances.append({"scores": scores, "starts": starts, "lengths": stops - starts})
    build = functools.partial(state_entities, labels=classifier.labels)
    peer = functools.partial(spans_peers.entities, none=classifier.labels.index(NONE))
    return Task("Entities in CoNLL04", build, peer, instances)


def _one_at_a_time(solve: Callable[..., Any], task: Task, repeats: int) -> tuple[float, float, Sequence[float]]:
    """The mean and the greatest time, and the objectives."""
    seconds, objectives = zip(
        *[timed(functools.partial(solve, **data), repeats) for data in task.instances], strict=True
    )
    return float(np.mean(seconds)), max(seconds), objectives


def rows(task: Task) -> Iterator[list[str]]:
    infer, count = sc.compile(task.build, n_jobs=1), len(task.instances)
    first, _ = timed(lambda: infer.solve_many(task.instances))
    batch, results = timed(lambda: infer.solve_many(task.instances), 3)
    name = f"{task.name} ({count:,})"
    yield [name, "softcfn, `solve_many`", duration(batch / count), "", ""]
    yield ["", "softcfn, first call, with tracing", duration(first / count), "", f"{first / batch:.1f}x"]
    for side, solve, repeats in (
        ("softcfn, `solve`", lambda **data: infer.solve(**data).objective, 2),
        ("HiGHS", functools.partial(task.peer, pruned=False), 1),
        ("HiGHS, without the columns that cannot gain", functools.partial(task.peer, pruned=True), 2),
    ):
        mean, slowest, objectives = _one_at_a_time(solve, task, repeats)
        np.testing.assert_allclose(objectives, results.objectives, atol=1e-6, err_msg=f"{task.name}: {side}")
        yield ["", side, duration(mean), duration(slowest), f"{mean * count / batch:.1f}x"]


def main(argv: Sequence[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    most = 200 if arguments.quick else None
    tasks = [*role_tasks(arguments.data / "up_english_ewt", most), entity_task(arguments.data / "conll04", most)]
    header = ["task (instances)", "tool", "mean", "slowest", "times `solve_many`"]
    print_table(
        "Spans: time per instance, with equal objectives", header, (row for task in tasks for row in rows(task))
    )


if __name__ == "__main__":
    main()
