"""Images as covariance matrices of their subbands."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator
from .._checks.arrays import check_finite
from .._checks.images import Images, as_images, batches, stack, typical_power
from .._checks.levels import check_power_range, power_range
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._filterbanks.descriptors import DESCRIPTORS, SubbandSettings
from .._filterbanks.wavelets import find_decomposition
from .._linalg.m_estimators import ESTIMATORS
from .._parallel import map_in_threads
from ._extraction import Extractor, TooSmallError, cached_extractor, subbands

#: In mean squares. That is 32 times in value, well inside the 255 between two conventions.
_REACH = 1e3


class SubbandCovariances(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Describe each image by covariance matrices of its wavelet or Gabor subbands.

    Images are an array (n, h, w) or (n, h, w, channels), or a list of images of differing
    sizes. Values count as they are, in any real dtype, so images on another scale than the
    training ones are refused unless `normalize` is set. The result, (n, F, m, m), is always
    positive definite: flat images and grey stored as RGB get a floor that scales with the image.

    Grey images of 8 or 16 bits or in single precision are filtered in single precision for
    "neighbors", where that keeps each matrix within a Riemannian distance of 1e-4. Images that
    are too smooth for that, small ones, and all in double precision are filtered in double.

    Parameters
    ----------
    wavelet : str or pywt.Wavelet, default="dtcwt"
        "dtcwt" (dual-tree complex, 6 orientations), "gabor", "cwt" (Lina's complex Daubechies
        wavelet, 3 orientations), or a discrete wavelet of PyWavelets, such as "db4".
    n_scales : int, default=2
        Number of scales. Images need at least ``2 ** n_scales`` pixels on each side.
    descriptor : {"neighbors", "orientations", "structure", "material"}, default="neighbors"
        "neighbors" is the papers': a matrix per subband and neighbourhood, Hermitian if the
        wavelet is complex. "orientations" gives one real matrix per scale, which relates the
        orientations' energies. "structure" adds derivatives to that. "material", the most
        accurate, adds local shapes that do not depend on direction, and links between scales.
    neighborhoods : sequence of (rows, columns), default=((1, 2), (2, 1))
        For "neighbors": the shapes, all of one area. m is that area times the channels.
    modulus : bool, default=False
        For "neighbors": whether to take the coefficients' moduli, which gives real matrices.
    estimator : {"scm", "tyler", "huber"}, default="scm"
        The covariance estimator, as in :class:`SignalCovariances`.
    n_jobs : int, optional
        Number of threads.
    n_orientations : int, default=3
        For "gabor": the number of orientations.
    normalize : bool, default=False
        Whether to divide each channel by its local brightness, and then the image by its
        standard deviation, so that lighting, its colour, and contrast do not matter.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    n_channels_ : int
        The images' channels; 1 for grey.
    power_ : float
        The mean square of the first training images, which lends its scale to all-black images.
    power_range_ : tuple of float
        The mean squares beyond which images are refused as being on another scale.

    See Also
    --------
    make_texture_classifier : A whole classifier that begins with this transformer.
    TangentSpace : Turn the matrices into vectors.

    References
    ----------
    .. [1] N. Kingsbury, "Complex wavelets for shift invariant analysis and filtering of
       signals", Applied and Computational Harmonic Analysis 10(3), 2001.
    .. [2] O. Tuzel, F. Porikli and P. Meer, "Region covariance: a fast descriptor for detection
       and classification", ECCV, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SubbandCovariances
    >>> images = np.random.default_rng(0).random((5, 64, 64))
    >>> transformer = SubbandCovariances("db4")
    >>> transformer.fit_transform(images).shape
    (5, 12, 2, 2)
    >>> transformer.get_feature_names_out()[0]
    'scale1_horizontal_1x2'
    """

    def __init__(
        self,
        wavelet: Any = "dtcwt",
        n_scales: int = 2,
        descriptor: str = "neighbors",
        neighborhoods: ArrayLike = ((1, 2), (2, 1)),
        modulus: bool = False,
        estimator: str = "scm",
        n_jobs: int | None = None,
        *,
        n_orientations: int = 3,
        normalize: bool = False,
        verbose: bool = False,
    ) -> None:
        self.wavelet = wavelet
        self.n_scales = n_scales
        self.descriptor = descriptor
        self.neighborhoods = neighborhoods
        self.modulus = modulus
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.n_orientations = n_orientations
        self.normalize = normalize
        self.verbose = verbose

    def _settings(self) -> SubbandSettings:
        check_number("n_scales", self.n_scales, 1, integer=True)
        check_number("n_orientations", self.n_orientations, 1, 64, integer=True)
        check_choice("descriptor", self.descriptor, DESCRIPTORS)
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_choice("modulus", self.modulus, (False, True))
        check_choice("normalize", self.normalize, (False, True))
        check_n_jobs(self.n_jobs)
        find_decomposition(self.wavelet, self.n_orientations)
        return SubbandSettings(
            self.wavelet,
            int(self.n_scales),
            int(self.n_orientations),
            self.descriptor,
            _check_neighborhoods(self.neighborhoods),
            self.modulus,
            self.normalize,
            self.estimator,
        )

    def _learn_layout(self, images: Images) -> None:
        self._names = _extractor(self._settings(), images, 0, images[0].shape[-1]).names
        self.power_, self.n_channels_ = typical_power(images) or 1.0, images[0].shape[-1]

    def _learn_scale(self, powers: np.ndarray) -> None:
        low, high = (0, np.inf) if self.normalize else power_range(powers, _REACH)
        self.power_range_ = (float(low), float(high))

    def _compute(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrices, and each image's mean square."""
        settings = self._settings()
        layout = _extractor(settings, images, 0, self.n_channels_)
        out = np.empty((len(images), *layout.sample_shape), layout.dtype)
        powers = np.empty(len(images))

        def fill(rows: list[int]) -> None:
            extractor = _extractor(settings, images, rows[0], self.n_channels_)
            with np.errstate(all="ignore"):
                matrices, powers[rows] = extractor(stack(images, rows), self.power_)
            check_finite(matrices, rows)
            out[rows] = matrices

        map_in_threads(fill, batches(images), self.n_jobs, self._progress_label())
        return out, powers

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Check the parameters and the images, and note their channels and their scale.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The training images.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        images, powers = as_images(X), []
        for rows in batches(images):
            check_finite(batch := stack(images, rows), rows)
            powers.append(np.square(batch, dtype=float).mean(axis=(1, 2, 3)))
        self._learn_layout(images)
        self._learn_scale(np.concatenate(powers))
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:  # type: ignore[override]
        """Fit and transform, reading the images only once.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The training images.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n, F, m, m)
            Positive definite matrices, in the order of `get_feature_names_out`.
        """
        self._learn_layout(images := as_images(X))
        matrices, powers = self._compute(images)
        self._learn_scale(powers)
        return matrices

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute the matrices.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            Images of any size, with the channels seen in `fit`.

        Returns
        -------
        ndarray of shape (n, F, m, m)
            Positive definite matrices, in the order of `get_feature_names_out`.
        """
        self._check_fitted()
        matrices, powers = self._compute(as_images(X))
        if not self.normalize:
            cure = "Put both on one scale, as datasets.read_image does, or set normalize=True."
            check_power_range(powers, np.array(self.power_range_), cure)
        return matrices

    def subbands(self, image: ArrayLike) -> dict[str, dict[str, np.ndarray]]:
        """Decompose one grey image, as it is: `modulus` and `normalize` are not applied.

        Parameters
        ----------
        image : array-like of shape (h, w)
            The image. The transformer need not be fitted.

        Returns
        -------
        dict of dict of ndarray
            The coefficients by scale and orientation, such as ``["scale1"]["45deg"]``. They
            equal those of PyWavelets in symmetric mode, and those of the ``dtcwt`` package.
        """
        images, settings = as_images([image]), self._settings()
        if images[0].shape[-1] != 1:
            raise ValueError(f"image must be grey, with shape (h, w); got {images[0].shape}.")
        check_finite(images[0][None], [0])
        _extractor(settings, images, 0, 1)  # Refuses an image that is too small.
        return subbands(settings, images[0][..., 0])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices by scale, orientation and neighbourhood.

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
        return np.array(self._names, dtype=object)


def _extractor(settings: SubbandSettings, images: Images, row: int, n_channels: int) -> Extractor:
    height, width, found = images[row].shape
    if found != n_channels:
        raise ValueError(
            f"Sample {row} of X has {found} channels, but the first training image has "
            f"{n_channels}. Make all images grey, or all colour, as "
            "datasets.read_image does. A single image goes in a list: [image]."
        )
    try:
        return cached_extractor(settings, (height, width, n_channels))
    except TooSmallError:
        raise ValueError(
            f"Sample {row} of X, at {height} x {width} pixels, is too small for n_scales="
            f"{settings.n_scales} and these neighborhoods. Use larger images or fewer scales, and "
            "put any channels on the last axis. A single image goes in a list: [image]."
        ) from None


def _check_neighborhoods(neighborhoods: Any) -> tuple[tuple[int, ...], ...]:
    table = np.array(neighborhoods, dtype=object)
    if table.shape[1:] != (2,) or not len(table):
        raise ValueError(
            f"neighborhoods must list (rows, columns) pairs, like [(2, 2)]; got {neighborhoods!r}."
        )
    for side in table.flat:
        check_number("Each side in neighborhoods", side, 1, 64, integer=True)
    shapes = tuple(map(tuple, table.tolist()))
    if len(set(shapes)) < len(shapes):
        raise ValueError(f"neighborhoods lists a shape twice: {neighborhoods!r}.")
    if len({rows * columns for rows, columns in shapes}) > 1:
        raise ValueError(
            f"neighborhoods {neighborhoods!r} differ in area, so their matrices would differ in "
            "size. Give each area its own pipeline that ends in TangentSpace, and join those "
            "with FeatureUnion."
        )
    return shapes
