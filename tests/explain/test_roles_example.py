import itertools
import math
import re

import numpy as np
import pytest

from examples import semantic_roles
from examples.corpora.files import CorpusError
from examples.corpora.propositions import read_propositions

SENTENCE = """1 The the DET DT _ 2 det _ _ _ _ _
2 dog dog NOUN NN _ 6 nsubj _ _ _ ARG0 ARG0
3 that that PRON WDT _ 4 nsubj _ _ _ R-ARG0 _
4 barks bark VERB VBZ _ 2 acl:relcl _ _ bark.01 V _
5 never never ADV RB _ 6 advmod _ _ _ _ ARGM-NEG
6 bites bite VERB VBZ _ 0 root _ _ bite.01 _ V
7 . . PUNCT . _ 6 punct _ _ _ _ _

""".replace(" ", "\t")
UNMARKED = "1\tHello\thello\tINTJ\tUH\t_\t0\troot\t_\t_\t\t\n\n"


def test_spans_are_subtrees_unless_they_cover_the_predicate(tmp_path):
    (tmp_path / "dev.conllu").write_text(UNMARKED + SENTENCE)
    found = [
        [(role, start, length) for role, start, length in zip(p.roles, p.starts, p.lengths, strict=True) if role != "_"]
        for p in read_propositions(tmp_path, "dev")
    ]
    assert found == [[("ARG0", 1, 1), ("R-ARG0", 2, 1)], [("ARG0", 0, 4), ("ARGM-NEG", 4, 1)]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (UNMARKED, "marks no predicate"),
        (SENTENCE.replace("\tARGM-NEG", ""), "line 5: expected a column of roles for each of 2"),
        (SENTENCE.replace("2\tdet", "9\tdet"), "line 1: the head must be a number from 0 to 7"),
        (SENTENCE.replace("0\troot", "5\troot"), "the heads form a cycle"),
    ],
)
def test_malformed_propositions(tmp_path, text, message):
    (tmp_path / "dev.conllu").write_text(text)
    with pytest.raises(CorpusError, match=message):
        read_propositions(tmp_path, "dev")


@pytest.mark.parametrize("penalty", [0.3, math.inf])
def test_the_best_roles_match_brute_force(penalty):
    roles, rng = ["_", "ARG0", "ARG1", "R-ARG0", "C-ARG1"], np.random.default_rng(0)

    def objective(codes, scores, starts, lengths):
        words = [word for place in np.flatnonzero(codes) for word in starts[place] + np.arange(lengths[place])]
        broken = sum(codes.count(core) > 1 for core in (1, 2))
        broken += sum(base + 2 in codes and base not in codes for base in (1, 2))
        paid = math.inf if len(set(words)) < len(words) else broken and broken * penalty
        return scores[range(4), codes].sum() - paid

    data = [
        {"scores": rng.normal(size=(4, 5)), "starts": rng.integers(6, size=4), "lengths": rng.integers(1, 3, 4)}
        for _ in range(12)
    ]
    best = [max(objective(codes, **one) for codes in itertools.product(range(5), repeat=4)) for one in data]
    labeller = semantic_roles.labeller(roles, dict.fromkeys(semantic_roles.RULES, penalty))
    assert labeller.solve_many(data).objectives == pytest.approx(best)


def test_the_labeller_learns_from_a_corpus(tmp_path, capsys):
    for part, count in (("dev", 20), ("test", 2)):
        (tmp_path / f"{part}.conllu").write_text(SENTENCE * count)
    semantic_roles.main([str(tmp_path)])
    assert re.findall(r"([\d.]+)%", capsys.readouterr().out) == ["100.00"] * 6
