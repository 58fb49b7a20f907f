"""What a release pickled must load, and answer the same, in every later one.

Record a new one with ``python -m tests.pickles.test_formats N``, on the oldest supported setup.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riemann_sklearn as rs
from tests.oracles import classes

FOLDER = Path(__file__).parent


def record(number):
    rng = np.random.default_rng(0)
    X, y = classes(rng, 10, (2, 2, 2), hermitian=True)
    images, mixture = rng.random((2, 16, 16)), rs.WishartMixture(2, random_state=0)
    models = [
        (rs.HuberCentroidClassifier(), X, "predict_log_proba"),
        (rs.MixtureClassifier(random_state=0), X, "predict_log_proba"),
        (rs.RiemannianGaussianMixture("bic", random_state=0), X, "score_samples"),
        (mixture, X, "score_samples"),
        (rs.RiemannianKMeans(2, random_state=0), X, "transform"),
        (rs.TangentSpace(), X, "transform"),
        (rs.Regularizer(0.1), X, "transform"),
        (rs.FisherVectors(random_state=0), X, "transform"),
        (rs.SignalCovariances("huber"), images[:, :2], "transform"),
        (rs.SubbandCovariances(), images, "transform"),
        (rs.SubbandCovariances("gabor", 1, "structure", normalize=True), images, "transform"),
    ]
    fitted = [(model.fit(data, y), data[:2], method) for model, data, method in models]
    fitted += [
        (law.fit(X), X[:2], "logpdf") for law in (rs.stats.RiemannianGaussian, rs.stats.Wishart)
    ]
    entries = [
        (model, data, method, getattr(model, method)(data)) for model, data, method in fitted
    ]
    with open(FOLDER / f"format-{number}.pickle", "xb") as file:
        pickle.dump(entries, file, protocol=4)


@pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
@pytest.mark.parametrize("number", [1])
def test_old_pickles_answer_the_same(number):
    entries = pickle.loads((FOLDER / f"format-{number}.pickle").read_bytes())
    for model, data, method, expected in entries:
        assert_allclose(getattr(model, method)(data), expected, rtol=1e-6, atol=1e-7)
        assert repr(model)  # An estimator's repr reads every parameter.


if __name__ == "__main__":
    record(sys.argv[1])
