"""The filter engine, against the same planes evaluated with NumPy."""

import os
import platform
import subprocess
import sys

import llvmlite.binding
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn._filterbanks import planes
from riemann_sklearn._filterbanks.planes import Filter, combine
from riemann_sklearn._filterbanks.program import Program, Window
from riemann_sklearn._filterbanks.wavelets import find_decomposition
from riemann_sklearn._filterbanks.workspace import Workspace
from riemann_sklearn._kernels.filtering import operations

# Every length of a last run, with either register width, and rows that span several strips.
WIDTHS = [1, 7, *range(9, 140, 8), 64, 128, 300]


@pytest.fixture(autouse=True, scope="module")
def _poisoned_memory():
    """Make it show if a result depends on padding, or on memory that nothing wrote."""
    allocate = Workspace.allocate

    def poisoned(self):
        work = allocate(self)
        work[:] = np.nan
        return work

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Workspace, "allocate", poisoned)
        yield


@pytest.fixture(params=[np.float64, np.float32])
def precision(request):
    return request.param


def assert_rounded(result, expected, precision):
    assert_allclose(result, expected, 0, 400 * np.finfo(precision).eps)


def channels_of(image):
    return [planes.read(*image.shape[:2], channel) for channel in range(image.shape[2])]


def evaluate(signals, image, precision=np.float64):
    """Return the signals' values, and the kinds of operation that made them."""
    program = Program([], [plane for signal in signals for plane in signal], precision)
    work = program.run(image[None])[1]
    values = [program.values(work, [Window(p, p.shape) for p in signal]) for signal in signals]
    return values, {operation.kind for operation in program._operations}


def filtered(taps, values):
    return np.einsum("ik,ikx->ix", taps.weights, values[taps.rows])


def gram(arrays):
    flat = np.reshape(arrays, (len(arrays), -1))
    return flat @ flat.conj().T / flat.shape[1]


@pytest.mark.parametrize("dtype", [*operations.DTYPES, ">f4", np.int16, np.float16, bool], ids=str)
@pytest.mark.parametrize("n_channels", [1, 2, 3, 4])
def test_every_dtype_is_read_exactly(rng, dtype, n_channels, precision):
    for width in (1, 8, 21):
        image = rng.uniform(0, 2**16 - 99, (3, width, n_channels)).astype(int).astype(dtype)
        assert_array_equal(np.dstack(evaluate(channels_of(image), image, precision)[0]), image)


def weights_for(kind, rng, n_rows):
    first, second = rng.normal(size=(2, n_rows, 7))
    return {
        operations.ONE_FILTER: [first],
        operations.TWO_FILTERS: [first, second],
        operations.BUTTERFLY: [first, first * [1, 1, -1, 1, -1, 1, 1]],
    }[kind]


@pytest.mark.parametrize("transposed", [(False, True), (True, False), (True, True)], ids=str)
@pytest.mark.parametrize(
    "kind", [operations.ONE_FILTER, operations.TWO_FILTERS, operations.BUTTERFLY]
)
def test_every_kind_of_pass_at_every_width(rng, kind, transposed, precision):
    for width in WIDTHS:
        image, rows = rng.normal(size=(12, width, 1)), rng.integers(12, size=(19, 7))
        filters = [Filter(rows, weights) for weights in weights_for(kind, rng, len(rows))]
        cases, (channel,) = list(zip(filters, transposed, strict=False)), channels_of(image)
        results, kinds = evaluate(
            [combine((f, channel), transpose=t) for f, t in cases], image, precision
        )
        assert kinds == {operations.READ, kind}
        for result, (taps, transpose) in zip(results, cases, strict=True):
            assert_rounded(
                result.T if transpose else result, filtered(taps, image[..., 0]), precision
            )


@pytest.mark.parametrize(
    ("wavelet", "shortcuts"),
    [
        ("db4", {operations.TWO_FILTERS}),
        ("cwt", {operations.BUTTERFLY}),
        ("dtcwt", {operations.TWO_FILTERS, operations.QUADS}),
        ("gabor", {operations.TWO_FILTERS, operations.BUTTERFLY}),
    ],
)
def test_the_wavelets_take_their_shortcuts(rng, wavelet, shortcuts):
    """Weights that miss their pattern by a rounding error would still be right, but slow."""
    image = rng.random((40, 33, 1))
    scale = next(find_decomposition(wavelet, 3)(*channels_of(image)))
    assert evaluate(scale.bands.values(), image)[1] >= shortcuts


