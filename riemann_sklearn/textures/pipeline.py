"""A pipeline that trains on altered copies of its images too."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from .._base.folds import held_out_groups, make_folds, splits
from .._base.migrations import PICKLE_FORMAT, migrate
from .._checks.images import as_images
from .._checks.parameters import RandomStateLike, check_choice, check_number, draw_seed
from ..classification._calibration import fit_temperature
from ..classification._labels import encode_classes
from ..classification.familiarity import UnfamiliarWarning, trust, warn_of_unfamiliar
from ._copies import MAX_ROUNDS, backgrounds, describe_copies, find_impostors
from .gallery import TextureGallery
from .subbands import SubbandCovariances

#: A pseudo-count: so many held-out errors move the temperature halfway from the last step's own.
#: Without any, nothing says how sure to be, and the copies' calibration stands.
_FEW_ERRORS = 5


def log_scores(probabilities: np.ndarray) -> np.ndarray:
    """Return the logarithms of probabilities, which stay finite where those have underflowed."""
    return np.log(np.asarray(probabilities, float).clip(np.finfo(float).tiny))


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Return probabilities (..., classes) whose logarithms were divided by a temperature."""
    return softmax(log_scores(probabilities) / temperature, axis=-1)


def _probabilities(classifier: Any, vectors: np.ndarray) -> np.ndarray:
    """Return a classifier's probabilities, or 1 for its label if it gives none."""
    with warnings.catch_warnings(action="ignore", category=UnfamiliarWarning):
        if hasattr(classifier, "predict_proba"):
            return classifier.predict_proba(vectors)
        return classifier.predict(vectors)[:, None] == classifier.classes_


def _margin(classifier: Any, vectors: np.ndarray) -> float:
    """Return the median log-odds of a classifier's first choice against its second."""
    scores = np.sort(log_scores(_probabilities(classifier, vectors)), axis=1)
    return float(np.median(scores[:, -1] - scores[:, -2])) or 1.0


def _fit_image_temperature(held_out: np.ndarray, classes: np.ndarray) -> float:
    """Return the temperature for the images' held-out probabilities (n, classes), or NaNs."""
    is_tested = np.isfinite(held_out[:, 0])
    scores, truth = log_scores(held_out[is_tested]), classes[is_tested]
    n_errors = np.count_nonzero(scores.argmax(axis=1) != truth)
    temperature = fit_temperature(scores.T, truth, np.ones(len(truth)))
    return float(temperature ** (n_errors / (n_errors + _FEW_ERRORS)))


