"""The state that the encodings share: which nodes stand for "this gate has that value"."""

from functools import cached_property

import numpy as np

from softcfn.engines.linear.builder import Builder
from softcfn.engines.linear.forms import Forms, each, totals
from softcfn.engines.linear.plan import Plan
from softcfn.gates.kinds import EXACT, FALSE, IS, SUM, TABLE, VAR, Floats, Ints, gate_of, is_negated, ranges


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

    def literal_domains(self, literals: Ints) -> tuple[Ints, Ints]:
        """As ``domains``, for literals."""
        lower, upper = self.plan.bounds(literals)
        return ranges(lower.astype(np.int64), (upper - lower + 1).astype(np.int64))

    def indicator(self, literals: Ints, values: Ints | Floats) -> Ints:
        """The literal that says ``literal == value``, for gates that are ``by_value``."""
        plan, possible = self.plan, np.ones(len(literals), bool)
        if (shifted := plan.shifted[gate_of(literals)]).any():
            sums, literals, values = literals[shifted] >> 1, literals.copy(), values.astype(float)
            literals[shifted] = plan.operand(sums, 0)
            values[shifted], rest = np.divmod(values[shifted] - plan.number[sums], plan.weights[plan.start[sums]])
            possible[shifted] = rest == 0
        gates, negated = gate_of(literals), literals & 1
        values = np.where(negated, 1 - values, values) if negated.any() else values
        places, boolean = values - plan.lower[gates], plan.boolean[gates]
        possible &= (places >= 0) & (values <= plan.upper[gates])
        result = np.where(possible & boolean, 2 * gates + (values == 0), FALSE)
        possible &= ~boolean
        result[possible] = self.indicators[(self._first[gates] + places.astype(np.int64))[possible]]
        return result

    def affine(self, literals: Ints) -> Ints:
        """Equal literals that are each affine in one column. Gates and indicators that may not be get a copy."""
        stand_ins, lower, upper = self._stand_ins
        nodes = gate_of(literals)
        if len(missing := np.unique(nodes[stand_ins[nodes] < 0])):
            copies = stand_ins[missing] = self.builder.new_nodes(len(missing))
            self.builder.columns(copies, lower[missing], upper[missing], recipe=lambda value: value(2 * missing))
            self.builder.require(each(copies).equals(each(2 * missing)))
        return stand_ins[nodes] + is_negated(literals)

    @cached_property
    def _stand_ins(self) -> tuple[Ints, Floats, Floats]:
        """For gates and indicators: the affine literal that stands for each, -1 if there is none yet; and bounds."""
        plan = self.plan
        plain = (plan.op == VAR) & (~plan.labels | plan.boolean)
        sums, tests = plan.of_kind(SUM), plan.of_kind(IS)
        shifts = sums[(plan.arity(sums) == 1) & ~plan.boolean[sums]]
        plain[shifts] = plain[gate_of(plan.operand(shifts, 0))]
        plain[0] = plain[sums[plan.arity(sums) == 0]] = True
        plain[tests] = plan.op[gate_of(plan.operand(tests, 0))] == VAR
        plain = np.append(plain, plan.op[self.indicated] != TABLE)
        zeros = np.zeros(len(self.indicated))
        stand_ins = np.where(plain, 2 * np.arange(len(plain)), -1)
        return stand_ins, np.append(plan.lower, zeros), np.append(plan.upper, zeros + 1)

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
        sizes = np.maximum(-self.plan.lower[inexact], self.plan.upper[inexact])
        if sizes.max(initial=0.0) >= EXACT:
            gate, size = inexact[sizes.argmax()], sizes.max()
            raise UnencodableError(gate, f"its values may reach {size:.3g}, past the range that a solver holds exactly")
