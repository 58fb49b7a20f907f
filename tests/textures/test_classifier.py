import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from riemann_sklearn import ConditionClassifier, UnfamiliarWarning
from tests.pickles.test_formats import load


@parametrize_with_checks([ConditionClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_real_samples_decide_between_lookalikes(rng):
    y, conditions = np.tile(np.repeat([0, 1], 40), 2), np.repeat(["same", "soft"], 80)
    X = rng.normal(size=(160, 30))
    X[:, 0] += 12 * (y + (conditions == "soft"))  # Softened, class 0 is class 1.
    model = ConditionClassifier().fit(X, y, conditions)
    assert model.lookalikes_.all()
    truth = np.repeat([0, 1, 2], 30)
    new = rng.normal(size=(90, 30)) + 12 * np.outer(truth, np.eye(30)[0])
    assert model.score(new, np.minimum(truth, 1)) >= 0.95


def test_an_old_model_answers_as_a_new_one_once_refitted(rng):
    old, y = load("format-2-textures")[0][0][-1], np.arange(40) % 2
    X = rng.normal(size=(40, 5)) + 5 * y[:, None]
    probabilities = []
    for model in old, ConditionClassifier(old.shrinkage):
        model.fit(X, y).distance_limit_ = 1e-3
        with pytest.warns(UnfamiliarWarning):
            probabilities.append(model.predict_proba(X + 1))
    np.testing.assert_array_equal(*probabilities)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [(["same", "same", "soft"], "Every class.*'soft'"), (["same", "same", "wet"], "'wet'")],
)
def test_conditions_are_checked(conditions, message):
    with pytest.raises(ValueError, match=message):
        ConditionClassifier().fit(np.eye(3), [0, 1, 1], conditions)
