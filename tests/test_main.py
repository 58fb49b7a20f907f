import subprocess
import sys

import pytest

from riemann_sklearn.__main__ import main


def test_the_table_leads_with_the_best_pipeline(capsys):
    main(["--stride", "64"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.endswith(" s")]
    assert len(rows) == 6
    assert rows[0][:3] == ["make_texture_classifier()", "100.00", "100.00"]
    assert min(float(row[-3]) for row in rows) > 90


def test_help(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    assert "FOLDER" in capsys.readouterr().out


def test_a_wrong_folder_gets_one_line(tmp_path):
    command = [sys.executable, "-m", "riemann_sklearn", str(tmp_path / "nowhere")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "nowhere is not a folder" in line
