"""The two ways to walk: repairing broken rules under growing weights, and annealing."""

import math

import numpy as np

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.local.blame import blame, is_allowed
from softcfn.engines.local.incremental import commit, evaluate, undo
from softcfn.engines.local.layout import COUNT, MOVE_KINDS, State
from softcfn.engines.local.moves import apply_staged, holder_of, stage_path, try_move
from softcfn.engines.local.randomness import below, uniform

EVALUATE, ARRANGE, REPAIR, ANNEAL, PROBE = range(5)
MOVES_PER_STEP = 32
_TENURE = 2  # steps in which a variable that has changed takes no step sideways
_HEAVIEST = 1e30


@inner_kernel
def _press(s: State, term: int, pressure: float) -> None:
    """Set a hard term's weight."""
    form = s.forms[term]
    s.marks[term].pressure = pressure
    s.nodes[term].weight = pressure * form.hard / form.unit + s.run[0].softness * form.soft


@inner_kernel
def _try_at(s: State, term: int) -> int:
    """Make a move that aims at a hard term, or at 0 for any move. Returns its kind, or -1 if there is none."""
    run, variable, wish = s.run[0], 0, 0.0
    if term:
        wish = s.forms[term].kept - s.nodes[term].value
    elif run.softness and uniform(run) < run.focus:
        for _ in range(4):
            term = int(s.terms[run.free_count + run.hard_count + below(run, run.soft_count)])
            form = s.forms[term]
            wish = (form.lower if form.soft > 0 else form.upper) - s.nodes[term].value
            if wish:
                break
    if wish:
        variable = blame(s, term, wish, False)
    if not variable:
        variable, run.wanted = int(s.terms[below(run, run.free_count)]), 0
    kind, point, before = 0, uniform(run), run.work
    while kind < MOVE_KINDS - 1 and point >= s.tallies[kind].share:
        kind += 1
    made = try_move(s, kind, variable, run.wanted)
    s.tallies[kind].work += run.work - before
    return kind if made else -1


@inner_kernel
def _relax(s: State) -> None:
    """Let all the weights of a repair fall back towards 1."""
    run = s.run[0]
    for place in range(run.free_count, run.free_count + run.hard_count):
        term = int(s.terms[place])
        _press(s, term, 1 + (s.marks[term].pressure - 1) * run.decay)
    for cell in range(run.cell_count):
        s.cells[cell].pressure *= run.decay
    run.bumps = 0


@inner_kernel
def _repair(s: State) -> None:
    """Take the first move that helps a broken term. Failing that, step sideways and make the term weigh more."""
    run = s.run[0]
    term = int(s.broken[below(run, run.broken_count)])
    form, least, aside, run.cell = s.forms[term], np.inf, 0, -1
    for _ in range(form.options):
        kind = _try_at(s, term)
        if kind < 0:
            continue
        if run.delta < -1e-9:
            s.tallies[kind].gain += 1
            commit(s)
            return
        if run.delta < least and s.marks[s.staged[0].variable].moved < run.step - _TENURE:
            least, aside = run.delta, run.staged_count
            for place in range(aside):
                entry = s.staged[run.staged_limit + place]
                entry.variable, entry.value = s.staged[place].variable, s.staged[place].value
        undo(s)
    if (
        s.nodes[term].kind == COUNT
        and not form.mask
        and run.cell >= 0
        and form.kept == form.last_input - form.first_input
    ):
        s.cells[run.cell].pressure += run.growth
    else:
        _press(s, term, s.marks[term].pressure + run.growth)
    if least <= 1e-9:
        apply_staged(s, run.staged_limit, run.staged_limit + aside)
        commit(s)
    run.bumps += 1
    if run.bumps > run.patience:
        _relax(s)


@inner_kernel
def _anneal(s: State) -> None:
    """Try some moves at one temperature. Then a broken term gets heavier, and one taken at random a little lighter."""
    run = s.run[0]
    for _ in range(MOVES_PER_STEP):
        aimed = run.broken_count and uniform(run) < run.aim
        kind = _try_at(s, int(s.broken[below(run, run.broken_count)]) if aimed else 0)
        if kind < 0:
            continue
        heat = run.delta / run.temperature
        if heat <= 0 or (heat < 20 and uniform(run) < math.exp(-heat)):
            s.tallies[kind].gain += 1.0 if heat < -1e-9 else 0.02
            run.climbs += heat > 1e-9
            run.descents += heat < -1e-9
            commit(s)
            if run.finished:
                return
        else:
            undo(s)
    if run.growth and run.hard_count:
        if run.broken_count:
            term = int(s.broken[below(run, run.broken_count)])
            _press(s, term, min(s.marks[term].pressure * (1 + run.growth), _HEAVIEST))
        term = int(s.terms[run.free_count + below(run, run.hard_count)])
        _press(s, term, max(s.marks[term].pressure * run.decay, run.temperature))


@inner_kernel
def _arrange(s: State) -> None:
    """Bring the variables into their domains, and each permutation to distinct values, changing few of them."""
    run, nowhere = s.run[0], 2.0**60
    for variable in range(run.variable_count):
        node, domain = s.nodes[variable], s.domains[variable]
        value, node.value = int(node.value), nowhere
        while not is_allowed(s, variable, value):
            value = domain.lower + below(run, domain.upper - domain.lower + 1)
        node.total = value
    for variable in range(run.variable_count):
        node, domain = s.nodes[variable], s.domains[variable]
        if not domain.group:
            node.value = node.total
        elif not holder_of(s, variable, int(node.total)):
            node.value, s.holders[domain.holder + int(node.total)] = node.total, variable
    for variable in range(run.variable_count):
        if s.nodes[variable].value == nowhere:
            run.staged_count, run.refused = 0, 0
            stage_path(s, variable, 0, run.variable_count)
            if run.refused:
                return
            for place in range(run.staged_count):
                entry = s.staged[place]
                s.nodes[entry.variable].value = entry.value
                s.holders[s.domains[entry.variable].holder + int(entry.value)] = entry.variable
    run.refused = 0


@lean_kernel
def advance(s: State, mode: int) -> float:
    """Walk until a limit in ``run`` is met. PROBE returns the change in guiding cost of one move, and takes it back."""
    run = s.run[0]
    if mode == ARRANGE:
        _arrange(s)
    elif mode == EVALUATE:
        evaluate(s)
    elif mode == PROBE:
        _try_at(s, 0)
        delta = run.delta
        undo(s)
        return delta
    while mode in (REPAIR, ANNEAL) and run.work < run.work_limit:
        if run.halt or run.finished or (not run.broken_count and not run.softness):
            break
        run.step += 1
        if mode == REPAIR:
            _repair(s)
        else:
            _anneal(s)
    return 0.0
