"""Where on the sensors a fitted model finds its evidence."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._base.steps import apply_steps, flat_steps
from .._checks.parameters import check_number
from .._linalg.matrices import adjoint, congruence, with_bands
from ..preprocessing import Recenter, TangentSpace
from ._centring import centred
from ._sources import changed_sources
from ._trials import read_trials
from .covariances import SignalCovariances
from .erp import ERPClassifier
from .spatial_filter import SpatialFilter
from .ssvep import SSVEPClassifier, SSVEPCovariances


def spatial_patterns(model: Pipeline, X: ArrayLike, n_components: int = 4) -> Bunch:
    """Find the sources that a fitted model responds to.

    A model's weights mix signal with the cancelling of noise, so they are no picture of the
    sources. This takes the change in the tangent vectors that goes with each of the model's
    outputs, carries it back to the sensors through the steps' ``inverse_transform``, and splits
    it into sources. For the "erp" recipe it splits the change in the waveform. For "ssvep" it
    splits the response that all stimuli share, so there is one output.

    Parameters
    ----------
    model : sklearn.pipeline.Pipeline
        A fitted recipe of :func:`make_eeg_classifier`. Or any pipeline that starts from matrices
        or with :class:`SignalCovariances`, holds a :class:`TangentSpace` or a
        :class:`SpatialFilter` with ``log=True``, and ends in a classifier or a regressor.
    X : array-like, or mne.Epochs
        Samples as the pipeline takes them, usually the training set.
    n_components : int, default=4
        The most sources for each output and band.

    Returns
    -------
    sklearn.utils.Bunch
        With several classes or targets, each array has a first axis for those; with several
        bands, it has one for them next.

        patterns : ndarray of shape ([outputs,] [F,] sources, channels)
            Each source's amplitude on the channels, in their units, the strongest effect first.
            A row is what ``mne.viz.plot_topomap`` takes.
        effects : ndarray of shape ([outputs,] [F,] sources)
            How much each source's log-power rises for one standard deviation of the output.
            With two classes, the output speaks for the second. A response only adds power; for
            "ssvep" it is that at the stimulus's own frequency.
        ch_names : list of str or None
            The channels' names, if the model was fitted on Epochs.

    See Also
    --------
    SpatialFilter : Has ``patterns_`` of its own.
    ERPCovariances : Has ``patterns_`` for evoked responses.

    References
    ----------
    .. [1] S. Haufe and others, "On the interpretation of weight vectors of linear models in
       multivariate neuroimaging", NeuroImage 87, 2014.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import make_eeg_classifier, spatial_patterns
    >>> y = np.arange(40) % 2
    >>> trials = np.random.default_rng(0).normal(size=(40, 4, 500))
    >>> trials[y == 1, 2] *= 0.5
    >>> found = spatial_patterns(make_eeg_classifier("imagery", 250).fit(trials, y), trials)
    >>> int(found.patterns[0].argmax()), bool(found.effects[0] < 0)
    (2, True)
    """
    check_number("n_components", n_components, 1, integer=True)
    steps = flat_steps(model)
    if isinstance(steps[-1], ERPClassifier):
        changes, n_copies = _evoked_changes(steps, X), 1
    elif isinstance(steps[-1], SSVEPClassifier) and isinstance(steps[0], SSVEPCovariances):
        changes, n_copies = _flicker_changes(steps[0], steps[-1]), 1
    else:
        changes, n_copies = _tangent_changes(steps, X), len(getattr(steps[0], "lags_", [0]))
    found = [
        [
            changed_sources(*pair, n_copies, n_components)
            for pair in zip(changes[0], moved, strict=True)
        ]
        for moved in changes[1:]
    ]
    count = min(len(effects) for by_band in found for _, effects in by_band)
    patterns, effects = (
        np.array([[pair[k][:count] for pair in by_band] for by_band in found]) for k in (0, 1)
    )
    lone = tuple(axis for axis in (0, 1) if effects.shape[axis] == 1)
    names = getattr(steps[0], "ch_names_", None)
    return Bunch(patterns=patterns.squeeze(lone), effects=effects.squeeze(lone), ch_names=names)


def _evoked_changes(steps: list[Any], X: ArrayLike) -> np.ndarray:
    """Return the background's covariance, and then that with each output's response added."""
    last, trials = steps[-1], apply_steps(steps[:-1], "transform", X)
    waves = (
        read_trials(trials, -1, last.ch_names_, last.n_features_in_).bridged()[0].map(np.asarray)
    )
    waves = waves if last.keeps_means_ else centred(waves)
    responses = _changes_with(_outputs(last, trials), waves.reshape(len(waves), -1))
    responses = responses.reshape(-1, *waves.shape[1:])
    added = responses @ adjoint(responses) / waves.shape[-1]
    return last.covariance_ + np.concatenate([0 * added[:1], added])[:, None]


def _flicker_changes(first: SSVEPCovariances, last: SSVEPClassifier) -> np.ndarray:
    """Return the background's covariance at the fundamentals, and that with a response added."""
    if not hasattr(last, "response_"):
        raise ValueError("The model has not learnt where its responses lie. Fit it (again).")
    background = last.tangent_space_.reference_[0]
    on_components = np.array([background, background + last.response_[0]])
    return congruence(first.patterns_.T, on_components)[:, None]


