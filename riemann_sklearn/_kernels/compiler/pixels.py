"""Moving runs of adjacent pixels, for the filter engine. Nothing here checks bounds."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .lanes import REAL, VECTOR, WIDTH


def _run_at(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), VECTOR.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """Return ``array.ravel()[start : start + WIDTH]`` of a contiguous float64 array."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_run_at(context, builder, signature, args), align=8)

    return REAL(array, types.intp), lower


@intrinsic
def store(typing_context: Any, array: Any, start: Any, value: Any) -> Any:
    """Set what `load` reads."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _run_at(context, builder, signature, args), align=8)

    return types.void(array, types.intp, REAL), lower


@intrinsic
def transpose_tile(
    typing_context: Any, array: Any, source: Any, source_pitch: Any, target: Any, target_pitch: Any
) -> Any:
    """Copy a `WIDTH` by `WIDTH` tile, transposed, within a contiguous float64 array."""
    side = WIDTH // 2  # A quarter of the tile fits in registers.
    row_type = ir.VectorType(VECTOR.element, side)
    zips = [
        ir.VectorType(ir.IntType(32), side)([start + i // 2 + i % 2 * side for i in range(side)])
        for start in (0, side // 2)
    ]

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data

        def at(origin: Any, pitch: Any, row: int, column: int) -> Any:
            offset = builder.add(builder.mul(pitch, pitch.type(row)), pitch.type(column))
            pointer = builder.gep(data, [builder.add(origin, offset)])
            return builder.bitcast(pointer, row_type.as_pointer())

        for top, left in [(0, 0), (0, side), (side, 0), (side, side)]:
            rows = [builder.load(at(args[1], args[2], top + i, left), align=8) for i in range(side)]
            for _ in range(side.bit_length() - 1):  # Perfect shuffles add up to a transposition.
                pairs = zip(rows, rows[side // 2 :], strict=False)
                rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
            for i, row in enumerate(rows):
                builder.store(row, at(args[3], args[4], left + i, top), align=8)

    return types.void(array, *[types.intp] * 4), lower
