"""The functions that cut, measure and convert a tree."""

from functools import partial

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

import gpuclust
from bench.sweep import checks
from bench.sweep.cell import Cell, Function, K, like
from bench.sweep.checks import close, same_clusters


def _on_tree(ours, theirs, same, X):
    Z = gpuclust.linkage(X, "ward")
    return like("SciPy", partial(ours, Z), partial(theirs, gpuclust.to_scipy(Z)), same)


def _from_scipy(X):
    Z = gpuclust.to_scipy(gpuclust.linkage(X, "ward"))
    return like("SciPy", partial(gpuclust.from_scipy, Z), partial(hierarchy.to_mlab_linkage, Z))


def _to_scipy(X):
    Z = gpuclust.linkage(X, "ward")
    return like("SciPy", partial(gpuclust.to_scipy, Z), partial(hierarchy.from_mlab_linkage, Z))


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


def _newick(X):
    Z = gpuclust.linkage(X, "ward")
    return Cell(partial(gpuclust.to_newick, Z), {}, partial(checks.is_newick_of, Z))


def _coefficient(X):
    Z = gpuclust.linkage(X, "ward")
    expected = np.mean(1 - checks.first_heights(Z) / Z[-1, 2])
    return Cell(partial(gpuclust.agglomerative_coefficient, Z), {}, partial(close, expected))


FUNCTIONS = [
    *(
        Function(name, partial(_on_tree, *calls), "rows")
        for name, *calls in (
            (
                "cluster",
                partial(gpuclust.cluster, maxclust=K),
                partial(hierarchy.fcluster, t=K, criterion="maxclust"),
                same_clusters,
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
    Function("cophenet", _cophenet),
    Function("optimalleaforder", _leaf_order, most_work=1e9),
    Function("to_newick", _newick, "rows"),
    Function("agglomerative_coefficient", _coefficient, "rows"),
]
