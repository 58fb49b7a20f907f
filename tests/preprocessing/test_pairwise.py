import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from riemann_sklearn import PairwiseDistances
from riemann_sklearn.geometry import distance
from tests.oracles import classes, definite


@pytest.mark.parametrize(
    "metric", ["riemann", "logeuclid", "wasserstein", "logdet", "kullback_sym"]
)
def test_distances_and_kernels(rng, hermitian, metric):
    X, new = np.split(definite(rng, (30, 2), 3, hermitian), [20])
    within, between = (
        np.linalg.norm(distance(A[:, None], X, metric=metric), axis=-1) for A in (X, new)
    )
    model = PairwiseDistances(metric)
    assert_allclose(model.fit_transform(X), within, atol=1e-12)
    assert_allclose(model.transform(new), between)
    model.set_params(kernel="rbf").fit(X)
    assert_allclose(model.width_, np.median(within[within > 0]) / 2)
    assert_allclose(model.transform(new), np.exp(-(between**2) / (2 * model.width_**2)))


@pytest.mark.parametrize("m", [2, 22])
@pytest.mark.parametrize("metric", ["riemann", "wasserstein"])
def test_the_default_width_suits_any_size_and_unit(rng, m, metric):
    X, y = classes(rng, 20, (m, m))
    for kernel, last in [
        ("rbf", SVC(kernel="precomputed")),
        (None, KNeighborsClassifier(metric="precomputed")),
    ]:
        model = make_pipeline(PairwiseDistances(metric, kernel), last)
        assert cross_val_score(model, 1e-12 * X, y).mean() > 0.95


def test_the_training_set_is_copied(rng):
    X = definite(rng, 5, 2)
    model, before = PairwiseDistances().fit(X), X.copy()
    X *= 2
    assert_allclose(model.transform(before).diagonal(), 0)
