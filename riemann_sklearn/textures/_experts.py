"""One expert for each condition in which images are taken, and a gate that weighs them.

An expert is a space of linear discriminants, with a gallery of labelled samples in it. A single
space for all conditions must ignore whatever any of them changes, which is much of what tells
textures apart. Each expert here ignores only what its own condition changes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._kernels.galleries import raise_to_class_maxima
from ..classification._limit import nearest_squares

_SHARP = ["same", "farther", "nearer"]
#: These two experts learn from other conditions' samples too.
_ALSO_LEARNS_FROM = {
    "mixed": [*_SHARP, "soft", "noisy", "compressed", "turned"],
    "turned": _SHARP,
}
#: The expert for changes that no copy shows, such as another specimen. It learns from all samples.
#: Its features are signed square roots and its shrinkage is strong, so no few features decide.
GENERALIST, _GENERALIST_SHRINKAGE = "any", 0.3
#: These two experts have no weight from the gate, whose favourite has 1, but always this much.
FIXED_WEIGHTS = {"mixed": math.exp(-2), GENERALIST: 1.0}

#: Two classes are lookalikes if the expert of one of these conditions takes more than
#: `_LOOKALIKE_SHARE` of one's real images for the other.
_MILD_CHANGES, _LOOKALIKE_SHARE = ["farther", "nearer", "soft", "noisy", "compressed"], 0.4
#: So many real images of each class are enough to find that out.
_N_PROBES = 32

#: Few classes have few discriminants, so random directions make up this number. They tell no
#: classes apart, but show when a sample is like none.
_MIN_DIRECTIONS = 24
_MAX_DIRECTIONS = 96
#: A constant coordinate, in standard deviations, which keeps angles meaningful near the origin.
_HEIGHT = 3.0
#: A gallery holds about so many samples. More would slow prediction, and add little.
_GALLERY_SIZE, _MIN_SAMPLES_A_CLASS = 600, 6
#: A class's likelihood falls with this power of the squared distance to it.
POWER = 6
#: So many samples are compared with a gallery at once.
_CHUNK = 128
#: Added to squared distances, so that a training sample's own does not count as certainty.
_DISTANCE_FLOOR = 1e-3


class Moments(NamedTuple):
    """Samples, summed up by class."""

    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray  #: The sum of the outer products of the samples less their class's mean.

    @classmethod
    def of(cls, X: np.ndarray, classes: np.ndarray) -> Moments:
        """Sum up samples, among which every class occurs."""
        counts = np.bincount(classes)
        residuals = X[np.argsort(classes, kind="stable")]
        parts = np.split(residuals, np.cumsum(counts)[:-1])
        means = np.array([part.mean(axis=0) for part in parts])
        for part, mean in zip(parts, means, strict=True):
            part -= mean
        return cls(counts, means.astype(float), (residuals.T @ residuals).astype(float, copy=False))

    @classmethod
    def merge(cls, parts: list[Moments]) -> Moments:
        """Sum up the samples of several parts together, without another pass over them."""
        counts = np.sum([part.counts for part in parts], axis=0)
        means = sum(part.means * part.counts[:, None] for part in parts) / counts[:, None]
        return cls(counts, means, _scatter_around([means] * len(parts), parts))


def _scatter_around(centres: list[np.ndarray], parts: list[Moments]) -> np.ndarray:
    """Return the parts' total scatter, each around its own centre instead of its class means."""
    pairs = zip(centres, parts, strict=True)
    shifts = np.vstack([(part.means - at) * np.sqrt(part.counts)[:, None] for at, part in pairs])
    return sum((part.scatter for part in parts), shifts.T @ shifts)


