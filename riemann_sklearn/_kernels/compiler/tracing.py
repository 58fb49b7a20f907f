"""Vector code written by running Python once, at compile time. Nothing here checks bounds.

A `traced` function receives stand-ins for its arguments, and whatever it does with them becomes
machine code. Python's own loops, lists and ``if`` run while tracing, so they unroll, and one
function serves every shape of register block. `loop` and `when` remain in the machine code.
This skips Numba's type inference, which is most of its compile time.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .lanes import REGISTER_BYTES

_BUILDER: ContextVar[ir.IRBuilder] = ContextVar("builder")
_FLOAT: ContextVar[ir.Type] = ContextVar("float")
_DOUBLE, _LANE = ir.DoubleType(), ir.IntType(32)


def traced(function: Callable[..., None]) -> Any:
    """Mark a function that kernels call. It gets a `Pointer` for each array, and else a `Value`."""

    @intrinsic
    def call(typing_context: Any, *arguments: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
            _BUILDER.set(builder)
            stand_ins = [
                Pointer(context.make_array(kind)(context, builder, arg).data)
                if isinstance(kind, types.Array)
                else Value(arg)
                for kind, arg in zip(arguments, cgutils.unpack_tuple(builder, args[0]), strict=True)
            ]
            function(*stand_ins)

        return types.void(types.StarArgTuple.from_types(arguments)), lower

    return call


def set_precision(like: Pointer) -> None:
    """Let all vectors from here on hold floats of this array's precision."""
    _FLOAT.set(like.code.type.pointee)


def width_of(n_bytes: int) -> int:
    """Return how many numbers of the present precision fill this many bytes."""
    return n_bytes // (8 if _FLOAT.get() == _DOUBLE else 4)


def register_width() -> int:
    """Return how many numbers of the present precision fill a register."""
    return width_of(REGISTER_BYTES)


def _arithmetic(on_integers: str, on_floats: str = "") -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        builder = _BUILDER.get()
        if isinstance(self.code.type, ir.IntType):
            return Value(getattr(builder, on_integers)(self.code, _code(other)))
        operands = self.code, _spread(_code(other), self.code.type)
        # Fused multiply-add is the only liberty taken with IEEE arithmetic.
        return Value(getattr(builder, on_floats)(*operands, flags=["contract"]))

    return method


def _comparison(symbol: str) -> Callable[[Value, Any], Any]:
    return lambda self, other: Value(_BUILDER.get().icmp_signed(symbol, self.code, _code(other)))


class Value:
    """An integer, a float or a vector of floats. A right operand takes the left one's type."""

    def __init__(self, code: Any) -> None:
        self.code = code

    __add__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub", "fsub")
    __mul__ = _arithmetic("mul", "fmul")
    __truediv__ = _arithmetic("", "fdiv")
    __floordiv__ = _arithmetic("udiv")
    __mod__ = _arithmetic("urem")
    __lt__, __gt__, __eq__ = _comparison("<"), _comparison(">"), _comparison("==")

    def __abs__(self) -> Value:
        return _llvm("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("A traced value is unknown while tracing; use `when` or `where`.")


class Sum(Value):
    """A vector that starts at zero, and that ``+=`` updates from one turn of a loop to the next."""

    def __init__(self, width: int) -> None:
        zero = full(width, 0.0).code
        self._slot = cgutils.alloca_once(_BUILDER.get(), zero.type)
        _BUILDER.get().store(zero, self._slot)

    @property
    def code(self) -> Any:
        return _BUILDER.get().load(self._slot)

    def __iadd__(self, term: Any) -> Sum:
        _BUILDER.get().store((self + term).code, self._slot)
        return self


class Pointer:
    """An address in an array. Integers are added to it in units of entries."""

    def __init__(self, code: Any) -> None:
        self.code = code

    def __add__(self, offset: Value | int) -> Pointer:
        return Pointer(_BUILDER.get().gep(self.code, [_code(offset)]))

    def __getitem__(self, index: Value | int) -> Value:
        return Value(_BUILDER.get().load((self + index).code))

    def __setitem__(self, index: Value | int, value: Value) -> None:
        (self + index).store(value)

    def view(self, dtype: np.dtype) -> Pointer:
        """Read the memory as unsigned integers or floating-point numbers of this dtype."""
        floats = {4: ir.FloatType(), 8: _DOUBLE}
        kind = floats[dtype.itemsize] if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)
        return Pointer(_BUILDER.get().bitcast(self.code, kind.as_pointer()))

    def load(self, width: int, step: int = 1) -> Value:
        """Return `width` entries that lie `step` apart, as a vector of the present precision."""
        builder, entry = _BUILDER.get(), self.code.type.pointee
        span = ir.VectorType(entry, (width - 1) * step + 1)
        entries = Value(builder.load(builder.bitcast(self.code, span.as_pointer()), align=1))
        vector = shuffle(entries, entries, range(0, span.count, step)).code
        resize = builder.fptrunc if entry == _DOUBLE else builder.fpext
        convert = builder.uitofp if isinstance(entry, ir.IntType) else resize
        return Value(convert(vector, ir.VectorType(_FLOAT.get(), width)))

    def prefetch(self) -> None:
        """Start to fetch this cache line, without waiting for it. The address need not be valid."""
        builder = _BUILDER.get()
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        address = builder.bitcast(self.code, cgutils.voidptr_t)
        for_reading, into_every_cache, as_data = _LANE(0), _LANE(3), _LANE(1)
        builder.call(function, [address, for_reading, into_every_cache, as_data])

    def store(self, value: Value) -> None:
        """Write a float or a vector."""
        builder, code = _BUILDER.get(), value.code
        builder.store(code, builder.bitcast(self.code, code.type.as_pointer()), align=4)


