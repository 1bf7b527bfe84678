"""From models and their gold assignments to a weight for each rule."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.progress import showing
from softcfn._support.reports import listing
from softcfn.gates.kinds import Floats
from softcfn.model.problem import Problem
from softcfn.penalties.corpus import column_weights, rounded
from softcfn.penalties.counting import log_odds
from softcfn.penalties.instance import Instance, OutOfTimeError, Task
from softcfn.penalties.models import Example, ModelCorpus, compiled, conflicts_of, examples, solver_options
from softcfn.penalties.scaling import is_soft, scaled
from softcfn.penalties.training import Training, free_names, warn, warn_of
from softcfn.penalties.weights import Penalties, Round


def learn_penalties(
    models: Iterable[Problem],
    gold: Iterable[Any],
    *,
    method: str = "max_margin",
    validation: tuple[Iterable[Problem], Iterable[Any]] | float | None = None,
    fixed: Iterable[str] = (),
    nonnegative: bool = True,
    margin: float | None = None,
    step: float | None = None,
    rounds: int = 30,
    patience: int = 5,
    seed: int = 0,
    solver: str = "auto",
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Penalties:
    """Learn one weight for each name of a soft rule, so that the models' best assignments match gold.

    ``gold[i]`` assigns the variables of ``models[i]`` by name; those that it omits are completed by solving.

    - ``method``: "max_margin"; "perceptron"; "likelihood", for weights that make gold most probable; or "count", for
      the log-odds of each rule in gold.
    - ``validation``: ``(models, gold)``, or a share of the data to hold out. The round that does best there is kept,
      and learning stops after ``patience`` worse rounds.
    - ``fixed``: names that keep a weight of 1.
    - ``margin``, per wrong cell, and the perceptron's ``step`` are chosen from the data unless given.
    - ``solver`` and ``time_limit`` apply to each solve.
    """
    training = Training(method, nonnegative, margin, step, rounds, patience, seed)
    options, checked = solver_options(solver, time_limit, seed), examples(models, gold)
    weights, levels = _names(checked, fixed, method == "count")
    numbers, held_numbers, held_out = _split(checked, validation, training)
    history: list[Round] = []
    cut_short: dict[str, None] = {}
    with showing(progress):
        for priority, names in (levels or {None: []}).items():  # with nothing to learn, gold is still checked
            task = Task(names, priority, solver, options)
            corpus = ModelCorpus(_weighted([checked[number] for number in numbers], weights), task)
            judges = compiled(_weighted(held_out, weights), task)
            if method == "count" or not names:
                learned = rounded(log_odds(corpus.gold(), names, corpus.signed & (not nonnegative)))
            else:
                learned, own = training.run(corpus, functools.partial(_accuracy, judges) if judges else None)
                history += [each._replace(weights=weights | each.weights) for each in own]
            weights.update(zip(names, corpus.still_forbidding(learned).tolist(), strict=True))
            cut_short |= dict.fromkeys(own.label for own in [*corpus.instances, *judges] if own.cut_short)
    conflicts = [own._replace(instance=numbers[own.instance]) for own in corpus.conflicts]
    if held_numbers:
        conflicts = sorted(conflicts + [own._replace(instance=held_numbers[own[0]]) for own in conflicts_of(judges)])
    else:
        warn_of(conflicts_of(judges), "held-out instance", "Those cells count as errors")
    warn_of(conflicts, "instance", training.on_conflict)
    if cut_short:
        warn(f"time_limit cut short the solves of {listing(list(cut_short))}; learning used what they had found")
    return Penalties(weights, method, history, conflicts)


def _names(
    checked: Sequence[Example], fixed: Iterable[str], together: bool
) -> tuple[dict[str, float], dict[int | None, list[str]]]:
    """A weight of 1 for each soft rule's name, and the names to learn at each priority, highest first."""
    priorities: dict[str, set[int]] = {}
    for _, model, _ in checked:
        for rule in filter(is_soft, model.rules):
            priorities.setdefault(rule.name, set()).add(rule.priority)
    free = {name: priorities[name] for name in free_names(priorities, fixed)}
    levels: dict[int | None, list[str]] = {}
    for name, own in sorted(free.items(), key=lambda item: -max(item[1])):
        if len(own) > 1 and not together:
            raise ModelError(f"the rule {name!r} has the priorities {sorted(own)}; give each priority its own name")
        levels.setdefault(None if together else max(own), []).append(name)
    return dict.fromkeys(priorities, 1.0), levels


def _split(checked: list[Example], validation: Any, training: Training) -> tuple[list[int], list[int], list[Example]]:
    """The numbers of the instances to train on and of those to hold out, and all the held-out examples."""
    numbers = list(range(len(checked)))
    if validation is None:
        return numbers, [], []
    if training.method == "count":
        raise ModelError("the method 'count' has no rounds to stop early, so it takes no validation set")
    if isinstance(validation, tuple | list) and len(validation) == 2:
        return numbers, [], examples(validation[0], validation[1], "held-out instance")
    numbers, held = training.split([not np.isnan(gold).all() for _, _, gold in checked], validation)
    return numbers, held, [checked[number] for number in held]


def _weighted(checked: Sequence[Example], weights: dict[str, float]) -> list[Example]:
    changed = {name: weight for name, weight in weights.items() if weight != 1}
    return [(label, scaled(model, changed), gold) for label, model, gold in checked]


def _accuracy(instances: Sequence[Instance], weights: Floats) -> float:
    columns, errors = column_weights(weights), 0
    for instance in instances:
        try:
            errors += instance.errors(instance.solved(columns))
        except OutOfTimeError:
            errors += len(instance.cells)
    return 1 - errors / max(sum(len(instance.cells) for instance in instances), 1)
