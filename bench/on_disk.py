"""A y of more than 2^31 entries, written to a file of 8.6 GB and clustered from there."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gpuclust
from bench.case import Case
from bench.data import rows

N = 65_609


def _through_a_file(X):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "y"
        y = gpuclust.pdist(X, out=np.memmap(path, np.float32, "w+", shape=N * (N - 1) // 2))
        return gpuclust.linkage(np.memmap(path, np.float32, "r")), float(y[-1])


def _is_right(X, result, _):
    """Rounding to float32 keeps the order of distances, and so the spanning tree's lengths."""
    import quitefastmst

    Z, last = result
    lengths = np.sort(quitefastmst.mst_euclid(X)[0])
    is_last_right = np.isclose(last, np.linalg.norm(X[-1] - X[-2]), rtol=1e-7, atol=0)
    return is_last_right and np.allclose(Z[:, 2], lengths, rtol=1e-7, atol=0)


CASES = [
    Case(
        f"pdist to a file, then single, {N:,} x 3",
        partial(rows, "uniform", N, 3),
        _through_a_file,
        _is_right,
    )
]
