"""Simulated inputs, and readers for the real ones."""

from pathlib import Path

import numpy as np
from PIL import Image

from riemann_sklearn.datasets import read_polsarpro


def covariances(n, m, hermitian=False, n_classes=4, seed=0):
    """Return sample covariances of 3m observations, and their classes, which overlap."""
    rng = np.random.default_rng(seed)

    def noise(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if hermitian else 0)

    labels = np.arange(n) % n_classes
    mixing = (np.eye(m) + 0.3 * noise(n_classes, m, m) / np.sqrt(m)) * 1.2 ** np.arange(n_classes)[
        :, None, None
    ]
    signals = mixing[labels] @ noise(n, m, 3 * m)
    matrices = signals @ signals.conj().swapaxes(1, 2) / (6 * m)
    return matrices + matrices.conj().swapaxes(1, 2), labels


def radar_scene(folder):
    """Return the scene in `folder`/T3, and the labels in `folder`/labels.png (0 is none)."""
    return read_polsarpro(Path(folder, "T3")), np.asarray(Image.open(Path(folder, "labels.png")))


def training_pixels(labels, count=8000, seed=0):
    """Return the (rows, columns) of random labelled pixels."""
    flat = np.random.default_rng(seed).choice(np.flatnonzero(labels), count, replace=False)
    return np.unravel_index(flat, labels.shape)
