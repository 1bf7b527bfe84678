"""The two ways to walk: min-conflicts repair with constraint weighting, and simulated annealing.

``advance`` is the one kernel that Python calls, so that all that it uses is compiled once.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.blame import blame, is_allowed
from softcfn.engines.local.incremental import commit, evaluate, undo
from softcfn.engines.local.layout import COUNT, MOVE_KINDS, State
from softcfn.engines.local.moves import apply_staged, holder_of, stage_augmenting_path, try_move
from softcfn.engines.local.tuning import HEAVIEST_PENALTY, MOVES_PER_STEP, TABU_TENURE, WORK_PER_SLICE

EVALUATE, ENTER_DOMAINS, MATCH, REPAIR, ANNEAL, PROBE = range(6)
_UNMATCHED = 2.0**60  # the value of a permutation's member that has none yet


@inner_kernel
def _set_penalty(s: State, term: int, penalty: float) -> None:
    spec = s.specs[term]
    s.marks[term].penalty = penalty
    s.nodes[term].weight = penalty * spec.hard / spec.unit + s.run[0].cost_scale * spec.soft


@inner_kernel
def _try_focused_move(s: State, term: int) -> int:
    """Make a move that aims at a hard term, or at 0 for any move. Returns its kind, or -1 if there is none."""
    run, variable, wish = s.run[0], 0, 0.0
    if term:
        wish = s.specs[term].kept - s.nodes[term].value
    elif run.cost_scale and uniform(run) < run.soft_focus:
        for _ in range(4):
            term = int(s.terms[run.free_count + run.hard_count + below(run, run.soft_count)])
            spec = s.specs[term]
            wish = (spec.lower if spec.soft > 0 else spec.upper) - s.nodes[term].value
            if wish:
                break
    if wish:
        variable = blame(s, term, wish, False)
    if not variable:
        variable, run.wanted_step = int(s.terms[below(run, run.free_count)]), 0
    kind, point, before = 0, uniform(run), run.work
    while kind < MOVE_KINDS - 1 and point >= s.tallies[kind].share:
        kind += 1
    made = try_move(s, kind, variable, run.wanted_step)
    s.tallies[kind].work += run.work - before
    return kind if made else -1


@inner_kernel
def _smooth_penalties(s: State) -> None:
    """Let all the penalties fall back towards 1, so that old local minima are forgotten."""
    run = s.run[0]
    for place in range(run.free_count, run.free_count + run.hard_count):
        term = int(s.terms[place])
        _set_penalty(s, term, 1 + (s.marks[term].penalty - 1) * run.decay)
    for cell in range(run.cell_count):
        s.cells[cell].penalty *= run.decay
    run.increases = 0


@inner_kernel
def _is_overdue(s: State) -> bool:
    """Whether a step must be cut short, as its moves are so costly that the budget would go unwatched."""
    return s.run[0].work > s.run[0].work_limit + WORK_PER_SLICE


@inner_kernel
def _repair(s: State) -> None:
    """Take the first move that helps a broken term. Failing that, step sideways and raise the term's penalty."""
    run = s.run[0]
    term = int(s.broken[below(run, run.broken_count)])
    spec, least, aside, run.blamed_cell = s.specs[term], np.inf, 0, -1
    for _ in range(spec.repair_moves):
        if _is_overdue(s):
            break
        kind = _try_focused_move(s, term)
        if kind < 0:
            continue
        if run.delta < -1e-9:
            s.tallies[kind].gain += 1
            commit(s)
            return
        if run.delta < least and s.marks[s.staged[0].variable].moved < run.step - TABU_TENURE:
            least, aside = run.delta, run.staged_count
            for place in range(aside):
                entry = s.staged[run.variable_count + place]
                entry.variable, entry.value = s.staged[place].variable, s.staged[place].value
        undo(s)
    is_all_different = s.nodes[term].kind == COUNT and spec.kept == spec.last_input - spec.first_input
    if is_all_different and not spec.mask and run.blamed_cell >= 0:  # only the repeated value gets dearer
        s.cells[run.blamed_cell].penalty += run.growth
    else:
        _set_penalty(s, term, s.marks[term].penalty + run.growth)
    if least <= 1e-9:
        apply_staged(s, run.variable_count, run.variable_count + aside)
        commit(s)
    run.increases += 1
    if run.increases > run.smoothing_period:
        _smooth_penalties(s)


