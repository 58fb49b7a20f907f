"""One discriminant space and gallery for each condition, and a gate that weighs them.

A single space for all conditions must ignore whatever any of them changes, which is much of what
tells textures apart. Each expert here ignores only what its own condition changes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._kernels.galleries import raise_to_class_maxima

_SHARP = ["same", "farther", "nearer"]
#: These experts have seen no real sample, but their copies are near enough to recognise one.
_MILD = ["farther", "nearer", "soft", "noisy", "compressed"]
#: These two experts learn from other conditions' samples too.
_ALSO_LEARNS_FROM = {
    "mixed": [*_SHARP, "soft", "noisy", "compressed", "turned"],
    "turned": _SHARP,
}
#: The mixed expert's log weight, relative to the gate's favourite. It is the fallback.
_MIXED_WEIGHT = -2.0
#: As the share of a class's real samples that some expert takes for another class's copies rises
#: between these bounds, the least log weight of the real images' expert rises between those.
_MISTAKEN_SHARES, _LEAST_REAL_WEIGHTS = (0.1, 0.5), (-11.0, 4.0)
#: So many real samples of each class are enough to find that out.
_N_PROBES = 64
#: The log prior of heavy blur. It is rare, and smooth textures are easily taken for it.
_BLURRED_PRIOR = -6.0
#: The experts for copies have few samples, so they borrow these shares of others' scatter. That of
#: turned copies stands for a grain whose direction wanders.
_BORROWED = {"turned": 0.3, "farther": 0.05, "nearer": 0.05}

#: With few classes, random directions are added up to the first number. They tell no classes
#: apart, but show when a sample is like none.
_MIN_DIRECTIONS, _MAX_DIRECTIONS = 24, 96
#: A constant coordinate, in standard deviations, which keeps angles meaningful near the origin.
_HEIGHT = 3.0
#: A gallery of copies holds about so many, and no fewer than the second number of each class.
#: More would slow prediction, and add little to what the scatter has learnt from them.
_GALLERY_SIZE, _MIN_CELL_SIZE = 600, 6
#: A class's likelihood falls with this power of the squared distance to it.
POWER = 6
#: So many samples are compared with a gallery at once.
_CHUNK = 128
#: Added to squared distances, so that a training sample's own does not count as certainty.
_DISTANCE_FLOOR = 1e-3


class Expert(NamedTuple):
    """An affine map (p + 1, d), and unit vectors in its space with their classes."""

    projection: np.ndarray
    gallery: np.ndarray
    classes: np.ndarray


class Cells(NamedTuple):
    """One condition's samples, summed up by class."""

    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray  #: The sum of the residuals' outer products.

    @classmethod
    def of(cls, X: np.ndarray, classes: np.ndarray) -> Cells:
        """Sum up samples, among which every class occurs."""
        counts = np.bincount(classes)
        parts = np.split(X[np.argsort(classes, kind="stable")], np.cumsum(counts)[:-1])
        means = np.array([part.mean(axis=0) for part in parts])
        residuals = X - means[classes]
        return cls(counts, means, residuals.T @ residuals)

    @classmethod
    def merge(cls, parts: list[Cells]) -> Cells:
        """Sum up the samples of several parts together, without another pass over them."""
        if len(parts) == 1:
            return parts[0]
        counts = sum(part.counts for part in parts[1:]) + parts[0].counts
        means = sum(part.means * part.counts[:, None] for part in parts) / counts[:, None]
        shifts = np.vstack([(part.means - means) * part.counts[:, None] ** 0.5 for part in parts])
        return cls(counts, means, sum(part.scatter for part in parts) + shifts.T @ shifts)

    def covariance(self) -> np.ndarray:
        """Return the covariance within classes."""
        return self.scatter / self.counts.sum()