@pytest.mark.parametrize("n_taps", [3, 5, 7])
@pytest.mark.parametrize("flaw", [None, "skewed", "scattered", "uneven", "transposed", "alone"])
def test_quads_at_every_width_and_only_where_they_fit(rng, n_taps, flaw, precision):
    for width in WIDTHS:
        image, rows = rng.normal(size=(12, width, 2)), rng.integers(12, size=(9, n_taps + 1))
        taps = rng.normal(size=n_taps)
        weights = np.tile(taps if flaw == "skewed" else taps + taps[::-1], (len(rows), 1))
        weights[-1] *= 1 + (flaw == "uneven")
        odd_rows = rows[::-1] if flaw == "scattered" else rows
        even, odd = Filter(rows[:, 1:], weights), Filter(odd_rows[:, :-1], weights)
        trees = Filter(np.hstack([even.rows, odd.rows]), np.hstack([weights, 1j * weights]))
        (real, imaginary), transpose = channels_of(image), flaw == "transposed"
        units = [1j] if flaw == "alone" else [1j, -1j]
        bands = [combine((trees, real), (trees * u, imaginary), transpose=transpose) for u in units]
        results, kinds = evaluate(bands, image, precision)
        assert (operations.QUADS in kinds) == (flaw is None and n_taps > 3)
        for result, unit in zip(results, units, strict=True):
            expected = filtered(trees, image @ [1, unit])
            assert_rounded(result.T if transpose else result, expected, precision)


@given(st.integers(0, 2**32), st.integers(1, 20), st.sampled_from(WIDTHS))
def test_random_graphs_of_complex_filters(seed, height, width):
    """Few distinct rows and weights, so that taps coincide, cancel and fall into patterns."""
    rng = np.random.default_rng(seed)
    image = rng.normal(size=(height, width, 2))
    real, imaginary = channels_of(image)
    known = [(real, image[..., 0]), (real + imaginary, image @ [1, 1j])]
    for _ in range(5):
        signal, values = known[rng.integers(len(known))]
        rows = rng.integers(len(values), size=(rng.integers(1, 12), rng.integers(1, 8)))
        for transpose in rng.random(3) < 0.5:
            weights = rng.choice([0, 1, -1, 1j, -1j], rows.shape[1])
            weights[0] = 1 + 1j if len(signal) == 1 else 1
            taps = Filter(rows, np.tile(weights, (len(rows), 1)))
            result = filtered(taps, values)
            known.append(
                (combine((taps, signal), transpose=transpose), result.T if transpose else result)
            )
    wanted = [known[i] for i in rng.permutation(len(known))[:8]]
    for result, (_, expected) in zip(
        evaluate([signal for signal, _ in wanted], image)[0], wanted, strict=True
    ):
        assert_allclose(result, expected, atol=1e-10)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_pixelwise_operations(rng, scale):
    image = scale * rng.normal(size=(5, 75, 2)) * 10.0 ** rng.integers(-9, 9, (5, 75, 1))
    image[0, :9] = 0
    (a, b), x, z = channels_of(image), image[..., 0], image @ [1, 1j]
    cases = [
        (planes.ones((3, 9)), np.ones((3, 9))),
        (planes.modulus(a), abs(x)),
        (planes.modulus(a + b), abs(z)),
        (planes.modulus(a, root=True), np.sqrt(abs(x))),
        (planes.modulus(a + b, root=True), np.sqrt(abs(z))),
        (planes.ratio(a, planes.modulus(a + b)), x / np.where(z == 0, 1, abs(z))),
    ]
    results = evaluate([signal for signal, _ in cases], image)[0]
    for result, (_, expected) in zip(results, cases, strict=True):
        assert_allclose(result, expected, rtol=2e-15)


