"""What evoked responses look like: slow, and brief. When and how slow is learnt from them."""

from __future__ import annotations

import numpy as np
from scipy import fft

from ..._linalg.matrices import adjoint
from ...classification._calibration import Discriminants
from .._matched_filter import LEAST_ENERGY, Whitening, fit_matched_filter, profile, shrink, smoother

#: Before any evidence, responses are expected to lie mostly below this many hertz.
_SLOW = 8.0
#: The responses' energy is smoothed over this many time points, and as many cosine terms.
_SMOOTHING = 2.0


def fit_evoked(
    waves: np.ndarray, labels: np.ndarray, weights: np.ndarray, sfreq: float
) -> Discriminants:
    """Fit spatially whitened trials (n, m, times). The result's weights are shaped as a trial."""
    _, m, n_times = waves.shape
    cosines, steps = fft.dct(np.eye(n_times), norm="ortho"), np.arange(n_times)
    hertz, smooth = steps * sfreq / (2 * n_times), smoother(steps / _SMOOTHING).T
    slow = 1 / (1 + (hertz / _SLOW) ** 4)

    def denoise(responses: np.ndarray, _: Whitening) -> np.ndarray:
        count = (responses.shape[1] - 1) * m / (smooth[:, n_times // 2] ** 2).sum()
        spectra = (responses**2).mean(axis=(1, 2))
        by_frequency = profile(spectra @ smooth, count, slow / slow.mean())
        by_time = profile(((responses @ cosines.T) ** 2).mean(axis=(1, 2)) @ smooth, count)
        root = cosines.T * np.sqrt(by_time)[:, None] @ cosines * np.sqrt(by_frequency)[:, None]
        variances, axes = np.linalg.eigh(root @ adjoint(root))
        energies = (spectra.mean(axis=1, keepdims=True) - 1).clip(LEAST_ENERGY)
        rotated = shrink(responses @ axes[:, None], variances.clip(0) * energies)
        return rotated @ adjoint(axes)[:, None]

    terms = (waves.reshape(-1, n_times) @ cosines).reshape(waves.shape)
    model = fit_matched_filter(terms, hertz, labels, weights, denoise)
    return model._replace(coef=model.coef.reshape(-1, m, n_times) @ cosines.T)
