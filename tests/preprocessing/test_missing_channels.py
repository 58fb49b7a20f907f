"""Sensors on a line, each of which sees its neighbours' sources and a common reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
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
    out[:, bad] = {"dead": 0, "noise floor": 1e-2, "rounding": 1e-8}[fault] * rng.normal(
        size=out[:, bad].shape
    )
    return out


FAULTS = ["interpolated", "interpolated, in 16 bits", "dead", "noise floor", "rounding"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("n_runs", [1, 4])
@pytest.mark.parametrize("reference", [np.eye(M), AVERAGE], ids=["as recorded", "average"])
def test_each_run_lacks_other_channels(rng, fault, n_runs, reference):
    def session():
        signals, y = recording(rng, 120)
        runs = [
            spoiled(rng, run, rng.choice(np.arange(6, M), 2, replace=False), fault)
            for run in np.split(signals, n_runs)
        ]
        return covariances(reference @ np.vstack(runs)), y

    model = make_pipeline(
        rs.Regularizer(), rs.TangentSpace(), LinearDiscriminantAnalysis("lsqr", "auto")
    )
    assert model.fit(*session()).score(*session()) >= 0.95


@pytest.mark.parametrize("fault", FAULTS)
def test_filling_is_regression_on_the_sound_channels(rng, hermitian, fault):
    signals, bad = recording(rng, 60, hermitian)[0], [2, 9]
    model, good = rs.Regularizer().fit(covariances(signals)), np.delete(np.arange(M), bad)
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
@pytest.mark.parametrize("dead_in", [0, 1], ids=["training", "use"])
def test_one_dead_channel_under_an_average_reference(rng, channel, dead_in):
    sessions = [list(recording(rng, 120)) for _ in range(2)]
    sessions[dead_in][0][:, channel] = 0
    train, test = ((covariances(AVERAGE @ signals), y) for signals, y in sessions)
    model = make_pipeline(
        rs.Regularizer(), rs.TangentSpace(), LinearDiscriminantAnalysis("lsqr", "auto")
    )
    assert model.fit(*train).score(*test) >= 0.95


@pytest.mark.parametrize("n_dead", [1, 2])
def test_dead_channels_do_not_spoil_the_average(rng, n_dead):
    signals = recording(rng, 120)[0]
    clean = rs.Regularizer().fit(covariances(AVERAGE @ signals))
    for run, bad in zip(np.split(signals, 6), rng.permutation(M)[:12].reshape(6, 2), strict=True):
        run[:, bad[:n_dead]] = 0
    model = rs.Regularizer().fit(covariances(AVERAGE @ signals))
    expected, found = (
        each.inverse_transform([each.average_])[0, 1:, 1:] for each in (clean, model)
    )
    assert distance(expected, found) < 1


def test_nearly_singular_single_precision_comes_out_usable(rng):
    mixing = np.exp(-((np.subtract.outer(*[np.arange(40)] * 2) / 5) ** 2))
    signals = mixing @ rng.normal(size=(30, 40, 400)) + 3e-3 * rng.normal(size=(30, 40, 400))
    model = make_pipeline(rs.Regularizer(), rs.TangentSpace())
    assert np.isfinite(model.fit_transform(covariances(signals).astype(np.float32))).all()
