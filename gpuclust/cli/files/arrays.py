"""Arrays from .npy, .npz, .mat and HDF5 files. Nothing is unpickled."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np
import scipy  # which loads its submodules on first use

from gpuclust.cli.files.dataset import Dataset, FileTable
from gpuclust.cli.files.formats import decoding, require_package
from gpuclust.cli.files.identifiers import holds_observations, refuse_identifier
from gpuclust.cli.files.options import FileOptions, assign_roles, listing, refuse_options
from gpuclust.inputs.table import is_sparse, read_array
from gpuclust.jit.decorators import Array

_MATLAB_NUMBERS = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_ANNDATA_SPARSE = {"csr_matrix": "csr_array", "csc_matrix": "csc_array"}
# For AnnData's arrays and groups of arrays: the tables that name their rows and their columns.
_ANNDATA_AXES = {
    **dict.fromkeys(["X", "layers"], ("obs", "var")),
    **dict.fromkeys(["obsm", "obsp"], ("obs", "")),
    **dict.fromkeys(["varm", "varp"], ("var", "")),
    "raw/X": ("obs", "raw/var"),
}
_MOST_LISTED = 20


def _checked_values(values: Any, options: FileOptions) -> Any:
    # A pair that a sparse matrix of distances holds twice must not be added up.
    if options.holds != "distances" or options.names_a_column or not is_sparse(values):
        values = read_array(values, "the array").values
    if values.ndim not in (1, 2):
        raise ValueError(f"the array must be rows x columns, but its shape is {values.shape}")
    if options.ordered:
        raise ValueError("--ordered lists the levels of text; for numbers, pass --type N=ordinal")
    for_tables = "drop_rows", "keep_rows", "bits", "pairs"
    refuse_options(options, for_tables, "applies to tables, not arrays")
    if values.ndim == 1 and options.names_a_column:
        raise ValueError("the array is a vector, which has no columns to choose from")
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _column(values: Any, k: int) -> Array:
    return read_array(values[:, [k]], "the array").dense().ravel()


def _refuse_first_column(values: Any, options: FileOptions) -> None:
    """An array has no headers, so only its first column can be recognised as an identifier."""
    is_table = isinstance(values, np.ndarray) and values.shape[1] > 1
    is_unlisted = options.columns is None and not options.type
    if is_table and is_unlisted and holds_observations(values, options):
        refuse_identifier(values[:, 0], [""], 0, is_first=True)


def dataset_of_array(
    values: Any,
    options: FileOptions,
    variable: str = "",
    row_names: Sequence[str] = (),
    headers: Sequence[str] = (),
) -> Dataset:
    """`variable` is the array's name, in a file that can hold several."""
    notes = [f"took the variable {variable!r}"] if variable else []
    if values.dtype.names:
        from gpuclust.cli.files.tabular import dataset_of_records

        return dataset_of_records(values, options, notes)
    values = _checked_values(values, options)
    whole = Dataset(FileTable(values, options.file_name), notes=notes)
    if values.ndim == 1 or 0 in values.shape:
        return whole
    if not (options.names_a_column or row_names):  # sparse rows may have millions of columns
        _refuse_first_column(values, options)
        return whole
    roles = assign_roles(headers or [""] * values.shape[1], options)
    data = roles.data
    if 0 in data and not row_names:
        _refuse_first_column(values, options)
    is_whole = data == list(range(values.shape[1]))
    chosen = values if is_whole else values[:, data]  # indexing would load a mapped array
    dataset = Dataset(
        FileTable(chosen, options.file_name, title=lambda k: roles.title(data[k])),
        [headers[k] for k in data] if headers else (),
        weights=None if roles.weights is None else _column(values, roles.weights),
        gower=roles.gower_options(options, range(len(data))),
        notes=notes,
        clustered=roles.clustered(),
        has_other_columns=not is_whole,
    )
    if roles.names is None:
        return dataset.named(list(row_names), "the file") if row_names else dataset
    from gpuclust.inputs.arrow import printed

    names = printed(_column(values, roles.names) + 0)  # flags become 0 and 1
    return dataset.named(names, roles.title(roles.names))


def _choose(shapes: dict[str, tuple[int, ...]], options: FileOptions) -> str:
    """The array that was asked for, or else the only one that is more than a single number."""
    if not shapes:
        raise ValueError(
            "holds no array of numbers. Tables, cells, structs and pickles are not read"
        )
    if (wanted := options.variable) is not None:
        key = wanted.strip("/")
        found = [key] if key in shapes else [name for name in shapes if name.lower() == key.lower()]
    elif options.usual_variable in shapes:
        found = [options.usual_variable]
    else:
        found = [name for name in shapes if prod(shapes[name]) != 1] or list(shapes)
    if len(found) == 1:
        return found[0]
    listed = (f"{name} ({' x '.join(map(str, shape)) or 1})" for name, shape in shapes.items())
    fault = "several arrays" if wanted is None else f"no array of numbers named {wanted!r}"
    raise ValueError(f"holds {fault}. Choose with --variable: {listing(listed, _MOST_LISTED)}")


def _checked(values: Any) -> Any:
    """Check a sparse matrix's indices, because compiled code will follow them unchecked."""
    if hasattr(values, "check_format"):
        values.check_format(full_check=True)
    return values


def read_npy(options: FileOptions) -> Dataset:
    with decoding("a .npy array of numbers"):
        values = np.lib.format.open_memmap(options.data, "r")
    return dataset_of_array(values, options)


