"""A stand-in for CuPy's array that offers no more than it, and never mixes with host arrays."""

import ctypes
import inspect
import mmap
import weakref
from functools import partial
from types import SimpleNamespace

import cupy
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

# No real card has this number, so kernels cached for the emulator are never taken for a card's.
DEVICE_ID = 1000
_FRESH_BYTE = 0xA5  # CuPy's pool hands out used memory, so nothing may count on zeros
_CASTS = "astype", "asarray", "ascontiguousarray", "concatenate", "stack"
_SUMS = "sum", "cumsum", "mean", "var", "std", "dot", "matmul", "einsum", "bincount"
_protect = ctypes.CDLL(None).mprotect


class Memory:
    """The device's memory. Each array ends at a page that faults, so an overrun is a crash."""

    total = 2**32
    used = held = limit = 0  # as in CuPy's pool, where a limit of 0 is none

    @classmethod
    def allocate(cls, shape, dtype):
        count, itemsize = int(np.prod(shape)), np.dtype(dtype).itemsize
        size = count * itemsize
        if cls.used + size > (cls.limit or cls.total):
            raise cupy.cuda.memory.OutOfMemoryError(size, cls.used, cls.total)
        end = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = mmap.mmap(-1, end + mmap.PAGESIZE)
        octets = np.frombuffer(pages, np.uint8)
        octets[:end] = _FRESH_BYTE
        assert _protect(ctypes.c_void_p(octets.ctypes.data + end), mmap.PAGESIZE, 0) == 0
        cls._count(size)
        weakref.finalize(pages, cls._count, -size)
        return np.frombuffer(pages, dtype, count, end - size).reshape(shape)

    @classmethod
    def _count(cls, size):
        cls.used += size
        cls.held = max(cls.held, cls.used)


def _is_in_device_memory(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


def copied_to_device(values):
    array = Memory.allocate(np.shape(values), values.dtype)
    array[...] = values
    return DeviceArray(array)


def _wrapped(result):
    """CuPy gives arrays without dimensions where NumPy gives scalars."""
    if isinstance(result, tuple | list):
        return type(result)(map(_wrapped, result))
    if not isinstance(result, np.ndarray | np.generic):
        return result
    return DeviceArray(result) if _is_in_device_memory(result) else copied_to_device(result)


def _unwrapped(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrapped, value))
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with GPU arrays")
    return value.on_host if isinstance(value, DeviceArray) else value


def _flushed(value):
    """CuPy compiles its own kernels with -ftz=true, so they take float32 subnormals for zero."""
    if isinstance(value, tuple | list):
        return type(value)(map(_flushed, value))
    if not isinstance(value, np.ndarray | np.generic) or value.dtype != np.float32:
        return value
    is_subnormal = (value != 0) & (abs(value) < np.finfo(np.float32).tiny)
    return np.where(is_subnormal, np.copysign(0, value), value) if is_subnormal.any() else value


def _refuse_rounded_sum(name, arrays):
    if name in _SUMS and any(x.dtype.kind == "f" and (x != np.round(x)).any() for x in arrays):
        raise TypeError(
            f"CuPy's {name} adds in another order than NumPy's, and so rounds otherwise"
        )


def like_cupy(function, real):
    """NumPy's `function` on device arrays, taking only the arguments that CuPy's `real` takes."""

    def call(*args, **keywords):
        if inspect.isfunction(real):
            inspect.signature(real).bind(*args, **keywords)
        args = _unwrapped(args)
        keywords = {name: _unwrapped(value) for name, value in keywords.items()}
        parts = [x for arg in args for x in (arg if isinstance(arg, list | tuple) else [arg])]
        arrays = [x for x in (*parts, *keywords.values()) if isinstance(x, np.ndarray)]
        _refuse_rounded_sum(function.__name__, arrays)
        if function.__name__ == "argsort":
            keywords["kind"] = "stable"  # as CuPy's always is, and NumPy's is not
        if isinstance(function, np.ufunc):
            return _wrapped(_flushed(function(*_flushed(args), **keywords)))
        result = function(*args, **keywords)
        if function.__name__ in _CASTS and any(x.dtype != result.dtype for x in arrays):
            result = _flushed(function(*_flushed(args), **keywords))
        return _wrapped(result)

    return call


class DeviceArray(NDArrayOperatorsMixin):
    device = SimpleNamespace(id=DEVICE_ID)

    def __init__(self, on_host):
        self.on_host = on_host

    def __getattr__(self, name):
        real = getattr(cupy.ndarray, name)
        if name.startswith("__"):
            raise AttributeError(name)
        if callable(found := getattr(self.on_host, name)):
            return partial(like_cupy(getattr(np.ndarray, name), real), self)
        return _wrapped(found)

    def __array__(self, *args, **keywords):
        raise TypeError("a GPU array was used as a host array")

    def __array_function__(self, function, *details):
        raise TypeError(f"NumPy's {function.__name__} was given a GPU array")

    def __array_ufunc__(self, ufunc, method, *args, **keywords):
        assert method == "__call__", f"CuPy's ufuncs have {method} for few types"
        return like_cupy(ufunc, getattr(cupy, ufunc.__name__))(*args, **keywords)

    def __getitem__(self, index):
        return _wrapped(self.on_host[_unwrapped(index)])

    def __setitem__(self, index, value):
        index, value = _unwrapped((index, value))
        if isinstance(value, np.ndarray) and value.dtype != self.dtype:
            value = _flushed(_flushed(value).astype(self.dtype))
        self.on_host[index] = value
        if isinstance(value, np.ndarray):  # NumPy lets the last of several writers win
            written = self.on_host[index]
            is_kept = (written == value) | (written != written)
            assert is_kept.all(), "on a GPU, these writes would race with other writes or reads"

    def __len__(self):
        return len(self.on_host)

    def __iter__(self):
        raise TypeError("a loop over a GPU array launches work for each entry")

    def __bool__(self):
        return bool(self.on_host)

    def __int__(self):
        return int(self.on_host)

    def __float__(self):
        return float(self.on_host)

    def __dlpack_device__(self):
        return 2, DEVICE_ID  # CUDA

    def __dlpack__(self, *, dl_device=None, **keywords):
        assert dl_device == (1, 0), "only a copy to the host is emulated"
        return self.get().__dlpack__(**keywords)

    @property
    def __cuda_array_interface__(self):
        return self.on_host.__array_interface__

    @property
    def data(self):
        return SimpleNamespace(ptr=self.on_host.ctypes.data)

    def _check_copy(self, host):
        assert isinstance(host, np.ndarray)
        assert (host.shape, host.dtype) == (self.shape, self.dtype)
        assert host.flags.c_contiguous
        assert self.flags.c_contiguous

    def get(self, out=None):
        if out is None:
            return self.on_host.copy()
        self._check_copy(out)
        out[...] = self.on_host
        return out

    def set(self, host):
        self._check_copy(host)
        self.on_host[...] = host
