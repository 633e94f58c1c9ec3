"""The public `summarize`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuclust.agglomerate.methods import read_method
from gpuclust.aliases import Data, DataFrame, Integers, MetricLike, Noise, Values
from gpuclust.clusters.updates import weighs_equally
from gpuclust.inputs.labels import NO_CLUSTER, USUAL_NOISE, Partition, in_order_of, read_labels
from gpuclust.metrics.dissimilarities import identify
from gpuclust.partition.joining import Joining
from gpuclust.partition.representatives import medoids_of, tiles_for_medoids
from gpuclust.partition.tiles import Tiles
from gpuclust.runtime.warn import warn_caller

# The rows labelled 0, and the members of each cluster, that are tried to see if 0 is a cluster.
_TRIED_ZEROS, _TRIED_MEMBERS = 32, 16


@dataclass(frozen=True)
class Summary:
    """What `summarize` found: an entry for each cluster, in the order of the sorted `labels`."""

    labels: NDArray[Any]
    sizes: Integers
    representatives: Integers  # each cluster's medoid, as a row from 0
    names: Values | None = field(repr=False)  # their labels in a DataFrame's index
    left_out: int  # how many rows are in no cluster
    _joining: Joining | None = field(repr=False)

    def predict(
        self,
        new: Data,
        *,
        max_distance: float | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> NDArray[Any]:
        """The label of the cluster that the method would join each new row to, taken alone.

        A row that would join above the height `max_distance` gets 0, or -1 if 0 is a cluster.
        """
        if self._joining is None:
            raise ValueError("predict needs rows, and summarize was given only their distances")
        if max_distance is not None and not max_distance >= 0:
            raise ValueError(f"max_distance must be a number, at least 0, not {max_distance}")
        cutoff = math.inf if max_distance is None else max_distance
        cluster, is_within = self._joining.nearest(new, cutoff, device, progress)
        if max_distance is None:
            return self.labels[cluster]
        labels = self.labels if self.labels.dtype.kind in "if" else self.labels.astype(object)
        nowhere = next(mark for mark in (*USUAL_NOISE, None) if mark not in labels.tolist())
        return np.where(is_within, labels[cluster], np.array(nowhere))

    def to_frame(self) -> DataFrame:
        """Each cluster's size and representative, with that row's name if X had an index."""
        import pandas

        named = {} if self.names is None else {"name": self.names}
        columns = {"size": self.sizes, "representative": self.representatives, **named}
        return pandas.DataFrame(columns, pandas.Index(self.labels, name="cluster"))


def _spread_over(rows: Integers, most: int) -> Integers:
    return rows[:: -(-len(rows) // most)]


def _is_like_a_cluster(tiles: Tiles, partition: Partition) -> bool:
    """Whether most rows in no cluster are nearer to each other than to any cluster, on average.

    Those that a cut by size leaves out are scattered, or too few to be a cluster.
    """
    cluster, members, start = partition
    left_out = np.flatnonzero(cluster == NO_CLUSTER)
    if len(left_out) < max(np.diff(start).min() / 2, 2):
        return False
    tried = _spread_over(left_out, _TRIED_ZEROS)
    others = [_spread_over(own, _TRIED_MEMBERS) for own in np.split(members, start[1:-1])]
    counts = np.array([len(tried), *map(len, others)])
    tile = tiles.backend.get(tiles.between(tried, np.concatenate([tried, *others])))
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(tile, np.cumsum(counts) - counts, axis=1)
    own, nearest = sums[:, 0] / (len(tried) - 1), (sums / counts)[:, 1:].min(axis=1)
    return bool((own < nearest).mean() > 0.5)


def summarize(
    X: Data,
    labels: Values,
    method: str = "average",
    metric: MetricLike | None = None,
    *,
    noise: Noise = USUAL_NOISE,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
) -> Summary:
    """A table of the clusters, which also labels new rows. It can be pickled.

    Parameters
    ----------
    X, metric, missing, device, progress
        As for `linkage`. Given distances, the summary cannot predict.
    labels : n numbers or strings
        The cluster of each row. A Series that has X's row names is matched by them.
    method : "single", "complete", "average", "centroid", "ward" or "ward.D"
        How `predict` measures from a new row to a cluster.
    noise : label, list of labels or None
        The labels of rows in no cluster. Pass -1 for scikit-learn's, whose clusters count from 0.
        Unless it is passed, a UserWarning says if the rows labelled 0 look like a cluster.

    Returns
    -------
    Summary
        With `labels`, `sizes`, `representatives`, `predict(new)` and `to_frame()`. `left_out`
        counts the rows in no cluster.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, if there are not n labels or no cluster, and under the methods weighted
        and median, whose heights depend on the order of earlier merges.

    See Also
    --------
    cluster
    collapse
    representatives

    Examples
    --------
    >>> summary = summarize([[0], [1], [3], [10], [14], [99]], [1, 1, 1, 2, 2, 0])
    >>> summary
    Summary(labels=array([1, 2]), sizes=array([3, 2]), representatives=array([1, 3]), left_out=1)
    >>> summary.predict([[2], [12], [50]], max_distance=5)
    array([1, 2, 0])
    """
    chosen = read_method(method)
    if weighs_equally(chosen.code):
        raise ValueError(
            f"{chosen.name} linkage needs the tree under each cluster, and labels do not hold it: "
            f'use method="{"centroid" if chosen.on_squares else "average"}"'
        )
    given = identify(X, metric, resident=True, missing=missing)
    partition, names = read_labels(in_order_of(labels, given.table), given.n, noise)
    left_out = given.n - len(partition.members)
    # 0 beside -1 has had its own warning.
    may_lose_0 = noise is USUAL_NOISE and left_out and -1 not in read_labels(labels, given.n)[1]
    with tiles_for_medoids(given, partition, device, progress) as (tiles, bar):
        medoids = medoids_of(tiles, partition, bar)
        loses_0 = may_lose_0 and _is_like_a_cluster(tiles, partition)
    if loses_0:
        warn_caller(
            f"the {left_out:,} rows labelled 0 are taken to be in no cluster, but they lie "
            "together. If 0 is a cluster, as in scikit-learn's labels, pass noise=-1, and "
            "otherwise noise=0",
            UserWarning,
        )
    del tiles  # its prepared rows make room for the summary's own
    joining, index = None, given.table.row_labels
    if given.form == "rows":
        joining = Joining((X, metric, missing), given, partition, chosen, device)
    row_names = None if index is None else index[medoids].tolist()
    return Summary(names, np.diff(partition.start), medoids, row_names, left_out, joining)
