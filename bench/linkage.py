"""`linkage`: beside its peers, at sizes that no peer reaches, and on hard inputs."""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

import gpuclust
from bench.case import Case
from bench.data import HARD, rows
from bench.verify import same_tree, sampled_merges_hold

METHODS = "single", "complete", "average", "weighted", "centroid", "median", "ward"
ON_CENTRES = "single", "ward", "centroid", "median"
HARD_IN_MANY_COLUMNS = (
    "lattice",
    "small integers",
    "hubs",
    "unequal lengths",
    "sparse text",
    "tight groups",
)
QUICK = "quick", "full"


def _fastcluster(entry, method, metric, data):
    import fastcluster

    return getattr(fastcluster, entry)(data, method, metric)


def _scipy(method, metric, data):
    from scipy.cluster import hierarchy

    return hierarchy.linkage(data, method, metric)


def _spanning_tree(X):
    import quitefastmst

    return quitefastmst.mst_euclid(X)[0]


def _name(kind, n, d, method, metric="euclidean"):
    return f"{method}{'' if metric == 'euclidean' else f' {metric}'}, {kind} {n:,} x {d}"


def _case(kind, n, d, method, metric="euclidean", **options):
    options.setdefault("check", lambda X, Z, _: sampled_merges_hold(X, Z, method, metric))
    ours = partial(gpuclust.linkage, method=method, metric=metric)
    return Case(_name(kind, n, d, method, metric), partial(rows, kind, n, d), ours, **options)


def _agrees(data, Z, peer):
    return same_tree(Z, peer)


def _against_fastcluster(kind, n, d, method, metric="euclidean", **options):
    """Through the matrix, or from the rows: in many columns either may be its faster way."""
    from_rows = method in ON_CENTRES and metric == "euclidean"
    entries = ["linkage_vector"] * from_rows + ["linkage"] * (not from_rows or d > 8)
    peers = {f"fastcluster.{e}": partial(_fastcluster, e, method, metric) for e in entries}
    return _case(kind, n, d, method, metric, peers=peers, check=_agrees, **options)


def _from_y(name, make, method, **options):
    options.setdefault("check", _agrees)
    return Case(f"{method}, {name}", make, partial(gpuclust.linkage, method=method), **options)


def _real_table(name):
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")().data


def _beside_peers():
    for method in METHODS:
        yield _against_fastcluster(
            "uniform",
            20_011,
            3,
            method,
            speedup=10,
            modes=QUICK if method in ON_CENTRES else ("full",),
        )
        peers = {"SciPy": partial(_scipy, method, "euclidean")}
        yield _case(
            "gaussian",
            150,
            4,
            method,
            peers=peers,
            check=_agrees,
            speedup=2,
            modes=QUICK,
        )
    for kind in "gaussian", "embeddings":
        for method in "single", "ward":
            yield _against_fastcluster(kind, 20_011, 128, method, speedup=10)
        yield _against_fastcluster(kind, 20_011, 128, "average", "cosine", speedup=10)
    for method, speedup in (
        ("complete", 5),
        ("average", 5),
        ("weighted", 2),
        ("centroid", 3),
        ("median", 3),
    ):
        yield _against_fastcluster("gaussian", 20_011, 128, method, speedup=speedup)
    for method in METHODS:
        peers = {"fastcluster": partial(_fastcluster, "linkage", method, "euclidean")}
        make = lambda: pdist(rows("gaussian", 10_007, 5))  # noqa: E731
        yield _from_y("y of 10,007 rows", make, method, peers=peers, speedup=2)
    for table, method in ("digits", "ward"), ("digits", "average"), ("breast_cancer", "complete"):
        yield Case(
            f"{method}, scikit-learn's {table}",
            partial(_real_table, table),
            partial(gpuclust.linkage, method=method),
            lambda X, Z, _, method=method: sampled_merges_hold(X, Z, method, "euclidean"),
            {"fastcluster": partial(_fastcluster, "linkage", method, "euclidean")},
            speedup=2,
            modes=QUICK,
        )
    peers = {"quitefastmst": _spanning_tree}
    same_heights = lambda X, Z, lengths: np.allclose(Z[:, 2], np.sort(lengths), 1e-9, 0)  # noqa: E731
    yield _case("uniform", 1_000_003, 3, "single", peers=peers, check=same_heights, speedup=1.5)
    yield _case("uniform", 1_000_003, 3, "ward", peers=peers, speedup=1)


