"""Test the texture classifier on other cameras, and on three images a class.

The folder holds one image of 512 x 512 pixels per class. The changes are made by SciPy and
libjpeg, not by the simulated camera that the classifier trains with.
"""

import argparse
import io
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy import ndimage
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .timing import print_table

MODELS = {
    "Default": rs.make_texture_classifier,
    "`rotation_invariant=True`": partial(rs.make_texture_classifier, rotation_invariant=True),
    "`n_rounds=0`": lambda: rs.make_texture_classifier().set_params(n_rounds=0),
}
TRAINING = [(y, x) for y in range(64, 449, 64) for x in (64, 128, 192)]
TESTING = [(y, 384) for y in range(96, 417, 32)]


def sides(images):
    """Yield the images so that their left, right, top and bottom half lies left in turn."""
    for turned in images, images.swapaxes(1, 2):
        yield turned
        yield turned[:, :, ::-1]


def crops(images, centres):
    patches = [image[y - 64 : y + 64, x - 64 : x + 64] for image in images for y, x in centres]
    return np.array(patches), np.repeat(np.arange(len(images)), len(centres))


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def viewed(images, draw_matrix):
    """Resample the test patches from their surroundings, by cubic splines."""
    patches = []
    for image in images:
        splines = [ndimage.spline_filter(plane) for plane in np.moveaxis(image, 2, 0)]
        for centre in TESTING:
            matrix = draw_matrix()
            offset = np.array(centre) - 0.5 - matrix @ [63.5, 63.5]
            options = {"output_shape": (128, 128), "prefilter": False, "mode": "mirror"}
            patches.append(
                [ndimage.affine_transform(s, matrix, offset, **options) for s in splines]
            )
    return np.moveaxis(patches, 1, 3)


def to_bytes(patches):
    return np.round(255 * np.clip(patches, 0, 1)).astype(np.uint8)


def compressed(patch, quality):
    Image.fromarray(to_bytes(patch).squeeze()).save(file := io.BytesIO(), "jpeg", quality=quality)
    return np.atleast_3d(Image.open(file)) / 255


def changed(images, kind, amount=None):
    """Return the test patches as 8-bit values."""
    patches, rng = crops(images, TESTING)[0], np.random.default_rng(0)

    def viewpoint():
        slant = rotation(rng.uniform(0, np.pi))
        slanted = slant @ np.diag([rng.uniform(1, 1.3), 1]) @ slant.T
        return rotation(rng.uniform(-0.35, 0.35)) @ slanted * 1.5 ** rng.uniform(-1, 0.6)

    changes = {
        "Clean": lambda: patches,
        "Blur": lambda: ndimage.gaussian_filter(patches, amount, axes=(1, 2)),
        "Noise": lambda: patches + rng.normal(0, amount / 255, patches.shape),
        "JPEG": lambda: [compressed(patch, amount) for patch in patches],
        "Zoom": lambda: viewed(images, lambda: np.eye(2) / amount),
        "Rotation": lambda: viewed(images, lambda: rotation(rng.uniform(0, 2 * np.pi))),
        "Viewpoint": lambda: viewed(images, viewpoint),
        "Motion": lambda: ndimage.uniform_filter1d(patches, amount, axis=2),
        "Gamma": lambda: patches**amount,
    }
    return to_bytes(changes[kind]())


def accuracy_and_confidence(model, patches):
    probabilities = model.predict_proba(patches)
    truth = np.repeat(model.classes_, len(TESTING))
    return 100 * np.mean(probabilities.argmax(axis=1) == truth), 100 * probabilities.max(1).mean()


def print_cameras(images):
    cases = [("Clean",), ("Blur", 1), ("Noise", 10), ("JPEG", 50), ("Zoom", 0.75), ("Zoom", 1.4)]
    cases += [("Rotation",)]
    results = []
    for side in sides(images):
        fitted = [make().fit(*crops(side, TRAINING)) for make in MODELS.values()]
        tests = (changed(side, *case) for case in cases)
        results.append([[accuracy_and_confidence(m, X) for m in fitted] for X in tests])
    header = ["Model", *(" ".join(map(str, case)) for case in cases), "Largest confidence gap"]
    scores = np.mean(results, axis=0).transpose(1, 2, 0)
    rows = (
        [name, *(f"{a:.1f}" for a in accuracy), f"{abs(confidence - accuracy).max():.1f}"]
        for name, (accuracy, confidence) in zip(MODELS, scores, strict=True)
    )
    print_table("Other cameras", header, rows)


def few_image_rows(images):
    kinds, rng, results = ["Clean", "Viewpoint"], np.random.default_rng(0), []
    for side in sides(images):
        X, y = crops(side, TRAINING)
        rows = np.concatenate([rng.choice(np.flatnonzero(y == c), 3, False) for c in np.unique(y)])
        fitted = [make().fit(X[rows], y[rows]) for make in MODELS.values()]
        tests = [changed(side, kind) for kind in kinds]
        results.append([[accuracy_and_confidence(m, X)[0] for X in tests] for m in fitted])
    for name, scores in zip(MODELS, np.mean(results, axis=0), strict=True):
        yield [name, *(f"{score:.1f}" for score in scores)]


def draw_curves(images, path):
    curves = {
        ("Blur", "σ, pixels"): [0, 0.5, 1, 1.5, 2, 2.5, 3, 4],
        ("Noise", "σ, of 255"): [0, 5, 10, 20, 30, 45, 60],
        ("JPEG", "quality"): [95, 75, 50, 30, 20, 10, 5],
        ("Zoom", "factor"): [0.5, 0.6, 0.75, 1, 1.4, 1.7, 2, 2.5],
        ("Motion", "pixels (not trained for)"): [1, 2, 3, 4, 6, 8],
        ("Gamma", "exponent (not trained for)"): [0.3, 0.5, 1, 1.5, 2.2, 3],
    }
    ours, plain = (
        MODELS[name]().fit(*crops(images, TRAINING)) for name in ("Default", "`n_rounds=0`")
    )
    figure, axes = plt.subplots(2, 3, figsize=(9, 5), sharey=True, layout="constrained")
    for ax, ((kind, unit), amounts) in zip(axes.flat, curves.items(), strict=True):
        tests = [changed(images, kind, amount) for amount in amounts]
        for name, model, colour in ("default", ours, "C0"), ("no copies", plain, "C1"):
            accuracy, confidence = np.transpose([accuracy_and_confidence(model, X) for X in tests])
            ax.plot(amounts, accuracy, "o-", color=colour, label=f"{name}: accuracy", markersize=3)
            ax.plot(amounts, confidence, ":", color=colour, label=f"{name}: confidence")
        ax.set(xlabel=f"{kind}: {unit}", ylim=(0, 102))
    figure.supylabel("percent")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="such as the 40 VisTex images")
    parser.add_argument("--curves", metavar="PNG", help="only draw accuracy against each change")
    parser.add_argument("--color", action="store_true", help="use colour (default: grey)")
    options = parser.parse_args()
    threadpool_limits(1)
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    textures = rs.datasets.load_textures(options.folder, None, color=options.color, pattern="(.*)")
    images = textures.images if options.color else textures.images[..., None]
    if options.curves:
        draw_curves(images, options.curves)
    else:
        print_cameras(images)
        print_table(
            "Three patches a class", ["Model", "Clean", "Viewpoint"], few_image_rows(images)
        )


if __name__ == "__main__":
    main()