def _factor(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return the Cholesky factor of a covariance, shrunk towards a multiple of I."""
    shrunk, variance = (1 - shrinkage) * covariance, np.trace(covariance) / len(covariance)
    shrunk.flat[:: len(shrunk) + 1] += shrinkage * (variance if variance > 1e-20 else 1)
    return linalg.cholesky(shrunk.T, lower=True, overwrite_a=True, check_finite=False)


def _discriminant_space(means: np.ndarray, covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return the affine map onto Fisher's directions, and random ones, white within classes."""
    factor, centre = _factor(covariance, shrinkage), means.mean(axis=0)
    whitened = linalg.solve_triangular(factor, (means - centre).T, lower=True, check_finite=False)
    directions = linalg.svd(whitened, full_matrices=False)[0]
    directions = directions[:, : min(len(means) - 1, _MAX_DIRECTIONS)]
    if (n_missing := _MIN_DIRECTIONS - directions.shape[1]) > 0:
        others = np.random.default_rng(0).normal(size=(len(factor), n_missing))
        directions = linalg.qr(np.hstack([directions, others]), mode="economic")[0]
    weights = linalg.solve_triangular(factor, directions, trans=1, lower=True, check_finite=False)
    return np.vstack([weights, -centre @ weights])


def _apply(affine: np.ndarray, X: np.ndarray) -> np.ndarray:
    return X @ affine[:-1] + affine[-1]


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]


