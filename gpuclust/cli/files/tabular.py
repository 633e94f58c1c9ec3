"""A dataset from a sheet: which columns are clustered, and which name or weigh the rows."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpuclust.cli.files.dataset import PAIR_LIST_ADVICE, Dataset, FileTable
from gpuclust.cli.files.distances import dataset_of_pairs
from gpuclust.cli.files.formats import decoding
from gpuclust.cli.files.options import FileOptions, Roles, assign_roles, find_column
from gpuclust.cli.files.rows import checked_numbers, without_dropped_rows
from gpuclust.cli.files.sheet import Sheet
from gpuclust.cli.files.spelling import MISSING
from gpuclust.inputs.arrow import matches
from gpuclust.jit.decorators import Array


def _has_other_columns(sheet: Sheet, roles: Roles) -> bool:
    """Whether any column is neither clustered nor an index that counts the rows in order."""
    others = roles.unclustered
    if len(others) != 1 or not sheet.is_counter(others[0]):
        return bool(others)
    index = list(map(int, sheet.sample(others[0])))
    return index != list(range(index[0], index[0] + len(index)))


def _text_error(sheet: Sheet, k: int, options: FileOptions) -> ValueError:
    row = int(matches(sheet.texts(k), MISSING).argmin())
    advice = (
        "Pass it as --names or to --exclude, choose --columns, or compare categories and dates "
        "with --metric gower"
    )
    if options.holds == "distances" and len(sheet.headers) < sheet.n + 2:  # no matrix
        advice = PAIR_LIST_ADVICE
    return ValueError(
        f"{sheet.title(k)} holds no plain numbers: {sheet.place(row)} has "
        f"{sheet.texts(k)[row].as_py()[:40]!r}. {advice}"
    )


def _numeric(sheet: Sheet, options: FileOptions) -> tuple[Dataset, Roles]:
    """Parse the columns. One of distinct texts becomes the row names, unless options say more."""
    roles, numbers = assign_roles(sheet.headers, options, sheet.row_index), {}
    may_find_names = options.names is None and options.columns is None and len(roles.data) > 1
    # One triangle of a matrix may leave a column empty.
    is_square = len(roles.data) - sheet.holds_words(roles.data[0]) == sheet.n > 2
    may_be_empty = is_square and options.holds in ("distances", "either")
    # Whether only one column is left once a column of names is set aside.
    is_alone = sum(not sheet.holds_words(k) for k in roles.data[:3]) == 1
    for k in roles.data:
        if options.holds in ("observations", "either") and sheet.holds_bits(k, options, is_alone):
            numbers[k] = sheet.bits(k)
        elif (values := sheet.numbers(k)) is not None:
            is_empty = values.size and math.isnan(values.flat[0]) and np.isnan(values).all()
            if is_empty and not may_be_empty:
                raise ValueError(f"{sheet.title(k)} has no values: leave it out with --exclude")
            numbers[k] = values
        elif may_find_names and sheet.could_name_rows(k):
            roles, may_find_names = roles._replace(names=k), False
        else:
            raise _text_error(sheet, k, options)
    roles = roles._replace(data=list(numbers))
    X = checked_numbers(sheet, roles, options, numbers)
    # A column of lists or of bits fills several columns of X.
    source = [k for k, values in numbers.items() for _ in range(values[0].size)]
    table = FileTable(
        X, options.file_name, place=sheet.place, title=lambda k: sheet.title(source[k])
    )
    headers = [sheet.headers[k] for k in source] if len(source) == len(numbers) else []
    return Dataset(table, headers if all(headers) else []), roles


def _weights(sheet: Sheet, k: int) -> Array:
    counts = sheet.vector(k)
    reason = "A row that never occurs has no place in the result"
    sheet.require(counts != 0, k, "a count", f"{reason}: drop those rows, or pass --drop-rows")
    sheet.require((counts >= 1) & (counts == np.floor(counts)), k, "a count, a whole number from 1")
    return counts


def _names_column(sheet: Sheet, options: FileOptions) -> int | None:
    """Whatever the other columns hold. There is none if several could serve."""
    if options.names:
        return find_column(options.names, sheet.headers, "--names")
    found = list(filter(sheet.could_name_rows, range(len(sheet.headers)))) or sheet.row_index
    return found[0] if len(found) == 1 else None


def dataset_of_sheet(whole: Sheet, options: FileOptions) -> Dataset:
    if not whole.columns or not whole.n:
        raise ValueError("there are no rows")
    if options.pairs:
        return dataset_of_pairs(whole, options)
    sheet = without_dropped_rows(whole, options)
    is_square = len(sheet.headers) == sheet.n + 1 > 2 and sheet.is_text(0)
    if is_square and sheet.headers[1:] == sheet.texts(0).to_pylist():
        sheet = sheet._replace(row_index=[0])  # even if the names are numbers
    if options.holds == "names":
        dataset, roles = Dataset(None), Roles(sheet.headers, [], _names_column(sheet, options))
    elif options.is_mixed:
        from gpuclust.cli.files.mixed import mixed_dataset  # which imports pandas

        dataset, roles = mixed_dataset(sheet, options)
    else:
        dataset, roles = _numeric(sheet, options)
    dataset = dataset._replace(
        weights=None if roles.weights is None else _weights(sheet, roles.weights),
        notes=[*sheet.notes, *dataset.notes],
        clustered=roles.clustered(),
        has_other_columns=_has_other_columns(sheet, roles),
    )
    if (k := roles.names) is not None:
        return dataset.named(sheet.names(k), sheet.title(k), sheet.headers[k])
    if whole.after_empty is not None:
        # pandas saves a row of NaN this way. Skipping it would shift each later row's label.
        raise ValueError(
            f"the row above {whole.place(whole.after_empty)} has no values: fill it or remove it"
        )
    return dataset


def dataset_of_records(records: Array, options: FileOptions, notes: Sequence[str]) -> Dataset:
    """From a NumPy structured array, which is how .npy and HDF5 files store a table."""
    headers = list(records.dtype.names)
    with decoding("a table"):
        fields = [records[name].astype(records[name].dtype.newbyteorder("=")) for name in headers]
        fields = [field.astype(object) if field.dtype.kind in "SU" else field for field in fields]
        columns = [pa.chunked_array([pa.array(f if f.ndim == 1 else f.tolist())]) for f in fields]
    return dataset_of_sheet(Sheet(headers, columns, notes=notes), options)
