"""`DefectDetector` beside PatchCore: accuracy on real cracks and on painted faults, and speed.

Run ``python -m benchmarks.defects COMMUTATORS VISTEX``. COMMUTATORS holds the folders train, good,
bad and masks, and VISTEX textures of 512 x 512. It needs the networks extra.
"""

import argparse
import functools
import pickle
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import riemann_sklearn as rs

from .faults import KINDS, SIZES, painted_sets
from .patchcore import PatchCore
from .timing import best_times, peak_megabytes, print_table

PEER = "PatchCore on ResNet-18"
MODELS = {
    "No network": rs.DefectDetector,
    "DINOv2-small": functools.partial(rs.DefectDetector, "facebook/dinov2-small"),
    PEER: PatchCore,
}


def read(folder, color=False):
    return [rs.datasets.read_image(path, color) for path in sorted(folder.glob("*.png"))]


def commutators(folder):
    """Return the training, good and bad images, and the masks of the bad ones."""
    *images, masks = (read(folder / name) for name in ("train", "good", "bad", "masks"))
    return *images, [mask > 0 for mask in masks]


def evaluate(model, train, good, bad, masks):
    """Return the AUC by pixel, and the peaks of the good and of the bad images' heat maps."""
    model.fit(train)
    maps = [model.heat_map(image) for image in good + bad]
    truth = [np.zeros(image.shape[:2], bool) for image in good] + masks
    pixels = (np.concatenate([each[::2, ::2].ravel() for each in part]) for part in (truth, maps))
    return 100 * roc_auc_score(*pixels), *np.split([heat.max() for heat in maps], [len(good)])


def image_aucs(good, bad):
    """Return the share of good images that each bad one outscores. Their mean is the AUC."""
    return 100 * (bad[:, None] > good).mean(axis=1)


def accuracy(data):
    """Yield the rows of the accuracy page."""
    images, scores = commutators(data / "commutators"), {}
    for name, make in MODELS.items():
        by_pixel, good, bad = evaluate(make(), *images)
        scores[name] = {"image": image_aucs(good, bad).mean(), "pixel": by_pixel}
    theirs = scores.pop(PEER)
    for name, ours in scores.items():
        for unit in ours:
            yield (
                "Commutators",
                f"{name}; other items; AUC by {unit}",
                ours[unit],
                PEER,
                theirs[unit],
            )


def painted(textures):
    """Yield each model's AUCs by image for each kind and size of fault, and that by pixel."""
    for name, make in MODELS.items():
        results = [evaluate(make(), *images) for images in painted_sets(textures)]
        aucs = np.mean([image_aucs(*peaks) for _, *peaks in results], axis=0)
        aucs = aucs.reshape(len(KINDS), len(SIZES))
        cells = *aucs.mean(axis=1), *aucs.mean(axis=0), np.mean([each[0] for each in results])
        yield name, *(f"{cell:.0f}" for cell in cells)


def verdicts(train, good, bad):
    """Yield how many good and bad images are flagged, also after training on two bad ones."""
    for rate, n_bad in (0.1, 0), (0.05, 0), (0.01, 0), (0.05, 2):
        model = rs.DefectDetector(false_alarm_rate=rate).fit(train + bad[:n_bad])
        counts = (f"{np.sum(model.predict(X) < 0)} of {len(X)}" for X in (good, bad[n_bad:]))
        yield rate, n_bad, *counts


def speeds(train):
    models = [make() for make in MODELS.values()]
    models[0].fit(train[:2])  # This compiles the kernels.
    seconds = []
    for model in models:
        start = time.process_time()
        model.fit(train)
        seconds.append(f"{time.process_time() - start:.1f} s")
    yield (
        f"Fit on {len(train)} images",
        *seconds,
        f"{len(pickle.dumps(models[0])) / 1e6:.1f} stored",
    )
    for image in train[0][:128, :128], train[0], np.tile(train[0], (2, 4)):
        calls = [functools.partial(model.heat_map, image) for model in models]
        times = (f"{1000 * each:.0f} ms" for each in best_times(*calls))
        yield "Image of {} × {}".format(*image.shape), *times, f"{peak_megabytes(calls[0]):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commutators", type=Path)
    parser.add_argument("vistex", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    train, good, bad, _ = commutators(options.commutators)
    header = ["Rate", "Bad among the training images", "Good flagged", "Bad flagged"]
    print_table("Verdicts", header, verdicts(train, good, bad))
    print_table("One core", ["Job", *MODELS, "MB without a network"], speeds(train))
    header = ["Model", *map(str.title, KINDS), *(f"{size} px" for size in SIZES), "By pixel"]
    print_table("AUC of painted faults", header, painted(read(options.vistex, True)[2::4]))


if __name__ == "__main__":
    main()
