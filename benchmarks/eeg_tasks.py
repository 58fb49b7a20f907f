"""The real recordings of EEG, and the protocols under which the recipes and their peers meet."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

import riemann_sklearn as rs

from . import eeg_peers as peers

TANGENT = "pyRiemann's TSClassifier"
XDAWN = {
    "Xdawn, 2 filters, tangent space": peers.xdawn(2),
    "Xdawn, 4 filters, tangent space": peers.xdawn(4, True, None, "oas"),
}


class Task(NamedTuple):
    data: str
    protocol: str
    X: np.ndarray
    y: np.ndarray
    person: np.ndarray
    splits: list
    ours: object
    peers: dict
    #: What our recipe is told of the training trials. The peers have no use for it.
    groups: np.ndarray | None = None
    has_labels: bool = True

    @property
    def title(self):
        return f"{self.data}; {self.protocol}"

    def score(self, fitted, X, y):
        return 100 * get_scorer("roc_auc" if "AUC" in self.protocol else "accuracy")(fitted, X, y)

    def fits(self, model):
        """Yield each split's fitted model and test rows."""
        for train, test in self.splits:
            has_groups = self.groups is not None and model is self.ours
            options = {"groups": self.groups[train]} if has_groups else {}
            labels = self.y[train] if self.has_labels else None
            yield clone(model).fit(self.X[train], labels, **options), test

    def by_person(self, model):
        """Return each person's mean score."""
        people = np.array([self.person[test[0]] for _, test in self.splits])
        scores = np.array([self.score(m, self.X[t], self.y[t]) for m, t in self.fits(model)])
        return np.array([scores[people == person].mean() for person in np.unique(people)])


def load(data, name, *keys):
    with np.load(data / f"eeg/{name}.npz") as found:
        return [found[key] for key in ("X", "y", *keys)]


def leave_out(groups, within=None):
    """Leave each group out in turn, within each part of the data."""
    within = np.zeros(len(groups)) if within is None else within
    parts = [np.flatnonzero(within == part) for part in np.unique(within)]
    return [
        (rows[train], rows[test])
        for rows in parts
        for train, test in LeaveOneGroupOut().split(rows, groups=groups[rows])
    ]


def swapped(splits):
    return [(test, train) for train, test in splits]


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


def imagery_task(name, protocol, sfreq, X, y, person, splits, groups=None):
    ours, peer = rs.make_eeg_classifier("imagery", sfreq), peers.tangent_classifier(sfreq)
    return Task(name, protocol, X, y, person, splits, ours, {TANGENT: peer}, groups)


def fourteen_people(data):
    X, y, person, run = load(data, "motor-imagery-people", "subject", "run")
    splits = leave_out(run, 2 * person + run % 2)  # Odd runs are executed, and even ones imagined.
    return imagery_task("Imagery, 14 people", "30 own trials, a new run", 160, X, y, person, splits)


def imagery_tasks(data):
    yield (task := fourteen_people(data))
    halves = leave_out(task.person % 2)
    yield task._replace(protocol="seven people, then strangers", splits=halves, groups=task.person)

    X, y, run = load(data, "motor-imagery-runs", "run")
    splits = leave_out(run, (run - 3) % 4)
    for m in 21, 64:
        protocol = f"{m} channels, a new run"
        yield imagery_task("Imagery, one person", protocol, 160, X[:, :m, 80:], y, 0 * y, splits)

    for name, file, sfreq in [
        ("Imagery, OpenBCI headset", "motor-imagery-days", 125),
        ("Mental states, Muse headband", "mental-states", 256),
    ]:
        X, y, person, session = load(data, file, "subject", "session")
        for protocol, splits in [
            ("within a session", within_sessions(y, person, session)),
            ("the next session", next_sessions(person, session)),
        ]:
            # People have different numbers of sessions, and each split counts alike.
            yield imagery_task(name, protocol, sfreq, X, y, 0 * person, splits)
    yield imagery_task(name, "a new person", sfreq, X, y, person, leave_out(person), person)


def three_people(data):
    X, y, person, run = load(data, "p300-people", "subject", "run")
    ours, splits = rs.make_eeg_classifier("erp", 250), leave_out(run, person)
    return Task("P300, three people", "a new run, AUC", 1.0 * X, y, person, splits, ours, XDAWN)


class CodeDecoder(ClassifierMixin, BaseEstimator):
    """Classifies 0.3 s from each frame as its bit, and correlates the scores with the codes."""

    def __init__(self, estimator, codes):
        self.estimator = estimator
        self.codes = codes

    @staticmethod
    def epochs(X):
        """Cut trials at 240 Hz into the epochs of their 126 frames, which come at 60 Hz."""
        windows = np.lib.stride_tricks.sliding_window_view(X, 72, axis=2)[:, :, : 4 * 126 : 4]
        return windows.swapaxes(1, 2).reshape(-1, X.shape[1], 72).astype(float)

    def fit(self, X, y):
        self.estimator_ = clone(self.estimator).fit(self.epochs(X), self.codes[y].ravel())
        self.classes_ = np.arange(len(self.codes))
        return self

    def predict(self, X):
        scores = self.estimator_.decision_function(self.epochs(X)).reshape(len(X), -1)
        return np.corrcoef(scores, self.codes)[: len(X), len(X) :].argmax(axis=1)


