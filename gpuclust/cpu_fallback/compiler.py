"""Compiles formulas into functions that release the GIL, and caches them on disk."""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial, update_wrapper
from importlib import import_module
from inspect import ismodule
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from gpuclust.formulas.jit import OPTIONS
from gpuclust.runtime.slices import on_another_thread

_kernels: dict[Hashable, Callable[..., Any]] = {}


def _wait_for_compiler() -> None:
    """Python forks even if this raises, so it waits through Ctrl-C."""
    while True:
        with suppress(KeyboardInterrupt):
            return global_compiler_lock.acquire()


# A child has none of its parent's other threads, and would wait for ever for the locks they held.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_compiler,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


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
    identity = [f.__qualname__ for f in functions], kind, [*map(_source, modules)]
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


@cache
def _imports(module: str) -> list[str]:
    """What the module imports from, and the modules among the names that it imports."""
    named = re.findall(r"^from (gpuclust[.\w]*) import", _source(module), re.MULTILINE)
    held = [value.__name__ for value in vars(import_module(module)).values() if ismodule(value)]
    is_package = hasattr(import_module(module), "__path__")  # it holds whatever has been loaded
    return named if is_package else named + [name for name in held if name.startswith("gpuclust.")]


def _kind(value: Any) -> Any:
    """All that Numba's type of a value depends on."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return value.dtype, value.ndim, flags.writeable, layout
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return type(value)


class _QuickCache(FunctionCache):
    """Numba loads its whole compiler, and SciPy's BLAS, before it reads a cached function.

    That takes as long as importing Numba, and kernels need none of it. And here a damaged file or
    a full disk is only a miss.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, _Unrefreshed(context))
        except Exception:  # unpickling a damaged file may raise anything
            with suppress(OSError):
                self.flush()  # saving reads the index first
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


class _Unrefreshed:
    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        """Left to the first real compile."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


@global_compiler_lock
def _compile(
    wrap: Callable[..., Any], body: Callable[..., Any], example: tuple[Any, ...]
) -> Callable[..., Any]:
    # Nodes that share a home folder may have processors of one name and different features.
    processor = cpu_target.target_context.codegen().magic_tuple()
    kernel = wrap(body)
    kernel.__qualname__ = (
        f"{body.__name__}_{fingerprint([wrap, body], (_kind(example), processor))}"
    )
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(kernel)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _QuickCache(kernel)
    entry = partial(compiled.compile(tuple(map(numba.typeof, example))))
    # Going past the dispatcher saves typing every argument again. It owns the code, though.
    return update_wrapper(entry, compiled, updated=())


def _off_main_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Ctrl-C goes to the main thread, and inside LLVM's callbacks it breaks the compile."""
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    return on_another_thread(partial(function, *arguments), outlives_program=True)


def kernel_for(
    wrap: Callable[..., Any], body: Callable[..., Any], *example: Any
) -> Callable[..., Any]:
    """`wrap(body)`, compiled for arguments of exactly the example's types.

    Each kernel gets a cache file of its own. When signatures share one, processes that compile
    at the same time can overwrite each other's code.
    """
    key = wrap, body, _kind(example)
    if (known := _kernels.get(key)) is None:
        known = _kernels[key] = _off_main_thread(_compile, wrap, body, example)
    return known


def _once(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda arguments: body(*arguments)


def compiled(body: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """A formula and its arguments, ready to run at once on any thread."""
    return partial(kernel_for(_once, body, arguments), arguments)


def call(body: Callable[..., Any], *arguments: Any) -> Any:
    """Run a formula, compiled, on this thread. It may return numbers, but no arrays."""
    return kernel_for(_once, body, arguments)(arguments)
