import itertools
import math
import pickle

import numpy as np
import pytest

import softcfn as sc
from tests.exact.spellings import SPELLINGS, objectives

LABELS = ["A", "B", "C"]


def instances(seed, lengths, k=3):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(n, k)) for n in lengths], rng.normal(size=(k, k)), [rng.random(n) < 0.5 for n in lengths]


def named_rules(penalties):
    def rules(m, y, mask):
        for name, penalty in penalties.items():
            first = len(m.rules)
            SPELLINGS[name][0](m, y, mask, penalty)
            m.rules[first:] = [rule._replace(name=name) for rule in m.rules[first:]]

    return rules


def codes_of(result, instance):
    return tuple(result.codes[result.offsets[instance] : result.offsets[instance + 1]].tolist())


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_matches_brute_force_under_any_weight(name):
    scores, transitions, masks = instances(len(name), [1, 2, 5, 3, 5, 5, 4])
    decoder = sc.Decoder(LABELS, named_rules({name: 0.7}), transitions=transitions)
    for weight in (2.0, 0.0, -1.0, math.inf):
        result = decoder.decode(scores, data={"mask": masks}, weights={name: weight})
        assert result.fallbacks == 0
        for i, (own, mask) in enumerate(zip(scores, masks, strict=True)):
            truth = objectives(own, transitions, mask, {name: 0.7 * weight})
            assert result.objectives[i] == pytest.approx(max(truth.values()))
            assert result.feasible[i] == (result[i] is not None) == (max(truth.values()) > -math.inf)
            if result.feasible[i]:
                assert truth[codes_of(result, i)] == pytest.approx(result.objectives[i])
                assert result.totals[name][i] == pytest.approx(0.7 * SPELLINGS[name][1](codes_of(result, i), mask))


def test_rules_are_traced_once_per_length_whatever_the_weights():
    lengths = []

    def rules(m, y, mask):
        lengths.append(len(y))
        m.soft(mask.implies(y == "A"), name="rule")

    scores, _, masks = instances(0, [3, 4, 3, 4])
    decoder = sc.Decoder(LABELS, rules)
    for weight in (1, 0, -2):
        decoder.decode(scores, data={"mask": masks}, weights={"rule": weight})
    assert sorted(lengths) == [3, 4]


@pytest.mark.parametrize("plain", [False, True])
def test_scales_ends_and_loss(plain):
    scores, transitions, masks = instances(1, [4, 1, 3])
    scores[0][1, 2] = transitions[0, 1] = -np.inf
    start, end = np.array([0.3, -1, 2]), np.array([1, 0, -np.inf])
    gold = [list("ACCB"), ["B"], list("AAC")]
    traced = named_rules({"exists": 1.5, "by implies": 0.5})
    rules = (lambda m, y, mask: traced(m, y, np.array(mask.tolist()))) if plain else traced
    decoder = sc.Decoder(LABELS, rules, transitions=transitions, start=start, end=end)
    options = {"data": {"mask": masks}, "emission_scale": 0.5, "transition_scale": 2, "gold": gold, "loss": 0.8}
    result = decoder.decode(scores, **options)
    assert result.fallbacks == (3 if plain else 0)
    assert (decoder.obstacle is not None) == plain
    for i, own in enumerate(scores):
        shifted = 0.5 * own + 0.8 * (np.array(LABELS) != np.array(gold[i])[:, None])
        shifted[0] += 2 * start
        shifted[-1] += 2 * end
        truth = objectives(shifted, 2 * transitions, masks[i], {"exists": 1.5, "by implies": 0.5})
        assert result.objectives[i] == pytest.approx(max(truth.values()))
    again = decoder.evaluate(scores, list(result), **options)
    assert again.objectives == pytest.approx(result.objectives)
    of_gold = decoder.evaluate(scores, gold, data={"mask": masks}, weights={"exists": math.inf})
    assert of_gold.totals["exists"].tolist() == [0, 1.5, 0]
    assert not of_gold.feasible.any()  # a forbidden score, a broken rule and a forbidden end
    model = decoder.model(scores[0], {"mask": masks[0]})
    assert model.solve().objective == pytest.approx(decoder.decode(scores, data={"mask": masks}).objectives[0])


