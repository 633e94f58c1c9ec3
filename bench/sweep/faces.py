"""`gpuclust.hierarchy`, `gpuclust.distance` and `gpuclust.sklearn`, less what is re-exported."""

from functools import partial

import fastcluster
import kmedoids
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn import cluster
from sklearn.metrics import pairwise_distances

import gpuclust
from bench.faces import agree, tree_of
from bench.sweep import checks
from bench.sweep.cell import Cell, Function, K, fastclusters, like, ward_labels
from bench.verify import sampled_merges_hold
from gpuclust.runtime.limits import thread_count

# One for each driver. The other methods differ only in the engine, which has rows of its own.
_METHODS = "single", "average", "centroid", "ward"
# Each function's arguments. A key of `tree_of` stands for its value.
_ON_A_TREE = {
    "fcluster": ("Z", K, "maxclust"),
    "cut_tree": ("Z", [2, K]),
    "cophenet": ("Z", "y"),
    "inconsistent": ("Z",),
    "maxdists": ("Z",),
    "maxinconsts": ("Z", "R"),
    "maxRstat": ("Z", "R", 0),
    "leaders": ("Z", "T"),
    "is_isomorphic": ("T", "T"),
    "leaves_list": ("Z",),
    "to_tree": ("Z",),
    "to_mlab_linkage": ("Z",),
    "from_mlab_linkage": ("MATLAB's Z",),
    "is_valid_linkage": ("Z",),
    "is_monotonic": ("Z",),
    "num_obs_linkage": ("Z",),
    "correspond": ("Z", "y"),
}


def _like_scipys(face, name, *arguments):
    modules = getattr(gpuclust, face), {"hierarchy": hierarchy, "distance": distance}[face]
    return like("SciPy", *(partial(getattr(m, name), *arguments) for m in modules), agree)


def _on_a_tree(name, X):
    tree = tree_of(X[:, :2])
    tree["MATLAB's Z"] = gpuclust.from_scipy(tree["Z"])
    return _like_scipys("hierarchy", name, *(tree.get(str(a), a) for a in _ON_A_TREE[name]))


def _linkage(method, X):
    """Each method's own function, which is a call of `linkage`."""
    return Cell(
        partial(getattr(gpuclust.hierarchy, method), X),
        fastclusters(X, method, "euclidean"),
        lambda Z: sampled_merges_hold(X, gpuclust.from_scipy(Z), method, "euclidean"),
    )


def _fclusterdata(X):
    return _like_scipys("hierarchy", "fclusterdata", X, K, "maxclust")


def _leaf_order(X):
    Z = gpuclust.hierarchy.ward(X)
    return Cell(
        partial(gpuclust.hierarchy.optimal_leaf_ordering, Z, X),
        {"SciPy": partial(hierarchy.optimal_leaf_ordering, Z, X)},
        lambda found: checks.is_good_leaf_order(
            X, gpuclust.from_scipy(Z), hierarchy.leaves_list(found)
        ),
    )


def _agglomerative(X):
    return Cell(
        partial(gpuclust.sklearn.AgglomerativeClustering(K).fit_predict, X),
        {
            "scikit-learn": partial(cluster.AgglomerativeClustering(K).fit_predict, X),
            "fastcluster": lambda: hierarchy.fcluster(fastcluster.ward(X), K, "maxclust"),
        },
        partial(checks.same_clusters, ward_labels(X)),
    )


def _is_fitted_to(X, metric, model):
    return checks.has_cost(X, model.cluster_centers_, model.labels_ + 1, model.inertia_, metric)


def _kmeans(X):
    return Cell(
        partial(gpuclust.sklearn.KMeans(K).fit, X),
        {"scikit-learn": partial(cluster.KMeans(K, random_state=0).fit, X)},
        partial(_is_fitted_to, X, "sqeuclidean"),
    )


def _predict(X):
    ours = gpuclust.sklearn.KMeans(K).fit(X)
    theirs = cluster.KMeans(K)  # not fitted here: its OpenMP threads would not survive the fork
    vars(theirs).update(cluster_centers_=ours.cluster_centers_, _n_threads=thread_count())
    return Cell(
        partial(ours.predict, X),
        {"scikit-learn": partial(theirs.predict, X)},
        partial(agree, distance.cdist(X, ours.cluster_centers_).argmin(axis=1)),
    )


def _kmedoids(X):
    return Cell(
        partial(gpuclust.sklearn.KMedoids(K).fit, X),
        {"FasterPAM": lambda: kmedoids.fasterpam(pairwise_distances(X), K, random_state=0)},
        partial(_is_fitted_to, X, "euclidean"),
    )


_CELLS = {
    **{f"hierarchy.{method}": partial(_linkage, method) for method in _METHODS},
    "hierarchy.fclusterdata": _fclusterdata,
    "hierarchy.optimal_leaf_ordering": _leaf_order,
    **{f"hierarchy.{name}": partial(_on_a_tree, name) for name in _ON_A_TREE},
    "distance.pdist": partial(_like_scipys, "distance", "pdist"),
    "distance.cdist": lambda X: _like_scipys("distance", "cdist", X, X[::4] + 0.01),
    "distance.squareform": lambda X: _like_scipys("distance", "squareform", gpuclust.pdist(X)),
    "sklearn.AgglomerativeClustering": _agglomerative,
    "sklearn.KMeans": _kmeans,
    "sklearn.KMeans predict": _predict,
    "sklearn.KMedoids": _kmedoids,
}
FUNCTIONS = [Function(name, cell, "ends") for name, cell in _CELLS.items()]
