"""A texture's familiarity: a `NearestGallery` in the few coordinates that tell textures apart.

Among all features, another view of a known texture lies nearly as far away as an unknown one. So
distances are taken among the classes' linear scores, which ignore what the copies vary, and a few
principal components, which show what no class explains. Those are whitened within the classes and
put on a sphere, since the unseen parts of a texture keep its direction better than its length.
"""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy import linalg
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._base.estimator import StackEstimator
from .._base.folds import held_out_groups, make_folds
from ..classification._labels import memberships
from ..classification._limit import familiarity, nearest_squares
from ..classification._ridge import RidgeProblem
from ..classification.gallery import NearestGallery

#: Principal components make up the coordinates to this number. A model of steel tells VisTex from
#: steel with an AUC of 93 by 7 coordinates, 97 by 12, and 98 by these.
_MIN_COORDINATES = 24
#: The ridge's, as the recipe's classifier has it.
_PENALTY = np.array([0.3])
#: This share of each coordinate's variance is added within classes, where few samples have none.
_VARIANCE_FLOOR = 1e-3
#: The shares of held-out vectors that lie beyond the limit, without and with copies among them.
#: Copies vary more than images, of which about 1 in 100 then does on VisTex and steel.
_RATE_OF_IMAGES, _RATE_WITH_COPIES = 0.01, 0.03


class TextureGallery(StackEstimator):
    """The familiarity of a `TexturePipeline`'s vectors, whatever its classifier is."""

    def fit(
        self,
        vectors: np.ndarray,
        classes: np.ndarray,
        groups: np.ndarray,
        n_images: int,
        background: np.ndarray,
    ) -> Self:
        """Fit to the vectors (n, p) of `n_images` images and then of their copies.

        `background` (k, p) describes images without texture, such as a blank frame or pure noise.
        """
        self.mean_ = vectors.mean(axis=0)
        centred = (vectors - self.mean_).astype(np.float32)
        # Numbered by their first rows, the classes get the same folds whatever their names are.
        classes = np.unique(classes, return_index=True)[1].argsort().argsort()[classes]
        self.projection_, points = _fit_projection(centred, classes, make_folds(classes, groups))
        # At the points' full radius, the AUC for unknown materials is a point lower.
        self.height_ = float(np.linalg.norm(points, axis=1).mean()) / 3 or 1.0
        has_copies = len(vectors) > n_images
        self.nearest_ = NearestGallery(_RATE_WITH_COPIES if has_copies else _RATE_OF_IMAGES)
        self.nearest_.fit(self._on_sphere(points), groups=held_out_groups(classes, groups))
        self.background_ = background
        if len(background):
            self.background_limit_ = nearest_squares(vectors[:n_images], background).min() / 2
        return self

    def score_samples(self, vectors: np.ndarray) -> np.ndarray:
        """Return the familiarities (n,) of vectors (n, p), which are negative beyond the limit."""
        points = (vectors - self.mean_) @ self.projection_
        scores = self.nearest_.score_samples(self._on_sphere(points))
        if not len(self.background_):
            return scores
        # In so few coordinates, noise looks like the finest texture that is known. Among all
        # features it lies much nearer to the background than any training image does.
        squares = nearest_squares(vectors, self.background_)
        clearances = -familiarity(squares, self.background_limit_)
        return np.where(clearances < 0, np.minimum(scores, clearances.clip(-1)), scores)

    def _on_sphere(self, points: np.ndarray) -> np.ndarray:
        """Normalise, after a constant coordinate that keeps angles meaningful near the origin."""
        lifted = np.column_stack([points, np.full(len(points), self.height_)])
        return normalize(lifted).astype(np.float32)


def _fit_projection(
    centred: np.ndarray, classes: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear map (p, d), and the training vectors' held-out coordinates (n, d).

    A vector's scores come from a ridge that has not seen its fold. Fitted ones would lie closer
    to their class than those of any new image.
    """
    ridge = RidgeProblem(centred, classes, folds).regression(np.ones(len(classes)), _PENALTY)
    n_components = max(_MIN_COORDINATES - len(ridge.coef), 1)
    components = randomized_svd(centred, n_components, n_iter=2, transpose=False, random_state=0)[2]
    points = np.hstack([ridge.held_out, centred @ components.T])
    members = memberships(classes)
    residuals = points - (members.T @ points / members.sum(axis=0)[:, None])[classes]
    floors = _VARIANCE_FLOOR * points.var(axis=0) + np.finfo(np.float32).tiny
    whitening = linalg.inv(linalg.cholesky(np.cov(residuals.T) + np.diag(floors)))
    return np.vstack([ridge.coef, components]).T @ whitening, points @ whitening
