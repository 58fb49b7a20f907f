"""What each part of `SceneClassifier` buys, and how true its confidence and its report are."""

import argparse
import contextlib
import itertools
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_rand_score

import riemann_sklearn as rs
from riemann_sklearn.scenes import _borders, _cells, _last_step, _survey, _windows, classifier

from . import scenes, simulated
from .timing import print_table

RADAR, PICTURES = ("San Francisco", "Simulated"), ("Dubai", "Micrographs")
BANDS, TEXTURES = ("Flood", "Indian", "NDVI", "Landsat", "North"), ("VisTex",)
ALL = RADAR + PICTURES + BANDS + TEXTURES


def without_roughness(cells, region, levels, *units, describe=_windows.window_features):
    blocks, local = describe(cells, region, levels, *units)
    return blocks[: len(levels)], local


def one_tolerance(*arguments):
    spreads = _survey.class_spreads(*arguments)
    return np.full_like(spreads, spreads.mean())


#: Each part, the data that it affects, and the parameters or the patch that take it out.
PARTS = {
    "Smoothing": (ALL, {"smoothing": 0}),
    "Class weights": (ALL, {"class_weight": "balanced"}),
    "Choosing the description": (PICTURES + TEXTURES, {"description": "bands"}),
    "The window of 32 pixels": (BANDS, {"windows": (2, 8)}),
    "Windows that stop at edges": (ALL, (_windows, "_FEATURE_TOLERANCE", 1e9)),
    "Roughness": (ALL, (_windows, "window_features", without_roughness)),
    "A tolerance for each class": (ALL, (classifier, "class_spreads", one_tolerance)),
    "Smoothing by the labels' distance": (
        PICTURES + BANDS + TEXTURES,
        (classifier, "distance_between_classes", lambda points: np.inf),
    ),
    "Scaling by relevance": (ALL, (_last_step, "_relevance", lambda X, y: np.float32(1))),
    "Whitening": (
        ALL,
        (classifier, "fit_landmarks", partial(_last_step.fit_landmarks, whitening=0)),
    ),
    "Labels that are spread hint at the shares": (ALL, (_last_step, "_NEAR", 0)),
    "Projecting long vectors": (
        ("Indian", *TEXTURES),
        (_survey, "learn_projection", lambda *_: None),
    ),
    "The classes' means in that projection": (("Indian",), (_survey, "_OTHER_VARIATION", 1e6)),
    "Cells that borrow from neighbours": (RADAR, (_cells, "_NEIGHBOUR_SHARE", 0)),
    "Borders within cells": (RADAR + TEXTURES, (_borders, "border_probabilities", lambda *_: ())),
    "Copies in other lights": (
        TEXTURES,
        (classifier, "with_other_lights", lambda features, pixels, seed: pixels[:3]),
    ),
}


def data_sets(folder):
    """Yield the names and up to two trials of `scenes.protocols`, and of some harder cases."""
    for name, protocol, _, _, trials in scenes.protocols(folder):
        trials = list(itertools.islice(trials, 2))
        yield f"{name}, {protocol}", trials
        if name.startswith(TEXTURES):
            yield f"{name} in the shade", [(X, y, [0.5 * T[0]], Z) for X, y, T, Z in trials]
    yield "Simulated fields, one look", list(scenes.blocks(*simulated.farmland(looks=1), 10))[:2]
    yield "Simulated rivers", list(scenes.blocks(*simulated.rivers(), 10))[:2]


def make(**options):
    return rs.SceneClassifier(random_state=0, unlabelled=0, allow_unfamiliar=True, **options)


def tested(maps, truths):
    """Return the values of the maps at the labelled pixels."""
    return np.concatenate([np.asarray(m)[t > 0] for m, t in zip(maps, truths, strict=True)])


def scores(trials, descriptions, change):
    """Return the accuracy and the mean IoU in percent, with some parameters or a patch."""
    options, runs = change if isinstance(change, dict) else {}, []
    with contextlib.nullcontext() if change is options else patch.object(*change):
        for (train, labels, tests, truths), description in zip(trials, descriptions, strict=True):
            model = make(description=description).set_params(**options).fit(train, labels)
            pair = tested(truths, truths), tested(model.predict(tests), truths)
            runs.append([scenes.MEASURES[name](*pair) for name in ("accuracy", "mean IoU")])
    return 100 * np.mean(runs, axis=0)


def part_rows(sets):
    """Keep each trial's description, so that no part is credited with another choice of it."""
    cases = {
        name: (trials, [make().fit(*trial[:2]).description_ for trial in trials])
        for name, trials in sets.items()
    }
    whole = {name: scores(*case, {}) for name, case in cases.items()}
    for part, (affected, change) in PARTS.items():
        gains = {n: whole[n] - scores(*cases[n], change) for n in sets if n.startswith(affected)}
        best, worst = (pick(gains, key=lambda name: gains[name].sum()) for pick in (max, min))
        yield [part, *("{:+.1f} / {:+.1f}, {}".format(*gains[n], n) for n in (best, worst))]


def trust_rows(sets):
    for name, trials in sets.items():
        runs = []
        for train, labels, tests, truths in trials:
            model, truth = make().fit(train, labels), tested(truths, truths)
            found = tested(model.predict_proba(tests), truths)
            report = rs.datasets.held_out_report(model, train, labels)
            unfamiliar = tested(model.score_samples(tests), truths) < 0
            accuracy = np.mean(model.classes_[found.argmax(axis=1)] == truth)
            runs.append([accuracy, found.max(axis=1).mean(), report.accuracy, unfamiliar.mean()])
        yield [name, *(f"{100 * value:.1f}" for value in np.mean(runs, axis=0))]


def cluster_rows(sets):
    for name, ((_, _, tests, truths), *_) in {n.split(", ")[0]: t for n, t in sets.items()}.items():
        truth, row = tested(truths, truths), [name]
        for count in len(np.unique(truth)), "auto":
            model = make(n_clusters=count).fit(tests)
            index = adjusted_rand_score(truth, tested(model.predict(tests), truths))
            row.append(f"{100 * index:.0f} with {len(model.classes_)}")
        yield row


TABLES = {
    "parts": ("Gain in accuracy / mean IoU", ["Part", "Most", "Least"], part_rows),
    "trust": (
        "On new ground, %",
        ["Data", "Accuracy", "Confidence", "Report", "Unfamiliar"],
        trust_rows,
    ),
    "clusters": ("Adjusted Rand index, %", ["Data", "The true number", '"auto"'], cluster_rows),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as for benchmarks.scenes")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of absent classes.
        sets = dict(data_sets(options.data))
        for title, header, rows in map(TABLES.get, options.tables):
            print_table(title, header, rows(sets))


if __name__ == "__main__":
    main()
