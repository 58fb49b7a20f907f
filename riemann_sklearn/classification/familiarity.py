"""Familiarity: the one measure of how much a sample is like those that a model was trained on.

A model measures each sample's squared distance from its training set, in its own geometry. The
distances of held-out training samples set a *limit*, which one sound sample in a hundred exceeds.
Familiarity is the logarithm of the limit over the squared distance, so it is negative beyond the
limit. There the model has never been tested, and its probabilities fall towards the class shares.
"""

from __future__ import annotations

import math
import warnings
from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .._linalg.chunks import map_rows
from ..stats._mixture import log_posteriors
from ._base import BaseClassifier, Reducer

#: A model's say in the probabilities falls with this power of the squared distance.
_FADING = 2
#: Its say never falls below this, so that rounding cannot lose the order of equal shares.
_LEAST_TRUST = 1e-9


class UnfamiliarWarning(UserWarning):
    """Some samples are unlike those that the model was trained on.

    They are still answered, with probabilities nearer to the class shares. The model's
    ``score_samples`` is negative for them. About one sound sample in a hundred is flagged too.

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


def nearest_squares(
    points: np.ndarray, gallery: np.ndarray, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """Return the squared distance from each point (n, p) to the nearest of a gallery (k, p).

    `groups` (n,) and (k,) hold points out: none is compared with the gallery of its own group.
    """
    norms = np.einsum("kp,kp->k", gallery, gallery)

    def compute(rows: slice) -> np.ndarray:
        squares = points[rows] @ gallery.T
        squares *= -2
        squares += norms
        if groups is not None:
            squares[groups[0][rows, None] == groups[1]] = np.inf
        return squares.min(axis=1) + np.einsum("np,np->n", points[rows], points[rows])

    return map_rows(compute, len(points), len(gallery), None).clip(0)


def _quantiles(values: np.ndarray, counts: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return NumPy's quantiles of values that are each repeated `counts` times."""
    order = values.argsort()
    ends, counts = counts[order].cumsum(), counts[order]
    ranks = np.column_stack([ends - counts, ends - counts.clip(max=1)]).ravel()
    return np.interp(np.multiply(levels, ranks[-1]), ranks, values[order].repeat(2))


def fit_limit(
    held_out: np.ndarray,
    rate: float = 0.01,
    counts: np.ndarray | None = None,
    levels: tuple[float, float] = (0.5, 0.9),
) -> float:
    """Return the squared distance that a share `rate` of samples like these would exceed.

    The logarithms' tail is taken as exponential, through their quantiles at two `levels`. So thirty
    samples can set the limit for one in a hundred, and a few spoilt ones cannot raise it. Samples
    that show no spread set no limit.
    """
    counts = np.ones(held_out.shape) if counts is None else counts
    if not (is_usable := (held_out > 0) & np.isfinite(held_out)).any():
        return math.inf
    low, high = _quantiles(np.log(held_out[is_usable]), counts[is_usable], list(levels))
    if high - low < 1e-9:
        return math.inf
    tail = 1 - levels[0]
    return float(
        np.exp(low + (high - low) * math.log(tail / rate) / math.log(tail / (1 - levels[1])))
    )


def fit_limit_around_means(held_out: np.ndarray, counts: np.ndarray | None = None) -> float:
    """Return `fit_limit` of squared distances from a mean, or twice their median if that is more.

    With many features these distances hardly vary, and the drift of minutes would pass their
    limit. So a sample may always lie as far from the mean as two samples do from each other.
    """
    counts = np.ones(len(held_out)) if counts is None else counts
    return max(fit_limit(held_out, counts=counts), 2 * _quantiles(held_out, counts, [0.5])[0])


def familiarity(squares: np.ndarray, limit: float) -> np.ndarray:
    """Return the finite familiarities of samples at these squared distances, which may be inf."""
    extremes = np.finfo(squares.dtype)
    log_limit = math.log(min(limit, float(extremes.max) / 2))
    return log_limit - np.log(squares.clip(extremes.tiny, extremes.max))


def trust(familiarities: np.ndarray, fading: float = _FADING) -> np.ndarray:
    """Return the model's weight in the probabilities, up to 1. The class shares have the rest."""
    return np.exp(fading * familiarities.clip(max=0)).clip(_LEAST_TRUST)


def warn_of_unfamiliar(familiarities: np.ndarray) -> None:
    """Tell that samples were unfamiliar. The text is constant, so Python shows it only once."""
    if familiarities.min() < 0:
        warnings.warn(
            "Some samples are unlike the training set, so their probabilities were moved towards "
            "the class shares. score_samples is negative for them. If many are, check the units "
            "and the recording, or train on data like theirs.",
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
        warn_of_unfamiliar(familiarities := familiarity(squares, self.distance_limit_))
        if len(rows := np.flatnonzero(familiarities < 0)):
            weights, own = (
                trust(familiarities[rows], self._fading),
                np.exp(log_posteriors(scores[:, rows])),
            )
            scores[:, rows] = np.log(weights * own + (1 - weights) * self.priors_[:, None])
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
