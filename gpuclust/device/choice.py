"""Choosing between the GPU and the CPU, by the size of the job, the card's ratings and the cores.

The ratings are estimates from published rates. None has been measured on a card.
"""

import ctypes
import math
import os
import sys
from contextlib import suppress
from enum import Enum
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from gpuclust.backend.protocol import Backend
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.runtime import limits
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.warn import warn_caller

_DEVICES = {"auto": "auto", "cpu": "cpu", "gpu": "gpu"}
# Work is counted in coordinates compared. This much takes a few CPU cores about a second, which is
# an estimate of what starting CUDA costs; it has not been measured on a card.
GPU_WORTHWHILE_WORK = 5e10
WORK_A_DISTANCE = 32  # of reading a stored one
USUAL_ITERATIONS = 20  # of k-means
# The driver's statuses. The first two mean a stub library and no device.
_ABSENT, _NOT_INITIALISED = (34, 100), 3
# The driver's numbers for a card's multiprocessors, their kilohertz, the ratio of its rates in
# float32 and float64 (2 on an H100, 32 on a T4, 64 on a GeForce), and its compute capability.
_CARD_ATTRIBUTES = 16, 13, 87, 75, 76
# Multiplications a second of one core at 4 GHz with 256-bit vectors: 8 a cycle in float64, and 64
# on bytes.
_CORE_FLOAT64, _CORE_PRODUCTS = 3.2e10, 2.6e11
# The products a cycle of a multiprocessor's tensor cores, in float16 on a T4. No later card has
# fewer on bytes.
_TENSOR_PRODUCTS = 512


class Load(Enum):
    """What most of a job's time goes to."""

    FLOAT64 = "exact distances"
    PRODUCTS = "filtered sweeps"  # of small integers, on the tensor cores
    WALKS = "k-d trees"


def load_of_nearest(metric: Any) -> Load:
    """Of a search for each row's nearest rows, under a `Metric`."""
    return Load.PRODUCTS if metric.is_euclidean or metric.is_squared else Load.FLOAT64


def read_device(device: Any) -> str:
    if device is not None:
        return choose_by_name(device, _DEVICES, "device")
    return choose_by_name(os.environ.get("GPUCLUST_DEVICE") or "auto", _DEVICES, "GPUCLUST_DEVICE")


def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


@cache
def ask_driver() -> tuple[int, int]:
    """The status of starting NVIDIA's driver, and the GPUs it shows. It needs no CUDA package."""
    try:
        driver = _driver()
    except OSError:
        return 0, 0
    count = ctypes.c_int(0)
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if status in _ABSENT else status, count.value


def _after_fork() -> None:
    """A child cannot use the CUDA that its parent started, and must not call into it."""
    global _was_forked
    _was_forked = bool(ask_driver.cache_info().currsize and gpu_count())
    open_gpu.cache_clear()


_was_forked = False
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def gpu_count() -> int:
    """How many GPUs NVIDIA's driver shows to this process."""
    return ask_driver()[1]


@cache
def open_gpu() -> Backend | str:
    """The GPU back end, or why there is none."""
    status, count = ask_driver()
    if _was_forked or status == _NOT_INITIALISED:
        return (
            "CUDA cannot start in this process, as happens after a fork from one that has used it. "
            'Start processes with multiprocessing\'s "spawn" method'
        )
    if status:
        return f"NVIDIA's driver failed to start, with CUDA error {status}. Check nvidia-smi"
    if not count:
        return (
            "no NVIDIA GPU was found. Check that nvidia-smi lists one and that "
            "CUDA_VISIBLE_DEVICES does not hide it; it also needs gpuclust's cuda12 or cuda13 "
            'extra: pip install ".[cuda13]" in the project\'s folder'
        )
    try:
        return import_module("gpuclust.kernels.backend").open_backend()
    except ImportError as error:
        return (
            f"a GPU is present, but {error}. Install gpuclust's cuda12 or cuda13 extra, to match "
            'the CUDA version that nvidia-smi shows: pip install ".[cuda13]" in its folder'
        )
    except MemoryError:  # it may pass, so it must not be cached
        raise
    except Exception as error:  # CUDA's packages share no base class for their errors
        return f"a GPU is present, but starting it failed: {type(error).__name__}: {error}"


def has_opened_gpu() -> bool:
    """Whether any call has opened a GPU so far. Asking opens none."""
    return open_gpu.cache_info().currsize > 0 and not isinstance(open_gpu(), str)


def describe_gpu() -> str:
    """The card that `open_gpu` has opened, its name first."""
    return import_module("gpuclust.kernels.backend").describe()


@cache
def warn_once(cause: str) -> None:
    warn_caller(f"gpuclust is using the CPU: {cause}", RuntimeWarning)


def _use_card(rank_on_node: int) -> None:
    """One rank a GPU. Where the scheduler shows each rank only its own, there is no choice."""
    if gpu_count() > 1 and not _was_forked:
        with suppress(ImportError):  # `open_gpu` will say what is missing
            import_module("gpuclust.kernels.backend").use_card(rank_on_node % gpu_count())


def _cores_worth(load: Load) -> float:
    """How many CPU cores would do this work as fast as the card, or inf if that is unknown.

    It asks the driver alone, since starting CuPy takes seconds.
    """
    index, values = ctypes.c_int(0), [ctypes.c_int(0) for _ in _CARD_ATTRIBUTES]
    with suppress(OSError):
        driver = _driver()
        driver.cuCtxGetDevice(ctypes.byref(index))  # it fails, and leaves 0, until one is chosen
        for value, attribute in zip(values, _CARD_ATTRIBUTES, strict=True):
            driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, index)
    if not all(values[:3]):
        return math.inf
    multiprocessors, kilohertz, float32_to_float64, *capability = (each.value for each in values)
    if load is Load.WALKS:  # the lanes of a warp part ways, so most of them idle
        return multiprocessors
    cycles = multiprocessors * kilohertz * 1e3
    if load is Load.PRODUCTS:
        return cycles * _TENSOR_PRODUCTS / _CORE_PRODUCTS
    float32_lanes = 64 if capability <= [8, 0] else 128
    return cycles * float32_lanes / float32_to_float64 / _CORE_FLOAT64


def is_slower_on_gpu(load: Load) -> bool:
    return not _was_forked and gpu_count() > 0 and _cores_worth(load) <= limits.thread_count()


def choose_backend(
    device: Any,
    work: float,
    data_on_gpu: bool = False,
    rank_on_node: int | None = None,
    load: Load = Load.FLOAT64,
) -> Backend:
    """The back end for a call that compares about `work` coordinates."""
    wanted = read_device(device)
    if wanted == "cpu" or (wanted == "auto" and work < GPU_WORTHWHILE_WORK and not data_on_gpu):
        return CPU
    if rank_on_node is not None and not data_on_gpu:
        _use_card(rank_on_node)
    if wanted == "auto" and not data_on_gpu and is_slower_on_gpu(load):
        return CPU
    gpu = open_gpu()
    if not isinstance(gpu, str):
        return gpu
    if wanted == "gpu":
        raise ValueError(f'device="gpu" cannot be used: {gpu}')
    if any(ask_driver()):
        warn_once(gpu)
    return CPU


def array_module(on_gpu: bool) -> Any:
    """CuPy or NumPy."""
    return choose_backend("gpu", 0).xp if on_gpu else np
