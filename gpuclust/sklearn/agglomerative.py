"""scikit-learn's `AgglomerativeClustering` and `FeatureAgglomeration` on gpuclust's engine."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import cluster
from sklearn.metrics.pairwise import haversine_distances
from sklearn.utils.validation import check_memory, validate_data

from gpuclust.agglomerate.graph_route import refuse_for_graphs
from gpuclust.agglomerate.methods import read_method
from gpuclust.agglomerate.route import admit
from gpuclust.aliases import Data
from gpuclust.distance.metrics import identify_as_scipy
from gpuclust.inputs.table import is_sparse, outline
from gpuclust.jit.decorators import Array
from gpuclust.runtime.limits import require_memory
from gpuclust.sklearn.trees import grow, grow_connected, heap_labels, root_labels
from gpuclust.tree.record import Tree
from gpuclust.tree.walks import subtree_maxima

_EUCLIDEAN_METRICS = "euclidean", "l2", "chord"


def _haversine(X: Any) -> Any:
    require_memory(12 * X.shape[0] ** 2, f"The haversine distances of {X.shape[0]:,} rows")
    return haversine_distances(X)


@dataclass(repr=False, eq=False)
class _TreeParameters:
    """The parameters that the two estimators share."""

    n_clusters: int | None = 2
    _: KW_ONLY
    metric: str | Callable[..., Data] = "euclidean"
    memory: object = None
    connectivity: Data | Callable[..., Data] | None = None
    compute_full_tree: bool | str = "auto"
    linkage: str = "ward"
    distance_threshold: float | None = None
    compute_distances: bool = False
    device: str | None = None

    # Any string passes here, because gpuclust checks these names itself.
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **cluster.AgglomerativeClustering._parameter_constraints,
        "linkage": [str],
        "metric": [str, callable],
        "device": [str, None],
    }


@dataclass(repr=False, eq=False)
class AgglomerativeClustering(_TreeParameters, cluster.AgglomerativeClustering):
    """Exact agglomerative clustering, without the matrix of all distances.

    Parameters
    ----------
    n_clusters : int or None
        Set either this or `distance_threshold`, and the other to None.
    metric : name, "precomputed" or callable
        Names have SciPy's definitions. A callable takes X and returns its square distance matrix.
    memory : str or joblib.Memory, optional
        Where to cache the tree.
    connectivity : matrix or callable, optional
        Only clusters that share an edge may merge, on the CPU. As in scikit-learn, separate parts
        are joined by their nearest rows, the methods without centres look at the edges only, and
        a callable metric takes two rows.
    compute_full_tree : "auto" or bool
        False with a `distance_threshold` searches only within it, which is much quicker. The
        clusters are then numbered otherwise, and `children_` ends there.
    linkage : "ward", "complete", "average", "single", "weighted", "centroid" or "median"
        Ward, centroid and median need the Euclidean metric.
    distance_threshold : float, optional
        Merges at or above it are not made.
    compute_distances : bool
        Whether to set `distances_` even without a `distance_threshold`.
    device : "auto", "cpu" or "gpu", optional

    Attributes
    ----------
    labels_ : n labels, from 0
    children_ : (n - 1) x 2 array
        The nodes of each merge. Rows of X are nodes 0 to n - 1, and merge i makes node n + i.
    distances_ : the height of each merge
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> AgglomerativeClustering(n_clusters=2).fit_predict([[0], [1], [5], [7]])
    array([1, 1, 0, 0])
    """

    def _check_choices(self) -> None:
        self._validate_params()
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "set exactly one of n_clusters and distance_threshold, and the other to None"
            )
        if read_method(self.linkage).on_squares and self.metric not in _EUCLIDEAN_METRICS:
            raise ValueError(
                f"{self.linkage} linkage needs the euclidean or the chord metric, not {self.metric}"
            )

    def _admit(self, X: Any, metric: Any) -> None:
        """Refuse a job that cannot fit in memory before scikit-learn's checks read every value."""
        is_numbers = isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and X.size > 0
        rows = outline(X) or (X if is_numbers else None)
        if rows is not None and len(rows.shape) == 2 and not is_sparse(X):
            admit(identify_as_scipy(rows, metric), read_method(self.linkage))

    def _validated(self, X: Data, **options: Any) -> Any:
        rows = validate_data(self, X, ensure_min_samples=2, **options)
        if (self.n_clusters or 0) > (n := rows.shape[0]):
            raise ValueError(f"n_clusters is {self.n_clusters:,}, but X has only {n:,} rows")
        return rows

    def _keep_merges(self, tree: Tree, made: int) -> None:
        self.children_, self.n_leaves_ = tree.children[:made], tree.n
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = tree.height[:made]

    def _cluster_count(self, heights: Array) -> int:
        return self.n_clusters or 1 + int(np.count_nonzero(heights >= self.distance_threshold))

    def _fit_connected(self, X: Data) -> Self:
        refuse_for_graphs("connectivity", self.device)
        rows = self._validated(X)
        graph = self.connectivity(rows) if callable(self.connectivity) else self.connectivity
        cached = check_memory(self.memory).cache(grow_connected)
        tree, self.n_connected_components_ = cached(rows, graph, self.linkage, self.metric)
        count = self.n_clusters_ = self._cluster_count(tree.height)
        is_full = self.compute_full_tree
        if is_full == "auto":  # scikit-learn's rule, which decides its numbering
            is_full = self.distance_threshold is not None or count < max(100, 0.02 * tree.n)
        self._keep_merges(tree, tree.n - (1 if is_full or self.linkage == "single" else count))
        self.labels_ = (heap_labels if is_full else root_labels)(tree, count)
        return self

    def fit(self, X: Data, y: object = None) -> Self:
        """Build the tree of X, which is n x d or, if precomputed, n x n, and cut it."""
        self._check_choices()
        if self.connectivity is not None:
            return self._fit_connected(X)
        # scikit-learn's own single linkage needs no matrix of haversine distances.
        if (self.metric, self.linkage) == ("haversine", "single"):
            return super().fit(X, y)
        metric = _haversine if self.metric == "haversine" else self.metric
        self._admit(X, metric)
        rows = self._validated(X, accept_sparse="csr")
        stops = self.distance_threshold is not None and not self.compute_full_tree
        height = self.distance_threshold if stops else np.inf
        tree = check_memory(self.memory).cache(grow)(
            rows, self.linkage, metric, self.device, height
        )
        self._keep_merges(tree, int(np.count_nonzero(tree.height < np.inf)))
        self.n_connected_components_ = 1
        self.n_clusters_ = self._cluster_count(subtree_maxima(tree, tree.height))
        self.labels_ = heap_labels(tree, self.n_clusters_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.connectivity is None and self.metric != "precomputed"
        return tags


@dataclass(repr=False, eq=False)
class FeatureAgglomeration(_TreeParameters, cluster.FeatureAgglomeration):
    """Cluster the columns of X, and pool each cluster of them into one column.

    Parameters
    ----------
    n_clusters, metric, memory, connectivity, compute_full_tree, linkage, distance_threshold
        As for `AgglomerativeClustering`, of the columns. So are `compute_distances` and `device`.
    pooling_func : callable
        It takes a cluster's columns and `axis=1`. The mean by default.

    Attributes
    ----------
    labels_ : a label for each column, from 0
    children_, distances_, n_clusters_, n_leaves_, n_connected_components_
        As for `AgglomerativeClustering`.

    See Also
    --------
    AgglomerativeClustering

    Examples
    --------
    >>> FeatureAgglomeration(n_clusters=2).fit_transform([[0, 9, 1], [4, 0, 4]])
    array([[0.5, 9. ],
           [4. , 0. ]])
    """

    pooling_func: Callable[..., Data] = field(default=np.mean, kw_only=True)
    _parameter_constraints = _TreeParameters._parameter_constraints | {"pooling_func": [callable]}

    def fit(self, X: Data, y: object = None) -> Self:
        """Build the tree of X's columns, and cut it."""
        self._validate_params()
        options = self.get_params(deep=False)
        del options["pooling_func"]
        columns = validate_data(self, X, ensure_min_features=2).T
        for name, value in vars(AgglomerativeClustering(**options).fit(columns)).items():
            if name.endswith("_") and name != "n_features_in_":
                setattr(self, name, value)
        self._n_features_out = self.n_clusters_
        return self
