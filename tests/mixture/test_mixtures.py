import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold

from riemann_sklearn import RiemannianGaussianMixture, WishartMixture
from riemann_sklearn.geometry import distance
from riemann_sklearn.stats import RiemannianGaussian, Wishart
from tests.oracles import definite, with_spectrum

FAMILIES = {
    RiemannianGaussianMixture: (RiemannianGaussian, "sigmas_", [0.15, 0.3, 0.2]),
    WishartMixture: (Wishart, "dofs_", [60, 15, 30]),
}
pytestmark = pytest.mark.parametrize("Mixture", FAMILIES)


def known_mixture(Mixture, rng, hermitian, sizes=(200, 300, 500)):
    law, _, spreads = FAMILIES[Mixture]
    means = definite(rng, (3, 2), 2, hermitian, looks=9) * np.reshape([1, 4, 16], (3, 1, 1, 1))
    return np.vstack(
        [law(*p).rvs(n, rng) for *p, n in zip(means, spreads, sizes, strict=True)]
    ), means


def test_bic_recovers_a_known_mixture(Mixture, rng, hermitian):
    X, means = known_mixture(Mixture, rng, hermitian)
    law, name, spreads = FAMILIES[Mixture]
    model = Mixture("bic", 6, random_state=0).fit(X)
    order = model.weights_.argsort()
    assert_allclose(model.weights_[order], [0.2, 0.3, 0.5], atol=0.01)
    assert distance(model.means_[order], means).max() < 0.1
    assert_allclose(getattr(model, name)[order].T, [spreads] * 2, rtol=0.25)
    assert np.isfinite(model.bic_path_).all()
    assert model.bic_path_.argmin() + 1 == model.n_components_ == 3

    parts = zip(model.weights_, model.means_, getattr(model, name), strict=True)
    joint = np.array([np.log(w) + law(mean, spread).logpdf(X) for w, mean, spread in parts])
    scores, n_parameters = logsumexp(joint, axis=0), 2 + 3 * 2 * (4 + hermitian)
    assert_allclose(model.score_samples(X), scores, atol=1e-9)
    assert_allclose(model.predict_proba(X), np.exp(joint - scores).T, atol=1e-9)
    assert_allclose(
        [model.bic(X), model.bic_path_[2]], n_parameters * np.log(1000) - 2 * scores.sum()
    )
    assert_allclose(model.aic(X), 2 * n_parameters - 2 * scores.sum())

    draws, labels = model.sample(3000)
    assert_allclose(np.bincount(labels) / 3000, model.weights_, atol=0.03)
    assert (model.predict(draws) == labels).mean() > 0.99
    assert model.score(draws) == pytest.approx(model.score(X), abs=0.3)


@pytest.mark.parametrize("prior_strength", [0, 3])
def test_the_objective_never_falls(Mixture, rng, hermitian, prior_strength):
    X = definite(rng, 200, 3, hermitian, looks=2)
    with pytest.warns(ConvergenceWarning):
        model = Mixture(3, tol=0, max_iter=30, random_state=0, prior_strength=prior_strength).fit(X)
    assert np.diff(model.lower_bounds_).min() > -1e-10
    assert model.lower_bounds_[-1] > model.lower_bounds_[0]
    assert (model.lower_bound_ == pytest.approx(model.score(X))) == (prior_strength == 0)


def test_one_component_is_the_maximum_likelihood_law(Mixture, rng, hermitian):
    X, counts = definite(rng, 30, 3, hermitian), rng.integers(0, 4, 30)
    law = FAMILIES[Mixture][0].fit(X.repeat(counts, axis=0))
    assert_allclose(
        Mixture().fit(X, sample_weight=counts).score_samples(X), law.logpdf(X), atol=1e-7
    )


def test_weights_count_as_repeats(Mixture, rng):
    X = known_mixture(Mixture, rng, False, (30, 30, 30))[0]
    counts = rng.integers(0, 4, 90)
    weighted = Mixture("bic", 3, random_state=0).fit(X, sample_weight=counts)
    repeated = Mixture("bic", 3, random_state=0).fit(X.repeat(counts, axis=0))
    assert_allclose(weighted.bic_path_, repeated.bic_path_, rtol=1e-4)
    shares = weighted.fit(X, sample_weight=np.full(90, 1 / 90)).bic_path_
    assert_allclose(shares, repeated.fit(X).bic_path_)


