import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline, make_union

import riemann_sklearn as rs
from riemann_sklearn.geometry import huber_centroid, pairwise_distances
from tests.oracles import definite


@pytest.mark.parametrize("shape", [30, (30, 2)])
@pytest.mark.parametrize("threshold", [np.inf, "auto"])
def test_isometry_inverse_and_units(rng, hermitian, shape, threshold):
    X, space = definite(rng, shape, 3, hermitian), rs.TangentSpace(threshold)
    vectors = space.fit_transform(X)
    assert vectors.shape == (30, len(space.get_feature_names_out()))
    assert_allclose(space.reference_, huber_centroid(X, threshold))
    assert_allclose(
        np.linalg.norm(vectors, axis=1), pairwise_distances(X, [space.reference_])[:, 0]
    )
    assert_allclose(space.inverse_transform(vectors), X, atol=1e-12)
    assert_allclose(space.fit_transform(X * np.outer(*[[1e-13, 1, 1e5]] * 2)), vectors, atol=1e-9)


def test_a_union_of_descriptors_gives_a_named_frame(rng):
    union = make_union(
        make_pipeline(rs.SubbandCovariances("cwt", 1), rs.Regularizer(), rs.TangentSpace()),
        make_pipeline(rs.SubbandCovariances("db4", 1, "orientations"), rs.TangentSpace()),
    )
    frame = union.set_output(transform="pandas").fit_transform(rng.random((5, 32, 32)))
    assert frame.shape == (5, 6 * 4 + 15)
    assert frame.columns[3] == "pipeline-1__scale1_horizontal_1x2_1_0_imag"


@pytest.mark.parametrize("metric", ["logeuclid", "logchol", "wasserstein", "euclid"])
def test_other_metrics_keep_distances_and_invert(rng, hermitian, metric):
    X, space = definite(rng, (30, 2), 3, hermitian), rs.TangentSpace("auto", metric=metric)
    vectors = space.fit_transform(X)
    assert_allclose(space.transform(X), vectors, atol=1e-12)
    assert_allclose(
        np.linalg.norm(vectors, axis=1),
        pairwise_distances(X, [space.reference_], metric=metric)[:, 0],
    )
    assert_allclose(space.inverse_transform(vectors), X, atol=1e-11)


@pytest.mark.parametrize("m", [2, 5])
def test_a_feature_follows_its_channels_into_any_order_and_unit(rng, m):
    X, channels = definite(rng, 30, m), np.array(list("abcde"))[:m]

    def by_name(order, units):
        space = rs.TangentSpace()
        vectors = space.fit_transform(X[:, order][:, :, order] * np.outer(units, units))
        names = space.get_feature_names_out([["band", *channels[order]]])
        return vectors[:, np.argsort(["".join(sorted(name.split("_")[1:])) for name in names])]

    assert_allclose(
        by_name(np.roll(np.arange(m), 1), np.logspace(-9, 3, m)),
        by_name(np.arange(m), np.ones(m)),
        atol=1e-8,
    )


def test_names_skip_the_channels_that_were_dropped(rng):
    X = definite(rng, 9, 4)
    X[:, 1] = X[:, :, 1] = 0
    model = make_pipeline(rs.Regularizer(), rs.TangentSpace()).set_output(transform="pandas")
    expected = [f"matrix0_{pair}" for pair in ["0_0", "2_2", "3_3", "2_0", "3_0", "3_2"]]
    assert list(model.fit_transform(X).columns) == list(model.get_feature_names_out()) == expected


def test_a_frame_has_the_pipelines_names_under_the_global_setting(rng):
    model = make_pipeline(rs.SubbandCovariances("db4", 1), rs.Recenter(), rs.TangentSpace())
    with sklearn.config_context(transform_output="pandas"):
        frame = model.fit_transform(rng.random((6, 32, 32)))
    assert list(frame.columns) == list(model.get_feature_names_out())
    assert frame.columns[0] == "scale1_horizontal_1x2_0_0"


def test_one_matrix_is_not_its_own_reference():
    with pytest.raises(ValueError, match=r"1 sample.*call transform"):
        rs.TangentSpace().fit_transform([np.eye(2)])


def test_a_level_beyond_the_training_set_is_split_off(rng, hermitian):
    X = definite(rng, (40, 2), 4, hermitian)
    split, dropped = (rs.TangentSpace(excess_level=way).fit(X) for way in ("split", "drop"))
    near, far = (split.transform(gain * X[:5]) for gain in (1e3, 1e6))
    assert_allclose(near[:, :-1], far[:, :-1], atol=1e-9)
    assert_allclose(far[:, -1] - near[:, -1], np.sqrt(2 * 4) * np.log(1e3))
    assert_allclose(dropped.transform(1e6 * X[:5]), far[:, :-1])
    assert_allclose(split.inverse_transform(far), 1e6 * X[:5])
    is_usual = split.transform(X)[:, -1] == 0
    assert is_usual.mean() > 0.9
    assert_allclose(dropped.transform(X)[is_usual], rs.TangentSpace().fit_transform(X)[is_usual])
    assert split.get_feature_names_out()[-1] == "excess_level"


def test_a_connectome_without_its_diagonal_is_named():
    with pytest.raises(ValueError, match=r"Sample 1 .* diagonal is zero"):
        rs.TangentSpace().fit([np.eye(3), 0.2 * (1 - np.eye(3))])
