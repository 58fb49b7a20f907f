"""Trials that differ from the training ones in a way that would silently spoil the answers."""

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riemann_sklearn as rs
from tests.signals.simulation import STIMULI, eeg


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
