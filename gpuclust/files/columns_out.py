"""Writing named columns as CSV, TSV or Parquet."""

import csv
import io
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from gpuclust.files.spelling import FORMULA, number_pattern
from gpuclust.runtime.arrow import from_numpy, from_texts, matches

_BATCH_CELLS = 2**20


def _inert(texts: Any) -> Any:
    """With an apostrophe before what a spreadsheet would run. "-5" is a number, and stays."""
    is_formula = matches(texts, f"^{FORMULA}")
    if not is_formula.any():
        return texts
    import pyarrow.compute as pc

    guarded = pc.replace_substring_regex(texts, f"^({FORMULA})", r"'\1")
    is_plain = pc.match_substring_regex(texts, number_pattern(".").replace("|inf|infinity", ""))
    return pc.if_else(is_plain, texts, guarded)


def write_columns(file: BinaryIO, extension: str, columns: Sequence[tuple[str, Any]]) -> None:
    """A column is a NumPy vector or Arrow strings. Floats get the shortest text that is exact."""
    headers = [header for header, _ in columns]
    arrays = [from_numpy(c) if isinstance(c, np.ndarray) else c for _, c in columns]
    if extension == ".parquet":
        from pyarrow import parquet

        parquet.write_table(pa.Table.from_arrays(arrays, headers), file, use_dictionary=False)
        return
    from pyarrow.csv import WriteOptions, write_csv

    separator, line = "\t" if extension == ".tsv" else ",", io.StringIO()
    if not all(header.replace("_", "").isalnum() for header in headers):
        headers = _inert(from_texts(headers)).to_pylist()
    csv.writer(line, delimiter=separator).writerow(headers)
    file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
    arrays = [_inert(array) if pa.types.is_large_string(array.type) else array for array in arrays]
    rows = max(_BATCH_CELLS // len(arrays), 1)
    options = WriteOptions(include_header=False, delimiter=separator, batch_size=rows)
    write_csv(pa.Table.from_arrays(arrays, headers), file, options)
