"""Data as users hold it gives what the plain NumPy array, number or list gives."""

import itertools
import operator
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import softcfn as sc

X, B = np.array([[3, 1, 2], [2, 2, 4], [1, 4, 3]]), np.eye(3, dtype=bool)
DATA = np.array([[2, 1, 4], [3, 2, 1], [1, 1, 3]])
TAGS = ["O", "B-X", "I-X"]
SCORES = np.array([[0.0, 2, 1], [0.5, 0, 3], [4, 1, 0]])
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.matmul]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture
def stated():
    m = sc.Model()
    x, b, y = m.ints((3, 3), 1, 4, "x"), m.bools((3, 3), "b"), m.labels(3, TAGS, "y")
    return m.evaluate({"x": X, "b": B, "y": TAGS}), x, b, y


def pandas(array):
    index = list("cab")
    return pd.Series(array, index) if array.ndim == 1 else pd.DataFrame(array, index, [2, 0, 1])


def tensor(array):
    return pytest.importorskip("torch").tensor(array)


def bfloat16(array):
    return tensor(array).bfloat16().requires_grad_()


def read_only(array):
    strided = np.repeat(array, 2, -1)[..., ::2]
    strided.flags.writeable = False
    return strided


def each(kind):
    return lambda array: np.frompyfunc(kind, 1, 1)(array.astype(object))


HOLDERS = [pandas, lambda array: pandas(array).convert_dtypes(), tensor, read_only, np.ma.masked_array]
NUMERIC_HOLDERS = [*HOLDERS, bfloat16, each(Decimal), each(Fraction), lambda array: list(bfloat16(array))]


@pytest.mark.parametrize("hold", NUMERIC_HOLDERS)
def test_numbers_on_either_side_of_every_operator(stated, hold):
    s, x, *_ = stated
    is_real = s[x * hold(DATA)].dtype == float
    for apply, data, rows in itertools.product(ARITHMETIC + COMPARISONS, [DATA, DATA[0]], [..., 0]):
        if is_real and apply in (operator.floordiv, operator.mod):
            continue
        assert np.array_equal(s[apply(x[rows], hold(data))], apply(X[rows], data)), apply
        if hold is np.ma.masked_array and apply not in (operator.matmul, operator.mod):
            with pytest.raises(TypeError, match="filled"):
                apply(hold(data), x[rows])
        else:
            found = apply(hold(data), x[rows])
            assert isinstance(found, sc.Expr) and np.array_equal(s[found], apply(data, X[rows])), apply
    assert np.allclose(s[x / hold(DATA)], X / DATA)


