"""The operations that a program is made of, and how planes lie in the workspace.

A plane is stored row by row, a pitch apart. Its rows are padded to a whole number of cache lines,
which may hold anything: no operation lets them into a result.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# Pixel by pixel.
READ, MODULUS, ROOT_MODULUS, ONES, RATIO = range(5)
# Filters. The last is a shortcut for `TWO_FILTERS` whose weights have a pattern.
ONE_FILTER, TWO_FILTERS, BUTTERFLY = range(5, 8)
# A shortcut for four filters.
QUADS = 8
# Products.
GRAM, NEIGHBOR_GRAMS = range(9, 11)

#: The lengths that the symmetric filter of `QUADS` may have.
N_QUAD_TAPS = (5, 7)
#: How many products `NEIGHBOR_GRAMS` gives for each direction.
N_NEIGHBOR_SLOTS = 4

#: The dtypes that images are read in without a copy.
DTYPES = tuple(map(np.dtype, (np.float64, np.float32, np.uint8, np.uint16)))

#: In bytes. Planes are transposed in square tiles that are this wide: 8 doubles, or 16 singles.
CACHE_LINE = 64
#: The workspace begins with two strips as high as a tile, where results wait to be transposed.
STRIP_PITCH = 128
#: How many tiles' widths past the end of a plane an operation may read.
OVERRUN = 4


class Operation(NamedTuple):
    """One row of the table of operations, all integers. Addresses are offsets in the workspace."""

    kind: Any
    #: The extent of the work, before any transposition, and the pitch of planes that wide.
    n_rows: Any
    width: Any
    pitch: Any
    #: The operands are `count` addresses, from this index on in the table of sources. A filter
    #: has that many for each row, and a weight for each address and result.
    count: Any
    first_source: Any
    first_weight: Any
    #: How many rows all earlier filters have made.
    rows_before: Any
    #: The address of the result, or the first slot of the products that it fills.
    target: Any
    #: The addresses of a pass's further results, or else 0.
    second_target: Any = 0
    third_target: Any = 0
    fourth_target: Any = 0
    #: The pitches of the first two results if they are stored transposed, and otherwise 0.
    transposed_pitch: Any = 0
    second_transposed_pitch: Any = 0
