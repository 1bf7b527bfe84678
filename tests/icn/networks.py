"""Random networks and rows for the property tests."""

import numpy as np

from softcfn.icn import ALL, CostFunction, Space
from softcfn.icn.evidence import usable_steps
from softcfn.icn.network import Network, Term


def random_genome(rng):
    genome = np.zeros(29, int)
    genome[rng.choice(18, rng.integers(1, 5), replace=False)] = 1
    genome[18:20] = rng.integers(0, 2, 2)
    genome[20 + rng.integers(9)] = 1
    return genome


def steps_by_operation():
    """Every operation, with the steps that a search would try for it."""
    rows = [[1, 2, 3, 1], [2, 1, 1, 2], [1, 1, 1, 3], [0, 0, 2, 1]]
    space = Space.from_rows(rows * 3, [0, 0, 0, 1] * 3, range(4), 2)
    steps = {}
    for layer in ("transformation", "aggregation", "comparison"):
        for step in usable_steps(ALL, layer, space):
            steps.setdefault(step.operation.name, []).append(step)
    for name in ("above", "below", "away"):
        steps[name] = [ALL[name](bound, unit) for bound in (1, "p", "n-1") for unit in ALL[name].kinds[1].tried]
    for operation in ALL:
        if operation.grades and not operation.needs_data:
            sizes = [("p",), (3,)] if "window" in operation.grades else [()]
            steps[operation.name] = [operation(*size, *bound) for size in sizes for bound in bounds(2, "p")]
    return steps


def bounds(*limits):
    return [(relation, limit) for relation in ("at most", "at least", "exactly") for limit in limits]


def random_data(rng, n, domain):
    """Two arrays with an entry per position, one with an entry per value, and a number."""
    each = rng.integers(-1, 5, (2, n))
    return each[0], each[1], rng.integers(0, 4, len(domain)), int(rng.integers(1, 4))


def data_steps_by_operation():
    """Every operation on data, with the steps that a search would try for data of that form."""
    data = random_data(np.random.default_rng(0), 4, range(1, 7))
    space = Space.from_rows([[1, 2, 3, 1], [2, 1, 1, 2]], [0, 1], range(1, 7), data)
    steps = {}
    for layer in ("transformation", "aggregation"):
        for step in usable_steps(ALL, layer, space):
            if step.operation.needs_data:
                steps.setdefault(step.operation.name, []).append(step)
    for name in ("changes_to_prefixes", "changes_to_groups"):
        steps[name] = [ALL[name]("p[0][i]", *bound) for bound in bounds("p[3]", "-p[3]+1")]
    return steps


STEPS, DATA_STEPS = steps_by_operation(), data_steps_by_operation()


def pick(rng, options):
    return options[rng.integers(len(options))]


def function_around(step):
    """The simplest function whose output shows a step's."""
    layer = step.operation.layer
    if layer == "transformation":
        return CostFunction.build([step, ("weight", "i+1")], combination="multiply")
    if layer == "comparison":
        return CostFunction.build("T0", "sum", step)
    return CostFunction.build(None if step.operation.whole_row else [("diagonal", "-")], step)


def random_function(rng):
    def step(layer):
        return pick(rng, STEPS[pick(rng, [name for name in STEPS if ALL[name].layer == layer])])

    def term():
        aggregation = step("aggregation")
        count = 0 if aggregation.operation.whole_row else rng.integers(1, 3)
        transformations = tuple(step("transformation") for _ in range(count))
        return Term(transformations, pick(rng, ["add", "multiply"]), aggregation, step("comparison"))

    return CostFunction(Network(tuple(term() for _ in range(rng.integers(1, 3))), pick(rng, ["add", "max"])))


def every_row(n, domain):
    return np.array(domain)[np.indices((len(domain),) * n).reshape(n, -1).T]
