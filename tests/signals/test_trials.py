"""The forms that trials come in."""

import pickle
from pathlib import Path

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from riemann_sklearn import HuberCentroidClassifier, SignalCovariances

NAMES, KINDS = ["Cz", "C3", "Pz", "C4", "EOG", "STI"], ["eeg"] * 4 + ["eog", "stim"]


def covariances(X, **options):
    return SignalCovariances(**options).fit_transform(X)


def as_epochs(X, kinds=KINDS, bads=("Pz",), sfreq=100):
    info = mne.create_info(NAMES, sfreq, kinds)
    info["bads"] = list(bads)
    return mne.EpochsArray(X.copy(), info, verbose="error")


def test_trials_of_differing_lengths(rng):
    trials = [rng.normal(size=(3, n)) for n in (50, 20, 50, 9000, 9000, 9000, 20)]
    expected = [np.cov(trial, bias=True) for trial in trials]
    boxed = np.empty(len(trials), object)
    boxed[:] = trials
    for form in trials, tuple(trials), boxed:
        assert_allclose(covariances(form, n_jobs=2), expected)
    assert_allclose(covariances([trial.T for trial in trials], time_axis=1), expected)
    trials[6] = trials[6] * 1j
    assert covariances(trials).dtype == complex


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        (np.ones((4, 20)), r"has shape \(4, 20\)"),
        (np.ones(20), r"has shape \(20,\)"),
        (np.ones((3, 0)), "is empty"),
        (np.full((3, 7), np.inf), "is not finite"),
        (np.ma.masked_equal(np.eye(3), 1), "is not finite"),
    ],
)
@pytest.mark.parametrize("estimator", ["scm", "tyler"])
def test_the_odd_trial_is_named(rng, trial, message, estimator):
    with pytest.raises(ValueError, match=f"Sample 1 of X {message}") as caught:
        covariances([rng.normal(size=(3, 50)), trial], estimator=estimator)
    assert caught.value.index == 1


def test_the_time_axis(rng):
    X = rng.normal(size=(5, 2, 3, 40))
    for wrong in X[:, 0].swapaxes(1, 2), np.moveaxis(X, 1, -1):
        with pytest.raises(ValueError, match="time_axis"):
            covariances(wrong)
    for axis in 2, -2:
        assert_allclose(covariances(np.moveaxis(X, 1, -1), time_axis=axis), covariances(X))
    assert_allclose(covariances(X[:, 0].swapaxes(1, 2), time_axis=1), covariances(X[:, 0]))
    assert covariances(X[:, 0].swapaxes(1, 2), time_axis=-1).shape == (5, 40, 40)
    assert covariances(np.ones((1, 8, 2))).shape == (1, 8, 8)
    for axis in 0, 1:
        with pytest.raises(ValueError, match="last two axes"):
            covariances(X, time_axis=axis)


@pytest.mark.parametrize(
    ("fitted", "given"), [((4,), (4, 7)), ((4, 7), (4,)), ((4, 7), (4, 6)), ((4,), (5,))]
)
def test_another_layout_than_in_fit(rng, fitted, given):
    model = SignalCovariances().fit(rng.normal(size=(3, *fitted, 50)))
    with pytest.raises(ValueError, match="were seen in fit"):
        model.transform(rng.normal(size=(3, *given, 50)))


def test_epochs_are_read_by_name(rng):
    X = rng.normal(size=(6, 6, 50))
    epochs, expected = as_epochs(X), covariances(X[:, [0, 1, 3]])
    model = SignalCovariances().fit(epochs)
    assert model.ch_names_ == ["Cz", "C3", "C4"]
    assert_allclose(model.transform(epochs.copy().reorder_channels(NAMES[::-1])), expected)
    assert_allclose(model.transform([epochs[:2], epochs[2:]]), expected)
    assert_allclose(model.transform(X[:, [0, 1, 3]]), expected)
    with pytest.raises(ValueError, match=r"lack the channels \['C3'\]"):
        model.transform(epochs.copy().drop_channels("C3"))


