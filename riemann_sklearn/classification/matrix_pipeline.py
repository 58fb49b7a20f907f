"""The matrix recipe's pipeline, whose memory does not grow with the number of samples."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from .._checks.errors import SampleError, sample_at
from .._checks.groups import encode_groups
from .._checks.parameters import check_weights
from ._labels import encode_labels, thinned
from .landmark import LandmarkClassifier
from .pipeline import GroupedPipeline

#: The numbers in one part of the input: 32 MB in double precision.
_PART_SIZE = 2**22


@contextlib.contextmanager
def _numbered(rows: range | np.ndarray) -> Iterator[None]:
    """Let an error about one of these rows name its place in the whole set."""
    try:
        yield
    except SampleError as error:
        raise SampleError(sample_at(rows[error.index]), error.problem) from None


def _in_parts(name: str) -> Any:
    def method(self: Pipeline, X: Any, **params: Any) -> np.ndarray:
        answer = getattr(super(MatrixPipeline, self), name)
        shape = getattr(X, "shape", (0,))
        if params or math.prod(shape) <= _PART_SIZE:
            return answer(X, **params)
        length, parts = max(_PART_SIZE // math.prod(shape[1:]), 1), []
        for start in range(0, len(X), length):
            with _numbered(range(start, len(X))):
                parts.append(answer(X[start : start + length]))
        return np.concatenate(parts)

    method.__name__, method.__doc__ = name, f"Do as the last step's `{name}`, part by part."
    return available_if(lambda self: hasattr(self.steps[-1][1], name))(method)


class MatrixPipeline(GroupedPipeline):
    """Transforms only the samples that its last step fits, and predicts in parts."""

    predict = _in_parts("predict")
    predict_proba = _in_parts("predict_proba")
    predict_log_proba = _in_parts("predict_log_proba")
    decision_function = _in_parts("decision_function")
    score_samples = _in_parts("score_samples")

    def fit(self, X: Any, y: Any = None, groups: ArrayLike | None = None, **params: Any) -> Self:
        """Do as `GroupedPipeline.fit`."""
        name, last = self.steps[-1]
        n = getattr(X, "shape", (0,))[0]
        is_large = isinstance(last, LandmarkClassifier) and n > (last.max_samples or math.inf)
        if not is_large or params.keys() - {"sample_weight", f"{name}__sample_weight"}:
            return super().fit(X, y, groups, **params)

        weights = check_weights(next(iter(params.values()), None), n)
        classes, labels = encode_labels(y, weights)
        rows = np.flatnonzero(weights)
        rows = rows[thinned(labels[rows], last.max_samples)]
        totals, labels = np.bincount(labels, weights), labels[rows]
        weights = weights[rows] * (totals / np.bincount(labels, weights[rows]))[labels]
        front = self[:-1]
        with _numbered(rows):
            vectors = front.fit_transform(X[rows], classes[labels])
        self.steps[:-1] = front.steps
        last.fit(vectors, classes[labels], encode_groups(groups, n)[1][rows], weights)
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Return the accuracy of `predict`."""
        return float(accuracy_score(y, self.predict(X, **params), sample_weight=sample_weight))