class _StandIn(BaseEstimator):
    """Takes the last step's place in a plain pipeline, and keeps what that would be fitted to."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.step)

    def fit(self, X: ArrayLike, y: ArrayLike, **params: Any) -> Self:
        self.vectors_, self.params_ = np.asarray(X), params
        return self


class TexturePipeline(Pipeline):
    """A scikit-learn pipeline whose last step also learns from altered copies of the images.

    `fit` photographs parts of the training images again with a simulated camera: from farther and
    nearer, at a slant, turned, out of focus, with noise and with JPEG compression. A slice of this
    pipeline is a plain ``Pipeline``.

    The last step may be any classifier. If its ``fit`` takes `groups`, it gets some that keep each
    copy with its image, and each image with its specimen. Whatever that step is, `score_samples`
    comes from a :class:`NearestGallery` of the images and their copies, and the probabilities of
    an unfamiliar image fall towards equal shares.

    Parameters
    ----------
    steps : list of (str, estimator)
        A :class:`~riemann_sklearn.SubbandCovariances`, whose input is copied, then steps that
        give vectors, then a classifier. Other steps may come before those. With ``n_rounds=0``,
        any steps that give vectors will do.
    rotation_invariant : bool, default=False
        Whether to turn every copy by some angle, rather than a few.
    n_rounds : int or "auto", default="auto"
        The copies of each class, in rounds of 18. "auto" takes 3 to 15 rounds, more for larger
        classes. 0 makes none, which fits faster but suits only images taken like the training ones.
    random_state : int, Generator, RandomState or None, default=0
        Chooses the copies' places and noise.
    transform_input : list of str, optional
        As in :class:`sklearn.pipeline.Pipeline`.
    memory : str or joblib.Memory, optional
        As in :class:`sklearn.pipeline.Pipeline`. The copies are not cached.
    verbose : bool, default=False
        Whether to print the time that each transformer takes to fit.

    Attributes
    ----------
    named_steps : sklearn.utils.Bunch
        The steps, by name.
    classes_ : ndarray of shape (n_classes,)
        The labels.
    held_out_proba_ : ndarray of shape (n, n_classes)
        Each training image's probabilities from a classifier that has not seen its fold. Without
        `groups` they are the last step's own, or NaN if it has no such attribute.
    held_out_familiarity_ : ndarray of shape (n,)
        Each training image's `score_samples`, with its group left out of the gallery.
    temperature_ : float
        The divisor of the last step's log-probabilities. That step is calibrated on the copies
        too, which may be far harder to classify than the images.
    gallery_ : estimator or None
        Gives `score_samples`, if the last step classifies vectors. Its ``nearest_`` is the
        :class:`NearestGallery`, of the vectors' linear class scores and principal components.

    See Also
    --------
    make_texture_classifier : Build one with our best steps.

    References
    ----------
    .. [1] P. Simard, D. Steinkraus and J. Platt, "Best practices for convolutional neural networks
       applied to visual document analysis", ICDAR, 2003.

    Examples
    --------
    >>> from riemann_sklearn import make_texture_classifier
    >>> model = make_texture_classifier().set_params(n_rounds=10)
    >>> list(model.named_steps)
    ['subbandcovariances', 'tangentspace', 'functiontransformer', 'landmarkclassifier']
    """

    #: How `classify_image` cuts and judges images. `fit_textures` sets it.
    file_settings_: dict[str, Any]
    temperature_: float = 1.0
    gallery_: TextureGallery | None = None
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        rotation_invariant: bool = False,
        n_rounds: int | str = "auto",
        random_state: RandomStateLike = 0,
        transform_input: list[str] | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.rotation_invariant = rotation_invariant
        self.n_rounds = n_rounds
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        migrate(self, vars(self).pop("_format", 1))

    def _plain(self, steps: list[tuple[str, Any]]) -> Pipeline:
        options = {name: vars(self)[name] for name in ("transform_input", "memory", "verbose")}
        return Pipeline(steps, **options)

    def __getitem__(self, index: Any) -> Any:
        """Return a step, or a plain pipeline of several: a part cannot make or use copies."""
        return self._plain(self.steps)[index]

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn what metadata the steps take, and that `fit` takes `groups`.

        Returns
        -------
        sklearn.utils.metadata_routing.MetadataRouter
            The routing.
        """
        return super().get_metadata_routing().add_self_request(self)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the transformers to the images, and the classifier to those and their copies.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The training images, at least one of each class.
        y : array-like of shape (n,)
            Their labels.
        groups : array-like of shape (n,), optional
            Which specimen or batch each image shows. Those are held out whole, also if they span
            classes, so the probabilities and the familiarity hold for new ones. That fits the last
            step once more for each fold. By default, runs of neighbouring images are held out.
        **params : dict
            Parameters for the steps' ``fit``, as ``Pipeline.fit`` takes them. A copy has the
            values of its image, such as its weight.

        Returns
        -------
        self
            The fitted pipeline.
        """
        check_choice("rotation_invariant", self.rotation_invariant, (False, True))
        check_number("n_rounds", self.n_rounds, 0, MAX_ROUNDS, integer=True, also=["auto"])
        name, classifier = self.steps[-1]
        self.gallery_ = None
        if classifier in (None, "passthrough") or not is_classifier(classifier):
            return super().fit(X, y, **params)
        is_routing = get_config()["enable_metadata_routing"]
        if is_routing and self[:].get_metadata_routing().consumes("fit", ["groups"]):
            params["groups"] = groups
        stand_in = _StandIn(classifier)
        fitted = self._plain([*self.steps[:-1], (name, stand_in)]).fit(X, y, **params)
        self.steps = [*fitted.steps[:-1], (name, classifier)]  # With `memory`, clones were fitted.
        n = len(stand_in.vectors_)
        names, classes = encode_classes(y, n)
        groups = stand_in.params_.get("groups", groups)
        held_out_with = held_out_groups(classes, groups)

        copies, originals, background = self._copies(X, classes)
        vectors = np.vstack([stand_in.vectors_, *copies])
        sources = np.array([*range(n), *originals])
        are_vectors = vectors.ndim == 2  # The last step may classify matrices instead.
        if copies and are_vectors:
            is_kept = ~find_impostors(vectors, classes[sources], held_out_with[sources], n)
            vectors, sources = vectors[is_kept], sources[is_kept]
        own_params = stand_in.params_
        if "groups" in own_params or has_fit_parameter(classifier, "groups"):
            own_params["groups"] = held_out_with

        def fit_to(step: Any, rows: np.ndarray | slice) -> Any:
            images = sources[rows]
            inherited = {
                key: np.asarray(value)[images] if np.shape(value)[:1] == (n,) else value
                for key, value in own_params.items()
            }
            return step.fit(vectors[rows], names[classes[images]], **inherited)

        fit_to(classifier, slice(None))
        held_out = np.full((n, len(names)), np.nan)
        if groups is None:
            held_out = getattr(classifier, "held_out_proba_", held_out)[:n]
        else:
            # The step has seen every group when it found its landmarks and whitening. So its own
            # held-out scores flatter it, by 10 points where batches differ much.
            folds = make_folds(classes, held_out_with)[sources]
            for train, test in splits(folds):
                other = fit_to(clone(classifier), train)
                seen, test = vectors[train[train < n]], test[test < n]
                # Each fit calibrates itself, so its scores are brought to the final one's scale.
                ratio = _margin(other, seen) / _margin(classifier, seen)
                held_out[test] = tempered(_probabilities(other, vectors[test]), ratio)
        self.temperature_ = _fit_image_temperature(held_out, classes)
        self.held_out_proba_ = tempered(held_out, self.temperature_)

        self.held_out_familiarity_ = np.full(n, np.nan)
        if are_vectors:
            self.gallery_ = TextureGallery()
            self.gallery_.fit(vectors, classes[sources], held_out_with[sources], n, background)
            self.held_out_familiarity_ = self.gallery_.nearest_.held_out_familiarity_[:n]
        return self

    def judge(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Compute `predict_proba` and `score_samples` in one pass, and without a warning.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        probabilities : ndarray of shape (n, n_classes)
            In the order of `classes_`. A classifier that gives none votes for its label.
        familiarities : ndarray of shape (n,)
            They are negative beyond the limit.
        """
        check_is_fitted(self)
        vectors, classifier = self[:-1].transform(X), self[-1]
        own = tempered(_probabilities(classifier, vectors), self.temperature_)
        if self.gallery_ is None:
            return own, classifier.score_samples(vectors)
        familiarities = self.gallery_.score_samples(np.asarray(vectors))
        weights = trust(familiarities.astype(float))[:, None]
        return weights * own + (1 - weights) / own.shape[1], familiarities

    @available_if(lambda self: hasattr(self[:], "predict"))
    def predict(self, X: ArrayLike, **params: Any) -> np.ndarray:
        """Classify images, and warn if clearly too many are unfamiliar.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.
        **params : dict
            For the last step's ``predict``.

        Returns
        -------
        ndarray of shape (n,)
            Labels from `classes_`.
        """
        check_is_fitted(self)
        vectors = self[:-1].transform(X)
        if self.gallery_ is not None:
            warn_of_unfamiliar(self.gallery_.score_samples(np.asarray(vectors)))
        return self[-1].predict(vectors, **params)

    @available_if(lambda self: hasattr(self[:], "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the probabilities, which fall towards equal shares for an unfamiliar image.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        ndarray of shape (n, n_classes)
            The probabilities, in the order of `classes_`.
        """
        if self.gallery_ is None:
            return super().predict_proba(X)
        probabilities, familiarities = self.judge(X)
        warn_of_unfamiliar(familiarities)
        return probabilities

    @available_if(lambda self: hasattr(self[:], "predict_log_proba"))
    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the logarithms of `predict_proba`.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        ndarray of shape (n, n_classes)
            The logarithms, in the order of `classes_`.
        """
        return log_scores(self.predict_proba(X))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Tell how familiar each image is.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The images.

        Returns
        -------
        ndarray of shape (n,)
            Higher is more familiar. It is negative beyond the limit, as it is for about one in a
            hundred images like the training ones.
        """
        return super().score_samples(X) if self.gallery_ is None else self.judge(X)[1]

    @available_if(lambda self: hasattr(self[:], "fit_transform"))
    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Any:
        """Fit as `fit` does, and transform the images, if the last step can.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The training images.
        y : array-like of shape (n,)
            Their labels.
        **params : dict
            As in `fit`.

        Returns
        -------
        array-like of shape (n, ...)
            The last step's output.
        """
        return self.fit(X, y, **params).transform(X)

    def _copies(
        self, X: ArrayLike, classes: np.ndarray
    ) -> tuple[list[np.ndarray], list[int], np.ndarray]:
        """Return blocks of the copies' vectors, each copy's image, and the background's vectors."""
        kinds = [isinstance(step, SubbandCovariances) for _, step in self.steps[:-1]]
        if not any(kinds) and self.n_rounds == 0:
            return [], [], np.empty(0)
        if not any(kinds):
            raise ValueError("Copies need a SubbandCovariances step. Add one, or set n_rounds=0.")
        start = kinds.index(True)
        images = as_images(self[:start].transform(X) if start else X)
        subbands = self[start]
        later_steps = Pipeline([*self.steps[start + 1 : -1], ("end", FunctionTransformer())])

        def describe(copies: list[np.ndarray]) -> np.ndarray:
            # The fitted step would refuse a copy of an image's darkest part as on another scale.
            matrices = clone(subbands).set_params(verbose=False).fit_transform(copies)
            return np.asarray(later_steps.transform(matrices))

        min_side = max(32, 2 ** (subbands.n_scales + 1))
        copies, originals = describe_copies(
            images,
            classes,
            describe,
            n_rounds=self.n_rounds,
            any_angle=self.rotation_invariant,
            min_side=min_side,
            seed=draw_seed(self.random_state),
            n_jobs=subbands.n_jobs,
        )
        return copies, originals, describe(backgrounds(images, min_side))
