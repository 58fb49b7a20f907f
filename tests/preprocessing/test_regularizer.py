import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn import Regularizer
from riemann_sklearn.geometry import pairwise_distances
from tests.oracles import adjoint, definite, noise, with_spectrum

UNITS = np.outer(*[[1e-13, 1e-13, 1e-13, 1e-5, 1e-5, 1e-5]] * 2)


def test_sound_matrices_pass_unchanged(rng, hermitian):
    X = definite(rng, (20, 2), 6, hermitian) * UNITS
    X[3] *= 1e20
    assert_array_equal(Regularizer().fit_transform(X), X)
    weak = with_spectrum(rng, np.logspace(0, -8, 6), hermitian) * rng.uniform(1, 2, (9, 1, 1))
    assert_array_equal(Regularizer().fit_transform(weak), weak)


@pytest.mark.parametrize("precision", ["double", "single", "single, widened"])
def test_shared_null_space_is_projected_out(rng, hermitian, precision):
    sources, mixing = definite(rng, 30, 4, hermitian), noise(rng, (6, 4), hermitian)
    X = mixing @ sources @ adjoint(mixing) * UNITS
    if precision != "double":
        X = X.astype(np.complex64 if hermitian else np.float32)
    regularizer = Regularizer().fit(
        X[:20].astype(sources.dtype) if "widened" in precision else X[:20]
    )
    assert regularizer.rank_ == 4
    assert_allclose(
        pairwise_distances(regularizer.transform(X)), pairwise_distances(sources), atol=1e-4
    )


@pytest.mark.parametrize("shrinkage", [0, 0.1])
def test_single_samples_are_lifted_whatever_the_units(rng, hermitian, shrinkage):
    X = definite(rng, 20, 6, hermitian)
    short, channels = noise(rng, (6, 3), hermitian), np.arange(6) != 2
    X[0], X[1] = short @ adjoint(short), X[1] * np.outer(channels, channels)
    X[2] = with_spectrum(rng, [-0.01, 1, 1, 2, 2, 3], hermitian)
    X[3] *= np.outer(*[np.where(channels, 1, 1e-16)] * 2)
    out = Regularizer(shrinkage).fit_transform(X)
    assert np.linalg.cond(out).max() < 2000
    assert_allclose(Regularizer(shrinkage).fit_transform(X * UNITS) / UNITS, out, atol=1e-9)
    if not shrinkage:
        assert_array_equal(out[4:], X[4:])
        out = Regularizer(fill_missing=False).fit_transform(X)
        assert np.linalg.norm(out[:4] - X[:4]) < 0.03 * np.linalg.norm(X[:4])


def test_full_shrinkage_leaves_the_diagonal_target(rng):
    X = definite(rng, 9, 3)
    scales = np.median(X.diagonal(axis1=1, axis2=2), axis=0)
    powers = (X.diagonal(axis1=1, axis2=2) / scales).mean(axis=1)
    assert_allclose(Regularizer(1).fit_transform(X), powers[:, None, None] * np.diag(scales))


def test_bands_of_different_rank(rng):
    X = definite(rng, (10, 2), 3)
    X[:, 1, 0] = X[:, 1, :, 0] = 0
    with pytest.raises(ValueError, match=r"\[3, 2\].*shrinkage.*FeatureUnion"):
        Regularizer().fit(X)
    assert np.linalg.eigvalsh(Regularizer(0.05).fit_transform(X)).min() > 0.01


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.zeros((2, 2)), "all zero"),
        (-np.eye(2), "negative"),
        ([[1, 1], [0, 1]], "not Hermitian"),
        ([[np.nan, 0], [0, 1]], "not finite"),
    ],
)
def test_what_is_beyond_repair_is_named(rng, bad, cause):
    good = definite(rng, 5, 2)
    for call in (Regularizer().fit, Regularizer().fit(good).transform):
        with pytest.raises(ValueError, match=f"Sample 5 of X .*{cause}"):
            call([*good, bad])


def test_rounding_noise_is_not_taken_for_signal(rng):
    short = rng.normal(size=(50, 8, 7))
    widened = (short @ adjoint(short)).astype(np.float32).astype(float)
    assert np.linalg.cond(Regularizer().fit_transform(widened)).max() < 1e4
    X = definite(rng, 50, 4)
    X[:35] *= np.outer(*[[1, 1, 1, 1e-16]] * 2)
    assert np.linalg.cond(Regularizer().fit_transform(X)).max() < 1e4
    X[:, 3], X[:, :, 3], X[:, 3, 3] = 0, 0, -1e-20
    assert Regularizer().fit(X).rank_ == 3


@pytest.mark.parametrize("seed", range(8))
def test_slightly_indefinite_tensors_are_repaired_in_any_orientation(rng, seed):
    fibres = definite(rng, 50, 3, looks=9) * np.outer(*[[1.3, 0.5, 0.5]] * 2)
    bad = (
        with_spectrum(np.random.default_rng(seed), [1.7, 0.2, -0.1], False)
        if seed
        else np.diag([1.7, 0.2, -0.1])
    )
    repaired = Regularizer().fit(fibres).transform([bad])[0]
    assert np.linalg.eigvalsh(repaired)[0] > 0
    assert np.linalg.norm(repaired - bad) < 0.2 * np.linalg.norm(bad)


def test_single_looks_are_sent_to_multilook(rng):
    looks = noise(rng, (40, 3, 1), True)
    with pytest.raises(ValueError, match=r"Sample 0 of X.*single-look.*multilook"):
        Regularizer().fit(looks @ adjoint(looks))


@pytest.mark.parametrize("shrinkage", [0, 0.3])
@pytest.mark.parametrize("shape", [30, (30, 2)])
def test_inverse_transform_leads_back_to_the_sensors(rng, hermitian, shrinkage, shape):
    mixing = (np.eye(6) - 1 / 6) * [1, 1, 0, 1, 1, 1] @ noise(rng, (6, 4), hermitian)
    X = mixing @ definite(rng, shape, 4, hermitian) @ adjoint(mixing) * UNITS
    model = Regularizer(shrinkage, fill_missing=False)
    assert_allclose(
        model.inverse_transform(out := model.fit_transform(X)) / UNITS, X / UNITS, atol=1e-9
    )
    assert_allclose(
        model.inverse_transform(out[:1] - out[1:2]) / UNITS, (X[:1] - X[1:2]) / UNITS, atol=1e-9
    )


def test_shrinking_towards_the_average_ignores_any_mixing(rng, hermitian):
    """The weak direction that all samples share stays weak, and each sample's own is raised."""
    X, mixing = (
        definite(rng, 400, 4, hermitian, looks=1),
        with_spectrum(rng, np.logspace(0, -2, 4), hermitian),
    )
    model = Regularizer(0.1, target="average")
    plain = model.fit_transform(X)
    assert np.linalg.cond(plain).max() < 60 < np.linalg.cond(X).max() / 10
    mixed = model.fit_transform(mixing @ X @ adjoint(mixing))
    assert (
        pairwise_distances(mixed[:20], mixing @ plain[:20] @ adjoint(mixing)).diagonal().max() < 0.5
    )
    assert_allclose(model.inverse_transform(mixed), mixing @ X @ adjoint(mixing), atol=1e-10)


def test_correlations_without_their_diagonal_are_refused(rng):
    X = definite(rng, 20, 5) * (1 - np.eye(5))
    with pytest.raises(ValueError, match=r"Sample 0.* diagonal of zeros"):
        Regularizer().fit(X)
