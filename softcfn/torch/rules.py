"""What the losses do with a model's rules: drop or harden them, and name those that gold breaks."""

from collections.abc import Callable, Iterable

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.reports import listing
from softcfn.explanations.infeasible import explain_infeasible, unknown_rule
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import BLOCK_STRIDE, Floats, gate_of
from softcfn.inference.compiled.data import Data
from softcfn.inference.model import Model
from softcfn.model.problem import Rule

_GOLD, _SECONDS_TO_EXPLAIN = "the gold labels", 10.0
Names = frozenset[str] | None  # None for all rules; what ``penalize`` states counts as a score unless it is named


def as_names(rules: Iterable[str] | None) -> Names:
    return None if rules is None else frozenset([rules] if isinstance(rules, str) else rules)


def check_names(names: Names, models: Iterable[Model]) -> None:
    """Each name must be that of a rule in some model."""
    known: set[str] = set()
    for model in models if names else ():
        known.update(rule.name for rule in model.rules)
        if known.issuperset(names or ()):
            return
    if names:
        raise unknown_rule(min(names - known), sorted(known), "model's")


def restate(m: Model, names: Names, hold: bool) -> None:
    """Make the named rules hard, or else drop them."""
    stated, m.rules = m.rules, []
    for rule in stated:
        if rule.holds is None if names is None else rule.name not in names:
            m.rules.append(rule)
        elif hold and rule.kind != "repair":
            m.rules.append(_hardened(rule if rule.holds is None else rule._replace(measure=None, distance=None)))
        else:
            m.hard(True, name=rule.name)  # so that a weight for the name is still accepted


def _hardened(rule: Rule) -> Rule:
    """Elements with a penalty of 0 stay free."""
    if not isinstance(rule.penalty, Expr):
        return rule.weighted(np.inf)
    if not rule.penalty.size:
        return rule
    tape = rule.penalty.tape  # the penalty is traced data, and its gates say which
    blocks, places = np.divmod(tape.number[gate_of(rule.penalty.wires)].astype(np.int64), BLOCK_STRIDE)
    penalties = Data(tape, tape.blocks[blocks.flat[0]].source, np.asarray(places))
    return rule._replace(penalty=Expr(tape, np.where(penalties == 0, 0.0, np.inf).as_penalties(), Kind.REAL))


def require_possible(objectives: Floats, reason: Callable[[int], str]) -> None:
    """Refuse the first instance whose objective is -inf."""
    if objectives.min(initial=0) == -np.inf:
        instance = int(objectives.argmin())
        raise ModelError(f"instance {instance}: {reason(instance)}")


def why_impossible(model: Model, agreements: Iterable[Expr]) -> str:
    """The hard rules that gold breaks. ``agreements`` say, of the model's variables, that they agree with gold."""
    for agrees in agreements:
        model.hard(agrees, name=_GOLD)
    broken = explain_infeasible(model, costs={_GOLD: np.inf}, time_limit=_SECONDS_TO_EXPLAIN).relaxation or []
    places = [f"{own.name!r}" + f" at {list(own.index)}" * bool(own.index) for own in broken if own.rule is not None]
    if places:
        return f"gold breaks the hard rule {listing(places)}; mend the labels, or make the rule soft"
    return "gold has a score of -inf" if broken else "no assignment agrees with gold and keeps the hard rules"
