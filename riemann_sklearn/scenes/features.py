"""The features of a scene's pixels, from windows that stop at edges."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.metadata_routing import UNUSED

from .._base.estimator import StackEstimator
from .._checks.groups import encode_groups
from .._checks.limits import MAX_CHANNELS, MAX_CLASSES, MAX_ENTRIES, MAX_WINDOW
from .._checks.parameters import (
    RandomStateLike,
    check_choice,
    check_n_jobs,
    check_number,
    draw_seed,
)
from .._rasters.labels import encode_labels
from .._rasters.scene import MAX_BANDS, Scene, as_list, as_scene, is_list
from .._rasters.tiles import Tile, map_tiles
from . import _survey
from ._cells import MATRIX_CELL, encode
from ._clusters import find_clusters
from ._decibels import in_decibels, learn_decibels
from ._describing import conform, describe_points, describe_tile, reach
from ._filtering import TEXTURE_CELL
from ._ground import find_groups
from ._last_step import choose_description
from ._points import Points, TrainingPixels, draw_anywhere, draw_labelled, draw_nearby
from ._shapes import N_FEATURES
from ._windows import levels_of, width_of

#: Each description's side of a cell and default windows, in pixels, from the plainest on.
#: The bands' widest window gains North Carolina 3 points of mean IoU.
_DESCRIPTIONS = {
    "matrices": (MATRIX_CELL, (4, 16, 64, 128)),
    "bands": (1, (2, 8, 32)),
    "shapes": (1, (2, 8, 32)),
    "contrasts": (1, (2, 8, 32)),
    "textures": (TEXTURE_CELL, (8, 32)),
}
#: Three times the training pixels' range. It bounds what a fill value does to its neighbours.
_BOUND = 12.0
#: The pixels from around the labels that tell the classes' shares, each to about two points.
_NEARBY = 1000


class SceneFeatures(TransformerMixin, StackEstimator, auto_wrap_output_keys=None):
    """Give each pixel of a scene a vector that describes it and its surroundings.

    The scene is cut into small cells, and each gets a vector: the tangent vector of its matrices
    [2]_, or its bands. The features are the means of those over several windows, and the
    logarithms of their variances in the wide ones. The windows stop at edges [1]_, which keeps
    small fields and thin shapes.

    Parameters
    ----------
    description : str or sequence of str, default="auto"
        What a cell's vector is. "matrices" are tangent vectors in cells of 2 x 2 pixels, and the
        only choice for a scene of matrices. "bands" are an image's values. "shapes" adds its
        spots, lines and edges, and "contrasts" has only those, so it is blind to the level.
        "textures" are the tangent vectors of filters' covariances, in cells of 4 x 4. Of several,
        `fit` takes the first in this order unless a later one predicts held-out labels clearly
        better; without labels, the last. "auto" tries all four for a grey or colour picture, and
        takes the bands of any other image.
    windows : sequence of int or "auto", default="auto"
        The widths of the windows in pixels, each rounded to a power of two, and at least two
        cells. "auto" is (4, 16, 64, 128) for matrices, (8, 32) for textures, and (2, 8, 32) for
        single pixels.
    unlabelled : "auto", None, a label or a list of labels, default="auto"
        The labels that are no class, beside pixels that are masked, NaN, "" or the no-data value.
        "auto" adds nothing if there are such pixels; otherwise negative numbers; otherwise 0,
        unless that leaves a single class.
    decibels : bool or "auto", default="auto"
        Whether the bands that are named as radar polarisations, such as VV, are in decibels, or
        else powers. With "auto", the training scenes are in decibels if most values are negative,
        and later scenes have their unit, unless powers would be mostly negative. If no band is so
        named, True or False declares all of them to be radar.
    project : bool, default=True
        Whether to shorten a cell's vector if it is long, to between 24 and 64 directions.
    max_samples : int, default=12000
        The most pixels to learn from. They are shared evenly among the classes.
    random_state : int, RandomState or Generator, optional
        Draws those pixels.
    n_jobs : int, optional
        Number of threads, each with a tile. Dask arrays use Dask's scheduler instead.

    Attributes
    ----------
    description_ : str
        The description that was taken.
    windows_ : tuple of int
        The widths of the windows in pixels.
    cell_size_ : int
        The side of a cell in pixels: 2 for matrices, 4 for textures, and otherwise 1.
    classes_ : ndarray of shape (K,)
        The labels, if there were any.
    unlabelled_ : str
        What was taken as unlabelled, in words.
    pixel_shape_ : tuple of int
        (F, m, m) for matrices, and (channels,) for images.
    bands_ : tuple of str or None
        The names of the training scenes' bands, by which those of other scenes are matched.
    n_dates_ : int
        The length of their time axis, or 1.
    radar_channels_ : ndarray of shape (channels,)
        Which of an image's channels are radar intensities.
    decibels_ : bool
        Whether those were in decibels.
    polarization_ : str or None
        That of the training scenes, if they came from :func:`~riemann_sklearn.datasets.open_scene`.
    dtype_ : dtype
        That of the training scenes.
    scales_ : ndarray of shape (F, m) or (channels,)
        The typical amplitude of each channel.
    offsets_ : ndarray of shape (channels,)
        The median of each channel of an image.
    bound_ : float
        An image's values are clipped this many `scales_` from the `offsets_`.
    ridges_ : list of ndarray or None
        What is added to the diagonals of an image's matrices.
    tangent_spaces_ : list of TangentSpace or None
        One for each size of matrix that a cell has.
    projection_ : ndarray of shape (d, n) or None
        What shortens a cell's vector.
    noise_ : float
        The typical squared distance between nearby cells.
    spread_ : float
        The typical squared distance of a cell from the middle of its class, which tells the
        windows what an edge is.

    See Also
    --------
    SceneClassifier : Classifies these features, and smooths the result.

    References
    ----------
    .. [1] H. Dammertz, D. Sewtz, J. Hanika and H. Lensch, "Edge-avoiding À-Trous wavelet transform
       for fast global illumination filtering", High Performance Graphics, 2010.
    .. [2] O. Tuzel, F. Porikli and P. Meer, "Region covariance: a fast descriptor for detection
       and classification", European Conference on Computer Vision, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SceneFeatures
    >>> image = np.random.default_rng(0).random((30, 40, 4))
    >>> SceneFeatures("bands", windows=[2, 4]).fit_transform(image).shape
    (30, 40, 8)
    """

    __metadata_request__fit: ClassVar = {"scene": UNUSED, "labels": UNUSED, "groups": True}
    __metadata_request__transform: ClassVar = {"scene": UNUSED}

    def __init__(
        self,
        description: str | Sequence[str] = "auto",
        windows: Sequence[int] | str = "auto",
        *,
        unlabelled: Any = "auto",
        decibels: bool | str = "auto",
        project: bool = True,
        max_samples: int = 12_000,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.description = description
        self.windows = windows
        self.unlabelled = unlabelled
        self.decibels = decibels
        self.project = project
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, scene: Any, labels: Any = None, groups: Any = None) -> Self:
        """Learn the scene's units and what an edge is, and choose the description.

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
            The fitted transformer.
        """
        self.fit_pixels(scene, labels, groups)
        return self

    def fit_pixels(self, scene: Any, labels: Any = None, groups: Any = None) -> TrainingPixels:
        """Fit, and return a training set for a classifier, without describing the whole scene.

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
        named tuple
            Its `X` (n, D), `y` (n,) and `groups` (n,) are the features, the indices into
            `classes_` and the groups of up to `max_samples` pixels. Without labels, the pixels are
            random ones, and `y` is 0.
        """
        self._check_parameters()
        # A copy is fitted, so that a refused input leaves this model as it was.
        fitted, pixels = copy.copy(self)._fit(scene, labels, groups)
        vars(self).update(vars(fitted))
        return pixels

    def transform(self, scene: Any) -> Any:
        """Describe every pixel.

        Parameters
        ----------
        scene : array, masked array, Dask array or DataArray, or a list of them
            A scene of any size, with the channels and units of the training scenes.

        Returns
        -------
        float32 masked array or DataArray of shape (rows, cols, D), or a list of them
            The features, with the windows' means first; NaN, and masked, where there is no data.
            A lazy scene gives a lazy result.
        """
        self._check_fitted()
        if is_list(scene):
            return list(map(self.transform, scene))
        given = conform(self, as_scene(scene))
        given = in_decibels(given, self.radar_channels_, self.decibels, self.decibels_)
        describe, corner = functools.partial(describe_tile, self), np.s_[0:1, 0:1]
        gap = np.full((1, 1, *self.pixel_shape_), np.nan, np.result_type(self.dtype_, np.float32))
        example = describe(Tile(corner, corner), gap)[0, 0]
        found = map_tiles(describe, [given], example, halo=reach(self), n_jobs=self.n_jobs)
        found = given.wrap(found, "features", np.arange(len(example)))
        return found if given.frame is None else found.rename({"class": "feature"})

    def _check_parameters(self) -> None:
        if not (isinstance(self.windows, str) and self.windows == "auto"):
            if np.ndim(self.windows) != 1 or not len(self.windows):
                raise ValueError(f"windows must be 'auto' or some widths; got {self.windows!r}.")
            for width in self.windows:
                check_number("Each of windows", width, 1, MAX_WINDOW, integer=True)
        check_number("max_samples", self.max_samples, 2 * MAX_CLASSES, 10**5, integer=True)
        check_choice("decibels", self.decibels, ("auto", True, False))
        check_choice("project", self.project, (True, False))
        check_n_jobs(self.n_jobs)

    def _fit(self, scene: Any, labels: Any, groups: Any) -> tuple[Self, TrainingPixels]:
        scenes = self._learn_input(list(map(as_scene, as_list(scene))))
        seed = draw_seed(self.random_state)
        candidates, rng = self._candidates(), np.random.default_rng(seed)
        if labels is None:
            codes = [np.broadcast_to(np.uint8(1), scene.shape) for scene in scenes]
            self.classes_, self.unlabelled_ = np.zeros(0, int), "everything"
            points, counts = draw_anywhere(scenes, self.max_samples, rng), np.zeros(0, int)
            candidates = candidates[-1:]
        else:
            codes, self.classes_, self.unlabelled_ = encode_labels(labels, scenes, self.unlabelled)
            if len(self.classes_) < 2:
                raise ValueError(
                    f"labels must hold 2 to {MAX_CLASSES} classes, and hold {len(self.classes_)}; "
                    f"unlabelled is {self.unlabelled_}. Label more classes, or set `unlabelled`. "
                    "To find clusters, pass no labels."
                )
            points, counts = draw_labelled(codes, len(self.classes_), self.max_samples, rng)
            points = Points(*np.hstack([points, draw_nearby(scenes, points, _NEARBY, rng)]))
        ground = find_groups(scenes, labels, codes, groups).rasters

        @functools.cache
        def describe(name: str) -> tuple[Self, TrainingPixels]:
            if name in ("bands", "contrasts") and "shapes" in candidates:
                return _part_of_shapes(name, *describe("shapes"))
            model = copy.copy(self)
            model._learn_cells(name, scenes, points.take(points.classes >= 0), seed)
            found, X, local = describe_points(model, scenes, points)
            is_labelled = found.classes >= 0
            labelled, nearby = found.take(is_labelled), found.take(~is_labelled)
            lost = np.setdiff1d(range(len(counts)), labelled.classes)
            if len(lost):
                raise ValueError(
                    f"The scene has no data at the pixels of class {self.classes_[lost[0]]}. Label "
                    "others, or check that the labels belong to this scene."
                )
            return model, TrainingPixels(
                X=X[is_labelled],
                y=labelled.classes,
                groups=encode_groups(labelled.values_in(ground), len(labelled.rows))[1],
                points=labelled,
                local=local[is_labelled],
                nearby=X[~is_labelled],
                distances=labelled.nearest(nearby)[0] * (nearby.values_in(codes) == 0),
                label_counts=counts,
                scenes=scenes,
            )

        if len(candidates) == 1:
            return describe(candidates[0])
        return describe(choose_description({name: describe(name)[1] for name in candidates}, seed))

    def _learn_input(self, scenes: list[Scene]) -> list[Scene]:
        """Learn what kind of scene the first is, and return all as scenes of that kind."""
        first = scenes[0]
        self.pixel_shape_, self.bands_ = first.pixel_shape, first.bands
        self.n_dates_ = first.n_dates
        limit = MAX_CHANNELS if "textures" in np.ravel(self.description) else MAX_BANDS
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
        self.polarization_ = min((s.polarization for s in scenes if s.polarization), default=None)
        self.dtype_ = np.result_type(*(one.data.dtype for one in scenes))
        self.radar_channels_ = first.radar_channels if first.is_image else np.zeros(0, bool)
        if self.decibels != "auto" and not self.radar_channels_.any():
            self.radar_channels_[:] = True
        scenes = [conform(self, one, "the first scene") for one in scenes]
        self.decibels_ = learn_decibels(scenes, self.radar_channels_, self.decibels)
        return [in_decibels(s, self.radar_channels_, self.decibels, self.decibels_) for s in scenes]

    def _candidates(self) -> list[str]:
        """Return the descriptions to try, in order."""
        is_image = len(self.pixel_shape_) == 1
        possible = [name for name in _DESCRIPTIONS if (name != "matrices") == is_image]
        asked: list[Any] = np.ravel(self.description).tolist() or [self.description]
        for name in asked:
            check_choice("For this scene, description", name, ("auto", *possible))
        if "auto" not in asked:
            return [name for name in possible if name in asked]
        is_plain = self.n_dates_ == 1 and not self.radar_channels_.any()
        return possible if is_plain and self.pixel_shape_ in ((1,), (3,)) else possible[:1]

    def _learn_cells(self, name: str, scenes: list[Scene], points: Points, seed: int) -> None:
        """Learn to make the features of a description, from small patches around some points."""
        side, widths = _DESCRIPTIONS[name]
        levels = levels_of(widths if isinstance(self.windows, str) else self.windows, side)
        self.description_, self.cell_size_ = name, side
        self.windows_ = tuple(width_of(level, side) for level in levels)
        middles = _survey.survey_points(points, self.pixel_shape_[0], np.random.default_rng(seed))
        patches = _survey.read_patches(scenes, middles, side)
        self.scales_, self.offsets_ = _survey.learn_units(patches)
        self.bound_ = _BOUND
        self.tangent_spaces_ = self.ridges_ = self.projection_ = None
        if side > 1:
            self.tangent_spaces_, self.ridges_ = _survey.learn_tangent_spaces(self, patches)
        cells = encode(self, patches)
        if self.project:
            self.projection_ = _survey.learn_projection(cells, middles.classes, side)
        if self.projection_ is not None:
            vectors = np.tensordot(self.projection_, cells.vectors, 1)
            cells = cells._replace(vectors=vectors.astype(np.float32))
        self.noise_ = self.spread_ = _survey.measure_noise(cells)
        local, kept = _survey.middle_features(cells, self.noise_)
        if len(local):
            guides, classes = local[:, :-1], middles.classes[kept]
            if not len(self.classes_):
                classes = find_clusters(guides, "auto", seed)
            self.spread_ = float(_survey.class_spreads(guides, classes, self.noise_).mean())


def _part_of_shapes(name: str, shapes: Any, pixels: TrainingPixels) -> tuple[Any, TrainingPixels]:
    """Return the model and the pixels of a description whose features are among the shapes'."""
    model = copy.copy(shapes)
    model.description_ = name
    n_means = len(shapes.windows_) * (pixels.local.shape[1] - 1)
    kept = np.s_[:-N_FEATURES] if name == "bands" else np.s_[n_means:]
    return model, pixels._replace(X=pixels.X[:, kept], nearby=pixels.nearby[:, kept])
