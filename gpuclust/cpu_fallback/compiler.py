"""Compiles formulas into functions that release the GIL, and caches them on disk."""

import hashlib
import platform
import re
from collections.abc import Callable, Hashable
from functools import cache
from importlib import import_module
from inspect import ismodule
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding

from gpuclust.formulas.jit import OPTIONS

_kernels: dict[Hashable, Callable[..., Any]] = {}


@cache
def _source(module: str) -> str:
    return Path(str(import_module(module).__file__)).read_text("utf-8")


def _modules_in(kind: Any) -> list[str]:
    if isinstance(kind, tuple):
        return [module for part in kind for module in _modules_in(part)]
    return [kind.__module__] if hasattr(kind, "_fields") else []


def fingerprint(functions: list[Callable[..., Any]], kind: Hashable) -> str:
    """Numba's cache sees a change only in a kernel's own file; this covers all that it may call."""
    modules = sorted({*(function.__module__ for function in functions), *_modules_in(kind)})
    for module in modules:  # grows as it goes
        modules += [name for name in dict.fromkeys(_imports(module)) if name not in modules]
    processor = platform.machine(), binding.get_host_cpu_name()
    identity = processor, [f.__qualname__ for f in functions], kind, [*map(_source, modules)]
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


@cache
def _imports(module: str) -> list[str]:
    """What the module imports from, and the modules among the names that it imports."""
    named = re.findall(r"^from (gpuclust[.\w]*) import", _source(module), re.MULTILINE)
    held = [value.__name__ for value in vars(import_module(module)).values() if ismodule(value)]
    is_package = hasattr(import_module(module), "__path__")  # it holds whatever has been loaded
    return named if is_package else named + [name for name in held if name.startswith("gpuclust.")]


def _kind(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.char, value.ndim, value.flags.writeable, value.flags.c_contiguous
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return type(value)


def kernel_for(
    wrap: Callable[..., Any], body: Callable[..., Any], arguments: tuple[Any, ...]
) -> Callable[..., Any]:
    """`wrap(body)`, compiled for arguments of these types.

    Each kernel gets a cache file of its own. When signatures share one, processes that compile
    at the same time can overwrite each other's code.
    """
    key = wrap, body, _kind(arguments)
    if key not in _kernels:
        kernel = wrap(body)
        kernel.__qualname__ = f"{body.__name__}_{fingerprint([wrap, body], key[2])}"
        try:
            compiled = numba.njit(nogil=True, cache=True, no_cfunc_wrapper=True, **OPTIONS)(kernel)
        except RuntimeError:  # no folder is writable
            compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(kernel)
        _kernels.setdefault(key, compiled)
    return _kernels[key]


def _once(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda arguments: body(*arguments)


def call(body: Callable[..., Any], *arguments: Any) -> Any:
    """Run a formula, compiled, on this thread. It may return numbers, but no arrays."""
    return kernel_for(_once, body, arguments)(arguments)
