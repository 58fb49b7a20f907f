import tracemalloc

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.covariance import ledoit_wolf, oas

from riemann_sklearn import SignalCovariances
from riemann_sklearn.geometry import distance
from tests.oracles import noise

ESTIMATORS = ["scm", "oas", "lwf", "tyler", "huber"]


def covariances(X, *args, **options):
    return SignalCovariances(*args, **options).fit_transform(X)


@pytest.mark.parametrize(("name", "oracle"), [("oas", oas), ("lwf", ledoit_wolf)])
@pytest.mark.parametrize("n_times", [3, 12, 200])
def test_shrinkage_is_scikit_learns_on_standardised_channels(rng, name, oracle, n_times):
    X = rng.normal(size=(6, 6)) @ rng.normal(size=(4, 6, n_times)) * np.logspace(-9, 3, 6)[:, None]
    scales = X.std(axis=-1)
    expected = [oracle(x.T / s)[0] * np.outer(s, s) for x, s in zip(X, scales, strict=True)]
    assert_allclose(covariances(X, name), expected, rtol=1e-9)
    with_dead = covariances(np.insert(X, 0, 7, axis=1), name)
    assert_allclose(with_dead[:, 1:, 1:], expected, rtol=1e-9)
    assert not with_dead[:, 0].any()


@pytest.mark.parametrize("name", ["oas", "lwf"])
def test_shrinkage_brings_short_trials_nearer_to_the_truth(rng, hermitian, name):
    X = noise(rng, (20, 10, 14), hermitian) / (1 + hermitian) ** 0.5
    errors = [distance(covariances(X, each), np.eye(10)).mean() for each in (name, "scm")]
    assert errors[0] < errors[1] / 2
    assert_allclose(covariances(X[:, :1], name), covariances(X[:, :1]))
    # A narrow band holds few independent values, however many time points there are.
    narrow = covariances(rng.normal(size=(20, 10, 1000)), name, [(10, 12)], 500)
    assert np.median(np.linalg.cond(narrow)) < 20


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("cross_spectra", [False, True])
def test_bands_agree_with_a_filter_in_time(rng, estimator, cross_spectra):
    X = signal.lfilter([1], [1, -0.5], rng.normal(size=(3, 3)) @ rng.normal(size=(1, 3, 30_000)))
    X[:, 1] += np.roll(X[:, 0], 2, axis=-1)
    bands = [(8, 14), (20, 41.5)]
    found = covariances(X, estimator, bands, 100, cross_spectra=cross_spectra)[0]
    for matrix, band in zip(found, bands, strict=True):
        taps = signal.firwin(1501, band, pass_zero=False, fs=100)
        filtered = signal.fftconvolve(X[0], taps[None], "same", axes=-1)
        expected = np.cov(signal.hilbert(filtered) / 2**0.5 if cross_spectra else filtered)
        assert distance(matrix, expected) < 0.1


@given(st.integers(8, 300), st.floats(0.5, 49.5), st.sampled_from([0, 0.3, 1]))
def test_adjacent_bands_add_up(n_times, edge, transition):
    X = np.random.default_rng(0).normal(size=(2, 3, n_times))
    bands = [(0.1, edge), (edge, 50), (0.1, 50)]
    low, high, whole = covariances(X, "scm", bands, 100, transition=transition).swapaxes(0, 1)
    assert_allclose(low + high, whole, atol=1e-12)


@pytest.mark.parametrize(("frequency", "share"), [(7, 0.1 / 1.8), (9, 0.5), (16, 1), (36, 0.25)])
def test_a_transition_is_a_ramp_in_power(frequency, share):
    X = 2**0.5 * np.sin(2 * np.pi * frequency * np.arange(4000) / 200)[None, None]
    assert covariances(X, "scm", (9, 32), 200, transition=0.5).item() == pytest.approx(
        share, abs=0.01
    )


