"""Atomic operations on an entry of an int64 array, which other threads use too."""

from typing import Any

from llvmlite import ir
from numba.types import int64, void

from gpuclust.jit.decorators import Array
from gpuclust.jit.primitives import call_named, compiled_as, is_gpu, primitive


def _update(operation: str, order_on_cpu: str) -> Any:
    def emit(builder: Any, result: Any, array: Any, index: Any, number: Any) -> Any:
        order = "monotonic" if is_gpu(builder) else order_on_cpu
        return builder.atomic_rmw(operation, builder.gep(array.data, [index]), number, order)

    return compiled_as(lambda array, index, number: int64(array, int64, int64), emit)


@_update("min", "monotonic")
def atomic_min(array: Array, index: int, number: int) -> None:
    array[index] = min(array[index], number)


@_update("add", "acq_rel")
def atomic_add(array: Array, index: int, number: int) -> int:
    """Gives the entry as it was. On a CPU it also acquires and releases."""
    array[index] += number
    return array[index] - number


@primitive(lambda array, index: int64(array, int64))
def acquire(builder: Any, result: Any, array: Any, index: Any) -> Any:
    """Read the entry, and see all that was written before it was released. Only on a CPU."""
    return builder.load_atomic(builder.gep(array.data, [index]), "acquire", 8)


@primitive(lambda array, index, number: void(array, int64, int64))
def release(builder: Any, result: Any, array: Any, index: Any, number: Any) -> None:
    builder.store_atomic(number, builder.gep(array.data, [index]), "release", 8)


@primitive(lambda: void)
def pause(builder: Any, result: Any) -> None:
    """In a waiting loop, leaves the core to its other hardware thread."""
    if builder.module.triple.startswith("x86_64"):
        call_named(builder, ir.VoidType(), "llvm.x86.sse2.pause")
