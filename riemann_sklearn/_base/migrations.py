"""All that is known of old pickles. No other code branches on a release.

Format 1 is that of release 0.1.0, and carries no number. Format 2 is that of 0.2.0. A migration
turns a stored estimator into a special case of today's. That gives the answers that it gave, except
where the changelog names a fault.
"""

from __future__ import annotations

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from .._checks.levels import power_range
from .._linalg.matrices import adjoint, diagonals

PICKLE_FORMAT = 3

Migration = Callable[[Any], None]
#: By the format that they lead to, and the name of a class or of one of its bases.
_MIGRATIONS: dict[tuple[int, str], list[Migration]] = defaultdict(list)
#: The modules of `signals` in which old pickles look for these classes.
_MOVED = {
    "decimation": "Decimator",
    "erp_classifier": "ERPClassifier",
    "erp_covariances": "ERPCovariances",
    "levelling": "LevelledTangentSpace",
    "ridge": "CalibratedRidgeClassifier",
    "ssvep_classifier": "SSVEPClassifier",
    "ssvep_covariances": "SSVEPCovariances",
}


def migrate(estimator: Any, stored_format: int) -> None:
    """Bring an estimator that was just unpickled up to today's format."""
    if stored_format > PICKLE_FORMAT:
        raise ValueError(
            f"This {type(estimator).__name__} was stored by a later release of riemann_sklearn, "
            f"in format {stored_format}. Upgrade the package to open it."
        )
    if stored_format == PICKLE_FORMAT:
        return
    is_fitted = any(name.endswith("_") for name in vars(estimator))
    for number in range(stored_format + 1, PICKLE_FORMAT + 1) if is_fitted else ():
        for base in reversed(type(estimator).__mro__):
            for change in _MIGRATIONS.get((number, base.__name__), ()):
                change(estimator)
    # New parameters that no migration has set take their defaults.
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        vars(estimator).setdefault(name, parameter.default)


class LevelledTangentSpace:
    """Opens as the TangentSpace that has taken its place."""

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return _public("TangentSpace")(*args, excess_level="drop", **options)


def restore_old_paths() -> None:
    """Let pickle find classes in the modules that they have left."""
    for path, name in _MOVED.items():
        module = ModuleType(f"riemann_sklearn.signals.{path}")
        sys.modules[module.__name__] = module
        setattr(module, name, globals().get(name) or _public(name))


def _public(name: str) -> Any:
    """Return a class of a higher floor, which this module cannot import."""
    return getattr(sys.modules["riemann_sklearn"], name)


def _migration(to_format: int, *names: str) -> Callable[[Migration], Migration]:
    """Register a function that changes, in place, a fitted estimator of an earlier format."""

    def register(function: Migration) -> Migration:
        for name in names:
            _MIGRATIONS[to_format, name].append(function)
        return function

    return register


# Matrices and signals


@_migration(2, "CentroidEstimator")
def _drop_factors(model: Any) -> None:
    vars(model).pop("_factors", None)


@_migration(2, "TemperatureMixin")
def _keep_raw_probabilities(model: Any) -> None:
    model.temperature_ = 1.0


@_migration(2, "BaseMixture")
def _drop_component_count(model: Any) -> None:
    vars(model).pop("n_components_", None)


@_migration(3, "HuberCentroidClassifier", "RiemannianKMeans", "BaseMixture")
def _mark_unknown_sample_counts(model: Any) -> None:
    """Format 1 did not count samples, and format 2 stored such models again without a count."""
    vars(model).setdefault("n_samples_seen_", np.float64("nan"))


@_migration(2, "TangentSpace", "FisherVectors")
def _keep_cholesky_whitening(model: Any) -> None:
    model.whitening_ = "cholesky"


@_migration(2, "Regularizer")
def _describe_projection(model: Any) -> None:
    del vars(model)["rank_"]
    model.channels_ = model.expansion_ = model.unexplained_ = None
    if model.projection_ is None:
        model.channels_ = np.indices(model.scales_.shape)[-1]
    else:
        model.expansion_ = model.scales_[..., None] * adjoint(model.projection_)


