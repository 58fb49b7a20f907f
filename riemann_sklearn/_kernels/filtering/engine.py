"""The kernel that hands each operation to its routine."""

from __future__ import annotations

from ..compiler.jit import Dense, DenseOut, vector_kernel
from ..compiler.tracing import Pointer, Value, loop, set_precision, traced, when
from . import filters, operations, pixels, products
from .operations import DTYPES, Operation


@traced
def _run(
    images: Pointer,
    n_images: Value,
    image_size: Value,
    n_channels: Value,
    dtype_number: Value,
    table: Pointer,
    table_size: Value,
    all_sources: Pointer,
    all_weights: Pointer,
    work: Pointer,
    all_slots: Pointer,
    n_slots: Value,
) -> None:
    set_precision(work)
    n_fields = len(Operation._fields)
    for i in loop(0, n_images):
        image, slots = images + i * image_size, all_slots + i * n_slots
        for row in loop(0, table_size, n_fields):
            op = Operation(*(table[row + field] for field in range(n_fields)))
            sources, weights = all_sources + op.first_source, all_weights + op.first_weight
            with when(op.kind == operations.READ):
                for number, dtype in enumerate(DTYPES):
                    with when(dtype_number == number):
                        pixels.read(op, work, image.view(dtype) + sources[0], n_channels)
            with when(op.kind == operations.ONE_FILTER):
                filters.run_pass(op, work, sources, weights, image + image_size, n_results=1)
            with when(op.second_target > 0), when(op.third_target == 0):
                filters.run_pass(op, work, sources, weights, image + image_size, n_results=2)
            for n_taps in operations.N_QUAD_TAPS:
                with when(op.kind == operations.QUADS), when(op.count == 2 * n_taps + 2):
                    filters.quads(op, work, sources, weights, n_taps)
            for (kind, n_operands), formula in pixels.FORMULAS.items():
                with when(op.kind == kind), when(op.count == n_operands):
                    pixels.apply(op, work, [work + sources[k] for k in range(n_operands)], formula)
            with when(op.kind == operations.GRAM):
                products.gram(op, work, sources, slots + op.target)
            for n_parts in (1, 2):
                with when(op.kind == operations.NEIGHBOR_GRAMS), when(op.count == n_parts):
                    parts = [work + sources[k] for k in range(n_parts)]
                    products.neighbor_grams(op, parts, slots + op.target)


@vector_kernel
def run(
    images: Dense,
    n_channels: int,
    dtype_number: int,
    table: Dense,
    sources: Dense,
    weights: Dense,
    work: DenseOut,
    slots: DenseOut,
) -> None:
    """Run a `table` of operations on each image, and add its mean products to its row of `slots`.

    `images` has a row of bytes for each, which hold (h, w, channels) values of
    ``DTYPES[dtype_number]``. So one compilation serves all dtypes. The planes are
    computed in the precision of `work` and `weights`, and `slots` holds doubles.
    """
    _run(
        images,
        images.shape[0],
        images.shape[1],
        n_channels,
        dtype_number,
        table,
        table.size,
        sources,
        weights,
        work,
        slots,
        slots.shape[1],
    )
