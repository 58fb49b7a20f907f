"""Simulated EEG: sources with 1/f spectra, mixed onto the channels."""

import numpy as np
from scipy.signal import lfilter

STIMULI = [13.0, 17.0, 21.0]


def mixing(m, person=0):
    return np.random.default_rng(100 + person).normal(size=(m, m)) + 2 * np.eye(m)


def eeg(paradigm, n, m=6, sfreq=128, seconds=1.0, person=0, seed=0, strength=1.0):
    """Return trials and labels. The effect lies in source 0, the first column of `mixing`."""
    rng, t = np.random.default_rng(seed), np.arange(round(seconds * sfreq)) / sfreq
    sources = lfilter([1], [1, -0.7], rng.normal(size=(n, m, len(t))))
    strength *= (128 / sfreq) ** 0.5 if paradigm != "imagery" else 1
    if paradigm == "imagery":
        y = np.arange(n) % 2
        sources[y == 1, 0] *= 0.5**strength
    elif paradigm == "erp":
        y = (np.arange(n) % 4 == 0).astype(int)
        sources[y == 1, 0] += 4 * strength * np.exp(-(((t - 0.3) / 0.06) ** 2))
    else:
        y = np.arange(n) % 4  # 0 is rest, and the others are not in the order of STIMULI.
        rates, phases = np.array([0, 17, 13, 21])[y, None], rng.uniform(0, 7, (n, 1))
        sources[:, 0] += 2 * strength * (rates > 0) * np.sin(2 * np.pi * rates * t + phases)
    return mixing(m, person) @ sources, y


def cosine(a, b):
    return abs(np.vdot(a, b)) / np.linalg.norm(a) / np.linalg.norm(b)
