"""A sheet's columns as a DataFrame for the Gower metric, which takes text, flags and dates."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpuclust.cli.files.dataset import Dataset
from gpuclust.cli.files.options import FileOptions, Roles, assign_roles, normalised_name
from gpuclust.cli.files.rows import checked_numbers
from gpuclust.cli.files.sheet import Sheet
from gpuclust.cli.files.spelling import FLAG, MISSING, QUANTITY
from gpuclust.inputs.arrow import matches

_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"


def _require_categories(sheet: Sheet, k: int, values: Any, options: FileOptions) -> None:
    """Refuse text that may be quantities, row names or misspellings."""
    otherwise = f"or pass --type {k + 1}=nominal to compare them as they are"
    if 2 * (is_quantity := matches(sheet.texts(k), QUANTITY)).sum() > values.count():
        row = int(is_quantity.argmax())
        raise ValueError(
            f"{sheet.title(k)} seems to hold numbers or dates, such as {values[row][:40]!r} at "
            f"{sheet.place(row)}. Write them as 1234.5 or 2024-01-31, {otherwise}"
        )
    if options.columns is None and sheet.n > 2 and sheet.is_unique(k):
        raise ValueError(
            f"{sheet.title(k)} has another text in each row, as an identifier has. Pass it as "
            "--names or to --exclude, or list it in --columns to cluster it"
        )
    spellings: dict[str, str] = {}
    for row, text in values.dropna().drop_duplicates().items():
        if (other := spellings.setdefault(normalised_name(text).rstrip("."), text)) != text:
            raise ValueError(
                f"{sheet.place(row)}, {sheet.title(k)}: {text!r} may be the category {other!r}. "
                f"Spell them alike, {otherwise}"
            )


def _series(sheet: Sheet, k: int, options: FileOptions, listed: str | None, is_typed: bool) -> Any:
    """`listed` has the levels that --ordered gives. `is_typed` says that it has a --type."""
    column = sheet.columns[k]
    if listed is None and pa.types.is_decimal(column.type):
        return pd.Series(sheet.numbers(k))
    if listed is None and (not sheet.is_text(k) or pa.types.is_dictionary(column.type)):
        return column.to_pandas(date_as_object=False)
    texts = sheet.texts(k)
    is_missing = matches(texts, MISSING)
    values = pd.Series(texts.to_numpy(zero_copy_only=False), dtype=object)
    values = values.str.normalize("NFC").mask(is_missing)  # macOS stores accents apart
    if listed is not None:
        levels = [level.strip() for level in listed.split(",")]
        sheet.require(is_missing | values.isin(levels), k, f"one of the levels {listed}")
        return pd.Series(pd.Categorical(values, levels, ordered=True))
    if not is_typed:
        sheet.holds_bits(k, options, is_alone=False)  # which refuses strings of bits
    try:
        numbers = sheet.numbers(k)
    except ValueError as error:
        if not is_typed:
            raise ValueError(f"{error}. For categories, pass --type {k + 1}=nominal") from None
        return values
    if numbers is not None:
        sheet.require(~np.isinf(numbers), k, "finite")
        return pd.Series(numbers, dtype="boolean" if matches(texts, FLAG).any() else np.float64)
    if is_typed:
        return values
    if (is_missing | matches(texts, _DATE)).all():
        with suppress(ValueError):
            return pd.to_datetime(values, format="ISO8601", utc=True)
    _require_categories(sheet, k, values, options)
    return values


def mixed_dataset(sheet: Sheet, options: FileOptions) -> tuple[Dataset, Roles]:
    roles = assign_roles(sheet.headers, options, sheet.row_index)
    ordered = roles.by_column(options.ordered, "--ordered")
    typed = roles.by_column(options.type, "--type")
    columns = {k: _series(sheet, k, options, ordered.get(k), k in typed) for k in roles.data}
    numeric = (k for k in columns if columns[k].dtype.kind in "biuf")
    numbers = {k: columns[k].to_numpy(float, na_value=np.nan) for k in numeric}
    checked_numbers(sheet, roles, options, numbers)
    frame = pd.concat(columns, axis=1)
    frame.columns = labels = [sheet.headers[k] or sheet.title(k) for k in columns]
    if roles.names is not None:
        frame.index = sheet.names(roles.names).to_pandas()
    texts = ", ".join(frame.columns[frame.dtypes.eq(object)])
    notes = [f"compared as unordered categories: {texts}"] if texts else []
    return Dataset(frame, labels, gower=roles.gower_options(options, labels), notes=notes), roles
