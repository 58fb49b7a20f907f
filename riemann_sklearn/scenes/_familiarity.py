"""How much the cells of a scene, and the scene as a whole, are like the training scenes."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._linalg.whitening import matrix_power
from .._rasters.scene import Scene
from ..classification._limit import familiarity, fit_limit, nearest_squares
from ..classification.familiarity import UnfamiliarWarning
from ._describing import Describer
from ._points import draw_anywhere
from ._survey import looks_at
from ._training import Described

#: The places by which a whole scene is judged.
_PLACES = 64
#: The most training pixels in the gallery.
_GALLERY = 384
#: Cells within squares of this side are held out together.
_GROUP_SIDE = 16
#: A scene is refused if most of it lies beyond this many times the limit's squared distance.
_REFUSAL = 3.0
#: The share of the gallery's mean variance that is added to every direction before whitening.
_RIDGE = 0.3
#: Roughness is the logarithm of a variance, and counts as that of a deviation.
_ROUGHNESS_WEIGHT = 0.5
#: Contrasts are blind to the level, so only a gross change of it counts.
_CONTRASTS_LEVEL_WEIGHT = 0.1

_MATRIX_CAUSES = "another calibration, or another basis (C3 for T3); open_scene gives one basis"
_IMAGE_CAUSES = (
    "another scale (0 to 255 for 0 to 1), an offset, other light, decibels or amplitudes for "
    "powers, or another band order"
)


class Gallery(NamedTuple):
    """Looks (n, d + 1) of training cells, and the squared distance that is unfamiliar."""

    describer: Describer
    looks: np.ndarray
    limit: float

    def familiarity(self, looks: np.ndarray) -> np.ndarray:
        """Return the familiarity of each of the looks (d + 1, ...)."""
        squares = _squares(self.describer, looks.reshape(len(looks), -1).T, self.looks)
        return familiarity(squares, self.limit).reshape(looks.shape[1:])

    def check(self, scene: Scene) -> None:
        """Refuse a scene that is mostly far from the training scenes, and warn if less far."""
        if not len(looks := _sample([scene], self.describer)):
            return
        typical = np.median(self.familiarity(looks.T))
        causes = _MATRIX_CAUSES if self.describer.encoder.offsets is None else _IMAGE_CAUSES
        advice = (
            f"Most of this scene is unlike the training scenes. Likely causes: {causes}. Prepare "
            "it as those were, or label a part of it and train on that too."
        )
        if typical < -np.log(_REFUSAL):
            raise ValueError(f"{advice} Or set allow_unfamiliar=True (--allow-unfamiliar).")
        if typical < 0:
            warnings.warn(f"{advice} It is mapped anyway.", UnfamiliarWarning, stacklevel=4)


def fit_gallery(scenes: list[Scene], described: Described) -> tuple[np.ndarray, float]:
    """Return some of the points' looks, with those of places all over the scenes, and the limit."""
    describer, points, _, looks = described
    kept = np.unique(np.linspace(0, len(looks) - 1, _GALLERY).astype(int))
    side, anywhere = _GROUP_SIDE * describer.encoder.side, _sample(scenes, describer)
    groups = np.append(points.take(kept).squares(side), -1 - np.arange(len(anywhere)))
    gallery = np.vstack([looks[kept], anywhere])
    return gallery, fit_limit(_squares(describer, gallery, gallery, (groups, groups)))


def _squares(
    describer: Describer,
    looks: np.ndarray,
    gallery: np.ndarray,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return the squared distances from looks (n, d + 1) to the nearest of a gallery.

    Guides are partly whitened, since a change of basis or of band order shows in directions in
    which they vary little. The spread of a class is added: to be nearer than that is luck.
    """
    size = gallery.shape[1] - 1
    covariance = np.cov(gallery[:, :-1].T, bias=True).reshape(size, size) + 1e-9 * np.eye(size)
    variance = covariance.trace()
    root = matrix_power(covariance + _RIDGE * variance / size * np.eye(size), -0.5)
    root *= np.sqrt(variance / (root @ covariance @ root).trace())  # The spread's unit stays.
    root *= _CONTRASTS_LEVEL_WEIGHT if describer.description == "contrasts" else 1
    metric = block_diag(root, _ROUGHNESS_WEIGHT).astype(np.float32)
    return nearest_squares(looks @ metric, gallery @ metric, groups) + np.float32(describer.spread)


def _sample(scenes: list[Scene], describer: Describer) -> np.ndarray:
    """Return the looks at random places, which depend on the scenes' shapes alone."""
    places = draw_anywhere(scenes, _PLACES, np.random.default_rng(0))
    return looks_at(scenes, places, describer.encoder, describer.noise)
