"""Accuracy, confidence, robustness and speed of the EEG recipes and of transfer."""

import argparse
import itertools
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from pyriemann.classification import TSClassifier
from pyriemann.tangentspace import TangentSpace
from pyriemann.transfer import TLCenter, encode_domains
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from . import eeg_peers as peers
from . import eeg_tasks as tasks
from .robustness import imagery as competition_sessions
from .timing import best_times, print_table

POOLED = "pyRiemann's TLCenter, tangent space and logistic regression"


def online(model, X, y):
    return np.mean([model.partial_fit(x[None]).predict(x[None])[0] for x in X] == y)


def transfer_scores(task):
    """Return each person's accuracy (people, 3): adapted, online too, and that without labels."""
    X, y, person, rows = task.X, task.y, task.person, []
    for others, own in tasks.leave_out(person):
        pool = rs.TransferClassifier(task.ours).fit(X[others], y[others], groups=person[others])
        found = [
            [
                pool.adapt(X[a], y[a]).score(X[b], y[b]),
                online(pool.adapt(X[a], y[a]), X[b], y[b]),
                online(pool.adapt(X[a]), X[b], y[b]),
            ]
            for a, b in task.splits
            if a[0] in own
        ]
        rows.append(100 * np.mean(found, axis=0))
    return np.array(rows)


def pooled_peer_scores(task):
    """Return each person's accuracy if pyRiemann learns from their trials and all others'."""
    y, person = task.y, task.person
    C = peers.band_covariances([(8, 35)], 160).fit_transform(task.X)
    centred = TLCenter("2").fit_transform(C, encode_domains(C, y, person.astype(str))[1])
    # Every group is centred on the identity, so one tangent space serves all fits.
    tangent, found = TangentSpace(), []
    vectors = tangent.fit_transform(centred)
    for a, b in task.splits:
        own, others = TLCenter("own"), person != person[a[0]]
        moved = own.fit_transform(C[a], encode_domains(C[a], y[a], ["own"] * len(a))[1])
        features = np.vstack([vectors[others], tangent.transform(moved)])
        pooled = LogisticRegression().fit(features, np.r_[y[others], y[a]])
        found.append(100 * pooled.score(tangent.transform(own.transform(C[b])), y[b]))
    return np.reshape(found, (len(np.unique(person)), -1)).mean(axis=1)


def adaptation_scores(task, model, count=64):
    """Return each person's AUC from the first trials of each run. A pool is adapted to them."""
    X, y, found = task.X, task.y, []
    for others, own in tasks.leave_out(task.person):
        if model is task.ours:
            pool = rs.TransferClassifier(model).fit(X[others], y[others], task.person[others])
        for run in np.array_split(own, 5):
            few, test = run[:count], np.setdiff1d(own, run)
            learn = pool.adapt if model is task.ours else clone(model).fit
            found.append(task.score(learn(X[few], y[few]), X[test], y[test]))
    return np.reshape(found, (-1, 5)).mean(axis=1)


def comparisons(data):
    """Yield the data's name, the protocol, our scores by person, and each peer's."""
    for task in [*tasks.recipe_tasks(data), tasks.code_task(data)]:
        theirs = {name: task.by_person(peer) for name, peer in task.peers.items()}
        yield task.data, task.protocol, task.by_person(task.ours), theirs

    task = tasks.fourteen_people(data)
    protocols = "a pool and 30 own trials", "the same, online", "a pool, no labels, online"
    theirs = {POOLED: pooled_peer_scores(task)}
    for protocol, ours in zip(protocols, transfer_scores(task).T, strict=True):
        yield task.data, protocol, ours, theirs

    task = tasks.three_people(data)
    theirs = {name: adaptation_scores(task, peer) for name, peer in task.peers.items()}
    yield task.data, "a pool and 64 own trials, AUC", adaptation_scores(task, task.ours), theirs

    (A, a), (B, b) = competition_sessions(data / "eeg")
    models = make_pipeline(rs.TangentSpace(), rs.CalibratedRidgeClassifier()), TSClassifier()
    ours, peer = (np.array([100 * model.fit(A, a).score(B, b)]) for model in models)
    protocol = "matrices, the next session"
    yield "Imagery, BCI Competition IV 2a", protocol, ours, {tasks.TANGENT: peer}


def accuracy(data):
    """Yield the data set, the protocol, our score, the best peer and its score."""
    for name, protocol, ours, theirs in comparisons(data):
        best = max(theirs, key=lambda peer: theirs[peer].mean())
        yield name, protocol, ours.mean(), best, theirs[best].mean()


def print_people(data):
    rows = (
        (name, protocol, method, f"{scores.mean():.1f}", ", ".join(f"{s:.1f}" for s in scores))
        for name, protocol, ours, theirs in comparisons(data)
        for method, scores in {"Ours": ours, **theirs}.items()
    )
    print_table("All methods, %", ["Data", "Protocol", "Method", "Mean", "Each person"], rows)


def confidence_row(task):
    found = []
    for model, test in task.fits(task.ours):
        X, y = task.X[test], task.y[test]
        unfamiliar, filled = model.score_samples(X) < 0, rs.find_missing(model, X).any(axis=1)
        shares = model.predict(X) == y, model.predict_proba(X).max(axis=1), unfamiliar, filled
        found.append(np.mean(shares, axis=1))
    return task.title, *(f"{100 * share:.1f}" for share in np.mean(found, axis=0))


