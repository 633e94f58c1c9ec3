"""Compiled kernels on disk, one file each. A damaged file or a full disk is only a miss.

A kernel's name changes exactly when its machine code may. Numba's own cache notices a change only
in the kernel's file. This follows the bytecode through every function, record and constant that it
refers to, and so ignores comments and unrelated code.
"""

import re
import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from inspect import isfunction, ismodule, unwrap
from itertools import product
from operator import attrgetter
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import xxhash

from gpuclust.runtime.progress import Notice

# What these do reaches the machine code by side effect, so their text counts for every kernel.
_COMPILER_MODULES = (
    *("decorators", "primitives", "hints", "arithmetic", "simd", "atomics", "products"),
    *("numba_internals", "machine_code"),
)
_COMMENT_OR_DOCSTRING = re.compile(r'^ *"""(?s:.*?)"""$|(?:^| ) *# .*$', re.MULTILINE)
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "numba", ""}
_DIGEST_BYTES = 8
_NOTICE = Notice("compiling, once for this kind of call", after_seconds=1.0)


def _digest(texts: Iterable[str]) -> str:
    return xxhash.xxh3_128_hexdigest("\n".join(texts).encode())


def _compiler_digest() -> str:
    files = (Path(__file__).with_name(f"{name}.py") for name in _COMPILER_MODULES)
    code = (_COMMENT_OR_DOCSTRING.sub("", file.read_text("utf-8")) for file in files)
    return _digest(line for text in code for line in text.splitlines() if line)


_COMPILER = _compiler_digest()  # now, since the files may be edited while this process runs


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _bytecode(function: Any) -> list[Any]:
    def is_used(constant: Any) -> bool:
        return constant is None or constant is not function.__doc__

    return [
        (code.co_code, code.co_argcount, code.co_names, [c for c in code.co_consts if is_used(c)])
        for code in _nested(function.__code__)
    ]


def _surroundings(function: Any) -> list[Any]:
    """The values that a function takes from outside itself."""
    names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
    parts, scope = [function.__defaults__], function.__globals__
    for value in (scope[name] for name in names if name in scope):
        if ismodule(value) and value.__name__.partition(".")[0] not in _LIBRARIES:
            parts += (vars(value)[name] for name in names if name in vars(value))
        else:
            parts.append(value)
    return [*parts, *(cell.cell_contents for cell in function.__closure__ or ())]


class _Walk:
    """Spells out values, and then each function that they lead to."""

    def __init__(self) -> None:
        self.functions: dict[Any, int] = {}
        self.records: dict[type, None] = {}
        self.method_names: dict[str, None] = {}

    def text(self, value: Any) -> str:
        if isinstance(value, tuple | list):
            record = self.text(type(value)) if hasattr(value, "_fields") else ""
            return f"{record}({','.join(map(self.text, value))})"
        if isinstance(value, np.ndarray):
            return repr((value.dtype.str, value.shape, value.tobytes()))
        if isinstance(value, np.generic):
            return self.text(np.asarray(value))
        if ismodule(value):
            return value.__name__
        if callable(value):
            return self._text_of_definition(value)
        is_plain = isinstance(value, int | float | str | bytes | np.dtype | slice | None)
        return repr(value) if is_plain else type(value).__name__

    def _text_of_definition(self, value: Any) -> str:
        if name := getattr(value, "method_name", None):  # a `generic`
            self.method_names[name] = None
        value = unwrap(value)
        module = getattr(value, "__module__", None) or ""
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
        if hasattr(value, "_fields"):
            self.records[value] = None
            return name + self.text((value._fields, [*value._field_defaults.values()]))
        package, _, stem = module.rpartition(".")
        is_counted = package == __package__ and stem in _COMPILER_MODULES
        if isfunction(value) and not is_counted and module.partition(".")[0] not in _LIBRARIES:
            return f"{name}#{self.functions.setdefault(value, len(self.functions))}"
        return f"{module.partition('.')[0]}.{name}"

    def texts(self, start: Any, own_text: Callable[[Any], Any]) -> Iterator[str]:
        yield self.text(start)
        done = 0
        while True:
            found = len(self.functions), len(self.records), len(self.method_names)
            pairs = [*product(self.records, self.method_names)]
            yield self.text([getattr(record, name, None) for record, name in pairs])
            for function in [*self.functions][done:]:
                yield self.text((own_text(function), _surroundings(function)))
                done += 1
            if found == (len(self.functions), len(self.records), len(self.method_names)):
                return


def kernel_identity(functions: list[Callable[..., Any]], kind: Hashable) -> str:
    """`kind` holds the arguments' types, and whatever else the compiler's output depends on."""
    start = sys.implementation.cache_tag, _COMPILER, functions, kind
    return _digest(_Walk().texts(start, _bytecode))


@cache
def _package_digest() -> str:
    files = Path(__file__).parents[1].rglob("*.py")
    return _digest(sorted(xxhash.xxh3_64_hexdigest(file.read_bytes()) for file in files))


def portable_identity(functions: list[Callable[..., Any]], kind: Hashable) -> str:
    """The same under every Python: the whole package's text stands in for the bytecode."""
    start = _package_digest(), functions, kind
    return _digest(_Walk().texts(start, attrgetter("__module__", "__code__.co_firstlineno")))


def saved_bytes(file: Path) -> bytes | None:
    with suppress(OSError):
        saved = file.read_bytes()
        if xxhash.xxh64_digest(content := saved[:-_DIGEST_BYTES]) == saved[-_DIGEST_BYTES:]:
            return content
    return None


def cached_bytes(file: Path, build: Callable[[], bytes]) -> bytes:
    if (content := saved_bytes(file)) is not None:
        return content
    with _NOTICE:
        content = build()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as drafts:
            draft = Path(drafts, file.name)
            draft.write_bytes(content + xxhash.xxh64_digest(content))
            draft.replace(file)  # other processes see all of it or none
    return content
