"""What all estimators promise, on real and complex input."""

import contextlib
import inspect
import pickle
import pickletools

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import HalvingGridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from tests.oracles import classes, definite

CLASSIFIERS = [
    rs.HuberCentroidClassifier(),
    rs.MixtureClassifier(random_state=0),
    rs.MixtureClassifier(rs.WishartMixture(2), random_state=0),
    rs.MixtureClassifier(rs.WrappedGaussianMixture("bic"), random_state=0),
]
ON_MATRICES = [
    *CLASSIFIERS,
    rs.RiemannianGaussianMixture("bic", 3, random_state=0),
    rs.WishartMixture("bic", 3, random_state=0),
    rs.WrappedGaussianMixture("bic", 3, random_state=0),
    rs.RiemannianKMeans(3, random_state=0),
    rs.OutlierDetector(),
    rs.PairwiseDistances(kernel="rbf"),
    rs.Recenter(rescale=True),
    rs.TangentSpace(metric="logeuclid"),
    rs.TangentSpace(),
    rs.Regularizer(0.1),
    rs.SpatialFilter(method="pca"),
]
ALL = [
    *ON_MATRICES,
    rs.SubbandCovariances("db4"),
    rs.ChannelImputer(),
    rs.SignalCovariances(),
    rs.SignalCovariances(fill_missing=True),
    rs.FisherVectors(random_state=0),
]


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda e: type(e).__name__)


def output(model, X):
    name = next(n for n in ("transform", "predict_proba", "score_samples") if hasattr(model, n))
    return getattr(model, name)(X)


def training_set(estimator, rng):
    """(n, 8, 8) passes as matrices, images and trials alike."""
    X, y = classes(rng, 20, (8, 8))
    return (X[:, None] if isinstance(estimator, rs.FisherVectors) else X), y


@each(ON_MATRICES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 1), (1, 2, 2), (3, 4, 4)])
def test_any_form_of_input(rng, hermitian, estimator, shape, tmp_path):
    X, y = classes(rng, 12, shape, hermitian)
    np.save(tmp_path / "X.npy", X)
    expected = output(clone(estimator).fit(X, y), X)
    single = X.astype(np.complex64 if hermitian else np.float32)
    forms = [np.load(tmp_path / "X.npy", mmap_mode="r"), X.tolist(), list(X), np.asfortranarray(X)]
    for form in [*forms, X.repeat(2, axis=-1)[..., ::2], X.astype(X.dtype.newbyteorder()), single]:
        before = np.array(form)
        assert_allclose(output(clone(estimator).fit(form, y), form), expected, rtol=1e-4, atol=1e-4)
        assert_array_equal(form, before)
    fewest = getattr(estimator, "n_clusters", 2 if isinstance(estimator, rs.Recenter) else 1)
    assert np.isfinite(output(clone(estimator).fit(X[:fewest], y[:fewest]), X[:1])).all()


@each(ON_MATRICES)
def test_mixed_fields_and_shapes(rng, estimator):
    (real, y), complex_ = classes(rng, 12), classes(rng, 12, hermitian=True)[0]
    model = clone(estimator).fit(complex_, y)
    assert_allclose(output(model, real), output(model, real + 0j))
    model.fit(real, y)
    assert_allclose(output(model, real), output(model, real + 0j))
    with pytest.raises(ValueError, match=r"Sample 1 of X is complex.*imaginary"):
        output(model, [real[0], complex_[1]])
    with pytest.raises(ValueError, match=r"\(2, 2\), but the model expects \(3, 3\)"):
        output(model, real[:, :2, :2])


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "units", [1e-26, 1e26, np.outer(*[[1e-13, 1e-5, 1]] * 2)], ids=["small", "large", "mixed"]
)
def test_units_change_nothing(rng, hermitian, estimator, units):
    X, y = definite(rng, 90, 3, hermitian), np.arange(90) % 3
    expected = clone(estimator).fit(X, y).predict_proba(X)
    assert_allclose(
        clone(estimator).fit(X * units, y).predict_proba(X * units), expected, atol=1e-6
    )


@each(ALL)
def test_unfitted_empty_and_bad_parameters(rng, estimator):
    X, y = training_set(estimator, rng)
    with pytest.raises(NotFittedError):
        output(estimator, X)
    with pytest.raises(ValueError, match="at least 1 sample"):
        clone(estimator).fit(X[:0], y[:0])
    for name in estimator.get_params(deep=False).keys() - {"verbose"}:
        for value in ("nonsense", -1.5, np.nan):
            with pytest.raises(ValueError, match=name):
                clone(estimator).set_params(**{name: value}).fit(X, y)


@each(ALL)
def test_pickles_name_public_paths_only(rng, estimator):
    X, y = training_set(estimator, rng)
    model = clone(estimator).fit(X, y)
    saved = pickle.dumps(model)
    words = [arg for _, arg, _ in pickletools.genops(saved) if isinstance(arg, str)]
    assert {word for word in words if "riemann_sklearn" in word and "._" in word} == set()
    assert_array_equal(output(pickle.loads(saved), X), output(model, X))


@each(ALL)
def test_jobs_and_progress_bars_change_nothing(rng, estimator, capsys):
    X, y = (np.concatenate([part] * 40) for part in training_set(estimator, rng))
    expected = output(clone(estimator).fit(X, y), X)
    assert not capsys.readouterr().err
    options = {"verbose": True} if "verbose" in estimator.get_params() else {}
    assert_array_equal(
        output(clone(estimator).set_params(n_jobs=2, **options).fit(X, y), X), expected
    )
    assert (type(estimator).__name__ in capsys.readouterr().err) == bool(options)


