"""The state that the encodings share: which nodes stand for "this gate has that value"."""

import numpy as np

from softcfn.engines.linear.builder import Builder
from softcfn.engines.linear.forms import Forms, each, totals
from softcfn.engines.linear.plan import Plan
from softcfn.gates.kinds import EXACT, FALSE, TABLE, VAR, Floats, Ints, ranges


class UnencodableError(Exception):
    """A gate has no exact linear encoding."""

    def __init__(self, gate: int, reason: str) -> None:
        super().__init__(reason)
        self.gate = gate


class Encoding:
    """Gives the variables their columns, and one 0/1 indicator per value to the gates that are used by value."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.builder = plan, Builder(len(plan.op))
        self.settled = np.zeros(len(plan.op), bool)  # gates already encoded by way of another
        labels = plan.labels
        gates = (plan.by_value & ~plan.boolean & ~plan.shifted).nonzero()[0]
        owners, values = self.domains(gates)
        self.indicators = self.builder.new_nodes(len(owners))
        self.indicated, self.indicated_values = gates[owners], values
        self._first = np.zeros(len(plan.op), np.int64)
        self._first[gates] = np.cumsum(plan.sizes(gates)) - plan.sizes(gates)

        variables = plan.of_kind(VAR)
        numeric = variables[~labels[variables] | plan.boolean[variables]]
        self.builder.columns(2 * numeric, plan.lower[numeric], plan.upper[numeric])
        plain = plan.op[self.indicated] != TABLE  # a table's indicators follow from those of its operands
        subjects, levels = 2 * self.indicated[plain], values[plain]
        self.builder.columns(self.indicators[plain], recipe=lambda value: value(subjects) == levels)
        for chosen in (gates[labels[gates]], gates[~labels[gates] & (plan.op[gates] != TABLE)]):
            if len(chosen):
                self._link(chosen, defining=labels[chosen[0]])

    def _link(self, gates: Ints, defining: bool) -> None:
        """Exactly one indicator is on, and the gate has its value."""
        owners, values = self.domains(gates)
        indicators = self.indicator(2 * gates[owners], values)
        value = totals(len(gates), owners, indicators, values - self.plan.lower[gates][owners]) + self.plan.lower[gates]
        self.builder.require(totals(len(gates), owners, indicators).equals(1))
        if defining:
            self.builder.define(2 * gates, value)
        else:
            self.builder.require(value.equals(each(2 * gates)))

    def domains(self, gates: Ints) -> tuple[Ints, Ints]:
        """Every value of some integer gates: whose each is, and the value."""
        return ranges(self.plan.lower[gates].astype(np.int64), self.plan.sizes(gates))

    def indicator(self, literals: Ints, values: Ints | Floats) -> Ints:
        """The literal that says ``literal == value``, for gates that are ``by_value``."""
        plan, possible = self.plan, np.ones(len(literals), bool)
        if (shifted := plan.shifted[literals >> 1]).any():
            sums, literals, values = literals[shifted] >> 1, literals.copy(), values.astype(float)
            literals[shifted] = plan.operand(sums, 0)
            values[shifted], rest = np.divmod(values[shifted] - plan.number[sums], plan.weights[plan.start[sums]])
            possible[shifted] = rest == 0
        gates, negated = literals >> 1, literals & 1
        values = np.where(negated, 1 - values, values) if negated.any() else values
        places, boolean = values - plan.lower[gates], plan.boolean[gates]
        possible &= (places >= 0) & (values <= plan.upper[gates])
        result = np.where(possible & boolean, 2 * gates + (values == 0), FALSE)
        possible &= ~boolean
        result[possible] = self.indicators[(self._first[gates] + places.astype(np.int64))[possible]]
        return result

    def pending(self, op: int) -> Ints:
        """The needed gates of one kind that are still to be encoded."""
        gates = self.plan.of_kind(op)
        return gates[~self.settled[gates]]

    def settle(self, gates: Ints, forms: Forms) -> None:
        """Encode gates as linear forms."""
        self.builder.define(2 * gates, forms)
        self.settled[gates] = True

    def give_columns(self, gates: Ints) -> None:
        """A column for each gate; but one that a hard rule fixes becomes that constant."""
        plan = self.plan
        self.check_range(gates)
        fixed, free = gates[plan.fixed[gates]], gates[~plan.fixed[gates]]
        self.builder.define(2 * fixed, Forms(len(fixed), (), plan.required[2 * fixed]))
        literals = 2 * free + (plan.flipped[free] & plan.boolean[free])
        self.builder.columns(literals, *plan.bounds(literals), plan.integer[free])

    def check_range(self, gates: Ints) -> None:
        inexact = gates[~self.plan.integer[gates]]
        for gate in inexact[np.maximum(-self.plan.lower[inexact], self.plan.upper[inexact]) >= EXACT][:1]:
            size = max(-self.plan.lower[gate], self.plan.upper[gate])
            raise UnencodableError(gate, f"its values may reach {size:.3g}, past the range that a solver holds exactly")
