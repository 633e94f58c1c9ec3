"""What the sweep's rows are made of: a call on a table, its peers, and a check."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import fastcluster
import numpy as np
from scipy.cluster import hierarchy

import gpuclust
from bench.linkage import ON_CENTRES
from bench.sweep.checks import close

K = 7


class Cell(NamedTuple):
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]  # empty where no library does the job
    check: Callable[[Any], bool]
    patience: float = 1.0  # the least seconds before a peer is stopped


class Function(NamedTuple):
    name: str
    cell: Callable[[np.ndarray], Cell]
    shapes: str = "all"  # or "rows" if the columns do not matter, or "ends" for two sizes
    most_work: float = np.inf


def like(peer, ours, theirs, same=close):
    """For a peer that is quick enough to be the check."""
    return Cell(ours, {peer: theirs}, lambda found: same(found, theirs()))


def fastclusters(X, method, metric):
    """Those of its entry points that may be the fastest."""
    from_rows = method in ON_CENTRES and metric == "euclidean"
    entries = ["linkage_vector"] * from_rows + ["linkage"] * (not from_rows or X.shape[1] > 2)
    return {
        f"fastcluster.{e}": partial(getattr(fastcluster, e), X, method, metric) for e in entries
    }


def suited(X, metric):
    if metric in ("hamming", "jensenshannon", "braycurtis"):
        return np.floor(np.abs(X) * 3) + 1
    is_binary = metric in ("jaccard", "dice", "rogerstanimoto", "sokalsneath", "russellrao", "yule")
    return np.column_stack([np.ones(len(X), bool), np.median(X, axis=0) < X]) if is_binary else X


def ward_labels(X):
    return hierarchy.fcluster(gpuclust.to_scipy(gpuclust.linkage(X, "ward")), K, "maxclust")
