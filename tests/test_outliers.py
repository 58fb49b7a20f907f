import numpy as np
import pytest
from numpy.testing import assert_allclose

from riemann_sklearn import OutlierDetector
from riemann_sklearn.geometry import distance, mean
from riemann_sklearn.stats import RiemannianGaussian
from tests.oracles import definite


@pytest.mark.parametrize("n", [3, 8, 30, 100, 2000])
@pytest.mark.parametrize("m", [1, 3, 22])
def test_clean_data_of_any_size_is_rarely_flagged(rng, n, m):
    new, shares = definite(rng, 1000, m), []
    for _ in range(min(3000 // n, 30)):
        model = OutlierDetector().fit(X := definite(rng, n, m))
        shares.append([(model.predict(samples) == -1).mean() for samples in (X, new)])
    assert np.mean(shares, axis=0).max() <= 0.03


@pytest.mark.parametrize("metric", ["riemann", "logeuclid"])
@pytest.mark.parametrize("outliers", ["one tight clump", "scattered"])
def test_nearly_half_may_be_bad(rng, hermitian, metric, outliers):
    X = definite(rng, (200, 2), 4, hermitian, looks=10)
    gains = np.exp(rng.choice([-1, 1], (96, 1, 1, 1)) * rng.uniform(2, 9, (96, 1, 1, 1)))
    X[:96] = (
        X[:96] * gains
        if outliers == "scattered"
        else RiemannianGaussian(9 * X[0], 0.01).rvs(96, rng)
    )
    model = OutlierDetector(metric=metric).fit(X)
    assert (model.predict(X[:96]) == -1).all()
    assert (model.predict(X[96:]) == -1).mean() <= 0.03
    assert distance(model.center_, mean(X[96:])).max() < 0.1


def test_scores_and_a_given_contamination(rng):
    model = OutlierDetector(0.1).fit(X := definite(rng, 200, 3))
    assert_allclose(model.score_samples(X), -distance(X, model.center_))
    assert (model.predict(X) == -1).sum() == 20
    assert (OutlierDetector().fit_predict(X[[0] * 9 + [1]]) == [1] * 9 + [-1]).all()


@pytest.mark.parametrize(("looks", "deviation"), [(15, 0.3), (50, 0.1)])
def test_sound_samples_may_differ_mostly_in_power(rng, looks, deviation):
    X = definite(rng, 500, 22, looks=looks) * np.exp(rng.normal(0, deviation, (500, 1, 1)))
    assert (OutlierDetector().fit_predict(X) == -1).mean() <= 0.03


@pytest.mark.parametrize("metric", ["wasserstein", "euclid"])
@pytest.mark.parametrize("unit", [1e-26, 1e9])
def test_units_change_nothing(rng, metric, unit):
    X = definite(rng, 200, 4, looks=25) * np.where(np.arange(200) < 20, 10, 1)[:, None, None]
    flags = OutlierDetector(metric=metric).fit_predict(unit * X)
    assert (flags == OutlierDetector(metric=metric).fit_predict(X)).all()
    assert (flags[:20] == -1).all()


def test_fast_forgetting_still_flags(rng):
    model = OutlierDetector(forgetting=0.3)
    for sample in (X := definite(rng, 300, 4, looks=25)):
        model.partial_fit([sample])
    assert (model.predict(10 * X) == -1).all()


def test_singular_samples_are_flagged_and_indefinite_ones_refused(rng):
    X = RiemannianGaussian(np.eye(4), 0.1).rvs(50, random_state=0)
    model, batch = OutlierDetector().fit(X), X[:4].copy()
    batch[1], batch[2, 0], batch[2, :, 0] = 0, 0, 0
    assert model.predict(batch).tolist() == [1, -1, -1, 1]
    assert_allclose(model.score_samples(batch)[3], model.score_samples(X[3:4]))
    with pytest.raises(ValueError, match=r"Sample 0 of X.*negative"):
        model.predict(-batch)
