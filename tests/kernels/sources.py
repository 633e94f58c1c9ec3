"""The same rows as each kind of source that the tiles tell apart, and small ways to sweep them."""

from typing import NamedTuple

import numpy as np

from gpuclust.pairs.points import Floats, NarrowPoints, Points, value

# A few hundred rows then take several launches, bands of queries, strips and pieces.
SMALL_SWEEPS = {
    "kernels.code_products.TILES_A_BLOCK": 2,
    "kernels.code_products.WORK_A_LAUNCH": 2**23,
    "kernels.filtered_sweep.QUERIES_A_BAND": 512,
    "kernels.folded_keys.SMALL_GROUP": 20,
    "kernels.folded_keys.PIECE": 48,
    "kernels.sweep.SAMPLE_STEP": 4,
    "kernels.sweep.KEYED_BAND": 64,
}


class Opaque(NamedTuple):
    """It has values, and no coordinates."""

    points: Points

    @property
    def shape(self):
        return self.points.shape

    def value(self, a, b):
        return value(self.points, a, b)


def as_kind(kind, points):
    if kind == "narrow":
        n = len(points.rows)
        as_stored = np.tile([1.0, 0.0, 0.0, 1.0], (n, 1))
        return NarrowPoints(Floats(points.rows), np.arange(n), as_stored, points.pair)
    return Opaque(points) if kind == "opaque" else points
