"""Arrays that a kernel finds by their address. Whoever hands over an address must keep its array alive."""

from typing import Any

import numba
from numba import types
from numba.extending import intrinsic, overload


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


def array_at(address: int, length: int, dtype: Any) -> Any:
    """The flat array at an address."""
    raise NotImplementedError("only a kernel can call this")


@overload(array_at)
def _array_at(address, length, dtype):  # type: ignore[no-untyped-def]  # Numba wants the lambda's signature
    return lambda address, length, dtype: numba.carray(_pointer(address), length, dtype)
