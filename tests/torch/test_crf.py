import copy
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import softcfn as sc

torch = pytest.importorskip("torch")
from softcfn.torch import ConstrainedCRF  # noqa: E402

TAGS = ["O", "B", "I"]
WEIGHTS = {"one span": 0.7, "marked, e.g. capitals": -0.4}


def rules(m, y, marked):
    m.hard(sc.bio(y), name="BIO")
    m.soft((y == "B").sum() <= 1, 2.0, measure="amount", name="one span")
    m.soft(y != "O", 1.5 * marked, name="marked, e.g. capitals")


def soft_rules(m, y):
    m.hard(sc.bio(y), name="BIO")
    m.soft((y == "B").any(), 2.0, name="a span")


def problem(batch_first=True):
    """A layer, and its arguments: sequences of 4, 1, 0 and 3 tokens, the last with a hole."""
    torch.manual_seed(0)
    crf = ConstrainedCRF(TAGS, rules, batch_first, weights=WEIGHTS).double()
    for scores in (crf.transitions, crf.start_transitions, crf.end_transitions):
        torch.nn.init.normal_(scores)
    tags = torch.tensor([[1, 1, 2, 0], [0, -100, -100, -100], [7, 7, 7, 7], [1, 0, 2, 2]])
    mask = torch.tensor([[1, 1, 1, 1], [1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 1, 1]]).bool()
    arrays = torch.randn(4, 4, 3, dtype=torch.double), tags, mask, torch.eye(4).flip(0).bool()
    emissions, tags, mask, marked = (array if batch_first else array.transpose(0, 1) for array in arrays)
    return crf, emissions.requires_grad_(), tags, mask, {"marked": marked}


def enumerated(crf, emissions, marked):
    """Every sequence of tags: its score, whether it is valid BIO, and what each soft rule costs."""
    paths = torch.tensor(list(itertools.product(range(3), repeat=len(emissions))))
    score = emissions[torch.arange(len(emissions)), paths].sum(1) + crf.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    score = score + crf.start_transitions[paths[:, 0]] + crf.end_transitions[paths[:, -1]]
    valid = (paths[:, 0] != 2) & ~((paths[:, :-1] == 0) & (paths[:, 1:] == 2)).any(1)
    spans, unmarked = ((paths == 1).sum(1) - 1).clamp(min=0), ((paths == 0) & marked).sum(1)
    first, second = crf.weights.values()
    return paths, score, valid, 2.0 * first * spans, 1.5 * second * unmarked


def by_enumeration(loss, crf, emissions, tags, marked):
    if not len(tags):
        return emissions.sum()
    paths, score, valid, spans, unmarked = enumerated(crf, emissions, marked)
    objective = (score - spans - unmarked).masked_fill(~valid, -torch.inf)
    gold = objective[((paths == tags) | (tags < 0)).all(1)].logsumexp(0)
    return {
        "likelihood": gold - objective.logsumexp(0),
        "hinge": (objective + 0.75 * (paths != tags).sum(1)).max() - gold,
        "log partition": objective.logsumexp(0),
        "all rules": score.logsumexp(0) - score[valid & (spans == 0) & (unmarked == 0)].logsumexp(0),
        "one rule": (score - unmarked)[valid].logsumexp(0) - (score - unmarked)[valid & (spans == 0)].logsumexp(0),
    }[loss]


def some_unknown(tags):
    return tags.masked_fill(tags == 1, -1)


def as_sets(tags):
    return (tags[..., None] == torch.arange(3)) | (tags[..., None] < 0)


CALLS = {
    "likelihood": lambda crf, e, t, m, d: crf(e, t, m, "none", data=d),
    "partial": lambda crf, e, t, m, d: crf.partial_log_likelihood(e, some_unknown(t), m, "none", data=d),
    "sets": lambda crf, e, t, m, d: crf.partial_log_likelihood(e, as_sets(some_unknown(t)), m, "none", data=d),
    "hinge": lambda crf, e, t, m, d: crf.hinge_loss(e, t, m, "none", data=d, margin=0.75),
    "log partition": lambda crf, e, t, m, d: crf.log_partition(e, m, data=d),
    "all rules": lambda crf, e, t, m, d: crf.unlabelled_loss(e, m, "none", data=d),
    "one rule": lambda crf, e, t, m, d: crf.unlabelled_loss(e, m, "none", data=d, rules=["one span"]),
}


