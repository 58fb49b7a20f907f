"""Sensors on a line, each of which sees its neighbours' sources and a common reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from riemann_sklearn.geometry import distance
from tests.oracles import adjoint, definite, noise

M = 14
GAPS = abs(np.arange(M) - np.arange(M)[:, None])
AVERAGE = np.eye(M) - 1 / M


def recording(rng, n, hermitian=False):
    y = np.arange(n) % 2
    sources = noise(rng, (n, M, 400), hermitian)
    sources[y == 1, 3] *= 1.5
    signals = np.exp(-((GAPS / 2) ** 2)) @ sources + 2 * noise(rng, (n, 1, 400), hermitian)
    return signals + 0.2 * noise(rng, signals.shape, hermitian), y


def covariances(signals):
    return signals @ adjoint(signals) / signals.shape[-1]


def spoiled(rng, signals, bad, fault):
    out = signals.copy()
    if fault in ("interpolated", "interpolated, in 16 bits"):
        weights = (GAPS[bad] + 1e-9) ** -2.0
        weights[:, bad] = 0
        out[:, bad] = weights / weights.sum(axis=1, keepdims=True) @ signals
        return np.round(out, 3) if "16 bits" in fault else out
    if fault == "loud":
        out[:, bad] *= 20
        return out
    out[:, bad] = {"dead": 0, "noise floor": 1e-2, "rounding": 1e-8}[fault] * rng.normal(
        size=out[:, bad].shape
    )
    return out


CERTAIN = ["interpolated", "dead"]
FAULTS = [*CERTAIN, "interpolated, in 16 bits", "noise floor", "rounding", "loud"]
#: Each step with the faults that it fills in.
FILLERS = [(rs.Regularizer(), fault) for fault in CERTAIN]
FILLERS += [(rs.ChannelImputer(), fault) for fault in FAULTS]


def classifier(first):
    last = LinearDiscriminantAnalysis("lsqr", "auto")
    return make_pipeline(clone(first), rs.Regularizer(), rs.TangentSpace(), last)


@pytest.mark.parametrize(("step", "fault"), FILLERS, ids=str)
@pytest.mark.parametrize("n_runs", [1, 4])
@pytest.mark.parametrize("reference", [np.eye(M), AVERAGE], ids=["as recorded", "average"])
def test_each_run_lacks_other_channels(rng, step, fault, n_runs, reference):
    def session():
        signals, y = recording(rng, 120)
        runs = [
            spoiled(rng, run, rng.choice(np.arange(6, M), 2, replace=False), fault)
            for run in np.split(signals, n_runs)
        ]
        return covariances(reference @ np.vstack(runs)), y

    assert classifier(step).fit(*session()).score(*session()) >= 0.95


@pytest.mark.parametrize(("step", "fault"), FILLERS, ids=str)
def test_filling_is_regression_on_the_sound_channels(rng, hermitian, step, fault):
    signals, bad = recording(rng, 60, hermitian)[0], [2, 9]
    model, good = clone(step).fit(covariances(signals)), np.delete(np.arange(M), bad)
    X = covariances(spoiled(rng, signals, bad, fault))
    filled, R = model.transform(X), model.average_
    known, slopes = X[:, good][:, :, good], R[bad][:, good] @ np.linalg.inv(R[good][:, good])
    assert_allclose(filled[:, good][:, :, good], known)
    assert_allclose(filled[:, bad][:, :, good], slopes @ known)
    assert distance(filled, covariances(signals)).max() < 1


def test_the_reference_may_come_before_the_interpolation(rng):
    signals = recording(rng, 40)[0]
    model, good = rs.Regularizer().fit(covariances(AVERAGE @ signals)), np.arange(M) != 5
    first = spoiled(
        rng, signals - signals[:, good].mean(axis=1, keepdims=True), [5], "interpolated"
    )
    last = AVERAGE @ spoiled(rng, signals, [5], "interpolated")
    assert_allclose(*(model.transform(covariances(each)) for each in (first, last)), atol=1e-9)


def test_what_all_samples_lack_is_dropped_whatever_the_order_and_units(rng):
    X = covariances(
        spoiled(rng, spoiled(rng, recording(rng, 40)[0], [4], "dead"), [11, 4], "interpolated")
    )
    assert set(range(M)) - set(rs.Regularizer().fit(X).channels_) == {4, 11}
    order, units = rng.permutation(M), np.logspace(-9, 0, M)
    model = rs.Regularizer().fit(X[:, order][:, :, order] * np.outer(units, units))
    assert set(range(M)) - set(order[model.channels_]) == {4, 11}


@pytest.mark.parametrize("m", [2, 3, 4, 6])
def test_a_weak_radar_channel_stays_as_it_is(rng, m):
    mixing = np.eye(m) + np.eye(m)[::-1] * 0.7  # The outer channels are coherent, as HH and VV are.
    X = mixing @ definite(rng, 200, m, True) @ mixing.T
    X += adjoint(X)
    weak = X * np.outer(*[np.where(np.isin(np.arange(m), [1, max(m - 2, 1)]), 1e-3, 1)] * 2)
    assert_array_equal(rs.Regularizer().fit(X).transform(weak), weak)
    assert_array_equal(rs.Regularizer().fit_transform(both := np.vstack([X, weak])), both)


def test_a_loud_channel_among_independent_ones_is_signal(rng):
    signals = rng.normal(size=(40, 8, 300))
    signals[::2, 0] *= 10
    X = covariances(signals - signals.mean(axis=1, keepdims=True))
    model = rs.Regularizer().fit(X)
    assert_allclose(model.transform(X), X[:, model.channels_][:, :, model.channels_])


@pytest.mark.parametrize("channel", [0, 6, 9, 13])
def test_one_dead_channel_under_an_average_reference(rng, channel):
    sessions = [list(recording(rng, 120)) for _ in range(2)]
    sessions[1][0][:, channel] = 0
    train, test = ((covariances(AVERAGE @ signals), y) for signals, y in sessions)
    assert classifier(rs.ChannelImputer()).fit(*train).score(*test) >= 0.95


def test_dead_channels_do_not_spoil_the_average(rng):
    signals = recording(rng, 120)[0]
    clean = rs.ChannelImputer().fit(covariances(AVERAGE @ signals))
    for run, bad in zip(np.split(signals, 6), rng.permutation(M)[:12].reshape(6, 2), strict=True):
        run[:, bad] = 0
    model = rs.ChannelImputer().fit(covariances(AVERAGE @ signals))
    assert distance(clean.average_[1:, 1:], model.average_[1:, 1:]) < 1


def test_nearly_singular_single_precision_comes_out_usable(rng):
    mixing = np.exp(-((np.subtract.outer(*[np.arange(40)] * 2) / 5) ** 2))
    signals = mixing @ rng.normal(size=(30, 40, 400)) + 3e-3 * rng.normal(size=(30, 40, 400))
    model = make_pipeline(rs.Regularizer(), rs.TangentSpace())
    assert np.isfinite(model.fit_transform(covariances(signals).astype(np.float32))).all()


@pytest.mark.parametrize("fault", ["noise floor", "loud"])
def test_regularizer_leaves_faint_and_loud_channels(rng, fault):
    signals = recording(rng, 40)[0]
    X = covariances(spoiled(rng, signals, [3], fault))
    assert_array_equal(rs.Regularizer().fit(covariances(signals)).transform(X), X)


def test_channels_that_nearly_equal_each_other_are_data(rng):
    signals = recording(rng, 40)[0]
    signals[:, 0] = signals[:, 1] + 1e-3 * rng.normal(size=(40, 400))
    assert_array_equal(rs.Regularizer().fit_transform(X := covariances(signals)), X)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_failed_channels_are_named_at_any_gain_and_in_any_units(rng, fault):
    signals, units = recording(rng, 40)[0], np.outer(*[np.logspace(-9, 0, M)] * 2)
    model = rs.ChannelImputer().fit(covariances(signals) * units)
    signals[5:9] = spoiled(rng, signals[5:9], [2, 9], fault)
    expected = np.zeros((40, M), bool)
    expected[5:9, [2, 9]] = True
    X = covariances(signals) * units * np.logspace(-9, 9, 40)[:, None, None]
    assert_array_equal(model.find_missing(X), expected)
    assert_array_equal(model.transform(X)[9:], X[9:])
    assert_allclose(model.transform(X[6:7]), model.transform(X)[6:7])


@pytest.mark.parametrize("fault", ["dead", "noise floor", "loud"])
def test_signals_are_filled_in_as_their_covariances_are(rng, fault):
    signals, good = recording(rng, 40)[0], np.arange(M) != 4
    of_matrices = rs.ChannelImputer().fit(covariances(signals))
    of_signals = rs.ChannelImputer().fit_signals(signals)
    broken = spoiled(rng, signals, [4], fault)
    filled = broken.copy()
    missing = of_signals.fill_signals(filled)[:, :-1]
    assert_array_equal(missing, np.tile(~good, (40, 1)))
    assert_allclose(
        covariances(filled)[:, good], of_matrices.transform(covariances(broken))[:, good]
    )


def test_a_channel_fails_in_all_bands_and_delayed_copies(rng):
    signals = recording(rng, 40)[0]
    front = rs.SignalCovariances(bands=[(5, 20), (20, 45)], sfreq=100, delays=2).fit(signals)
    model = rs.ChannelImputer(n_copies=2).fit(clean := front.transform(signals))
    X = front.transform(spoiled(rng, signals, [9], "loud"))
    assert_array_equal(model.find_missing(X), np.tile(np.arange(M) == 9, (40, 1)))
    assert distance(model.transform(X), clean).max() < distance(X, clean).min() / 3


def test_a_loud_channel_that_tells_the_class_stays(rng):
    signals = rng.normal(size=(40, 8, 300))
    signals[::2, 0] *= 20
    assert_array_equal(rs.ChannelImputer().fit_transform(X := covariances(signals)), X)


@pytest.mark.parametrize("step", [rs.ChannelImputer(), rs.Regularizer()], ids=str)
def test_a_majority_of_flat_channels_is_not_made_up(rng, step):
    signals = recording(rng, 40)[0]
    model = clone(step).fit(covariances(signals))
    X = covariances(spoiled(rng, signals, np.arange(8), "dead"))
    assert (model.transform(X)[:, 0, 0] < 0.05 * model.average_[0, 0]).all()


def test_channels_at_the_noise_floor_are_found_after_others_were_in_training(rng):
    """The revived channels look like another reference, which must not excuse the faint ones."""

    def at_noise_floor(bad):
        signals = recording(rng, 60)[0]
        signals[:, bad] = 1e-3 * rng.normal(size=signals[:, bad].shape)
        return covariances(signals)

    for first in range(2, 9):
        imputer = rs.ChannelImputer().fit(at_noise_floor([0, 12]))
        assert imputer.find_missing(at_noise_floor([first, first + 1]))[:, first : first + 2].all()
