"""Reproduce Hajri's Tables 1 and 2, and Ilea's Figures 2a, 2b and 3."""

import argparse
import itertools
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from joblib import Parallel, delayed

import riemann_sklearn as rs
from riemann_sklearn.geometry import huber_centroid, log_map
from riemann_sklearn.stats import RiemannianGaussian
from riemann_sklearn.textures._comparison import evaluate, half_splits

from .timing import print_table

FAMILIES = {"Gaussian": rs.RiemannianGaussianMixture, "Wishart": rs.WishartMixture}

# Published κ: (family, K) -> on real matrices, on Hermitian ones.
TABLE_1 = {
    ("Gaussian", 1): ("78.24 ± 0.36", "80.62 ± 0.46"),
    ("Gaussian", 3): ("90.24 ± 0.40", "92.24 ± 0.32"),
    ("Gaussian", "bic"): ("91.91 ± 0.45", "94.29 ± 0.30"),
    ("Wishart", 1): ("81.93 ± 0.51", "82.15 ± 0.50"),
    ("Wishart", 3): ("86.07 ± 0.61", "87.27 ± 0.71"),
    ("Wishart", "bic"): ("86.14 ± 0.44", "87.64 ± 1.06"),
}
# Wavelet -> Gaussian, Wishart.
TABLE_2 = {
    "gabor": ("94.29 ± 0.30", "87.64 ± 1.06"),
    "cwt": ("98.03 ± 0.25", "97.61 ± 0.26"),
    "dtcwt": ("98.79 ± 0.17", "98.32 ± 0.30"),
}

CENTROIDS = {
    "mean": (np.inf, "huber"),
    "median": (0, "huber"),
    "T = 0.1": (0.1, "huber"),
    "T = 0.25": (0.25, "huber"),
    "T = 0.5": (0.5, "huber"),
    "auto": ("auto", "huber"),
    "Tukey, auto": ("auto", "tukey"),
}
OUTLIER_PERCENTS = range(0, 41, 5)
OUTLIER_COUNTS = range(0, 61, 10)


def hajri(textures):
    target = textures.target
    protocols = half_splits(target, 10), rs.datasets.disjoint_splits(textures)
    features = {
        (wavelet, modulus): rs.SubbandCovariances(wavelet, modulus=modulus).fit_transform(
            textures.images
        )
        for wavelet, modulus in [("gabor", True), *((wavelet, False) for wavelet in TABLE_2)]
    }

    def cells(X, mixture):
        model = rs.MixtureClassifier(mixture, rule="closest", random_state=0)
        kappas = (evaluate(model, X, target, splits).kappa for splits in protocols)
        return [f"{kappa.mean():.2f} ± {kappa.std(ddof=1):.2f}" for kappa in kappas]

    def table(title, header, rows):
        found = Parallel(-1)(delayed(cells)(*work) for _, work in rows)
        lines = [[*labels, *ours] for (labels, _), ours in zip(rows, found, strict=True)]
        print_table(title, [*header, "Published", "Ours", "Ours, disjoint"], lines)

    rows = [
        ([family, k, field, value], (features["gabor", field == "real"], FAMILIES[family](k)))
        for (family, k), values in TABLE_1.items()
        for field, value in zip(["real", "Hermitian"], values, strict=True)
    ]
    table("Hajri's Table 1", ["Model", "K", "Matrices"], rows)
    rows = [
        ([wavelet, family, value], (features[wavelet, False], FAMILIES[family]("bic")))
        for wavelet, values in TABLE_2.items()
        for family, value in zip(FAMILIES, values, strict=True)
    ]
    table("Hajri's Table 2", ["Wavelet", "Model"], rows)


