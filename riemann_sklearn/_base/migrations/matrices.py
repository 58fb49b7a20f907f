"""Estimators of matrices and of signals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._linalg.matrices import adjoint
from ._registry import MOVED, migration

MOVED["signals.ridge.CalibratedRidgeClassifier"] = "CalibratedRidgeClassifier"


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


@migration(2, "SignalCovariances")
def _take_trials_however_short(model: Any) -> None:
    model.time_axis, model.lags_ = -1, [0]
    model.trial_shape_ = model.ch_names_ = model.sfreq_ = model.variances_ = None


@migration(3, "CalibratedRidgeClassifier")
def _find_all_vectors_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf
    model.means_ = np.zeros((count, model.n_features_in_))
