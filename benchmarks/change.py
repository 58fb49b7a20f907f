"""`detect_change` beside the usual methods without labels: accuracy, false alarms and speed.

Run ``python -m benchmarks.change FOLDER``, where FOLDER holds NAME-before.png, NAME-after.png and
NAME-truth.png for each radar pair, and the folder taizhou as it is published.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, special
from skimage.filters import threshold_otsu
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import cohen_kappa_score

import riemann_sklearn as rs

from .timing import best_times, peak_megabytes, print_table


def _amplitudes(scene):
    """Return bands (rows, cols, n): the peers take no matrices, so they get their diagonals."""
    if scene.ndim == 2:
        return np.float32(scene[..., None])
    return np.sqrt(np.einsum("yxii->yxi", scene.real))


def log_ratio_and_otsu(before, after):
    first, second = (ndimage.uniform_filter(_amplitudes(d), (5, 5, 1)) + 1 for d in (before, after))
    ratios = np.linalg.norm(np.log(second / first), axis=2)
    return ratios > threshold_otsu(ratios)


def pca_and_k_means(before, after, side=5):
    """Celik's method (2009): two clusters of the log-ratio's windows, in three dimensions."""
    ratios = abs(np.log((_amplitudes(after) + 1) / (_amplitudes(before) + 1)))
    padded = np.pad(ratios, [(side // 2,) * 2] * 2 + [(0, 0)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), axis=(0, 1))
    size = windows[0, 0].size
    pca = PCA(3, random_state=0).fit(windows[::side, ::side].reshape(-1, size))
    labels = KMeans(2, random_state=0).fit_predict(pca.transform(windows.reshape(-1, size)))
    is_second = labels.reshape(ratios.shape[:2]) == 1
    return is_second if ratios[is_second].mean() > ratios.mean() else ~is_second


def ir_mad_and_otsu(before, after):
    """Nielsen's method (2007), until the correlations move by under 0.001, and Otsu's threshold."""
    n_bands = before.shape[-1]
    pixels = np.dstack([before, after]).reshape(-1, 2 * n_bands).astype(float)
    weights, previous = np.ones(len(pixels)), 0
    for _ in range(50):
        centred = pixels - weights @ pixels / weights.sum()
        joint = (centred.T * weights) @ centred / weights.sum()
        blocks = joint[:n_bands, :n_bands], joint[n_bands:, n_bands:]
        first, second = np.linalg.inv(np.linalg.cholesky(blocks))
        left, correlations, right = np.linalg.svd(first @ joint[:n_bands, n_bands:] @ second.T)
        variates = centred @ np.hstack([left.T @ first, -right @ second]).T
        squares = variates**2 @ (0.5 / (1 - correlations))
        if abs(correlations - previous).max() < 1e-3:
            break
        weights, previous = special.chdtrc(n_bands, squares), correlations
    lengths = np.sqrt(squares).reshape(before.shape[:2])
    return lengths > threshold_otsu(lengths)


PEERS = {"Log-ratio and Otsu": log_ratio_and_otsu, "PCA and k-means": pca_and_k_means}
METHODS = {"`detect_change`": rs.detect_change, **PEERS}


def kappas(folder):
    """Yield each pair's name, and every method's κ in percent."""
    for path in sorted(folder.glob("*-truth.png")):
        name = path.name.removesuffix("-truth.png")
        *dates, truth = (
            np.asarray(Image.open(folder / f"{name}-{part}.png").convert("L"))
            for part in ("before", "after", "truth")
        )
        maps = (np.asarray(method(*dates)).ravel() for method in METHODS.values())
        yield name, [100 * cohen_kappa_score(truth.ravel() > 0, found) for found in maps]


def read_taizhou(folder):
    """Return both dates, and which pixels are marked as changed and as unchanged."""
    dates = (rs.datasets.open_scene(folder / f"{year}TM").values for year in (2000, 2003))
    marks = (Image.open(folder / f"{name}.bmp").convert("L") for name in ("change", "unchanged"))
    return *dates, *(np.asarray(mark) > 0 for mark in marks)


def optical_scores(folder):
    """Yield each method's κ on Taizhou, the share that it flags for haze alone, and its time."""
    before, after, changed, unchanged = read_taizhou(folder / "taizhou")
    marked, noise = changed | unchanged, np.random.default_rng(0).normal(size=(2, *before.shape))
    hazy = before + noise[0], 0.8 * before + 10 + noise[1]
    methods = {"`detect_change`": rs.detect_change, "IR-MAD and Otsu": ir_mad_and_otsu}
    times = best_times(*(lambda f=f: f(before, after) for f in methods.values()))
    for (name, method), seconds in zip(methods.items(), times, strict=True):
        kappa = cohen_kappa_score(changed[marked], method(before, after)[marked])
        yield (
            name,
            round(100 * kappa, 1),
            f"{100 * method(*hazy).mean():.2f}",
            round(1000 * seconds),
        )


