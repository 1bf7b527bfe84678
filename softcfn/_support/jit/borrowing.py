"""The light forms in which an inner kernel borrows its caller's arrays.

Numba passes an array as seven machine words and a named tuple field by field, and tests each index for its sign.
Here a flat array is two words and a named tuple one, so that kernels compile and run much faster.
"""

import operator
import zlib
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global, signature
from numba.extending import infer_getattr, lower_builtin, lower_cast, lower_getattr_generic, models, register_model


def borrowed(kind: Any) -> Any:
    """The type that an inner kernel receives for an argument. All constants and widths of a number share one."""
    kind = types.unliteral(kind)
    if isinstance(kind, types.Array) and kind.ndim == 1 and kind.layout == "C":
        return Span(kind.dtype)
    if isinstance(kind, types.BaseTuple):
        members = types.Tuple([borrowed(member) for member in kind.types])  # type: ignore[attr-defined]
        return Fields(kind.instance_class, members) if hasattr(kind, "instance_class") else members
    return types.int64 if kind in (types.int32, types.int8) else kind


class _Borrowed(types.Type):
    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if borrowed(other) == self else None


class Span(_Borrowed):
    """A flat array with ``len``, indices and slices, none of them negative."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Span({dtype})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any]]:
        return "Span", (self.dtype,)


class Fields(_Borrowed):
    """A named tuple in the frame of the kernel that lent it."""

    def __init__(self, layout: Any, members: Any) -> None:
        self.layout, self.members = layout, members
        super().__init__(f"Fields({layout.__module__}.{layout.__name__}{layout._fields}, {members})")

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return self.layout.__name__, (zlib.crc32(self.name.encode()),)


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, kind: Span) -> None:
        super().__init__(manager, kind, [("data", types.CPointer(kind.dtype)), ("length", types.int64)])


@register_model(Fields)
class _FieldsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Fields) -> None:
        super().__init__(manager, kind, manager.lookup(kind.members).get_value_type().as_pointer())


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return signature(types.int64, *args) if isinstance(args[0], Span) else None


@infer_global(operator.getitem)
class _Read(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        span, index = args[0], types.unliteral(args[1])
        if isinstance(span, Span) and index == types.slice2_type:
            return signature(span, span, index)
        is_item = isinstance(span, Span) and isinstance(index, types.Integer)
        return signature(span.dtype, span, types.int64) if is_item else None


@infer_global(operator.setitem)
class _Write(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        is_item = isinstance(args[0], Span) and isinstance(args[1], types.Integer)
        return signature(types.none, args[0], types.int64, args[0].dtype) if is_item else None


@infer_getattr
class _Field(AttributeTemplate):
    key = Fields

    def generic_resolve(self, kind: Fields, name: str) -> Any:  # type: ignore[override]
        return kind.members[kind.layout._fields.index(name)] if name in kind.layout._fields else None


def _span(context: Any, builder: Any, kind: Span, data: Any, length: Any) -> Any:
    return builder.insert_value(builder.insert_value(context.get_value_type(kind)(None), data, 0), length, 1)


def _item(context: Any, builder: Any, span: Any, index: Any) -> Any:
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(span, 1))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


@lower_cast(types.Array, Span)
def _lend_array(context: Any, builder: Any, source: Any, target: Span, value: Any) -> Any:
    model = context.data_model_manager[source]
    return _span(context, builder, target, model.get(builder, value, "data"), model.get(builder, value, "nitems"))


@lower_cast(types.BaseNamedTuple, Fields)
def _lend_fields(context: Any, builder: Any, source: Any, target: Fields, value: Any) -> Any:
    members = zip(cgutils.unpack_tuple(builder, value), source, target.members, strict=True)
    lent = [context.cast(builder, *member) for member in members]
    return cgutils.alloca_once_value(builder, context.make_tuple(builder, target.members, lent))


@lower_getattr_generic(Fields)
def _field(context: Any, builder: Any, kind: Fields, value: Any, name: str) -> Any:
    place = kind.layout._fields.index(name)
    member = builder.load(cgutils.gep_inbounds(builder, value, 0, place))
    return impl_ret_borrowed(context, builder, kind.members[place], member)


@lower_builtin(len, Span)
def _length(_: Any, builder: Any, __: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_builtin(operator.getitem, Span, types.int64)
def _read(context: Any, builder: Any, call: Any, args: Any) -> Any:
    return context.unpack_value(builder, call.return_type, _item(context, builder, *args))


@lower_builtin(operator.setitem, Span, types.int64, types.Any)
def _write(context: Any, builder: Any, call: Any, args: Any) -> None:
    context.pack_value(builder, call.args[2], args[2], _item(context, builder, *args[:2]))


@lower_builtin(operator.getitem, Span, types.SliceType)
def _slice(context: Any, builder: Any, call: Any, args: Any) -> Any:
    (data, length), (start, stop) = cgutils.unpack_tuple(builder, args[0], 2), cgutils.unpack_tuple(builder, args[1], 2)
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    return _span(context, builder, call.return_type, builder.gep(data, [start]), builder.sub(stop, start))