def test_a_mask_with_holes_equals_the_single_decodes():
    rng = np.random.default_rng(2)
    padded, mask, flags = rng.normal(size=(6, 7, 3)), rng.random((6, 7)) < 0.6, rng.random((6, 7)) < 0.5
    mask[3] = False
    padded[~mask] = np.nan
    rules = named_rules({"once_by_comparison": 2.0, "by implies": 1.0, "ends agree": 1.0})
    decoder = sc.Decoder(LABELS, rules, transitions=rng.normal(size=(3, 3)))
    result = decoder.decode(padded, mask.astype(int), data={"mask": flags})
    assert result[3].tolist() == []
    for i in range(6):
        single = decoder.decode([padded[i][mask[i]]], data={"mask": [flags[i][mask[i]]]})
        assert result[i].tolist() == single[0].tolist()
        assert result.padded()[i][mask[i]].tolist() == single.codes.tolist()
    assert (result.padded()[~mask] == -1).all()


def test_tensors():
    torch = pytest.importorskip("torch")
    scores, mask = torch.randn(3, 5, 3, requires_grad=True), torch.rand(3, 5) < 0.8
    decoder = sc.Decoder(3, lambda y: (y == 0).sum() <= 1, transitions=torch.nn.Parameter(torch.eye(3)))
    for own in (scores, scores.bfloat16()):
        expected = decoder.decode(own.detach().double().numpy(), mask.numpy())
        assert decoder.decode(own, mask).codes.tolist() == expected.codes.tolist()
        assert decoder.decode([row[kept] for row, kept in zip(own, mask, strict=True)]).codes.tolist() == list(
            expected.codes
        )


@pytest.mark.parametrize("kind", [int, float])
def test_numbers_as_data_per_token_and_per_instance(kind):
    def rules(m, y, price, budget, allowed):
        m.hard(((y == "A") * price).sum() <= budget)
        m.soft((y.onehot & allowed).any(-1), 2.0)

    rng, decoder = np.random.default_rng(3), sc.Decoder(LABELS, rules)
    for largest in (3, 9):  # the second batch widens the bounds
        scores = [rng.normal(size=(n, 3)) + np.array([2, 0, 0]) for n in (4, 2, 4)]
        prices = [rng.integers(0, largest, len(own)).astype(kind) for own in scores]
        allowed, budgets = [rng.random(own.shape) < 0.6 for own in scores], rng.integers(0, 2 * largest, 3)
        result = decoder.decode(scores, data={"price": prices, "budget": budgets, "allowed": allowed})
        for i, own in enumerate(scores):
            paths = map(np.array, itertools.product(range(3), repeat=len(own)))
            within = [v for v in paths if prices[i][v == 0].sum() <= budgets[i]]
            best = max((own - 2 * ~allowed[i])[np.arange(len(own)), v].sum() for v in within)
            assert result.objectives[i] == pytest.approx(best)


@pytest.mark.parametrize("extra", ["priority", "hamming", "variable", "objective", "predicate"])
def test_anything_that_a_model_takes(extra):
    def rules(m, y, mask):
        if extra == "priority":
            m.soft(y[0] == "A", 0.01, priority=1)
        elif extra == "hamming":
            m.soft((y == "A").implies(mask).all(), 0.9, measure="hamming")
        elif extra == "variable":
            m.soft(y == m.labels((), LABELS, name="topic"), 0.9)
        elif extra == "objective":
            m.minimize(0.9 * (y == "A").sum())
        else:
            m.soft(sc.holds(lambda v: v[0] != v[-1], y.codes), 0.9)

    scores, _, masks = instances(4, [3, 4, 4])
    decoder = sc.Decoder(LABELS, rules)
    result = decoder.decode(scores, data={"mask": masks})
    for i, own in enumerate(scores):
        m = sc.Model()
        y = m.labels(len(own), LABELS)
        rules(m, y, masks[i])
        m.penalize(y.score(own), -1.0)
        assert result.objectives[i] == pytest.approx(-m.solve("highs").objective)
    assert decoder.evaluate(scores, list(result), data={"mask": masks}).objectives == pytest.approx(result.objectives)


