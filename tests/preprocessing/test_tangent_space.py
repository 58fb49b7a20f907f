import numpy as np
import pytest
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
