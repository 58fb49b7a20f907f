"""Time the calls on matrices beside their peers, on one thread, and check that they agree.

A cell is the speed-up, and a star marks a missed target. Both sides get the same tolerance, any
warning is printed, and disagreement ends the run.
"""

import argparse
import re
import sys
import time
import warnings
from functools import partial

import numpy as np
import scipy.stats
from pyriemann import classification, clustering, tangentspace
from pyriemann.datasets import sample_gaussian
from pyriemann.geometry import distance as peer_distance
from pyriemann.geometry import geodesic as peer_geodesic
from pyriemann.geometry import mean as peer_mean
from pyriemann.geometry import tangentspace as peer_maps
from pyriemann.geometry.median import median_riemann
from pyriemann.stats import PermutationDistance
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn import geometry, stats

from . import inputs, matrix_peers, timing
from .timing import peak_megabytes, print_table

# On one thread, CPU time is the time on an idle machine.
best_times = partial(timing.best_times, clock=time.process_time)
timed = partial(timing.timed, clock=time.process_time)

# (m, hermitian): batch size, and the targets for distances and for centroids.
MAIN_SIZES = {
    (2, False): (100_000, 50, 60),
    (3, True): (100_000, 30, 30),
    (8, False): (20_000, 20, 20),
    (22, False): (2_000, 15, 12),
    (64, False): (300, 6, 5),
    (128, False): (64, 3, 2.5),
    (306, False): (32, 2, 2),
}
OTHER_SIZES = {
    (m, hermitian): (max(200_000 // m**2, 32), 2, 2)
    for m, hermitian in [(m, False) for m in (4, 12, 40, 96, 200)]
    + [(m, True) for m in (2, 22, 64, 128)]
}
LARGE_SIZES = dict.fromkeys(
    [(170, False), (306, False), (400, False), (170, True), (240, True)], (32, 2, 2)
)
METRIC_SIZES = {(3, True): (20_000, 10), (22, False): (2_000, 4), (128, False): (64, 1)}
#: pyRiemann's defaults. Ours is 1e-9 for both.
MEAN_TOL, MEDIAN_TOL = 1e-8, 1e-5


def close(tolerance):
    return lambda a, b: np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)


def compare(name, ours, peer, agree, target):
    """Return both times, and the speed-up as text."""
    result, (expected, peer_time) = ours(), timed(peer)
    if not agree(result, expected):
        raise SystemExit(f"The results disagree: {name}.")
    # A peer that takes this long has no warm-up to speak of.
    times = best_times(ours, peer) if peer_time < 0.5 else [*best_times(ours), peer_time]
    ratio = times[1] / times[0]
    return *times, f"{ratio:.{int(ratio < 10)}f}{'' if ratio >= target else ' *'}"


def fastest(name, peers, expected):
    """Return the quickest of these calls that gives the right answer, and say which it is."""
    times = {}
    for peer_name, call in peers.items():
        result, times[peer_name] = timed(call)
        times[peer_name] = best_times(call)[0] if times[peer_name] < 0.2 else times[peer_name]
        if not close(1e-7)(np.asarray(result), expected):
            raise SystemExit(f"The results disagree: {name} by {peer_name}.")
    best = min(times, key=times.get)
    print(f"The fastest peer for the {name} is {best}.", file=sys.stderr)
    return peers[best]


def one_kmeans_step(X):
    with warnings.catch_warnings(
        action="ignore", category=ConvergenceWarning
    ):  # It stops on purpose.
        return rs.RiemannianKMeans(4, init=X[:4], max_iter=1).fit(X).cluster_centers_


def headline_cases(X, y, for_distances, for_centroids):
    """Yield (name, ours, peer, test of agreement, target)."""
    A, m, exact = X[0], X.shape[-1], close(1e-7)
    ours, mdm = (
        rs.HuberCentroidClassifier(np.inf, temperature=1).fit(X, y),
        classification.MDM().fit(X, y),
    )
    distance, mean = partial(geometry.distance, X, A), partial(geometry.mean, X, tol=MEAN_TOL)
    yield "distance", distance, lambda: peer_distance.distance_riemann(X, A), exact, for_distances
    yield "predict", lambda: ours.predict(X), lambda: mdm.predict(X), close(0), for_distances
    yield "mean", mean, lambda: peer_mean.mean_riemann(X, tol=MEAN_TOL), exact, for_centroids
    yield (
        "median",
        lambda: geometry.median(X, tol=MEDIAN_TOL),
        lambda: median_riemann(X, tol=MEDIAN_TOL),
        close(1e-4),
        for_centroids,
    )
    # Here the models differ: ours is robust and calibrated.
    default, rough = rs.HuberCentroidClassifier(), close(0.3)
    yield (
        "default classifier's fit, against MDM's",
        lambda: default.fit(X, y).centroids_,
        lambda: mdm.fit(X, y).covmeans_,
        rough,
        max(for_centroids / 2, 1.5),
    )
    yield (
        "the same, 5 samples a class",
        lambda: default.fit(X[:20], y[:20]).centroids_,
        lambda: classification.MDM().fit(X[:20], y[:20]).covmeans_,
        rough,
        1.5,
    )
    nearest = fastest(f"distance at m = {m}", matrix_peers.distances(X, A), distance())
    yield "distance, against the fastest peer", distance, lambda: np.asarray(nearest()), exact, 2
    best = fastest(f"mean at m = {m}", matrix_peers.means(X, MEAN_TOL), mean())
    yield "mean, against the fastest peer", mean, lambda: np.asarray(best()), exact, 2


def other_cases(X, y, *_):
    X, y = X[: max(len(X) // 4, 32)], y[: max(len(X) // 4, 32)]
    A, few, other, exact = X[0], X[:8], X[::-1].copy(), close(1e-7)
    ours, mdm = (
        rs.HuberCentroidClassifier(np.inf, temperature=1).fit(X, y),
        classification.MDM().fit(X, y),
    )
    space, peer_space = rs.TangentSpace().fit(X), tangentspace.TangentSpace().fit(X)
    some, V = X[: round(3 * len(X) ** 0.5)], geometry.log_map(X, A)
    vectors, peer_vectors = space.transform(X), peer_space.transform(X)

    def same_norms(a, b):  # pyRiemann's vectors of Hermitian matrices are complex, and as long.
        return close(1e-6)(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))

    cases = {
        "distance, paired": (
            lambda: geometry.distance(X, other),
            lambda: peer_distance.distance_riemann(X, other),
            exact,
        ),
        "pairwise, two sets": (
            lambda: geometry.pairwise_distances(few, X),
            lambda: peer_distance.pairwise_distance(few, X),
            exact,
        ),
        "pairwise, one set": (
            lambda: geometry.pairwise_distances(some),
            lambda: peer_distance.pairwise_distance(some),
            exact,
        ),
        "fit as MDM": (lambda: ours.fit(X, y).centroids_, lambda: mdm.fit(X, y).covmeans_, exact),
        "predict one sample": (lambda: ours.predict(X[:1]), lambda: mdm.predict(X[:1]), close(0)),
        "one step of k-means": (
            partial(one_kmeans_step, X),
            lambda: clustering.Kmeans(4, init=X[:4], n_init=1, max_iter=0).fit(X).centroids(),
            exact,
        ),
        "tangent space, fit_transform": (
            lambda: space.fit_transform(X),
            lambda: peer_space.fit_transform(X),
            same_norms,
        ),
        "tangent space, transform": (
            lambda: space.transform(X),
            lambda: peer_space.transform(X),
            same_norms,
        ),
        "tangent space, inverse": (
            lambda: space.inverse_transform(vectors),
            lambda: peer_space.inverse_transform(peer_vectors),
            exact,
        ),
        "log map": (
            lambda: geometry.log_map(X, A),
            lambda: peer_maps.log_map_riemann(X, A, C12=True),
            exact,
        ),
        "exp map": (
            lambda: geometry.exp_map(V, A),
            lambda: peer_maps.exp_map_riemann(V, A, Cm12=True),
            exact,
        ),
        "geodesic": (
            lambda: geometry.geodesic(X, other, 0.3),
            lambda: peer_geodesic.geodesic_riemann(X, other, 0.3),
            exact,
        ),
        "transport": (
            lambda: geometry.transport(V, A, X[1]),
            lambda: peer_maps.transport_riemann(V, A, X[1]),
            exact,
        ),
    }
    return ((name, *case, 2) for name, case in cases.items())


def metric_cases(X, y, target):
    for metric in ["logeuclid", "wasserstein", "logchol", "euclid", "logdet", "kullback_sym"]:
        wanted = {"logeuclid": target, "wasserstein": target, "euclid": 0}.get(metric, 1)
        peer = partial(getattr(peer_distance, f"distance_{metric}"), X[1:], X[0])
        yield (
            f"{metric}, distance",
            partial(geometry.distance, X[1:], X[0], metric=metric),
            peer,
            close(1e-7),
            wanted,
        )
        if metric not in ("logdet", "kullback_sym"):
            peer = partial(getattr(peer_mean, f"mean_{metric}"), X)
            yield (
                f"{metric}, mean",
                partial(geometry.mean, X, metric=metric, tol=MEAN_TOL),
                peer,
                close(1e-7),
                wanted,
            )


def matrix_table(title, make_cases, sizes, only):
    cells = {}
    for (m, hermitian), (n, *targets) in sizes.items():
        for name, *case in make_cases(*inputs.covariances(n, m, hermitian), *targets):
            if re.search(only, name):
                cells.setdefault(name, []).append(compare(f"{name} at m = {m}", *case)[-1])
    header = ["", *(f"{m} × {m}{' Hermitian' * hermitian}" for m, hermitian in sizes)]
    print_table(title, header, [[name, *row] for name, row in cells.items()])


def density_cases():
    # Only at m = 2: the peer's draws at m = 8 have twice the right mean squared distance.
    identity = np.eye(2)
    yield (
        "1,000 Gaussian draws, m = 2",
        "pyRiemann's sampler",
        (
            partial(stats.RiemannianGaussian(identity, 0.3).rvs, 1000, 0),
            partial(sample_gaussian, 1000, identity, 0.3 * 2**0.5, random_state=0),  # It takes σ√m.
            lambda *draws: close(0.1)(*(geometry.distance(X, identity).mean() for X in draws)),
            2,
        ),
    )
    law, peer_law = stats.Wishart(np.eye(3), 9), scipy.stats.wishart(9, np.eye(3) / 9)
    yield (
        "10,000 Wishart draws, m = 3",
        "scipy.stats",
        (
            lambda: law.rvs(10_000, 0).mean(axis=0),
            lambda: peer_law.rvs(10_000, 0).mean(axis=0),
            close(0.03),
            2,
        ),
    )
    W = law.rvs(10_000, 0)
    volume = 1.5 * np.log(2) - 2 * np.linalg.slogdet(W)[1]
    yield (
        "10,000 Wishart log-densities",
        "scipy.stats",
        (lambda: law.logpdf(W), lambda: peer_law.logpdf(W.T) - volume, close(1e-9), 2),
    )
    gaussian = stats.RiemannianGaussian(np.eye(3), 0.5)
    yield (
        "10,000 Gaussian log-densities",
        "pyRiemann's distances alone",
        (
            lambda: gaussian.logpdf(W),
            lambda: -2 * peer_distance.distance_riemann(W, np.eye(3), squared=True),
            lambda a, b: close(1e-9)(a + stats.log_normalizer(0.5, 3), b),
            2,
        ),
    )
    yield (
        "Gaussian fit to 10,000",
        "pyRiemann's mean alone",
        (
            lambda: stats.RiemannianGaussian.fit(W).mean,
            lambda: peer_mean.mean_riemann(W, tol=1e-9),
            close(1e-7),
            2,
        ),
    )
    for n, m in (30, 3), (300, 22), (60, 64):
        X, y = stats.Wishart(np.eye(m), 2 * m).rvs(n, 0), np.arange(n) % 2
        calls = partial(pseudo_f, X, y), partial(peer_pseudo_f, X, y), close(1e-9), 2
        yield f"100 permutations of {n} samples, m = {m}", "pyRiemann's PermutationDistance", calls


def pseudo_f(X, y):
    return stats.permutation_test(X, y, n_permutations=100).statistic


def peer_pseudo_f(X, y):
    test = PermutationDistance(100)
    test.test(X, y, verbose=False)
    return test.scores_[0]


def work_rows(cases):
    for name, peer, case in cases:
        ours, theirs, ratio = compare(name, *case)
        peak = peak_megabytes(case[0])
        yield name, peer, f"{1e3 * ours:.3g}", f"{1e3 * theirs:,.1f}", ratio, f"{peak:.1f}"


def peerless_rows():
    """Time the calls whose models no other library has."""
    (small, _), (X, y) = inputs.covariances(64_000, 3, hermitian=True), inputs.covariances(2000, 22)
    bags, dead = small.reshape(1000, 64, 3, 3), X * np.outer(*[np.arange(22) != 9] * 2)
    encoder, regularizer = rs.FisherVectors(random_state=0).fit(bags[:50]), rs.Regularizer().fit(X)
    calls = {
        "`RiemannianGaussianMixture(4).fit`, 8,000 of 3 × 3 Hermitian": partial(
            rs.RiemannianGaussianMixture(4, random_state=0).fit, small[:8000]
        ),
        "`WishartMixture(4).fit`, the same": partial(
            rs.WishartMixture(4, random_state=0).fit, small[:8000]
        ),
        "`FisherVectors.transform`, 1,000 bags of 64 of those": partial(encoder.transform, bags),
        "`Regularizer().fit_transform`, 2,000 of 22 × 22": partial(
            rs.Regularizer().fit_transform, X
        ),
        "`Regularizer.transform`, those with a dead channel": partial(regularizer.transform, dead),
        "`Recenter().fit_transform`, those in 4 groups": partial(
            rs.Recenter().fit_transform, X, groups=y
        ),
        "`OutlierDetector().fit_predict`, those": partial(rs.OutlierDetector().fit_predict, X),
        '`PairwiseDistances(kernel="rbf").fit_transform`, 500 of those': partial(
            rs.PairwiseDistances(kernel="rbf").fit_transform, X[:500]
        ),
        "`log_normalizer`, 1,000 values at m = 22": partial(
            stats.log_normalizer, np.linspace(0.01, 3, 1000), 22
        ),
    }
    for name, call in calls.items():
        yield name, f"{1e3 * best_times(call)[0]:.3g}", f"{peak_megabytes(call):.1f}"


def main():
    tables = {
        "main": (headline_cases, MAIN_SIZES),
        "sizes": (headline_cases, OTHER_SIZES),
        "large": (headline_cases, LARGE_SIZES),
        "calls": (other_cases, MAIN_SIZES),
        "metrics": (metric_cases, METRIC_SIZES),
    }
    parts = [*tables, "densities", "peerless"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts)
    parser.add_argument("--only", default="", help="matrix rows whose name matches this pattern")
    options = parser.parse_args()
    threadpool_limits(1)
    for part in [part for part in tables if part in options.parts]:
        matrix_table(f"Speed-up over pyRiemann: {part}", *tables[part], options.only)
    if "densities" in options.parts:
        header = ["Work", "Peer", "Ours, ms", "Peer, ms", "Speed-up", "Our peak MB"]
        print_table("Densities", header, work_rows(density_cases()))
    if "peerless" in options.parts:
        print_table("Without a peer", ["Work", "ms", "Peak MB"], peerless_rows())


if __name__ == "__main__":
    main()