def test_an_instance_past_the_budget_is_still_exact():
    scores = np.random.default_rng(5).normal(size=(24, 24)) * 0.01 + np.arange(24)
    decoder = sc.Decoder(24, sc.all_different)
    result = decoder.decode([np.eye(24), scores])
    assert result.fallbacks == 1
    assert result.objectives == pytest.approx([24, decoder.model(scores).solve("highs").objective])


def test_threads_streams_and_pickles_agree():
    scores, transitions, masks = instances(6, np.random.default_rng(0).integers(1, 15, 1500))
    rules = named_rules({"once_by_comparison": 2.0, "by implies": 1.0})
    decoder = sc.Decoder(LABELS, rules, transitions=transitions, n_jobs=3)
    expected = [own.tolist() for own in decoder.decode(scores, data={"mask": masks})]
    copy = pickle.loads(pickle.dumps(decoder))
    copy.n_jobs = 1
    pairs = itertools.cycle((own, {"mask": mask}) for own, mask in zip(scores, masks, strict=True))
    assert [own.tolist() for own in itertools.islice(copy.stream(pairs, 100), 1500)] == expected


def is_bio(tags):
    return all(tag[0] != "I" or before[1:] == tag[1:] for before, tag in itertools.pairwise(["O", *tags]))


def is_bilou(tags):
    return all(
        (before[0] in "BI") == (tag[0] in "IL") and (tag[0] not in "IL" or before[1:] == tag[1:])
        for before, tag in itertools.pairwise(["O", *tags, "O"])
    )


@pytest.mark.parametrize(("rule", "marks", "valid"), [(sc.bio, "BI", is_bio), (sc.bilou, "BILU", is_bilou)])
def test_span_tags(rule, marks, valid):
    tags = ["O", *(f"{mark}-{kind}" for kind in ("PER", "LOC") for mark in marks)]
    m = sc.Model()
    y = m.labels(3, tags)
    paths = np.array(list(itertools.product(range(len(tags)), repeat=3)))
    assert rule(y).all().value_under(paths).tolist() == [valid([tags[code] for code in path]) for path in paths]
    scores = instances(7, [1, 2, 3, 9, 30], len(tags))[0]
    assert all(valid(own) for own in sc.Decoder(tags, rule).decode(scores))


GOOD = [np.zeros((2, 3))]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[np.zeros((2, 4))]], {}, r"instance 0 have shape \(2, 4\)"),
        ([np.zeros((2, 3))], {}, r"pass \[scores\]"),
        ([[*GOOD, np.array([[0, 0, 0], [0, np.nan, 0]])]], {}, r"instance 1 have NaN at \[1, 1\]"),
        ([[np.full((1, 3), np.inf)]], {}, r"\+inf"),
        ([np.zeros((1, 2, 3)), np.ones((1, 3))], {}, "the mask has shape"),
        ([np.zeros((1, 2, 3)), np.full((1, 2), 2)], {}, "0 and 1"),
        ([GOOD], {"transitions": np.zeros((2, 2))}, "transition scores have shape"),
        ([GOOD], {"weights": {"veb": 1}}, "'veb', but the rules are"),
        ([GOOD], {"weights": {"verb": math.nan}}, "must be a number"),
        ([GOOD], {"gold": [["A", "D"]]}, "unknown label 'D'"),
        ([GOOD], {"gold": [[0, -100]]}, "the code -100"),
        ([GOOD], {"data": {"flag": [[True]]}}, "instance 0, which has 2 tokens"),
    ],
)
def test_bad_input(arguments, options, message):
    decoder = sc.Decoder(LABELS, lambda m, y, **data: m.soft((y == "A").any(), name="verb"))
    with pytest.raises(sc.ModelError, match=message):
        decoder.decode(*arguments, **options)


