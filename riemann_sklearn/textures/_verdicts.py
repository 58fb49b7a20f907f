"""Models of whole images, which are judged by their patches."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from sklearn.metrics import confusion_matrix
from sklearn.utils import Bunch

from .._checks.images import as_images
from ..classification.familiarity import UnfamiliarWarning
from ._patches import cut_patches, patch_corners
from .pipeline import TexturePipeline

#: An image is unknown if it is less familiar than all but this share of the held-out images.
_FALSE_ALARMS = 0.02
#: This familiarity is enough, however high those score. About three in four altered copies have it.
_ALWAYS_KNOWN = 0.35


def fit_textures(model: TexturePipeline, textures: Bunch) -> Bunch:
    """Fit a texture classifier to sampled images, and report how it does on held-out specimens.

    This is the work of ``riemann-sklearn fit``. The folds that give the report also set the model's
    probabilities and the limit for unknown images.

    Parameters
    ----------
    model : TexturePipeline
        What :func:`make_texture_classifier` returned. It is fitted in place, and keeps the patches'
        size and channels in ``file_settings_`` for :func:`classify_image`.
    textures : sklearn.utils.Bunch
        What :func:`riemann_sklearn.datasets.sample_textures` returned.

    Returns
    -------
    sklearn.utils.Bunch
        The held-out results, as shares from 0 to 1. Classes are in the order of ``target_names``.

        accuracy, patch_accuracy : float
            Of whole images, and of single patches.
        recall : array (classes,)
            Of each class's images, or NaN if none could be held out.
        confusions : array (classes, classes)
            The share of a row's patches that were taken for each column's class.

    See Also
    --------
    classify_image : Apply the model to a new image.

    References
    ----------
    .. [1] B. Caputo, E. Hayman and P. Mallikarjuna, "Class-specific material categorisation",
       ICCV, 2005.

    Examples
    --------
    >>> import riemann_sklearn as rs
    >>> rs.fit_textures(rs.make_texture_classifier(), rs.datasets.sample_textures()).recall
    array([1., 1., 1.])
    """
    if not hasattr(textures, "groups"):
        raise ValueError("textures must be what datasets.sample_textures(folder) returns.")
    model.fit(textures.images, textures.target_names[textures.target], groups=textures.groups)
    if not (is_tested := np.isfinite(model.held_out_proba_[:, 0])).any():
        raise ValueError("No class has two images or patches, one to learn from and one to test.")
    probabilities, truth = model.held_out_proba_[is_tested], textures.target[is_tested]
    # The halves of a class's only image were tested apart, so each counts as an image.
    keys = np.column_stack([textures.source, textures.groups])[is_tested]
    _, firsts, images = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    images = images.ravel()  # NumPy 2.0 gives a column.
    votes = np.zeros((len(firsts), n_classes := len(model.classes_)))
    np.add.at(votes, images, probabilities)
    scores = ndimage.median(model.held_out_familiarity_[is_tested], images, range(len(firsts)))
    model.file_settings_ = {
        "patch_size": textures.patch_size,
        "n_channels": textures.images[0].shape[2],
        "unknown_below": float(np.quantile(scores, _FALSE_ALARMS).clip(0, _ALWAYS_KNOWN)),
    }
    is_right = votes.argmax(axis=1) == truth[firsts]
    n_right, n_tested = (np.bincount(truth[firsts], w, n_classes) for w in (is_right, None))
    guesses = probabilities.argmax(axis=1)
    return Bunch(
        accuracy=float(is_right.mean()),
        patch_accuracy=float(np.mean(guesses == truth)),
        recall=n_right / np.where(n_tested, n_tested, np.nan),
        confusions=confusion_matrix(truth, guesses, labels=range(n_classes), normalize="true"),
    )


def classify_image(model: TexturePipeline, image: ArrayLike) -> Bunch:
    """Name the texture of one image, from up to 64 patches like those that the model learnt from.

    This is the work of ``riemann-sklearn predict``.

    Parameters
    ----------
    model : TexturePipeline
        A model that :func:`fit_textures` or ``riemann-sklearn fit`` has fitted.
    image : array-like of shape (h, w) or (h, w, channels)
        An image of any size, as :func:`riemann_sklearn.datasets.read_image` gives it.

    Returns
    -------
    sklearn.utils.Bunch
        The verdict.

        label : str
            The likeliest known class.
        probability : float
            Its mean probability over the patches.
        unknown : bool
            Whether the familiarity is negative, or below both 0.35 and that of 98% of the held-out
            images.
        familiarity : float
            The median of the patches' ``score_samples``.

    See Also
    --------
    fit_textures : Fit such a model.

    References
    ----------
    .. [1] J. Kittler, M. Hatef, R. Duin and J. Matas, "On combining classifiers", IEEE
       Transactions on Pattern Analysis and Machine Intelligence 20(3), 1998.

    Examples
    --------
    >>> from skimage import data
    >>> import riemann_sklearn as rs
    >>> model = rs.make_texture_classifier()
    >>> report = rs.fit_textures(model, rs.datasets.sample_textures())
    >>> rs.classify_image(model, data.grass() / 255).label
    'grass'
    >>> rs.classify_image(model, data.page() / 255).unknown
    True
    """
    if not hasattr(model, "file_settings_"):
        raise ValueError("The model has no patch size. Fit it with fit_textures, or call predict.")
    (pixels,), size = as_images([image]), model.file_settings_["patch_size"]
    vectors = model[:-1].transform(cut_patches(pixels, size, patch_corners(pixels.shape, size)))
    with warnings.catch_warnings(action="ignore", category=UnfamiliarWarning):
        probabilities = model[-1].predict_proba(vectors).mean(axis=0)
    familiarity = float(np.median(model[-1].score_samples(vectors)))
    return Bunch(
        label=str(model.classes_[probabilities.argmax()]),
        probability=float(probabilities.max()),
        unknown=familiarity < model.file_settings_["unknown_below"],
        familiarity=familiarity,
    )