def accuracy(data):
    """Yield the rows of the accuracy page."""
    for name, (ours, *theirs) in kappas(data / "scenes" / "change"):
        score, peer = max(zip(theirs, PEERS, strict=True))
        yield f"Change, {name.replace('-', ' ').title()}", "No labels; κ", ours, peer, score
    (_, ours, *_), (peer, score, *_) = optical_scores(data / "scenes" / "change")
    yield "Change, Taizhou", "Optical, no labels; κ on the marked pixels", ours, peer, score


def simulate(looks, decibels, m=1, side=500, spread=0.0):
    """Return two dates of fields, of which a tenth changes by `decibels`, and which those are.

    They are 8-bit amplitudes if m is 1. `spread` blurs the speckle, as oversampling does.
    """
    rng, field = np.random.default_rng(0), np.ones((25, 25))
    powers, draws = (np.kron(rng.random((side // 25,) * 2), field) for _ in range(2))
    truth, dates = draws < 0.1, []
    for gain in 1, 10 ** (truth * decibels / 10):
        parts = rng.standard_normal((side, side, m, looks, 2), "f4")
        parts = ndimage.gaussian_filter(parts, spread, axes=(0, 1))
        vectors = (parts / parts.std()).view("c8")[..., 0]
        scales = np.float32(gain * 30 * 100**powers / looks)[..., None, None]
        date = scales * (vectors @ vectors.conj().swapaxes(-1, -2))
        dates.append(date if m > 1 else np.uint8(np.sqrt(date[..., 0, 0].real).clip(0, 255)))
    return *dates, truth


def simulations():
    for name, options in {
        "8-bit, one look": {"looks": 1},
        "8-bit, one look, oversampled": {"looks": 1, "spread": 0.8},
        "8-bit, four looks": {"looks": 4},
        "3 × 3, one look": {"looks": 1, "m": 3},
    }.items():
        same, (*dates, truth) = simulate(decibels=0, **options), simulate(decibels=-6, **options)
        cells = (
            f"{100 * cohen_kappa_score(truth.ravel(), np.ravel(method(*dates))):.0f} / "
            f"{100 * method(*same[:2]).mean():.2f}"
            for method in METHODS.values()
        )
        yield name, *cells


def speeds():
    for name, m, side in (
        ("8-bit", 1, 250),
        ("8-bit", 1, 1000),
        ("8-bit", 1, 3000),
        ("3 × 3", 3, 1000),
    ):
        dates = simulate(1 if m == 1 else 4, -6, m, side)[:2]
        calls = [lambda f=f, d=dates: f(*d) for f in (*METHODS.values(), rs.change_map)]
        times = (f"{1000 * seconds:.0f}" for seconds in best_times(*calls))
        memory = " / ".join(f"{peak_megabytes(calls[k]):.0f}" for k in (0, 2))
        yield f"{name}, {side:,} × {side:,}", *times, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rows = ((name, *np.round(row, 1)) for name, row in kappas(folder))
    print_table("κ, in percent", ["Pair", *METHODS], rows)
    print_table("Taizhou", ["Method", "κ", "Flagged for haze, %", "ms"], optical_scores(folder))
    print_table("κ for 6 dB / flagged without change", ["Simulation", *METHODS], simulations())
    header = ["Scenes", *METHODS, "`change_map`", "MB, ours / PCA and k-means"]
    print_table("Milliseconds", header, speeds())


if __name__ == "__main__":
    main()
