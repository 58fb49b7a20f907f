"""Covariance matrices that see an evoked response's shape in time."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._base.estimator import MatrixOutputMixin
from ..._base.names import band_names
from ..._checks.levels import check_power_range, power_range
from ..._checks.limits import MAX_SIZE
from ..._checks.parameters import check_choice, check_n_jobs, check_number
from ..._linalg.matrices import diagonals
from ...classification._labels import encode_classes
from ...preprocessing import ChannelImputer
from .._base import NeedsLabelsMixin, TimeLockedEstimator
from .._centring import centred
from .._channels import mean_squares
from .._estimation import ESTIMATORS, Estimation
from .._settings import OTHER_UNIT, UNIT_CURE
from ._xdawn import class_averages, xdawn


class ERPCovariances(
    NeedsLabelsMixin, MatrixOutputMixin, TimeLockedEstimator, auto_wrap_output_keys=None
):
    """Stack the classes' evoked responses on each trial, after Xdawn, and take the covariance.

    A plain covariance is blind to the order of the time points, and so to an evoked response.
    Here the off-diagonal block tells how the trial follows each class's average. Xdawn's
    filters are those whose output holds the largest share of a class's average.

    Trials should hold little above 20 Hz, as after a :class:`Decimator`. In `fit`, those with
    over four times the median power are damped as artefacts. In `transform`, a flat channel is
    filled in from the others, and a trial in another unit is refused. Epochs are read as by
    :class:`SignalCovariances`.

    Parameters
    ----------
    n_filters : int or None, default=4
        Filters for each class. There are fewer if the independent channels do not suffice for
        all classes. None keeps all of those channels, with a whole response for each class.
    estimator : {"scm", "oas", "lwf", "tyler", "huber"}, default="scm"
        As in :class:`SignalCovariances`.
    n_jobs : int, optional
        Number of threads for `transform`.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    filters_ : ndarray of shape (filters, channels)
        The spatial filters, class by class. Each has an output of unit variance.
    patterns_ : ndarray of shape (filters, channels)
        How each filter's output shows on the channels.
    prototypes_ : ndarray of shape (rows, times)
        The filtered responses, class by class. They give the matrices' first rows.
    imputer_ : ChannelImputer
        What fills in flat channels.
    power_range_ : ndarray of shape (2, channels)
        The bounds on a trial's mean squares.
    n_times_ : int
        The length of the trials.
    window_ : tuple of float or None
        Their first and last time in seconds, if fitted on Epochs.
    trial_shape_ : tuple of int
        (channels,).
    n_features_in_ : int
        The number of channels.
    ch_names_ : list of str or None
        The channels' names, if fitted on Epochs.

    See Also
    --------
    ERPClassifier : Classifies the same trials without matrices.

    References
    ----------
    .. [1] B. Rivet, A. Souloumiac, V. Attina and G. Gibert, "xDAWN algorithm to enhance evoked
       potentials: application to brain-computer interface", IEEE Transactions on Biomedical
       Engineering 56(8), 2009.
    .. [2] A. Barachant and M. Congedo, "A plug&play P300 BCI using information geometry",
       arXiv:1409.0107, 2014.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import ERPCovariances
    >>> trials = np.random.default_rng(0).normal(size=(60, 16, 100))
    >>> ERPCovariances(n_filters=2).fit_transform(trials, np.arange(60) % 2).shape
    (60, 8, 8)
    """

    def __init__(
        self, n_filters: int | None = 4, estimator: str = "scm", *, n_jobs: int | None = None
    ) -> None:
        self.n_filters = n_filters
        self.estimator = estimator
        self.n_jobs = n_jobs

    @property
    def covariance_(self) -> np.ndarray:
        """The covariance (channels, channels) of the training trials."""
        return self.imputer_.average_

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find each class's response and filters.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Real trials, cut alike around their stimuli.
        y : array-like of shape (n,)
            Labels of two or more classes.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_number("n_filters", self.n_filters, 1, integer=True, also=[None])
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_n_jobs(self.n_jobs)
        trials = self._read_first(X)
        classes, labels = encode_classes(y, len(trials))
        evoked, covariance, variances = class_averages(trials, labels)
        filters, patterns, prototypes = xdawn(evoked, covariance, self.n_filters)
        if (size := len(filters) + len(prototypes)) > MAX_SIZE:
            raise ValueError(
                f"{len(classes)} classes make matrices of size {size}; the limit is {MAX_SIZE}. "
                "Lower n_filters."
            )
        self._note_layout(trials)
        self.classes_, self.imputer_ = classes, ChannelImputer(np.inf).fit(covariance[None])
        self.power_range_ = power_range(variances, OTHER_UNIT**2)
        self.filters_, self.patterns_, self.prototypes_ = filters, patterns, prototypes
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Estimate the covariances.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Trials with the channels and the length seen in `fit`.

        Returns
        -------
        ndarray of shape (n, rows + filters, rows + filters)
            Positive semi-definite matrices.
        """

        def compute(signals: np.ndarray) -> np.ndarray:
            waves = centred(signals)
            variances = mean_squares(waves)
            rows = self._is_dead(variances).any(axis=1)
            if rows.any():
                self.imputer_.fill_signals(filled := waves[rows])
                waves[rows] = filled
            prototypes = np.broadcast_to(self.prototypes_, (len(signals), *self.prototypes_.shape))
            stacked = np.concatenate([prototypes, self.filters_ @ waves], axis=1)
            matrices = Estimation(self.estimator).of_observations(stacked)
            return np.hstack([variances, matrices.reshape(len(signals), -1)])

        found = self._read_as_fitted(X).map(compute, self.n_jobs)
        variances, matrices = np.split(found, [self.n_features_in_], axis=1)
        cure = f"{UNIT_CURE} If the unit is right, drop the trial."
        check_power_range(variances, self.power_range_, cure)
        return matrices.reshape(len(found), len(self.prototypes_) + len(self.filters_), -1).copy()

    def _is_dead(self, variances: np.ndarray) -> np.ndarray:
        return (variances == 0) & (diagonals(self.covariance_) > 0)

    def find_missing(self, X: ArrayLike) -> np.ndarray:
        """Tell which channels are filled in.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Trials like those of `fit`.

        Returns
        -------
        bool ndarray of shape (n, channels)
            True for a failed channel.
        """
        variances = self._read_as_fitted(X).map(lambda signals: mean_squares(centred(signals)))
        return self._is_dead(variances)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name a sample's one matrix.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (1,)
            The name.
        """
        self._check_fitted()
        return band_names(None, 1)
