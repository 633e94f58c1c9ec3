"""`gpuclust.distance`, `gpuclust.hierarchy` and `gpuclust.sklearn` beside the originals."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

from bench.case import Case
from bench.data import rows

LEAVES = 200_003
PEERS = {
    "distance": "scipy.spatial.distance",
    "hierarchy": "scipy.cluster.hierarchy",
    "sklearn": "sklearn.cluster",
}


def agree(ours, theirs):
    if isinstance(ours, dict):
        return np.allclose(ours.pop("icoord"), theirs.pop("icoord")) and ours == theirs
    if isinstance(ours, tuple):
        return all(map(agree, ours, theirs))
    if isinstance(ours, hierarchy.ClusterNode):
        return ours.pre_order() == theirs.pre_order()
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, 1e-7, 1e-12)


def _case(face, label, make, call, check=lambda _, *results: agree(*results)):
    """`call(module, data)` runs on our module and on the peer's."""

    def on(name):
        return lambda data: call(import_module(name), data)

    peers = {"scikit-learn" if face == "sklearn" else "SciPy": on(PEERS[face])}
    ours = on(f"gpuclust.{face}")
    return Case(f"{face}.{label}", make, ours, check, peers, speedup=2)


def _bits(n, d):
    return rows("uniform", n, d) < 0.4


def _pdist(metric, n, d, make=None, **keywords):
    label = f"pdist {metric}{''.join(f' with {name}' for name in keywords)}, {n:,} x {d}"
    return _case(
        "distance",
        label,
        partial(make or partial(rows, "uniform"), n, d),
        lambda module, X: module.pdist(X, metric, **keywords),
    )


def _distances():
    weights = np.linspace(0.1, 3, 37)
    for metric in "canberra", "braycurtis":
        yield _pdist(metric, 3001, 37)
    yield _pdist("jensenshannon", 1201, 37)
    for metric in "dice", "russellrao", "yule":
        yield _pdist(metric, 2003, 256, _bits)
    for metric in "euclidean", "canberra":
        yield _pdist(metric, 3001, 37, w=weights)
    for metric in "hamming", "jaccard", "yule":
        yield _pdist(metric, 3001, 37, _bits, w=weights)
    yield _pdist("mahalanobis", 1201, 37, VI=np.eye(37) + 0.5)
    for metric in "euclidean", "seuclidean", "jensenshannon":
        yield _pdist(metric, 150, 4)
    make = partial(rows, "gaussian", 4001, 37)
    yield _case("distance", "cdist, 4,001 x 37", make, lambda m, X: m.cdist(X, X[:3001]))
    for to, shaped in ("matrix", np.asarray), ("vector", distance.squareform):
        for n in 5003, 150:
            yield _case(
                "distance",
                f"squareform to {to}, {n:,} rows",
                lambda n=n, shaped=shaped: shaped(distance.pdist(rows("uniform", n, 2))),
                lambda module, X: module.squareform(X),
            )


def tree_of(X):
    """Z, and the arguments that go with it. SciPy cannot build the large ones."""
    ours, n = import_module("gpuclust.hierarchy"), len(X)
    Z = ours.ward(X)
    y = distance.pdist(X) if n < 10_000 else None
    return {"Z": Z, "y": y, "R": ours.inconsistent(Z), "T": ours.fcluster(Z, n // 9, "maxclust")}


def _tree(n):
    return tree_of(rows("uniform", n, 2))


def _is_no_longer(tree, ours, theirs):
    D = distance.squareform(tree["y"])
    lengths = [D[o[1:], o[:-1]].sum() for o in map(hierarchy.leaves_list, (ours, theirs))]
    return lengths[0] <= lengths[1] * (1 + 1e-12)


def _trees():
    for label, n, call in [
        ("fcluster by inconsistency", LEAVES, lambda m, t: m.fcluster(t["Z"], 1.1)),
        ("fcluster by maxclust", LEAVES, lambda m, t: m.fcluster(t["Z"], 50, "maxclust")),
        ("inconsistent", LEAVES, lambda m, t: m.inconsistent(t["Z"])),
        ("leaves_list", LEAVES, lambda m, t: m.leaves_list(t["Z"])),
        ("maxinconsts", LEAVES, lambda m, t: m.maxinconsts(t["Z"], t["R"])),
        ("leaders", LEAVES, lambda m, t: m.leaders(t["Z"], t["T"])),
        ("is_isomorphic", LEAVES, lambda m, t: m.is_isomorphic(t["T"], t["T"] + 1)),
        ("to_mlab_linkage", LEAVES, lambda m, t: m.to_mlab_linkage(t["Z"])),
        ("to_tree", LEAVES, lambda m, t: m.to_tree(t["Z"])),
        ("dendrogram, lastp", LEAVES, lambda m, t: m.dendrogram(t["Z"], 30, "lastp", no_plot=True)),
        ("dendrogram", 20_011, lambda m, t: m.dendrogram(t["Z"], no_plot=True)),
        ("cut_tree", 3001, lambda m, t: m.cut_tree(t["Z"])),
        ("cophenet", 5003, lambda m, t: m.cophenet(t["Z"], t["y"])),
    ]:
        yield _case("hierarchy", f"{label}, {n:,} leaves", partial(_tree, n), call)
        yield _case("hierarchy", f"{label}, 150 leaves", partial(_tree, 150), call)
    for n in 1201, 150:
        yield _case(
            "hierarchy",
            f"optimal_leaf_ordering, {n:,} leaves",
            partial(_tree, n),
            lambda module, tree: module.optimal_leaf_ordering(tree["Z"], tree["y"]),
            _is_no_longer,
        )


def _fits():
    for method in "ward", "single":
        for n in 5003, 150:
            make, label = partial(rows, "gaussian", n, 4), f"{method}, {n:,} x 4"
            link = lambda module, X, method=method: module.linkage(X, method)  # noqa: E731
            yield _case("hierarchy", f"linkage {label}", make, link)
            yield _case(
                "sklearn",
                f"AgglomerativeClustering {label}",
                make,
                lambda m, X, method=method: m.AgglomerativeClustering(
                    9, linkage=method
                ).fit_predict(X),
            )


CASES = [*_distances(), *_trees(), *_fits()]