@pytest.mark.parametrize("batch_first", [True, False])
@pytest.mark.parametrize("loss", CALLS)
def test_losses_and_gradients_match_enumeration(loss, batch_first):
    crf, emissions, tags, mask, data = problem(batch_first)
    found = CALLS[loss](crf, emissions, tags, mask, data)
    if loss in ("partial", "sets"):
        loss, tags = "likelihood", some_unknown(tags)
    rows = zip(
        *(array.unbind(0 if batch_first else 1) for array in (emissions, tags, data["marked"], mask)), strict=True
    )
    expected = torch.stack([by_enumeration(loss, crf, *(part[kept] for part in row)) for *row, kept in rows])
    torch.testing.assert_close(found, expected)
    assert found[0] != 0
    inputs, upstream = [emissions, *crf.parameters()], torch.tensor([1.0, -2.0, 3.0, 0.5], dtype=torch.double)
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs, upstream),
        torch.autograd.grad(expected, inputs, upstream, materialize_grads=True),
    )


def test_gradcheck():
    crf, emissions, tags, mask, data = problem()
    names = [name for name, _ in crf.named_parameters()]

    def likelihood(emissions, *parameters):
        named = dict(zip(names, parameters, strict=True))
        return torch.func.functional_call(crf, named, (emissions, tags, mask, "none"), {"data": data})

    assert torch.autograd.gradcheck(likelihood, (emissions, *crf.parameters()))


def test_marginals_and_the_best_tags():
    crf, emissions, _, mask, data = problem(batch_first=False)
    gradient = torch.autograd.grad(crf.log_partition(emissions, mask, data=data).sum(), emissions)[0]
    torch.testing.assert_close(crf.marginals(emissions, mask, data=data), gradient)
    paths, score, valid, spans, unmarked = enumerated(crf, emissions[:, 0], data["marked"][:, 0])
    best = crf.decode(emissions, mask, data=data)
    assert best[0] == paths[valid][(score - spans - unmarked)[valid].argmax()].tolist()
    assert list(map(len, best)) == [4, 1, 0, 3]
    alone = crf.decoder().decode([emissions[:, 0]], data={"marked": [data["marked"][:, 0]]})
    assert alone.codes.tolist() == best[0]


@pytest.mark.filterwarnings("ignore:where received a uint8")  # in pytorch-crf
@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize(("count", "batch_first", "masked"), [(5, True, True), (2, False, True), (1, False, False)])
def test_without_rules_it_is_pytorch_crf(count, batch_first, masked, reduction):
    layers = []
    for kind in (pytest.importorskip("torchcrf").CRF, ConstrainedCRF):
        torch.manual_seed(0)
        layers.append((kind(count, True) if batch_first else kind(num_tags=count)).double())
    torch.testing.assert_close(*(layer.state_dict() for layer in layers))
    emissions, tags = torch.randn(6, 6, count, dtype=torch.double, requires_grad=True), torch.randint(count, (6, 6))
    mask = (torch.ones(6, 6).tril() if batch_first else torch.ones(6, 6).triu()).bool() if masked else None
    results = []
    for layer in layers:
        value = layer(emissions, tags, mask=mask, reduction=reduction)
        results.append([value, torch.autograd.grad(value.square().sum(), [emissions, *layer.parameters()])])
    torch.testing.assert_close(*results)
    assert layers[0].decode(emissions, torch.ones(6, 6).bool() if mask is None else mask) == layers[1].decode(
        emissions, mask
    )


@pytest.mark.parametrize(("count", "most"), [(2, 6), (8, 1), (9, 4), (17, 2), (25, 0), (41, 5), (73, 3)])
def test_many_tags_and_states_match_a_plain_forward_algorithm(count, most):
    """These sizes reach every edge of the blocked matrix products."""
    torch.manual_seed(0)
    crf = ConstrainedCRF(count, lambda y: (y == 0).sum() <= most).double()
    torch.nn.init.normal_(crf.transitions)
    emissions = (torch.randn(12, 1, count, dtype=torch.double) + 2 * (torch.arange(count) == 0)).requires_grad_()

    def counted(logs):
        """By the number of zeros before this token, and then after it."""
        return torch.cat([torch.cat([logs.new_full((1, 1), -1e4), logs[:-1, :1]]), logs[:, 1:]], 1)

    logs = counted(crf.start_transitions + emissions[0] - 1e4 * torch.arange(most + 1)[:, None])
    for scores in emissions[1:]:
        logs = counted((logs[..., None] + crf.transitions).logsumexp(1) + scores)
    values = crf.log_partition(emissions)[0], (logs + crf.end_transitions).logsumexp((0, 1))
    torch.testing.assert_close(*[(own, torch.autograd.grad(own, [emissions, *crf.parameters()])) for own in values])


