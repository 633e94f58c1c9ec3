"""About how long a route takes on this CPU, from counts of its work. For `--dry-run`.

The constants are fitted to bench/ on cores of 3.3 GHz. Hard inputs can take five times as long.
"""

import math

import numpy as np

from gpuclust.agglomerate.route import Clusters, Route
from gpuclust.clusters.updates import COMPLETE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Record
from gpuclust.metrics.dissimilarities import Given, Rows
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairs.formulas import rough_of
from gpuclust.pairs.points import Points
from gpuclust.search.screen_choice import SWEEP, sample_of, try_screens
from gpuclust.tiles.defined import defined_points
from gpuclust.tiles.fill import work_of_a_pair

_CYCLES_A_SECOND = 3e9
# Cycles for each entry of a matrix, through all its merges.
_MATRIX_ENTRY = 30
# Cycles for each pair of a sweep, besides its products.
_PAIR = 0.5
# Cycles for each row in a k-d tree of 3 columns, which grow 1.5 times with each more.
_TREE_ROW = {Clusters.COMPONENTS: 5e3, Clusters.CENTRES: 8e3, Clusters.MEMBERS: 2e4}
# Cycles for each number of the rows: to prepare and code it, and to merge its cluster.
_PREPARING, _MERGING = 35, 100
# Rounds cost this many times as much on noise, where lists run out sooner.
_NOISE_ROUNDS = 3
# With this share of the rows within a height, a cut there saves nothing.
_CROWDED = 0.01
_TRIED = 16


def _sample(given: Given) -> Record:
    """Enough prepared rows for a trial of the filter."""
    values = given.table.values
    rows = values[np.sort(sample_of(given.n))]
    return defined_points(Rows(Table(rows).on_host(), given.metric))


def _filtered_cycles(route: Route, points: Points, height: float, in_tiles: float) -> float:
    """For each pair of rows."""
    d, pair, method = points.shape[1], points.pair, route.method
    centred = points.rows - np.median(points.rows, axis=0)
    unit = max(float(np.median(np.abs(centred).max(axis=1))), math.ulp(1))
    rows = (centred / unit).clip(-1e9, 1e9).astype(np.float32)
    length = math.sqrt(max(rough_of(pair, height), 0) / getattr(pair, "factor", 1)) / pair.unit
    limit = min(length / unit, 1e15) ** 2
    choice = try_screens(rows, route.n, route.n, limit, SWEEP, CPU.screening())
    sweep, is_noise = _PAIR + choice.cycles, choice.components is None
    coded = d / CPU.screening()[np.int16]
    later = _MERGING * d * route.n / pair_count(route.n)
    if route.clusters is Clusters.COMPONENTS:
        later = 0.2 * sweep
    elif not method.is_reducible:  # each merge scans the screen from memory
        later += sweep * (2 if is_noise else 7)
    elif route.clusters is Clusters.CENTRES:
        later += sweep * (1.0 if method.code == WARD else 0.6)
    else:
        later += 4.5 * coded if method.code == COMPLETE else 2 * coded + 1.1 * in_tiles
    if is_noise and method.is_reducible and route.clusters is not Clusters.COMPONENTS:
        later *= _NOISE_ROUNDS
    squares = np.square(rows[:_TRIED, None] - rows[_TRIED : _TRIED + _TRIED**2]).sum(axis=2)
    return sweep + later * min(np.mean(squares <= limit) / _CROWDED, 1)


def cpu_seconds(route: Route, given: Given, height: float, threads: int) -> float | None:
    """Apart from compiling. None where the work is unknown, as for sparse rows or a callable."""
    n, d, pairs = route.n, given.table.shape[-1], pair_count(route.n)
    in_matrix = pair_count(route.matrix_clusters) * _MATRIX_ENTRY
    if given.form != "rows":
        return (in_matrix or pairs * _MATRIX_ENTRY / 4) / threads / _CYCLES_A_SECOND
    if given.metric.function is not None or not given.table.is_dense:
        return None
    try:
        points = _sample(given)
    except ValueError:  # the job's own error will name the row, by its number in the whole table
        return None
    in_tiles = work_of_a_pair(points) * 4 / CPU.screening()[np.int16]
    if route.matrix_clusters == n or n <= 2 * _TRIED:
        cycles = pairs * in_tiles
    elif route.in_tree:
        alone = 1 if route.method.is_reducible else 2 * threads
        cycles = n * _TREE_ROW[route.clusters] * 1.5 ** (d - 3) * alone
        cycles += pairs * in_tiles * 2 * (route.matrix_clusters > 1)
    elif route.is_filtered:
        cycles = pairs * _filtered_cycles(route, points, height, in_tiles)
    else:
        cycles = pairs * in_tiles * (3 if route.clusters is Clusters.COMPONENTS else 8)
    return (cycles + in_matrix + n * d * _PREPARING) / threads / _CYCLES_A_SECOND
