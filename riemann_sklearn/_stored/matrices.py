"""Stored estimators of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration
from .._linalg.matrices import adjoint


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
    model.level_range_ = None
    if "levels_" in vars(model):
        model.level_range_ = np.log(model.levels_[::2])
        del model.levels_, model.levels_tell_classes_


@migration(4, "RiemannianGaussianMixture")
def _keep_one_sigma(model: Any) -> None:
    model.determinant_ratios_ = np.ones(np.shape(model.sigmas_)[1:])
