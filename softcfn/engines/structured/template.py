"""From a circuit and its costs to a plan, if the structured engine suits them."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.halting import NEVER_HALTED
from softcfn.compiler.scopes import Cones, small_scopes
from softcfn.engines.structured import batch, tuning
from softcfn.engines.structured.bases import Base, find_bases
from softcfn.engines.structured.evaluation import evaluation_order
from softcfn.engines.structured.groups import Columns, Groups, boolean_rows, matched_columns, with_categorical_rows
from softcfn.engines.structured.items import Items, divided, matching_base
from softcfn.engines.structured.layout import CONSTANT, FOREST, OPAQUE, RELAXED, RUN, Plan
from softcfn.engines.structured.scores import data_runs, merged, option_costs, score_runs
from softcfn.gates.kinds import (
    AND,
    CALL,
    DISTINCT,
    EQ,
    IS,
    KIND_COUNT,
    LE,
    MAX,
    NO_CROSSING,
    NO_OVERLAP,
    NODES,
    PARAMETER,
    SUM,
    TABLE,
    TREE,
    TRUE,
    VAR,
    Circuit,
    Floats,
    Ints,
    Records,
    gate_of,
)

_IS_NODE = np.isin(np.arange(KIND_COUNT), NODES)


class Source(NamedTuple):
    """What a template is made from. See ``compiler.parameters``."""

    circuit: Circuit
    hard: Ints
    terms: Records  # the hard ones too
    scores: Records
    inputs: Records
    outputs: Ints  # the gates of the network's variables
    keys: Ints  # those in which the k best must differ; none for one answer


class Template:
    """A plan, ready for any data. Its cost is a sum of so many pieces."""

    def __init__(self, plan: Plan, pieces: int) -> None:
        self._plan, self.variable_count = plan, len(plan.outputs)
        options, rows = int(plan.items["rows"] @ plan.items["width"]), int(plan.items["rows"].sum())
        scratch, effort, allowance = rows, 3 * options + 5 * len(plan.gates), tuning.BASE_WORK
        for base in plan.bases[plan.bases["kind"] != FOREST]:
            cells, work, more_work = _needs(base)
            scratch, effort, allowance = max(scratch, cells), effort + work, allowance + more_work
        values = max(len(plan.gates) + len(plan.tables), int(plan.inputs["gate"].max(initial=0)) + 1)
        sizes = [values, options, rows, scratch, effort, int(allowance + tuning.WORK_PER_OPTION * options), pieces]
        self.header = np.array([n for array in plan for n in (array.ctypes.data, len(array))] + sizes).tobytes()
        self.nbytes, self.effort, self.size = sum(array.nbytes for array in plan), effort, effort // 4
        self._algorithm = _algorithm(plan.bases[plan.bases["first"] == 0][-1])

    @staticmethod
    def solve_range(instances: Any, results: Any, scales: Floats, limit: float, first: int, last: int) -> int:
        """As ``exact.batch.solve_range``, for one group of costs, whose scale must be 1."""
        work = min(tuning.WORK_PER_INSTRUCTION * limit, tuning.LONG_WORK)
        return batch.solve_range(
            instances, results, (tuning.MASK, work, tuning.FEW_NODES, 1, NEVER_HALTED), first, last
        )[0]

    def route_of(self, has_searched: bool) -> str:
        return f"branch and bound over {self._algorithm}" if has_searched else self._algorithm


def _needs(base: Records) -> tuple[int, int, float]:
    """The cells for its matrix and its algorithm, the work of one solve, and what it adds to the search's allowance."""
    count = int(base["last"] - base["first"])
    width = int(base["columns"]) + count * int(base["has_exemptions"])
    cells, spare = count * width, 20 * (count + width)
    if base["kind"] == TREE:
        work = cells * (6 + count // 2 * int(base["is_projective"]))
        return 4 * cells + spare, work, tuning.TREE_WORK + tuning.WORK_PER_CUBED_WORD * count**3
    return cells + spare, cells * (6 + count // (4 if base["kind"] == DISTINCT else 200)), 0.0


def _algorithm(base: Records) -> str:
    if base["kind"] == TREE:
        return "Eisner's algorithm" if base["is_projective"] else "Chu-Liu-Edmonds"
    return "shortest augmenting paths" if base["kind"] == DISTINCT else "dynamic programming"


def template_of(source: Source) -> Template | None:
    """None unless there is a base or a forest, and the other terms are of kinds that the search can bound."""
    needed = _cone(source.circuit, source.terms["gate"])
    bases, columns = find_bases(source.circuit, source.hard, needed), None
    if not bases and not len(source.scores) and len((rows := boolean_rows(source.circuit, source.hard)).literals):
        source = _with_rows(source, rows)
        needed = _cone(source.circuit, source.terms["gate"])
        bases = find_bases(source.circuit, source.hard, needed)
    if not bases and (columns := matched_columns(source.circuit, source.hard)) is not None:
        bases = [matching_base(columns)]
    checkpoint()
    scopes, counts = small_scopes(source.circuit, 2)
    pairs = _pairs(source, scopes, counts, needed[: len(needed) * bool(bases)])
    if not bases and not _is_nearly_a_forest(source, pairs, counts):
        return None
    if (items := divided(source.circuit, bases, columns, pairs)) is None or not len(items.items):
        return None
    checkpoint()
    owners = _owners(source.circuit, items, scopes, counts)
    if not _can_bound(source, bases, columns, items, owners, needed):
        return None
    for base in bases:  # checking an answer against a rule over spans takes quadratic time
        if base.literal == TRUE and len(base.starts) > tuning.MOST_CHECKED_SPANS:
            is_check = (source.terms["gate"] == base.gate) & (source.terms["weight"] == -np.inf)
            source = source._replace(terms=source.terms[~is_check])
    runs = score_runs(source.circuit, source.scores, items)
    return (
        None if runs is None else Template(_plan(source, items, owners, runs), len(source.terms) + len(source.scores))
    )


def _cone(circuit: Circuit, *roots: Ints) -> Ints:
    is_root = np.zeros(len(circuit.gates), bool)
    for gates in roots:
        is_root[gates] = True
    return Cones(circuit).cone(np.flatnonzero(is_root[1:]) + 1)


def _with_rows(source: Source, rows: Groups) -> Source:
    """The source with a categorical variable for each row, which keeps the row's rule by itself."""

    def moved(gates: Ints) -> Ints:
        return gates + len(rows.literals) * (gates > 0)

    is_hard, is_key = source.terms["weight"] == -np.inf, np.isin(rows.members, source.keys)
    terms, inputs = source.terms[~(is_hard & np.isin(2 * source.terms["gate"], rows.literals))], source.inputs.copy()
    terms["gate"], terms["factor"], inputs["gate"] = moved(terms["gate"]), moved(terms["factor"]), moved(inputs["gate"])
    is_whole_key = np.bincount(rows.owners, ~is_key) == 0
    others = np.setdiff1d(source.keys, rows.members[is_whole_key[rows.owners]])
    hard = np.setdiff1d(source.hard, rows.literals)
    return Source(
        with_categorical_rows(source.circuit, rows),
        2 * moved(gate_of(hard)) + hard % 2,
        terms,
        source.scores,
        inputs,
        moved(source.outputs),
        np.append(1 + np.flatnonzero(is_whole_key), moved(others)),
    )


def _pairs(source: Source, scopes: Ints, counts: Ints, inner: Ints) -> Ints:
    """The pairs of variables that scores and terms are over, and then those of ``inner`` gates, the commonest first."""
    scores, size = source.scores[source.scores["second"] > 0], len(counts)
    gates = source.terms["gate"]
    lists = [scores["first"].astype(np.int64) * size + scores["second"]]
    for chosen in (gates[counts[gates] == 2], inner[counts[inner] == 2]):
        one, other = scopes[chosen].astype(np.int64).T
        codes, uses = np.unique(np.minimum(one, other) * size + np.maximum(one, other), return_counts=True)
        lists.append(codes[np.argsort(-uses, kind="stable")])
    return np.stack(np.divmod(np.concatenate(lists), size), 1)


def _is_nearly_a_forest(source: Source, pairs: Ints, counts: Ints) -> bool:
    """Chains are left to the exact engine, whose A* search also follows automata along them."""
    if len(pairs) < tuning.FEWEST_PAIRS:
        return False
    one, other = np.divmod(np.unique(pairs[:, 0] * len(counts) + pairs[:, 1]), len(counts))
    forks = len(one) - min(np.count_nonzero(np.bincount(one)), np.count_nonzero(np.bincount(other)))
    cycles = max(len(one) - int(np.count_nonzero(np.bincount(pairs.ravel()))), 0)
    others = np.count_nonzero(counts[source.terms["gate"]] > 2) + cycles
    variables = int(np.count_nonzero(source.circuit.gates["op"] == VAR))  # a forest has no more pairs than that
    has_forks = forks >= max(tuning.FEWEST_FORKS, tuning.FORKS_PER_PAIR * len(one))
    return bool(has_forks and others <= tuning.OTHER_TERMS_PER_PAIR * min(len(one), variables))


def _owners(circuit: Circuit, items: Items, scopes: Ints, counts: Ints) -> Ints:
    gates, kinds = circuit.gates, circuit.gates["op"]
    is_relaxed = (kinds == SUM) | (kinds == AND) | (kinds == IS) | (kinds == LE)
    is_relaxed |= (kinds == MAX) & (gates["stop"] - gates["start"] == 1)
    tests = np.flatnonzero(kinds == EQ)
    is_relaxed[tests] = gates["integer"][gate_of(circuit.edges["literal"][gates["start"][tests, None] + [0, 1]])].all(1)
    owners = np.where(counts == 0, CONSTANT, np.where(is_relaxed, RELAXED, OPAQUE))
    small = np.flatnonzero((counts == 1) | (counts == 2))
    found = items.over(scopes[small, 0], scopes[small, 1])
    owners[small[found >= 0]] = found[found >= 0]
    return owners


def _can_bound(
    source: Source, bases: list[Base], columns: Columns | None, items: Items, owners: Ints, needed: Ints
) -> bool:
    """Trees and spans take nearly any further rule. A matching or a forest takes a few, which have multipliers."""
    gates = source.circuit.gates
    is_base = np.zeros(len(gates), bool)
    is_base[[rule.gate for base in bases for rule in (base, *base.variants)]] = True
    opaque = gates[needed[(owners[needed] == OPAQUE) & ~is_base[needed]]]
    if np.count_nonzero(gates["op"][needed] == CALL):
        return False
    if any(base.kind in (TREE, NO_OVERLAP, NO_CROSSING) for base in bases):
        is_scheduling = _IS_NODE[opaque["op"]] & all(base.kind != TREE for base in bases)
        return not (is_scheduling | ((opaque["op"] == TABLE) & ~opaque["integer"])).any()
    wide = source.terms["gate"][owners[source.terms["gate"]] < CONSTANT]
    others = len(wide) - len(bases) if columns is None else len(np.setdiff1d(wide, gate_of(columns.literals)))
    return not len(opaque) and others <= len(items.items) * (1 if bases else tuning.OTHER_TERMS_PER_PAIR)


def _plan(source: Source, items: Items, owners: Ints, runs: Records) -> Plan:
    circuit, records = source.circuit, items.items
    gates, edges = circuit.gates.copy(), circuit.edges.copy()
    kinds, is_boolean = gates["op"], gates["integer"] & (gates["lower"] >= 0) & (gates["upper"] <= 1)
    gates["number"][kinds == AND] = (gates["stop"] - gates["start"])[kinds == AND]
    gates["number"][kinds == EQ], edges["weight"][gates["start"][kinds == EQ] + 1] = 0.0, -1.0

    costs, is_option_cost = option_costs(circuit, source.terms, records, owners)
    more_runs, costs = data_runs(costs, source.inputs, len(gates))
    runs = merged(np.concatenate([runs, more_runs], dtype=RUN)) if len(more_runs) else merged(runs)
    terms = source.terms[~is_option_cost]
    own, kind = owners[terms["gate"]], kinds[terms["gate"]]
    is_score = ~is_boolean[terms["gate"]] | (kind == VAR) | (kind == IS) | (kind == TABLE)
    first_of_forest = items.bases["first"][-1] if items.bases["kind"][-1] == FOREST else len(records)
    is_eager = (own == CONSTANT) | ((own >= 0) & is_score) | (own >= first_of_forest)

    is_computed = (kinds != VAR) & (kinds != PARAMETER)
    literals = gate_of(np.concatenate([records["operand"], records["start"], records["length"]]))
    constants = _cone(circuit, terms["gate"], terms["factor"], costs["factor"], runs["factor"], literals)
    is_read = np.zeros(len(gates) + 1, bool)  # the last stands for the entries of tables
    is_read[constants] = is_read[-1] = True
    is_checked = source.inputs["lower"] > -np.inf
    varying = _cone(circuit, terms["gate"][~is_eager], source.outputs)
    return Plan(
        gates,
        edges,
        np.ascontiguousarray(circuit.tables),
        source.inputs[is_checked | is_read[np.minimum(source.inputs["gate"], len(gates))]],
        owners,
        records,
        items.bases,
        runs,
        costs,
        terms[is_eager],
        terms[~is_eager],
        constants[is_computed[constants] & (owners[constants] == CONSTANT)],
        *evaluation_order(circuit, items, owners, varying[is_computed[varying] & (owners[varying] != CONSTANT)]),
        source.outputs,
        source.keys,
        items.slots,
        items.unslotted,
    )
