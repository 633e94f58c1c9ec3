"""The functions that cut, check and draw a tree, beside SciPy and scikit-learn."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.metrics import silhouette_samples

import gpuclust
from bench.case import Case
from bench.data import rows
from tests.tree.shapes import balanced, chain, in_scipy_format, same_clusters

QUICK = "quick", "full"
SMALL = {"speedup": 2, "modes": QUICK}
LARGE = {"speedup": 2}
MILLION = 1_000_003


class Job(NamedTuple):
    Z: np.ndarray
    scipy_Z: np.ndarray
    X: Any = None
    y: Any = None
    labels: Any = None


def _shaped(shape, n):
    Z = shape(n)
    return Job(Z, in_scipy_format(Z))


def _clustered(n, d, method="ward", with_y=False, clusters=23):
    X = rows("embeddings", n, d)
    Z = gpuclust.linkage(X, method)
    y = distance.pdist(X) if with_y else None
    return Job(Z, in_scipy_format(Z), X, y, gpuclust.cluster(Z, maxclust=clusters))


def _close(job, ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-9, atol=1e-9)


def _same_clusters(job, ours, theirs):
    return same_clusters(ours.tolist(), theirs.tolist())


def _same_links(job, ours, theirs):
    """SciPy's deviation comes from a sum of squares, which cancels; its mean and count do not."""
    return np.allclose(ours[:, [0, 2]], theirs[:, [0, 2]], rtol=1e-9)


def _tree_cases(label, make, **targets):
    """The calls whose time grows in step with the leaves."""
    calls = {
        "cluster maxclust": (
            lambda job: gpuclust.cluster(job.Z, maxclust=23),
            lambda job: hierarchy.fcluster(job.scipy_Z, 23, "maxclust"),
            _same_clusters,
        ),
        "cluster height": (
            lambda job: gpuclust.cluster(job.Z, height=job.Z[-99, 2]),
            lambda job: hierarchy.fcluster(job.scipy_Z, job.Z[-99, 2], "distance"),
            _same_clusters,
        ),
        "inconsistent": (
            lambda job: gpuclust.inconsistent(job.Z),
            lambda job: hierarchy.inconsistent(job.scipy_Z),
            _same_links,
        ),
        "to_scipy": (
            lambda job: gpuclust.to_scipy(job.Z),
            lambda job: hierarchy.from_mlab_linkage(job.Z),
            _close,
        ),
        "from_scipy": (
            lambda job: gpuclust.from_scipy(job.scipy_Z),
            lambda job: hierarchy.to_mlab_linkage(job.scipy_Z),
            _close,
        ),
    }
    return [
        Case(f"{name}, {label}", make, ours, check, {"SciPy": theirs}, **targets)
        for name, (ours, theirs, check) in calls.items()
    ]


def _axes():
    return Figure().subplots()


def _scipy_dendrogram(job, p):
    sys.setrecursionlimit(100_000)
    mode = "lastp" if p else None
    return hierarchy.dendrogram(job.scipy_Z, p, mode, ax=_axes())


def _same_links_drawn(job, ours, theirs):
    heights = [link[1, 1] for link in ours.ax.collections[0].get_segments()]
    return sorted(heights) == sorted(link[1] for link in theirs["dcoord"])


def _dendrogram(label, make, p, **targets):
    return Case(
        f"dendrogram p={p}, {label}",
        make,
        lambda job: gpuclust.dendrogram(job.Z, p, ax=_axes()),
        _same_links_drawn,
        {"SciPy": partial(_scipy_dendrogram, p=p)},
        **targets,
    )


def _newick(label, make):
    def has_every_node(job, text, _):
        return text.count("(") == text.count(")") == text.count(",") == len(job.Z)

    return Case(
        f"to_newick, {label}",
        make,
        lambda job: gpuclust.to_newick(job.Z),
        has_every_node,
        seconds=5,
    )


def _silhouettes(job, metric):
    return silhouette_samples(job.X, job.labels, metric=metric)


def _silhouette(n, d, metric, **targets):
    return Case(
        f"silhouette {metric}, {n:,} x {d}",
        partial(_clustered, n, d),
        lambda job: gpuclust.silhouette(job.X, job.labels, metric),
        lambda job, ours, theirs: np.allclose(ours, theirs, atol=1e-6),  # theirs is by GEMM
        {"scikit-learn": partial(_silhouettes, metric=metric)},
        **targets,
    )


def _documents(n, words):
    rng = np.random.default_rng(n)
    terms = np.minimum(rng.zipf(1.2, (n, 40)), words) - 1
    X = sparse.csr_array((rng.random(terms.size), terms.ravel(), 40 * np.arange(n + 1)))
    X.sum_duplicates()
    return Job(None, None, X, labels=rng.integers(23, size=n))


def _with_square(n):
    job = _clustered(n, 4, with_y=True)
    return job._replace(X=distance.squareform(job.y))


