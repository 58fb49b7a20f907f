import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from tests.signals.simulation import cosine, eeg, mixing


def test_decimation_keeps_slow_waves_in_place_and_removes_hum():
    def wave(t):
        return np.sin(2 * np.pi * 5 * t + 1)

    t = (np.arange(1000) + 0.5) / 500
    found = rs.Decimator(500).fit_transform([[99 + wave(t) + 5 * np.sin(2 * np.pi * 50 * t)]])
    assert_allclose(found[0, 0, 5:-5], wave((np.arange(80) + 0.5) / 40)[5:-5], atol=0.02)
    assert not rs.Decimator(500).fit_transform(np.full((1, 1, 99), 0.3)).any()
    assert rs.Decimator(30).fit_transform(np.ones((1, 1, 20))).shape == (1, 1, 20)
    with pytest.raises(ValueError, match="too long"):
        rs.Decimator(100).fit(np.ones((1, 1, 20_000)))


def test_xdawn_solves_its_eigenproblem_and_finds_the_source():
    X, y = eeg("erp", 400)
    X -= X.mean(axis=-1, keepdims=True)
    model, response = rs.ERPCovariances(2).fit(X, y), X[y == 1].mean(axis=0)
    expected = eigh(response @ response.T, np.cov(np.hstack(X), bias=True))[1].T[::-1]
    assert_allclose(abs(model.filters_[2:]), abs(expected[:2]), atol=1e-9)
    assert_allclose(model.prototypes_[2:], model.filters_[2:] @ response, atol=1e-12)
    assert cosine(model.patterns_[2], mixing(6)[:, 0]) > 0.98
    stacked = np.vstack([model.prototypes_, model.filters_ @ X[7]])
    assert_allclose(model.transform(X)[7], np.cov(stacked, bias=True), atol=1e-12)


@pytest.mark.parametrize(("n_filters", "peer"), [(2, "XdawnCovariances"), (None, "ERPCovariances")])
def test_distances_equal_pyriemanns(pyriemann, n_filters, peer):
    X, y = eeg("erp", 40)
    X -= X.mean(axis=-1, keepdims=True)
    theirs = getattr(pyriemann.estimation, peer)(n_filters).fit_transform(X, y)
    ours = rs.ERPCovariances(n_filters).fit_transform(X, y)
    assert_allclose(*(rs.geometry.distance(C[1:], C[0]) for C in (ours, theirs)), rtol=1e-7)


@pytest.mark.parametrize("m", [4, 12])
def test_erp_covariances_classify_under_an_average_reference(m):
    X, y = eeg("erp", 300, m, strength=2)
    X -= X.mean(axis=1, keepdims=True)
    model = make_pipeline(rs.ERPCovariances(), rs.TangentSpace(), rs.CalibratedRidgeClassifier())
    assert model.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


def test_the_matched_filter_nears_the_best_possible_and_beats_plain_lda(rng):
    m, shape, y = 8, np.hanning(12), np.arange(3200) % 2
    sources = rng.normal(size=(3200, m, 32))
    sources[y == 1, 0, 8:20] += shape
    X, response = mixing(m) @ sources, np.pad(shape, (8, 12))
    best = norm.cdf(np.linalg.norm(response - response.mean()) / 2**0.5)
    ours = rs.ERPClassifier(40).fit(X[:200], y[:200]).decision_function(X[200:])
    flat, lda = X.reshape(3200, -1), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    plain = lda.fit(flat[:200], y[:200]).decision_function(flat[200:])
    assert roc_auc_score(y[200:], ours) > max(best - 0.04, roc_auc_score(y[200:], plain) + 0.05)


