"""Finding surface defects after seeing only good parts."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from .._checks.arrays import check_finite
from .._checks.errors import SampleError, sample_at
from .._checks.images import Images, as_images
from .._checks.parameters import check_n_jobs, check_number
from .._linalg.chunks import map_rows
from .._parallel import map_in_threads
from ..classification._limit import familiarity, nearest_squares
from ..preprocessing import TangentSpace
from ..textures._network import Network, NetworkEstimator, from_0_to_1
from ._gallery import draw_windows, fit_gallery, pool
from ._windows import (
    CELL,
    WINDOW,
    count_scales,
    enlarge,
    fit_ridge,
    network_features,
    probe,
    pyramid,
    window_matrices,
)

#: The least side of an image, and its most channels.
MIN_SIDE, MAX_COLOURS = 32, 16

Result = TypeVar("Result")
#: What is added to the windows' matrices, and their tangent space.
Space = tuple[np.ndarray, TangentSpace]


def _fit_space(grids: Sequence[np.ndarray]) -> Space:
    sample = draw_windows(grids, 500)
    ridge = fit_ridge(sample)
    return ridge, TangentSpace().fit(sample + ridge)


def _vectors(space: Space | None, grid: np.ndarray) -> np.ndarray:
    """Return the tangent vectors (h, w, p) of a grid of matrices, or a network's as they are."""
    if space is None:
        return grid
    ridge, tangent = space
    windows = grid.reshape(-1, *ridge.shape)
    vectors = map_rows(
        lambda rows: np.asarray(tangent.transform(windows[rows] + ridge), np.float32),
        len(windows),
        ridge.size,
        None,
    )
    return vectors.reshape(*grid.shape[:2], -1)


