"""The path of one tile: pixels, cells, features, probabilities, and pixels again."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._rasters.tiles import Tile
from ..classification.familiarity import trust
from . import _borders, _windows
from ._cells import encode, scatter, to_pixels
from ._describing import describe_cells, reach
from ._familiarity import familiarity
from .features import SceneFeatures

if TYPE_CHECKING:
    from .classifier import SceneClassifier

#: The cells that the classifier gets at once, which bounds the memory that it takes.
_BATCH = 2**14


def takes_matrices(classifier: Any) -> bool:
    """Tell by the tags of a classifier, or of its first step, whether it takes matrices."""
    if isinstance(classifier, Pipeline):
        return takes_matrices(classifier[0])
    if hasattr(classifier, "estimator"):
        return takes_matrices(classifier.estimator)
    has_tags = hasattr(classifier, "__sklearn_tags__")
    return has_tags and not get_tags(classifier).input_tags.two_d_array


def classifier_input(features: SceneFeatures, classifier: Any, X: np.ndarray) -> np.ndarray:
    """Return the features (n, D), or the windows' matrices if the classifier takes those."""
    if not takes_matrices(classifier):
        return X
    if features.description_ != "matrices" or not features.tangent_spaces_:
        raise ValueError("For an image, classifier must take vectors, as scikit-learn's do.")
    (space,), scales = features.tangent_spaces_, features.scales_
    size = len(space.get_feature_names_out())
    matrices = space.inverse_transform(X[:, : len(features.windows_) * size].reshape(-1, size))
    matrices = matrices * (scales[..., :, None] * scales[..., None, :])
    return matrices.reshape(len(X), -1, *matrices.shape[-2:])


def classify(model: SceneClassifier, X: np.ndarray) -> np.ndarray:
    """Return the probabilities (K, n) that the model's classifier gives to features (n, D)."""
    classifier, X = model.classifier_, X.clip(*model.bounds_)
    X *= model.factors_
    X = classifier_input(model.features_, classifier, X)
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(X).T
    return classifier.predict(X) == classifier.classes_[:, None]


def _smoothing_levels(model: SceneClassifier) -> int:
    return model.smoothing_ and _windows.level_of(model.smoothing_, model.features_.cell_size_) + 1


def _smoothing_reach(model: SceneClassifier) -> int:
    return (2 ** _smoothing_levels(model) + _borders.REACH) * model.features_.cell_size_


def halo(model: SceneClassifier) -> int:
    """Return how many pixels away a pixel can still touch the result."""
    return reach(model.features_) + _smoothing_reach(model)


def _classify_cells(
    model: SceneClassifier, blocks: list[np.ndarray], valid: np.ndarray
) -> np.ndarray:
    """Return the probabilities (K, h, w) of the cells, before smoothing."""
    out = np.zeros((len(model.classes_), *valid.shape), np.float32)
    length = _BATCH // valid.shape[1] + 1
    for top in range(0, len(valid), length):
        rows = slice(top, top + length)
        present = valid[rows] > 0
        if present.any():
            planes = np.concatenate([block[:, rows] for block in blocks])
            features = planes.reshape(len(planes), -1) if present.all() else planes[:, present]
            scatter(classify(model, features.T), present, out[:, rows])
    return out


def map_tile(
    model: SceneClassifier, table: np.ndarray | None, tile: Tile, pixels: np.ndarray
) -> np.ndarray:
    """Return the labels (rows, cols) of the tile's core or, with no table, its probabilities.

    `table` holds the value for no data, and then the label of each class.
    """
    features, side = model.features_, model.features_.cell_size_
    cells = encode(features, pixels, tile.corner)
    # Features need the whole window. All later steps need only this much around the core.
    near = Tile.around(tile.inner, _smoothing_reach(model), pixels.shape)
    rows, columns = (slice(part.start // side, -(-part.stop // side)) for part in near.window)
    blocks, local = describe_cells(features, cells, (rows, columns))
    valid, guide = cells.valid[rows, columns], local[:-1]
    found = _classify_cells(model, blocks, valid)
    del blocks
    found = _windows.smooth(found, valid, guide, model.tolerances_, _smoothing_levels(model))
    found *= model.class_weights_.astype(np.float32)[:, None, None]
    found **= 1 / model.temperature_
    found /= found.sum(axis=0).clip(1e-30)

    def finish(probabilities: np.ndarray) -> np.ndarray:
        if table is None:
            return np.moveaxis(probabilities, 0, -1)
        return table[1:].take(_borders.likeliest(probabilities))

    out, costs = to_pixels(finish(found), side), None
    if cells.means is not None:
        means = cells.means[:, rows, columns]
        for level in range(2):
            means = _windows.average(means, valid, level, guide, features.noise_)
        costs = partial(_borders.wishart_costs, pixels[near.window], features.scales_, means)
    if side > 1:
        for y, x, mixed in _borders.border_probabilities(found, valid, side, costs):
            out[y, x] = finish(mixed)
    if table is None:  # Equal shares have the rest, so that no label changes.
        trusted = trust(familiarity(model, local)).clip(model.least_trust_)
        trusted = to_pixels(trusted, side)[..., None]
        out = trusted * out + (1 - trusted) / len(model.classes_)
    out = out[near.inner].copy()
    out[~cells.valid_pixels[tile.inner]] = np.nan if table is None else table[0]
    return out


def score_tile(model: SceneClassifier, tile: Tile, pixels: np.ndarray) -> np.ndarray:
    """Return the familiarity (rows, cols) of the tile's core."""
    cells = encode(model.features_, pixels, tile.corner)
    local = _windows.local_features(cells, np.s_[:, :], model.features_.noise_)
    found = to_pixels(familiarity(model, local), model.features_.cell_size_)[tile.inner]
    return np.where(cells.valid_pixels[tile.inner], found, np.float32("nan"))
