"""The GPU's answers to the `Backend` protocol. Every call uses CuPy's current device and stream."""

import cupy
import numpy as np

from gpuclust.formulas.pairs import Cityblock, Euclidean
from gpuclust.formulas.points import Points
from gpuclust.kernels import memory
from gpuclust.kernels.distances import distances
from gpuclust.kernels.group_distances import group_distances
from gpuclust.kernels.launch import each, each_pair
from gpuclust.kernels.products import ALIGNMENT, dot_products, filter_precision
from gpuclust.kernels.spatial_order import spatial_order
from gpuclust.kernels.sweep import select, sweep
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress


class GpuBackend:
    put = staticmethod(memory.put)
    get = staticmethod(memory.get)
    available_memory = staticmethod(memory.available_memory)
    release = staticmethod(memory.release)
    band_rows = staticmethod(memory.band_rows)
    each = staticmethod(each)
    each_pair = staticmethod(each_pair)
    distances = staticmethod(distances)
    group_distances = group_distances
    spatial_order = staticmethod(spatial_order)
    filter_precision = staticmethod(filter_precision)
    sweep = staticmethod(sweep)
    select = staticmethod(select)

    def __init__(self) -> None:
        self.xp = cupy


def _test_toolchain() -> None:
    """One small job each for NVRTC, Numba and cuBLAS, so that none fails in mid-call."""
    rows, found = np.zeros((2, ALIGNMENT)), np.empty(1)
    rows[1, :2] = 3, 4
    for pair, expected in (Euclidean(), 5), (Cityblock(), 7):
        distances(Points(rows, pair), None, found, Progress(False))
        if found[0] != expected:
            raise RuntimeError(
                f"a {type(pair).__name__} distance of {expected} came out {found[0]}"
            )
    codes, dots = memory.put(rows.astype(np.float16)), cupy.empty((2, 2), np.float32)
    dot_products(codes, codes, dots)
    if (square := float(dots.sum())) != 25:
        raise RuntimeError(f"a dot product of 25 came out {square}")


def use_card(index: int) -> None:
    """Make this card the calling thread's current one, for CuPy and for Numba.

    Since CUDA 12 this also binds the card's primary context to the thread, and Numba adopts the
    context that it finds bound. Its own `select_device` would push a second one, never popped.
    """
    cupy.cuda.Device(index).use()


def open_backend() -> Backend:
    """Raises whatever keeps the current device from working."""
    _test_toolchain()
    memory.release()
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
