"""Estimators of evoked responses and of flicker."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._checks.levels import power_range
from ..._linalg.matrices import adjoint
from ._registry import MOVED, migration
from .matrices import imputer_from

MOVED.update(
    {
        "signals.decimation.Decimator": "Decimator",
        "signals.erp_classifier.ERPClassifier": "ERPClassifier",
        "signals.erp_covariances.ERPCovariances": "ERPCovariances",
        "signals.ssvep_classifier.SSVEPClassifier": "SSVEPClassifier",
        "signals.ssvep_covariances.SSVEPCovariances": "SSVEPCovariances",
    }
)


@migration(3, "ERPCovariances", "SSVEPCovariances")
def _fill_in_by_imputer(model: Any) -> None:
    model.imputer_ = imputer_from(vars(model).pop("covariance_"))


@migration(3, "ERPClassifier", "SSVEPCovariances")
def _match_gains_as_fitted(model: Any) -> None:
    model.match_training = vars(model).pop("misfit_limits_", None) is not None


@migration(3, "ERPClassifier", "SSVEPClassifier")
def _find_all_trials_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf


@migration(3, "ERPClassifier")
def _keep_one_filter_for_all_trials(model: Any) -> None:
    model.own_background_, model.imputer_ = False, imputer_from(model.covariance_)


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
