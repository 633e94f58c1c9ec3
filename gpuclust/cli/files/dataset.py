"""A file's data, ready for the library, and the names of its rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from gpuclust.cli.files.formats import NEWICK_FORMATS, TEXT_OPTIONS, input_format, naming, read_utf8
from gpuclust.cli.files.options import FileOptions, refuse_options, row_number
from gpuclust.inputs.table import Table
from gpuclust.jit.decorators import Array

PAIR_LIST_ADVICE = (
    "--metric precomputed takes a square matrix, or the lone column that pdist writes. For a "
    "list of name, name and distance, pass --pairs to linkage or cluster"
)


@dataclass(frozen=True)
class FileTable(Table):
    """A table whose errors name the lines and columns of its file."""

    place: Callable[[int], str] = row_number
    title: Callable[[int], str] = lambda k: f"column {k + 1}"

    def row(self, index: int) -> str:
        name = "" if self.row_labels is None else self.row_labels[int(index)].as_py()
        return self.place(index) + (f" ({name!r})" if name else "")

    def column(self, index: int) -> str:
        return self.title(index)


class Dataset(NamedTuple):
    X: Any  # a FileTable, or a DataFrame of mixed columns
    headers: Sequence[str] = ()  # of X's columns, if they have any
    names: Any = None  # Arrow strings, one for each row
    names_header: str = ""
    weights: Array | None = None
    gower: dict[str, Any] | None = None  # the Gower metric's types and weights
    notes: Sequence[str] = ()  # for the log: what was guessed about the file
    clustered: str = ""  # the file's columns that X holds, for the log
    has_other_columns: bool = False  # whether the file has columns besides X and a row counter

    def named(self, names: Any, origin: str = "", header: str = "") -> "Dataset":
        """With a list or an Arrow array as the rows' names. `origin` is for the log."""
        from gpuclust.inputs.arrow import from_texts  # which a job without names is spared

        X, names = self.X, from_texts(names) if isinstance(names, list) else names
        if isinstance(X, FileTable) and X.shape[0] == len(names):  # unlike a vector of distances
            X = replace(X, row_labels=names)
        notes = [*self.notes, f"{origin} names the rows"] if origin else self.notes
        return self._replace(X=X, names=names, names_header=header, notes=notes)


def read_dataset(options: FileOptions) -> Dataset:
    found = input_format(options.data, bool(options.pairs))
    unused = (option for option in ("variable", *TEXT_OPTIONS) if option not in found.options)
    refuse_options(options, unused, f"does not apply to a file such as {options.data}")
    with naming(options.file_name):
        return resolve_name(f"{__package__}.{found.reader}")(options)


def read_numbers(path: Path, usual: str | None = None, variable: str | None = None) -> Array:
    """All the numbers in a file, such as a tree or a covariance matrix."""
    return np.asarray(read_dataset(FileOptions(path, variable, usual, holds="numbers")).X.dense())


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


def _refuse_repeats(names: list[str], origin: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            first = names.index(name)
            raise ValueError(
                f"{origin} repeats the name {name!r}, in rows {first + 1:,} and "
                f"{names.index(name, first + 1) + 1:,}"
            )


def read_names(path: Path) -> list[str]:
    """One name a line, perhaps in quotes, as R writes them."""
    with naming(path):
        lines = [line.decode().strip() for line in read_utf8(path).splitlines()]
    names = [line[1:-1] if line[0] == line[-1] == '"' else line for line in lines if line]
    _refuse_repeats(names, str(path))
    return names


def with_names_from(path: Path, dataset: Dataset, n: int) -> Dataset:
    if len(names := read_names(path)) != n:
        raise ValueError(
            f"{path} has {len(names):,} names, for {n:,} rows. It takes one name a line, and no "
            "header"
        )
    return dataset.named(names)


def with_matrix_names(dataset: Dataset) -> Dataset:
    """A square matrix's rows are named by its header, unless they have names of their own."""
    headers = list(dataset.headers)
    names = headers if dataset.names is None else dataset.names.to_pylist()
    _refuse_repeats(names, dataset.X.name)
    if names != headers and sorted(names) == sorted(headers):
        raise ValueError(f"{dataset.X.name} has its columns in another order than its rows")
    return dataset.named(headers) if headers and dataset.names is None else dataset


def transposed(dataset: Dataset) -> Dataset:
    """The columns become the rows, and are named by the header."""
    from gpuclust.inputs.arrow import from_texts

    X = dataset.X
    if len(X.shape) != 2:
        raise ValueError(f"{X.name} holds a vector, which --transpose cannot turn")
    values = X.values.T if X.is_dense else X.values.T.tocsr()
    return Dataset(
        FileTable(values, X.name, place=X.column, title=X.row),
        () if dataset.names is None else dataset.names.to_pylist(),
        from_texts(dataset.headers) if dataset.headers else None,
        notes=[*dataset.notes, "transposed, so that its columns are clustered"],
        clustered="all its rows",
    )
