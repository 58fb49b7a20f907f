"""What each mechanism of the "erp" and "ssvep" recipes buys, by taking out one at a time."""

import argparse
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from . import eeg_tasks as tasks
from .timing import print_table


def constant(value):
    return lambda *args: value


def unweighed(trials, n_filled):
    return trials, np.ones(len(trials))


def prior_weights(evidence, priors, labels, costs, prior):
    return prior[0]


def flat_profile(energies, count):
    return np.ones(energies.shape)


#: Each mechanism's name within riemann_sklearn.signals, and what stands in for it.
ERP = {
    "Each trial's own background": ("erp.classifier.against_own_background", unweighed),
    "The responses' times and frequencies": ("erp._evoked.profile", flat_profile),
    "The responses' places": ("_matched_filter.profile", flat_profile),
    "Room for the noise to drift": ("_matched_filter._DRIFT", 0.0),
    "The channels' means": ("erp.classifier.means_tell_classes", constant(False)),
    "A higher rate for brief trials": ("erp.decimation._AUTO_RATES", (40.0, 40.0)),
}
SSVEP = {
    "EM without labels": ("ssvep._power._ROUNDS", 0),
    "A noise level for each line": ("ssvep._power._SMOOTHING", 1e3),
    "Weights from held-out trials": ("ssvep.classifier.fit_weights", prior_weights),
    "The background at rest": ("ssvep.classifier.SSVEPClassifier._fit_background", constant(0.0)),
    "Waveforms": ("ssvep.classifier.SSVEPClassifier._fit_waveforms", constant(0.0)),
    "The responses' places": ("_matched_filter.profile", flat_profile),
    "Components beyond eight": ("ssvep.covariances._MOST_COMPONENTS", 8),
}


def mean_scores(chosen):
    return np.array([task.by_person(task.ours).mean() for task in chosen])


def rows(chosen, mechanisms):
    whole = mean_scores(chosen)
    yield "Nothing", *(f"{score:.1f}" for score in whole)
    for name, (target, stand_in) in mechanisms.items():
        with patch(f"riemann_sklearn.signals.{target}", stand_in):
            changes = mean_scores(chosen) - whole
        yield name, *(f"{change:+.1f}" for change in changes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    data = parser.parse_args().data
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    with threadpool_limits(1):
        for title, chosen, mechanisms in [
            ("Evoked responses", [*tasks.erp_tasks(data), tasks.code_task(data)], ERP),
            ("Flicker", list(tasks.ssvep_tasks(data)), SSVEP),
        ]:
            header = ["Taken out", *(task.title for task in chosen)]
            print_table(title, header, rows(chosen, mechanisms))


if __name__ == "__main__":
    main()
