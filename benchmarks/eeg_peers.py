"""The peers of the EEG recipes. Those for SSVEP spellers are written from their papers."""

from functools import partial

import numpy as np
from pyriemann.classification import MDM, TSClassifier
from pyriemann.estimation import Covariances, XdawnCovariances
from scipy.linalg import eigh
from scipy.signal import butter, sosfiltfilt
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

#: The published filter bank: five bands from 8k - 2 to 90 Hz.
FULL_BANK = tuple((8 * k - 2, 90) for k in range(1, 6))
#: For recordings with strong hum, bands that end below the mains.
LOW_BANK = ((6, 45), (14, 45), (22, 45))
#: Band-passed, delayed copies are nearly dependent. Without this share of the mean variance on
#: the diagonal, TDCA loses 20 points with two blocks.
RIDGE = 0.01


def band_pass(X, bands, sfreq):
    """Filter as pyRiemann's users do, and stack the bands on the channels."""
    filters = [butter(4, band, "bandpass", fs=sfreq, output="sos") for band in bands]
    return np.concatenate([sosfiltfilt(sos, X) for sos in filters], axis=1)


def band_covariances(bands, sfreq, estimator="oas"):
    filtering = FunctionTransformer(partial(band_pass, bands=bands, sfreq=sfreq))
    return make_pipeline(filtering, Covariances(estimator))


def tangent_classifier(sfreq):
    return make_pipeline(band_covariances([(8, 35)], sfreq), TSClassifier())


def filter_bank_mdm(rates, sfreq):
    bands = [(h * rate - 0.5, h * rate + 0.5) for h in (1, 2) for rate in rates.values()]
    return make_pipeline(band_covariances(bands, sfreq, "lwf"), MDM())


def xdawn(*options):
    return make_pipeline(XdawnCovariances(*options), TSClassifier())


def bin_means(X, width):
    return X.reshape(len(X), -1, width).mean(axis=2)


def shrinkage_lda(width):
    """Classify the means over bins of `width` time points."""
    bins = FunctionTransformer(partial(bin_means, width=width))
    return make_pipeline(bins, LinearDiscriminantAnalysis("lsqr", "auto"))


def sinusoid_bases(rates, sfreq, n_times, n_harmonics):
    """Return an orthonormal basis (times, 2 * harmonics) for each rate."""
    steps = np.outer(np.arange(n_times), np.arange(1, n_harmonics + 1))
    angles = 2 * np.pi / sfreq * np.multiply.outer(rates, steps)
    return np.linalg.qr(np.concatenate([np.cos(angles), np.sin(angles)], axis=2))[0]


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
        return (band_pass(X, [band], self.sfreq) for band in self.bank)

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


class FBCCA(FilterBankMethod):
    """Filter-bank canonical correlation analysis (Chen and others, 2015). It learns nothing."""

    def __init__(self, frequencies, sfreq, bank=FULL_BANK, n_harmonics=5):
        self.frequencies = frequencies
        self.sfreq = sfreq
        self.bank = bank
        self.n_harmonics = n_harmonics

    def fit(self, X, y=None):
        self.classes_, rates = np.array(list(self.frequencies)), list(self.frequencies.values())
        bases = sinusoid_bases(rates, self.sfreq, X.shape[-1], self.n_harmonics)
        self.models_ = [(bases,)] * len(self.bank)
        return self

    def _correlate(self, band, bases):
        """Return the largest squared canonical correlations."""
        signals = np.linalg.qr((band - band.mean(axis=2, keepdims=True)).swapaxes(1, 2))[0]
        overlaps = np.tensordot(signals, bases, (1, 1)).swapaxes(1, 2)
        return np.linalg.eigvalsh(overlaps @ overlaps.swapaxes(2, 3))[..., -1]


class EnsembleTRCA(FilterBankMethod):
    """Task-related component analysis (Nakanishi and others, 2018)."""

    def __init__(self, sfreq, bank=FULL_BANK):
        self.sfreq = sfreq
        self.bank = bank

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

    def __init__(
        self, frequencies, sfreq, bank=FULL_BANK, n_delays=5, n_components=8, n_harmonics=5
    ):
        self.frequencies = frequencies
        self.sfreq = sfreq
        self.bank = bank
        self.n_delays = n_delays
        self.n_components = n_components
        self.n_harmonics = n_harmonics

    def _delayed(self, band):
        padded = np.pad(band, [(0, 0), (0, 0), (0, self.n_delays)])
        return np.hstack([padded[..., k : k + band.shape[-1]] for k in range(self.n_delays + 1)])

    def _fit_band(self, band, labels, shares):
        rates = [self.frequencies[label] for label in self.classes_]
        bases = sinusoid_bases(rates, self.sfreq, band.shape[-1], self.n_harmonics)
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
