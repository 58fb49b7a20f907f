"""Map a radar scene or an image from a raster of labels.

Learns from the labelled pixels, reports the accuracy on held-out blocks of them, and writes the
class of every pixel. Pixels without data get 0, unless that is a class. Needs the radar extra.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score
from tqdm import tqdm

from .._checks.parameters import check_number
from .._rasters.tiles import SIDE
from ..datasets import block_splits, open_scene
from ..datasets._images import Picture
from ..datasets.rasters._geotiff import TIFF_SUFFIXES, Grid, picture_grid, raster_bands, require
from ..datasets.rasters._maps import encode_map, encode_sidecars, read_labels
from ..datasets.rasters._polsarpro import band_of
from ..datasets.rasters._products import is_radar_band
from ..scenes import SceneClassifier
from .output import check_output, write_output

_DRIVERS = {".png": "PNG"} | dict.fromkeys(TIFF_SUFFIXES, "GTiff")
#: A fold is tested on this many tiles: at least, and at most while it has few labelled pixels.
_LEAST_TILES, _MOST_TILES, _FEW_PIXELS = 4, 20, 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    parser.add_argument(
        "scene",
        type=Path,
        metavar="SCENE",
        help="a folder of PolSARpro or polsartools, a .dim file of SNAP, a GeoTIFF or an image",
    )
    parser.add_argument(
        "--labels",
        type=Path,
        required=True,
        help="a raster with a number or a colour for each class, on a background of no data, "
        "transparency, 0 or black",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MAP", help="a new .tif or .png file"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace MAP if it exists")
    parser.add_argument(
        "--block-size",
        type=int,
        help="the side of the held-out blocks in pixels, or 0 for no report (default: 64, or a "
        "quarter of a small scene)",
    )
    parser.add_argument(
        "--jobs", type=int, default=2, help="tiles at a time, each taking 0.5 GB (default: 2)"
    )


def run(options: argparse.Namespace) -> None:
    """Write the map, and print the report."""
    check_number("--jobs", options.jobs, 1, 1024, integer=True)
    check_number("--block-size", options.block_size, 0, integer=True, also=[None])
    output = options.output.expanduser()
    scene_path, labels_path = options.scene.expanduser(), options.labels.expanduser()
    _check_output(output, [scene_path, labels_path], options.overwrite)
    driver = _DRIVERS[output.suffix.lower()]
    scene, grid = _open(scene_path)
    labels, colours, zero = given = read_labels(labels_path, scene.shape[:2], grid)
    if driver == "PNG" and not 0 <= labels.min() <= labels.max() < 2**16:
        raise ValueError("A PNG holds labels from 0 to 65,535 only. Write a .tif file.")

    model = SceneClassifier(random_state=0, n_jobs=options.jobs, verbose=False)
    with require("dask").config.set(scheduler="threads", num_workers=options.jobs):
        with tqdm(desc="Learning", total=2, unit="step", leave=False) as bar:
            model.fit(scene, labels)
            bar.set_description("Testing")
            bar.update()
            report = _report(model, scene, labels, options.block_size, zero)
        with require("tqdm.dask").TqdmCallback(desc="Mapping", tqdm_class=tqdm, unit="task"):
            found = np.asarray(model.predict(scene))
    write_output(output, encode_map(given._replace(raster=found), driver, grid), options.overwrite)
    for path, content in encode_sidecars(output, grid).items() if driver == "PNG" else ():
        if content:
            write_output(path, content, options.overwrite)
        elif options.overwrite:
            path.unlink(missing_ok=True)  # It placed the map that was replaced.
    n_labelled = np.count_nonzero(labels)
    print(f"{n_labelled:,} pixels are labelled, and {labels.size - n_labelled:,} are background.")
    print(*report, f"Wrote {output}, with {len(model.classes_)} classes.", sep="\n")
    if zero:
        print(f"0 is a class in the labels, so {zero} marks the pixels without data.")
    if painted := [0 if k == zero else k for k in model.classes_.tolist() if k in colours]:
        print("Colours:", ", ".join(f"{k} is #{bytes(colours[k]).hex()}" for k in painted) + ".")


def _check_output(output: Path, inputs: list[Path], overwrite: bool) -> None:
    """Refuse now what would fail, or do harm, after all the work."""
    if output.suffix.lower() not in _DRIVERS:
        raise ValueError(f"The name of the map must end in .tif or .png; got {output.name}.")
    if band_of(output.name):
        raise ValueError(f"{output} is named like an input, a radar band. Choose another name.")
    sidecars = encode_sidecars(output, None) if output.suffix.lower() == ".png" else {}
    for path in output, *sidecars:
        check_output(path, inputs, overwrite)


def _open(path: Path) -> tuple[Any, Grid | None]:
    """Return the scene as a lazy DataArray, and its georeferencing."""
    if path.is_file() and not band_of(path.name) and path.suffix.lower() != ".dim":
        is_tiff = path.suffix.lower() in TIFF_SUFFIXES
        is_radar = is_tiff and is_radar_band(raster_bands(path)[0].description)
        if not (is_radar or picture_grid(path)):
            image = Picture(path, upright=True).pixels
            return require("xarray").DataArray(image, dims=("y", "x", "band")).chunk(), None
    scene = open_scene(path)
    is_located = scene.rio.grid_mapping in scene.coords
    return scene, Grid(scene.rio.crs, scene.rio.transform()) if is_located else None


def _report(
    model: SceneClassifier, scene: Any, labels: np.ndarray, block_size: int | None, zero: int
) -> list[str]:
    """Train on each colour of a chessboard, test on the other, and return the lines of a table."""
    if block_size == 0:
        return []
    size = block_size or max(min(64, max(labels.shape) // 4), 1)
    pairs = []
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The table tells.
            folds = block_splits(labels, size)
        for train, test in folds:
            found, windows = clone(model).fit(scene, train).predict(scene).data, _test_windows(test)
            for window, part in zip(
                windows, require("dask").compute(*(found[w] for w in windows)), strict=True
            ):
                counted = (test[window] != 0) & (part != 0)
                pairs.append([test[window][counted], part[counted]])
    except ValueError:
        pairs = []
    if not pairs or not (truth := np.hstack([pair[0] for pair in pairs])).size:
        return [
            f"No held-out accuracy: too few classes have labels on both colours of a chessboard of "
            f"{size}-pixel squares. Label each class in more places, or lower --block-size."
        ]
    predicted = np.hstack([pair[1] for pair in pairs])
    lines = [f"Held out: {len(truth):,} pixels, in blocks of {size} x {size}.", ""]
    lines.append(f"{'Class':>8}{'pixels':>12}{'recall':>9}{'precision':>11}")
    recalls = []
    for label in model.classes_:
        actual, claimed = truth == label, predicted == label
        label = 0 if label == zero else label
        if not actual.any():
            lines.append(f"{label:>8}{0:>12}   not tested: label it in more places")
            continue
        recalls.append(100 * claimed[actual].mean())
        precision = f"{100 * actual[claimed].mean():.1f}" if claimed.any() else "-"
        lines.append(f"{label:>8}{actual.sum():>12,}{recalls[-1]:>9.1f}{precision:>11}")
    summary = (
        f"Accuracy {100 * (truth == predicted).mean():.1f}%, class average {np.mean(recalls):.1f}%"
    )
    kappa = f", kappa {100 * cohen_kappa_score(truth, predicted):.1f}%" if recalls[1:] else ""
    return [*lines, "", f"{summary}{kappa}."]


def _test_windows(labels: np.ndarray) -> list[tuple[slice, slice]]:
    """Pick tiles with labels: a few from all over the scene, and more until each class has one."""
    height, width = labels.shape
    tiles = [
        np.s_[y : y + SIDE, x : x + SIDE]
        for y in range(0, height, SIDE)
        for x in range(0, width, SIDE)
    ]
    windows: list[tuple[slice, slice]] = []
    seen, n_pixels = {0}, 0
    for index in np.random.default_rng(0).permutation(len(tiles)):
        part = labels[tiles[index]]
        classes = set(np.unique(part[part != 0]).tolist())
        enough = _MOST_TILES if n_pixels < _FEW_PIXELS else _LEAST_TILES
        if classes - seen or (classes and len(windows) < enough):
            windows.append(tiles[index])
            seen |= classes
            n_pixels += int(np.count_nonzero(part))
    return windows
