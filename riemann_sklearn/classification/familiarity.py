"""Familiarity: the one measure of how much a sample is like those that a model was trained on.

A model measures each sample's squared distance from its training set, in its own geometry. The
distances of held-out training samples set a *limit*, which one sound sample in a hundred exceeds.
Familiarity is the logarithm of the limit over the squared distance, so it is negative beyond the
limit. There the model has never been tested, and its probabilities fall towards the class shares.
"""

from __future__ import annotations

import warnings
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from ..stats._mixture import log_posteriors
from ._base import BaseClassifier, Reducer
from ._limit import familiarity

#: A model's say in the probabilities falls with this power of the squared distance.
_FADING = 2
#: Its say never falls below this, so that rounding cannot lose the order of equal shares.
_LEAST_TRUST = 1e-9
#: Limits aim at one sound sample in a hundred, and keep that within a factor of two.
_USUAL_RATE = 0.02
#: At most this share of sound batches gets a warning for its count.
_SIGNIFICANCE = 1e-3


class UnfamiliarWarning(UserWarning):
    """Clearly more samples are unlike the training set than its limit allows.

    They are still answered, with probabilities nearer to the class shares. The model's
    ``score_samples`` is negative for them. It is so for about one sound sample in a hundred too,
    which raises no warning.

    See Also
    --------
    OutlierDetector : Finds unusual matrices without a classifier.

    Examples
    --------
    >>> import warnings
    >>> from riemann_sklearn import UnfamiliarWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", UnfamiliarWarning)  # To stop instead.
    """


def trust(familiarities: np.ndarray, fading: float = _FADING) -> np.ndarray:
    """Return the model's weight in the probabilities, up to 1. The class shares have the rest."""
    return np.exp(fading * familiarities.clip(max=0)).clip(_LEAST_TRUST)


def warn_of_unfamiliar(familiarities: np.ndarray) -> None:
    """Warn if more samples are unfamiliar than chance explains, or if the model is no help at all.

    The first is a binomial test. The second serves batches that are too small for that.
    """
    count, total = np.count_nonzero(familiarities < 0), len(familiarities)
    if count == 0:
        return
    chance = bdtrc(count - 1, total, _USUAL_RATE)
    if chance < _SIGNIFICANCE or trust(familiarities).max() < 0.5:
        warnings.warn(
            f"{count} of {total} samples are unlike the training set, where one in a hundred is "
            "usual. Their probabilities were moved towards the class shares, and score_samples is "
            "negative for them. Check the units and the recording, or train on data like theirs.",
            UnfamiliarWarning,
            stacklevel=2,
        )


class FamiliarityMixin(BaseClassifier):
    """Gives a classifier `score_samples`, and probabilities that follow it."""

    #: The probabilities (classes,) of a sample that says nothing.
    priors_: np.ndarray
    #: The result of `fit_limit`.
    distance_limit_: float
    #: 0 for a model whose scores already flatten with the distance.
    _fading: float = _FADING

    @abstractmethod
    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores (classes, n), and the squared distances (n,) from the training set."""

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        scores, squares = self._evaluate(X)
        familiarities = familiarity(squares, self.distance_limit_)
        warn_of_unfamiliar(familiarities)
        rows = np.flatnonzero(familiarities < 0)
        if len(rows):
            weights = trust(familiarities[rows], self._fading)
            posteriors = np.exp(log_posteriors(scores[:, rows]))
            scores[:, rows] = np.log(weights * posteriors + (1 - weights) * self.priors_[:, None])
        return reduce(scores)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Tell how familiar each sample is.

        Parameters
        ----------
        X : array-like
            Samples, in the form that `fit` takes.

        Returns
        -------
        ndarray of shape (n,)
            Higher is more familiar. It is negative for a sample that lies farther from the
            training set than 99 in 100 held-out training samples do.
        """
        return familiarity(self._evaluate(X)[1], self.distance_limit_)
