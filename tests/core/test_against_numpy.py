"""Every function, method, operator and form of indexing gives NumPy's result, or an error.

The calls are made from NumPy's own signatures, so a function or a parameter that has no values here fails the tests.
"""

import inspect
import itertools
import operator
import warnings

import numpy as np
import pytest

import softcfn as sc

RNG = np.random.default_rng(0)
VALUES = {
    "cube": RNG.integers(-3, 6, (3, 3, 3)),
    "x": RNG.integers(-3, 6, (3, 4)),
    "v": np.array([2, -3, 5]),
    "n": np.array(2),
    "p": np.array([1, 3, 2]),  # positive
    "i": np.array([2, 0]),
    "j": np.array([[-1], [1], [-3]]),
    "k": np.array(1),
    "b": np.array([[True, False, True], [False, False, True], [True, True, True]]),
    "t": np.array(True),
    "numbered": np.array([20, 10, 40]),  # labels
}
BOUNDS = {"p": (1, 3), "i": (0, 2), "j": (-3, 2), "k": (0, 2)}
DERIVED = {"r": "x / 4", "empty": "x[:0]", "flipped": "cube.T + 1", "c": "b[0]"}
REFUSALS = (TypeError, ValueError, IndexError, ZeroDivisionError, AttributeError)


class Both:
    """Evaluates code on plain arrays and on expressions that have those values."""

    def __init__(self):
        m = sc.Model()
        for name, values in VALUES.items():
            if name == "numbered":
                m.labels(values.shape, [10, 40, 20], name)
            elif values.dtype == bool:
                m.bools(values.shape, name)
            else:
                m.ints(values.shape, *BOUNDS.get(name, (-3, 5)), name)
        self.solution = m.evaluate(VALUES)
        shared = {"np": np, "operator": operator, "window": np.lib.stride_tricks.sliding_window_view}
        shared |= {name.upper(): values for name, values in VALUES.items()}
        self.plain = shared | VALUES | {"table": np.asarray}
        self.stated = shared | {name: m[name] for name in VALUES} | {"table": sc.constant}
        for names in (self.plain, self.stated):
            names |= {name: eval(code, names) for name, code in DERIVED.items()}
        self.counted = self.plain | {name: self.plain[name].astype(int) for name in ("b", "c", "t", "B", "T")}

    def agree(self, code, arithmetic=False):
        """Whether expressions accept the code; if so, they must give NumPy's result."""
        try:
            found = eval(code, self.stated)
        except REFUSALS:
            return False
        if isinstance(found, sc.Expr):
            shape, found = found.shape, self.solution[found]
            assert shape == np.shape(found), code
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = eval(code, self.counted if arithmetic else self.plain)
        except REFUSALS as error:
            pytest.fail(f"{code} is accepted, but NumPy says: {error}")
        assert np.shape(found) == np.shape(expected), code
        assert np.allclose(found, expected), code
        if not arithmetic and np.size(found):
            assert (np.asarray(found).dtype == bool) == (np.asarray(expected).dtype == bool), code
        return True


@pytest.fixture(scope="module")
def both():
    return Both()