def _pair_cases(n, d, **targets):
    """The calls that visit every pair."""
    make = partial(_clustered, n, d, with_y=True)
    calls = {
        f"cophenet from X, {n:,} x {d}": (
            lambda job: gpuclust.cophenet(job.Z, job.X),
            lambda job: hierarchy.cophenet(job.scipy_Z, distance.pdist(job.X))[0],
        ),
        f"cophenet from y, {n:,} rows": (
            lambda job: gpuclust.cophenet(job.Z, job.y),
            lambda job: hierarchy.cophenet(job.scipy_Z, job.y)[0],
        ),
        f"cophenetic_distances, {n:,} rows": (
            lambda job: gpuclust.cophenetic_distances(job.Z),
            lambda job: hierarchy.cophenet(job.scipy_Z),
        ),
    }
    return [
        *(
            Case(name, make, ours, _close, {"SciPy": theirs}, **targets)
            for name, (ours, theirs) in calls.items()
        ),
        Case(
            f"silhouette from y, {n:,} rows",
            partial(_with_square, n),
            lambda job: gpuclust.silhouette(job.y, job.labels),
            _close,
            {"scikit-learn": partial(_silhouettes, metric="precomputed")},
            **targets,
        ),
    ]


def _no_longer_than_scipys(job, order, theirs):
    def length(leaves):
        return np.linalg.norm(np.diff(job.X[leaves], axis=0), axis=1).sum()

    is_drawable = (hierarchy.leaves_list(gpuclust.to_scipy(job.Z, order)) == order).all()
    return is_drawable and length(order) <= length(hierarchy.leaves_list(theirs)) * (1 + 1e-12)


def _leaf_order(n, d, method, **targets):
    return Case(
        f"optimalleaforder {method}, {n:,} x {d}",
        partial(_clustered, n, d, method, with_y=True),
        lambda job: gpuclust.optimalleaforder(job.Z, job.y),
        _no_longer_than_scipys,
        {"SciPy": lambda job: hierarchy.optimal_leaf_ordering(job.scipy_Z, job.y)},
        **targets,
    )


def _agrees_on_some_rows(job, found, _, metric):
    some, cluster = np.arange(0, len(job.X), 997), job.labels - 1
    sizes, own = np.bincount(cluster), (np.arange(len(some)), cluster[some])
    sums = np.array([np.bincount(cluster, d) for d in distance.cdist(job.X[some], job.X, metric)])
    within = sums[own] / (sizes[cluster[some]] - 1)
    sums[own] = np.inf
    nearest = (sums / sizes).min(axis=1)
    return np.allclose(found[some], (nearest - within) / np.maximum(nearest, within))


def _line(n):
    """Points on a line, in the order that `chain` takes them."""
    return _shaped(chain, n)._replace(X=np.outer(np.arange(n), [1.0, 2.0, 2.0]))


def _correlation_on_the_line(job, found, _):
    """Rows i < j are 3 (j - i) apart and meet at height j, and j - i and j correlate by 1/2."""
    return abs(found - 0.5) < 1e-9


CASES = [
    *_tree_cases("150 leaves", partial(_clustered, 150, 4), **SMALL),
    *_pair_cases(150, 4, **SMALL),
    _silhouette(150, 4, "sqeuclidean", **SMALL),
    _silhouette(150, 4, "euclidean", **SMALL),
    _leaf_order(150, 4, "average", **SMALL),
    _dendrogram("150 leaves", partial(_clustered, 150, 4), 30, **SMALL),
    *(
        case
        for label, make in [
            ("a million, balanced", partial(_shaped, balanced, MILLION)),
            ("a million, one chain", partial(_shaped, chain, MILLION)),
        ]
        for case in [
            *_tree_cases(label, make, **LARGE),
            _dendrogram(label, make, 30, **LARGE),
            _newick(label, make),
        ]
    ),
    _dendrogram("2,003 leaves", partial(_clustered, 2003, 4), 0, **LARGE),
    *_pair_cases(7001, 37, **LARGE),
    _silhouette(10_007, 3, "euclidean", speedup=2, modes=(*QUICK, "gpu")),
    _silhouette(10_007, 128, "euclidean", speedup=2, modes=("full", "gpu")),
    _silhouette(5003, 768, "euclidean", **LARGE),
    _silhouette(10_007, 128, "cosine", **LARGE),
    *(
        replace(
            _silhouette(10_007, 100_003, metric, **LARGE),
            name=f"silhouette {metric}, sparse 10,007 x 100,003",
            make=partial(_documents, 10_007, 100_003),
        )
        for metric in ("cosine", "euclidean")
    ),
    Case(
        "clusterdata height, 10,007 x 16",
        partial(rows, "duplicates", 10_007, 16),
        lambda X: gpuclust.clusterdata(X, height=0.5),
        _same_clusters,
        {"SciPy": lambda X: hierarchy.fclusterdata(X, 0.5, "distance")},
        **LARGE,
    ),
    _leaf_order(3001, 16, "average", speedup=10),
    _leaf_order(1009, 16, "ward", **LARGE),
    _leaf_order(3001, 16, "single", speedup=10),
    Case(
        "cophenet from X, 100,003 x 3",
        partial(_line, 100_003),
        lambda job: gpuclust.cophenet(job.Z, job.X),
        _correlation_on_the_line,
        gigabytes=1,
        modes=("full", "gpu"),
    ),
    *(
        Case(
            f"silhouette {metric}, 100,003 x 3",
            partial(_clustered, 100_003, 3),
            lambda job, metric=metric: gpuclust.silhouette(job.X, job.labels, metric),
            partial(_agrees_on_some_rows, metric=metric),
            gigabytes=1,
            modes=("full", "gpu"),
        )
        for metric in ("sqeuclidean", "euclidean")
    ),
]
