"""Tables whose columns differ in type: numbers, dates, categories, flags and text."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuclust.inputs.frames import as_pandas, holds_numbers, is_frame, is_plain
from gpuclust.inputs.table import Table, read_array, read_table, require_rows
from gpuclust.jit.decorators import Array
from gpuclust.runtime.option_names import choose_by_name

_TYPES = "interval", "nominal", "ordinal", "symmetric", "asymmetric", "logratio", "ordratio"
RANKED = "ordinal", "ordratio"
_EXACT_INTEGERS = 2.0**53  # from here on, identifiers that differ may be one float


class Column(NamedTuple):
    type: str
    numbers: Array | None  # float64, with NaN where missing; None for text
    codes: Array | None = None  # likewise, the number of each row's category
    is_listed: bool = False  # whether the user listed the categories, which gives them an order


class Columns(NamedTuple):
    """The columns of X, or of X with Y below it."""

    columns: list[Column]
    tables: list[Table]  # for their shapes and labels alone

    def name(self, k: int) -> str:
        return f"{self.tables[0].column(k)} of {self.tables[0].name}"

    def place(self, row: int, k: int) -> str:
        n = self.tables[0].shape[0]
        table, row = (self.tables[0], row) if row < n else (self.tables[1], row - n)
        return f"{table.row(row)}, {table.column(k)} of {table.name}"


def _with_nan(codes: Array) -> Array:
    return np.where(codes < 0, np.nan, codes)


def _numbers(series: Any) -> Array | None:
    """None for text. Times become seconds since the first, so that later rows cannot move them."""
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.PeriodDtype):
        series = series.dt.to_timestamp()
    elif series.dtype == object and pandas.api.types.infer_dtype(series) in ("date", "datetime"):
        series = pandas.to_datetime(series, utc=True)
    if series.dtype.kind in "mM":
        origin = series.iloc[int(series.notna().argmax())]
        return np.asarray((series - origin) / pandas.Timedelta(seconds=1), np.float64)
    if not holds_numbers(series):
        return None
    return series.to_numpy(np.float64, na_value=np.nan)


def _joined(first: Any, other: Any) -> Any:
    """Put Y's column below X's. It may have another dtype, as a NaN turns flags into floats."""
    if other.isna().all():
        return first.reset_index(drop=True).reindex(range(len(first) + len(other)))
    pandas = sys.modules["pandas"]
    if pandas.api.types.infer_dtype(first) == "boolean" and other.dtype.kind in "iuf":
        first = first.astype("Float64")
    return pandas.concat([first, other], ignore_index=True)


def _refuse_mixture(series: Any, read: Columns, k: int) -> None:
    """One stray word must not turn a column of measurements into categories."""
    pandas = sys.modules["pandas"]
    codes, distinct = pandas.factorize(series)
    values = np.asarray(distinct, object)
    is_text = np.fromiter((isinstance(value, str) for value in values), bool)
    spelt = pandas.to_numeric(np.where(is_text, values, ""), errors="coerce").astype(np.float64)
    kinds = np.where(is_text, np.isfinite(spelt), 2)  # words, numbers as text, other objects
    if len(np.unique(kinds)) > 1:
        stray, labels = int(kinds.argmin()), read.tables[0].column_labels
        label = k if labels is None else labels.tolist()[k]
        raise ValueError(
            f"{read.place(int((codes == stray).argmax()), k)} is the text {values[stray]!r}, among "
            f"values such as {values[kinds.argmax()]!r}. Correct it, or make it NaN if it is "
            f'missing; for categories, pass types={{{label!r}: "nominal"}}'
        )


def _from_series(parts: Sequence[Any], name: str, declared: str | None) -> Column:
    """`parts` are a column of X and perhaps the same of Y. X's dtype decides the type."""
    pandas, first = sys.modules["pandas"], parts[0]
    series = _joined(*parts) if parts[1:] else first
    if first.dtype == "category":
        levels, codes = first.cat.categories, first.cat.codes.to_numpy()
        if parts[1:]:
            others = pandas.Index(series[~series.isin(levels)].dropna().unique().tolist())
            if len(others) and (declared in RANKED if declared else first.cat.ordered):
                raise ValueError(f"{name} has no level {others[0]!r}, which the other table holds")
            levels = levels.append(others) if len(others) else levels
            codes = levels.get_indexer(series)
        values = _numbers(pandas.Series(levels))
        numbers = None if values is None else np.append(values, np.nan)[codes]
        kind = "ordinal" if first.cat.ordered else "nominal"
        return Column(kind, numbers, _with_nan(codes), is_listed=True)
    if (numbers := _numbers(series)) is not None:
        is_flag = pandas.api.types.infer_dtype(first) == "boolean"
        is_vast = series.dtype.kind in "iu" and (np.abs(numbers) >= _EXACT_INTEGERS).any()
        codes = _with_nan(pandas.factorize(series, sort=True)[0]) if is_vast else None
        return Column("asymmetric" if is_flag else "interval", numbers, codes)
    if first.dtype.kind == "c":
        raise TypeError(f"{name} holds complex numbers")
    is_text_under_numbers = len(parts) > 1 and _numbers(first) is not None
    kind = "interval" if is_text_under_numbers else "nominal"  # `numbers_of` refuses the first
    try:
        return Column(kind, None, _with_nan(pandas.factorize(series)[0]))
    except TypeError as error:
        raise TypeError(f"{name} holds values that cannot be categories: {error}") from None


