"""Reading a file of any format. Arrow is imported only for tables, to keep arrays quick."""

from pathlib import Path
from typing import Any

import numpy as np

from gpuclust.files.arrays import read_stored_array
from gpuclust.files.dataset import Dataset, FileTable
from gpuclust.files.formats import NEWICK_FORMATS, STANDARD_STREAM, input_format
from gpuclust.files.identifiers import refuse_identifier
from gpuclust.files.options import Choice, Storage
from gpuclust.files.selection import assign_roles
from gpuclust.formulas.jit import Array
from gpuclust.inputs.table import read_array


def _check_readable(path: Path, storage: Storage) -> str:
    if path != STANDARD_STREAM and (path.is_dir() or not path.exists()):
        raise ValueError(f"{path} is a folder" if path.is_dir() else f"there is no file {path}")
    kind = input_format(path)
    for option, value in storage._asdict().items():
        is_apt = kind in ("npz", "mat", "hdf5") if option == "variable" else kind == "text"
        if value is not None and not is_apt:
            raise ValueError(f"--{option} does not apply to a file such as {path}")
    return kind


def _load(path: Path, kind: str, storage: Storage, usual: str | None) -> Any:
    """A sheet, an array or a sparse matrix."""
    if kind == "text":
        from gpuclust.files.delimited import read_delimited

        return read_delimited(path, storage)
    values = None if kind == "parquet" else read_stored_array(path, kind, storage.variable, usual)
    if values is not None and not values.dtype.names:
        return values
    from gpuclust.files.sheet import read_parquet, sheet_of_records

    return read_parquet(path) if values is None else sheet_of_records(values, path)


def _refuse_row_numbers(values: Any, choice: Choice) -> None:
    """An array has no headers, so only its first column can be told to be an identifier."""
    is_open = choice.columns is None and not (choice.may_hold_ids or choice.type)
    if is_open and isinstance(values, np.ndarray) and values.shape[1] > 1:
        refuse_identifier(values[:, 0], [""], 0)


def _dataset_of_array(stored: Any, choice: Choice, name: str) -> Dataset:
    values = read_array(stored, "the array").values
    if values.ndim not in (1, 2):
        raise ValueError(f"the array must be rows x columns, but its shape is {values.shape}")
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    if choice.ordered:
        raise ValueError("--ordered lists the levels of text; for numbers, pass --type N=ordinal")
    has_options = choice != Choice(is_mixed=choice.is_mixed, may_hold_ids=choice.may_hold_ids)
    if values.ndim == 1 and has_options:
        raise ValueError("the array is a vector, which has no columns to choose from")
    if values.ndim == 1 or 0 in values.shape:
        return Dataset(FileTable(values, name))
    if not has_options:
        _refuse_row_numbers(values, choice)
        return Dataset(FileTable(values, name))
    from gpuclust.files.mixed import gower_options
    from gpuclust.runtime.arrow import as_texts, from_numpy

    def column(k: int) -> Array:
        return read_array(values[:, [k]], name).dense().ravel()

    headers = [""] * values.shape[1]
    data, names, weights = assign_roles(headers, choice)
    if 0 in data:
        _refuse_row_numbers(values, choice)
    chosen = values if data == list(range(len(headers))) else values[:, data]  # it stays mapped
    labels = None if names is None else as_texts(from_numpy(column(names) + 0))
    return Dataset(
        FileTable(chosen, name, labels, title=lambda k: f"column {data[k] + 1}"),
        names=labels,
        weights=None if weights is None else column(weights),
        gower=gower_options(choice, headers, data, range(len(data))) if choice.is_mixed else None,
    )


def read_dataset(path: Path, storage: Storage, choice: Choice, usual: str | None = None) -> Dataset:
    """`usual` is the variable to take from a file that has several."""
    stored = _load(path, _check_readable(path, storage), storage, usual)
    name = "the input" if path == STANDARD_STREAM else str(path)
    try:
        if hasattr(stored, "dtype"):
            return _dataset_of_array(stored, choice, name)
        from gpuclust.files.tabular import dataset_of_sheet

        return dataset_of_sheet(stored, choice, name)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name}: {error}") from None


def read_numbers(path: Path, usual: str | None = None, variable: str | None = None) -> Array:
    """All the numbers in a file, such as a tree or a covariance matrix."""
    table = read_dataset(path, Storage(variable), Choice(may_hold_ids=True), usual).X
    return np.asarray(table.dense())


def read_stored_tree(path: Path, variable: str | None) -> Array:
    """Z, checked, from MATLAB's three columns or SciPy's four."""
    from gpuclust.tree.convert import from_scipy
    from gpuclust.tree.record import read_tree

    if path.suffix.lower() in NEWICK_FORMATS:
        raise ValueError(
            f"{path} is Newick, which keeps neither the order of the merges nor their exact "
            "heights. To cut a tree later, save it as .npy, .mat, .csv or .parquet"
        )
    Z = read_numbers(path, "Z", variable)
    try:
        Z = from_scipy(Z) if Z.shape[1:] == (4,) else Z
        read_tree(Z)
    except ValueError as error:
        raise ValueError(f"{path} is not a whole tree: {error} (rows count from 0)") from None
    return Z


def read_row_names(path: Path, storage: Storage, choice: Choice) -> Dataset:
    """The names alone, whatever the other columns hold."""
    stored = _load(path, _check_readable(path, storage), storage, None)
    from gpuclust.files.tabular import names_of_sheet

    try:
        is_array = hasattr(stored, "dtype")
        found = (
            _dataset_of_array(stored, choice, "") if is_array else names_of_sheet(stored, choice)
        )
        if found.names is None:
            raise ValueError("say which column names the rows with --names, or leave DATA out")
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
    return found
