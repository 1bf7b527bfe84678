"""From a network to one sparse integer linear program. Each kind of gate is encoded in one batch."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import ilp
from softcfn._support import budget
from softcfn._support.errors import InexactError, ModelError
from softcfn.compiler.expansion import expanded, expansion_size
from softcfn.compiler.hard_rules import with_all_different
from softcfn.compiler.network import Network
from softcfn.engines.linear import arithmetic, circuits, logic, tables
from softcfn.engines.linear.builder import Builder, Sparse
from softcfn.engines.linear.encoding import Encoding, UnencodableError
from softcfn.engines.linear.forms import each, totals
from softcfn.engines.linear.names import column_names
from softcfn.engines.linear.native import encode_native_rules
from softcfn.engines.linear.plan import Plan
from softcfn.engines.linear.selection import kept_nodes
from softcfn.engines.linear.size import ProgramSize, planned_size
from softcfn.gates.evaluate import literal_values
from softcfn.gates.kinds import (
    AND,
    CALL,
    CIRCUIT,
    DISTINCT,
    DIV,
    EQ,
    IS,
    LE,
    MAX,
    MUL,
    SELECT,
    SUM,
    TABLE,
    Flags,
    Floats,
    Ints,
    gate_of,
)

# Tables come first, as they may settle conjunctions and equalities on the way.
_ENCODINGS = {
    TABLE: tables.encode_tables,
    AND: logic.encode_conjunctions,
    LE: logic.encode_thresholds,
    IS: logic.encode_value_tests,
    EQ: logic.encode_equalities,
    SUM: arithmetic.encode_sums,
    MAX: arithmetic.encode_maxima,
    SELECT: arithmetic.encode_choices,
    MUL: arithmetic.encode_products,
    DIV: arithmetic.encode_quotients,
    DISTINCT: arithmetic.encode_distinct_counts,
    CIRCUIT: circuits.encode_circuits,
}


@dataclass(frozen=True, eq=False)
class Linearization:
    """A program, and the ways between its columns and the network's variables."""

    program: ilp.Program
    network: Network
    used: Flags  # the variables that the program involves
    _variables: Sparse  # each variable as a form over the columns
    _column_literals: Ints
    _builder: Builder
    _indicators: tuple[Ints, Ints, Ints]  # the literals that say "this gate has that value", the gates, the values

    def column_subjects(self) -> tuple[Ints, Floats]:
        """The gate that each column speaks of, 0 for an auxiliary; and the value that it indicates, or else NaN."""
        nodes, (literals, indicated, levels) = np.arange(self._builder.node_count), self._indicators
        gates, values = np.where(nodes < len(self.network.circuit.gates), nodes, 0), np.full(len(nodes), np.nan)
        gates[gate_of(literals)], values[gate_of(literals)] = indicated, levels
        return gates[gate_of(self._column_literals)], values[gate_of(self._column_literals)]

    def assignment(self, columns: Floats, default: Floats | None = None) -> Ints:
        """The variables' values. Those that the program leaves free take ``default``, or else their lower bound."""
        starts, indices, weights, constants = self._variables
        owners = np.arange(len(constants)).repeat(np.diff(starts))
        values = np.rint(constants + np.bincount(owners, weights * columns[indices], len(constants)))
        return np.where(self.used, values, self._completed(default)).astype(np.int64)

    def binary_literals(self, variables: Ints) -> tuple[Flags, Ints]:
        """Which of these 0-1 variables are a column ``c`` or its complement ``~c``, and that literal for each."""
        starts, indices, weights, _ = self._variables
        has_column = self.used[variables] & (np.diff(starts)[variables] == 1)
        entries = starts[variables[has_column]]
        return has_column, np.where(weights[entries] > 0, indices[entries], ~indices[entries])

    def start(self, assignment: Floats | Ints) -> Floats:
        """The columns' values under an assignment. If it has NaN, so do all but the columns of its known variables."""
        network = self.network
        values = self._builder.node_values(network.gate_values(self._completed(assignment)))
        columns = literal_values(values, self._column_literals)
        known = ~np.isnan(assignment[: network.variable_count])
        if len(known) == network.variable_count and known[self.used].all():
            return columns
        starts, indices, _, _ = self._variables
        given = indices[np.pad(known, (0, network.variable_count - len(known))).repeat(np.diff(starts))]
        return np.where(np.isin(np.arange(len(columns)), given), columns, np.nan)

    def _completed(self, assignment: Floats | Ints | None) -> Ints:
        complete = self.network.lower
        if assignment is not None:
            known = np.flatnonzero(~np.isnan(assignment[: len(complete)]))
            complete[known] = np.clip(assignment[known], complete[known], self.network.upper[known])
        return complete


