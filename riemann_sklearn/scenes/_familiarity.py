"""How much the cells of a scene, and the scene as a whole, are like the training scenes."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from .._base.matrices import spread_rows
from .._linalg.whitening import matrix_power
from .._rasters.scene import Scene
from ..classification.familiarity import UnfamiliarWarning
from ..classification.gallery import NearestGallery
from ._cells import encode
from ._points import Points, TrainingPixels, draw_anywhere
from ._survey import middle_features, read_patches
from .features import SceneFeatures

if TYPE_CHECKING:
    from .classifier import SceneClassifier

#: The places by which a whole scene is judged. They give a share to about six points.
_PLACES = 64
#: The most labelled pixels in the gallery. Each costs as much time as a landmark.
_GALLERY = 384
#: A scene is refused if most of it lies beyond this many times the limit's squared distance. A
#: sound crop of Dubai reaches 2.2, and multispectral scenes with their bands reversed 4.6 to 48.
_REFUSAL = 3.0
#: The share of the gallery's mean variance that is added to every direction before whitening.
#: Without whitening, swapped polarisations of the flood scene pass as familiar.
_RIDGE = 0.3
#: Training scenes whose median is at least this were plainly not on a scale of 0 to 1.
_LARGE_MEDIAN = 8

_MATRIX_CAUSES = "another calibration, or another basis (C3 for T3); open_scene gives one basis"
_IMAGE_CAUSES = (
    "another scale (such as 0 to 1 and 0 to 255), an offset, other light, decibels or amplitudes "
    "for powers, another band order, or a no-data value that is not declared"
)


def fit_gallery(
    features: SceneFeatures, pixels: TrainingPixels
) -> tuple[NearestGallery, np.ndarray, float]:
    """Return a gallery of training pixels and of places all over the scenes.

    Its whitening follows, and the familiarity below which a scene is refused.
    """
    kept = spread_rows(len(pixels.y), _GALLERY)
    places, anywhere, _ = _sample(features, pixels.scenes)
    neighbours = pixels.points.take(kept).nearest(places)[1]
    groups = pixels.groups[np.append(kept, kept[neighbours])]
    local = np.vstack([pixels.local[kept], anywhere])
    matrix = _whitening(local, features.description_)
    gallery = NearestGallery(false_alarm_rate=0.01).fit(local @ matrix, groups=groups)
    # A scene may also drift by as much as its classes vary, however dense the gallery is.
    return gallery, matrix, -np.log(_REFUSAL * (1 + features.spread_ / gallery.distance_limit_))


def _whitening(local: np.ndarray, description: str) -> np.ndarray:
    """Return the matrix (d + 1, d + 1) that partly whitens local features (n, d + 1).

    A change of basis or of band order shows in the directions in which the guides vary little.
    """
    size = local.shape[1] - 1
    covariance = np.cov(local[:, :-1].T, bias=True).reshape(size, size) + 1e-9 * np.eye(size)
    variance = covariance.trace()
    root = matrix_power(covariance + _RIDGE * variance / size * np.eye(size), -0.5)
    root *= np.sqrt(variance / (root @ covariance @ root).trace())  # The spread's unit stays.
    root *= description != "contrasts"  # Those are blind to the level.
    # Roughness is the logarithm of a variance, and counts as that of a deviation.
    return block_diag(root, 0.5).astype(np.float32)


def familiarity(model: SceneClassifier, local: np.ndarray) -> np.ndarray:
    """Return the familiarity of cells, given their local features (d + 1, ...)."""
    vectors = local.reshape(len(local), -1).T @ model.whitening_
    return model.gallery_.score_samples(vectors).astype(np.float32).reshape(local.shape[1:])


def sample_familiarity(model: SceneClassifier, scene: Scene) -> np.ndarray:
    """Return the familiarity at some places of the scene, or one 0 if none has data."""
    _, local, patches = _sample(model.features_, [scene])
    if len(local) and scene.is_image and _is_scaled_down(patches, model.features_.offsets_):
        return np.full(len(local), -np.inf)
    return familiarity(model, local.T) if len(local) else np.zeros(1)


def _is_scaled_down(patches: np.ndarray, medians: np.ndarray) -> bool:
    """Tell whether an image holds only fractions up to 1, where the training scenes held counts.

    It would look black, and so be familiar to a model that has seen water or shadow.
    """
    sizes = abs(patches[np.isfinite(patches)])
    return bool((medians >= _LARGE_MEDIAN).any() and (sizes <= 1).all() and (sizes % 1).any())


def check_familiar(model: SceneClassifier, scene: Scene) -> None:
    """Refuse a scene that is mostly far from the training scenes, and warn if less far."""
    found = sample_familiarity(model, scene)
    advice = (
        f"Most of this scene is unlike the training scenes: {np.sum(found < 0)} of {len(found)} "
        f"places are. Likely causes: {_IMAGE_CAUSES if scene.is_image else _MATRIX_CAUSES}. "
        "Prepare it as those were, or label a part of it and train on that too."
    )
    if np.median(found) < model.refusal_limit_:
        raise ValueError(f"{advice} Or set allow_unfamiliar=True (--allow-unfamiliar).")
    if np.median(found) < 0:
        warnings.warn(f"{advice} It is mapped anyway.", UnfamiliarWarning, stacklevel=4)


def _sample(features: SceneFeatures, scenes: list[Scene]) -> tuple[Points, np.ndarray, np.ndarray]:
    """Return places chosen by the scenes' shapes and gaps, their local features, and the pixels."""
    places = draw_anywhere(scenes, _PLACES, np.random.default_rng(0))
    patches = read_patches(scenes, places, features.cell_size_)
    local, kept = middle_features(encode(features, patches), features.noise_)
    return places.take(kept), local, patches
