"""Images as covariance matrices of a pretrained network's features."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from .._base.estimator import MatrixOutputMixin
from .._base.matrices import spread_rows
from .._checks.images import Images, as_images, batches
from .._checks.limits import MAX_SIZE
from .._checks.parameters import check_number
from .._linalg.matrices import diagonals
from .._parallel import with_progress
from ._network import Network, NetworkEstimator, from_0_to_1

#: The principal directions come from at most so many images, whose maps are held meanwhile.
_N_IMAGES = 128
#: This share of a matrix's mean eigenvalue is added to each. A map may have few positions.
_RIDGE = 0.01
#: Convolutional networks halve an image five times.
_MIN_SIDE = 32

#: An image's index, and for each block its features (positions, features).
_Features = tuple[int, list[np.ndarray]]


class NetworkCovariances(MatrixOutputMixin, NetworkEstimator, auto_wrap_output_keys=None):
    """Describe each image by covariance matrices of a pretrained network's feature maps.

    The maps are read after each quarter of the network's depth. Each is projected on its principal
    directions, and gives the covariance matrix of its positions [1]_, with 1% of its mean
    eigenvalue added. This needs the ``networks`` extra.

    Images are grey or RGB. Unsigned integers run from 0 to their type's largest value, and all
    other numbers from 0 to 1. The network's image processor says how they are rescaled and
    normalised. Each is resized, uncropped and in its own proportions, to the area of that
    processor's output, usually 224 x 224 pixels. A checkpoint that lacks weights is refused, and
    no code that comes with a model is run. A pickled model holds no weights: it loads the network
    again by its name, and refuses one that answers differently.

    Parameters
    ----------
    network : str or path
        A model of the Hugging Face hub that transformers has a backbone for, such as
        "facebook/dinov2-small" or "microsoft/resnet-50", or a folder that holds one.
    n_components : int, default=64
        The side of the matrices, m, if every block has that many features.
    batch_size : int, default=8
        How many images pass through the network at once.
    device : str, default="cpu"
        Where torch runs the network, such as "cuda" or "mps".
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    blocks_ : list of int
        The F blocks that are read, counted from 1.
    components_ : list of ndarray of shape (m, features)
        Each block's principal directions, from up to 128 images spread over the training set.
    fingerprint_ : ndarray
        The network's answer to a fixed image, by which it is recognised.

    See Also
    --------
    make_texture_classifier : A whole classifier that can begin with this transformer.
    SubbandCovariances : Such matrices from wavelets, some thirty times faster.

    References
    ----------
    .. [1] P. Li, J. Xie, Q. Wang and W. Zuo, "Is second-order information helpful for large-scale
       visual recognition?", ICCV, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import NetworkCovariances
    >>> images = np.random.default_rng(0).random((2, 64, 64, 3))
    >>> NetworkCovariances("facebook/dinov2-small").fit_transform(images).shape  # doctest: +SKIP
    (2, 4, 64, 64)
    """

    _depths = (0.25, 0.5, 0.75, 1.0)

    def __init__(
        self,
        network: str | os.PathLike[str],
        n_components: int = 64,
        *,
        batch_size: int = 8,
        device: str = "cpu",
        verbose: bool = False,
    ) -> None:
        self.network = network
        self.n_components = n_components
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

    def _features(
        self, network: Network, images: Images, rows: Sequence[int]
    ) -> Iterator[_Features]:
        check_number("batch_size", self.batch_size, 1, integer=True)
        groups = [
            [rows[k] for k in group[start : start + self.batch_size]]
            for group in batches([images[row] for row in rows])
            for start in range(0, len(group), self.batch_size)
        ]
        for group in with_progress(groups, self._progress_label()):
            pixels = np.array([from_0_to_1(images[row], row) for row in group])
            height, width = pixels.shape[1:3]
            zoom = network.settings["size"] / (height * width) ** 0.5
            shape = max(round(zoom * height), _MIN_SIDE), max(round(zoom * width), _MIN_SIDE)
            maps = network.feature_maps(pixels, shape)
            for k, row in enumerate(group):
                yield row, [block[k].reshape(-1, block.shape[-1]) for block in maps]

    def _fit(self, images: Images) -> list[_Features]:
        """Learn the directions, and return the features of the images that they come from."""
        check_number("n_components", self.n_components, 1, MAX_SIZE, integer=True)
        network = self._fit_network()
        seen = list(self._features(network, images, spread_rows(len(images), _N_IMAGES).tolist()))
        blocks = list(zip(*(features for _, features in seen), strict=True))
        m = min(self.n_components, *(block[0].shape[1] for block in blocks))
        self.blocks_ = network.blocks
        self.components_ = [_principal_directions(block, m) for block in blocks]
        return seen

    def _matrices(self, images: Images, seen: list[_Features]) -> np.ndarray:
        network, m = self._fitted_network(), len(self.components_[0])
        out = np.empty((len(images), len(self.blocks_), m, m))
        others = sorted(set(range(len(images))) - {row for row, _ in seen})
        for row, features in itertools.chain(seen, self._features(network, images, others)):
            for band, directions in enumerate(self.components_):
                projected = (features[band] @ directions.T).astype(float)
                projected -= projected.mean(axis=0)
                out[row, band] = projected.T @ projected / len(projected)
        variances = diagonals(out)
        variances += _RIDGE * variances.mean(axis=-1, keepdims=True).clip(1e-12)
        return out

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Load the network, and find each block's principal directions.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, 3), or list of images
            The training images.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit(as_images(X))
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:  # type: ignore[override]
        """Fit and transform, passing each image through the network only once.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, 3), or list of images
            The training images.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n, F, m, m)
            Positive definite matrices, one for each block.
        """
        images = as_images(X)
        return self._matrices(images, self._fit(images))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute the matrices.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, 3), or list of images
            Images of any size.

        Returns
        -------
        ndarray of shape (n, F, m, m)
            Positive definite matrices, one for each block.
        """
        return self._matrices(as_images(X), [])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices by their blocks.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of shape (F,)
            The names.
        """
        self._check_fitted()
        return np.array([f"block{number}" for number in self.blocks_], dtype=object)


def _principal_directions(features: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return the strongest directions (count, p) of several arrays (positions, p) together."""
    mean = np.mean([own.mean(axis=0) for own in features], axis=0)
    scatter = np.zeros((len(mean), len(mean)))
    for centred in (own - mean for own in features):
        scatter += centred.T @ centred
    vectors = linalg.eigh(scatter, subset_by_index=(len(mean) - count, len(mean) - 1))[1]
    return vectors.T[::-1].astype(np.float32)
