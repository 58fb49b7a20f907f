import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from riemann_sklearn import SpatialFilter, geometry
from tests.oracles import adjoint, definite, noise
from tests.signals.simulation import cosine


def mixed(rng, log_powers, hermitian=False, n_times=300):
    """Return the sample covariances of sources with these log-powers, and the mixing matrix."""
    n, m = log_powers.shape
    A = noise(rng, (m, m), hermitian) + 2 * np.eye(m)
    signals = A @ (np.exp(log_powers / 2)[..., None] * noise(rng, (n, m, n_times), hermitian))
    return signals @ adjoint(signals) / n_times, A


def test_csp_solves_the_generalised_eigenproblem(rng, hermitian):
    y = np.arange(40) % 2
    X, _ = mixed(rng, y[:, None] * [0.3, -2, 0, 1, 0], hermitian)
    means = [geometry.mean(X[y == k]) for k in (0, 1)]
    values, vectors = eigh(*means)
    model = SpatialFilter(3, threshold=np.inf).fit(X, y)
    for found, k in zip(model.filters_, np.argsort(-abs(np.log(values))), strict=False):
        assert cosine(found, vectors[:, k].conj()) == pytest.approx(1, abs=1e-6)
    assert_allclose(model.filters_ @ model.patterns_.T, np.eye(3), atol=1e-9)
    assert_allclose(model.transform(X), model.filters_ @ X @ adjoint(model.filters_), atol=1e-9)


def test_the_textbook_csp_equals_pyriemanns(rng, pyriemann):
    y = np.arange(40) % 2
    X, _ = mixed(rng, y[:, None] * [0.3, -2, 0, 1, 0])
    ours = SpatialFilter(3, threshold=np.inf, metric="euclid", log=True).fit_transform(X, y)
    theirs = pyriemann.spatialfilters.CSP(3).fit_transform(X, y)
    assert_allclose(ours - ours[0], theirs - theirs[0], atol=1e-7)


def test_many_classes_with_equal_effects_are_told_apart(rng, hermitian):
    y = np.arange(120) % 4
    X, A = mixed(rng, -np.eye(4, 7)[y], hermitian)
    patterns = SpatialFilter(4).fit(X, y).patterns_
    assert min(max(cosine(pattern, A[:, k]) for pattern in patterns) for k in range(4)) > 0.99


@pytest.mark.parametrize("whole", [False, True])
def test_spoc_follows_a_continuous_target(rng, hermitian, whole):
    age = rng.uniform(20, 80, 100).round(0 if whole else 3)
    X, A = mixed(rng, np.column_stack([age / 30, rng.normal(size=(100, 2)) / 3]), hermitian)
    model = make_pipeline(
        SpatialFilter(1, "spoc" if whole else "auto", log=True), LinearRegression()
    )
    model.fit(X, age)
    assert model[0].method_ == "spoc"
    assert cosine(model[0].patterns_[0], A[:, 0]) > 0.98
    assert model.score(X, age) > 0.95


@pytest.mark.parametrize("y", [[1.0, 2.0, 3.0] * 4, ["a", "b"] * 6, [True, False] * 6])
def test_labels_of_any_type_are_classes(rng, y):
    assert SpatialFilter().fit(mixed(rng, np.zeros((12, 3)))[0], y).method_ == "csp"


def test_pca_keeps_the_strongest_correlations(rng):
    X, _ = mixed(rng, np.zeros((30, 5)))
    centre = geometry.huber_centroid(X)
    scales = np.sqrt(centre.diagonal())
    strongest = np.linalg.eigh(centre / np.outer(scales, scales))[1][:, -1]
    for model in SpatialFilter(2).fit(X), SpatialFilter(2, "pca").fit(X, np.arange(30) % 2):
        assert cosine(model.patterns_[0] / scales, strongest) == pytest.approx(1)
        assert_allclose(model.transform([centre])[0], np.eye(2), atol=1e-4)


def test_artefacts_hardly_move_the_filters(rng):
    y = np.arange(100) % 2
    X, A = mixed(rng, -np.outer(y, np.eye(6)[0]))
    X[:30:2] += 1e5 * np.outer(*[rng.normal(size=6)] * 2)
    robust, plain = (SpatialFilter(1, threshold=T).fit(X, y).patterns_[0] for T in ("auto", np.inf))
    assert cosine(robust, A[:, 0]) > 0.98 > 0.9 > cosine(plain, A[:, 0])


@pytest.mark.parametrize("y", [None, np.arange(30) % 2, np.arange(30) % 3, np.linspace(0, 1, 30)])
def test_units_and_order_change_nothing(rng, hermitian, y):
    X, _ = mixed(rng, rng.normal(size=(30, 4)), hermitian)
    other = np.eye(4)[[2, 0, 3, 1]] * np.logspace(-13, 2, 4)
    found = [SpatialFilter(2).fit_transform(each, y) for each in (X, other @ X @ other.T)]
    assert_allclose(*found, atol=1e-3)


def test_bands_log_variances_and_the_way_back(rng, hermitian):
    y = np.arange(20) % 2
    X = np.stack([mixed(rng, rng.normal(size=(20, 3)), hermitian)[0] for _ in range(2)], axis=1)
    model, logs = SpatialFilter(9).fit(X, y), SpatialFilter(2, log=True).fit(X, y)
    assert_allclose(model.filters_[1], SpatialFilter(9).fit(X[:, 1], y).filters_, atol=1e-4)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-8)
    variances = np.einsum("nfii->nfi", model.transform(X)).real[..., :2]
    assert_allclose(logs.transform(X), np.log(variances).reshape(20, 4), atol=1e-9)
    back = logs.filters_ @ logs.inverse_transform(logs.transform(X)) @ adjoint(logs.filters_)
    assert_allclose(back, variances[..., None] * np.eye(2), atol=1e-8)
    assert logs.get_feature_names_out(["mu", "beta"])[2] == "beta_component0"


@pytest.mark.parametrize("y", [np.arange(20) % 2, np.linspace(0, 1, 20)])
def test_weights_act_as_repeats(rng, y):
    X, weights = mixed(rng, rng.normal(size=(20, 3)))[0], np.arange(20) % 3
    model = SpatialFilter(2, threshold=np.inf)
    repeated = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).filters_
    assert_allclose(model.fit(X, y, weights).filters_, repeated, atol=1e-4)


def test_refusals(rng):
    X, y = mixed(rng, np.zeros((6, 3)))[0], np.arange(6) % 2
    for model, target, message in [
        (SpatialFilter(method="csp"), None, "requires y"),
        (SpatialFilter(), np.zeros(6), "1 class"),
        (SpatialFilter(method="spoc"), list("ababab"), "6 finite numbers"),
        (SpatialFilter(), [0.5, 1, 2, 3, 4, np.nan], "y contains NaN"),
        (SpatialFilter(), [0.5] * 6, "varies"),
        (SpatialFilter(), y[:5], "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, target)
    X[5] = 1
    with pytest.raises(ValueError, match=r"Sample 5 of X.*Regularizer"):
        SpatialFilter().fit(X, y)


def test_many_whole_numbers_are_refused_unless_they_number_classes(rng):
    X = definite(rng, 200, 4)
    with pytest.raises(ValueError, match="method='spoc'"):
        SpatialFilter(2).fit(X, rng.integers(20, 80, 200))
    numbered = np.arange(200) % 40
    expected = SpatialFilter(2, method="csp").fit(X, numbered).filters_
    assert_allclose(SpatialFilter(2).fit(X, numbered).filters_, expected)
