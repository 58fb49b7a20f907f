"""Accuracy on motor imagery and SSVEP, with an average reference and with artefacts."""

import argparse
from pathlib import Path

import numpy as np
import scipy.io
from pyriemann.classification import MDM, TSClassifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs

from .timing import print_table


def classifiers():
    return {
        "`HuberCentroidClassifier()`": rs.HuberCentroidClassifier(),
        "`MixtureClassifier()`": rs.MixtureClassifier(random_state=0),
        "`TangentSpace` + shrinkage LDA": make_pipeline(
            rs.TangentSpace(), LinearDiscriminantAnalysis("lsqr", "auto")
        ),
        "`TangentSpace` + logistic regression": make_pipeline(
            rs.TangentSpace(), LogisticRegression()
        ),
        "pyRiemann's MDM": MDM(),
        "pyRiemann's TSClassifier": TSClassifier(),
    }


def rows(folder):
    data = scipy.io.loadmat(folder / "motor-imagery-covariances.mat", simplify_cells=True)["data"]
    X, y = np.moveaxis(data["data"], -1, 0), data["labels"]
    train, test = data["idxTraining"] - 1, data["idxTest"] - 1
    reference = np.eye(X.shape[-1]) - 1 / X.shape[-1]
    referenced = reference @ X @ reference
    gains = np.ones((10, len(train), 1, 1))
    for seed, gain in enumerate(gains):
        gain[np.random.default_rng(seed).choice(len(train), round(0.15 * len(train)), False)] = 100

    ssvep = np.load(folder / "ssvep-trials.npz")
    by_band = ssvep["X"].reshape(len(ssvep["X"]), 3, 8, -1)
    trials = ssvep["X"], (by_band - by_band.mean(axis=2, keepdims=True)).reshape(ssvep["X"].shape)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)

    for name, classifier in classifiers().items():
        model = make_pipeline(rs.Regularizer(), classifier)

        def score(training, tested, model=model):
            return model.fit(training, y[train]).score(tested[test], y[test])

        from_trials = make_pipeline(rs.SignalCovariances(), model)
        scores = [
            score(X[train], X),
            score(referenced[train], referenced),
            np.mean([score(X[train] * gain, X) for gain in gains]),
            *(cross_val_score(from_trials, each, ssvep["y"], cv=folds).mean() for each in trials),
        ]
        yield [name, *(f"{100 * score:.1f}" for score in scores)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="see docs/eeg.md for its two files")
    header = [
        "Classifier",
        "Motor imagery",
        "average reference",
        "15% × 100",
        "SSVEP",
        "average reference",
    ]
    print_table("Accuracy, %", header, rows(parser.parse_args().folder))


if __name__ == "__main__":
    main()
