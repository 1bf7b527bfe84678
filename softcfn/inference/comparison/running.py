"""Making the runs of a comparison, one after another."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import ilp
from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.errors import EngineError, ModelError
from softcfn.compiler.network import compile_network
from softcfn.engines.lookup import engine_named
from softcfn.engines.names import SOLVERS
from softcfn.inference import solving
from softcfn.inference.comparison.run import Run
from softcfn.inference.comparison.table import Comparison
from softcfn.inference.model import Model
from softcfn.learning.guides import awaits_learning
from softcfn.model.measures import checked
from softcfn.model.problem import Problem, Rule
from softcfn.rules import all_different

_REFUSALS = (ModelError, EngineError, ilp.RangeError, ilp.SolverError)
_GUIDED = ("local", "auto")  # the engines that a hard rule's measure can guide


def compare(
    model: Problem,
    *,
    time_limit: float | None = 10.0,
    solvers: Iterable[str] = SOLVERS,
    seeds: int | Iterable[int] = 1,
    measures: Iterable[str] | Mapping[str, Any] | None = None,
    **options: Any,
) -> Comparison:
    """Solve ``model`` with each solver, measure and seed, giving each run ``time_limit`` seconds.

    ``seeds`` is a list, or how many to use. ``measures`` replaces the measures of the hard rules, which guide local
    search and leave the objective alone: a list of "0-1", "amount", "hamming" and "learn", or a mapping from a title
    to one of these, to an expression, or to ``{rule name: measure}``. Other options are those of ``Model.solve``.
    An engine that refuses the model gets a row that says why. Ctrl-C or ``stop`` returns the runs made so far.
    """
    if not isinstance(model, Problem):
        raise TypeError(f"compare takes one model, not {type(model).__name__}")
    if "seed" in options:
        raise TypeError("compare takes seeds=, a list of seeds or their number, in place of seed=")
    solvers = [solvers] if isinstance(solvers, str) else list(solvers)
    seeds = list(range(seeds) if isinstance(seeds, Integral) else seeds)  # type: ignore[arg-type]
    if not solvers or not seeds:
        raise ModelError("a comparison needs at least one solver and one seed")
    options["time_limit"] = time_limit
    for solver in solvers:
        engine_named(solver)
    for seed in seeds:
        solving.settings_for(model, {**options, "seed": seed})
    variants = _variants(model, measures)
    whole = Budget(stop=options.get("stop"))
    runs: list[Run] = []
    finished = False
    with contextlib.suppress(KeyboardInterrupt, OutOfBudget):
        _warm_up(solvers, whole)
        with contextlib.suppress(OutOfBudget), Budget(time_limit, options.get("stop")).applied():
            compile_network(model)  # a fault of the model itself is no engine's refusal
        guided = {}
        if set(solvers) & set(_GUIDED):
            with Budget(time_limit, options.get("stop")).applied():
                guided = {title: _with_guides(variant) for title, variant in variants.items()}
        for solver in solvers:
            for title, (variant, remark) in (guided if solver in _GUIDED else {"": (model, "")}).items():
                for seed in seeds:
                    whole.check()
                    runs.append(run := _run(variant, solver, title, seed, remark, options))
                    if run.solution is not None and run.solution.interrupted:
                        raise KeyboardInterrupt
        finished = not whole.is_stopped()
    return Comparison(runs, model.maximizing, interrupted=not finished)


def _run(problem: Problem, solver: str, title: str, seed: int, remark: str, options: dict[str, Any]) -> Run:
    try:
        run = Run.of(solver, title, seed, solving.solve(problem, solver, seed=seed, **options))
    except _REFUSALS as error:
        return Run(solver, title, seed, "refused", note=str(error))
    return dataclasses.replace(run, note=run.note + remark)


def _with_guides(variant: Problem) -> tuple[Problem, str]:
    """Learn and state the measures, so that no run is charged for it. Also gives a remark for the runs' notes."""
    remark = ""
    with contextlib.suppress(OutOfBudget, *_REFUSALS):
        guided = variant.with_learned_guides()
        pairs = zip(variant.rules, guided.rules, strict=True)
        if any(awaits_learning(old) and new.measure is None for old, new in pairs):
            remark, variant = "; a measure was not learned in time", guided
        compile_network(variant, graded=True)
    return variant, remark


def _variants(model: Problem, measures: Iterable[str] | Mapping[str, Any] | None) -> dict[str, Problem]:
    if measures is None:
        return {"": model}
    if not isinstance(measures, Mapping):
        names = [measures] if isinstance(measures, str) else list(measures)
        if not all(isinstance(name, str) for name in names):
            raise TypeError("measures other than named ones need titles, as in measures={'mine': expression}")
        measures = {name: name for name in names}
    hard = {rule.name for rule in model.rules if rule.kind == "hard"}
    if not hard or not measures:
        raise ModelError("measures= needs a measure and a hard rule; a soft rule's measure is part of the objective")
    variants = {}
    for title, measure in measures.items():
        by_name = measure if isinstance(measure, Mapping) else dict.fromkeys(hard, measure)
        if unknown := by_name.keys() - hard:
            raise ModelError(f"no hard rule is named {unknown.pop()!r}")
        variants[str(title)] = variant = model.copy()
        variant.rules = [_measured(rule, by_name) for rule in model.rules]
    return variants


def _measured(rule: Rule, by_name: Mapping[str, Any]) -> Rule:
    if rule.kind != "hard" or rule.holds is None or rule.name not in by_name:
        return rule
    measure = by_name[rule.name]
    return rule._replace(measure=checked(rule.holds, 1 if isinstance(measure, str) and measure == "0-1" else measure))


def _warm_up(solvers: list[str], budget: Budget) -> None:
    """Load the solvers and compile the kernels, so that no run is charged for it."""
    m = Model()
    x = m.ints(4, 0, 4)
    m.hard(all_different(x))
    m.soft(x[:-1] * x[1:] == 6)
    for solver in dict.fromkeys([*solvers, *(("local", "cpsat", "highs") if "auto" in solvers else ())]):
        budget.check()
        with contextlib.suppress(*_REFUSALS):
            m.solve(solver, iterations=100)
