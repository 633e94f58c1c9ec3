"""One `linkage` call as its drivers see it: the method, the rows' names and sizes, the device."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuclust.agglomerate.merges import NO_MERGES, MergeList, by_least_names
from gpuclust.agglomerate.methods import Method
from gpuclust.agglomerate.scale import Scale
from gpuclust.agglomerate.thresholds import Thresholds
from gpuclust.backend.protocol import Backend
from gpuclust.batch.batch import PLAIN, Batch
from gpuclust.clusters.updates import SINGLE
from gpuclust.jit.decorators import Array
from gpuclust.runtime.progress import Progress


class Job(NamedTuple):
    method: Method
    thresholds: Thresholds
    name: Array  # a number for each row, on the back end's device. The lower number wins a tie
    size: Array  # how many rows each stands for, as floats on that device
    backend: Backend
    progress: Progress
    batch: Batch = PLAIN  # the MPI ranks and the checkpoint
    stop: float = math.inf  # merges above this are not wanted, though some may be made
    last_first: bool = False  # whether names run from the last row to the first
    inherited: MergeList = NO_MERGES  # saved under another schedule, and to be repeated first

    def of_rows(self, rows: Array) -> "Job":
        return self._replace(name=self.name.take(rows), size=self.size.take(rows))

    def flipped(self, names: Array) -> Array:
        """Names as row numbers, or the reverse. They differ only under `last_first`."""
        return len(self.name) - 1 - names if self.last_first else names

    def resumed(self, scale: Scale, first_equal: Array, decode_format_1: Callable) -> "Job":
        """The job with `stop` turned from a height into a value, and any checkpoint's merges.

        It is needed with or without a checkpoint, which holds merges as rows and heights.
        `first_equal` has, for each name, the one that stands for it among equal rows.
        """
        journal, n = self.batch.journal, len(self.name)
        job = self._replace(stop=scale.values_of(self.stop))
        if not journal.is_saved:
            return job
        # The journal keeps `as_saved`. A reference back would hold every array after the call.
        flipped = self._replace(batch=PLAIN).flipped

        def as_saved(*columns: Array) -> tuple[Array, ...]:
            *names, heights = scale.in_heights(MergeList(*columns))
            return *(flipped(ends).astype(np.int32) for ends in names), heights

        *rows, heights = journal.begin_merging(as_saved, decode_format_1)
        if not len(heights):
            return job
        journal.require(all(ends.min() >= 0 and ends.max() < n for ends in rows))
        first, second = (self.backend.get(first_equal)[flipped(ends)] for ends in rows)
        merges = MergeList(first, second, scale.values_of(heights))
        joined = by_least_names(merges, n)
        is_new = joined.first != joined.second  # equal rows are one cluster already
        # Single linkage orders tied edges by their own ends.
        inherited = merges if self.method.code == SINGLE else joined
        return job._replace(inherited=MergeList(*(column[is_new] for column in inherited)))
