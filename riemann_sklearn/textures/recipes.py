"""Ready-made pipelines."""

from __future__ import annotations

import os

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ..classification.landmark import LandmarkClassifier
from ..preprocessing.tangent_space import TangentSpace
from .networks import NetworkCovariances
from .pipeline import TexturePipeline
from .subbands import SubbandCovariances


def make_texture_classifier(
    n_jobs: int | None = None,
    *,
    rotation_invariant: bool = False,
    network: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    verbose: bool = False,
) -> TexturePipeline:
    """Build our most accurate texture classifier, on wavelets or on a pretrained network.

    It takes grey or colour images of any sizes from 8 x 8 up, at least one per class. Below
    64 x 64, training and new images should have one size.
    Brightness, contrast and smooth changes of lighting do not affect it. It also trains on altered
    copies of the images, so it copes with other distances, slants, blur, noise and compression,
    unless those are what tells the classes apart. Its probabilities are calibrated, and its
    ``score_samples`` is negative for an unfamiliar texture. Pass each image's specimen to ``fit``
    as `groups`, so that both hold for new specimens.

    A network is far slower, and far better at materials whose specimens differ. It makes no copies.

    Parameters
    ----------
    n_jobs : int, optional
        Number of threads for the features.
    rotation_invariant : bool, default=False
        Whether new images may lie at any angle. By default, most copies keep their direction,
        so a turned image is recognised a little less surely, and a blurred one more so.
    network : str or path, optional
        A pretrained network to use instead of wavelets, such as "facebook/dinov2-small"; see
        :class:`NetworkCovariances`.
    device : str, default="cpu"
        Where torch runs the network.
    verbose : bool, default=False
        Whether to show a progress bar for the features.

    Returns
    -------
    TexturePipeline
        An unfitted pipeline, to inspect and tune like any other. Its steps are
        "subbandcovariances", "tangentspace", "functiontransformer" and "landmarkclassifier". With a
        network, they are "networkcovariances", "tangentspace" and a linear "landmarkclassifier".

    See Also
    --------
    TexturePipeline : How the copies are made.
    LandmarkClassifier : The last step.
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
    if network is None:
        steps = [
            SubbandCovariances(
                "dtcwt", 3, "material", normalize=True, n_jobs=n_jobs, verbose=verbose
            ),
            TangentSpace(n_jobs=n_jobs),
            # A few coordinates, mostly of colour, differ widely between specimens. Bounding
            # them gains 4 points on materials in colour.
            FunctionTransformer(
                np.tanh, kw_args={"dtype": "float32"}, feature_names_out="one-to-one"
            ),
            # Copies are harder than images, and must not lose weight as if they were mislabelled.
            # One penalty does as well as several, in less time. The pipeline measures familiarity.
            LandmarkClassifier(
                threshold=np.inf,
                gamma=0.5,
                alpha=0.3,
                whitening=1,
                class_weight="balanced",
                check_familiarity=False,
            ),
        ]
        return TexturePipeline(make_pipeline(*steps).steps, rotation_invariant=rotation_invariant)
    if rotation_invariant:
        raise ValueError(
            "Rotation invariance comes from turned copies, which are not made for a network. "
            "Leave it out, and train on images at several angles."
        )
    steps = [
        NetworkCovariances(network, device=device, verbose=verbose),
        TangentSpace(n_jobs=n_jobs, metric="logeuclid"),
        LandmarkClassifier(0, threshold=np.inf, class_weight="balanced", check_familiarity=False),
    ]
    return TexturePipeline(make_pipeline(*steps).steps, n_rounds=0)
