"""The stimuli's rates, their harmonics, and which class looks at which."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..._checks.limits import MAX_FREQUENCIES
from ...classification._labels import memberships

#: "auto" takes the harmonics below the frequency to which responses are strong, but three to five
#: of them, and none above that where responses fade out.
_STRONG_RESPONSE, _HIGHEST_RESPONSE = 65.0, 90.0
#: The frequencies of mains hum, and how near to one a line is taken to be on it.
_MAINS, _ON_MAINS = (50.0, 60.0), 0.5


def _by_label(frequencies: Any) -> dict[Any, Any] | None:
    """Return {label: Hz} of a mapping or a pandas Series, or None if the rates have no labels."""
    rates = dict(frequencies.items()) if hasattr(frequencies, "items") else {}
    is_list = not isinstance(frequencies, Mapping) and list(rates) == [*range(len(rates))]
    return None if is_list else rates  # A Series that only counts its rows is a list too.


def check_frequencies(frequencies: Any) -> np.ndarray:
    """Return the distinct rates of flicker of a list or a mapping, in their order there."""
    problem = (
        "frequencies must be {label: Hz} or a list of the stimuli's rates in Hz, with at most "
        f"{MAX_FREQUENCIES} distinct rates; got {frequencies!r}. A rest class has none."
    )
    if (named := _by_label(frequencies)) is not None:
        frequencies = [rate for rate in named.values() if rate]
    try:
        rates = np.array(frequencies, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    distinct = rates.ravel()[np.sort(np.unique(rates, return_index=True)[1])]
    is_list = rates.ndim == 1 and 0 < len(distinct) <= MAX_FREQUENCIES
    if not (is_list and (rates > 0).all() and np.isfinite(rates).all()):
        raise ValueError(problem)
    return distinct


def find_lines(frequencies: Any, n_harmonics: int | str, sfreq: float) -> np.ndarray:
    """Return the frequencies (harmonics, stimuli) at which responses are sought."""
    rates = check_frequencies(frequencies)
    if n_harmonics == "auto":
        below = np.ceil(min(_HIGHEST_RESPONSE, sfreq / 2) / rates.max()) - 1
        n_harmonics = int(np.clip(below, 1, np.clip(_STRONG_RESPONSE // rates.max(), 3, 5)))
    if int(n_harmonics) * rates.max() >= sfreq / 2:
        raise ValueError(
            f"{n_harmonics} x {rates.max():g} Hz is not below half of sfreq, {sfreq:g}. Check "
            "frequencies and sfreq, or lower n_harmonics."
        )
    return np.outer(np.arange(1, int(n_harmonics) + 1), rates)


def find_mains(rates: np.ndarray) -> np.ndarray:
    """Return the frequencies of hum to ignore: both, unless a stimulus itself flickers at one."""
    return np.array([hum for hum in _MAINS if abs(rates - hum).min() > _ON_MAINS])


def is_on_mains(lines: np.ndarray) -> np.ndarray:
    """Tell which lines (harmonics, stimuli) would take hum for a response."""
    return (abs(lines[..., None] - find_mains(lines[0])) <= _ON_MAINS).any(axis=2)


def untrained_classes(frequencies: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted labels and their rates, NaN for rest. A list's places are its labels."""
    named = _by_label(frequencies) or dict(enumerate(np.array(frequencies, float, ndmin=1)))
    classes = np.unique(list(named))
    rates = np.array([named[label] or np.nan for label in classes.tolist()], float)
    if not 1 < len(classes) == len(np.unique(rates)):
        raise ValueError(
            "Without y, frequencies must name two or more classes, each with a rate of its own; "
            f"got {frequencies!r}. Labels that share a rate need a labelled trial each."
        )
    return classes, rates


def add_untrained(
    frequencies: Any, classes: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted labels and their rates, with those that only `frequencies` names."""
    named = {label: rate for label, rate in (_by_label(frequencies) or {}).items() if rate}
    untrained = [label for label in named if label not in classes.tolist()]
    if untrained:
        classes = np.concatenate([classes, untrained])
        rates = np.concatenate([rates, [named[label] for label in untrained]])
    order = classes.argsort()
    return classes[order], np.where(rates > 0, rates, np.nan)[order]


def class_rates(
    frequencies: Any, classes: np.ndarray, labels: np.ndarray, snrs: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """Return each class's rate of flicker, or 0 for rest. `labels` index the `classes`.

    The trials' log signal-to-noise ratios (n, stimuli) at the `rates` matter only for a list
    without repeats.
    """
    named = _by_label(frequencies)
    if named is not None:
        unnamed = [label for label in classes.tolist() if label not in named]
        own = [named.get(label) or 0 for label in classes.tolist()]
        # A rate without its label, beside a label without a rate, is a slip of the pen.
        has_spare = any(rate and key not in classes.tolist() for key, rate in named.items())
        if len(unnamed) + has_spare > 1 or not any(own):
            raise ValueError(
                f"frequencies gives no rate to the labels {unnamed or classes.tolist()!r} of y; "
                f"its keys are {list(named)!r}. Name them all, with None for a rest class."
            )
        return np.array(own, float)
    listed = np.array(frequencies, float, ndmin=1)
    if len(listed) == len(rates):
        return _pair_by_snr(snrs @ (rates[:, None] == listed), labels) @ listed
    if len(listed) != len(classes):
        raise ValueError(
            f"frequencies repeats a rate, so it must give one to each of the {len(classes)} sorted "
            f"labels; it has {len(listed)}. Pass {{label: Hz}}."
        )
    return listed


def _pair_by_snr(snrs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pair the classes with the stimuli in order, unless the trials clearly show another way."""
    deviations = snrs - snrs.mean(axis=0)
    sums = memberships(labels).T @ deviations
    n_classes, n_stimuli = sums.shape
    best = np.zeros(sums.shape)
    best[linear_sum_assignment(sums, maximize=True)] = 1
    # A rest class comes first or last.
    shifts = range(n_classes - n_stimuli + 1) if n_classes - n_stimuli < 2 else ()
    candidates = [best, *(np.eye(n_classes, n_stimuli, -shift) for shift in shifts)]
    gains = np.array([(pairs * sums).sum() for pairs in candidates]).clip(0)
    # What raises all of a trial's ratios together confuses no pairs, so it is no noise.
    noise = deviations.var(axis=1).mean() if n_stimuli > 1 else deviations.var()
    log_likelihoods = gains**2 / (2 * len(labels) * max(noise, 1e-12))
    log_likelihoods[0] -= math.lgamma(n_classes + 1)  # It is the luckiest of all orders.
    return candidates[log_likelihoods.argmax()]
