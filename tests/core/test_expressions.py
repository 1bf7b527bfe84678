"""Expressions give what NumPy gives."""

import functools
import operator
import pickle

import numpy as np
import pytest

import softcfn as sc

X = np.array([[3, -1, 4, 1], [-2, 0, 2, 5], [5, 3, -2, 0]])
B = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]], bool)
ROWS = np.array([2, 0])
CUBE = np.arange(36).reshape(3, 4, 3) % 7 - 2
TAGS = np.array(["a", "c", "c", "b"])


@pytest.fixture(scope="module")
def solved():
    m = sc.Model()
    x, b, i = m.ints((3, 4), -2, 5, name="x"), m.bools((3, 4), name="b"), m.ints(2, 0, 2, name="i")
    y, z = m.labels(4, ["a", "b", "c"], name="y"), m.labels(4, ["c", "d", "a"], name="z")
    return m.evaluate({"x": X, "b": B, "i": ROWS, "y": TAGS, "z": list("acda")}), x, b, i, y, z


SAME_AS_NUMPY = """
x[1]; x[:, ::-2]; x[[0, 2], [1, 3]]; x[B]; x[..., None]; x.T; x.reshape(2, -1); x.ravel(); x.diagonal(); x[1, 2]
x + x[0]; 2 - x; X * x; x * x[:, :1]; -x; abs(x); x ** 3; x // 2; x % 3; x // -2; x % -3; 7 // (x + 3); x % (x[0] - 6)
x / 4; 0.1 * x + 0.25; np.float64(2) * x; np.int8(2) - x; np.True_ * x; X - x; X / 2 + x; x * B; b * x; b * 2 + b
x @ X.T; X @ x.T; x[0] @ x.T; x @ x[0]; x[0] @ X[1]; x.reshape(2, 2, 3) @ X; x[0, :3] @ CUBE.reshape(4, 3, 3)
x < 1; x <= X[::-1]; 1 >= x; X[::-1] > x; np.int64(3) == x; x != x[0]; X == x; 0.5 * x == 1.5; x < 2.5; x <= np.inf
b & b[0]; b | B[::-1]; B[::-1] & b; b ^ b[0]; True & b; np.False_ | b; ~b; b == b[0]; b != B[::-1]; b == 1; b == 2
x.sum(); x.sum(0); x.sum((0, 1)); x.sum(1, keepdims=True); b.sum(-1); x.min(0); x.max(); b.max(1); b.min(1); x.mean(1)
b.any(1); b.all(0); x.any(0); x.all(1); x.cumsum(); x.cumsum(0); b.cumsum(1); x.prod(0); x.astype(bool); b.astype(int)
x[:0].sum(); x[:0].sum(0); b[:0].any(); b[:0].all(); b[:, :0].all(1); x[:0].cumsum(0); x[:, :0].prod(1); x[:0] + 1
np.stack([x, X], 1); np.concatenate([x, b, X]); np.concatenate([x, x], 1); np.where(b, x, 7); np.where(B, x, -x)
np.where(b, 0.5, x); np.where(x > 0, b, ~b); np.maximum(x, 1); np.minimum(X[::-1], x); np.clip(x, 0, 3); np.abs(x)
np.diff(x); np.roll(x, 1, 0); np.flip(x); np.sum(x, axis=1); np.isin(x, [0, 3]); np.sign(x); np.count_nonzero(x, 1)
np.logical_or(x, b); np.moveaxis(x, 0, 1); np.broadcast_to(x[0], (2, 4)); np.zeros_like(x); np.trace(x); np.tile(x, 2)
x[i]; x[i[0]]; x[:, i]; x[i, i]; x[i[:, None], i]; x[1, i]; x[i - 3, 1:3]; b[i, [0, 3]]; x[i % 2, x[0, 0] % 4]
table(CUBE)[i]; table(CUBE)[:, i]; table(CUBE)[i, :, i]; table(CUBE)[:, i, i]; table(CUBE / 8)[i[0], 1]; table(B)[i]
""".replace("\n", ";").split(";")


