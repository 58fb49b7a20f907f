"""Models of whole images, which are judged by their patches."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from sklearn.metrics import confusion_matrix
from sklearn.utils import Bunch

from .._base.folds import make_folds
from .._checks.images import as_images
from ..classification._calibration import fit_temperature
from ..classification._limit import fit_limit
from ._patches import MAX_PATCHES, cut_patches, spread_corners
from .pipeline import TexturePipeline, log_scores, tempered

#: The share of held-out images that are called unknown.
_FALSE_ALARM_RATE = 0.02
#: The limit for images lies within this much of the patches' familiarity of 0, which the copies
#: have set. A tighter one would make a known texture unknown under another camera.
_MAX_OFFSET = 0.35


def fit_textures(model: TexturePipeline, textures: Bunch) -> Bunch:
    """Fit a texture classifier to sampled images, and report how it does on held-out specimens.

    This is the work of ``riemann-sklearn fit``. Held-out images are judged as new ones are by
    :func:`classify_image`. That gives the report, the temperature of an image's probabilities, and
    the limit for unknown images.

    Parameters
    ----------
    model : TexturePipeline
        What :func:`make_texture_classifier` returned, with any classifier as its last step. It is
        fitted in place, and keeps what :func:`classify_image` needs in ``file_settings_``.
    textures : sklearn.utils.Bunch
        What :func:`riemann_sklearn.datasets.sample_textures` returned.

    Returns
    -------
    sklearn.utils.Bunch
        The held-out results, as shares from 0 to 1. Classes are in the order of ``target_names``.

        accuracy, patch_accuracy : float
            Of whole images, and of single patches.
        confidence : float
            The mean probability of those images' labels.
        n_tested : int
            How many images, or halves of a class's only image, were held out.
        fold_accuracies : array (folds,)
            The accuracy in each turn, which shows how much it depends on the specimens.
        recall : array (classes,)
            Of each class's images, or NaN if none could be held out.
        confusions : array (classes, classes)
            The share of a row's images that were taken for each column's class.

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
    folds = make_folds(textures.target, textures.groups)
    by_patch = model.held_out_proba_
    if model.gallery_ is None:
        raise ValueError("The last step must classify vectors. Put a TangentSpace before it.")
    rows = np.flatnonzero(textures.is_tested & (folds >= 0))
    if not len(rows):
        raise ValueError("No class has two images or patches, one to learn from and one to test.")

    # The halves of a class's only image are held out apart, so each counts as an image.
    keys = textures.source * (textures.groups.max() + 1) + textures.groups
    _, firsts, images = np.unique(keys[rows], return_index=True, return_inverse=True)
    firsts = rows[firsts]
    means = np.array([by_patch[rows[images == k]].mean(axis=0) for k in range(len(firsts))])
    truth, found = textures.target[firsts], means.argmax(axis=1)
    is_right = found == truth
    temperature = fit_temperature(log_scores(means).T, truth, np.ones(len(truth)))
    if is_right.all():  # Without an error, nothing says that the model is too sure.
        temperature = min(temperature, 1.0)
    medians = ndimage.median(model.held_out_familiarity_[rows], images, range(len(firsts)))
    offset = -np.log(fit_limit(np.exp(-np.asarray(medians)), _FALSE_ALARM_RATE))
    model.file_settings_ = {
        "patch_size": textures.patch_size,
        "n_channels": textures.images[0].shape[2],
        "max_patches": textures.max_patches,
        "max_per_side": MAX_PATCHES,
        "temperature": temperature,
        "familiarity_offset": float(np.clip(offset, -_MAX_OFFSET, _MAX_OFFSET)),
        "unknown_below": 0.0,
    }

    confusions = confusion_matrix(truth, found, labels=range(means.shape[1]), normalize="true")
    return Bunch(
        accuracy=float(is_right.mean()),
        patch_accuracy=float(np.mean(by_patch[rows].argmax(axis=1) == textures.target[rows])),
        confidence=float(tempered(means, temperature).max(axis=1).mean()),
        n_tested=len(truth),
        fold_accuracies=ndimage.mean(is_right, folds[firsts], np.unique(folds[firsts])),
        recall=np.where(confusions.any(axis=1), confusions.diagonal(), np.nan),
        confusions=confusions,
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
            Its mean probability over the patches, calibrated on held-out images.
        unknown : bool
            Whether the familiarity is negative.
        familiarity : float
            The median of the patches' ``score_samples``, measured from the limit for whole images.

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
    settings, pixels = model.file_settings_, as_images([image])[0]
    size = settings["patch_size"]
    corners = spread_corners(pixels.shape, size, settings["max_patches"], settings["max_per_side"])
    by_patch, familiarities = model.judge(cut_patches(pixels, size, corners))
    probabilities = tempered(by_patch.mean(axis=0), settings["temperature"])
    familiarity = float(np.median(familiarities)) - settings["familiarity_offset"]
    return Bunch(
        label=str(model.classes_[probabilities.argmax()]),
        probability=float(probabilities.max()),
        unknown=familiarity < settings["unknown_below"],
        familiarity=familiarity,
    )
