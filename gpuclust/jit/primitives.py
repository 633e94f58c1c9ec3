"""How a function is compiled into LLVM's instructions, for numbers or for SIMD vectors of them.

Lanes are LLVM vectors as a Numba type, so that one formula serves one pair or a vector of pairs.
LLVM splits them to suit the processor. Only the CPU back end makes them.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from gpuclust.jit.numba_internals import cgutils

BIT, INT32 = ir.IntType(1), ir.IntType(32)
_ANY_OPERANDS = [[types.VarArg(types.Any)]]


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def compiled_as[Function: Callable[..., Any]](
    typer: Callable[..., Any], emit: Callable[..., Any], patterns: Any = _ANY_OPERANDS
) -> Callable[[Function], Function]:
    """Compile calls of the decorated function, on either device, as `emit` writes them.

    `typer` takes the operands' Numba types. It gives the result's type, or a signature to which
    they are cast. `emit(builder, result, *operands)` takes the result's LLVM type and LLVM's
    values. An array comes with its fields, such as `data`, and a literal type as a plain int.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def operand(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value)
            return kind.literal_value if isinstance(kind, types.IntegerLiteral) else value

        result = context.get_value_type(signature.return_type)
        return emit(builder, result, *map(operand, signature.args, values))

    def register(function: Function) -> Function:
        type_callable(function)(lambda context: typer)
        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)
        return function

    return register


def primitive(typer: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """For a function that is its own `emit`. Only compiled code calls it, with the operands."""
    return lambda emit: compiled_as(typer, emit)(emit)


def is_gpu(builder: Any) -> bool:
    return "nvptx" in builder.module.triple


def call_named(builder: Any, result: Any, name: str, *operands: Any) -> Any:
    """Call a function of LLVM's or of a library, which gives that type of result."""
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def address(builder: Any, array: Any, position: Any, pointee: Any) -> Any:
    """Of an entry of a flat array, or of `stack_room`, as a pointer to that type."""
    entry = builder.gep(getattr(array, "data", array), [position])
    return builder.bitcast(entry, pointee.as_pointer())


def shuffled(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(order))(order))


def broadcast(builder: Any, number: Any, count: int) -> Any:
    blank = ir.VectorType(number.type, count)(ir.Undefined)
    return shuffled(builder, builder.insert_element(blank, number, INT32(0)), [0] * count)


def _signature(operands: Sequence[Any], result: Any) -> Any:
    """Numbers are cast to the element type of the Lanes among them, or else to 64 bits."""
    lanes = [kind for kind in operands if isinstance(kind, Lanes)]
    wide = types.float64 if any(isinstance(k, types.Float) for k in operands) else types.int64
    dtype = next((kind.dtype for kind in lanes if kind.dtype != types.boolean), wide)
    cast = [kind if isinstance(kind, Lanes | types.Boolean) else dtype for kind in operands]
    return (Lanes(result or dtype, lanes[0].count) if lanes else result or dtype)(*cast)


def elementwise[Function: Callable[..., Any]](
    emit: Callable[..., Any], result: Any = None, patterns: Any = _ANY_OPERANDS
) -> Callable[[Function], Function]:
    """As `compiled_as`, for up to three numbers or Lanes, which `emit` gets at one type and width.

    `result` is the type of each lane of the result, if that is not the operands'.
    """

    def typer(first: Any, second: Any = None, third: Any = None) -> Any:
        operands = [kind for kind in (first, second, third) if kind is not None]
        is_ours = patterns is _ANY_OPERANDS or any(isinstance(kind, Lanes) for kind in operands)
        return _signature(operands, result) if is_ours else None

    def emit_spread(builder: Any, kind: Any, *operands: Any) -> Any:
        def spread(x: Any) -> Any:
            is_lone = isinstance(kind, ir.VectorType) and not isinstance(x.type, ir.VectorType)
            return broadcast(builder, x, kind.count) if is_lone and x.type != BIT else x

        return emit(builder, kind, *map(spread, operands))

    return compiled_as(typer, emit_spread, patterns)


def _define(function: Callable[..., Any], on_floats: str, on_integers: str) -> None:
    """Give Lanes one of Python's operators, as those methods of the builder, or that comparison."""
    compares = not on_integers.isidentifier()

    def emit(builder: Any, result: Any, left: Any, right: Any) -> Any:
        is_float = isinstance(left.type.element, ir.FloatType | ir.DoubleType)
        if compares:
            compare = builder.fcmp_ordered if is_float else builder.icmp_signed
            return compare(on_integers, left, right)
        return getattr(builder, on_floats if is_float else on_integers)(left, right)

    patterns = (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)
    elementwise(emit, types.boolean if compares else None, patterns)(function)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.truediv, "fdiv", "sdiv")
_define(operator.and_, "and_", "and_")
_define(operator.or_, "or_", "or_")
_define(operator.xor, "xor", "xor")
_define(operator.lshift, "shl", "shl")
_define(operator.rshift, "ashr", "ashr")
_define(operator.lt, "<", "<")
_define(operator.le, "<=", "<=")
_define(operator.gt, ">", ">")
_define(operator.ge, ">=", ">=")
_define(operator.eq, "==", "==")
_define(operator.ne, "!=", "!=")
