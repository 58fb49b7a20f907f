"""A pipeline that also trains on altered copies of its images."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import has_fit_parameter

from .._checks.images import as_images
from .._checks.parameters import RandomStateLike, check_choice, check_number, draw_seed
from ._conditions import MAX_ROUNDS, backgrounds, describe_copies
from .subbands import SubbandCovariances


class TexturePipeline(Pipeline):
    """A scikit-learn pipeline whose last step also learns from altered copies of the images.

    `fit` photographs parts of the training images again with a simulated camera: from farther and
    nearer, at a slant, turned, out of focus, with noise and with JPEG compression. Prediction is
    that of any pipeline, and a slice of this one is a plain ``Pipeline``.

    Parameters
    ----------
    steps : list of (str, estimator)
        A :class:`~riemann_sklearn.SubbandCovariances`, whose input is copied, then steps that
        give vectors, then a classifier. Other steps may come before those.
    rotation_invariant : bool, default=False
        Whether to turn every copy by some angle, rather than a few.
    n_rounds : int or "auto", default="auto"
        The copies of each class, in rounds of 15. "auto" takes 3 to 30 rounds, more for larger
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

    See Also
    --------
    riemann_sklearn.make_texture_classifier : Build one with our best steps.

    Examples
    --------
    >>> from riemann_sklearn import make_texture_classifier
    >>> model = make_texture_classifier().set_params(n_rounds=10)
    >>> type(model).__name__, list(model.named_steps)
    ('TexturePipeline', ['subbandcovariances', 'tangentspace', 'conditionclassifier'])
    """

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

    def __getitem__(self, index: Any) -> Any:
        """Return a step, or a plain pipeline of several: a part cannot make or use copies."""
        if isinstance(index, slice):
            options = {name: vars(self)[name] for name in ("transform_input", "memory", "verbose")}
            return Pipeline(self.steps, **options)[index]
        return super().__getitem__(index)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **params: Any) -> Self:
        """Fit the transformers to the images, and the classifier to those and their copies.

        Parameters
        ----------
        X : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
            The training images, at least one of each class.
        y : array-like of shape (n,)
            Their labels.
        **params : dict
            Parameters for the transformers' ``fit``, as ``Pipeline.fit`` takes them.

        Returns
        -------
        self
            The fitted pipeline.
        """
        check_choice("rotation_invariant", self.rotation_invariant, (False, True))
        check_number("n_rounds", self.n_rounds, 0, 10 * MAX_ROUNDS, integer=True, also=["auto"])
        seed, labels = draw_seed(self.random_state), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        kinds = [isinstance(step, SubbandCovariances) for _, step in self.steps[:-1]]
        if not any(kinds):
            raise ValueError("A TexturePipeline needs a SubbandCovariances step before its last.")
        if refused := [name for name in params if name.startswith(f"{self.steps[-1][0]}__")]:
            raise ValueError(
                f"fit cannot pass {refused[0]} to the last step, which also learns from copies."
            )
        front, start, classifier = self[:-1], kinds.index(True), self.steps[-1][1]
        vectors = np.asarray(front.fit_transform(X, labels, **params))
        if len(vectors) != len(labels):
            raise ValueError(f"X holds {len(vectors)} images, but y has {len(labels)} labels.")
        self.steps = [*front.steps, self.steps[-1]]  # With `memory`, clones were fitted.
        images = as_images(front[:start].transform(X) if start else X)
        subbands, describe = front[start], front[start:].transform
        min_side = max(32, 2 ** (subbands.n_scales + 1))
        copies, sources, conditions = describe_copies(
            images,
            np.unique(labels, return_inverse=True)[1],
            describe,
            n_rounds=self.n_rounds,
            any_angle=self.rotation_invariant,
            min_side=min_side,
            seed=seed,
            n_jobs=subbands.n_jobs,
        )
        extras = {}
        if has_fit_parameter(classifier, "conditions"):
            extras["conditions"] = ["same"] * len(labels) + conditions
            extras["background"] = describe(backgrounds(images, min_side))
        classifier.fit(
            np.vstack([vectors, *copies]), labels[[*range(len(labels)), *sources]], **extras
        )
        return self
