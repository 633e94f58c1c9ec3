import pickle
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse
from scipy.io import savemat

X = np.array([[1.5, 0, 3], [0, 0, 6.25], [7, 8, 0], [0.5, 0, 0]])


def new_hdf5(name, **options):
    return pytest.importorskip("h5py").File(name, "w", **options)


def save_hdf5(name, **datasets):
    with new_hdf5(name) as file:
        for key, values in datasets.items():
            file[f"group/{key}"] = values


def save_v73(name, values):
    """As MATLAB lays it out: its header in the user block, and arrays in column order."""
    with new_hdf5(name, userblock_size=512) as file:
        file["title"] = np.array([[104], [105]], np.uint16)
        file["title"].attrs["MATLAB_class"] = np.bytes_("char")
        if sparse.issparse(values):
            file["X/data"], file["X/ir"] = values.data, values.indices.astype(np.uint64)
            file["X/jc"] = values.indptr.astype(np.uint64)
            file["X"].attrs["MATLAB_sparse"] = np.uint64(values.shape[0])
        else:
            file["X"] = values.T
        file["X"].attrs["MATLAB_class"] = np.bytes_("double")
    with open(name, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_anndata(name):
    rows = sparse.csr_array(X)
    with new_hdf5(name) as file:
        file["X/data"], file["X/indices"], file["X/indptr"] = rows.data, rows.indices, rows.indptr
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": X.shape})
        file["obsm/X_pca"], file["obs/n_genes"] = X[:, :2], [3, 1, 2, 1]
        file["obs/cell"], file["var/_index/values"] = list("pqrs"), ["CD4", "CD8", "MS4A1"]
        file["obs"].attrs["_index"], file["var"].attrs["_index"] = "cell", "_index"


SAVERS = {
    "x.npy": lambda name: np.save(name, X),
    "swapped.npy": lambda name: np.save(name, np.asfortranarray(X, ">f8")),
    "records.npy": lambda name: np.save(name, np.rec.fromarrays([list("abcd"), *X.T])),
    "x.npz": lambda name: np.savez_compressed(name, x=X, seed=3, title=["a", "b"]),
    "sparse.npz": lambda name: sparse.save_npz(name, sparse.coo_array(X)),
    "x.mat": lambda name: savemat(name, {"k": 3, "title": "hello", "X": X}),
    "sparse.mat": lambda name: savemat(name, {"X": sparse.csc_array(X)}),
    "v73.mat": lambda name: save_v73(name, X),
    "sparse73.mat": lambda name: save_v73(name, sparse.csc_array(X)),
    "x.h5": lambda name: save_hdf5(name, x=X),
    "x.h5ad": save_anndata,
    "x.parquet": lambda name: pd.DataFrame(X, [5, 3, 9, 1], list("abc")).to_parquet(name),
    "lists.parquet": lambda name: parquet.write_table(pa.table({"v": list(X)}), name, 3),
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_gives_the_rows(read, name):
    SAVERS[name](name)
    table = read(name).X
    assert table.dense().tolist() == X.tolist()
    assert table.is_dense == ("sparse" not in name and "h5ad" not in name)


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_cut_short_is_refused_by_name(read, name):
    SAVERS[name](name)
    whole = Path(name).read_bytes()
    for length in 0, 20, len(whole) // 2, len(whole) - 9:
        with pytest.raises(ValueError, match=f"{name}: cannot be read"):
            read(name, whole[:length])


def test_npy_is_mapped(read):
    np.save("x.npy", X)
    assert isinstance(read("x.npy").X.values.base, np.memmap)


def test_an_array_whose_first_column_numbers_the_rows_is_clustered_only_when_listed(read):
    np.save("x.npy", np.c_[1:5, X])
    for options in {}, {"exclude": "2"}:
        with pytest.raises(ValueError, match="column 1 looks like an identifier"):
            read("x.npy", **options)
    assert read("x.npy", names="1").X.values.tolist() == X.tolist()
    assert isinstance(read("x.npy", columns=":").X.values.base, np.memmap)


@pytest.mark.parametrize(
    ("name", "save", "prefix"),
    [
        ("x.npz", np.savez, ""),
        ("x.mat", lambda n, **v: savemat(n, v), ""),
        ("x.h5", save_hdf5, "/group/"),
    ],
)
def test_one_of_several_arrays_must_be_named(read, name, save, prefix):
    save(name, first=X, second=X.T)
    with pytest.raises(ValueError, match=r"--variable: .*first \(4 x 3\), .*second \(3 x 4\)"):
        read(name)
    assert read(name, variable=f"{prefix}Second").X.values.tolist() == X.T.tolist()


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled(read):
    np.save("objects.npy", np.array([Trap(), Trap()]))
    np.savez("objects.npz", x=np.array([Trap(), Trap()]))
    for name in "pickle.npy", "pickle.npz":
        Path(name).write_bytes(pickle.dumps(Trap()))
    for name in "objects.npy", "objects.npz", "pickle.npy", "pickle.npz":
        with pytest.raises(ValueError, match=name):
            read(name)
    assert not Path("unpickled").exists()


def test_sparse_indices_out_of_range_are_refused(read):
    np.savez("s.npz", format="csr", shape=[2, 2], data=[1.0], indices=[99], indptr=[0, 1, 1])
    with pytest.raises(ValueError, match="damaged"):
        read("s.npz")


def test_parquet_keeps_its_index_as_names_and_its_nulls_as_nan(read):
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [True, False]}, ["p", "q"])
    frame.to_parquet("x.parquet")
    found = read("x.parquet")
    assert found.names.to_pylist() == ["p", "q"]
    assert np.array_equal(found.X.values, [[1, 1], [np.nan, 0]], equal_nan=True)


def test_anndata_carries_the_names_of_cells_and_genes(read):
    save_anndata("x.h5ad")
    genes, embedded = read("x.h5ad", columns="cd8:"), read("x.h5ad", variable="obsm/X_pca")
    assert (genes.headers, genes.X.dense().tolist()) == (["CD8", "MS4A1"], X[:, 1:].tolist())
    assert embedded.X.values.tolist() == X[:, :2].tolist()
    assert genes.names.to_pylist() == embedded.names.to_pylist() == list("pqrs")


def matlab_object(name, kind):
    """As v7 stores a string or a table: an opaque variable, and its contents under no name."""

    def element(code, data):
        return struct.pack("=II", code, len(data)) + data + bytes(-len(data) % 8)

    def flags(matlab_class):
        return element(6, struct.pack("=II", matlab_class, 0))

    shape = element(5, struct.pack("=ii", 1, 8))
    contents = element(14, flags(9) + shape + element(1, b"") + element(2, bytes(8)))
    titles = b"".join(element(1, word) for word in (name, b"MCOS", kind))
    return element(14, flags(17) + titles + contents), contents


def test_a_workspace_that_also_holds_objects(read):
    string, contents = matlab_object(b"title", b"string")
    savemat("x.mat", {"X": X}, do_compression=True)
    saved, table = Path("x.mat").read_bytes(), matlab_object(b"T", b"table")[0]
    workspace = saved[:128] + string + table + saved[128:] + contents
    for options in {}, {"variable": "x"}:
        found = read("x.mat", workspace, **options)
        assert (found.X.values.tolist(), found.notes) == (X.tolist(), ["took the variable 'X'"])
    with pytest.raises(ValueError, match=r"no array of numbers named 'T'.*: X \(4 x 3\)$"):
        read("x.mat", variable="T")
    with pytest.raises(ValueError, match=r"holds no array of numbers\. Tables"):
        read("x.mat", saved[:128] + table + contents)
