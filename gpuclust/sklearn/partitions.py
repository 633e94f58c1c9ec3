"""`kmeans` and `kmedoids` as scikit-learn estimators."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    check_non_negative,
    validate_data,
)

from gpuclust.aliases import Data, FloatsOfDtype, Integers, MetricLike, Values
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.frames import as_pandas, is_frame
from gpuclust.inputs.square import as_floats, survey
from gpuclust.inputs.table import read_table
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import is_precomputed, read_compared
from gpuclust.metrics.registry import read_metric
from gpuclust.pairwise.pdist2 import pdist2
from gpuclust.partition.kmeans import KMeansResult, kmeans, nearest_centres
from gpuclust.partition.kmedoids import kmedoids
from gpuclust.runtime.option_names import choose_by_name


class _CentreEstimator(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    def _distances(self, X: Any) -> Array:
        """What `transform` gives, but as an array whatever `set_output` asks for."""
        raise NotImplementedError

    def _validated(self, X: Any, reset: bool) -> Array:
        return validate_data(self, X, accept_sparse="csr", reset=reset)

    def _read_training(self, X: Any) -> tuple[Array, int]:
        """The checked rows, and a seed drawn from `random_state`."""
        X = self._validated(X, reset=True)
        if read_count(self.n_clusters, "n_clusters") > X.shape[0]:
            raise ValueError(f"n_clusters={self.n_clusters} is more than n_samples={X.shape[0]}")
        self._n_features_out = self.n_clusters
        if isinstance(self.random_state, int | np.integer):
            return X, int(self.random_state)
        return X, int(check_random_state(self.random_state).randint(2**31 - 1))

    def _read(self, X: Any) -> Array:
        check_is_fitted(self, "labels_")
        return self._validated(X, reset=False)

    def transform(self, X: Data) -> FloatsOfDtype:
        """The distance from each row to each centre."""
        return self._distances(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(repr=False, eq=False)
class KMeans(_CentreEstimator):
    """k-means with the same result on every device and for any number of threads.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", n_clusters x d array, or callable
        A callable is `init(X, n_clusters, random_state)`, and gives such an array. Centres that
        are given are one start; those that are drawn end up numbered in sorted order.
    n_init : "auto" or int
        As `replicates` of `gpuclust.kmeans`.
    max_iter, tol
        As for `gpuclust.kmeans`. By default a start runs until no row changes cluster.
    random_state : int, RandomState or None
    verbose : int
        If not 0, show a progress bar.
    copy_x, algorithm
        As in scikit-learn, where they change no result. X is never modified.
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

    n_clusters: int = 8
    _: KW_ONLY
    init: str | Data | Callable[..., Data] = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 1000
    tol: float = 0.0
    verbose: int = 0
    random_state: int | np.random.RandomState | None = 0
    copy_x: bool = True
    algorithm: str = "lloyd"
    device: str | None = None

    def _search(self, X: Array, k: int, weights: Array | None, seed: int) -> KMeansResult:
        replicates = None if self.n_init == "auto" else read_count(self.n_init, "n_init")
        start = self.init(X, k, check_random_state(seed)) if callable(self.init) else self.init
        return kmeans(
            X,
            k,
            start=start,
            replicates=replicates if isinstance(start, str) else None,
            max_iter=self.max_iter,
            tol=self.tol,
            weights=weights,
            seed=seed,
            device=self.device,
            progress=True if self.verbose else None,
        )

    def _search_weighted(self, X: Array, weights: Array, seed: int) -> KMeansResult:
        """With fewer distinct rows than clusters, warn and repeat centres, as scikit-learn does."""
        X, weights = X[weights > 0], weights[weights > 0]
        try:
            return self._search(X, self.n_clusters, weights, seed)
        except ValueError:
            distinct = len(np.unique(read_table(X).dense(), axis=0))
            if distinct >= self.n_clusters or not isinstance(self.init, str):
                raise
        message = f"n_clusters={self.n_clusters}, but only {distinct} distinct rows have weight"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self._search(X, distinct, weights, seed)

    def fit(self, X: Data, y: object = None, sample_weight: Values | None = None) -> Self:
        """Find the centres of X. A row of weight 0 gets a label, but moves no centre."""
        X, seed = self._read_training(X)
        choose_by_name(self.algorithm, {"lloyd": None, "elkan": None}, "algorithm")
        if sample_weight is None:
            found = self._search(X, self.n_clusters, None, seed)
        else:
            found = self._search_weighted(X, _read_sample_weight(sample_weight, X), seed)
        centres = found.centers
        if isinstance(self.init, str):  # so that the order of the rows does not number them
            centres = np.resize(centres[np.lexsort(centres.T[::-1])], (self.n_clusters, X.shape[1]))
        self.cluster_centers_ = centres
        self.labels_ = nearest_centres(X, centres, "sqeuclidean", self.device)
        self.inertia_, self.n_iter_ = float(found.withinss.sum()), found.iterations
        return self

    def _distances(self, X: Any) -> Array:
        return pdist2(self._read(X), self.cluster_centers_, device=self.device)

    def predict(self, X: Data) -> Integers:
        """Each row's nearest centre."""
        return nearest_centres(self._read(X), self.cluster_centers_, "sqeuclidean", self.device)

    def score(self, X: Data, y: object = None, sample_weight: Values | None = None) -> float:
        """Minus the weighted sum of the squared distances to the nearest centres."""
        squares = self._distances(X).min(axis=1) ** 2
        return -float((squares * _read_sample_weight(sample_weight, squares)).sum())


