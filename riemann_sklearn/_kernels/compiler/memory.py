"""Moving values between NumPy arrays and lanes. Nothing here checks bounds."""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model

from .lanes import COMPLEX, REAL, VECTOR, WIDTH, join, split

_ROWS = types.UniTuple(types.intp, WIDTH)
_LANE_NUMBERS = [ir.IntType(32)(lane) for lane in range(WIDTH)]


def _lanes_of(array: Any) -> Any:
    # Any other dtype fails to compile, where it would be read past its end.
    return {types.float64: REAL, types.complex128: COMPLEX}[array.dtype]


class _Scratch(types.Array):
    """An array of lanes. It has no negative indices, which spares their tests and compile time."""


register_model(_Scratch)(models.ArrayModel)


def _entry(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if isinstance(signature.args[1], types.Integer):
        return builder.gep(array.data, [args[1]], inbounds=True)
    row, column = cgutils.unpack_tuple(builder, args[1])
    start = builder.mul(row, builder.extract_value(array.shape, 1), flags=["nsw"])
    return builder.gep(builder.gep(array.data, [start], inbounds=True), [column], inbounds=True)


@lower_builtin(operator.getitem, _Scratch, types.Integer)
@lower_builtin(operator.getitem, _Scratch, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_entry(context, builder, signature, args))


@lower_builtin(operator.setitem, _Scratch, types.Integer, types.Any)
@lower_builtin(operator.setitem, _Scratch, types.BaseTuple, types.Any)
def _set(context: Any, builder: Any, signature: Any, args: Any) -> None:
    value = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _entry(context, builder, signature, args))


@intrinsic
def scratch(typing_context: Any, like: Any, shape: Any) -> Any:
    """Allocate an array of lanes, complex if the NumPy array `like` is, else real."""
    kind = _Scratch(_lanes_of(like), len(shape), "C", name=f"scratch({like.dtype}, {len(shape)})")

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, args[1])
        item_size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        # An odd pitch keeps the entries of a column out of each other's cache sets.
        lengths[1:] = [builder.or_(length, length.type(1)) for length in lengths[1:]]
        sizes = [context.get_constant(types.intp, item_size)]
        for length in reversed(lengths):
            sizes.insert(0, builder.mul(sizes[0], length))
        memory = context.nrt.meminfo_alloc_aligned(builder, sizes[0], 8 * WIDTH)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        context.populate_array(
            array, data=data, shape=lengths, strides=sizes[1:], itemsize=sizes[-1], meminfo=memory
        )
        return array._getvalue()

    return kind(like, types.UniTuple(types.intp, len(shape))), lower


@intrinsic
def block(typing_context: Any, start: Any, stop: Any) -> Any:
    """Return `WIDTH` row numbers from `start` on. Spare lanes repeat row ``stop - 1``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        last = builder.sub(args[1], args[1].type(1))
        rows = [builder.add(args[0], args[0].type(lane)) for lane in range(WIDTH)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        return context.make_tuple(builder, _ROWS, rows)

    return _ROWS(types.intp, types.intp), lower


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return the byte address of ``array[row, *index]`` for each row."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    row_stride, *strides = cgutils.unpack_tuple(builder, array.strides)
    base = builder.bitcast(array.data, cgutils.voidptr_t)
    for stride, position in zip(strides, cgutils.unpack_tuple(builder, args[2]), strict=True):
        base = builder.gep(base, [builder.mul(stride, position)])
    rows = cgutils.unpack_tuple(builder, args[1])
    return [builder.gep(base, [builder.mul(row, row_stride)]) for row in rows]


def _double_at(builder: Any, address: Any, part: int) -> Any:
    pointer = builder.bitcast(address, VECTOR.element.as_pointer())
    return builder.gep(pointer, [cgutils.intp_t(part)])


@intrinsic
def gather(typing_context: Any, array: Any, rows: Any, index: Any) -> Any:
    """Return ``array[rows, *index]`` as lanes."""
    kind = _lanes_of(array)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [VECTOR(None)] * (2 if kind == COMPLEX else 1)
        addresses = _addresses(context, builder, signature, args)
        for lane, address in zip(_LANE_NUMBERS, addresses, strict=True):
            for i, part in enumerate(parts):
                value = builder.load(_double_at(builder, address, i))
                parts[i] = builder.insert_element(part, value, lane)
        return join(builder, kind, parts)

    return kind(array, rows, index), lower


@intrinsic
def scatter(typing_context: Any, array: Any, rows: Any, index: Any, value: Any) -> Any:
    """Set ``array[rows, *index]`` to lanes."""
    kind = _lanes_of(array)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, signature, args)
        for lane, address in zip(_LANE_NUMBERS, addresses, strict=True):
            for i, part in enumerate(split(context, builder, kind, args[3])):
                builder.store(builder.extract_element(part, lane), _double_at(builder, address, i))

    return types.void(array, rows, index, kind), lower


@intrinsic
def look_up(typing_context: Any, table: Any, rows: Any) -> Any:
    """Return the row numbers ``table[rows]``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        no_index = context.make_tuple(builder, types.Tuple(()), [])
        addresses = _addresses(context, builder, signature, [*args, no_index])
        pointers = [builder.bitcast(a, cgutils.intp_t.as_pointer()) for a in addresses]
        return context.make_tuple(builder, _ROWS, [builder.load(p) for p in pointers])

    return _ROWS(table, rows), lower
