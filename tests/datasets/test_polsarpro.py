import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.simulated import farmland
from riemann_sklearn import HuberCentroidClassifier, predict_map
from riemann_sklearn.datasets import read_polsarpro
from tests.oracles import definite


def write(folder, scene, letter="T", order="<", config=True, headers=True, rename=str, mask=None):
    rows, columns, m, _ = scene.shape
    bands = {f"{letter}{i + 1}{i + 1}": scene[..., i, i].real for i in range(m)}
    for i, j in zip(*np.triu_indices(m, 1), strict=True):
        bands[f"{letter}{i + 1}{j + 1}_real"] = scene[..., i, j].real
        bands[f"{letter}{i + 1}{j + 1}_imag"] = scene[..., i, j].imag
    if mask is not None:
        bands["mask_valid_pixels"] = mask
    header = f"ENVI\nsamples = {columns}\nlines   = {rows}\ndata type = 4\n"
    header += f"byte order = {int(order == '>')}\n"
    for name, band in bands.items():
        band.astype(f"{order}f4").tofile(folder / rename(f"{name}.bin"))
        if headers:
            (folder / rename(f"{name}.bin.hdr")).write_text(rename(header), newline="\r\n")
    if config:
        text = f"Nrow\n{rows}\n---------\nNcol\n{columns}\n---------\nPolarCase\nmonostatic\n"
        (folder / rename("config.txt")).write_text(rename(text), "utf-8-sig", newline="\r\n")


@pytest.mark.parametrize(
    ("letter", "m"), [("T", 3), ("C", 3), ("C", 2), ("T", 2), ("T", 4), ("C", 4)]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"order": ">"},
        {"config": False, "rename": str.upper},
        {"headers": False, "rename": str.lower},
    ],
)
def test_round_trip(rng, tmp_path, letter, m, options):
    scene, mask = definite(rng, (4, 5), m, True).astype(np.complex64), rng.random((4, 5)) > 0.3
    write(tmp_path, scene, letter, mask=mask, **options)
    expected = np.where(mask[..., None, None], scene, np.nan)
    assert_array_equal(read_polsarpro(tmp_path, basis=letter), expected)
    if (letter == "T") == (m > 2):
        assert_array_equal(read_polsarpro(tmp_path), expected)
    else:
        with pytest.raises(ValueError, match=f"holds {letter}{m}.*basis='T'"):
            read_polsarpro(tmp_path)


@pytest.mark.parametrize("basis", ["T", "C"])
def test_one_model_labels_the_t3_and_the_c3_of_a_scene_alike(tmp_path, basis):
    T3, truth = farmland(32, (8, 16), n_classes=4)
    pauli = np.array([[1, 0, 1], [1, 0, -1], [0, 2**0.5, 0]]) / 2**0.5
    for letter, scene in ("T", T3), ("C", pauli.T @ T3 @ pauli):
        (tmp_path / letter).mkdir()
        write(tmp_path / letter, scene, letter)
    own, other = (read_polsarpro(tmp_path / letter, basis=basis) for letter in "TC")
    model = HuberCentroidClassifier().fit(own.reshape(-1, 3, 3), truth.ravel())
    assert_array_equal(predict_map(model, other), predict_map(model, own))


def test_a_co_and_a_cross_polar_channel_have_no_pauli_basis(rng, tmp_path):
    write(tmp_path, definite(rng, (4, 5), 2, True), "C")
    with pytest.raises(ValueError, match="no other basis"):
        read_polsarpro(tmp_path, basis="T")


