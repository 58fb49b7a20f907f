"""Finding surface defects after seeing only good parts."""

from __future__ import annotations

import functools
import math
import os
import statistics
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from .._base.folds import held_out_groups
from .._checks.arrays import as_numbers, check_finite
from .._checks.errors import SampleError, sample_at
from .._checks.groups import encode_groups
from .._checks.images import as_images
from .._checks.parameters import check_n_jobs, check_number
from .._kernels.windows import CELL
from .._linalg.chunks import map_rows
from .._parallel import map_in_threads
from ..classification._limit import familiarity
from ..preprocessing import TangentSpace
from ..textures._network import Network, NetworkEstimator, from_0_to_1
from ._gallery import draw_windows, fit_gallery
from ._windows import (
    Windows,
    count_scales,
    enlarge,
    fit_ridge,
    network_features,
    probe,
    pyramid,
)

#: The least side of an image, and its most channels.
MIN_SIDE, MAX_COLOURS = 32, 16
#: The windows whose mean is the base point of the tangent space.
_REFERENCE_WINDOWS = 500

Result = TypeVar("Result")
#: What is added to the windows' matrices, and their tangent space.
Space = tuple[np.ndarray, TangentSpace]


def _as_images(X: Any) -> list[np.ndarray]:
    """Return `as_images`, but leave masked arrays as they are."""
    images = as_images(X)
    given = X if isinstance(X, Sequence | np.ma.MaskedArray) else images
    pairs = zip(given, images, strict=True)
    return [np.ma.atleast_3d(own) if np.ma.is_masked(own) else image for own, image in pairs]


def _check_region(region: ArrayLike) -> np.ndarray:
    values = as_numbers(region, "region")
    if values.ndim != 2 or np.isnan(values).any() or not values.any():
        raise ValueError(
            "region must be a mask (height, width) without NaN, true for the pixels to judge; got "
            f"shape {values.shape} with {np.count_nonzero(values)} such pixels."
        )
    return values != 0


