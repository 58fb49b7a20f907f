"""Maps of real scenes and micrographs: accuracy and time, beside a random forest."""

import argparse
import functools
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score, jaccard_score

import riemann_sklearn as rs

from . import inputs, simulated
from .timing import print_table

MEASURES = {
    "accuracy": accuracy_score,
    "class average": balanced_accuracy_score,
    "mean IoU": lambda truth, found: jaccard_score(truth, found, average="macro"),
}


#: Dubai's buildings, land, roads, vegetation and water.
DUBAI_COLOURS = (60, 16, 152), (132, 41, 246), (110, 193, 228), (254, 221, 58), (226, 169, 41)


def window_statistics(scene, widths=(3, 7, 15)):
    """Return the bands, with their means and deviations over windows of these widths."""
    bands = np.asarray(scene)
    if bands.ndim == 4:  # Powers in decibels, and the coherences between the channels.
        powers, (i, j) = np.einsum("...ii->...i", bands).real.clip(1e-9), np.triu_indices(3, 1)
        coherences = bands[..., i, j] / np.sqrt(powers[..., i] * powers[..., j])
        bands = np.dstack([10 * np.log10(powers), coherences.real, coherences.imag])
    features = [bands := interpolated(bands.astype(np.float32))]
    for width in widths:
        means, squares = (ndimage.uniform_filter(b, (width, width, 1)) for b in (bands, bands**2))
        features += [means, np.sqrt((squares - means**2).clip(0))]
    return np.dstack(features)


def interpolated(series):
    """Fill the gaps of each pixel's series in place, linearly, or else with the bands' means."""
    series[np.isnan(series).all(axis=-1)] = np.nanmean(series, axis=(0, 1))
    dates = np.arange(series.shape[-1])
    for place in map(tuple, np.argwhere(np.isnan(series).any(axis=-1))):
        known = ~np.isnan(series[place])
        series[place] = np.interp(dates, dates[known], series[place][known])
    return series


def multiscale(image):
    return multiscale_basic_features(image, sigma_min=1, sigma_max=16)


def forest(describe, scenes, labels, tests):
    """Map with 100 trees, on at most 12,000 pixels as ours. No scene is described twice."""
    features = {id(scene): scene for scene in [*scenes, *tests]}
    features = {key: describe(scene) for key, scene in features.items()}
    X = np.vstack([features[id(s)][known > 0] for s, known in zip(scenes, labels, strict=True)])
    y = np.hstack([known[known > 0] for known in labels])
    rows = np.random.default_rng(0).permutation(len(y))[:12_000]
    model = RandomForestClassifier(100, random_state=0).fit(X[rows], y[rows])
    return [model.predict(features[id(test)].reshape(-1, X.shape[1])) for test in tests]


def compare(describe, trials):
    """Return ours and the forest's (truth, map) on each trial's test pixels, and their times.

    A trial is the training scenes, their labels, the test scenes and theirs; 0 is unlabelled.
    """
    ours = rs.SceneClassifier(random_state=0, unlabelled=0)
    methods = (
        lambda scenes, labels, tests: clone(ours).fit(scenes, labels).predict(tests),
        lambda scenes, labels, tests: forest(describe, scenes, labels, tests),
    )
    pairs, times = ([], []), ([], [])
    for *given, truths in trials:
        truth = np.hstack([one.ravel() for one in truths])
        for method, own_pairs, own_times in zip(methods, pairs, times, strict=True):
            start = time.process_time()
            maps = method(*given)
            own_times.append(time.process_time() - start)
            found = np.hstack([np.ravel(one) for one in maps])
            own_pairs.append((truth[truth > 0], found[truth > 0]))
    return pairs, [min(own) for own in times]


def blocks(scene, labels, count, size=64, margin=8):
    """Yield two draws of `count` labels a class from each colour of a chessboard."""
    for seed, (train, test) in enumerate(2 * rs.datasets.block_splits(labels, size, margin)):
        yield [scene], [simulated.draw_labels(train, count, seed)], [scene], [test]


def random_share(scene, labels, share):
    """Yield two draws of a share of all labelled pixels, as the literature takes them."""
    for seed in range(2):
        train = np.zeros_like(labels)
        drawn = inputs.training_pixels(labels, int(share * np.count_nonzero(labels)), seed)
        train[drawn] = labels[drawn]
        yield [scene], [train], [scene], [labels - train]


