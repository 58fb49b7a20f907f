"""The spatial filters that bring out responses to flicker."""

from __future__ import annotations

import numpy as np

from ..._linalg.matrices import adjoint, diagonals
from ..._linalg.whitening import whitener
from ...classification._labels import memberships
from .._centring import centred
from .._channels import artefact_damping, leading_axes, mean_squares, orient, scatter
from .._spectra import fourier_transform
from .._trials import Trials
from ._evidence import match_stimuli
from ._lines import LineCovariances

#: "auto" keeps up to this many channels, from which each trial then finds its own best filter.
_MOST_KEPT = 16
#: With more, chance correlations drown the response, so it keeps this many components.
_FEW = 6
#: Shrinking the background's correlations this much keeps filters off its faintest directions.
_SHRINKAGE = 0.005


def fit_flicker_filters(
    trials: Trials,
    labels: np.ndarray | None,
    covariances: LineCovariances,
    n_components: int | str,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return filters and patterns (r, channels), and the channels' covariance in the bands."""
    (m,), n_lines = trials.shape, len(covariances.bands)
    count = int(n_components) if n_components != "auto" else m if m <= _MOST_KEPT else _FEW
    gains = artefact_damping(trials.map(lambda block: mean_squares(centred(block)), n_jobs))
    backgrounds, amplitudes = np.zeros((n_lines, m, m)), np.zeros((len(trials), n_lines, m, 2))
    for rows in trials.blocks():
        spectra = fourier_transform(trials.read(rows), covariances.sfreq)
        spectra.values[...] *= gains[rows]
        for line, reference in enumerate(covariances.references(spectra.n_times)):
            band = spectra.band(*covariances.bands[line])[1].view(float)
            backgrounds[line] += scatter(band) / len(trials)
            amplitudes[rows, line] = band @ reference.T

    covariance = backgrounds.mean(axis=0)
    white = whitener(covariance)
    if len(white) > count:
        # Each line counts alike, however strong its background.
        powers = diagonals(white @ backgrounds @ white.T).mean(axis=-1)[:, None, None]
        backgrounds /= powers
        amplitudes /= np.sqrt(powers)
        if labels is not None:
            amplitudes *= _is_attended(amplitudes, backgrounds, labels, covariances.lines)
        noise = backgrounds.mean(axis=0)
        shrunk = (
            whitener(white @ (noise + _SHRINKAGE * np.diag(diagonals(noise))) @ white.T) @ white
        )
        responses = np.moveaxis(amplitudes, 2, 0).reshape(m, -1)
        axes = leading_axes(shrunk @ (responses @ responses.T) @ shrunk.T, count) @ shrunk
        white = np.linalg.inv(np.linalg.cholesky(axes @ covariance @ axes.T)) @ axes
    return *orient(white, covariance), covariance


def _is_attended(
    amplitudes: np.ndarray, backgrounds: np.ndarray, labels: np.ndarray, lines: np.ndarray
) -> np.ndarray:
    """Tell, as (n, lines, 1, 1), which lines belong to the stimulus of each trial's class."""
    precisions = np.array([adjoint(white) @ white for white in map(whitener, backgrounds)])
    powers = (amplitudes * (precisions @ amplitudes)).sum(axis=(2, 3))
    by_stimulus = (powers / powers.mean(axis=0)).reshape(-1, *lines.shape).sum(axis=1)
    attended = memberships(labels) @ match_stimuli(
        np.log(by_stimulus.clip(1e-12)), labels, lines[0]
    )
    return np.tile(attended, len(lines))[..., None, None]
