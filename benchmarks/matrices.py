"""Accuracy, confidence and time on thirteen tasks of real matrices, with clean and wrong labels."""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from pyriemann.tangentspace import TangentSpace as PeerTangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .timing import print_table


class TangentPeer:
    """pyRiemann's tangent space of each band, and a scikit-learn classifier."""

    def __init__(self, classifier):
        self.classifier = classifier

    def fit(self, X, y):
        self.spaces = [PeerTangentSpace().fit(band) for band in _bands(X)]
        self.classifier.fit(self._vectors(X), y)
        return self

    def predict(self, X):
        return self.classifier.predict(self._vectors(X))

    def _vectors(self, X):
        pairs = zip(self.spaces, _bands(X), strict=True)
        vectors = np.hstack([space.transform(band) for space, band in pairs])
        return np.hstack([vectors.real, vectors.imag]) if np.iscomplexobj(vectors) else vectors


def _bands(X):
    return X.reshape(len(X), -1, *X.shape[-2:]).swapaxes(0, 1)


MODELS = {
    "Recipe": rs.make_matrix_classifier,
    "Wrapped": lambda: rs.MixtureClassifier(rs.WrappedGaussianMixture("bic"), random_state=0),
    "Hajri": partial(rs.MixtureClassifier, random_state=0),
    "Huber": rs.HuberCentroidClassifier,
    "SVC": lambda: TangentPeer(GridSearchCV(SVC(), {"C": [1, 10, 100]}, cv=3)),
    "LDA": lambda: TangentPeer(LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")),
}
CLUSTERERS = {
    "`RiemannianKMeans`": rs.RiemannianKMeans,
    "`RiemannianGaussianMixture`": rs.RiemannianGaussianMixture,
    "`WrappedGaussianMixture`": rs.WrappedGaussianMixture,
}


def load_tasks(folder):
    """Return each task's splits, as training matrices and labels, then test ones."""
    tasks = {}
    for path in sorted(folder.glob("*.npz")):
        data = np.load(path)
        X, y, tasks[path.stem] = data["X"], np.unique(data["y"], return_inverse=True)[1], []
        for fold in data["folds"]:
            train, test, repair = fold == 1, fold == 2, rs.Regularizer()
            tasks[path.stem].append(
                (repair.fit_transform(X[train]), y[train], repair.transform(X[test]), y[test])
            )
    return tasks


def mislabelled(y, share, rng):
    """Give a random share of the samples another class at random."""
    rows, n_classes = rng.permutation(len(y))[: round(share * len(y))], y.max() + 1
    wrong = y.copy()
    wrong[rows] = (y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return wrong


def evaluate(make, splits, wrong_share, seed=0):
    """Return the mean accuracy and confidence in percent, and the seconds to fit and predict."""
    rng, results = np.random.default_rng(seed), []
    for X, y, new, truth in splits:
        labels, start = mislabelled(y, wrong_share, rng), time.process_time()
        model = make().fit(X, labels)
        accuracy, seconds = np.mean(model.predict(new) == truth), time.process_time() - start
        has_proba = hasattr(model, "predict_proba")
        confidence = model.predict_proba(new).max(axis=1).mean() if has_proba else np.nan
        results.append([100 * accuracy, 100 * confidence, seconds])
    return np.mean(results, axis=0)


def rand_index(make, splits, n_seeds=3):
    """Return the adjusted Rand index in percent, at the true K, on the first training set."""
    X, y = splits[0][:2]
    found = (make(y.max() + 1, random_state=seed).fit_predict(X) for seed in range(n_seeds))
    return 100 * np.mean([adjusted_rand_score(y, labels) for labels in found])


def print_by_task(title, columns, tasks, values, digits=1):
    names, values = [*tasks, "**Mean**"], np.vstack([values, np.mean(values, axis=0)])
    cells = ([f"{value:.{digits}f}" for value in row] for row in values)
    rows = ([name, *row] for name, row in zip(names, cells, strict=True))
    print_table(title, ["Task", *columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--only", choices=MODELS, nargs="+", default=list(MODELS))
    parser.add_argument("--clusters", action="store_true", help="cluster instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    threadpool_limits(1)
    tasks = load_tasks(options.data / "matrices")
    if options.clusters:
        found = [[rand_index(make, s) for make in CLUSTERERS.values()] for s in tasks.values()]
        print_by_task("Adjusted Rand index", CLUSTERERS, tasks, found)
        return
    makers = [MODELS[name] for name in options.only]
    # The wrong labels go first, which keeps the loading of kernels out of the times.
    wrong, clean = (
        np.array([[evaluate(make, splits, share) for make in makers] for splits in tasks.values()])
        for share in (0.2, 0)
    )
    print_by_task("Accuracy", options.only, tasks, clean[..., 0])
    print_by_task("Accuracy, with a fifth of the labels wrong", options.only, tasks, wrong[..., 0])
    print_by_task("Confidence less accuracy", options.only, tasks, clean[..., 1] - clean[..., 0])
    print_by_task("Seconds to fit and predict one split", options.only, tasks, clean[..., 2], 3)


if __name__ == "__main__":
    main()
