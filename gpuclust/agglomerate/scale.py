"""The values that drivers compare: scaled distances or squares, whose sums cannot overflow."""

import math
from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.merges import MergeList
from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.jit.arithmetic import mul
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.metrics.dissimilarities import Distances
from gpuclust.metrics.prepared import TOP_EXPONENT
from gpuclust.pairs.formulas import Squared


class Scale(NamedTuple):
    """A height is a value, or its root, times both units. As one factor, they could overflow."""

    on_squares: bool = False
    unit: float = 1.0
    second_unit: float = 1.0

    def in_heights(self, merges: MergeList) -> MergeList:
        with np.errstate(over="ignore"):
            heights = (np.sqrt(merges.value) if self.on_squares else merges.value) * self.unit
            heights *= self.second_unit
        if len(heights) and not math.isfinite(heights.max()):
            raise ValueError("the heights of this tree overflow float64: scale the data down")
        return merges._replace(value=heights)

    def values_of(self, heights: Array) -> Array:
        scaled = heights / self.unit / self.second_unit
        return scaled * scaled if self.on_squares else scaled


def working_pair(pair: Record, on_squares: bool) -> tuple[Record, Scale]:
    """The pair formula to merge by, which leaves out its `unit`, and the scale of its values."""
    if isinstance(pair, Squared):
        return Squared(1.0), Scale(False, pair.unit, pair.unit * pair.factor)
    if not hasattr(pair, "unit"):  # which a Euclidean one always has
        return pair, Scale()
    working = Squared(1.0) if on_squares else pair._replace(unit=1.0)
    return working, Scale(on_squares, pair.unit)


def working_scale(distances: Distances, on_squares: bool) -> Scale:
    """A power of two that leaves room above the distances for squares, and for sizes as factors."""
    top = TOP_EXPONENT if on_squares else 2 * TOP_EXPONENT
    return Scale(on_squares, 2.0 ** max(math.frexp(distances.largest)[1] - top, -1000))


@formula
def _copy_entry(_: int, k: int, y: Array, scale: float, on_squares: bool, values: Array) -> None:
    scaled = mul(np.float64(y[k]) + 0.0, scale)
    values[k] = mul(scaled, scaled) if on_squares else scaled


def working_copy(backend: Backend, distances: Distances, scale: Scale) -> Array:
    """The values of stored distances, as float64 in the memory that holds y.

    CuPy's own conversion would flush float32's subnormal numbers to 0.
    """
    y = distances.condensed.y
    holder = CPU if isinstance(y, np.ndarray) else backend
    values = holder.xp.empty(len(y)) if distances.own is None else distances.own
    if scale != Scale() or distances.own is None:
        holder.each_pair(_copy_entry, 1, len(y), y, 1 / scale.unit, scale.on_squares, values)
    return values
