import numpy as np
import pytest
from numpy.testing import assert_allclose

from riemann_sklearn._kernels import manifold
from riemann_sklearn._linalg.factors import factors_and_margins
from riemann_sklearn.geometry import _core
from riemann_sklearn.geometry._groups import Groups
from riemann_sklearn.geometry._solver import Descent, Objective
from tests import oracles
from tests.oracles import adjoint, definite, with_spectrum

SIZES = [1, 2, 3, 4, 7, 22, 65]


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
    factors, margins = factors_and_margins(X)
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
        _core.squared_distances(L, centre)[0].T, (abs(logs) ** 2).sum((2, 3)), atol=1e-11
    )
    vectors = _core.log_vectors(L, centre)
    expected = [
        (logs[..., i, j] / unit).real * (1 if i == j else 2**0.5)
        for i, j, unit in _core.tangent_basis(m, hermitian)
    ]
    assert_allclose(vectors, np.stack(expected, axis=-1), atol=1e-12)
    assert_allclose(_core.exp_factors(vectors, centre), L, atol=1e-11)
    tangents = _core.tangent_matrices(vectors, centre)
    assert_allclose(tangents, centre @ logs @ adjoint(centre), atol=1e-11)
    assert_allclose(_core.tangent_vectors(tangents, centre), vectors, atol=1e-11)


@pytest.mark.parametrize("m", [2, 3, 9])
@pytest.mark.parametrize("scale", [1.0, 1e-140, 1e140])
def test_logs_of_ill_conditioned_factors_match_the_svd(rng, m, hermitian, scale):
    X = np.array([with_spectrum(rng, np.logspace(0, -11, m), hermitian) for _ in range(5)])
    L = np.linalg.cholesky(X)[:, None]
    U, singular, _ = np.linalg.svd(L)
    expected = U * 2 * np.log(scale * singular)[..., None, :] @ adjoint(U)
    identity = np.eye(m, dtype=X.dtype)[None, None]
    assert_allclose(
        _core.tangent_matrices(_core.log_vectors(scale * L, identity), identity),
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
    descent = Descent(Objective(L, Groups.from_weights(weights), threshold, loss), centres, 0)
    sums = descent.log_sums(centres, descent.active)
    for k in range(2):
        logs, shares = _core.log_vectors(L, centres[k : k + 1]), weights[k] / weights[k].sum()
        d = np.linalg.norm(logs, axis=-1)
        pulls = logs * ((cost(d + 1e-6) - cost(d - 1e-6)) / 2e-6 / d)[..., None]
        assert_allclose(sums[k, :, manifold.COST], shares @ cost(d))
        assert_allclose(
            sums[k, :, : -manifold.N_STATISTICS], np.tensordot(shares, pulls, 1), atol=1e-8
        )