class DefectDetector(OutlierMixin, NetworkEstimator):
    """Find defects in images of a surface, after seeing only good ones.

    Each window of an image is compared with the nearest in a gallery of good windows, and an image
    is as unfamiliar as its worst window. Windows are described by covariance matrices of local
    filters, in the tangent space, or by a pretrained network. The limit comes from training images
    that were held out of the gallery. A defective image or two among them makes it less sensitive,
    and `held_out_familiarity_` helps to find those.

    Images are an array (n, h, w) or (n, h, w, channels), or a list of images of differing sizes.

    Parameters
    ----------
    network : str or path, optional
        A model of the Hugging Face hub, such as "facebook/dinov2-small", or a folder that holds
        one. It is more accurate and slower, needs the ``networks`` extra, and takes grey or RGB
        images as unsigned integers or from 0 to 1.
    false_alarm_rate : float, default=0.05
        The share of good images, of the training images' size, that may be flagged.
    device : str, default="cpu"
        Where the network runs, such as "cuda".
    n_jobs : int, optional
        Number of threads, each of which takes an image at a time.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    galleries_ : list of ndarray of shape (n_windows, n_directions)
        The good windows at each scale. Without a network, images of 512 pixels a side or more
        are also judged at half their size, and so on.
    distance_limits_ : list of float
        The squared distance from each gallery beyond which a window is a defect.
    held_out_familiarity_ : ndarray of shape (n,)
        Each training image's score while it was held out. Look at those with negative ones, and
        fit again without any that are defective.
    n_channels_ : int
        The images' channels; 1 for grey.
    offset_ : float
        Zero: the score below which an image is defective.

    See Also
    --------
    overlay_heat_map : Lays a heat map over its image.
    OutlierDetector : Finds unusual matrices.

    References
    ----------
    .. [1] K. Roth, L. Pemula, J. Zepeda, B. Schölkopf, T. Brox and P. Gehler, "Towards total recall
       in industrial anomaly detection", CVPR, 2022.
    .. [2] O. Tuzel, F. Porikli and P. Meer, "Region covariance: a fast descriptor for detection
       and classification", ECCV, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import DefectDetector
    >>> images = np.random.default_rng(0).normal(0.5, 0.05, (22, 96, 96))
    >>> images[21, 40, 20:70] -= 0.2  # A scratch.
    >>> detector = DefectDetector().fit(images[:20])
    >>> detector.predict(images[20:])
    array([ 1, -1])
    >>> heat = detector.heat_map(images[21])
    >>> print(heat[40, 45] > 0, heat[80, 45] > 0)
    True False
    """

    _depths = (0.25, 0.5)

    def __init__(
        self,
        network: str | os.PathLike[str] | None = None,
        *,
        false_alarm_rate: float = 0.05,
        device: str = "cpu",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.network = network
        self.false_alarm_rate = false_alarm_rate
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn what good windows look like, and the limit.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            Good images. Twenty or more, of different items, give a reliable limit. Copies count
            once.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted detector.
        """
        check_number("false_alarm_rate", self.false_alarm_rate, 0, 0.5, above=True)
        check_n_jobs(self.n_jobs)
        images = as_images(X)
        self.n_channels_, self.galleries_ = images[0].shape[2], []
        network = None if self.network is None else self._fit_network()
        self._cell, self._n_features = probe(network) if network else (CELL, 0)
        self._window = 0 if network else WINDOW
        side = int(np.median([min(image.shape[:2]) for image in images]))
        n_scales = 1 if network else count_scales(side)
        described = self._map(functools.partial(self._describe, network, n_scales), images)
        # Windows are drawn at random, which must not depend on the order of the images. And an
        # image is not held out while its copy stays, so copies are dropped.
        checksums = [grids[0].sum(dtype=float) for grids in described]
        _, distinct, places = np.unique(checksums, return_index=True, return_inverse=True)

        scales = list(zip(*(described[row] for row in distinct), strict=True))
        self._spaces = [None if network else _fit_space(grids) for grids in scales]
        rate = self.false_alarm_rate / n_scales
        fitted = [
            fit_gallery([_vectors(space, grid) for grid in grids], self._cell, self._window, rate)
            for space, grids in zip(self._spaces, scales, strict=True)
        ]
        self._projections, galleries, limits, held_out = zip(*fitted, strict=True)
        if math.inf in limits:
            raise ValueError(
                "The good images are all alike, or blank, so they do not show how much good parts "
                "vary. Use images of several items."
            )
        self.held_out_familiarity_ = np.min(held_out, axis=0)[places]
        self.galleries_, self.distance_limits_, self.offset_ = list(galleries), list(limits), 0.0
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "galleries_", None))

    def _map(self, task: Callable[[np.ndarray], Result], images: Images) -> list[Result]:
        """Check each image, and run the task on its pixels."""

        def run(row: int) -> Result:
            return task(self._pixels(images[row], row))

        return map_in_threads(run, range(len(images)), self.n_jobs, self._progress_label())

    def _pixels(self, image: np.ndarray, row: int) -> np.ndarray:
        height, width, n_channels = image.shape
        if min(height, width) < MIN_SIDE or n_channels > MAX_COLOURS:
            raise SampleError(
                sample_at(row),
                f"has shape {image.shape}, but an image needs {MIN_SIDE} pixels on each side, and "
                f"at most {MAX_COLOURS} channels on its last axis. A single image goes in a list.",
            )
        if n_channels != self.n_channels_:
            raise SampleError(
                sample_at(row),
                f"has {n_channels} channel(s), but the first good image has {self.n_channels_}. "
                "Make all images grey, or all colour.",
            )
        check_finite(image[None], [row])
        if self._n_features:
            return from_0_to_1(image, row).astype(np.float32)
        # Units do not matter, so any are brought into the range of single precision.
        largest = max(float(image.max()), -float(image.min()))
        return np.divide(image, largest or 1).astype(np.float32)

    def _describe(
        self, network: Network | None, n_scales: int, pixels: np.ndarray
    ) -> list[np.ndarray]:
        """Return the windows at each scale, as grids of matrices or of features."""
        if network:
            return [network_features(network, self._cell, self._n_features, pixels)]
        return [window_matrices(image) for image in pyramid(pixels, n_scales)]

    def _network_in_use(self) -> Network | None:
        self._check_fitted()
        return self._fitted_network() if self._n_features else None

    def _heat(self, network: Network | None, pixels: np.ndarray) -> np.ndarray:
        maps = []
        for scale, grid in enumerate(self._describe(network, len(self.galleries_), pixels)):
            points = _vectors(self._spaces[scale], grid) @ self._projections[scale]
            squares = nearest_squares(points.reshape(-1, points.shape[2]), self.galleries_[scale])
            squares = pool(squares.reshape(grid.shape[:2]), self._cell, self._window)
            # A network's cells span the image exactly. The last of ours may reach beyond it.
            span = pixels.shape if network else tuple(n * CELL * 2**scale for n in squares.shape)
            squares = enlarge(squares, span)[: pixels.shape[0], : pixels.shape[1]]
            maps.append(-familiarity(squares, self.distance_limits_[scale]))
        return functools.reduce(np.maximum, maps)

    def heat_map(self, image: ArrayLike) -> np.ndarray:
        """Show where one image is unlike the good ones.

        Parameters
        ----------
        image : array-like of shape (h, w) or (h, w, channels)
            The image.

        Returns
        -------
        ndarray of shape (h, w)
            Minus each place's familiarity, so higher is worse, and a defect is positive. Its
            maximum is minus the image's `score_samples`.
        """
        return self._heat(self._network_in_use(), self._pixels(as_images([image])[0], 0))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Tell how familiar each image's worst window is.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        ndarray of shape (n,)
            The logarithm of the limit over that window's squared distance from the gallery. Higher
            is more familiar, and a defective image is negative.
        """
        network = self._network_in_use()
        peaks = self._map(lambda pixels: self._heat(network, pixels).max(), as_images(X))
        return -np.array(peaks, float)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute how far images lie within the limit.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        ndarray of shape (n,)
            `score_samples` minus `offset_`, which is negative for defective images.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Tell defective images from good ones.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        ndarray of shape (n,)
            1 for a good image, and -1 for a defective one.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)
