"""Readable names for a program's columns."""

import numpy as np

from softcfn.compiler.network import Network
from softcfn.expressions import Labels
from softcfn.expressions.data import subscript
from softcfn.gates.kinds import Ints


def column_names(network: Network, literals: Ints, indicators: tuple[Ints, Ints, Ints]) -> list[str]:
    """``x[2]`` for a variable, ``tag[0]=VERB`` for an indicator, ``z[rule][3]`` for a soft rule, else ``aux7``.

    ``indicators`` lists the indicators' literals, their gates and their values.
    """
    problem, terms, count = network.problem, network.terms, network.variable_count
    cells = problem.cell_names()
    labels: list[tuple | None] = [None] * len(cells)
    for variable in problem.variables.values():
        if isinstance(variable.array, Labels):
            labels[variable.cells] = [variable.array.labels] * variable.array.size

    def with_value(cell: int, value: int) -> str:
        cell_labels = labels[cell]
        return f"{cells[cell]}={value if cell_labels is None else cell_labels[value]}"

    names = {}
    views = terms.views
    holding = np.where(network.circuit.gates["upper"][views["gate"]] == 1, 2 * views["gate"] + (views["scale"] > 0), 0)
    for number, rule in enumerate(problem.rules):
        elements = holding[terms.rule_starts[number] : terms.rule_starts[number + 1]].tolist()
        for index, literal in zip(np.ndindex(rule.shape), elements, strict=True):
            names[literal] = f"z[{rule.name}]{subscript((*rule.origin, *index))}"
    for cell in range(count):
        cell_labels = labels[cell]
        names[2 * cell + 2] = cells[cell] if cell_labels is None else with_value(cell, min(1, len(cell_labels) - 1))
    for literal, gate, value in zip(*(part.tolist() for part in indicators), strict=True):
        if gate <= count:
            names[literal] = with_value(gate - 1, value)
    return [names.get(literal) or f"aux{column}" for column, literal in enumerate(literals.tolist())]
