"""How models and solutions show in a terminal and in a notebook. Importing this loads nothing else of softcfn."""

from typing import Any

from softcfn._support.reports import as_html, as_text


def _blocks(kind: str, subject: Any) -> Any:
    from softcfn.display import summaries

    return (summaries.model_blocks if kind == "model" else summaries.solution_blocks)(subject)


def model_text(model: Any) -> str:
    return as_text(_blocks("model", model))


def solution_text(solution: Any) -> str:
    return as_text(_blocks("solution", solution))


def model_html(model: Any) -> str:
    return as_html(_blocks("model", model))


def solution_html(solution: Any) -> str:
    return as_html(_blocks("solution", solution))
