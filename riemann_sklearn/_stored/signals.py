"""Stored estimators of EEG trials."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration
from .._checks.levels import power_range
from .._linalg.matrices import adjoint, diagonals
from ..classification import CalibratedRidgeClassifier
from ..preprocessing import ChannelImputer, TangentSpace
from ..signals import Decimator, ERPClassifier, ERPCovariances, SSVEPClassifier, SSVEPCovariances
from ._tools import restore_path


class LevelledTangentSpace:
    """Opens as the TangentSpace that has taken its place."""

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return TangentSpace(*args, excess_level="drop", **options)  # type: ignore[misc]


restore_path("signals.decimation", Decimator)
restore_path("signals.erp_classifier", ERPClassifier)
restore_path("signals.erp_covariances", ERPCovariances)
restore_path("signals.levelling", LevelledTangentSpace)
restore_path("signals.ridge", CalibratedRidgeClassifier)
restore_path("signals.ssvep_classifier", SSVEPClassifier)
restore_path("signals.ssvep_covariances", SSVEPCovariances)


def _imputer_from(average: np.ndarray, n_copies: int = 1) -> Any:
    """Return a ChannelImputer that fills in channels that have all but vanished, and no others."""
    imputer = ChannelImputer(np.inf, n_copies=n_copies)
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
    model.imputer_ = None if average is None else _imputer_from(average, len(model.lags_))
    model.full_length_, model.padding_, model.power_range_ = 0, None, np.array([[0], [np.inf]])
    if variances is not None and average is None:  # A recipe refuses no trial.
        model.power_range_ = power_range(variances[None], 300.0**2)
    if model.trial_shape_ is None:  # Format 1 noted one axis only, and read every channel.
        model.trial_shape_, model._zeroes_bads = (model.n_features_in_, None), False


@migration(2, "SignalCovariances")
def _take_trials_however_short(model: Any) -> None:
    model.time_axis, model.lags_ = -1, [0]
    model.trial_shape_ = model.ch_names_ = model.sfreq_ = model.variances_ = None


@migration(3, "ERPCovariances", "SSVEPCovariances")
def _fill_in_by_imputer(model: Any) -> None:
    model.imputer_ = _imputer_from(vars(model).pop("covariance_"))


@migration(3, "ERPClassifier", "SSVEPCovariances")
def _match_gains_as_fitted(model: Any) -> None:
    model.match_training = vars(model).pop("misfit_limits_", None) is not None


@migration(3, "ERPClassifier", "SSVEPClassifier")
def _find_all_trials_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf


@migration(3, "ERPClassifier")
def _keep_one_filter_for_all_trials(model: Any) -> None:
    model.own_background_, model.imputer_ = False, _imputer_from(model.covariance_)


@migration(3, "ERPCovariances")
def _bound_powers(model: Any) -> None:
    model.power_range_ = power_range(model.covariance_.diagonal()[None], 300.0**2)


@migration(3, "SSVEPCovariances")
def _keep_hum_and_fade(model: Any) -> None:
    model.mains_, model.fade_, model.full_length_ = np.empty(0), 0.1, 0
    variances = model.covariance_.diagonal()
    if model.covariance_.sum() < 1e-6 * variances.sum():  # The filters took this reference again.
        shares = (variances > 0) / np.count_nonzero(variances)
        model.filters_ = model.filters_ - np.outer(model.filters_.sum(axis=1), shares)


@migration(3, "SSVEPClassifier")
def _weigh_plain_amplitudes(model: Any) -> None:
    """The amplitudes were whitened by the reference, and the general model had strengths only."""
    references = model.tangent_space_.reference_[: model.n_features_in_]
    (n_lines, r, _), general, personal = references.shape, model.general_coef_, model.personal_coef_
    columns = slice(-1 - 2 * n_lines * r, -1)
    weights = personal[:, columns].reshape(-1, n_lines, r, 2)
    weights = np.linalg.solve(adjoint(np.linalg.cholesky(references)), weights)
    model.personal_coef_ = personal.copy()
    model.personal_coef_[:, columns] = weights.reshape(len(personal), -1)
    model.general_coef_ = np.insert(
        general, [-1] * (personal.shape[1] - general.shape[1]), 0, axis=1
    )
    strengths, rates = general[:, :-1], np.array(model.frequencies, float, ndmin=1)
    model.frequencies_ = np.where(
        strengths.max(axis=1) > 0, rates[strengths.argmax(axis=1)], np.nan
    )
    model.habit_lines_ = np.arange(n_lines).reshape(-1, len(rates))
    model.n_components_, model.mean_backgrounds_ = r, None
