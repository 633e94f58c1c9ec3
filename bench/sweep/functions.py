"""The sweep's rows: for each function, a call on a table, its peers, and a check."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import fastcluster
import gower
import kmedoids
import numpy as np
import pandas as pd
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import pairwise_distances, silhouette_samples, silhouette_score
from sklearn.neighbors import NearestNeighbors

import gpuclust
from bench.linkage import METHODS, ON_CENTRES
from bench.mixed import numpy_diana
from bench.sweep import checks
from bench.sweep.checks import close
from bench.verify import sampled_merges_hold
from tests.tree.shapes import same_clusters

K = 7


class Cell(NamedTuple):
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    check: Callable[[Any], bool]


class Function(NamedTuple):
    name: str
    cell: Callable[[np.ndarray], Cell]
    shapes: str = "all"  # or "rows" if the columns do not matter, or "ends" for two sizes
    most_work: float = np.inf  # rows squared times columns, past which a cell takes minutes


def _suited(X, metric):
    if metric in ("hamming", "jensenshannon", "braycurtis"):
        return np.floor(np.abs(X) * 3) + 1
    is_binary = metric in ("jaccard", "dice", "rogerstanimoto", "sokalsneath", "russellrao", "yule")
    return np.column_stack([np.ones(len(X), bool), np.median(X, axis=0) < X]) if is_binary else X


def _linkage(method, metric, X):
    X, from_rows = _suited(X, metric), method in ON_CENTRES and metric == "euclidean"
    entries = ["linkage_vector"] * from_rows + ["linkage"] * (not from_rows or X.shape[1] > 2)
    return Cell(
        partial(gpuclust.linkage, X, method, metric),
        {f"fastcluster.{e}": partial(getattr(fastcluster, e), X, method, metric) for e in entries},
        lambda Z: sampled_merges_hold(X * 1.0, Z, method, metric, 2e9 / X.shape[1] / 20),
    )


def _linkage_from_y(method, X):
    y = gpuclust.pdist(X)
    return Cell(
        partial(gpuclust.linkage, y, method),
        {"fastcluster": partial(fastcluster.linkage, y, method)},
        lambda Z: sampled_merges_hold(X, Z, method, "euclidean"),
    )


def _pdist(metric, X):
    X, options = _suited(X, metric), {"p": 2.5} if metric == "minkowski" else {}
    whole = {"seuclidean": lambda: {"V": X.var(axis=0, ddof=1)}}
    whole["mahalanobis"] = lambda: {"VI": np.linalg.inv(np.cov(X.T))}
    return Cell(
        partial(gpuclust.pdist, X, metric, *options.values()),
        {"SciPy": partial(distance.pdist, X, metric, **options)},
        lambda y: checks.has_distances(X, y, metric, **whole.get(metric, options.copy)()),
    )


def _spearman(X):
    return Cell(
        partial(gpuclust.pdist, X, "spearman"),
        {"SciPy": lambda: distance.pdist(stats.rankdata(X, axis=1), "correlation")},
        lambda y: checks.has_distances(stats.rankdata(X, axis=1), y, "correlation"),
    )


def _daisy(X):
    scaled = X / np.maximum(np.ptp(X, axis=0), 1e-300) / X.shape[1]
    return Cell(
        partial(gpuclust.daisy, pd.DataFrame(X), "gower"),
        {"gower": partial(gower.gower_matrix, X)},
        lambda y: checks.has_distances(scaled, y, "cityblock"),
    )


def _pdist2(X):
    Y = X[::4] + 0.01
    return Cell(
        partial(gpuclust.pdist2, X, Y),
        {"SciPy": partial(distance.cdist, X, Y)},
        lambda D: close(D[checks.some_rows(X)], distance.cdist(X[checks.some_rows(X)], Y)),
    )


def _smallest(X):
    Y = X[::4] + 0.01
    return Cell(
        partial(gpuclust.pdist2, X, Y, smallest=K),
        {"scikit-learn": lambda: NearestNeighbors(n_neighbors=K).fit(X).kneighbors(Y)},
        lambda found: checks.has_smallest(X, Y, found[0]),
    )


def _like(peer, ours, theirs, same=close):
    """For a peer that is quick enough to be the check."""
    return Cell(ours, {peer: theirs}, lambda found: same(found, theirs()))


def _squareform(to_matrix, X):
    y = gpuclust.pdist(X)
    given = y if to_matrix else gpuclust.squareform(y)
    calls = partial(gpuclust.squareform, given), partial(distance.squareform, given)
    return _like("SciPy", *calls, np.array_equal)


def _on_tree(ours, theirs, same, X):
    Z = gpuclust.linkage(X, "ward")
    return _like("SciPy", partial(ours, Z), partial(theirs, gpuclust.to_scipy(Z)), same)


def _from_scipy(X):
    Z = gpuclust.to_scipy(gpuclust.linkage(X, "ward"))
    return _like("SciPy", partial(gpuclust.from_scipy, Z), partial(hierarchy.to_mlab_linkage, Z))


def _to_scipy(X):
    Z = gpuclust.linkage(X, "ward")
    return _like("SciPy", partial(gpuclust.to_scipy, Z), partial(hierarchy.from_mlab_linkage, Z))


def _same_clusters(ours, theirs):
    return same_clusters(ours.tolist(), theirs.tolist())


def _clusterdata(X):
    return Cell(
        partial(gpuclust.clusterdata, X, maxclust=K, method="ward"),
        {"fastcluster": lambda: hierarchy.fcluster(fastcluster.ward(X), K, "maxclust")},
        lambda T: _same_clusters(T, _labels(X)),
    )


def _labels(X):
    return hierarchy.fcluster(gpuclust.to_scipy(gpuclust.linkage(X, "ward")), K, "maxclust")


def _cophenet(X):
    Z = gpuclust.linkage(X, "ward")
    return Cell(
        partial(gpuclust.cophenet, Z, X),
        {"SciPy": lambda Z=gpuclust.to_scipy(Z): hierarchy.cophenet(Z, distance.pdist(X))},  # noqa: B008
        lambda c: checks.is_correlation(c, gpuclust.cophenetic_distances(Z), gpuclust.pdist(X)),
    )


def _compare_trees(X):
    trees = [gpuclust.linkage(X, method) for method in ("single", "ward")]
    theirs = [gpuclust.to_scipy(Z) for Z in trees]
    return Cell(
        partial(gpuclust.compare_trees, *trees),
        {"SciPy": lambda: np.corrcoef(*map(hierarchy.cophenet, theirs))},
        lambda c: checks.is_correlation(c, *map(gpuclust.cophenetic_distances, trees)),
    )


def _leaf_order(X):
    Z = gpuclust.linkage(X, "ward")
    return Cell(
        partial(gpuclust.optimalleaforder, Z, X),
        {"SciPy": partial(hierarchy.optimal_leaf_ordering, gpuclust.to_scipy(Z), X)},
        partial(checks.is_good_leaf_order, X, Z),
    )


def _silhouette(metric, X):
    labels = _labels(X)
    return Cell(
        partial(gpuclust.silhouette, X, labels, metric),
        {"scikit-learn": partial(silhouette_samples, X, labels, metric=metric)},
        partial(checks.has_silhouettes, X, labels, metric),
    )


def _representatives(X):
    labels = _labels(X)

    def theirs():
        return [pairwise_distances(X[labels == k + 1]).sum(axis=1).argmin() for k in range(K)]

    ours = partial(gpuclust.representatives, X, labels)
    return Cell(ours, {"scikit-learn": theirs}, partial(checks.has_medoids, X, labels))


def _evalclusters(X):
    def theirs():
        Z = fastcluster.ward(X)
        return [silhouette_score(X, hierarchy.fcluster(Z, k, "maxclust")) for k in (2, 4, K)]

    def check(found):
        return close(found.silhouettes[-1], gpuclust.silhouette(X, _labels(X), "euclidean").mean())

    ours = partial(gpuclust.evalclusters, X, [2, 4, K], metric="euclidean")
    return Cell(ours, {"fastcluster and scikit-learn": theirs}, check)


def _kmeans(X):
    return Cell(
        partial(gpuclust.kmeans, X, K),
        {"scikit-learn": lambda: KMeans(K, n_init=1, random_state=0).fit(X)},
        lambda r: checks.has_cost(X, r.centers, r.labels, r.withinss.sum(), "sqeuclidean"),
    )


def _kmedoids(X):
    return Cell(
        partial(gpuclust.kmedoids, X, K),
        {"FasterPAM": lambda: kmedoids.fasterpam(pairwise_distances(X), K, random_state=0)},
        lambda r: checks.has_cost(X, X[r.medoids], r.labels, r.cost * len(X), "euclidean"),
    )


def _diana(X):
    peers = {"NumPy": partial(numpy_diana, X, keeps_sums=True)}
    return Cell(partial(gpuclust.diana, X), peers, partial(checks.has_diameters, X))


def _mode_analysis(X):
    peers = {"scikit-learn's HDBSCAN": lambda: HDBSCAN(min_samples=6, copy=True).fit(X)}
    return Cell(partial(gpuclust.mode_analysis, X, 5), peers, partial(checks.has_reaches, X, 5))


def _zscore(X):
    X = X[:, X.std(axis=0) > 0]
    return _like("SciPy", partial(gpuclust.zscore, X), partial(stats.zscore, X, ddof=1))


def _variables(X):
    X = X[:, X.std(axis=0) > 0]
    ours, upper = partial(gpuclust.variable_dissimilarity, X), np.triu_indices(X.shape[1], 1)
    return _like("NumPy", ours, lambda: (1 - np.corrcoef(X.T)[upper]) / 2)


_OTHER_METRICS = (
    "sqeuclidean seuclidean mahalanobis chebyshev cosine correlation dice rogerstanimoto "
    "sokalsneath russellrao yule canberra braycurtis jensenshannon"
)
FUNCTIONS = [
    *(Function(f"linkage {m}", partial(_linkage, m, "euclidean")) for m in METHODS),
    Function("linkage average cosine", partial(_linkage, "average", "cosine")),
    Function("linkage average cityblock", partial(_linkage, "average", "cityblock")),
    Function("linkage single hamming", partial(_linkage, "single", "hamming")),
    Function("linkage average jaccard", partial(_linkage, "average", "jaccard")),
    *(
        Function(f"linkage {m} from y", partial(_linkage_from_y, m), "rows")
        for m in ("single", "average", "centroid")
    ),
    *(
        Function(f"pdist {metric}", partial(_pdist, metric))
        for metric in ("euclidean", "cityblock", "hamming", "jaccard")
    ),
    Function("pdist minkowski", partial(_pdist, "minkowski"), most_work=1e9),
    *(Function(f"pdist {m}", partial(_pdist, m), "ends") for m in _OTHER_METRICS.split()),
    Function("pdist spearman", _spearman, "ends"),
    Function("daisy", _daisy, most_work=1e11),
    Function("pdist2", _pdist2),
    Function("pdist2 smallest", _smallest),
    Function("squareform to matrix", partial(_squareform, True), "rows"),
    Function("squareform to vector", partial(_squareform, False), "rows"),
    *(
        Function(name, partial(_on_tree, *calls), "rows")
        for name, *calls in (
            (
                "cluster",
                partial(gpuclust.cluster, maxclust=K),
                partial(hierarchy.fcluster, t=K, criterion="maxclust"),
                _same_clusters,
            ),
            (
                "inconsistent",
                gpuclust.inconsistent,
                hierarchy.inconsistent,
                lambda ours, theirs: close(ours[:, ::2], theirs[:, ::2]),
            ),
            (
                "cophenetic_distances",
                gpuclust.cophenetic_distances,
                hierarchy.cophenet,
                np.array_equal,
            ),
        )
    ),
    Function("to_scipy", _to_scipy, "rows"),
    Function("from_scipy", _from_scipy, "rows"),
    Function("compare_trees", _compare_trees, "rows"),
    Function("clusterdata", _clusterdata, "ends"),
    Function("cophenet", _cophenet),
    Function("optimalleaforder", _leaf_order, most_work=1e9),
    Function("silhouette euclidean", partial(_silhouette, "euclidean")),
    Function("silhouette cosine", partial(_silhouette, "cosine")),
    Function("representatives", _representatives),
    Function("evalclusters", _evalclusters, most_work=1e11),
    Function("kmeans", _kmeans),
    Function("kmedoids", _kmedoids, most_work=1e11),
    Function("diana", _diana, most_work=1e10),
    Function("mode_analysis", _mode_analysis, most_work=1e11),
    Function("zscore", _zscore),
    Function("variable_dissimilarity", _variables),
]
