"""Every operation gives the right value on both paths, whichever one its size would pick."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from riemann_sklearn._kernels import losses, spectrum
from riemann_sklearn._linalg import lanes, lapack, operations
from riemann_sklearn._linalg.coordinates import from_coordinates, to_coordinates
from riemann_sklearn._linalg.groups import Groups, Partition
from riemann_sklearn._linalg.matrices import first_largest
from riemann_sklearn._linalg.sums import Trial
from tests import oracles
from tests.oracles import adjoint, definite, with_spectrum

SIZES = [1, 2, 3, 4, 7, 22, 40, 65]
QUOTIENT = spectrum.LOG_OF_QUOTIENT


@pytest.fixture(params=[lanes, lapack], ids=["lanes", "lapack"], autouse=True)
def _path(request, monkeypatch):
    monkeypatch.setattr(operations, "_path", lambda *args: request.param)
    monkeypatch.setattr(operations, "_LARGEST_FACTORIZED_IN_LANES", 99 * (request.param is lanes))


def basis(m, hermitian):
    below = [(i, j, unit) for i in range(m) for j in range(i) for unit in (1, 1j)[: 1 + hermitian]]
    return [(i, i, 1) for i in range(m)] + below


def awkward(rng, m, hermitian):
    """Ordinary matrices, in lanes beside those that stall or split a QL sweep."""
    repeated = np.where(np.arange(m) < m // 2, 1.0, 3.0)
    blocks = definite(rng, (), m, hermitian) * np.equal.outer(repeated, repeated)
    special = [np.eye(m), np.diag(np.arange(m, 0, -1)), blocks, np.eye(m) + 1e-170, np.eye(m) + 1]
    special += [with_spectrum(rng, s, hermitian) for s in (repeated, 1 + 1e-12 * np.arange(m))]
    return np.concatenate([special, definite(rng, 12, m, hermitian)])[:, None]


@pytest.mark.parametrize("m", SIZES)
def test_factors_and_margins(rng, m, hermitian):
    X = awkward(rng, m, hermitian) * np.outer(*[10.0 ** rng.integers(-9, 9, m)] * 2)
    factors, margins = operations.factors_and_margins(X)
    scales = np.sqrt(np.einsum("...ii->...i", X).real)[..., None]
    assert_allclose(factors / scales, np.linalg.cholesky(X) / scales, atol=1e-13)
    assert_allclose(
        margins, 1 / (1 / np.linalg.eigvalsh(X / scales / adjoint(scales))).sum(axis=-1)
    )


@pytest.mark.parametrize("m", SIZES)
@pytest.mark.parametrize("centred", [True, False])
def test_distances_logs_and_exps(rng, m, hermitian, centred):
    X = awkward(rng, m, hermitian)
    base = X[:1] if centred else X[-1:]
    L, centre = np.linalg.cholesky(X), np.linalg.cholesky(base)
    inverse = np.linalg.inv(centre)
    logs = oracles.apply(np.log, inverse @ X @ adjoint(inverse))
    assert_allclose(
        operations.squared_distances(L, centre)[0].T,
        (abs(logs) ** 2).sum((2, 3)),
        atol=1e-11,
    )
    vectors = operations.spectral_vectors(L, centre, QUOTIENT)
    expected = [
        (logs[..., i, j] / unit).real * (1 if i == j else 2**0.5)
        for i, j, unit in basis(m, hermitian)
    ]
    assert_allclose(vectors, np.stack(expected, axis=-1), atol=1e-12)
    assert_allclose(operations.exp_factors(vectors, centre), L, atol=1e-11)
    assert_allclose(operations.exp_matrices(vectors, centre), X, atol=1e-10)
    tangents = operations.coloured(vectors, centre)
    assert_allclose(tangents, centre @ logs @ adjoint(centre), atol=1e-11)
    assert_allclose(operations.whitened(tangents, centre), vectors, atol=1e-11)


@pytest.mark.parametrize("m", [3, 8, 40, 41])
@pytest.mark.parametrize("span", [1e-9, 0.1, 0.4, 0.5, 3, 9, 15])
@pytest.mark.parametrize("shape", [0.05, 1, 20], ids=["most high", "even", "most low"])
def test_known_spectra_lose_only_the_digits_that_they_span(rng, m, hermitian, span, shape):
    logs = span * (np.linspace(0, 1, m) ** shape - 0.5)
    L = np.linalg.cholesky([[with_spectrum(rng, np.exp(logs), hermitian)] for _ in range(3)])
    identity, error = np.eye(m, dtype=L.dtype)[None, None], 5e-16 * m * np.exp(span)
    found = operations.spectral_sums(L, identity, QUOTIENT, root=True)
    assert_allclose(found, np.linalg.norm(logs), rtol=1e-13, atol=error)
    matrices = from_coordinates(operations.spectral_vectors(L, identity, QUOTIENT), m, hermitian)
    assert_allclose(np.linalg.eigvalsh(matrices) - logs, 0, atol=error + 1e-14)


@pytest.mark.parametrize("m", [1, 2, 3, 6])
@pytest.mark.parametrize("length", [0, 1e-9, 1, 20])
def test_exponentials_and_congruences_in_any_frames(rng, m, hermitian, length):
    V, W = oracles.noise(rng, (2, 19, 2, m, m), hermitian)
    V = (V + adjoint(V)) * length / (4 * m)
    for frames in W, W[:1]:
        expected = frames @ oracles.apply(np.exp, V) @ adjoint(frames)
        sizes = abs(expected).max(axis=(2, 3), keepdims=True)
        found = operations.exp_matrices(to_coordinates(V), frames)
        assert_allclose(found / sizes, expected / sizes, atol=1e-11)
        assert_allclose(operations.congruences(V, frames), frames @ V @ adjoint(frames), atol=1e-11)


@pytest.mark.parametrize("wild", [1e4, -1e4, 1e200, np.nan])
def test_one_wild_vector_gives_no_valid_matrix_and_spoils_no_other(rng, wild):
    vectors = rng.normal(size=(9, 1, 10))
    vectors[4, 0, 0] = wild
    with contextlib.suppress(np.linalg.LinAlgError):  # LAPACK refuses a NaN outright.
        found = operations.exp_matrices(vectors, np.eye(4)[None, None])
        others = np.arange(9) != 4
        expected = oracles.apply(np.exp, from_coordinates(vectors[others], 4, False))
        assert_allclose(found[others], expected, atol=1e-12)
        assert operations.factors_and_margins(found)[1][4, 0] < 1e-13


@pytest.mark.parametrize("m", [2, 5])
@pytest.mark.parametrize("fault", [1e-15, np.inf, np.nan])
def test_any_fault_makes_matrices_inexact(rng, m, hermitian, fault):
    X = definite(rng, (3, 2), m, hermitian)
    X = X + adjoint(X)
    assert operations.are_exactly_hermitian(X[::2])
    for i, j in zip(*np.nonzero(1 - np.eye(m) * np.isfinite(fault)), strict=True):
        spoilt = X.copy()
        spoilt[2, 1, i, j] += fault
        assert not operations.are_exactly_hermitian(spoilt[::2])
        margin = operations.factors_and_margins(spoilt)[1][2, 1]
        assert (margin > 0) == np.isfinite(fault)


@pytest.mark.parametrize("m", [2, 3, 9])
@pytest.mark.parametrize("scale", [1.0, 1e-140, 1e140])
def test_logs_of_ill_conditioned_factors_match_the_svd(rng, m, hermitian, scale):
    X = np.array([with_spectrum(rng, np.logspace(0, -11, m), hermitian) for _ in range(5)])
    L = np.linalg.cholesky(X)[:, None]
    U, singular, _ = np.linalg.svd(L)
    expected = U * 2 * np.log(scale * singular)[..., None, :] @ adjoint(U)
    identity = np.eye(m, dtype=X.dtype)[None, None]
    assert_allclose(
        from_coordinates(operations.spectral_vectors(scale * L, identity, QUOTIENT), m, hermitian),
        expected,
        atol=1e-8,
    )


@pytest.mark.parametrize(
    ("loss", "threshold", "cost"),
    [
        ("huber", np.inf, lambda d: d**2 / 2),
        ("huber", 0.0, lambda d: d),
        ("huber", 1.0, lambda d: np.where(d > 1, d, d**2) / 2),
        ("convex", 1.0, lambda d: np.where(d > 1, d - 0.5, d**2 / 2)),
        ("tukey", 1.5, lambda d: 1.5**2 / 6 * (1 - np.clip(1 - (d / 1.5) ** 2, 0, 1) ** 3)),
    ],
)
def test_log_sums_are_the_gradient_of_the_cost(rng, hermitian, loss, threshold, cost):
    L, weights = np.linalg.cholesky(definite(rng, (41, 2), 3, hermitian)), rng.random((2, 41))
    weights[1, ::3] = 0
    centres = np.linalg.cholesky(definite(rng, (2, 2), 3, hermitian, looks=30))
    groups = Groups.from_weights(weights / weights.sum(axis=1, keepdims=True))
    trial = Trial(centres, np.ones((2, 2), bool), loss, np.full((2, 2), threshold))
    sums = operations.log_sums(L, groups, groups.tasks(99, [0, 1])[0], trial)
    for k in range(2):
        logs, shares = (
            operations.spectral_vectors(L, centres[k : k + 1], QUOTIENT),
            weights[k] / weights[k].sum(),
        )
        d = np.linalg.norm(logs, axis=-1)
        pulls = logs * ((cost(d + 1e-6) - cost(d - 1e-6)) / 2e-6 / d)[..., None]
        assert_allclose(sums[k, :, losses.COST], shares @ cost(d))
        assert_allclose(
            sums[k, :, : -losses.N_STATISTICS], np.tensordot(shares, pulls, 1), atol=1e-8
        )


@pytest.mark.parametrize(("m", "sizes"), [(3, range(1, 19)), (48, [1, 5, 2, 3])])
def test_each_group_gets_its_own_sums_however_blocks_are_filled(rng, m, sizes):
    labels = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    L, centres = (
        np.linalg.cholesky(definite(rng, (n, 1), m, False)) for n in (len(labels), len(sizes))
    )
    groups = Partition.of(labels, np.ones(len(labels))).groups
    trial = Trial(
        centres, np.ones((len(sizes), 1), bool), "huber", np.full((len(sizes), 1), np.inf)
    )
    (pieces,) = groups.tasks(999, range(len(sizes)))
    sums = operations.log_sums(L, groups, pieces, trial)[..., : -losses.N_STATISTICS]
    for k, found in enumerate(sums):
        G = np.linalg.solve(centres[k], L[labels == k])
        expected = oracles.apply(np.log, G @ adjoint(G)).mean(axis=0)
        assert_allclose(from_coordinates(found, m, False), expected, atol=1e-10)


def test_few_large_samples_and_centres_share_blocks(rng):
    X, centres = definite(rng, (3, 2), 48, False), definite(rng, (5, 2), 48, False)
    values = np.linalg.eigvals(np.linalg.solve(centres[:, None], X[None])).real
    found = operations.squared_distances(*map(np.linalg.cholesky, (X, centres)))
    assert_allclose(found, (np.log(values) ** 2).sum(axis=-1).swapaxes(1, 2))


@pytest.mark.parametrize("m", SIZES)
def test_functions_of_products_and_inverses(rng, m, hermitian):
    X, W = awkward(rng, m, hermitian), oracles.noise(rng, (1, 1, m, m), hermitian) + 3 * np.eye(m)
    L, seen = np.linalg.cholesky(X), W @ X @ adjoint(W)
    for way, function in [
        (spectrum.LOG_OF_PRODUCT, np.log),
        (spectrum.ROOT_OF_PRODUCT, np.sqrt),
    ]:
        found = from_coordinates(operations.spectral_vectors(L, W, way), m, hermitian)
        assert_allclose(found, oracles.apply(function, seen), atol=1e-7)
    roots = operations.spectral_sums(L, W.repeat(len(L), axis=0), spectrum.ROOT_OF_PRODUCT)
    assert_allclose(roots, np.sqrt(np.linalg.eigvalsh(seen)).sum(axis=-1))
    assert_allclose(operations.inverses(L), to_coordinates(np.linalg.inv(X)), atol=1e-10)


@pytest.mark.parametrize("m", [2, 3, 5])
@pytest.mark.parametrize("extreme", [1e10, 1e100, 1e124])
@pytest.mark.parametrize("correlation", [0, 1])
def test_extreme_diagonals_give_the_right_value_or_a_refusal(
    rng, m, hermitian, extreme, correlation
):
    for variances in map(rng.permutation, [np.r_[extreme, 1 / extreme, np.ones(m - 2)]] * 4):
        shapes = definite(rng, 2, m, hermitian) * np.where(np.eye(m), 1, correlation)
        A, B = (
            shape * np.outer(*[v**0.5] * 2)
            for shape, v in zip(shapes, (variances, 1 / variances), strict=True)
        )
        factors = operations.factors_and_margins(np.array([[A], [B]]))[0]
        may_refuse = correlation and extreme > 1e10
        with contextlib.suppress(*[ValueError] * bool(may_refuse)):
            found = operations.spectral_sums(factors[:1], factors[1:], QUOTIENT)
            assert_allclose(found**0.5, oracles.exact_distance(A, B, digits=700), rtol=1e-7)


def test_mismatched_shapes_never_reach_a_kernel():
    two, three = np.eye(2)[None, None], np.eye(3)[None, None]
    for call in [
        lambda: operations.spectral_sums(three, two, QUOTIENT),
        lambda: operations.squared_distances(three.repeat(2, axis=1), three),
        lambda: operations.spectral_vectors(two.repeat(5, axis=0), two.repeat(2, axis=0), QUOTIENT),
        lambda: operations.exp_factors(np.zeros((1, 1, 3)), three),
        lambda: operations.coloured(np.zeros((1, 1, 3)), three),
        lambda: operations.congruences(two, three),
        lambda: operations.whitened(two, three),
    ]:
        with pytest.raises(ValueError, match="do not match"):
            call()


@pytest.mark.parametrize("count", [1, 4, 255, 256])
def test_first_largest_is_argmax_with_ties(rng, count):
    scores = rng.integers(3 * count, size=(count, 1500)).astype(float)
    scores[:, 0] = -np.inf
    assert first_largest(scores).tolist() == scores.argmax(axis=0).tolist()
