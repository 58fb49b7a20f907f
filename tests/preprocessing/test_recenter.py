import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.pipeline import make_pipeline

from riemann_sklearn import Recenter, TangentSpace
from riemann_sklearn.geometry import distance, geodesic, huber_centroid, pairwise_distances
from tests.oracles import adjoint, classes, definite, noise


def sessions(rng, hermitian=False, shape=(3, 3)):
    X, y = classes(rng, 30, shape, hermitian)
    groups = np.repeat(["monday", "friday", "sunday"], 30)
    gains = np.exp(rng.normal(0, 2, (3, *shape[:-1], 1))).repeat(30, axis=0)
    return X * gains * adjoint(gains), y, groups


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 3)])
def test_each_centroid_moves_to_the_identity_and_distances_stay(rng, hermitian, shape):
    X, _, groups = sessions(rng, hermitian, shape)
    order = rng.permutation(90)
    X, groups = X[order], groups[order]
    moved = Recenter().fit_transform(X, groups=groups)
    for rows in (groups == name for name in set(groups)):
        assert distance(huber_centroid(moved[rows]), np.eye(3)).max() < 1e-4
        assert_allclose(pairwise_distances(moved[rows]), pairwise_distances(X[rows]), atol=1e-9)


def test_a_result_depends_on_its_batch_only_for_a_named_new_group(rng):
    X, _, groups = sessions(rng)
    model, new = Recenter().fit(X[:60], groups=groups[:60]), X[60:]
    assert_allclose(model.transform(X[:1], groups[:1]), model.transform(X[:60], groups[:60])[:1])
    with pytest.warns(UserWarning, match="batch_is_group"):
        unnamed = model.transform(new)
    assert_allclose(model.transform(new[:1]), unnamed[:1])
    assert_allclose(model.transform(new[:1], ["sunday"]), unnamed[:1])
    assert_allclose(distance(unnamed, np.eye(3)), distance(new, model.reference_))
    assert_allclose(model.transform(new, groups[60:]), Recenter().fit_transform(new))
    model.partial_fit(new[:1], groups=["sunday"])
    assert_allclose(model.transform(new[:1], ["sunday"]), unnamed[:1])
    with pytest.raises(ValueError, match="only 1 sample"):
        Recenter().fit_transform(new[:1])


needs_routed_scores = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 8),
    reason="Its cross-validation passes no groups to a pipeline's score.",
)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_groups_that_routing_loses_give_no_wrong_score(rng, n_groups):
    X, y, groups = sessions(rng)
    kept = np.isin(groups, np.unique(groups)[:n_groups])
    X, y, groups = X[kept], y[kept], groups[kept]
    model = make_pipeline(Recenter(), TangentSpace(), RidgeClassifier())
    options = {"cv": LeaveOneGroupOut(), "params": {"groups": groups}, "error_score": "raise"}
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="batch_is_group"):
            cross_validate(model, X, y, scoring="accuracy", **options)
        model.set_params(recenter__batch_is_group=True)
        assert cross_validate(model, X, y, **options)["test_score"].mean() > 0.65


@needs_routed_scores
def test_groups_are_routed_through_cross_validation(rng, hermitian):
    X, y, groups = sessions(rng, hermitian)
    with sklearn.config_context(enable_metadata_routing=True):
        centred, plain = (
            cross_validate(
                make_pipeline(*steps, TangentSpace(), RidgeClassifier()),
                X,
                y,
                cv=LeaveOneGroupOut(),
                params={"groups": groups},
            )["test_score"].mean()
            for steps in ([Recenter()], [])
        )
    assert centred > 0.65 > 0.5 > plain


