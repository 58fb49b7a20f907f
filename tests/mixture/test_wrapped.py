import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from riemann_sklearn import RiemannianGaussianMixture, TangentSpace, WrappedGaussianMixture
from riemann_sklearn.stats import RiemannianGaussian, Wishart
from tests.oracles import apply, definite


def cigars(rng, n, count=3):
    """Clusters that are long in one direction, and lie side by side in another."""
    labels = np.arange(n) % count
    vectors = rng.normal(size=(n, 3)) * [0.3, 0.05, 0.05] + np.outer(labels, [0, 0.6, 0])
    return TangentSpace().fit(np.eye(2)[None]).inverse_transform(vectors), labels


def test_the_density_integrates_to_one_over_the_entries_of_a_matrix(rng):
    """The Riemannian volume of [[a, b], [b, c]] is √2 det^(-3/2) da db dc."""
    model = WrappedGaussianMixture(2, random_state=0).fit(definite(rng, 300, 2, looks=3))
    logs, turns = np.linspace(-6, 5, 56), np.linspace(-4, 4, 41)
    u, v, t = (axis.ravel() for axis in np.meshgrid(logs, logs, turns))
    a, c, root = np.exp(u), np.exp(v), np.exp((u + v) / 2)
    b = root * np.tanh(t)
    X = np.stack([a, b, b, c], axis=1).reshape(-1, 2, 2)
    cells = a * c * root / np.cosh(t) ** 2 * 0.2**3
    volumes = np.sqrt(2) * np.linalg.det(X) ** -1.5 * cells
    assert np.exp(model.score_samples(X)) @ volumes == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("shape", [(3, 3), (2, 2, 2)])
def test_importance_sampling_from_a_wishart_law_finds_a_mass_of_one(rng, hermitian, shape):
    X = definite(rng, (300, *shape[:-2]), shape[-1], hermitian, looks=4)
    model = WrappedGaussianMixture(2, random_state=0).fit(X)
    law = Wishart(X.mean(axis=0), 2 * shape[-1] + 1)
    draws = law.rvs(100_000, rng)
    ratios = np.exp(model.score_samples(draws) - law.logpdf(draws))
    assert ratios.mean() == pytest.approx(1, abs=0.03)


def test_the_density_is_the_gaussians_over_a_numerical_jacobian(rng, hermitian):
    X = definite(rng, 60, 3, hermitian, looks=1)
    model = WrappedGaussianMixture(2, random_state=0).fit(X)
    chart = TangentSpace().fit(model.reference_[None])
    vector = chart.transform(X[:1])[0]
    steps = 1e-6 * np.eye(len(vector))
    velocities = (
        chart.inverse_transform(vector + steps) - chart.inverse_transform(vector - steps)
    ) / 2e-6
    whitener = apply(lambda values: values**-0.5, X[0])
    frame = (whitener @ velocities @ whitener).reshape(len(vector), -1)
    log_jacobian = np.linalg.slogdet((frame @ frame.conj().T).real)[1] / 2
    means = chart.transform(model.means_)
    flat = [multivariate_normal(mean, model.covariance_).logpdf(vector) for mean in means]
    expected = logsumexp(flat, b=model.weights_) - log_jacobian
    assert model.score_samples(X[:1])[0] == pytest.approx(expected, abs=1e-5)


def test_without_a_prior_it_is_scikit_learns_tied_mixture(rng):
    X, _ = cigars(rng, 300)
    model = WrappedGaussianMixture(3, prior_strength=0, tol=1e-9, random_state=0).fit(X)
    chart = TangentSpace().fit(model.reference_[None])
    options = {"covariance_type": "tied", "reg_covar": 0, "tol": 1e-9}
    peer = GaussianMixture(3, means_init=chart.transform(model.means_), **options)
    peer.fit(chart.transform(X))
    assert_allclose(model.covariance_, peer.covariances_, atol=1e-6)
    assert_allclose(model.predict_proba(X), peer.predict_proba(chart.transform(X)), atol=1e-4)


def test_the_bic_counts_clusters_and_compares_between_families(rng):
    X, labels = cigars(rng, 600)
    wrapped = WrappedGaussianMixture("bic", random_state=0).fit(X)
    assert adjusted_rand_score(labels, wrapped.predict(X)) > 0.99
    assert wrapped.bic_path_.min() == pytest.approx(wrapped.bic(X), rel=1e-6)
    assert wrapped.bic(X) < RiemannianGaussianMixture("bic", random_state=0).fit(X).bic(X)
    round_ = RiemannianGaussian(np.eye(4), 0.3).rvs(600, rng)
    wrapped, plain = WrappedGaussianMixture().fit(round_), RiemannianGaussianMixture().fit(round_)
    assert plain.bic(round_) < wrapped.bic(round_)


def test_draws_have_the_fitted_law(rng):
    model = WrappedGaussianMixture(3, prior_strength=0, random_state=0).fit(cigars(rng, 300)[0])
    draws, labels = model.sample(20_000)
    chart = TangentSpace().fit(model.reference_[None])
    residuals = chart.transform(draws) - chart.transform(model.means_)[labels]
    assert_allclose(np.bincount(labels) / 20_000, model.weights_, atol=0.02)
    assert_allclose(residuals.T @ residuals / 20_000, model.covariance_, rtol=0.05, atol=5e-4)


@pytest.mark.parametrize("prior_strength", [0, 2])
def test_the_objective_never_falls(rng, hermitian, prior_strength):
    model = WrappedGaussianMixture(3, tol=0, max_iter=20, prior_strength=prior_strength)
    with pytest.warns(ConvergenceWarning):
        model.fit(definite(rng, 200, 3, hermitian))
    assert np.diff(model.lower_bounds_).min() > -1e-10
    assert model.lower_bounds_[-1] > model.lower_bounds_[0]


def test_online_em_ends_near_the_fit_of_all_samples(rng):
    (X, _), (new, _) = cigars(rng, 1500), cigars(rng, 500)
    online = WrappedGaussianMixture(3, random_state=0)
    for part in np.split(X, 10):
        online.partial_fit(part)
    whole = WrappedGaussianMixture(3, random_state=0).fit(X)
    assert online.score(new) == pytest.approx(whole.score(new), abs=0.05)


def test_more_dimensions_than_samples_keep_few_axes(rng):
    X = definite(rng, 40, 30)
    model = WrappedGaussianMixture("bic").fit(X[:20])
    assert len(model.axes_) <= 20
    assert np.isfinite(model.score_samples(X[20:])).all()
