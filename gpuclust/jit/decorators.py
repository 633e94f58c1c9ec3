"""Decorators that make plain Python functions callable from compiled code on either device.

Each returns the function itself, so formulas also run uncompiled, in tests and on NumPy arrays.
Formulas cannot allocate, because Numba's runtime is off.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from numba.extending import overload

from gpuclust.jit.numba_internals import FORMULA_OPTIONS

type Array = Any  # NumPy's or CuPy's
type Real = Any  # one number, or Lanes of them
type Record = Any  # a named tuple of arrays, numbers and other records


def formula[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call `function`."""
    overload(function, strict=False, jit_options=FORMULA_OPTIONS)(lambda *args: function)
    return function


def generic[Function: Callable[..., Any]](default: Function) -> Function:
    """Make `f(record, ...)` call the method `f` of the record's class, or else `default`.

    Compiled code cannot call a named tuple's methods itself. The choice is made at compile time.
    """

    def method_of(kind: type) -> Callable[..., Any]:
        return getattr(kind, default.__name__, default)

    @wraps(default)
    def dispatch(record: Record, *args: Any) -> Any:
        return method_of(type(record))(record, *args)

    overload(dispatch, strict=False, jit_options=FORMULA_OPTIONS)(
        lambda record, *args: method_of(record.instance_class)
    )
    vars(dispatch)["method_name"] = default.__name__
    return dispatch  # type: ignore[return-value]
