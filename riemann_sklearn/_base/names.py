"""Names of a sample's matrices and channels, as they pass from step to step of a pipeline.

Names are an array (F,), one for each matrix. Where the channels are not simply 0, 1, ..., they
are a table (F, 1 + m), in which each matrix's name is followed by those of its channels.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class NamedMatrices(np.ndarray):
    """Matrices that carry their names to the next step, as a data frame carries its columns."""

    names: np.ndarray | None = None


def with_names(matrices: np.ndarray, names: np.ndarray) -> NamedMatrices:
    """Return a view of the matrices that carries these names."""
    named = matrices.view(NamedMatrices)
    named.names = names
    return named


def note_names(estimator: Any, X: Any) -> None:
    """Set the estimator's `feature_names_in_` if X carries names, and else remove it."""
    vars(estimator).pop("feature_names_in_", None)
    if isinstance(X, NamedMatrices) and X.names is not None:
        estimator.feature_names_in_ = X.names


def band_names(input_features: ArrayLike | None, n_bands: int) -> np.ndarray:
    """Return the names of a sample's F matrices, as given or by default."""
    if input_features is None:
        return np.array([f"matrix{band}" for band in range(n_bands)], dtype=object)
    names = np.asarray(input_features, dtype=object)
    if names.shape[:1] != (n_bands,) or names.ndim > 2:
        raise ValueError(f"input_features must name the {n_bands} matrices of a sample.")
    return names


def input_names(estimator: Any, input_features: ArrayLike | None, n_bands: int) -> np.ndarray:
    """Return `band_names` of those given, or else of those that the estimator saw in `fit`."""
    seen = getattr(estimator, "feature_names_in_", None)
    return band_names(seen if input_features is None else input_features, n_bands)


def name_table(names: np.ndarray, m: int) -> np.ndarray:
    """Return names as a table (F, 1 + m)."""
    if names.ndim == 1:
        return np.array([[name, *map(str, range(m))] for name in names], dtype=object)
    if names.shape[1] != 1 + m:
        raise ValueError(f"Each row of input_features must name a matrix and its {m} channels.")
    return names
