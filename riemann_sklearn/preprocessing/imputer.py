"""Filling in the sensors that have failed."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator
from .._base.matrices import remembered, spread_rows
from .._base.names import input_names, note_names
from .._checks.arrays import as_lazy_samples
from .._checks.errors import Namer, Place, sample_namer
from .._checks.matrices import check_hermitian, map_unchecked
from .._checks.parameters import check_n_jobs, check_number
from .._linalg.matrices import adjoint, congruence, diagonals, double_dtype, with_bands
from .._linalg.operations import are_exactly_hermitian
from .._linalg.whitening import whitener
from ._filling import Filler, restore_sources
from ._repair import evening_weights, typical_variances
from ._sensors import LEAST_OF_A_CLASS, Sensors, SignalSensors, fit_limits

#: The sensors are learnt from at most this many samples, in at most this many rounds.
_MOST_SAMPLES, _ROUNDS = 128, 8
#: The rounds end once no channel's unexplained variance changes by more than this share.
_SETTLED = 0.1
#: A sample without any signal becomes this multiple of the average.
_FLAT = 1e-4


class ChannelImputer(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Find the sensors that have failed in each sample, and predict them from the others.

    Using it declares that the channels are sensors that see the same sources, as EEG electrodes
    do. A channel has failed if it is flat or interpolated, if it is far louder or fainter than
    usual, or if it no longer follows the others. It is then replaced by its regression on them.

    A sample is judged alone and at any gain. Up to a third of its channels are filled in, or any
    minority that is flat or interpolated. With more it is left as it is, for a classifier to find
    unfamiliar. A sample without any signal becomes a faint copy of the average, to the same end.

    Every sample is given what the whole training set has: its average reference, and any channel
    that was dead or interpolated throughout. If only a sample has an average reference, or
    plainly another one, the signal that all its channels share is filled in as a channel would be.
    A source that only a sample lacks, such as a removed ICA component, gets its usual variance, and
    no channel is blamed.

    Parameters
    ----------
    tolerance : float, default=30
        A channel fails if, beside the sample's median channel, its power is this many times
        larger or smaller than usual, or its unexplained power this many times larger. Beside the
        other channels alone, a third of that suffices. The limit is wider for a channel that
        varies more in training, or that tells a class.
    n_copies : int, default=1
        How many copies of the channels the matrices stack, if they were made with `delays`.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    average_ : ndarray of shape (m, m) or (F, m, m)
        The training samples' mean, once they are filled in and brought to one power.
    scales_ : ndarray of shape (channels,)
        The typical variance of each channel.
    limits_ : ndarray of shape (4, channels + 1)
        How many times louder and fainter than usual each channel may be, and how many times less
        predictable, beside the median channel and beside all the others. The last column is for
        the signal that all channels share.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
    Regularizer : Goes next, and makes the matrices positive definite.
    find_missing : Tells which channels an EEG recipe fills in.

    References
    ----------
    .. [1] R. Little and D. Rubin, *Statistical Analysis with Missing Data*, Wiley, 2002.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import ChannelImputer, SignalCovariances
    >>> trials = np.random.default_rng(0).normal(size=(40, 6, 200))
    >>> trials[7, 2] *= 20
    >>> X = SignalCovariances().fit_transform(trials)
    >>> np.argwhere(ChannelImputer().fit(X).find_missing(X))
    array([[7, 2]])
    """

    average_: np.ndarray
    scales_: np.ndarray
    limits_: np.ndarray

    def __init__(
        self, tolerance: float = 30.0, *, n_copies: int = 1, n_jobs: int | None = None
    ) -> None:
        self.tolerance = tolerance
        self.n_copies = n_copies
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        check_number("tolerance", self.tolerance, 1, above=True)
        check_number("n_copies", self.n_copies, 1, integer=True)
        check_n_jobs(self.n_jobs)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn how the channels follow each other. Some samples may have failed ones.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices. About 128 of them are read.
        y : array-like of shape (n,), optional
            Class labels. A channel that is loud or faint in most samples of a class is then taken
            as that class's signal, and not filled in.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        shape = (samples := as_lazy_samples(X)).shape[1:]
        if shape[-1] % self.n_copies:
            raise ValueError(f"Matrices of size {shape[-1]} cannot hold n_copies={self.n_copies}.")
        rows, labels = _choose_rows(len(samples), y)
        namer = sample_namer(samples)
        matrices = np.asarray(with_bands(samples)[rows])
        matrices = _checked(matrices, lambda row, band: namer(int(rows[row]), band))

        covariances = self._of_channels(matrices)
        scales = typical_variances(diagonals(covariances)[:, None])[0]
        average, before = _evened_mean(matrices), np.full(len(scales), np.inf)
        # Find the failed channels by the average, and take it again without them, as EM would.
        for _ in range(_ROUNDS):
            sensors = Sensors(self._of_channels(average), scales)
            certain = sensors.find_certain(covariances)
            faults = sensors.faults(covariances, certain)
            limits = fit_limits(faults, labels, self.tolerance)
            now = diagonals(sensors.precision)
            if np.allclose(now, before, rtol=_SETTLED, atol=0):
                break
            missing = sensors.find_missing(covariances, certain, limits, faults)
            if not missing.any():
                break
            average = _evened_mean(self._filled(matrices, missing, average, sensors))
            before = now
        self.n_features_in_, self.average_ = shape[0], average.reshape(shape)
        self.scales_, self.limits_ = scales, limits
        note_names(self, X)
        return self

    def fit_signals(self, signals: np.ndarray, y: ArrayLike | None = None) -> Self:
        """Fit as `fit` would to the signals' covariances, without computing those.

        Failed channels stay in the average, which costs a linear filter under half a point.

        Parameters
        ----------
        signals : ndarray of shape (n, channels, times)
            Real, finite signals of mean zero.
        y : array-like of shape (n,), optional
            Class labels, as in `fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        rows, labels = _choose_rows(len(signals), y)
        signals = signals[rows]
        _, m, n_times = signals.shape
        variances = np.einsum("nct,nct->nc", signals, signals)[:, None] / n_times
        roots = np.sqrt(evening_weights(variances) / n_times)
        evened = np.multiply(signals.swapaxes(0, 1), roots, order="C").reshape(m, -1)
        self.n_features_in_, self.average_ = m, evened @ evened.T
        self.scales_ = typical_variances(variances)[0]
        sensors = self._sensors(SignalSensors)
        faults = sensors.faults(signals, sensors.find_certain(signals))
        self.limits_ = fit_limits(faults, labels, self.tolerance)
        return self

    def _of_channels(self, matrices: np.ndarray) -> np.ndarray:
        """Return the channels' covariances over all bands of matrices (..., F, m, m)."""
        count = matrices.shape[-1] // self.n_copies
        return matrices[..., :count, :count].real.sum(axis=-3)

    def _sensors(self, kind: type[Sensors] = Sensors) -> Sensors:
        """Return the sensors that the average describes."""
        self._check_fitted()

        def derive() -> Sensors:
            average = _checked(with_bands(self.average_[None]), lambda *_: Place(0, "average_"))
            return kind(self._of_channels(average[0]), self.scales_)

        return remembered(self, kind, self.average_, derive, self.scales_.tobytes())

    def _judge(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mask of what is missing, and the rows that lack a source."""
        sensors = self._sensors()
        average = with_bands(self.average_[None])[0]
        covariances = self._of_channels(matrices)
        certain = sensors.find_certain(covariances)
        rows = np.flatnonzero(sensors.find_removed_sources(covariances, certain))
        for row in rows:  # Without its source, a channel would seem faint.
            covariances[row] = restore_sources(covariances[row], self._of_channels(average))
        return sensors.find_missing(covariances, certain, self.limits_), rows

    def _filled(
        self, matrices: np.ndarray, missing: np.ndarray, average: np.ndarray, sensors: Sensors
    ) -> np.ndarray:
        """Return a copy of matrices (n, F, m, m) with the `missing` filled in from the average."""
        m = matrices.shape[-1]
        out: np.ndarray = np.array(matrices, double_dtype(average))
        conforming: np.ndarray = np.eye(m)
        if sensors.conforming is not None:
            conforming = np.kron(np.eye(self.n_copies), sensors.conforming)
            out = congruence(conforming, out)
        for band, own in enumerate(average if missing.any() else []):
            white, reach = whitener(own), conforming.reshape(m, self.n_copies, -1)
            Filler(white, own @ adjoint(white), reach).fill(out[:, band], missing)
        return out

    def find_missing(self, X: ArrayLike) -> np.ndarray:
        """Tell which channels `transform` fills in.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        bool ndarray of shape (n, channels)
            True for a failed channel. It counts as failed in all of a sample's F matrices.
        """
        self._check_fitted()

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            return self._judge(_checked(matrices, namer))[0][:, :-1]

        return map_unchecked(X, self.average_, compute, self.average_.size, self.n_jobs)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Fill in the failed channels.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of the shape of X
            Positive semi-definite matrices.
        """
        sensors = self._sensors()
        average = with_bands(self.average_[None])[0]

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            matrices = _checked(matrices, namer)
            missing, without_source = self._judge(matrices)
            out = self._filled(matrices, missing, average, sensors)
            for row in without_source:
                out[row] = list(map(restore_sources, out[row], average))
            out[~diagonals(out).any(axis=(1, 2))] = _FLAT * average
            return out.reshape(-1, *self.average_.shape)

        return map_unchecked(X, self.average_, compute, self.average_.size, self.n_jobs)

    def fill_signals(self, signals: np.ndarray) -> np.ndarray:
        """Fill in the failed channels of signals, in place. Flat signals stay flat.

        Parameters
        ----------
        signals : ndarray of shape (n, channels, times)
            Real, finite signals of mean zero, in double precision. They keep their own reference:
            multiply them by `conforming_` for that of the training set.

        Returns
        -------
        bool ndarray of shape (n, channels + 1)
            True for a failed channel and, last, for the signal that all channels share.
        """
        sensors = self._sensors(SignalSensors)
        judged, certain = signals, sensors.find_certain(signals)
        if sensors.conforming is not None:  # Another reference must not make a channel seem loud.
            is_whole = ~certain.any(axis=1)
            judged = np.where(is_whole[:, None, None], sensors.conforming @ signals, signals)
        missing = sensors.find_missing(judged, certain, self.limits_)
        sensors.fill(signals, missing)
        return missing

    @property
    def conforming_(self) -> np.ndarray:
        """The map that gives signals the reference and the rank of the training set."""
        conforming = self._sensors(SignalSensors).conforming
        return np.eye(len(self.scales_)) if conforming is None else conforming

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Pass on the names of the F matrices.

        Parameters
        ----------
        input_features : array-like of shape (F,) or (F, 1 + m), optional
            Names of the F matrices, or a row for each with its name and then its channels'.

        Returns
        -------
        ndarray of shape (F,)
            The same names.
        """
        self._check_fitted()
        return input_names(self, input_features, self.average_[..., 0, 0].size)


def _choose_rows(count: int, y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to learn from and their class indices. No class is too rare to be among them.

    A target that names no classes, such as a continuous one, has no value often enough to count.
    """
    rows = spread_rows(count, _MOST_SAMPLES)
    labels = np.zeros(count, int)
    if np.asarray(y).shape == (count,):
        labels = np.unique(np.asarray(y).astype(str), return_inverse=True)[1]
    sizes, chosen = np.bincount(labels), np.bincount(labels[rows], minlength=labels.max() + 1)
    is_rare = (chosen < LEAST_OF_A_CLASS) & (sizes >= LEAST_OF_A_CLASS)
    for label in np.flatnonzero(is_rare)[: _MOST_SAMPLES // LEAST_OF_A_CLASS]:
        own = np.flatnonzero(labels == label)
        rows = np.append(rows, own[:: len(own) // LEAST_OF_A_CLASS])
    rows = np.unique(rows)
    return rows, labels[rows]


def _evened_mean(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("nf,nfij->fij", evening_weights(diagonals(matrices)), matrices)


def _checked(matrices: np.ndarray, namer: Namer) -> np.ndarray:
    """Return matrices (n, F, m, m) in double precision, if they are finite and Hermitian."""
    doubles: np.ndarray = np.asarray(matrices, double_dtype(matrices))
    if not are_exactly_hermitian(doubles):
        check_hermitian(doubles, namer)
    return doubles
