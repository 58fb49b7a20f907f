"""A Numba number type that holds `WIDTH` values and acts on all of them at once.

LAPACK, called once per small matrix, spends its time on calls and branches. Kernels here
run the textbook scalar algorithm on `WIDTH` matrices together, one per lane. Lanes are
LLVM vectors, which LLVM maps to whatever SIMD unit the CPU has.

Lanes are real or complex, mix with scalars, and support ``+ - * /`` and the functions below.
Comparing real lanes gives a mask for `where` and `any_lane`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)


def _has_avx512() -> bool:
    chosen = config.CPU_FEATURES  # Users may compile for another CPU than their own.
    return "+avx512f" in (codegen.get_host_cpu_features() if chosen is None else chosen)


REGISTER_BYTES = 64 if _has_avx512() else 32
#: Two registers. One would wait on its own results, and more would spill and fill the cache.
WIDTH = 2 * REGISTER_BYTES // 8

#: Lanes, or an array of them, in annotations. Neither exists outside compiled code.
Lanes: TypeAlias = Any

VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSE = ("contract",)  # Fused multiply-add is the only liberty taken with IEEE arithmetic.


class LanesType(types.Type):
    """Scalars widen to real lanes, and those to complex lanes."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if _common_type(self, other) == self else None

    def unify(self, context: Any, other: Any) -> Any:
        return _common_type(self, other)


class _RealLanes(LanesType):
    pass


class _ComplexLanes(LanesType):
    pass


class _Mask(types.Type):
    pass


REAL, COMPLEX, _MASK = _RealLanes("real_lanes"), _ComplexLanes("complex_lanes"), _Mask("mask")

register_model(_RealLanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(_ComplexLanes)(
    lambda manager, kind: models.StructModel(manager, kind, [("real", REAL), ("imag", REAL)])
)
register_model(_Mask)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), WIDTH))
)


def _common_type(*kinds: Any) -> Any:
    if not all(isinstance(kind, LanesType | types.Number) for kind in kinds):
        return None
    if not any(isinstance(kind, LanesType) for kind in kinds):
        return None
    is_complex = any(isinstance(kind, _ComplexLanes | types.Complex) for kind in kinds)
    return COMPLEX if is_complex else REAL


