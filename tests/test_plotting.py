import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riemann_sklearn as rs
from riemann_sklearn import plotting
from riemann_sklearn.geometry import distance
from tests.oracles import classes, definite


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_the_disc_keeps_distances_and_labels_stay_text(rng):
    X, ax = definite(rng, 2, 2), plt.subplots()[1]
    X /= np.sqrt(np.linalg.det(X))[:, None, None]
    assert plotting.plot_poincare_disc(X, [r"$\bad$", "_b"], ax=ax) is ax
    z, w = (complex(*points.get_offsets()[0]) for points in ax.collections)
    assert_allclose(2**1.5 * np.arctanh(abs((z - w) / (1 - z.conjugate() * w))), distance(*X))
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"$\bad$", "_b"]


def test_bic_curve_and_subbands(rng):
    mixture = rs.WishartMixture("bic", 4, random_state=0).fit(classes(rng, 30)[0])
    curve, chosen = plotting.plot_bic(mixture).lines
    assert_array_equal(curve.get_ydata(), mixture.bic_path_)
    assert chosen.get_xdata() == [3]
    image, transformer = rng.random((32, 32)), rs.SubbandCovariances("db4")
    drawn = plotting.plot_subbands(image, transformer)[1, 2].images[0].get_array()
    assert_allclose(drawn, abs(transformer.subbands(image)["scale2"]["diagonal"]))


def test_the_pauli_picture_is_the_same_from_both_bases(rng):
    C, labels = definite(rng, (5, 6), 3, True), np.ma.masked_equal(rng.integers(0, 3, (5, 6)), 0)
    C[0, 0] = np.nan
    pauli = np.array([[1, 0, 1], [1, 0, -1], [0, 2**0.5, 0]]) / 2**0.5
    from_c, from_t = (
        plotting.plot_scene(C, labels, basis="C"),
        plotting.plot_scene(pauli @ C @ pauli.T, labels),
    )
    assert_allclose(from_c[0].images[0].get_array(), from_t[0].images[0].get_array(), atol=1e-6)
    assert from_t[0].images[0].get_array()[0, 0, 3] == 0
    assert from_t[1].images[0].get_array().tolist() == (labels - 1).tolist()
    kept = plotting.plot_scene(C, labels, classes=[0, 1, 2])[1].images[0].get_array()
    assert kept.tolist() == labels.tolist()
