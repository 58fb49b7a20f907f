"""What the transformers of trials share."""

from __future__ import annotations

from typing import Any

from .._base.estimator import StackEstimator
from ._trials import Trials, read_trials


class TrialEstimator(StackEstimator):
    """An estimator that takes trials, and holds later ones to the channels seen in fit."""

    n_features_in_: int
    ch_names_: list[str] | None
    #: None in models of release 0.1.0, which noted only the length of the second axis.
    trial_shape_: tuple[int, ...] | None

    def _note_layout(self, trials: Trials) -> None:
        self.n_features_in_, self.trial_shape_ = trials.shape[0], trials.shape
        self.ch_names_ = trials.ch_names

    def _read_as_fitted(self, X: Any, time_axis: int | None = None) -> Trials:
        self._check_fitted()
        trials = read_trials(X, time_axis, self.ch_names_, self.n_features_in_)
        expected = self.trial_shape_ or (self.n_features_in_, *trials.shape[1:])
        if trials.shape != expected:
            raise ValueError(
                f"X has {_describe(trials.shape)}, but {_describe(expected)} were seen in fit."
            )
        return trials


def _describe(shape: tuple[int, ...]) -> str:
    return " bands of ".join(map(str, shape)) + " channels"