def test_state_dicts_and_copies():
    crf, plain = ConstrainedCRF(TAGS, soft_rules), ConstrainedCRF(3)
    assert list(plain.state_dict()) == ["start_transitions", "end_transitions", "transitions"]
    assert list(crf.weights) == ["a span"]
    torch.nn.init.constant_(crf.weights["a span"], 3.0)
    torch.nn.Sequential(crf).load_state_dict(torch.nn.Sequential(plain).state_dict())
    assert torch.equal(crf.transitions, plain.transitions)
    loaded, arguments = ConstrainedCRF(TAGS, soft_rules), (torch.randn(3, 2, 3), torch.zeros(3, 2, dtype=torch.long))
    loaded.load_state_dict(crf.state_dict())
    for other in (loaded, copy.deepcopy(crf), pickle.loads(pickle.dumps(crf))):
        assert other.weights["a span"] == 3
        assert other(*arguments) == crf(*arguments)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_tensors_come_back_as_they_came(dtype):
    crf, emissions, tags, mask, data = problem()
    narrow = emissions.detach().to(dtype).requires_grad_()
    for call in CALLS.values():
        found = call(crf.float(), narrow, tags.int(), mask.byte(), data)
        torch.testing.assert_close(found, call(crf, narrow.double(), tags, mask, data).float())
        found.sum().backward()
    assert crf.to(dtype).marginals(narrow, mask, data=data).dtype == narrow.grad.dtype == dtype


def test_a_loss_past_the_range_of_half_precision_is_finite():
    emissions = torch.tensor([0.0, 40.0], dtype=torch.float16).expand(100, 32, 2)
    found = ConstrainedCRF(2)(emissions, torch.zeros(100, 32, dtype=torch.long))
    assert found.item() == pytest.approx(-40 * 3200, rel=0.01)


@pytest.mark.parametrize("low", [-torch.inf, -1e30, -1e4])
def test_masked_scores_act_as_a_hard_rule(low):
    masked, ruled = ConstrainedCRF(TAGS), ConstrainedCRF(TAGS, sc.bio)
    masked.load_state_dict(ruled.state_dict())
    with torch.no_grad():
        masked.start_transitions[2] = masked.transitions[0, 2] = low
    emissions, tags = (100 * torch.randn(50, 2, 3)).requires_grad_(), torch.ones(50, 2, dtype=torch.long)
    values = [crf(emissions, tags) for crf in (masked, ruled)]
    torch.testing.assert_close(*[(value, torch.autograd.grad(value, emissions)) for value in values])


def test_torch_compile_leaves_the_layer_whole():
    crf, emissions, tags, mask, data = problem()
    graphs = []

    def loss(emissions):
        return crf(2 * emissions, tags, mask, data=data)

    compiled = torch.compile(loss, backend=lambda graph, _: graphs.append(graph) or graph)
    torch.testing.assert_close(*(torch.autograd.grad(call(emissions), emissions) for call in (loss, compiled)))
    assert len(graphs) == 1  # the product


def test_labels_that_are_numbers_are_not_taken_for_codes():
    crf = ConstrainedCRF([2, 1, 0], lambda y: y[0] == 2)
    assert crf(torch.randn(1, 1, 3), torch.tensor([[0]])).item() == pytest.approx(0, abs=1e-6)
    assert crf.decode(torch.randn(1, 1, 3)) == [[0]]


def test_other_variables_of_the_rules_are_summed_over():
    def with_switch(m, y):
        m.soft(m.bools(name="switch") == (y[0] == "B"), name="follows")

    crf, emissions = ConstrainedCRF(TAGS, with_switch), torch.randn(1, 1, 3).expand(1, 3, 3)
    assert crf(emissions, torch.arange(3)[None], reduction="none").exp().sum().item() == pytest.approx(1, abs=1e-6)


