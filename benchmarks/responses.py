"""Accuracy, robustness and speed of the "erp" and "ssvep" recipes, beside their peers."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyriemann.classification import MDM, TSClassifier
from pyriemann.estimation import Covariances, XdawnCovariances
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .eeg import filtering, leave_out
from .ssvep_peers import TDCA, EnsembleTRCA
from .timing import best_times, print_table


class Task(NamedTuple):
    data: str
    protocol: str
    X: np.ndarray
    y: np.ndarray
    person: np.ndarray
    splits: list
    ours: object
    peers: dict

    def score(self, fitted, X, y):
        return 100 * get_scorer("roc_auc" if "AUC" in self.protocol else "accuracy")(fitted, X, y)

    def fits(self, model):
        """Yield each split's fitted model and test rows."""
        for train, test in self.splits:
            yield clone(model).fit(self.X[train], self.y[train]), test

    def by_person(self, fits):
        """Return each person's mean score."""
        found = [(self.person[t[0]], self.score(m, self.X[t], self.y[t])) for m, t in fits]
        people, scores = np.transpose(found)
        return np.array([scores[people == person].mean() for person in np.unique(people)])


def xdawn(*options):
    return make_pipeline(XdawnCovariances(*options), TSClassifier())


XDAWN = {
    "Xdawn, 2 filters, tangent space": xdawn(2),
    "Xdawn, 4 filters, tangent space": xdawn(4, True, None, "oas"),
}


def p300_tasks(folder):
    data = np.load(folder / "p300.npz")
    X, y = data["X"].astype(float), data["y"]
    folds = list(StratifiedKFold(5).split(X, y))
    task = partial(Task, "P300, Brain Invaders", ours=rs.make_eeg_classifier("erp", 128))
    yield task("five folds, AUC", X, y, 0 * y, folds, peers=XDAWN)
    yield task("trained on one fifth, AUC", X, y, 0 * y, [f[::-1] for f in folds], peers=XDAWN)

    data = np.load(folder / "p300-people.npz")
    X, y, person = data["X"].astype(float), data["y"], data["subject"]
    runs = leave_out(data["run"], person)
    task = partial(Task, "P300, three people", ours=rs.make_eeg_classifier("erp", 250), peers=XDAWN)
    yield task("a new run, AUC", X, y, person, runs)
    yield task("trained on one run, AUC", X, y, person, [split[::-1] for split in runs])
    yield task("a new person, AUC", X, y, person, leave_out(person))


def ssvep_tasks(folder):
    data, rates = np.load(folder / "ssvep-six-subjects.npz"), {1: 13, 2: 21, 3: 17}
    X, y, person = data["X"][..., 512:], data["y"], data["subject"]
    bank = filtering([(f * h - 0.5, f * h + 0.5) for h in (1, 2) for f in rates.values()], 256)
    peers = {"six bands, MDM": make_pipeline(bank, Covariances("lwf"), MDM())}
    ours = rs.make_eeg_classifier("ssvep", 256, rates)
    for protocol, splits in [
        ("a new session", leave_out(data["session"], person)),
        ("a new person", leave_out(person)),
    ]:
        yield Task("SSVEP, six people", f"{protocol}, accuracy", X, y, person, splits, ours, peers)

    data = np.load(folder / "ssvep-speller.npz")
    X, y, rates = data["X"], data["y"], dict(enumerate(data["frequencies"]))
    peers = {"TDCA": TDCA(rates, 300), "ensemble TRCA": EnsembleTRCA(300)}
    ours, runs = rs.make_eeg_classifier("ssvep", 300, rates), leave_out(data["run"])
    tests = [test for _, test in runs]
    for protocol, trials, splits in [
        ("eight blocks", X, runs),
        ("two blocks", X, list(zip(tests[1:] + tests[:1], tests, strict=True))),
        ("eight blocks of 0.5 s", X[..., :150], runs),
    ]:
        yield Task("SSVEP speller", f"{protocol}, accuracy", trials, y, 0 * y, splits, ours, peers)


def tasks(data):
    yield from p300_tasks(data / "eeg")
    yield from ssvep_tasks(data / "eeg")


def adaptation_scores(data, count=64):
    """Return each person's AUC after adapting to the first trials of each run, and the peers'."""
    task = list(p300_tasks(data / "eeg"))[-1]
    X, y, found = task.X, task.y, {"ours": [], **{name: [] for name in XDAWN}}
    for pooled, own in task.splits:
        pool = rs.TransferClassifier(task.ours).fit(X[pooled], y[pooled], task.person[pooled])
        for run in np.array_split(own, 5):
            few, test = run[:count], np.setdiff1d(own, run)
            fitted = {name: clone(peer).fit(X[few], y[few]) for name, peer in XDAWN.items()}
            for name, model in {"ours": pool.adapt(X[few], y[few]), **fitted}.items():
                found[name].append(task.score(model, X[test], y[test]))
    return {name: np.reshape(scores, (-1, 5)).mean(axis=1) for name, scores in found.items()}