@pytest.mark.parametrize("code", [code.strip() for code in SAME_AS_NUMPY if code])
def test_same_as_numpy(solved, code):
    solution, x, b, i, *_ = solved
    shared = {"np": np, "X": X, "B": B, "CUBE": CUBE}
    expected = np.asarray(eval(code, {**shared, "x": X, "b": B, "i": ROWS, "table": np.asarray}))
    expression = eval(code, {**shared, "x": x, "b": b, "i": i, "table": sc.constant})
    found = np.asarray(solution[expression])
    assert expression.shape == found.shape == expected.shape
    assert found.dtype.kind == expected.dtype.kind
    assert np.allclose(found, expected)


def test_truth_values_are_integers_in_arithmetic(solved):
    solution, _, b, *_ = solved
    assert solution[b[0] + b[2]].tolist() == [2, 1, 2, 2]
    assert solution[-b[0]].tolist() == [-1, 0, -1, -1]


def test_labels_compare_by_value(solved):
    solution, _, b, i, y, z = solved
    assert solution[y == z].tolist() == solution[z == y].tolist() == [True, True, False, False]
    assert solution[TAGS[::-1] == y].tolist() == [False, True, True, False]
    assert solution[y.isin(["a", "b"])].tolist() == [True, False, False, True]
    assert solution[y.onehot].argmax(1).tolist() == [0, 2, 2, 1]
    assert "".join(solution[sc.concatenate([y, z, ["d"]])]) == "accbacdad"
    assert "".join(solution[sc.where(b[0], z, y)]) == "acda"
    assert "".join(solution[y[i]]) == "ca"
    assert solution[sc.all_different([y[3], z[2], z[0]])]


def test_any_hashable_is_a_label():
    m = sc.Model()
    labels = [("B", 1), None, "x\0", "x", 2.5]
    y, digits = m.labels(5, labels, name="y"), m.labels(2, [10, 20, 40], name="digit")
    m.hard([y[place] == label for place, label in enumerate(labels)])
    m.hard((digits.sum() == 50) & (digits[0] < digits[1]))
    solution = m.solve()
    assert solution["y"].tolist() == labels
    assert solution[digits].tolist() == [10, 40]
    assert m.evaluate({"y": labels, digits: [10, 40]}).feasible


def test_expressions_and_their_data_are_immutable():
    m = sc.Model()
    y, scores, penalties = m.labels(2, ["a", "b"], name="y"), np.array([[1.0, 0], [0, 2]]), np.array([0.5, 0.25])
    total = first = y.score(scores)
    total += 10
    m.maximize(first)
    m.soft(y == "a", penalties)
    scores[:], penalties[:] = 100, 100
    assert m.solve().objective == 2.75
    with pytest.raises(TypeError, match="immutable"):
        y[0] = "a"


@pytest.mark.parametrize("join", [operator.or_, operator.add])
def test_a_formula_folded_from_ten_thousand_steps(join):
    m = sc.Model()
    b = m.bools(10_000)
    rule = functools.reduce(join, b) >= 1 if join is operator.add else functools.reduce(join, b)
    m.soft(rule, 5, measure="amount")
    m.minimize(b @ np.arange(10_001, 1, -1))
    solution = pickle.loads(pickle.dumps(m)).solve("highs")
    assert (solution.objective, solution["b"].nonzero()[0].tolist()) == (2, [9_999])


def test_deep_alternating_nesting():
    m = sc.Model()
    b = m.bools(6_000)
    rule = b[0]
    for place in range(1, len(b)):
        rule = (rule | b[place]) if place % 2 else (rule & b[place])
    m.hard(rule)
    m.minimize(b.sum())
    assert m.solve("highs").objective == 1


@pytest.mark.parametrize("length", [200, 3000])
def test_distinct_values_of_a_long_row(length):
    m = sc.Model()
    x, values = m.ints(length, 0, length, name="x"), np.random.default_rng(0).integers(length, size=length)
    assert m.evaluate({"x": values})[sc.distinct_count(x) + 1] == len(set(values)) + 1
