"""Semantic role labelling: a classifier scores each candidate argument alone, and rules make the roles fit together.

PATH is a folder with a *dev.conllu and a *test.conllu file of Universal Propositions. The classifier learns from three
quarters of the first, and the penalties from the rest. The classifier sees the corpus's own trees and predicates.
"""

import argparse
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import softcfn as sc
from examples.corpora.files import run
from examples.corpora.predicting import f1
from examples.corpora.propositions import NONE, instances, read_propositions, train_classifier

CORE = ["ARG0", "ARG1", "ARG2", "ARG3", "ARG4", "ARG5"]
ONCE, REFERENCE, CONTINUATION = RULES = ["each core role once", "R- needs its base", "C- needs its base"]


def state_roles(
    m: sc.Model, scores: Any, starts: Any, lengths: Any, *, roles: list[str], penalties: Mapping[str, float]
) -> None:
    """One predicate. Each candidate span has a row of ``scores``. An infinite penalty makes its rule hard."""
    role = m.labels(len(scores), roles, name="role")
    m.maximize(role.score(scores))
    m.hard(sc.no_overlap(starts, lengths, present=role != NONE), name="no overlap")
    for name in roles:
        if name in CORE:
            m.soft((role == name).sum() <= 1, penalties[ONCE], name=ONCE)
        elif name[:2] in ("R-", "C-") and name[2:] in roles:
            rule = REFERENCE if name[0] == "R" else CONTINUATION
            m.soft((role == name).any().implies((role == name[2:]).any()), penalties[rule], name=rule)


def labeller(roles: list[str], penalties: Mapping[str, float]) -> sc.Compiled:
    return sc.compile(partial(state_roles, roles=roles, penalties=dict.fromkeys(RULES, 1.0) | dict(penalties)))


def arguments(labellings: Iterable[Sequence[str]]) -> set[tuple[int, int, str]]:
    return {(n, place, role) for n, roles in enumerate(labellings) for place, role in enumerate(roles) if role != NONE}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    path = parser.parse_args(argv).path
    dev, test = read_propositions(path, "dev"), read_propositions(path, "test")
    cut = math.ceil(0.75 * len(dev))
    classifier = train_classifier(dev[:cut])
    roles, unit = classifier.labels, labeller(classifier.labels, {})
    held_out = [proposition for proposition in dev[cut:] if set(proposition.roles) <= set(roles)]
    models = [unit.model(**data) for data in instances(classifier, held_out)]
    learned = sc.learn_penalties(models, [proposition.roles for proposition in held_out])

    data, gold = instances(classifier, test), [proposition.roles for proposition in test]

    def report(setting: str, found: list[Any], note: str = "") -> None:
        exact = np.mean([list(labelling) == right for labelling, right in zip(found, gold, strict=True)])
        print(f"  {setting:18} {f1(arguments(found), arguments(gold)):10.2%} {exact:10.2%}  {note}".rstrip())

    print(f"{len(test):6,} predicates    argument F1  all right")
    report("no rules", [np.array(roles)[instance["scores"].argmax(1)] for instance in data])
    for setting, penalties in (("hard rules", dict.fromkeys(RULES, math.inf)), ("learned penalties", learned)):
        start = time.perf_counter()
        found = [solution["role"] for solution in labeller(roles, penalties).solve_many(data)]
        report(setting, found, f"in {time.perf_counter() - start:.2f} s")
    print(f"\n{learned}")


if __name__ == "__main__":
    run(main)
