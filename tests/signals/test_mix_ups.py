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


@PARADIGMS
@pytest.mark.parametrize("gain", [0.2, 3])
def test_another_gain_costs_nothing(paradigm, gain):
    X, y = scalp(paradigm)
    model = recipe(paradigm).fit(X[:120], y[:120])
    assert model.score(gain * X[120:], y[120:]) >= model.score(X[120:], y[120:]) - 0.02
    expected = model.predict_proba((10 if paradigm == "imagery" else 1) * X[120:])
    assert_allclose(model.predict_proba(gain * X[120:]), expected, atol=1e-6)


@PARADIGMS
@pytest.mark.parametrize("other", list(REFERENCES)[1:])
@pytest.mark.parametrize("in_fit", [False, True])
def test_another_reference_costs_little_beside_fitting_with_it(paradigm, other, in_fit):
    X, y = scalp(paradigm)
    plain, moved = (REFERENCES[name](X) for name in ("as recorded", other))
    first, later = (moved, plain) if in_fit else (plain, moved)
    best = recipe(paradigm).fit(moved[:120], y[:120]).score(moved[120:], y[120:])
    model = recipe(paradigm).fit(first[:120], y[:120])
    assert model.score(later[120:], y[120:]) >= best - 0.05
    assert_allclose(model.predict_proba(later[-1:]), model.predict_proba(later)[-1:], atol=1e-9)


@PARADIGMS
def test_a_model_with_an_average_reference_takes_it_again(paradigm):
    X, y = scalp(paradigm, 60)
    model = recipe(paradigm).fit(averaged := REFERENCES["average"](X), y)
    for change in REFERENCES.values():
        assert_allclose(model.predict_proba(change(X)), model.predict_proba(averaged), atol=1e-6)


def test_imagery_keeps_a_power_that_tells_the_class_and_then_refuses_a_gain():
    X, y = scalp("imagery", 80)[0][::2], np.arange(40) % 2
    X[y == 1] *= 1.5
    model = recipe("imagery").fit(X[:20], y[:20])
    assert model.score(X[20:], y[20:]) == 1
    with pytest.raises(ValueError, match=r"about [23].* one gain"):
        model.predict(2.5 * X[20:])
    X[20] *= 5  # An artefact.
    assert model.score(X[20:], y[20:]) >= 0.95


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
def test_a_flat_trial_is_refused(paradigm, value):
    X, y = eeg(paradigm, 20)
    model = recipe(paradigm).fit(X, y)
    X[7] = value * np.arange(6)[:, None]
    for call in model.predict_proba, lambda X: recipe(paradigm).fit(X, y):
        with pytest.raises(ValueError, match=r"Sample 7 of X.*(flat|all zero).*Drop it"):
            call(X)


@pytest.mark.parametrize("sfreq", [32, 50, 63])
def test_slowly_sampled_epochs_need_no_sfreq(sfreq):
    X, y = eeg("imagery", 40, sfreq=sfreq, seconds=3, strength=2)
    epochs = mne.EpochsArray(X, mne.create_info(6, sfreq, "eeg"), verbose=False)
    model = recipe("imagery", None).fit(epochs[:20], y[:20])
    assert model.score(epochs[20:], y[20:]) == 1
    expected = recipe("imagery", sfreq).fit(X[:20], y[:20]).predict_proba(X)
    assert_allclose(model.predict_proba(epochs), expected)


@pytest.mark.parametrize("gain", [1e-6, 1e3])
def test_imagery_in_another_unit_is_refused(gain):
    X, y = eeg("imagery", 40)
    X[:, 0] = 0
    model = rs.make_eeg_classifier("imagery", 128).fit(X, y)
    for batch in X * gain, X[:1] * gain:
        with pytest.raises(ValueError, match="one unit"):
            model.predict(batch)
    loud = np.vstack([X[:1] * gain, X[1:]])
    assert_array_equal(model.predict(loud)[1:], model.predict(X)[1:])
    free = rs.SignalCovariances(check_units=False).fit(X)
    assert_allclose(free.transform(X * gain), free.transform(X) * gain**2)


def test_flicker_cut_at_another_time_is_refused():
    X, y = eeg("ssvep", 30)
    info = mne.create_info(6, 128, "eeg")
    early, late = (mne.EpochsArray(X, info, tmin=tmin, verbose=False) for tmin in (0, 0.25))
    model = rs.make_eeg_classifier("ssvep", 128, STIMULI).fit(early, y)
    assert_array_equal(model.predict(early), model.predict(X))
    with pytest.raises(ValueError, match="one tmin"):
        model.predict(late)


@PARADIGMS
def test_a_reference_channel_is_not_taken_for_a_dead_one(paradigm):
    X, y = scalp(paradigm, 120)
    model = recipe(paradigm).fit(REFERENCES["as recorded"](X), y)
    found, expected = (model.predict_proba(REFERENCES[k](X)) for k in ("a channel", "average"))
    assert_allclose(found, expected, atol=1e-6)