def program_size(network: Network, solver: str = "cpsat") -> ProgramSize:
    """An estimate for the program that ``solver`` would get. It expands nothing, and takes about linear time."""
    return _draft(_ungraded(network), solver).size


def _ungraded(network: Network) -> Network:
    return network if network.violation is None else replace(network, violation=None)


class _Draft(NamedTuple):
    """How a network is to be encoded for a solver, decided before its nodes are expanded."""

    plan: Plan
    kept: Ints  # the nodes that stay whole
    native: bool
    size: ProgramSize


def _draft(network: Network, solver: str) -> _Draft:
    native = solver == "cpsat"
    kept = kept_nodes(network, native)
    plan = Plan(network, native=native, kept=kept)
    if native and plan.has_continuous_columns():
        return _draft(network, "highs")
    return _Draft(plan, kept, native, planned_size(plan, solver, expansion_size(network, keep=kept)))


def _plan_for(network: Network, solver: str) -> Plan:
    network, timed = with_all_different(network), budget.current().is_timed
    plan, kept, native, size = _draft(network, solver)
    size.require_fit(timed)
    budget.checkpoint()
    if (plain := expanded(network, keep=kept)) is not network:
        plan = Plan(plain, native=native)
        planned_size(plan, solver)._replace(operands=size.operands).require_fit(timed)
    return plan


def linearize(
    network: Network, *, reference: bool = False, for_export: bool = False, solver: str | None = None
) -> Linearization:
    """The program of ``network.hard`` and ``network.costs``, one objective per cost.

    With ``reference``, indicators are equivalences, as in the paper; otherwise only the needed direction is written.
    With ``for_export``, every variable has columns, and a maximising model gives a maximising program.
    With ``solver``, the program is for that solver alone, so CP-SAT's has global constraints. Either raises
    ``ProgramSizeError`` for a program that is too large.
    """
    network = _ungraded(network)
    if solver is None:
        plain = expanded(network, keep=kept_nodes(network, native=False))
        plan = Plan(plain, reference=reference, every_variable=for_export)
        if for_export:
            planned_size(plan, None).require_fit(timed=False)
    else:
        plan = _plan_for(network, solver)
    network, variables = plan.network, np.arange(1, 1 + network.variable_count)
    encoding = Encoding(plan)
    budget.checkpoint()
    _encode_gates(encoding)
    encoding.builder.require(each(network.hard[plan.required[network.hard]]) >= 1)
    sizes = [len(cost.gates) for cost in network.costs]
    costs = totals(
        len(sizes),
        np.arange(len(sizes)).repeat(sizes),
        2 * np.concatenate([cost.gates for cost in network.costs]),
        np.concatenate([cost.weights for cost in network.costs]),
    ) + np.array([cost.constant for cost in network.costs])
    maximize = for_export and network.problem.maximizing
    columns, rows, room, constraints, (objectives, readout) = encoding.builder.finish(
        [costs * -1.0 if maximize else costs, each(2 * variables)]
    )
    indicators = encoding.indicators, encoding.indicated, encoding.indicated_values
    program = ilp.Program(
        lower=columns.lower,
        upper=columns.upper,
        integer=columns.integer,
        indptr=rows.starts,
        indices=rows.indices,
        data=rows.weights,
        row_lower=0.0 - rows.constants,
        row_upper=room - rows.constants,
        objectives=tuple(_objective(objectives, level, len(columns.lower)) for level in range(len(sizes))),
        maximize=maximize,
        constraints=constraints,
        names=functools.partial(column_names, network, columns.literals, indicators),
    )
    used = plan.needed[variables]
    return Linearization(program, network, used, readout, columns.literals, encoding.builder, indicators)


def _encode_gates(encoding: Encoding) -> None:
    network = encoding.plan.network
    if len(calls := encoding.plan.of_kind(CALL)):
        raise ModelError(
            f"{network.user_of(calls[0])} calls a Python predicate with too many cases to tabulate, so it has no "
            "linear program; solve the model, or state the rule in expressions"
        )
    try:
        if encoding.plan.listed or encoding.plan.native.any():
            encode_native_rules(encoding)
        for op, encode in _ENCODINGS.items():
            if len(encoding.pending(op)):
                encode(encoding)
    except UnencodableError as error:
        raise InexactError(f"{network.user_of(error.gate)} cannot be solved exactly: {error}") from None


def _objective(forms: Sparse, row: int, column_count: int) -> ilp.Objective:
    entries, cost = slice(forms.starts[row], forms.starts[row + 1]), np.zeros(column_count)
    cost[forms.indices[entries]] = forms.weights[entries]
    return ilp.Objective(cost, forms.constants[row])
