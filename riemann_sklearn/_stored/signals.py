"""Stored estimators of EEG trials."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from .._base.migrations import migration
from .._checks.arrays import as_samples, check_same_space
from .._checks.levels import power_range
from .._linalg.matrices import adjoint, diagonals, hermitian_part
from ..classification import CalibratedRidgeClassifier
from ..classification.recentered import RecenteredClassifier
from ..preprocessing import ChannelImputer, Recenter, TangentSpace
from ..signals import Decimator, ERPClassifier, ERPCovariances, SSVEPClassifier, SSVEPCovariances
from ..signals.ssvep._lines import LineBands
from ._tools import Retired, restore_path


class LevelledTangentSpace:
    """Opens as the TangentSpace that has taken its place."""

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return TangentSpace(*args, excess_level="drop", **options)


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
    imputer.limits_ = np.repeat([[np.inf], [1e4], [np.inf], [np.inf]], count + 1, axis=1)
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


@migration(4, "ChannelImputer")
def _ignore_f_ratios(model: Any) -> None:
    model.limits_ = np.pad(model.limits_, (0, 1), constant_values=np.inf)


@migration(4, "Recenter")
def _find_centroids_exactly(model: Any) -> None:
    model.tol = Recenter().tol


@migration(4, "ERPClassifier")
def _drop_means(model: Any) -> None:
    model.keeps_means_ = False


@migration(4, "TransferClassifier")
def _let_the_last_step_adapt(model: Any) -> None:
    state = vars(model)
    last, own, bias = state.pop("filter_"), state.pop("_own"), state.pop("_lean")
    kept = ("estimator", "forgetting", "front_", "classes_")
    rest = {name: state.pop(name) for name in list(state) if name not in kept}
    if last is None:
        centre = rest["recenter_"]
        recenter = Recenter(centre.threshold, centre.loss, n_jobs=centre.n_jobs)
        last = RecenteredClassifier(recenter, rest["tangent_space_"], [])
        vars(last).update(rest, classes_=model.classes_, _own=own, _centre_bias=bias)
    elif own is not None:
        last = copy.copy(last)
        last._adapted_from = rest["_pool_filter"], *own
    model.classifier_ = last


class ScaledSSVEPCovariances(Retired, SSVEPCovariances):
    """Its sinusoids had their own covariance, times a power of the trial's shortness."""

    full_length_: int

    def transform(self, X: Any) -> np.ndarray:
        matrices = super().transform(X)
        lengths = np.rint(matrices[:, 0, -1, -1] * self.sfreq_).astype(int)
        for length in np.unique(lengths):
            own = matrices[lengths == length]
            roots = LineBands(self.lines_, self.sfreq_, self.mains_, self.fade_, length).roots
            amplitudes = (
                own[..., :-2, -2:] / np.sqrt(diagonals(own)[..., None, -2:]) @ adjoint(roots)
            )
            scale = (self.full_length_ / length) ** 0.75 if self.full_length_ else 1.0
            explained = adjoint(amplitudes) @ np.linalg.solve(own[..., :-2, :-2], amplitudes)
            own[..., :-2, -2:], own[..., -2:, :-2] = amplitudes, adjoint(amplitudes)
            own[..., -2:, -2:] = hermitian_part(
                scale * roots @ adjoint(roots) + max(1 - scale, 0) * explained
            )
            matrices[lengths == length] = own
        return matrices


class WilksSSVEPClassifier(Retired, SSVEPClassifier):
    """It was linear in Wilks's statistics, in tangent vectors of each line, and in amplitudes."""

    def _evaluate(self: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
        size, r = self.n_components_ + 2, self.tangent_space_.reference_.shape[-1]
        samples = check_same_space(as_samples(X), np.empty((self.n_features_in_, size, size)))
        samples, n, lines = np.asarray(samples, float), len(samples), self.habit_lines_
        unit = np.linalg.inv(np.linalg.cholesky(samples[..., -2:, -2:]))
        backgrounds, amplitudes = samples[..., :-2, :-2], samples[..., :-2, -2:] @ adjoint(unit)
        B, A = backgrounds[..., :r, :r], amplitudes[..., :r, :]
        wilks = np.linalg.det(np.eye(2) - adjoint(A) @ np.linalg.solve(B, A)).clip(
            1e-300, 1 - 1e-12
        )
        statistics = (-np.log(wilks) * self.response_gains_).reshape(n, len(lines), -1)
        powers = np.log(np.arange(1, len(lines) + 1) ** -0.5 @ statistics)
        with_responses = B + self.response_gains_[:, None, None] * (A @ adjoint(A))
        matrices = np.concatenate([B[:, lines.ravel()], with_responses[:, lines.ravel()]], axis=1)
        tangents = np.asarray(self.tangent_space_.transform(matrices))
        vectors = tangents.reshape(n, 2, *lines.shape, -1)[:, 0].mean(axis=2).reshape(n, -1)
        vectors /= np.sqrt(r * len(lines))
        waveforms, usual = amplitudes, self.mean_backgrounds_
        if usual is not None:
            waveforms = usual @ np.linalg.solve((backgrounds + 2 * usual) / 3, amplitudes)
        features = np.hstack([powers, tangents, waveforms.reshape(n, -1), np.ones((n, 1))])
        novelty = cdist(vectors, self.backgrounds_, "sqeuclidean").min(axis=1) - self.spacing_
        spread = 2 * np.median((self.backgrounds_**2).sum(axis=1)) - self.spacing_
        known = expit(8 * (1 - novelty / 0.25)) * expit(8 * (1 - spread / 0.45))
        posteriors = known * softmax(self.personal_coef_ @ features.T, axis=0)
        posteriors += (1 - known) * softmax(self.general_coef_ @ features.T, axis=0)
        squares = np.where(amplitudes.any(axis=(1, 2, 3)), (vectors**2).sum(axis=1), np.inf)
        return np.log(posteriors.clip(np.finfo(float).tiny)), squares


@migration(4, "SSVEPCovariances", "SSVEPClassifier")
def _retire(model: Any) -> None:
    is_first = isinstance(model, SSVEPCovariances)
    model.__class__ = ScaledSSVEPCovariances if is_first else WilksSSVEPClassifier