def test_the_classifier_is_its_coefficients_with_three_classes(rng):
    y = np.arange(150) % 3
    X = rng.normal(size=(150, 4, 30))
    X[np.arange(150), y, 5:15] += 3 * np.hanning(10)
    model = rs.ERPClassifier(40, match_training=False).fit(X[:90], y[:90])
    assert model.score(X[90:], y[90:]) > 0.95
    logits = np.einsum("kct,nct->nk", model.coef_, X - X.mean(-1, keepdims=True)) + model.intercept_
    assert_allclose(model.decision_function(X), logits - logits.mean(1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize(
    "model", [rs.ERPCovariances(), rs.ERPClassifier(), rs.Decimator()], ids=repr
)
def test_trials_must_be_cut_alike(model):
    X, y = eeg("erp", 12)
    epochs = mne.EpochsArray(X, mne.create_info(6, 128, "eeg"), verbose="error")
    use = getattr(model.fit(epochs, y), "transform", None) or model.predict
    with pytest.raises(ValueError, match="Sample 1 of X has 100 time points"):
        use([X[0], X[1, :, :100]])
    with pytest.raises(ValueError, match=r"run from -0\.25 to"):
        use(epochs.copy().shift_time(-0.25))
    with pytest.raises(ValueError, match="takes real trials"):
        use(X + 0j)


def test_hopeless_training_sets(rng):
    with pytest.raises(ValueError, match="Every channel of X is flat"):
        rs.ERPCovariances().fit(np.ones((4, 2, 9)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="more than 1 sample"):
        rs.ERPClassifier(40).fit(rng.normal(size=(3, 2, 9)), [0, 1, 1])
    with pytest.raises(ValueError, match="too large to square"):
        rs.ERPClassifier(40).fit(1e200 * rng.normal(size=(4, 2, 9)), [0, 1, 0, 1])
    with pytest.raises(ValueError, match="limit is 2048"):
        rs.ERPClassifier(40).fit(rng.normal(size=(4, 2, 3000)), [0, 1, 0, 1])


def test_flat_channels_are_filled_in_when_they_are_the_majority():
    X, y = eeg("erp", 60)
    model, dead = rs.ERPCovariances().fit(X, y), X.copy()
    dead[:, 2:] = 0
    C = model.covariance_
    X[:, 2:] = C[2:, :2] @ np.linalg.inv(C[:2, :2]) @ X[:, :2]
    assert_allclose(model.transform(dead), model.transform(X), atol=1e-9)


@pytest.mark.parametrize("last", [rs.ERPCovariances(), rs.ERPClassifier(40)], ids=repr)
@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3, 1e6])
def test_another_unit_than_in_fit_is_refused_but_an_artefact_is_not(last, factor):
    X, y = eeg("erp", 40)
    model = make_pipeline(rs.Decimator(128), last).fit(X, y)
    use = getattr(model, "transform", None) or model.decision_function
    uneven = X * np.resize([1, 0.1, 1, 10], 40)[:, None, None]
    for batch in X, X[:1], uneven, X * (np.arange(6) > 0)[:, None]:
        with pytest.raises(ValueError, match="times those seen in fit"):
            use(factor * batch)
    expected = use(X)
    assert np.isfinite(use(X[:1] * np.array([factor] * 5 + [1])[:, None])).all()
    X[0] *= factor
    assert_allclose(use(X)[1:], expected[1:], atol=1e-9)


def test_epochs_must_have_the_classifiers_rate():
    X, y = eeg("erp", 12)
    epochs = mne.EpochsArray(X, mne.create_info(6, 64, "eeg"), verbose="error")
    with pytest.raises(ValueError, match="sampled at 64 Hz"):
        rs.ERPClassifier(128).fit(X, y).predict(epochs)


def test_names_pass_through_the_decimator():
    X, y = eeg("erp", 12, m=2)
    epochs = mne.EpochsArray(X, mne.create_info(["Cz", "Pz"], 128, "eeg"), verbose="error")
    assert rs.Decimator().fit(epochs).get_feature_names_out().tolist() == ["Cz", "Pz"]
    assert rs.Decimator(128).fit(X).get_feature_names_out().tolist() == ["channel0", "channel1"]
    model = make_pipeline(rs.Decimator(), rs.ERPCovariances(), rs.TangentSpace())
    frame = model.set_output(transform="pandas").fit_transform(epochs, y)
    assert frame.columns.tolist() == model.get_feature_names_out().tolist()
