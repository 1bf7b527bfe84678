"""Find entity types and relations jointly, from two classifiers that know nothing of each other.

PATH is a folder with CoNLL04's *train.json, *dev.json and *test.json. The classifiers learn from the first and the
penalties from the second. The rules are in examples/corpora/conll04.py.
"""

import argparse
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import softcfn as sc
from examples.corpora import conll04
from examples.corpora.files import run
from examples.corpora.predicting import accuracy, f1, predict


def gold_of(sentences: Iterable[conll04.Sentence]) -> list[dict[str, list[str]]]:
    return [{"type": sentence.types, "relation": sentence.relations} for sentence in sentences]


def facts(assignments: Iterable[Mapping[str, Any]]) -> set[tuple[Any, ...]]:
    """Each relation with its place and its arguments' types, all of which must be right for it to count."""
    return {
        (number, head, tail, relation, values["type"][head], values["type"][tail])
        for number, values in enumerate(assignments)
        for head, tail, relation in zip(*conll04.pairs(len(values["type"])), values["relation"], strict=True)
        if relation != "None"
    }


def evaluate(path: str, most: int | None = None) -> tuple[dict[str, tuple[float, float]], sc.RuleReport]:
    """Type accuracy and relation F1 on the test file for each way of using the rules, and a report on the rules."""
    train, dev, test = (conll04.read_sentences(path, part) for part in ("train", "dev", "test"))
    classifiers, dev, test = conll04.Classifiers(train), dev[:most], test[:most]
    penalties = sc.learn_penalties(
        [conll04.joint_model(*classifiers.scores(sentence)) for sentence in dev], gold_of(dev)
    )
    scores, gold = [classifiers.scores(sentence) for sentence in test], gold_of(test)

    def models(penalty: float | None) -> list[sc.Model]:
        return [conll04.joint_model(types, relations, penalty) for types, relations in scores]

    soft = models(1.0)
    predictions = {
        "no rules": predict(models(None)),
        "hard rules": predict(models(math.inf)),
        "unit penalties": predict(soft),
        "learned penalties": predict(penalties.apply(soft)),
    }
    results = {
        key: (accuracy(found, gold, "type"), f1(facts(found), facts(gold))) for key, found in predictions.items()
    }
    return results, sc.rule_report(soft, gold, penalties)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    results, report = evaluate(parser.parse_args(argv).path)
    print("On the test file      type accuracy  relation F1")
    for setting, (types, relations) in results.items():
        print(f"  {setting:18} {types:14.1%} {relations:12.1%}")
    print(f"\n{report}")


if __name__ == "__main__":
    run(main)
