"""Filling in the sensors that have failed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator
from .._base.matrices import read_spread, remembered, spread_rows
from .._base.names import input_names, note_names
from .._checks.arrays import as_lazy_samples
from .._checks.errors import Namer, Place
from .._checks.matrices import check_hermitian, map_unchecked
from .._checks.parameters import check_n_jobs, check_number
from .._linalg.matrices import adjoint, congruence, diagonals, double_dtype, with_bands
from .._linalg.operations import are_exactly_hermitian
from .._linalg.whitening import whitener
from ._filling import Filler
from ._repair import evening_weights, typical_variances
from ._sensors import Sensors, SignalSensors, fit_limits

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
    that was dead or interpolated throughout. If only a sample has an average reference, the signal
    that all its channels shared is filled in as a channel would be.

    Parameters
    ----------
    tolerance : float, default=30
        A channel fails if, beside the sample's median channel, its power is this many times
        larger or smaller than usual, or its unexplained power this many times larger. The limit
        is wider, up to the square of this, for a channel that varies more in training.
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
    limits_ : ndarray of shape (3, channels)
        How many times louder, fainter and less predictable than usual each channel may be.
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

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn how the channels follow each other. Some samples may have failed ones.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices. Up to 128 of them are read.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_number("n_copies", self.n_copies, 1, integer=True)
        shape = (samples := as_lazy_samples(X)).shape[1:]
        if shape[-1] % self.n_copies:
            raise ValueError(f"Matrices of size {shape[-1]} cannot hold n_copies={self.n_copies}.")
        matrices = _checked(*read_spread(samples, _MOST_SAMPLES))

        def mean_of(matrices: np.ndarray) -> np.ndarray:
            return np.einsum("nf,nfij->fij", evening_weights(diagonals(matrices)), matrices)

        def refine(average: np.ndarray, sensors: Sensors, missing: np.ndarray) -> np.ndarray:
            return mean_of(self._filled(matrices, missing, average, sensors))

        covariances = self._of_channels(matrices)
        self._learn(Sensors, covariances, diagonals(covariances), mean_of(matrices), refine, shape)
        note_names(self, X)
        return self

    def _fit_signals(self, signals: np.ndarray) -> Self:
        """Fit real signals (n, channels, times) of mean zero, without their covariances."""
        signals = signals[spread_rows(len(signals), _MOST_SAMPLES)]
        _, m, n_times = signals.shape

        def mean_of(signals: np.ndarray) -> np.ndarray:
            weights = evening_weights(np.einsum("nct,nct->nc", signals, signals)[:, None])
            rows = (signals * np.sqrt(weights / n_times)[..., None]).swapaxes(0, 1).reshape(m, -1)
            return (rows @ rows.T)[None]

        def refine(average: np.ndarray, sensors: Sensors, missing: np.ndarray) -> np.ndarray:
            sensors.fill(filled := signals.copy(), missing)
            return mean_of(filled)

        variances = np.einsum("nct,nct->nc", signals, signals) / n_times
        self._learn(SignalSensors, signals, variances, mean_of(signals), refine, (m, m))
        return self

    def _learn(
        self,
        kind: type[Sensors],
        samples: np.ndarray,
        variances: np.ndarray,
        average: np.ndarray,
        refine: Callable[[np.ndarray, Sensors, np.ndarray], np.ndarray],
        shape: tuple[int, ...],
    ) -> None:
        """Find the failed channels by the average, and `refine` it without them, as EM would."""
        check_number("tolerance", self.tolerance, 1, above=True)
        check_n_jobs(self.n_jobs)
        scales, before = typical_variances(variances[:, None])[0], np.full(samples.shape[1], np.inf)
        for _ in range(_ROUNDS):
            sensors = kind(self._of_channels(average), scales)
            faults = sensors.faults(samples, sensors.find_certain(samples))
            limits = fit_limits(faults, self.tolerance)
            missing = sensors.find_missing(samples, limits, faults)
            now = diagonals(sensors.precision)
            if is_settled := not missing.any() or np.allclose(now, before, rtol=_SETTLED, atol=0):
                break
            average, before = refine(average, sensors, missing), now
        self.n_features_in_, self.average_ = shape[0], average.reshape(shape)
        self.scales_, self.limits_ = scales, limits
        if is_settled:  # The sensors describe this average, so they need not be derived again.
            remembered(self, kind, average, lambda: sensors, scales.tobytes())

    def _of_channels(self, matrices: np.ndarray) -> np.ndarray:
        """Return the channels' covariances over all bands of matrices (..., F, m, m)."""
        count = matrices.shape[-1] // self.n_copies
        return matrices[..., :count, :count].real.sum(axis=-3)

    def _sensors(self, kind: type[Sensors] = Sensors) -> tuple[np.ndarray, Sensors]:
        """Return the average (F, m, m) and the sensors that it describes."""
        self._check_fitted()
        average = with_bands(self.average_[None])[0]
        if self.limits_.shape != (3, average.shape[-1] // self.n_copies):
            raise ValueError("limits_ must hold three limits for each channel of average_.")

        def derive() -> Sensors:
            valid = _checked(average[None], lambda row, band: Place(0, "average_"))[0]
            return kind(self._of_channels(valid), self.scales_)

        return average, remembered(self, kind, average, derive, self.scales_.tobytes())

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
        sensors = self._sensors()[1]

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            covariances = self._of_channels(_checked(matrices, namer))
            return sensors.find_missing(covariances, self.limits_)[:, :-1]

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
        average, sensors = self._sensors()

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            matrices = _checked(matrices, namer)
            missing = sensors.find_missing(self._of_channels(matrices), self.limits_)
            out = self._filled(matrices, missing, average, sensors)
            out[~diagonals(out).any(axis=(1, 2))] = _FLAT * average
            return out.reshape(-1, *self.average_.shape)

        return map_unchecked(X, self.average_, compute, self.average_.size, self.n_jobs)

    def _fill_signals(self, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fill in signals like those of `_fit_signals` in place, and return them and a mask.

        That is `find_missing`'s, with a last column for the signal that an average reference took.
        Flat ones stay flat. Filters that read them must first apply `_conforming`.
        """
        sensors = self._sensors(SignalSensors)[1]
        judged = signals
        if sensors.conforming is not None:  # Another reference must not make a channel seem loud.
            is_whole = ~sensors.find_certain(signals).any(axis=1)
            judged = np.where(is_whole[:, None, None], sensors.conforming @ signals, signals)
        sensors.fill(signals, missing := sensors.find_missing(judged, self.limits_))
        return signals, missing

    def _conforming(self) -> np.ndarray:
        """Return the map that gives signals the reference and the rank of the training set."""
        conforming = self._sensors(SignalSensors)[1].conforming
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


def _checked(matrices: np.ndarray, namer: Namer) -> np.ndarray:
    """Return matrices (n, F, m, m) in double precision, if they are finite and Hermitian."""
    doubles: np.ndarray = np.asarray(matrices, double_dtype(matrices))
    if not are_exactly_hermitian(doubles):
        check_hermitian(doubles, namer)
    return doubles