@pytest.mark.parametrize("n_windows", range(1, 12))
def test_grams_of_any_windows(rng, n_windows):
    for height, width in [(1, 1), (3, 4), (2, 33), (70, 31), (3, 1100)]:
        images = rng.normal(size=(2, height + 2, width + 2, 3))
        channels, places = channels_of(images[0]), rng.integers(3, size=(n_windows, 3))
        program = Program([[Window(*channels[c], (height, width), (y, x)) for c, y, x in places]])
        for image, products in zip(images, program.run(images)[0], strict=True):
            expected = gram([image[y : y + height, x : x + width, c] for c, y, x in places])
            assert_allclose(products[program.entries[0]], expected, atol=1e-13)


@pytest.mark.parametrize("n_parts", [1, 2])
@pytest.mark.parametrize("steps", [[(0, 1), (1, 0)], [(1, 0)], [(0, 1)]], ids=str)
def test_grams_of_neighbors(rng, n_parts, steps, precision):
    shapes = [
        (height, width) for height in (1, 2, 9, 70) for width in (1, 2, 4, 5, 8, 9, 16, 17, 70)
    ]
    for height, width in shapes:
        if any(y == height or x == width for y, x in steps):
            continue
        image = rng.normal(size=(height, width, n_parts))
        parts = [plane for (plane,) in channels_of(image)]
        grams = [
            [
                Window(p, (height - y, width - x), corner, is_imaginary=k == 1)
                for corner in [(0, 0), (y, x)]
                for k, p in enumerate(parts)
            ]
            for y, x in steps
        ]
        program = Program(grams, precision=precision)
        assert [op.kind for op in program._operations[n_parts:]] == [operations.NEIGHBOR_GRAMS]
        (products,), units = program.run(image[None])[0], np.array([1, 1j][:n_parts])
        signal, mixing = image @ units, np.kron(np.eye(2), units)
        for (y, x), entries in zip(steps, program.entries, strict=True):
            expected = gram([signal[: height - y, : width - x], signal[y:, x:]])
            assert_rounded(mixing @ products[entries] @ mixing.conj().T, expected, precision)


def test_neighbors_of_two_real_planes_keep_all_their_products(rng):
    image = rng.normal(size=(6, 9, 2))
    windows = [Window(p, (6, 8), (0, x)) for x in (0, 1) for (p,) in channels_of(image)]
    program = Program([windows])
    expected = gram([image[:, x : x + 8, channel] for x in (0, 1) for channel in (0, 1)])
    assert_allclose(program.run(image[None])[0][0, program.entries[0]], expected, atol=1e-13)


def test_products_follow_the_pass_that_made_their_planes(rng):
    """Subbands that waited for their turn would hold memory, and leave the cache."""
    scale = next(find_decomposition("dtcwt", 3)(*channels_of(rng.random((40, 33, 1)))))
    program = Program([[Window(p, p.shape) for p in band] for band in scale.bands.values()])
    kinds = [op.kind for op in program._operations]
    assert kinds[-9:] == [operations.QUADS, operations.GRAM, operations.GRAM] * 3


def test_an_image_that_is_not_finite_leaves_the_next_alone(rng):
    images = rng.normal(size=(2, 13, 13, 1))
    images[0] = np.nan
    taps = Filter.convolution(np.array([1.0, 2.0, 4.0]), 13, np.arange(11))
    (plane,) = planes.separable(channels_of(images[0])[0], taps, taps)
    program = Program([[Window(plane, plane.shape)]])
    products = program.run(images)[0][:, program.entries[0]]
    assert np.isnan(products[0]).all()
    assert_allclose(products[1], np.mean(filtered(taps, filtered(taps, images[1, ..., 0]).T) ** 2))


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 CPUs")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "")])
def test_narrower_registers(tmp_path, cpu, features):
    """The machine code differs with the CPU, so run the tests above for others too."""
    if features and not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this CPU cannot run AVX2")
    command = [sys.executable, "-m", "pytest", __file__, "-xq", "-k", "not narrower"]
    target = {
        "NUMBA_CPU_NAME": cpu,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    subprocess.run([*command, "-p", "no:cacheprovider"], env=os.environ | target, check=True)
    assert len(list(tmp_path.rglob("*.nbc"))) == 2  # One for each precision, whatever the dtype.


def test_two_complex_signals_have_no_modulus():
    with pytest.raises(ValueError, match="one or two planes; got 4"):
        planes.modulus(planes.read(8, 8, 0) * 4)