def test_errors_in_the_rules_reach_the_caller():
    with pytest.raises(sc.ModelError, match="unknown label 'Z'"):
        sc.Decoder(LABELS, lambda m, y: m.hard(y != "Z")).decode(GOOD)
    with pytest.raises(TypeError, match="mask"):
        sc.Decoder(LABELS, lambda m, y, mask: None).decode(GOOD)
    with pytest.raises(sc.ModelError, match="not a BIO tag"):
        sc.Decoder(LABELS, sc.bio).decode(GOOD)
    assert list(sc.Decoder(LABELS).decode([])) == []


def test_an_unknown_option_is_named_with_the_known_ones():
    with pytest.raises(TypeError, match="unknown option 'n_jobs'; the options are transitions, start, end, weights"):
        sc.Decoder(LABELS).decode(GOOD, n_jobs=1)


def test_a_time_limit_leaves_only_the_hard_instance_unproven():
    def rules(m, y):
        weights = np.random.default_rng(0).normal(size=(len(y), len(y)))
        m.soft(y[:, None] != y, weights, name="pairs")

    scores = [np.random.default_rng(1).normal(size=(length, 3)) for length in (3, 60)]
    result = sc.Decoder(3, rules, time_limit=1).decode(scores)
    assert result.proven.tolist() == [True, False] and result.feasible.all()
    assert result.objectives == pytest.approx(sc.Decoder(3, rules).evaluate(scores, list(result)).objectives)
    with pytest.raises(sc.ModelError, match="time_limit"):
        sc.Decoder(3, time_limit=-1)


def _agrees_with_its_models(decoder, scores, data, **options):
    result = decoder.decode(scores, data=data, **options)
    for i, own in enumerate(scores):
        solution = decoder.model(own, {name: values[i] for name, values in data.items()}, **options).solve()
        assert result.objectives[i] == pytest.approx(solution.objective if solution else -math.inf)
    return result


def test_whole_numbers_that_happen_to_be_0_and_1_stay_numbers():
    def rules(m, y, head, a, b):
        m.hard(y[head[0]] == "B")
        m.soft((np.diff(head) > 0).implies(y[1:] == "C"), 3.0)
        m.soft(sc.implies(a + b >= 2, y == "C"), 0.5)  # truth values count, as in expressions

    scores, _, masks = instances(8, [3, 3, 3])
    decoder = sc.Decoder(LABELS, rules)
    for heads in ([0, 1, 0], [2, 0, 2], [0, 1, 0]):
        data = {"head": [np.array(heads, np.uint8)] * 3, "a": masks, "b": [np.ones(3, bool)] * 3}
        result = _agrees_with_its_models(decoder, scores, data)
        assert result.fallbacks == 0 and {labels[heads[0]] for labels in result} == {"B"}
        assert result.totals["rule 3"].tolist() == [
            0.5 * (mask & (own != "C")).sum() for mask, own in zip(masks, result, strict=True)
        ]


def test_floats_text_penalties_and_positions_are_compiled():
    def rules(m, y, confidence, word, position, key):
        m.hard(sc.implies(confidence > 0.7, y != "A"))
        m.soft(sc.implies(word == "the", y == "B"), confidence, name="words")
        m.soft(y[position] == "C", 2.0)
        m.soft(sc.implies(key[1:] != key[:-1], y[1:] == y[:-1]), 0.5)

    rng, lengths = np.random.default_rng(9), [1, 4, 4, 7, 4, 7]
    scores, transitions, _ = instances(9, lengths)
    data = {
        "confidence": [rng.random(n) for n in lengths],
        "word": [rng.choice(["the", "cat"], n).tolist() for n in lengths],
        "position": [rng.integers(n) for n in lengths],
        "key": [2**60 + rng.integers(2, size=n) for n in lengths],
    }
    decoder = sc.Decoder(LABELS, rules, transitions=transitions)
    for weight in (1.0, 0.0, 3.0, math.inf):
        assert _agrees_with_its_models(decoder, scores, data, weights={"words": weight}).fallbacks == 0


