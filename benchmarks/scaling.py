"""Threads, growth with the number of samples, memory on a huge memmap, and start-up time."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn import geometry

from .inputs import covariances
from .timing import best_times, peak_megabytes, print_table, timed

# Two per tap: about 66 taps per pixel in the filters, and 37 products for the covariances.
DTCWT_OPERATIONS = 2 * (66 + 37) * 128**2

FIRST_PREDICTION = """
import sys, time, numpy, sklearn.base, sklearn.pipeline
start = time.perf_counter()
from riemann_sklearn import HuberCentroidClassifier
X = numpy.array([numpy.eye(3), 2 * numpy.eye(3)])
HuberCentroidClassifier().fit(X, [0, 1]).predict(X)
print(time.perf_counter() - start)
"""


def scaling_rows():
    X, y = covariances(1_000_000, 8)
    images = np.random.default_rng(0).random((10_000, 128, 128), np.float32)
    mixture = partial(rs.RiemannianGaussianMixture, 4, tol=1e9, random_state=0)
    centroids = rs.HuberCentroidClassifier().fit(X[:999], y[:999])
    mixtures = rs.MixtureClassifier(mixture()).fit(X[:999], y[:999])
    calls = {
        "`distance`": (X, lambda X, n_jobs: geometry.distance(X, X[0], n_jobs=n_jobs)),
        "`pairwise_distances` to 16": (
            X,
            lambda X, n_jobs: geometry.pairwise_distances(X, X[:16], n_jobs=n_jobs),
        ),
        "`mean`": (X, lambda X, n_jobs: geometry.mean(X, n_jobs=n_jobs)),
        "`HuberCentroidClassifier.fit`": (
            X,
            lambda X, n_jobs: rs.HuberCentroidClassifier(n_jobs=n_jobs).fit(X, y[: len(X)]),
        ),
        "`HuberCentroidClassifier.predict`": (
            X,
            lambda X, n_jobs: centroids.set_params(n_jobs=n_jobs).predict(X),
        ),
        "`MixtureClassifier.fit`, K = 4": (
            X,
            lambda X, n_jobs: rs.MixtureClassifier(mixture(), n_jobs=n_jobs).fit(X, y[: len(X)]),
        ),
        "`MixtureClassifier.predict`": (
            X,
            lambda X, n_jobs: mixtures.set_params(n_jobs=n_jobs).predict(X),
        ),
        "`TangentSpace.fit_transform`": (
            X,
            lambda X, n_jobs: rs.TangentSpace(n_jobs=n_jobs).fit_transform(X),
        ),
        "`SubbandCovariances.fit_transform`": (
            images,
            lambda X, n_jobs: rs.SubbandCovariances(n_jobs=n_jobs).fit_transform(X),
        ),
    }
    for name, (data, call) in calls.items():
        runs = (
            partial(call, data[: len(data) // 10], 1),
            partial(call, data, 1),
            partial(call, data, 2),
        )
        tenth, whole, threaded = best_times(*runs, seconds=3)
        growth = peak_megabytes(runs[1]) / peak_megabytes(runs[0])
        yield [
            name,
            f"{whole:.2f}",
            f"{whole / threaded:.2f}",
            f"{whole / tenth:.1f}",
            f"{growth:.1f}",
        ]


def memmap_rows(folder):
    X, y = covariances(10_000, 3, hermitian=True)
    stored = open_memmap(folder / "X.npy", "w+", np.complex64, (10**7, 3, 3))
    stored.reshape(-1, *X.shape)[:] = X
    stored = np.load(folder / "X.npy", mmap_mode="r")
    mixtures = rs.MixtureClassifier(rs.RiemannianGaussianMixture(3), random_state=0).fit(X, y)
    calls = {
        "`HuberCentroidClassifier.predict`": partial(
            rs.HuberCentroidClassifier().fit(X, y).predict, stored
        ),
        "`MixtureClassifier.predict`, 12 components": partial(mixtures.predict, stored),
        "`predict_map` with those": partial(
            rs.predict_map, mixtures, stored.reshape(2500, 4000, 3, 3), verbose=False
        ),
    }
    for name, call in calls.items():
        labels, seconds = timed(call)
        yield [name, f"{seconds:.1f}", f"{peak_megabytes(call) - labels.nbytes / 1e6:.0f}"]


def start_up_rows(folder):
    def python(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
        return subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, check=True
        ).stdout

    for state in ("cold", "warm"):
        yield [
            f"`python -m riemann_sklearn`, {state} cache",
            f"{timed(partial(python, '-m', 'riemann_sklearn'))[1]:.1f}",
        ]
    seconds = np.median([float(python("-c", FIRST_PREDICTION)) for _ in range(5)])
    yield ["Import, fit and first prediction, beyond importing scikit-learn", f"{seconds:.2f}"]


def limit_rows():
    """Compare kernels with the machine's best arithmetic rate, that of a large matrix product."""
    square = np.ones((1500, 1500))
    peak = 2 * 1500**3 / best_times(partial(np.matmul, square, square.copy()), seconds=2)[0]
    yield ["BLAS matrix product", "", f"{peak / 1e9:.0f}", "100%"]
    work = {}
    for m in (8, 22, 64):  # Whitening, the Gram matrix and tridiagonalising take 2m³ operations.
        X = covariances(2_000_000 // m**2, m)[0]
        call = partial(geometry.pairwise_distances, X, X[:32])
        work[f"One distance, {m} × {m}"] = (call, 32 * len(X), 2 * m**3)
    images = np.random.default_rng(0).random((512, 128, 128), np.float32)
    call = partial(rs.SubbandCovariances().fit_transform, images)
    work["DT-CWT features of a 128 × 128 patch"] = (call, len(images), DTCWT_OPERATIONS)
    for name, (call, count, operations) in work.items():
        seconds = best_times(call, seconds=2)[0] / count
        rate = operations / seconds
        yield [name, f"{1e6 * seconds:.3g}", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"]


def main():
    threadpool_limits(1)
    header = [
        "Call",
        "One thread, s",
        "Speed-up at `n_jobs=2`",
        "Time at 10× the samples",
        "Memory at 10×",
    ]
    print_table("Scaling", header, scaling_rows())
    print_table("Arithmetic", ["Work", "µs", "GFLOP/s", "Share of BLAS"], limit_rows())
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Ten million matrices",
            ["Call", "s", "MB beyond input and output"],
            memmap_rows(Path(folder)),
        )
        print_table("Start-up", ["", "s"], start_up_rows(Path(folder)))


if __name__ == "__main__":
    main()
