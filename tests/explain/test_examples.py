import itertools

import numpy as np
import pytest

from examples import coreference, dependency_trees, exam_timetable


def is_tree(heads):
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return len(reached) > len(heads) and heads.count(0) == 1


@pytest.mark.parametrize("penalty", [0.4, 3, np.inf])
def test_the_best_tree_matches_brute_force(penalty):
    scores = np.random.default_rng(3).normal(size=(4, 5, 3)) + np.array([6, 0, 1])
    scores[:, 2] += 6

    def objective(heads, codes):
        counts = [np.bincount(np.array(heads)[np.equal(codes, code)], minlength=5)[1:] for code in (0, 1)]
        broken = np.count_nonzero(np.array(counts) > 1)
        return scores[range(4), heads, codes].sum() - (broken and broken * penalty)

    trees = filter(is_tree, itertools.product(range(5), repeat=4))
    best = max(objective(heads, codes) for heads in trees for codes in itertools.product(range(3), repeat=4))
    relations, penalties = ["nsubj", "obj", "advmod"], dict.fromkeys(dependency_trees.AT_MOST_ONE, penalty)
    assert dependency_trees.tree_parser(relations, penalties).solve(scores).objective == pytest.approx(best)
    assert best < dependency_trees.tree_parser(relations, {}).solve(scores).objective


def test_the_parser_learns_from_a_treebank(tmp_path, capsys):
    words = [("The", "DET", 2, "det"), ("dog", "NOUN", 3, "nsubj"), ("barks", "VERB", 0, "root")]
    sentence = "".join("{}\t{}\t_\t{}\t_\t_\t{}\t{}\n".format(n, *word) for n, word in enumerate(words, 1))
    for part, count in (("dev", 20), ("test", 2)):
        (tmp_path / f"{part}.conllu").write_text("\n".join([sentence] * count))
    dependency_trees.main([str(tmp_path)])
    assert capsys.readouterr().out.count("100.00%") == 8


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
