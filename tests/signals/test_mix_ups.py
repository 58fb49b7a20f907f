"""Trials that differ from the training ones in a way that would silently spoil the answers."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riemann_sklearn as rs
from tests.signals.simulation import STIMULI, eeg
from tests.signals.test_recipes import recipe

PARADIGMS = pytest.mark.parametrize("paradigm", ["imagery", "erp", "ssvep"])
#: Of 14 channels, the last of which is recorded only to serve as a reference.
REFERENCES = {
    "as recorded": lambda X: X[:, :-1],
    "average": lambda X: X[:, :-1] - X[:, :-1].mean(axis=1, keepdims=True),
    "a channel": lambda X: X[:, :-1] - X[:, 4:5],
    "two channels": lambda X: X[:, :-1] - X[:, [0, 7]].mean(axis=1, keepdims=True),
    "another electrode": lambda X: X[:, :-1] - X[:, -1:],
}


def scalp(paradigm, n=240, seconds=2):
    """Return trials in which neighbouring channels see much the same, and their labels."""
    rng, (X, y) = np.random.default_rng(0), eeg(paradigm, n, 8, seconds=seconds)
    X = (1 + rng.normal(size=(14, 8))) @ X
    return X + 0.5 * rng.normal(size=X.shape), y


def overconfidence(model, X, y):
    return model.predict_proba(X).max(axis=1).mean() - model.score(X, y)


@PARADIGMS
@pytest.mark.parametrize("gain", [1e-6, 0.2, 3])
def test_another_gain_costs_no_accuracy(paradigm, gain):
    X, y = scalp(paradigm)
    model = recipe(paradigm).fit(X[:120], y[:120])
    assert model.score(gain * X[120:], y[120:]) >= model.score(X[120:], y[120:]) - 0.06
    if paradigm != "imagery":  # There, the level may tell the class.
        assert_allclose(model.predict_proba(gain * X), model.predict_proba(X), atol=1e-6)


@PARADIGMS
@pytest.mark.parametrize("other", list(REFERENCES)[1:])
@pytest.mark.parametrize("in_fit", [False, True])
def test_another_reference_leaves_confidence_honest(paradigm, other, in_fit):
    X, y = scalp(paradigm)
    plain, moved = (REFERENCES[name](X) for name in ("as recorded", other))
    first, later = (moved, plain) if in_fit else (plain, moved)
    model = recipe(paradigm).fit(first[:120], y[:120])
    assert overconfidence(model, later[120:], y[120:]) < 0.1
    if other == "average" or not in_fit:
        averaged = REFERENCES["average"](X)
        best = recipe(paradigm).fit(averaged[:120], y[:120]).score(averaged[120:], y[120:])
        assert model.score(later[120:], y[120:]) >= best - 0.05
    assert_allclose(model.predict_proba(later[-1:]), model.predict_proba(later)[-1:], atol=1e-9)


@PARADIGMS
@pytest.mark.parametrize("other", ["as recorded", "another electrode"])
def test_a_model_with_an_average_reference_takes_it_again(paradigm, other):
    X, y = scalp(paradigm, 60)
    model = recipe(paradigm).fit(averaged := REFERENCES["average"](X), y)
    assert_allclose(
        model.predict_proba(REFERENCES[other](X)), model.predict_proba(averaged), atol=1e-6
    )


def test_a_power_that_tells_the_class_is_used_and_its_influence_bounded():
    X, y = scalp("imagery", 80)[0][::2], np.arange(40) % 2
    X[y == 1] *= 1.5
    model = recipe("imagery").fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) == 1
    assert not model.predict(0.5 * X[20::2]).any()
    with pytest.warns(rs.UnfamiliarWarning):
        assert overconfidence(model, 3 * X[20:], y[20:]) < 0.1


def test_a_rare_class_that_differs_in_power_is_found(rng):
    y = (np.arange(1000) % 50 == 0).astype(int)
    X = rng.normal(size=(1000, 4, 128)) * (1 + y)[:, None, None]
    assert_array_equal(recipe("imagery").fit(X[:500], y[:500]).predict(X[500:]), y[500:])


def test_a_short_window_gives_weaker_evidence_and_no_bias(rng):
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 6, 512))
    X[y == 1, :3] *= 0.8
    model = recipe("imagery").fit(X[:100], y[:100])
    whole, short = (model.decision_function(Z) for Z in (X[100:], X[100:, :, :64]))
    assert abs(short.mean()) < 0.15 * short.std()
    assert 0.08 < short[1::2].mean() / whole[1::2].mean() < 0.16


def test_no_gain_shows_behind_recenter():
    X, y = scalp("imagery", 80)
    model = recipe("imagery")
    model.steps.insert(-2, ("recenter", rs.Recenter(batch_is_group=True)))
    expected = model.fit(X[:40], y[:40]).predict_proba(X[40:])
    assert_allclose(model.predict_proba(1.15 * X[40:]), expected, atol=1e-5)


def test_levelled_vectors_keep_their_names():
    X, y = scalp("imagery", 20)
    front = recipe("imagery")[:-1].set_output(transform="pandas")
    assert front.fit_transform(X, y).columns[0] == front.transform(X).columns[0] == "9-32Hz_0_0"


@PARADIGMS
@pytest.mark.parametrize("value", [0, 3.7])
def test_a_bad_trial_ends_no_batch_and_changes_no_other_answer(paradigm, value):
    X, y = eeg(paradigm, 48)
    model = recipe(paradigm).fit(X[:40], y[:40])
    expected = model.predict_proba(X[42:])
    X[40], X[41] = value * np.arange(6)[:, None], 1e6 * X[41]
    found = model.predict_proba(X[40:])
    assert_allclose(found[2:], expected, atol=1e-9)
    assert_allclose(found[0], model[-1].priors_, atol=0.02)
    assert model.score_samples(X[40:41]) < min(0, *model.score_samples(X[42:]))
    assert recipe(paradigm).fit(X, y).score(X[42:], y[42:]) >= model.score(X[42:], y[42:]) - 0.2


@PARADIGMS
@pytest.mark.parametrize("gain", [0, 0.01, 20])
def test_a_failed_electrode_is_named_and_filled_in(paradigm, gain):
    X, y = scalp(paradigm)
    model, expected = recipe(paradigm).fit(X[:120], y[:120]), np.zeros((120, 14), bool)
    best, expected[::2, 5] = model.score(X[120:], y[120:]), True
    X[120::2, 5] *= gain
    assert_array_equal(rs.find_missing(model, X[120:]), expected)
    assert model.score(X[120:], y[120:]) >= best - 0.03


@PARADIGMS
def test_a_fitted_recipe_shows_in_a_notebook(paradigm):
    X, y = eeg(paradigm, 20)
    epochs = mne.EpochsArray(X, mne.create_info(6, 128, "eeg"), verbose=False)
    assert "text/html" in recipe(paradigm).fit(epochs, y)._repr_mimebundle_()


@pytest.mark.parametrize("sfreq", [32, 50, 63])
def test_slowly_sampled_epochs_need_no_sfreq(sfreq):
    X, y = eeg("imagery", 40, sfreq=sfreq, seconds=3, strength=2)
    epochs = mne.EpochsArray(X, mne.create_info(6, sfreq, "eeg"), verbose=False)
    model = recipe("imagery", None).fit(epochs[:20], y[:20])
    assert model.score(epochs[20:], y[20:]) == 1
    expected = recipe("imagery", sfreq).fit(X[:20], y[:20]).predict_proba(X)
    assert_allclose(model.predict_proba(epochs), expected)


@pytest.mark.parametrize("gain", [1e-6, 1e3])
def test_own_pipelines_refuse_each_trial_in_another_unit(gain):
    X = eeg("imagery", 40)[0]
    X[:, 0] = 0
    model, batch = rs.SignalCovariances().fit(X), X.copy()
    batch[7] *= gain
    with pytest.raises(ValueError, match=r"Sample 7 of X.*one unit"):
        model.transform(batch)
    assert_allclose(model.fit(batch).transform(batch[7:8]), model.transform(X[7:8]) * gain**2)
    free = rs.SignalCovariances(check_units=False).fit(X)
    assert_allclose(free.transform(X * gain), free.transform(X) * gain**2)


def test_rates_that_differ_by_rounding_are_one():
    X = eeg("imagery", 20)[0]
    rates = 1000 / 7.8, float(np.float32(1000 / 7.8))
    runs = [mne.EpochsArray(X, mne.create_info(6, rate, "eeg"), verbose=False) for rate in rates]
    found = rs.SignalCovariances(bands=(8, 30)).fit_transform(runs)
    assert_allclose(found[:20], found[20:])


def test_flicker_cut_at_another_time_is_refused():
    X, y = eeg("ssvep", 30)
    info = mne.create_info(6, 128, "eeg")
    early, late = (mne.EpochsArray(X, info, tmin=tmin, verbose=False) for tmin in (0, 0.25))
    model = rs.make_eeg_classifier("ssvep", 128, STIMULI).fit(early, y)
    assert_array_equal(model.predict(early), model.predict(X))
    with pytest.raises(ValueError, match="one tmin"):
        model.predict(late)


@PARADIGMS
def test_an_electrode_with_noise_of_its_own_is_filled_in(rng, paradigm):
    X, y = scalp(paradigm)
    X, noisy = X[:, :8], X[120:, :8].copy()
    noisy[:, 5] += 4 * rng.permutation(noisy[:, 5])[:, ::-1]
    found = rs.find_missing(recipe(paradigm).fit(X[:120], y[:120]), noisy)
    assert found[:, 5].mean() > 0.9
    assert np.delete(found, 5, axis=1).mean() < 0.02


@pytest.mark.parametrize("paradigm", ["imagery", "erp"])
@pytest.mark.parametrize("one_in", [5, 40])
def test_a_rare_class_that_is_loud_in_one_channel_is_no_fault(paradigm, one_in):
    X, y = scalp("imagery", 400, 1)[0], np.arange(400) % one_in == 1
    X[y, 2] += 20 * X.std() * np.hanning(128) * np.sin(np.arange(128) * 0.6)
    model = recipe(paradigm).fit(X[:240], y[:240])
    assert not rs.find_missing(model, X[240:])[y[240:]].any()
    assert model.predict(X[240:])[y[240:]].mean() > 0.7


def test_a_removed_source_is_no_failed_electrode(rng):
    y, sources = np.arange(120) % 2, rng.normal(size=(120, 10, 256))
    sources[y == 1, 4] *= 0.6
    sources[60:, 0] = 0
    patterns = np.eye(10) + 0.2 * rng.normal(size=(10, 10))
    patterns[:, 0] = np.geomspace(3, 0.5, 10)
    X = patterns @ sources
    model = recipe("imagery").fit(X[:60], y[:60])
    assert not rs.find_missing(model, X[60:]).any()
    assert model.score(X[60:], y[60:]) > 0.9


def test_epochs_whose_times_were_rounded_by_their_file_are_taken():
    X, y = eeg("erp", 20)
    epochs = mne.EpochsArray(X, mne.create_info(6, 128, "eeg"), verbose=False)
    model = recipe("erp", None).fit(epochs, y)
    assert_array_equal(model.predict(epochs.copy().shift_time(0.4 / 128)), model.predict(X))
