"""What the search's kernels need and Numba lacks: bare pointers, bit counts, and a call to an address.

An array argument is seven machine words, and each access tests for a negative index. With pointers the kernels run
and compile much faster. No index is checked.
"""

import ctypes
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

_intrinsic: Any = intrinsic  # its functions are called without their first argument
Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Pointer(types.Type):
    """The first element of a contiguous array, which Python must keep alive."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Pointer({dtype})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any]]:
        return "Pointer", (self.dtype,)


@register_model(Pointer)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Pointer) -> None:
        super().__init__(manager, kind, manager.lookup(kind.dtype).get_data_type().as_pointer())


@infer_global(operator.getitem)
class _Read(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return signature(args[0].dtype, args[0], types.int64) if isinstance(args[0], Pointer) else None


@infer_global(operator.setitem)
class _Write(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return signature(types.none, args[0], types.int64, args[0].dtype) if isinstance(args[0], Pointer) else None


@lower_builtin(operator.getitem, Pointer, types.int64)
def _read(context: Any, builder: Any, call: Any, args: Any) -> Any:
    return context.unpack_value(builder, call.return_type, builder.gep(args[0], [args[1]]))


@lower_builtin(operator.setitem, Pointer, types.int64, types.Any)
def _write(context: Any, builder: Any, call: Any, args: Any) -> None:
    context.pack_value(builder, call.args[2], args[2], builder.gep(args[0], [args[1]]))


@_intrinsic
def pointers(_: Any, arrays: Any) -> Any:
    """A named tuple of contiguous arrays as the same tuple of pointers."""
    result = types.NamedTuple([Pointer(array.dtype) for array in arrays], arrays.instance_class)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        members = zip(arrays, cgutils.unpack_tuple(builder, args[0]), strict=True)
        starts = [context.make_array(kind)(context, builder, array).data for kind, array in members]
        return context.make_tuple(builder, result, starts)

    return result(arrays), generate


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@_intrinsic
def bit_count(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@_intrinsic
def call_back(_: Any, address: Any, first: Any, second: Any) -> Any:
    """The result of the ``Callback`` at an address."""

    def generate(_: Any, builder: Any, __: Any, args: Any) -> Any:
        word = ir.IntType(64)
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(word, [word, word]).as_pointer()), args[1:])

    return types.int64(types.int64, types.int64, types.int64), generate
