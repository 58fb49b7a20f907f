"""`DefectDetector` beside PatchCore: accuracy, verdicts, speed, and what each mechanism gains.

Run ``python -m benchmarks.defects DATA``, with the folder that docs/accuracy.md describes. It needs
the networks extra.
"""

import argparse
import functools
import pickle
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import riemann_sklearn as rs
from riemann_sklearn.defects import _gallery, _windows, detector

from .faults import KINDS, SIZES, painted_sets
from .patchcore import PatchCore
from .timing import best_times, peak_megabytes, print_table, timed

PEER = "PatchCore on ResNet-18"
MODELS = {
    "No network": rs.DefectDetector,
    "DINOv2-small": functools.partial(rs.DefectDetector, "facebook/dinov2-small"),
    PEER: PatchCore,
}
SETS = {"Commutators": "commutators", "Solar cells": "solar-cells"}
#: A solar cell without its margin.
REGION = np.pad(np.ones((252, 252), bool), 24)


def without_coarse_filters(arrays, count):
    return _gallery.draw_windows(arrays, count)[:, :-5, :-5]


#: The module, the name and the value that take each mechanism out.
ABLATIONS = {
    "The local spread": (_gallery, "_NEIGHBOURS", None),
    "The whitening": (_gallery, "_SHRINKAGE", 1e3),
    "The pooling": (_gallery, "_POOLING", 0),
    "The division by the median": (_gallery, "_MEDIAN_POWER", 0),
    "The search for outliers": (_gallery, "_OUTLYING", 1e9),
    "The shortened search": (_gallery, "_LEADING", None),
    "The coarse filters": (detector, "draw_windows", without_coarse_filters),
    "The ridge": (_windows, "_RIDGE", 0),
    "The local lighting": (_windows, "_LIGHTING", 100),
    "The floor of the lighting": (_windows, "_DARK", 1e-3),
}


def read(folder, color=False):
    return [rs.datasets.read_image(path, color) for path in sorted(folder.glob("*.png"))]


def real_set(data, name):
    """Return the training, good and bad images, and any masks of the bad ones."""
    *images, masks = (read(data / SETS[name] / part) for part in ("train", "good", "bad", "masks"))
    return *images, [mask > 0 for mask in masks]


def painted_vistex(data):
    return list(painted_sets(read(data / "vistex", True)[2::4]))


def evaluate(model, train, good, bad, masks):
    """Return the AUC by pixel, if there are masks, and the peaks of the good and the bad images."""
    model.fit(train)
    maps = [model.heat_map(image) for image in good + bad]
    truth = [np.zeros(image.shape[:2], bool) for image in good] + masks
    pixels = (np.concatenate([each[::2, ::2].ravel() for each in part]) for part in (truth, maps))
    by_pixel = 100 * roc_auc_score(*pixels) if masks else None
    return by_pixel, *np.split([heat.max() for heat in maps], [len(good)])


def image_aucs(good, bad):
    """Return the share of good images that each bad one outscores. Their mean is the AUC."""
    return 100 * (bad[:, None] > good).mean(axis=1)


def image_auc(model, images):
    return image_aucs(*evaluate(model, *images[:3], masks=[])[1:]).mean()


def accuracy(data):
    """Yield the rows of the accuracy page."""
    for title in SETS:
        images, scores = real_set(data, title), {}
        for name, make in MODELS.items():
            by_pixel, good, bad = evaluate(make(), *images)
            scores[name] = {"image": image_aucs(good, bad).mean(), "pixel": by_pixel}
        theirs = scores.pop(PEER)
        for name, ours in scores.items():
            for unit in filter(ours.get, ours):
                yield title, f"{name}; other items; AUC by {unit}", ours[unit], PEER, theirs[unit]
    images = real_set(data, "Solar cells")
    crops = [[image[24:-24, 24:-24] for image in part] for part in images]
    ours, theirs = (
        image_auc(rs.DefectDetector(region=REGION), images),
        image_auc(PatchCore(), crops),
    )
    yield (
        "Solar cells",
        "No network; without a margin of 24 pixels; AUC by image",
        ours,
        PEER,
        theirs,
    )


