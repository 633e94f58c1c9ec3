"""Keeping NumPy's matrix routines within the cores that a call may use.

Left alone, BLAS starts a thread for each core, whatever the CPU quota or the other MPI ranks. Those
threads spin after each product, on the cores that the kernels need next.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from gpuclust.runtime import limits

_PRODUCTS_A_THREAD = 2**32  # about as long as the spinning lasts
_is_limited = Lock()


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # small calls are spared its import

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads_for(products: int) -> Iterator[None]:
    """Within the block, BLAS has no more threads than that many multiplications repay."""
    # The limit is the whole process's. A second caller would restore the first one's for good.
    if not _is_limited.acquire(blocking=False):
        yield
        return
    try:
        allowed = (library["num_threads"] or 1 for library in _libraries().info())
        wanted = 1 + products // _PRODUCTS_A_THREAD
        with _libraries().limit(limits=min(wanted, limits.thread_count(), *allowed)):
            yield
    finally:
        _is_limited.release()
