"""Compare our texture classifier with release 0.1.0's, the papers' and local binary patterns."""

import argparse
import importlib.util
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import cohen_kappa_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, PolynomialFeatures
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs
from riemann_sklearn.textures._comparison import half_splits, pipelines

from . import peers
from .timing import best_times, print_table, timed


def first_recipe():
    """Return release 0.1.0's classifier, on today's filter engine."""
    return make_pipeline(
        rs.SubbandCovariances("dtcwt", 3, "structure", normalize=True),
        rs.TangentSpace(),
        LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1),
        PolynomialFeatures(degree=1),
        Normalizer(),
        KNeighborsClassifier(3, weights="distance"),
    )


def contenders(color):
    found = {
        "`make_texture_classifier()`": rs.make_texture_classifier(),
        "Release 0.1.0's recipe": first_recipe(),
        "The papers': DT-CWT + Gaussian mixtures": pipelines()["DT-CWT + Gaussian mixtures"],
    }
    if not color:
        found["Local binary patterns + LDA"] = make_pipeline(
            FunctionTransformer(peers.binary_patterns), LinearDiscriminantAnalysis("lsqr", "auto")
        )
    return found


def kappas(model, inputs, target, splits):
    """Return κ in percent on each form of the input, after training on the first."""
    scores = []
    for train, test in splits:
        fitted = clone(model).fit(inputs[0][train], target[train])
        scores.append([cohen_kappa_score(target[test], fitted.predict(X[test])) for X in inputs])
    return [f"{100 * kappa:.2f}" for kappa in np.mean(scores, axis=0)]


def accuracy_rows(textures, models):
    images, target, splits = textures.images, textures.target, rs.datasets.disjoint_splits(textures)
    train, test = splits[0]
    X, y, new = images[train], target[train], images[test[::4]]
    fits = best_times(*(partial(model.fit, X, y) for model in models.values()))
    predictions = best_times(*(partial(m.predict, new) for m in models.values()), seconds=4)
    lit = rs.datasets.add_luminosity_gradient(images)
    for (name, model), fit, predict in zip(models.items(), fits, predictions, strict=True):
        if "binary" in name:  # These features are slow, and the same in every split.
            scores = kappas(model[1:], list(map(model[0].transform, [images, lit])), target, splits)
        else:
            scores = kappas(model, [images, lit], target, splits)
        yield [name, *scores, f"{1e3 * predict / len(new):.3f}", f"{fit:.2f}"]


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
    if options.dtcwt:
        against_dtcwt(rs.datasets.load_textures(options.folder))
        return
    header = ["Pipeline", "Disjoint κ", "Under a ramp of light", "ms per patch", "Fit, s"]
    for title, color in ("Grey", False), ("Colour", True):
        textures = rs.datasets.load_textures(options.folder, color=color)
        print_table(title, header, accuracy_rows(textures, contenders(color)))


if __name__ == "__main__":
    main()
