"""Labels that are spelled as rows of truth values."""

import numpy as np
import pytest

import softcfn as sc


def tagging(seed, as_labels):
    rng, m = np.random.default_rng(seed), sc.Model()
    length, count, is_optional = 40, 5, seed % 2
    other = m.ints(2, -1, 3)
    if as_labels:
        tags = m.labels(length, range(count + is_optional)).onehot[:, :count]
    else:
        tags = m.bools((length, count))
        m.hard(tags.sum(1) <= 1 if is_optional else tags.sum(1) == 1)
    steps = (tags[:-1] @ rng.normal(size=(count, count))) * tags[1:]
    m.maximize((tags * rng.normal(size=(length, count))).sum() + steps.sum() + other @ [0.3, -0.2])
    m.hard(tags[1:, 2] <= tags[:-1, 1] + tags[:-1, 2])
    m.soft(tags[:, 0].sum() + other[0] <= 9, rng.uniform(0, 3))
    m.hard(tags[3, 2] | tags[4, 2] if seed % 5 == 0 else True)
    m.hard(~tags[:5, 1] & ~tags[0, 2] if seed % 10 == 0 else True)
    return m


@pytest.mark.parametrize("seed", range(12))
def test_one_hot_rows_are_searched_as_labels(seed):
    spelled, plain = tagging(seed, False).solve(), tagging(seed, True).solve()
    assert spelled.status == plain.status == ("optimal" if seed % 10 else "infeasible")
    if seed % 10:
        assert spelled.route.endswith("over one-hot groups") and spelled.objective == pytest.approx(plain.objective)
