"""Operations that round alike on every device, for numbers and for Lanes.

CUDA fuses `a * b + c` and the CPU does not, so formulas never write `*` between floats: they say
`fma` or `mul`. Each function's Python body is its definition, which tests check it against.
"""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from gpuclust.jit.decorators import Real
from gpuclust.jit.primitives import call_named, elementwise, is_gpu

LARGEST = sys.float_info.max


def _intrinsic(name: str, on_gpu: str = "") -> Callable[..., Any]:
    """Emits a call of LLVM's function of that name, or of another on a GPU."""

    def emit(builder: Any, kind: Any, *operands: Any) -> Any:
        is_vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        chosen = on_gpu if on_gpu and is_gpu(builder) else f"llvm.{name}.{suffix}"
        return call_named(builder, kind, chosen, *operands)

    return emit


def _emit_mul(builder: Any, kind: Any, a: Any, b: Any) -> Any:
    if is_gpu(builder):
        return call_named(builder, kind, "llvm.nvvm.mul.rn.d", a, b)
    return builder.fmul(a, b)


@elementwise(_intrinsic("fma"))
def fma(a: Real, b: Real, c: Real) -> Real:
    """a * b + c, rounded once."""
    a, b, c = float(a), float(b), float(c)
    if not math.isfinite(a * b + c) or a == 0 or b == 0:
        return np.float64(a * b + c)
    return np.float64(float(Fraction(a) * Fraction(b) + Fraction(c)))


@elementwise(_emit_mul)
def mul(a: Real, b: Real) -> Real:
    """a * b, never fused with a sum."""
    return np.float64(float(a) * float(b))


def _emit_loose_add(builder: Any, kind: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=() if is_gpu(builder) else ("reassoc",))


@elementwise(_emit_loose_add)
def loose_add(total: Real, term: Real) -> Real:
    """A step of a sum that a CPU may take in any order, and so in SIMD. For bounds, not values."""
    return total + term


@elementwise(_intrinsic("sqrt"))
def sqrt(x: Real) -> Real:
    return np.sqrt(np.float64(x))


@elementwise(_intrinsic("fabs", on_gpu="__nv_fabs"))  # NVVM rejects LLVM's own
def magnitude(x: Real) -> Real:
    return abs(np.float64(x))


@elementwise(lambda builder, _, mask, yes, no: builder.select(mask, yes, no))
def where(mask: Any, yes: Real, no: Real) -> Real:
    return yes if mask else no


@elementwise(lambda builder, _, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def larger(a: Real, b: Real) -> Real:
    """The larger float; `b` if either is NaN."""
    return a if a > b else b


@elementwise(lambda builder, _, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def smaller(a: Real, b: Real) -> Real:
    """The smaller float; `b` if either is NaN."""
    return a if a < b else b


@elementwise(lambda builder, kind, x: builder.bitcast(x, kind), types.int64)
def to_bits(x: Real) -> Real:
    """A float's bits. For floats that are not negative, they sort as the floats do."""
    return np.float64(x).view(np.int64)


@elementwise(lambda builder, kind, x: builder.bitcast(x, kind), types.float64)
def from_bits(bits: Real) -> Real:
    return np.int64(bits).view(np.float64)


@elementwise(_intrinsic("ctpop"))
def count_ones(word: Real) -> Real:
    return np.int64((int(word) % 2**64).bit_count())