def add_to_header(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize("no_data", ["-9999", "-3.4028234663852886e+38", "-3.40282347e+38", "0.1"])
def test_no_data_is_compared_before_the_gain(rng, tmp_path, no_data):
    scene = definite(rng, (4, 5), 2, True)
    stored = scene * 1000
    stored[1, 2, 0, 1] = stored[3, 3, 1, 1] = float(no_data)
    write(tmp_path, stored, "C")
    for header in tmp_path.glob("*.hdr"):
        add_to_header(header, f"Data Ignore Value = {no_data}\ndata gain values = {{\n 1e-3 }}\n")
    add_to_header(tmp_path / "C11.bin.hdr", "data offset values = {2}\n")
    scene[..., 0, 0] += 2
    scene[1, 2] = scene[3, 3] = np.nan
    assert_allclose(read_polsarpro(tmp_path), scene, rtol=1e-6)


def test_zero_means_no_data_only_as_a_power(rng, tmp_path):
    scene = definite(rng, (4, 5), 2).astype(np.complex64)  # Every imaginary part is zero.
    scene[0, 0, 1, 1] = 0
    write(tmp_path, scene, "C")
    for header in tmp_path.glob("*.hdr"):
        add_to_header(header, "data ignore value = 0\n")
    scene[0, 0] = np.nan
    assert_array_equal(read_polsarpro(tmp_path), scene)


@pytest.mark.parametrize("others", ["absent", "silent"])
@pytest.mark.parametrize("name", ["T11.bin.hdr", "T23_imag.hdr"])
def test_one_header_gives_the_byte_order_of_all(rng, tmp_path, others, name):
    scene = definite(rng, (4, 5), 3, True).astype(np.complex64)
    write(tmp_path, scene, order=">", headers=others == "silent")
    for header in tmp_path.glob("*.hdr"):
        header.write_text(header.read_text().replace("byte order = 1", ""))
    (tmp_path / name).write_text("ENVI\ndescription = {\nlines = 7}\nbyte order = 1\n")
    assert_array_equal(read_polsarpro(tmp_path), scene)


@pytest.mark.parametrize(
    ("line", "message"),
    [("byte order = 1", "T11.bin.hdr.*byte order"), ("data gain values = {2}", "gain of .*T22")],
)
def test_a_missing_header_is_not_guessed(rng, tmp_path, line, message):
    write(tmp_path, definite(rng, (4, 5), 3, True))
    add_to_header(tmp_path / "T11.bin.hdr", line)
    (tmp_path / "T22.bin.hdr").unlink()
    with pytest.raises(ValueError, match=message):
        read_polsarpro(tmp_path)


def test_memmap_never_overwrites(rng, tmp_path):
    write(tmp_path, scene := definite(rng, (4, 5), 3, True).astype(np.complex64))
    read_polsarpro(tmp_path, memmap=tmp_path / "scene.npy")
    with pytest.raises(FileExistsError):
        read_polsarpro(tmp_path, memmap=tmp_path / "scene.npy")
    assert_array_equal(np.load(tmp_path / "scene.npy"), scene)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "T33.bin").unlink(), "T33.bin is missing"),
        (lambda f: (f / "T12_imag.bin").write_bytes(bytes(79)), "T12_imag.bin.*79 bytes"),
        (lambda f: (f / "config.txt").write_text("Nrow\n5\nNcol\n4"), "config.txt says 5"),
        (lambda f: [p.unlink() for p in f.iterdir() if p.suffix != ".bin"], "no config.txt"),
        (lambda f: [p.unlink() for p in f.iterdir()], "no T11.bin"),
        (lambda f: (f / "T22.bin.hdr").write_text(""), "T22.bin.hdr.*not an ENVI header"),
        (lambda f: add_to_header(f / "T22.bin.hdr", "lines = 1e400"), "T22.bin.hdr is damaged"),
        (lambda f: add_to_header(f / "T22.bin.hdr", "byte order = nan"), "T22.bin.hdr is damaged"),
        (
            lambda f: add_to_header(f / "T22.bin.hdr", "data gain values = {0}"),
            "T22.bin is damaged",
        ),
        (lambda f: (f / "T22.bin.hdr").write_text("a = {\n" * 10**5), "T22.bin.hdr.*not an ENVI"),
        (lambda f: (f / "C11.bin").touch(), "both T and C"),
    ],
)
def test_damage_is_named(rng, tmp_path, damage, message):
    write(tmp_path, definite(rng, (4, 5), 3, True))
    damage(tmp_path)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        read_polsarpro(tmp_path)
