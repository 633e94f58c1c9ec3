"""A mock of NVIDIA's driver and card, on which the real CuPy runs the real PTX. See README.md."""

import ctypes
import os
import shutil
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from tests.mock_card import driver
from tests.mock_card.build import CACHE, processor
from tests.mock_card.card import CARD


@cache
def missing_tools():
    packages = [name for name in ("cupy", "numba_cuda") if find_spec(name) is None]
    return packages + ["g++"] * (shutil.which("g++") is None)


@cache
def has_real_driver():
    """Then the mock must stay out, as a process has only one."""
    try:
        return not hasattr(ctypes.CDLL("libcuda.so.1"), "find_call")
    except OSError:
        return False


@cache
def intercept_runtime():
    """CuPy copies the runtime's addresses when it is imported, so this must come before."""
    assert "cupy" not in sys.modules, "CuPy was imported before the mock card"
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB is machine code
    os.environ["CUPY_CACHE_DIR"] = str(CACHE / "kernels")
    set_pointer = ctypes.pythonapi.PyCapsule_SetPointer
    for name, capsule in import_module("cuda.bindings.cyruntime").__pyx_capi__.items():
        if name.startswith("cuda"):
            set_pointer(ctypes.py_object(capsule), ctypes.c_void_p(driver.address_of(name)))


@cache
def _install():
    intercept_runtime()
    find_call = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(
        lambda name: driver.address_of(name.decode())
    )
    ctypes.c_void_p.in_dll(processor(), "find_call").value = driver.immortal_address(find_call)
    import_module("tests.mock_card.toolchain").adapt()


def _forget_device():
    device = import_module("gpuclust.device.choice")
    device.ask_driver.cache_clear()
    device.open_gpu.cache_clear()


def plug_in(model=None):
    """From now on `device="gpu"` is the mock card, which this gives. See `Card.plug_in`."""
    CARD.plug_in(model)
    _install()
    _forget_device()
    return CARD


def unplug():
    """The driver stays, and shows no card."""
    CARD.is_plugged_in = False
    _forget_device()
