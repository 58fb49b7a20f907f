import subprocess
import sys

import pytest
from PIL import Image

from riemann_sklearn._cli.main import main


def test_the_bundled_job_tells_the_pipelines_apart(capsys):
    main(["compare"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.endswith(" s")]
    assert len(rows) == 8
    assert rows[0][0] == "make_texture_classifier()"
    clean, blurred = ([float(row[column]) for row in rows] for column in (-7, -5))
    assert 100 > clean[0] > max(clean[3:]) > min(clean) + 5
    assert min(clean[1:3]) > max(clean[3:])  # A full covariance or kernels beat one σ.
    assert blurred[0] > max(blurred[1:]) + 30


def test_help(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["compare", "--help"])
    assert "FOLDER" in capsys.readouterr().out


def test_a_wrong_folder_gets_one_line(tmp_path):
    command = [sys.executable, "-m", "riemann_sklearn", str(tmp_path / "nowhere")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "nowhere is not a folder" in line


def test_one_pipelines_needs_cost_only_its_row(tmp_path, rng, capsys):
    for name in ["a/1", "a/2", "b/1", "b/2"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (7, 7), "u1")).save(tmp_path / f"{name}.png")
    main(["compare", str(tmp_path), "--patch-size", "0"])
    table = capsys.readouterr().out
    assert (table.count("not fitted"), table.count(" s\n")) == (1, 7)
