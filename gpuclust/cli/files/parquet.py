"""A Parquet file, or a folder of them as Spark, Dask and Arrow write it."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from gpuclust.cli.files.dataset import Dataset
from gpuclust.cli.files.formats import PARQUET_FORMATS, decoding, naming
from gpuclust.cli.files.options import FileOptions
from gpuclust.cli.files.sheet import Sheet
from gpuclust.cli.files.tabular import dataset_of_sheet

_UNNAMED_INDEX = "__index_level_", "__null_dask_index__"


def _in_counting_order(part: Path) -> list[Any]:
    """A sort key that puts part.2 before part.10."""
    pieces = re.split("([0-9]+)", part.as_posix())
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)]


def _parts(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists():
        raise ValueError("the files of a Delta table also hold deleted rows: export it to Parquet")
    found = [p for p in folder.rglob("*") if p.suffix.lower() in PARQUET_FORMATS and p.is_file()]
    # Writers keep unfinished work and summaries under names that start with . or _.
    found = [p for p in found if not any(n[0] in "._" for n in p.relative_to(folder).parts)]
    if not found:
        raise ValueError("this folder holds no .parquet files")
    return sorted(found, key=_in_counting_order)


def _read_parts(folder: Path, parts: list[Path]) -> Any:
    """A folder named such as year=2024 gives its rows a column."""
    from pyarrow import dataset

    schemas = []
    for part in parts:
        with naming(part.relative_to(folder)), decoding("Parquet"):
            schemas.append(parquet.read_schema(part))
        if odd := set(schemas[0].names) ^ set(schemas[-1].names):
            raise ValueError(f"only one of {parts[0]} and {part} has the column {min(odd)!r}")
    with decoding("one table"):
        paths = [part.as_posix() for part in parts]
        layout = {"partitioning": "hive", "partition_base_dir": folder.as_posix()}
        # Left to itself, Arrow would cast every part to the types of the first.
        first = dataset.dataset(paths, **layout).schema
        schema = pa.unify_schemas([first, *schemas], promote_options="permissive")
        return dataset.dataset(paths, schema, **layout).to_table()


def read_parquet(options: FileOptions) -> Dataset:
    path, notes = options.data, []
    if path.is_dir():
        table = _read_parts(path, parts := _parts(path))
        first, last = (part.relative_to(path) for part in (parts[0], parts[-1]))
        notes.append(f"joined {len(parts):,} file(s), from {first} to {last}")
    else:
        with decoding("Parquet"), parquet.ParquetFile(path) as file:
            table = file.read()
    with decoding("Parquet"):
        table.validate(full=True)
        marked = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [k for k, name in enumerate(table.column_names) if name in marked]
    headers = ["" if name.startswith(_UNNAMED_INDEX) else name for name in table.column_names]
    return dataset_of_sheet(Sheet(headers, table.columns, row_index=index, notes=notes), options)