ARRAYS = "cube; x; v; n; b; r; empty; flipped; numbered"
OPERANDS = "cube; x; v; n; p; b; c; t; r; numbered; CUBE; V; B; X.T; 2; -2; 1; 0.5; True; [1, 2, 3]; [n, 1, k]; None"
AXES = "0; 1; -1; -2; 2; 3; -4"
LIMITS = "None; 0; 2.5; k; V"
# Values to try for each of NumPy's parameters, by its name.
ARGUMENTS = {
    **dict.fromkeys(["a", "arr", "array", "m", "A", "x", "element", "arys"], ARRAYS),
    **dict.fromkeys(["axis1", "axis2"], "0; 1; -1; 2"),
    **dict.fromkeys(["source", "destination"], "0; -1; (0, 1); (2, 0)"),
    **dict.fromkeys(["a_min", "a_max"], LIMITS),
    **dict.fromkeys(["prepend", "append"], "0; k; True; X[:, :1]; v"),
    **dict.fromkeys(["keepdims", "subok", "writeable", "assume_unique", "invert"], "True; False"),
    **dict.fromkeys(["shape", "newshape"], "-1; (4, 3); (2, 3, 3); (); (1,)"),
    "axis": f"None; {AXES}; (0, 1); (-1, 0); (); True",
    "axes": "None; (1, 0); (2, 0, 1)",
    "arrays": "[x, X]; (v, c, V); [b, B]; [r, x]; cube; [n, 1]; [v, []]; [numbered, numbered]",
    "b": OPERANDS,
    "casting": "'unsafe'; 'no'",
    "condition": "b; B; v; t; True; r[:, :3]",
    "copy": "True",
    "device": "'cpu'",
    "dtype": "None; int; float; bool; np.int8; np.uint8; np.float32; str; object",
    "fill_value": "0; 2; 2.5; True; V",
    "indices": "0; -1; [2, 0]; (2, 0); I; J; B[0]; True; []; 7; 0.5; i; j; k; c; slice(1)",
    "initial": "9",
    "kind": "'sort'",
    "mode": "'wrap'; 'clip'",
    "n": "0; 1; 2; 5; -1",
    "obj": "0; [0, 2]; slice(1); B[0]; k",
    "offset": "0; 1; -1",
    "order": "'C'; 'F'; 'A'; 'K'",
    "out": "np.zeros(3)",
    "repeats": "2; 0; P; k",
    "reps": "2; (2, 1); k",
    "shift": "1; -2; (1, 2); k",
    "test_elements": "[2, 5]; 2; X; []; v; k; [[2], [5], [0]]; range(3); {2, 5}; [10, 40]",
    "where": "B[0]; False",
    "window_shape": "2; (2, 2)",
    "y": "v; 7; 0.5; False; B",
}
# Older versions of NumPy give no signature for functions written in C, and clip needs both limits or neither.
SIGNATURES = {
    "clip": lambda a, a_min, a_max, out=None: None,
    "concatenate": lambda arrays, /, axis=0, out=None, *, dtype=None, casting="same_kind": None,
    "dot": lambda a, b, out=None: None,
    "where": lambda condition, x, y, /: None,
}
FUNCTIONS = {function.__name__: function for function in sc.Expr.numpy_functions if not isinstance(function, str)}
# Here truth values count as the integers 0 and 1, which is the one difference from NumPy.
ARITHMETIC = {"add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "matmul", "dot"}
ARITHMETIC |= {"negative", "positive", "absolute", "square", "sign", "clip"}
BITWISE = {"bitwise_and", "bitwise_or", "bitwise_xor"}  # 0 and 1 pass as truth values


def tried(text):
    return text.split("; ")


def argument_lists(function):
    """The required arguments with up to two optional ones, by keyword and by position."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    required = [p for p in parameters if p.default is p.empty]
    optional = [p for p in parameters if p not in required]
    for count in range(3):
        for chosen in itertools.combinations(optional, count):
            given = [*required, *chosen]
            rows = list(itertools.product(*(tried(ARGUMENTS[p.name]) for p in given)))
            most = 400 if count < 2 else 40
            for row in np.random.default_rng(0).permutation(len(rows))[:most]:
                pairs = list(zip(given, rows[row], strict=True))
                yield [value if p in required else f"{p.name}={value}" for p, value in pairs]
                if given == parameters[: len(given)] and chosen:
                    yield list(rows[row])
                elif not chosen:
                    yield [f"{p.name}={value}" for p, value in pairs]


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if not isinstance(function, np.ufunc)])
def test_function(both, name):
    called = "window" if name == "sliding_window_view" else f"np.{name}"
    calls = [f"{called}({', '.join(arguments)})" for arguments in argument_lists(SIGNATURES.get(name, FUNCTIONS[name]))]
    calls += [f"{called}(x, v)"] * name.startswith("atleast")
    assert sum(both.agree(call, name in ARITHMETIC) for call in calls) >= 5


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if isinstance(function, np.ufunc)])
def test_ufunc(both, name):
    rows = itertools.product(tried(OPERANDS), repeat=FUNCTIONS[name].nin)
    calls = [f"np.{name}({', '.join(row)})" for row in rows if set(row) & both.solution.keys()]
    assert sum(both.agree(call, name in ARITHMETIC | BITWISE) for call in calls) >= 2
    operands = ", ".join(["b"] * FUNCTIONS[name].nin)
    for form in ("({}, out=np.zeros(3))", "({}, where=B)", "({}, dtype=bool)"):
        assert not both.agree(f"np.{name}{form.format(operands)}")
    assert not both.agree("np.add.reduce(b)") and not both.agree("np.add.outer(v, v)")


BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
COMPARISONS, UNARY = ["eq", "ne", "lt", "le", "gt", "ge"], ["neg", "pos", "abs", "invert"]


@pytest.mark.parametrize("name", BINARY + COMPARISONS + UNARY)
def test_operator(both, name):
    rows = itertools.product(tried(OPERANDS), repeat=1 if name in UNARY else 2)
    calls = [f"operator.__{name}__({', '.join(row)})" for row in rows if set(row) & both.solution.keys()]
    assert sum(both.agree(call, name not in [*COMPARISONS, "invert"]) for call in calls) >= 2
    assert not both.agree("~table([0, 1])")


LIKE_FUNCTIONS = ["sum", "mean", "prod", "all", "any", "max", "min", "cumsum", "dot", "diagonal", "squeeze"]
LIKE_FUNCTIONS += ["swapaxes", "transpose", "ravel", "reshape"]
OTHER_METHODS = {
    "astype": [f"astype({dtype})" for dtype in tried(ARGUMENTS["dtype"])],
    "flatten": ["flatten()", "flatten('F')"],
    **{name: [name] for name in ("T", "shape", "ndim", "size")},
}


@pytest.mark.parametrize("name", [*LIKE_FUNCTIONS, *OTHER_METHODS])
def test_method(both, name):
    if name in OTHER_METHODS:
        calls = [f"{array}.{call}" for array in [*tried(ARRAYS), "(x * 100)"] for call in OTHER_METHODS[name]]
    else:
        lists = argument_lists(SIGNATURES.get(name, FUNCTIONS[name]))
        calls = [f"{array}.{name}({', '.join(rest)})" for array, *rest in lists if "=" not in array]
    assert sum(both.agree(call, name in ARITHMETIC) for call in calls) >= 5


def test_every_method_and_operator_is_tried():
    shared = {name for name in dir(sc.Expr) if hasattr(np.ndarray, name) and not name.startswith("_")}
    assert shared == {*LIKE_FUNCTIONS, *OTHER_METHODS}
    known = {f"__{side}{name}__" for name in BINARY + COMPARISONS + UNARY for side in ("", "r")}
    operators = {f"__{name.rstrip('_')}__" for name in operator.__all__}
    assert operators & set(dir(sc.Expr)) - known == {"__getitem__", "__setitem__"}


INDICES = tried(
    "0; -1; :; 1:; ::-2; ...; None; [2, 0]; I; J; []; B[0]; B; [True, False, True]; [True]; True; 5; 0.5; "
    "k; i; j; t; c; [k, 0]; [t, t, t]; :k; p"
)


@pytest.mark.parametrize("array", ["cube", "table(CUBE)", "table(CUBE / 8)", "(cube > 0)"])
def test_indexing(both, array):
    triples = list(itertools.product(INDICES, repeat=3))
    sampled = [triples[row] for row in np.random.default_rng(0).permutation(len(triples))[:1200]]
    rows = [*itertools.product(INDICES), *itertools.product(INDICES, repeat=2), *sampled]
    accepted = [row for row in rows if both.agree(f"{array}[{', '.join(row)}]")]
    assert {("B[0]", "k"), ("B", "k"), ("j", "i"), (":", "[k, 0]"), ("...", "None")} <= set(accepted)


@pytest.mark.parametrize(
    "code",
    tried(
        "np.diff(cube, 1); np.diff(cube, 2, 0); np.diff(x, prepend=0); np.diff(b, 2); np.dot(b + 1, cube); "
        "np.dot(cube, cube); np.dot(2, v); np.take(x, B[0], 1); np.isin(x, X); np.clip(x, a_min=0, a_max=k); "
        "np.clip(x, min=0); np.clip(r, max=k); np.clip(b, False, t); "
        "np.zeros_like(b); np.full_like(r, 2.5); np.trace(cube, 0, 1, 2); np.flip(m=x); x.prod(0, keepdims=True)"
    ),
)
def test_what_must_be_accepted(both, code):
    assert both.agree(code)


@pytest.mark.parametrize("axis", [None, 0, 1, 2, -1, (0, 2), (2, 1)])
@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 3), (3, 1), (3, 1, 1), ()])
def test_the_coefficients_of_a_linear_sum_broadcast(both, axis, shape):
    coefficients = np.random.default_rng(0).integers(1, 9, shape)
    totals = (VALUES["cube"] * coefficients).sum(axis)
    for given in (coefficients, coefficients * both.stated["k"]):
        assert both.solution[sc.linear_sum(both.stated["cube"], totals, axis, coefficients=given)].all()
        assert not both.solution[sc.linear_sum(both.stated["cube"], totals + 1, axis, coefficients=given)].any()


def test_one_axis_of_coefficients_follows_the_sum(both):
    totals = VALUES["p"] @ VALUES["x"]
    assert both.solution[sc.linear_sum(both.stated["x"], totals, 0, coefficients=VALUES["p"])].all()
