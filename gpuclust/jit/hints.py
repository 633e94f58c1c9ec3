"""Hints to the compiler and the memory system. They change no result."""

from typing import Any

from llvmlite import ir
from numba.types import boolean, int64, void

from gpuclust.jit.decorators import Array
from gpuclust.jit.primitives import BIT, INT32, address, call_named, compiled_as, is_gpu


def _emit_keep_rolled(builder: Any, result: Any) -> None:
    if not is_gpu(builder):
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=("convergent", "nounwind"))


@compiled_as(lambda: void, _emit_keep_rolled)
def keep_rolled() -> None:
    """Leave the enclosing loop as it is: unrolling spills a tile's totals out of registers."""


def _emit_prefetch(builder: Any, result: Any, array: Any, index: Any) -> None:
    if not is_gpu(builder):
        entry, how = address(builder, array, index, ir.IntType(8)), (0, 3, 1)  # read, keep, data
        call_named(builder, ir.VoidType(), "llvm.prefetch.p0", entry, *map(INT32, how))


@compiled_as(lambda array, index: void(array, int64), _emit_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Start fetching an entry of a flat array. The index may be out of range."""


@compiled_as(lambda i: int64(int64), lambda builder, kind, i: builder.and_(i, kind(2**62 - 1)))
def natural(index: int) -> int:
    """An index that is promised not to be negative, which spares Numba's test at each use.

    On x86 its mask may wait for an unrelated register, and so chain the steps of a loop. For a
    lone subscript in a hot loop, np.uint64 does the same with no instruction.
    """
    return index


def _emit_rarely(builder: Any, result: Any, condition: Any) -> Any:
    return call_named(builder, BIT, "llvm.expect.i1", condition, BIT(0))


@compiled_as(lambda condition: boolean, _emit_rarely)
def rarely(condition: bool) -> bool:
    """Keep this a branch: a conditional move would make each step of a loop wait for the last."""
    return condition
