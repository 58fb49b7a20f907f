"""Ready-made pipelines."""

from __future__ import annotations

from sklearn.pipeline import Pipeline, make_pipeline

from ..preprocessing.tangent_space import TangentSpace
from .subbands import SubbandCovariances


def make_texture_classifier(n_jobs: int | None = None) -> Pipeline:
    """Build the most accurate texture classifier that we know of without a neural network.

    It takes grey or colour images of any sizes from 8 x 8 up, and at least two per class
    (cut a lone image into patches).
    Brightness, contrast and smooth changes of lighting do not affect it. Covariances of DT-CWT
    energies and derivatives are read in the tangent space, projected by linear discriminant
    analysis, and matched to training images by direction. Its probabilities are the votes of
    three neighbours: they are coarse, and do not flag an image of an unknown class.

    Parameters
    ----------
    n_jobs : int, optional
        Number of threads for the features.

    Returns
    -------
    sklearn.pipeline.Pipeline
        An unfitted pipeline, to inspect and tune like any other.

    Examples
    --------
    >>> from riemann_sklearn import make_texture_classifier
    >>> from riemann_sklearn.datasets import disjoint_splits, load_textures
    >>> textures = load_textures()
    >>> train, test = disjoint_splits(textures)[0]
    >>> model = make_texture_classifier().fit(textures.images[train], textures.target[train])
    >>> model.score(textures.images[test], textures.target[test])
    1.0
    """
    # Imported here, because they would double the time that importing this package takes.
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import Normalizer, PolynomialFeatures

    return make_pipeline(
        SubbandCovariances("dtcwt", 3, "structure", normalize=True, n_jobs=n_jobs),
        TangentSpace(n_jobs=n_jobs),
        LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1),
        # An unseen part of a texture keeps its class's direction better than its distance. The
        # constant feature keeps directions meaningful near the origin, and with two classes.
        PolynomialFeatures(degree=1),
        Normalizer(),
        KNeighborsClassifier(3, weights="distance"),
    )
