"""Hand-written models of the decoding tasks for other tools, each in the best form that we found for it.

Rules about one token or two neighbours are folded into the scores. The linear models use the flow form for
transitions, and count a field's returns as its runs less one. Every function returns the labels' codes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from examples.corpora import conll04, cora, ewt

Row = tuple[list[int], list[int], float, float]  # columns, coefficients, lower and upper bound


class Program:
    """Maximise ``gains @ x`` over whole numbers from 0 to ``upper``, subject to the rows."""

    def __init__(self) -> None:
        self.gains: list[float] = []
        self.upper: list[int] = []
        self.rows: list[Row] = []
        self.choices: list[list[int]] = []  # the columns of each label variable

    def columns(self, gains: Any, upper: int = 1) -> np.ndarray:
        first = len(self.gains)
        self.gains += np.ravel(gains).tolist()
        self.upper += [upper] * np.size(gains)
        return np.arange(first, len(self.gains)).reshape(np.shape(gains))

    def row(self, plus: Any, minus: Any = (), lower: float = -np.inf, upper: float = np.inf, times: int = 1) -> None:
        """``lower <= sum(plus) - times * sum(minus) <= upper``."""
        self.rows.append(([*plus, *minus], [1] * len(plus) + [-times] * len(minus), lower, upper))

    def labels(self, scores: np.ndarray) -> np.ndarray:
        x = self.columns(scores)
        for own in x.tolist():
            self.row(own, lower=1, upper=1)
            self.choices.append(own)
        return x

    def flow(self, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
        moves = self.columns(steps)
        for sides, ends in ((moves, x[:-1]), (moves.swapaxes(1, 2), x[1:])):
            for side, end in zip(sides.reshape(-1, x.shape[1]).tolist(), ends.ravel().tolist(), strict=True):
                self.row(side, [end], 0, 0)
        return moves

    def slack(self, penalty: float, upper: int = 1) -> int:
        return int(self.columns(-penalty, upper))


def _citation_scores(scores: np.ndarray, transitions: np.ndarray, cue: Any, penalty: float) -> tuple[np.ndarray, ...]:
    unary = scores.copy()
    unary[0] -= penalty * np.array([field not in ("author", "editor") for field in cora.FIELDS])
    for name, (_, fields) in cora.KEYWORDS.items():
        if cue[name].any():
            unary[cue[name]] -= penalty * np.array([field not in fields for field in cora.FIELDS])
    return unary, transitions - penalty * ~cue["punctuation"][:-1, None, None] * (1 - np.eye(len(cora.FIELDS)))


def citation_program(scores: np.ndarray, transitions: np.ndarray, cue: Any, penalty: float) -> Program:
    unary, steps = _citation_scores(scores, transitions, cue, penalty)
    program = Program()
    x = program.labels(unary)
    moves = program.flow(x, steps)
    for field in range(x.shape[1]):
        program.row(x[:, field].tolist(), [*moves[:, field, field].tolist(), program.slack(penalty, len(x))], upper=1)
    return program


_VERBS, _NOUNS = ([ewt.TAGS.index(tag) for tag in tags] for tags in (["VERB", "AUX"], ["NOUN", "PROPN", "PRON"]))
_SCONJ, _PROPN = ewt.TAGS.index("SCONJ"), ewt.TAGS.index("PROPN")


def _sentence_scores(scores: np.ndarray, cue: Any, penalty: float) -> np.ndarray:
    unary = scores.copy()
    unary[~cue["capital"], _PROPN] -= penalty
    return unary


def sentence_program(scores: np.ndarray, transitions: np.ndarray, cue: Any, penalty: float) -> Program:
    program = Program()
    x = program.labels(_sentence_scores(scores, cue, penalty))
    program.flow(x, np.broadcast_to(transitions, (len(x) - 1, *transitions.shape)))
    verbs = x[:, _VERBS].ravel().tolist()
    program.row([*verbs, program.slack(penalty)], lower=1)
    program.row([*x[:, _NOUNS].ravel().tolist(), program.slack(penalty)], lower=1)
    needs_two, excused = program.slack(0.0), program.slack(penalty)
    for own in x[:, _SCONJ].tolist():
        program.row([own], [needs_two, excused], upper=0)
    program.row(verbs, [needs_two], lower=0, times=2)
    return program


_SIGNATURES = [
    (conll04.RELATIONS.index(name), *map(conll04.TYPES.index, types)) for name, types in conll04.SIGNATURES.items()
]


def _pairs(count: int) -> dict[tuple[int, int], int]:
    return {(int(head), int(tail)): pair for pair, (head, tail) in enumerate(zip(*conll04.pairs(count), strict=True))}


def joint_program(type_scores: np.ndarray, relation_scores: np.ndarray, penalty: float) -> Program:
    program = Program()
    entity, relation = program.labels(type_scores).tolist(), program.labels(relation_scores).tolist()
    pairs = _pairs(len(entity))
    for (head, tail), pair in pairs.items():
        misfit = program.slack(penalty)
        for end, side in ((head, 1), (tail, 2)):
            for kind in {own[side] for own in _SIGNATURES}:
                needing = [relation[pair][own[0]] for own in _SIGNATURES if own[side] == kind]
                program.row(needing, [entity[end][kind], misfit], upper=0)
        if head < tail:
            program.row([relation[pair][0], relation[pairs[tail, head]][0], program.slack(penalty)], lower=1)
    program.row([own[0] for own in relation], [program.slack(penalty)], upper=len(relation) - 1)
    return program


def _codes(program: Program, value: Callable[[int], float]) -> list[int]:
    return [max(range(len(own)), key=lambda code: value(own[code])) for own in program.choices]


def tuned_highs() -> Any:
    import highspy

    solver = highspy.Highs()
    options = {"output_flag": False, "presolve": "off", "mip_rel_gap": 0.0, "mip_heuristic_run_feasibility_jump": False}
    for name, value in options.items():
        solver.setOptionValue(name, value)
    return solver


def whole_optimum(solver: Any, count: int) -> np.ndarray:
    """The linear relaxation first, as it is often whole."""
    solver.run()
    values = np.array(solver.getSolution().col_value)
    if np.abs(values - values.round()).max() > 1e-6:
        solver.changeColsIntegrality(count, np.arange(count), np.ones(count, np.uint8))
        solver.run()
        values = np.array(solver.getSolution().col_value)
    return values


def with_highs(program: Program) -> list[int]:
    solver, count = tuned_highs(), len(program.gains)
    columns, coefficients, lower, upper = zip(*program.rows, strict=True)
    starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    indices, entries = [c for own in columns for c in own], [c for own in coefficients for c in own]
    solver.addVars(count, np.zeros(count), program.upper)
    solver.changeColsCost(count, np.arange(count), -np.array(program.gains))
    solver.addRows(len(lower), lower, upper, len(indices), starts, indices, entries)
    return _codes(program, whole_optimum(solver, count).tolist().__getitem__)


_CPSAT = {
    "num_workers": 1,
    "linearization_level": 2,
    "add_lp_constraints_lazily": False,
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
}
_UNIT = 10**7  # of whole-numbered costs


def with_cpsat(program: Program) -> list[int]:
    from ortools.sat.python import cp_model

    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    x = [model.new_int_var(0, upper, "") for upper in program.upper]
    for columns, coefficients, lower, upper in program.rows:
        total = cp_model.LinearExpr.weighted_sum([x[column] for column in columns], coefficients)
        model.add_linear_constraint(total, int(max(lower, -1e6)), int(min(upper, 1e6)))
    model.maximize(cp_model.LinearExpr.weighted_sum(x, [round(gain * _UNIT) for gain in program.gains]))
    for name, value in _CPSAT.items():
        setattr(solver.parameters, name, value)
    solver.solve(model)
    return _codes(program, lambda column: solver.value(x[column]))


def with_cpmpy(program: Program) -> list[int]:
    import cpmpy
    from cpmpy.expressions.core import Operator

    model, x = cpmpy.Model(), [cpmpy.boolvar() if upper == 1 else cpmpy.intvar(0, upper) for upper in program.upper]
    for columns, coefficients, lower, upper in program.rows:
        total = Operator("wsum", [coefficients, [x[column] for column in columns]])
        model += total == lower if lower == upper else total >= lower if upper == np.inf else total <= upper
    model.maximize(Operator("wsum", [[round(gain * _UNIT) for gain in program.gains], x]))
    model.solve("ortools", **_CPSAT)
    return _codes(program, lambda column: x[column].value())


def with_pulp(program: Program) -> list[int]:
    import pulp

    from ilp.cbc import executable

    problem = pulp.LpProblem(sense=pulp.LpMaximize)
    x = [problem.add_variable(f"x{column}", 0, upper, "Integer") for column, upper in enumerate(program.upper)]
    problem += pulp.LpAffineExpression(list(zip(x, program.gains, strict=True)))
    for columns, coefficients, lower, upper in program.rows:
        total = pulp.LpAffineExpression([(x[column], own) for column, own in zip(columns, coefficients, strict=True)])
        problem += total == lower if lower == upper else total >= lower if upper == np.inf else total <= upper
    problem.solve(pulp.COIN_CMD(path=executable(), msg=False))
    return _codes(program, lambda column: x[column].value())


def _network(*scores: np.ndarray) -> Any:
    """A toulbar2 network with a variable for each row of scores."""
    import pytoulbar2

    network = pytoulbar2.CFN(resolution=7)
    for row in (row for own in scores for row in (-own).tolist()):
        _variable(network, row)
    return network


def _variable(network: Any, costs: Sequence[float]) -> int:
    index = network.GetNbVars()
    network.AddVariable(f"v{index}", range(len(costs)))
    network.AddFunction([index], costs)
    return index


def citation_with_toulbar2(scores: np.ndarray, transitions: np.ndarray, cue: Any, penalty: float) -> list[int]:
    """Each change of field pays, and each field that is used earns one payment back."""
    unary, steps = _citation_scores(scores, transitions, cue, penalty)
    network, (n, k) = _network(unary), unary.shape
    for token, costs in enumerate((penalty * (1 - np.eye(k)) - steps).reshape(n - 1, -1).tolist()):
        network.AddFunction([token, token + 1], costs)
    for field in range(k):
        uses = [(token, field, 1) for token in range(n)]
        network.AddGeneralizedLinearConstraint([*uses, (_variable(network, [0, penalty]), 1, 1)], ">=", 1)
    return network.Solve()[0][:n]


def sentence_with_toulbar2(scores: np.ndarray, transitions: np.ndarray, cue: Any, penalty: float) -> list[int]:
    network, n = _network(_sentence_scores(scores, cue, penalty)), len(scores)
    costs = (-transitions).ravel().tolist()
    for token in range(n - 1):
        network.AddFunction([token, token + 1], costs)
    verbs, nouns = ([(token, tag, 1) for token in range(n) for tag in tags] for tags in (_VERBS, _NOUNS))
    for counted in (verbs, nouns):
        network.AddGeneralizedLinearConstraint([*counted, (_variable(network, [0, penalty]), 1, 1)], ">=", 1)
    case = _variable(network, [0, 0, penalty])  # no subordinate clause, two verbs, or neither
    costs = [1e4 * (tag == _SCONJ and not own) for tag in range(len(ewt.TAGS)) for own in range(3)]
    for token in range(n):
        network.AddFunction([token, case], costs)
    network.AddGeneralizedLinearConstraint([*verbs, (case, 0, 2), (case, 2, 2)], ">=", 2)
    return network.Solve()[0][:n]


_MISFITS = np.zeros((len(conll04.RELATIONS), len(conll04.TYPES), len(conll04.TYPES)))
for _relation, _head, _tail in _SIGNATURES:
    _MISFITS[_relation] = 1
    _MISFITS[_relation, _head, _tail] = 0
_BOTH_WAYS = np.pad(np.ones((len(_SIGNATURES),) * 2), (1, 0))


def joint_with_toulbar2(type_scores: np.ndarray, relation_scores: np.ndarray, penalty: float) -> list[int]:
    network, n = _network(type_scores, relation_scores), len(type_scores)
    pairs, misfits, both_ways = (
        _pairs(n),
        (penalty * _MISFITS).ravel().tolist(),
        (penalty * _BOTH_WAYS).ravel().tolist(),
    )
    for (head, tail), pair in pairs.items():
        network.AddFunction([n + pair, head, tail], misfits)
        if head < tail:
            network.AddFunction([n + pair, n + pairs[tail, head]], both_ways)
    unrelated = [(n + pair, 0, 1) for pair in range(len(pairs))]
    network.AddGeneralizedLinearConstraint([*unrelated, (_variable(network, [0, penalty]), 0, 1)], "<=", len(pairs))
    return network.Solve()[0][: n + len(pairs)]


LINEAR_SOLVERS = {"PuLP with CBC": with_pulp, "CP-SAT": with_cpsat, "HiGHS": with_highs, "CPMpy": with_cpmpy}