def erp_tasks(data):
    X, y = load(data, "p300")
    folds, ours = list(StratifiedKFold(5).split(X, y)), rs.make_eeg_classifier("erp", 128)
    for protocol, splits in ("five folds", folds), ("trained on one fifth", swapped(folds)):
        name = "P300, Brain Invaders"
        yield Task(name, f"{protocol}, AUC", X.astype(float), y, 0 * y, splits, ours, XDAWN)

    yield (task := three_people(data))
    yield task._replace(protocol="trained on one run, AUC", splits=swapped(task.splits))
    strangers = leave_out(task.person)
    yield task._replace(protocol="a new person, AUC", splits=strangers, groups=task.person)

    X, y, is_test = load(data, "slow-potentials", "is_test")
    splits, lda = leave_out(is_test)[1:], {"shrinkage LDA": peers.shrinkage_lda(8)}
    ours = rs.make_eeg_classifier("erp", 64)
    yield Task("Slow potentials", "the competition's split", X, y, 0 * y, splits, ours, lda)


def code_task(data):
    X, y, codes = load(data, "codes", "codes")
    person, trial = np.divmod(np.arange(y.size), y.shape[1])
    X, y, splits = np.concatenate(X), y.ravel(), leave_out(trial < 40, person)[1::2]
    ours = CodeDecoder(rs.make_eeg_classifier("erp", 240), codes)
    lda = {"shrinkage LDA": CodeDecoder(peers.shrinkage_lda(4), codes)}
    return Task("Flashing codes", "60 trials, in epochs of 0.3 s", X, y, person, splits, ours, lda)


def exoskeleton_tasks(data):
    X, y, person, session = load(data, "ssvep-six-subjects", "subject", "session")
    rates = {1: 13, 2: 21, 3: 17}
    task = partial(Task, "SSVEP, six people", ours=rs.make_eeg_classifier("ssvep", 256, rates))
    late, mdm = X[..., 512:], {"six bands, MDM": peers.filter_bank_mdm(rates, 256)}
    yield task("a new session", late, y, person, leave_out(session, person), peers=mdm)
    yield task("a new person", late, y, person, leave_out(person), peers=mdm, groups=person)
    X, y, person, session = (each[y > 0] for each in (X[..., 512:1024], y, person, session))
    splits, fbcca = leave_out(session, person), {"FBCCA": peers.FBCCA(rates, 256)}
    yield task("no labels, without rest", X, y, person, splits, peers=fbcca, has_labels=False)


def speller_tasks(data):
    X, y, run, frequencies = load(data, "ssvep-speller", "run", "frequencies")
    rates = dict(enumerate(frequencies))
    rivals = {
        "TDCA": peers.TDCA(rates, 300),
        "TDCA below the mains": peers.TDCA(rates, 300, peers.LOW_BANK),
        "ensemble TRCA below the mains": peers.EnsembleTRCA(300, peers.LOW_BANK),
    }
    ours, runs = rs.make_eeg_classifier("ssvep", 300, rates), leave_out(run)
    tests = [test for _, test in runs]
    for protocol, trials, splits in [
        ("eight blocks", X, runs),
        ("two blocks", X, list(zip(tests[1:] + tests[:1], tests, strict=True))),
        ("eight blocks of 0.5 s", X[..., :150], runs),
    ]:
        yield Task("SSVEP, 32 keys", protocol, trials, y, 0 * y, splits, ours, rivals)


def forty_key_tasks(data):
    X, y, block, frequencies = load(data, "ssvep-forty-keys", "block", "frequencies")
    rates = dict(enumerate(frequencies))
    recipe = partial(rs.make_eeg_classifier, "ssvep", 250, rates)
    fbcca = {"FBCCA": peers.FBCCA(rates, 250)}
    trained = {"TDCA": peers.TDCA(rates, 250), "ensemble TRCA": peers.EnsembleTRCA(250)}
    five, one = leave_out(block), swapped(leave_out(block))
    for protocol, length, splits, ours, rivals in [
        ("five blocks of 0.5 s", 125, five, recipe(), trained),
        ("five blocks of 0.2 s", 50, five, recipe(), trained),
        ("one block of 0.5 s, fixed phases", 125, one, recipe(phase_locked=True), fbcca),
        ("one block of 1 s", 250, one, recipe(), fbcca),
    ]:
        task = Task("SSVEP, 40 keys", protocol, X[..., :length], y, 0 * y, splits, ours, rivals)
        yield task
    yield task._replace(protocol="one block of 1 s, no labels", has_labels=False)


def ssvep_tasks(data):
    yield from exoskeleton_tasks(data)
    yield from speller_tasks(data)
    yield from forty_key_tasks(data)


def recipe_tasks(data):
    """Yield the tasks in which a recipe itself answers each trial."""
    yield from imagery_tasks(data)
    yield from erp_tasks(data)
    yield from ssvep_tasks(data)
