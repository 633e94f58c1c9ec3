"""Distances between any two lists of rows, computed from X or read from stored distances."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.metrics.dissimilarities import Distances, Given
from gpuclust.pairs.points import Points, value
from gpuclust.pairs.sparse import SparsePoints
from gpuclust.runtime.progress import Progress
from gpuclust.tiles import row_sets
from gpuclust.tiles.defined import streamed


@formula
def _read_entry(i: int, j: int, source: Record, rows: Array, columns: Array, out: Array) -> None:
    out[i, j] = 0.0 if rows[i] == columns[j] else value(source, rows[i], columns[j])


def strips_of(array: Array) -> tuple[int, int]:
    """The number and width of the strips into which threads cut an array's last axis.

    A CPU thread takes it whole, in SIMD, and a GPU thread takes one entry. The bits are the same.
    """
    return (1, array.shape[-1]) if isinstance(array, np.ndarray) else (array.shape[-1], 1)


class Tiles:
    """Lists of rows are on the host. A tile is on the device, and the next one overwrites it."""

    def __init__(self, source: Record, backend: Backend) -> None:
        self.backend, self.source = backend, backend.put(source)
        self._is_held = not hasattr(source, "pair")
        self.n = source.n if self._is_held else source.shape[0]
        self._is_plain = isinstance(source, Points) and source.rows.dtype == np.float64
        self.all_rows = np.arange(self.n)
        self._buffer = backend.xp.empty(0)

    def between(self, rows: Array, columns: Array) -> Array:
        """The tile of `rows` x `columns`. `rows` are distinct and ascend. `columns` may repeat."""
        backend, source, size = self.backend, self.source, len(rows) * len(columns)
        if isinstance(source, SparsePoints) and len(once := np.unique(columns)) < len(columns):
            # A sparse tile has one place for each stored row.
            return self.between(rows, once).take(backend.put(once.searchsorted(columns)), axis=1)
        if size > len(self._buffer):
            self._buffer = backend.xp.empty(size)
        out = self._buffer[:size].reshape(len(rows), len(columns))
        if self._is_held:
            backend.each_pair(_read_entry, *out.shape, source, *backend.put((rows, columns)), out)
            return out
        first, end = int(rows[0]), int(rows[-1]) + 1
        left = source.take(slice(first, end) if end - first == len(rows) else backend.put(rows))
        right = source.take(backend.put(columns))
        row_sets.distances(backend, left, right, out.reshape(-1), Progress(False))
        if not self._is_plain:  # under russellrao a row is not at 0 from itself
            own = np.flatnonzero(rows[rows.searchsorted(columns) % len(rows)] == columns)
            out[backend.put(rows.searchsorted(columns[own])), backend.put(own)] = 0.0
        return out

    def bands(self, rows: Array, columns: Array, multiple: int = 1) -> Iterator[tuple[int, Array]]:
        """Yield (first row, tile) for `between` in bands, whose height is a given multiple."""
        height = -(-self.backend.band_rows(len(columns)) // multiple) * multiple
        for top in range(0, len(rows), height):
            yield top, self.between(rows[top : top + height], columns)

    def to_row(self, row: int) -> Array:
        """Every row's distance to this one, on the host."""
        backend, out = self.backend, self.backend.xp.empty((1, self.n))
        sides = backend.put(np.array([row])), backend.xp.arange(self.n)
        backend.each_pair(_read_entry, *out.shape, self.source, *sides, out)
        return backend.get(out)[0]


@contextmanager
def open_tiles(
    given: Given, job: str, pairs: float, device: Any, progress: Progress
) -> Iterator[Tiles]:
    """For a job that reads about this many distances."""
    with streamed(given, job, pairs, device, progress) as (backend, data):
        yield Tiles(data.condensed if isinstance(data, Distances) else data, backend)
