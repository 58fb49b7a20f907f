"""scikit-learn's own checks, which need rows, run through an adapter that maps rows to samples."""

import functools

import numpy as np
import pytest
from sklearn.utils import check_array
from sklearn.utils.estimator_checks import parametrize_with_checks

import riemann_sklearn as rs
from riemann_sklearn.mixture._base import BaseMixture

METHODS = ["fit", "fit_transform", "fit_predict", "partial_fit", "transform", "score"]
METHODS += ["predict", "predict_proba", "predict_log_proba", "score_samples", "decision_function"]


def diagonal_matrices(X):
    return np.exp(np.arcsinh(X))[:, :, None] * np.eye(X.shape[1])


def hermitian_bands(X):
    return np.exp(np.arcsinh(X))[:, :, None, None] * np.array([[2, 1j], [-1j, 1]])


def images(X):
    return np.tensordot(X, np.random.default_rng(0).random((X.shape[1], 12, 12)), 1)


def trials(X):
    return X[:, :, None] + np.random.default_rng(0).normal(size=(X.shape[1], 40))


def waves(X):
    return X[:, :, None] * np.hanning(40) + np.random.default_rng(0).normal(size=(X.shape[1], 40))


@functools.cache
def adapt(Estimator, to_samples):
    """Subclass an estimator, so that its own parameters, tags and state are what is checked.

    The adapter only turns a table into samples, with a channel or a band for each column. It sets
    no attribute, and leaves NaN, inf and the number of columns for the estimator to refuse.
    """

    def wrap(name):
        @functools.wraps(getattr(Estimator, name))
        def method(self, X, *args, **kwargs):
            call = getattr(super(Adapted, self), name)
            if isinstance(X, np.ndarray) and X.ndim > 2:
                return call(X, *args, **kwargs)  # One of the estimator's methods called another.
            rows = check_array(X, ensure_all_finite=False, dtype=float)
            with np.errstate(invalid="ignore"):
                samples = to_samples(rows)
            result = call(samples, *args, **kwargs)
            return result.reshape(len(rows), -1) if np.ndim(result) > 2 else result

        return method

    def tags(self):
        found = super(Adapted, self).__sklearn_tags__()
        found.input_tags.two_d_array = True
        return found

    name = f"{Estimator.__name__}_{to_samples.__name__}"
    names = [n for n in METHODS if hasattr(Estimator, n)]
    members = {n: wrap(n) for n in names} | {"__sklearn_tags__": tags, "__module__": __name__}
    globals()[name] = Adapted = type(Estimator)(name, (Estimator,), members)
    return Adapted


ESTIMATORS = [
    adapt(Estimator, to_samples)(**options)
    for to_samples in (diagonal_matrices, hermitian_bands)
    for Estimator, options in [
        (rs.HuberCentroidClassifier, {}),
        (rs.MixtureClassifier, {}),
        (rs.HuberCentroidClassifier, {"metric": "wasserstein"}),
        (rs.RiemannianGaussianMixture, {"n_components": 2}),
        (rs.WishartMixture, {"n_components": 2}),
        (rs.WrappedGaussianMixture, {"n_components": 2}),
        (rs.MixtureClassifier, {"mixture": rs.WrappedGaussianMixture("bic")}),
        (rs.OutlierDetector, {"contamination": 0.1}),
        (rs.PairwiseDistances, {"kernel": "rbf"}),
        (rs.Recenter, {}),
        (rs.RiemannianKMeans, {"n_clusters": 2}),
        (rs.TangentSpace, {}),
        (rs.Regularizer, {}),
        (rs.ChannelImputer, {}),
    ]
] + [
    adapt(rs.SubbandCovariances, images)("db4"),
    adapt(rs.SignalCovariances, trials)("huber"),
    adapt(rs.SpatialFilter, diagonal_matrices)(),
    adapt(rs.SpatialFilter, diagonal_matrices)(log=True),
    adapt(rs.ERPCovariances, waves)(),
    adapt(rs.Decimator, waves)(80),
    adapt(rs.SSVEPCovariances, waves)([5, 9], 40),
    adapt(rs.ERPClassifier, waves)(40),
    adapt(rs.FisherVectors, hermitian_bands)(rs.RiemannianGaussianMixture(2)),
]


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, rs.RiemannianKMeans | BaseMixture):
        reason = (
            "The check shuffles the samples, which moves a random start, as it does for KMeans."
        )
        failures["check_sample_weight_equivalence_on_dense_data"] = reason
    if isinstance(estimator, rs.HuberCentroidClassifier | rs.MixtureClassifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "The check shuffles the samples, which moves the runs that set the temperature."
        )
    if isinstance(estimator, rs.SubbandCovariances | rs.FisherVectors):
        checks = [
            "check_n_features_in",
            "check_n_features_in_after_fitting",
            "check_transformer_general",
        ]
        failures |= dict.fromkeys(
            checks, "Images and bags may differ in size, so have no n_features_in_."
        )
    if isinstance(estimator, rs.ERPClassifier):
        failures["check_sample_weight_equivalence_on_dense_data"] = (
            "Its folds are stretches of trials, which repeats would move."
        )
    if isinstance(estimator, rs.SignalCovariances):
        failures["check_transformer_n_iter"] = "It iterates in transform, so fit has no n_iter_."
    if type(estimator).__name__.endswith(("_trials", "_waves")):
        failures["check_n_features_in_after_fitting"] = (
            "Its error speaks of channels, not of features."
        )
    if type(estimator).__name__ in [
        f"{name}_hermitian_bands" for name in ("Regularizer", "Recenter", "ChannelImputer")
    ]:
        failures["check_transformer_preserve_dtypes"] = "The adapter makes the real rows complex."
    return failures


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check(estimator, check):
    check(estimator)