@_migration(3, "Regularizer")
def _fill_only_what_is_certain(model: Any) -> None:
    model.fill_missing_ = vars(model).pop("unexplained_") is not None
    if model.channels_ is None:  # The projection of format 1 evens the channels out.
        model.output_scales_ = np.ones(model.average_.shape[:-1])
    else:
        model.output_scales_ = np.take_along_axis(model.scales_, model.channels_, axis=-1)


@_migration(3, "TangentSpace")
def _bound_levels(model: Any) -> None:
    model.level_range_ = None
    if "levels_" in vars(model):
        model.level_range_ = np.log(model.levels_[::2])
        del model.levels_, model.levels_tell_classes_


def _imputer_from(average: np.ndarray, n_copies: int = 1) -> Any:
    """Return a ChannelImputer that fills in channels that have all but vanished, and no others."""
    imputer = _public("ChannelImputer")(np.inf, n_copies=n_copies)
    imputer.n_features_in_, imputer.average_ = len(average), average
    count = average.shape[-1] // n_copies
    variances = diagonals(average).reshape(-1, average.shape[-1])[:, :count].sum(axis=0)
    imputer.scales_ = np.where(variances > 0, variances, variances.max())
    imputer.limits_ = np.repeat([[np.inf], [1e4], [np.inf]], count, axis=1)
    return imputer


@_migration(3, "SignalCovariances")
def _judge_each_trial_alone(model: Any) -> None:
    variances, average = vars(model).pop("variances_"), vars(model).pop("average_", None)
    vars(model).pop("misfit_limits_", None)
    model.imputer_ = None if average is None else _imputer_from(average, len(model.lags_))
    model.full_length_, model.padding_, model.power_range_ = 0, None, np.array([[0], [np.inf]])
    if variances is not None and average is None:  # A recipe refuses no trial.
        model.power_range_ = power_range(variances[None], 300.0**2)
    if model.trial_shape_ is None:  # Format 1 noted one axis only, and read every channel.
        model.trial_shape_, model._zeroes_bads = (model.n_features_in_, None), False


@_migration(2, "SignalCovariances")
def _take_trials_however_short(model: Any) -> None:
    model.time_axis, model.lags_ = -1, [0]
    model.trial_shape_ = model.ch_names_ = model.sfreq_ = model.variances_ = None


@_migration(3, "CalibratedRidgeClassifier")
def _find_all_vectors_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf
    model.means_ = np.zeros((count, model.n_features_in_))


# Evoked responses and flicker


@_migration(3, "ERPCovariances", "SSVEPCovariances")
def _fill_in_by_imputer(model: Any) -> None:
    model.imputer_ = _imputer_from(vars(model).pop("covariance_"))


@_migration(3, "ERPClassifier", "SSVEPCovariances")
def _match_gains_as_fitted(model: Any) -> None:
    model.match_training = vars(model).pop("misfit_limits_", None) is not None


@_migration(3, "ERPClassifier", "SSVEPClassifier")
def _find_all_trials_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf


@_migration(3, "ERPClassifier")
def _keep_one_filter_for_all_trials(model: Any) -> None:
    model.own_background_, model.imputer_ = False, _imputer_from(model.covariance_)


@_migration(3, "ERPCovariances")
def _bound_powers(model: Any) -> None:
    model.power_range_ = power_range(model.covariance_.diagonal()[None], 300.0**2)


@_migration(3, "SSVEPCovariances")
def _keep_hum_and_fade(model: Any) -> None:
    model.mains_, model.fade_, model.full_length_ = np.empty(0), 0.1, 0
    variances = model.covariance_.diagonal()
    if model.covariance_.sum() < 1e-6 * variances.sum():  # The filters took this reference again.
        shares = (variances > 0) / np.count_nonzero(variances)
        model.filters_ = model.filters_ - np.outer(model.filters_.sum(axis=1), shares)


@_migration(3, "SSVEPClassifier")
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


# Scenes


