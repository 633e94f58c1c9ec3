"""The public `linkage`."""

import math
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from gpuclust.agglomerate.graph_route import (
    connected_linkage,
    holds_sparse_distances,
    read_absent,
    refuse_for_graphs,
    sparse_linkage,
)
from gpuclust.agglomerate.methods import Method, read_method
from gpuclust.agglomerate.route import Route, admit
from gpuclust.agglomerate.running import build_tree
from gpuclust.aliases import Communicator, Data, Floats, MetricLike, Values
from gpuclust.batch.batch import open_batch
from gpuclust.batch.ranks import Ranks, joined
from gpuclust.batch.saver import Checkpoint
from gpuclust.clusters.updates import SINGLE
from gpuclust.inputs.counts import read_weights
from gpuclust.inputs.table import outline
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.metrics.registry import Metric
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.runtime.warn import warn_caller

# A fall in height this small is a tie that rounding has split.
_TIED = 1e-12


class NonEuclideanWarning(UserWarning):
    """Centroid, median or ward linkage was given distances that are not Euclidean."""


class NonMonotonicWarning(UserWarning):
    """A merge is lower than one before it, as centroid and median linkage allow."""


class Options(NamedTuple):
    """The keywords that `linkage` and `clusterdata` share, before they are checked."""

    savememory: Any = None
    missing: Any = None
    device: Any = None
    progress: Any = None
    weights: Any = None
    checkpoint: Any = None
    comm: Any = None
    connectivity: Any = None
    absent: Any = None


def _read_savememory(savememory: Any) -> bool:
    if savememory is None or isinstance(savememory, bool | np.bool_):
        return bool(savememory)
    return choose_by_name(savememory, {"on": True, "off": False}, "value of savememory")


def _warn(Z: Array, method: Method, metric: Metric, suits: bool, may_fall: bool) -> None:
    if not suits:
        message = f"{method.name} linkage assumes Euclidean distances, and these are not"
        warn_caller(message + metric.euclidean_advice, NonEuclideanWarning)
    if may_fall or method.is_reducible:
        return
    if (falls := Z[1:, 2] < Z[:-1, 2] * (1 - _TIED)).any():
        message = (
            f"the tree is not monotonic: row {falls.argmax() + 1} of Z is lower than the row "
            f"before it. {method.name.capitalize()} linkage can do that; ward and average cannot"
        )
        warn_caller(message, NonMonotonicWarning)


def _unconstrained_linkage(
    given: Given, route: Route, height: float, options: Options, ranks: Ranks
) -> tuple[Array, ...]:
    """Z when any two clusters may merge, and `Built.suits`. A checkpoint may hold both already."""
    identity = {"method": route.method.name, "weights": given.table.counts, "height": height}
    # MATLAB's single linkage takes the last of tied pairs, and its other methods the first.
    last_first = route.method.code == SINGLE

    def build() -> tuple[Array, bool]:
        tree = build_tree(given, route, options.device, options.progress, last_first, height, batch)
        return tree.Z, tree.suits

    with open_batch(ranks, given, options.checkpoint, route.thresholds, **identity) as batch:
        return batch.journal.result(build)


def linkage_up_to(X_or_y: Any, method: str, metric: Any, height: float, options: Options) -> Array:
    """`linkage`'s rows before the first one above `height`, and then merges of height inf.

    A graph gives its whole tree.
    """
    device, progress, connectivity = options.device, options.progress, options.connectivity
    refuse = partial(
        refuse_for_graphs, device=device, checkpoint=options.checkpoint, comm=options.comm
    )
    # Every check is inside, so that one rank's error is raised on all.
    with joined(options.comm) as ranks:
        chosen, saves_memory = read_method(method), _read_savememory(options.savememory)
        if holds_sparse_distances(X_or_y, metric):
            refuse("sparse distances", connectivity=connectivity, missing=options.missing)
            absent = read_absent(options.absent)
            return sparse_linkage(X_or_y, chosen, absent, options.weights, progress)
        if options.absent is not None:
            raise ValueError('absent needs a sparse matrix of distances, with metric="precomputed"')
        if connectivity is not None:
            refuse("connectivity")
        if (zeros := outline(X_or_y)) is not None:  # refuse by shape before a slow conversion
            admit(identify(zeros, metric), chosen)
        given = identify(X_or_y, metric, resident=True, missing=options.missing)
        route = admit(given, chosen, saves_memory)
        counts = None if options.weights is None else read_weights(options.weights, given.n)
        given = given._replace(table=replace(given.table, counts=counts))
        if connectivity is not None:
            Z, suits = connected_linkage(given, route, connectivity, progress)
        else:
            Z, suits = _unconstrained_linkage(given, route, height, options, ranks)
    _warn(Z, chosen, given.metric, suits, may_fall=connectivity is not None)
    return Z