def _code(value: Any) -> Any:
    if isinstance(value, Value):
        return value.code
    return _DOUBLE(value) if isinstance(value, float) else cgutils.intp_t(value)


def _spread(code: Any, kind: Any) -> Any:
    """Convert a number to a float of this type, or to a vector with it in every lane."""
    builder, entry = _BUILDER.get(), getattr(kind, "element", kind)
    if isinstance(code.type, ir.IntType):
        code = builder.sitofp(code, entry)
    elif code.type == _DOUBLE:
        code = builder.fptrunc(code, entry)
    if code.type == kind:
        return code
    seed = Value(builder.insert_element(kind(None), code, _LANE(0)))
    return shuffle(seed, seed, [0] * kind.count).code


def _llvm(name: str, x: Value) -> Value:
    builder, code = _BUILDER.get(), x.code
    signature = ir.FunctionType(code.type, [code.type])
    name = f"llvm.{name}.v{code.type.count}{code.type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return Value(builder.call(function, [code]))


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """Count like `range`, when the code runs. The body of the ``for`` is traced once."""
    builder = _BUILDER.get()
    with cgutils.for_range_slice(builder, _code(start), _code(stop), _code(step)) as (index, _):
        yield Value(index)
        last = builder.block
    # Traced code is unrolled as far as pays, and LLVM would only take time to go further.
    module = builder.module
    options = ir.MDValue(module, [], name=str(len(module.metadata)))
    options.operands = (options, module.add_metadata(["llvm.loop.disable_nonforced"]))
    last.terminator.set_metadata("llvm.loop", options)


@contextlib.contextmanager
def when(condition: Value) -> Iterator[None]:
    """Run the block only if the condition holds."""
    with _BUILDER.get().if_then(condition.code):
        yield


def where(condition: Value, if_true: Value | int, if_false: Value | int) -> Value:
    """Choose one of two values."""
    return Value(_BUILDER.get().select(condition.code, _code(if_true), _code(if_false)))


def minimum(x: Value, y: Value | int) -> Value:
    """Return the smaller of two integers."""
    return where(x < y, x, y)


def full(width: int, value: Value | float) -> Value:
    """Return a vector with this number in every lane."""
    return Value(_spread(_code(value), ir.VectorType(_FLOAT.get(), width)))


def reciprocal(count: Value) -> Value:
    """Return one over an integer."""
    return Value(_DOUBLE(1.0)) / count


def sqrt(x: Value) -> Value:
    """Return the square roots of a vector."""
    return _llvm("sqrt", x)


def shuffle(x: Value, y: Value, lanes: Sequence[int]) -> Value:
    """Pick lanes from the two vectors laid end to end."""
    order = ir.VectorType(_LANE, len(lanes))(list(lanes))
    return Value(_BUILDER.get().shuffle_vector(x.code, y.code, order))


def keep_first(x: Value, count: Value | int) -> Value:
    """Set all but the first `count` lanes to zero, even if they are NaN."""
    kind = x.code.type
    numbers = kind([float(lane) for lane in range(kind.count)])
    kept = _BUILDER.get().fcmp_ordered("<", numbers, _spread(_code(count), kind))
    return where(Value(kept), x, Value(kind(None)))


def total(x: Value) -> Value:
    """Add up the lanes, of which there are a power of two, and return a double."""
    while half := x.code.type.count // 2:
        x = shuffle(x, x, range(half)) + shuffle(x, x, range(half, 2 * half))
    builder = _BUILDER.get()
    return Value(builder.fpext(builder.extract_element(x.code, _LANE(0)), _DOUBLE))
