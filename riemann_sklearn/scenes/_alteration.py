"""The difference between two optical dates: multivariate alteration detection (MAD).

Light and haze act on the bands as an affine map. Canonical correlation analysis of the dates' joint
covariance finds the pairs of variates (U, V) that such a map cannot tell apart, and V - U is noise
where nothing changed. As in Nielsen's IR-MAD (2007), it is refitted without the changed ground. No
gain, offset or order of either date's bands alters the result.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._linalg.matrices import diagonals, unit_diagonal
from .._linalg.whitening import matrix_power
from ._dates import Corner
from ._noise import Noise, window_means
from ._noise_free import FEWEST_PIXELS
from ._planes import blur

#: The most principal components of a date. Indian Pines is too small for a map of all 200 bands.
_MOST_COMPONENTS = 16
#: Ground with under this share of the scene's texture is left out of the fit. A calm sea would set
#: a noise that all land exceeds: beside a third of sea, Taizhou's κ is 96 with this, and 9 without.
_LEAST_TEXTURE = 0.25
#: In standard deviations. Beyond it, a value is a marker whose square would overflow.
_LARGEST = 1e6


@dataclass(frozen=True)
class Alteration:
    """For each of two dates: the maps from its bands to its canonical variates."""

    #: Without speckle a small window does, and keeps roads: on Taizhou 2.5 costs 6 points of κ.
    window: ClassVar[float] = 1.0
    #: The most that the main change counts for, in limits of the noise: twice Taizhou's 1.4.
    #: Where a third of Taizhou is replaced by other ground, it gains 11 points of κ.
    highest: ClassVar[float] = 3.0
    #: The largest typical difference in the first variate. Taizhou's dates have 0.15, and ground
    #: that is unrelated 0.45 or more.
    drift: ClassVar[float] = 0.4
    #: Light and haze shift the values of unchanged ground.
    is_calibrated: ClassVar[bool] = False

    #: The affine maps (2, k, bands + 1) to the principal components, whose means are 0.
    components: np.ndarray
    #: The maps (2, k, k) from the components to the variates.
    variates: np.ndarray
    #: The pixels of the sample that were learnt from.
    is_used: np.ndarray

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray, is_noisy: np.ndarray) -> Alteration:
        """Learn from samples (rows, cols, bands), where both have noise (2, rows, cols)."""
        if is_noisy.all(axis=0).sum() < FEWEST_PIXELS:
            raise ValueError(
                f"Fewer than {FEWEST_PIXELS} pixels were found that have data on two dates, too "
                "few to compare their bands. Crop the dates to a larger piece of shared ground."
            )
        components = np.array(list(map(_principal_components, (before, after), is_noisy)))
        planes = np.array([project(components[0], before), project(components[1], after)])
        is_used = _is_textured(planes, is_noisy.all(axis=0))
        planes[..., ~is_used] = np.nan
        # Noise would bias the map, and the means of windows have little of it.
        points, n_independent = window_means(np.concatenate(planes), cls.window)
        # The first fit is to the directions of the gradients, which no region can pull far.
        kept = np.diff(points, axis=0)
        kept /= np.linalg.norm(kept, axis=1, keepdims=True).clip(1e-9)
        for least_share in 0.5, 0.2:
            first, second = _canonical_variates(kept)
            residuals = points @ np.hstack([-first, second]).T
            noise = Noise.fit(residuals, n_independent, least_share)
            kept = points[noise.squares(residuals) <= noise.calm**2]
        components[..., -1] -= kept.mean(axis=0).reshape(2, -1)
        return cls(components, _canonical_variates(kept), is_used)

    def differences(self, before: np.ndarray, after: np.ndarray, corner: Corner) -> np.ndarray:
        """Return planes (k, rows, cols), with NaN in gaps."""
        first, second = self.variates @ self.components
        return project(second, after) - project(first, before)

    def uncorrected(self, before: np.ndarray, after: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Return the plain differences, so that a length of 1 is the first date's spread."""
        components = self.components[0] / before.shape[-1] ** 0.5
        return project(components, after) - project(components, before)


@np.errstate(invalid="ignore", over="ignore")
def project(affine: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return an image's planes (k, rows, cols) under a map (k, bands + 1), with NaN in gaps."""
    planes = np.tensordot(affine[:, :-1].astype(image.dtype), image, (1, 2))
    planes += affine[:, -1, None, None].astype(image.dtype)
    planes[:, ~np.isfinite(planes.sum(axis=0))] = np.nan
    return planes.clip(-_LARGEST, _LARGEST).astype("f4", copy=False)


def _principal_components(image: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """Return the map (k, bands + 1) to those of the standardised bands, without their extremes."""
    places = np.flatnonzero(is_used)
    pixels = image.reshape(-1, image.shape[-1])[places[:: len(places) // 5000 + 1]].astype(float)
    lowest, middle, highest = np.quantile(pixels, [0.01, 0.5, 0.99], axis=0)
    centred = pixels.clip(lowest, highest) - middle
    correlations, divisors = unit_diagonal(np.atleast_2d(np.cov(centred.T)))
    axes = np.linalg.eigh(correlations)[1].T[-_MOST_COMPONENTS:] / np.sqrt(diagonals(divisors))
    return np.column_stack([axes, -axes @ middle])


def _is_textured(planes: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Tell which known pixels have texture on both dates of the planes (2, k, rows, cols)."""
    planes = np.where(is_known, planes, np.nan)
    gradients = planes - np.roll(planes, 3, axis=-1)
    energies = blur(np.nan_to_num(np.einsum("tkyx,tkyx->tyx", gradients, gradients)), 2.5)
    usual = np.quantile(energies.reshape(2, -1)[:, np.flatnonzero(is_known)[::7]], 0.9, axis=1)
    is_textured = is_known & (energies >= _LEAST_TEXTURE**2 * usual[:, None, None]).all(axis=0)
    return is_textured if is_textured.sum() > is_known.sum() / 10 else is_known


def _canonical_variates(points: np.ndarray) -> np.ndarray:
    """Return the maps (2, k, k) of points (n, 2k) to the variates, the most correlated first."""
    k = points.shape[1] // 2
    joint = np.cov(points.T, bias=True) + 1e-6 * np.eye(2 * k)  # A band may be constant.
    first, second = matrix_power(np.array([joint[:k, :k], joint[k:, k:]]), -0.5)
    left, _, right = np.linalg.svd(first @ joint[:k, k:] @ second)
    return np.array([left.T @ first, right @ second])
