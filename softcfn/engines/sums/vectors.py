"""Products of matrices and vectors, in explicit SIMD.

Rows here have a few dozen numbers, and a loop that LLVM vectorises spends most of its time on checks and remainders.
These loops have neither: they read and write up to ``LANES - 1`` numbers past a row's end, so arrays need that slack.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from softcfn._support.jit import inlined_kernel, inner_kernel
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
def _sum_lanes(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f64")
        return builder.call(function, [ir.DoubleType()(0.0), given[0]], fastmath=_REORDERED)

    return types.float64(_LANES), generate


@intrinsic
def _smaller(_: Any, one: Any, other: Any) -> Any:
    number, name = (_LANES, f"v{LANES}f64") if one == _LANES else (types.float64, "f64")

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind = ir.FunctionType(given[0].type, [given[0].type] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.minnum.{name}")
        return builder.call(function, given, fastmath=("nnan", "nsz"))

    return number(number, number), generate


# ``one * other + total``, and the minimum of two numbers that are no NaN, in forms that let a loop be vectorised.
multiply_add: Any = _multiply_add
smaller: Any = _smaller
load: Any = _load
store: Any = _store
repeated: Any = _repeated
sum_lanes: Any = _sum_lanes


@inlined_kernel
def combine_rows(out: Floats, factors: Floats, factor_stride: int, count: int, matrix: Floats, stride: int) -> None:
    """``out[i] = sum(factors[j * factor_stride] * matrix[j * stride + i] for j in range(count))``."""
    first = 0
    while first + 3 * LANES < len(out):  # several sums at once hide the latency of an addition
        one = other = third = fourth = repeated(0.0)
        for row in range(count):
            weight, entries = factors[row * factor_stride], matrix[row * stride + first :]
            one, other = _add_both(weight, load(entries, 0), load(entries, LANES), one, other)
            third, fourth = _add_both(weight, load(entries, 2 * LANES), load(entries, 3 * LANES), third, fourth)
        _store_both(out, first, first + LANES, one, other)
        _store_both(out, first + 2 * LANES, first + 3 * LANES, third, fourth)
        first += 4 * LANES
    if first + LANES < len(out):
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


@inner_kernel
def multiply(
    out: Floats, height: int, width: int, factors: Floats, strides: tuple[int, int], count: int, matrix: Floats
) -> None:
    """The product of ``factors``, of shape (height, count) with these strides, and ``matrix``, of (count, width).

    Four rows by two vectors are summed at once, in registers; a block at the edge repeats its last row or vector. Each
    row is written from its end, so that what spills into the next one is overwritten.
    """
    if height == 1:
        combine_rows(out[:width], factors, strides[1], count, matrix, width)
        return
    for row0 in range(0, height, 4):
        row1, row2, row3 = min(row0 + 1, height - 1), min(row0 + 2, height - 1), min(row0 + 3, height - 1)
        for right in range((width - 1) & -LANES, -1, -2 * LANES):
            left = max(right - LANES, 0)
            left0 = left1 = left2 = left3 = right0 = right1 = right2 = right3 = repeated(0.0)
            for inner in range(count):
                one, other = load(matrix, inner * width + left), load(matrix, inner * width + right)
                column = factors[inner * strides[1] :]
                left0, right0 = _add_both(column[row0 * strides[0]], one, other, left0, right0)
                left1, right1 = _add_both(column[row1 * strides[0]], one, other, left1, right1)
                left2, right2 = _add_both(column[row2 * strides[0]], one, other, left2, right2)
                left3, right3 = _add_both(column[row3 * strides[0]], one, other, left3, right3)
            _store_both(out[row0 * width :], left, right, left0, right0)
            _store_both(out[row1 * width :], left, right, left1, right1)
            _store_both(out[row2 * width :], left, right, left2, right2)
            _store_both(out[row3 * width :], left, right, left3, right3)


@inlined_kernel
def _add_both(factor: float, one: Any, other: Any, first_sum: Any, second_sum: Any) -> tuple[Any, Any]:
    return multiply_add(repeated(factor), one, first_sum), multiply_add(repeated(factor), other, second_sum)


@inlined_kernel
def _store_both(out: Floats, left: int, right: int, one: Any, other: Any) -> None:
    store(out, left, one)
    store(out, right, other)
