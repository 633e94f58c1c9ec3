"""Moving Lanes to and from memory. Positions are flat indices into C-ordered arrays."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gpuclust.jit.code_dot import shuffled
from gpuclust.jit.lanes import Lanes, convert
from gpuclust.jit.numba_internals import cgutils

# Four rows against this many float64 lanes fill half of AVX2's registers with totals.
WIDTH = 8

_INDEX = ir.IntType(32)


def pointer_to(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """The address of `array[position]`, which are the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), pointee.as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, position: Any, count: Any) -> Any:
    """`count` neighbouring entries; `count` is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(pointer_to(context, builder, signature, values, vector), align=1)

    return lanes(array, position, count), emit


@intrinsic
def fetch(typing: Any, array: Any, position: Any) -> Any:
    """One entry, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_data_type(array.dtype)
        return builder.load(pointer_to(context, builder, signature, values, element))

    return array.dtype(array, position), emit


@intrinsic
def store(typing: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write all the lanes, rounding float64 to a float32 array's precision."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(Lanes(array.dtype, lanes.count))
        stored = values[2] if array.dtype == lanes.dtype else builder.fptrunc(values[2], vector)
        builder.store(stored, pointer_to(context, builder, signature, values, vector), align=1)
        return context.get_dummy_value()

    return types.void(array, position, lanes), emit


@intrinsic(prefer_literal=True)
def repeated(typing: Any, number: Any, count: Any) -> Any:
    """The same number in `count` lanes; `count` is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(types.unliteral(number), count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return convert(context, builder, values[0], number, lanes)

    return lanes(number, count), emit


@intrinsic
def load_like(typing: Any, array: Any, position: Any, model: Any) -> Any:
    """As many neighbouring entries as `model` has lanes."""
    lanes = Lanes(array.dtype, model.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(pointer_to(context, builder, signature, values, vector), align=1)

    return lanes(array, position, model), emit


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    return lanes.dtype(lanes, index), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def with_lane(typing: Any, lanes: Any, index: Any, number: Any) -> Any:
    """A copy of `lanes` with one lane replaced."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.cast(builder, values[2], number, lanes.dtype)
        return builder.insert_element(values[0], element, values[1])

    return lanes(lanes, index, number), emit


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, several: Any, step: Any) -> Any:
    """A pointer to a tuple's Lanes, `step` entries apart. To index the tuple would be a branch."""
    if not isinstance(step, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element, apart = context.get_value_type(several.dtype.dtype), step.literal_value
        room = cgutils.alloca_once(builder, element, size=len(several) * apart)
        for i, lanes in enumerate(cgutils.unpack_tuple(builder, values[0])):
            place = builder.gep(room, [_INDEX(i * apart)])
            builder.store(lanes, builder.bitcast(place, lanes.type.as_pointer()), align=1)
        return room

    return types.CPointer(several.dtype.dtype)(several, step), emit


@intrinsic(prefer_literal=True)
def stack_room(typing: Any, like: Any, count: Any) -> Any:
    """A pointer to `count` numbers of the type of `like`; `count` is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    number = types.unliteral(like)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(number), count.literal_value)

    return types.CPointer(number)(like, count), emit


@intrinsic
def shifted(typing: Any, lanes: Any) -> Any:
    """Each lane's predecessor. The first has none, and stays."""
    order = [0, *range(lanes.count - 1)]
    return lanes(lanes), lambda _, builder, __, args: shuffled(builder, args[0], order)


@intrinsic
def mask_bits(typing: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of a comparison."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def as_float32(typing: Any, lanes: Any) -> Any:
    result = Lanes(types.float32, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(result))

    return result(lanes), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or the number of bits if none is."""
    return bits(bits), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(0))


@intrinsic
def as_float64(typing: Any, lanes: Any) -> Any:
    """float32 or float64 lanes as float64."""
    result = Lanes(types.float64, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(values[0], context.get_value_type(result))  # keeps equal types

    return result(lanes), emit
