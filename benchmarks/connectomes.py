"""Accuracy on fMRI connectomes, by metric and classifier."""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import riemann_sklearn as rs

from .timing import print_table


def rows(X, y):
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    for metric in ["riemann", "logeuclid", "logchol", "wasserstein", "euclid"]:
        models = [
            rs.HuberCentroidClassifier(metric=metric),
            make_pipeline(rs.TangentSpace(metric=metric), LogisticRegression()),
            make_pipeline(rs.PairwiseDistances(metric, "rbf"), SVC(kernel="precomputed")),
        ]
        scores = (cross_val_score(model, X, y, cv=folds).mean() for model in models)
        yield [f'`"{metric}"`', *(f"{100 * score:.1f}" for score in scores)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="an .npz file with the matrices X and the labels y")
    data = np.load(parser.parse_args().file)
    header = ["`metric`", "Huber centroids", "Tangent space, logistic regression", "Kernel, SVC"]
    print_table("Accuracy, %", header, rows(data["X"], data["y"]))


if __name__ == "__main__":
    main()
