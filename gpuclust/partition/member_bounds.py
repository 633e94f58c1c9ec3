"""Bounds on one new row's distances to the members of clusters, from a quantised copy of them.

The error of a code grows with its row's length. So each large cluster is coded about its own
middle, and the bounds are as tight in a group that lies far from the others as anywhere else.
"""

from typing import NamedTuple

import numpy as np

from gpuclust.clusters.bounds import most_square
from gpuclust.clusters.quantised import square_under
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.code_panels import CodePanels, key_excesses, one_dot, panel_squares
from gpuclust.inputs.labels import NO_CLUSTER
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.products import PANEL_ROWS
from gpuclust.jit.simd import as_float64, load, store
from gpuclust.pairs.formulas import finish
from gpuclust.pairs.points import Points
from gpuclust.partition.coded_rows import against, coded_panels
from gpuclust.runtime.limits import require_memory
from gpuclust.search.filter import has_squares

# A middle costs a code of the new row, and fills up a panel. Smaller clusters than this share one.
_FEWEST_ROWS = 128
_SAMPLED_ROWS = 31  # their medians are a middle, which no outlier moves


class CodedMembers(NamedTuple):
    panels: CodePanels
    middles: Array
    middle_of: Array  # each panel's
    excess: Array  # the `key_excess` of each place in the panels
    firsts: Array  # where each run of places starts: a cluster's members, or a panel's filling
    run_of: Array  # each cluster's


def coded_members(points: Record, cluster: Array, dtype: type) -> CodedMembers | None:
    """None if the rows have no quantised copy."""
    if not (isinstance(points, Points) and has_squares(points)):
        return None
    require_memory(points.rows.nbytes, "The rows about their clusters' middles")
    members = np.flatnonzero(cluster != NO_CLUSTER)
    is_large = np.bincount(cluster[members])[cluster[members]] >= _FEWEST_ROWS
    large_cluster = np.where(is_large, cluster[members], -1)
    _, group, sizes = np.unique(large_cluster, return_inverse=True, return_counts=True)
    members = members[np.lexsort((cluster[members], group))]
    rows, middles, slots = points.rows[members], np.empty((len(sizes), points.shape[1])), []
    for g, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True)):
        own = rows[end - size : end]
        sample = np.sort(own[:: 1 + size // _SAMPLED_ROWS], axis=0)
        middles[g] = sample[len(sample) // 2]
        own -= middles[g]
        slots.append(np.pad(np.arange(end - size, end), (0, -size % PANEL_ROWS), "edge"))
    slot = np.concatenate(slots)
    if (panels := coded_panels(Points(rows, points.pair), slot, dtype)) is None:
        return None
    middle_of = np.arange(len(sizes)).repeat(-(-sizes // PANEL_ROWS))
    placed = np.where(np.diff(slot, prepend=-1) > 0, cluster[members[slot]], NO_CLUSTER)
    firsts = np.flatnonzero(np.diff(placed, prepend=NO_CLUSTER))
    run_of = np.argsort(placed[firsts])[np.count_nonzero(placed[firsts] == NO_CLUSTER) :]
    excess = key_excesses(panels.quantised, slot)
    return CodedMembers(panels, middles, middle_of, excess, firsts, run_of)


@formula
def _bound_panel(
    panel: int, coded: CodedMembers, new_excess: Array, pair: Record, bounds: Array
) -> None:
    panels, middle, first = coded.panels, coded.middle_of[panel], panel * PANEL_ROWS
    keys = as_float64(panel_squares(panels, panel, one_dot(panels, panel, middle), middle))
    excess = load(coded.excess, first, PANEL_ROWS) + new_excess[middle]
    most = most_square(panels.quantised, keys, excess)
    store(bounds, first, finish(pair, (square_under(panels.quantised, keys),)))
    store(bounds, bounds.shape[1] + first, finish(pair, (square_under(panels.quantised, most),)))


def bounds_from(coded: CodedMembers, new: Points, fold: np.ufunc) -> Array:
    """Two rows: the least and the most that a fold of each cluster's distances to `new` can be."""
    panels = against(coded.panels, Points(new.rows - coded.middles, new.pair))
    excess = key_excesses(panels.quantised, np.arange(len(coded.middles)))
    bounds, coded = np.empty((2, len(coded.excess))), coded._replace(panels=panels)
    CPU.each(_bound_panel, len(coded.middle_of), coded, excess, new.pair, bounds)
    with np.errstate(over="ignore"):
        return fold.reduceat(bounds, coded.firsts, axis=1)[:, coded.run_of]
