"""The recipe for any matrices."""

from __future__ import annotations

import numpy as np

from ..preprocessing import Regularizer, TangentSpace
from .landmark import LandmarkClassifier
from .matrix_pipeline import MatrixPipeline

#: This changes nothing on the sets of docs/accuracy.md, and gains 4 points if they are made nearly
#: singular. Ten times as much costs 2.
_SHRINKAGE = 0.03


def make_matrix_classifier() -> MatrixPipeline:
    """Make a pipeline that classifies any covariance matrices, with nothing to tune.

    It takes (n, m, m) or (n, F, m, m), real or Hermitian, and singular or nearly singular matrices
    too. Its `fit` takes `groups`. Its probabilities are calibrated, and `score_samples` tells
    familiarity. Of a large array, memmap or Dask array it fits 50,000 samples, and predicts in
    parts.

    Returns
    -------
    sklearn.pipeline.Pipeline
        The steps ``regularizer``, ``tangentspace`` and ``landmarkclassifier``. A search tunes T as
        ``landmarkclassifier__threshold`` and K as ``landmarkclassifier__n_components``.

    See Also
    --------
    LandmarkClassifier : The last step.
    MixtureClassifier : A density for each class.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import make_matrix_classifier
    >>> from riemann_sklearn.stats import Wishart
    >>> X = np.vstack([Wishart(c * np.eye(3), 30).rvs(40, c) for c in (1, 3, 9)])
    >>> y = np.repeat(["outer", "inner", "outer"], 40)
    >>> make_matrix_classifier().fit(X, y).predict([3 * np.eye(3), 8 * np.eye(3)])
    array(['inner', 'outer'], dtype='<U5')
    """
    return MatrixPipeline(
        [
            ("regularizer", Regularizer(_SHRINKAGE, target="average")),
            ("tangentspace", TangentSpace(tol=np.inf)),
            ("landmarkclassifier", LandmarkClassifier()),
        ]
    )
