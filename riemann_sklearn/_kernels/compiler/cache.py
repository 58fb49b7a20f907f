"""The cache of compiled kernels. Whatever is wrong with it costs a compilation, never an error."""

from __future__ import annotations

import contextlib
import hashlib
import pickle
import uuid
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize

# Taken on import, so it describes the code in memory even if the package is upgraded later. It
# covers all kernel files, because a kernel's machine code includes helpers from other files.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()
_CHECKSUM_SIZE = hashlib.sha256().digest_size


class _CheckedFiles:
    """One file per signature and CPU, so that processes share no index that they could spoil."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def _path(self, key: Any) -> Path:
        identity = repr((key, _SOURCES, numba.__version__, llvmlite.__version__))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:24]
        return self._folder / f"{self._name}.{digest}.nbc"

    def load(self, key: Any) -> Any:
        stored = self._path(key).read_bytes()
        checksum, content = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
        # Damaged machine code would crash the process, not raise.
        return pickle.loads(content) if hashlib.sha256(content).digest() == checksum else None

    def save(self, key: Any, data: Any) -> None:
        content, partial = serialize.dumps(data), self._folder / f"{uuid.uuid4().hex}.tmp"
        try:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)


class _KernelCache(caching.FunctionCache):
    """Numba's choice of folder and its serialisation, with our files."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base)

    def _guard_against_spurious_io_errors(self) -> Any:
        return contextlib.suppress(OSError)


def attach_cache(dispatcher: Any) -> None:
    """Let a Numba function load and store its machine code."""
    with contextlib.suppress(RuntimeError, OSError):  # Raised when no folder is writable.
        dispatcher._cache = _KernelCache(dispatcher.py_func)
