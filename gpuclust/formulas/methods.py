"""The seven methods, as the Lance-Williams update of a dissimilarity after a merge.

Lance and Williams, "A general theory of classificatory sorting strategies" (1967).
"""

from gpuclust.formulas.arithmetic import fma, larger, mul, smaller
from gpuclust.formulas.jit import formula

SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, CENTROID, MEDIAN = range(7)


@formula
def share(method: int, size_a: float, size_b: float) -> float:
    """How much b counts for in the merged cluster."""
    if method == WEIGHTED or method == MEDIAN:  # noqa: SIM109
        return 0.5
    return size_b / (size_a + size_b)


@formula
def ward_factor(size_a: float, size_b: float) -> float:
    """Ward's value of two clusters over the squared distance of their centres."""
    return mul(size_a + size_a, size_b) / (size_a + size_b)


@formula
def updated(
    method: int, to_a: float, to_b: float, between: float, sizes: tuple[float, float, float]
) -> float:
    """From a third cluster to the union of a and b. Ward, centroid and median take squares.

    Each is the smaller value plus a correction. So equal values stay equal, and rounding cannot
    bring a reducible method's result below both.
    """
    size_a, size_b, size_other = sizes
    low, high = smaller(to_a, to_b), larger(to_a, to_b)
    if method == COMPLETE:
        return high
    size_low, size_high = (size_a, size_b) if to_a < to_b else (size_b, size_a)
    if method == WARD:
        rise = fma(size_high + size_other, high - low, mul(size_other, low - between))
        return low + rise / (size_a + size_b + size_other)
    weight = share(method, size_low, size_high)
    mean = fma(weight, high - low, low)
    return fma(mul(weight, weight - 1.0), between, mean) if method >= CENTROID else mean
