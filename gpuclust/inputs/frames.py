"""The data frames of every library, as pandas', so that one set of rules reads them all."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from gpuclust.jit.decorators import Array

# What pandas infers for a column of objects that are all real numbers.
_NUMBER_KINDS = "boolean", "integer", "floating", "mixed-integer-float", "decimal"


def is_from(data: Any, *classes: str) -> bool:
    """`isinstance` for classes named as "pandas.Series", without importing their libraries."""
    names = (name.split(".") for name in classes)
    imported = (getattr(sys.modules.get(library), kind, ()) for library, kind in names)
    return isinstance(data, tuple(imported))


def is_frame(data: Any) -> bool:
    if is_from(data, "pandas.DataFrame", "pyarrow.RecordBatch"):
        return True
    has_columns = hasattr(type(data), "columns")  # which spares arrays the import
    if has_columns and hasattr(type(data), "collect") and not hasattr(data, "__array__"):
        raise TypeError(f"a {type(data).__name__} has not computed its rows yet: call .collect()")
    return has_columns and import_module("narwhals.dependencies").is_into_dataframe(data)


def as_pandas(data: Any) -> Any:
    """A data frame of any library as pandas'. Anything else is returned as it is."""
    if is_from(data, "pandas.DataFrame") or not is_frame(data):
        return data
    if is_from(data, "pyarrow.RecordBatch"):  # which Narwhals does not know
        return data.to_pandas()
    return import_module("narwhals.stable.v2").from_native(data, eager_only=True).to_pandas()


def series_index(data: Any) -> Any:
    return data.index if is_from(data, "pandas.Series") else None


def is_plain(dtype: Any) -> bool:
    """Whether it is one of NumPy's types of real number, and not one of pandas' own."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def holds_numbers(series: Any) -> bool:
    infer_dtype = sys.modules["pandas"].api.types.infer_dtype
    return series.dtype.kind in "biuf" or infer_dtype(series) in _NUMBER_KINDS


def holds_vectors(values: Any) -> bool:
    """Whether it is one column whose every cell is a row, as embeddings are often kept."""
    is_column = isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1
    return is_column and any(map(np.ndim, values[:1]))


def frame_values(frame: Any, title: Callable[[int], str]) -> Array:
    """A frame of numbers as an array, with NaN where one is missing. `title` names a column."""
    for k, dtype in enumerate(frame.dtypes):
        if dtype.kind in "biuf" or holds_numbers(frame.iloc[:, k]):
            continue
        if holds_vectors(frame.iloc[:, k].to_numpy()):
            advice = "To take them as the rows, pass that column alone, as a Series"
            raise TypeError(f"{title(k)} holds vectors. {advice}")
        advice = 'Of the metrics, only "gower" takes such a column'
        raise TypeError(f"{title(k)} holds {dtype} values, not numbers. {advice}")
    dtypes = set(frame.dtypes)
    # Left to itself, pandas would join booleans and numbers as Python objects, which is slow.
    values = frame.to_numpy(
        np.result_type(*dtypes) if dtypes and all(map(is_plain, dtypes)) else None
    )
    if values.dtype == object:  # object or nullable columns
        return frame.astype("Float64").to_numpy(np.float64, na_value=np.nan)
    return values
