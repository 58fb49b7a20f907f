"""Accuracy, robustness and speed of the imagery recipe and of transfer, beside pyRiemann."""

import argparse
import itertools
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from pyriemann.classification import TSClassifier
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from pyriemann.transfer import TLCenter, encode_domains
from scipy.signal import butter, sosfiltfilt
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .robustness import imagery as competition_sessions
from .timing import best_times, print_table

PEER = "pyRiemann's TSClassifier"
TRANSFER_PEER = "pyRiemann's TLCenter, tangent space and logistic regression"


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


def within_sessions(y, person, session):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    parts = [
        np.flatnonzero((person == p) & (session == s))
        for p, s in sorted({*zip(person, session, strict=True)})
    ]
    return [(rows[a], rows[b]) for rows in parts for a, b in folds.split(rows, y[rows])]


def next_sessions(person, session):
    return [
        tuple(np.flatnonzero((person == p) & (session == s)) for s in pair)
        for p in np.unique(person)
        for pair in itertools.pairwise(np.unique(session[person == p]))
    ]


def people(data):
    found = dict(np.load(data / "eeg/motor-imagery-people.npz"))
    person, run = found["subject"], found["run"]
    return found["X"], found["y"], person, leave_out(run, 2 * person + run % 2)


def tasks(data):
    """Yield the data set, the protocol, the sampling rate, the trials, labels and splits."""
    X, y, _, splits = people(data)
    yield "Imagery, 14 people", "30 own trials, a new run", 160, X, y, splits
    runs = np.load(data / "eeg/motor-imagery-runs.npz")
    X, splits = runs["X"][..., 80:], leave_out(runs["run"], (runs["run"] - 3) % 4)
    for m in 21, 64:
        yield "Imagery, one person", f"{m} channels, a new run", 160, X[:, :m], runs["y"], splits
    for name, file, sfreq in [
        ("Imagery, OpenBCI headset", "motor-imagery-days", 125),
        ("Mental states, Muse headband", "mental-states", 256),
    ]:
        found = np.load(data / f"eeg/{file}.npz")
        X, y, person, session = (found[key] for key in ("X", "y", "subject", "session"))
        yield name, "within a session", sfreq, X, y, within_sessions(y, person, session)
        yield name, "the next session", sfreq, X, y, next_sessions(person, session)


def peer_matrices(sfreq):
    return make_pipeline(filtering([(8, 35)], sfreq), Covariances("oas"))


def peer(sfreq):
    return make_pipeline(peer_matrices(sfreq), TSClassifier())


def scores(model, X, y, splits):
    return [100 * clone(model).fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits]


def online(model, X, y):
    return np.mean([model.partial_fit(x[None]).predict(x[None])[0] for x in X] == y)


def transfer_scores(data):
    """Return each person's accuracy (people, 6): the peer's two routes, and then our four."""
    X, y, person, splits = people(data)
    recipe, C, rows = (
        rs.make_eeg_classifier("imagery", 160),
        peer_matrices(160).fit_transform(X),
        [],
    )
    centred = TLCenter("2").fit_transform(C, encode_domains(C, y, person.astype(str))[1])
    # Every group is centred on the identity, so one tangent space serves all of the peer's fits.
    vectors = (tangent := TangentSpace()).fit_transform(centred)
    for name in np.unique(person):
        others, found = person != name, []
        pool = rs.TransferClassifier(recipe).fit(X[others], y[others], groups=person[others])
        for train, test in (split for split in splits if person[split[0][0]] == name):
            A, a, B, b = X[train], y[train], X[test], y[test]
            own = TLCenter("own")
            moved = own.fit_transform(C[train], encode_domains(C[train], a, ["own"] * len(a))[1])
            pooled = LogisticRegression().fit(
                np.vstack([vectors[others], tangent.transform(moved)]), np.r_[y[others], a]
            )
            found.append(
                [
                    TSClassifier().fit(C[train], a).score(C[test], b),
                    pooled.score(tangent.transform(own.transform(C[test])), b),
                    clone(recipe).fit(A, a).score(B, b),
                    pool.adapt(A, a).score(B, b),
                    online(pool.adapt(A, a), B, b),
                    online(pool.adapt(A), B, b),
                ]
            )
        rows.append(100 * np.mean(found, axis=0))
    return np.array(rows)


