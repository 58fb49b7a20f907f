"""Threads, growth with the number of samples, memory on a huge memmap, and start-up time."""

import argparse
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

STORE = """
import pickle, sys, riemann_sklearn as rs
X = rs.stats.Wishart([[2, 1, 0], [1, 2, 0], [0, 0, 1]], 9).rvs(60, 0)
pickle.dump((rs.HuberCentroidClassifier().fit(X, [0, 1] * 30), X), open(sys.argv[1], "wb"))
"""
PREDICT = "import pickle, sys; model, X = pickle.load(open(sys.argv[1], 'rb')); model.predict(X)"

# Linux reports the peak of the resident memory, which counts the pages read from a memmap.
FIT_FROM_FILE = """
import re, sys, time, numpy as np, riemann_sklearn as rs
X = np.load(sys.argv[1], mmap_mode="r")
y = (np.arange(len(X)) % 4).astype("u1")
def peak():
    return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1e3
eval(sys.argv[2], {"rs": rs, "np": np, "X": np.array(X[:999]), "y": y[:999]})
before, start = peak(), time.perf_counter()
eval(sys.argv[2])
print(f"{time.perf_counter() - start:.1f} {peak() - before:.0f}")
"""


def scaling_rows():
    X, y = covariances(400_000, 8)
    images = np.random.default_rng(0).random((4_000, 128, 128), np.float32)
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
        tenth, whole, threaded = best_times(*runs, seconds=1.5)
        growth = peak_megabytes(runs[1]) / peak_megabytes(runs[0])
        yield [
            name,
            f"{whole:.2f}",
            f"{whole / threaded:.2f}",
            f"{whole / tenth:.1f}",
            f"{growth:.1f}",
        ]


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, check=True, text=True
    ).stdout


def memmap_rows(folder):
    X = covariances(10_000, 11)[0]
    open_memmap(folder / "X.npy", "w+", float, (10**6, 11, 11)).reshape(-1, *X.shape)[:] = X
    for call in [
        "geometry.mean(X)",
        "geometry.median(X)",
        "HuberCentroidClassifier().fit(X, y).predict(X)",
        "TangentSpace().fit(X)",
        "RiemannianKMeans(4, n_init=1, tol=0.05, random_state=0).fit(X)",
        "RiemannianGaussianMixture(4, tol=0.1, random_state=0).fit(X)",
        "WishartMixture(4, tol=0.1, random_state=0).fit(X)",
        "make_matrix_classifier().fit(X, y).predict(X)",
    ]:
        yield [f"`{call}`", *python("-c", FIT_FROM_FILE, folder / "X.npy", f"rs.{call}").split()]


def start_up_rows(folder):
    python("-c", STORE, folder / "model.pickle")
    commands = {
        "`python -m riemann_sklearn`": ("-m", "riemann_sklearn"),
        "The same with `--splits 4`": ("-m", "riemann_sklearn", "--splits", "4"),
        "A stored classifier's first prediction": ("-c", PREDICT, folder / "model.pickle"),
    }
    for number, (name, command) in enumerate(commands.items()):
        run = partial(python, *command, NUMBA_CACHE_DIR=str(folder / f"cache{number}"))
        yield [name, *(f"{timed(run)[1]:.1f}" for _ in ("cold", "warm"))]


def main():
    parts = ["threads", "memmap", "start-up"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts)
    chosen = parser.parse_args().parts
    threadpool_limits(1)
    header = [
        "Call",
        "One thread, s",
        "Speed-up at `n_jobs=2`",
        "Time at 10× the samples",
        "Memory at 10×",
    ]
    if "threads" in chosen:
        print_table("Scaling", header, scaling_rows())
    with tempfile.TemporaryDirectory() as folder:
        if "memmap" in chosen:
            print_table("A memmap of 1 GB", ["Call", "s", "MB"], memmap_rows(Path(folder)))
        if "start-up" in chosen:
            header = ["Whole process, s", "Cold cache", "Warm cache"]
            print_table("Start-up", header, start_up_rows(Path(folder)))


if __name__ == "__main__":
    main()