def _tangent_changes(steps: list[Any], X: ArrayLike) -> np.ndarray:
    """Return the central matrices (F, m, m), and then those moved along with each output."""
    ends = [k + 1 for k, step in enumerate(steps[:-1]) if _gives_vectors(step)]
    if not ends or not hasattr(steps[-1], "predict"):
        raise ValueError(
            "model must be a recipe of make_eeg_classifier, or a Pipeline with a TangentSpace or a "
            "SpatialFilter(log=True), and then a classifier or regressor. Of a search, pass "
            "best_estimator_."
        )
    undone = steps[isinstance(steps[0], SignalCovariances) : ends[0]]
    if any(isinstance(step, Recenter) for step in undone):
        raise ValueError(
            "Recenter gives each group its own sensors, so it hides them. Take the patterns of a "
            "model without it, fitted on one group."
        )
    if stuck := [type(step).__name__ for step in undone if not hasattr(step, "inverse_transform")]:
        raise ValueError(f"{stuck[0]} has no inverse_transform, so it hides the sensors.")

    vectors = apply_steps(steps[: ends[0]], "transform", X)
    features = apply_steps(steps[ends[0] : -1], "transform", vectors)
    vectors = np.asarray(vectors)
    centre, changes = vectors.mean(axis=0), _changes_with(_outputs(steps[-1], features), vectors)
    points = np.vstack([centre, centre + changes])
    return with_bands(apply_steps(undone[::-1], "inverse_transform", points))


def _changes_with(scores: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return how vectors (n, p) change with one standard deviation of each of the scores."""
    spreads = scores.std(axis=0)
    if not (spreads > 0).all():
        raise ValueError("The model's output does not vary over X. Pass the training set.")
    return ((scores - scores.mean(axis=0)) / spreads).T @ vectors / len(vectors)


def _gives_vectors(step: Any) -> bool:
    return isinstance(step, TangentSpace) or (isinstance(step, SpatialFilter) and step.log)


def _outputs(predictor: Any, features: Any) -> np.ndarray:
    """Return the predictor's most nearly linear outputs (n, outputs)."""
    if hasattr(predictor, "decision_function"):
        scores = predictor.decision_function(features)
    elif hasattr(predictor, "predict_proba"):
        scores = predictor.predict_proba(features)
        scores = scores[:, 1] if scores.shape[1] == 2 else scores
    else:
        scores = predictor.predict(features)
    return np.asarray(scores, float).reshape(len(scores), -1)
