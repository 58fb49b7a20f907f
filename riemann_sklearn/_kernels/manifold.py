"""Distances, log maps and exp maps on Cholesky factors of shape (n, F, m, m)."""

from __future__ import annotations

from .compiler.jit import In, Out, helper, kernel
from .compiler.lanes import WIDTH, Lanes, abs2, conj, exp, lanes, sqrt, total, where
from .compiler.memory import block, gather, look_up, scatter, scratch
from .coordinates import from_vector, to_vector
from .eigen import diagonalize, reflect_back, tridiagonalize
from .elementary import keep_first
from .logarithm import logarithm, workspace
from .losses import COINCIDENT, cost_and_weight
from .triangular import load_lower, repeat_lower

#: What `log_sums` appends to each weighted sum of log maps, as negative indices.
COST, MASS, STIFFNESS, COINCIDENT_WEIGHT = range(-4, 0)
N_STATISTICS = 4


@kernel
def squared_distances(samples: In, centres: In, paired: bool, out: Out) -> None:
    """Fill `out` (n, K, F) with squared distances to K centres, or to each sample's own."""
    n, n_bands, m, _ = samples.shape
    work = workspace(samples, out, m)
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            load_lower(sample, samples, rows, f)
            for k in range(out.shape[1]):
                if paired:
                    load_lower(centre, centres, rows, f)
                else:
                    repeat_lower(centre, centres, k, f)
                scatter(out, rows, (k, f), logarithm(centre, sample, work, False))


@kernel
def log_maps(samples: In, centres: In, out: Out) -> None:
    """Fill `out` (n, F, p) with each sample's log map at its own centre, or at the only one."""
    n, n_bands, m, _ = samples.shape
    work, vector = workspace(samples, out, m), scratch(out, (out.shape[2],))
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            load_lower(sample, samples, rows, f)
            if len(centres) > 1:
                load_lower(centre, centres, rows, f)
            else:
                repeat_lower(centre, centres, len(centres) - 1, f)
            logarithm(centre, sample, work, True)
            to_vector(work[0], vector)
            for i in range(len(vector)):
                scatter(out, rows, (f, i), vector[i])


@kernel
def log_sums(
    samples: In,
    members: In,
    weights: In,
    pieces: In,
    centres: In,
    active: In,
    loss: int,
    thresholds: In,
    out: Out,
) -> None:
    """Fill `out` (pieces, F, p + 4) with weighted sums of log maps, and statistics of the loss.

    A row (k, start, stop) of `pieces` sums ``samples[members[start:stop]]`` at ``centres[k]``,
    in the bands where ``active[k]`` is set. The mass is the sum of the loss's weights, and the
    stiffness estimates the cost's curvature along directions that keep the determinant. The
    coincident weight is that of samples which the median's loss leaves out: those at the centre.
    """
    _, n_bands, m, _ = samples.shape
    p = out.shape[2] - N_STATISTICS
    work, vector = workspace(samples, out, m), scratch(out, (p,))
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    pull = scratch(samples, (m, m))
    A, r = work[0], work[1]
    curved = (p - m) / max(p - 1, 1)  # The share of those directions that is off the diagonal.
    for piece in range(len(pieces)):
        k, first, stop = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
        for f in range(n_bands):
            if not active[k, f]:
                continue
            repeat_lower(centre, centres, k, f)
            for i in range(m):
                for j in range(i + 1):
                    pull[i, j] = 0.0
            cost = mass = stiffness = coincident = lanes(0.0)
            for start in range(first, stop, WIDTH):
                positions = block(start, stop)
                load_lower(sample, samples, look_up(members, positions), f)
                d2 = logarithm(centre, sample, work, True)
                share = keep_first(gather(weights, positions, ()), stop - start)
                sample_cost, weight = cost_and_weight(loss, thresholds[k, f], d2)
                weight *= share
                trace = lanes(0.0)
                for i in range(m):
                    trace += r[i]
                    for j in range(i + 1):
                        pull[i, j] += weight * A[i, j]
                # The Hessian of d²/2 has eigenvalues x coth x ≈ √(1 + 2x²/3), x = (rᵢ - rⱼ)/2.
                curvature = sqrt(1.0 + (d2 - trace * trace * (1 / m)) * (1 / max(3 * m - 3, 1)))
                cost += share * sample_cost
                mass += weight
                stiffness += weight * (1.0 + curved * (curvature - 1.0))
                coincident += where(d2 < COINCIDENT**2, share - weight, 0.0)
            to_vector(pull, vector)
            for i in range(p):
                out[piece, f, i] = total(vector[i])
            out[piece, f, COST], out[piece, f, MASS] = total(cost), total(mass)
            out[piece, f, STIFFNESS] = total(stiffness)
            out[piece, f, COINCIDENT_WEIGHT] = total(coincident)


@kernel
def exp_maps(centres: In, vectors: In, out: Out) -> None:
    """Fill `out` (n, F, m, m) with the factors of the exp maps of `vectors` (n, F, p)."""
    n, n_bands, m, _ = centres.shape
    A, r, B, U, w, Z, e = workspace(centres, vectors, m)
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            from_vector(vectors, rows, f, A)
            tridiagonalize(A, r, e, w)
            diagonalize(r, e, Z, True)
            reflect_back(A, Z, U)
            for k in range(m):
                root = exp(0.5 * r[k])
                for i in range(m):
                    B[i, k] = root * U[k, i]
            _triangularize(B, U)
            load_lower(A, centres, rows, f)
            for i in range(m):
                for j in range(i + 1):
                    entry = lanes(0.0)
                    for k in range(j, i + 1):
                        entry += A[i, k] * U[j, k]
                    scatter(out, rows, (f, i, j), entry)


@helper
def _triangularize(B: Lanes, T: Lanes) -> None:
    """Set T to the transposed Cholesky factor of BB*, by Gram-Schmidt: BB* is never formed."""
    m = len(B)
    for j in range(m):
        norm2 = lanes(0.0)
        for k in range(m):
            norm2 += abs2(B[j, k])
        T[j, j] = norm = sqrt(norm2)
        inverse = 1.0 / norm
        for k in range(m):
            B[j, k] *= inverse
        for i in range(j + 1, m):
            overlap = lanes(0.0)
            for k in range(m):
                overlap += B[i, k] * conj(B[j, k])
            T[j, i] = overlap
            for k in range(m):
                B[i, k] -= overlap * B[j, k]
