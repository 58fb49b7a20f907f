"""Take one mechanism at a time out of the texture classifier, and score what is left.

Figures are accuracies in percent, as means over the splits and the copies' seeds.
"""

import argparse
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn.textures import _copies
from riemann_sklearn.textures._comparison import _take

from . import cameras
from .timing import print_table

#: Each variant's parameters, and the conditions that its copies lack.
VARIANTS = {
    "The whole recipe": ({}, []),
    "No copies": ({"n_rounds": 0}, []),
    **{f"No copies: {name}": ({}, [name]) for name in _copies.CONDITIONS},
    "No tone curves": ({}, ["tone"]),
    "No landmarks": ({"landmarkclassifier__n_landmarks": 0}, []),
    "No whitening": ({"landmarkclassifier__whitening": 0}, []),
    "No tanh": ({"functiontransformer": "passthrough"}, []),
}
CHANGES = [("Clean",), ("Blur", 1), ("Blur", 2), ("Noise", 10), ("JPEG", 50)]
CHANGES += [("Zoom", 0.75), ("Zoom", 1.4), ("Rotation",)]


def split(textures, is_training, column, groups=None):
    """Return what `fit` takes, and the test set by its column in the table."""
    train, test = np.flatnonzero(is_training), np.flatnonzero(~is_training)
    X, y = textures.images, textures.target
    options = {} if groups is None else {"groups": groups[train]}
    return (_take(X, train), y[train]), options, {column: (_take(X, test), y[test])}


def tasks(data, n_sides):
    materials = rs.datasets.load_textures(data / "materials", None)
    for name in np.unique(materials.specimens):
        is_own = materials.specimens == name
        yield split(materials, is_own, "One specimen")
        yield split(materials, ~is_own, "Three", materials.specimens)

    colour = rs.datasets.load_textures(data / "materials", None, color=True)
    for name in np.unique(colour.specimens):
        yield split(colour, colour.specimens == name, "One, in colour")

    steel = rs.datasets.load_textures(data / "steel", None)
    is_early = np.array([int(Path(name).stem.rsplit("_")[-1]) <= 150 for name in steel.filenames])
    for side in is_early, ~is_early:
        yield split(steel, side, "Steel")

    vistex = rs.datasets.load_textures(data / "vistex", None, pattern="(.*)").images[..., None]
    truth = np.repeat(np.arange(len(vistex)), len(cameras.TESTING))
    for side in list(cameras.sides(vistex))[:n_sides]:
        tests = {" ".join(map(str, c)): (cameras.changed(side, *c), truth) for c in CHANGES}
        yield cameras.crops(side, cameras.TRAINING), {}, tests
        few = {
            "3 patches": tests["Clean"],
            "and moved": (cameras.changed(side, "Viewpoint"), truth),
        }
        yield cameras.crops(side, cameras.TRAINING[3::7]), {}, few


def accuracies(all_tasks, parameters, left_out, n_seeds):
    kept = {name: each for name, each in _copies.CONDITIONS.items() if name not in left_out}
    found = {}
    with (
        mock.patch.dict(_copies.CONDITIONS, kept, clear=True),
        mock.patch.object(_copies, "_TONE", 0 if "tone" in left_out else _copies._TONE),
    ):
        _copies.plan_shots.cache_clear()
        for seed in range(n_seeds):
            for training, options, tests in all_tasks:
                model = rs.make_texture_classifier().set_params(random_state=seed, **parameters)
                model.fit(*training, **options)
                for column, test in tests.items():
                    found.setdefault(column, []).append(100 * model.score(*test))
    return [f"{np.mean(scores):.1f}" for scores in found.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--seeds", type=int, default=2, help="of the copies (default: 2)")
    parser.add_argument("--sides", type=int, default=2, help="of VisTex, up to 4 (default: 2)")
    options = parser.parse_args()
    threadpool_limits(1)
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    all_tasks = list(tasks(options.data, options.sides))
    columns = dict.fromkeys(column for *_, tests in all_tasks for column in tests)
    rows = ([name, *accuracies(all_tasks, *each, options.seeds)] for name, each in VARIANTS.items())
    print_table("Textures", ["Model", *columns], rows)


if __name__ == "__main__":
    main()