def _on_sphere(X: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """Project and normalise: a texture's unseen parts keep its direction better than its length."""
    points = np.full((len(X), 1 + projection.shape[1]), _HEIGHT)
    points[:, 1:] = _apply(projection, X)
    return _unit(points)


def _spread_by_class(rows: np.ndarray, classes: np.ndarray, size: int) -> np.ndarray:
    """Return up to `size` of each class's rows, evenly spaced."""
    by_class = (rows[classes[rows] == label] for label in range(classes.max() + 1))
    return np.concatenate([own[np.unique(np.arange(size) * len(own) // size)] for own in by_class])


def fit_experts(
    X: np.ndarray,
    classes: np.ndarray,
    conditions: np.ndarray,
    cells: dict[str, Cells],
    shrinkage: float,
) -> list[Expert]:
    """Return an expert for each condition in `cells`."""
    borrowed = sum(share * cells[n].covariance() for n, share in _BORROWED.items() if n in cells)
    n_classes, experts = len(cells["same"].counts), []
    cell_size = max(_GALLERY_SIZE // n_classes, _MIN_CELL_SIZE)
    for name in cells:
        teachers = [name, *_ALSO_LEARNS_FROM.get(name, [])]
        taught = Cells.merge([cells[teacher] for teacher in teachers if teacher in cells])
        covariance = taught.covariance() + (0 if name == "same" else borrowed)
        projection = _discriminant_space(taught.means, covariance, shrinkage)
        rows = np.flatnonzero(conditions == name)
        rows = rows if name == "same" else _spread_by_class(rows, classes, cell_size)
        points = _on_sphere(X[rows], projection)
        # Without the random directions, a sample's part in those is equally far from all classes.
        experts.append(Expert(projection, _unit(points[:, :n_classes]), classes[rows]))
    return experts


def fit_gate(cells: dict[str, Cells], shrinkage: float) -> np.ndarray:
    """Return the affine map (p + 1, conditions) to their log-likelihoods, whatever the class.

    The column of "turned" is zero: that an image is turned shows only once its class is known.
    """
    gated = {name: part for name, part in cells.items() if name != "turned"}
    centres = {name: np.average(part.means, 0, part.counts) for name, part in gated.items()}
    shifts = np.vstack(
        [(p.means - centres[n]) * p.counts[:, None] ** 0.5 for n, p in gated.items()]
    )
    scatter = sum(part.scatter for part in gated.values()) + shifts.T @ shifts
    factor = _factor(scatter / sum(part.counts.sum() for part in gated.values()), shrinkage)
    means = np.array([centres.get(name, np.zeros(len(factor))) for name in cells])
    weights = linalg.cho_solve((factor, True), means.T, check_finite=False)
    return np.vstack([weights, -0.5 * np.einsum("kp,pk->k", means, weights)])


def _log_weights(X: np.ndarray, gate: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return the experts' log weights (conditions, n); that of the gate's favourite is 0."""
    scores = _apply(gate, X).T
    scores[names == "blurred"] += _BLURRED_PRIOR
    # A turned image is as likely as a sharp one.
    scores[names == "turned"] = scores[np.isin(names, _SHARP)].max(axis=0)
    scores -= scores.max(axis=0)
    scores[names == "mixed"] = _MIXED_WEIGHT
    return scores


def _class_distances(X: np.ndarray, expert: Expert, n_classes: int) -> np.ndarray:
    """Return the squared distances (classes, n) to each class's nearest sample, up to about 4."""
    points = _on_sphere(X, expert.projection)[:, : expert.gallery.shape[1]]
    cosines = np.full((n_classes, len(X)), -1.0)
    raise_to_class_maxima(expert.gallery @ points.T, expert.classes, cosines)
    return 2 - 2 * cosines + _DISTANCE_FLOOR


def likelihoods(
    X: np.ndarray,
    experts: list[Expert],
    gate: np.ndarray,
    names: np.ndarray,
    least_real_weights: np.ndarray,
) -> np.ndarray:
    """Return each class's likelihood (n, classes): the experts' weighted powers of its distance."""
    weights, n_classes = np.exp(_log_weights(X, gate, names)), len(least_real_weights)
    out = np.zeros((n_classes, len(X)))
    for start in range(0, len(X), _CHUNK):
        rows = slice(start, start + _CHUNK)
        for name, expert, weight in zip(names, experts, weights[:, rows], strict=True):
            weight = np.maximum(weight, least_real_weights[:, None]) if name == "same" else weight
            distances = _class_distances(X[rows], expert, n_classes)
            out[:, rows] += weight / math.prod([distances] * POWER)  # Faster than ``**``.
    return out.T


def fit_least_real_weights(
    X: np.ndarray, classes: np.ndarray, experts: list[Expert], names: np.ndarray
) -> np.ndarray:
    """Return for each class the least weight of the real images' expert, given the real samples.

    If class B is a blurred or magnified form of A, the gate sends B to an expert that takes it
    for a copy of A. B's real samples show this, and its real images must then overrule the gate.
    """
    rows = _spread_by_class(np.arange(len(X)), classes, _N_PROBES)
    truth, shares = classes[rows], np.zeros(classes.max() + 1)
    for name, expert in zip(names, experts, strict=True):
        if name in _MILD:
            guesses = _class_distances(X[rows], expert, len(shares)).argmin(axis=0)
            shares = np.maximum(shares, np.bincount(truth, guesses != truth) / np.bincount(truth))
    return np.exp(np.interp(shares, _MISTAKEN_SHARES, _LEAST_REAL_WEIGHTS))


def background_ratios(X: np.ndarray, means: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return how many times nearer each sample is to the background than to any mean, at least 1.

    Distances are squared. The experts cannot see this: in their few directions, pure noise looks
    like the finest texture that they know.
    """
    if not len(background):
        return np.ones(len(X))
    to_background, ratios = _nearest(X, background), np.ones(len(X))
    # A few of the means are enough to clear most samples.
    rows = to_background < _nearest(X, means[:: 1 + len(means) // 32])
    ratios[rows] = np.maximum(_nearest(X[rows], means) / to_background[rows], 1)
    return ratios


def _nearest(X: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return each sample's squared distance to the nearest of the points."""
    offsets = (np.einsum("ij,ij->i", points, points) - 2 * (X @ points.T)).min(axis=1)
    return np.maximum(np.einsum("ij,ij->i", X, X) + offsets, _DISTANCE_FLOOR)
