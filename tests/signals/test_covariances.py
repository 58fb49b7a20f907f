import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2
from sklearn.exceptions import ConvergenceWarning

from riemann_sklearn import SignalCovariances
from riemann_sklearn.geometry import distance
from tests.oracles import adjoint, definite, noise

ROBUST = ["tyler", "huber"]


def signals(rng, hermitian, n_times):
    truth = definite(rng, (), 4, hermitian)
    white = noise(rng, (2, 4, n_times), hermitian) / (1 + hermitian) ** 0.5
    return np.linalg.cholesky(truth) @ white, truth


@pytest.mark.parametrize("estimator", ["scm", *ROBUST])
def test_gaussian_signals_give_the_true_covariance(rng, hermitian, estimator):
    X, truth = signals(rng, hermitian, 40_000)
    assert distance(SignalCovariances(estimator).fit_transform(X), truth).max() < 0.05
    shifted = SignalCovariances(estimator).fit_transform(X + 100)
    assert distance(shifted, truth).max() < 0.05


@pytest.mark.parametrize("estimator", ROBUST)
def test_fixed_point_and_robustness(rng, hermitian, estimator):
    X, truth = signals(rng, hermitian, 1001)
    X[:, :2, :20] *= 1e3
    M, beta = SignalCovariances(estimator, assume_centered=True).fit_transform(X), 1 + hermitian
    t = (X.conj() * np.linalg.solve(M, X)).sum(axis=1, keepdims=True).real
    if estimator == "tyler":
        weights = 4 / t
    else:
        cutoff = chi2.ppf(0.9, 4 * beta)
        weights = np.minimum(1, cutoff / (beta * t))
        weights /= chi2.expect(lambda x: min(x, cutoff), (4 * beta,)) / (4 * beta)
    assert_allclose(weights * X @ adjoint(X) / 1001, M, atol=1e-6)
    assert distance(M, truth).max() < 0.5


@pytest.mark.parametrize("estimator", ROBUST)
def test_units_rank_and_silence(rng, hermitian, estimator):
    X, transformer = (
        signals(rng, hermitian, 300)[0],
        SignalCovariances(estimator, assume_centered=True),
    )
    M = transformer.fit_transform(X)
    mixing = rng.normal(size=(6, 4)) * np.logspace(-13, 0, 6)[:, None]
    padded = np.concatenate([mixing @ X, np.zeros((2, 6, 400))], axis=-1)
    assert_allclose(transformer.fit_transform(padded), mixing @ M @ mixing.T, rtol=1e-5)
    assert not transformer.fit_transform(np.zeros((1, 3, 9))).any()
    assert np.linalg.matrix_rank(transformer.fit_transform(X[:1, :, :2])[0], 1e-10) == 2


@pytest.mark.parametrize("estimator", ROBUST)
@pytest.mark.parametrize(("m", "n_times"), [(1, 63), (2, 64), (3, 65), (9, 200)])
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_heavy_tails_reach_the_fixed_point(rng, estimator, m, n_times, quantile):
    X = rng.standard_cauchy((5, m, n_times))
    M = SignalCovariances(estimator, quantile=quantile, assume_centered=True).fit_transform(X)
    t, cutoff = (X * np.linalg.solve(M, X)).sum(axis=1, keepdims=True), chi2.ppf(quantile, m)
    weights = m / t
    if estimator == "huber":
        weights = np.minimum(1, cutoff / t) * m / chi2.expect(lambda x: min(x, cutoff), (m,))
    assert distance(weights * X @ adjoint(X) / n_times, M).max() < 1e-5


def test_bands_errors_and_warnings(rng):
    X = rng.normal(size=(3, 2, 4, 50))
    assert_allclose(SignalCovariances(assume_centered=True).fit_transform(X), X @ adjoint(X) / 50)
    with pytest.warns(ConvergenceWarning):
        SignalCovariances("tyler", max_iter=1).fit_transform(X)
    X[2, 1, 0, 7] = np.nan
    with pytest.raises(ValueError, match="Sample 2 of X is not finite"):
        SignalCovariances().fit(X)


def test_clipped_signals_fall_back_on_huber(rng):
    X = rng.normal(size=(2, 22, 1000))
    X[1, :, :60] = 5
    with pytest.warns(ConvergenceWarning, match="get the huber one"):
        M = SignalCovariances("tyler").fit_transform(X)
    assert_allclose(M[0], SignalCovariances("tyler").fit_transform(X[:1])[0])
    assert_allclose(M[1], SignalCovariances("huber").fit_transform(X[1:])[0])


@pytest.mark.parametrize("estimator", ["scm", *ROBUST])
def test_constant_channels_and_overflow(rng, estimator):
    X = rng.normal(size=(3, 4, 99))
    X[:, 2] = rng.normal(size=(3, 1))
    assert not SignalCovariances(estimator).fit_transform(X)[:, 2].any()
    X[1] *= 1e160
    with pytest.raises(ValueError, match="Sample 1 of X is not finite"):
        SignalCovariances(estimator).fit_transform(X)


@pytest.mark.parametrize("estimator", ["scm", *ROBUST])
def test_offsets_change_nothing(rng, hermitian, estimator):
    X, transformer = signals(rng, hermitian, 300)[0], SignalCovariances(estimator)
    offsets = 1e4 * noise(rng, (2, 4, 1), hermitian)
    assert_allclose(transformer.fit_transform(X + offsets), transformer.fit_transform(X), atol=1e-7)


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.float32, bool])
def test_the_default_is_numpys_covariance(rng, dtype):
    X = (rng.integers(0, 3, (5, 3, 40)) * 100).astype(dtype)
    expected = [np.cov(trial.astype(float), bias=True) for trial in X]
    assert_allclose(SignalCovariances().fit_transform(X), expected, atol=1e-10)
