"""A compiled model's gold assignments as codes: each value less its lower bound, or -1 where it is unknown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Labels
from softcfn.expressions.data import whole_numbers
from softcfn.gates.kinds import Ints
from softcfn.inference.model import Model
from softcfn.inference.solution import Solution
from softcfn.model.problem import Variable
from softcfn.penalties.instance import blaming
from softcfn.torch.autograd import as_numpy

Codes = dict[str, Ints]  # for each variable
Variables = Mapping[str, Variable]


def gold_codes(variables: Sequence[Variables], gold: Iterable[Any]) -> list[Codes]:
    if isinstance(gold, Mapping):
        raise TypeError("expected a list with a gold assignment per instance; for one, write [gold]")
    gold, codes = list(gold), []
    if len(gold) != len(variables):
        raise ModelError(f"there are {len(variables)} instances, but {len(gold)} gold assignments")
    for instance, (declared, given) in enumerate(zip(variables, gold, strict=True)):
        with blaming(f"instance {instance}"):
            if not isinstance(given, Mapping) and len(declared) == 1:
                given = dict.fromkeys(declared, given)
            if not isinstance(given, Mapping) or not given.keys() <= declared.keys():
                raise ModelError(f"gold must map names among {list(declared)[:20]} to their values")
            codes.append({name: _codes(own, as_numpy(given.get(name))) for name, own in declared.items()})
    return codes


def _codes(variable: Variable, values: Any) -> Ints:
    array, what = variable.array, f"the gold of {variable.name!r}"
    if values is None or not array.size:
        return np.full(array.shape, -1)
    if not isinstance(array, Labels):
        codes = whole_numbers(values, what)
    elif (numbers := np.asarray(values)).dtype.kind == "i" and np.count_nonzero(numbers < 0):
        codes, is_known = np.full(numbers.shape, -1), (numbers >= 0) | np.isin(numbers, array.label_set.array)
        codes[is_known] = array.label_set.assigned_codes(numbers[is_known], what)
    else:
        codes = array.label_set.assigned_codes(values, what)
    if codes.shape != array.shape:
        raise ModelError(f"{what} has shape {codes.shape}, but the variable has shape {array.shape}")
    if isinstance(array, Labels):
        return codes
    if ((codes < _lower(variable)) | (codes.ravel() > array.tape.upper[variable.cells]).reshape(array.shape)).any():
        raise ModelError(f"{what} has a value outside the variable's bounds")
    return np.asarray(codes - _lower(variable))


def _lower(variable: Variable) -> Ints:
    return variable.array.tape.lower[variable.cells].reshape(variable.array.shape)


def codes_of(variables: Variables, solution: Solution) -> Codes | None:
    if solution.assignment is None or not solution.feasible:
        return None
    values = solution.assignment
    return {name: values[own.cells].reshape(own.array.shape) - _lower(own) for name, own in variables.items()}


def differences(m: Model, codes: Mapping[str, Any]) -> Iterator[Expr]:
    """For each variable, where it differs from the known codes, which may be traced data."""
    for name, own in codes.items():
        variable = m.variable(name)
        values = variable.array.codes if isinstance(variable.array, Labels) else variable.array - _lower(variable)
        yield (values != own) & (own >= 0)