def painted(data):
    """Yield each model's AUCs by image for each kind and size of fault, and that by pixel."""
    sets = painted_vistex(data)
    for name, make in MODELS.items():
        results = [evaluate(make(), *images) for images in sets]
        aucs = np.mean([image_aucs(*peaks) for _, *peaks in results], axis=0)
        aucs = aucs.reshape(len(KINDS), len(SIZES))
        cells = *aucs.mean(axis=1), *aucs.mean(axis=0), np.mean([each[0] for each in results])
        yield name, *(f"{cell:.0f}" for cell in cells)


def verdicts(data, n_draws=10):
    """Yield the percentages flagged, after learning from random draws of all the good images."""
    for title in SETS:
        train, good, bad, _ = real_set(data, title)
        good, rng = np.array(train + good), np.random.default_rng(0)
        for n_good, n_bad, rate in [
            (10, 0, 0.05),
            (20, 0, 0.05),
            (40, 0, 0.05),
            (40, 0, 0.01),
            (17, 3, 0.05),
        ]:
            shares = []
            for _ in range(n_draws):
                sound, defective = rng.permutation(good), rng.permutation(bad)
                model = rs.DefectDetector(false_alarm_rate=rate)
                model.fit(rng.permutation([*sound[:n_good], *defective[:n_bad]]))
                tests = sound[n_good:][:40], defective[n_bad:][:15]
                shares.append([100 * np.mean(model.predict(images) < 0) for images in tests])
            yield title, n_good, n_bad, f"{100 * rate:.0f}", *np.mean(shares, axis=0).round(1)


def ablations(data):
    """Yield the AUCs by image of the whole detector, and without each mechanism."""
    real, sets = [real_set(data, title) for title in SETS], painted_vistex(data)

    def row():
        aucs = [image_auc(rs.DefectDetector(), images) for images in real + sets]
        return np.round([*aucs[: len(real)], np.mean(aucs[len(real) :])], 1)

    yield "Nothing", *row()
    for name, change in ABLATIONS.items():
        with mock.patch.object(*change):
            yield name, *row()


def speeds(data):
    torch.set_num_threads(1)
    train, models = real_set(data, "Commutators")[0], [make() for make in MODELS.values()]
    models[0].fit(train[:2])  # This compiles the kernels.
    seconds = [timed(functools.partial(model.fit, train), time.process_time)[1] for model in models]
    stored = f"{len(pickle.dumps(models[0])) / 1e6:.1f} stored"
    yield f"Fit on {len(train)} images", *(f"{each:.1f} s" for each in seconds), stored
    for image in train[0][:128, :128], train[0], np.tile(train[0], (2, 4)):
        calls = [functools.partial(model.heat_map, image) for model in models]
        times = (f"{1000 * each:.0f} ms" for each in best_times(*calls, clock=time.process_time))
        yield "Image of {} × {}".format(*image.shape), *times, f"{peak_megabytes(calls[0]):.0f}"


TABLES = {
    "verdicts": (verdicts, ["Data", "Good", "Bad", "Rate", "Good flagged", "Bad flagged"]),
    "speed": (speeds, ["Job", *MODELS, "MB without a network"]),
    "painted": (
        painted,
        ["Model", *map(str.title, KINDS), *(f"{n} px" for n in SIZES), "By pixel"],
    ),
    "ablations": (ablations, ["Taken out", *SETS, "Painted faults"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=TABLES, nargs="+", default=list(TABLES))
    options = parser.parse_args()
    for name in options.only:
        rows, header = TABLES[name]
        print_table(name.title(), header, rows(options.data))


if __name__ == "__main__":
    main()
