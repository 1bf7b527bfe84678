"""The moves. Each is staged as a list of assignments that keeps the domains, the permutations and the whole tours.

``try_move`` is where a move that follows a rule's structure is chosen in place of the general ones.
"""

import math

from softcfn._support.jit import inner_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.blame import blame, is_allowed
from softcfn.engines.local.incremental import assign, propagate
from softcfn.engines.local.layout import CHAIN, EXCHANGE, FILL, REVERSE, ROTATE, SWAP, State
from softcfn.engines.local.rules import input_value
from softcfn.engines.local.tuning import LONG_RUN, LONGEST_CHAIN, LONGEST_PATH_SEARCH, SHORT_RUN


@inner_kernel
def _value(s: State, variable: int) -> int:
    return int(s.nodes[variable].value)


@inner_kernel
def _log_uniform(s: State, most: int) -> int:
    """A number from 1 to ``most``, with every order of magnitude as likely."""
    return min(int(math.exp(uniform(s.run[0]) * math.log(most + 1.0))), most)


@inner_kernel
def new_value(s: State, variable: int, step: int) -> int:
    """Another value for a free variable: mostly ``step`` away if that is not 0, else near or anywhere."""
    run, domain, current = s.run[0], s.domains[variable], _value(s, variable)
    width = domain.upper - domain.lower
    if width == 1:
        return domain.lower + domain.upper - current
    if step and domain.ordered and not below(run, 3):
        step = _log_uniform(s, abs(step)) * (1 if step > 0 else -1)
    while True:
        if not step and domain.ordered and width > 8 and below(run, 2):
            step = _log_uniform(s, width) * (2 * below(run, 2) - 1)
        if step:
            value = min(max(current + step, domain.lower), domain.upper)
        else:
            value = domain.lower + below(run, width)
            value += value >= current
        if value != current and is_allowed(s, variable, value):
            return value
        step = 0


@inner_kernel
def _stage(s: State, variable: int, value: int) -> None:
    run = s.run[0]
    if run.staged_count == run.variable_count or not is_allowed(s, variable, value):
        run.refused = 1
    elif value != s.nodes[variable].value:
        entry = s.staged[run.staged_count]
        entry.variable, entry.value = variable, value
        run.staged_count += 1


@inner_kernel
def _stage_copy(s: State, variable: int, source: int) -> None:
    s.run[0].refused |= s.domains[variable].group != s.domains[source].group
    _stage(s, variable, _value(s, source))


@inner_kernel
def holder_of(s: State, variable: int, value: int) -> int:
    """The member of a variable's permutation that has a value; 0 if none has."""
    holder = int(s.holders[s.domains[variable].holder + value])
    return holder if s.nodes[holder].value == value else 0


@inner_kernel
def stage_augmenting_path(s: State, variable: int, leaving: int, limit: int) -> None:
    """Find a value of its permutation for ``variable``, as in bipartite matching, by breadth-first search.

    Each member on the path takes the next one's value. It ends at a free value, or at that of the member ``leaving``.
    """
    run, size, done = s.run[0], 1, 0
    run.stamp += 1
    s.scratch[0], s.marks[variable].parent, s.marks[variable].seen = variable, 0, run.stamp
    while done < min(size, limit):
        member = s.scratch[done]
        done += 1
        lower = s.domains[member].lower
        width = s.domains[member].upper - lower + 1
        value = lower + below(run, width)
        for _ in range(width):
            value = value + 1 if value + 1 < lower + width else lower
            run.work += 1
            if not is_allowed(s, member, value):
                continue
            holder = holder_of(s, member, value)
            if holder == 0 or holder == leaving:
                while member:
                    _stage(s, member, value)
                    member, value = int(s.marks[member].parent), _value(s, member)
                return
            if s.marks[holder].seen != run.stamp:
                s.scratch[size], s.marks[holder].parent, s.marks[holder].seen = holder, member, run.stamp
                size += 1
    run.refused = 1


@inner_kernel
def _stage_change(s: State, variable: int, value: int) -> None:
    """Give a variable a value. In a permutation that is a swap, or a longer cycle if a domain forbids the swap."""
    _stage(s, variable, value)
    holder = holder_of(s, variable, value) if s.domains[variable].group else 0
    if holder and is_allowed(s, holder, _value(s, variable)):
        _stage(s, holder, _value(s, variable))
    elif holder:
        stage_augmenting_path(s, holder, variable, LONGEST_PATH_SEARCH)


