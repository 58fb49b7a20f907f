import pickle

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import riemann_sklearn as rs
from tests.signals.simulation import STIMULI, eeg

pytestmark = pytest.mark.parametrize("paradigm", ["imagery", "erp", "ssvep"])


def recipe(paradigm, sfreq=128, **options):
    return rs.make_eeg_classifier(
        paradigm, sfreq, STIMULI if paradigm == "ssvep" else None, **options
    )


@pytest.mark.parametrize(
    ("n", "m", "sfreq", "seconds"),
    [(20, 4, 100, 2), (20, 4, 2048, 2), (400, 6, 60, 1), (40, 32, 250, 1.5), (40, 128, 128, 2)],
)
def test_any_headset(paradigm, n, m, sfreq, seconds):
    strength = 3 if m > 16 else 2
    X, y = eeg(paradigm, n + 40, m, sfreq, seconds, strength=strength * (1 + (sfreq > 999)))
    assert recipe(paradigm, sfreq).fit(X[:n], y[:n]).score(X[n:], y[n:]) >= 0.9


@pytest.mark.parametrize("strength", [0, 0.5])
def test_probabilities_mean_what_they_say(paradigm, strength):
    X, y = eeg(paradigm, 800, strength=strength)
    model = recipe(paradigm).fit(X[:200], y[:200])
    confidence = model.predict_proba(X[200:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[200:], y[200:]), abs=0.08)


def test_units_order_offsets_batches_and_threads_change_nothing(paradigm, rng):
    X, y = eeg(paradigm, 60, strength=0.7)
    model = recipe(paradigm).fit(X[:40], y[:40])
    expected, before = model.predict_proba(X[40:]), X.copy()
    other = (X + 1e3 * rng.normal(size=(60, 6, 1)))[:, ::-1] * np.logspace(-13, 3, 6)[:, None]
    found = recipe(paradigm, n_jobs=2).fit(other[:40], y[:40]).predict_proba(other[40:])
    assert_allclose(found, expected, atol=1e-4)
    assert_allclose(model.predict_proba(X[45:46]), expected[5:6], atol=1e-9)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X[40:]), expected, atol=1e-12)
    assert_allclose(np.exp(model.predict_log_proba(X[40:])), expected)
    assert_array_equal(X, before)


@pytest.mark.parametrize("fault", ["average reference", "dead", "dies", "artefacts", "hum"])
def test_ordinary_faults(paradigm, fault, rng):
    X, y = eeg(paradigm, 160, 8, seconds=2, strength=2)
    # As on a scalp, neighbouring channels see much the same.
    X = rng.normal(size=(14, 8)) @ X + 0.5 * rng.normal(size=(160, 14, 256))
    if fault == "average reference":
        X = (X - X.mean(axis=1, keepdims=True)).astype(np.float32)
    elif fault == "artefacts":
        X[:100:9] += 300 * rng.normal(size=(12, 14, 1)) * rng.normal(size=(12, 1, 256))
    elif fault == "hum":
        t = np.arange(256) / 128
        X += 100 * np.sin(2 * np.pi * 50 * t + rng.uniform(0, 7, (160, 1, 1))) + 100 * t
    else:
        X[100 if fault == "dies" else 0 :, 3] = 0
    assert recipe(paradigm).fit(X[:100], y[:100]).score(X[100:], y[100:]) >= 0.9


def test_epochs_with_named_labels(paradigm):
    X, y = eeg(paradigm, 48, strength=2)
    info = mne.create_info([*"abcdef", "STI"], 128, ["eeg"] * 6 + ["stim"])
    epochs = mne.EpochsArray(np.insert(X, 6, y[:, None], axis=1), info, verbose="error")
    labels, model = np.array(list("wxyz"))[y], recipe(paradigm, None)
    scores = cross_val_score(model, epochs, labels, cv=2)
    assert_allclose(scores, cross_val_score(recipe(paradigm), X, y, cv=2))
    assert scores.min() > 0.9
    expected = model.fit(epochs, labels).predict_proba(epochs)
    assert_allclose(model.predict_proba(epochs.reorder_channels(["STI", *"fedcba"])), expected)