def test_restarts_and_warm_starts(Mixture, rng):
    X = definite(rng, 150, 2, looks=2)
    once, best = (Mixture(7, n_init=n, random_state=1).fit(X) for n in (1, 8))
    assert best.lower_bound_ > once.lower_bound_
    reached = best.lower_bound_
    labels = best.set_params(warm_start=True, random_state=5).fit_predict(X)
    assert best.n_iter_ <= 3
    assert best.lower_bounds_[0] >= reached
    assert_array_equal(labels, best.predict(X))
    with pytest.raises(ValueError, match="warm_start"):
        best.fit(X[:, :1, :1])


@pytest.mark.parametrize("rows", [[0], [0] * 12, [0] * 8 + [1] * 8, range(5)])
@pytest.mark.parametrize("options", [{}, {"prior_strength": 0, "min_support": 0}])
def test_degenerate_sets_end_no_sweep(Mixture, rng, hermitian, rows, options):
    X = definite(rng, 5, 3, hermitian)
    for n_components in ("bic", min(3, len(rows))):
        model = Mixture(n_components, random_state=0, **options).fit(X[list(rows)])
        assert np.isfinite(model.score_samples(X)).all()
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_held_out_likelihood_chooses_k(Mixture, rng):
    X = known_mixture(Mixture, rng, True)[0]
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(Mixture(random_state=0), {"n_components": [1, 2, 3]}, cv=folds, n_jobs=2)
    assert search.fit(X).best_params_ == {"n_components": 3}


def test_given_dof_and_too_many_components(Mixture, rng):
    X = definite(rng, 20, 3)
    with pytest.raises(ValueError, match="n_components=21"):
        Mixture(21).fit(X)
    if Mixture is WishartMixture:
        model = Mixture(dof=7).fit(X)
        assert_allclose(model.aic(X), 12 - 2 * Wishart(X.mean(axis=0), 7).logpdf(X).sum())
        with pytest.raises(ValueError, match="dof must be a number > 2"):
            Mixture(dof=2).fit(X)


def test_the_default_sweep_goes_on_while_the_bic_falls(Mixture, rng):
    X = np.vstack([Wishart(4.0**k * np.eye(2), 200).rvs(40, rng) for k in range(15)])
    model = Mixture("bic", random_state=0).fit(X)
    assert model.n_components_ == 15 < len(model.bic_path_) < 30
    assert Mixture("bic", 10, random_state=0).fit(X).n_components_ == 10


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0, 1e300])
def test_edited_spreads_are_checked(Mixture, rng, value):
    X = definite(rng, 20, 3)
    model = Mixture(2, random_state=0).fit(X)
    getattr(model, FAMILIES[Mixture][1])[0] = value
    with pytest.raises(ValueError, match=r"(sigma|dof) must be"):
        model.predict(X)
    model.fit(X).weights_ = np.ones(3)
    with pytest.raises(ValueError, match="same components"):
        model.predict(X)


def test_a_rare_remote_cluster_is_found(Mixture, rng):
    X = Wishart(np.eye(2), 50).rvs(20_000, rng)
    X[::1000] *= 100
    labels = Mixture(2, random_state=0).fit_predict(X)
    assert np.sum(labels == labels[0]) == 20


def test_a_sweep_does_not_depend_on_the_basis(Mixture, rng, hermitian):
    X, W = definite(rng, 400, 3, hermitian, looks=1), definite(rng, 1, 3, hermitian)
    first, second = (Mixture("bic", random_state=0).fit(Y) for Y in (X, W @ X @ W))
    assert first.n_components_ > 1 or Mixture is WishartMixture
    assert_allclose(first.bic_path_, second.bic_path_, rtol=1e-7)


def test_a_sweep_stays_in_range_among_nearly_singular_samples(Mixture, rng, hermitian):
    spectra = 10.0 ** rng.choice([-11, 0], (60, 3)) * 10.0 ** rng.uniform(-50, 50, (60, 1))
    X = np.array([with_spectrum(rng, spectrum, hermitian) for spectrum in spectra])
    assert np.isfinite(Mixture("bic", 5, random_state=0).fit(X).score_samples(X)).all()


def test_the_best_run_of_a_sweep_is_finished(Mixture, rng):
    X = definite(rng, (150, 1), 2, looks=2).repeat(12, axis=1)  # A component is dear.
    model = Mixture("bic", random_state=0).fit(X)
    assert model.converged_
    assert 0 <= np.diff(model.lower_bounds_)[-1] + 1e-10 < model.tol
    assert model.bic_path_.min() == pytest.approx(model.bic(X))
    with pytest.warns(ConvergenceWarning):
        assert model.set_params(max_iter=3).fit(X).n_iter_ == 3
