"""Makes formulas into functions that release the GIL, compiling only what is not on disk.

Loading a kernel starts none of Numba's compiler, which takes as long as Numba's import.
"""

import os
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from types import NoneType
from typing import Any

import llvmlite
import numba
import numpy as np

from gpuclust.jit.cache import cached_bytes, kernel_identity, portable_identity, saved_bytes
from gpuclust.jit.machine_code import OBJECT_HEADER_BYTES, loaded, object_file
from gpuclust.jit.numba_internals import compiler_lock, numba_cache_folder
from gpuclust.jit.processor import IS_FOR_WHEEL, LACKS_FMA, TARGET, TRIPLE, USES_WHEEL
from gpuclust.runtime.deep_calls import recurses_deeply
from gpuclust.runtime.progress import is_silenced
from gpuclust.runtime.slices import on_another_thread
from gpuclust.runtime.warn import warn_caller

_PLATFORM = TRIPLE, OBJECT_HEADER_BYTES, numba.config.BOUNDSCHECK
# Nodes that share a home folder may have processors of one name and different features.
_TOOLCHAIN = numba.__version__, llvmlite.__version__, _PLATFORM, TARGET
# A triple also names the vendor and the system's version, on which no kernel depends.
_WHEELS_PLATFORM = TRIPLE.partition("-")[0], sys.platform, *_PLATFORM[1:]
_PLAIN_NUMBERS = {np.int64: int, np.float64: float, np.bool_: bool}
# A wheel's kernel that has run this long, about a compile's time, is compiled for this processor.
WORTH_COMPILING_SECONDS = 1.0
_PAUSE_SHARE = 0.5  # so a kernel that takes under a third of a program's time is left as it is
_PREBUILT = Path(__file__).with_name("prebuilt")  # only a wheel has it
_NO_FMA = (
    "this processor has no fused multiply-add (FMA), or a virtual machine, an emulator or "
    "NUMBA_CPU_NAME hides it. Results are the same, but distances can take 1,000 times as long"
)
kernels: dict[Hashable, Callable[..., Any]] = {}


def _wait_for_compiler() -> None:
    """Python forks even if this raises, so it waits through Ctrl-C."""
    while True:
        with suppress(KeyboardInterrupt):
            return compiler_lock.acquire()


# A child has none of its parent's other threads, and would wait for ever for the locks they held.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_compiler,
        after_in_parent=compiler_lock.release,
        after_in_child=compiler_lock.release,
    )


def _kind(value: Any) -> Any:
    """All that the machine code depends on, of an argument."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, "C" if flags.c_contiguous else "A"
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    return _PLAIN_NUMBERS.get(kind := type(value), kind)


def numba_type(kind: Any) -> Any:
    """Of a `_kind`."""
    if not isinstance(kind, tuple):
        return numba.types.none if kind is NoneType else numba.from_dtype(np.dtype(kind))
    if isinstance(kind[0], np.dtype):
        return numba.types.Array(numba.from_dtype(kind[0]), *kind[1:])
    return numba.types.BaseTuple.from_types([*map(numba_type, kind[1:])], kind[0])


@cache
def cache_folder() -> Path | None:
    """Where Numba would keep this file's code: beside it if it can, or in the user's cache."""
    try:
        if not numba.config.CACHE_DIR:
            return Path(numba_cache_folder(_once))
        (folder := Path(numba.config.CACHE_DIR, "gpuclust")).mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):  # no folder is writable
        return None
    return folder


def _file(name: str) -> Path:
    return Path(cache_folder() or os.devnull, f"{name}.kernel")


class Kernel:
    """`wrap(body)` from the cache, or else from the wheel, or else from the compiler."""

    def __init__(self, wrap: Callable[..., Any], body: Callable[..., Any], kind: Any) -> None:
        self.__name__, self._functions, self._kind = body.__name__, [wrap, body], kind
        self._may_improve, self._seconds_used, self._last_ended = False, 0.0, 0.0
        with compiler_lock:
            self._name = f"{self.__name__}_{kernel_identity(self._functions, (kind, _TOOLCHAIN))}"
            self._entry: Any = None
            if IS_FOR_WHEEL:
                self._name = self._name_in_wheel()
            elif USES_WHEEL and not os.path.exists(_file(self._name)):
                self._load_from_wheel()
            if self._entry is None:
                self._compile()

    def _name_in_wheel(self) -> str:
        identity = portable_identity(self._functions, (self._kind, _WHEELS_PLATFORM))
        return f"{self.__name__}_{identity}"

    def _load_from_wheel(self) -> None:
        if _PREBUILT.is_dir():
            name = self._name_in_wheel()
            if (code := saved_bytes(_PREBUILT / f"{name}.kernel")) is not None:
                self._entry, self._may_improve = loaded(code, name), True

    @recurses_deeply
    def _build(self) -> bytes:
        wrap, body = self._functions
        return object_file(wrap(body), tuple(map(numba_type, self._kind[1:])), self._name)

    @compiler_lock
    def _compile(self) -> None:
        self._entry = loaded(cached_bytes(_file(self._name), self._build), self._name)

    def _compile_unseen(self) -> None:
        is_silenced.set(True)
        self._compile()

    def __call__(self, *arguments: Any) -> Any:
        if not self._may_improve:
            return self._entry(arguments)
        if self._seconds_used > WORTH_COMPILING_SECONDS:  # the wheel's code serves meanwhile
            self._may_improve = False
            with suppress(RuntimeError):  # the interpreter is shutting down
                threading.Thread(target=self._compile_unseen, name="gpuclust", daemon=False).start()
        started, result, ended = perf_counter(), self._entry(arguments), perf_counter()
        # Time during which several threads run it counts once, and a pause gives some time back.
        pause = max(started - self._last_ended, 0)
        self._seconds_used = max(self._seconds_used - pause * _PAUSE_SHARE, 0)
        self._seconds_used += ended - max(started, self._last_ended)
        self._last_ended = ended
        return result


def _off_main_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Ctrl-C goes to the main thread, and inside LLVM's callbacks it breaks the compile."""
    if threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    return on_another_thread(partial(function, *arguments), outlives_program=True)


def kernel_for(
    wrap: Callable[..., Any], body: Callable[..., Any], *example: Any
) -> Callable[..., Any]:
    """`wrap(body)`, compiled for arguments of exactly the example's types."""
    key = wrap, body, _kind(example)
    if (known := kernels.get(key)) is None:
        if LACKS_FMA and not kernels:
            warn_caller(_NO_FMA, RuntimeWarning)
        known = kernels[key] = _off_main_thread(Kernel, *key)
    return known


def _once(body: Callable[..., Any]) -> Callable[..., Any]:
    return lambda arguments: body(*arguments)


def compiled(body: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """A formula and its arguments, ready to run at once on any thread."""
    return partial(kernel_for(_once, body, arguments), arguments)


def call(body: Callable[..., Any], *arguments: Any) -> Any:
    """Run a formula, compiled, on this thread. It may return numbers, but no arrays."""
    return kernel_for(_once, body, arguments)(arguments)
