"""Time the public calls beside their fastest peers, on one thread, and check that they agree.

A cell is the speed-up. A star marks a missed target, and disagreement ends the run.
"""

import argparse
import importlib.util
import warnings
from functools import partial

import numpy as np
import scipy.stats
from pyriemann import classification, clustering, estimation, tangentspace
from pyriemann.datasets import sample_gaussian
from pyriemann.geometry import distance as peer_distance
from pyriemann.geometry import geodesic as peer_geodesic
from pyriemann.geometry import tangentspace as peer_maps
from pyriemann.geometry.mean import mean_riemann
from pyriemann.geometry.median import median_riemann
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn import geometry, stats

from . import inputs, peers
from .timing import best_times, peak_megabytes, print_table, timed

# (m, hermitian): batch size, and the targets for distances and for centroids.
MAIN_SIZES = {
    (2, False): (100_000, 30, 25),
    (2, True): (100_000, 30, 25),
    (3, True): (100_000, 15, 10),
    (8, False): (20_000, 8, 5),
    (22, False): (2_000, 5, 3),
    (64, False): (300, 2, 2),
}
OTHER_SIZES = {
    (m, hermitian): (max(200_000 // m**2, 48), 1, 1)
    for m, hermitian in [(m, False) for m in (4, 5, 6, 12, 32, 128)]
    + [(m, True) for m in (8, 22, 64, 128)]
}


def close(tolerance):
    return lambda a, b: np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)


def compare(name, ours, peer, agree, target):
    """Return both times, and the speed-up as text."""
    result, (expected, peer_time) = ours(), timed(peer)
    if not agree(result, expected):
        raise SystemExit(f"The results disagree: {name}.")
    # A peer that takes this long has no warm-up to speak of.
    times = best_times(ours, peer) if peer_time < 2 else [*best_times(ours), peer_time]
    ratio = times[1] / times[0]
    return *times, f"{ratio:.{int(ratio < 10)}f}{'' if ratio >= target else ' *'}"


def matrix_cases(X, y, for_distances, for_centroids):
    """Map names to (ours, peer, test of agreement, target)."""
    A, few, other = X[0], X[:16], X[::-1].copy()
    ours, mdm = rs.HuberCentroidClassifier(np.inf).fit(X, y), classification.MDM().fit(X, y)
    space, peer_space = rs.TangentSpace().fit(X), tangentspace.TangentSpace().fit(X)
    some, V = X[: round(3 * len(X) ** 0.5)], geometry.log_map(X, A)
    vectors, peer_vectors = space.transform(X), peer_space.transform(X)
    # Both run five iterations from the same centres; pyRiemann counts one fewer.
    budget = {"init": X[:4], "n_init": 1, "tol": 0}

    def same_norms(a, b):
        if np.iscomplexobj(b):
            return close(1e-6)(
                np.linalg.norm(a, axis=1), geometry.distance(X, peer_space.reference_)
            )
        return close(1e-6)(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))

    def no_worse(a, b):
        return a.inertia_ <= 1.001 * (b.transform(X).min(axis=1) ** 2).sum()

    distances = {
        "distance, to one": (
            lambda: geometry.distance(X, A),
            lambda: peer_distance.distance_riemann(X, A),
        ),
        "distance, paired": (
            lambda: geometry.distance(X, other),
            lambda: peer_distance.distance_riemann(X, other),
        ),
        "pairwise, two sets": (
            lambda: geometry.pairwise_distances(few, X),
            lambda: peer_distance.pairwise_distance(few, X),
        ),
        "pairwise, one set": (
            lambda: geometry.pairwise_distances(some),
            lambda: peer_distance.pairwise_distance(some),
        ),
        "classifier predict": (lambda: ours.predict(X), lambda: mdm.predict(X)),
    }
    centroids = {
        "mean": (lambda: geometry.mean(X), lambda: mean_riemann(X), close(1e-7)),
        "median": (lambda: geometry.median(X), lambda: median_riemann(X), close(1e-4)),
        "classifier fit, T = inf": (
            lambda: ours.fit(X, y).centroids_,
            lambda: mdm.fit(X, y).covmeans_,
            close(1e-7),
        ),
        "k-means": (
            lambda: rs.RiemannianKMeans(4, max_iter=5, **budget).fit(X),
            lambda: clustering.Kmeans(4, max_iter=4, **budget).fit(X),
            no_worse,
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
    }
    others = {
        "classifier fit, automatic T (against MDM)": (
            lambda: rs.HuberCentroidClassifier().fit(X, y).centroids_,
            lambda: mdm.fit(X, y).covmeans_,
            close(0.2),
        ),
        "tangent space, inverse": (
            lambda: space.inverse_transform(vectors),
            lambda: peer_space.inverse_transform(peer_vectors),
            close(1e-9),
        ),
        "log map": (
            lambda: geometry.log_map(X, A),
            lambda: peer_maps.log_map_riemann(X, A, C12=True),
            close(1e-9),
        ),
        "exp map": (
            lambda: geometry.exp_map(V, A),
            lambda: peer_maps.exp_map_riemann(V, A, Cm12=True),
            close(1e-9),
        ),
        "geodesic": (
            lambda: geometry.geodesic(X, other, 0.3),
            lambda: peer_geodesic.geodesic_riemann(X, other, 0.3),
            close(1e-9),
        ),
    }
    return (
        {name: (*pair, close(1e-7), for_distances) for name, pair in distances.items()}
        | {name: (*case, for_centroids) for name, case in centroids.items()}
        | {name: (*case, min(2, for_centroids)) for name, case in others.items()}
    )


def small_cases(m, hermitian):
    X, y = inputs.covariances(85, m, hermitian, n_classes=2)
    ours, mdm = rs.HuberCentroidClassifier(np.inf).fit(X, y), classification.MDM().fit(X, y)
    target = 3 if m <= 22 else 1
    return {
        "mean of 85": (lambda: geometry.mean(X), lambda: mean_riemann(X), close(1e-7), target),
        "fit on 85, T = inf": (
            lambda: ours.fit(X, y).centroids_,
            lambda: mdm.fit(X, y).covmeans_,
            close(1e-7),
            target,
        ),
        "predict one sample": (
            lambda: ours.predict(X[:1]),
            lambda: mdm.predict(X[:1]),
            close(0),
            1,
        ),
    }


def matrix_table(title, sizes, only):
    cells = {}
    for (m, hermitian), (n, *targets) in sizes.items():
        X, y = inputs.covariances(n, m, hermitian)
        cases = matrix_cases(X, y, *targets) | small_cases(m, hermitian)
        for name, case in cases.items():
            if only in name:
                cells.setdefault(name, []).append(compare(f"{name} at m = {m}", *case)[-1])
        peaks = (f"{peak_megabytes(call):.0f}" for call in cases["classifier predict"][:2])
        cells.setdefault("peak MB of predict, ours / peer", []).append(" / ".join(peaks))
        peaks = (f"{peak_megabytes(call):.0f}" for call in cases["mean"][:2])
        cells.setdefault("peak MB of mean, ours / peer", []).append(" / ".join(peaks))
    header = ["", *(f"{m} × {m}{' Hermitian' * hermitian}" for m, hermitian in sizes)]
    rows = [["matrices", *(f"{n:,}" for n, *_ in sizes.values())]]
    print_table(title, header, rows + [[name, *row] for name, row in cells.items()])


def feature_cases():
    images = rs.datasets.load_textures().images[:400].astype(float)
    banks = {
        "db4": ("PyWavelets", peers.pywt_subbands, 6),
        "cwt": ("PyWavelets", peers.cwt_subbands, 6),
        "gabor": ("scipy.fft", peers.gabor_subbands, 10),
    }
    if importlib.util.find_spec("dtcwt"):
        banks["dtcwt"] = ("dtcwt", peers.dtcwt_subbands, 20)
    large = np.tile(images[:4], (1, 8, 8))
    for wavelet, (peer, subbands, target) in banks.items():
        for label, X, wanted in [("400 of 128²", images, target), ("4 of 1024²", large, 2)]:
            yield (
                f"{wavelet} features, {label}",
                f"{peer} + NumPy",
                (
                    lambda w=wavelet, X=X: rs.SubbandCovariances(w).fit_transform(X),
                    lambda f=subbands, X=X: np.array(
                        [peers.neighbour_covariances(f(x)) for x in X]
                    ),
                    lambda a, b: close(1e-9)(np.abs(a), np.abs(b)),
                    wanted,
                ),
            )


def density_cases():
    centres = [np.eye(2), np.array([[4, 1.5], [1.5, 2]]), np.diag([0.2, 3])]
    X = np.vstack([stats.RiemannianGaussian(c, 0.3).rvs(667, k) for k, c in enumerate(centres)])[
        :2000
    ]
    truth = np.arange(2000) // 667
    for mixture in (rs.RiemannianGaussianMixture, rs.WishartMixture):
        yield (
            f"{mixture.__name__} fit, 2,000 of 2 × 2, K = 3",
            "pyRiemann's GaussianMixture",
            (
                lambda mixture=mixture: mixture(3, random_state=0).fit(X),
                lambda: clustering.GaussianMixture(3, random_state=0).fit(X),
                lambda a, b: (
                    adjusted_rand_score(truth, a.predict(X))
                    >= adjusted_rand_score(truth, b.predict(X)) - 0.02
                ),
                100,
            ),
        )
    for m in (2, 8):
        identity = np.eye(m)
        # pyRiemann rescales σ, so only the centres can agree.
        yield (
            f"1,000 Gaussian draws, m = {m}",
            "pyRiemann's sampler",
            (
                lambda mean=identity: stats.RiemannianGaussian(mean, 0.5).rvs(1000, 0),
                lambda mean=identity: sample_gaussian(1000, mean, 0.5, random_state=0),
                lambda a, b: close(0.1)(geometry.mean(a), geometry.mean(b)),
                100,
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
        (lambda: stats.RiemannianGaussian.fit(W).mean, lambda: mean_riemann(W), close(1e-7), 2),
    )


def signal_cases():
    trials = np.random.default_rng(0).standard_t(5, (200, 22, 500))

    def shapes(X):
        return X / np.trace(X, axis1=1, axis2=2)[:, None, None]

    for name, peer, options in [
        ("scm", "scm", {"assume_centered": True}),
        ("tyler", "tyl", {"assume_centered": True, "tol": 1e-8, "n_iter_max": 500}),
        ("huber", "hub", {"assume_centered": True, "tol": 1e-8, "n_iter_max": 500}),
    ]:
        # pyRiemann's Huber estimator has another cut-off, so only rough agreement is due.
        yield (
            f"{name} covariances, 200 of 22 × 500",
            "pyRiemann's Covariances",
            (
                lambda name=name, X=trials: rs.SignalCovariances(name).fit_transform(X),
                partial(estimation.Covariances(peer, **options).fit_transform, trials),
                lambda a, b, name=name: close(0.2 if name == "huber" else 1e-6)(
                    shapes(a), shapes(b)
                ),
                2,
            ),
        )
    X = inputs.covariances(2000, 22)[0]
    yield (
        "Regularizer with shrinkage, 2,000 of 22 × 22",
        "pyRiemann's Shrinkage",
        (
            lambda: rs.Regularizer(0.1).fit_transform(X),
            lambda: estimation.Shrinkage(0.1).fit_transform(X),
            close(0.05),
            1,
        ),
    )


def scene_cases(folder):
    scene, labels = inputs.radar_scene(folder)
    train, known = inputs.training_pixels(labels), labels > 0
    model = make_pipeline(rs.Regularizer(), rs.MixtureClassifier(random_state=0))
    model.fit(scene[train], labels[train])
    pixels = model[0].transform(scene.reshape(-1, 3, 3))  # pyRiemann needs them definite.
    mdm = classification.MDM().fit(model[0].transform(scene[train]), labels[train])
    count = sum(mixture.n_components_ for mixture in model[1].mixtures_)
    yield (
        f"predict_map, radar scene, {count} components",
        "pyRiemann's MDM, 5 centroids",
        (
            lambda: rs.predict_map(model, scene, verbose=False),
            lambda: mdm.predict(pixels).reshape(labels.shape),
            lambda a, b: (a == labels)[known].mean() > (b == labels)[known].mean(),
            3,
        ),
    )


def work_rows(cases):
    for name, peer, case in cases:
        ours, theirs, ratio = compare(name, *case)
        peak = peak_megabytes(case[0])
        yield name, peer, f"{1e3 * ours:.3g}", f"{1e3 * theirs:,.1f}", ratio, f"{peak:.1f}"


def peerless_rows(radar):
    """Time the calls that no other library offers."""
    bags = inputs.covariances(64_000, 3, hermitian=True)[0].reshape(1000, 64, 3, 3)
    encoder, sigmas = rs.FisherVectors(random_state=0).fit(bags[:50]), np.linspace(0.01, 3, 1000)
    textures = rs.datasets.load_textures()
    calls = {
        "`log_normalizer`, 1,000 values at m = 22": partial(stats.log_normalizer, sigmas, 22),
        "`FisherVectors.transform`, 1,000 bags of 64": partial(encoder.transform, bags),
        "`load_textures`, 507 patches": rs.datasets.load_textures,
        "`disjoint_splits` of those": partial(rs.datasets.disjoint_splits, textures),
        "`add_luminosity_gradient` to those": partial(
            rs.datasets.add_luminosity_gradient, textures.images
        ),
    }
    if radar:
        calls["`read_polsarpro`, radar scene"] = partial(rs.datasets.read_polsarpro, f"{radar}/T3")
    for name, call in calls.items():
        yield name, f"{1e3 * best_times(call)[0]:.3g}", f"{peak_megabytes(call):.1f}"


def main():
    parts = ["main", "other", "features", "densities", "signals", "peerless"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts)
    parser.add_argument("--only", default="", help="matrix rows whose name has this in it")
    parser.add_argument("--radar", help="a folder with T3/ and labels.png")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Both sides of k-means stop early on purpose.
    threadpool_limits(1)
    for part, sizes in [("main", MAIN_SIZES), ("other", OTHER_SIZES)]:
        if part in options.parts:
            matrix_table(f"Speed-up over pyRiemann, {part} sizes", sizes, options.only)
    makers = {"features": feature_cases, "densities": density_cases, "signals": signal_cases}
    groups = [make() for part, make in makers.items() if part in options.parts]
    groups += [scene_cases(options.radar)] if options.radar else []
    header = ["Work", "Peer", "Ours, ms", "Peer, ms", "Speed-up", "Our peak MB"]
    if groups:
        print_table("Other work", header, work_rows(case for group in groups for case in group))
    if "peerless" in options.parts:
        print_table("Without a peer", ["Work", "ms", "Peak MB"], peerless_rows(options.radar))


if __name__ == "__main__":
    main()
