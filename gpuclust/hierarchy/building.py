"""SciPy's functions that start from observations or their distances."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import ClusterWarning

from gpuclust.agglomerate.methods import Method, read_method
from gpuclust.agglomerate.route import admit, choose_route
from gpuclust.agglomerate.running import build_tree
from gpuclust.aliases import Data, Floats, Int32s, MetricLike, Values
from gpuclust.distance.metrics import identify_as_scipy, named_if_scipys
from gpuclust.distance.pairwise import pdist
from gpuclust.hierarchy.flat_clusters import fcluster
from gpuclust.hierarchy.matrix import read_linkage
from gpuclust.inputs.square import as_floats, diagonal_of, survey
from gpuclust.inputs.table import Table, outline, read_array
from gpuclust.metrics.dissimilarities import Given, identify
from gpuclust.runtime.warn import warn_caller
from gpuclust.tree.convert import as_matrix
from gpuclust.tree.optimal_order import optimally_turned
from gpuclust.tree.record import SCIPY, Tree, read_tree


def _looks_like_distances(table: Table) -> bool:
    values = table.values
    if not table.is_dense or values.shape != (len(values),) * 2:
        return False
    least, _, asymmetry, tolerance, _ = survey(as_floats(values))
    return max(-least, asymmetry, np.abs(diagonal_of(values)).max()) <= tolerance


def _identified(table: Table, metric: Any) -> Given:
    if len(table.shape) not in (1, 2):
        raise ValueError(f"y must be 1-D distances or 2-D rows, but its shape is {table.shape}")
    if len(table.shape) == 1:
        return identify(table, None)
    if table.shape[0] < 2:
        raise ValueError(f"a tree needs at least two observations, but y has shape {table.shape}")
    return identify_as_scipy(table, metric)


def read_observations(y: Any, metric: Any, method: Method | None = None) -> Given:
    """A 1-D `y` holds distances, whatever the metric; a 2-D one holds rows.

    Given a method, it refuses a linkage that cannot fit before it reads any value.
    """
    metric = named_if_scipys(metric, {})
    if method is not None and (zeros := outline(y)) is not None:
        admit(_identified(zeros, metric), method)
    given = _identified(read_array(y, "y", resident=True), metric)
    if method is not None:
        admit(given, method)
    if given.form != "rows":
        return given
    if _looks_like_distances(given.table):
        message = (
            "y looks like a square matrix of distances, but its rows are taken as points. If it "
            'holds distances, pass squareform(y) or metric="precomputed"'
        )
        warn_caller(message, ClusterWarning)
    if callable(metric):
        return identify(pdist(given.table.dense().astype(np.float64), metric), None)
    return given


def _require_euclidean(y: Any, metric: Any, given: Given, method: Method) -> None:
    is_callable = given.form == "vector" and len(np.shape(y)) == 2
    if method.on_squares and (is_callable or not given.metric.is_euclidean):
        raise ValueError(
            f"{method.name} linkage needs a Euclidean metric, not {metric!r}. "
            "To apply its formula to other distances all the same, pass those distances"
            + given.metric.euclidean_advice
        )


def _tree_of(given: Given, method: Method, device: str | None, progress: bool | None) -> Tree:
    route = choose_route(given, method)
    Z = build_tree(given, route, device, progress).Z
    return read_tree(Z)


def linkage(
    y: Data,
    method: str = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    device: str | None = None,
    progress: bool | None = None,
) -> Floats:
    """The exact agglomerative tree, in SciPy's format.

    Parameters
    ----------
    y : n x d table, or 1-D distances in pdist order
        From a table and a named metric, the matrix of all distances is never made.
    method : "single", "complete", "average", "weighted", "centroid", "median" or "ward"
        `gpuclust.linkage` defines them.
    metric : name or callable
        As for `gpuclust.distance.pdist`, or "precomputed" for a square matrix of distances.
    optimal_ordering : bool
        Whether to apply `optimal_leaf_ordering`.
    device, progress
        As for `gpuclust.linkage`.

    Returns
    -------
    Z : (n - 1) x 4 array
        Each row holds two clusters, their distance and their joint size. Observations are
        clusters 0 to n - 1, and row i makes cluster n + i.

    Examples
    --------
    >>> linkage([[0], [1], [5], [7]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 2. , 2. ],
           [4. , 5. , 5.5, 4. ]])
    """
    chosen = read_method(method)
    given = read_observations(y, metric, chosen)
    _require_euclidean(y, metric, given, chosen)
    tree = _tree_of(given, chosen, device, progress)
    if optimal_ordering:
        tree = optimally_turned(tree, given, device=device, progress=progress)
    return as_matrix(tree, SCIPY)


def _shorthand(method: str, criterion: str) -> Callable[[Data], Floats]:
    """SciPy has a function for each method, named after it."""

    def shorthand(y: Data) -> Floats:
        return linkage(y, method)

    shorthand.__name__ = shorthand.__qualname__ = method
    shorthand.__doc__ = f"""`linkage(y, "{method}")`, which merges by {criterion}.

    Examples
    --------
    >>> {method}([[0, 0], [3, 4]])
    array([[0., 1., 5., 2.]])
    """
    return shorthand


single = _shorthand("single", "the distance of the nearest members")
complete = _shorthand("complete", "the distance of the farthest members")
average = _shorthand("average", "the mean distance between members (UPGMA)")
weighted = _shorthand("weighted", "the mean of the distances to a cluster's two parts (WPGMA)")
centroid = _shorthand("centroid", "the distance between the clusters' means (UPGMC)")
median = _shorthand("median", "the distance between the midpoints of their two parts (WPGMC)")
ward = _shorthand("ward", "the growth of the sum of squares within clusters")


def optimal_leaf_ordering(Z: Values, y: Data, metric: MetricLike = "euclidean") -> Floats:
    """Z with children swapped, so that the distances of neighbouring leaves have the least sum.

    `y` and `metric` are as for `linkage`.

    Examples
    --------
    >>> optimal_leaf_ordering([[0, 1, 1, 2], [2, 3, 4, 3]], [[0], [1], [5]])
    array([[0., 1., 1., 2.],
           [3., 2., 4., 3.]])
    """
    return as_matrix(optimally_turned(read_linkage(Z), read_observations(y, metric)), SCIPY)


def fclusterdata(
    X: Data,
    t: float,
    criterion: str = "inconsistent",
    metric: MetricLike = "euclidean",
    depth: int = 2,
    method: str = "single",
    R: Values | None = None,
) -> Int32s:
    """`linkage` of the n x d table X, then `fcluster`.

    Examples
    --------
    >>> fclusterdata([[0], [1], [5], [7]], 2, "maxclust")
    array([1, 1, 2, 2], dtype=int32)
    """
    if len(shape := np.shape(outline(X) or X)) != 2:
        raise TypeError(f"X must be 2-D, rows x columns, but its shape is {shape}")
    chosen = read_method(method)
    tree = _tree_of(read_observations(X, metric, chosen), chosen, None, None)
    return fcluster(as_matrix(tree, SCIPY), t, criterion, depth, R)
