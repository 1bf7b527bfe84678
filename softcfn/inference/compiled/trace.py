"""The model that a function states on traced data."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import PARAMETER, SELECT
from softcfn.gates.simplify import cone
from softcfn.gates.tape import Untraceable
from softcfn.inference.compiled.data import Data, TracingTape
from softcfn.inference.compiled.program import found_in, mapped
from softcfn.inference.compiled.selection import Selection
from softcfn.inference.model import Model
from softcfn.model.problem import Rule
from softcfn.rules import GlobalRule

Statement = Callable[[Model, dict[Any, Any]], Any]  # states a problem on a model, given data by name
# An index that is data reads its whole array. Past this many operands, and this many per gate, a model is quicker.
_MANY_CHOICES, _CHOICES_PER_GATE = 100_000, 20


class TracedModel(Model):
    """A model that also takes data as penalties, and selections as rules."""

    tape: TracingTape

    def __init__(self, counts_truths: bool) -> None:
        super().__init__()
        self.tape = TracingTape(counts_truths)

    def hard(self, rule: Any, **options: Any) -> None:
        super().hard(rule.as_rule() if isinstance(rule, Selection) else rule, **options)

    def soft(self, rule: Any, penalty: Any = 1.0, **options: Any) -> None:
        if isinstance(rule, Selection):
            if options.get("measure") is not None:
                raise Untraceable("a rule on the elements that a mask selects has a measure")
            rule, penalty = rule.as_rule(), rule.aligned(penalty)
        self._penalised(super().soft, (rule,), penalty, options)

    def soft_prefix(self, y: Any, rule_of: Any, penalty: Any = 1.0, **options: Any) -> None:
        self._penalised(super().soft_prefix, (y, rule_of), penalty, options)

    def soft_cases(self, cases: Any, penalty: Any = 1.0, **options: Any) -> None:
        self._penalised(super().soft_cases, (cases,), penalty, options)

    def penalize(self, expression: Any, penalty: Any = 1.0, **options: Any) -> None:
        if isinstance(expression, Selection):
            expression, penalty = expression.or_zero(), expression.aligned(penalty)
        self._penalised(super().penalize, (expression,), penalty, options)

    def _penalised(self, state: Callable[..., None], arguments: tuple[Any, ...], penalty: Any, options: Any) -> None:
        """A penalty that is data is stated as the numbers of its wires, which are then broadcast as any penalty is."""
        if type(penalty) in (list, tuple) and found_in(penalty, Data):
            penalty = self.tape.called(np.array, (penalty,))
        if not isinstance(penalty, Data):
            state(*arguments, penalty, **options)
            return
        first = len(self.rules)
        state(*arguments, penalty.as_penalties().astype(float), **options)
        self.rules[first:] = [self._with_wires(rule) for rule in self.rules[first:]]

    def _with_wires(self, rule: Rule) -> Rule:
        if rule.kind == "repair":
            return rule
        wires = np.broadcast_to(rule.penalty, rule.shape).astype(np.int64)
        return rule._replace(penalty=Expr(self.tape, wires, Kind.REAL))  # type: ignore[arg-type]

    def _measure(self, holds: Expr, measure: Any) -> Any:
        counts_changes = isinstance(measure, str) and measure != "amount"
        if counts_changes and (self.tape.op[cone(self.tape, holds.wires.flatten())] == PARAMETER).any():
            raise Untraceable(f"measure={measure!r} is used on a rule that depends on the data")
        return super()._measure(holds, measure)


def _on_tape(expression: Expr) -> Expr:
    """Data that a rule holds, as parameters."""
    if isinstance(expression, GlobalRule):
        expression.operands, expression.options = mapped((expression.operands, expression.options), Expr, _on_tape)
    return expression.numeric() if isinstance(expression, Data) else expression


def traced(state: Statement, example: Mapping[Any, Any], counts_truths: bool) -> TracedModel:
    """The model with parameters in place of the data. Its rules' penalties may be expressions of parameters."""
    model = TracedModel(counts_truths)
    tape = model.tape
    sources = [tape.program.add(0 if value is None else value) for value in example.values()]
    data = zip(example.items(), sources, strict=True)
    try:
        state(model, {name: None if value is None else Data(tape, source) for (name, value), source in data})
    except Exception as error:  # an error of the function itself comes again, from the instance's own model
        raise Untraceable(f"{type(error).__name__}: {error}") from None
    if tape.predicates:
        raise Untraceable("a rule calls a Python predicate that is too large to tabulate")
    choices = np.diff(tape.start[: tape.gate_count + 1]) @ (tape.op[: tape.gate_count] == SELECT)
    if choices > max(_MANY_CHOICES, _CHOICES_PER_GATE * tape.gate_count):
        raise Untraceable("it has many indices into a long array of variables")
    model.rules = [
        Rule._make([_on_tape(part) if isinstance(part, Expr) else part for part in rule]) for rule in model.rules
    ]
    tape.is_tracing = False
    return model
