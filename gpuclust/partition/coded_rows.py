"""Quantised rows on the host, in panels, whose keys bound their distances from below."""

import numpy as np

from gpuclust.clusters.quantised import Quantised, encode_slot
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.code_panels import CodePanels, code_panels
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array, Record
from gpuclust.pairs.points import Points
from gpuclust.runtime.limits import require_memory
from gpuclust.search.filter import blank_quantised, has_squares
from gpuclust.search.screen import LOOSENESS, blank_copy

# Rows that need a larger scale are so close that their exact squares could tie by underflow.
_MOST_ZOOM = 2.0**400
# How far a key may be under its square. In many columns rival centres differ by under 1%, which the
# usual share for 16 bits would blur.
_LOOSENESS = LOOSENESS | {np.int16: 2.0**-10}


def _coded(model: Quantised, points: Points, dtype: type) -> Quantised:
    n, d = points.shape
    room = blank_copy(np, n, d, dtype)
    quantised = Quantised._make((*room, *model[len(room) :]))
    CPU.each(encode_slot, n, np.arange(n), quantised, points)
    return quantised


def coded_panels(points: Record, rows: Array, dtype: type = np.int16) -> CodePanels | None:
    """Panels of these rows. None if they are on a GPU, too close together or not Euclidean."""
    if not (isinstance(points, Points) and has_squares(points) and home_of(points.rows) is CPU):
        return None
    require_memory(4 * points.rows.size, "The rows' quantised copy and its panels")
    model = blank_quantised(CPU, points, 0)
    largest_code = min(model.largest_code, float(np.iinfo(dtype).max))
    model = model._replace(largest_code=largest_code, looseness=_LOOSENESS[dtype])
    return code_panels(_coded(model, points, dtype), rows) if model.zoom <= _MOST_ZOOM else None


def against(panels: CodePanels, others: Points) -> CodePanels:
    """The same panels, with other rows as the slots that they are multiplied with."""
    theirs = _coded(panels.quantised, others, panels.codes.dtype)
    return panels._replace(quantised=theirs, row_words=theirs.codes.view(np.int32))
