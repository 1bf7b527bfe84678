"""How models and solutions show in a terminal and in a notebook."""

import html
from typing import Any


def model_text(model: Any) -> str:
    return f"<Model with {model.tape.variable_count} variables and {len(model.rules)} rules>"


def solution_text(solution: Any) -> str:
    return f"<Solution {solution.status}, objective {solution.objective}, by {solution.route}>"


def model_html(model: Any) -> str:
    return html.escape(model_text(model))


def solution_html(solution: Any) -> str:
    return html.escape(solution_text(solution))