class Expert(NamedTuple):
    """A condition's affine map (p + 1, d), and unit vectors in its space with their classes."""

    condition: str
    projection: np.ndarray
    gallery: np.ndarray
    classes: np.ndarray

    def distances(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        """Return the squared distances (classes, n) to each class's nearest sample, 0 to 4."""
        features = _signed_roots(X) if self.condition == GENERALIST else X
        points = _on_sphere(features, self.projection)[:, : self.gallery.shape[1]]
        cosines = np.full((n_classes, len(X)), -1.0)
        raise_to_class_maxima(self.gallery @ points.T, self.classes, cosines)
        return 2 - 2 * cosines + _DISTANCE_FLOOR

    def likelihoods(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        """Return each class's likelihood (classes, n)."""
        return np.reciprocal(math.prod([self.distances(X, n_classes)] * POWER))  # ``**`` is slow.


def _signed_roots(X: np.ndarray) -> np.ndarray:
    """Return them in single precision, which is ample under strong shrinkage."""
    values = X.astype(np.float32)
    roots = np.abs(values)
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)


def _shrunk_factor(scatter: np.ndarray, count: int, shrinkage: float) -> np.ndarray:
    """Return the Cholesky factor of the covariance, shrunk towards a multiple of I."""
    shrunk, variance = scatter * ((1 - shrinkage) / count), np.trace(scatter) / count / len(scatter)
    shrunk.flat[:: len(shrunk) + 1] += shrinkage * (variance if variance > 1e-20 else 1)
    return linalg.cholesky(shrunk.T, lower=True, overwrite_a=True, check_finite=False)


def _discriminant_space(moments: Moments, shrinkage: float) -> np.ndarray:
    """Return the affine map onto Fisher's directions and then random ones, white within classes."""
    counts, means, scatter = moments
    factor, centre = _shrunk_factor(scatter, counts.sum(), shrinkage), means.mean(axis=0)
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
    moments: dict[str, Moments],
    shrinkage: float,
) -> list[Expert]:
    """Return an expert for each condition in `moments`, and then the generalist."""
    n_classes, experts = classes.max() + 1, []
    size = max(_GALLERY_SIZE // n_classes, _MIN_SAMPLES_A_CLASS)

    def add(name: str, projection: np.ndarray, features: np.ndarray, rows: np.ndarray) -> None:
        # The gallery leaves out the random directions. So a new sample's part in those takes it
        # equally far from all classes.
        gallery = _unit(_on_sphere(features[rows], projection)[:, :n_classes])
        experts.append(Expert(name, projection, gallery, classes[rows]))

    for name in moments:
        teachers = [name, *_ALSO_LEARNS_FROM.get(name, [])]
        taught = Moments.merge([moments[teacher] for teacher in teachers if teacher in moments])
        rows = np.flatnonzero(conditions == name)
        rows = rows if name == "same" else _spread_by_class(rows, classes, size)
        add(name, _discriminant_space(taught, shrinkage), X, rows)
    roots = _signed_roots(X)
    projection = _discriminant_space(Moments.of(roots, classes), _GENERALIST_SHRINKAGE)
    add(GENERALIST, projection, roots, _spread_by_class(np.arange(len(X)), classes, size))
    return experts


def fit_gate(moments: dict[str, Moments], shrinkage: float) -> np.ndarray:
    """Return the affine map (p + 1, experts) to the conditions' log-likelihoods.

    This is linear discriminant analysis of the conditions, whatever the class. The columns of the
    generalist and of "turned" are zero: that an image is turned shows only once its class is known.
    """
    gated = {name: part for name, part in moments.items() if name != "turned"}
    centres = {name: np.average(part.means, 0, part.counts) for name, part in gated.items()}
    scatter = _scatter_around(list(centres.values()), list(gated.values()))
    factor = _shrunk_factor(scatter, sum(part.counts.sum() for part in gated.values()), shrinkage)
    means = np.array([centres.get(name, np.zeros(len(factor))) for name in [*moments, GENERALIST]])
    weights = linalg.cho_solve((factor, True), means.T, check_finite=False)
    return np.vstack([weights, -0.5 * np.einsum("kp,pk->k", means, weights)])


def find_lookalikes(real: np.ndarray, classes: np.ndarray, experts: list[Expert]) -> np.ndarray:
    """Tell which classes (classes, classes) are altered forms of each other, or the same.

    If class B is a magnified form of A, the expert for magnified images takes B's real images for
    A. Copies then say nothing about which of the two an image shows.
    """
    n_classes = classes.max() + 1
    rows = _spread_by_class(np.arange(len(real)), classes, _N_PROBES)
    truth, lookalikes = classes[rows], np.eye(n_classes, dtype=bool)
    for expert in experts:
        if expert.condition in _MILD_CHANGES:
            confusions = np.zeros((n_classes, n_classes))
            np.add.at(confusions, (truth, expert.distances(real[rows], n_classes).argmin(0)), 1)
            lookalikes |= confusions > _LOOKALIKE_SHARE * confusions.sum(axis=1, keepdims=True)
    return lookalikes | lookalikes.T


def _weights(X: np.ndarray, gate: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return the gate's weights (experts, n); that of its favourite is 1."""
    scores = _apply(gate, X).T
    # Where the gate has nothing to say, an expert is as likely as the best one for sharp images.
    scores[np.isin(names, ["turned", GENERALIST])] = scores[np.isin(names, _SHARP)].max(axis=0)
    scores -= scores.max(axis=0)
    return np.exp(scores) * ~np.isin(names, list(FIXED_WEIGHTS))[:, None]


def likelihoods(
    X: np.ndarray,
    experts: list[Expert],
    gate: np.ndarray,
    least_weights: np.ndarray,
    lookalikes: np.ndarray,
) -> np.ndarray:
    """Return the classes' likelihoods (classes, n): the experts' weighted sum.

    Among the likeliest class and its lookalikes, the expert for real images sets the order.
    """
    names, n_classes = [expert.condition for expert in experts], len(lookalikes)
    weights, out = _weights(X, gate, np.array(names)), np.empty((n_classes, len(X)))
    for start in range(0, len(X), _CHUNK):
        rows = slice(start, start + _CHUNK)
        opinions = np.array([expert.likelihoods(X[rows], n_classes) for expert in experts])
        total = (opinions * np.maximum(weights[:, None, rows], least_weights[..., None])).sum(0)
        is_rival = lookalikes[:, total.argmax(axis=0)]
        real = opinions[names.index("same")] * is_rival
        out[:, rows] = np.where(is_rival, real / real.max(axis=0) * total.max(axis=0), total)
    return out


def background_ratios(X: np.ndarray, means: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return each sample's squared distance to the nearest mean, over that to the background.

    Ratios below 1 are raised to it. The experts cannot see a larger one: in their few directions,
    pure noise looks like the finest texture that they know.
    """
    ratios = np.ones(len(X))
    if len(background):
        to_background = nearest_squares(X, background).clip(_DISTANCE_FLOOR)
        # A few of the means are enough to clear most samples.
        if (rows := to_background < nearest_squares(X, means[:: 1 + len(means) // 32])).any():
            ratios[rows] = (nearest_squares(X[rows], means) / to_background[rows]).clip(1)
    return ratios
