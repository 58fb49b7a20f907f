"""Operations that make each pixel from the same pixel of their operands."""

from __future__ import annotations

from collections.abc import Callable

from ..compiler.tracing import Pointer, Value, full, loop, sqrt, when, where, width_of
from ..elementary import TINY
from .operations import CACHE_LINE, MODULUS, ONES, RATIO, ROOT_MODULUS, Operation

#: By kind of operation and number of operands.
FORMULAS: dict[tuple[int, int], Callable[..., Value]] = {
    (ONES, 0): lambda: full(width_of(CACHE_LINE), 1.0),
    (MODULUS, 1): abs,
    (MODULUS, 2): lambda real, imag: sqrt(real * real + imag * imag),
    (ROOT_MODULUS, 1): lambda real: sqrt(abs(real)),
    (ROOT_MODULUS, 2): lambda real, imag: sqrt(sqrt(real * real + imag * imag)),
    (RATIO, 2): lambda dividend, divisor: dividend / (divisor + TINY),
}


def apply(
    op: Operation, work: Pointer, operands: list[Pointer], formula: Callable[..., Value]
) -> None:
    """Make a plane by one of the `FORMULAS`."""
    tile = width_of(CACHE_LINE)
    for row in loop(0, op.n_rows * op.pitch, op.pitch):
        for at in loop(row, row + op.width, tile):
            values = [(operand + at).load(tile) for operand in operands]
            (work + op.target + at).store(formula(*values))


def read(op: Operation, work: Pointer, channel: Pointer, n_channels: Value) -> None:
    """Copy a channel of the image. Grey and RGB images are read a vector at a time."""
    tile = width_of(CACHE_LINE)
    whole = where(n_channels == 1, op.width, where(n_channels == 3, op.width, 0)) // tile * tile
    for y in loop(0, op.n_rows):
        source, target = channel + y * op.width * n_channels, work + op.target + y * op.pitch
        # Leftover bits in the padding could be subnormal numbers, which some CPUs are slow with.
        (target + (op.width - 1) // tile * tile).store(full(tile, 0.0))
        for step in (1, 3):
            with when(n_channels == step):
                for x in loop(0, whole, tile):
                    (target + x).store((source + x * step).load(tile, step))
        for x in loop(whole, op.width):
            target[x] = (source + x * n_channels).load(1)
