"""Accuracy and speed of the EEG recipes, beside pyRiemann's pipelines, on one thread."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from pyriemann.classification import MDM, TSClassifier
from pyriemann.estimation import Covariances, TimeDelayCovariances, XdawnCovariances
from pyriemann.tangentspace import TangentSpace
from scipy.signal import butter, sosfiltfilt
from sklearn.base import clone
from sklearn.metrics import accuracy_score, get_scorer, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .timing import best_times, print_table

STIMULI = [13, 17, 21]


def band_pass(X, bands, sfreq):
    """Filter as pyRiemann's users do, and stack the bands on the channels."""
    filters = [butter(4, band, "bandpass", fs=sfreq, output="sos") for band in bands]
    return np.concatenate([sosfiltfilt(sos, X) for sos in filters], axis=1)


def filtering(bands, sfreq):
    return FunctionTransformer(partial(band_pass, bands=bands, sfreq=sfreq))


def leave_out(groups, within=None):
    """Leave each group out in turn, within each part of the data."""
    within = np.zeros(len(groups)) if within is None else within
    parts = [np.flatnonzero(within == part) for part in np.unique(within)]
    return [
        (rows[train], rows[test])
        for rows in parts
        for train, test in LeaveOneGroupOut().split(rows, groups=groups[rows])
    ]


def ssvep_tasks(folder):
    data = np.load(folder / "ssvep-six-subjects.npz")
    X, y, sfreq = data["X"][..., 512:], data["y"], 256
    bank = filtering([(f * h - 0.5, f * h + 0.5) for h in (1, 2) for f in STIMULI], sfreq)
    ridge = rs.CalibratedRidgeClassifier()
    models = {
        "ours": rs.make_eeg_classifier("ssvep", sfreq, STIMULI),
        "six bands, MDM": make_pipeline(bank, Covariances("lwf"), MDM()),
        "six bands, tangent space, our ridge": make_pipeline(
            bank, Covariances("lwf"), TangentSpace(), ridge
        ),
    }
    yield "SSVEP, a new session", X, y, leave_out(data["session"], data["subject"]), models
    yield "SSVEP, a new person", X, y, leave_out(data["subject"]), models


def p300_tasks(folder):
    data = np.load(folder / "p300.npz")
    X, y = data["X"].astype(float), data["y"]
    models = {
        "ours": rs.make_eeg_classifier("erp", 128),
        "Xdawn, TSClassifier": make_pipeline(XdawnCovariances(2), TSClassifier()),
        "our Decimator, Xdawn, tangent space, our ridge": make_pipeline(
            rs.Decimator(128), XdawnCovariances(2), TangentSpace(), rs.CalibratedRidgeClassifier()
        ),
    }
    folds = list(StratifiedKFold(5).split(X, y))
    yield "P300, AUC", X, y, folds, models
    yield "P300, AUC, trained on one fifth", X, y, [fold[::-1] for fold in folds], models


def imagery_tasks(folder):
    data = np.load(folder / "motor-imagery-runs.npz")
    X, y, sfreq = data["X"][..., 80:], data["y"], 160
    splits = leave_out(data["run"], (data["run"] - 3) % 4)
    band, ridge = filtering([(8, 35)], sfreq), rs.CalibratedRidgeClassifier()
    models = {
        "ours": rs.make_eeg_classifier("imagery", sfreq),
        "TSClassifier": make_pipeline(band, Covariances("oas"), TSClassifier()),
        "tangent space, our ridge": make_pipeline(band, Covariances("oas"), TangentSpace(), ridge),
    }
    delays = TimeDelayCovariances([4, 8], "oas")
    with_delays = {
        "delays, TSClassifier": make_pipeline(band, delays, TSClassifier()),
        "delays, tangent space, our ridge": make_pipeline(band, delays, TangentSpace(), ridge),
    }
    yield "Imagery, 21 channels", X[:, :21], y, splits, models | with_delays
    yield "Imagery, 64 channels", X, y, splits, models


def fit_and_predict(model, training, labels, tested):
    fitted = clone(model).fit(training, labels)
    return fitted.classes_, fitted.predict_proba(tested)


def rows(task, X, y, splits, models):
    train, test = splits[0]
    first = X[train], y[train], X[test]
    calls = [partial(fit_and_predict, model, *first) for model in models.values()]
    calls[0]()  # Load the kernels.
    times = best_times(*calls, seconds=2)
    for (name, model), seconds in zip(models.items(), times, strict=True):
        scores, overconfidence = [], []
        for train, test in splits:
            classes, probabilities = fit_and_predict(model, X[train], y[train], X[test])
            accuracy = accuracy_score(y[test], classes[probabilities.argmax(axis=1)])
            scores.append(
                roc_auc_score(y[test], probabilities[:, 1]) if "AUC" in task else accuracy
            )
            overconfidence.append(probabilities.max(axis=1).mean() - accuracy)
        yield [
            *([task, "**ours**"] if name == "ours" else ["", name]),
            f"{100 * np.mean(scores):.1f}",
            round(100 * np.mean(overconfidence)),
            f"{1000 * seconds:.0f}",
            "" if name == "ours" else f"{seconds / times[0]:.1f}",
        ]


def averaged(X):
    return X - X.mean(axis=1, keepdims=True)


#: What may happen to the trials between fit and predict.
CHANGES = {
    "Nothing": lambda X: X,
    "Gain 1.5": lambda X: 1.5 * X,
    "Gain 3": lambda X: 3 * X,
    "Average reference": averaged,
    "First channel as reference": lambda X: X - X[:, :1],
}


def change_row(task, X, y, splits, models):
    scores = []
    for train, test in splits:
        model = clone(models["ours"]).fit(X[train], y[train])
        refitted = clone(model).fit(averaged(X[train]), y[train])
        cases = [*((model, change) for change in CHANGES.values()), (refitted, averaged)]
        scorer = get_scorer("roc_auc" if "AUC" in task else "accuracy")
        scores.append([scorer(fitted, change(X[test]), y[test]) for fitted, change in cases])
    return [task, *(f"{100 * score:.1f}" for score in np.mean(scores, axis=0))]


def main():
    paradigms = {"ssvep": ssvep_tasks, "erp": p300_tasks, "imagery": imagery_tasks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="see docs/eeg.md for its three files")
    parser.add_argument("--only", choices=paradigms, help="run one paradigm")
    options = parser.parse_args()
    chosen = [paradigms[options.only]] if options.only else paradigms.values()
    header = ["Task", "Pipeline", "Score, %", "Overconfidence", "ms", "Our speed-up"]
    with threadpool_limits(1):
        found = (row for tasks in chosen for task in tasks(options.folder) for row in rows(*task))
        print_table("EEG recipes", header, found)
        found = (change_row(*task) for tasks in chosen for task in tasks(options.folder))
        print_table("Changes after fit", ["Task", *CHANGES, "Average reference in fit too"], found)


if __name__ == "__main__":
    main()