def _find_copies(images: Sequence[Windows]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the distinct images, and which of those each image equals.

    Only they are learned from, since an image is not held out while its copy stays.
    """
    checksums = [image.values.sum(dtype=float) for image in images]
    _, first, places = np.unique(checksums, return_index=True, return_inverse=True)
    return np.unique(first[places], return_inverse=True)


def _fit_space(images: Sequence[Windows]) -> Space:
    sample = draw_windows([image.values for image in images], _REFERENCE_WINDOWS)
    ridge = fit_ridge(sample)
    return ridge, TangentSpace().fit(sample + ridge)


def _vectors(space: Space | None, windows: Windows) -> Windows:
    """Turn matrices into tangent vectors. A network's features stay as they are."""
    if space is None:
        return windows
    ridge, tangent = space
    matrices = windows.values[:, : len(ridge), : len(ridge)]  # The filters that the model knows.
    vectors = map_rows(
        lambda rows: np.asarray(tangent.transform(matrices[rows] + ridge), np.float32),
        len(matrices),
        ridge.size,
        None,
    )
    return windows._replace(values=vectors)


class DefectDetector(OutlierMixin, NetworkEstimator):
    """Find defects in images of a surface, after seeing only good ones.

    Each window of an image is compared with the nearest in a gallery of good windows, relative to
    how much good windows like that one vary. An image is as unfamiliar as its worst place. Windows
    are described by covariance matrices of local filters, in the tangent space, or by a pretrained
    network. The limit comes from training images that were held out of the gallery. A few clearly
    defective images among them are left out, and `held_out_familiarity_` shows them.

    Images are an array (n, h, w) or (n, h, w, channels), or a list of images of differing sizes.
    The masked pixels of masked arrays are not judged; ``datasets.read_image(path, masked=True)``
    masks the transparent ones.

    Parameters
    ----------
    network : str or path, optional
        A model of the Hugging Face hub, such as "facebook/dinov2-small", or a folder that holds
        one. It is more accurate and slower, needs the ``networks`` extra, and takes grey or RGB
        images as unsigned integers or from 0 to 1.
    region : array-like of shape (h, w), optional
        True for the pixels to judge. The others have no effect, and all images need its size.
    false_alarm_rate : float, default=0.05
        The share of good images, of the training images' size, that are flagged.
    device : str, default="cpu"
        Where the network runs, such as "cuda".
    n_jobs : int, optional
        Number of threads, each of which takes an image at a time.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    galleries_ : list of NearestGallery
        The good windows at each scale. Without a network, images of 512 pixels a side or more
        are also judged at half their size, and so on.
    distance_limits_ : list of float
        The pooled squared distance from each gallery beyond which a place is a defect.
    held_out_familiarity_ : ndarray of shape (n,)
        Each training image's score while it was held out. Look at those with negative ones, and
        fit again without any that are defective.
    region_ : ndarray of bool of shape (h, w), or None
        The pixels that are judged.
    n_channels_ : int
        The images' channels; 1 for grey.
    offset_ : float
        Zero: the score below which an image is defective.

    See Also
    --------
    overlay_heat_map : Lays a heat map over its image.
    NearestGallery : Judges the windows' vectors.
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

    __metadata_request__fit: ClassVar = {"groups": True}
    _depths = (0.25, 0.5)

    def __init__(
        self,
        network: str | os.PathLike[str] | None = None,
        *,
        region: ArrayLike | None = None,
        false_alarm_rate: float = 0.05,
        device: str = "cpu",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.network = network
        self.region = region
        self.false_alarm_rate = false_alarm_rate
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: None = None, groups: ArrayLike | None = None) -> Self:
        """Learn what good windows look like, and the limit.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            Good images. Twenty or more, of different items, give a reliable limit. Copies count
            once.
        y : None
            Ignored.
        groups : array-like of shape (n,), optional
            The item or batch of each image. Those of one group are held out together, so the limit
            holds for new ones. By default, runs of neighbouring images are.

        Returns
        -------
        self
            The fitted detector.
        """
        check_number("false_alarm_rate", self.false_alarm_rate, 0, 0.5, above=True)
        check_n_jobs(self.n_jobs)
        images = _as_images(X)
        groups = encode_groups(groups, len(images))[1]
        self.n_channels_, self.galleries_ = images[0].shape[2], []
        self.region_ = None if self.region is None else _check_region(self.region)
        network = None if self.network is None else self._fit_network()
        self._cell, self._n_features = probe(network) if network else (CELL, 0)
        counts = [count_scales(self._mask(image, row)) for row, image in enumerate(images)]
        n_scales = 1 if network else statistics.median_low(counts)
        described = self._map(functools.partial(self._describe, network, n_scales), images)
        distinct, originals = _find_copies([scales[0] for scales in described])
        units = held_out_groups(np.zeros_like(distinct), groups[distinct])

        scales = list(zip(*(described[row] for row in distinct), strict=True))
        self._spaces = [None if network else _fit_space(windows) for windows in scales]
        rate = self.false_alarm_rate / n_scales
        fitted = [
            fit_gallery([_vectors(space, each) for each in windows], units, rate)
            for space, windows in zip(self._spaces, scales, strict=True)
        ]
        self._models, limits, held_out = zip(*fitted, strict=True)
        if math.inf in limits:
            raise ValueError(
                "The good images are all alike, or blank, so they do not show how much good parts "
                "vary. Use images of several items."
            )
        self.held_out_familiarity_ = np.min(held_out, axis=0)[originals]
        self.galleries_ = [model.gallery for model in self._models]
        self.distance_limits_, self.offset_ = list(limits), 0.0
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "galleries_", None))

    def _map(self, task: Callable[..., Result], images: list[np.ndarray]) -> list[Result]:
        """Check each image, and run the task on its pixels and its mask."""

        def run(row: int) -> Result:
            return task(*self._pixels(images[row], row))

        return map_in_threads(run, range(len(images)), self.n_jobs, self._progress_label())

    def _mask(self, image: np.ndarray, row: int) -> np.ndarray:
        """Check an image's shape, and return which of its pixels are judged."""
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
        mask = np.ones((height, width), bool) if self.region_ is None else self.region_
        if mask.shape != (height, width):
            raise SampleError(
                sample_at(row),
                f"has {height} x {width} pixels, but the region has {len(mask)} x "
                f"{mask.shape[1]}. Draw the region on an image of this size.",
            )
        if np.ma.is_masked(image):
            mask = mask & ~np.ma.getmaskarray(image).any(axis=2)
        if not mask.any():
            raise SampleError(
                sample_at(row),
                "has nothing to judge: every pixel is transparent, masked or outside the region. "
                "Widen the region, or save the image without alpha.",
            )
        return mask

    def _pixels(self, image: np.ndarray, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Return an image in single precision, and which of its pixels are judged."""
        mask, image = self._mask(image, row), np.ma.getdata(image)
        if not mask.all():
            image = np.where(mask[..., None], image, image[mask].mean(axis=0).astype(image.dtype))
        check_finite(image[None], [row])
        if self._n_features:
            return from_0_to_1(image, row).astype(np.float32), mask
        # Units do not matter, so any are brought into the range of single precision.
        largest = max(float(image.max()), -float(image.min()))
        return np.divide(image, largest or 1).astype(np.float32), mask

    def _describe(
        self, network: Network | None, n_scales: int, pixels: np.ndarray, mask: np.ndarray
    ) -> list[Windows]:
        """Return the windows at each scale, as matrices or as a network's features."""
        if network:
            return [network_features(network, self._cell, self._n_features, pixels, mask)]
        return list(pyramid(pixels, mask, n_scales))

    def _network_in_use(self) -> Network | None:
        self._check_fitted()
        return self._fitted_network() if self._n_features else None

    def _heat(self, network: Network | None, pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
        described, maps = self._describe(network, len(self._models), pixels, mask), []
        for scale, windows in enumerate(described):
            squares = self._models[scale].distance_map(_vectors(self._spaces[scale], windows))
            # A network's cells span the image exactly. The last of ours may reach beyond it.
            span = pixels.shape if network else tuple(n * CELL * 2**scale for n in squares.shape)
            squares = enlarge(squares, span)[: pixels.shape[0], : pixels.shape[1]]
            maps.append(-familiarity(squares, self.distance_limits_[scale]))
        heat = functools.reduce(np.maximum, maps)
        return np.where(mask, heat, min(heat[mask].min(), -1))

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
            maximum is minus the image's `score_samples`. Pixels that are not judged have the
            lowest value, which is -1 at most.
        """
        return self._heat(self._network_in_use(), *self._pixels(_as_images([image])[0], 0))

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
        peaks = self._map(lambda *image: self._heat(network, *image).max(), _as_images(X))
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