def labelled(data: Any, name: str) -> Table:
    """A table with the shape and labels of `data`. For a frame, its values are only zeros."""
    if is_frame(data):
        return require_rows(Table(np.broadcast_to(0, data.shape), name, data.index, data.columns))
    try:
        return read_table(data, name)
    except TypeError as error:
        raise TypeError(f"{error}. Pass text and categories in a DataFrame") from None


def _position(key: Any, table: Table, argument: str) -> int:
    """Find the column with this label. A table without labels counts its columns from 0."""
    labels = range(table.shape[1]) if table.column_labels is None else table.column_labels
    found = [k for k, label in enumerate(labels) if label == key]
    if len(found) != 1:
        raise ValueError(
            f"{argument} names {key!r}, but {table.name} has {len(found)} such columns"
        )
    return found[0]


def _read_types(types: Any, table: Table) -> dict[int, str]:
    if types is not None and not isinstance(types, Mapping):
        raise TypeError(f"types must be a dict from columns to their types, not {types!r}")
    known = {name: name for name in _TYPES}
    return {
        _position(key, table, "types"): choose_by_name(name, known, "column type")
        for key, name in (types or {}).items()
    }


def require_same_columns(first: Table, last: Table) -> None:
    are_labelled = first.column_labels is not None and last.column_labels is not None
    if first.shape[1] != last.shape[1] or (
        are_labelled and not first.column_labels.equals(last.column_labels)
    ):
        raise ValueError(f"{first.name} and {last.name} must have the same columns, in one order")


def plain_numbers(data: Any, name: str) -> Array | None:
    """The table as one array, unless some column's dtype is pandas' own or not a number's."""
    is_array = not is_frame(data) or all(map(is_plain, data.dtypes))
    return read_table(data, name).dense() if is_array else None


def _from_arrays(parts: list[Array]) -> list[Column]:
    """`parts` are some columns of X and perhaps the same of Y. X's dtype decides the type."""
    columns = np.hstack([part.T for part in parts])
    numbers = np.ascontiguousarray(columns, np.float64)
    kind = "asymmetric" if parts[0].dtype == bool else "interval"
    read = [Column(kind, values) for values in numbers]
    if columns.dtype.kind in "iu":
        for k in np.flatnonzero(np.abs(numbers).max(axis=1) >= _EXACT_INTEGERS):
            read[k] = read[k]._replace(codes=np.unique(columns[k], return_inverse=True)[1] + 0.0)
    return read


