"""Time the texture classifiers beside their peers, and score them on real sets."""

import argparse
import importlib.util
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import pairwise_distances, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn._checks.images import to_grey
from riemann_sklearn.textures._comparison import _take, half_splits, pipelines

from . import peers
from .timing import best_times, print_table, timed

NETWORK, PATTERNS = "facebook/dinov2-small", "Local binary patterns + LDA"
#: By an image's bytes, its features in the network.
MAPS = {}


class RememberedNetwork(rs.NetworkCovariances):
    """Passes each image through the network once, however many folds it is in."""

    def _features(self, network, images, rows):
        new = [row for row in rows if hash(images[row].tobytes()) not in MAPS]
        for row, features in super()._features(network, images, new):
            MAPS[hash(images[row].tobytes())] = features
        return [(row, MAPS[hash(images[row].tobytes())]) for row in rows]


def discriminant():
    return LinearDiscriminantAnalysis("lsqr", "auto")


def patterns(images):
    return peers.binary_patterns(to_grey(image) if image.ndim == 3 else image for image in images)


def mean_accuracy(model, X, y, splits):
    fits = (clone(model).fit(_take(X, train), y[train]) for train, _ in splits)
    pairs = zip(fits, splits, strict=True)
    return 100 * np.mean([fit.score(_take(X, test), y[test]) for fit, (_, test) in pairs])


def unknown_aucs(X, histograms, y, trials):
    """Return our AUC, and the nearest histogram's. Classes not trained on are unknown."""
    aucs = []
    for train, test in trials:
        ours = rs.make_texture_classifier().fit(_take(X, train), y[train])
        theirs = pairwise_distances(histograms[test], histograms[train], "l1").min(axis=1)
        scores = ours.score_samples(_take(X, test)), -theirs
        aucs.append([roc_auc_score(np.isin(y[test], y[train]), each) for each in scores])
    return 100 * np.mean(aucs, axis=0)


def wavelet_rows(name, textures, protocols, unknown=None):
    X, y, histograms = textures.images, textures.target, patterns(textures.images)
    for protocol, splits in protocols.items():
        ours = mean_accuracy(rs.make_texture_classifier(), X, y, splits)
        theirs = mean_accuracy(discriminant(), histograms, y, splits)
        yield name, f"{protocol}; accuracy", ours, PATTERNS, theirs
    for protocol, trials in (unknown or {}).items():
        ours, theirs = unknown_aucs(X, histograms, y, trials)
        yield name, f"{protocol}; AUC", ours, "Nearest local binary patterns", theirs


def network_rows(name, textures, protocols):
    X, y, model = textures.images, textures.target, rs.make_texture_classifier(network=NETWORK)
    model.set_params(networkcovariances=RememberedNetwork(NETWORK))
    for protocol, splits in protocols.items():
        ours = mean_accuracy(model, X, y, splits)
        means = np.array([MAPS[hash(image.tobytes())][-1].mean(axis=0) for image in X])
        theirs = mean_accuracy(RidgeClassifierCV(np.logspace(-2, 4, 13)), means, y, splits)
        yield (
            name,
            f"{protocol}, with DINOv2-small; accuracy",
            ours,
            "Its mean token + ridge",
            theirs,
        )


