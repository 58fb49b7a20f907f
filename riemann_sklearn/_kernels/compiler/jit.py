"""The decorators that mark compiled functions."""

from __future__ import annotations

import contextlib
import functools
import gc
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numba
import numpy as np
from numba.core import config, event, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types.misc import unliteral

from .cache import attach_cache
from .pipelines import HelperPipeline, KernelPipeline, LightPipeline

if config.DISABLE_JIT:
    raise ImportError(
        "NUMBA_DISABLE_JIT is set, but riemann_sklearn's kernels exist only as compiled code. "
        "Unset it, or set it to 0."
    )

# A kernel's annotations give its arguments' Numba types, so that read-only or strided
# input never triggers a second compilation.
In: TypeAlias = np.ndarray
Out: TypeAlias = np.ndarray
Dense: TypeAlias = np.ndarray
DenseOut: TypeAlias = np.ndarray
#: A number that is compiled in, as the length of a tuple.
Constant: TypeAlias = tuple[int, ...]
#: True, or None to leave the code that it guards out of the compilation.
Option: TypeAlias = bool | None
_ARRAY_KINDS = {
    "In": {"layout": "A", "readonly": True},
    "Out": {"layout": "A", "readonly": False},
    "Dense": {"layout": "C", "readonly": True},
    "DenseOut": {"layout": "C", "readonly": False},
}
_SCALAR_TYPES = {"bool": numba.boolean, "int": numba.intp, "float": numba.float64}

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LOCK = threading.Lock()
_CALL_TYPES: dict[tuple[Any, ...], Any] = {}


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that kernels call. It allocates nothing and is inlined."""
    options = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}
    dispatcher = numba.njit(function, pipeline_class=HelperPipeline, **options, **_OPTIONS)
    # Numba would compile it anew for each constant argument, which inlining exploits anyway.
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, named: resolve([*map(unliteral, args)], named)
    return dispatcher


def allocator(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that kernels call to allocate their scratch arrays."""
    return numba.njit(function, inline="always")


def kernel(function: Callable[..., Any], has_vectors: bool = False) -> Callable[..., Any]:
    """Mark a function that Python calls. It compiles once per combination of array dtypes.

    An array that is None counts as a dtype, and the code that needs it is then left out. Each
    value of a `Constant` or an `Option` compiles anew too.
    """
    variants: dict[tuple[Any, ...], Callable[..., Any]] = {}
    kinds = [kind.removesuffix(" | None") for kind in function.__annotations__.values()]
    arrays = [position for position, kind in enumerate(kinds) if kind in _ARRAY_KINDS]
    fixed = [position for position, kind in enumerate(kinds) if kind in ("Constant", "Option")]

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        dtypes = [getattr(args[position], "dtype", None) for position in arrays]
        key = (*dtypes, *[args[position] for position in fixed])
        if (variant := variants.get(key)) is None:
            has_size = any(kinds[position] == "Constant" and args[position] for position in fixed)
            pipeline = LightPipeline if has_vectors and not has_size else KernelPipeline
            with _LOCK:
                variant = variants.get(key) or _compile(function, kinds, args, pipeline)
                variants[key] = variant
        return variant(*args)

    return call


def vector_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `kernel` of lanes or traced code, which is as fast with less of LLVM's work."""
    return kernel(function, has_vectors=True)


def _type_of(arg: Any, kind: str) -> Any:
    if kind in _ARRAY_KINDS and arg is not None:
        return numba.typeof(np.asarray(arg)).copy(**_ARRAY_KINDS[kind])
    return _SCALAR_TYPES.get(kind) or numba.typeof(arg)


@contextlib.contextmanager
def _hurried() -> Iterator[None]:
    """Save a third of a compilation's time, and then leave Python and Numba as they were.

    Compiling makes millions of objects, which the collector would search again and again. And
    Numba would try dozens of templates each time that it meets an operator.
    """
    with global_compiler_lock:  # No other thread compiles meanwhile.
        was_enabled = gc.isenabled()
        gc.disable()
        types.Function.get_call_type = _call_type  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            del types.Function.get_call_type
            if was_enabled:
                gc.enable()


def _call_type(function: Any, context: Any, args: Any, named: Any) -> Any:
    key = function, *args, *dict(named).items()
    if key not in _CALL_TYPES:
        _CALL_TYPES[key] = types.BaseFunction.get_call_type(function, context, args, named)
    return _CALL_TYPES[key]


def _compile(
    function: Any, kinds: list[str], args: tuple[Any, ...], pipeline: type
) -> Callable[..., Any]:
    dispatcher = numba.njit(function, nogil=True, pipeline_class=pipeline, **_OPTIONS)
    attach_cache(dispatcher)
    with _hurried():
        dispatcher.compile(tuple(map(_type_of, args, kinds)))
    dispatcher.disable_compile()
    return dispatcher


@contextlib.contextmanager
def on_first_compilation(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if a kernel has to be compiled within this context."""
    notify_once = functools.cache(notify)

    class Listener(event.Listener):
        def on_start(self, event: Any) -> None:
            notify_once()

        def on_end(self, event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
