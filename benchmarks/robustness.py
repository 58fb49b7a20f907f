"""Missing channels, calibration, transfer between sessions, artefacts and online use, on EEG."""

import argparse
import itertools
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import sklearn
from pyriemann.artifact_detection import Potato
from pyriemann.classification import MDM
from pyriemann.tangentspace import TangentSpace as PeerTangentSpace
from pyriemann.transfer import TLCenter, encode_domains
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .timing import best_times, print_table

#: The positions of the 22 electrodes of BCI Competition IV 2a, row by row from the front.
GRID = np.array(
    [(x, -y) for y, half in enumerate([0, 2, 3, 2, 1, 0]) for x in range(-half, half + 1)]
)
AVERAGE_REFERENCE = np.eye(22) - 1 / 22


def imagery(folder):
    """Return the matrices and labels of the training session, and those of the test session."""
    data = scipy.io.loadmat(folder / "motor-imagery-covariances.mat", simplify_cells=True)["data"]
    X, y = np.moveaxis(data["data"], -1, 0), data["labels"]
    return [(X[rows - 1], y[rows - 1]) for rows in (data["idxTraining"], data["idxTest"])]


def interpolated(X, bad):
    weights = (np.linalg.norm(GRID - GRID[bad, None], axis=-1) + 1e-9) ** -4
    weights[:, bad] = 0
    mixing = np.eye(22)
    mixing[bad] = weights / weights.sum(axis=1, keepdims=True)
    return mixing @ X @ mixing.T


def at_noise_floor(X, bad, amplitude=1e-3):
    out = X.copy()
    out[:, bad] = out[:, :, bad] = 0
    out[:, bad, bad] = X[:, bad, bad] * amplitude**2
    return out


def missing_channel_rows(sessions):
    faults = {
        "None": lambda X, bad: X,
        "Interpolated": interpolated,
        "Dead": lambda X, bad: at_noise_floor(X, bad, 0),
        "At the noise floor": at_noise_floor,
        "Loud noise": lambda X, bad: at_noise_floor(X, bad, 20),
    }
    lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")

    def accuracy(fault, n_runs, reference, seed, fill):
        rng, (train, test) = np.random.default_rng(seed), sessions
        A, B = (
            reference
            @ np.vstack(
                [fault(run, rng.choice(22, 2, replace=False)) for run in np.split(X, n_runs)]
            )
            @ reference
            for X, _ in sessions
        )
        model = make_pipeline(
            rs.ChannelImputer() if fill else "passthrough", rs.Regularizer(), rs.TangentSpace(), lda
        )
        return model.fit(A, train[1]).score(B, test[1])

    def cell(*case):
        means = (
            np.mean([accuracy(*case, seed, fill) for seed in range(5)]) for fill in (True, False)
        )
        return " / ".join(f"{100 * mean:.1f}" for mean in means)

    for name, fault in faults.items():
        references = np.eye(22), AVERAGE_REFERENCE
        cells = [cell(fault, n_runs, reference) for reference in references for n_runs in (1, 6)]
        yield [name, *cells]


def calibration_rows(sessions):
    (A, a), (B, b) = sessions
    for make in (rs.HuberCentroidClassifier, partial(rs.MixtureClassifier, random_state=0)):
        model, raw = make().fit(A, a), make(temperature=1).fit(A, a)
        confidences = (each.predict_proba(B).max(axis=1).mean() for each in (model, raw))
        yield [
            f"`{type(model).__name__}`",
            *(f"{100 * x:.1f}" for x in (model.score(B, b), *confidences)),
        ]


def transfer_rows(sessions):
    X, y = (np.concatenate(parts) for parts in zip(*sessions, strict=True))
    groups = np.repeat([0, 1], [len(labels) for _, labels in sessions])

    def peer_recentred():
        domains = encode_domains(X, y, groups.astype(str))[1]
        return TLCenter("0").fit_transform(X, domains)

    def accuracy(steps, matrices=X):
        with sklearn.config_context(enable_metadata_routing=True):
            model = make_pipeline(*steps, RidgeClassifierCV(np.logspace(-1, 3, 9)))
            scores = cross_validate(
                model, matrices, y, cv=LeaveOneGroupOut(), params={"groups": groups}
            )
        return f"{100 * scores['test_score'].mean():.1f}"

    yield ["None", accuracy([rs.TangentSpace()]), accuracy([PeerTangentSpace()])]
    yield [
        "`Recenter()`, or `TLCenter`",
        accuracy([rs.Recenter(), rs.TangentSpace()]),
        accuracy([PeerTangentSpace()], peer_recentred()),
    ]
    yield ["`Recenter(rescale=True)`", accuracy([rs.Recenter(rescale=True), rs.TangentSpace()]), ""]


def artefact_rows(folder):
    recording = np.load(folder / "artefacts.npz")
    X, is_bad = rs.SignalCovariances().fit_transform(recording["X"]), recording["y"] > 0
    ours, potato = rs.OutlierDetector().fit(X), Potato().fit(X)
    for name, scores, flags in [
        ("`OutlierDetector()`", -ours.score_samples(X), ours.predict(X) == -1),
        ("pyRiemann's `Potato()`", potato.transform(X), potato.predict(X) == 0),
    ]:
        shares = (f"{100 * flags[rows].mean():.1f}" for rows in (is_bad, ~is_bad))
        yield [name, f"{roc_auc_score(is_bad, scores):.3f}", *shares]


def online_rows(sessions):
    (A, a), (B, b) = sessions
    fixed, mdm = rs.HuberCentroidClassifier().fit(A, a), MDM().fit(A, a)
    streamed = rs.HuberCentroidClassifier()
    for trial, label in zip(A, a, strict=True):
        streamed.partial_fit(trial[None], label[None], classes=np.unique(a))
    accuracies = [f"{100 * model.score(B, b):.1f}" for model in (fixed, streamed, mdm)]
    rows = itertools.cycle(range(len(B)))

    def predict_and_update():
        row = slice(first := next(rows), first + 1)
        streamed.predict(B[row])
        streamed.partial_fit(B[row], b[row])

    times = best_times(lambda: fixed.predict(B[:1]), predict_and_update, lambda: mdm.predict(B[:1]))
    names = [
        "`fit`; `predict`",
        "`partial_fit` trial by trial; `predict` and `partial_fit`",
        "pyRiemann's MDM; `predict`",
    ]
    return zip(names, accuracies, (f"{1e6 * time:.0f}" for time in times), strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the eeg folder of docs/accuracy.md")
    folder = parser.parse_args().folder
    threadpool_limits(1)
    sessions = imagery(folder)
    print_table(
        "Calibration, %",
        ["Classifier", "Accuracy", "Confidence", "With `temperature=1`"],
        calibration_rows(sessions),
    )
    print_table("Transfer, %", ["Alignment", "Ours", "pyRiemann"], transfer_rows(sessions))
    print_table(
        "Artefacts", ["Detector", "AUC", "Flagged, %", "False alarms, %"], artefact_rows(folder)
    )
    print_table("Online", ["Training; work per trial", "Accuracy, %", "µs"], online_rows(sessions))
    header = [
        "Two channels are",
        "Per session",
        "Per run",
        "Per session, re-referenced",
        "Per run, re-referenced",
    ]
    print_table(
        "Missing channels, with / without the imputer, %", header, missing_channel_rows(sessions)
    )


if __name__ == "__main__":
    main()