@inner_kernel
def _stage_block(s: State, kind: int, variable: int, value: int) -> None:
    """A move on a run of cells around the variable, in its row or its column."""
    run, domain = s.run[0], s.domains[variable]
    place, length, stride = int(domain.column), int(domain.columns), 1
    line, lines, line_stride = int(domain.row), int(domain.rows), length
    if lines > 1 and (length == 1 or not below(run, 4)):
        place, length, stride, line, lines, line_stride = line, lines, line_stride, place, length, stride
    longest = length - 1 if below(run, length) < LONG_RUN else LONG_RUN  # rarely more, which is costly
    size = 1
    if kind != SWAP:
        size += _log_uniform(s, longest if domain.group or not below(run, 4) else min(longest, SHORT_RUN))
    first = min(max(place - below(run, size), 0), length - size)
    if kind == REVERSE or kind == ROTATE:
        first = max(place - size + 1, 0) if below(run, 2) else min(place, length - size)
    start, shift = domain.corner + line * line_stride + first * stride, 0
    if kind == EXCHANGE:
        shift = (below(run, lines) - line) * line_stride
    elif kind == ROTATE:
        shift = _log_uniform(s, min(size - 1, 3))
        shift = shift if below(run, 2) else size - shift
    elif kind != FILL and kind != REVERSE:
        for _ in range(4):
            shift = (below(run, length - size + 1) - first) * stride
            if kind != SWAP or _value(s, int(s.grid[start + shift])) == value:
                break
        run.refused |= abs(shift) < size * stride
    run.work += size
    for offset in range(size):
        cell = int(s.grid[start + offset * stride])
        if kind == FILL:
            run.refused |= s.domains[cell].group
            if is_allowed(s, cell, value):
                _stage(s, cell, value)
        elif kind == REVERSE or kind == ROTATE:
            source = size - 1 - offset if kind == REVERSE else (offset + shift) % size
            _stage_copy(s, cell, int(s.grid[start + source * stride]))
        else:
            other = int(s.grid[start + offset * stride + shift])
            _stage_copy(s, cell, other)
            _stage_copy(s, other, cell)
        if run.refused:
            return


@inner_kernel
def _stage_arc(s: State, first: int, origin: int, target: int) -> None:
    """Make ``target`` the successor of ``origin``, in the tour whose inputs begin at ``first``."""
    entry = s.inputs[first + origin]
    _stage(s, int(entry.source), target - int(entry.offset))


@inner_kernel
def _stage_tour_move(s: State, variable: int, reverses: bool) -> None:
    """Reverse the path that follows the variable's position (2-opt), or exchange it with the next path (or-opt).

    a -> b ... c -> d ... e -> f   becomes   a -> c ... b -> d   or   a -> d ... e -> b ... c -> f
    """
    spec, a = s.specs[s.domains[variable].tour], int(s.domains[variable].stop)
    first, others = int(spec.first_input), spec.last_input - spec.first_input - 1
    length = _log_uniform(s, others - 1) + reverses
    b = c = int(input_value(s, first + a))
    for _ in range(length - 1):
        previous, c = c, int(input_value(s, first + c))
        if reverses:
            _stage_arc(s, first, c, previous)
    d = e = int(input_value(s, first + c))
    second_length = 0 if reverses else _log_uniform(s, others - length)
    for _ in range(second_length - 1):
        e = int(input_value(s, first + e))
    _stage_arc(s, first, a, c if reverses else d)
    _stage_arc(s, first, b if reverses else e, d if reverses else b)
    if not reverses:
        _stage_arc(s, first, c, int(input_value(s, first + e)))
    s.run[0].work += length + second_length


@inner_kernel
def apply_staged(s: State, first: int, last: int) -> None:
    for place in range(first, last):
        assign(s, s.staged[place].variable, s.staged[place].value)
    propagate(s)


@inner_kernel
def _extend_chain(s: State, released: int) -> None:
    """A link of an ejection chain: mend a hard term that the move has made worse, perhaps with the value given up."""
    run, term, found = s.run[0], 0, 0
    for place in range(run.trail_size):
        index = int(s.trail[place])
        if s.specs[index].hard * (s.nodes[index].value - s.nodes[index].old_value) > 0:
            found += 1
            term = index if found == 1 or not below(run, found) else term
    run.work += run.trail_size >> 1
    variable = blame(s, term, s.specs[term].kept - s.nodes[term].value, True) if term else 0
    if variable and not s.nodes[variable].touched:
        takes = not run.wanted_step and released != _value(s, variable) and is_allowed(s, variable, released)
        _stage_change(s, variable, released if takes and below(run, 4) else new_value(s, variable, run.wanted_step))


@inner_kernel
def try_move(s: State, kind: int, variable: int, step: int) -> bool:
    """Make a move at a free variable, to be committed or undone. Returns False if there is none."""
    run, done = s.run[0], 0
    run.staged_count, run.refused = 0, 0
    run.work += 12
    value, domain = new_value(s, variable, step), s.domains[variable]
    if domain.tour and not s.marks[domain.tour].place:  # the tour is whole
        _stage_tour_move(s, variable, kind == REVERSE or kind == SWAP)
        if not run.refused:
            run.kept_tour = domain.tour
            apply_staged(s, 0, run.staged_count)
            run.kept_tour = 0
            return run.staged_count > 0
        run.staged_count, run.refused = 0, 0  # an arc is forbidden; the way to other tours may lead through subtours
    if kind <= CHAIN or domain.rows * domain.columns <= 1:
        _stage_change(s, variable, value)
    else:
        _stage_block(s, kind, variable, value)
    for links in range(_log_uniform(s, LONGEST_CHAIN) if kind == CHAIN else 0, -1, -1):
        if run.refused or run.staged_count == done:
            break
        released = _value(s, s.staged[done].variable)
        apply_staged(s, done, run.staged_count)
        done = run.staged_count
        if links:
            _extend_chain(s, released)
    run.staged_count = done
    return done > 0