@each(CLASSIFIERS)
def test_meta_estimators(rng, hermitian, estimator, tmp_path):
    X, y = classes(rng, 30, (2, 3, 3), hermitian, n_classes=2)
    members = [
        ("ours", estimator),
        ("tangent", make_pipeline(rs.TangentSpace(), LogisticRegression())),
    ]
    for model in [
        make_pipeline(rs.Regularizer(), clone(estimator), memory=str(tmp_path)),
        HalvingGridSearchCV(
            estimator, {"verbose": [False, 0]}, cv=2, min_resources=20, random_state=0
        ),
        CalibratedClassifierCV(estimator, cv=3),
        VotingClassifier(members, voting="soft"),
        StackingClassifier(members, cv=3),
    ]:
        assert model.fit(X, y).score(X, y) == 1
    assert_array_equal(cross_val_predict(estimator, X, y, method="predict_proba").argmax(axis=1), y)
    scores = cross_validate(estimator, X, y, scoring=["roc_auc", "neg_log_loss"])
    assert scores["test_roc_auc"].min() == 1
    assert scores["test_neg_log_loss"].min() > -0.05


@each(CLASSIFIERS)
def test_sample_weight_is_routed(rng, hermitian, estimator):
    (X, y), weights = classes(rng, 20, hermitian=hermitian), rng.integers(1, 5, 60)
    expected = clone(estimator).fit(X, y, weights).predict_log_proba(X)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            rs.Regularizer(), clone(estimator).set_fit_request(sample_weight=True)
        )
        assert_allclose(model.fit(X, y, sample_weight=weights).predict_log_proba(X), expected)
    assert not np.allclose(clone(estimator).fit(X, y).predict_log_proba(X), expected)


@each(ALL)
def test_the_source_can_be_shown(estimator):
    assert inspect.getsource(type(estimator)).startswith(f"class {type(estimator).__name__}(")


FITTED_MATRICES = [
    "centroids_",
    "means_",
    "cluster_centers_",
    "center_",
    "samples_",
    "reference_",
    "average_",
]


@each([model for model in ON_MATRICES if not isinstance(model, rs.SpatialFilter)])
def test_edited_attributes_are_used_or_refused(rng, estimator):
    X, y = classes(rng, 12, (2, 3, 3))
    model = clone(estimator).fit(X, y)
    if isinstance(model, rs.Regularizer):
        model.shrinkage, X[0] = 0, np.ones((3, 3))  # Only a repair uses its average.
    owner = getattr(model, "mixtures_", [model])[0]
    name = next(name for name in FITTED_MATRICES if name in vars(owner))
    before, matrices = output(model, X), getattr(owner, name)
    matrices *= np.outer(*[[1, 2, 3]] * 2)
    assert not np.allclose(output(model, X), before)
    larger = np.broadcast_to(np.eye(40), (*matrices.shape[:-2], 40, 40))
    for edit in [
        larger,
        matrices[..., :2, :2],
        matrices[..., :2],
        matrices[..., 0, :, :],
        np.nan * matrices,
        -matrices,
    ]:
        setattr(owner, name, edit)
        with pytest.raises(ValueError, match=r"\w"):
            output(model, X)


@each(
    [
        rs.HuberCentroidClassifier(),
        rs.TangentSpace("auto"),
        rs.RiemannianKMeans(3, random_state=0),
        rs.WishartMixture(3, random_state=0),
    ]
)
@pytest.mark.parametrize("weight", [1e307, 1e90, 1e-310])
def test_extreme_weights_give_the_right_value_or_a_refusal(rng, estimator, weight):
    (X, y), weights = classes(rng, 12), np.full(36, weight)
    if weight > 1e100:
        with pytest.raises(ValueError, match=r"sample_weight.*limit"):
            clone(estimator).fit(X, y, weights)
    else:
        assert_allclose(
            output(clone(estimator).fit(X, y, weights), X),
            output(clone(estimator).fit(X, y), X),
            atol=1e-6,
        )


@each([estimator for estimator in ON_MATRICES if "metric" not in repr(estimator)])
def test_diagonals_of_1e100_give_the_right_value_or_a_refusal(rng, estimator):
    X, y = classes(rng, 12)
    units = np.outer(*[[1e50, 1e-50, 1]] * 2)
    model, scaled = clone(estimator).fit(X, y), clone(estimator).fit(X * units, y)
    unscaled = output(scaled, X * units) / (units if isinstance(model, rs.Regularizer) else 1)
    assert_allclose(unscaled, output(model, X), atol=1e-6)
    with contextlib.suppress(ValueError):
        assert np.isfinite(output(scaled, X / units)).all()


@each([rs.RiemannianKMeans(3, n_init=4, random_state=0), rs.SpatialFilter(method="pca")])
def test_rounding_breaks_no_ties(rng, hermitian, estimator):
    X, y = classes(rng, 12, (2, 2), hermitian)
    expected = output(clone(estimator).fit(X, y), X)
    for factor in 1 + 1e-13 * np.arange(1, 12):
        assert_allclose(output(clone(estimator).fit(X * factor, y), X), expected, atol=1e-6)
