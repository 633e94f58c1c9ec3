"""Compiles formulas with Numba and the .cu files with CuPy, and caches their kernels on disk.

CuPy loads and launches both kinds. So there is one context, one stream and one memory pool, and
nothing to synchronise between two libraries.
"""

import os
import re
from collections.abc import Callable, Hashable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cupy
import numba
import numba_cuda
import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda, types

from gpuclust.jit.cache import cached_bytes, kernel_identity
from gpuclust.jit.compiler import numba_type
from gpuclust.jit.numba_internals import compiler_lock
from gpuclust.runtime.deep_calls import recurses_deeply

# Every card from the T4 on assembles the same PTX, so checking that one text covers them all.
OLDEST_CAPABILITY = 75
# Without fmad, a product and a sum fuse only where the source says fma.
OPTIONS = "--std=c++17", "--fmad=false"

if not hasattr(np, "row_stack"):  # NumPy has dropped it, and numba-cuda 0.30 names it on import
    vars(np)["row_stack"] = np.vstack
    try:
        import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]


def flatten(value: Any, parameters: list[Any]) -> Hashable:
    """Append a value's kernel parameters, by Numba's calling convention. Gives its kind."""
    if isinstance(value, cupy.ndarray):
        parameters += 0, 0, value.size, value.itemsize, value, *value.shape, *value.strides
        return value.dtype, value.ndim, "C" if value.flags.c_contiguous else "A"
    if isinstance(value, tuple):
        return type(value), *(flatten(part, parameters) for part in value)
    if not isinstance(value, int | float | np.generic):
        raise TypeError(f"a kernel takes numbers and GPU arrays, not {type(value).__name__}")
    parameters.append(number := np.asarray(value)[()])
    return number.dtype.str


@compiler_lock  # which a fork waits for
@recurses_deeply
def to_ptx(kernel: Callable[..., None], kind: Hashable, name: str) -> str:
    """`kernel(first_block, arguments)` as PTX whose entry is called `name`."""
    signature = types.void(types.int64, numba_type(kind))
    ptx, _ = cuda.compile_ptx(kernel, signature, cc=divmod(OLDEST_CAPABILITY, 10))
    return ptx.replace(re.findall(r"\.entry (\S+?)\(", ptx)[0], name)


def to_cubin(ptx: str, capability: int) -> bytes:
    """The toolkit assembles it, since a driver refuses PTX that is newer than itself."""
    options = LinkerOptions(arch=f"sm_{capability}")
    return bytes(Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin").code)


@cache
def kernel_for(
    wrap: Callable[..., Any], body: Callable[..., None], kind: Hashable, device: int
) -> Callable[..., None]:
    """`wrap(body)` for arguments of this kind, loaded on the current device, which is `device`."""
    name, capability = f"gpuclust_{body.__name__}", int(cupy.cuda.Device(device).compute_capability)
    toolchain = numba.__version__, numba_cuda.__version__, cupy.cuda.runtime.runtimeGetVersion()
    # Beside CuPy's own kernels, so that one setting moves both.
    folder = Path(os.path.expanduser(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")))
    cubin = cached_bytes(
        folder / f"{name}_{kernel_identity([wrap, body], (kind, toolchain, capability))}.cubin",
        lambda: to_cubin(to_ptx(wrap(body), kind, name), capability),
    )
    module = cupy.cuda.Module()
    module.load(cubin)
    return module.get_function(name)


@cache
def raw_kernel(file: str, name: str) -> cupy.RawKernel:
    """A kernel of a .cu file. CuPy compiles it for each device on first use."""
    return cupy.RawKernel(Path(__file__).with_name(file).read_text("utf-8"), name, OPTIONS)
