"""Moving Lanes to and from memory. Positions are flat indices into C-ordered arrays.

Callers leave out each function's first two parameters: `load(array, position, count)`.
"""

from typing import Any

from llvmlite import ir
from numba import TypingError, types
from numba.types import float32, float64, int64

from gpuclust.jit.numba_internals import cgutils
from gpuclust.jit.primitives import BIT, Lanes, address, broadcast, primitive, shuffled

# Four rows against this many float64 lanes fill half of AVX2's registers with totals.
WIDTH = 8


def _constant(count: Any) -> int:
    """Numba first tries a constant as a plain integer, and goes on if that raises."""
    if not isinstance(count, Lanes | types.IntegerLiteral):
        raise TypingError(f"a count of lanes must be a constant or Lanes, not {count}")
    return count.count if isinstance(count, Lanes) else count.literal_value


@primitive(lambda array, position, count: Lanes(array.dtype, _constant(count))(array, int64, count))
def load(builder: Any, result: Any, array: Any, position: Any, count: Any) -> Any:
    """`count` neighbouring entries. It is a constant, or Lanes of which there are as many."""
    return builder.load(address(builder, array, position, result), align=1)


@primitive(lambda array, position: array.dtype(array, int64))
def fetch(builder: Any, result: Any, array: Any, position: Any) -> Any:
    """One entry, without the test for a negative index."""
    return builder.load(builder.gep(array.data, [position]))


@primitive(lambda array, position, lanes: types.void(array, int64, lanes))
def store(builder: Any, result: Any, array: Any, position: Any, lanes: Any) -> None:
    """Write all the lanes, rounding float64 to a float32 array's precision."""
    vector = ir.VectorType(getattr(array, "data", array).type.pointee, lanes.type.count)
    stored = builder.fptrunc(lanes, vector)  # which keeps equal types
    builder.store(stored, address(builder, array, position, vector), align=1)


def _type_repeated(number: Any, count: Any) -> Any:
    dtype = types.unliteral(number)
    return Lanes(dtype, _constant(count))(dtype, count)


@primitive(_type_repeated)
def repeated(builder: Any, result: Any, number: Any, count: Any) -> Any:
    """The same number in `count` lanes, which is as for `load`."""
    return broadcast(builder, number, result.count)


@primitive(lambda lanes, index: lanes.dtype)
def lane(builder: Any, result: Any, lanes: Any, index: Any) -> Any:
    return builder.extract_element(lanes, index)


@primitive(lambda lanes, index, number: lanes(lanes, index, lanes.dtype))
def with_lane(builder: Any, result: Any, lanes: Any, index: Any, number: Any) -> Any:
    """A copy of `lanes` with one lane replaced."""
    return builder.insert_element(lanes, number, index)


def _type_room(like: Any, count: Any) -> Any:
    return types.CPointer(types.unliteral(like)) if isinstance(count, types.Literal) else None


@primitive(_type_room)
def stack_room(builder: Any, result: Any, like: Any, count: int) -> Any:
    """A pointer to `count` numbers of the type of `like`; `count` is a constant."""
    return cgutils.alloca_once(builder, result.pointee, count)


@primitive(lambda lanes: lanes)
def shifted(builder: Any, result: Any, lanes: Any) -> Any:
    """Each lane's predecessor. The first has none, and stays."""
    return shuffled(builder, lanes, [0, *range(result.count - 1)])


@primitive(lambda mask: int64)
def mask_bits(builder: Any, result: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of a comparison."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), result)


@primitive(lambda bits: bits)
def lowest_bit(builder: Any, result: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or the number of bits if none is."""
    return builder.cttz(bits, BIT(0))


@primitive(lambda lanes: Lanes(float32, lanes.count))
def as_float32(builder: Any, result: Any, lanes: Any) -> Any:
    """Of integer lanes."""
    return builder.sitofp(lanes, result)


@primitive(lambda lanes: Lanes(float64, lanes.count))
def as_float64(builder: Any, result: Any, lanes: Any) -> Any:
    """Of float32 or float64 lanes."""
    return builder.fpext(lanes, result)
