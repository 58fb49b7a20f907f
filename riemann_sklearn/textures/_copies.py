"""Data augmentation: the copies of the training images that a simulated camera takes."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.matrices import spread_rows
from .._checks.images import Images, typical_power
from .._parallel import map_in_threads
from ..classification._limit import nearest
from ._camera import MAX_WINDOW, Shot, find_levels, photograph

#: Numbers from 0 to 1, which choose a shot's settings.
Draw = list[float]


def _between(low: float, high: float, position: float) -> float:
    return low * (high / low) ** position


def _moved(u: Draw, low: float, high: float) -> Shot:
    """Zoom within these bounds, slant by up to 45 degrees and turn by up to 14."""
    return Shot(
        zoom=_between(low, high, u[0]),
        tilt=1.4 ** u[1],
        tilt_angle=math.pi * u[2],
        angle=0.5 * u[3] - 0.25,
        blur=0.5 * (u[4] < 0.5),  # Cameras and programs resample more or less softly.
    )


def _mixed(u: Draw) -> Shot:
    return dataclasses.replace(
        _moved(u, 1 / 1.5, 1.5),
        blur=max(1.6 * u[4] - 0.1, 0) * (u[4] > 0.25),
        noise=12 * u[5] ** 2,
        compression=max(2.4 * u[6] - 1.2, 0),
    )


def _turned(u: Draw) -> Shot:
    return Shot(zoom=_between(1 / 1.4, 1.4, u[1]), angle=math.tau * u[0], mirrored=u[2] < 0.5)


#: Per condition: its number of copies in one round, and how a shot is drawn. What each one gains
#: is measured by benchmarks/texture_ablation.py.
CONDITIONS: dict[str, tuple[int, Callable[[Draw], Shot]]] = {
    "farther": (2, lambda u: _moved(u, 1, 1 / 1.8)),
    "nearer": (2, lambda u: _moved(u, 1, 1.8)),
    "soft": (2, lambda u: Shot(blur=_between(0.5, 1.6, u[0]))),
    "blurred": (1, lambda u: Shot(blur=_between(1.4, 2.3, u[0]))),
    "noisy": (2, lambda u: Shot(noise=_between(3, 22, u[0]))),
    "compressed": (1, lambda u: Shot(compression=_between(0.3, 2, u[0]))),
    "mixed": (2, _mixed),
    "turned": (6, _turned),  # Four would lose 2 points on turned VisTex images.
}
#: Half of the copies get other tone curves, up to this `Shot.tone`. That gains 4 to 5 points on the
#: materials in colour, and 2 from three VisTex patches. 2.5 does as well.
_TONE = 1.5
#: The most rounds of copies that can be asked for.
MAX_ROUNDS = 300
#: So many copies are in memory at once, in each thread.
_BATCH = 150
#: Only classes whose images have their nearest neighbour in them this often can be lookalikes.
#: Among overlapping classes, such as varied materials, a tenth of the copies would go.
_DISTINCT_SHARE = 0.9
#: So many images are enough to compare the copies with.
_N_REFERENCES = 1000


def _count_rounds(images: list[np.ndarray], n_classes: int) -> int:
    """Choose a class's rounds of copies: more for more images, and at least 30 for all classes.

    More than 8 gain nothing on the materials, since the copies then outweigh the images.
    """
    areas = np.array([image.shape[0] * image.shape[1] for image in images])
    n_images = (areas / (2 * MAX_WINDOW) ** 2).clip(1).sum()  # A large image counts as several.
    return max(min(2 + math.ceil(n_images / 3), 8), math.ceil(30 / n_classes))


@functools.lru_cache(maxsize=8)
def plan_shots(n_rounds: int, any_angle: bool) -> list[Shot]:
    """Return shots that cover the range of each condition evenly.

    All classes get the same shots, so that no setting of the camera hints at a class.
    """
    from scipy.stats import qmc

    shots: list[Shot] = []
    for seed, (count, draw) in enumerate(CONDITIONS.values(), 1):
        for u in qmc.Halton(9, seed=seed).random(count * n_rounds).tolist():
            # Under a blur of 2 pixels, rounding is all the fine detail, and buys 20 points.
            shot = dataclasses.replace(draw(u), rounded=u[7] < 0.5, tone=_TONE * (u[8] < 0.5))
            if any_angle:
                # Steps of the golden angle spread any number of shots around the circle.
                shot = dataclasses.replace(shot, angle=len(shots) * math.pi * (3 - 5**0.5))
            shots.append(shot)
    return shots


def describe_copies(
    images: Images,
    classes: np.ndarray,
    describe: Callable[[list[np.ndarray]], Any],
    *,
    n_rounds: int | str,
    any_angle: bool,
    min_side: int,
    seed: int,
    n_jobs: int | None,
) -> tuple[list[np.ndarray], list[int]]:
    """Copy each class's images in turn, and describe the copies.

    Returns blocks of their vectors, and each copy's source image.
    """
    parts = [images] if isinstance(images, np.ndarray) else images
    white = max(max(float(part.max()), -float(part.min())) for part in parts)
    n_classes = classes.max() + 1
    batches: list[list[tuple[int, Shot]]] = []
    for label in range(n_classes):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(classes == label))
        auto = _count_rounds([images[row] for row in rows], n_classes)
        shots = plan_shots(auto if n_rounds == "auto" else n_rounds, any_angle)
        plan = list(zip(itertools.cycle(rows), shots))
        batches += [plan[start : start + _BATCH] for start in range(0, len(plan), _BATCH)]

    def work(batch: list[tuple[int, Shot]]) -> np.ndarray:
        # Seeded by its first image, a batch depends neither on threads nor on the classes' names.
        rng = np.random.default_rng([seed, batch[0][0]])
        levels = {row: find_levels(images[row], white) for row in {row for row, _ in batch}}
        copies = [photograph(images[row], shot, levels[row], min_side, rng) for row, shot in batch]
        return np.asarray(describe(copies))

    return map_in_threads(work, batches, n_jobs), [row for batch in batches for row, _ in batch]


def backgrounds(images: Images, min_side: int) -> list[np.ndarray]:
    """Return images without texture, as bright as these: blank, grey noise and coloured noise."""
    height, width, n_channels = images[0].shape
    side = min(height, width, max(2 * MAX_WINDOW, min_side))
    noise = np.random.default_rng(0).uniform(0.5, 1.5, (side, side, n_channels))
    kinds = [np.ones_like(noise), noise[..., [0] * n_channels], noise]
    brightness = typical_power(images) ** 0.5
    return [brightness * kind for kind in kinds]


def find_impostors(
    vectors: np.ndarray, classes: np.ndarray, groups: np.ndarray, n_images: int
) -> np.ndarray:
    """Tell which of the vectors after the first `n_images` are copies that pass for another class.

    Where one class is a magnified or blurred form of another, such copies would teach the wrong
    label. This is Wilson's edited nearest neighbour rule (1972), applied to the copies alone.
    It lifts brick against its magnified self from 69% to 95%.
    """
    references = spread_rows(n_images, _N_REFERENCES)
    points = vectors.astype(np.float32)
    matches, squares = nearest(points, points[references], (groups, groups[references]))
    found = classes[references[matches]]
    is_distinct, spacings = np.zeros(classes.max() + 1, bool), np.zeros(classes.max() + 1)
    for label in range(len(spacings)):
        own = np.flatnonzero(classes[:n_images] == label)
        is_distinct[label] = np.mean(found[own] == label) >= _DISTINCT_SHARE
        spacings[label] = np.median(squares[own])
    is_suspect = (found != classes) & is_distinct[found] & is_distinct[classes]
    is_suspect[:n_images] = False
    # Two classes are lookalikes if a copy of one lies as near to the other as its own images do.
    is_among = is_suspect & (squares < spacings[found])
    are_lookalikes = np.zeros((len(spacings), len(spacings)), bool)
    are_lookalikes[classes[is_among], found[is_among]] = True
    return is_suspect & are_lookalikes[classes, found]
