import os
import shutil
import subprocess
import sys
from pathlib import Path

import riemann_sklearn

SCRIPT = """
import numpy as np, sys
from riemann_sklearn.geometry import distance
for dtype in (float, complex)[:: int(sys.argv[1])]:
    A = np.array([[3, 1, 0], [1, 3, 0], [0, 0, 1]], dtype)
    assert abs(distance(A, np.eye(3)) - np.log(2) * 5**0.5) < 1e-14
"""


def start(order, folder=None, **variables):
    command = [sys.executable, "-c", SCRIPT, str(order)]
    return subprocess.Popen(command, cwd=folder, env=os.environ | variables)


def test_processes_share_a_cold_cache_and_compile_only_what_they_use(tmp_path):
    processes = [start(order, NUMBA_CACHE_DIR=str(tmp_path)) for order in (1, -1, 1, -1)]
    assert [process.wait() for process in processes] == [0] * 4
    files = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}
    assert len(files) == 4  # Two kernels, in two fields.
    assert start(1, NUMBA_CACHE_DIR=str(tmp_path)).wait() == 0
    assert files == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}


def test_no_writable_cache_and_a_cpu_without_wide_vectors(tmp_path):
    package = tmp_path / "riemann_sklearn"
    source = Path(riemann_sklearn.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in place of each folder stops even root from writing there.
    (blocked := package / "_kernels" / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "x"))
    assert start(1, tmp_path, NUMBA_CPU_NAME="generic", PYTHONPATH="", **nowhere).wait() == 0
    assert not list(tmp_path.rglob("*.nbc"))