def simulation(percent, n_repetitions=100, n=1000):
    """Return each centroid's RMSE, and the squared norm of its bias."""
    centre, count = np.array([[1, 0.7], [0.7, 1]]), n * percent // 100
    # The repetitions are bands, each of which gets its own centroid.
    X = RiemannianGaussian([centre] * n_repetitions, 0.1).rvs(n, percent)
    X[:count] = RiemannianGaussian([[[10, 1], [1, 10]]] * n_repetitions, 0.1).rvs(n, 99)[:count]
    estimates = [huber_centroid(X, *options) for options in CENTROIDS.values()]
    errors = np.linalg.solve(centre, log_map(estimates, centre))
    bias = errors.mean(axis=1)
    return np.sqrt(np.einsum("crij,crji->c", errors, errors) / n_repetitions), np.einsum(
        "cij,cji->c", bias, bias
    )


def outlier_accuracies(clean, lit, target, splits, count):
    """Return each centroid's accuracy (2, centroids) on the clean test patches, and on all."""
    rng, scores = np.random.default_rng(count), []
    for train, test in splits:
        is_outlier = np.zeros(len(target), bool)
        for label in np.unique(target):
            is_outlier[rng.choice(np.flatnonzero(target == label), count, replace=False)] = True
        X = np.where(is_outlier[:, None, None, None], lit, clean)
        models = (rs.HuberCentroidClassifier(*options) for options in CENTROIDS.values())
        hits = np.array(
            [m.fit(X[train], target[train]).predict(X[test]) == target[test] for m in models]
        )
        scores.append([hits[:, ~is_outlier[test]].mean(axis=1), hits.mean(axis=1)])
    return 100 * np.mean(scores, axis=0)


def figure(path, x, x_label, panels, digits, **style):
    """Print each panel's numbers (x, centroids), and draw them side by side."""
    fig, axes = plt.subplots(1, len(panels), figsize=(4.2 * len(panels), 3.6), layout="constrained")
    for ax, (title, values) in zip(axes, panels.items(), strict=True):
        rows = [[at, *(f"{v:{digits}}" for v in row)] for at, row in zip(x, values, strict=True)]
        print_table(title, [x_label, *CENTROIDS], rows)
        for name, column, marker in zip(CENTROIDS, values.T, itertools.cycle("os^vDxP")):
            ax.plot(x, column, marker=marker, markersize=4, label=name)
        ax.set(title=title, xlabel=x_label, **style)
    fig.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False
    )
    fig.savefig(path, dpi=90)


def ilea(textures, output):
    results = np.array([simulation(percent) for percent in OUTLIER_PERCENTS])
    panels = {
        "Figure 2a: RMSE": results[:, 0],
        "Figure 2b: squared norm of the bias": results[:, 1],
    }
    figure(output / "ilea-2.png", OUTLIER_PERCENTS, "outliers, %", panels, ".3g", yscale="log")

    transformer, target = rs.SubbandCovariances("db4"), textures.target
    clean = transformer.fit_transform(textures.images)
    lit = transformer.transform(rs.datasets.add_luminosity_gradient(textures.images))
    papers, disjoint = (
        np.array(
            Parallel(-1)(
                delayed(outlier_accuracies)(clean, lit, target, splits, n) for n in OUTLIER_COUNTS
            )
        )
        for splits in (half_splits(target, 100), 5 * rs.datasets.disjoint_splits(textures))
    )
    panels = {
        "Figure 3: clean test patches": papers[:, 0],
        "Figure 3: all test patches": papers[:, 1],
        "Disjoint: clean test patches": disjoint[:, 0],
    }
    figure(
        output / "ilea-3.png",
        OUTLIER_COUNTS,
        "outliers per class",
        panels,
        ".1f",
        ylabel="accuracy, %",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the 40 VisTex images")
    parser.add_argument("--output", type=Path, default=Path("build/figures"), help="for the plots")
    options, start = parser.parse_args(), time.perf_counter()
    options.output.mkdir(parents=True, exist_ok=True)
    textures = rs.datasets.load_textures(options.folder, pattern="(.*)")
    hajri(textures)
    ilea(textures, options.output)
    print(f"\nDone in {(time.perf_counter() - start) / 60:.1f} minutes. Plots: {options.output}.")


if __name__ == "__main__":
    main()