def linkage(
    X_or_y: Data,
    method: str = "single",
    metric: MetricLike | None = None,
    *,
    savememory: bool | str | None = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
    weights: Values | None = None,
    checkpoint: str | PathLike[str] | Checkpoint | None = None,
    comm: Communicator | None = None,
    connectivity: Data | None = None,
    absent: float | None = None,
) -> Floats:
    """The exact agglomerative tree, in MATLAB's format.

    It merges the two nearest clusters until one is left. Z has the same bits on every device and
    with any number of threads.

    | method     | also called         | the distance of two clusters                              |
    |------------|---------------------|-----------------------------------------------------------|
    | "single"   | "nearest"           | the least over their pairs of rows                        |
    | "complete" | "farthest"          | the greatest                                              |
    | "average"  | "upgma"             | the mean                                                  |
    | "weighted" | "wpgma", "mcquitty" | the plain mean of the two parents' distances              |
    | "centroid" | "upgmc"             | between their means                                       |
    | "median"   | "wpgmc"             | between centres, each midway between its parents' centres |
    | "ward"     | "ward.D2"           | centroid's, times sqrt(2 ab / (a + b)) for sizes a and b  |
    | "ward.D"   |                     | R's: Ward's update on distances, not on their squares     |

    Parameters
    ----------
    X_or_y : n x d table, vector of distances in pdist order, or square matrix of distances
        A square matrix needs `metric="precomputed"`. If it is sparse, either direction of a pair
        will do, a stored 0 is a distance, and the method is one of the table's first four.
    method : a name from the table
        Centroid, median and ward give a `NonEuclideanWarning` unless distances are Euclidean.
    metric : name, (name, parameter) or callable, optional
        As for `pdist`. Euclidean by default.
    savememory : "on", "off", True or False, optional
        The matrix of all distances is avoided wherever it can be. "on" makes it an error where
        it cannot. It never changes Z.
    missing : "pairwise", optional
        Compare two rows on the columns that both have, as R does.
    device : "auto", "cpu" or "gpu", optional
    progress : bool, optional
        By default a bar appears on a terminal once the call has run for 2 s.
    weights : n whole numbers, optional
        How many times each row occurs. Z is the tree of the repeated rows, above height 0.
        The scales of seuclidean and the covariance of mahalanobis are theirs too.
    checkpoint : path of a folder, or Checkpoint, optional
        The work is saved there now and then, and on SIGTERM or SIGUSR1. The same call resumes it,
        on any device, any number of ranks and any later version.
    comm : mpi4py communicator, optional
        Its ranks share the work. Each must make the same call, and each gets Z.
    connectivity : n x n matrix, sparse or dense, optional
        Only clusters that share an edge may merge: an entry other than 0, on either side of the
        diagonal. Heights can then fall, and parts that no edge connects merge last, at inf.
    absent : float, optional
        The distance of every pair that a sparse matrix does not store: inf by default, which
        average and weighted linkage cannot use. Graphs of both kinds are merged on the CPU, and
        take no `checkpoint` or `comm`.

    Returns
    -------
    Z : (n - 1) x 3 float64 array
        Each row holds two clusters, the lower number first, and the height at which they merge.
        Rows of X are clusters 1 to n, and row i of Z, counting from 1, makes cluster n + i.

    Raises
    ------
    ValueError
        If a choice is unknown, a value is NaN or infinite, or a distance is negative or undefined.
        The message names the place, counting from 0. A square table that may hold distances is
        refused unless `metric` says what it is.
    MemoryError
        If the job cannot fit. It is refused before it starts, with what it needs.

    See Also
    --------
    cluster
    clusterdata
    dendrogram
    cophenet
    to_scipy

    Examples
    --------
    >>> linkage([[0], [1], [5], [7]], "average")
    array([[1. , 2. , 1. ],
           [3. , 4. , 2. ],
           [5. , 6. , 5.5]])
    """
    options = Options(
        savememory, missing, device, progress, weights, checkpoint, comm, connectivity, absent
    )
    return linkage_up_to(X_or_y, method, metric, math.inf, options)