@pytest.mark.parametrize("hold", HOLDERS)
def test_truth_values_and_indices(stated, hold):
    s, x, b, y = stated
    mask = DATA > 1
    for apply in (operator.and_, operator.or_, operator.xor):
        assert np.array_equal(s[apply(hold(mask), b)], apply(mask, B))
        assert np.array_equal(s[apply(b, hold(mask))], apply(mask, B))
    assert np.array_equal(s[sc.implies(hold(mask), b)], ~mask | B)
    assert np.array_equal(s[sc.where(hold(mask), x, hold(DATA))], np.where(mask, X, DATA))
    assert np.array_equal(s[x[hold(mask)]], X[mask])
    assert np.array_equal(s[x[1:, hold(DATA[2] - 1)]], X[1:, DATA[2] - 1])
    assert np.array_equal(s[sc.element(hold(DATA), y, hold(DATA[2] - 1))], DATA[[0, 1, 2], DATA[2] - 1])
    assert np.array_equal(s[x.isin(hold(DATA // 2))], X <= 2)
    assert np.array_equal(s[sc.stack(hold(DATA))], DATA)
    assert s[y[hold(mask[0])]].tolist() == ["O", "I-X"]


def test_a_tensor_of_one_element_is_an_array(stated):
    s, x, _, y = stated
    assert y[:1][tensor([False])].shape == (0,)
    assert s[x[tensor([2]), tensor(1)]].tolist() == [4]


@pytest.mark.parametrize("hold", NUMERIC_HOLDERS)
def test_every_argument_of_a_model(hold):
    def solved(hold):
        m = sc.Model()
        y, x = m.labels(3, TAGS, "y"), m.ints(3, hold(DATA[2]), hold(DATA[0] + 2), "x")
        m.maximize(y.score(hold(SCORES)) + y.transition_score(hold(DATA / 4)) + x @ hold(SCORES[0]))
        m.soft(y == "O", hold(SCORES[1]))
        m.penalize(x, hold(SCORES[2]))
        m.soft_prefix(y, lambda seen: (seen == "O").any(), hold(SCORES[1]))
        m.soft_cases([(x > 2, hold(DATA[0]))], hold(SCORES[1]))
        m.hard(sc.linear_sum(x, 7, coefficients=hold(DATA[2])))
        given = {"x": hold(DATA[2]), "y": TAGS}
        return m.solve("highs", start=given).objective, m.evaluate(given).objective

    assert solved(hold) == solved(np.asarray)


def test_tensors_as_labels_codes_and_sizes():
    m = sc.Model()
    y, digits = m.labels(tensor(2), TAGS, "y"), m.labels(2, tensor([7, 5]), "digits")
    m.soft(digits == tensor([5, 5]), bfloat16(2.0), priority=tensor(0))
    m.hard(digits.isin(tensor([5, 7])) & digits.isin(list(tensor([7, 5]))) & (digits[1] == tensor(5)))
    s = m.evaluate({"y": tensor([2, 0]), "digits": tensor([7, 5])})
    assert (digits.labels, s[y].tolist(), s.objective, s.feasible) == ((7, 5), ["I-X", "O"], 2, True)
    with pytest.raises(sc.ModelError, match="code -100"):
        m.evaluate({"y": tensor([2, -100])})
    with pytest.raises(sc.ModelError, match="unknown label 0"):
        m.evaluate({"digits": tensor([0, 1])})


def test_labels_in_pandas(stated):
    s, _, _, y = stated
    for held in (pd.Series(TAGS[::-1]), pd.Series(TAGS[::-1], dtype="category"), pd.Index(TAGS[::-1])):
        assert s[held == y].tolist() == s[y == held].tolist() == [False, True, False]
    assert s[(pd.DataFrame([TAGS, TAGS]) == y).sum()] == 6
    assert sc.Model().labels(1, pd.Series(TAGS, [2, 0, 1])).labels == tuple(TAGS)


def test_expressions_in_pandas(stated):
    s, x, b, y = stated
    frame = pd.DataFrame({"price": [5, 6, 7], "amount": x[0], "chosen": list(b[0]), "tag": y}, list("abc"))
    assert s[sc.sum(frame.amount)] == s[sc.sum(frame.amount.to_dict().values())] == 6
    assert s[sc.sum(frame.price * frame.amount)] == s[frame.price @ x[0]] == 35
    assert s[sc.any(frame.chosen)] and not s[sc.all(frame.chosen)] and s[sc.all_different(frame.tag)]
    assert s[sc.sum(frame[["price", "amount"]], 1)].tolist() == [8, 7, 9]
    assert s[x[1] >= frame.amount].tolist() == [False, True, True]
    assert s[y == frame.tag].all() and s[sc.stack(frame.amount) == X[0]].all()
    for compare in COMPARISONS:
        with pytest.raises(sc.ModelError, match=r"sc\.stack"):
            compare(frame.amount, 1)


def test_pandas_still_multiplies_its_own_objects(stated):
    frame = pd.DataFrame(DATA)
    assert (frame @ frame[0]).equals(pd.Series(DATA @ DATA[:, 0]))


@pytest.mark.parametrize("missing", [np.ma.masked_equal([1, 2, 3], 2), pd.Series([1, None, 3], dtype="Int64")])
def test_a_missing_value_is_refused(stated, missing):
    for apply in (operator.mul, lambda a, b: b * a):
        with pytest.raises((sc.ModelError, TypeError), match=r"masked|NaN|numeric"):
            apply(missing, stated[1])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
def test_sparse_products(stated, form, kind):
    s, x, b, _ = stated
    cube = sc.stack([x, b])
    for dense in (np.array([[0, 2, -1], [0, 0, 0]]), np.array([[0.5, 0, 0]]), np.zeros((2, 3), int), B):
        matrix = getattr(sparse, f"{form}_{kind}")(dense)
        for operand in (x, x[0], b[1], cube):
            values = s[operand] * 1
            assert np.array_equal(s[matrix @ operand], dense @ values)
            assert np.array_equal(s[operand @ matrix.T], values @ dense.T)
    with pytest.raises(sc.ModelError, match="shape"):
        matrix @ x[0, :2]


def test_sparse_vectors_and_other_operators(stated):
    s, x, *_ = stated
    vector = sparse.coo_array(np.array([2, 0, 1]))
    assert s[vector @ x[0]] == s[x[0] @ vector] == 8
    assert np.array_equal(s[vector @ x], [2, 0, 1] @ X)
    assert np.array_equal(s[x * sparse.csr_array(DATA)], X * DATA)
    for apply in (operator.mul, lambda a, b: b * a):
        with pytest.raises(TypeError, match="write @"):
            apply(sparse.csr_matrix(DATA), x)


def test_sparse_stays_sparse():
    m, size = sc.Model(), 100_000
    x, matrix = m.bools(size), sparse.eye_array(size) + sparse.eye_array(size, k=1)
    assert (matrix @ x).shape == (x @ matrix).shape == (size,)
    assert m.tape.gate_count < 12 * size


@pytest.mark.parametrize("third", [Fraction(1, 3), Fraction(1, 1_000_003), Decimal("0.1"), Decimal("1e-7")])
def test_decimals_and_fractions_are_exact(third):
    m = sc.Model()
    x = m.ints((), 0, 10)
    m.hard((third * x == 3 * third) & (third * 3 <= x * third))
    m.soft(x ** Fraction(2) // Decimal(2) == 5, third)
    s = m.solve("cpsat")
    assert (s[x], s.objective) == (3, pytest.approx(float(third)))


@pytest.mark.parametrize(
    "mapping",
    [
        {"B-X": 1, "I-X": 2, "O": 0},
        {"B-X": "1", "I-X": "2", "O": "0"},
        {2: "I-X", 0: "O", 1: "B-X"},
        {"2": "I-X", "0": "O", "1": "B-X"},
        dict(zip(np.array(TAGS)[::-1], np.arange(3)[::-1], strict=True)),
    ],
)
def test_label_mappings(mapping):
    assert sc.Model().labels(1, mapping).labels == sc.Decoder(mapping).labels == tuple(TAGS)


@pytest.mark.parametrize(
    ("mapping", "labels"),
    [
        ({"1": 0, "0": 1}, ("1", "0")),
        ({1: "0", 0: "1"}, ("1", "0")),
        ({5: 1, 7: 0}, (7, 5)),
        ({str(code): f"L{code}" for code in sorted(range(12), key=str)}, tuple(f"L{code}" for code in range(12))),
    ],
)
def test_mappings_with_digits(mapping, labels):
    assert sc.Model().labels(1, mapping).labels == labels


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"O": 0, "B": 2}, "id 1 is missing"),
        ({1: "O", 2: "B"}, "id 0 is missing"),
        ({"O": 0, "B": 0}, "id 0 is given 2 times"),
        ({0: "O", 1: "O"}, "listed twice"),
        ({0: 1, 1: 2, 2: 0}, "ambiguous"),
        ({"O": None, "B": None}, r"list\(mapping\)"),
        ({}, "empty"),
    ],
)
def test_bad_label_mappings(mapping, cause):
    with pytest.raises(sc.ModelError, match=cause):
        sc.Model().labels(1, mapping)


def test_stating_a_model_loads_no_library_of_arrays():
    code = (
        "import sys, softcfn as sc; m = sc.Model(); m.hard(m.ints(2, 0, 1) @ [1, 2.5] <= 1);"
        "assert not {'pandas', 'scipy', 'torch', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
