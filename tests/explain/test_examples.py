import itertools

import numpy as np
import pytest

from examples import coreference, dependency_trees, exam_timetable


def is_tree(heads):
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return len(reached) > len(heads) and heads.count(0) == 1


def crossings(heads):
    arcs = [sorted(arc) for arc in enumerate(heads, 1)]
    return sum(a < c < b < d for (a, b), (c, d) in itertools.permutations(arcs, 2))


@pytest.mark.parametrize("penalty", [0, 0.4, 3])
def test_the_best_tree_matches_brute_force(penalty):
    scores = np.random.default_rng(3).normal(size=(5, 6))
    trees = filter(is_tree, itertools.product(range(6), repeat=5))
    best = max(scores[range(5), heads].sum() - penalty * crossings(heads) for heads in trees)
    assert dependency_trees.tree_model(scores, penalty).solve().objective == pytest.approx(best)


def test_the_parser_learns_from_a_treebank(tmp_path, capsys):
    words = [("The", "DET", 2), ("dog", "NOUN", 3), ("barks", "VERB", 0)]
    sentence = "".join(f"{n}\t{word}\t_\t{tag}\t_\t_\t{head}\t_\n" for n, (word, tag, head) in enumerate(words, 1))
    for part, count in (("dev", 20), ("test", 2)):
        (tmp_path / f"{part}.conllu").write_text("\n".join([sentence] * count))
    dependency_trees.main([str(tmp_path)])
    assert capsys.readouterr().out.count("100.00%") == 3


def test_hard_transitivity_gives_the_best_clustering(capsys):
    scores = np.triu(np.random.default_rng(0).normal(size=(6, 6)), 1)
    clusterings = map(np.array, itertools.product(*map(range, range(1, 7))))
    best = max(scores[entity[:, None] == entity].sum() for entity in clusterings)
    assert coreference.build_model(scores, np.inf).solve().objective == pytest.approx(best)
    assert best < scores[scores > 0].sum()
    coreference.main(["--mentions", "10"])
    assert capsys.readouterr().out.count("optimal") == 4


def test_the_timetable_costs_what_its_students_pay(capsys):
    sits = exam_timetable.simulate(7, 6, 0)
    periods = exam_timetable.build_model(sits, 7, 6).solve(time_limit=1)["period"]
    gaps = [abs(a - b) for row in sits for a, b in itertools.combinations(periods[row], 2)]
    paid = exam_timetable.build_model(sits, 7, 6).evaluate({"period": periods}).objective
    assert min(gaps) > 0 and paid == sum(2 ** (5 - gap) for gap in gaps if gap <= 5)
    exam_timetable.main(["--exams", "6", "--students", "4", "--periods", "3"])
    assert "cannot all hold" in capsys.readouterr().out