def accuracy(data: Path) -> Iterator[tuple[str, str, float, str, float]]:
    """Yield a row for each set and protocol. Those with a network need the networks extra."""
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    vistex = rs.datasets.load_textures(data / "vistex", stride=64, pattern="(.*)")
    splits = rs.datasets.disjoint_splits(vistex)
    halves = [
        (train[vistex.target[train] % 2 == k], test) for train, test in splits for k in (0, 1)
    ]
    unknown = {"Half of the classes unknown": halves}
    yield from wavelet_rows("VisTex", vistex, {"The other half of each image": splits}, unknown)

    steel = rs.datasets.load_textures(data / "steel", None)
    is_early = np.array([int(Path(name).stem.rsplit("_")[-1]) <= 150 for name in steel.filenames])
    splits = [(np.flatnonzero(side), np.flatnonzero(~side)) for side in (is_early, ~is_early)]
    yield from wavelet_rows("NEU steel", steel, {"The other half of the images": splits})

    materials = rs.datasets.load_textures(data / "materials", None, color=True)
    masks = [materials.specimens == name for name in np.unique(materials.specimens)]
    three = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
    protocols = {
        "New specimens, after one": [split[::-1] for split in three],
        "New specimens, after three": three,
    }
    trials = [
        (train[materials.target[train] != k], test) for k, (train, test) in enumerate(three * 2)
    ]
    unknown = {"One material unknown, among new specimens": trials[: len(materials.target_names)]}
    yield from wavelet_rows("KTH-TIPS2-b", materials, protocols, unknown)
    if importlib.util.find_spec("transformers"):
        yield from network_rows("KTH-TIPS2-b", materials, protocols)


def speed_rows(textures, color):
    models = {
        "`make_texture_classifier()`": rs.make_texture_classifier(),
        "The papers' DT-CWT + Gaussian mixtures": pipelines()["DT-CWT + Gaussian mixtures"],
    }
    if not color:
        models[PATTERNS] = make_pipeline(FunctionTransformer(patterns), discriminant())
    train, test = rs.datasets.disjoint_splits(textures)[0]
    X, y, new = textures.images[train], textures.target[train], textures.images[test[::8]]
    for model in models.values():
        model.fit(X[::20], y[::20])  # This keeps compilation out of the time.
    fits = [timed(partial(model.fit, X, y))[1] for model in models.values()]
    predictions = best_times(*(partial(model.predict, new) for model in models.values()))
    for name, fit, predict in zip(models, fits, predictions, strict=True):
        yield [name, f"{1e3 * predict / len(new):.2f}", f"{fit:.1f}"]


def against_the_network(textures, name):
    """Time predictions beside the bare network, on the same batches of the size that it takes."""
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    X, y = textures.images[:16], np.arange(16) % 2
    model, bare = (
        rs.make_texture_classifier(network=name).fit(X, y),
        AutoModel.from_pretrained(name),
    )
    batches = torch.rand(2, 8, 3, 224, 224)
    with torch.inference_mode():
        times = best_times(lambda: model.predict(X), lambda: list(map(bare, batches)), seconds=12)
    ours, theirs = 1e3 * np.array(times) / len(X)
    print(f"Per image, predict takes {ours:.0f} ms, and {name} alone {theirs:.0f} ms.")


def against_dtcwt(textures):
    images, target = textures.images, textures.target
    ((train, test),) = half_splits(target, 1)

    def whole_job():
        X = rs.SubbandCovariances("dtcwt").fit_transform(images)
        return rs.MixtureClassifier(random_state=0).fit(X[train], target[train]).predict(X[test])

    whole_job()
    ours, theirs = (
        timed(whole_job)[1],
        timed(lambda: [len(peers.dtcwt_subbands(x)) for x in images])[1],
    )
    print(
        f"Features, BIC fit and prediction: {ours:.2f} s. dtcwt's transforms alone: {theirs:.2f} s."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a texture folder, such as the 40 VisTex images")
    parser.add_argument("--network", help="only time the recipe against this network alone")
    parser.add_argument(
        "--dtcwt", action="store_true", help="only time the papers' job against dtcwt"
    )
    options = parser.parse_args()
    if options.dtcwt and not importlib.util.find_spec("dtcwt"):
        parser.error("--dtcwt needs the dtcwt extra")
    threadpool_limits(1)
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    load = partial(rs.datasets.load_textures, options.folder)
    if options.network:
        against_the_network(load(stride=128, color=True), options.network)
    elif options.dtcwt:
        against_dtcwt(load())
    else:
        for title, color in ("Grey", False), ("Colour", True):
            rows = speed_rows(load(color=color), color)
            print_table(title, ["Pipeline", "ms per patch", "Fit, s"], rows)


if __name__ == "__main__":
    main()