def test_trials_of_differing_lengths(paradigm):
    X, y = eeg(paradigm, 60, seconds=3, strength=2)
    trials = [trial[:, : 200 + 3 * k] for k, trial in enumerate(X)]
    if paradigm == "erp":
        with pytest.raises(ValueError, match="cut all trials alike"):
            recipe(paradigm).fit(trials, y)
    else:
        assert recipe(paradigm).fit(trials[::3], y[::3]).score(trials, y) > 0.9


def test_bad_input_and_parameters(paradigm):
    (X, y), model = eeg(paradigm, 12), recipe(paradigm)
    for step in model:
        with pytest.raises(NotFittedError):
            (step.predict if hasattr(step, "predict") else step.transform)(X)
    for name in model.get_params():
        if "__" in name and not name.endswith("verbose"):
            with pytest.raises(ValueError, match=name.split("__")[1]):
                clone(model).set_params(**{name: "nonsense"}).fit(X, y)
    with pytest.raises(ValueError, match="frequencies"):
        rs.make_eeg_classifier(paradigm, 128, None if paradigm == "ssvep" else STIMULI)
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, 0 * y)
    with pytest.raises(ValueError, match="5 channels, but 6"):
        model.fit(X, y).predict(X[:, :5])
    X[7, 2, 9] = np.inf
    for call in model.predict, lambda X: clone(model).fit(X, y):
        with pytest.raises(ValueError, match="Sample 7 of X is not finite"):
            call(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("as_epochs", [False, True])
def test_inside_moabb(paradigm, as_epochs, tmp_path, monkeypatch):
    for name in "_MNE_FAKE_HOME_DIR", "MNE_DATA", "MOABB_RESULTS":
        monkeypatch.setenv(name, str(tmp_path))
    pytest.importorskip("moabb")
    from moabb import evaluations, paradigms
    from moabb.datasets.fake import FakeDataset

    kind, events, task = {
        "imagery": ("imagery", ["left_hand", "right_hand"], paradigms.LeftRightImagery),
        "erp": ("p300", ["Target", "NonTarget"], paradigms.P300),
        "ssvep": ("ssvep", ["13", "17", "21"], lambda: paradigms.SSVEP(n_classes=3)),
    }[paradigm]
    data = FakeDataset(events, 2, 1, 1, paradigm=kind, duration=60, n_events=18, seed=0)
    evaluation = evaluations.CrossSessionEvaluation(
        paradigm=task(), datasets=[data], hdf5_path=str(tmp_path), return_epochs=as_epochs
    )
    results = evaluation.process({"ours": recipe(paradigm)})
    assert len(results) == 2
    assert results["score"].between(0, 1).all()


def test_groups_make_a_model_honest_about_strangers(paradigm):
    """Each person's effect lies in other channels, so little carries over."""
    people = [eeg(paradigm, 48, person=k, seed=k, strength=0.6) for k in range(16)]
    X, y = map(np.concatenate, zip(*people, strict=True))
    order = np.random.default_rng(0).permutation(384)  # Now only the groups tell the people.
    model = recipe(paradigm).fit(X[order], y[order], groups=order // 48)
    confidence = model.predict_proba(X[384:]).max(axis=1).mean()
    assert confidence < model.score(X[384:], y[384:]) + 0.1
    assert np.mean(model.score_samples(X[384:]) < 0) < 0.3


def test_overlapping_windows_of_noise_give_no_confidence(rng, paradigm):
    recordings = rng.normal(size=(30, 6, 168))
    X = np.stack([recordings[..., k : k + 128] for k in range(0, 40, 5)], axis=1)
    model = recipe(paradigm).fit(np.concatenate(X), np.arange(240) // 8 % 3)
    assert model.predict_proba(rng.normal(size=(200, 6, 128))).max(axis=1).mean() < 0.6
