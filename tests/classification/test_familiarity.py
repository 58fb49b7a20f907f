import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riemann_sklearn as rs


@pytest.mark.parametrize("size", [1, 20, 1000])
def test_only_a_batch_with_too_many_unfamiliar_samples_gets_a_warning(rng, size):
    X, batches = rng.standard_t(5, (500, 3)), rng.standard_t(5, (50, size, 3))
    model = rs.CalibratedRidgeClassifier().fit(X, X[:, 0] > 0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for batch in batches:
            model.predict(batch)
    assert len(caught) <= 2
    batch[::4] += 100
    count = np.count_nonzero(model.score_samples(batch) < 0)
    with pytest.warns(rs.UnfamiliarWarning, match=f"^{count} of {size} "):
        model.predict(batch)


def test_probabilities_fall_to_the_class_shares_as_familiarity_does(rng):
    y = np.arange(2000) % 4 == 0
    X = rng.normal(size=(2000, 30))
    X[y, 0] += 4
    model = rs.CalibratedRidgeClassifier().fit(X[:400], y[:400])
    assert (model.score_samples(X[400:]) < 0).mean() < 0.02
    away = np.eye(30)[0] * np.array([[4], [15], [30], [1000]])
    with pytest.warns(rs.UnfamiliarWarning):
        found = model.predict_proba(away)[:, 1]
    assert (np.diff(found) < 0).all()
    assert (np.diff(model.score_samples(away)) < 0).all()
    assert_allclose(found[[0, -1]], [1, 0.25], atol=0.01)
