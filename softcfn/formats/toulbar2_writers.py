"""Writing .wcsp and .cfn files."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from softcfn.compiler.cutoff import without_cutoff
from softcfn.expressions import Labels
from softcfn.formats.decomposition import Decomposition, Knapsack, listing, misfit
from softcfn.formats.tables import LARGEST_DOMAIN
from softcfn.formats.whole_costs import WholeCosts, whole_costs, writable_network
from softcfn.model.problem import Problem, Variable

_RESERVED = re.compile(r'[][{}/#":,\\\s\x00-\x1f\ud800-\udfff]')


def _functions(problem: Problem, kind: str) -> tuple[WholeCosts, list[int]]:
    """The functions, and the sizes of all the tape's variables."""
    network, cutoff = without_cutoff(writable_network(problem, kind))
    sizes = network.upper - network.lower + 1
    for variable in problem.variables.values():
        if sizes[variable.cells].max(initial=0) > LARGEST_DOMAIN:
            raise misfit(kind, f"the variable {variable.name!r} has over {LARGEST_DOMAIN:,} values")
    return whole_costs(Decomposition(network, kind, keywords=True), cutoff), sizes.tolist()


def _weighted_values(knapsack: Knapsack, numbers: list[int]) -> list[tuple[int, int, int]]:
    return [
        (numbers[variable], value, int(weight))
        for variable, weights in knapsack.weights.items()
        for value, weight in enumerate(weights.tolist())
        if weight
    ]


def _line(*fields: Any) -> str:
    return " ".join(map(str, fields)) + "\n"


def wcsp_text(problem: Problem, name: str) -> Iterator[str]:
    whole, sizes = _functions(problem, ".wcsp")
    declared = problem.declared()[: len(sizes)]
    numbers, domains, top = (np.cumsum(declared) - 1).tolist(), np.array(sizes, int)[declared].tolist(), whole.forbidden
    count = len(whole.tables) + len(whole.counting) + len(whole.knapsacks) + (whole.constant > 0)
    yield _line(_plain_names([name])[0], len(domains), max(domains, default=0), count, max(whole.bound, 0))
    yield _line(*domains)

    def head(scope: Iterable[int], *rest: Any) -> str:
        variables = [numbers[variable] for variable in scope]
        return _line(len(variables), *variables, *rest)

    if whole.constant:
        yield head((), whole.constant, 0)
    for table in whole.tables:
        default, tuples, costs = listing(table, sizes)
        yield head(table.scope, int(min(default, top)), len(costs))
        rows = np.column_stack([tuples, np.minimum(costs, top).astype(np.int64)])
        yield (("%d " * len(table.scope) + "%d\n") * len(rows)) % tuple(rows.ravel().tolist())
    for keyword, scope, cost, given in whole.counting:
        rest = [given["min"], given["max"], len(given["values"]), *given["values"]] if given else []
        yield head(scope, -1, keyword, "var", int(min(cost, top)), *rest)
    for knapsack in whole.knapsacks:
        items = _weighted_values(knapsack, numbers)
        yield head(knapsack.weights, -1, "knapsackv", knapsack.capacity, len(items), *np.ravel(items))


def cfn_text(problem: Problem, name: str) -> Iterator[str]:
    whole, sizes = _functions(problem, ".cfn")
    numbers = (np.cumsum(problem.declared()) - 1).tolist()
    sign, scale = -1 if problem.maximizing else 1, 10**whole.decimals
    if -scale < sign * whole.bound < 0 and whole.loose:  # toulbar2 misses the sign of a bound such as -0.5
        whole = whole._replace(bound=scale * problem.maximizing)
    top, decimal = whole.forbidden, f"%.{whole.decimals}f"

    def signed(costs: Any) -> Any:
        return sign * np.minimum(costs, top) / scale + 0.0

    def functions() -> Iterator[tuple[Iterable[int], str]]:
        if whole.constant:
            yield (), f'"costs": [{decimal % (sign * whole.constant / scale)}]'
        for table in whole.tables:
            default, tuples, costs = listing(table, sizes)
            if table.tuples is None and len(table.scope) <= 3 and len(table.costs) <= 2 * tuples.size + 4:
                entries = ", ".join([decimal] * len(table.costs)) % tuple(signed(table.costs).tolist())
                yield table.scope, f'"costs": [{entries}]'
            else:
                rows = tuple(np.column_stack([tuples, signed(costs)]).ravel().tolist())
                entries = ", ".join(["%d, " * len(table.scope) + decimal] * len(costs)) % rows
                yield table.scope, f'"defaultcost": {decimal % signed(default)}, "costs": [{entries}]'
        for keyword, scope, cost, given in whole.counting:
            given = {"metric": "var", "cost": decimal % signed(cost), **given}
            yield scope, f'"type": "{keyword}", "params": {json.dumps(given)}'
        for knapsack in whole.knapsacks:
            given = {"capacity": knapsack.capacity, "weightedvalues": _weighted_values(knapsack, numbers)}
            given |= {"deltacosts": [], "lb": 0, "assigneddeltas": 0}
            yield knapsack.weights, f'"type": "knapsackv", "params": {json.dumps(given)}'

    bound = "<>"[problem.maximizing] + decimal % (sign * whole.bound / scale + 0.0)
    yield f'{{\n"problem": {json.dumps({"name": _plain_names([name])[0], "mustbe": bound}, ensure_ascii=False)},\n'
    yield f'"variables": {_cfn_variables(problem)},\n"functions": {{'
    for number, (scope, fields) in enumerate(functions()):
        yield f'{"," * (number > 0)}\n  "f{number}": {{"scope": {[numbers[variable] for variable in scope]}, {fields}}}'
    yield "\n}\n}\n"


def _cfn_variables(problem: Problem) -> str:
    """One array called x, as an anonymous file gives, stays anonymous."""
    variables = list(problem.variables.values())
    domains = [domain for variable in variables for domain in _domains(problem, variable)]
    if list(problem.variables) == ["x"] and variables[0].array.ndim == 1 and set(map(type, domains)) == {int}:
        return json.dumps(domains)
    cells = [(variable.name, *index) for variable in variables for index in np.ndindex(variable.array.shape)]
    names = _plain_names("_".join(map(str, cell)) for cell in cells)
    fields = (json.dumps(dict([entry]), ensure_ascii=False)[1:-1] for entry in zip(names, domains, strict=True))
    return "{" + ",".join(f"\n  {field}" for field in fields) + "\n}"


def _domains(problem: Problem, variable: Variable) -> list[Any]:
    """Per cell, the names of its values, or their number if they count from 0."""
    array, tape = variable.array, problem.tape
    if isinstance(array, Labels):
        return [_plain_names(map(str, array.labels))] * array.size
    bounds = zip(tape.lower[variable.cells].tolist(), tape.upper[variable.cells].tolist(), strict=True)
    return [[f"v{value}" for value in range(lower, upper + 1)] if lower else upper + 1 for lower, upper in bounds]


def _plain_names(names: Iterable[str]) -> list[str]:
    """Distinct names that toulbar2 reads as one word each, and not as numbers. Those that are fine stay as they are."""
    names = list(names)
    plain = [_RESERVED.sub("_", name) for name in names]
    plain = [name if name and not name[0].isdigit() and name[0] not in "+-." else f"v{name}" for name in plain]
    firsts = {name: place for place, name in reversed(list(enumerate(names))) if name == plain[place]}
    for place, name in enumerate(plain):
        while firsts.setdefault(plain[place], place) != place:
            plain[place] = f"{name}_{place}" if plain[place] == name else plain[place] + "_"
    return plain
