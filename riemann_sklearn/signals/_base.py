"""What the estimators of this package share."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._base.estimator import StackEstimator
from .._checks.errors import SampleError, sample_at
from ._settings import check_plain, find_sfreq
from ._trials import Trials, read_trials


class TrialEstimator(StackEstimator):
    """An estimator that takes trials, and holds later ones to the channels seen in fit."""

    n_features_in_: int
    ch_names_: list[str] | None
    #: None stands for an axis of any length.
    trial_shape_: tuple[int | None, ...]
    #: Whether a channel that Epochs mark as bad is given as zeros, for a later step to fill in.
    _zeroes_bads = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self, "fill_missing", True)  # NaN is a lost sample.
        return tags

    def _note_layout(self, trials: Trials) -> None:
        self.n_features_in_, self.trial_shape_ = trials.shape[0], trials.shape
        self.ch_names_, self._zeroes_bads = trials.ch_names, True

    def _read_as_fitted(self, X: Any, time_axis: int | None = None) -> Trials:
        self._check_fitted()
        trials = read_trials(X, time_axis, self.ch_names_, self.n_features_in_, self._zeroes_bads)
        expected = self.trial_shape_
        pairs = zip_longest(expected, trials.shape, fillvalue=0)
        if any(length not in (None, given) for length, given in pairs):
            raise ValueError(
                f"X has {_describe(trials.shape)}, but {_describe(expected)} were seen in fit."
            )
        return trials


def _describe(shape: tuple[int | None, ...]) -> str:
    return " bands of ".join(map(str, shape)) + " channels"


class TimeLockedEstimator(TrialEstimator):
    """An estimator that compares waveforms, so all its trials must cover one stretch of time.

    Once decimated, they may have far fewer time points than channels.
    """

    n_times_: int
    window_: tuple[float, float] | None

    def _read_first(self, X: Any) -> Trials:
        trials = read_trials(X, time_axis=-1)
        self._check_timing(trials, int(trials.lengths[0]), trials.windows[:1])
        return trials.bridged()[0]

    def _note_layout(self, trials: Trials) -> None:
        super()._note_layout(trials)
        self.n_times_ = int(trials.lengths[0])
        self.window_ = trials.windows[0] if trials.windows else None

    def _read_as_fitted(self, X: Any, time_axis: int | None = -1) -> Trials:
        trials = super()._read_as_fitted(X, time_axis)
        # The rate comes first, since resampling also moves the last time point.
        find_sfreq(getattr(self, "sfreq_", getattr(self, "sfreq", None)), trials)
        self._check_timing(trials, self.n_times_, (self.window_,) if self.window_ else ())
        return trials.bridged()[0]

    def _check_timing(
        self, trials: Trials, n_times: int, known: tuple[tuple[float, float], ...]
    ) -> None:
        check_plain(trials, type(self).__name__)
        for window in trials.windows:
            if known and not trials.is_same_time(window, known[0]):
                raise ValueError(
                    "Some Epochs run from {:g} to {:g} s, but the model's from {:g} to {:g} s. "
                    "Cut them all with one tmin and tmax.".format(*window, *known[0])
                )
        if len(odd := np.flatnonzero(trials.lengths != n_times)):
            raise SampleError(
                sample_at(odd[0]),
                f"has {trials.lengths[odd[0]]} time points, but the model's trials have {n_times}. "
                "Evoked responses are compared point by point, so cut all trials alike.",
            )


class NeedsLabelsMixin:
    """Tells scikit-learn that a transformer's fit needs y."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.required = True
        return tags
