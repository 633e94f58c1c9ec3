"""From a Python function to an object file, and from that to something that Python can call.

A kernel's entry unpacks the arguments, releases the GIL and packs the result. The caller has
already matched the arguments' types, so nothing is checked again. Only the stable interfaces of
Python and NumPy are used, so the machine code outlives their versions, and Numba's.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

from llvmlite import binding, ir
from numba import types

from gpuclust.jit.numba_internals import cgutils, context, lowered
from gpuclust.jit.primitives import INT32, call_named
from gpuclust.jit.processor import IS_X86, TARGET, TRIPLE

# Python's own fields come before NumPy's in an array object.
OBJECT_HEADER_BYTES = object.__basicsize__
_WORD, _POINTER = ir.IntType(64), cgutils.voidptr_t
_ARRAY_OBJECT = ir.LiteralStructType(
    # the header, the data, the number of axes, the shape, the strides
    [ir.ArrayType(ir.IntType(8), OBJECT_HEADER_BYTES), _POINTER, INT32, _POINTER, _POINTER]
)
_ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)


def _conversions(kind: Any) -> tuple[Any, str, str]:
    """The C type that carries a number, and Python's functions to that and from it."""
    if isinstance(kind, types.Float):
        return types.float64, "PyFloat_AsDouble", "PyFloat_FromDouble"
    if not isinstance(kind, types.Integer):
        raise TypeError(f"a kernel takes arrays, and takes or gives numbers and tuples, not {kind}")
    if kind.signed:
        return types.int64, "PyLong_AsLongLong", "PyLong_FromLongLong"
    return types.int64, "PyLong_AsUnsignedLongLongMask", "PyLong_FromUnsignedLongLong"


def _unpacked_array(builder: Any, kind: Any, value: Any) -> Any:
    fields = builder.load(builder.bitcast(value, _ARRAY_OBJECT.as_pointer()))
    array = context().make_array(kind)(context(), builder)
    array.data = builder.bitcast(builder.extract_value(fields, 1), array.data.type)
    for name, place in ("shape", 3), ("strides", 4):
        axes = builder.bitcast(builder.extract_value(fields, place), array.shape.type.as_pointer())
        setattr(array, name, builder.load(axes))
    array.nitems = reduce(builder.mul, cgutils.unpack_tuple(builder, array.shape), _WORD(1))
    array.itemsize = _WORD(context().get_abi_sizeof(context().get_data_type(kind.dtype)))
    return array._getvalue()


def _items(builder: Any, kinds: Any, value: Any) -> list[Any]:
    return [
        _unpacked(builder, kind, call_named(builder, _POINTER, "PyTuple_GetItem", value, _WORD(i)))
        for i, kind in enumerate(kinds)
    ]


def _unpacked(builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return _unpacked_array(builder, kind, value)
    if isinstance(kind, types.BaseTuple):
        return context().make_tuple(builder, kind, _items(builder, kind, value))
    if kind == types.none:
        return context().get_dummy_value()
    if isinstance(kind, types.Boolean):
        return cgutils.is_not_null(builder, call_named(builder, INT32, "PyObject_IsTrue", value))
    wide, name, _ = _conversions(kind)
    number = call_named(builder, context().get_value_type(wide), name, value)
    return context().cast(builder, number, wide, kind)


def _packed(builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        packed = call_named(builder, _POINTER, "PyTuple_New", _WORD(len(kind)))
        for i, part in enumerate(kind):
            item = _packed(builder, part, builder.extract_value(value, i))
            call_named(builder, INT32, "PyTuple_SetItem", packed, _WORD(i), item)
        return packed
    if kind == types.none:
        none = context().get_c_value(builder, ir.IntType(8), "_Py_NoneStruct")
        call_named(builder, ir.VoidType(), "Py_IncRef", none)
        return none
    if isinstance(kind, types.Boolean):
        return call_named(builder, _POINTER, "PyBool_FromLong", builder.zext(value, _WORD))
    wide, _, name = _conversions(kind)
    return call_named(builder, _POINTER, name, context().cast(builder, value, kind, wide))


def _entry_module(name: str, signature: Any, call: Callable[..., Any]) -> Any:
    """IR that defines `PyObject *name(PyObject *arguments)`."""
    module = context().create_module(name)
    entry = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    values = _items(builder, signature.args, entry.args[0])
    overflowed = cgutils.is_not_null(builder, call_named(builder, _POINTER, "PyErr_Occurred"))
    with builder.if_then(overflowed, likely=False):
        builder.ret(_POINTER(None))
    thread = call_named(builder, _POINTER, "PyEval_SaveThread")
    raised, result = call(builder, values)
    call_named(builder, ir.VoidType(), "PyEval_RestoreThread", thread)
    with builder.if_then(raised, likely=False):
        # Numba gives this symbol the class's own address.
        error = context().get_c_value(builder, ir.IntType(8), "PyExc_RuntimeError")
        message = context().insert_const_string(module, f"gpuclust's kernel {name} has a bug")
        call_named(builder, ir.VoidType(), "PyErr_SetString", error, message)
        builder.ret(_POINTER(None))
    builder.ret(_packed(builder, signature.return_type, result))
    return module


def _new_machine() -> Any:
    return binding.Target.from_triple(TRIPLE).create_target_machine(
        *TARGET, opt=3, reloc="static" if IS_X86 else "default", jit=True
    )


_machine = cache(_new_machine)


def optimised(function: Callable[..., Any], kinds: tuple[Any, ...], name: str) -> Any:
    """An LLVM module whose only public symbol is the entry, `name`."""
    module = lowered(function, kinds, partial(_entry_module, name))
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != name:
            symbol.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    builder = binding.create_pass_builder(_machine(), tuning)
    builder.getModulePassManager().run(module, builder)
    return module


def object_file(function: Callable[..., Any], kinds: tuple[Any, ...], name: str) -> bytes:
    return _machine().emit_object(optimised(function, kinds, name))


@cache
def _engine() -> Any:
    empty = binding.parse_assembly("")
    empty.triple = TRIPLE
    return binding.create_mcjit_compiler(empty, _new_machine())  # which takes the machine over


def loaded(code: bytes, name: str) -> Callable[[tuple[Any, ...]], Any]:
    """The object file's entry, which takes the function's arguments as one tuple."""
    _engine().add_object_file(binding.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return _ENTRY(_engine().get_function_address(name))
