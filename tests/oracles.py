"""Inputs, and slow references that share no code with the package."""

import mpmath
import numpy as np
import scipy.linalg


def adjoint(X):
    return X.conj().swapaxes(-1, -2)


def noise(rng, shape, hermitian):
    return (
        rng.normal(size=shape) + 1j * rng.normal(size=shape)
        if hermitian
        else rng.normal(size=shape)
    )


def definite(rng, shape, m, hermitian=False, looks=3):
    signals = noise(rng, (*np.atleast_1d(shape).astype(int), m, looks * m), hermitian)
    X = signals @ adjoint(signals) / (2 * looks * m)
    return X + adjoint(X)


def with_spectrum(rng, eigenvalues, hermitian):
    U = np.linalg.qr(noise(rng, (len(eigenvalues),) * 2, hermitian))[0]
    X = U * eigenvalues @ adjoint(U) / 2
    return X + adjoint(X)


def classes(rng, n_per_class, sample_shape=(3, 3), hermitian=False, n_classes=3):
    """Return well-separated classes."""
    *bands, m, _ = sample_shape
    y = np.arange(n_per_class * n_classes) % n_classes
    X = definite(rng, (len(y), *bands), m, hermitian, looks=30 // m + 2)
    return X * (5.0**y).reshape(-1, *[1] * len(sample_shape)), y


def apply(function, X):
    values, vectors = np.linalg.eigh(X)
    return vectors * function(values)[..., None, :] @ adjoint(vectors)


def distance(A, B):
    return np.linalg.norm(np.log(scipy.linalg.eigvalsh(A, B)))


def exact_distance(A, B, digits=60):
    with mpmath.workdps(digits):
        inverse = mpmath.cholesky(mpmath.matrix(A.tolist())) ** -1
        W = inverse * mpmath.matrix(B.tolist()) * inverse.H
        values = mpmath.eigh((W + W.H) / 2, eigvals_only=True)
        return float(mpmath.sqrt(sum(mpmath.log(value) ** 2 for value in values)))


def whitened_logs(X, base):
    root = apply(lambda x: x**-0.5, base)
    return apply(np.log, root @ X @ root)


def exact_log_normalizer(sigma, m, hermitian):
    with mpmath.workdps(60 + 6 * m):
        s, pi, log = mpmath.mpf(sigma) ** 2, mpmath.pi, mpmath.log
        if hermitian:
            excess = sum((m - k) * log(mpmath.expm1(k * s) / (k * s)) for k in range(1, m))
            return float(m * m * log(2 * pi * s) / 2 + excess)
        A = mpmath.zeros(m + m % 2)
        for j in range(A.rows):
            for i in range(j):
                A[i, j] = 1 if j == m else mpmath.erf((j - i) * mpmath.sqrt(s) / 2)
                A[j, i] = -A[i, j]
        gammas = sum(mpmath.loggamma(j / 2) for j in range(1, m + 1))
        flat = m * log(2 * pi * pi * s) / 2 + m * (m - 1) * log(2 * pi) / 4
        return float(flat + s * m * (m * m - 1) / 24 - gammas + log(mpmath.det(A)) / 2)
