"""Products of matrices and vectors, in explicit SIMD.

Rows here have a few dozen numbers, and a loop that LLVM vectorises spends most of its time on checks and remainders.
These loops have neither: they read and write up to ``LANES - 1`` numbers past a row's end, so arrays need that slack.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from softcfn._support.jit import inlined_kernel
from softcfn.gates.kinds import Floats

LANES = 8  # one AVX-512 register, or two of AVX2
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_REORDERED = ("reassoc", "contract", "nsz")  # only with these does LLVM fuse operations, and vectorise a sum


class _Lanes(types.Type):
    pass


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes("Lanes")


def _address(builder: Any, span: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(builder.extract_value(span, 0), [index]), _VECTOR.as_pointer())


@intrinsic
def _load(_: Any, span: Any, index: Any) -> Any:
    return _LANES(span, types.int64), lambda _, builder, __, given: builder.load(_address(builder, *given), align=8)


@intrinsic
def _store(_: Any, span: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(builder, *given[:2]), align=8)

    return types.none(span, types.int64, lanes), generate


@intrinsic
def _repeated(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), given[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float64), generate


@intrinsic
def _multiply_add(_: Any, one: Any, other: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.fadd(builder.fmul(*given[:2], flags=_REORDERED), given[2], flags=_REORDERED)

    kind = _LANES if one == _LANES else types.float64
    return kind(kind, kind, kind), generate


@intrinsic
def _smaller(_: Any, one: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.minnum.f64")
        return builder.call(function, given, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), generate


# ``one * other + total``, and the minimum of two numbers that are no NaN, in forms that let a loop be vectorised.
multiply_add: Any = _multiply_add
smaller: Any = _smaller
load: Any = _load
store: Any = _store
repeated: Any = _repeated


@inlined_kernel
def combine_rows(out: Floats, factors: Floats, factor_stride: int, count: int, matrix: Floats, stride: int) -> None:
    """``out[i] = sum(factors[j * factor_stride] * matrix[j * stride + i] for j in range(count))``."""
    first = 0
    while first + LANES < len(out):  # two sums at once hide the latency of an addition
        one = other = repeated(0.0)
        for row in range(count):
            factor = repeated(factors[row * factor_stride])
            one = multiply_add(factor, load(matrix, row * stride + first), one)
            other = multiply_add(factor, load(matrix, row * stride + first + LANES), other)
        store(out, first, one)
        store(out, first + LANES, other)
        first += 2 * LANES
    if first < len(out):
        one = repeated(0.0)
        for row in range(count):
            one = multiply_add(repeated(factors[row * factor_stride]), load(matrix, row * stride + first), one)
        store(out, first, one)


@inlined_kernel
def add_outer_product(matrix: Floats, stride: int, factors: Floats, values: Floats) -> None:
    """``matrix[j * stride + i] += factors[j] * values[i]``. The stride is a multiple of ``LANES``."""
    for chunk in range(stride // LANES):
        lanes = load(values, chunk * LANES)
        for row in range(len(factors)):
            place = row * stride + chunk * LANES
            store(matrix, place, multiply_add(repeated(factors[row]), lanes, load(matrix, place)))
