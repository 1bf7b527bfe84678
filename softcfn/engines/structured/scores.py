"""Costs that go straight from an instance's data to the items' options, with no gate to evaluate."""

import numpy as np

from softcfn.engines.structured.items import Items
from softcfn.engines.structured.layout import OPTION_COST, RUN
from softcfn.gates.kinds import IS, VAR, Circuit, Flags, Ints, Records, ranges


def score_runs(circuit: Circuit, scores: Records, items: Items) -> Records | None:
    """Each score as a run per value of its item's first variable, or as one run. None if one is over two items."""
    if not len(scores):
        return np.zeros(0, RUN)
    numbers = items.over(scores["first"], scores["second"])
    if np.count_nonzero(numbers < 0):
        return None
    own, lower = items.items[numbers], circuit.gates["lower"]
    strides = np.stack([scores["stride"], scores["second_stride"] * (scores["second"] > 0)])
    starts = scores["index"] + strides[0] * lower[scores["first"]] + strides[1] * lower[scores["second"]]
    outer, inner = np.where(own["first"] == scores["first"], strides, strides[::-1])
    inner, options = np.where(own["size"] == 1, outer, inner), own["rows"] * own["width"]
    counts = np.where(outer == own["size"] * inner, options, own["size"])
    owners, places = ranges(0 * counts, options // counts)
    runs = np.zeros(len(owners), RUN)
    runs["option"], runs["count"] = own["first_option"][owners] + places * counts[owners], counts[owners]
    runs["index"], runs["stride"] = starts[owners] + places * outer[owners], inner[owners]
    for field in ("weight", "source", "factor"):
        runs[field] = scores[field][owners]
    return runs


def option_costs(circuit: Circuit, terms: Records, items: Records, owners: Ints) -> tuple[Records, Flags]:
    """The terms that are paid at one option alone: those on a Boolean variable, or on a test of a variable."""
    gates, own = circuit.gates[terms["gate"]], items[np.maximum(owners[terms["gate"]], 0)]
    is_test = gates["op"] == IS
    is_test[is_test] = circuit.edges["literal"][gates["start"][is_test]] == 2 * own["first"][is_test]
    is_flag = (gates["op"] == VAR) & (gates["lower"] == 0) & (gates["upper"] == 1)
    place = np.where(is_flag, 1, gates["number"] - circuit.gates["lower"][own["first"]])
    chosen = (is_test | is_flag) & (own["second"] == 0) & (terms["origin"] == 0) & (place >= 0) & (place < own["rows"])
    costs = np.zeros(np.count_nonzero(chosen), OPTION_COST)
    costs["weight"], costs["factor"] = terms["weight"][chosen], terms["factor"][chosen]
    costs["option"] = (own["first_option"] + place)[chosen]
    return costs, chosen


def data_runs(costs: Records, inputs: Records, gate_count: int) -> tuple[Records, Records]:
    """As runs, the options' costs whose factors are real numbers among the data, if those merge well; and the rest."""
    places = np.flatnonzero((inputs["gate"] > 0) & (inputs["gate"] < gate_count) & (inputs["lower"] == -np.inf))
    input_of = np.full(gate_count, -1)
    input_of[inputs["gate"][places]] = places
    is_datum = input_of[costs["factor"]] >= 0
    runs, read = np.zeros(np.count_nonzero(is_datum), RUN), inputs[input_of[costs["factor"][is_datum]]]
    runs["weight"], runs["option"] = costs["weight"][is_datum], costs["option"][is_datum]
    runs["source"], runs["index"], runs["count"] = read["source"], read["index"], 1
    steps = np.sort(np.diff(runs["index"][runs["option"].argsort()]))
    runs["stride"] = max(steps[len(steps) // 2], 1) if len(steps) else 1  # not 1 if an item is a column of the data
    return (runs, costs[~is_datum]) if 2 * len(merged(runs)) < len(runs) else (runs[:0], costs)


def merged(runs: Records) -> Records:
    """Join the runs that continue each other, in the options and in the data."""
    if len(runs) < 2:
        return runs
    runs = runs[np.lexsort((runs["option"], runs["source"]))]
    one, other = runs[:-1], runs[1:]
    continues = one["option"] + one["count"] == other["option"]
    continues &= one["index"] + one["count"] * one["stride"] == other["index"]
    for field in ("weight", "stride", "source", "factor"):
        continues &= one[field] == other[field]
    firsts = np.flatnonzero(np.append(True, ~continues))
    joined = runs[firsts]
    joined["count"] = np.add.reduceat(runs["count"], firsts)
    return joined