def polygons(scene, labels):
    """Yield eight draws that train on half of each class's polygons, and test on the others."""
    for seed in range(8):
        rng, train = np.random.default_rng(seed), np.zeros(labels.shape, bool)
        for label in range(1, labels.max() + 1):
            numbers, count = ndimage.label(labels == label, np.ones((3, 3)))
            train |= np.isin(numbers, 1 + rng.permutation(count)[: (count + seed % 2) // 2])
        yield [scene], [labels * train], [scene], [labels * ~train]


def micrographs(folder):
    """Yield two draws of 300 pixels a class from each training image."""

    def read(part):
        paths = sorted(Path(folder, part).glob("*-labels.png"))
        images = [np.asarray(Image.open(p.with_name(p.name.replace("-labels", "")))) for p in paths]
        return images, [np.asarray(Image.open(path)) for path in paths]

    (images, labels), tests = read("train"), read("test")
    for seed in range(2):
        yield images, [simulated.draw_labels(known, 300, seed) for known in labels], *tests


def mosaics(images, count):
    """Train on the left halves of six images, and test on a Voronoi mosaic of the right ones."""
    for rng in map(np.random.default_rng, range(count)):
        chosen = [images[i] for i in rng.choice(len(images), 6, replace=False)]
        height, half = len(chosen[0]), chosen[0].shape[1] // 2
        middles = np.indices((3, 2)).reshape(2, -1).T + rng.uniform(0.25, 0.75, (6, 2))
        rows, columns = np.indices((height, half))
        places = middles * (height / 3, half / 2)
        truth = np.argmin([np.hypot(rows - y, columns - x) for y, x in places], axis=0)
        labels = [np.full((height, half), k + 1) for k in range(6)]
        test = np.choose(truth, [image[:, half:] for image in chosen])
        yield [image[:, :half] for image in chosen], labels, [test], [truth + 1]


def dubai(folder):
    """Yield each tile, with three chips to train on and four to test."""

    def read(tile, numbers):
        names = [f"image_part_{number:03}" for number in numbers]
        images = [np.asarray(Image.open(tile / f"images/{name}.jpg")) for name in names]
        masks = [Image.open(tile / f"masks/{name}.png").convert("RGB") for name in names]
        matches = [(np.asarray(mask)[:, :, None] == DUBAI_COLOURS).all(axis=-1) for mask in masks]
        return images, [(match @ np.arange(1, 6)).astype(np.uint8) for match in matches]

    for tile in sorted(folder.glob("Tile*")):
        yield *read(tile, (1, 5, 9)), *read(tile, (2, 4, 6, 8))


def north_carolina(folder):
    """Return the trials with dense labels in blocks, and the one with random points."""
    scene = rs.datasets.open_scene(sorted(folder.glob("lsat7*.tif"))).load()
    bands = scene.values

    def read(name, field=None):
        labels = rs.datasets.open_labels(folder / name, scene, field)
        is_known = (labels.values != labels.attrs["_FillValue"]) & np.isfinite(bands).any(axis=-1)
        return (labels.values * is_known).astype(np.uint8)

    truth, points = read("strata.tif"), read("landsat96_points.shp", "id")
    dense = [([bands], [train], [bands], [test]) for train, test in rs.datasets.block_splits(truth)]
    return dense, [([bands], [points], [bands], [truth * (points == 0)])]


def protocols(data):
    """Yield each data set's name, protocol, measures, the forest's features, and the trials."""
    both = "accuracy", "class average"
    radar = inputs.radar_scene(data / "polsar-san-francisco")
    for count in 10, 100:
        protocol = f"blocks, {count} labels a class"
        yield "San Francisco", protocol, both[:1], window_statistics, blocks(*radar, count)
    yield "San Francisco", "a random 1%", both[:1], window_statistics, random_share(*radar, 0.01)

    def flood(name):
        return rs.datasets.open_scene(data / f"scenes/flood/Spain_7370579_{name}Hand.tif").load()

    water = np.asarray(flood("Label")).squeeze().astype(int) + 1
    for sensor, count in (1, 10), (1, 100), (2, 100):
        name, trials = f"Flood, Sentinel-{sensor}", blocks(flood(f"S{sensor}"), water, count)
        yield name, f"blocks, {count} labels a class", both[:1], window_statistics, trials

    pines, ndvi = (np.load(data / f"scenes/{name}.npz") for name in ("indian-pines", "ndvi-series"))
    small = {
        "Indian Pines": (pines["X"], pines["labels"]),
        "NDVI series with clouds": (np.where(ndvi["clouds"], np.nan, ndvi["X"]), ndvi["labels"]),
    }
    for name, pair in small.items():
        yield name, "blocks, 50 labels a class", both, window_statistics, blocks(*pair, 50, 24, 2)

    landsat = rs.datasets.open_scene(next(data.glob("scenes/landsat/*.gtif"))).load()
    drawn = rs.datasets.open_labels(data / "scenes/landsat/training_data.shp", landsat, "id")
    trials = polygons(landsat, np.asarray(drawn.where(drawn != drawn.attrs["_FillValue"], 0)))
    yield "Landsat 7", "held-out polygons", both[:1], window_statistics, trials

    wide, measures = (
        functools.partial(window_statistics, widths=(3, 7, 15, 31)),
        ["accuracy", "mean IoU"],
    )
    yield "Dubai", "dense labels, other chips", measures, wide, dubai(data / "scenes/dubai")
    dense, points = north_carolina(data / "scenes/north-carolina")
    yield "North Carolina", "dense labels in blocks", measures, wide, dense
    yield "North Carolina", "random points", measures, wide, points

    for name in "sandstone", "membrane", "superalloy":
        trials = micrographs(data / "micrographs" / name)
        yield f"Micrographs, {name}", "other images", ["mean IoU"], multiscale, trials
    images = rs.datasets.load_textures(data / "vistex", None).images
    yield "VisTex mosaics", "other halves", both[:1], multiscale, mosaics(images, 6)


def results(data):
    """Yield the data set, protocol and measure, both scores in percent, and both times."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of absent classes.
        for name, protocol, measures, describe, trials in protocols(Path(data)):
            pairs, times = compare(describe, trials)
            for measure in measures:
                scores = [np.mean([MEASURES[measure](*p) for p in own]) for own in pairs]
                yield name, f"{protocol}; {measure}", *(100 * float(s) for s in scores), *times


def accuracy(data):
    for name, protocol, ours, theirs, *_ in results(data):
        yield name, protocol, ours, "Random forest", theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="holds scenes/, micrographs/, polsar-san-francisco/, vistex/")
    rows = (
        [name, protocol, f"{ours:.1f}", f"{theirs:.1f}", f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}"]
        for name, protocol, ours, theirs, a, b in results(parser.parse_args().data)
    )
    header = ["Data", "Protocol", "Ours, %", "Forest, %", "Ours, s", "Forest, s", "Speed-up"]
    print_table("Fitting and mapping", header, rows)


if __name__ == "__main__":
    main()
