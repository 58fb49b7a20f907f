"""Averages over a grid that stop at edges."""

from __future__ import annotations

import numpy as np

from .compiler.jit import Dense, DenseOut, kernel


@kernel
def average_neighbours(
    planes: Dense, guide: Dense, sharpness: Dense, valid: Dense, step: int, out: DenseOut
) -> None:
    """Average each place of `planes` (c, h, w) with the eight that lie `step` away.

    The weights are 1, 1/2 and 1/4, times `valid` (h, w), times about exp(-s d²). Here d is the
    distance between the two places in `guide` (g, h, w), and s their larger `sharpness` (h, w).
    All are float32. The innermost loops run along rows, so that LLVM vectorises them.
    """
    n_planes, height, width = planes.shape
    weights, totals = np.empty(width, np.float32), np.empty(width, np.float32)
    zero, one, eighth = np.float32(0), np.float32(1), np.float32(0.125)
    for y in range(height):
        for x in range(width):
            totals[x] = valid[y, x]
        for c in range(n_planes):
            for x in range(width):
                out[c, y, x] = valid[y, x] * planes[c, y, x]
        for neighbour in range(9):
            down, right = (neighbour // 3 - 1) * step, (neighbour % 3 - 1) * step
            row, count = y + down, width - abs(right)
            if neighbour == 4 or row < 0 or row >= height or count <= 0:
                continue
            here, there = max(-right, 0), max(right, 0)
            for x in range(count):
                weights[x] = zero
            for g in range(len(guide)):
                ours, theirs = guide[g, y, here:], guide[g, row, there:]
                for x in range(count):
                    weights[x] += (ours[x] - theirs[x]) * (ours[x] - theirs[x])
            ours, theirs = sharpness[y, here:], sharpness[row, there:]
            present, sums = valid[row, there:], totals[here:]
            nearness = np.float32(0.25 if down and right else 0.5)
            for x in range(count):
                # (1 - t/8)⁸ is close to exp(-t), far quicker, and zero across a strong edge.
                root = max(one - eighth * weights[x] * max(ours[x], theirs[x]), zero)
                root *= root
                root *= root
                weights[x] = nearness * present[x] * root * root
                sums[x] += weights[x]
            for c in range(n_planes):
                sums, theirs = out[c, y, here:], planes[c, row, there:]
                for x in range(count):
                    sums[x] += weights[x] * theirs[x]
        for x in range(width):
            totals[x] = valid[y, x] / max(totals[x], one)
        for c in range(n_planes):
            for x in range(width):
                out[c, y, x] *= totals[x]
