"""The public `kmedoids`."""

import math
from dataclasses import dataclass

import numpy as np

from gpuclust.aliases import Data, Floats, Integers, MetricLike
from gpuclust.inputs.counts import read_count
from gpuclust.metrics.dissimilarities import identify
from gpuclust.partition.medoids.medoid_set import MedoidSet
from gpuclust.partition.medoids.pam import pam
from gpuclust.partition.medoids.search import search_medoids
from gpuclust.partition.seeding import read_cluster_count
from gpuclust.partition.tiles import open_tiles
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.progress import Progress

_IS_PAM = {"auto": False, "pam": True, "fasterpam": False}


@dataclass(frozen=True)
class KMedoidsResult:
    """What `kmedoids` found. Entry c - 1 of each array but `labels` is cluster c's."""

    labels: Integers
    medoids: Integers
    sizes: Integers
    max_diss: Floats
    av_diss: Floats
    diameter: Floats
    separation: Floats
    cost: float


def _result(found: MedoidSet) -> KMedoidsResult:
    (place, least, _), k = found.standing, len(found.medoids)
    appearance = np.argsort(np.unique(place, return_index=True)[1])
    cluster = np.argsort(appearance)[place]
    max_diss, diameter, separation = np.zeros(k), np.zeros(k), np.full(k, math.inf)
    np.maximum.at(max_diss, cluster, least)
    np.maximum.at(diameter, cluster, found.farthest)
    np.minimum.at(separation, cluster, found.nearest)
    sizes, medoids = np.bincount(cluster), found.medoids[appearance]
    av_diss, cost = np.bincount(cluster, least) / sizes, float(least.sum()) / len(cluster)
    return KMedoidsResult(
        cluster + 1, medoids, sizes, max_diss, av_diss, diameter, separation, cost
    )


def kmedoids(
    X_or_y: Data,
    k: int,
    metric: MetricLike | None = None,
    *,
    algorithm: str = "auto",
    seed: int = 0,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> KMedoidsResult:
    """Choose k rows, the medoids, so that the other rows lie near them.

    No swap of one medoid for another row lowers the result's cost. From X with a built-in metric
    at most 256 MB of distances are held, or 512 MB with a large k. The result has the same bits on
    every device.

    Parameters
    ----------
    X_or_y, metric, missing, device, progress
        As for `linkage`.
    k : int
        From 1 to the number of distinct rows.
    algorithm : "auto", "pam" or "fasterpam"
        "pam" is R's, and reads all distances once for each medoid and each swap. "fasterpam",
        which "auto" stands for, reads them a few times in all, and tries many starts.
    seed : int
        "pam" does not use it.

    Returns
    -------
    KMedoidsResult
        `labels` count from 1, in order of first appearance, and `medoids` are rows, from 0. Each
        cluster has its `sizes`, `max_diss` and `av_diss` (distances to the medoid), `diameter`, and
        `separation` (the least distance to a row outside it). `cost` is the mean distance from a
        row to its medoid.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if k is out of range.

    See Also
    --------
    kmeans
    representatives
    gpuclust.sklearn.KMedoids

    Examples
    --------
    >>> found = kmedoids([[0], [1], [2], [10], [11], [15]], 2)
    >>> found.labels, found.medoids, found.separation
    (array([1, 1, 1, 2, 2, 2]), array([1, 4]), array([8., 8.]))
    """
    given = identify(X_or_y, metric, resident=True, missing=missing)
    is_pam = choose_by_name(algorithm, _IS_PAM, "algorithm")
    k, seed = read_cluster_count(k, given.n), read_count(seed, "seed", 0)
    pairs = given.n**2 * (2 * k if is_pam else 2)
    with (
        Progress(progress, "kmedoids", 0, "pairs") as bar,
        open_tiles(given, "kmedoids", pairs, device, bar) as tiles,
    ):
        found = pam(tiles, k, bar) if is_pam else search_medoids(tiles, k, seed, bar)
    return _result(found)
