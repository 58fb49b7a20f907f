"""Which channels of which trials a model fills in."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._base.steps import apply_steps, flat_steps
from ..classification import TransferClassifier
from ..preprocessing import ChannelImputer


def find_missing(model: Any, X: ArrayLike) -> np.ndarray:
    """Tell which channels of which trials a fitted model takes as failed, and fills in.

    Parameters
    ----------
    model : estimator or sklearn.pipeline.Pipeline
        A fitted recipe of :func:`make_eeg_classifier`, or any pipeline with a step that fills in
        channels, such as a :class:`ChannelImputer`.
    X : array-like of shape (n, channels, times), list of trials, or mne.Epochs
        Trials, as the model takes them.

    Returns
    -------
    bool ndarray of shape (n, channels)
        True where a channel is filled in. After Epochs, the columns are the first step's
        ``ch_names_``.

    See Also
    --------
    ChannelImputer : Says when a channel counts as failed.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import find_missing, make_eeg_classifier
    >>> trials = np.random.default_rng(0).normal(size=(40, 8, 500))
    >>> model = make_eeg_classifier("imagery", 250).fit(trials, np.arange(40) % 2)
    >>> trials[3, 5] *= 20
    >>> np.argwhere(find_missing(model, trials))
    array([[3, 5]])
    """
    steps = flat_steps(model)
    if isinstance(model, TransferClassifier):
        check_is_fitted(model)
        steps = [*model.front_, model.classifier_]
    for k, step in enumerate(steps):
        if isinstance(step, ChannelImputer) or getattr(step, "imputer_", None) is not None:
            return step.find_missing(apply_steps(steps[:k], "transform", X))
    raise ValueError(
        "No step of the model fills in channels. Fit it first; of a search, pass best_estimator_."
    )