@_migration(3, "SceneClassifier")
def _weigh_classes_alike(model: Any) -> None:
    model.description_ = {1: "bands", 2: "matrices", 4: "textures"}[model.cell_size_]
    model.class_weights_, model.unlabelled_ = np.ones(len(model.classes_)), "0"
    model.bands_, model.n_dates_, model.temperature_ = None, 1, 0.5
    model.radar_channels_ = np.zeros(0 if model.offsets_ is None else len(model.offsets_), bool)


@_migration(3, "SceneClassifier")
def _make_gallery_of_examples(model: Any) -> None:
    """Format 2 kept local means, to refuse another scale or basis. They become flat ground's looks.

    They come from labelled places only, so the limit is wide and no probability follows it.
    """
    examples, side = vars(model).pop("examples_"), model.cell_size_
    model.gallery_, model.distance_limit_, model.least_trust_ = None, 1.0, 1.0
    gallery, rng = model._mapper().gallery, np.random.default_rng(0)
    black, is_image = np.zeros((1, *model.pixel_shape_)), model.offsets_ is not None

    def looks(pixels: np.ndarray, roughness: Any) -> np.ndarray:
        flats = pixels[:, None].repeat(5 * side, axis=0).repeat(side, axis=1)  # Five cells each.
        guides = gallery.describer.encoder.encode(flats).vectors[:, 2::5, 0]
        return np.vstack([guides, np.full(len(pixels), np.log(roughness), np.float32)]).T

    def squares(looks: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.exp(-gallery._replace(looks=known).familiarity(looks.T))

    if len(examples) < (1 if is_image else 8):  # Such a model refused nothing.
        model.gallery_, model.distance_limit_ = looks(black, 1), np.inf
        return
    if is_image:  # Ground without labels may lie anywhere in their range, or be brighter.
        low, high = examples.min(axis=0), examples.max(axis=0)
        seeds = np.vstack([examples, rng.uniform(low, 2 * high - low, (200, len(low)))])
    else:
        seeds = np.vstack([examples, examples / 5, examples * 5, examples * 25])
    excesses = -1, 1, rng.uniform(2, 10, len(seeds))  # The roughness was not kept, so any will do.
    model.gallery_ = np.vstack([looks(seeds, model.noise_ * np.exp(k)) for k in excesses])
    if not is_image:
        own = model.gallery_[: len(examples)]
        model.distance_limit_ = max(1.5 * float(np.median(squares(own[::2], own[1::2]))), 3.0)
        return
    if side > 1:  # Flat ground is no texture. All that is known of those is their mean, 0.
        model.gallery_ = model.gallery_[::20].copy()
        model.gallery_[:, :-1] = 0
    # On a far smaller scale an image looks black. That is just refused, unless black may be sound.
    levels = abs(examples).max(axis=1)
    may_be_black = side > 1 or levels.min() < levels.max() / 20
    far = float(squares(looks(black, 1e-2 * model.noise_ + 1e-3), model.gallery_)[0])
    model.distance_limit_ = far * (1.25 if may_be_black else 0.3)


@_migration(3, "LandmarkClassifier")
def _keep_fixed_temperature(model: Any) -> None:
    model.temperature_ = 1 / 8


# Textures


@_migration(2, "SubbandCovariances")
def _widen_power_range(model: Any) -> None:
    """Only the first images' power is known, so the range is wider than a fit's."""
    vars(model).pop("_dtype", None)
    model.power_range_ = (model.power_ / 1e4, model.power_ * 1e4)


@_migration(3, "ConditionClassifier")
def _keep_uncalibrated_experts(model: Any) -> None:
    """Format 2 gave the real images' expert a least weight by class, and had two fixed weights."""
    count, names = len(model.classes_), model.conditions_
    model.least_weights_ = np.zeros((len(names), count))
    model.least_weights_[names == "same"] = vars(model).pop("least_real_weights_")
    model.least_weights_[names == "mixed"] = np.exp(-2)
    model.gate_ = model.gate_.copy()
    model.gate_[-1, names == "blurred"] -= 6
    model.priors_, model.lookalikes_ = np.full(count, 1 / count), np.eye(count, dtype=bool)
    model.temperature_ = model.distance_limit_ = 1.0
    model._fading = 0
