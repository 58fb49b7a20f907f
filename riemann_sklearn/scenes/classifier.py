"""Maps of radar scenes and images, with spatial context."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import has_fit_parameter

from .._base.estimator import StackEstimator
from .._checks.limits import MAX_CLASSES, MAX_WINDOW
from .._checks.parameters import RandomStateLike, check_choice, check_number, draw_seed
from .._rasters.labels import encode_labels, label_colours, label_table
from .._rasters.scene import Scene, as_list, as_scene, is_list
from .._rasters.tiles import map_tiles
from ..classification._labels import weigh_classes
from . import _mapping
from ._cells import MATRIX_CELL
from ._clusters import find_clusters
from ._decibels import holds_decibels, in_decibels
from ._describing import conform
from ._familiarity import check_familiar, fit_gallery, sample_familiarity
from ._filtering import TEXTURE_CELL
from ._last_step import estimate_shares, fit_landmarks
from ._lighting import with_other_lights
from ._points import TrainingPixels, distance_between_classes
from ._survey import class_spreads
from ._windows import level_of, width_of
from .features import SceneFeatures

#: The default width of the smoothing in pixels, by the side of a cell. It gains up to 8 of IoU.
_SMOOTHING = {1: 8, MATRIX_CELL: 64, TEXTURE_CELL: 128}
#: The squared distance between cells at which smoothing falls to 1/e, in their class's spread.
_TOLERANCE = 2.0
#: Smoothing corrects errors, but blurs the probabilities. This brings their mean back to the
#: accuracy on the benchmark's scenes, from up to 20 points below it.
_SMOOTHED_TEMPERATURE = 0.6
#: With less, single precision would lose the order of the classes.
_LEAST_TRUST = 1e-3


class SceneClassifier(StackEstimator):
    """Learn from a few labelled pixels of a scene, and label whole scenes with spatial context.

    A scene is a field of matrices, such as polarimetric radar with any number of looks, or an
    image of any bands and dates. :class:`SceneFeatures` describes each pixel, a classifier turns
    the features into probabilities, and those are smoothed [1]_ and weighted by class. Smoothing
    stops at edges, which keeps small fields and thin shapes.

    Scenes are mapped in overlapping tiles, so memory is bounded, there are no seams, and the map
    depends on neither threads nor Dask's chunks.

    Parameters
    ----------
    classifier : classifier, optional
        Any scikit-learn classifier, which gets the features. One that takes matrices, or a
        pipeline that begins with such a step, gets the windows' mean matrices (n, F, m, m);
        that needs a scene of matrices. By default, a :class:`LandmarkClassifier`.
    description : str or sequence of str, default="auto"
        "matrices", "bands", "shapes", "contrasts" or "textures"; see :class:`SceneFeatures`.
    windows : sequence of int or "auto", default="auto"
        The widths of the features' windows in pixels; see :class:`SceneFeatures`.
    smoothing : int or "auto", default="auto"
        The width in pixels over which probabilities are smoothed, or 0 for none. "auto" is 64 for
        matrices. For an image it is the typical distance between labels of different classes, up
        to 128 for textures and 8 for single pixels.
    class_weight : "auto", "shares", "balanced" or dict, default="auto"
        How likely each class is before its pixels are seen. "shares" takes the labels' own counts,
        which suits dense or randomly drawn labels, and gives the best accuracy and areas.
        "balanced" treats all classes alike, which finds the most of rare ones and maps too much
        of them. A dict gives labels their weights, and 1 to any other. "auto" goes by the counts
        as far as labels cover the ground, and estimates the shares on the rest [2]_.
    texture : bool or "auto", default="auto"
        True is short for ``description="textures"``. False leaves textures out of "auto".
    unlabelled : "auto", None, a label or a list of labels, default="auto"
        The labels that are no class, beside pixels that are masked, NaN, "" or the no-data value.
        "auto" adds nothing if there are such pixels; otherwise negative numbers; otherwise 0,
        unless that leaves a single class.
    decibels : bool or "auto", default="auto"
        Whether radar bands are in decibels, or else powers; see :class:`SceneFeatures`. With
        "auto", a model of decibels also maps powers, if they are unfamiliar as decibels.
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
    colours_ : dict
        The colour of each label, if they were read with a palette.
    features_ : SceneFeatures
        The fitted first step, which holds all that was learnt of the scenes' bands and units.
    classifier_ : classifier
        The fitted classifier. Its classes are indices into `classes_`.
    bounds_ : ndarray of shape (2, D)
        The training pixels' least and greatest features. The classifier is never given any beyond.
    factors_ : ndarray of shape (D,) or (1,)
        What the features are multiplied by for the default classifier: their relevance.
    description_ : str
        That of `features_`.
    unlabelled_ : str
        That of `features_`.
    smoothing_ : int
        The width of the smoothing in pixels.
    tolerances_ : ndarray of shape (K,)
        For each class, the squared distance between cells that smoothing takes for an edge.
    class_weights_ : ndarray of shape (K,)
        Factors on the smoothed probabilities. Set them to 1 to treat all classes alike.
    temperature_ : float
        The divisor of the weighted log-probabilities.
    gallery_ : NearestGallery
        It holds the local means and roughness of some training cells, and gives the familiarity.
    whitening_ : ndarray of shape (d + 1, p)
        What those are multiplied by for the gallery.
    refusal_limit_ : float
        The median familiarity below which a scene is refused.
    least_trust_ : float
        The least weight of the model in an unfamiliar pixel's probabilities.

    See Also
    --------
    SceneFeatures : Gives the features themselves.
    predict_map : Labels each pixel on its own, with any fitted estimator of matrices.
    riemann_sklearn.datasets.open_scene : Opens a radar product.
    riemann_sklearn.datasets.held_out_report : Tests a model on ground that it did not learn from.

    References
    ----------
    .. [1] H. Dammertz, D. Sewtz, J. Hanika and H. Lensch, "Edge-avoiding À-Trous wavelet transform
       for fast global illumination filtering", High Performance Graphics, 2010.
    .. [2] M. Saerens, P. Latinne and C. Decaestecker, "Adjusting the outputs of a classifier to new
       a priori probabilities: a simple procedure", Neural Computation 14, 2002.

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

    __metadata_request__fit: ClassVar = {"scene": UNUSED, "labels": UNUSED, "groups": True}

    def __init__(
        self,
        classifier: Any = None,
        *,
        description: str | Sequence[str] = "auto",
        windows: Sequence[int] | str = "auto",
        smoothing: int | str = "auto",
        class_weight: str | dict[Any, float] = "auto",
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
        self.description = description
        self.windows = windows
        self.smoothing = smoothing
        self.class_weight = class_weight
        self.texture = texture
        self.unlabelled = unlabelled
        self.decibels = decibels
        self.allow_unfamiliar = allow_unfamiliar
        self.n_clusters = n_clusters
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def description_(self) -> str:
        """Return the description that `features_` took."""
        return self.features_.description_

    @property
    def unlabelled_(self) -> str:
        """Return what `features_` took as unlabelled, in words."""
        return self.features_.unlabelled_

    def fit(self, scene: Any, labels: Any = None, groups: Any = None) -> Self:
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
        groups : array of shape (rows, cols), or a list with such an array or a name for each scene
            Labels of one group, such as a field or a specimen, are held out together. By default
            the groups are the scenes, if several have labels; else the polygons that
            :func:`~riemann_sklearn.datasets.open_labels` read; else blocks of ground.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_number("smoothing", self.smoothing, 0, MAX_WINDOW, integer=True, also=["auto"])
        check_number("n_clusters", self.n_clusters, 2, MAX_CLASSES, integer=True, also=["auto"])
        check_choice("texture", self.texture, ("auto", True, False))
        check_choice("allow_unfamiliar", self.allow_unfamiliar, (True, False))
        if not isinstance(self.class_weight, dict):
            check_choice("class_weight", self.class_weight, ("auto", "shares", "balanced"))
        fitted = copy.copy(self)  # So that a refused input leaves this model as it was.
        fitted._fit(scene, labels, groups, draw_seed(self.random_state))
        vars(self).update(vars(fitted))
        return self

    def _fit(self, scene: Any, labels: Any, groups: Any, seed: int) -> None:
        self.features_ = features = SceneFeatures(
            self._description(as_scene(as_list(scene)[0])),
            self.windows,
            unlabelled=self.unlabelled,
            decibels=self.decibels,
            project=not _mapping.takes_matrices(self.classifier),
            max_samples=self.max_samples,
            random_state=seed,
            n_jobs=self.n_jobs,
        )
        pixels = features.fit_pixels(scene, labels, groups)
        self.classes_, self.colours_ = features.classes_, label_colours(labels)
        guides = pixels.local[:, :-1]
        if labels is None:
            means = pixels.X[:, : len(features.windows_) * guides.shape[1]]
            clusters = find_clusters(means, self.n_clusters, seed)
            pixels = pixels._replace(y=clusters, points=pixels.points._replace(classes=clusters))
            self.classes_ = np.arange(1, clusters.max() + 2)

        self.tolerances_ = _TOLERANCE * class_spreads(guides, pixels.y, features.noise_)
        self.smoothing_ = self._smoothing_width(pixels)
        self.temperature_ = _SMOOTHED_TEMPERATURE if self.smoothing_ else 1.0
        self.gallery_, self.whitening_, self.refusal_limit_ = fit_gallery(features, pixels)
        self.least_trust_ = _LEAST_TRUST

        needs_copies = labels is not None and features.description_ == "textures"
        X, y, groups = with_other_lights(features, pixels, seed) if needs_copies else pixels[:3]
        self.bounds_ = np.array([X.min(axis=0), X.max(axis=0)])
        if self.classifier is None:
            self.classifier_, self.factors_ = fit_landmarks(X, y, groups, seed)
        else:
            samples = _mapping.classifier_input(features, self.classifier, X)
            options = {"groups": groups} if has_fit_parameter(self.classifier, "groups") else {}
            self.classifier_ = clone(self.classifier).fit(samples, y, **options)
            self.factors_ = np.ones(1, np.float32)
        self.class_weights_ = self._class_weights(pixels)

    def _class_weights(self, pixels: TrainingPixels) -> np.ndarray:
        asked, count = self.class_weight, len(self.classes_)
        if isinstance(asked, dict):
            weights = weigh_classes(asked, self.classes_, np.arange(count), np.ones(count))
            return weights / weights.max()
        if asked == "balanced" or not len(pixels.label_counts):
            return np.ones(count)
        # Smoothing has favoured the common classes already, so the roots of the shares suffice.
        # The shares themselves halve the mean IoU of aerial pictures.
        if asked == "auto" and len(pixels.nearby):
            return np.sqrt(estimate_shares(pixels, _mapping.classify(self, pixels.nearby)))
        return np.sqrt(pixels.label_counts / pixels.label_counts.sum())

    def _description(self, scene: Scene) -> str | Sequence[str]:
        if self.texture == "auto" or not scene.is_image:
            return self.description
        if self.description != "auto":
            raise ValueError("Set description or texture, but not both.")
        if self.texture:
            return "textures"
        return ("bands", "shapes", "contrasts") if scene.pixel_shape[0] in (1, 3) else "bands"

    def _smoothing_width(self, pixels: TrainingPixels) -> int:
        side, width = self.features_.cell_size_, self.smoothing
        if isinstance(width, str):
            width = _SMOOTHING[side]
            if self.description_ != "matrices" and pixels.y.any():
                width = round(min(width, distance_between_classes(pixels.points)))
        return width and width_of(level_of(width, side), side)

    def _open(self, given: Any) -> Scene:
        """Return a scene with the training scenes' bands, and with radar bands in decibels."""
        features, channels = self.features_, self.features_.radar_channels_
        scene = conform(features, as_scene(given))
        if self.decibels == "auto" and features.decibels_ and not holds_decibels(scene, channels):
            # Positive values are a bright place, unless they are unfamiliar, and less so as powers.
            converted = in_decibels(scene, channels, decibels=False, learnt=False)
            as_is, as_powers = (np.median(sample_familiarity(self, s)) for s in (scene, converted))
            return scene if as_is >= min(0, as_powers) else converted
        return in_decibels(scene, channels, self.decibels, features.decibels_)

    def _map(self, given: Any, result: str) -> Any:
        """Return the map of "label", "probability" or "familiarity"."""
        self._check_fitted()
        if is_list(given):
            return [self._map(one, result) for one in given]
        scene = self._open(given)
        if not (self.allow_unfamiliar or result == "familiarity"):
            check_familiar(self, scene)

        def run(function: Any, example: np.ndarray, *arguments: Any) -> Any:
            compute, halo = functools.partial(function, self, *arguments), _mapping.halo(self)
            return map_tiles(
                compute, [scene], example, halo=halo, n_jobs=self.n_jobs, verbose=self.verbose
            )

        if result == "familiarity":
            return scene.wrap(run(_mapping.score_tile, np.empty((), np.float32)), result)
        if result == "probability":
            found = run(_mapping.map_tile, np.empty(len(self.classes_), np.float32), None)
            return scene.wrap(found, result, self.classes_)
        table = label_table(self.classes_)
        if scene.frame is None and self.classes_.dtype.kind in "iu":
            table = table.astype(np.result_type(table, self.classes_))
        found = run(_mapping.map_tile, np.empty((), table.dtype), table)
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

    def fit_predict(self, scene: Any, labels: Any = None, groups: Any = None) -> Any:
        """Learn from a scene, and label it.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            As for `fit`.
        labels : array, masked array or DataArray of shape (rows, cols), or a list of them, optional
            As for `fit`.
        groups : array of shape (rows, cols), or a list with such an array or a name for each scene
            As for `fit`.

        Returns
        -------
        masked array or DataArray of shape (rows, cols), or a list of them
            What `predict` returns.
        """
        return self.fit(scene, labels, groups).predict(scene)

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
        checked = list(map(as_scene, scenes))
        truth = encode_labels(labels, checked, self.unlabelled, self.classes_, self.colours_)
        if (truth.classes.dtype.kind == "U") != (self.classes_.dtype.kind == "U"):
            raise ValueError(
                f"labels have dtype {truth.classes.dtype}, but the classes {self.classes_.dtype}, "
                "so none would match. Name the classes as you did for fit."
            )
        found = encode_labels(self.predict(scenes), unlabelled=None)
        agree = truth.classes[:, None] == found.classes
        right = total = 0
        for actual, claimed in zip(truth.codes, found.codes, strict=True):
            counted = (actual > 0) & (claimed > 0)
            right += agree[actual[counted] - 1, claimed[counted] - 1].sum()
            total += int(counted.sum())
        if not total:
            raise ValueError("No pixel has both a label and data, so there is nothing to score.")
        return float(right / total)
