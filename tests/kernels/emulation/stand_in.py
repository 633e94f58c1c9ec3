"""A stand-in for the CuPy module, whose kernels run on the host.

Every kernel that it is asked to load goes through `compiled.py` first. So the kernels that are
proved to compile are those that the drivers launch, with their real argument types.
"""

import ctypes
import re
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

# From cublas_api.h. CuPy's own module for them loads only with the library, which is 500 MB.
CUBLAS = {"CUBLAS_OP_N": 0, "CUBLAS_OP_T": 1, "CUBLAS_COMPUTE_32F": 68, "CUBLAS_GEMM_DEFAULT": -1}


def _offering(real, **members):
    assert all(hasattr(real, name) for name in members), f"{real} lacks one of {list(members)}"
    return SimpleNamespace(**members)


def _matrix_at(address, dtype, columns, pitch):
    size = columns * pitch * np.dtype(dtype).itemsize
    octets = (ctypes.c_char * size).from_address(address)
    return np.frombuffer(octets, dtype).reshape(columns, pitch).T


def _gemm(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, *rest):
    """cublasGemmEx as its manual defines it, on matrices stored column by column."""
    (c_type, ldc, compute, _), runtime = rest, cupy.cuda.runtime
    assert a_type == b_type == runtime.CUDA_R_16F
    assert (c_type, compute) == (runtime.CUDA_R_32F, CUBLAS["CUBLAS_COMPUTE_32F"])
    alpha, beta = (ctypes.c_float.from_address(address).value for address in (alpha, beta))

    def operand(address, is_transposed, rows, columns, pitch):
        rows, columns = (columns, rows) if is_transposed else (rows, columns)
        assert pitch >= rows
        stored = _matrix_at(address, np.float16, columns, pitch)[:rows].astype(np.float32)
        return stored.T if is_transposed else stored

    out = _matrix_at(c, np.float32, n, ldc)[:m]
    product = alpha * (operand(a, op_a, m, k, lda) @ operand(b, op_b, k, n, ldb))
    out[...] = product + beta * out if beta else product


def _as_number(parameter):
    """As CuPy passes it."""
    if isinstance(parameter, DeviceArray):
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
            CUDA_R_16F=cupy.cuda.runtime.CUDA_R_16F,
            CUDA_R_32F=cupy.cuda.runtime.CUDA_R_32F,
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
            device=_offering(cupy.cuda.device, get_cublas_handle=lambda: 1),
            Device=lambda device: _offering(cupy.cuda.Device, compute_capability="75"),
            Event=lambda disable_timing: event,
            Module=self._module,
        )
        self.cuda.cublas = SimpleNamespace(gemmEx=_gemm, **CUBLAS)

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
