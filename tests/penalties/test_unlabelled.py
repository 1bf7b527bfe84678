import numpy as np
import pytest

import softcfn as sc

COLOURS = ["red", "green", "blue"]


def count(inputs, labels, sample_weight=None):
    """A scorer: for each of six words, the log-share of each colour."""
    counts = np.full((6, 3), 0.1)
    for words, colours, weight in zip(inputs, labels, [1] * len(inputs) if sample_weight is None else sample_weight):  # noqa: B905
        np.add.at(counts, (words, [COLOURS.index(colour) for colour in colours]), weight)
    return np.log(counts / counts.sum(1, keepdims=True))


def labeller(rules):
    decoder = sc.Decoder(COLOURS, rules)
    return lambda scorer, inputs: decoder.decode([scorer[words] for words in inputs])


@pytest.mark.parametrize("options", [{}, {"folds": 1}, {"weight": 0.1}])
def test_rules_teach_words_that_have_no_label(options):
    """Word w has the colour w % 3. Word 3 can only be learned from words 1 and 2, and word 4 only after word 3."""
    data = [[0, 1, 2]], [COLOURS], [[3, 1, 2], [3, 4, 2], [0, 1, 5]] * 6
    taught = sc.learn_from_unlabelled(count, labeller(sc.all_different), *data, **options)
    assert taught.argmax(1).tolist() == [0, 1, 2, 0, 1, 2]
    assert sc.learn_from_unlabelled(count, labeller(None), *data, **options).argmax(1).tolist() == [0, 1, 2, 0, 0, 0]


def test_no_guess_is_made_by_a_scorer_that_was_fitted_on_it():
    seen = []

    def predict(fitted_on, inputs):
        assert "gold" in fitted_on and fitted_on.isdisjoint(inputs)
        seen.append(len(fitted_on) - 1)
        return inputs

    final = sc.learn_from_unlabelled(lambda inputs, _: set(inputs), predict, ["gold"], ["label"], range(9), rounds=2)
    assert seen == [0, 6, 6, 6]
    assert final == {"gold", *range(9)}


def test_inputs_without_a_guess_are_left_out_and_guesses_are_weighted():
    m = sc.Model()
    m.hard(m.bools(name="b") > 1)
    guesses = {"a": None, "b": m.solve(), "c": "C"}

    def fit(inputs, labels, sample_weight):
        return inputs, labels, sample_weight.tolist()

    fitted = sc.learn_from_unlabelled(fit, lambda _, inputs: map(guesses.get, inputs), "x", "X", "abc", weight=0.25)
    assert fitted == (["x", "c"], ["X", "C"], [1, 0.25])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gold": []}, "1 labelled inputs, but gold labels for 0"),
        ({"unlabelled": []}, "no unlabelled inputs"),
        ({"rounds": 0}, "rounds must be"),
        ({"folds": 1.5}, "folds must be"),
        ({"weight": -1}, "weight must be a positive number"),
        ({"predict": lambda scorer, inputs: []}, "given 1 inputs, but returned 0"),
        ({"predict": lambda scorer, inputs: [None]}, "no labels for any unlabelled input"),
        ({"fit": lambda inputs, labels: None}, "fit must return the scorer"),
    ],
)
def test_bad_input_is_named(changes, message):
    good = {"fit": count, "predict": labeller(None), "inputs": [[0]], "gold": [["red"]], "unlabelled": [[1]]}
    with pytest.raises((sc.ModelError, TypeError), match=message):
        sc.learn_from_unlabelled(**good | changes)