def print_confidence(data):
    header = ["Task", "Accuracy", "Confidence", "Unfamiliar", "Filled in"]
    print_table("Sound trials, %", header, map(confidence_row, tasks.recipe_tasks(data)))


def one_channel(gain):
    return lambda X: X * np.where(np.arange(X.shape[1]) == 1, gain, 1.0)[:, None]


def with_noisy_channel(X):
    """Add to one channel its own signal of other trials, so that it is four times as loud."""
    noisy = X.astype(float)
    noisy[:, 1] += 15**0.5 * np.random.default_rng(0).permutation(X[:, 1])[:, ::-1]
    return noisy


def with_gap(X):
    """Lose a twentieth of each trial."""
    times = np.arange(X.shape[-1]) / X.shape[-1]
    starts = np.random.default_rng(0).uniform(0, 0.95, (len(X), 1, 1))
    return np.where((starts <= times) & (times < starts + 0.05), np.nan, X)


#: What may happen to the trials between fit and predict.
CHANGES = {
    "Untouched": lambda X: X,
    "Gain 3": lambda X: 3.0 * X,
    "A dead channel": one_channel(0),
    "A loud channel": one_channel(15),
    "A noisy channel": with_noisy_channel,
    "A gap": with_gap,
    "Average reference": lambda X: X - X.mean(axis=1, keepdims=True),
    "First channel as reference": lambda X: 1.0 * X - X[:, :1],
}


def robustness_row(task, changes=CHANGES):
    """Return each change's score and, in brackets, by how much confidence exceeds accuracy."""
    found = []
    for model, test in task.fits(task.ours):
        for change in changes.values():
            X, y = change(task.X[test]), task.y[test]
            excess = model.predict_proba(X).max(axis=1).mean() - model.score(X, y)
            found.append([task.score(model, X, y), 100 * excess])
    means = np.reshape(found, (-1, len(changes), 2)).mean(axis=0)
    return task.title, *(f"{score:.1f} ({round(excess):+d})" for score, excess in means)


def print_robustness(data):
    rows = map(robustness_row, tasks.recipe_tasks(data))
    print_table("Changes after fit", ["Task", *CHANGES], rows)


def fit_and_predict(model, X, y, Z):
    return clone(model).fit(X, y).predict(Z)


def speed_up(ours, peer, *data):
    calls = [partial(fit_and_predict, model, *data) for model in (ours, peer)]
    calls[0]()  # Load the kernels.
    own, other = best_times(*calls, seconds=1, clock=time.process_time)
    return f"{other / own:.1f} ({1000 * own:.0f} ms)"


def task_speed_row(task):
    (train, test), (name, peer) = task.splits[0], next(iter(task.peers.items()))
    y = task.y[train] if task.has_labels else None
    return task.title, name, speed_up(task.ours, peer, task.X[train], y, task.X[test])


def size_row(paradigm, peer, n_times, counts, m):
    """Time simulated trials at 250 Hz, with a quarter as many to predict."""
    rng, ours, row = np.random.default_rng(0), rs.make_eeg_classifier(paradigm, 250), [m]
    for n in counts:
        y, sources = np.arange(n + n // 4) % 5 == 0, rng.normal(size=(n + n // 4, m, n_times))
        sources[y, 0, 60:100] += np.hanning(40)
        X = (np.eye(m) + rng.normal(size=(m, m)) / np.sqrt(4 * m)) @ sources
        row.append(speed_up(ours, peer, X[:n], y[:n], X[n:]))
    return row


def online_milliseconds(data):
    task = tasks.fourteen_people(data)
    X, y, known, new = task.X, task.y, np.isin(task.person, [3, 4, 5]), task.person == 2
    pool = rs.TransferClassifier(task.ours).fit(X[known], y[known], groups=task.person[known])
    mine, trials = pool.adapt(X[new], y[new]), itertools.cycle(X[new][:, None])

    def step():
        trial = next(trials)
        mine.partial_fit(trial).predict(trial)

    return 1000 * best_times(step)[0]


def print_speed(data):
    rows = map(task_speed_row, tasks.recipe_tasks(data))
    print_table("Fitting and predicting", ["Task", "Peer", "Speed-up"], rows)
    for paradigm, peer, n_times, counts in [
        ("imagery", peers.tangent_classifier(250), 750, (40, 120, 480)),
        ("erp", peers.xdawn(2), 200, (50, 300, 2000)),
    ]:
        rows = (size_row(paradigm, peer, n_times, counts, m) for m in (8, 32, 64, 128))
        print_table(f"Speed-up, {paradigm}", ["Channels", *(f"{n} trials" for n in counts)], rows)
    print(f"\nAn online update and a prediction take {online_milliseconds(data):.2f} ms.")


TABLES = {
    "people": print_people,
    "confidence": print_confidence,
    "robustness": print_robustness,
    "speed": print_speed,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--only", choices=TABLES, nargs="+", default=list(TABLES))
    options = parser.parse_args()
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    with threadpool_limits(1):
        for name in options.only:
            TABLES[name](options.data)


if __name__ == "__main__":
    main()
