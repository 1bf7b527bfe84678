"""The kernels that schedules and tours share: pushing, pricing, changing a variable, and the Metropolis test."""

import math
from typing import Any

from softcfn._support.jit import inner_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.orders.layout import OFF, Evaluation
from softcfn.engines.orders.tuning import PENALTY_RANGE
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import AND, EQ, IS, LE, SELECT, Ints


@inner_kernel
def log_uniform(run: Any, most: int) -> int:
    """A whole number from 1 to ``most``, small ones being likelier."""
    return int(math.exp(uniform(run) * math.log(most + 1.0)))


@inner_kernel
def copy(source: Ints, target: Ints) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@inner_kernel
def compute(e: Evaluation, program: Ints, first: int, last: int) -> None:
    for place in range(first, last):
        e.values[program[place]] = gate_value(e.gates, e.edges, e.tables, e.values, program[place])


@inner_kernel
def assign(e: Evaluation, gate: int, wanted: float) -> float:
    """Give a gate the value within its bounds that is nearest to the wanted one. Returns the distance."""
    lower, upper = e.gates[gate].lower, e.gates[gate].upper
    value = lower if wanted < lower else upper if wanted > upper else wanted
    e.values[gate] = value
    return abs(value - wanted)


@inner_kernel
def reset(e: Evaluation) -> None:
    for place in range(len(e.reset)):
        e.values[e.reset[place]] = e.floors[e.reset[place]]


@inner_kernel
def push(e: Evaluation, block: int, raises: bool) -> float:
    """Run a block of pushes, or else only check them. Returns by how much they are missed."""
    missed = 0.0
    for number in range(e.blocks[block], e.blocks[block + 1]):
        rule = e.pushes[number]
        compute(e, e.program, rule.first, rule.last)
        excess, target = e.values[rule.excess], int(rule.target)
        if raises and excess > 0:
            if e.gates[target].op == SELECT:
                index = e.gates[target].start
                target = e.edges[index + 1 + int(e.values[e.edges[index].literal >> 1])].literal >> 1
            missed += assign(e, target, e.values[target] + math.ceil(excess / rule.slope))
        elif excess > 0 or (rule.is_equation and excess > -OFF / 2):
            missed += math.ceil(abs(excess) / rule.slope)
    return missed


@inner_kernel
def _shortfall(e: Evaluation, literal: int) -> float:
    """How far a literal that does not hold is from holding; infinite if that has no measure."""
    gate = e.gates[literal >> 1]
    if gate.op != LE and (literal & 1 or (gate.op != IS and gate.op != EQ)):
        return math.inf
    right = e.values[e.edges[gate.stop - 1].literal >> 1] if gate.op == EQ else gate.number + (literal & 1)
    return abs(e.values[e.edges[gate.start].literal >> 1] - right)


@inner_kernel
def price(e: Evaluation, cost: float, violation: float) -> None:
    """Add the remaining terms and hard rules to the cost and the violation of the trial."""
    compute(e, e.outputs, 0, len(e.outputs))
    for number in range(len(e.terms)):
        cost += e.terms[number].weight * e.values[e.terms[number].gate] - e.terms[number].least
    for number in range(len(e.hard)):
        literal = e.hard[number]
        if e.values[literal >> 1] == literal & 1:
            gate, least = e.gates[literal >> 1], _shortfall(e, literal)
            for edge in range(gate.start, gate.stop if gate.op == AND else 0):  # the nearest way to keep a clause
                shortfall = _shortfall(e, e.edges[edge].literal ^ 1)
                least = shortfall if shortfall < least else least
            violation += least if 1 < least < math.inf else 1.0
    e.run[0].trial_cost, e.run[0].trial_violation = cost, violation


@inner_kernel
def set_floor(e: Evaluation, variable: int, value: int) -> None:
    """Change a floor, within the variable's bounds. A move may change two."""
    run, lower, upper = e.run[0], int(e.gates[variable].lower), int(e.gates[variable].upper)
    run.undone_too, run.old_floor_too = run.undone, run.old_floor
    run.undone, run.old_floor = variable, e.floors[variable]
    e.floors[variable] = lower if value < lower else upper if value > upper else value


@inner_kernel
def _option(e: Evaluation, decision: Any) -> int:
    return e.options[decision.first + below(e.run[0], decision.last - decision.first)]


@inner_kernel
def change_decision(e: Evaluation, number: int) -> None:
    """Take another option, or swap values with a variable that was declared nearby, or shift a value."""
    run, count, decision = e.run[0], len(e.decisions), e.decisions[number]
    variable, kind = decision.variable, below(run, 4)
    old, width = e.floors[variable], int(e.gates[variable].upper - e.gates[variable].lower)
    if not variable:
        for place in range(decision.first, decision.last):
            variable = e.options[place] if e.floors[e.options[place]] else variable
        other = _option(e, decision)
        set_floor(e, variable, 0)
        set_floor(e, other if other != variable else _option(e, decision), 1)
    elif decision.first < decision.last:
        new = _option(e, decision)
        new = new if new != old else _option(e, decision)
        set_floor(e, variable, new)
        partner = e.decisions[(number + (2 * below(run, 2) - 1) * log_uniform(run, count)) % count]
        for place in range(partner.first, partner.last if kind == 0 and partner.variable else 0):
            if e.options[place] == old and e.floors[partner.variable] == new and partner.variable != variable:
                set_floor(e, partner.variable, old)
    else:
        step = (2 * below(run, 2) - 1) * log_uniform(run, width)
        set_floor(e, variable, int(e.values[variable]) + step if kind else int(e.gates[variable].lower))


@inner_kernel
def allowance(run: Any) -> float:
    """How much the next move may raise the energy."""
    return -run.temperature * math.log(1 - uniform(run))


@inner_kernel
def rise(run: Any) -> float:
    return run.trial_cost - run.cost + run.penalty * (run.trial_violation - run.violation)


@inner_kernel
def conclude(e: Evaluation, allowed: float) -> bool:
    """Accept the trial or put its floors back, and adapt the temperature and the penalty."""
    run = e.run[0]
    change = rise(run)
    is_accepted = change <= allowed
    if 1e-12 * abs(run.cost) < change < math.inf:
        run.temperature = run.temperature * (1 + run.rate * (run.acceptance - is_accepted)) or change * run.acceptance
    if is_accepted:
        run.cost, run.violation = run.trial_cost, run.trial_violation
    elif run.undone:
        e.floors[run.undone] = run.old_floor
        e.floors[run.undone_too] = run.old_floor_too
    run.undone = run.old_floor = 0
    if run.violation > 0 and run.penalty < PENALTY_RANGE * (abs(run.cost) + 1e-9):
        run.penalty *= 1 + run.penalty_rate
    elif run.penalty > run.temperature / PENALTY_RANGE and run.trial_violation > 0:
        run.penalty *= 1 - run.penalty_rate
    return is_accepted


@inner_kernel
def is_record(run: Any) -> bool:
    """Whether the current state is the best so far."""
    return run.violation < run.best_violation or (run.violation == run.best_violation and run.cost < run.best_cost)


@inner_kernel
def save(e: Evaluation) -> None:
    run = e.run[0]
    run.best_cost, run.best_violation = run.cost, run.violation
    run.improvements += 1
    for variable in range(len(e.best)):
        e.best[variable] = int(e.values[variable])
