"""A 16-bit copy of the centres, whose dot products give rigorous lower bounds on values.

A centre x is kept as x' = scale * codes, with a measured error e = |x - x'|. For any 0 < D < 1,

    |a - b|^2 >= (|a' - b'| - e_a - e_b)^2 >= (1 - D) |a' - b'|^2 - (2 / D) (e_a^2 + e_b^2),

which is a term for a, a term for b, and a multiple of the codes' dot product.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.formulas.arithmetic import (
    fma,
    from_bits,
    larger,
    loose_add,
    magnitude,
    mul,
    sqrt,
    to_bits,
)
from gpuclust.formulas.clusters import position, square_terms
from gpuclust.formulas.jit import Array, Real, Record, formula

# D above. Bounds are 0.2% low, and resolve distances down to about 1% of the data's spread.
_GIVEN_UP = 2.0**-9
_KEY_SCALE = math.sqrt(2 * (1 - _GIVEN_UP))
# A key takes 8 float32 roundings, each of at most twice the two rows' squared lengths.
FLOAT32_ROUNDING = 2.0**-20
# Codes are no longer than this, so their dot product fits int32.
_CODE_LENGTH = 32000.0
# The copy is zoomed to this length. With these floors under it, float32 never underflows.
LONGEST = 2.0**40
_SMALLEST_SCALE = 2.0**-55
_UNDERFLOW = 2.0**-100
_ROUNDER = 1.5 * 2.0**52


class Coarse(NamedTuple):
    codes: Array  # slots x columns rounded up to even, int16
    scale: Array  # these three are float32
    term: Array
    divisor: Array
    origin: Array  # a centre is coded as (centre - origin) * zoom
    zoom: float
    largest_code: float
    rounding: float  # of a key, relative to the two rows' squared lengths

    def value(self, a: int, b: int) -> float:
        dot = 0
        for k in range(self.codes.shape[1]):
            dot += np.int64(self.codes[a, k]) * np.int64(self.codes[b, k])  # type: ignore[assignment]
        return coarse_key(float(dot), key_terms(self, a), key_terms(self, b))


@formula
def key_terms(coarse: Coarse, slot: int) -> tuple[float, float, float]:
    return coarse.scale[slot], coarse.term[slot], coarse.divisor[slot]


@formula
def coarse_key(dot: Real, a: tuple[Real, Real, Real], b: tuple[Real, Real, Real]) -> Real:
    """A lower bound on the zoomed square, from each side's (scale, term, divisor)."""
    return fma(mul(dot, a[0]), -b[0], a[1] + b[1]) / (a[2] + b[2])


@formula
def encode(coarse: Coarse, index: int, clusters: Record, slot: int) -> None:
    """Code a cluster's centre as entry `index` of the copy."""
    origin, zoom, codes = coarse.origin, coarse.zoom, coarse.codes[index]
    square, peak = 0.0, 0  # as bits, whose greatest LLVM finds in SIMD
    for k in range(len(origin)):
        x = mul(position(clusters, slot, k, origin[k]), zoom)
        square, peak = loose_add(square, mul(x, x)), max(to_bits(magnitude(x)), peak)
    step = larger(sqrt(square) / _CODE_LENGTH, from_bits(peak) / coarse.largest_code)
    step = larger(step, _SMALLEST_SCALE)
    coarse.scale[index] = mul(step, _KEY_SCALE)
    step = np.float64(coarse.scale[index]) / _KEY_SCALE
    per_step = 1.0 / step
    square = error = 0.0
    for k in range(len(origin)):
        x = mul(position(clusters, slot, k, origin[k]), zoom)
        code = fma(x, per_step, _ROUNDER) - _ROUNDER
        codes[k] = np.int32(code)
        kept = mul(code, step)
        square = loose_add(square, mul(kept, kept))
        error = loose_add(error, mul(x - kept, x - kept))
    spread, divisor = square_terms(clusters, slot)
    term = fma(square, 1.0 - _GIVEN_UP - coarse.rounding, fma(error, -2 / _GIVEN_UP, -_UNDERFLOW))
    coarse.term[index] = fma(mul(mul(spread, zoom), zoom), 1.0 - coarse.rounding, term)
    coarse.divisor[index] = divisor


@formula
def encode_slot(i: int, slots: Array, coarse: Coarse, clusters: Record) -> None:
    encode(coarse, slots[i], clusters, slots[i])


class Screened(NamedTuple):
    """An exact source, with a coarse copy by which a sweep may skip pairs that are far apart."""

    exact: Record
    coarse: Coarse
    pair: Record  # its `rough_of` turns a value into a square
