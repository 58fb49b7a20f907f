"""Checks of an array's type and shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._linalg.matrices import double_dtype
from .._linalg.streams import is_dask
from .errors import SampleError, sample_at
from .limits import MAX_SIZE


def as_numbers(X: Any, name: str) -> np.ndarray:
    """Return an array of numbers, without a copy if X is one. Masked entries become NaN."""
    if type(X) is np.ndarray and X.dtype.char in "dDfF":  # The usual case, spared all the tests.
        return X
    if sparse.issparse(X):
        raise TypeError(f"{name} is sparse, but dense data is required: use {name}.toarray().")
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan, X.data)
    try:
        if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
            return as_numbers(np.ma.stack(X), name)
        array = np.asarray(X)
        if array.dtype == object:
            array = np.array(array.tolist())
    except ValueError as error:
        shapes = [np.shape(sample) for sample in X]
        odd = next(i for i, shape in enumerate(shapes) if shape != shapes[0])
        raise SampleError(
            sample_at(odd, name),
            f"has shape {shapes[odd]}, but sample 0 has {shapes[0]}. "
            "All samples must have one shape.",
        ) from error
    if array.dtype in (np.longdouble, np.clongdouble):
        return array.astype(double_dtype(array), copy=False)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold numbers; got dtype {array.dtype}.")
    return array


def as_matrices(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return an array (..., m, m), checked for shape alone."""
    array = as_numbers(X, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty (shape {array.shape}); at least 1 sample is required.")
    if array.ndim < 2:
        raise ValueError(f"{name} must hold matrices, shape (..., m, m); got {array.shape}.")
    if array.shape[-1] != array.shape[-2]:
        cure = (
            f"If they are stacked on the last axis, as MATLAB saves them, pass "
            f"np.moveaxis({name}, -1, 0)."
            if array.ndim > 2 and array.shape[0] == array.shape[1]
            else "To get covariance matrices, use SignalCovariances or SubbandCovariances."
        )
        raise SampleError(sample_at(0, name), f"is not square: {name} is {array.shape}. {cure}")
    if array.shape[-1] > MAX_SIZE:
        raise ValueError(
            f"The matrices of {name} are {array.shape[-1]} x {array.shape[-1]}; the limit is "
            f"{MAX_SIZE} x {MAX_SIZE}. Reduce the number of channels first."
        )
    return array


def as_samples(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return an array (n, m, m) or (n, F, m, m), checked for shape alone."""
    array = as_numbers(X, name)
    if array.size and array.ndim not in (3, 4):
        raise ValueError(
            f"{name} must have shape (n, m, m) or (n, F, m, m); got {array.shape}. Reshape your "
            f"data: a single matrix is {name}[None], and a scene goes to predict_map."
        )
    return as_matrices(array, name)


def as_lazy_samples(X: Any) -> Any:
    """Do what `as_samples` does, but leave a Dask array uncomputed."""
    if not is_dask(X):
        return as_samples(X)
    if np.isnan(X.shape).any():
        raise ValueError("The chunks of X have unknown sizes. Call X.compute_chunk_sizes() first.")
    as_samples(np.broadcast_to(np.zeros((), X.dtype), X.shape))
    return X


def check_sample_shape(samples: np.ndarray, reference: np.ndarray) -> None:
    """Require samples of the shape of `reference`."""
    if samples.shape[1:] == reference.shape:
        return
    message = (
        f"The samples of X have shape {samples.shape[1:]}, but the model expects "
        f"{reference.shape}. Compute them as you did those that it was made from."
    )
    if samples.shape[1] != len(reference):  # scikit-learn's words, which its users search for.
        message += (
            f" It counts the second axis as features: X has {samples.shape[1]} features, but it "
            f"is expecting {len(reference)} features as input."
        )
    raise ValueError(message)


def check_same_space(samples: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Require samples of the shape and field of `reference`. Real ones pass as complex."""
    check_sample_shape(samples, reference)
    if samples.dtype.kind != "c" or reference.dtype.kind == "c":
        return samples
    if len(rows := np.flatnonzero(samples.imag.any(axis=tuple(range(1, samples.ndim))))):
        raise SampleError(
            sample_at(rows[0]),
            "is complex, but the model is real, and its imaginary part "
            "would be lost. Make the model from complex matrices: X.astype(complex).",
        )
    return samples.real


def check_finite(samples: np.ndarray, rows: Sequence[int]) -> None:
    """Refuse images or signals with NaN or inf. `rows` are their indices in X."""
    if not np.isfinite(samples).all():
        raise SampleError(
            sample_at(rows[np.argwhere(~np.isfinite(samples))[0, 0]]),
            "is not finite: it holds NaN or inf, or values too large to square. Drop or repair it.",
        )
