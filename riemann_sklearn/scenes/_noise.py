"""The noise of the differences between two dates, estimated from the ground that did not change."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtr, chdtri

from .._linalg.whitening import whitener
from ._planes import blur, window_area

#: The share of a Gaussian that is kept when outliers are clipped, as in the reweighted minimum
#: covariance determinant (Rousseeuw and Van Driessen, 1999).
_KEPT = 0.975
#: Change is certain if noise gives so long a difference in fewer than this share of windows. It
#: keeps the false alarms of simulated speckle under 0.05% of the pixels.
CHANCE = 1e-5
#: The least variance of a difference, so that rounding is no change between dates without noise.
_LEAST_VARIANCE = 1e-6


def window_means(planes: np.ndarray, sigma: float) -> tuple[np.ndarray, float]:
    """Return the means (n, d) of some Gaussian windows, and how many independent ones would fit."""
    is_known = ~np.isnan(planes).any(axis=0)
    stride = int(np.sqrt(is_known.sum() / 8000)) + 1
    sums = blur(np.where(is_known, planes, 0), sigma, stride)
    shares = blur(is_known.astype("f4"), sigma, stride)
    is_used = shares >= shares.max() / 2
    means = sums[:, is_used] / shares[is_used].clip(1e-9)
    return means.T.astype(float), 1 + is_known.sum() / window_area(sigma)


@dataclass(frozen=True)
class Noise:
    """A Gaussian: its `centre` (d,), a `whitening` (d, d), and its degrees of freedom."""

    centre: np.ndarray
    whitening: np.ndarray
    rank: float

    @classmethod
    def fit(cls, points: np.ndarray, n_independent: float, least_share: float) -> Noise:
        """Begin with the densest `least_share` of the points (n, d), and clip repeatedly.

        With few independent points for each dimension, chance would pick that share and its
        correlations. Then up to half of the points are kept, and the correlations are shrunk.
        """
        shrinkage = min(points.shape[1] / n_independent, 1)
        share = np.clip(20 * shrinkage, least_share, 0.5)
        starts, others = (points[:: len(points) // n + 1] for n in (50, 500))
        radii = np.sort(cdist(starts, others))[:, int(share * len(others))]
        squares = cdist([starts[radii.argmin()]], points, "sqeuclidean")[0]
        cut, n_kept = 0.0, 0
        for _ in range(30):
            least = np.sort(squares)[int(share * len(points))]
            kept = points.compress(squares <= max(cut, least), axis=0)
            noise = cls._of_clipped(kept, shrinkage)
            if abs(len(kept) - n_kept) <= len(points) / 500:
                break
            squares, cut, n_kept = noise.squares(points), noise.calm**2, len(kept)
        return noise

    @classmethod
    def _of_clipped(cls, points: np.ndarray, shrinkage: float) -> Noise:
        n, d = points.shape
        centre = np.ones(n) @ points / n  # Far quicker than mean() on a long first axis.
        centred = points - centre
        # Clipping shrinks a Gaussian's covariance by this known factor.
        covariance = centred.T @ centred / n * _KEPT / chdtr(d + 2, chdtri(d, 1 - _KEPT))
        covariance *= 1 - shrinkage * (1 - np.eye(d))
        whitening = whitener(covariance + _LEAST_VARIANCE * np.eye(d), null=0)
        rank = max(np.trace(whitening @ covariance @ whitening.T), 1)
        return cls(centre, whitening, float(rank))

    def squares(self, points: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distances of points (..., d)."""
        white = (points - self.centre) @ self.whitening.T
        return np.einsum("...d,...d->...", white, white)

    @property
    def calm(self) -> float:
        """Return the distance that most of the noise stays below."""
        return float(np.sqrt(chdtri(self.rank, 1 - _KEPT)))

    @property
    def limit(self) -> float:
        """Return the distance beyond which change is certain."""
        return float(np.sqrt(chdtri(self.rank, CHANCE)))
