"""A pipeline that trains on altered copies of its images too, and is calibrated on others."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if

from .._checks.images import as_images
from .._checks.parameters import RandomStateLike, check_choice, check_number, draw_seed
from ..classification._labels import encode_classes
from ._conditions import MAX_ROUNDS, backgrounds, describe_copies
from ._folds import TrainingSet, calibrate_on_folds
from .subbands import SubbandCovariances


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
    nearer, at a slant, turned, out of focus, with noise and with JPEG compression. Prediction is
    that of any pipeline, and a slice of this one is a plain ``Pipeline``.

    If the last step is a :class:`ConditionClassifier` or a :class:`CalibratedRidgeClassifier`,
    `fit` then holds out specimens or images with their copies, in up to five folds. Those set its
    temperature, and the limit below which its ``score_samples`` is negative.

    Parameters
    ----------
    steps : list of (str, estimator)
        A :class:`~riemann_sklearn.SubbandCovariances`, whose input is copied, then steps that
        give vectors, then a classifier. Other steps may come before those. With ``n_rounds=0``,
        any steps that give vectors will do.
    rotation_invariant : bool, default=False
        Whether to turn every copy by some angle, rather than a few.
    n_rounds : int or "auto", default="auto"
        The copies of each class, in rounds of 15. "auto" takes 3 to 15 rounds, more for larger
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
        Each training image's probabilities from a classifier that has not seen its fold, or NaN
        if it was not held out. With `groups`, every fold is.
    held_out_familiarity_ : ndarray of shape (n,)
        Likewise, its ``score_samples``.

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
    >>> type(model).__name__, list(model.named_steps)
    ('TexturePipeline', ['subbandcovariances', 'tangentspace', 'conditionclassifier'])
    """

    #: How `classify_image` cuts and judges images. `fit_textures` sets it.
    file_settings_: dict[str, Any]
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
            Which specimen of its class each image shows. Whole specimens are then held out, so the
            probabilities and the familiarity hold for new specimens. By default, images are.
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
        if classifier in (None, "passthrough") or not is_classifier(classifier):
            return super().fit(X, y, **params)
        is_routing = get_config()["enable_metadata_routing"]
        if is_routing and self[:].get_metadata_routing().consumes("fit", ["groups"]):
            params["groups"] = groups
        fitted = self._plain([*self.steps[:-1], (name, stand_in := _StandIn(classifier))])
        fitted.fit(X, y, **params)
        self.steps = [*fitted.steps[:-1], (name, classifier)]  # With `memory`, clones were fitted.
        names, classes = encode_classes(y, n := len(stand_in.vectors_))
        check_consistent_length(classes, groups)
        copies, originals, conditions, background = self._copies(X, classes)
        data = TrainingSet(
            n_images=n,
            vectors=np.vstack([stand_in.vectors_, *copies]),
            sources=(sources := np.array([*range(n), *originals])),
            labels=names[classes[sources]],
            conditions=np.array(["same"] * n + conditions),
            background=background,
            params=stand_in.params_,
        )
        data.fit(classifier)
        held_out = calibrate_on_folds(classifier, data, groups)
        self.held_out_proba_, self.held_out_familiarity_ = held_out
        return self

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
    ) -> tuple[list[np.ndarray], list[int], list[str], np.ndarray | None]:
        """Return the copies' vectors, their images and their conditions, and the background."""
        kinds = [isinstance(step, SubbandCovariances) for _, step in self.steps[:-1]]
        if not any(kinds):
            if self.n_rounds == 0:
                return [], [], [], None
            raise ValueError("Copies need a SubbandCovariances step. Add one, or set n_rounds=0.")
        start = kinds.index(True)
        images = as_images(self[:start].transform(X) if start else X)
        subbands = copy.copy(self[start])
        # A copy of an image's darkest part is on the training scale, however dark it is.
        subbands.power_range_, subbands.verbose = (0.0, np.inf), False
        steps = [(self.steps[start][0], subbands), *self.steps[start + 1 : -1]]
        describe, min_side = Pipeline(steps).transform, max(32, 2 ** (subbands.n_scales + 1))
        copies = describe_copies(
            images,
            classes,
            describe,
            n_rounds=self.n_rounds,
            any_angle=self.rotation_invariant,
            min_side=min_side,
            seed=draw_seed(self.random_state),
            n_jobs=subbands.n_jobs,
        )
        return *copies, np.asarray(describe(backgrounds(images, min_side)))