def test_the_hinge_loss_serves_rules_that_are_too_wide_for_sums():
    torch.manual_seed(0)
    crf, tags = ConstrainedCRF(40, sc.all_different, True), torch.arange(40)[None]
    emissions = (4 * torch.eye(40)[None]).requires_grad_()
    with pytest.raises(sc.ModelError, match="all_different"):
        crf(emissions, tags)
    assert crf.hinge_loss(emissions, tags) == 0
    loss = crf.hinge_loss(emissions, tags[:, [1, 0, *range(2, 40)]])
    assert loss.item() == pytest.approx(10, abs=1)
    assert torch.autograd.grad(loss, emissions)[0][0, :2, :2].tolist() == [[1, -1], [-1, 1]]


def test_training_recovers_a_penalty():
    crf, emissions = ConstrainedCRF(TAGS, soft_rules, True), torch.zeros(10, 1, 3)
    crf.requires_grad_(False).start_transitions.zero_(), crf.end_transitions.zero_()
    tags, weight = torch.tensor([[1]] * 9 + [[0]]), crf.weights["a span"].requires_grad_()
    optimizer = torch.optim.SGD([weight], 0.2)
    for _ in range(30):
        optimizer.zero_grad()
        (-crf(emissions, tags)).backward()
        optimizer.step()
    assert 2.0 * weight.item() == pytest.approx(np.log(9), abs=1e-4)


def test_a_soft_rule_without_a_parameter_is_reported():
    _, emissions, tags, mask, data = problem()
    with pytest.warns(UserWarning, match="has no parameter") as caught:
        ConstrainedCRF(TAGS, rules, True)(emissions, tags, mask, data=data)
    assert len(caught) == len(WEIGHTS)


@pytest.mark.parametrize("method", ["forward", "partial_log_likelihood", "hinge_loss"])
def test_impossible_gold_is_named(method):
    crf, emissions, tags, mask, data = problem()
    with pytest.raises(sc.ModelError, match=r"instance 3: gold breaks the hard rule 'BIO' at \[2\];"):
        getattr(crf, method)(emissions, torch.cat([tags[:3], torch.tensor([[1, 0, 0, 2]])]), mask, data=data)
    with pytest.raises(sc.ModelError, match="instance 0: gold has a score of -inf"):
        getattr(crf, method)(emissions + torch.tensor([0, 0, -torch.inf]), tags, mask, data=data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf, e, t: crf(e[0], t), "dimension of 3, got 2"),
        (lambda crf, e, t: crf(e[..., :2], t), "last dimension of emissions is 3, got 2"),
        (lambda crf, e, t: crf(e, t.T), "emissions and tags must match"),
        (lambda crf, e, t: crf.decode(e, t.T), "emissions and mask must match"),
        (lambda crf, e, t: crf(e, t, reduction="max"), "invalid reduction: max"),
        (lambda crf, e, t: crf(e, t + 3), "instance 0: token 0 has the tag 3"),
        (lambda crf, e, t: crf(e, t - 100), "use partial_log_likelihood"),
        (lambda crf, e, t: crf(e, t.float()), "whole numbers"),
        (lambda crf, e, t: crf(e * torch.nan, t), "NaN"),
        (lambda crf, e, t: crf(e, t, data={"marked": e[..., 0]}), "no gradient reaches the data 'marked'"),
        (lambda crf, e, t: crf.partial_log_likelihood(e, e), "must be truth values"),
        (lambda crf, e, t: crf.unlabelled_loss(e, rules="a spam"), "did you mean 'a span'"),
        (lambda crf, e, t: crf.unlabelled_loss(e + torch.tensor([0, -torch.inf, 0])), "the rules cannot all hold"),
        (lambda crf, e, t: crf.decode(e - torch.inf), "instance 0: no tags keep the hard rules"),
        (lambda crf, e, t: ConstrainedCRF(0), "invalid number of tags"),
        (lambda crf, e, t: ConstrainedCRF(TAGS, soft_rules, weights={"typo": 1})(e, t), "weight for 'typo'"),
    ],
)
def test_bad_input_is_named(call, message):
    emissions, tags = torch.randn(4, 2, 3, requires_grad=True), torch.zeros(4, 2, dtype=torch.long)
    with pytest.raises(ValueError, match=message):
        call(ConstrainedCRF(TAGS, soft_rules), emissions, tags)


def test_the_rest_of_softcfn_does_not_import_torch():
    code = "import sys, softcfn as sc; [getattr(sc, name) for name in sc.__all__]; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
