"""Time the signal estimators beside their fastest peers, on one thread, and check their answers.

Each row states the largest Riemannian distance between the two results. Warnings are shown.
"""

from functools import partial

import numpy as np
from pyriemann import estimation, spatialfilters
from scipy.signal import butter, hilbert, lfilter, sosfiltfilt
from scipy.stats import chi2
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn.geometry import distance

from .timing import best_times, peak_megabytes, print_table

SFREQ, BANDS = 250, [(8, 14), (14, 22), (22, 32), (32, 44)]


def trials(n, m, n_times):
    """Return mixed, heavy-tailed signals of unit variance, and labels that change two sources."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    sources = lfilter([1], [1, -0.5], rng.standard_t(5, (n, m, n_times)))
    sources[y == 1, :2] *= [[2], [0.7]]
    X = (np.eye(m) + rng.normal(size=(m, m)) / (2 * m**0.5)) @ sources
    X -= X.mean(axis=-1, keepdims=True)
    return X / X.std(axis=-1, keepdims=True), y


def numpy_huber(X, quantile=0.9, tol=1e-8):
    """The textbook iteration. pyRiemann's cut-off is too low, so its own shrinks towards zero."""
    _, m, n_times = X.shape
    cutoff = chi2.ppf(quantile, m)
    gain = 1 / (chi2.cdf(cutoff, m + 2) + cutoff * (1 - quantile) / m) / n_times
    found = []
    for x in X:
        factor, update = np.linalg.cholesky(x @ x.T / n_times), np.zeros((m, m))
        while abs(update - np.eye(m)).max() > tol:
            z = np.linalg.inv(factor) @ x
            z *= np.sqrt(np.minimum(1, cutoff / np.einsum("it,it->t", z, z)))
            update = gain * (z @ z.T)
            factor = factor @ np.linalg.cholesky(update)
        found.append(factor @ factor.T)
    return np.array(found)


def filter_bank(X, analytic=False):
    found = []
    for band in BANDS:
        filtered = sosfiltfilt(butter(4, band, "bandpass", fs=SFREQ, output="sos"), X)
        filtered = hilbert(filtered) / 2**0.5 if analytic else filtered
        found.append(filtered @ filtered.conj().swapaxes(1, 2) / X.shape[-1])
    return np.stack(found, axis=1)


def apart(a, b):
    return distance(a, b).max()


def apart_in_shape(a, b):
    """pyRiemann's Tyler estimate has no scale of its own."""
    return apart(*(C / np.trace(C, axis1=1, axis2=2)[:, None, None] for C in (a, b)))


def apart_in_distances(a, b):
    """Spatial filters have no scale or sign of their own, and distances do not see those."""
    return abs(distance(a[1:], a[0]) - distance(b[1:], b[0])).max()


def covariance_cases(X):
    """Yield the name, the peer's name, both calls, and how to compare their results."""

    def ours(*args, **options):
        return partial(rs.SignalCovariances(*args, **options).fit(X).transform, X)

    def peer(*args, **options):
        return partial(estimation.Covariances(*args, **options).transform, X)

    for name in "scm", "oas", "lwf":
        yield name, "pyRiemann", ours(name), peer(name), apart
    centred = {"assume_centered": True, "tol": 1e-8}
    tyler = peer("tyl", n_iter_max=1000, **centred)
    yield "tyler", "pyRiemann", ours("tyler", **centred), tyler, apart_in_shape
    yield "huber", "NumPy", ours("huber", **centred), partial(numpy_huber, X), apart
    delays = partial(estimation.TimeDelayCovariances(3).transform, X)
    yield "3 delays", "pyRiemann", ours(delays=3), delays, apart
    # Other filters give other estimates of the same matrices, so compare their means' shapes.
    for name, analytic in ("4 bands", False), ("4 cross-spectra", True):
        yield (
            name,
            "SciPy's filters",
            ours("scm", BANDS, SFREQ, cross_spectra=analytic),
            partial(filter_bank, X, analytic),
            lambda a, b: apart_in_shape(a.mean(axis=0), b.mean(axis=0)) if len(a) > 1 else np.nan,
        )


def filter_cases(X, y):
    yield (
        "ERPCovariances",
        "pyRiemann's XdawnCovariances",
        partial(rs.ERPCovariances(4).fit_transform, X, y),
        partial(estimation.XdawnCovariances(4).fit_transform, X, y),
        apart_in_distances,
    )
    matrices = rs.SignalCovariances().fit_transform(X)
    for metric in "riemann", "euclid":
        yield (
            f'SpatialFilter, "{metric}" means',
            "pyRiemann's CSP",
            partial(
                rs.SpatialFilter(2, threshold=np.inf, metric=metric).fit_transform, matrices, y
            ),
            partial(spatialfilters.CSP(2, metric, log=False).fit_transform, matrices, y),
            apart_in_distances,
        )


def rows():
    for shape in (1, 22, 500), (2000, 8, 128), (200, 22, 500), (50, 64, 2000):
        X, y = trials(*shape)
        cases = [*covariance_cases(X), *(filter_cases(X, y) if len(X) > 1 else [])]
        for name, peer_name, ours, peer, compare in cases:
            gap = compare(ours(), peer())
            times = best_times(ours, peer)
            yield [
                "{} of {} × {}".format(*shape),
                name,
                peer_name,
                *(
                    f"{1000 * seconds:.3g}" if seconds < 1 else f"{1000 * seconds:.0f}"
                    for seconds in times
                ),
                f"{times[1] / times[0]:.1f}",
                f"{gap:.0e}" if gap >= 0 else "",
                f"{peak_megabytes(ours):.0f}",
            ]


def main():
    header = ["Trials", "Estimator", "Peer", "Ours, ms", "Peer, ms", "Speed-up", "Distance", "MB"]
    with threadpool_limits(1):
        print_table("Signals", header, rows())


if __name__ == "__main__":
    main()
