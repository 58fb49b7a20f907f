import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import riemann_sklearn
from riemann_sklearn._kernels import chebyshev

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


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:100], lambda data: data[:5000] + bytes(64) + data[5064:]],
    ids=["cut", "altered"],
)
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    command = [
        sys.executable,
        "-c",
        "import riemann_sklearn as rs; print(rs.stats.log_normalizer(1, 3))",
    ]
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
    first = subprocess.check_output(command, **options)
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert subprocess.check_output(command, **options) == first
    assert path.read_bytes() != damaged


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of files")
def test_a_full_disk_costs_a_compilation(tmp_path):
    code = (
        "import resource, signal, riemann_sklearn as rs;"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); print(rs.stats.log_normalizer(1, 3))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert float(
        subprocess.check_output([sys.executable, "-c", code], env=environment)
    ) == pytest.approx(6.161163848160)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_running_process_does_not_store_old_kernels_for_a_new_release(tmp_path):
    package = tmp_path / "riemann_sklearn"
    shutil.copytree(
        Path(riemann_sklearn.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    upgrade = (
        "import pathlib; path = pathlib.Path('riemann_sklearn/_kernels/chebyshev.py');"
        "path.write_text(path.read_text().replace('return value,', 'return value + 1,'));"
    )

    def value(before=""):
        code = f"import riemann_sklearn as rs; {before}print(rs.stats.log_normalizer(1, 3))"
        environment = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "1"}
        return float(
            subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
        )

    assert value(upgrade) + 1 == pytest.approx(value())


def test_one_calls_dtypes_do_not_spoil_the_next():
    table, out = np.ones((1, 3, 1)), np.empty((3, 1))
    for dtype in (np.float32, np.float64, np.int64):
        chebyshev.evaluate(table, 2, np.zeros(1, dtype), out)
        assert out.ravel().tolist() == [1, 1, 1]


def test_a_disabled_compiler_is_named():
    command = [sys.executable, "-c", "import riemann_sklearn"]
    ended = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, check=False
    )
    assert ended.stderr.splitlines()[-1].startswith(b"ImportError: NUMBA_DISABLE_JIT is set")
