"""The chain rule through the NumPy calls that a traced function makes on its data."""

import operator
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.compiled.program import Program, Read, Step, found_in, mapped, name_of
from softcfn.inference.compiled.templates import Trace

# Elementwise calls that also work on complex numbers, so that f(x + ih) = f(x) + ih f'(x) for a tiny h.
_ANALYTIC = frozenset(
    [operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, operator.pos, operator.pow]
) | {np.add, np.subtract, np.multiply, np.divide, np.negative, np.square, np.sqrt, np.exp, np.log, np.tanh, np.where}
_STEP = 1e-100
_GATHERING = frozenset(["getitem", "the method copy", "the method astype"])  # of entries of their first argument


def pulled_back(trace: Trace, data: Floats, starts: Ints, by_sources: Floats, source: int, name: Any) -> Floats:
    """One instance's whole derivative by a source, given the direct derivatives by all sources."""
    assert trace.model is not None
    program = trace.model.tape.program
    reached, firsts = {source}, program.firsts
    for number in trace.steps:
        example, _, step = program.sources[number]
        if step and example.dtype.kind == "f" and any(read.source in reached for read in found_in(step[1:3], Read)):
            reached.add(number)
    if program.sources[source].example.dtype.kind != "f":
        raise ModelError(f"there is no gradient by {name!r}, as it does not hold floats")
    if trace.folded and any(folded in reached for folded, _ in trace.folded_entries):
        raise ModelError(f"there is no gradient by {name!r}, as it shapes a rule, or is a table off the model's chains")
    gradients = {number: by_sources[firsts[number] : firsts[number + 1]].copy() for number in reached}
    for number in sorted(reached - {source}, reverse=True):
        step = program.sources[number].step
        assert step is not None
        if step.function not in _ANALYTIC and name_of(step) not in _GATHERING:
            raise ModelError(f"there is no gradient by {name!r} through {name_of(step)}; apply that before the call")
        for place, read in enumerate(step.arguments):
            if isinstance(read, Read) and read.source in reached:
                places, slopes = _slopes(program, step, place, data, starts)
                places, slopes, outer = np.broadcast_arrays(
                    places, slopes, gradients[number].reshape(program.sources[number].example.shape)
                )
                np.add.at(gradients[read.source], places[outer != 0], outer[outer != 0] * slopes[outer != 0])
    return gradients[source].reshape(program.sources[source].example.shape)


def _slopes(program: Program, step: Step, place: int, data: Floats, starts: Ints) -> tuple[Any, Any]:
    """For each entry of a step's result: the entry of one argument's source that it reads, and the derivative by it."""

    def picked(read: Read, entries: Any) -> Any:
        return (
            entries.reshape(program.sources[read.source].example.shape) if read.places is None else entries[read.places]
        )

    def value(read: Read) -> Any:
        example = program.sources[read.source].example
        return picked(read, data[starts[read.source] :][: example.size].astype(example.dtype))

    read, arguments = step.arguments[place], list(mapped(step.arguments, Read, value))
    places = picked(read, np.arange(program.sources[read.source].example.size))
    if step.function not in _ANALYTIC:
        return places[arguments[1]] if step.function is operator.getitem else places, 1.0
    arguments[place] = np.asarray(arguments[place], complex) + 1j * _STEP
    with np.errstate(all="ignore"):
        return places, np.imag(step.function(*arguments)) / _STEP
