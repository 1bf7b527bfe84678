"""How models and solutions show in a terminal and in a notebook."""

from softcfn._support.reports import as_html, as_text
from softcfn.display.solved import Solved
from softcfn.display.summaries import model_blocks, solution_blocks
from softcfn.model.problem import Problem


def model_text(model: Problem) -> str:
    return as_text(model_blocks(model))


def model_html(model: Problem) -> str:
    return as_html(model_blocks(model))


def solution_text(solution: Solved) -> str:
    return as_text(solution_blocks(solution))


def solution_html(solution: Solved) -> str:
    return as_html(solution_blocks(solution))