def test_offsets_drift_and_hum_stay_out_of_a_band(rng):
    X, t = rng.normal(size=(5, 3, 500)), np.arange(500) / 250
    hum = 30 * np.sin(2 * np.pi * 50.2 * t + rng.uniform(0, 7, (5, 3, 1)))
    found = [covariances(each, "scm", [(8, 30)], 250) for each in (X, X + 1e4 + 1e3 * t + hum)]
    assert distance(*found).max() < 0.05


def test_the_real_part_of_a_cross_spectrum_is_the_covariance(rng):
    X, options = rng.normal(size=(2, 3, 200)), ("scm", [(5, 20)], 100, [3])
    assert_allclose(covariances(X, *options, cross_spectra=True).real, covariances(X, *options))


@pytest.mark.parametrize("bands", [None, [(5, 40)]])
def test_delays_give_block_toeplitz_matrices(rng, bands):
    X = rng.normal(size=(1, 2, 2000))
    X[0, 1] = np.roll(X[0, 0], 3)  # So channel 0, delayed by 3, is channel 1.
    blocks = covariances(X, "scm", bands, 100, [3, 6]).reshape(3, 2, 3, 2)
    assert_allclose(blocks[1:, :, 1:], blocks[:-1, :, :-1], atol=1e-12)
    assert blocks[1, 0, 0, 1] == pytest.approx(blocks[0, 0, 0, 0], rel=0.02)
    assert abs(blocks[0, 0, 1, 1]) < 0.1


@pytest.mark.parametrize("delays", [1, 3, [2, 5]])
def test_delays_equal_pyriemanns(rng, pyriemann, delays):
    X = rng.normal(size=(3, 4, 50))
    expected = pyriemann.estimation.TimeDelayCovariances(delays).fit_transform(X)
    assert_allclose(covariances(X, delays=delays), expected, atol=1e-12)


@pytest.mark.parametrize(("m", "lags"), [(4, [0, 5, 10]), (32, [0, 5]), (64, [0])])
def test_automatic_delays(rng, m, lags):
    assert SignalCovariances(sfreq=200, delays="auto").fit(np.ones((1, m, 99))).lags_ == lags


def test_epochs_state_the_sampling_rate(rng):
    X = rng.normal(size=(4, 3, 200))
    epochs = mne.EpochsArray(X, mne.create_info(3, 100, "eeg"), verbose="error")
    model = SignalCovariances(bands=[(8, 12.5)]).fit(epochs)
    assert_allclose(model.transform(X), covariances(X, "scm", [(8, 12.5)], 100))
    (name,) = model.get_feature_names_out()
    assert (name, name.channels) == ("8-12.5Hz", ("0", "1", "2"))
    with pytest.raises(ValueError, match="sampled at 50 Hz"):
        model.transform(epochs.copy().resample(50))
    with pytest.raises(ValueError, match="sampled at 100 Hz"):
        SignalCovariances(bands=[(8, 12)], sfreq=250).fit(epochs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": [(8, 30)]}, "Give sfreq"),
        ({"delays": "auto"}, "Give sfreq"),
        ({"bands": [(8, 60)], "sfreq": 100}, "end by 50 Hz"),
        ({"bands": [(30, 8)], "sfreq": 100}, "low < high"),
        ({"bands": [8, 13, 30], "sfreq": 100}, "pairs"),
        ({"bands": [], "sfreq": 100}, "pairs"),
        ({"cross_spectra": True}, "needs bands"),
        ({"delays": [0.025]}, "whole numbers of samples"),
        ({"delays": [50]}, "Sample 0 of X has 50 time points"),
        ({"delays": 200}, "limit is 512"),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises(ValueError, match=message):
        covariances(rng.normal(size=(2, 3, 50)), **options)


@pytest.mark.parametrize("X", [np.ones((2, 3, 50), complex), np.ones((2, 2, 3, 50))])
def test_bands_need_plain_trials(X):
    with pytest.raises(ValueError, match="takes real trials"):
        covariances(X, "scm", [(8, 30)], 100)


def test_the_trials_are_never_copied_whole(rng):
    X = rng.normal(size=(400, 4, 2000))
    tracemalloc.start()
    covariances(X, "lwf", [(1, 20), (20, 49)], 100, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
