"""Samples that were lost in recording."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riemann_sklearn as rs
from riemann_sklearn.signals._gaps import bridge
from tests.signals.test_mix_ups import PARADIGMS, scalp
from tests.signals.test_recipes import recipe


def test_a_gap_in_all_channels_is_a_straight_line_and_costs_its_time(rng):
    X = rng.normal(size=(2, 3, 40))
    expected = X.copy()
    expected[1, :, 9:21] = np.linspace(X[1, :, 9], X[1, :, 20], 12, axis=1)
    X[1, :, 10:20] = np.nan
    bridged, shares = bridge(X)
    assert_allclose(bridged, expected)
    assert_array_equal(shares, [1, 0.75])
    assert np.isnan(X).sum() == 30


def test_a_gap_in_one_channel_keeps_an_average_reference(rng):
    X = rng.normal(size=(1, 5, 60))
    X -= X.mean(axis=1, keepdims=True)
    lost = X.copy()
    lost[0, 2, 20:30] = np.nan
    assert_allclose(bridge(lost)[0], X, atol=1e-12)


def test_zeros_are_lost_only_in_runs_or_far_from_the_signal():
    X = np.array([[[3, 0, 0, -2, 1, -1, 2, 5, -4, 1, 2, 3, 1, -2]]], np.int16)
    assert_array_equal(bridge(X)[0], X)
    raised, run = np.where(X, X + 800, 0), X * ~np.isin(np.arange(14), [7, 8, 9, 10])
    assert_allclose(bridge(raised)[0][0, 0, :4], np.linspace(803, 798, 4))
    assert_allclose(bridge(run)[0][0, 0, 6:12], np.linspace(2, 3, 6))


@PARADIGMS
@pytest.mark.parametrize("marker", [np.nan, 0])
@pytest.mark.parametrize("channels", [slice(None), slice(2, 4)])
def test_short_gaps_cost_little_in_training_and_in_use(rng, paradigm, marker, channels):
    X, y = scalp(paradigm, 160)
    lost = X + 800
    for trial, start in zip(lost, rng.integers(240, size=160), strict=True):
        trial[channels, start : start + 10] = marker
    best = recipe(paradigm).fit(X[:80], y[:80]).score(X[80:], y[80:])
    for training in X, lost:
        model = recipe(paradigm).fit(training[:80], y[:80])
        assert model.score(lost[80:], y[80:]) > best - 0.07
        assert np.mean(model.score_samples(lost[80:]) < 0) < 0.15


@PARADIGMS
def test_a_lost_channel_is_filled_in_and_a_lost_trial_ends_no_batch(paradigm):
    X, y = scalp(paradigm, 60)
    model, batch = recipe(paradigm).fit(X[:50], y[:50]), X[50:].copy()
    batch[0], batch[1, 3] = np.nan, np.nan
    found = model.predict_proba(batch)
    assert_allclose(found[0], model[-1].priors_, atol=0.02)
    assert_allclose(found[2:], model.predict_proba(X[52:]), atol=1e-9)
    assert_array_equal(np.argwhere(rs.find_missing(model, batch[1:])), [[0, 3]])
    batch[4, 0, 0] = np.inf
    with pytest.raises(ValueError, match="Sample 4 of X is not finite"):
        model.predict(batch)
