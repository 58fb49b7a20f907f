"""How kernels are compiled and cached."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAlias

import numba
import numpy as np

# A kernel's annotations give its arrays' Numba types, so that read-only or strided
# input never triggers a second compilation.
In: TypeAlias = np.ndarray
Out: TypeAlias = np.ndarray
Dense: TypeAlias = np.ndarray
DenseOut: TypeAlias = np.ndarray
_ARRAY_KINDS = {
    "In": {"layout": "A", "readonly": True},
    "Out": {"layout": "A", "readonly": False},
    "Dense": {"layout": "C", "readonly": True},
    "DenseOut": {"layout": "C", "readonly": False},
}

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LOCK = threading.Lock()


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that kernels call. It allocates nothing and is inlined."""
    return numba.njit(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that Python calls. It compiles once per dtype of its first argument."""
    variants: dict[np.dtype, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        dtype = args[0].dtype
        if dtype not in variants:
            with _LOCK:
                if dtype not in variants:
                    variants[dtype] = _compile(function, args)
        return variants[dtype](*args)

    return call


def _compile(function: Any, args: tuple[Any, ...]) -> Callable[..., Any]:
    signature = tuple(
        numba.typeof(arg).copy(**_ARRAY_KINDS[kind]) if kind in _ARRAY_KINDS else numba.typeof(arg)
        for arg, kind in zip(args, function.__annotations__.values(), strict=False)
    )
    # Numba names cache files after the function. With one name per dtype, processes that
    # start together cannot swap each other's entries; with the digest in the name, a change
    # to a helper in another file is not missed.
    variant = FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ = f"{function.__name__}_{args[0].dtype}_{_source_digest()}"
    dispatcher = numba.njit(variant, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # Raised when no cache folder is writable.
        dispatcher.enable_caching()
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
