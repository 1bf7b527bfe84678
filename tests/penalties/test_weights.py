import json
import math
import pickle
import subprocess
import sys

import pytest

import softcfn as sc
from tests.penalties.test_learning import GAINS, switches


@pytest.fixture(scope="module")
def learned():
    return sc.learn_penalties(*switches(GAINS, 2), validation=0.2)


@pytest.mark.parametrize("weight", [0, 2.5, -1])
def test_applying_scales_finite_penalties_in_a_copy(weight):
    m = sc.Model()
    b = m.bools(3, name="b")
    m.soft(b, [1, 2, math.inf], name="mixed")
    m.soft_cases([(b[0], 2.0)], 3.0, name="mixed")
    m.soft(b[1], 7, name="other")
    weighted = sc.Penalties({"mixed": weight, "absent": 5}).apply(m)
    assert weighted.evaluate({"b": [0, 0, 1]}).objective == 9 * weight + 7
    assert not weighted.evaluate({"b": [1, 1, 0]}).feasible
    assert m.evaluate({"b": [0, 0, 1]}).objective == 16


def test_a_repaired_copy_refuses_a_negative_weight():
    m = sc.Model()
    x = m.ints(12, 0, 9)
    m.soft((x[:-1] * x[1:]).sum() == 40, measure="hamming", name="product")
    with pytest.raises(sc.ModelError, match=r"'product'.*cannot be negative"):
        sc.Penalties({"product": -1}).apply(m)


def test_a_round_trip_keeps_everything(learned, tmp_path):
    full = sc.Penalties(
        {**learned, 'é "\n': 1 / 3}, learned.method, learned.history, [sc.penalties.Conflict(1, "r", (2,))]
    )
    full.save(tmp_path / "p.json")
    for other in (sc.load_penalties(tmp_path / "p.json"), pickle.loads(pickle.dumps(full))):
        assert (other, other.method, other.history, other.conflicts) == (
            full,
            full.method,
            full.history,
            full.conflicts,
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "does not hold saved penalties"),
        ({"version": 2}, "version 2"),
        ({"weights": {"off": "3"}}, "'off' has '3'"),
        ({"weights": {"off": math.nan}}, "'off' has nan"),
        ({"weights": [1]}, "damaged"),
        ({"history": [3]}, "damaged"),
        ({"conflicts": [{}]}, "lacks the entry 'instance'"),
    ],
)
def test_damaged_files_are_refused(learned, tmp_path, change, message):
    path = tmp_path / "p.json"
    learned.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(sc.ModelError, match=message):
        sc.load_penalties(path)


def test_names_stay_text_in_tables_and_plots(learned, tmp_path):
    name = r"_<b>$\oops$"
    odd = sc.Penalties({name: 2.0}, "count", [own._replace(weights={name: 2.0}) for own in learned.history])
    assert name in repr(odd)
    assert "<b>" not in odd._repr_html_()
    losses, weights = odd.plot(tmp_path / "curve.png").axes
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(losses.lines[-1].get_ydata()) == [1 - own.held_out_accuracy for own in learned.history]
    assert len(weights.get_legend().texts) == 1


def test_scikit_learn_is_loaded_for_the_estimator_only():
    code = "import sys, softcfn as sc; sc.learn_penalties; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
