"""Compare our texture classifier, the papers' and local binary patterns, on one thread."""

import argparse
import importlib.util

import numpy as np
from scipy import ndimage
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn.textures._comparison import evaluate, half_splits, pipelines

from . import peers
from .timing import print_table, timed


def shrinkage_lda():
    return LinearDiscriminantAnalysis("lsqr", "auto")


def contenders():
    ours = pipelines()
    orientations = rs.SubbandCovariances("dtcwt", 3, "orientations")
    return {
        "`make_texture_classifier()`": ours["make_texture_classifier()"],
        '"orientations" + tangent space + LDA': make_pipeline(
            orientations, rs.TangentSpace(), shrinkage_lda()
        ),
        "Local binary patterns + LDA": make_pipeline(
            FunctionTransformer(peers.binary_patterns), shrinkage_lda()
        ),
        "The papers': DT-CWT + Gaussian mixtures": ours["DT-CWT + Gaussian mixtures"],
    }


def kappa(model, trained_on, tested_on, target, splits):
    """Return κ in percent, where the test patches may have other features."""
    scores = [
        cohen_kappa_score(
            target[test],
            clone(model).fit(trained_on[train], target[train]).predict(tested_on[test]),
        )
        for train, test in splits
    ]
    return f"{100 * np.mean(scores):.2f}"


def zoomed(image, factor):
    """Magnify about the centre, to the same size."""
    offset = (1 - 1 / factor) * (np.array(image.shape) - 1) / 2
    return ndimage.affine_transform(image, [1 / factor] * 2, offset)


def accuracy_rows(textures, with_changes):
    images, target, rng = textures.images, textures.target, np.random.default_rng(0)
    disjoint = rs.datasets.disjoint_splits(textures)
    changes = []
    if with_changes:
        changes = [
            images * 2 ** rng.uniform(-1, 1, (len(images), 1, 1)).astype(np.float32),
            rs.datasets.add_luminosity_gradient(images),
            np.array([zoomed(image, rng.uniform(1, 1.4)) for image in images]),
        ]
    halves = [
        [tuple(rows[target[rows] % 2 == parity] for rows in split) for split in disjoint]
        for parity in (0, 1)
    ]
    for name, model in contenders().items():
        if images.ndim == 4 and "binary" in name:
            continue
        features, classifier = model[0], model[1:]
        evaluate(
            classifier,
            features.fit_transform(images[::10]),
            target[::10],
            half_splits(target[::10], 1),
        )
        X, feature_time = timed(lambda features=features: features.transform(images))
        scores, (train, test) = evaluate(classifier, X, target, disjoint), disjoint[0]
        fitted, fit_time = timed(lambda c=classifier, X=X, rows=train: c.fit(X[rows], target[rows]))
        predict_time = timed(lambda c=fitted, X=X, rows=test: c.predict(X[rows]))[1]
        yield [
            name,
            f"{scores.kappa.mean():.2f}",
            *(
                kappa(classifier, X, X, target, splits)
                for splits in [*halves, half_splits(target, 10)]
            ),
            f"{1e3 * (feature_time / len(X) + predict_time / len(test)):.3f}",
            f"{fit_time:.2f}",
            *(kappa(classifier, X, features.transform(each), target, disjoint) for each in changes),
        ]


def against_dtcwt(textures):
    images, target = textures.images, textures.target
    ((train, test),) = half_splits(target, 1)

    def whole_job():
        X = rs.SubbandCovariances("dtcwt").fit_transform(images)
        return rs.MixtureClassifier(random_state=0).fit(X[train], target[train]).predict(X[test])

    whole_job()
    ours, theirs = (
        timed(whole_job)[1],
        timed(lambda: [len(peers.dtcwt_subbands(x)) for x in images])[1],
    )
    print(
        f"Features, BIC fit and prediction: {ours:.2f} s. dtcwt's transforms alone: {theirs:.2f} s."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a texture folder, such as the 40 VisTex images")
    parser.add_argument(
        "--dtcwt", action="store_true", help="only time the papers' job against dtcwt"
    )
    options = parser.parse_args()
    if options.dtcwt and not importlib.util.find_spec("dtcwt"):
        parser.error("--dtcwt needs the dtcwt extra")
    threadpool_limits(1)
    grey = rs.datasets.load_textures(options.folder)
    if options.dtcwt:
        against_dtcwt(grey)
        return
    header = [
        "Pipeline",
        "Disjoint κ",
        "Even classes",
        "Odd classes",
        "Papers' split",
        "ms per patch",
        "Fit, s",
    ]
    print_table("Grey", [*header, "Brightness", "Gradient", "Zoom"], accuracy_rows(grey, True))
    print_table(
        "Colour",
        header,
        accuracy_rows(rs.datasets.load_textures(options.folder, color=True), False),
    )


if __name__ == "__main__":
    main()
