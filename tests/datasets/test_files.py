"""Outputs appear whole with their sidecars, or not at all."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from riemann_sklearn.datasets import write_map
from riemann_sklearn.datasets._files import check_output, write_output


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize("has_old", [False, True])
def test_an_interruption_at_any_move_leaves_what_was_there(monkeypatch, has_old, is_after):
    if has_old:
        write_map(np.array([["oats", "rye"]]), "m.tif")
        Path("m.tif.ovr").write_text("pyramids")
    before, replace = contents(), Path.replace
    for fatal in itertools.count():
        calls = itertools.count()

        def interrupted(source, target, calls=calls, fatal=fatal):
            is_fatal = next(calls) == fatal
            if is_after or not is_fatal:
                replace(source, target)
            if is_fatal:
                raise KeyboardInterrupt

        monkeypatch.setattr(Path, "replace", interrupted)
        try:
            write_map(np.array([["wheat", "barley"]]), "m.tif", overwrite=True)
            break
        except KeyboardInterrupt:
            assert contents() == before
    assert fatal > 1
    assert sorted(os.listdir()) == ["m.tif", "m.tif.aux.xml"]
    assert "wheat" in Path("m.tif.aux.xml").read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size.")
def test_a_full_disk_leaves_what_was_there():
    for name in "m.tif", "m.png":
        write_map(np.array([["oats", "rye"]]), name)
    before = contents()
    code = """import resource, numpy as np, rasterio
from riemann_sklearn.datasets import write_map
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for name in "m.tif", "m.png":
    try:
        write_map(np.random.default_rng(0).integers(1, 9, (300, 300)), name, overwrite=True)
    except OSError as error:
        print(error)"""
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert done.stdout.count("could not be written") == 2, done.stderr
    assert contents() == before


def test_an_input_is_known_under_another_name():
    write_output(Path("a"), b"mine", overwrite=False)
    os.link("a", "b")
    with pytest.raises(ValueError, match="b is an input"):
        check_output(Path("b"), [Path("a")], overwrite=True)
    with pytest.raises(FileExistsError):
        write_output(Path("a"), b"other", overwrite=False)
    assert contents() == {Path("a"): b"mine", Path("b"): b"mine"}