def _from_frames(frames: list[Any], read: Columns, declared: dict[int, str]) -> list[Column]:
    """Plain columns are read a dtype at a time, since pandas takes 50 us to hand over each."""
    places, columns = defaultdict(list), {}
    for k, dtypes in enumerate(zip(*(frame.dtypes for frame in frames), strict=True)):
        if all(is_plain(dtype) and dtype == dtypes[0] for dtype in dtypes):
            places[dtypes[0]].append(k)
        else:
            series = [frame.iloc[:, k] for frame in frames]
            columns[k] = _from_series(series, read.name(k), declared.get(k))
            is_guessed = k not in declared and not columns[k].is_listed
            if is_guessed and columns[k].type == "nominal":
                _refuse_mixture(series[0], read, k)
    for alike in places.values():
        parts = [frame.take(alike, axis=1).to_numpy() for frame in frames]
        columns.update(zip(alike, _from_arrays(parts), strict=True))
    return [columns[k] for k in sorted(columns)]


def read_columns(inputs: Mapping[str, Any], types: Any = None, nominal: bool = False) -> Columns:
    """`inputs` has one or two tables by name.

    `types` overrides what the first one's dtypes say, and `nominal` does so for every column.
    """
    inputs = {name: as_pandas(data) for name, data in inputs.items()}
    tables = [labelled(data, name) for name, data in inputs.items()]
    first, last, read = tables[0], tables[-1], Columns([], tables)
    require_same_columns(first, last)
    declared = dict.fromkeys(range(first.shape[1]), "nominal") if nominal else {}
    declared |= _read_types(types, first)
    if any(map(is_frame, inputs.values())):
        frames = [
            data if is_frame(data) else sys.modules["pandas"].DataFrame(table.dense())
            for data, table in zip(inputs.values(), tables, strict=True)
        ]
        read.columns.extend(_from_frames(frames, read, declared))
    else:
        read.columns.extend(_from_arrays([table.dense() for table in tables]))
    for k, kind in declared.items():
        read.columns[k] = read.columns[k]._replace(type=kind)
    return read


def require_positive(values: Array, table: Table, name: str, or_zero: bool = False) -> None:
    """Check an argument that has one finite number for each of the table's columns."""
    if not (is_valid := (values >= 0 if or_zero else values > 0) & np.isfinite(values)).all():
        k, rule = int(is_valid.argmin()), "at least 0" if or_zero else "positive"
        raise ValueError(
            f"{name} must be {rule} and finite, but is {values[k]} for {table.column(k)}"
        )


def read_column_weights(weights: Any, table: Table) -> Array:
    """From one weight for each column, or a dict or Series of those that are not 1."""
    values = np.ones(table.shape[1])
    if hasattr(weights, "items"):
        for key, weight in weights.items():
            if not isinstance(weight, Real):
                raise TypeError(f"the weight of column {key!r} must be a number, not {weight!r}")
            values[_position(key, table, "weights")] = weight
    elif weights is not None:
        values = read_array(weights, "weights").dense().astype(np.float64)
    if values.shape != table.shape[1:]:
        raise ValueError(
            f"weights must have one for each of {table.shape[1]} columns, not shape {values.shape}"
        )
    require_positive(values, table, "weights", or_zero=True)
    if not values.any():
        raise ValueError("weights are all 0, which leaves no column to compare")
    return values


def numbers_of(read: Columns, k: int) -> Array:
    """A column's numbers, which are finite or missing."""
    kind, numbers = read.columns[k][:2]
    if numbers is None:
        holder = " or ".join(table.name for table in read.tables)
        raise TypeError(
            f"{read.name(k)} is {kind}, but {holder} has values there that are not numbers"
        )
    if (is_infinite := np.isinf(numbers)).any():
        raise ValueError(
            f"there is an infinite value at {read.place(int(is_infinite.argmax()), k)}"
        )
    return numbers


def codes_of(column: Column) -> Array:
    """Whole numbers from 0 that are equal where the values are, and in their order if any."""
    if column.codes is not None:
        return column.codes
    assert column.numbers is not None
    codes = np.unique(column.numbers, return_inverse=True)[1]
    return np.where(np.isnan(column.numbers), np.nan, codes)


def as_tables(read: Columns, rows: Array) -> list[Table]:
    """Split rows that were made from the columns back into X and Y."""
    parts = np.split(rows, [read.tables[0].shape[0]])
    return [replace(table, values=part) for table, part in zip(read.tables, parts, strict=False)]
