"""What stands for an array of data while a function is traced.

Among themselves, data behave as NumPy's arrays do: each call is recorded as a step of the trace's program. Where they
meet a variable, they become parameters on the model's tape.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from softcfn.expressions import Expr, Kind, LabelSet
from softcfn.expressions.data import HoldsExpressionsError
from softcfn.expressions.parameter import Parameter
from softcfn.gates.kinds import BLOCK_STRIDE, EXACT, PARAMETER, Ints
from softcfn.gates.tape import Tape, Untraceable, Wires
from softcfn.inference.compiled.program import Program, Read, Step, found_in, mapped
from softcfn.inference.compiled.selection import Selection

# The bounds that a parameter is stated for. A product of two whole ones is exact, and of three real ones finite.
_BOUNDS = {Kind.BOOLEAN: (0.0, 1.0), Kind.INTEGER: (-(2.0**26), 2.0**26), Kind.REAL: (-1e100, 1e100)}
_KINDS = {"b": Kind.BOOLEAN, "i": Kind.INTEGER, "u": Kind.INTEGER, "f": Kind.REAL}
_REARRANGING = frozenset(
    [np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims, np.broadcast_to]
) | {np.flip, np.roll, np.tile, np.repeat, np.diagonal, np.take, np.delete, np.lib.stride_tricks.sliding_window_view}
# Besides the ufuncs. Only the first argument of isin is taken element by element.
_ELEMENTWISE = frozenset(
    [np.where, np.clip, np.round, np.isin, np.isclose, np.nan_to_num, np.char.lower, np.char.upper]
)
ARITHMETIC = frozenset(
    [np.add, np.subtract, np.multiply, np.negative, np.positive, np.matmul, np.dot, np.sign, np.square, np.power]
) | {operator.add, operator.sub, operator.mul, operator.neg, operator.pos, operator.matmul, operator.pow}


class Block(NamedTuple):
    """One way in which a source's entries are parameters. A PARAMETER gate's number names a block and an entry."""

    source: int
    lower: float
    upper: float
    period: int = 0  # the length of the axis that they index, from whose end a negative one counts
    table: range | None = None  # the entries, if variables look them up
    is_penalty: bool = False

    @property
    def is_real(self) -> bool:
        return self.upper >= EXACT

    @property
    def accepted_range(self) -> tuple[float, float]:
        """The values that an instance may have. Real ones may be infinite."""
        if self.is_real:
            return -np.inf if self.lower else 0.0, np.inf
        return -self.period if self.period else self.lower, self.upper


class TracingTape(Tape):
    """A tape with parameters. ``counts_truths`` makes truth values among the data the numbers 0 and 1 in arithmetic."""

    def __init__(self, counts_truths: bool) -> None:
        super().__init__()
        self.is_tracing, self.counts_truths = True, counts_truths
        self.program, self.blocks = Program(), list[Block]()
        self._block_numbers: dict[Block, int] = {}

    def first_number(self, block: Block) -> int:
        """The number of a gate that reads the first entry of the block's source."""
        if block not in self._block_numbers:
            self._block_numbers[block] = len(self.blocks)
            self.blocks.append(block)
            self.parameter_bounds += (block.lower, block.upper)
        return self._block_numbers[block] * BLOCK_STRIDE

    def is_whole_number(self, block: Block) -> bool:
        """Whether the block's values narrow bounds or choose elements, which truth values and real numbers do not."""
        return not block.is_real and self.program.sources[block.source].example.dtype.kind != "b"

    def selected(self, values: Any, mask: Any) -> Selection:
        if not isinstance(mask, Data) or mask.shape != values.shape:
            raise Untraceable("a mask selects from an array of another shape, or depends on variables")
        return Selection(values, mask)

    def called(
        self, function: Callable[..., Any], arguments: Any, options: Any = None, elementwise: bool = False
    ) -> Data:
        """The result of a call on data and constants."""
        if self.counts_truths and function in ARITHMETIC:
            arguments = [a.astype(int) if isinstance(a, Data) and a.kind is Kind.BOOLEAN else a for a in arguments]
        stored = mapped(mapped((tuple(arguments), options or {}), np.ndarray, np.array), Data, Data.read)
        return Data(self, self.program.record(Step(function, stored[0], stored[1], elementwise)))


def _has_variables(arguments: Any) -> bool:
    return not all(isinstance(found, Data) for found in found_in(arguments, Expr))