def split(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """Return the LLVM vectors of lanes or of a scalar: the real part, then any imaginary part."""
    if isinstance(kind, _ComplexLanes | types.Complex):
        parts = [builder.extract_value(value, i) for i in range(2)]
    else:
        parts = [value if kind == REAL else context.cast(builder, value, kind, types.float64)]
    if isinstance(kind, LanesType):
        return parts
    first, everywhere = ir.IntType(32)(0), ir.VectorType(ir.IntType(32), WIDTH)(None)
    seeds = [builder.insert_element(VECTOR(None), part, first) for part in parts]
    return [builder.shuffle_vector(seed, seed, everywhere) for seed in seeds]


def join(builder: Any, kind: Any, parts: list[Any]) -> Any:
    """Invert `split`; a missing imaginary part is zero."""
    if kind == COMPLEX:
        return cgutils.make_anonymous_struct(builder, [*parts, VECTOR(None)][:2])
    return parts[0]


@lower_cast(types.Number, LanesType)
@lower_cast(LanesType, LanesType)
def _widen(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return join(builder, target, split(context, builder, source, value))


def _binary(*functions: Any, result: Any = None) -> Callable[[Any], Any]:
    """Define an operator from a rule on the parts of its operands."""

    def register(rule: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            common = _common_type(left, right)
            return common and (result or common)

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = [split(context, builder, *p) for p in zip(signature.args, args, strict=True)]
            return join(builder, signature.return_type, rule(builder, *operands))

        for function in functions:
            type_callable(function)(lambda context: typer)
            lower_builtin(function, LanesType, LanesType)(lower)
            lower_builtin(function, LanesType, types.Number)(lower)
            lower_builtin(function, types.Number, LanesType)(lower)
        return rule

    return register


@_binary(operator.add, operator.iadd)
def _add(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    sums = [builder.fadd(a, b, flags=_FUSE) for a, b in zip(x, y, strict=False)]
    return sums + x[len(sums) :] + y[len(sums) :]


@_binary(operator.sub, operator.isub)
def _subtract(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    return _add(builder, x, [builder.fneg(part) for part in y])


@_binary(operator.mul, operator.imul)
def _multiply(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    terms = [builder.fmul(a, b, flags=_FUSE) for a in x for b in y]
    if len(terms) < 4:
        return terms
    return _add(builder, terms[:2], [builder.fneg(terms[3]), terms[2]])


@_binary(operator.truediv, operator.itruediv)
def _divide(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    (real_divisor,) = y
    return [builder.fdiv(part, real_divisor) for part in x]


def _comparison(symbol: str) -> Callable[..., list[Any]]:
    return lambda builder, x, y: [builder.fcmp_ordered(symbol, x[0], y[0])]


_binary(operator.lt, result=_MASK)(_comparison("<"))
_binary(operator.gt, result=_MASK)(_comparison(">"))


def _unary(rule: Callable[..., list[Any]], result: Any = None) -> Any:
    """Define a function of lanes from a rule on their parts."""

    @intrinsic
    def function(typing_context: Any, x: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            parts = split(context, builder, x, args[0])
            return join(builder, signature.return_type, rule(builder, parts))

        return (result or _common_type(x, REAL))(x), lower

    return function


def _llvm(name: str) -> Callable[..., list[Any]]:
    def rule(builder: Any, x: list[Any]) -> list[Any]:
        kind = ir.FunctionType(VECTOR, [VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return [builder.call(function, x)]

    return rule


def _abs2(builder: Any, x: list[Any]) -> list[Any]:
    squares = [_multiply(builder, [part], [part]) for part in x]
    return squares[0] if len(x) == 1 else _add(builder, *squares)


def _exponent_bits(builder: Any, x: list[Any]) -> Any:
    """Return the integers k for which x / 2**k lies in [sqrt(1/2), sqrt(2))."""
    sqrt_half = _INTEGERS([0x3FE6A09E667F3BCD] * WIDTH)
    above = builder.sub(builder.bitcast(x[0], _INTEGERS), sqrt_half)
    return builder.ashr(above, _INTEGERS([52] * WIDTH))


def _exponent(builder: Any, x: list[Any]) -> list[Any]:
    narrow = builder.trunc(_exponent_bits(builder, x), ir.VectorType(ir.IntType(32), WIDTH))
    return [builder.sitofp(narrow, VECTOR)]


def _mantissa(builder: Any, x: list[Any]) -> list[Any]:
    scale = builder.shl(_exponent_bits(builder, x), _INTEGERS([52] * WIDTH))
    return [builder.bitcast(builder.sub(builder.bitcast(x[0], _INTEGERS), scale), VECTOR)]


lanes = _unary(lambda builder, x: x)
real = _unary(lambda builder, x: x[:1], REAL)
imag = _unary(lambda builder, x: x[1:] or [VECTOR(None)], REAL)
conj = _unary(lambda builder, x: x[:1] + [builder.fneg(part) for part in x[1:]])
abs2 = _unary(_abs2, REAL)
fabs = _unary(_llvm("fabs"))
sqrt = _unary(_llvm("sqrt"))
exp = _unary(_llvm("exp"))
exponent = _unary(_exponent)
mantissa = _unary(_mantissa)
lane_numbers = _unary(lambda builder, x: [VECTOR([float(i) for i in range(WIDTH)])], REAL)


@intrinsic
def total(typing_context: Any, x: Any) -> Any:
    """Add up the lanes."""
    kind = types.complex128 if x == COMPLEX else types.float64

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        results = []
        for part in split(context, builder, x, args[0]):
            sums = [builder.extract_element(part, ir.IntType(32)(lane)) for lane in range(WIDTH)]
            while half := len(sums) // 2:
                sums = _add(builder, sums[:half], sums[half:])
            results += sums
        return join(builder, x, results)

    return kind(x), lower


@intrinsic
def from_parts(typing_context: Any, like: Any, real_part: Any, imaginary_part: Any) -> Any:
    """Build lanes of the type that the array `like` holds; real ones have no imaginary part."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return join(builder, like.dtype, list(args[1:]))

    return like.dtype(like, REAL, REAL), lower


@intrinsic
def where(typing_context: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose lane by lane."""
    kind = _common_type(if_true, if_false, REAL)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choices = zip(*(split(context, builder, kind, arg) for arg in args[1:]), strict=True)
        return join(builder, kind, [builder.select(args[0], *pair) for pair in choices])

    return kind(mask, kind, kind), lower


@intrinsic
def any_lane(typing_context: Any, mask: Any) -> Any:
    """Tell whether the mask holds in any lane."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), lower
