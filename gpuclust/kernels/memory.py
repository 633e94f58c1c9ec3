"""Moving arrays and records between the host and the current device, and what fits there."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from gpuclust.formulas.jit import Array

# One piece of scratch takes this share of the free memory, as a call holds a few at once.
_SCRATCH_SHARE = 1 / 8
# An H100 writes this in a third of a millisecond, which is long enough to hide a launch.
MOST_SCRATCH_BYTES = 2**30


def _moved(data: Any, move: Callable[[Array], Array], seen: dict[int, Array]) -> Any:
    """An array that a record holds twice is moved once, and stays one array."""
    if isinstance(data, tuple):
        parts = [_moved(part, move, seen) for part in data]
        return type(data)(*parts) if hasattr(data, "_fields") else tuple(parts)
    if isinstance(data, np.ndarray | cupy.ndarray) and id(data) not in seen:
        seen[id(data)] = move(data)
    return seen.get(id(data), data)


def _to_device(array: Array) -> Array:
    if isinstance(array, cupy.ndarray):
        return array
    # cupy.asarray would first copy all of it to pinned memory, which it then keeps.
    copy = cupy.empty(array.shape, array.dtype)
    if array.size:
        copy.set(np.ascontiguousarray(array))
    return copy


def put(data: Any) -> Any:
    return _moved(data, _to_device, {})


def get(data: Any) -> Any:
    return _moved(data, lambda array: array.get() if isinstance(array, cupy.ndarray) else array, {})


def available_memory() -> float:
    """What the device and CuPy's pool have free, within any limit set on the pool."""
    pool = cupy.get_default_memory_pool()
    free, limit = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes(), pool.get_limit()
    return min(free, limit - pool.used_bytes()) if limit else free


def release() -> None:
    cupy.get_default_memory_pool().free_all_blocks()


def scratch_items(itemsize: int) -> int:
    """How many items one piece of scratch may hold."""
    return max(1, int(min(available_memory() * _SCRATCH_SHARE, MOST_SCRATCH_BYTES)) // itemsize)


def band_rows(columns: int) -> int:
    return max(1, scratch_items(8) // columns)
