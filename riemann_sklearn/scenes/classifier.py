"""Maps of radar scenes and images, with spatial context."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any, Self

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
from .._rasters.labels import encode_labels, label_table
from .._rasters.scene import MAX_BANDS, Scene, as_list, as_scene, is_list
from .._rasters.tiles import map_tiles
from ._cells import CellEncoder
from ._decibels import in_decibels
from ._describing import Describer, takes_matrices
from ._familiarity import Gallery, fit_gallery
from ._lighting import with_other_lights
from ._mapping import Mapper
from ._points import (
    Points,
    distance_between_classes,
    draw_anywhere,
    draw_labelled,
    draw_nearby,
    share_out,
    split_by_place,
)
from ._survey import class_spreads
from ._training import RECIPES, Described, Trainer
from ._windows import level_of, levels_of, width_of
from .landmarks import LandmarkClassifier

#: The unlabelled pixels that tell how common each class is.
_NEARBY = 1000
#: The default classifier's landmarks: for each class, at least, and at most.
_LANDMARKS, _LEAST_LANDMARKS, _MOST_LANDMARKS = 40, 300, 1200
#: The parts of each class that are held out whole, to set its ridge and its temperature.
_PARTS = 20
#: With less, single precision would lose the order of the classes.
_LEAST_TRUST = 1e-3


class SceneClassifier(StackEstimator):
    """Learn from a few labelled pixels of a scene, and label whole scenes with spatial context.

    A scene is a field of matrices, such as polarimetric radar with any number of looks, or an
    image of any bands and dates. It is cut into small cells, and each gets a vector: the tangent
    vector of its matrices, or its bands. Those are averaged over several windows, a classifier
    turns the averages into probabilities, and the probabilities are smoothed. Windows and
    smoothing stop at edges, which keeps small fields and thin shapes.

    Scenes are mapped in overlapping tiles, so memory is bounded, there are no seams, and the map
    depends on neither threads nor Dask's chunks.

    Parameters
    ----------
    classifier : classifier, optional
        Any scikit-learn classifier, which gets the windows' vectors. One that takes matrices, or
        a pipeline that begins with such a step, gets the windows' mean matrices (n, F, m, m);
        that needs a scene of matrices. By default, a :class:`LandmarkClassifier`.
    windows : sequence of int or "auto", default="auto"
        The widths of the windows in pixels, each rounded to a power of two, and at least two
        cells. "auto" is (4, 16, 64, 128) for matrices, (8, 32) for textures, and (2, 8) for
        single pixels.
    smoothing : int or "auto", default="auto"
        The width in pixels over which probabilities are smoothed, or 0 for none. "auto" is 64 for
        matrices. For an image it is the typical distance between labels of different classes, up
        to 128 for textures and 8 for single pixels.
    texture : bool or "auto", default="auto"
        Whether an image is described by the covariances of cells of 4 x 4 pixels, or else pixel
        by pixel, which gives finer maps. "auto" takes textures for a grey or colour picture if
        they predict held-out labels better, or if there are no labels.
    unlabelled : "auto", None, a label or a list of labels, default="auto"
        The labels that are no class, beside pixels that are masked, NaN, "" or the no-data value.
        "auto" adds nothing if there are such pixels; otherwise negative numbers; otherwise 0,
        unless that leaves a single class.
    decibels : bool or "auto", default="auto"
        Whether the bands that are named as radar polarisations, such as VV, are in decibels, or
        else powers. "auto" takes them to be in decibels if most values are negative. If no band
        is so named, True or False declares all of them to be radar.
    allow_unfamiliar : bool, default=False
        Whether to map a scene that is mostly unlike the training scenes. Otherwise it is refused;
        to tell, small patches of it are read at once, even if it is lazy.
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
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels. Clusters are numbered from 1, the largest first.
    classifier_ : classifier
        The fitted classifier. Its classes are indices into `classes_`.
    description_ : str
        What the classifier is given. "matrices" and "textures" are the cells' tangent vectors,
        and "bands" the pixels' values. "shapes" adds the spots, lines and edges of a grey or
        colour picture, and "contrasts" has only those, so it is blind to the level.
    class_weights_ : ndarray of shape (K,)
        Factors on the classifier's probabilities. For cells of one pixel, they favour the classes
        that are common around the labels. Set them to 1 to treat all classes alike.
    temperature_ : float
        The divisor of the smoothed log-probabilities.
    unlabelled_ : str
        What was taken as unlabelled, in words.
    windows_ : tuple of int
        The widths of the windows in pixels.
    smoothing_ : int
        The width of the smoothing in pixels.
    cell_size_ : int
        The side of a cell in pixels: 2 for matrices, 4 for textures, and otherwise 1.
    pixel_shape_ : tuple of int
        (F, m, m) for matrices, and (channels,) for images.
    bands_ : tuple of str or None
        The names of the training scenes' bands, by which those of other scenes are matched.
    n_dates_ : int
        The length of their time axis, or 1.
    radar_channels_ : ndarray of shape (channels,)
        Which of an image's channels are radar intensities.
    polarization_ : str or None
        That of the training scenes, if they came from :func:`~riemann_sklearn.datasets.open_scene`.
    dtype_ : dtype
        That of the training scenes.
    gallery_ : ndarray of shape (n, d)
        Vectors of some training cells, from which familiarity is measured.
    distance_limit_ : float
        The squared distance from the nearest of them beyond which a cell is unfamiliar.
    least_trust_ : float
        The least weight of the model in an unfamiliar pixel's probabilities.
    scales_ : ndarray of shape (F, m) or (channels,)
        The typical amplitude of each channel.
    offsets_ : ndarray of shape (channels,) or None
        The median of each channel of an image.
    ridges_ : list of ndarray or None
        What is added to the diagonals of an image's matrices.
    tangent_spaces_ : list of TangentSpace or None
        One for each size of matrix that a cell has.
    projection_ : ndarray of shape (d, n) or None
        What shortens a cell's vector, if it is long.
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
        unlabelled: Any = "auto",
        decibels: bool | str = "auto",
        allow_unfamiliar: bool = False,
        n_clusters: int | str = "auto",
        max_samples: int = 12_000,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.classifier = classifier
        self.windows = windows
        self.smoothing = smoothing
        self.texture = texture
        self.unlabelled = unlabelled
        self.decibels = decibels
        self.allow_unfamiliar = allow_unfamiliar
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
            A DataArray may have named bands and a time axis. A value is missing if it is NaN,
            infinite or masked, and so is a matrix without power. An image's missing values are
            interpolated from the pixel's other dates or bands, if it has any.
        labels : array, masked array or DataArray of shape (rows, cols), or a list of them, optional
            Whole numbers or strings; see `unlabelled`. A DataArray is aligned by its coordinates.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        fitted = copy.copy(self)  # So that a refused input leaves this model as it was.
        fitted._fit(fitted._training_scenes(scene), labels, draw_seed(self.random_state))
        vars(self).update(vars(fitted))
        return self

    def _fit(self, scenes: list[Scene], labels: Any, seed: int) -> None:
        rng = np.random.default_rng(seed)
        if labels is None:
            described = self._describe(scenes, draw_anywhere(scenes, self.max_samples, rng), seed)
            described = described.clustered(self.n_clusters, seed)
            self.classes_ = np.arange(1, described.points.classes.max() + 2)
            self.unlabelled_ = "everything"
        else:
            described = self._describe(scenes, self._draw_points(scenes, labels, rng), seed)
        is_labelled = described.points.classes >= 0
        describer, points, features, looks = labelled = described.take(is_labelled)
        if len(lost := np.delete(self.classes_, points.classes)):
            raise ValueError(
                f"The scene has no data at the pixels of class {lost[0]}. Label others, or check "
                "that the labels belong to this scene."
            )
        self._store(describer)
        self.class_spreads_ = class_spreads(looks[:, :-1], points.classes, self.noise_)
        self.temperature_ = RECIPES[self.cell_size_].temperature
        self.smoothing_ = self._smoothing_width(points)
        self.gallery_, self.distance_limit_ = fit_gallery(scenes, described)
        self.least_trust_ = _LEAST_TRUST
        if labels is not None and self.description_ == "textures":
            half = labelled.take(share_out(points.classes, self.max_samples // 2, rng))
            points, features = with_other_lights(scenes, half, self.n_jobs)
        self.classifier_ = self._fit_classifier(describer, points, features, seed)
        self.class_weights_ = np.ones(len(self.classes_))
        if self.cell_size_ == 1 and not is_labelled.all():
            # Halfway between equal weights, best for recall, and the shares, best for accuracy.
            # Larger cells need none: their wide smoothing favours the common classes already.
            nearby = describer.probabilities(self.classifier_, described.features[~is_labelled])
            self.class_weights_ = np.sqrt(len(nearby) * nearby.mean(axis=1, dtype=float) + 0.1)

    def _draw_points(self, scenes: list[Scene], labels: Any, rng: np.random.Generator) -> Points:
        """Learn the classes, and return labelled pixels, then unlabelled ones from around them."""
        rasters, self.classes_, self.unlabelled_ = encode_labels(labels, scenes, self.unlabelled)
        if (count := len(self.classes_)) < 2:
            raise ValueError(
                f"labels must hold 2 to {MAX_CLASSES} classes, and hold {count}; unlabelled is "
                f"{self.unlabelled_}. Label more classes, or set `unlabelled`. To find clusters, "
                "pass no labels."
            )
        points = draw_labelled(rasters, count, self.max_samples, rng)
        return Points(*np.hstack([points, draw_nearby(scenes, points, _NEARBY, rng)]))

    def _check_parameters(self) -> None:
        if not (isinstance(self.windows, str) and self.windows == "auto"):
            if np.ndim(self.windows) != 1 or not len(self.windows):
                raise ValueError(f"windows must be 'auto' or some widths; got {self.windows!r}.")
            for width in self.windows:
                check_number("Each of windows", width, 1, MAX_WINDOW, integer=True)
        check_number("smoothing", self.smoothing, 0, MAX_WINDOW, integer=True, also=["auto"])
        check_number("n_clusters", self.n_clusters, 2, MAX_CLASSES, integer=True, also=["auto"])
        check_number("max_samples", self.max_samples, 2 * MAX_CLASSES, 10**5, integer=True)
        check_choice("texture", self.texture, ("auto", True, False))
        check_choice("decibels", self.decibels, ("auto", True, False))
        check_choice("allow_unfamiliar", self.allow_unfamiliar, (True, False))
        check_n_jobs(self.n_jobs)

    def _training_scenes(self, given: Any) -> list[Scene]:
        """Learn what kind of scene the first is, and return all as scenes of that kind."""
        scenes = [as_scene(one) for one in as_list(given)]
        first = scenes[0]
        limit = MAX_BANDS if self.texture in ("auto", False) else MAX_CHANNELS
        if first.is_image and first.pixel_shape[0] > limit:
            raise ValueError(
                f"The image has shape {first.data.shape}, so {first.pixel_shape[0]} bands times "
                f"dates; the limit is {limit}{' for textures' * (limit < MAX_BANDS)}. Put the "
                "channels last, or leave some out."
            )
        if np.prod(first.pixel_shape) > MAX_ENTRIES:
            raise ValueError(
                f"The scene has shape {first.data.shape}; the limit is {MAX_ENTRIES} entries a "
                "pixel. Leave out some bands or channels, or use predict_map."
            )
        if first.is_image and takes_matrices(self.classifier):
            raise ValueError("For an image, classifier must take vectors, as scikit-learn's do.")
        self.pixel_shape_ = first.pixel_shape
        self.bands_, self.n_dates_ = first.bands, first.n_dates
        self.polarization_ = min((s.polarization for s in scenes if s.polarization), default=None)
        self.dtype_ = np.result_type(*(one.data.dtype for one in scenes))
        self.radar_channels_ = first.radar_channels if first.is_image else np.zeros(0, bool)
        if self.decibels != "auto" and not self.radar_channels_.any():
            self.radar_channels_[:] = True
        return [self._conform(one, "the first scene") for one in scenes]

    def _conform(self, scene: Scene, other: str) -> Scene:
        """Return the scene with the model's bands and units, or refuse what it states otherwise."""
        scene = scene.with_bands(self.bands_, other)
        scene.check_kind(self.pixel_shape_, self.polarization_, other)
        if scene.n_dates != self.n_dates_ and min(scene.n_dates, self.n_dates_) > 1:
            raise ValueError(
                f"The scene has {scene.n_dates} dates, but {other} has {self.n_dates_}. Use scenes "
                "with the same bands and dates."
            )
        is_complex = scene.data.dtype.kind == "c"
        if is_complex != (self.dtype_.kind == "c") and (is_complex or self.pixel_shape_[-1] > 1):
            raise ValueError(
                f"The scene is {'complex' if is_complex else 'real'}, but {other} is not. Pass "
                "each scene with its phases, or make all of them real in the same way."
            )
        return in_decibels(scene, self.radar_channels_, self.decibels)

    def _describe(self, scenes: list[Scene], points: Points, seed: int) -> Described:
        has_labels = bool(points.classes.any())
        n_clusters = None if has_labels else self.n_clusters
        may_project = not takes_matrices(self.classifier)
        trainer = Trainer(scenes, points, self.windows, n_clusters, may_project, seed, self.n_jobs)
        is_picture = self.pixel_shape_ in ((1,), (3,)) and self.n_dates_ == 1
        is_picture &= not self.radar_channels_.any()
        if not scenes[0].is_image:
            return trainer.describe("matrices")
        if is_picture and has_labels and self.texture in ("auto", False):
            return trainer.describe_picture(may_be_textures=self.texture == "auto")
        is_textured = is_picture if self.texture == "auto" else self.texture
        return trainer.describe("textures" if is_textured else "bands")

    def _smoothing_width(self, points: Points) -> int:
        side, width = self.cell_size_, self.smoothing
        if isinstance(width, str):
            width = RECIPES[side].smoothing
            if self.description_ != "matrices" and points.classes.any():
                width = round(min(width, distance_between_classes(points)))
        return width and width_of(level_of(width, side), side)

    def _fit_classifier(
        self, describer: Describer, points: Points, features: np.ndarray, seed: int
    ) -> Any:
        if self.classifier is not None:
            X = describer.classifier_input(self.classifier, features)
            return clone(self.classifier).fit(X, points.classes)
        count = min(max(_LANDMARKS * len(self.classes_), _LEAST_LANDMARKS), _MOST_LANDMARKS)
        default = LandmarkClassifier(count, alpha=RECIPES[self.cell_size_].alpha, random_state=seed)
        return default.fit(features, points.classes, split_by_place(points, _PARTS))

    def _store(self, describer: Describer) -> None:
        """Keep as plain attributes what `_mapper` puts together again."""
        encoder = describer.encoder
        self.description_, self.cell_size_ = describer.description, encoder.side
        self.scales_, self.offsets_, self.ridges_ = encoder.scales, encoder.offsets, encoder.ridges
        self.tangent_spaces_, self.projection_ = encoder.spaces, encoder.projection
        self.noise_, self.spread_ = describer.noise, describer.spread
        self.windows_ = tuple(width_of(level, encoder.side) for level in describer.levels)

    def _mapper(self) -> Mapper:
        side, levels = self.cell_size_, levels_of(self.windows_, self.cell_size_)
        units = self.scales_, self.offsets_, self.ridges_
        encoder = CellEncoder(side, *units, self.tangent_spaces_, self.projection_, self.n_dates_)
        describer = Describer(self.description_, encoder, levels, self.noise_, self.spread_)
        return Mapper(
            describer,
            self.classifier_,
            RECIPES[side].tolerance * self.class_spreads_,
            self.smoothing_ and level_of(self.smoothing_, side) + 1,
            self.class_weights_,
            self.temperature_,
            Gallery(describer, self.gallery_, self.distance_limit_),
            self.least_trust_,
        )

    def _map(self, given: Any, result: str) -> Any:
        """Return the map of "label", "probability" or "familiarity"."""
        self._check_fitted()
        if is_list(given):
            return [self._map(one, result) for one in given]
        scene, mapper = self._conform(as_scene(given), "the training scene"), self._mapper()
        if not (self.allow_unfamiliar or result == "familiarity"):
            mapper.gallery.check(scene)

        def run(compute: Any, example: np.ndarray) -> Any:
            return map_tiles(
                compute,
                [scene],
                example,
                halo=mapper.halo,
                n_jobs=self.n_jobs,
                verbose=self.verbose,
            )

        if result == "familiarity":
            return scene.wrap(run(mapper.familiarity, np.empty((), np.float32)), result)
        if result == "probability":
            found = run(functools.partial(mapper, None), np.empty(len(self.classes_), np.float32))
            return scene.wrap(found, result, self.classes_)
        table = label_table(self.classes_)
        if scene.frame is None and self.classes_.dtype.kind in "iu":
            table = table.astype(np.result_type(table, self.classes_))
        found = run(functools.partial(mapper, table), np.empty((), table.dtype))
        return scene.wrap(found, result, gap=table[0])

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
            georeferencing, whose no-data value is 0 unless that is a class. A lazy scene gives a
            lazy result.
        """
        return self._map(scene, "label")

    def predict_proba(self, scene: Any) -> Any:
        """Return each pixel's probability of each class, after smoothing.

        Where `score_samples` is negative, they fall towards equal shares.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            As for `predict`.

        Returns
        -------
        float32 masked array or DataArray of shape (rows, cols, K), or a list of them
            The probabilities in the order of `classes_`; NaN, and masked, where there is no data.
        """
        return self._map(scene, "probability")

    def score_samples(self, scene: Any) -> Any:
        """Tell how familiar each pixel is. No scene is refused for being unfamiliar.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            As for `predict`.

        Returns
        -------
        float32 masked array or DataArray of shape (rows, cols), or a list of them
            Higher is more familiar. It is negative for a pixel that lies farther from the
            training scenes than 99 in 100 of their held-out pixels do.
        """
        return self._map(scene, "familiarity")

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
        self._check_fitted()
        scenes = as_list(scene)
        truth = encode_labels(labels, list(map(as_scene, scenes)), self.unlabelled, self.classes_)
        if (truth.classes.dtype.kind == "U") != (self.classes_.dtype.kind == "U"):
            raise ValueError(
                f"labels have dtype {truth.classes.dtype}, but the classes {self.classes_.dtype}, "
                "so none would match. Name the classes as you did for fit."
            )
        found = encode_labels(self.predict(scenes), unlabelled=None)
        agree, right, total = truth.classes[:, None] == found.classes, 0, 0
        for actual, claimed in zip(truth.codes, found.codes, strict=True):
            counted = (actual > 0) & (claimed > 0)
            right += agree[actual[counted] - 1, claimed[counted] - 1].sum()
            total += int(counted.sum())
        if not total:
            raise ValueError("No pixel has both a label and data, so there is nothing to score.")
        return float(right / total)