def test_a_channel_that_goes_bad_is_missing(rng):
    X = rng.normal(size=(6, 6, 50))
    model, later = SignalCovariances().fit(as_epochs(X)), as_epochs(X, bads=["C3"])
    expected = covariances(X[:, [0, 1, 3]] * [[1], [0], [1]])
    assert_allclose(model.transform(later), expected)
    assert_allclose(later.get_data(), X)


def test_epochs_without_brain_channels(rng):
    X = rng.normal(size=(2, 6, 50))
    assert_allclose(covariances(as_epochs(X, ["emg"] * 5 + ["stim"], [])), covariances(X[:, :5]))
    with pytest.raises(ValueError, match="only bad and stimulus"):
        covariances(as_epochs(X, bads=NAMES[:4]))


@pytest.mark.parametrize("channels", [[0, 1, 3], range(6)])
def test_epochs_after_a_fit_on_arrays(rng, channels):
    X = rng.normal(size=(2, 6, 50))
    model = SignalCovariances().fit(X[:, channels])
    epochs = as_epochs(X)
    X[:, NAMES.index("Pz")] = 0  # It is marked as bad.
    assert_allclose(model.transform(epochs), covariances(X[:, channels]))


def test_lazy_epochs(rng, tmp_path):
    recording = rng.normal(size=(6, 20_000))
    recording[0, 4010] = 1e3
    raw = mne.io.RawArray(recording, mne.create_info(NAMES, 100, KINDS), verbose="error")
    with pytest.raises(TypeError, match="RawArray, not Epochs"):
        covariances(raw)
    events = mne.make_fixed_length_events(raw, duration=40)
    options = {"tmin": 0, "tmax": 39.99, "baseline": None, "verbose": "error"}
    lazy = mne.Epochs(raw, events, reject={"eeg": 100}, **options)
    expected = covariances(recording[:4].reshape(4, 5, 4000).swapaxes(0, 1)[[0, 2, 3, 4]])
    assert_allclose(covariances(lazy, n_jobs=2), expected)
    assert not lazy.preload
    lazy.save(tmp_path / "a-epo.fif", fmt="double", verbose="error")
    stored = mne.read_epochs(tmp_path / "a-epo.fif", preload=False, verbose="error")
    assert_allclose(covariances(stored, n_jobs=2), expected)


def test_cross_validation_on_epochs(rng):
    y = np.arange(12) % 2
    epochs = as_epochs(rng.normal(size=(12, 6, 50)) * (1 + 2 * y)[:, None, None])
    model = make_pipeline(SignalCovariances(), HuberCentroidClassifier())
    assert cross_val_score(model, epochs, y, cv=2).min() == 1


@pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
def test_models_of_the_first_release_answer_the_same():
    """They kept offsets, took trials however short, and did not note the number of axes."""
    for model, X, expected in pickle.loads(
        (Path(__file__).parent / "format-1.pickle").read_bytes()
    ):
        for copy in model, pickle.loads(pickle.dumps(model)):
            assert_allclose(copy.transform(X), expected, rtol=1e-7)
        if X.ndim == 3:
            epochs = mne.EpochsArray(X, mne.create_info(X.shape[1], 100, "eeg"), verbose="error")
            epochs.info["bads"] = ["0"]
            assert_allclose(model.transform(epochs), expected, rtol=1e-7)
        assert len(model.get_feature_names_out()) == expected[0, ..., 0, 0].size


def test_what_is_passed_for_trials_by_mistake(rng):
    X = 1e-6 * rng.normal(size=(40, 6, 300))
    with pytest.raises(ValueError, match="holds covariance matrices"):
        covariances(covariances(X), bands=(8, 30), sfreq=100)
    assert covariances(X[..., :6], bands=(8, 30), sfreq=100).shape == (40, 1, 6, 6)
    with pytest.raises(ValueError, match=r"np\.moveaxis\(X, -1, 0\)"):
        covariances(np.moveaxis(X, 0, -1))
    with pytest.raises(TypeError, match="EvokedArray, not Epochs"):
        covariances([as_epochs(X).average()])
