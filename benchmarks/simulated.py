"""Simulated radar scenes with their true classes, for the benchmarks and the tests."""

import numpy as np
from scipy import ndimage


def speckled(roots, looks, rng):
    """Return a scene whose pixels have the means RR*, given the roots R (rows, cols, m, m)."""
    shape = (*roots.shape[:-1], looks)
    vectors = roots @ (rng.normal(size=shape) + 1j * rng.normal(size=shape))
    return (vectors @ vectors.conj().swapaxes(-1, -2) / (2 * looks)).astype(np.complex64)


def _random_roots(count, size, rng):
    """Return roots of matrices that differ from the identity in power, balance and phase."""
    noise = rng.normal(size=(count, 3, 3)) + 1j * rng.normal(size=(count, 3, 3))
    logarithms = (noise + noise.conj().swapaxes(1, 2)) * np.where(np.eye(3), 0.5, 0.25)
    values, vectors = np.linalg.eigh(
        size * (logarithms + rng.normal(size=(count, 1, 1)) * np.eye(3))
    )
    return vectors * np.exp(values / 2)[:, None] @ vectors.conj().swapaxes(1, 2)


def farmland(side=512, sizes=(12, 40), contrast=0.3, looks=4, n_classes=15, seed=0):
    """Return slanting fields of these sizes in pixels. No two fields of a crop are quite alike."""
    rng = np.random.default_rng(seed)

    def strips():
        return np.repeat(np.arange(side), rng.integers(*sizes, side))[: 2 * side]

    rows = strips()
    fields = side * rows[:, None] + np.array([strips() for _ in range(rows[-1] + 1)])[rows]
    middle = slice(side // 2, side // 2 + side)
    fields = ndimage.rotate(fields, 20, order=0, reshape=False)[middle, middle]
    fields = np.unique(fields, return_inverse=True)[1].reshape(side, side)
    crops = rng.permutation(fields.max() + 1) % n_classes
    roots = np.diag([1, 0.6, 0.35]) @ _random_roots(n_classes, contrast, rng)
    roots = roots[crops] @ _random_roots(len(crops), 0.05, rng)
    return speckled(roots[fields], looks, rng), (crops[fields] + 1).astype(np.uint8)


def rivers(side=512, looks=4, seed=0):
    """Return two wide classes, with rivers 5 pixels wide (3) and farms of 7 x 7 pixels (4)."""
    rows, columns = np.indices((side, side))
    truth = 1 + (columns + 0.3 * rows > 0.6 * side).astype(np.uint8)
    truth[(rows % 43 < 7) & (columns % 57 < 7)] = 4
    truth[abs((rows + 25 * np.sin(columns / 40)) % 150 - 75) < 2.5] = 3
    powers = np.array([[1, 0.4, 0.2], [1, 0.8, 0.5], [0.3, 0.1, 0.05], [1.2, 2, 0.3]])
    roots = np.sqrt(powers)[truth - 1][..., None] * np.eye(3)
    return speckled(roots, looks, np.random.default_rng(seed)), truth


def draw_labels(labels, count, seed=0):
    """Keep `count` random pixels of each class, and set the others to zero."""
    rng, kept = np.random.default_rng(seed), np.zeros_like(labels)
    for label in np.unique(labels[labels > 0]):
        own = np.flatnonzero(labels == label)
        kept.flat[rng.choice(own, min(count, len(own)), replace=False)] = label
    return kept
