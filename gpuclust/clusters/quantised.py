"""A copy of the centres in small integers, whose dot products give rigorous bounds on values.

A centre x is kept as x' = step * codes, with a measured error e = |x - x'|. For any 0 < D < 1,

    |a - b|^2 >= (|a' - b'| - e_a - e_b)^2 >= (1 - D) |a' - b'|^2 - (2 / D) (e_a^2 + e_b^2),

which is a term for a, a term for b, and a multiple of the codes' dot product. With the clusters'
`square_terms` added, that bound is the pair's key. Centres are first "zoomed" to about 1.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.clusters.interface import centre_of, position, square_terms
from gpuclust.jit.arithmetic import (
    LARGEST,
    fma,
    from_bits,
    larger,
    loose_add,
    magnitude,
    mul,
    smaller,
    sqrt,
    to_bits,
)
from gpuclust.jit.decorators import Array, Real, Record, formula
from gpuclust.jit.hints import natural
from gpuclust.jit.products import code_dot

# A key takes 8 float32 roundings, each of at most twice the two rows' squared lengths.
FLOAT32_ROUNDING = 2.0**-20
# Codes are no longer than this, so their dot product fits int32.
CODE_LENGTH = 32000.0
# Zoomed coordinates are cut off at _WIDEST, which only shortens distances. So float32 never
# overflows, and _SMALLEST_STEP and _UNDERFLOW cover its underflow.
_WIDEST, _WIDEST_SQUARED = 2.0**30, 2.0**60
_SMALLEST_STEP = 2.0**-55
_UNDERFLOW = 2.0**-100
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number
LARGEST_KEY = float(np.finfo(np.float32).max)


class Quantised(NamedTuple):
    codes: Array  # slots x columns rounded up to whole int32 words; int16 or int8
    scale: Array  # these three are float32. A scale is the step times sqrt(2 (1 - D))
    term: Array
    divisor: Array  # h of `square_terms`
    origin: Array  # a centre is coded as (centre - origin) * zoom
    zoom: float
    largest_code: float
    rounding: float  # of a key, relative to the two rows' squared lengths
    looseness: float  # D above: about the share by which a key is low

    def value(self, a: int, b: int) -> float:
        dot = code_dot(self.codes[np.uint64(a)], self.codes[np.uint64(b)])
        return quantised_key(float(dot), key_terms(self, a), key_terms(self, b))


@formula
def key_terms(quantised: Quantised, slot: int) -> tuple[float, float, float]:
    at = np.uint64(slot)
    return quantised.scale[at], quantised.term[at], quantised.divisor[at]


@formula
def key_numerator(dot: Real, a: tuple[Real, Real, Real], b: tuple[Real, Real, Real]) -> Real:
    return fma(mul(dot, a[0]), -b[0], a[1] + b[1])


@formula
def quantised_key(dot: Real, a: tuple[Real, Real, Real], b: tuple[Real, Real, Real]) -> Real:
    """A lower bound on the zoomed square, from each side's (scale, term, divisor)."""
    return key_numerator(dot, a, b) / (a[2] + b[2])


@formula
def key_limit(quantised: Quantised, square: float) -> float:
    """A pair whose key is above this has a square above that one, by more than any slack."""
    zoomed = mul(mul(square, quantised.zoom), mul(quantised.zoom, 1.0 + FLOAT32_ROUNDING))
    return smaller(zoomed + _UNDERFLOW, LARGEST_KEY) if square < LARGEST else LARGEST_KEY


@formula
def square_under(quantised: Quantised, key: float) -> float:
    """The lower bound that a key gives, without the zoom."""
    return larger(key, 0.0) / quantised.zoom / quantised.zoom


@formula
def key_excess(quantised: Quantised, slot: int) -> float:
    """Two rows' zoomed square is at most (1 + 3 D) times their key, plus this for each.

    For D <= 1/4, it is at most (1 + D) |a' - b'|^2 + (2 + 2 / D) (e_a^2 + e_b^2). A code is off by
    half a step at most, and a squared step is under the squared scale. A row that may have been cut
    off has no such bound.
    """
    scale, columns = np.float64(quantised.scale[natural(slot)]), quantised.codes.shape[1]
    length = CODE_LENGTH + sqrt(float(columns))
    steps = fma(
        mul(length, length), mul(quantised.rounding, 4.0), 2 * columns / quantised.looseness
    )
    is_whole = mul(scale, CODE_LENGTH) < _WIDEST
    return fma(mul(scale, scale), steps, mul(_UNDERFLOW, 2.0)) if is_whole else math.inf


@formula
def _cut_off(x: float) -> float:
    return larger(smaller(x, _WIDEST), -_WIDEST)


@formula
def encode(quantised: Quantised, index: int, clusters: Record, slot: int) -> None:
    """Code a cluster's centre, or a row of points, as entry `index` of the copy."""
    origin, zoom, codes = quantised.origin, quantised.zoom, quantised.codes[index]
    centre = centre_of(clusters, slot)
    square, peak = 0.0, 0  # as bits, whose greatest LLVM finds in SIMD
    for k in range(len(origin)):
        x = _cut_off(mul(position(centre, slot, k, origin[k]), zoom))
        square, peak = loose_add(square, mul(x, x)), max(to_bits(magnitude(x)), peak)
    step = larger(sqrt(square) / CODE_LENGTH, from_bits(peak) / quantised.largest_code)
    to_scale = sqrt(fma(quantised.looseness, -2.0, 2.0))
    quantised.scale[index] = mul(larger(step, _SMALLEST_STEP), to_scale)
    step = np.float64(quantised.scale[index]) / to_scale
    per_step = 1.0 / step
    square = error = 0.0
    for k in range(len(origin)):
        x = _cut_off(mul(position(centre, slot, k, origin[k]), zoom))
        code = fma(x, per_step, _ROUNDER) - _ROUNDER
        codes[k] = np.int32(code)
        kept = mul(code, step)
        square = loose_add(square, mul(kept, kept))
        error = loose_add(error, mul(x - kept, x - kept))
    spread, divisor = square_terms(clusters, slot)
    spread = smaller(mul(mul(spread, zoom), zoom), _WIDEST_SQUARED)
    lost = fma(
        error, 2.0 / quantised.looseness, fma(magnitude(spread), quantised.rounding, _UNDERFLOW)
    )
    quantised.term[index] = fma(
        square, 1.0 - quantised.looseness - quantised.rounding, spread - lost
    )
    quantised.divisor[index] = divisor


@formula
def encode_slot(i: int, slots: Array, quantised: Quantised, clusters: Record) -> None:
    encode(quantised, slots[i], clusters, slots[i])


class Filtered(NamedTuple):
    """A source of keys, for a sweep that first rules pairs out by a cheaper bound."""

    screen: Quantised  # its keys are lower bounds too. It may be `keys` itself
    keys: Record  # a Quantised, or clusters whose rows are one
    limit: float  # no key above this is wanted


class Keyed(NamedTuple):
    """Exact values for a sweep, which may skip far pairs by their keys."""

    exact: Record
    quantised: Quantised
    pair: Record  # its `rough_of` turns a value into a square
