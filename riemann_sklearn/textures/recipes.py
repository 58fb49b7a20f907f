"""Ready-made pipelines."""

from __future__ import annotations

from ..preprocessing.tangent_space import TangentSpace
from .classifier import ConditionClassifier
from .pipeline import TexturePipeline
from .subbands import SubbandCovariances


def make_texture_classifier(
    n_jobs: int | None = None, *, rotation_invariant: bool = False
) -> TexturePipeline:
    """Build the most accurate texture classifier that we know of without a neural network.

    It takes grey or colour images of any sizes from 8 x 8 up, at least one per class. Below
    64 x 64, training and new images should have one size.
    Brightness, contrast and smooth changes of lighting do not affect it. It also trains on altered
    copies of the images, so it copes with other distances, slants, blur, noise and compression,
    unless those are what tells the classes apart. Its probabilities are calibrated, and its
    ``score_samples`` is low for a texture of an unknown class.

    Parameters
    ----------
    n_jobs : int, optional
        Number of threads for the features.
    rotation_invariant : bool, default=False
        Whether new images may lie at any angle. By default, most copies keep their direction,
        so a turned image is recognised a little less surely, and a blurred one more so.

    Returns
    -------
    sklearn.pipeline.Pipeline
        An unfitted pipeline, to inspect and tune like any other. Its steps are
        "subbandcovariances", "tangentspace" and "conditionclassifier".

    See Also
    --------
    riemann_sklearn.textures.pipeline.TexturePipeline : How the copies are made.
    riemann_sklearn.textures.classifier.ConditionClassifier : The last step.
    SubbandCovariances : The first step.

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
    subbands = SubbandCovariances("dtcwt", 3, "material", normalize=True, n_jobs=n_jobs)
    return TexturePipeline(
        [
            ("subbandcovariances", subbands),
            ("tangentspace", TangentSpace(n_jobs=n_jobs)),
            ("conditionclassifier", ConditionClassifier()),
        ],
        rotation_invariant=rotation_invariant,
    )
