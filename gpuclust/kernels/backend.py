"""The GPU's answers to the `Backend` protocol. Every call uses CuPy's current device and stream."""

from itertools import product
from typing import Any

import cupy
import numpy as np

from gpuclust.backend.protocol import Backend, Screening, TaskSize
from gpuclust.clusters.quantised import Quantised
from gpuclust.kernels import memory
from gpuclust.kernels.code_products import filter_precision, marks_under, packed
from gpuclust.kernels.coded_groups import coded_group_distances
from gpuclust.kernels.compiler import OLDEST_CAPABILITY
from gpuclust.kernels.distances import distances, group_distances, whole_tiles
from gpuclust.kernels.kd_order import kd_order
from gpuclust.kernels.launch import each, each_pair
from gpuclust.kernels.selection import select
from gpuclust.kernels.sweep import sweep, sweep_across

# A second at an H100's rated float64 speed, and far less on its tensor cores.
TASK_WORK = 2**43


class GpuBackend:
    xp: Any = cupy
    longest_item = 2.0**15  # under a million instructions, at up to 30 for a coordinate
    put = staticmethod(memory.put)
    get = staticmethod(memory.get)
    available_memory = staticmethod(memory.available_memory)
    release = staticmethod(memory.release)
    each = staticmethod(each)
    each_pair = staticmethod(each_pair)
    distances = staticmethod(distances)
    group_distances = group_distances
    coded_group_distances = staticmethod(coded_group_distances)
    kd_order = staticmethod(kd_order)
    filter_precision = staticmethod(filter_precision)
    sweep = staticmethod(sweep)
    sweep_across = staticmethod(sweep_across)
    select = staticmethod(select)

    def band_rows(self, columns: int) -> int:
        return whole_tiles(max(1, memory.scratch_items(8) // columns))

    def task_size(self) -> TaskSize:
        return TaskSize(TASK_WORK, reuses_pairs=False)

    def screening(self) -> Screening:
        """The "cycle" is chosen so that a pair which passes costs as many as on a CPU core.

        These are estimates from the cost model of docs/gpu.md.
        """
        return {np.int16: 2048, np.int8: 4096}


def _test_toolchain() -> None:
    """Small products of both kinds of codes, which take Numba, NVRTC and the tensor cores.

    A wrong filter would lose neighbours silently, and a broken compiler would fail in mid-call.
    """
    n, d = 150, 68  # more than one tile, and more than one step
    codes = np.random.default_rng(0).integers(-99, 100, (n, d))
    scale, term, divisor = (np.full(n, part, np.float32) for part in (1.0, 0.0, 0.5))
    keys = -codes @ codes.T
    # Each query's limit lies just above one of its keys, and then at that key.
    limits = np.roll(keys, 1, axis=1).diagonal()[:, None]
    for dtype, margin in product((np.int8, np.int16), (0.5, 0.0)):
        copy = Quantised(codes.astype(dtype), scale, term, divisor, np.zeros(d), 1.0, 0.0, 0.0, 0.0)
        on_card = memory.put((copy, np.arange(n)))
        sides = packed(*on_card, as_rows=True), packed(*on_card, as_rows=False)
        marks = memory.get(marks_under(memory.put(limits + margin), *sides))
        found = np.unpackbits(marks.view(np.uint8), axis=1, bitorder="little")[:n, :n]
        if not np.array_equal(found, keys < limits + margin):
            raise RuntimeError("its tensor cores gave wrong dot products in a small test")


def use_card(index: int) -> None:
    """Make this card the calling thread's current one, for CuPy and for Numba.

    Since CUDA 12 this also binds the card's primary context to the thread, and Numba adopts the
    context that it finds bound. Its own `select_device` would push a second one, never popped.
    """
    cupy.cuda.Device(index).use()


def open_backend() -> Backend:
    """Raises whatever keeps the current device from working."""
    if int(cupy.cuda.Device(cupy.cuda.runtime.getDevice()).compute_capability) < OLDEST_CAPABILITY:
        raise RuntimeError(f"the card must be a T4 or newer, and this one is {describe()}")
    with cupy.cuda.using_allocator(None):  # a pool that is full just now is no fault of the card
        _test_toolchain()
    return GpuBackend()


def describe() -> str:
    """The current device, in a line."""
    runtime = cupy.cuda.runtime
    card, (free, total) = runtime.getDeviceProperties(runtime.getDevice()), runtime.memGetInfo()
    major, minor = divmod(runtime.driverGetVersion() // 10, 100)
    return (
        f"{card['name'].decode()}, compute capability {card['major']}.{card['minor']}, "
        f"{free / 1e9:.1f} of {total / 1e9:.1f} GB free, driver for CUDA {major}.{minor}, "
        f"CuPy {cupy.__version__}"
    )
