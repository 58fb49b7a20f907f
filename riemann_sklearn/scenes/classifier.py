"""Maps of radar scenes and images, with spatial context."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from .._base.estimator import StackEstimator
from .._checks.limits import MAX_CHANNELS, MAX_CLASSES, MAX_ENTRIES, MAX_WINDOW
from .._checks.parameters import (
    RandomStateLike,
    check_choice,
    check_n_jobs,
    check_number,
    draw_seed,
)
from .._linalg.streams import is_dask
from .._rasters.labels import as_labels, is_labelled, smallest_dtype
from .._rasters.scene import Scene, as_scene
from .._rasters.tiles import map_tiles
from . import _compatibility
from ._cells import MATRIX_CELL, CellEncoder
from ._clusters import find_clusters
from ._filtering import TEXTURE_CELL
from ._lighting import with_other_lights
from ._mapping import Describer, Mapper, takes_matrices
from ._points import Points, draw_anywhere, draw_labelled, share_out
from ._survey import Survey, choose_middles, class_spreads, survey
from ._windows import level_of, width_of
from .landmarks import LandmarkClassifier


class _Recipe(NamedTuple):
    """What "auto" stands for, and the squared distance that stops smoothing, in class spreads."""

    windows: tuple[int, ...]
    smoothing: int
    tolerance: float
    n_landmarks: int


#: By the side of a cell. Textures drift more across an image than a radar class does.
_RECIPES = {
    1: _Recipe(windows=(2, 8, 32), smoothing=16, tolerance=2.0, n_landmarks=600),
    MATRIX_CELL: _Recipe(windows=(4, 16, 64, 128), smoothing=64, tolerance=2.0, n_landmarks=1200),
    TEXTURE_CELL: _Recipe(windows=(8, 32), smoothing=128, tolerance=4.0, n_landmarks=600),
}


class SceneClassifier(StackEstimator):
    """Learn from a few labelled pixels of a scene, and label whole scenes with spatial context.

    A scene is a field of matrices, such as polarimetric radar with any number of looks, or an
    image. It is cut into cells of 2 x 2 pixels, or 4 x 4 for textures, and each gets covariance
    matrices. Their tangent vectors are averaged over several windows, a classifier turns those
    into probabilities, and the probabilities are smoothed. Windows and smoothing stop at edges,
    which keeps small fields and thin shapes. Borders are then placed pixel by pixel.

    Scenes are mapped in overlapping tiles, so memory is bounded, there are no seams, and the map
    depends on neither threads nor Dask's chunks.

    Parameters
    ----------
    classifier : classifier, optional
        Any scikit-learn classifier, which gets the windows' tangent vectors. One of this package,
        or a pipeline that begins with one, gets the windows' mean matrices (n, F, m, m); that
        needs a scene of matrices. By default, a
        :class:`~riemann_sklearn.scenes.landmarks.LandmarkClassifier`.
    windows : sequence of int or "auto", default="auto"
        The widths of the windows in pixels, each rounded to a power of two, and at least two
        cells. "auto" is (4, 16, 64, 128) for matrices, (8, 32) for textures, and (2, 8, 32) for
        single pixels.
    smoothing : int or "auto", default="auto"
        The width in pixels over which probabilities are smoothed, or 0 for none. "auto" is 64 for
        matrices. For an image it is the widest that costs the training labels less than a point
        of recall, up to 128 for textures and 16 for single pixels.
    texture : bool or "auto", default="auto"
        Whether an image is described by the covariances of its cells, or else by the values of
        single pixels, which gives finer maps where brightness or colour tells the classes apart.
        "auto" tries both on the labelled pixels, and takes texture if there are no labels.
        Textures are also learned from darker and brighter copies of the images, unless
        brightness or contrast is what tells them apart.
    n_clusters : int or "auto", default="auto"
        The number of classes to find if `fit` gets no labels. "auto" takes the largest number, up
        to 16, whose silhouette is within a tenth of the best. If that is 2, it adds clusters
        until they explain nine tenths of the variance that 16 do.
    max_samples : int, default=12000
        The most pixels to train on. They are shared evenly among the classes.
    random_state : int, RandomState or Generator, optional
        Draws the training pixels, and seeds the default classifier and the clustering.
    n_jobs : int, optional
        Number of threads, each with a tile. Dask arrays use Dask's scheduler instead.
    verbose : bool, optional
        Whether to show a progress bar. By default, it appears once mapping has taken a second.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels. Clusters are numbered from 1, the largest first.
    classifier_ : classifier
        The fitted classifier. Its classes are indices into `classes_`.
    windows_ : tuple of int
        The widths of the windows in pixels.
    smoothing_ : int
        The width of the smoothing in pixels.
    cell_size_ : int
        The side of a cell in pixels: 2 for matrices, 4 for textures, and otherwise 1.
    pixel_shape_ : tuple of int
        (F, m, m) for matrices, and (channels,) for images.
    polarization_ : str or None
        That of the training scenes, if they came from :func:`~riemann_sklearn.datasets.open_scene`.
    dtype_ : dtype
        That of the training scenes.
    examples_ : ndarray of shape (n, F, m, m) or (n, channels)
        Local means of the training scenes, by which another basis or scale is noticed.
    scales_ : ndarray of shape (F, m) or (channels,)
        The typical amplitude of each channel.
    offsets_ : ndarray of shape (channels,) or None
        The median of each channel of an image.
    ridges_ : list of ndarray or None
        What is added to the diagonals of an image's matrices.
    tangent_spaces_ : list of TangentSpace or None
        One for each size of matrix that a cell has.
    projection_ : ndarray of shape (d, n_tangent_features) or None
        What shortens a cell's tangent vectors, if they are long.
    noise_ : float
        The typical squared distance between nearby cells.
    spread_ : float
        The typical squared distance of a cell from the middle of its class, which tells the
        windows what an edge is.
    class_spreads_ : ndarray of shape (K,)
        The same for each class, which tells the smoothing.

    See Also
    --------
    predict_map : Labels each pixel on its own, with any fitted estimator of matrices.
    riemann_sklearn.datasets.open_scene : Opens a radar product.
    riemann_sklearn.datasets.block_splits : Gives honest folds for a raster of labels.

    References
    ----------
    .. [1] H. Dammertz, D. Sewtz, J. Hanika and H. Lensch, "Edge-avoiding À-Trous wavelet transform
       for fast global illumination filtering", High Performance Graphics, 2010.
    .. [2] O. Tuzel, F. Porikli and P. Meer, "Region covariance: a fast descriptor for detection
       and classification", European Conference on Computer Vision, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SceneClassifier
    >>> from riemann_sklearn.stats import Wishart
    >>> truth = np.tile(np.repeat([1, 2], 20), (30, 1))
    >>> speckle = Wishart(np.eye(3, dtype=complex), 4).rvs(truth.size, random_state=0)
    >>> scene = speckle.reshape(30, 40, 3, 3) * 4.0 ** truth[..., None, None]
    >>> labels = np.zeros_like(truth)
    >>> labels[::6, ::6] = truth[::6, ::6]
    >>> model = SceneClassifier(random_state=0).fit(scene, labels)
    >>> print(model.predict(scene)[0, 16:24])
    [1 1 1 1 2 2 2 2]
    """

    def __init__(
        self,
        classifier: Any = None,
        *,
        windows: Sequence[int] | str = "auto",
        smoothing: int | str = "auto",
        texture: bool | str = "auto",
        n_clusters: int | str = "auto",
        max_samples: int = 12_000,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.classifier = classifier
        self.windows = windows
        self.smoothing = smoothing
        self.texture = texture
        self.n_clusters = n_clusters
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, scene: Any, labels: Any = None) -> Self:
        """Learn the classes from labelled pixels, or find clusters.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            Matrices (rows, cols, m, m) or (rows, cols, F, m, m), an image (rows, cols) or
            (rows, cols, channels), or the complex channels (rows, cols, m) of a single look.
            A pixel has no data if it is NaN, infinite or masked, or a matrix without power.
        labels : array, masked array or DataArray of shape (rows, cols), or a list of them, optional
            Whole numbers or strings. Zero, NaN, "" and masked pixels are unlabelled. A raster
            whose no-data value is not 0, and whose zeros look like a class, is refused.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        scenes = [as_scene(one) for one in _as_list(scene)]
        polarization = self._check_training_scenes(scenes)
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        if labels is None:
            classes, points = None, draw_anywhere(scenes, self.max_samples, rng)
        else:
            classes, points = draw_labelled(_rasters(labels, scenes), self.max_samples, rng)

        found = self._survey(scenes, choose_middles(points, rng), has_labels=classes is not None)
        encoder, recipe = found.encoder, _RECIPES[found.encoder.side]
        widths: Any = recipe.windows if isinstance(self.windows, str) else self.windows
        spread = found.noise
        if len(found.guides):
            codes = found.classes
            codes = find_clusters(found.guides, self.n_clusters, seed) if classes is None else codes
            spread = float(class_spreads(found.guides, codes, found.noise).mean())
        describer = Describer(encoder, _levels(widths, encoder.side), found.noise, spread)

        points, features, guides = describer.at_points(scenes, points, self.n_jobs)
        codes = points.classes
        if classes is None:
            means = features[:, : len(describer.levels) * guides.shape[1]]
            codes = find_clusters(means, self.n_clusters, seed)
            classes = np.arange(1, codes.max() + 2)
        if len(lost := np.delete(classes, codes)):
            raise ValueError(
                f"The scene has no data at the pixels of class {lost[0]}. Label others, or check "
                "that the labels belong to this scene."
            )
        X, y = features, codes
        if labels is not None and encoder.side == TEXTURE_CELL:
            kept = share_out(codes, self.max_samples // 2, rng)  # The copies take the other half.
            X, y = with_other_lights(describer, scenes, points.take(kept), X[kept], self.n_jobs)
        default = LandmarkClassifier(recipe.n_landmarks, random_state=seed)
        classifier = default if self.classifier is None else clone(self.classifier)
        self.classifier_ = classifier.fit(describer.classifier_input(classifier, X), y)

        self.classes_, self.examples_, self.polarization_ = classes, found.examples, polarization
        self.pixel_shape_ = scenes[0].pixel_shape
        self.dtype_ = np.result_type(*(one.data.dtype for one in scenes))
        self.cell_size_, self.scales_, self.offsets_ = encoder.side, encoder.scales, encoder.offsets
        self.ridges_, self.tangent_spaces_ = encoder.ridges, encoder.spaces
        self.projection_, self.noise_, self.spread_ = encoder.projection, found.noise, spread
        self.class_spreads_ = class_spreads(guides, codes, found.noise)
        self.windows_ = tuple(width_of(level, encoder.side) for level in describer.levels)
        width = recipe.smoothing if isinstance(self.smoothing, str) else self.smoothing
        self.smoothing_ = width and width_of(level_of(width, encoder.side), encoder.side)
        if self.smoothing == "auto" and scenes[0].is_image:
            n_levels = self._mapper().fitting_levels(scenes, points._replace(classes=codes))
            self.smoothing_ = n_levels and width_of(n_levels - 1, encoder.side)
        return self

    def _check_parameters(self) -> None:
        if not (isinstance(self.windows, str) and self.windows == "auto"):
            if np.ndim(self.windows) != 1 or not len(self.windows):
                raise ValueError(
                    f"windows must be 'auto' or a list of widths; got {self.windows!r}."
                )
            for width in self.windows:
                check_number("Each of windows", width, 1, MAX_WINDOW, integer=True)
        check_number("smoothing", self.smoothing, 0, MAX_WINDOW, integer=True, also=["auto"])
        check_number("n_clusters", self.n_clusters, 2, MAX_CLASSES, integer=True, also=["auto"])
        check_number("max_samples", self.max_samples, 2 * MAX_CLASSES, 10**5, integer=True)
        check_choice("texture", self.texture, ("auto", True, False))
        check_n_jobs(self.n_jobs)

    def _check_training_scenes(self, scenes: list[Scene]) -> str | None:
        """Require scenes of one kind, and return their polarisation."""
        first = scenes[0]
        polarization = min((s.polarization for s in scenes if s.polarization), default=None)
        if first.is_image and first.pixel_shape[0] > MAX_CHANNELS:
            raise ValueError(
                f"The image has shape {first.data.shape}, so {first.pixel_shape[0]} channels; the "
                f"limit is {MAX_CHANNELS}. Put the channels last, or reduce them by PCA."
            )
        if np.prod(first.pixel_shape) > MAX_ENTRIES:
            raise ValueError(
                f"The scene has shape {first.data.shape}; the limit is {MAX_ENTRIES} entries a "
                "pixel. Leave out some bands or channels, or use predict_map."
            )
        if first.is_image and takes_matrices(self.classifier):
            raise ValueError(
                "For an image, classifier must take vectors, as those of scikit-learn do."
            )
        for scene in scenes:
            _compatibility.check_same_kind(scene, first.pixel_shape, polarization, "another scene")
        return polarization

    def _survey(self, scenes: list[Scene], middles: Points, has_labels: bool) -> Survey:
        """Choose the size of a cell, and learn to encode cells."""
        with_cells = functools.partial(
            survey, scenes, middles, may_project=not takes_matrices(self.classifier)
        )
        if not scenes[0].is_image:
            return with_cells(MATRIX_CELL)
        if self.texture != "auto" or not has_labels:
            return with_cells(TEXTURE_CELL if self.texture else 1)
        plain, textured = with_cells(1), with_cells(TEXTURE_CELL)
        # Single pixels give finer maps, so they win unless texture is clearly the better guide.
        return plain if plain.accuracy() >= max(0.8, textured.accuracy() - 0.02) else textured

    def _check_scene(self, scene: Scene) -> None:
        kind = (self.pixel_shape_, self.polarization_)
        _compatibility.check_same_kind(scene, *kind, "the training scene")
        is_complex = scene.data.dtype.kind == "c"
        if is_complex and self.dtype_.kind != "c":
            raise ValueError(
                "The scene is complex, but the model is real, and its imaginary part would be "
                "lost. Fit the model on a complex scene."
            )
        if not is_complex and self.dtype_.kind == "c" and self.pixel_shape_[-1] > 1:
            raise ValueError(
                "The scene is real, but the model learned from complex matrices. Pass it with its "
                "phases, or fit the model on a scene that was made real in the same way."
            )
        # A lazy scene is read here only if it differs from the training scene in what it declares.
        is_alike = (scene.data.dtype, scene.polarization) == (self.dtype_, self.polarization_)
        if is_alike and (is_dask(scene.data) or scene.polarization):
            return
        if scene.is_image:
            _compatibility.check_same_range(
                _compatibility.patch_means(scene.sample()), self.examples_
            )
        elif is_complex and self.pixel_shape_[-1] in (3, 4):
            _compatibility.check_same_basis(
                _compatibility.patch_means(scene.sample()), self.examples_
            )

    def _mapper(self) -> Mapper:
        side = self.cell_size_
        encoder = CellEncoder(
            side, self.scales_, self.offsets_, self.ridges_, self.tangent_spaces_, self.projection_
        )
        return Mapper(
            Describer(encoder, _levels(self.windows_, side), self.noise_, self.spread_),
            self.classifier_,
            _RECIPES[side].tolerance * self.class_spreads_,
            self.smoothing_ and level_of(self.smoothing_, side) + 1,
        )

    def _map(self, given: Any, probabilities: bool) -> Any:
        self._check_fitted()
        if _is_list(given):
            return [self._map(one, probabilities) for one in given]
        self._check_scene(scene := as_scene(given))
        mapper = self._mapper()
        run = functools.partial(
            map_tiles, halo=mapper.halo, n_jobs=self.n_jobs, verbose=self.verbose
        )
        if probabilities:
            example = np.empty(len(self.classes_), np.float32)
            values = run(functools.partial(mapper, None), [scene], example)
            return scene.wrap(values, "probability", self.classes_)
        table = np.concatenate([np.zeros(1, self.classes_.dtype), self.classes_])
        if scene.frame is not None and table.dtype.kind in "iu":
            table = table.astype(smallest_dtype(table))
        values = run(functools.partial(mapper, table), [scene], np.empty((), table.dtype))
        return scene.wrap(values, "label")

    def predict(self, scene: Any) -> Any:
        """Label every pixel.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            A scene of any size, with the channels and units of the training scenes.

        Returns
        -------
        masked array or DataArray of shape (rows, cols), or a list of them
            The labels, masked where there is no data. A DataArray gives a DataArray with the same
            georeferencing, whose no-data value is 0. A lazy scene gives a lazy result.
        """
        return self._map(scene, probabilities=False)

    def predict_proba(self, scene: Any) -> Any:
        """Return each pixel's probability of each class, after smoothing.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            As for `predict`.

        Returns
        -------
        float32 masked array or DataArray of shape (rows, cols, K), or a list of them
            The probabilities in the order of `classes_`; NaN, and masked, where there is no data.
        """
        return self._map(scene, probabilities=True)

    def fit_predict(self, scene: Any, labels: Any = None) -> Any:
        """Learn from a scene, and label it.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            As for `fit`.
        labels : array, masked array or DataArray of shape (rows, cols), or a list of them, optional
            As for `fit`.

        Returns
        -------
        masked array or DataArray of shape (rows, cols), or a list of them
            What `predict` returns.
        """
        return self.fit(scene, labels).predict(scene)

    def score(self, scene: Any, labels: Any) -> float:
        """Return the accuracy on the labelled pixels that have data.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            As for `predict`.
        labels : array, masked array or DataArray of shape (rows, cols), or a list of them
            The true labels, as for `fit`.

        Returns
        -------
        float
            The share of those pixels that is labelled rightly.
        """
        scenes = _as_list(scene)
        right = total = 0
        for one, truth in zip(scenes, _rasters(labels, list(map(as_scene, scenes))), strict=True):
            found = as_labels(self.predict(one))
            if (found.dtype.kind == "U") != (truth.dtype.kind == "U"):
                raise ValueError(
                    f"labels have dtype {truth.dtype}, but the classes {self.classes_.dtype}, so "
                    "none would match. Name the classes as you did for fit."
                )
            counted = is_labelled(found) & is_labelled(truth)
            right, total = right + (found == truth)[counted].sum(), total + counted.sum()
        if not total:
            raise ValueError("No pixel has both a label and data, so there is nothing to score.")
        return float(right / total)


def _is_list(given: Any) -> bool:
    """Tell a list of scenes or rasters from one that is written as nested lists."""
    return isinstance(given, list | tuple) and bool(given) and hasattr(given[0], "shape")


def _as_list(given: Any) -> list[Any]:
    return list(given) if _is_list(given) else [given]


def _rasters(labels: Any, scenes: list[Scene]) -> list[np.ndarray]:
    if len(rasters := _as_list(labels)) != len(scenes):
        raise ValueError(
            f"There are {len(scenes)} scenes but {len(rasters)} rasters of labels. Pass one of "
            "each, or two lists of one length."
        )
    return list(map(as_labels, rasters, scenes))


def _levels(widths: Sequence[int], side: int) -> tuple[int, ...]:
    """Return the levels whose windows are nearest to these widths in pixels."""
    return tuple(sorted({level_of(width, side) for width in widths}))
