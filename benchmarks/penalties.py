"""What learned penalties gain on four language tasks, and how long learning takes."""

import functools
import importlib.util
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import softcfn as sc
from benchmarks.common import duration, options, print_table, timed
from examples import entities_relations, named_entities, pos_tagging
from examples.cora import gold_of, learn, training_models
from examples.corpora import cora
from examples.corpora.hmm import Tagged, held_out_scores
from examples.corpora.predicting import TIME_LIMIT, accuracy, predict

PARTS = ["speed", "cora", "pos", "relations", "entities"]
NEARLY_HARD = 1000.0  # breaks the fewest rules where they cannot all hold


class Predictions(NamedTuple):
    accuracy: float
    seconds: list[float]  # per citation
    unproven: int


def cora_predictions(train: Sequence[Tagged], test: Sequence[Tagged]) -> dict[str, Predictions]:
    hmm, gold = cora.train_hmm(train), gold_of(test)

    def models(penalty: float | None, once: str = "prefix") -> list[sc.Model]:
        return [cora.citation_model(words, hmm.scores(words), hmm.transitions, penalty, once) for words, _ in test]

    plain, soft = predict(models(None)), models(1.0)
    fit = functools.partial(sc.learn_penalties, training_models(train), gold_of(train), time_limit=TIME_LIMIT)
    settings = {
        "no rules": models(None),
        "hard rules": models(math.inf),
        f"penalties of {NEARLY_HARD:g}": sc.Penalties({rule.name: NEARLY_HARD for rule in soft[0].rules}).apply(soft),
        "unit penalties": soft,
        "learned (default)": fit().apply(soft),
        "learned by the perceptron": fit(method="perceptron").apply(soft),
        "learned by counting": fit(method="count").apply(soft),
        "learned, 0-1 measure": learn(train, "0-1").apply(models(1.0, "0-1")),
        "learned, ICN measure": learn(train, "learned").apply(models(1.0, "learned")),
    }

    def predictions(own: Sequence[sc.Model]) -> Predictions:
        found = [model.solve(time_limit=TIME_LIMIT) for model in own]
        answers = [solution if solution.feasible else other for solution, other in zip(found, plain, strict=True)]
        unproven = sum(solution.status not in ("optimal", "infeasible") for solution in found)
        return Predictions(accuracy(answers, gold, "field"), [solution.seconds for solution in found], unproven)

    return {name: predictions(own) for name, own in settings.items()}


def cora_table(citations: Sequence[Tagged], sizes: Sequence[int], splits: int) -> None:
    runs = [[cora_predictions(*cora.split(citations, size, seed)) for seed in range(splits)] for size in sizes]
    means = {name: np.array([np.mean([run[name].accuracy for run in own]) for own in runs]) for name in runs[0][0]}
    removed = {name: 1 - (1 - own) / (1 - means["no rules"]) for name, own in means.items()}
    rows = [[name, *map("{:.1%} ({:.0%})".format, means[name], removed[name])] for name in means]
    title = f"Cora: token accuracy (share of the HMM's errors removed), mean of {splits} splits"
    print_table(title, ["rules", *(f"{size} training citations" for size in sizes)], rows)
    rows = []
    for name in means:
        found = [run[name] for own in runs for run in own]
        seconds, unproven = np.concatenate([own.seconds for own in found]), sum(own.unproven for own in found)
        rows.append([name, duration(seconds.mean()), duration(seconds.max()), f"{unproven} of {len(seconds):,}"])
    print_table("Cora: the time to prove a prediction", ["rules", "mean", "slowest", "unproven"], rows)


def citation_rules(m: sc.Model, y: sc.Labels, **cues: Any) -> None:
    cora.add_rules(m, y, cues)


def speed_rows(citations: Sequence[Tagged], size: int) -> Iterator[list[str]]:
    train = cora.split(citations, size, 0)[0]
    scored, gold = held_out_scores(train, cora.train_hmm), [citation.tags for citation in train]
    models = [cora.citation_model(words, *own) for (words, _), own in zip(train, scored, strict=True)]
    items = [(scores, cora.cues(words)) for (words, _), (scores, _) in zip(train, scored, strict=True)]
    for copies in (1, 10):
        for method in ("max_margin", "perceptron", "count") if copies == 1 else ("max_margin",):
            tagger = sc.ConstrainedTagger(cora.FIELDS, citation_rules, transitions=scored[0][1], method=method)
            repeats = 3 if copies == 1 else 1
            ordinary = timed(
                functools.partial(sc.learn_penalties, models * copies, gold * copies, method=method), repeats
            )
            batched = timed(functools.partial(tagger.fit, items * copies, gold * copies), repeats)
            yield [f"{size * copies:,}", method, duration(ordinary[0]), duration(batched[0])]


def main(argv: Sequence[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--cache", type=Path, help="a folder in which to keep BERT's scores")
    arguments = parser.parse_args(argv)
    data, quick, most = arguments.data, arguments.quick, 20 if arguments.quick else None
    if "speed" in arguments.only:
        rows = speed_rows(cora.read_citations(data / "cora_citations"), 20 if quick else 300)
        print_table("Cora: learning time, warm", ["citations", "method", "learn_penalties", "ConstrainedTagger"], rows)
    if "cora" in arguments.only:
        cora_table(cora.read_citations(data / "cora_citations"), *(([20], 1) if quick else ([5, 20, 300], 5)))
    if "pos" in arguments.only:
        shares = pos_tagging.evaluate(data / "ud_english_ewt", most)[0]
        print_table("Parts of speech", ["rules", "accuracy"], [(name, f"{own:.2%}") for name, own in shares.items()])
    if "relations" in arguments.only:
        pairs = entities_relations.evaluate(data / "conll04", most)[0]
        cells = [(name, *map("{:.1%}".format, own)) for name, own in pairs.items()]
        print_table("Entities and relations", ["rules", "type accuracy", "relation F1"], cells)
    if "entities" in arguments.only and not importlib.util.find_spec("transformers"):
        print("\nNamed entities are skipped: they need `pip install torch transformers`.")
    elif "entities" in arguments.only:
        scores = named_entities.evaluate(data / "uner_english_ewt", arguments.cache, most)[0]
        print_table("Named entities", ["rules", "entity F1"], [(name, f"{own:.1%}") for name, own in scores.items()])


if __name__ == "__main__":
    main()