def _large():
    for method in METHODS:
        growth = (
            None if method in ("average", "weighted") else (_name("uniform", 20_011, 3, method), 25)
        )
        yield _case("uniform", 200_110, 3, method, gigabytes=2, relative=growth)
    yield _case("uniform", 200_110, 3, "average", "cosine", gigabytes=2)
    for method, metric in ("single", "euclidean"), ("ward", "euclidean"), ("average", "cosine"):
        yield _case("embeddings", 100_003, 128, method, metric, gigabytes=2)


def _documents(n, d):
    """Weighted words, about 40 to a row, drawn by Zipf's law less its 50 commonest."""
    from scipy.sparse import csr_array

    rng, share = np.random.default_rng(n), 1 / np.arange(50, d + 50)
    words = rng.choice(d, 40 * n, p=share / share.sum())
    return csr_array((rng.lognormal(size=40 * n), (np.arange(40 * n) // 40, words)), (n, d))


def _sparse_peer(method, X):
    import fastcluster
    from scipy.spatial.distance import squareform
    from sklearn.metrics.pairwise import cosine_distances

    return fastcluster.linkage(squareform(cosine_distances(X), checks=False), method)


def _sparse():
    for method in "single", "average":
        yield Case(
            f"{method} cosine, sparse 10,007 x 100,003",
            partial(_documents, 10_007, 100_003),
            partial(gpuclust.linkage, method=method, metric="cosine"),
            _agrees,
            {"scikit-learn and fastcluster": partial(_sparse_peer, method)},
            speedup=2,
        )


def _equal_heights(method):
    """All distances are 1. Only centres move, towards the middle of the simplex."""
    if method in ("centroid", "median"):
        return lambda y, Z, _: Z[0, 2] == 1 and (np.diff(Z[:, 2]) <= 1e-12).all() and Z[-1, 2] > 0.7
    return lambda y, Z, _: np.allclose(Z[:, 2], 1, 1e-12, 0)


def _hard():
    for d in 3, 64:
        for method in METHODS:
            yield _case("uniform", 50_021, d, method, gigabytes=2)
            relative = _name("uniform", 50_021, d, method), 5
            for kind in HARD if d == 3 else HARD_IN_MANY_COLUMNS:
                yield _case(kind, 50_021, d, method, relative=relative, seconds=2, modes=("hard",))
    for method in METHODS:
        make, check = partial(np.ones, 5003 * 5002 // 2), _equal_heights(method)
        yield _from_y(
            "equal y of 5,003 rows", make, method, check=check, seconds=2, modes=("hard",)
        )


def _for_a_card():
    """The seconds are targets for an H100."""
    for kind, n, d, method, metric, seconds in [
        ("uniform", 10_000_019, 3, "ward", "euclidean", 1),
        ("uniform", 10_000_019, 3, "single", "euclidean", 0.5),
        ("uniform", 1_000_003, 2, "complete", "euclidean", 0.5),
        ("uniform", 1_000_003, 2, "average", "euclidean", 3),
        ("gaussian", 1_000_003, 32, "ward", "euclidean", 1.5),
        ("embeddings", 1_000_003, 128, "single", "euclidean", 2),
        ("embeddings", 1_000_003, 128, "average", "cosine", 2),
    ]:
        yield _case(kind, n, d, method, metric, seconds=seconds, modes=("headline",))


CASES = [*_beside_peers(), *_large(), *_sparse(), *_hard(), *_for_a_card()]
