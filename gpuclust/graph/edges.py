"""The edges of a graph, from a sparse matrix of distances or from a connectivity matrix."""

import math
from typing import Any

import numpy as np

from gpuclust.clusters.interface import MOST_ROWS, NOBODY
from gpuclust.inputs.square import rounding_allowance
from gpuclust.inputs.table import Table, is_sparse, read_array
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.jit.hints import natural, prefetch
from gpuclust.runtime.limits import require_memory
from gpuclust.runtime.slices import interruptibly

# One end owns an edge: only that end offers it for merging. A dead edge's owner is NOBODY.
EDGE = np.dtype([("owner", np.int32), ("other", np.int32), ("value", np.float64)])
# Peak memory, besides the input. Over half of an edge's share is used only if a hub holds it.
_BYTES_AN_ENTRY, _BYTES_A_ROW = 60, 280
AHEAD = 32  # edges, for prefetching


def graph_memory(n: int, entries: int) -> float:
    return _BYTES_A_ROW * n + _BYTES_AN_ENTRY * entries


def admit_graph(n: int, entries: int) -> None:
    if max(n, entries) > MOST_ROWS:
        raise ValueError(
            f"a graph may have at most {MOST_ROWS:,} rows and as many stored entries, and this one "
            f"has {n:,} and {entries:,}"
        )
    job = f"Linkage on a graph of {n:,} rows and {entries:,} stored entries"
    require_memory(graph_memory(n, entries), job, "Keep fewer neighbours of each row.")


@formula
def _lower_end(rows: Array, columns: Array, k: int) -> int:
    """Past the last entry it is that entry's, so that a prefetch may look ahead."""
    k = natural(min(k, len(rows) - 1))
    return natural(min(rows[k], columns[k]))


@formula
def _sort_by_lower_end(rows: Array, columns: Array, values: Array, at: Array, edges: Array) -> None:
    for k in range(len(rows)):
        prefetch(at, _lower_end(rows, columns, k + 2 * AHEAD))
        at[_lower_end(rows, columns, k) + 1] += 1
    for row in range(1, len(at)):
        at[row] += at[row - 1]
    for k in range(len(rows)):
        prefetch(at, _lower_end(rows, columns, k + 2 * AHEAD))
        prefetch(edges, natural(at[_lower_end(rows, columns, k + AHEAD)]))
        lower = _lower_end(rows, columns, k)
        edge = edges[natural(at[lower])]
        edge.owner, edge.other, edge.value = lower, max(rows[k], columns[k]), values[k]
        at[lower] += 1


@formula
def _drop_repeats(edges: Array, latest: Array, tolerance: float) -> tuple[int, int]:
    """Gives the count that is left and NOBODY, or else the places of two edges that disagree."""
    count = first_of_row = 0
    row = NOBODY
    for k in range(len(edges)):
        lower, higher, value = edges[k].owner, edges[k].other, edges[k].value
        prefetch(latest, natural(edges[min(k + AHEAD, len(edges) - 1)].other))
        if lower != row:
            row, first_of_row = lower, count
        value = value if value > 0 else 0.0
        if latest[higher] >= first_of_row:
            earlier = edges[latest[higher]]
            if abs(earlier.value - value) > tolerance:
                return latest[higher], k
            earlier.value = min(earlier.value, value)
        elif lower != higher:
            edge = edges[count]
            edge.owner, edge.other, edge.value = lower, higher, value
            latest[higher] = count
            count += 1
    return count, NOBODY


def _distinct(table: Table, rows: Array, columns: Array, values: Array, tolerance: float) -> Array:
    """Each pair once, with its lower row as the owner, and in order of that row."""
    n, edges = table.shape[0], np.empty(len(rows), EDGE)
    ends = (np.require(end, np.int32, ["C", "W"]) for end in (rows, columns))
    values = np.require(values, np.float64, ["C", "W"])
    at = np.zeros(n + 1, np.int32)
    interruptibly(len(rows), call, _sort_by_lower_end, *ends, values, at, edges)
    latest = np.full(n, NOBODY, np.int32)
    count, clash = interruptibly(len(rows), call, _drop_repeats, edges, latest, float(tolerance))
    if clash != NOBODY:
        first, second, value = edges[clash].item()
        raise ValueError(
            f"the distance between {table.row(first)} and {table.row(second)} is given twice, as "
            f"{edges[count]['value']} and as {value}. Keep one value for each pair, such as the "
            "least"
        )
    return edges[:count]


def read_sparse_distances(table: Table, absent: float) -> Array:
    """The edges of a square sparse matrix. Entries that repeat are compared, not added up."""
    if table.values.format in ("bsr", "dia") and table.values.count_nonzero() < table.values.nnz:
        raise ValueError(
            f"{table.name} has zeros in the {table.values.format} format, where a distance of 0 "
            "looks like padding. Build it in the csr or the coo format"
        )
    stored = interruptibly(table.values.nnz, table.values.tocoo, False)
    rows, columns, values = stored.row, stored.col, stored.data
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{table.name} must hold real numbers, not {values.dtype}")
    if not (is_pair := rows != columns).all():
        rows, columns, values = rows[is_pair], columns[is_pair], values[is_pair]
    least, largest = float(values.min(initial=0)), float(values.max(initial=0))
    tolerance = rounding_allowance(largest, values.dtype)
    is_finite = math.isfinite(least) and math.isfinite(largest)
    if not is_finite or least < -tolerance or largest > absent + tolerance:
        if not is_finite:
            k, rule = np.isfinite(values).argmin(), "must be finite"
        elif least < -tolerance:
            k, rule = values.argmin(), "must not be negative"
        else:
            k, rule = values.argmax(), f"must not exceed absent={absent}"
        raise ValueError(
            f"stored distances {rule}, but the one between {table.row(int(rows[k]))} and "
            f"{table.row(int(columns[k]))} is {'NaN' if np.isnan(values[k]) else values[k]}"
        )
    values = np.minimum(values, absent, dtype=np.float64) if largest > absent else values
    return _distinct(table, rows, columns, values, tolerance)


def first_missing_pair(edges: Array, n: int) -> tuple[int, int]:
    """Of edges as they were read, which must lack some pair."""
    later = np.bincount(edges["owner"], minlength=n)
    row = int(np.argmax(later < n - 1 - np.arange(n)))
    present = edges["other"][edges["owner"] == row]
    return row, int(np.setdiff1d(np.arange(row + 1, n), present)[0])


def read_connectivity(connectivity: Any, n: int) -> Array:
    """An edge, with no value yet, for each entry that is not 0, on either side of the diagonal."""
    shape = getattr(connectivity, "shape", None) if is_sparse(connectivity) else None
    if shape == (n, n):
        admit_graph(n, connectivity.nnz)
    table = read_array(connectivity, "connectivity")
    if table.shape != (n, n):
        raise ValueError(
            f"connectivity must be {n:,} x {n:,}, with a row and a column for each row that is "
            f"clustered, but its shape is {table.shape}"
        )
    if not table.is_finite() and (found := table.first_where(np.isnan)) is not None:
        row, column = found[:2]
        raise ValueError(f"connectivity is NaN at {table.row(row)}, {table.column(column)}")
    matrix = table.values if shape else table.dense()
    if not shape:
        admit_graph(n, int(np.count_nonzero(matrix)))
    rows, columns = interruptibly(matrix.size, matrix.nonzero)
    return _distinct(table, rows, columns, np.zeros(len(rows)), 0.0)