@needs_routed_scores
def test_any_scorer_works_if_the_batch_is_the_group(rng):
    X, y, groups = sessions(rng)
    with sklearn.config_context(enable_metadata_routing=True):
        routed, batched = (
            cross_validate(
                make_pipeline(recenter, TangentSpace(), RidgeClassifier()),
                X,
                y,
                cv=LeaveOneGroupOut(),
                params={"groups": groups},
                scoring=scoring,
            )["test_score"]
            for recenter, scoring in [
                (Recenter(), None),
                (Recenter(batch_is_group=True), "accuracy"),
            ]
        )
    assert_allclose(batched, routed)


def test_rescaling_evens_out_the_dispersions(rng, hermitian):
    X = definite(rng, 40, 3, hermitian)
    X = np.vstack([X, geodesic(np.eye(3), X, 3), geodesic(np.eye(3), X, 0.1)])
    groups = np.arange(120) // 40
    model = Recenter(rescale=True).fit(X[:80], groups=groups[:80])
    spreads = np.median(distance(model.transform(X, groups), np.eye(3)).reshape(3, 40), axis=1)
    assert_allclose(spreads, model.dispersions_.mean())


def test_a_few_labels_undo_any_mixing(rng, hermitian):
    y = np.arange(90) % 3
    roots = np.linalg.cholesky(definite(rng, 3, 4, hermitian, looks=2))[y]
    X, mixing = (
        roots @ definite(rng, 90, 4, hermitian, looks=2000) @ adjoint(roots),
        noise(rng, (4, 4), hermitian),
    )
    X, groups = np.vstack([X, mixing @ X @ adjoint(mixing)]), np.arange(180) // 90
    labels = np.ma.masked_array(np.tile(y, 2), np.arange(180) >= 99)
    rotated, centred = (
        Recenter(rotate=rotate).fit_transform(X, labels, groups) for rotate in (True, False)
    )
    assert (
        distance(rotated[:90], rotated[90:]).max()
        < 0.1
        < 0.5
        < distance(centred[:90], centred[90:]).mean()
    )


def test_bad_groups_and_labels(rng):
    X = definite(rng, 6, 2)
    for call, message in [
        (lambda: Recenter().fit(X, groups=[1, 2]), "each of 6 samples"),
        (
            lambda: Recenter().fit(X, groups=[1, 1, np.nan, 2, 2, 2]),
            "Sample 2 of groups is missing",
        ),
        (lambda: Recenter().fit(X, groups=[None, *"aabbb"]), "Sample 0 of groups is missing"),
        (lambda: Recenter(rotate=True).partial_fit(X), "no rotation"),
        (lambda: Recenter(rotate=True).fit(X), "needs y"),
        (lambda: Recenter().fit(X).transform([*X, -X[0]], [0] * 4 + [1] * 3), "Sample 6 of X"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 3)])
@pytest.mark.parametrize("options", [{}, {"rescale": True, "rotate": True}])
def test_inverse_transform_undoes_each_groups_move(rng, hermitian, shape, options):
    X, y, groups = sessions(rng, hermitian, shape)
    model = Recenter(**options)
    moved = model.fit_transform(X, y, groups)
    assert distance(model.inverse_transform(moved, groups), X).max() < 1e-8
    assert distance(model.inverse_transform(model.transform(X[:2])), X[:2]).max() < 1e-8
    identity = np.broadcast_to(np.eye(3), (3, *shape))
    assert distance(model.inverse_transform(identity, model.groups_), model.centroids_).max() < 1e-8
    pipeline = make_pipeline(model, TangentSpace())
    with sklearn.config_context(enable_metadata_routing=True):
        vectors = pipeline.fit_transform(X, y, groups=groups)
        assert distance(pipeline.inverse_transform(vectors, groups=groups), X).max() < 1e-8


def test_no_inverse_without_a_stored_centroid(rng):
    X, _, groups = sessions(rng)
    with pytest.raises(ValueError, match="'sunday' is new"):
        Recenter().fit(X[:60], groups=groups[:60]).inverse_transform(X[-2:], groups[-2:])
    with pytest.raises(ValueError, match="batch_is_group"):
        Recenter(batch_is_group=True).fit(X).inverse_transform(X)