def _npz_shapes(archive: ZipFile) -> dict[str, tuple[int, ...]]:
    """Only the arrays' headers are read."""
    shapes = {}
    for name in (entry[:-4] for entry in archive.namelist() if entry.endswith(".npy")):
        with archive.open(f"{name}.npy") as member:
            version = min(np.lib.format.read_magic(member)[0], 2)
            shape, _, dtype = getattr(np.lib.format, f"read_array_header_{version}_0")(member)
        if dtype.kind in "biufcV" and not dtype.hasobject:
            shapes[name] = shape
    return shapes


def read_npz(options: FileOptions) -> Dataset:
    with decoding("a .npz archive"), ZipFile(options.data) as archive:
        holds_sparse = {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist())
        shapes = _npz_shapes(archive)
    name = "" if holds_sparse else _choose(shapes, options)
    with decoding("a .npz archive"), np.load(options.data, allow_pickle=False) as arrays:
        values = arrays[name] if name else _checked(scipy.sparse.load_npz(options.data))
    return dataset_of_array(values, options, name)


def _attribute(node: Any, name: str) -> str:
    value = node.attrs.get(name, "")
    return value.decode() if isinstance(value, bytes) else str(value)


def _hdf5_shape(node: Any) -> tuple[int, ...] | None:
    """None unless the node is an array of numbers."""
    if _attribute(node, "encoding-type") in _ANNDATA_SPARSE:
        return tuple(map(int, node.attrs["shape"]))
    if "MATLAB_class" not in node.attrs:
        return node.shape if hasattr(node, "dtype") and node.dtype.kind in "biufcV" else None
    if _attribute(node, "MATLAB_class") not in _MATLAB_NUMBERS:
        return None
    if "MATLAB_sparse" in node.attrs:
        return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
    # MATLAB stores an array transposed, and in place of an empty one its dimensions.
    return tuple(map(int, node[()])) if "MATLAB_empty" in node.attrs else node.shape[::-1]


def _hdf5_values(node: Any, shape: tuple[int, ...]) -> Any:
    if 0 in shape:
        return np.empty(shape)
    if layout := _ANNDATA_SPARSE.get(_attribute(node, "encoding-type")):
        parts = node["data"][()], node["indices"][()], node["indptr"][()]
        return _checked(getattr(scipy.sparse, layout)(parts, shape))
    if "MATLAB_class" not in node.attrs:
        return node[()]
    if "MATLAB_sparse" in node.attrs:
        data, rows = (node[key][()] if key in node else np.empty(0, int) for key in ("data", "ir"))
        parts = data, rows.astype(int), node["jc"][()].astype(int)
        values = _checked(scipy.sparse.csc_array(parts, shape))
    else:
        values = node[()].T
    if values.dtype.names:  # MATLAB's complex numbers
        return values["real"] + 1j * values["imag"]
    return values.astype(bool) if _attribute(node, "MATLAB_class") == "logical" else values


def _anndata_names(file: Any, table: str, length: int) -> list[str]:
    """The names of the cells (in the table "obs") or of the genes (in "var")."""
    if not table or table not in file or "_index" not in file[table].attrs:
        return []
    index = file[table][file[table].attrs["_index"]]
    # Text that may have missing values is stored as a group, of values and a mask.
    names = (index if hasattr(index, "dtype") else index["values"]).asstr("utf-8")[()].tolist()
    if len(names) != length:
        raise ValueError(f"{table} has {len(names):,} names, for {length:,} in the array")
    return names


def read_hdf5(options: FileOptions) -> Dataset:
    require_package("h5py", "reading HDF5")
    import h5py

    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, node: Any) -> None:
        is_part = name.startswith("#") or name.rpartition("/")[0] in shapes
        if not is_part and (shape := _hdf5_shape(node)) is not None:
            shapes[name] = shape

    # Many shared file systems have no locks, and reading needs none.
    with decoding("HDF5"), h5py.File(options.data, "r", locking=False) as file:
        file.visititems(note)
    is_anndata = options.data.suffix.lower() == ".h5ad"
    name = _choose(shapes, options._replace(usual_variable="X") if is_anndata else options)
    tables = _ANNDATA_AXES.get(name) or _ANNDATA_AXES.get(name.rpartition("/")[0])
    with decoding("HDF5"), h5py.File(options.data, "r", locking=False) as file:
        values, names = _hdf5_values(file[name], shapes[name]), []
        if is_anndata and tables and values.ndim == 2:
            names = [_anndata_names(file, tables[k], values.shape[k]) for k in (0, 1)]
    return dataset_of_array(values, options, name, *names)


def _matlab_variables(file: BinaryIO) -> list[tuple[str, tuple[int, ...], str]]:
    """The name, shape and class of each variable, except objects such as strings and tables."""
    with suppress(TypeError):  # `whosmat` fails on an object, which has no shape
        return scipy.io.matlab.whosmat(file)
    variables = []
    for _, part in scipy.io.matlab.varmats_from_mat(file):  # this copies the whole file into memory
        with suppress(TypeError):
            variables += scipy.io.matlab.whosmat(part)
    return variables


def read_mat(options: FileOptions) -> Dataset:
    with decoding("a MATLAB file"), options.data.open("rb") as file:
        is_hdf5 = scipy.io.matlab.matfile_version(file)[0] == 2  # v7.3
        variables = [] if is_hdf5 else _matlab_variables(file)
    if is_hdf5:
        return read_hdf5(options)
    shapes = {name: shape for name, shape, kind in variables if kind in _MATLAB_NUMBERS}
    shapes.pop("__function_workspace__", None)  # the objects' contents, stored as bytes
    name = _choose(shapes, options)
    with decoding("a MATLAB file"), options.data.open("rb") as file:
        values = _checked(
            scipy.io.matlab.loadmat(file, variable_names=[name], spmatrix=False)[name]
        )
    is_logical = (name, shapes[name], "logical") in variables
    return dataset_of_array(values.astype(bool) if is_logical else values, options, name)
