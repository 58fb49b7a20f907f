"""Moving values between NumPy arrays and lanes. Nothing here checks bounds."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model

from .lanes import COMPLEX, REAL, VECTOR, WIDTH, join, split

#: Row numbers, as an origin and then each lane's offset from it.
_ROWS = types.UniTuple(types.intp, 1 + WIDTH)
#: Scratch arrays of up to this many vectors lie on the stack, where each reserves that room. If
#: their size is compiled in, LLVM can keep them in registers. It is enough for 3 by 3 matrices.
_MOST_ON_STACK = 20


def _lanes_of(array: Any) -> Any:
    # Any other dtype fails to compile, where it would be read past its end.
    return {types.float64: REAL, types.complex128: COMPLEX}[array.dtype]


class _Scratch(types.Array):
    """An array of lanes. It has no negative indices, which spares their tests and compile time."""


register_model(_Scratch)(models.ArrayModel)


def _entry(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    # Numba's ``make_array`` would take five times as many instructions.
    field = context.data_model_manager[signature.args[0]].get
    data = field(builder, args[0], "data")
    if isinstance(signature.args[1], types.Integer):
        return builder.gep(data, [args[1]], inbounds=True)
    row, column = cgutils.unpack_tuple(builder, args[1])
    pitch = builder.extract_value(field(builder, args[0], "shape"), 1)
    start = builder.mul(row, pitch, flags=["nsw"])
    return builder.gep(builder.gep(data, [start], inbounds=True), [column], inbounds=True)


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
        array = context.make_array(kind)(context, builder)
        stack = cgutils.alloca_once(builder, VECTOR, _MOST_ON_STACK)
        context.populate_array(
            array,
            data=builder.bitcast(stack, array.data.type),
            shape=lengths,
            strides=sizes[1:],
            itemsize=sizes[-1],
            meminfo=None,
        )
        room = cgutils.intp_t(8 * WIDTH * _MOST_ON_STACK)
        with builder.if_then(builder.icmp_signed(">", sizes[0], room)):
            array.meminfo = context.nrt.meminfo_alloc_aligned(builder, sizes[0], 8 * WIDTH)
            heap = context.nrt.meminfo_data(builder, array.meminfo)
            array.data = builder.bitcast(heap, array.data.type)
        return array._getvalue()

    return kind(like, types.UniTuple(types.intp, len(shape))), lower


@intrinsic
def block(typing_context: Any, start: Any, count: Any) -> Any:
    """Return the `WIDTH` rows from `start` on, out of `count`.

    The last block moves back to fit, so it repeats some rows, and with too few rows, the first
    lanes repeat row 0. The offsets are thus the same for all blocks, and leave the loop.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def at_most_count(number: Any) -> Any:
            return builder.select(builder.icmp_signed("<", number, args[1]), number, args[1])

        end = at_most_count(builder.add(args[0], cgutils.intp_t(WIDTH)))
        offsets = [builder.neg(at_most_count(cgutils.intp_t(k))) for k in range(WIDTH, 0, -1)]
        return context.make_tuple(builder, _ROWS, [end, *offsets])

    return _ROWS(types.intp, types.intp), lower


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return the byte address of ``array[row, *index]`` for each row."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    row_stride, *strides = cgutils.unpack_tuple(builder, array.strides)
    origin, *offsets = cgutils.unpack_tuple(builder, args[1])
    base = builder.bitcast(array.data, cgutils.voidptr_t)
    for stride, position in zip(strides, cgutils.unpack_tuple(builder, args[2]), strict=True):
        base = builder.gep(base, [builder.mul(stride, position)])
    base = builder.gep(base, [builder.mul(origin, row_stride)])
    # An empty instruction hides the base from LLVM, which would else count it up for each lane.
    base = builder.asm(ir.FunctionType(base.type, [base.type]), "", "=r,0", [base], False)
    return [builder.gep(base, [builder.mul(offset, row_stride)]) for offset in offsets]


def _shuffle(builder: Any, x: Any, y: Any, order: Iterable[int]) -> Any:
    numbers = list(order)
    return builder.shuffle_vector(x, y, ir.VectorType(ir.IntType(32), len(numbers))(numbers))


@intrinsic
def gather(typing_context: Any, array: Any, rows: Any, index: Any) -> Any:
    """Return ``array[rows, *index]`` as lanes."""
    kind = _lanes_of(array)
    size = 2 if kind == COMPLEX else 1

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = ir.VectorType(VECTOR.element, size).as_pointer()
        addresses = _addresses(context, builder, signature, args)
        runs = [builder.load(builder.bitcast(a, pointer), align=1) for a in addresses]
        while len(runs) > 1:
            both = range(2 * runs[0].type.count)
            runs = [
                _shuffle(builder, x, y, both) for x, y in zip(runs[::2], runs[1::2], strict=True)
            ]
        (run,) = runs
        parts = [_shuffle(builder, run, run, range(i, size * WIDTH, size)) for i in range(size)]
        return join(builder, kind, parts)

    return kind(array, rows, index), lower


@intrinsic
def scatter(typing_context: Any, array: Any, rows: Any, index: Any, value: Any) -> Any:
    """Set ``array[rows, *index]`` to lanes."""
    kind = _lanes_of(array)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        parts = split(context, builder, kind, args[3])
        for lane, address in enumerate(_addresses(context, builder, signature, args)):
            entry = _shuffle(builder, parts[0], parts[-1], range(lane, len(parts) * WIDTH, WIDTH))
            builder.store(entry, builder.bitcast(address, entry.type.as_pointer()), align=1)

    return types.void(array, rows, index, kind), lower


@intrinsic
def look_up(typing_context: Any, table: Any, rows: Any) -> Any:
    """Return the row numbers ``table[rows]``."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        no_index = context.make_tuple(builder, types.Tuple(()), [])
        addresses = _addresses(context, builder, signature, [*args, no_index])
        pointers = [builder.bitcast(a, cgutils.intp_t.as_pointer()) for a in addresses]
        return context.make_tuple(builder, _ROWS, [cgutils.intp_t(0), *map(builder.load, pointers)])

    return _ROWS(table, rows), lower
