"""Checks of parameters and sample weights, whose errors name what is wrong."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._kernels.losses import LOSSES
from .limits import MAX_WEIGHT

RandomStateLike = int | np.random.RandomState | np.random.Generator | None


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of a few values."""
    if not ((isinstance(value, str | bool) or np.isscalar(value)) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    low: float,
    high: float = math.inf,
    *,
    integer: bool = False,
    above: bool = False,
    also: Collection[str | None] = (),
) -> None:
    """Require a number from `low` (or `above` it) to `high`, or one of the values in `also`."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    # The built-in types come first, because a test of an abstract one is slow.
    kinds = (int, Integral) if integer else (float, int, Real)
    is_number = isinstance(value, kinds) and not isinstance(value, bool)
    if is_number and (value > low if above else value >= low) and value <= high:
        return
    wanted = f"{'an integer' if integer else 'a number'} {'>' if above else '>='} {low:g}"
    wanted += f" and <= {high:g}" if high < math.inf else ""
    raise ValueError(f"{name} must be {' or '.join([wanted, *map(repr, also)])}; got {value!r}.")


def check_loss(threshold: Any, loss: Any) -> None:
    """Validate the two parameters that choose a centroid."""
    check_number("threshold", threshold, 0, also=["auto"])
    check_choice("loss", loss, LOSSES)


def check_n_jobs(n_jobs: Any) -> None:
    """Require what joblib takes."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")


def check_weights(sample_weight: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Return one finite, non-negative weight per sample."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight must have shape ({n_samples},); got {weights.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"sample_weight must be finite and not negative; sample {bad[0]} has {weights[bad[0]]}."
        )
    if weights.max() > MAX_WEIGHT:
        raise ValueError(
            f"The sample_weight of sample {weights.argmax()} is {weights.max():g}; the limit is "
            f"{MAX_WEIGHT:g}. Divide all weights by one number."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero; give at least one sample a positive weight.")
    return weights


def draw_seed(random_state: RandomStateLike) -> int:
    """Turn anything that scikit-learn or SciPy takes as `random_state` into a seed."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState | None):
        return int(check_random_state(random_state).randint(2**31 - 1))
    check_number("random_state", random_state, 0, integer=True, also=[None])
    return int(random_state)
