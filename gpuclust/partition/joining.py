"""The height at which a linkage method would join a new row to each of some clusters.

Single, complete and average linkage take the least, greatest and mean distance to the members.
Centroid and Ward take the mean square, less the cluster's spread: the mean square from its members
to their centre. Where distances are Euclidean or squares, the centre can stand for the members.
"""

import copy
import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from gpuclust.agglomerate.methods import Method
from gpuclust.backend.protocol import Backend
from gpuclust.clusters.updates import AVERAGE, COMPLETE, SINGLE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.cpu_fallback.code_panels import four_from
from gpuclust.device.choice import choose_backend
from gpuclust.inputs.columns import require_same_columns
from gpuclust.inputs.labels import NO_CLUSTER, Partition
from gpuclust.inputs.table import Table, require_finite, require_rows
from gpuclust.jit.arithmetic import larger, mul, smaller
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.jit.products import HAS_BYTE_PRODUCTS
from gpuclust.metrics.compact import prepare_compactly
from gpuclust.metrics.dissimilarities import Given, Rows, read_compared
from gpuclust.metrics.distfun import call_distfun
from gpuclust.metrics.registry import Metric, read_metric
from gpuclust.pairs.formulas import Euclidean, Squared
from gpuclust.pairs.points import Points, four_values
from gpuclust.partition.member_bounds import CodedMembers, bounds_from, coded_members
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.slices import row_slices
from gpuclust.tiles.defined import defined_points, require_defined
from gpuclust.tiles.row_sets import tiles

# These prepare each row by itself, but for a scale. Other metrics read both tables together.
_ROW_BY_ROW = "norm", "cosine", "correlation"
_FOLDS: dict[int, np.ufunc] = {SINGLE: np.minimum, COMPLETE: np.maximum, AVERAGE: np.add}
# Measuring this share of the old rows costs as much as reading codes of 16 bits in place of 8.
_SHARE_MEASURED = 1 / 16


@formula
def _fold(j: int, tile: Array, cluster: Array, method: tuple[int, bool], totals: Array) -> None:
    """Column j of the tile holds a new row's distances to old rows, which come in their order."""
    code, sums_squares = method
    for i in range(len(tile)):
        if cluster[i] != NO_CLUSTER:
            found, total = tile[i, j], totals[j, cluster[i]]
            if code > COMPLETE or math.isnan(total + found):
                total += mul(found, found) if sums_squares else found
            else:
                total = smaller(total, found) if code == SINGLE else larger(total, found)
            totals[j, cluster[i]] = total


@formula
def _measure_four(four: int, old: Points, rows: Array, new: Points, out: Array) -> None:
    found = four_values(new, 0, old, four_from(rows, 4 * four, len(rows) - 1))
    for r in range(min(4, len(rows) - 4 * four)):
        out[4 * four + r, 0] = found[r]


def _centres(points: Points, partition: Partition) -> tuple[Points, Array]:
    """The clusters' centres, and their spreads in the prepared rows' unit."""
    _, members, start = partition
    centres, spreads = np.empty((len(start) - 1, points.shape[1])), np.empty(len(start) - 1)
    for c, own in enumerate(np.split(members, start[1:-1])):
        rows, first = points.rows[own], points.rows[own[0]]
        rows -= first  # so that equal rows are their own centre, to the bit
        shift = rows.mean(axis=0)
        centres[c] = first + shift
        rows -= shift
        spreads[c] = np.square(rows, out=rows).sum() / len(own)
    return Points(centres, points.pair), spreads


def _called(function: Any, tables: list[Table], part: slice) -> Iterator[tuple[Array, int, int]]:
    """As `tiles`, under a callable metric."""
    old, new = tables[0], Table(tables[1].dense_rows(part), "new")
    tile = np.empty((new.shape[0], old.shape[0]))
    call_distfun(function, new, old, tile.reshape(-1), Progress(False))
    yield np.ascontiguousarray(tile.T), 0, 0


