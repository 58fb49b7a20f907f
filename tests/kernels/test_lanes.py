from __future__ import annotations

import itertools

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn._kernels.compiler.jit import In, Out, kernel
from riemann_sklearn._kernels.compiler.lanes import WIDTH, abs2, conj, sqrt, where
from riemann_sklearn._kernels.compiler.memory import block, gather, scatter
from riemann_sklearn._kernels.elementary import log
from tests.oracles import noise


@kernel
def _arithmetic(x: In, y: In, out: Out):
    for start in range(0, len(x), WIDTH):
        rows = block(start, len(x))
        a, b = gather(x, rows, ()), gather(y, rows, ())
        value = (a * conj(b) - 2.0) / sqrt(abs2(b)) + (1.0 - a)
        scatter(out, rows, (), where(abs2(a) > 1.0, value, 3.0))


@kernel
def _logarithms(x: In, out: Out):
    for start in range(0, len(x), WIDTH):
        rows = block(start, len(x))
        scatter(out, rows, (), log(gather(x, rows, ())))


def test_arithmetic_matches_numpy_and_stays_in_bounds(rng, hermitian):
    x, y = noise(rng, (37, 2), hermitian).T
    out = np.zeros(48, x.dtype)
    _arithmetic(x, y, out[:37])
    assert_allclose(out[:37], np.where(abs(x) > 1, (x * y.conj() - 2) / abs(y) + 1 - x, 3), 1e-13)
    assert_array_equal(out[37:], 0)


def test_log_is_accurate_to_rounding(rng):
    x = np.r_[
        10.0 ** rng.uniform(-300, 300, 2000),
        1 + rng.normal(0, 1e-9, 50),
        rng.uniform(0.5, 2, 2000),
        1,
    ]
    out = np.empty_like(x)
    _logarithms(x, out)
    assert_allclose(out, np.log(x), rtol=6e-16)


@kernel
def _count(start: int, stop: int, step: int, out: Out) -> int:
    count = 0
    for index in range(start, stop, step):
        out[count], count = index, count + 1
    return count


def test_ranges_run_as_in_python():
    out = np.empty(20, int)
    for limits in itertools.product(range(-3, 4), range(-3, 4), (-3, -1, 1, 2)):
        assert out[: _count(*limits, out)].tolist() == list(range(*limits))
