"""Prepared rows and distances for calls such as `linkage`, which refuse a NaN or infinite one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.device.choice import choose_backend
from gpuclust.inputs.packed import PackedBits
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array, Record
from gpuclust.metrics.abundances import opposite_rows
from gpuclust.metrics.compact import prepare_compactly, stays_sparse
from gpuclust.metrics.dissimilarities import Distances, Given, Rows, checked_distances
from gpuclust.metrics.gower import Gower
from gpuclust.metrics.missing import AngleOnShared, NormOnShared
from gpuclust.metrics.prepared import Prepared
from gpuclust.pairs.condensed import pair_count
from gpuclust.pairs.formulas import Minkowski
from gpuclust.pairs.points import Points
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.tiles.fill import fill_from_function, fill_from_points

# Minkowski's root of d terms can reach d^(1 / exponent). Sums of distances need room above it.
_LARGEST_ROOT_EXPONENT = 900


def _suspects(points: Points) -> Array:
    """Rows that include one end of every pair with too little in common. Most tables have few.

    A row's distance is undefined only if the other row misses at least as many columns as this one
    has to `spare`. So for any threshold, one row spares no more than it, or the other misses more.
    """
    rows, pair = points
    columns = pair.floors < 0 if isinstance(pair, Gower) else np.ones(rows.shape[1], bool)
    missing, spare = np.empty((2, len(rows)), np.int64)
    has_missing = np.zeros(d := np.count_nonzero(columns), bool)
    for part in row_slices(*rows.shape):
        is_missing = np.isnan(some := rows[part].compress(columns, axis=1))
        missing[part], has_missing = is_missing.sum(axis=1), has_missing | is_missing.any(axis=0)
        if not isinstance(pair, AngleOnShared):
            spare[part] = d - missing[part]
        elif pair.centring:
            spare[part] = (np.diff(np.sort(some, axis=1), axis=1) > 0).sum(axis=1)
        else:
            spare[part] = (np.abs(some) > 0).sum(axis=1)
    if not isinstance(pair, AngleOnShared) and not has_missing.all():
        return missing[:0]
    threshold = min(missing.max(), d // 2)
    return np.flatnonzero((spare <= threshold) | (missing > threshold))


def _reason(points: Points, i: int, j: int) -> str:
    if np.isnan(points.rows[i] + points.rows[j]).all():
        return "have no column in common"
    if isinstance(points.pair, Gower):
        return "have only asymmetric columns in common, and are both 0 in those"
    fault = "constant" if points.pair.centring else "all zeros"
    return f"have too little in common: one is {fault} on the columns that both have"


def _comparable(rows: Rows, points: Points, backend: Backend) -> Points:
    """Refuse the points if any pair is undefined. Otherwise a row is put at 0 from itself."""
    suspects, n = _suspects(points), rows.n
    height = backend.band_rows(n)
    for first in range(0, len(suspects), height):
        some = suspects[first : first + height]
        band = np.empty((len(some), n))
        backend.distances(points.take(some), points, band.reshape(-1), Progress(False))
        band[np.arange(len(some)), some] = 0
        if np.isnan(band.max()):
            place, other = divmod(int(np.isnan(band).argmax()), n)
            i, j = sorted((int(some[place]), other))
            raise ValueError(
                f"{rows.table.row(i)} and {rows.table.row(j)} of {rows.table.name} "
                f"{_reason(points, i, j)}, so their {rows.metric.name} distance is undefined: "
                "drop one of them"
            )
    return points._replace(pair=points.pair._replace(undefined=0.0))


def require_defined(prepared: Prepared, rows: Rows) -> None:
    table, metric = rows
    if len(prepared.undefined):
        more = len(prepared.undefined) - 1
        raise ValueError(
            f"{table.row(int(prepared.undefined[0]))} of {table.name} "
            f"{prepared.why_undefined}, so its {metric.name} distance to other rows "
            f"is undefined: drop it{f' and the {more:,} more like it' if more else ''}, "
            "or choose another metric"
        )
    if prepared.has_infinity:
        raise ValueError(f"{table.name} overflows when it is scaled for {metric.name}")


def defined_points(rows: Rows, backend: Backend | None = None) -> Record:
    """The rows, prepared for a built-in metric. With a back end they may stay narrow or sparse."""
    table, metric = rows
    if backend is None:
        prepared = metric.prepare([table])
    else:
        (prepared,) = prepare_compactly(backend, [table], metric)
    require_defined(prepared, rows)
    pair, d = prepared.points.pair, table.shape[1]
    norm = getattr(pair, "norm", pair)
    if isinstance(norm, Minkowski) and math.log2(d) > _LARGEST_ROOT_EXPONENT * norm.exponent:
        raise ValueError(f"minkowski's exponent {norm.exponent} overflows float64 on {d} columns")
    if metric.name == "braycurtis" and (opposite := opposite_rows(prepared.points.rows)):
        raise ValueError(
            f"{' and '.join(map(table.row, opposite))} of {table.name} add up to zero, so their "
            "braycurtis distance is infinite: that metric is meant for values that are not negative"
        )
    if isinstance(pair, Gower | NormOnShared | AngleOnShared):
        return _comparable(rows, prepared.points, backend or CPU)
    return prepared.points


def defined_distances(
    rows: Rows, backend: Backend, progress: Progress, batch: Batch = PLAIN
) -> Distances:
    """All the rows' distances, on the host of every rank."""
    y = np.empty(pair_count(rows.n))
    with progress.part("distances", len(y), "pairs") as part:
        if rows.metric.function is not None:
            fill_from_function(batch, rows, y, part, to_all=True)
        else:
            fill_from_points(batch, backend, defined_points(rows, backend), y, part)
    return checked_distances(y, rows.n, rows.table, f"distances under {rows.metric.name}")


def points_or_distances(
    given: Given, job: str, backend: Backend, progress: Progress, compactly: bool = False
) -> Record | Distances:
    """Prepared rows under a built-in metric, and otherwise all the distances."""
    data = given.checked()
    if not isinstance(data, Rows):
        return data
    if data.metric.function is None:
        return defined_points(data, backend if compactly else None)
    require_matrix_memory(data.n, job, "A callable metric is called once for all pairs.")
    return defined_distances(data, backend, progress)


def _entries_a_row(given: Given) -> float:
    """How many numbers or words of a row one distance reads."""
    table = given.table
    if given.form != "rows":
        return 0
    if stays_sparse([table], given.metric):
        return table.values.nnz / given.n
    return table.shape[1] / (64 if isinstance(table.values, PackedBits) else 1)


def backend_for(given: Given, pairs: float, device: Any) -> tuple[Backend, Given]:
    """For a job that reads about this many distances: its back end, and input that it can reach."""
    backend = choose_backend(device, pairs * _entries_a_row(given), given.table.is_on_gpu)
    return backend, given._replace(table=given.table.on_host()) if backend is CPU else given


@contextmanager
def streamed(
    given: Given, job: str, pairs: float, device: Any, progress: Progress
) -> Iterator[tuple[Backend, Record | Distances]]:
    """A back end, with points or distances, for a job that need not hold all the distances.

    Points may stay narrow or sparse, and distances are read where they lie.
    """
    backend, given = backend_for(given, pairs, device)
    try:
        data = points_or_distances(given, job, backend, progress, compactly=True)
        yield home_of(data.condensed.y) if isinstance(data, Distances) else backend, data
    finally:
        backend.release()
