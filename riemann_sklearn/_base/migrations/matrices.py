"""Estimators of matrices and of signals."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ..._checks.levels import power_range
from ..._linalg.matrices import adjoint, diagonals
from ._registry import MOVED, migration

MOVED["signals.ridge.CalibratedRidgeClassifier"] = "CalibratedRidgeClassifier"
MOVED["signals.levelling.LevelledTangentSpace"] = "TangentSpace"


@migration(2, "CentroidEstimator")
def _drop_factors(model: Any) -> None:
    vars(model).pop("_factors", None)


@migration(2, "TemperatureMixin")
def _keep_raw_probabilities(model: Any) -> None:
    model.temperature_ = 1.0


@migration(2, "BaseMixture")
def _drop_component_count(model: Any) -> None:
    vars(model).pop("n_components_", None)


@migration(3, "HuberCentroidClassifier", "RiemannianKMeans", "BaseMixture")
def _mark_unknown_sample_counts(model: Any) -> None:
    """Format 1 did not count samples, and format 2 stored such models again without a count."""
    vars(model).setdefault("n_samples_seen_", np.float64("nan"))


@migration(2, "TangentSpace", "FisherVectors")
def _keep_cholesky_whitening(model: Any) -> None:
    model.whitening_ = "cholesky"


@migration(2, "Regularizer")
def _describe_projection(model: Any) -> None:
    del vars(model)["rank_"]
    model.channels_ = model.expansion_ = model.unexplained_ = None
    if model.projection_ is None:
        model.channels_ = np.indices(model.scales_.shape)[-1]
    else:
        model.expansion_ = model.scales_[..., None] * adjoint(model.projection_)


@migration(3, "Regularizer")
def _fill_only_what_is_certain(model: Any) -> None:
    model.fill_missing_ = vars(model).pop("unexplained_") is not None
    if model.channels_ is None:  # The projection of format 1 evens the channels out.
        model.output_scales_ = np.ones(model.average_.shape[:-1])
    else:
        model.output_scales_ = np.take_along_axis(model.scales_, model.channels_, axis=-1)


@migration(3, "TangentSpace")
def _bound_levels(model: Any) -> None:
    """A LevelledTangentSpace becomes a TangentSpace that drops the excess."""
    model.level_range_ = None
    if "levels_" in vars(model):
        model.excess_level, model.level_range_ = "drop", np.log(model.levels_[::2])
        del model.levels_, model.levels_tell_classes_


def imputer_from(average: np.ndarray, n_copies: int = 1) -> Any:
    """Return a ChannelImputer that fills in channels that have all but vanished, and no others."""
    imputer = sys.modules["riemann_sklearn"].ChannelImputer(np.inf, n_copies=n_copies)
    imputer.n_features_in_, imputer.average_ = len(average), average
    count = average.shape[-1] // n_copies
    variances = diagonals(average).reshape(-1, average.shape[-1])[:, :count].sum(axis=0)
    imputer.scales_ = np.where(variances > 0, variances, variances.max())
    imputer.limits_ = np.repeat([[np.inf], [1e4], [np.inf]], count, axis=1)
    return imputer


@migration(3, "SignalCovariances")
def _judge_each_trial_alone(model: Any) -> None:
    variances, average = vars(model).pop("variances_"), vars(model).pop("average_", None)
    vars(model).pop("misfit_limits_", None)
    model.imputer_ = None if average is None else imputer_from(average, len(model.lags_))
    model.full_length_, model.padding_, model.power_range_ = 0, None, np.array([[0], [np.inf]])
    if variances is not None and average is None:  # A recipe refuses no trial.
        model.power_range_ = power_range(variances[None], 300.0**2)
    if model.trial_shape_ is None:  # Format 1 noted one axis only, and read every channel.
        model.trial_shape_, model._zeroes_bads = (model.n_features_in_, None), False


@migration(2, "SignalCovariances")
def _take_trials_however_short(model: Any) -> None:
    model.time_axis, model.lags_ = -1, [0]
    model.trial_shape_ = model.ch_names_ = model.sfreq_ = model.variances_ = None


@migration(3, "CalibratedRidgeClassifier")
def _find_all_vectors_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf
    model.means_ = np.zeros((count, model.n_features_in_))
