"""Telling those who write a cut as MATLAB or SciPy does what to write here."""

from collections.abc import Callable
from functools import wraps
from numbers import Real
from typing import Any, cast

_OUR_NAME = {"linkage": "method", "distance": "metric"}
_SCIPYS_CRITERIA = {"maxclust": "maxclust", "distance": "height"}


def _as_keywords(arguments: tuple[Any, ...], criterion: Any) -> str:
    names, values = arguments[::2], arguments[1::2]
    if len(names) == len(values) and all(isinstance(name, str) for name in names):
        ours = (_OUR_NAME.get(name.lower(), name.lower()) for name in names)
        options = dict(zip(ours, values, strict=True))
        if "cutoff" in options:
            options.setdefault("criterion", criterion or "inconsistent")
        return ", ".join(f"{name}={value!r}" for name, value in options.items())
    if not isinstance(limit := arguments[0], Real):
        return "maxclust=k"
    # MATLAB reads a lone number as a count if it is whole and at least 2.
    guess = "maxclust" if float(limit) >= 2 and float(limit).is_integer() else "inconsistent"
    criterion = str(values[0] if values else criterion or guess)
    keyword = _SCIPYS_CRITERIA.get(criterion)
    return f"{keyword}={limit}" if keyword else f'cutoff={limit}, criterion="inconsistent"'


def cut_by_keywords[Function: Callable[..., Any]](function: Function) -> Function:
    """For a function that takes one argument by position."""

    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if arguments[1:]:
            name, first = function.__name__, function.__code__.co_varnames[0]
            written = _as_keywords(arguments[1:], keywords.get("criterion"))
            raise TypeError(f"{name} takes its options by name: write {name}({first}, {written})")
        return function(*arguments, **keywords)

    return cast(Function, checked)
