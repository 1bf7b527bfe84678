"""The moves. Each is staged as a list of assignments, and keeps the domains and the permutations."""

import math

from softcfn._support.jit import inner_kernel
from softcfn.engines.local.blame import blame, is_allowed
from softcfn.engines.local.incremental import assign, settle
from softcfn.engines.local.layout import CHAIN, EXCHANGE, FILL, REVERSE, ROTATE, SWAP, State
from softcfn.engines.local.randomness import below, uniform

_LONGEST_CHAIN = 12
_SHORT_RUN, _LONG_RUN = 6, 100
_LONGEST_PATH_SEARCH = 64  # variables


@inner_kernel
def _value(s: State, variable: int) -> int:
    return int(s.nodes[variable].value)


@inner_kernel
def _size(s: State, most: int) -> int:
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
        step = _size(s, abs(step)) * (1 if step > 0 else -1)
    while True:
        if not step and domain.ordered and width > 8 and below(run, 2):
            step = _size(s, width) * (2 * below(run, 2) - 1)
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
    if run.staged_count == run.staged_limit or not is_allowed(s, variable, value):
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
def stage_path(s: State, variable: int, leaving: int, limit: int) -> None:
    """Find a value of its permutation for ``variable``, by the shortest path of members that each take the next one's.

    The path ends at a value that nobody has, or at that of the member ``leaving``.
    """
    run, size, done = s.run[0], 1, 0
    run.searches += 1
    s.scratch[0], s.marks[variable].parent, s.marks[variable].seen = variable, 0, run.searches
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
            if s.marks[holder].seen != run.searches:
                s.scratch[size], s.marks[holder].parent, s.marks[holder].seen = holder, member, run.searches
                size += 1
    run.refused = 1


@inner_kernel
def _stage_change(s: State, variable: int, value: int) -> None:
    _stage(s, variable, value)
    holder = holder_of(s, variable, value) if s.domains[variable].group else 0
    if holder and is_allowed(s, holder, _value(s, variable)):
        _stage(s, holder, _value(s, variable))
    elif holder:
        stage_path(s, holder, variable, _LONGEST_PATH_SEARCH)


@inner_kernel
def _stage_block(s: State, kind: int, variable: int, value: int) -> None:
    """A move on a run of cells around the variable, in its row or its column."""
    run, domain = s.run[0], s.domains[variable]
    place, length, stride = int(domain.column), int(domain.columns), 1
    line, lines, line_stride = int(domain.row), int(domain.rows), length
    if lines > 1 and (length == 1 or not below(run, 4)):
        place, length, stride, line, lines, line_stride = line, lines, line_stride, place, length, stride
    longest = length - 1 if below(run, length) < _LONG_RUN else _LONG_RUN  # rarely more, which is costly
    size = (
        1 if kind == SWAP else 1 + _size(s, longest if domain.group or not below(run, 4) else min(longest, _SHORT_RUN))
    )
    first = min(max(place - below(run, size), 0), length - size)
    if kind == REVERSE or kind == ROTATE:
        first = max(place - size + 1, 0) if below(run, 2) else min(place, length - size)
    start, shift = domain.corner + line * line_stride + first * stride, 0
    if kind == EXCHANGE:
        shift = (below(run, lines) - line) * line_stride
    elif kind == ROTATE:
        shift = _size(s, min(size - 1, 3))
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
def apply_staged(s: State, first: int, last: int) -> None:
    for place in range(first, last):
        assign(s, s.staged[place].variable, s.staged[place].value)
    settle(s)


@inner_kernel
def _stage_repair(s: State, released: int) -> None:
    """Stage a change for a hard term that the move under trial has made worse. It may take the value just given up."""
    run, term, found = s.run[0], 0, 0
    for place in range(run.trail_size):
        index = int(s.trail[place])
        if s.forms[index].hard * (s.nodes[index].value - s.nodes[index].old_value) > 0:
            found += 1
            term = index if found == 1 or not below(run, found) else term
    run.work += run.trail_size >> 1
    variable = blame(s, term, s.forms[term].kept - s.nodes[term].value, True) if term else 0
    if variable and not s.nodes[variable].touched:
        takes = not run.wanted and released != _value(s, variable) and is_allowed(s, variable, released)
        _stage_change(s, variable, released if takes and below(run, 4) else new_value(s, variable, run.wanted))


@inner_kernel
def try_move(s: State, kind: int, variable: int, step: int) -> bool:
    """Make a move at a free variable, to be committed or undone. Returns False if there is none."""
    run, done = s.run[0], 0
    run.staged_count, run.refused = 0, 0
    run.work += 12
    value = new_value(s, variable, step)
    if kind <= CHAIN or s.domains[variable].rows * s.domains[variable].columns <= 1:
        _stage_change(s, variable, value)
    else:
        _stage_block(s, kind, variable, value)
    for links in range(_size(s, _LONGEST_CHAIN) if kind == CHAIN else 0, -1, -1):
        if run.refused or run.staged_count == done:
            break
        released = _value(s, s.staged[done].variable)
        apply_staged(s, done, run.staged_count)
        done = run.staged_count
        if links:
            _stage_repair(s, released)
    run.staged_count = done
    return done > 0