def _unknown(use: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(f"the function needs the values of its data, for {use}")

    return refuse


def _operator(name: str, swapped: bool = False) -> Any:
    function, method = getattr(operator, f"__{name}__"), f"__r{name}__" if swapped else f"__{name}__"

    def apply(self: Data, *others: Any) -> Any:
        if others and isinstance(others[0], Selection):
            return NotImplemented
        if _has_variables(others):
            return getattr(self.numeric(), method)(*others) if self.kind is not Kind.LABEL else NotImplemented
        return self.tape.called(
            function, (*others, self) if swapped else (self, *others), None, name != "matmul" and _is_flat(others)
        )

    return apply


def _comparison(name: str, rounding: Any = None) -> Any:
    """A whole-numbered expression compares with a real threshold as it does with the threshold rounded."""
    plain = _operator(name)

    def apply(self: Data, other: Any) -> Any:
        if isinstance(other, Expr) and not isinstance(other, Data):
            if other.kind is Kind.LABEL and rounding is None:
                return NotImplemented
            if rounding and self.kind is Kind.REAL and other.kind <= Kind.INTEGER:
                return plain(self.tape.called(_rounded, (self, rounding), None, True), other)
        return plain(self, other)

    return apply


def _rounded(values: Any, rounding: Any) -> Any:
    """NaN and numbers that are too large come out beyond a parameter's bounds."""
    beyond = 2 * _BOUNDS[Kind.INTEGER][1]
    return np.fmax(np.minimum(rounding(values, dtype=float), beyond), -beyond).astype(np.int64)


def _rearranging(name: str) -> Any:
    return lambda self, *arguments, **options: self.at(getattr(self.places, name)(*arguments, **options))


def _method(name: str) -> Callable[..., Any]:
    def call(value: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(value, name)(*arguments, **options)

    call.__name__ = f"the method {name}"
    return call


def _recording(name: str) -> Any:
    def apply(self: Data, *arguments: Any, **options: Any) -> Any:
        if _has_variables((arguments, options)):
            return getattr(self.numeric(), name)(*arguments, **options)
        return self.tape.called(_method(name), (self, *arguments), options, name in ("astype", "round", "clip", "copy"))

    return apply


class Data(Parameter):
    """The entries at ``places`` of one source, or all of it."""

    __slots__ = ("_places", "_wires", "source")
    tape: TracingTape

    def __init__(self, tape: TracingTape, source: int, places: Ints | None = None) -> None:
        self.tape, self.source, self._places, self._wires = tape, source, places, None
        self.kind = _KINDS.get(self.dtype.kind, Kind.LABEL)

    def read(self) -> Read:
        return Read(self.source, self._places)

    def at(self, places: Any) -> Data:
        return Data(self.tape, self.source, np.asarray(places))

    @property
    def _example(self) -> Any:
        return self.tape.program.sources[self.source].example

    @property
    def places(self) -> Ints:
        return np.arange(self._example.size).reshape(self.shape) if self._places is None else self._places

    @property
    def dtype(self) -> Any:
        return self._example.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._example if self._places is None else self._places).shape

    ndim = property(lambda self: len(self.shape))  # type: ignore[assignment]
    size = property(lambda self: self.places.size)  # type: ignore[assignment]
    T = property(lambda self: self.at(self.places.T))  # type: ignore[assignment]

    # As parameters

    def _block(self, **changes: Any) -> Block:
        if self.kind is Kind.LABEL:
            raise Untraceable(f"data of type {self.dtype} are used as numbers")
        block = Block(self.source, *_BOUNDS[self.kind])
        return block._replace(**changes) if changes else block

    def _gates(self, block: Block) -> Wires:
        return self.tape.constants(self.tape.first_number(block) + self.places, PARAMETER)

    @property
    def wires(self) -> Wires:  # type: ignore[override]
        if self._wires is None:
            self._wires = self._gates(self._block())
        return self._wires

    def numeric(self) -> Expr:
        return Expr(self.tape, self.wires, self.kind)

    def as_index(self, length: int) -> Expr:
        if self.kind is Kind.BOOLEAN and length > 1:
            return Expr(self.tape, self.wires, Kind.INTEGER)
        if self.kind is not Kind.INTEGER or (self.size and not length):
            raise Untraceable(f"data of type {self.dtype} index an axis of length {length}")
        return Expr(self.tape, self._gates(self._block(lower=0.0, upper=length - 1.0, period=length)), Kind.INTEGER)

    def as_nonnegative(self) -> Expr:
        self._wires = self._gates(self._block(lower=0.0))
        return self.numeric()

    def as_codes(self, label_set: LabelSet) -> Expr:
        def label_codes(labels: Any) -> Ints:
            return label_set.codes(labels)

        return self.tape.called(label_codes, (self,), None, True).as_index(len(label_set))

    def as_penalties(self) -> Wires:
        lower, upper = _BOUNDS[Kind.REAL]
        return self._gates(self._block(lower=lower, upper=upper, is_penalty=True))

    def table_offset(self) -> int:
        places = self.places.ravel()
        first = int(places[0]) if len(places) else 0
        if not np.array_equal(places, np.arange(first, first + len(places))):
            return self.copy().table_offset()
        self.tape.blocks.append(block := self._block(table=range(first, first + len(places))))
        self.tape.parameter_bounds += (block.lower, block.upper)
        return (len(self.tape.blocks) - 1) * BLOCK_STRIDE + first

    # As arrays

    def __len__(self) -> int:
        if not self.shape:
            _unknown("the length of one value")()
        return self.shape[0]

    def __iter__(self) -> Iterator[Data]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        expressions = found_in(index, Expr)
        if _has_variables(index):
            return self.numpy_functions["index"](self, index)
        if any(part.kind is Kind.BOOLEAN for part in expressions):
            return self.tape.selected(self, index)
        if expressions or not self.shape:  # one value may be text, whose letters are then meant
            return self.tape.called(operator.getitem, (self, index))
        return self.at(self.places[index])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if _has_variables((arguments, options)):
            return super().__array_function__(function, types, arguments, options)
        is_alone = len(found_in((arguments, options), Data)) == 1 and len(arguments) and arguments[0] is self
        if is_alone and function in (np.shape, np.ndim, np.size):
            return function(self.places, *arguments[1:], **options)
        if is_alone and function in _REARRANGING:
            return self.at(function(self.places, *arguments[1:], **options))
        elementwise = function in _ELEMENTWISE and (is_alone or function is not np.isin)
        return self.tape.called(function, arguments, options, elementwise and _is_flat(arguments))

    def __array_ufunc__(self, function: Any, method: str, *arguments: Any, **options: Any) -> Any:
        if _has_variables(arguments) or "out" in options or method == "at":
            arguments = tuple(part.numeric() if isinstance(part, Data) else part for part in arguments)
            return super().__array_ufunc__(function, method, *arguments, **options)
        if method != "__call__":
            return self.tape.called(getattr(function, method), arguments, options)
        return self.tape.called(function, arguments, options, function.signature is None and _is_flat(arguments))

    def __getattr__(self, name: str) -> Any:
        """Any other method of an array or of a text."""
        if name.startswith("_") or not callable(getattr(np.ndarray, name, getattr(str, name, None))):
            raise AttributeError(f"traced data have no attribute {name!r}")
        return _recording(name).__get__(self)

    def implies(self, other: Any) -> Any:
        if self.kind is Kind.BOOLEAN and isinstance(other, Data) and other.kind is Kind.BOOLEAN:
            return ~self | other
        return self.numeric().implies(other)

    def isin(self, values: Any) -> Any:
        return np.isin(self, values if isinstance(values, Expr) else list(values))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise HoldsExpressionsError("the function needs the values of its data, to make or index a plain array")

    def __repr__(self) -> str:
        return f"<traced data of shape {self.shape} and type {self.dtype}>"

    reshape, ravel, flatten, transpose = map(_rearranging, ("reshape", "ravel", "flatten", "transpose"))
    swapaxes, squeeze, diagonal = map(_rearranging, ("swapaxes", "squeeze", "diagonal"))
    sum, mean, prod, cumsum, dot, astype = map(_recording, ("sum", "mean", "prod", "cumsum", "dot", "astype"))
    all, any, max, min = map(_recording, ("all", "any", "max", "min"))
    __eq__, __ne__ = _comparison("eq"), _comparison("ne")
    __le__, __gt__ = _comparison("le", np.ceil), _comparison("gt", np.ceil)
    __ge__, __lt__ = _comparison("ge", np.floor), _comparison("lt", np.floor)
    __neg__, __pos__, __abs__, __invert__ = map(_operator, ("neg", "pos", "abs", "invert"))
    __bool__ = _unknown("Python's if, and, or, or not")
    __int__ = __index__ = __float__ = item = tolist = _unknown("a plain number")
    __str__ = __format__ = _unknown("a text")
    __hash__ = __contains__ = _unknown("a lookup")
    __setitem__ = _unknown("changing them in place")


def _is_flat(arguments: Any) -> bool:
    """Whether no data are inside lists, where they would add an axis."""
    return all(isinstance(argument, Data) or not found_in(argument, Data) for argument in arguments)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"):
    setattr(Data, f"__{_name}__", _operator(_name))
    setattr(Data, f"__r{_name}__", _operator(_name, swapped=True))
