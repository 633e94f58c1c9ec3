"""A table of named Arrow columns, as text and Parquet files hold it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from gpuclust.files.formats import decoding
from gpuclust.files.selection import row_number
from gpuclust.formulas.jit import Array


class Sheet(NamedTuple):
    headers: list[str]  # empty for a column without a name
    columns: list[Any]  # chunked arrays; from a text file, all are strings
    has_header: bool = True
    row_index: Sequence[int] = ()  # the columns that the file itself marks as naming the rows
    decimal: str = "."
    place: Callable[[int], str] = row_number
    notes: Sequence[str] = ()
    after_empty: int | None = None  # the first row that had an empty one above it


def read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    with decoding(path, "Parquet"), parquet.ParquetFile(path) as file:
        table = file.read()
        table.validate(full=True)
        marked = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [k for k, name in enumerate(table.column_names) if name in marked]
    headers = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Sheet(headers, table.columns, row_index=index)


def sheet_of_records(records: Array, path: Path) -> Sheet:
    """From a NumPy structured array, which is how .npy and HDF5 files store a table."""
    headers = list(records.dtype.names or ())
    with decoding(path, "a table"):
        fields = [records[name].astype(records[name].dtype.newbyteorder("=")) for name in headers]
        fields = [field.astype(object) if field.dtype.kind in "SU" else field for field in fields]
        columns = [pa.array(field if field.ndim == 1 else field.tolist()) for field in fields]
    return Sheet(headers, [pa.chunked_array([column]) for column in columns])
