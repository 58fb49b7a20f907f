import numpy as np
import pytest
from numpy.testing import assert_array_equal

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


@pytest.mark.parametrize(("letter", "m"), [("T", 3), ("C", 3), ("C", 2), ("T", 4), ("C", 4)])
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
    assert_array_equal(read_polsarpro(tmp_path), np.where(mask[..., None, None], scene, np.nan))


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
        (lambda f: (f / "T12_imag.bin").write_bytes(bytes(79)), "T12_imag.bin is truncated"),
        (lambda f: (f / "config.txt").write_text("Nrow\n5\nNcol\n4"), "config.txt says 5 x 4"),
        (lambda f: [p.unlink() for p in f.iterdir() if p.suffix != ".bin"], "no config.txt"),
        (lambda f: [p.unlink() for p in f.iterdir()], "no T11.bin"),
        (lambda f: (f / "T22.bin.hdr").write_text(""), "T22.bin.hdr is not an ENVI header"),
        (lambda f: (f / "C11.bin").touch(), "both T and C"),
    ],
)
def test_damage_is_named(rng, tmp_path, damage, message):
    write(tmp_path, definite(rng, (4, 5), 3, True))
    damage(tmp_path)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        read_polsarpro(tmp_path)