def test_changed_and_replaced_rules_are_noticed():
    most, scores = 3, [np.array([[0, 1.0, 0]] * 4)]
    decoder = sc.Decoder(LABELS, lambda y: (y == "B").sum() <= most)
    assert decoder.decode(scores).objectives == [3]
    most = 1
    assert decoder.decode(scores).objectives == [1]
    decoder.rules = lambda y: y == "A"
    assert decoder.decode(scores)[0].tolist() == ["A"] * 4


def test_an_empty_sequence_keeps_the_rules_that_read_no_token():
    def rules(m, y, mask):
        m.hard(mask[0].implies(y[0] == "A"))
        m.soft((y == "B").any(), 2.0)

    data = {"mask": [np.zeros(0, bool), np.ones(1, bool)]}
    result = _agrees_with_its_models(sc.Decoder(LABELS, rules), [np.zeros((0, 3)), np.zeros((1, 3))], data)
    assert result.objectives.tolist() == [-2, -2]


@pytest.mark.parametrize("weight", [0.0, 1.0, 1e18])
def test_infinite_and_huge_costs_under_a_weight(weight):
    def rules(m, y):
        m.penalize(sc.constant([np.inf, 1.0, 0.0])[y], name="table")
        m.soft(y[0] == "C", name="table")

    scores = instances(10, [3, 5])[0]
    assert _agrees_with_its_models(sc.Decoder(LABELS, rules), scores, {}, weights={"table": weight}).feasible.all()


@pytest.mark.parametrize("labels", [{"B": 1, "C": 2, "A": 0}, {1: "B", 2: "C", 0: "A"}])
def test_labels_as_a_mapping(labels):
    assert sc.Decoder(labels).decode([np.eye(3)])[0].tolist() == LABELS


@pytest.mark.parametrize("priority", [0, 1])  # with a priority, each instance is an ordinary model
def test_transition_scores_per_step(priority):
    rng = np.random.default_rng(11)
    padded, steps, mask = rng.normal(size=(5, 5, 3)), rng.normal(size=(5, 4, 3, 3)), rng.random((5, 5)) < 0.7
    mask[0], mask[1], steps[2, :, 0, 0] = False, np.arange(5) == 2, -np.inf
    decoder = sc.Decoder(LABELS, lambda m, y: m.soft((y == "A").sum() <= 1, 50.0, priority=priority), end=[0, 1, 2])
    result = decoder.decode(padded, mask, transitions=steps, transition_scale=2)
    scores = [rows[kept] for rows, kept in zip(padded, mask, strict=True)]
    tables = [rows[kept.nonzero()[0][1:] - 1] for rows, kept in zip(steps, mask, strict=True)]
    listed = decoder.decode(scores, transitions=tables, transition_scale=2)
    assert result.fallbacks == (5 if priority else 1) and listed.objectives == pytest.approx(result.objectives)
    for i in range(1, 5):
        places = np.arange(len(scores[i]))
        paths = [np.array(v) for v in itertools.product(range(3), repeat=len(places)) if v.count(0) <= 1]
        totals = [scores[i][places, v].sum() + 2 * (tables[i][places[:-1], v[:-1], v[1:]].sum() + v[-1]) for v in paths]
        model = decoder.model(scores[i], transitions=tables[i], transition_scale=2)
        assert [result.objectives[i], model.solve().objective] == pytest.approx([max(totals)] * 2)
    with pytest.raises(sc.ModelError, match="transition scores of instance 1 have shape"):
        decoder.decode(scores, transitions=[tables[0], *[np.zeros((9, 3, 3))] * 4])
