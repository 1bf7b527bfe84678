"""Each base, with random further rules, through each interface."""

import collections

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines.structured import attempt
from tests.structured.cases import random_case, ranked

KINDS = ["tree", "spans", "matching", "matrix", "forest"]
SEEDS = range(40)


@pytest.mark.parametrize("kind", KINDS)
def test_best_and_k_best(kind):
    routes = collections.Counter()
    for seed in SEEDS:
        build, draw = random_case(kind, seed)
        infer, instances = sc.compile(build), [draw() for _ in range(3)]
        for data, solution in zip(instances, infer.solve_many(instances), strict=True):
            m = infer.model(**data)
            expected, network = ranked(m), compile_network(m)
            assert solution.status == ("optimal" if len(expected) else "infeasible"), seed
            if len(expected):
                assert solution.objective == pytest.approx(expected[0], rel=1e-9, abs=1e-9), seed
                assert m.evaluate(dict(solution)).objective == pytest.approx(expected[0], rel=1e-9, abs=1e-9), seed
            routes["compiled", solution.route.startswith("branch and bound over")] += 1

            assert m.solve().objective == (pytest.approx(expected[0], abs=1e-9) if len(expected) else None), seed

            over = np.zeros(network.variable_count, bool)
            over[m.variables["x"].cells] = True
            for k, chosen, truth in ((1, over, expected), (6, over | True, expected), (4, over, ranked(m, "x"))):
                if (outcomes := attempt.best(network, k, chosen)) is not None:
                    assert [-outcome.bounds[0] for outcome in outcomes] == pytest.approx(truth[:k], abs=1e-9), seed
                    assert len({outcome.assignment[chosen].tobytes() for outcome in outcomes}) == len(outcomes)
                    routes["top"] += 1
    assert routes["compiled", True] >= len(SEEDS) // 5
    assert routes["top"] >= 2 * len(SEEDS)
