"""Reading CSV and other delimited text, by way of a sheet of strings."""

import re
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gpuclust.cli.files.dataset import Dataset
from gpuclust.cli.files.formats import read_utf8
from gpuclust.cli.files.layout import Layout, find_layout, lines_of
from gpuclust.cli.files.options import FileOptions
from gpuclust.cli.files.sheet import Sheet
from gpuclust.cli.files.spelling import ESCAPED_FORMULA
from gpuclust.cli.files.tabular import dataset_of_sheet
from gpuclust.inputs.arrow import from_numpy, matches, to_numpy
from gpuclust.jit.decorators import Array

# Arrow's blocks must hold whole rows, and wide tables are slow in short ones.
_LEAST_BLOCK, _BLOCK_BYTES_A_COLUMN, _MOST_BLOCK = 2**22, 2**13, 2**30
# A comment becomes this blank line, so that the others keep their numbers. Unlike an empty line,
# it cannot be taken for a missing value in a single column.
_BLANKED = b"\f"
# The usual marks of comments. A # counts only below the top of a file, where it is not skipped.
_USUAL_MARK = re.compile(rb"(?m)^(!|%|//)|^[^#\n].*\n(#)")


def _lines_starting(mark: bytes) -> bytes:
    return re.escape(mark) + rb"(?<![^\r\n]" + re.escape(mark) + rb")[^\r\n]*"


def _refuse_bad_lines(layout: Layout) -> None:
    """Find a ragged row or a stray quote, since Arrow does not know the line of either."""
    body, width = layout.body, len(layout.headers)
    for line, _, cells in body.rows(strict=True):
        if len(cells) != width:
            advice = "Mend the line"
            if not any(lines_of(body.data, line)) and len(cells) < width:
                advice = "The file may be cut short"
            elif line <= body.skip + 2:
                advice = "If the layout was misread, pass --skip, --separator or --decimal"
            raise ValueError(
                f"line {line} has {len(cells)} field(s), but the "
                f"{'header' if layout.has_header else 'first row'} has {width}. {advice} (it "
                f"starts {body.separator.join(cells)[:30]!r})"
            )


def _parse(layout: Layout, has_comments: bool) -> Any:
    data, separator, skip = layout.body
    names, blank = [str(k) for k in range(len(layout.headers))], f' \t"{separator}'
    body = memoryview(data)[sum(len(line.encode()) for line in islice(lines_of(data), skip)) :]
    if has_comments:
        body = memoryview(re.sub(_lines_starting(_BLANKED) + rb"(\r\n?|\n)?", b"", body))
    block = min(max(_LEAST_BLOCK, _BLOCK_BYTES_A_COLUMN * len(names)), _MOST_BLOCK)
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(column_names=names, block_size=block, use_threads=False),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=len(names) > 1,  # in one column they may be missing values
                invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        _refuse_bad_lines(layout)
        raise
    if b'"' in data and any(matches(column, r"[\r\n]").any() for column in table.columns):
        _refuse_bad_lines(layout)  # a stray quote would swallow the rows after it
    return table


def _is_filled(table: Any) -> Array:
    """For each row, whether it has any value."""
    is_filled = np.zeros(table.num_rows, bool)
    for column in table.columns:
        is_blank = to_numpy(pc.utf8_is_space(column)) | (to_numpy(pc.binary_length(column)) == 0)
        if (is_filled := is_filled | ~is_blank).all():
            break
    return is_filled


def read_sheet(data: bytes, options: FileOptions) -> Sheet:
    layout = find_layout(data, options)
    if not any(layout.body.rows()):
        raise ValueError("there is a header, but no rows below it")
    table, notes = _parse(layout, options.comment is not None), layout.notes
    is_filled = _is_filled(table)
    filled = np.flatnonzero(is_filled)
    after_empty = None if is_filled[: len(filled)].all() else int(is_filled.argmin())
    if empty := table.num_rows - len(filled):
        table = table.take(from_numpy(filled))
        notes.append(f"skipped {empty:,} row(s) with no values")

    def place(row: int) -> str:
        return f"line {next(islice(layout.body.rows(), row, None)).line}"

    headers, columns = [re.sub(ESCAPED_FORMULA, r"\1", h) for h in layout.headers], table.columns
    while not headers[-1] and not matches(columns[-1], r"\S").any():  # a separator ends each line
        del headers[-1], columns[-1]
    has_index = layout.has_header and headers[0] in ("", "Unnamed: 0") and len(headers) > 1
    index = [0] if has_index else []
    return Sheet(
        headers, columns, layout.has_header, index, layout.decimal, place, notes, after_empty
    )


def read_delimited(options: FileOptions) -> Dataset:
    data = read_utf8(options.data, options.encoding)
    if options.comment is not None:
        data = re.sub(_lines_starting(options.comment.encode()), _BLANKED, data)
    try:
        return dataset_of_sheet(read_sheet(data, options), options)
    except ValueError as error:
        if not (found := _USUAL_MARK.search(data)):
            raise
        mark = (found[1] or found[2]).decode()
        advice = f"To skip each line that starts with {mark}, pass --comment '{mark}'"
        raise ValueError(f"{error}. {advice}") from None