@dataclass(repr=False, eq=False)
class KMedoids(_CentreEstimator):
    """k-medoids under any metric, without the matrix of all distances.

    Parameters
    ----------
    n_clusters : int
    metric : name, (name, parameter), callable or "precomputed"
        As for `gpuclust.kmedoids`. If precomputed, new rows are given by their distances to the
        rows that were fitted. Under "gower" X may have missing values, and be a DataFrame with
        text; new rows are measured by the ranges and ranks of the fitted ones.
    method : "auto", "pam" or "fasterpam"
    missing : "pairwise", optional
        As for `gpuclust.kmedoids`.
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

    n_clusters: int = 8
    _: KW_ONLY
    metric: MetricLike = "euclidean"
    method: str = "auto"
    missing: str | None = None
    random_state: int | np.random.RandomState | None = 0
    device: str | None = None

    def _is_gower(self) -> bool:
        name = self.metric[0] if isinstance(self.metric, tuple | list) else self.metric
        return isinstance(name, str) and name.strip().lower() == "gower"

    def _takes_missing(self) -> bool:
        return self._is_gower() or self.missing is not None

    def _validated(self, X: Any, reset: bool) -> Array:
        if self._is_gower() and is_frame(X):  # its dtypes say what its columns are
            return validate_data(self, as_pandas(X), reset=reset, skip_check_array=True)
        finite = "allow-nan" if self._takes_missing() else True
        return validate_data(self, X, accept_sparse="csr", reset=reset, ensure_all_finite=finite)

    def fit(self, X: Data, y: object = None) -> Self:
        """Find the medoids of X, which is n x d or, if precomputed, n x n."""
        X, seed = self._read_training(X)
        has_rows = not is_precomputed(self.metric)
        self._metric = _fitted_metric(self.metric, X) if has_rows else self.metric
        options: dict[str, Any] = {"algorithm": self.method, "seed": seed, "device": self.device}
        found = kmedoids(X, self.n_clusters, self._metric, missing=self.missing, **options)
        # In this order, the first of equally near medoids is the one that `kmedoids` chooses.
        self.medoid_indices_ = np.sort(found.medoids)
        self.labels_ = np.searchsorted(self.medoid_indices_, found.medoids[found.labels - 1])
        rows = X.iloc if is_frame(X) else X
        self.cluster_centers_ = rows[self.medoid_indices_] if has_rows else None
        self.inertia_ = found.cost * X.shape[0]
        self._fitted = X.copy() if self._is_gower() else None
        return self

    def _distances(self, X: Any) -> Array:
        X = self._read(X)
        if is_precomputed(self.metric):
            check_non_negative(X, "KMedoids")
            is_square = isinstance(X, np.ndarray) and X.shape[0] == X.shape[1] > 2
            is_fitted_triangle = is_square and survey(as_floats(X)).filled is not None
            return (X + X.T if is_fitted_triangle else X)[:, self.medoid_indices_]
        medoids: Array = self.cluster_centers_
        metric = read_metric(self._metric)
        if self._fitted is not None:  # the first table gives the ranges and ranks
            tables = {"the fitted table": self._fitted, "X": X}
            (fitted, X), metric = read_compared(tables, metric, None, resident=False)
            medoids = fitted.values[self.medoid_indices_]
        distances = pdist2(X, medoids, metric, missing=self.missing, device=self.device)
        if len(undefined := np.flatnonzero(np.isnan(distances).any(axis=1))):
            raise ValueError(f"the distance from row {undefined[0]} to the medoids is undefined")
        return distances

    def predict(self, X: Data) -> Integers:
        """Each row's nearest medoid."""
        return self._distances(X).argmin(axis=1)

    def score(self, X: Data, y: object = None) -> float:
        """Minus the sum of the distances to the nearest medoids."""
        return -float(self._distances(X).min(axis=1).sum())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.metric)
        tags.input_tags.sparse = not is_precomputed(self.metric)
        tags.input_tags.allow_nan = self._takes_missing()
        return tags


def _read_sample_weight(sample_weight: Any, X: Array) -> Array:
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():  # which only the newer versions of scikit-learn refuse
        raise ValueError("sample_weight is zero for all rows, which leaves none to cluster")
    return weights


def _fitted_metric(metric: Any, X: Array) -> Any:
    """Fix a scale or covariance from the fitted rows, so that `predict` does not estimate it."""
    chosen = read_metric(metric)
    if chosen.parameter is not None or chosen.name not in ("seuclidean", "mahalanobis"):
        return metric
    rows = read_table(X).dense()
    is_scale = chosen.name == "seuclidean"
    return chosen.name, rows.std(axis=0, ddof=1) if is_scale else np.atleast_2d(np.cov(rows.T))
