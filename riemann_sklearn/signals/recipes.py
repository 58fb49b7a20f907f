"""Ready-made pipelines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline, make_pipeline

from .._checks.parameters import check_choice, check_number
from ..classification.pipeline import GroupedPipeline
from ..classification.ridge import CalibratedRidgeClassifier
from ..preprocessing import Regularizer, TangentSpace
from ._estimation import RECIPE_SHRINKAGE
from .covariances import SignalCovariances
from .erp.classifier import ERPClassifier
from .erp.decimation import Decimator
from .ssvep.classifier import SSVEPClassifier
from .ssvep.covariances import SSVEPCovariances


def make_eeg_classifier(
    paradigm: str,
    sfreq: float | None = None,
    frequencies: Mapping[Any, float | None] | ArrayLike | None = None,
    *,
    phase_locked: bool | str = "auto",
    n_jobs: int | None = None,
) -> Pipeline:
    """Build a decoder that goes from raw EEG trials to calibrated probabilities.

    It takes an array (n, channels, times), a list of trials or MNE Epochs, in any units and
    with any reference, filtered or not. Each trial is classified on its own. A dead or loud channel
    is filled in from the others, NaN marks lost samples, and ``score_samples`` tells how familiar a
    trial is. ``fit(trials, y, groups=person)`` makes the probabilities hold for a new person.

    Parameters
    ----------
    paradigm : {"imagery", "erp", "ssvep"}
        "imagery" reads the power of the mu and beta rhythms, for imagined or real movement.
        "erp" reads the waveform, for the P300 and other evoked responses; its trials
        must all be cut alike. "ssvep" reads the responses to flickering stimuli, and can be
        fitted without labels.
    sfreq : float, optional
        The sampling rate in Hz. Epochs state their own.
    frequencies : dict or array-like, optional
        For "ssvep", which needs them: ``{label: Hz}``, the rate of each class's flicker. Labels may
        share a rate, and a rest class has none. A list of rates is paired with the labels in `fit`.
    phase_locked : bool or "auto", default="auto"
        For "ssvep": whether each flicker starts every trial in the same phase, as in most spellers.
        "auto" tells that from two trials of a key or more.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    sklearn.pipeline.Pipeline
        An unfitted pipeline, to inspect and tune like any other.

    See Also
    --------
    SignalCovariances : The first step for "imagery".
    ERPClassifier : The last step for "erp".
    SSVEPClassifier : The last step for "ssvep".
    spatial_patterns : Shows what a decoder has learnt.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import make_eeg_classifier
    >>> y = np.arange(40) % 2
    >>> trials = np.random.default_rng(0).normal(size=(40, 8, 500))
    >>> trials[y == 1, 0] *= 0.5
    >>> model = make_eeg_classifier("imagery", sfreq=250).fit(trials[:30], y[:30])
    >>> model.score(trials[30:], y[30:])
    1.0
    """
    check_choice("paradigm", paradigm, ("imagery", "erp", "ssvep"))
    check_number("sfreq", sfreq, 20, 1e12, also=[None])
    if (frequencies is None) == (paradigm == "ssvep"):
        raise ValueError(
            'frequencies, the rates of flicker in Hz, must be given for "ssvep" and for no other '
            f"paradigm; got {frequencies!r} for {paradigm!r}."
        )
    check_choice(
        "phase_locked", phase_locked, ("auto", False, True) if paradigm == "ssvep" else ("auto",)
    )
    if paradigm == "imagery":
        # This passes 7 to 40 Hz, and slopes like the customary Butterworth filter of 8 to 35 Hz.
        covariances = SignalCovariances(
            "scm",
            [(9.0, 32.0)],
            sfreq,
            "auto",
            transition=0.5,
            check_units=False,
            fill_missing=True,
            n_jobs=n_jobs,
        )
        steps = [
            covariances,
            Regularizer(shrinkage=RECIPE_SHRINKAGE, n_jobs=n_jobs),
            TangentSpace(excess_level="split", tol=np.inf, n_jobs=n_jobs),
            CalibratedRidgeClassifier(),
        ]
    elif paradigm == "erp":
        steps = [
            Decimator(sfreq, "auto", keep_mean=True, n_jobs=n_jobs),
            ERPClassifier(n_jobs=n_jobs),
        ]
    else:
        steps = [
            SSVEPCovariances(frequencies, sfreq, n_jobs=n_jobs),
            SSVEPClassifier(frequencies, phase_locked=phase_locked, n_jobs=n_jobs),
        ]
    return GroupedPipeline(make_pipeline(*steps).steps)
