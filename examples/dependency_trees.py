"""Labelled dependency parsing: classifiers score each arc alone, and rules make the arcs a sensible tree.

PATH is a folder with a *dev.conllu and a *test.conllu file, as in UD English EWT (Stanford UD English team, CC BY-SA
4.0). The classifiers learn from three quarters of the first, and the penalties from the rest.
"""

import argparse
import math
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

import softcfn as sc
from examples.corpora.arcs import ArcScorer
from examples.corpora.files import run
from examples.corpora.treebank import read_trees

# A rule's name, and the relations of which a word should head at most one.
AT_MOST_ONE = {
    "one subject per verb": ["nsubj", "csubj"],
    "one object per verb": ["obj"],
    "one copula per predicate": ["cop"],
    "one determiner per noun": ["det"],
    "one preposition per noun": ["case"],
}


def state_tree(m: sc.Model, scores: Any, *, relations: list[str], penalties: Mapping[str, float]) -> None:
    """One sentence, with ``scores`` by word, head and relation. An infinite penalty makes its rule hard."""
    n = len(scores)
    head, relation = m.labels(n, range(n + 1), name="head"), m.labels(n, relations, name="relation")
    m.maximize(sc.joint_score(scores, head, relation))
    m.hard(sc.tree(head), name="a tree")
    is_head = head[:, None] == np.arange(1, n + 1)  # by dependent and head
    for name, penalty in penalties.items():
        counts = relation.isin([label for label in AT_MOST_ONE[name] if label in relations])
        m.soft((is_head & counts[:, None]).sum(0) <= 1, penalty, name=name)


def tree_parser(relations: list[str], penalties: Mapping[str, float]) -> sc.Compiled:
    return sc.compile(partial(state_tree, relations=relations, penalties=dict(penalties)))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH")
    parser.add_argument("--sentences", type=int, help="parse only the first of the test file")
    options = parser.parse_args(argv)
    dev, test = read_trees(options.path, "dev"), read_trees(options.path, "test")[: options.sentences]
    cut = math.ceil(0.75 * len(dev))
    scorer = ArcScorer(dev[:cut])
    relations, unit = scorer.relations, tree_parser(scorer.relations, dict.fromkeys(AT_MOST_ONE, 1.0))
    held_out = [sentence for sentence in dev[cut:] if set(sentence.relations) <= set(relations)]
    learned = sc.learn_penalties(
        [unit.model(scores=scorer.scores(sentence)) for sentence in held_out],
        [{"head": sentence.heads, "relation": sentence.relations} for sentence in held_out],
    )

    data = [{"scores": scorer.scores(sentence)} for sentence in test]

    def report(setting: str, found: list[Any], note: str = "") -> None:
        heads, labels = map(np.concatenate, zip(*found, strict=True))
        attached = heads == np.concatenate([sentence.heads for sentence in test])
        labelled = attached & (labels == np.concatenate([sentence.relations for sentence in test]))
        print(f"  {setting:18} {attached.mean():8.2%} {labelled.mean():15.2%}  {note}".rstrip())

    print(f"{len(test):6,} sentences        heads  with relations")
    best = [divmod(own["scores"].reshape(len(own["scores"]), -1).argmax(1), len(relations)) for own in data]
    report("no rules", [(heads, np.array(relations)[codes]) for heads, codes in best])
    hard = dict.fromkeys(AT_MOST_ONE, math.inf)
    for setting, penalties in (("a tree", {}), ("hard rules", hard), ("learned penalties", learned)):
        start = time.perf_counter()
        found = [(tree["head"], tree["relation"]) for tree in tree_parser(relations, penalties).solve_many(data)]
        report(setting, found, f"in {time.perf_counter() - start:.2f} s")
    print(f"\n{learned}")


if __name__ == "__main__":
    run(main)
