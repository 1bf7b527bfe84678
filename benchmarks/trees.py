"""Dependency trees and matchings, against special-purpose decoders and HiGHS.

The trees' scores come from classifiers that are trained on UD English EWT first. Every side runs on one thread, and
gets its input in the form that it takes. Our times include reading each answer's variables.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

import softcfn as sc
from benchmarks import trees_peers
from benchmarks.common import duration, options, print_table, timed
from examples.corpora.arcs import ArcScorer
from examples.corpora.treebank import read_trees
from examples.dependency_trees import AT_MOST_ONE, state_tree

LONG = 40  # words
SOFT = 2.0  # about what examples.dependency_trees learns
Row = list[str]


def state_heads(m: sc.Model, scores: Any, *, projective: bool, single_root: bool) -> None:
    head = m.labels(len(scores), range(len(scores) + 1), name="head")
    m.maximize(head.score(scores))
    m.hard(sc.tree(head, projective=projective, single_root=single_root))


def state_matching(m: sc.Model, scores: Any) -> None:
    column = m.labels(len(scores), range(len(scores)), name="column")
    m.maximize(column.score(scores))
    m.hard(sc.all_different(column))


def state_matrix(m: sc.Model, scores: Any) -> None:
    pairs = m.bools(scores.shape, name="pairs")
    m.maximize((pairs * scores).sum())
    m.hard(pairs.sum(0) == 1)
    m.hard(pairs.sum(1) == 1)


class Comparison:
    """Times our side on creation, and then each peer against it."""

    def __init__(self, name: str, build: Callable[..., None], scores: Sequence[np.ndarray]) -> None:
        self.name, self.scores = f"{name} ({len(scores):,})", scores
        self._infer, instances = sc.compile(build, n_jobs=1), [{"scores": own} for own in scores]
        self._variables = list(self._infer.solve(scores=scores[0]))
        self._first = timed(lambda: self._solve_many(instances))[0] / len(scores)
        seconds, self._objectives = timed(lambda: self._solve_many(instances), 5)
        self._mean = seconds / len(scores)

    def _solve_many(self, instances: list[dict[str, Any]]) -> np.ndarray:
        results = self._infer.solve_many(instances)
        for name in self._variables:
            results[name]
        return results.objectives

    def _solve(self, scores: np.ndarray) -> float:
        solution = self._infer.solve(scores=scores)
        for name in self._variables:
            solution[name]
        return solution.objective

    def ours(self) -> Iterator[Row]:
        yield [self.name, "softcfn, `solve_many`", duration(self._mean), "", ""]
        yield ["", "softcfn, first call, with tracing", duration(self._first), "", f"{self._first / self._mean:.1f}x"]
        yield self.one_at_a_time("softcfn, `solve`", self._solve, self.scores)

    def one_at_a_time(
        self, tool: str, solve: Callable[[Any], Any], inputs: Sequence[Any], repeats: int = 3, valued: Any = None
    ) -> Row:
        """``valued`` turns an instance's scores and its answer into the objective.

        The repeats are whole passes, as a processor learns the branches of an instance that comes twice in a row.
        """
        passes = [[timed(functools.partial(solve, own)) for own in inputs] for _ in range(repeats)]
        seconds = np.min([[seconds for seconds, _ in one] for one in passes], 0)
        answers = [answer for _, answer in passes[0]]
        objectives = answers if valued is None else list(map(valued, self.scores, answers))
        return self._row(tool, float(np.mean(seconds)), duration(max(seconds)), objectives)

    def in_batches(self, tool: str, solve: Callable[..., np.ndarray]) -> Row:
        batches, objectives = trees_peers.padded_batches(self.scores), np.zeros(len(self.scores))
        seconds, answers = timed(lambda: [solve(matrices, lengths) for _, matrices, lengths in batches], 2)
        for (numbers, _, _), heads in zip(batches, answers, strict=True):
            objectives[numbers] = [_total(self.scores[number], own) for number, own in zip(numbers, heads, strict=True)]
        return self._row(tool, seconds / len(self.scores), "", objectives)

    def _row(self, tool: str, mean: float, slowest: str, objectives: Any) -> Row:
        np.testing.assert_allclose(objectives, self._objectives, atol=1e-5, err_msg=f"{self.name}: {tool}")
        return ["", tool, duration(mean), slowest, f"{mean / self._mean:.2f}x"]


def _total(scores: np.ndarray, columns: Any) -> float:
    return scores[np.arange(len(scores)), columns[: len(scores)]].sum()


def tree_rows(labelled: list[np.ndarray], relations: list[str]) -> Iterator[Row]:
    import torch

    torch.set_num_threads(1)
    everything = [scores.max(-1) for scores in labelled]
    for which, scores in (("", everything), (f", {LONG} words or more", [s for s in everything if len(s) >= LONG])):
        build = functools.partial(state_heads, projective=False, single_root=False)
        yield from (comparison := Comparison(f"Trees{which}", build, scores)).ours()
        matrices = list(map(trees_peers.with_root_row, scores))
        yield comparison.one_at_a_time("ufal.chu_liu_edmonds", trees_peers.with_ufal, matrices, valued=_total)
        yield comparison.one_at_a_time(
            "the same, adding its root row", trees_peers.with_ufal_alone, scores, valued=_total
        )

        build = functools.partial(state_heads, projective=True, single_root=True)
        yield from (comparison := Comparison(f"Projective trees{which}", build, scores)).ours()
        yield comparison.in_batches("supar, in batches", trees_peers.with_supar)
        yield comparison.in_batches("torch-struct, in batches", trees_peers.with_torch_struct)
    for name, penalty in (("soft", SOFT), ("hard", math.inf)):
        penalties = dict.fromkeys(AT_MOST_ONE, penalty)
        build = functools.partial(state_tree, relations=relations, penalties=penalties)
        yield from (comparison := Comparison(f"Labelled trees, {name} rules", build, labelled)).ours()
        yield comparison.one_at_a_time("HiGHS", trees_peers.LabelledTrees(relations, penalties).best, labelled, 2)


def matching_rows(count: int) -> Iterator[Row]:
    for size in (25, 60, 600):
        scores = list(np.random.default_rng(size).normal(size=(count if size < 100 else 3, size, size)))
        for spelling, build in (("all_different", state_matching), ("Boolean matrix", state_matrix)):
            yield from (comparison := Comparison(f"Matching of {size}, {spelling}", build, scores)).ours()
            solve = functools.partial(linear_sum_assignment, maximize=True)
            yield comparison.one_at_a_time("SciPy", solve, scores, 3, lambda own, pairs: own[pairs].sum())


def main(argv: Sequence[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    most, folder = 200 if arguments.quick else None, arguments.data / "ud_english_ewt"
    scorer = ArcScorer(read_trees(folder, "dev")[:most])
    labelled = [scorer.scores(sentence) for sentence in read_trees(folder, "test")[:most]]
    header = ["task (instances)", "tool", "mean", "slowest", "times `solve_many`"]
    print_table("Trees: time per sentence, with equal objectives", header, tree_rows(labelled, scorer.relations))
    print_table("Matchings of random scores: time per instance", header, matching_rows(most or 1000))


if __name__ == "__main__":
    main()
