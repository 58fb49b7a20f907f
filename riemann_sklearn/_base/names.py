"""Names of a sample's matrices and channels, as they pass from step to step of a pipeline.

scikit-learn expects one string for each feature, so names are an array (F,), one for each matrix.
Where the channels are not simply 0, 1, ..., each name carries theirs. Users may give the same as a
table (F, 1 + m), in which a matrix's name is followed by its channels'. That is also the form in
which names are stored.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class MatrixName(str):
    """A matrix's name, with those of its rows."""

    channels: tuple[str, ...]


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
        has_channels = isinstance(X.names[0], MatrixName)
        estimator.feature_names_in_ = name_table(X.names, X.shape[-1]) if has_channels else X.names


def band_names(input_features: ArrayLike | None, n_bands: int) -> np.ndarray:
    """Return the names (F,) of a sample's matrices: as given, from a table, or by default."""
    if input_features is None:
        return np.array([f"matrix{band}" for band in range(n_bands)], dtype=object)
    given = np.asarray(input_features, dtype=object)
    if given.shape[:1] != (n_bands,) or given.ndim > 2:
        raise ValueError(f"input_features must name the {n_bands} matrices of a sample.")
    if given.ndim == 1:
        return given
    names = np.array([MatrixName(name) for name in given[:, 0]], dtype=object)
    for name, channels in zip(names, given[:, 1:], strict=True):
        name.channels = tuple(channels)
    return names


def input_names(estimator: Any, input_features: ArrayLike | None, n_bands: int) -> np.ndarray:
    """Return `band_names` of those given, or else of those that the estimator saw in `fit`."""
    seen = getattr(estimator, "feature_names_in_", None)
    return band_names(seen if input_features is None else input_features, n_bands)


def name_table(names: np.ndarray, m: int) -> np.ndarray:
    """Return names (F,) as a table (F, 1 + m) of plain strings."""
    rows = [[str(name), *map(str, getattr(name, "channels", range(m)))] for name in names]
    if any(len(row) != 1 + m for row in rows):
        raise ValueError(f"Each row of input_features must name a matrix and its {m} channels.")
    return np.array(rows, dtype=object)
