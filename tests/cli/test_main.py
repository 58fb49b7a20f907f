import subprocess
import sys
import warnings

import pytest

from riemann_sklearn._cli import compare
from riemann_sklearn._cli.main import main


def run_with(monkeypatch, action):
    monkeypatch.setattr(compare, "run", lambda options: action())
    main(["compare"])


def fail(error):
    raise error


def test_the_module_runs_any_command():
    command = [sys.executable, "-m", "riemann_sklearn", "inspect", "--help"]
    assert "GOOD_FOLDER" in subprocess.check_output(command, text=True)


def test_ctrl_c_prints_one_line(monkeypatch, capsys):
    with pytest.raises(SystemExit, match="130"):
        run_with(monkeypatch, lambda: fail(KeyboardInterrupt()))
    assert capsys.readouterr().err == "Interrupted.\n"


@pytest.mark.filterwarnings("default")
def test_control_characters_stay_text_in_errors_and_warnings(monkeypatch, capsys):
    with pytest.raises(SystemExit) as stop:
        run_with(monkeypatch, lambda: fail(ValueError("é\x1b[2J\n")))
    assert stop.value.code == r"error: é\x1b[2J\n"
    run_with(monkeypatch, lambda: warnings.warn("a\rb", stacklevel=1))
    assert capsys.readouterr().err == "warning: a\\rb\n"
