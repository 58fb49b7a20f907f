import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, sqrtm
from scipy.stats import gmean, norm
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from riemann_sklearn.signals.erp._background import against_own_background, carry_over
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
    X[np.arange(150), y, 5:15] += 3 * np.sin(np.linspace(0, 2 * np.pi, 10))
    model = rs.ERPClassifier(40, match_training=False).fit(X[:90], y[:90])
    assert model.score(X[90:], y[90:]) > 0.95
    X = X[model.score_samples(X) > 0]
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


def test_flat_channels_are_filled_in_by_regression():
    X, y = eeg("erp", 60)
    model, dead = rs.ERPCovariances().fit(X, y), X.copy()
    dead[:, 4:] = 7
    C = model.covariance_
    X[:, 4:] = C[4:, :4] @ np.linalg.inv(C[:4, :4]) @ X[:, :4]
    assert_allclose(model.transform(dead), model.transform(X), atol=1e-9)
    assert (rs.find_missing(model, dead) == (np.arange(6) >= 4)).all()


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 1e3, 1e6])
def test_erp_covariances_refuse_another_unit_but_not_an_artefact(factor):
    X, y = eeg("erp", 40)
    model = rs.ERPCovariances().fit(X, y)
    assert np.isfinite(model.transform(X * np.array([factor] * 5 + [1])[:, None])).all()
    X[3] *= factor
    with pytest.raises(ValueError, match="Sample 3 of X is on another scale"):
        model.transform(X)


@pytest.mark.parametrize("shape", [(5, 12), (12, 5), (1, 4)])
def test_a_trial_is_weighed_by_its_expected_covariance(rng, shape):
    (m, t), X = shape, 2 * rng.normal(size=(3, *shape))
    K = (X[1] @ X[1].T + (2 * t + m) * np.eye(m)) / (3 * t + m)
    weighed, squares = against_own_background(X, np.zeros(3, int))
    assert_allclose(weighed[1], np.linalg.solve(K, X[1]))
    powers = np.linalg.svd(X[1])[1] ** 2
    powers += 0.01 * powers.mean()
    assert_allclose(squares[1], np.log(powers.mean() / gmean(powers)), atol=1e-12)


def test_a_source_that_training_lacked_is_cancelled(rng):
    X, y = eeg("erp", 500, 8, strength=0.7)
    muscle = mixing(8)[:, :1] + rng.normal(size=(8, 1))
    Z = X[200:] + 10 * muscle * rng.normal(size=(300, 1, 128))
    model = rs.make_eeg_classifier("erp", 128).fit(X[:200], y[:200])
    fixed = clone(model).set_params(erpclassifier__match_training=False).fit(X[:200], y[:200])
    ours, theirs = (roc_auc_score(y[200:], m.decision_function(Z)) for m in (model, fixed))
    assert ours > theirs + 0.05


@pytest.mark.parametrize("gain", [0, 1e-3, 30])
def test_a_dead_faint_or_loud_electrode_gives_one_answer(rng, gain):
    X, y = eeg("erp", 120, 5, strength=2)
    X = rng.normal(size=(12, 5)) @ X + 0.5 * rng.normal(size=(120, 12, 128))
    model, dead = rs.make_eeg_classifier("erp", 128).fit(X[:80], y[:80]), X[80:].copy()
    assert not rs.find_missing(model, X[80:]).any()
    dead[:, 3], X[:, 3] = 0, gain * X[:, 3]
    assert (rs.find_missing(model, X[80:]) == (np.arange(12) == 3)).all()
    assert_allclose(model.predict_proba(X[80:]), model.predict_proba(dead), atol=1e-9)


def test_trials_from_another_montage_are_unfamiliar(rng):
    X, y = eeg("erp", 200, 5)
    X = (1 + rng.normal(size=(12, 5))) @ X + 0.2 * rng.normal(size=(200, 12, 128))
    model = rs.make_eeg_classifier("erp", 128).fit(X[:100], y[:100])
    assert np.mean(model.score_samples(X[100:]) < 0) < 0.05
    assert np.mean(model.score_samples(X[100:, ::-1]) < 0) > 0.9


def test_gains_and_flat_trials_change_no_answer():
    X, y = eeg("erp", 60)
    model = rs.make_eeg_classifier("erp", 128).fit(X, y)
    expected, batch = model.predict_proba(X), X * np.logspace(-6, 6, 60)[:, None, None]
    batch[5], expected[5] = 3, model[-1].priors_
    assert_allclose(model.predict_proba(batch), expected, atol=1e-8)
    assert model.score_samples(batch).argmin() == 5
    with_flat = clone(model).fit(np.vstack([X, 0 * X[:2]]), [*y, 0, 1])
    assert_allclose(with_flat.predict_proba(X), model.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(("m", "seconds"), [(129, 0.8), (306, 0.25), (1, 1), (2, 1)])
def test_any_number_of_channels(rng, m, seconds):
    y, t = np.arange(60) % 2, round(200 * seconds)
    X = rng.normal(size=(60, m, t)) + 2 * y[:, None, None] * np.hanning(t)
    model = rs.make_eeg_classifier("erp", 200).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) >= 0.9
    assert "text/html" in model._repr_mimebundle_()


@pytest.mark.parametrize("faintness", [1e-2, 1e-3, 5e-4, 1e-4, 0])
def test_a_nearly_absent_direction_does_no_harm(rng, faintness):
    X, y = eeg("erp", 300, 8)
    axes = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    X = axes * np.r_[np.ones(7), faintness] @ np.linalg.inv(mixing(8)) @ X
    model = rs.make_eeg_classifier("erp", 128).fit(X[:150], y[:150])
    assert 0.1 < model[-1].max_power_ < 10
    assert roc_auc_score(y[150:], model.decision_function(X[150:])) > 0.95


