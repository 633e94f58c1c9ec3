"""Powers, roots and logarithms from + - * / and fma, since devices' own versions differ."""

import math

from gpuclust.jit.arithmetic import fma, from_bits, larger, mul, smaller, to_bits, where
from gpuclust.jit.decorators import Real, formula


def scale_under(largest: float, exponent: int = 0) -> float:
    """The power of two that brings `largest` just under 2^exponent, as far as one float can.

    Scaling by it is exact, and keeps sums of squares clear of overflow and underflow.
    """
    return 2.0 ** max(min(exponent - math.frexp(largest)[1], 1000), -1000)


_BIAS = 1023
_FRACTION_BITS = 52
_TWO_52 = 2.0**_FRACTION_BITS
_TWO_52_BITS = (_BIAS + _FRACTION_BITS) << _FRACTION_BITS
_ROUNDER = 1.5 * _TWO_52  # adding it rounds to a whole number, left in the low bits
# Adding these bits carries into the exponent exactly when the fraction is at least sqrt(2).
_CARRY = int(to_bits(1.0) - to_bits(math.sqrt(0.5)))
_LN2 = 0.6931471805599453

# log2(f) = 2 atanh(s) / ln 2 with s = (f - 1) / (f + 1). For |s| < 0.172, 11 terms leave 1e-18.
_LOG_SERIES = tuple(2 / (_LN2 * k) for k in range(21, 0, -2))
# exp(r) for |r| < 0.347: 14 terms leave 5e-18.
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@formula
def count_as_float(count: Real) -> Real:
    """A whole number below 2^52 as a float. AVX2 cannot convert 64-bit lanes directly."""
    return from_bits(count | _TWO_52_BITS) - _TWO_52


@formula
def series(coefficients: tuple[float, ...], x: Real) -> Real:
    """A polynomial, highest power first."""
    total = fma(x, coefficients[0], coefficients[1])
    for k in range(2, len(coefficients)):
        total = fma(total, x, coefficients[k])
    return total


@formula
def _log2_parts(x: Real) -> tuple[Real, Real]:
    """log2 of a positive float, as a whole number and a rest within 1/2."""
    biased = (to_bits(x) + _CARRY) >> _FRACTION_BITS
    fraction = from_bits(to_bits(x) - ((biased - _BIAS) << _FRACTION_BITS))
    s = (fraction - 1.0) / (fraction + 1.0)
    return count_as_float(biased) - _BIAS, mul(s, series(_LOG_SERIES, mul(s, s)))


@formula
def logarithm(x: Real) -> Real:
    """ln x, for finite x. It is finite at 0, so that 0 ln 0 is 0, and at inf too."""
    whole, rest = _log2_parts(x)
    return mul(whole + rest, _LN2)


@formula
def _exp2(whole: Real, rest: Real) -> Real:
    """2^(whole + rest), for a whole number and |rest| <= 1/2 or so. 0 or inf out of range."""
    biased = smaller(larger(whole + _BIAS, 0.0), 2047.0)
    scale = from_bits((to_bits(biased + _TWO_52) & 2047) << _FRACTION_BITS)
    return mul(series(_EXP_SERIES, mul(rest, _LN2)), scale)


@formula
def _nearest_whole(x: Real) -> Real:
    return (x + _ROUNDER) - _ROUNDER


@formula
def power(x: Real, exponent: float) -> Real:
    """x^exponent for x >= 0, within about 1 + |log2 of the result| ulps."""
    whole, rest = _log2_parts(x)
    log2 = smaller(larger(mul(whole + rest, exponent), -2048.0), 2048.0)
    nearest = _nearest_whole(log2)
    return where(x > 0.0, _exp2(nearest, log2 - nearest), 0.0)


@formula
def whole_root(x: Real, degree: float) -> Real:
    """x^(1 / degree). Scaling x by 2^degree scales the result by exactly 2."""
    whole, rest = _log2_parts(x)
    quotient = _nearest_whole((whole + 0.25) / degree)  # the quarter keeps clear of halfway cases
    remainder = fma(quotient, -degree, whole)
    return where(x > 0.0, _exp2(quotient, (remainder + rest) / degree), 0.0)
