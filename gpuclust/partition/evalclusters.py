"""The public `evalclusters`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpuclust.agglomerate.linkage import linkage
from gpuclust.agglomerate.methods import BY_NAME
from gpuclust.aliases import Data, Floats, Integers, MetricLike, Values
from gpuclust.divisive.diana import diana
from gpuclust.inputs.labels import read_labels
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.partition.costs import refuse_too_few
from gpuclust.partition.kmeans import kmeans
from gpuclust.partition.kmedoids import kmedoids
from gpuclust.partition.seeding import read_cluster_count
from gpuclust.partition.silhouette import silhouette_scores
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.cluster import cluster

_METHODS = {name: name for name in ("kmeans", "kmedoids", "diana", *BY_NAME)}


@dataclass(frozen=True)
class Evaluation:
    """The mean silhouette for each of `ks`, the first k with the highest, and that k's labels."""

    ks: Integers
    silhouettes: Floats
    best_k: int
    labels: Integers


def _read_ks(ks: Any, n: int) -> list[int]:
    if not np.iterable(ks):
        raise TypeError(f"ks must list the numbers of clusters, such as range(2, 9), not {ks!r}")
    counts = [read_cluster_count(k, n, least=2) for k in ks]
    if not counts:
        raise ValueError("ks is empty: list the numbers of clusters to compare")
    return counts


def _cut(Z: Array, k: int) -> Array:
    if k > (distinct := 1 + int(np.count_nonzero(Z[:, 2]))):
        refuse_too_few(distinct, k)
    return cluster(Z, maxclust=k)


def _labeller(
    X_or_y: Any, given: Given, method: Any, metric: Any, seed: int, missing: Any, **options: Any
) -> Callable[[int], Array]:
    name = choose_by_name(method, _METHODS, "method")
    if name == "kmedoids":
        return lambda k: kmedoids(X_or_y, k, metric, seed=seed, missing=missing, **options).labels
    if name != "kmeans":
        build = diana if name == "diana" else partial(linkage, method=method)
        Z = build(X_or_y, metric=metric, missing=missing, **options)
        return lambda k: _cut(Z, k)
    if given.form != "rows":
        raise ValueError('kmeans needs rows, not distances: pass X, or use method="kmedoids"')
    given._replace(could_skip_missing=False).checked()
    metric = {"euclidean": "sqeuclidean", "chord": "cosine"}.get(given.metric.name, metric)
    table = given.table.on_host()  # where k-means prepares its rows
    return lambda k: kmeans(table, k, metric=metric, seed=seed, **options).labels


def evalclusters(
    X_or_y: Data,
    ks: Values,
    method: str = "ward",
    metric: MetricLike | None = None,
    *,
    seed: int = 0,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """Choose the number of clusters by the mean silhouette.

    Parameters
    ----------
    X_or_y, missing, device, progress
        As for `linkage`. k-means takes no missing values.
    ks : whole numbers from 2 to n
    method : a linkage method, "diana", "kmeans" or "kmedoids"
        A tree is built once, and cut for each k.
    metric : name, (name, parameter) or callable, optional
        For the clusters and for their silhouettes. It is Euclidean by default under every method,
        so that methods can be compared; k-means then minimises its square, as it does the chord's.
    seed : int
        For "kmeans" and "kmedoids".

    Raises
    ------
    ValueError, MemoryError
        As for the method, and if a k is out of range.

    See Also
    --------
    silhouette
    cluster
    kmeans
    kmedoids

    Examples
    --------
    >>> found = evalclusters([[0], [1], [10], [11], [20], [21]], [2, 3, 4])
    >>> found.best_k, found.silhouettes.round(2)
    (3, array([0.63, 0.9 , 0.6 ]))
    """
    given = identify(X_or_y, metric, resident=True, missing=missing)
    counts = _read_ks(ks, given.n)
    labels_for = _labeller(
        X_or_y, given, method, metric, seed, missing, device=device, progress=progress
    )
    means: list[float] = []
    for k in counts:
        labels = labels_for(k)
        partition = read_labels(labels, given.n)[0]
        means.append(float(silhouette_scores(given, partition, device, progress).mean()))
        if np.argmax(means) == len(means) - 1:
            best = k, labels
    return Evaluation(np.array(counts), np.array(means), *best)
