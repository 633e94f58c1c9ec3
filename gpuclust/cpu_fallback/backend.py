"""The CPU's answers to the `Backend` protocol."""

import math
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend, FilterPrecision, Screening, TaskSize
from gpuclust.cpu_fallback.coded_groups import coded_group_distances
from gpuclust.cpu_fallback.distances import distances, group_distances
from gpuclust.cpu_fallback.kd_order import kd_order
from gpuclust.cpu_fallback.sweep import select, sweep, sweep_across
from gpuclust.jit.products import HAS_BYTE_PRODUCTS, PANEL_ROWS
from gpuclust.jit.threads import each, each_pair
from gpuclust.runtime import limits
from gpuclust.runtime.limits import available_memory

# A band stays in L3 cache, unless that leaves too few rows to pay for packing its columns.
_BAND_BYTES = 2**23
_FEWEST_BAND_ROWS = 128
_MOST_BAND_BYTES = 2**28
# About 0.8 s through the 16-bit copy, and 2 s in Euclidean tiles.
THREAD_WORK = 2**35


class CpuBackend:
    xp: Any = np
    longest_item = math.inf
    available_memory = staticmethod(available_memory)
    each = staticmethod(each)
    each_pair = staticmethod(each_pair)
    distances = staticmethod(distances)
    group_distances = staticmethod(group_distances)
    coded_group_distances = staticmethod(coded_group_distances)
    kd_order = staticmethod(kd_order)
    sweep = staticmethod(sweep)
    sweep_across = staticmethod(sweep_across)
    select = staticmethod(select)

    def put(self, data: Any) -> Any:
        return data

    get = put

    def release(self) -> None:
        """NumPy frees an array as soon as it is dropped."""

    def band_rows(self, columns: int) -> int:
        rows = max(_BAND_BYTES // (8 * columns), _FEWEST_BAND_ROWS)
        return max(1, min(rows, _MOST_BAND_BYTES // (8 * columns)))

    def task_size(self) -> TaskSize:
        return TaskSize(THREAD_WORK * limits.thread_count(), reuses_pairs=True)

    def filter_precision(self, columns: int) -> FilterPrecision:
        return FilterPrecision(largest_code=32000.0, dot_error=0.0)  # sums are exact in int32

    def screening(self) -> Screening:
        in_16_bits = max(PANEL_ROWS, 32)
        return {np.int16: in_16_bits, **({np.int8: 2 * in_16_bits} if HAS_BYTE_PRODUCTS else {})}


CPU: Backend = CpuBackend()
