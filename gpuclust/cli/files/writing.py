"""Writing a result in the format that a path's extension names, whole or not at all."""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import scipy

from gpuclust.cli.files.formats import NEWICK_FORMATS, PARQUET_FORMATS
from gpuclust.cli.files.options import STANDARD_STREAM
from gpuclust.jit.decorators import Array
from gpuclust.runtime.signals import handling
from gpuclust.runtime.whole_file import written_whole

TABLE_FORMATS = ".csv", ".tsv", ".parquet"
ARRAY_FORMATS = ".npy", ".mat", *TABLE_FORMATS
TREE_FORMATS = *ARRAY_FORMATS, *NEWICK_FORMATS
_MOST_MAT_BYTES = 2**31 - 2**10  # the limit of one variable in MATLAB's v7 format
AN_INPUT = "an input"


def extension_of(path: Path) -> str:
    return ".csv" if path == STANDARD_STREAM else path.suffix.lower()


def _why_unwritable(path: Path, taken: Mapping[Path, str]) -> str | None:
    """`taken` gives the role of each file that must not be overwritten."""
    target = Path(os.path.realpath(path))
    for other, role in taken.items():
        real = Path(os.path.realpath(other))
        if target == real or (target.exists() and real.exists() and target.samefile(real)):
            return f"that is also {role}, and would be overwritten"
        if role == AN_INPUT and real in target.parents and extension_of(path) in PARQUET_FORMATS:
            return f"it would become a part of the table {other}"
    if path == STANDARD_STREAM:
        return None
    if not target.parent.is_dir():
        return f"there is no folder {target.parent}"
    if target.exists() and not target.is_file():
        return "that is a folder or a device, not a file"
    if target.exists() and not os.access(target, os.W_OK):
        return "that file is read-only"
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        return f"cannot write in {target.parent} ({error.strerror})"
    return None


def check_destinations(
    outputs: Mapping[str, tuple[Path, Sequence[str]]], others: Mapping[Path, str]
) -> None:
    """`outputs` maps options to paths and allowed extensions. `others` must not be overwritten."""
    taken = {path: role for path, role in others.items() if path != STANDARD_STREAM}
    for option, (path, extensions) in outputs.items():
        if extension_of(path) not in extensions:
            raise ValueError(f"{option} {path}: the name must end in one of {' '.join(extensions)}")
        if fault := _why_unwritable(path, taken):
            raise ValueError(f"{option} {path}: {fault}")
        taken[path] = f"where {option} goes"


def _terminate(number: int) -> None:
    raise SystemExit(128 + number)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which then replaces `path` or the file that `path` links to."""
    try:
        # A job that is stopped at its time limit must not leave the temporary file behind.
        with handling("SIGTERM", _terminate), written_whole(path) as temporary:
            yield temporary
    except OSError as error:
        kept = ". The older file is unchanged" if path.exists() else ""
        raise OSError(f"cannot write {path}: {error.strerror or error}{kept}") from None


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD_STREAM:
        sys.stdout.flush()
        # Under PYTHONUNBUFFERED, sys.stdout.buffer may write only part of what it is given.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
        return
    with replacing(path) as temporary, temporary.open("wb") as file:
        yield file


class Result(NamedTuple):
    """One result in the form that each format takes."""

    variables: Mapping[str, Any]  # for .mat; the first is what .npy gets
    columns: Callable[[], Sequence[tuple[str, Any]]]  # for tables
    vectors_as: str = "column"  # in .mat; MATLAB takes distances as a row


def check_size(path: Path, size: int, names: Any = None) -> None:
    """Refuse a result of this many bytes, or these row names, if a .mat file cannot hold it."""
    if extension_of(path) != ".mat":
        return
    if names is not None:  # each is padded to the longest, at 2 bytes a character
        size = max(size, 2 * len(names) * max(map(len, names.to_pylist())))
    if size > _MOST_MAT_BYTES:
        raise ValueError(
            f"{path} would hold {size / 1e9:,.1f} GB, and a .mat file takes 2 GB: write .npy"
        )


def _for_matlab(values: Any) -> Array:
    """MATLAB computes in doubles, and takes names as a matrix of characters."""
    if isinstance(values, np.ndarray):
        return values if values.dtype.kind == "f" else values.astype(np.float64)
    texts = values.to_pylist()
    if not "".join(texts).isascii():  # a character of MATLAB's has 16 bits
        texts = [re.sub("[^\0-\uffff]", "\ufffd", text) for text in texts]
    return np.strings.ljust(np.array(texts), max(1, *map(len, texts)))


def write_result(path: Path, result: Result) -> None:
    extension = extension_of(path)
    with opened(path) as file:
        if extension == ".npy":
            # Given a real file, NumPy writes through C's buffers and can miss a full disk.
            stream: Any = SimpleNamespace(write=file.write)
            np.lib.format.write_array(stream, next(iter(result.variables.values())))
        elif extension == ".mat":
            found = {k: _for_matlab(v) for k, v in result.variables.items() if v is not None}
            scipy.io.savemat(file, found, oned_as=result.vectors_as)
        else:
            from gpuclust.cli.files.columns_out import write_columns

            write_columns(file, extension, result.columns())


def write_tree(path: Path, Z: Array, names: Any) -> None:
    if extension_of(path) in NEWICK_FORMATS:
        from gpuclust.tree.newick import newick_bytes
        from gpuclust.tree.record import read_tree

        with opened(path) as file:
            file.writelines([newick_bytes(read_tree(Z), names), b"\n"])
        return

    def columns() -> list[tuple[str, Array]]:
        left, right = Z[:, :2].T.astype(np.int64)
        return [("left", left), ("right", right), ("height", Z[:, 2])]

    write_result(path, Result({"Z": Z, "labels": names}, columns))


def _reserve(path: Path) -> None:
    """A mapped page that finds the disk full kills the process, so the room is taken first.

    macOS cannot take it, but can tell whether it is there. Windows takes it with the file.
    """
    size = path.stat().st_size
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, size)
    elif sys.platform != "win32" and shutil.disk_usage(path).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def mapped_vector(path: Path, length: int, dtype: Any) -> Iterator[Array]:
    """A .npy file to fill in place, which may be larger than memory. Only the block may use it."""
    with replacing(path) as temporary:
        vector: Array = np.lib.format.open_memmap(temporary, "w+", dtype, (length,))
        # Windows neither renames nor deletes a file that is still mapped.
        with vector.base if sys.platform == "win32" else nullcontext():
            _reserve(temporary)
            yield vector
            vector.flush()
