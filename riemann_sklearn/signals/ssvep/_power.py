"""Evidence from the power of a response, whatever its phase. It needs no labels.

At a line, a trial's amplitudes a are Gaussian. Without a response their covariance is cB, where B
is the trial's own background and c the line's noise level. A response adds cR. The log-likelihood
ratio is that of the estimator-correlator (Kay, "Detection Theory", 1998, chapter 5):

    a'(B⁻¹ - (B + R)⁻¹)a / 2c - log det(B + R) / 2 + log det B / 2,

summed over the cosine, the sine and the harmonics. All stimuli and harmonics share R up to a
factor, since they excite the same cortex. So a few trials give it, by EM if they have no labels.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ..._linalg.matrices import adjoint, plain_median
from .._channels import invert
from ._lines import Responses
from ._stimuli import is_on_mains

#: Before any trial, harmonic h has a signal-to-noise ratio of 5 / h, in no known direction. That
#: prior counts as 10 trials.
_PRIOR_SNR, _PRIOR_TRIALS = 5.0, 10
#: The odds that a response does not lie where the training trials' did. Without them, a stranger
#: whose responses lie elsewhere seems to rest.
_ELSEWHERE = 0.01
#: The noise levels are smoothed over this many hertz, the resolution of a one-second trial. One
#: level for each harmonic costs up to 6 points.
_SMOOTHING = 1.0
#: EM gains up to 20 points, and has settled after this many rounds on the benchmark's recordings.
_ROUNDS = 4


class PowerEvidence:
    """Trials, whose durations are shares of the usual one, beside the usual backgrounds."""

    def __init__(self, trials: Responses, usual: np.ndarray) -> None:
        # R is learnt at one level, so that a loud trial has no more say than a quiet one.
        levels = np.einsum("nhij,hij->nh", trials.backgrounds, np.linalg.inv(usual)) / len(usual[0])
        gains = np.sqrt(trials.durations[:, None] / levels)
        self._backgrounds = trials.backgrounds / levels[..., None, None]
        self._amplitudes = trials.amplitudes * gains[..., None, None, None]
        self._prior_snrs = _PRIOR_SNR / len(usual[0]) / np.arange(1, len(usual) + 1)[:, None]
        self._durations = trials.durations[:, None, None, None]
        precisions, self._log_determinants = invert(self._backgrounds)
        #: a'B⁻¹a, as (n, harmonics, stimuli).
        self.powers = _quadratic_forms(precisions, self._amplitudes)

    def noise_levels(self, lines: np.ndarray) -> np.ndarray:
        """Return c (harmonics, stimuli). It is inf on the mains, where nothing can be read."""
        is_usable = ~is_on_mains(lines)
        gaps = (lines[:, :, None] - lines[:, None]) / _SMOOTHING
        windows = np.exp(-0.5 * gaps**2) * is_usable[:, None]
        medians = plain_median(self.powers, axis=0)[0] / (2 * self._backgrounds.shape[-1])
        levels = (windows @ medians[..., None])[..., 0] / windows.sum(axis=2).clip(1)
        return np.where(is_usable & (levels > 0), levels, np.inf)

    def log_ratios(
        self, response: np.ndarray, levels: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return the log-likelihood ratios (n, stimuli), given R (harmonics, r, r) and c."""
        expected = self._backgrounds[rows] + self._durations[rows] * response
        precisions, log_determinants = invert(expected)
        explained = self.powers[rows] - _quadratic_forms(precisions, self._amplitudes[rows])
        penalties = (log_determinants - self._log_determinants[rows])[..., None]
        is_usable, r = np.isfinite(levels), response.shape[-1]
        learnt = explained / (2 * levels) - penalties * is_usable
        # The prior's R is a multiple of the trial's own B, which makes it the same for everyone.
        snrs = self._durations[rows, 0] * self._prior_snrs
        anywhere = snrs / (1 + snrs) * self.powers[rows] / (2 * levels)
        anywhere -= r * np.log1p(snrs) * is_usable
        return np.logaddexp(learnt.sum(axis=1), anywhere.sum(axis=1) + np.log(_ELSEWHERE))

    def fit(self, looks_at: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return an R for each row of `weights` (fits, n).

        `looks_at` (n, stimuli) holds the probabilities that a trial looks at a stimulus.
        """
        n, n_harmonics, r, _, _ = self._amplitudes.shape
        usual = np.tensordot(weights / weights.sum(axis=1, keepdims=True), self._backgrounds, 1)
        colouring = np.linalg.cholesky(usual)
        white = np.linalg.inv(colouring)
        columns = self._amplitudes.reshape(n, n_harmonics, r, -1)
        shares = (looks_at[:, None] / (2 * levels)).repeat(2, axis=2)
        scatters = np.tensordot(weights, columns * shares[:, :, None] @ adjoint(columns), 1)
        counts = (weights @ looks_at.sum(axis=1)).reshape(-1, 1, 1, 1)

        ratios, axes = np.linalg.eigh(white @ scatters @ adjoint(white))
        # Noise alone gives eigenvalues up to this edge (Marchenko and Pastur, 1967).
        edge = (np.sqrt(counts) + np.sqrt(r / 2)) ** 2
        excess, patterns = (ratios[:, :, None] - edge).clip(0), colouring @ axes
        shared = (patterns * excess @ adjoint(patterns)).sum(axis=1, keepdims=True)
        snrs = (white @ shared * white).sum(axis=(2, 3), keepdims=True)
        gains = excess.sum(axis=3, keepdims=True) / snrs.clip(1e-300)
        prior = self._prior_snrs[..., None] * usual
        return (gains * shared + _PRIOR_TRIALS * prior) / (counts + _PRIOR_TRIALS)

    def fit_without_labels(
        self, has_rest: bool, weights: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """Return R by EM, starting from the prior."""
        (response,) = self.fit(0 * self.powers[:, 0], weights[None], levels)
        for _ in range(_ROUNDS):
            ratios = np.pad(self.log_ratios(response, levels), [(0, 0), (0, int(has_rest))])
            looks_at = softmax(ratios, axis=1)[:, : levels.shape[1]]
            (response,) = self.fit(looks_at, weights[None], levels)
        return response


def _quadratic_forms(precisions: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Return a'Pa (n, harmonics, stimuli), summed over the cosine and the sine."""
    columns = amplitudes.reshape(*amplitudes.shape[:3], -1)
    forms = np.einsum("nhrc,nhrc->nhc", precisions @ columns, columns)
    return forms[..., ::2] + forms[..., 1::2]
