"""scikit-learn's own checks, which need rows, run through an adapter that maps rows to samples."""

import functools

import numpy as np
import pytest
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

import riemann_sklearn as rs

METHODS = ["predict", "predict_proba", "predict_log_proba", "score_samples", "score", "transform"]


def diagonal_matrices(X):
    return np.exp(np.arcsinh(X))[:, :, None] * np.eye(X.shape[1])


def hermitian_bands(X):
    return np.exp(np.arcsinh(X))[:, :, None, None] * np.array([[2, 1j], [-1j, 1]])


def images(X):
    return np.tensordot(X, np.random.default_rng(0).random((X.shape[1], 12, 12)), 1)


def trials(X):
    return X[:, :, None] + np.random.default_rng(0).normal(size=(X.shape[1], 40))


def adapt(Estimator, to_samples):
    """Subclass an estimator, so that its own parameters, tags and state are what is checked.

    The adapter checks the table's layout. NaN and inf are left for the estimator to refuse.
    """

    def wrap(name):
        @functools.wraps(getattr(Estimator, name))
        def method(self, X, *args, **kwargs):
            call = getattr(super(Adapted, self), name)
            if isinstance(X, np.ndarray) and X.ndim > 2:
                return call(X, *args, **kwargs)  # One of the estimator's methods called another.
            options = {"ensure_all_finite": False, "dtype": float}
            is_fit = name.startswith("fit")
            rows = (
                check_array(X, **options)
                if is_fit
                else validate_data(self, X, reset=False, **options)
            )
            with np.errstate(invalid="ignore"):
                samples = to_samples(rows)
            result = call(samples, *args, **kwargs)
            if is_fit:
                self.n_features_in_ = rows.shape[1]
            return result.reshape(len(rows), -1) if np.ndim(result) > 2 else result

        return method

    def tags(self):
        found = super(Adapted, self).__sklearn_tags__()
        found.input_tags.two_d_array = True
        return found

    name = f"{Estimator.__name__}_{to_samples.__name__}"
    names = ["fit", *(n for n in [*METHODS, "fit_transform"] if hasattr(Estimator, n))]
    members = {n: wrap(n) for n in names} | {"__sklearn_tags__": tags, "__module__": __name__}
    globals()[name] = Adapted = type(Estimator)(name, (Estimator,), members)
    return Adapted


ESTIMATORS = [
    adapt(Estimator, to_samples)(**options)
    for to_samples in (diagonal_matrices, hermitian_bands)
    for Estimator, options in [
        (rs.HuberCentroidClassifier, {}),
        (rs.MixtureClassifier, {}),
        (rs.RiemannianGaussianMixture, {}),
        (rs.WishartMixture, {}),
        (rs.RiemannianKMeans, {"n_clusters": 2}),
        (rs.TangentSpace, {}),
        (rs.Regularizer, {}),
    ]
] + [
    adapt(rs.SubbandCovariances, images)("db4"),
    adapt(rs.SignalCovariances, trials)("huber"),
    adapt(rs.FisherVectors, hermitian_bands)(rs.RiemannianGaussianMixture()),
]


def expected_failures(estimator):
    if isinstance(estimator, rs.RiemannianKMeans):
        reason = (
            "The check shuffles the samples, which moves a random start, as it does for KMeans."
        )
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    if isinstance(estimator, rs.SignalCovariances):
        return {"check_transformer_n_iter": "It iterates in transform, so fit has no n_iter_."}
    if type(estimator).__name__ == "Regularizer_hermitian_bands":
        return {"check_transformer_preserve_dtypes": "The adapter makes the real rows complex."}
    return {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check(estimator, check):
    check(estimator)
