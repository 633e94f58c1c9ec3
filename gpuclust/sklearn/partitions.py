"""`kmeans` and `kmedoids` as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from gpuclust.distances.pdist2 import pdist2
from gpuclust.formulas.jit import Array
from gpuclust.inputs.columns import read_columns
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.table import read_table
from gpuclust.metrics.gower import read_options
from gpuclust.metrics.table import read_metric
from gpuclust.partition.kmeans import kmeans, nearest_centres
from gpuclust.partition.kmedoids import kmedoids


class _AroundCentres(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    def _distances(self, X: Array) -> Array:
        """From checked rows to each centre."""
        raise NotImplementedError

    def _read_training(self, X: Any) -> tuple[Array, int]:
        """The rows, and a seed."""
        X = validate_data(self, X, accept_sparse="csr")
        if read_count(self.n_clusters, "n_clusters") > X.shape[0]:
            raise ValueError(f"n_clusters={self.n_clusters} is more than n_samples={X.shape[0]}")
        self._n_features_out = self.n_clusters
        if isinstance(self.random_state, int | np.integer):
            return X, int(self.random_state)
        return X, int(check_random_state(self.random_state).randint(2**31 - 1))

    def _read(self, X: Any) -> Array:
        check_is_fitted(self, "labels_")
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        return self._distances(self._read(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KMeans(_AroundCentres):
    """k-means with the same result on every device and for any number of threads.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++" or n_clusters x d array
    n_init : "auto" or int
        As `replicates` of `gpuclust.kmeans`.
    max_iter : int
        A start runs until no row changes cluster, or for this many iterations.
    random_state : int, RandomState or None
    device : "auto", "cpu" or "gpu", optional

    Attributes
    ----------
    labels_ : n labels, from 0
    cluster_centers_, inertia_, n_iter_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> KMeans(2).fit([[0], [2], [10], [14]]).inertia_
    10.0
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 1000,
        random_state: Any = 0,
        device: str | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.random_state, self.device = max_iter, random_state, device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the centres of X."""
        X, seed = self._read_training(X)
        found = kmeans(
            X,
            self.n_clusters,
            start=self.init,
            replicates=None if self.n_init == "auto" else read_count(self.n_init, "n_init"),
            max_iter=self.max_iter,
            seed=seed,
            device=self.device,
        )
        self.labels_, self.cluster_centers_ = found.labels - 1, found.centers
        self.inertia_, self.n_iter_ = float(found.withinss.sum()), found.iterations
        return self

    def _distances(self, X: Array) -> Array:
        return pdist2(X, self.cluster_centers_, device=self.device)

    def predict(self, X: Any) -> Array:
        """Each row's nearest centre."""
        return nearest_centres(self._read(X), self.cluster_centers_, "sqeuclidean", self.device)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the squared distances to the nearest centres."""
        return -float((self.transform(X).min(axis=1) ** 2).sum())


class KMedoids(_AroundCentres):
    """k-medoids under any metric, without the matrix of all distances.

    Parameters
    ----------
    n_clusters : int
    metric : name, (name, parameter), callable or "precomputed"
        As for `gpuclust.kmedoids`. If precomputed, new rows are given by their distances to the
        rows that were fitted.
    method : "auto", "pam" or "fasterpam"
    random_state : int, RandomState or None
    device : "auto", "cpu" or "gpu", optional

    Attributes
    ----------
    labels_ : n labels, from 0
    medoid_indices_ : the medoids' rows, ascending
    cluster_centers_ : those rows of X, or None if it is precomputed
    inertia_ : the sum of the distances to the medoids
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> KMedoids(2).fit([[0], [1], [2], [10], [11], [15]]).medoid_indices_
    array([1, 4])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        method: str = "auto",
        random_state: Any = 0,
        device: str | None = None,
    ) -> None:
        self.n_clusters, self.metric, self.method = n_clusters, metric, method
        self.random_state, self.device = random_state, device

    def _is_precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric.strip().lower() == "precomputed"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the medoids of X, which is n x d or, if precomputed, n x n."""
        X, seed = self._read_training(X)
        self._metric = self.metric if self._is_precomputed() else _fitted_metric(self.metric, X)
        options: dict[str, Any] = {"algorithm": self.method, "seed": seed, "device": self.device}
        found = kmedoids(X, self.n_clusters, self._metric, **options)
        # In this order, the first of equally near medoids is the one that `kmedoids` chooses.
        self.medoid_indices_ = np.sort(found.medoids)
        self.labels_ = np.searchsorted(self.medoid_indices_, found.medoids[found.labels - 1])
        self.cluster_centers_ = None if self._is_precomputed() else X[self.medoid_indices_]
        self.inertia_ = found.cost * X.shape[0]
        self._span = None if self._is_precomputed() else _gower_span(self._metric, X)
        return self

    def _distances(self, X: Array) -> Array:
        if self._is_precomputed():
            check_non_negative(X, "KMedoids")
            return X[:, self.medoid_indices_]
        if self._span is None:
            distances = pdist2(X, self.cluster_centers_, self._metric, device=self.device)
        else:  # `pdist2` takes Gower's ranges from its first table
            medoids = read_table(self.cluster_centers_).dense()
            fitted = np.vstack([medoids, self._span])
            distances = pdist2(fitted, X, self._metric, device=self.device)[: len(medoids)].T
        if len(undefined := np.flatnonzero(np.isnan(distances).any(axis=1))):
            raise ValueError(f"the distance from row {undefined[0]} to the medoids is undefined")
        return distances

    def predict(self, X: Any) -> Array:
        """Each row's nearest medoid."""
        return self.transform(X).argmin(axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the distances to the nearest medoids."""
        return -float(self.transform(X).min(axis=1).sum())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.sparse = not self._is_precomputed()
        return tags


def _fitted_metric(metric: Any, X: Array) -> Any:
    """A parameter that would be estimated from each call's rows is fixed by those of the fit."""
    chosen = read_metric(metric)
    if chosen.parameter is not None or chosen.name not in ("seuclidean", "mahalanobis"):
        return metric
    rows = read_table(X).dense()
    is_scale = chosen.name == "seuclidean"
    return chosen.name, rows.std(axis=0, ddof=1) if is_scale else np.atleast_2d(np.cov(rows.T))


def _gower_span(metric: Any, X: Array) -> Array | None:
    """Rows with X's ranges, and all the values of its ranked columns. None for other metrics."""
    chosen = read_metric(metric)
    if chosen.name != "gower":
        return None
    read = read_columns({"X": X}, read_options(chosen.parameter)[0])
    kept = [
        np.unique(values)
        if column.type in ("ordinal", "ordratio")
        else [values.min(), values.max()]
        for column, values in zip(read.columns, read_table(X).dense().T, strict=True)
    ]
    height = max(map(len, kept))
    return np.column_stack([np.resize(values, height) for values in kept])
