"""The whole command, from its start to a tree on disk, beside the library call inside it."""

import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gpuclust
from bench.case import Case
from bench.data import rows

_METHOD = "ward"


def _saved(n, source):
    import pandas as pd

    X, folder = rows("gaussian", n, 3), tempfile.TemporaryDirectory()
    path, frame = Path(folder.name) / f"x.{source}", pd.DataFrame(X, columns=list("xyz"))
    savers = {"npy": partial(np.save, arr=X), "parquet": frame.to_parquet}
    savers.get(source, partial(frame.to_csv, index=False))(path)
    gpuclust.linkage(X[:100_003], _METHOD)  # peers are timed without a warm-up
    return X, path, folder


def _command(target, data):
    tree = data[1].with_name(f"tree.{target}")
    line = ["-m", "gpuclust", "linkage", data[1], "--method", _METHOD, "--output", tree]
    subprocess.run([sys.executable, *line], check=True, stderr=subprocess.DEVNULL)
    return tree


def _is_right(_, tree, Z):
    import pandas as pd
    from scipy.io import loadmat

    if tree.suffix == ".nwk":
        found, expected = (
            np.array(re.findall(r"[^(),:;\n]+", text), float)
            for text in (tree.read_text(), gpuclust.to_newick(Z))
        )
        return np.array_equal(found, expected)
    readers = {
        ".npy": np.load,
        ".mat": lambda path: loadmat(path)["Z"],
        ".csv": partial(pd.read_csv, float_precision="round_trip"),
        ".parquet": pd.read_parquet,
    }
    return np.array_equal(readers[tree.suffix](tree), Z)


def _case(n, source, target):
    return Case(
        f"command, {source} to {target}, {_METHOD} {n:,} x 3",
        partial(_saved, n, source),
        partial(_command, target),
        _is_right,
        peers={"the library call": lambda data: gpuclust.linkage(data[0], _METHOD)},
        added=None if source == "csv" else 2.0,
    )


CASES = [
    _case(150, "csv", "csv"),
    _case(1_000_003, "csv", "csv"),
    *(
        _case(1_000_003, source, target)
        for source in ("npy", "parquet")
        for target in ("npy", "csv", "mat", "nwk", "parquet")
    ),
]
