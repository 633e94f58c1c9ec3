"""Distances as other programs list them: PHYLIP's matrices, and name, name and distance."""

import re
from collections import Counter
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy  # which loads its submodules on first use

from gpuclust.cli.files.arrays import dataset_of_array
from gpuclust.cli.files.dataset import Dataset, FileTable, read_names
from gpuclust.cli.files.formats import read_utf8
from gpuclust.cli.files.options import FileOptions, assign_roles, refuse_options
from gpuclust.cli.files.sheet import Sheet
from gpuclust.cli.files.spelling import is_number
from gpuclust.inputs.arrow import from_texts, matches, to_numpy
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import require_memory

# A name is one word; or it ends at a tab or at padding; or it is 10 characters, as PHYLIP has it.
_PHYLIP_NAMES = r"\s*(\S+)", r"\s*(\S.*?)(?=\t| {2}|$)", r"(.{1,10})"


class _Misfit(ValueError):
    """Its arguments are the number of the line at fault, and the fault."""


def _numbers(line: int, text: str) -> list[float]:
    try:
        return list(map(float, text.replace(",", ".").split()))
    except ValueError:
        word = next(word for word in text.split() if not is_number(word))
        raise _Misfit(line, f"has {word!r} in place of a distance") from None


def _phylip_rows(lines: list[tuple[int, str]], n: int, pattern: str) -> tuple[Array, list[str]]:
    """A long row may go on over further lines of numbers. A triangle's other half stays 0."""
    square, lines = np.zeros((n, n)), lines[::-1]
    names: dict[str, int] = {}
    for row in range(n):
        line, text = lines.pop()
        _, name, rest = re.split(pattern, text, maxsplit=1)
        name, values = name.strip(), _numbers(line, rest)
        if row == 0:
            on_first_line = len(values)  # 0 or 1 in a lower triangle, as it has a diagonal or not
        wanted = n if on_first_line > 1 else row + on_first_line
        while len(values) < wanted and lines and is_number(lines[-1][1].split()[0]):
            values += _numbers(*lines.pop())
        if len(values) != wanted:
            fault = f"has {len(values):,} distance(s) for {name!r}, where a matrix of {n:,} rows"
            raise _Misfit(line, f"{fault} has {wanted:,}")
        if names.setdefault(name, line) != line:
            raise _Misfit(line, f"repeats the name {name!r} of line {names[name]}")
        if bool(lines) != (row < n - 1):
            fault = f"is row {row + 1:,}, and {'more follow' if lines else 'the last'}"
            raise _Misfit(line, f"{fault}, but the first line counts {n:,} rows")
        square[row, :wanted] = values
    return square, list(names)


def read_phylip(options: FileOptions) -> Dataset:
    """The file has a count, and then each row's name and its distances."""
    texts = enumerate(read_utf8(options.data, options.encoding).splitlines(), 1)
    lines = [(line, text.decode().rstrip()) for line, text in texts if text.strip()]
    line, count = lines.pop(0) if lines else (1, "")
    if not count.strip().isdecimal() or not (n := int(count)):
        raise ValueError(
            f"starts with {count[:40]!r}, but a PHYLIP matrix of distances starts with its "
            "number of rows alone. An alignment needs its distances worked out first, a list of "
            "pairs needs --pairs, and a table needs an extension such as .tsv"
        )
    if n > len(lines):
        raise ValueError(f"line {line} counts {n:,} rows, but {len(lines):,} lines follow")
    require_memory(8 * n * n, f"Reading {options.data}")
    misfits = []
    for pattern in _PHYLIP_NAMES:
        try:
            square, names = _phylip_rows(lines, n, pattern)
            return dataset_of_array(square, options, row_names=names)
        except _Misfit as misfit:
            misfits.append(misfit.args)
    # A looser reading takes a first line of distances for a name, and so gets one line farther.
    farthest = max(misfits, key=lambda misfit: misfit[0])
    line, fault = farthest if farthest[0] > misfits[0][0] + 1 else misfits[0]
    raise ValueError(f"line {line} {fault}")


def _three_columns(sheet: Sheet, options: FileOptions) -> list[int]:
    chosen = assign_roles(sheet.headers, options).data
    if options.columns is None:
        # pandas saves two names as the index, or else an index that only counts the lines.
        index = [k for k in chosen if k in sheet.row_index]
        others = [k for k in chosen if k not in index]
        chosen = others if len(others) == 3 else index + others
    if len(chosen) != 3:
        raise ValueError(
            f"--pairs takes three columns, not {len(chosen):,}. Choose the two names and then the "
            "distance, such as by --columns 1,2,3 for BLAST's and Mash's"
        )
    return chosen


def _names_of_pairs(ends: list[Any], options: FileOptions) -> Any:
    """Sorted, so that the order of the lines cannot change the tree. Whole numbers go by value."""
    if options.names_file is not None:
        return from_texts(read_names(options.names_file))
    names = pc.unique(pa.concat_arrays(ends)).sort()
    are_numbers = matches(names, r"^[0-9]+$").all()
    return names.take(pc.sort_indices(pc.utf8_length(names))) if are_numbers else names


def _refuse_lookalikes(names: Any) -> None:
    """Unicode can write an accented letter in two ways, which would make two rows of one name."""
    accented = names.filter(pc.invert(pc.string_is_ascii(names))).to_pylist()
    for name, count in Counter(normalize("NFC", name) for name in accented).items():
        if count > 1:
            raise ValueError(f"the name {name!r} has accents written in two ways: make them one")


def dataset_of_pairs(sheet: Sheet, options: FileOptions) -> Dataset:
    refuse_options(options, ["names", "weights", "drop_rows", "keep_rows"], "is not for --pairs")
    *sides, last = _three_columns(sheet, options)
    values = sheet.vector(last)
    sheet.require(~np.isnan(values), last, "a distance", "Mend it, or choose the --columns")
    ends = [sheet.names(k) for k in sides]
    _refuse_lookalikes(names := _names_of_pairs(ends, options))
    places = [pc.index_in(end, names) for end in ends]
    for k, end, place in zip(sides, ends, places, strict=True):
        is_named = to_numpy(pc.binary_length(end)) > 0
        sheet.require(is_named, k, "a name", "Mend it, or pass --header if the line is one")
        sheet.require(to_numpy(place.is_valid()), k, f"in {options.names_file}", "Add it there")
    matrix = scipy.sparse.coo_array((values, tuple(map(to_numpy, places))), (len(names),) * 2)
    order = "sorted by name" if options.names_file is None else "those of --names-file"
    note = f"{sheet.title(last)} holds {len(values):,} pairs; the rows are {order}"
    table = FileTable(matrix, options.file_name, place=lambda row: repr(names[int(row)].as_py()))
    return Dataset(table, names=names, notes=[*sheet.notes, note])