def accuracy(data):
    """Yield the data set, the protocol, our score, the best peer and its score."""
    for name, protocol, sfreq, *task in tasks(data):
        models = rs.make_eeg_classifier("imagery", sfreq), peer(sfreq)
        ours, theirs = (np.mean(scores(model, *task)) for model in models)
        yield name, protocol, ours, PEER, theirs
    own_peer, pooled_peer, _, *ours = transfer_scores(data).mean(axis=0)
    best = max((own_peer, PEER), (pooled_peer, TRANSFER_PEER))[::-1]
    protocols = "a pool and 30 own trials", "the same, online", "a pool, no labels, online"
    for protocol, score in zip(protocols, ours, strict=True):
        yield "Imagery, 14 people", protocol, score, *best
    (A, a), (B, b) = competition_sessions(data / "eeg")
    models = make_pipeline(rs.TangentSpace(), rs.CalibratedRidgeClassifier()), TSClassifier()
    ours, theirs = (100 * model.fit(A, a).score(B, b) for model in models)
    yield "Imagery, BCI Competition IV 2a", "matrices, the next session", ours, PEER, theirs


def people_rows(data):
    found = transfer_scores(data)
    for number, row in [*enumerate(found, 2), ("Mean", found.mean(axis=0))]:
        yield [number, *(f"{score:.1f}" for score in row)]


def one_channel(gain):
    return lambda X, sfreq: X * np.where(np.arange(X.shape[1]) == 1, gain, 1.0)[:, None]


#: What may happen to the trials between fit and predict.
CHANGES = {
    "Untouched": lambda X, sfreq: X,
    "A loud channel": one_channel(15),
    "Gain 3": lambda X, sfreq: 3.0 * X,
    "Average reference": lambda X, sfreq: X - X.mean(axis=1, keepdims=True),
    "First channel as reference": lambda X, sfreq: 1.0 * X - X[:, :1],
    "One second": lambda X, sfreq: X[..., sfreq // 2 : sfreq // 2 + sfreq],
}


def robustness_row(name, protocol, sfreq, X, y, splits):
    cells, shares = [], []
    for train, test in splits:
        model = rs.make_eeg_classifier("imagery", sfreq).fit(X[train], y[train])
        found = np.array(
            [model.predict_proba(change(X[test], sfreq)) for change in CHANGES.values()]
        )
        right = (model.classes_[found.argmax(axis=2)] == y[test]).mean(axis=1)
        cells.append([right, found.max(axis=2).mean(axis=1) - right])
        flags = rs.find_missing(model, X[test]).any(axis=1), model.score_samples(X[test]) < 0
        shares.append(np.mean(flags, axis=1))
    return [
        f"{name}; {protocol}",
        *(f"{right:.1f} ({round(gap)})" for right, gap in 100 * np.mean(cells, axis=0).T),
        *(f"{share:.1f}" for share in 100 * np.mean(shares, axis=0)),
    ]


def size_row(m, counts):
    rng, cells = np.random.default_rng(0), []
    for n in counts:
        X, y = (np.eye(m) + rng.random((m, m)) / 3) @ rng.normal(size=(n, m, 750)), np.arange(n) % 2
        cut = 2 * n // 3
        calls = [
            lambda model=model, X=X, y=y, cut=cut: (
                clone(model).fit(X[:cut], y[:cut]).predict_proba(X[cut:])
            )
            for model in (rs.make_eeg_classifier("imagery", 250), peer(250))
        ]
        ours, theirs = best_times(*calls, seconds=1, clock=time.process_time)
        cells.append(f"{theirs / ours:.1f}")
    return [m, *cells]


def online_milliseconds(data):
    X, y, person, _ = people(data)
    known, new = (person > 2) & (person < 6), person == 2
    pool = rs.TransferClassifier(rs.make_eeg_classifier("imagery", 160))
    mine = pool.fit(X[known], y[known], groups=person[known]).adapt(X[new], y[new])
    trials = itertools.cycle(X[new][:, None])
    (seconds,) = best_times(lambda: mine.partial_fit(trial := next(trials)).predict(trial))
    return 1000 * seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--only", choices=["people", "robustness", "speed"])
    options = parser.parse_args()
    threadpool_limits(1)
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    if options.only in (None, "people"):
        header = [
            "Person",
            "pyRiemann, own",
            "pyRiemann, pool",
            "Own",
            "Pool",
            "Online",
            "No labels",
        ]
        print_table("Each person's accuracy, %", header, people_rows(options.data))
    if options.only in (None, "robustness"):
        rows = (robustness_row(*task) for task in tasks(options.data))
        print_table("Changes after fit", ["", *CHANGES, "Filled in", "Unfamiliar"], rows)
    if options.only in (None, "speed"):
        counts = 45, 150, 600
        rows = (size_row(m, counts) for m in (8, 21, 64, 128))
        print_table(f"Speed-up over {PEER}", ["Channels", *(f"{n} trials" for n in counts)], rows)
        print(
            f"\nAn online update and a prediction take {online_milliseconds(options.data):.2f} ms."
        )


if __name__ == "__main__":
    main()
