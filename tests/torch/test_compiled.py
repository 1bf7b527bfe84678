import itertools
import pickle

import pytest

import softcfn as sc

torch = pytest.importorskip("torch")
from softcfn.torch import ConstrainedModel  # noqa: E402


def parse(m, arcs, extra):
    """A tree, a whole number that does not start at 0, and a truth value; costs are minimised."""
    n = len(arcs)
    heads, size, flag = m.labels(n, range(n + 1), name="heads"), m.ints((), 2, 3, name="size"), m.bools(name="flag")
    m.minimize(heads.score(arcs) + extra["costs"][0] * size + extra["costs"][1] * flag)
    m.hard(sc.tree(heads), name="tree")
    m.soft(heads[:-1] != 0, extra["weight"], name="the root is last")


MODEL = ConstrainedModel(parse)


def problem(dtype=torch.double):
    torch.manual_seed(0)
    extra = {"costs": torch.randn(2, dtype=dtype), "weight": torch.tensor(0.6, dtype=dtype)}
    instances = [{"arcs": torch.randn(n, n + 1, dtype=dtype), "extra": extra} for n in (3, 1, 4)]
    inputs = [tensor.requires_grad_() for tensor in (*(own["arcs"] for own in instances), *extra.values())]
    gold = [
        {"heads": torch.tensor([2, 0, 2]), "size": 3, "flag": True},
        {"heads": [0], "size": 2},
        {"heads": [-1, 1, -100, 3], "flag": False},
    ]
    return instances, gold, inputs


def is_tree(heads):
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return len(reached) > len(heads) and heads.count(0) == 1


def by_enumeration(loss, arcs, extra, gold):
    n = len(arcs)
    rows = list(itertools.product(itertools.product(range(n + 1), repeat=n), (2, 3), (False, True)))
    heads, size, flag = map(torch.tensor, zip(*rows, strict=True))
    score = -arcs[torch.arange(n), heads].sum(1) - extra["costs"][0] * size - extra["costs"][1] * flag
    valid, early = torch.tensor([is_tree(row[0]) for row in rows]), (heads[:, :-1] == 0).sum(1)
    objective, known = (score - extra["weight"] * early).masked_fill(~valid, -torch.inf), torch.as_tensor(gold["heads"])
    errors = (
        ((heads != known) & (known >= 0)).sum(1) + (size != gold.get("size", size)) + (flag != gold.get("flag", flag))
    )
    return {
        "likelihood": objective[errors == 0].logsumexp(0) - objective.logsumexp(0),
        "hinge": (objective + 0.75 * errors).max() - objective[errors == 0].max(),
        "log partition": objective.logsumexp(0),
        "all rules": score.logsumexp(0) - score[valid & (early == 0)].logsumexp(0),
        "one rule": score[valid].logsumexp(0) - score[valid & (early == 0)].logsumexp(0),
    }[loss]


CALLS = {
    "likelihood": lambda instances, gold: MODEL(instances, gold, "none"),
    "hinge": lambda instances, gold: MODEL.hinge_loss(instances, gold, "none", margin=0.75),
    "log partition": lambda instances, _: MODEL.log_partition(instances),
    "all rules": lambda instances, _: MODEL.unlabelled_loss(instances, "none"),
    "one rule": lambda instances, _: MODEL.unlabelled_loss(instances, "none", rules="the root is last"),
}


@pytest.mark.parametrize("loss", CALLS)
def test_losses_and_gradients_match_enumeration(loss):
    instances, gold, inputs = problem()
    found = CALLS[loss](instances, gold)
    expected = torch.stack([by_enumeration(loss, **data, gold=own) for data, own in zip(instances, gold, strict=True)])
    torch.testing.assert_close(found, expected)
    assert found[0] != 0
    upstream = torch.tensor([1.0, -2.0, 0.5], dtype=torch.double)
    gradients = [torch.autograd.grad(values, inputs, upstream, materialize_grads=True) for values in (found, expected)]
    torch.testing.assert_close(*gradients)


def test_gradcheck():
    instances, gold, inputs = problem()
    assert torch.autograd.gradcheck(lambda *_: MODEL(instances, gold, "mean"), inputs)  # it changes them in place


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_tensors_come_back_as_they_came(dtype):
    instances, gold, inputs = problem(dtype)
    loss = pickle.loads(pickle.dumps(MODEL))(instances, gold)
    assert loss.dtype == torch.float32
    assert {gradient.dtype for gradient in torch.autograd.grad(loss, inputs)} == {dtype}


def test_the_hinge_loss_serves_a_model_that_is_too_wide_for_sums():
    def matching(m, scores):
        y = m.labels(len(scores), [f"label {code}" for code in range(len(scores))], name="y")
        m.maximize(y.score(scores))
        m.hard(sc.all_different(y), name="distinct")

    model, instances = ConstrainedModel(sc.compile(matching)), [{"scores": (4 * torch.eye(40)).requires_grad_()}]
    with pytest.raises(sc.IntractableError, match="distinct"):
        model(instances, [torch.arange(40)])
    assert model.hinge_loss(instances, model.compiled.solve_many(instances)) == 0
    loss = model.hinge_loss(instances, [[1, 0, *range(2, 40)]])
    assert loss == 10
    assert torch.autograd.grad(loss, instances[0]["scores"])[0][:2, :2].tolist() == [[1, -1], [-1, 1]]


@pytest.mark.parametrize("call", [MODEL, MODEL.hinge_loss])
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"heads": [2, 1, 0, 3], "size": 2, "flag": True}, "instance 2: gold breaks the hard rule 'tree'"),
        ({"heads": [2, 1, -1, -1]}, "instance 2: gold breaks the hard rule 'tree'"),
        ({"heads": [0, 1]}, r"instance 2: the gold of 'heads' has shape \(2,\)"),
        ({"heads": [0, 1, 1, 5]}, "instance 2: unknown label 5"),
        ({"size": 1}, "instance 2: the gold of 'size' has a value outside"),
        ({"head": [0, 1, 1, 1]}, "instance 2: gold must map names among"),
    ],
)
def test_bad_gold_is_named(call, last, message):
    instances, gold, _ = problem()
    with pytest.raises(sc.ModelError, match=message):
        call(instances, [*gold[:2], last])


@pytest.mark.parametrize(("labels", "gold"), [([-1, 1], [-1, -100]), (["a", "b"], [0, -1]), (["a", None], [0, -1])])
def test_a_negative_number_is_unknown_unless_it_is_a_label(labels, gold):
    model = ConstrainedModel(lambda m, scores: m.maximize(m.labels(2, labels).score(scores)))
    assert model([{"scores": torch.zeros(2, 2)}], [gold]).exp().item() == pytest.approx(0.5)


def test_no_gradient_is_lost_in_silence():
    def build(m, scores):
        m.maximize(m.labels(1, ["a", "b"]).score(scores if scores[0][0] > 0 else -scores))

    scores = torch.ones(1, 2, requires_grad=True)
    with pytest.raises(sc.ModelError, match="no gradient"):
        ConstrainedModel(build).log_partition([{"scores": scores}])
    with pytest.raises(sc.ModelError, match="no gradient reaches the list"):
        ConstrainedModel(build).log_partition([{"scores": list(scores)}])
    with torch.no_grad():
        assert ConstrainedModel(build).log_partition([{"scores": scores}]) == scores.logsumexp(1)
