"""A stand-in for the CuPy module, whose kernels run on the host.

Every kernel that it is asked to load goes through `compiled.py` first. So the kernels that are
proved to compile are those that the drivers launch, with their real argument types.
"""

import re
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import cupy
import numpy as np

from tests.kernels import compiled
from tests.kernels.emulation.device_array import (
    DEVICE_ID,
    DeviceArray,
    Memory,
    copied_to_device,
    like_cupy,
)
from tests.kernels.emulation.host_code import HostBuilder


def _offering(real, **members):
    assert all(hasattr(real, name) for name in members), f"{real} lacks one of {list(members)}"
    return SimpleNamespace(**members)


@contextmanager
def _without_pool(allocator):
    assert allocator is None
    held, limit, Memory.limit = Memory.held, Memory.limit, 0
    try:
        yield
    finally:
        Memory.held, Memory.limit = max(held, Memory.used), limit


def _as_number(parameter):
    """As CuPy passes it."""
    if isinstance(parameter, DeviceArray):
        assert parameter.device.id == DEVICE_ID, "a kernel was given another card's array"
        return np.int64(parameter.data.ptr)
    assert isinstance(parameter, int | float | np.generic), f"{parameter!r} was given to a kernel"
    return np.asarray(parameter)[()]


class Kernel:
    """Its threads run forwards and backwards by turns."""

    def __init__(self, builder, entry, ptx, name):
        self._builder, self._entry, self._backwards = builder, entry, False
        self._limits = compiled.launch_limits(ptx, name)

    def __call__(self, grid, block, parameters):
        [blocks], [threads], numbers = grid, block, [*map(_as_number, parameters)]
        compiled.check_launch(self._limits, blocks, threads, numbers)
        self._backwards = not self._backwards
        self._builder.run(self._entry, numbers, blocks, threads, self._backwards)


class EmulatedCupy:
    ndarray = DeviceArray
    __version__ = cupy.__version__

    def __init__(self, folder):
        self.builder = HostBuilder(folder)
        self._built = {}
        self.RawKernel = cache(self._raw_kernel)
        card = {"name": b"Emulated card", "major": 7, "minor": 5}
        runtime = _offering(
            cupy.cuda.runtime,
            getDevice=lambda: DEVICE_ID,
            getDeviceProperties=lambda device: card,
            memGetInfo=lambda: (Memory.total - Memory.held, Memory.total),
            driverGetVersion=lambda: 13000,
            runtimeGetVersion=lambda: 13000,
        )
        event = _offering(cupy.cuda.Event, record=lambda: None, synchronize=lambda: None)
        self.cuda = _offering(
            cupy.cuda,
            runtime=runtime,
            Device=lambda device: _offering(cupy.cuda.Device, compute_capability="75"),
            Event=lambda disable_timing: event,
            Module=self._module,
            using_allocator=_without_pool,
        )

    def __getattr__(self, name):
        return like_cupy(getattr(np, name), getattr(cupy, name))

    def empty(self, shape, dtype=float):
        return DeviceArray(Memory.allocate(shape, dtype))

    def asarray(self, values, dtype=None, order=None):
        if isinstance(values, DeviceArray):
            return like_cupy(np.asarray, cupy.asarray)(values, dtype, order)
        return copied_to_device(np.asarray(values, dtype))

    def get_default_memory_pool(self):
        return _offering(
            cupy.cuda.MemoryPool,
            free_bytes=lambda: Memory.held - Memory.used,
            used_bytes=lambda: Memory.used,
            total_bytes=lambda: Memory.held,
            get_limit=lambda: Memory.limit,
            set_limit=lambda size: setattr(Memory, "limit", size),
            free_all_blocks=lambda: setattr(Memory, "held", Memory.used),
        )

    def _raw_kernel(self, source, name, options):
        ptx, _ = compiled.prove_cuda(source, options)
        return Kernel(self.builder, self.builder.from_cuda(source, name), ptx, name)

    def hear_of(self, texts, ptx, cubin):
        """Numba has made `ptx` from these NVVM modules, and it has become `cubin`."""
        [name] = re.findall(r"\.entry (\w+)", ptx)
        compiled.prove_numba(texts, ptx)
        self._built[cubin] = Kernel(self.builder, self.builder.from_nvvm(texts), ptx, name)

    def _module(self):
        loaded = []

        def get_function(name):
            assert name.encode() + b"\0" in loaded[0]
            return self._built[loaded[0]]

        return _offering(cupy.cuda.Module, load=loaded.append, get_function=get_function)
