"""Other grades of the rule that a term states, such as "the sum of y is at most b"."""

from collections.abc import Iterator
from dataclasses import replace

from softcfn.icn.bounded_sums import EXTREME
from softcfn.icn.library import PAPER, Operations
from softcfn.icn.network import Network, Term
from softcfn.icn.operation import Step

_UNCHANGED = PAPER["C0"]()
_RELATIONS = {"above": "at most", "below": "at least", "away": "exactly"}
_PAPER_BOUNDS: dict[str, tuple[str, int | str]] = {
    "C0": ("exactly", 0),
    "C1": ("exactly", "p"),
    "C2": ("at least", "p"),
    "C3": ("at most", "p"),
    "C4": ("exactly", "p"),
    "C5": ("exactly", 0),
    "C6": ("exactly", "n"),
    "C7": ("at least", "n"),
    "C8": ("at most", "n"),
}


def _bound(comparison: Step) -> tuple[str, int | str] | None:
    name = comparison.operation.name
    return (_RELATIONS[name], comparison.arguments[0]) if name in _RELATIONS else _PAPER_BOUNDS.get(name)


def regraded(term: Term, operations: Operations) -> list[Term]:
    """Terms that should be zero where this one is. The caller checks that they are."""
    operation, arguments = term.aggregation.operation, term.aggregation.arguments
    if operation.name in ("windows_to_fix", "removals_to_thin") and _bound(term.comparison) == ("exactly", 0):
        graders, relation = operations.grading.get("window", []), "at least" if arguments[0] == "<" else "at most"
        arguments = (arguments[-2], relation, arguments[-1])
    elif operation.grades:
        graders = operations.grading.get(operation.grades[0], [])
    elif bound := _bound(term.comparison):
        graders = operations.grading.get(operation.name, [])
        arguments = (*(argument for argument in arguments if argument not in EXTREME.tried), *bound)
    else:
        return []
    return [replace(term, aggregation=Step(grader, arguments), comparison=_UNCHANGED) for grader in graders]


def variants(network: Network, operations: Operations) -> Iterator[Network]:
    """The network with each term as a plain amount, then with each as a count of changes."""
    grades = [regraded(term, operations) or [term] for term in network.terms]
    for place in (0, -1):
        yield Network(tuple(terms[place] for terms in grades), network.join)
