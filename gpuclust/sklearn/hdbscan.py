"""scikit-learn's `HDBSCAN`: mode analysis, cut at the branches of its condensed tree."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import cluster
from sklearn.cluster._hdbscan.hdbscan import HIERARCHY_dtype, remap_single_linkage_tree
from sklearn.utils.validation import validate_data

from gpuclust.agglomerate.mode_analysis import mode_analysis
from gpuclust.aliases import Data
from gpuclust.distance.metrics import read_scipy_metric
from gpuclust.distance.pairwise import pdist
from gpuclust.inputs.table import is_sparse
from gpuclust.jit.decorators import Array
from gpuclust.tree.branches import chosen_branches, condense, ending_heights
from gpuclust.tree.cuts import by_first_row
from gpuclust.tree.record import Tree, read_tree

_INFINITE, _MISSING = -2, -3  # scikit-learn's labels for rows that hold such values
_ONLY_THEIRS = "haversine", "nan_euclidean", "p"


@dataclass(repr=False, eq=False)
class HDBSCAN(cluster.HDBSCAN):
    """Exact HDBSCAN, without the matrix of all distances.

    The clusters are scikit-learn's, except where it matters in what order equal heights merge.
    They are numbered by their first rows.

    Parameters
    ----------
    min_cluster_size, min_samples, cluster_selection_epsilon, max_cluster_size
        As in scikit-learn. `min_samples` counts the row itself.
    metric, metric_params, cluster_selection_method, allow_single_cluster, store_centers
        As in scikit-learn. Names of metrics have SciPy's definitions.
    alpha, algorithm, leaf_size, n_jobs, copy
        scikit-learn does the fit if `alpha` is not 1, under its haversine and nan_euclidean,
        and on precomputed distances that are sparse or hold inf. Only then do the others count.
    device : "auto", "cpu" or "gpu", optional

    Attributes
    ----------
    labels_ : n labels, from 0
        Noise is -1, a row that holds inf -2, and one that holds NaN -3.
    probabilities_ : n values from 0 to 1
        The share of its cluster's highest density at which each row is still in it.
    centroids_, medoids_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> HDBSCAN(3, 2).fit_predict([[0], [1], [3], [20], [22], [23], [90]])
    array([ 0,  0,  0,  1,  1,  1, -1])
    """

    min_cluster_size: int = 5
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: str | Callable[..., float] = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: str = "eom"
    allow_single_cluster: bool = False
    store_centers: str | None = None
    copy: bool = True
    device: str | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **cluster.HDBSCAN._parameter_constraints,
        "metric": [str, callable],
        "device": [str, None],
    }

    def _grow(self, rows: Any) -> Tree:
        least = self.min_samples or self.min_cluster_size
        if least > (n := rows.shape[0]) or n < 2:
            raise ValueError(
                f"min_samples ({least}) must be at most the number of finite rows in X, which "
                f"must be 2 or more, and n_samples={n}"
            )
        metric: Any = self.metric
        if callable(metric):
            rows, metric = pdist(rows, metric, **self._metric_params), None
        elif metric != "precomputed":
            metric = read_scipy_metric(metric, **self._metric_params)
        return read_tree(mode_analysis(rows, max(least - 1, 1), metric, device=self.device))

    def _select(self, tree: Tree) -> tuple[Array, Array]:
        condensed, epsilon = condense(tree, self.min_cluster_size), self.cluster_selection_epsilon
        by_mass = self.cluster_selection_method == "eom"
        # scikit-learn does not hold a root that never splits to the limit.
        max_size = (condensed.is_split.any() and self.max_cluster_size) or math.inf
        starts = chosen_branches(condensed, by_mass, max_size, epsilon, self.allow_single_cluster)
        leaves_at, ends_at = ending_heights(condensed, starts)
        if starts[-1]:  # the root starts with every row, so only those that stay count
            starts[: tree.n][leaves_at > (epsilon or ends_at)] = 0
        labels = by_first_row(starts[: tree.n]) - 1
        shares = np.divide(ends_at, leaves_at, out=np.ones(tree.n), where=leaves_at > ends_at)
        return labels, np.where(labels < 0, 0.0, shares)

    def fit(self, X: Data, y: object = None) -> Self:
        """Cluster X, which is n x d or, if precomputed, n x n."""
        self._validate_params()
        options = {"accept_sparse": "csr", "ensure_all_finite": False}
        rows, is_square = validate_data(self, X, **options), self.metric == "precomputed"
        is_theirs = is_square and (self.store_centers or is_sparse(rows) or rows.max() == math.inf)
        if is_theirs or self.alpha != 1 or self.metric in _ONLY_THEIRS:
            return super().fit(X, y)
        if self.store_centers and is_sparse(rows):
            raise ValueError("store_centers needs dense rows: pass X.toarray(), or leave it out")
        n, self._metric_params = rows.shape[0], self.metric_params or {}
        with np.errstate(invalid="ignore"):
            sums = np.zeros(n) if is_square else np.ravel(rows.sum(axis=1, dtype=np.float64))
        finite = np.flatnonzero(np.isfinite(sums))
        tree = self._grow(rows if len(finite) == n else rows[finite])
        self.labels_ = np.where(np.isnan(sums), _MISSING, _INFINITE)
        self.probabilities_ = np.where(np.isnan(sums), np.nan, 0.0)
        self.labels_[finite], self.probabilities_[finite] = self._select(tree)
        # The inherited `dbscan_clustering` cuts this tree.
        merges = np.rec.fromarrays(
            [*tree.children.T, tree.height, tree.size[tree.n :]], HIERARCHY_dtype
        ).view(HIERARCHY_dtype, np.ndarray)
        if len(finite) < n:
            others = set(np.flatnonzero(~np.isfinite(sums)))
            merges = remap_single_linkage_tree(merges, dict(enumerate(finite)), others)
        self._single_linkage_tree_ = merges
        if self.store_centers:
            # scikit-learn's method would count the label for NaN as a cluster.
            labels, self.labels_ = self.labels_, self.labels_.clip(min=-1)
            self._weighted_cluster_center(rows)
            self.labels_ = labels
        return self
