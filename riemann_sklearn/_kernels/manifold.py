"""Distances and log maps on Cholesky factors of shape (n, F, m, m).

`size` is m where loops should be unrolled for it, and else 0. `rules` is None for 2 by 2 matrices,
which need none. Kernels that take `thorough` return NaN if any of their results is.
"""

from __future__ import annotations

from .compiler.jit import Constant, Dense, In, Option, Out, vector_kernel
from .compiler.lanes import WIDTH, lanes, real, sqrt, total
from .compiler.memory import block, gather, look_up, scatter, scratch
from .coordinates import store_vector, to_vector
from .cubic import compare_by_cubic
from .elementary import keep_new
from .losses import COINCIDENT_WEIGHT, COST, MASS, N_STATISTICS, STIFFNESS, weigh
from .spectrum import compare_by_log, compare_by_root, workspace
from .transfers import load_centre, load_rows, repeat_row

#: From this size on, halving the memory is worth copying a shared centre again for each block.
_SMALLEST_IN_PLACE = 48


@vector_kernel
def squared_distances(
    thorough: Option,
    samples: In,
    centres: In,
    paired: bool,
    root: bool,
    size: Constant,
    rules: Dense | None,
    out: Out,
) -> float:
    """Fill `out` (n, K, F) with squared distances, or their roots, to K centres or to own ones."""
    n, n_bands, m = len(samples), samples.shape[1], len(size) or samples.shape[2]
    work = workspace(samples, out, m)
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    checksum = lanes(0.0)
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            load_rows(sample, samples, rows, f, False)
            for k in range(out.shape[1]):
                if paired:
                    load_rows(centre, centres, rows, f, False)
                elif start == 0 or out.shape[1] > 1:
                    repeat_row(centre, centres, k, f, False)
                d2, is_exact = lanes(0.0), False
                if rules is not None and len(size) == 3:
                    d2, is_exact = compare_by_cubic(centre, sample, work[0])
                if not is_exact:
                    d2 = compare_by_log(centre, sample, work, rules, thorough, True, False)
                scatter(out, rows, (k, f), sqrt(d2) if root else d2)
                checksum += d2
    return total(checksum)


@vector_kernel
def log_maps(
    thorough: Option,
    samples: In,
    centres: In,
    is_quotient: bool,
    size: Constant,
    rules: Dense | None,
    out: Out,
) -> float:
    """Fill `out` (n, F, p) with the coordinates of log GG*, at own centres or at the only one."""
    n, n_bands, m = len(samples), samples.shape[1], len(size) or samples.shape[2]
    work, vector = workspace(samples, out, m), scratch(out, (out.shape[2],))
    # G may take the place of one operand, and A of the other, unless both are to be read again.
    in_place = thorough is None and m >= _SMALLEST_IN_PLACE
    if in_place:
        sample, centre = (work[0], work[1]) if is_quotient else (work[1], work[0])
    else:
        sample, centre = scratch(samples, (m, m)), scratch(samples, (m, m))
    checksum = lanes(0.0)
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            load_rows(sample, samples, rows, f, False)
            load_centre(centre, centres, rows, 0 if in_place else start, f, not is_quotient)
            checksum += compare_by_log(centre, sample, work, rules, thorough, is_quotient, True)
            store_vector(work[0], vector, out, rows, f)
    return total(checksum)


@vector_kernel
def roots(samples: In, centres: In, with_matrix: bool, out: Out) -> None:
    """Do what `log_maps` does for the root of GG*, or fill `out` (n, F, 1) with its trace."""
    n, n_bands, m, _ = samples.shape
    work, vector, Z = (
        workspace(samples, out, m),
        scratch(out, (out.shape[2],)),
        scratch(out, (m, m)),
    )
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            load_rows(sample, samples, rows, f, False)
            load_centre(centre, centres, rows, start, f, True)
            trace = compare_by_root(centre, sample, work, Z, with_matrix)
            if with_matrix:
                store_vector(work[0], vector, out, rows, f)
            else:
                scatter(out, rows, (f, 0), trace)


@vector_kernel
def log_sums(
    thorough: Option,
    samples: In,
    members: In,
    weights: In,
    pieces: In,
    centres: In,
    active: In,
    loss: int,
    thresholds: In,
    size: Constant,
    rules: Dense | None,
    out: Out,
) -> float:
    """Fill `out` (pieces, F, p + 4) with weighted sums of log maps, and statistics of the loss.

    A row (k, start, stop) of `pieces` sums ``samples[members[start:stop]]`` at ``centres[k]``,
    in the bands where ``active[k]`` is set.
    """
    n_bands, m = samples.shape[1], len(size) or samples.shape[2]
    p = out.shape[2] - N_STATISTICS
    work, vector = workspace(samples, out, m), scratch(out, (p,))
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    pull = scratch(samples, (m, m))
    A, checksum = work[0], lanes(0.0)
    for piece in range(len(pieces)):
        k, first, stop = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
        own, shares = members[first:stop], weights[first:stop]
        for f in range(n_bands):
            if not active[k, f]:
                continue
            repeat_row(centre, centres, k, f, False)
            for i in range(m):
                for j in range(i + 1):
                    pull[i, j] = 0.0
            cost = mass = stiffness = coincident = lanes(0.0)
            for start in range(0, len(own), WIDTH):
                positions = block(start, len(own))
                load_rows(sample, samples, look_up(own, positions), f, False)
                d2 = compare_by_log(centre, sample, work, rules, thorough, True, True)
                checksum += d2
                share = keep_new(gather(shares, positions, ()), start, len(own))
                trace = lanes(0.0)
                for i in range(m):
                    trace += real(A[i, i])
                shear = d2 - trace * trace * (1 / m)
                terms = weigh(loss, thresholds[k, f], share, d2, shear, m, p)
                cost, mass = cost + terms[0], mass + terms[1]
                stiffness, coincident = stiffness + terms[2], coincident + terms[3]
                for i in range(m):
                    for j in range(i + 1):
                        pull[i, j] += terms[1] * A[i, j]
            to_vector(pull, vector)
            for i in range(p):
                out[piece, f, i] = total(vector[i])
            out[piece, f, COST], out[piece, f, MASS] = total(cost), total(mass)
            out[piece, f, STIFFNESS] = total(stiffness)
            out[piece, f, COINCIDENT_WEIGHT] = total(coincident)
    return total(checksum)