class Joining:
    """It holds its own copy of the old rows, prepared if they can be, or only their centres.

    `source` is the caller's X, metric and `missing`, which `given` was read from.
    """

    def __init__(
        self,
        source: tuple[Any, Any, Any],
        given: Given,
        partition: Partition,
        method: Method,
        device: str | None,
    ) -> None:
        X, self._metric, self._missing = source
        table, sizes, code = given.table, np.diff(partition.start), method.code
        self._header = Table(np.empty((0, table.shape[1])), column_labels=table.column_labels)
        self._cluster, self._code, self._sums_squares = partition.cluster, code, method.on_squares
        # A cluster's value is its total over its count, plus its offset, times its factor.
        self._count = sizes if code > COMPLETE else np.ones(len(sizes))
        self._offset, self._factor = np.zeros(len(sizes)), np.ones(len(sizes))
        is_alone = given.metric.family in _ROW_BY_ROW and table.is_dense and self._missing is None
        old = defined_points(Rows(table.on_host(), given.metric)) if is_alone else copy.deepcopy(X)
        self._overrun = 0.0  # the rows measured for lone new rows, beyond that share
        self._old, kind = old, Euclidean if method.on_squares else Squared
        self._has_centres = is_alone and code > COMPLETE and isinstance(old.pair, kind)
        if self._has_centres:
            self._old, spreads = _centres(old, partition)
            self._cluster, self._count = np.arange(len(sizes)), np.ones(len(sizes))
            self._sums_squares = False
            if code == AVERAGE and isinstance(old.pair, Squared):
                self._offset = spreads * old.pair.unit * (old.pair.unit * old.pair.factor)
        elif code > AVERAGE:
            own = np.empty(given.n)
            for part, means in self._values(X, device, False):
                own[part] = means[np.arange(len(means)), partition.cluster[part]]
            sums = np.add.reduceat(own[partition.members], partition.start[:-1])
            self._offset = -sums / (2 * sizes)  # a spread is half the members' mean value
        if code == WARD:
            is_root = method.on_squares and not self._sums_squares
            self._factor = np.sqrt(2 * sizes / (sizes + 1)) if is_root else 2 * sizes / (sizes + 1)

    @cached_property
    def _coded(self) -> CodedMembers | None:
        """The old rows' quantised copy. It is made when one new row first comes alone."""
        return coded_members(self._old, self._cluster, np.int8 if HAS_BYTE_PRODUCTS else np.int16)

    def __getstate__(self) -> dict[str, Any]:
        """The copy is laid out for this processor, and so is not pickled."""
        state = {name: part for name, part in vars(self).items() if name != "_coded"}
        return state | {"_overrun": 0.0}

    def _read(self, new: Any) -> tuple[list[Table], Metric]:
        old = self._header if isinstance(self._old, Points) else self._old
        metric = read_metric("euclidean" if self._metric is None else self._metric)
        tables, metric = read_compared({"X": old, "new": new}, metric, self._missing, False)
        require_same_columns(tables[0], require_rows(tables[1]))
        require_finite(tables[1], metric.skips_missing)
        return tables, metric

    def _sides(self, backend: Backend, tables: list[Table], metric: Metric) -> tuple[Record, ...]:
        if not isinstance(old := self._old, Points):
            left, right = prepare_compactly(backend, tables, metric)
            require_defined(right, Rows(tables[1], metric))
            return left.points, right.points
        points = defined_points(Rows(tables[1], metric))
        with np.errstate(over="ignore", invalid="ignore"):  # its height will be refused
            return old, Points(points.rows * (points.pair.unit / old.pair.unit), old.pair)

    def _folded(self, backend: Backend, found: Any, cluster: Array, rows: int) -> Array:
        """The values of this many new rows to each cluster, from tiles of their distances."""
        start, how = math.inf if self._code == SINGLE else 0.0, (self._code, self._sums_squares)
        totals = backend.xp.full((rows, len(self._count)), start)
        for tile, top, first in found:
            backend.each(_fold, tile.shape[1], tile, cluster[top:], how, totals[first:])
        return (backend.get(totals) / self._count + self._offset) * self._factor

    def _values_of_one(self, new: Points, coded: CodedMembers, cutoff: float) -> Array:
        """Lower bounds, which read far less memory, made exact where they leave a doubt.

        The least is the nearest cluster's, and on the same side of `cutoff` as its exact value.
        """
        cluster, measured = self._cluster, 0
        values, most = bounds_from(coded, new, _FOLDS[self._code]) / self._count
        is_exact, limit, highest = np.zeros(len(values), bool), values.min(), most.min()
        is_sure = np.count_nonzero(values <= highest) == 1 and highest < math.inf
        if not is_sure or limit <= cutoff < highest:
            while len(in_doubt := np.flatnonzero((values <= limit) & ~is_exact)):
                rows = np.flatnonzero(np.isin(cluster, in_doubt))
                exact = np.empty((len(rows), 1))
                CPU.each(_measure_four, -(-len(rows) // 4), self._old, rows, new, exact)
                values[in_doubt] = self._folded(CPU, [(exact, 0, 0)], cluster[rows], 1)[0, in_doubt]
                is_exact[in_doubt] = True
                limit, measured = values[is_exact].min(), measured + len(rows)
        self._overrun += measured - _SHARE_MEASURED * len(cluster)
        if self._overrun > len(cluster) and coded.panels.codes.dtype == np.int8:
            self._coded = coded_members(self._old, cluster, np.int16)
        return values[None]

    def _values(
        self, new: Any, device: Any, progress: Any, cutoff: float = math.inf
    ) -> Iterator[tuple[slice, Array]]:
        """Some of the new rows at a time, with their value to each cluster."""
        tables, metric = self._read(new)
        (m, d), n = tables[1].shape, len(self._cluster)
        backend = CPU if metric.function else choose_backend(device, n * m * d)
        may_bound = m == 1 and backend is CPU and self._code <= AVERAGE and not self._has_centres
        with Progress(progress, "predict", m, "rows") as bar, ExitStack() as stack:
            stack.callback(backend.release)
            if not metric.function:
                old, points = backend.put(self._sides(backend, tables, metric))
            for part in row_slices(m, n if metric.function else len(self._count)):
                rows, cluster = part.stop - part.start, backend.put(self._cluster)
                if metric.function:
                    found = _called(metric.function, tables, part)
                    values = self._folded(CPU, found, cluster, rows)
                elif may_bound and self._coded is not None:
                    values = self._values_of_one(points, self._coded, cutoff)
                else:
                    found = tiles(backend, old, points.take(part))
                    values = self._folded(backend, found, cluster, rows)
                if not (is_finite := np.isfinite(values).all(axis=1)).all():
                    raise ValueError(
                        f"{tables[1].row(part.start + int(is_finite.argmin()))} of new has a "
                        f"{metric.name} distance to a row of X that is undefined or overflows"
                    )
                bar.advance(rows)
                yield part, values

    def nearest(self, new: Any, cutoff: float, device: Any, progress: Any) -> tuple[Array, Array]:
        """Each new row's first nearest cluster, and whether they would merge by that height."""
        found = self._values(new, device, progress, cutoff)
        parts = [(values.argmin(axis=1), values.min(axis=1)) for _, values in found]
        cluster, least = map(np.concatenate, zip(*parts, strict=True))
        return cluster, (np.sqrt(least.clip(0)) if self._sums_squares else least) <= cutoff
