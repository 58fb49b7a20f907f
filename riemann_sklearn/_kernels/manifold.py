"""Distances, log maps and exp maps on Cholesky factors of shape (n, F, m, m)."""

from __future__ import annotations

from .compiler.jit import In, Out, helper, kernel
from .compiler.lanes import WIDTH, Lanes, abs2, conj, exp, lanes, sqrt, total
from .compiler.memory import block, gather, look_up, scatter, scratch
from .coordinates import from_vector, store_vector, to_vector
from .eigen import diagonalize, reflect_back, tridiagonalize
from .elementary import keep_first
from .losses import COINCIDENT_WEIGHT, COST, MASS, N_STATISTICS, STIFFNESS, weigh
from .spectrum import LOG_OF_QUOTIENT, compare, workspace
from .triangular import load_rows, repeat_row


@kernel
def spectral_sums(samples: In, centres: In, way: int, paired: bool, out: Out) -> None:
    """Fill `out` (n, K, F) with what `compare` returns for K centres, or each sample's own."""
    n, n_bands, m, _ = samples.shape
    work, whole = workspace(samples, out, m), way != LOG_OF_QUOTIENT
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            load_rows(sample, samples, rows, f, False)
            for k in range(out.shape[1]):
                if paired:
                    load_rows(centre, centres, rows, f, whole)
                else:
                    repeat_row(centre, centres, k, f, whole)
                scatter(out, rows, (k, f), compare(centre, sample, work, way, False))


@kernel
def spectral_vectors(samples: In, centres: In, way: int, out: Out) -> None:
    """Fill `out` (n, F, p) with the matrices of `compare`, at own centres or the only one."""
    n, n_bands, m, _ = samples.shape
    work, vector = workspace(samples, out, m), scratch(out, (out.shape[2],))
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    whole = way != LOG_OF_QUOTIENT
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            load_rows(sample, samples, rows, f, False)
            if len(centres) > 1:
                load_rows(centre, centres, rows, f, whole)
            else:
                repeat_row(centre, centres, len(centres) - 1, f, whole)
            compare(centre, sample, work, way, True)
            store_vector(work[0], vector, out, rows, f)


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
    in the bands where ``active[k]`` is set.
    """
    _, n_bands, m, _ = samples.shape
    p = out.shape[2] - N_STATISTICS
    work, vector = workspace(samples, out, m), scratch(out, (p,))
    centre, sample = scratch(samples, (m, m)), scratch(samples, (m, m))
    pull = scratch(samples, (m, m))
    A, r = work[0], work[1]
    for piece in range(len(pieces)):
        k, first, stop = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
        for f in range(n_bands):
            if not active[k, f]:
                continue
            repeat_row(centre, centres, k, f, False)
            for i in range(m):
                for j in range(i + 1):
                    pull[i, j] = 0.0
            cost = mass = stiffness = coincident = lanes(0.0)
            for start in range(first, stop, WIDTH):
                positions = block(start, stop)
                load_rows(sample, samples, look_up(members, positions), f, False)
                d2 = compare(centre, sample, work, LOG_OF_QUOTIENT, True)
                share = keep_first(gather(weights, positions, ()), stop - start)
                trace = lanes(0.0)
                for i in range(m):
                    trace += r[i]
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
            load_rows(A, centres, rows, f, False)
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