def comparisons(data):
    """Yield the data's name, the protocol, and each method's scores by person."""
    for task in tasks(data):
        models = {"ours": task.ours, **task.peers}
        yield *task[:2], {name: task.by_person(task.fits(m)) for name, m in models.items()}
    yield "P300, three people", "adapted with 64 labelled trials, AUC", adaptation_scores(data)


def accuracy(data: Path) -> Iterator[tuple[str, str, float, str, float]]:
    """Yield the data set, the protocol, our score, the best peer and its score."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rs.UnfamiliarWarning)
        for name, protocol, scores in comparisons(data):
            ours, best = scores.pop("ours"), max(scores, key=lambda peer: scores[peer].mean())
            yield name, protocol, float(ours.mean()), best, float(scores[best].mean())


def people_rows(data):
    for name, protocol, scores in comparisons(data):
        for method, found in scores.items():
            people = ", ".join(f"{score:.1f}" for score in found)
            yield name, protocol, method, f"{found.mean():.1f}", people


def one_channel(gain):
    return lambda X: X * np.where(np.arange(X.shape[1]) == 1, gain, 1)[:, None]


#: What may happen to the trials between fit and predict.
CHANGES = {
    "Untouched": lambda X: X,
    "Gain 1,000": lambda X: 1000 * X,
    "A dead channel": one_channel(0),
    "A loud channel": one_channel(15),
    "Average reference": lambda X: X - X.mean(axis=1, keepdims=True),
    "First channel as reference": lambda X: X - X[:, :1],
}


def robustness_row(task):
    """Return the shares of untouched trials that are flagged, and each change's score."""
    flagged, changed = [], []
    for model, test in task.fits(task.ours):
        X, y = task.X[test], task.y[test]
        flagged.append([rs.find_missing(model, X).any(axis=1), model.score_samples(X) < 0])
        for Z in (change(X) for change in CHANGES.values()):
            confidence = model.predict_proba(Z).max(axis=1).mean()
            changed.append([task.score(model, Z, y), 100 * (confidence - model.score(Z, y))])
    means = np.reshape(changed, (-1, len(CHANGES), 2)).mean(axis=0)
    return [
        f"{task.data}, {task.protocol}",
        *(f"{100 * share:.1f}" for share in np.hstack(flagged).mean(axis=1)),
        *(f"{score:.1f} ({round(excess):+d})" for score, excess in means),
    ]


def fit_and_predict(model, X, y, Z):
    return clone(model).fit(X, y).predict(Z)


def times(models, *data):
    calls = [partial(fit_and_predict, model, *data) for model in models]
    calls[0]()  # Load the kernels.
    return best_times(*calls, seconds=1)


def speed_row(task):
    (train, test), (name, peer) = task.splits[0], next(iter(task.peers.items()))
    ours, theirs = times([task.ours, peer], task.X[train], task.y[train], task.X[test])
    return f"{task.data}, {task.protocol}", f"{1000 * ours:.0f}", name, f"{theirs / ours:.1f}"


def size_row(m, counts):
    """Time simulated P300 trials of 0.8 s at 250 Hz, with a quarter as many to predict."""
    rng, row = np.random.default_rng(0), [m]
    for n in counts:
        y, sources = np.arange(n + n // 4) % 5 == 0, rng.normal(size=(n + n // 4, m, 200))
        sources[y, 0, 60:100] += np.hanning(40)
        X = (np.eye(m) + rng.normal(size=(m, m)) / np.sqrt(4 * m)) @ sources
        ours, theirs = times([rs.make_eeg_classifier("erp", 250), xdawn(2)], X[:n], y[:n], X[n:])
        row.append(f"{theirs / ours:.1f} ({1000 * ours:.0f} ms)")
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with eeg/; see docs/accuracy.md")
    parser.add_argument("--only", choices=["people", "robustness", "speed"])
    options, counts = parser.parse_args(), [50, 300, 2000]
    tables = [
        (
            "people",
            ["Data", "Protocol", "Method", "Mean", "Each person"],
            people_rows(options.data),
        ),
        (
            "robustness",
            ["Task", "Filled in, %", "Unfamiliar, %", *CHANGES],
            map(robustness_row, tasks(options.data)),
        ),
        ("speed", ["Task", "ms", "Peer", "Speed-up"], map(speed_row, tasks(options.data))),
        (
            "speed",
            ["Channels", *(f"{n} trials" for n in counts)],
            (size_row(m, counts) for m in (8, 32, 64, 128)),
        ),
    ]
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    with threadpool_limits(1):
        for kind, header, rows in tables:
            if options.only in (None, kind):
                print_table(kind.capitalize(), header, rows)


if __name__ == "__main__":
    main()
