"""The quantised copy of the rows, for k-means' screen and the medoids' shortlist, on the CPU."""

import math

import numpy as np

from gpuclust.clusters.quantised import Quantised, encode_slot
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.pairs.points import Points
from gpuclust.runtime.limits import require_memory
from gpuclust.search.filter import blank_quantised

# Rows that need a larger scale are so close that their exact squares could tie by underflow.
_MOST_ZOOM = 2.0**400
# How far a key may be under its square. In many columns rival centres differ by under 1%, which the
# usual share would blur.
_LOOSENESS = 2.0**-10


def code_rows(quantised: Quantised, points: Points) -> None:
    CPU.each(encode_slot, len(points.rows), np.arange(len(points.rows)), quantised, points)


def coded_rows(points: Points) -> Quantised | None:
    """None if the rows are on a GPU or too close together."""
    if not isinstance(points.rows, np.ndarray):
        return None
    require_memory(4 * math.prod(points.shape), "The rows' 16-bit copy and its panels")
    quantised = blank_quantised(CPU, points, len(points.rows))._replace(looseness=_LOOSENESS)
    if quantised.zoom > _MOST_ZOOM:
        return None
    code_rows(quantised, points)
    return quantised
