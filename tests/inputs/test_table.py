"""Every form of X gives the result of its float64 values, and is left as it was."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpuclust import linkage, pdist, pdist2
from tests.metrics.references import EVERY_METRIC
from tests.replay import assert_legal, assert_same_bits
from tests.routes import SEARCHES, steer

RNG = np.random.default_rng(0)
X = RNG.integers(1, 100, (40, 9)) * (RNG.random((40, 9)) < 0.7) * 1.0


class Tensor:
    """Speaks DLPack and nothing else."""

    def __init__(self, values):
        self.values = values

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class TorchBfloat16(Tensor):
    """NumPy refuses its dtype, by either protocol."""

    dtype = "torch.bfloat16"

    def __dlpack__(self, **options):
        raise RuntimeError("Unsupported dtype in DLTensor")

    def detach(self):
        return self

    def float(self):
        return Tensor(self.values.astype(np.float32))


class JaxBfloat16(Tensor):
    dtype, __dlpack__ = "bfloat16", TorchBfloat16.__dlpack__

    def astype(self, dtype):
        return Tensor(self.values.astype(dtype))


def read_only(values):
    return np.frombuffer(values.tobytes()).reshape(values.shape)


def unaligned(values):
    return np.frombuffer(bytes(1) + values.tobytes(), offset=1).reshape(values.shape)


def mixed_frame(values):
    return pd.DataFrame(values).astype({0: "Int64", 1: "Float32", 2: np.uint8, 3: object})


def untidy_csr(values):
    """Each row lists every column twice, backwards, with half of its value: zeros too."""
    n, d = values.shape
    halves, columns = np.tile(values[:, ::-1] / 2, 2), np.tile(np.arange(d)[::-1], 2 * n)
    return sparse.csr_array((halves.ravel(), columns, np.arange(n + 1) * 2 * d), shape=(n, d))


DTYPES = "u1", "i1", "i4", "u8", "f2", "f4", "f8", "g", ">f8", ">i2", "O"
DENSE = {
    **{dtype: lambda values, dtype=dtype: values.astype(dtype) for dtype in DTYPES},
    "fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=1)[:, ::2],
    "backwards": lambda values: values[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "matrix": lambda values: values.view(np.matrix),
    "masked": lambda values: np.ma.array(values, mask=False),
    "frame": pd.DataFrame,
    "mixed frame": mixed_frame,
    "dlpack": lambda values: Tensor(values.copy()),
    "torch bfloat16": TorchBfloat16,
    "jax bfloat16": JaxBfloat16,
}
SPARSE = {
    "csr": sparse.csr_array,
    "csc matrix": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "lil": sparse.lil_array,
    "uint8 csr": lambda values: sparse.csr_array(values.astype(np.uint8)),
    "float32 csr": lambda values: sparse.csr_array(values.astype(np.float32)),
    "untidy csr": untidy_csr,
}


def contents(data):
    """Frames and compressed matrices also hold caches, which may change."""
    if isinstance(data, pd.DataFrame):
        return data.to_csv(), list(data.dtypes)
    is_compressed = hasattr(data, "indptr")
    return pickle.dumps((data.data, data.indices, data.indptr) if is_compressed else data)


@pytest.mark.parametrize("form", DENSE)
def test_dense_forms_give_the_same_bits(form):
    data = DENSE[form](X)
    before = contents(data)
    for metric in EVERY_METRIC:
        assert_same_bits(pdist(data, metric), pdist(X, metric))
        assert_same_bits(pdist2(X[:20], data, metric), pdist2(X[:20], X, metric))
        assert_same_bits(linkage(data, "average", metric), linkage(X, "average", metric))
    assert contents(data) == before


@pytest.mark.parametrize("form", SPARSE)
def test_sparse_forms_agree_to_rounding(form):
    data = SPARSE[form](X)
    before = contents(data)
    for metric in EVERY_METRIC:
        y = pdist(X, metric)
        np.testing.assert_allclose(pdist(data, metric), y, 1e-13, 1e-15)
        np.testing.assert_allclose(pdist2(X, data, metric), pdist2(X, X, metric), 1e-13, 1e-15)
        assert_legal(linkage(data, "average", metric), y, "average", atol=1e-14)
    assert contents(data) == before


@pytest.mark.parametrize("form", ["f4", "fortran", "read-only", "unaligned", "frame", "dlpack"])
def test_forms_of_a_precomputed_matrix(form):
    D = pdist2(X, X, "cityblock")
    data = DENSE[form](D)
    assert_same_bits(linkage(data, "average", "precomputed"), linkage(X, "average", "cityblock"))
    assert contents(data) == contents(DENSE[form](D))


@pytest.mark.parametrize(
    "form", [read_only, unaligned, pd.Series, Tensor, np.int16, np.ma.array, np.array]
)
def test_forms_of_y(form):
    y = pdist(X, "cityblock")
    data = form(y.copy())
    for method in "single", "average":
        assert_same_bits(linkage(data, method), linkage(X, method, "cityblock"))
    assert contents(data) == contents(form(y))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_read_only_memmap_of_any_precision_in_the_searches(monkeypatch, tmp_path, dtype, search):
    values = np.random.default_rng(1).normal(size=(90, 5)).astype(dtype)
    np.save(tmp_path / "X.npy", values)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    steer(monkeypatch, search, "rounds")
    for method in "single", "ward":
        assert_same_bits(linkage(mapped, method), linkage(values.astype(np.float64), method))


def test_a_frame_of_booleans_and_numbers():
    assert pdist(pd.DataFrame({"flag": [True, False], "size": [0.5, 4]}), "l1").tolist() == [4.5]


@pytest.mark.parametrize("metric", EVERY_METRIC, ids=str)
def test_booleans_are_zeros_and_ones(metric):
    assert_same_bits(pdist(X > 40, metric), pdist((X > 40) * 1.0, metric))


@pytest.mark.parametrize(
    "data",
    [
        [[0, 0], [None, 1], [3, 4]],
        [[0, 0], [pd.NA, 1], [3, 4]],
        np.ma.masked_equal([[0, 0], [9, 1], [3, 4]], 9),
        list(np.ma.masked_equal([[0, 0], [9, 1], [3, 4]], 9)),
        pd.DataFrame([[0, 0], [None, 1], [3, 4]], dtype="Int64"),
    ],
    ids=["None", "NA", "masked", "masked rows", "nullable"],
)
def test_every_kind_of_missing_value_gives_nan(data):
    np.testing.assert_array_equal(pdist(data), [np.nan, 5, np.nan])