@inner_kernel
def _anneal(s: State) -> None:
    """Try some moves by the Metropolis rule. Then a broken term's penalty rises, and a random term's falls a little."""
    run = s.run[0]
    for _ in range(MOVES_PER_STEP):
        if _is_overdue(s):
            break
        aimed = run.broken_count and uniform(run) < run.hard_focus
        kind = _try_focused_move(s, int(s.broken[below(run, run.broken_count)]) if aimed else 0)
        if kind < 0:
            continue
        rise = run.delta / run.temperature
        if rise <= 0 or (rise < 20 and uniform(run) < math.exp(-rise)):
            s.tallies[kind].gain += 1.0 if rise < -1e-9 else 0.02
            run.uphill += rise > 1e-9
            run.downhill += rise < -1e-9
            commit(s)
            if run.finished:
                return
        else:
            undo(s)
    if run.growth and run.hard_count:
        if run.broken_count:
            term = int(s.broken[below(run, run.broken_count)])
            _set_penalty(s, term, min(s.marks[term].penalty * (1 + run.growth), HEAVIEST_PENALTY))
        term = int(s.terms[run.free_count + below(run, run.hard_count)])
        _set_penalty(s, term, max(s.marks[term].penalty * run.decay, run.temperature))


@inner_kernel
def _enter_domains(s: State) -> None:
    """Redraw the values that are not allowed. Members of a permutation that repeat a value are left unmatched."""
    run = s.run[0]
    for variable in range(run.variable_count):
        node, domain = s.nodes[variable], s.domains[variable]
        value, node.value = int(node.value), _UNMATCHED
        while not is_allowed(s, variable, value):
            value = domain.lower + below(run, domain.upper - domain.lower + 1)
        node.total = value
    for variable in range(run.variable_count):
        node, domain = s.nodes[variable], s.domains[variable]
        if not domain.group:
            node.value = node.total
        elif not holder_of(s, variable, int(node.total)):
            node.value, s.holders[domain.holder + int(node.total)] = node.total, variable
    run.refused = 0


@inner_kernel
def _match(s: State) -> bool:
    """Give unmatched members values, for a slice of work. Returns whether some are left. May set ``refused``."""
    run = s.run[0]
    limit = run.work + WORK_PER_SLICE + run.variable_count
    for variable in range(run.variable_count):
        if s.nodes[variable].value == _UNMATCHED:
            if run.work > limit:
                return True
            run.staged_count = 0
            stage_augmenting_path(s, variable, 0, run.variable_count)
            if run.refused:
                break
            for place in range(run.staged_count):
                entry = s.staged[place]
                s.nodes[entry.variable].value = entry.value
                s.holders[s.domains[entry.variable].holder + int(entry.value)] = entry.variable
    return False


@lean_kernel
def advance(s: State, mode: int) -> float:
    """REPAIR and ANNEAL walk until a limit in ``run`` is met.

    PROBE returns the change in guiding cost of one move, and takes it back. MATCH returns 1 if it has more to do.
    """
    run = s.run[0]
    if mode == ENTER_DOMAINS:
        _enter_domains(s)
    elif mode == MATCH:
        return 1.0 if _match(s) else 0.0
    elif mode == EVALUATE:
        evaluate(s)
    elif mode == PROBE:
        _try_focused_move(s, 0)
        delta = run.delta
        undo(s)
        return delta
    while (mode == REPAIR or mode == ANNEAL) and run.work < run.work_limit:
        if run.halted or run.finished or (not run.broken_count and not run.cost_scale):
            break
        run.step += 1
        if mode == REPAIR:
            _repair(s)
        else:
            _anneal(s)
    return 0.0