def test_time_on_the_wrong_axis_is_refused():
    with pytest.raises(ValueError, match="200 channels of only 8 time points"):
        rs.Decimator(250).fit(np.ones((5, 200, 8)))


def test_class_weights_move_the_threshold_and_keep_the_filter():
    X, y = eeg("erp", 1600, strength=0.4)
    keep = (y == 0) | (np.arange(1600) % 12 == 0)  # One target in ten.
    X, y = rs.Decimator(128).fit_transform(X[keep]), y[keep]
    plain, even, costly = (
        rs.ERPClassifier(40, class_weight=weights).fit(X[:600], y[:600])
        for weights in (None, "balanced", {1: 50})
    )
    scores = [balanced_accuracy_score(y[600:], m.predict(X[600:])) for m in (plain, even)]
    assert scores[1] > scores[0] + 0.05
    assert plain.predict(X).sum() < even.predict(X).sum() < costly.predict(X).sum()
    assert cosine(plain.coef_, even.coef_) == pytest.approx(1)
    assert_allclose(even.priors_, 0.5)


def test_sample_weights_silence_wrong_labels():
    X, y = eeg("erp", 300, strength=2)
    X, is_wrong = rs.Decimator(128).fit_transform(X), np.arange(200) % 5 < 3
    given = np.where(is_wrong, 1 - y[:200], y[:200])
    slight, scaled, zero = (
        rs.ERPClassifier(40).fit(X[:200], given, np.where(is_wrong, *weights))
        for weights in [(1e-3, 1), (1, 1e3), (0, 1)]
    )
    assert slight.score(X[200:], y[200:]) > 0.95
    assert_allclose(slight.coef_, scaled.coef_, atol=1e-6)
    assert_allclose(zero.coef_, clone(zero).fit(X[:200][~is_wrong], given[~is_wrong]).coef_)


def test_a_pool_helps_a_new_person_with_few_labels_and_stays_as_it_was():
    X, y = eeg("erp", 800, strength=0.5)
    X = rs.Decimator(128).fit_transform(X)
    X[400:] *= np.linspace(0.7, 1.4, 6)[:, None]
    pool = rs.ERPClassifier(40).fit(X[:400], y[:400])
    before, few = pool.decision_function(X), slice(400, 424)
    models = pool.adapt(X[few], y[few]), clone(pool).fit(X[few], y[few])
    adapted, alone = (roc_auc_score(y[424:], m.decision_function(X[424:])) for m in models)
    assert adapted > alone + 0.02
    for model in pool, pool.adapt(X[400:404], y[400:404]):
        assert_allclose(model.decision_function(X), before)


def test_weights_are_carried_along_the_geodesic(rng):
    old, new = (np.cov(rng.normal(size=(4, 9))) for _ in range(2))
    white, coef = np.linalg.inv(np.linalg.cholesky(new)), rng.normal(size=(2, 4, 5))
    expected = sqrtm(np.linalg.solve(new, old)) @ coef
    assert_allclose(white.T @ carry_over(coef, old, white), expected, atol=1e-5)


def test_epochs_must_have_the_classifiers_rate():
    X, y = eeg("erp", 12)
    epochs = mne.EpochsArray(X, mne.create_info(6, 64, "eeg"), verbose="error")
    model = rs.ERPClassifier(128).fit(X, y)
    for method in (model.predict, model.adapt, model.find_missing):
        with pytest.raises(ValueError, match="sampled at 64 Hz"):
            method(epochs)
    with pytest.raises(ValueError, match="sampled at 32 Hz"):  # Their length is only a symptom.
        rs.make_eeg_classifier("erp").fit(epochs, y).predict(epochs.resample(32))


def test_names_pass_through_the_decimator():
    X, y = eeg("erp", 12, m=2)
    epochs = mne.EpochsArray(X, mne.create_info(["Cz", "Pz"], 128, "eeg"), verbose="error")
    assert rs.Decimator().fit(epochs).get_feature_names_out().tolist() == ["Cz", "Pz"]
    assert rs.Decimator(128).fit(X).get_feature_names_out().tolist() == ["channel0", "channel1"]
    model = make_pipeline(rs.Decimator(), rs.ERPCovariances(), rs.TangentSpace())
    frame = model.set_output(transform="pandas").fit_transform(epochs, y)
    assert frame.columns.tolist() == model.get_feature_names_out().tolist()


def test_means_are_read_only_if_they_tell_the_classes(rng):
    X, y = eeg("erp", 400, strength=0)
    X[y == 1, :2] += 6
    model = rs.make_eeg_classifier("erp", 128).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.95
    X, y = eeg("erp", 200)
    model.fit(X + 50 * rng.normal(size=(200, 6, 1)), y)
    assert_allclose(model.predict_proba(X + 1e3 * rng.normal(size=(6, 1))), model.predict_proba(X))


def test_a_brief_and_fast_response_is_kept(rng):
    y, X = np.arange(400) % 2, rng.normal(size=(400, 4, 72))
    X[y == 1, 0] += np.hanning(72) * np.sin(2 * np.pi * 30 * np.arange(72) / 240)
    assert rs.make_eeg_classifier("erp", 240).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


def test_a_few_labels_never_undo_the_pool():
    X, y = eeg("erp", 1200, strength=0.4)
    X = rs.Decimator(128).fit_transform(X)
    pool, test = rs.ERPClassifier().fit(X[:600], y[:600]), slice(800, None)
    models = [pool, *(pool.adapt(X[k : k + 10], y[k : k + 10]) for k in range(600, 800, 10))]
    before, *after = (roc_auc_score(y[test], m.decision_function(X[test])) for m in models)
    assert min(after) - 0.5 > (before - 0.5) * 0.6
