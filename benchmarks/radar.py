"""Small shapes in simulated radar scenes, and the estimators of matrices on a real one."""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import riemann_sklearn as rs

from . import inputs, simulated
from .timing import print_table, timed

WINDOW, TILE = 8, 64


def block_draws(labels, count):
    """Yield four (train, test) that alternate the colours, with `count` labels a class."""
    for seed, (train, test) in enumerate(2 * rs.datasets.block_splits(labels)):
        yield simulated.draw_labels(train, count, seed), test


def with_context(scene, train):
    return rs.SceneClassifier(random_state=0).fit_predict(scene, train)


def pixel_by_pixel(scene, train):
    model = make_pipeline(rs.Regularizer(), rs.MixtureClassifier(random_state=0))
    return rs.predict_map(model.fit(scene[train > 0], train[train > 0]), scene)


def class_average(method, scene, draws):
    runs = [
        balanced_accuracy_score(test[test > 0], method(scene, train).filled(0)[test > 0])
        for train, test in draws
    ]
    return f"{100 * np.mean(runs):.1f}"


def simulated_rows():
    scenes = {
        "Fields of 12 to 40 pixels, 4 looks": simulated.farmland(seed=10),
        "The same, a single look": simulated.farmland(looks=1, seed=10),
        "Fields of 10 to 30 pixels, crops more alike": simulated.farmland(
            512, (10, 30), 0.2, seed=11
        ),
        "Rivers of 5 pixels and farms of 7": simulated.rivers(seed=12),
    }
    for name, (scene, truth) in scenes.items():
        draws = {count: list(block_draws(truth, count)) for count in (10, 100)}
        averages = [class_average(with_context, scene, folds) for folds in draws.values()]
        yield [name, *averages, class_average(pixel_by_pixel, rs.multilook(scene, 5), draws[100])]


def pixel_rows(scene, labels):
    equal_priors = np.full(labels.max(), 1 / labels.max())
    models = {
        "`MixtureClassifier()`": rs.MixtureClassifier(random_state=0),
        '`MixtureClassifier(WishartMixture("bic"))`': rs.MixtureClassifier(
            rs.WishartMixture("bic"), random_state=0
        ),
        "`HuberCentroidClassifier()`": rs.HuberCentroidClassifier(),
        "Minimum distance to mean": rs.HuberCentroidClassifier(np.inf),
        "Classic Wishart classifier": rs.MixtureClassifier(
            rs.WishartMixture(dof=4), priors=equal_priors
        ),
    }
    for name, classifier in models.items():
        runs = []
        for seed in range(3):
            model, train = (
                make_pipeline(rs.Regularizer(), classifier),
                inputs.training_pixels(labels, seed=seed),
            )
            fit_time = timed(lambda m=model, at=train: m.fit(scene[at], labels[at]))[1]
            found, map_time = timed(lambda m=model: rs.predict_map(m, scene))
            unseen = labels > 0
            unseen[train] = False
            runs.append([100 * (found == labels)[unseen].mean(), fit_time, map_time])
        yield [
            name,
            f"{np.mean(runs, axis=0)[0]:.1f}",
            *(f"{t:.2f}" for t in np.min(runs, axis=0)[1:]),
        ]


def windows(array):
    """Cut (rows, cols, ...) into bags (n, WINDOW², ...) that do not overlap."""
    rows, columns = (length // WINDOW for length in array.shape[:2])
    grid = array[: rows * WINDOW, : columns * WINDOW].reshape(
        rows, WINDOW, columns, WINDOW, *array.shape[2:]
    )
    return grid.swapaxes(1, 2).reshape(rows * columns, WINDOW**2, *array.shape[2:])


def window_rows(scene, labels):
    pixels = rs.Regularizer().fit_transform(scene.reshape(-1, 3, 3)).reshape(scene.shape)
    bags, bag_labels = windows(pixels), windows(labels)
    y, is_pure = bag_labels[:, 0], bag_labels.min(axis=1) == bag_labels.max(axis=1)
    is_black = windows((np.indices(labels.shape) // TILE).sum(axis=0) % 2)[:, 0] == 1
    train, test = (is_pure & (y > 0) & (is_black == colour) for colour in (True, False))

    def linear():
        return StandardScaler(), LogisticRegression(max_iter=2000)

    def word_counts(bags, codebook):
        words = codebook.predict(bags.reshape(-1, 3, 3)).reshape(len(bags), -1)
        return np.sqrt([np.bincount(row, minlength=codebook.n_clusters) for row in words])

    average = FunctionTransformer(lambda bags: bags.mean(axis=1))
    codebook = rs.RiemannianKMeans(64, n_init=1, tol=0.01, random_state=0).fit(
        bags[train, ::8].reshape(-1, 3, 3)
    )
    models = {
        "Window's average + `HuberCentroidClassifier`": [average, rs.HuberCentroidClassifier()],
        "Window's average + `MixtureClassifier`": [average, rs.MixtureClassifier(random_state=0)],
        "Window's average + `TangentSpace` + logistic regression": [
            average,
            rs.TangentSpace(),
            *linear(),
        ],
        "Counts of 64 `RiemannianKMeans` words + logistic regression": [
            FunctionTransformer(word_counts, kw_args={"codebook": codebook}),
            *linear(),
        ],
        "`FisherVectors` + logistic regression": [rs.FisherVectors(random_state=0), *linear()],
    }
    for name, steps in models.items():
        model = make_pipeline(*steps).fit(bags[train], y[train])
        yield [name, f"{100 * model.score(bags[test], y[test]):.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds T3/ and labels.png, in which 0 is unlabelled")
    data = inputs.radar_scene(parser.parse_args().folder)
    header = ["Scene", "10 labels a class", "100", "100, 5 x 5 means pixel by pixel"]
    print_table("Simulated scenes, class average", header, simulated_rows())
    print_table("Pixels", ["Classifier", "Accuracy, %", "Fit, s", "Map, s"], pixel_rows(*data))
    print_table("Windows", ["Pipeline", "Accuracy, %"], window_rows(*data))


if __name__ == "__main__":
    main()
