"""The two standard methods for SSVEP spellers, written from their papers."""

import numpy as np
from scipy.linalg import eigh
from scipy.signal import butter, sosfiltfilt
from sklearn.base import BaseEstimator, ClassifierMixin

#: The filter bank's lower edges. Its bands end at 45 Hz, below the mains.
LOW_EDGES = (6, 14, 22)
#: Band-passed, delayed copies are nearly dependent. Without this share of the mean variance on
#: the diagonal, TDCA loses 20 points with two blocks.
RIDGE = 0.01


def gram(signals):
    return (signals @ signals.swapaxes(1, 2)).sum(axis=0)


def ridged(matrix):
    return matrix + RIDGE * matrix.trace() / len(matrix) * np.eye(len(matrix))


def products(first, second):
    return np.tensordot(first, second, ((1, 2), (1, 2)))


def energies(signals):
    return (signals**2).sum(axis=(1, 2))


class FilterBankMethod(ClassifierMixin, BaseEstimator):
    """Correlates trials with templates in each band, and sums with the customary weights."""

    def _bands(self, X):
        for low in LOW_EDGES:
            yield sosfiltfilt(butter(4, (low, 45), "bandpass", fs=self.sfreq, output="sos"), X)

    def fit(self, X, y):
        self.classes_, labels = np.unique(y, return_inverse=True)
        shares = np.eye(len(self.classes_))[labels].T / np.bincount(labels)[:, None]
        self.models_ = [self._fit_band(band, labels, shares) for band in self._bands(X)]
        return self

    def predict(self, X):
        pairs = enumerate(zip(self._bands(X), self.models_, strict=True), 1)
        scores = sum(
            (k**-1.25 + 0.25) * self._correlate(band, *model) for k, (band, model) in pairs
        )
        return self.classes_[scores.argmax(axis=1)]


class EnsembleTRCA(FilterBankMethod):
    """Task-related component analysis (Nakanishi and others, 2018)."""

    def __init__(self, sfreq):
        self.sfreq = sfreq

    def _fit_band(self, band, labels, shares):
        means = np.tensordot(shares, band, 1)
        filters = np.array(
            [
                eigh(mean @ mean.T, ridged(gram(band[labels == k])))[1][:, -1]
                for k, mean in enumerate(means)
            ]
        )
        return filters, filters @ means

    def _correlate(self, band, filters, templates):
        trials = filters @ band
        return products(trials, templates) / np.outer(energies(trials), energies(templates)) ** 0.5


class TDCA(FilterBankMethod):
    """Task-discriminant component analysis (Liu and others, 2021).

    A trial is stacked on delayed copies, and followed by its projection on a class's sinusoids.
    That projection is kept as coordinates, which gives the same products in less time.
    """

    def __init__(self, frequencies, sfreq, n_delays=5, n_components=8, n_harmonics=5):
        self.frequencies = frequencies
        self.sfreq = sfreq
        self.n_delays = n_delays
        self.n_components = n_components
        self.n_harmonics = n_harmonics

    def _delayed(self, band):
        padded = np.pad(band, [(0, 0), (0, 0), (0, self.n_delays)])
        return np.hstack([padded[..., k : k + band.shape[-1]] for k in range(self.n_delays + 1)])

    def _fit_band(self, band, labels, shares):
        rates = [self.frequencies[label] for label in self.classes_]
        steps = np.outer(np.arange(band.shape[-1]), np.arange(1, self.n_harmonics + 1))
        angles = 2 * np.pi / self.sfreq * np.multiply.outer(rates, steps)
        bases = np.linalg.qr(np.concatenate([np.cos(angles), np.sin(angles)], axis=2))[0]
        delayed = self._delayed(band)
        means = np.tensordot(shares, delayed, 1)
        delayed -= means[labels]
        within = gram(delayed) + gram(delayed @ bases[labels])
        augmented = np.concatenate([means, means @ bases @ bases.swapaxes(1, 2)], axis=2)
        between = gram(augmented - augmented.mean(axis=0))
        filters = eigh(between, ridged(within))[1][:, -self.n_components :].T
        return filters, filters @ means, bases

    def _correlate(self, band, filters, templates, bases):
        trials = filters @ self._delayed(band)
        projected, own = np.tensordot(trials, bases, (2, 1)), templates @ bases
        both = products(trials, templates) + np.einsum("nckh,kch->nk", projected, own)
        lengths = energies(trials)[:, None] + (projected**2).sum(axis=(1, 3))
        return both / np.sqrt(lengths * (energies(templates) + energies(own)))
