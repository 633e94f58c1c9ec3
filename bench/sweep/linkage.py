"""The functions that build a tree."""

from functools import partial

import fastcluster
from scipy.cluster import hierarchy
from sklearn.cluster import HDBSCAN

import gpuclust
from bench.linkage import METHODS
from bench.mixed import numpy_diana
from bench.sweep import checks
from bench.sweep.cell import Cell, Function, K, fastclusters, suited, ward_labels
from bench.sweep.checks import same_clusters
from bench.verify import sampled_merges_hold


def _linkage(method, metric, X):
    X = suited(X, metric)
    return Cell(
        partial(gpuclust.linkage, X, method, metric),
        fastclusters(X, method, metric),
        lambda Z: sampled_merges_hold(X * 1.0, Z, method, metric, 2e9 / X.shape[1] / 20),
    )


def _linkage_from_y(method, X):
    y = gpuclust.pdist(X)
    return Cell(
        partial(gpuclust.linkage, y, method),
        {"fastcluster": partial(fastcluster.linkage, y, method)},
        lambda Z: sampled_merges_hold(X, Z, method, "euclidean"),
    )


def _clusterdata(X):
    return Cell(
        partial(gpuclust.clusterdata, X, maxclust=K, method="ward"),
        {"fastcluster": lambda: hierarchy.fcluster(fastcluster.ward(X), K, "maxclust")},
        lambda T: same_clusters(T, ward_labels(X)),
    )


def _diana(X):
    peers = {"NumPy": partial(numpy_diana, X, keeps_sums=True)}
    return Cell(partial(gpuclust.diana, X), peers, partial(checks.has_diameters, X))


def _mode_analysis(X):
    peers = {"scikit-learn's HDBSCAN": lambda: HDBSCAN(min_samples=6, copy=True).fit(X)}
    return Cell(partial(gpuclust.mode_analysis, X, 5), peers, partial(checks.has_reaches, X, 5))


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
    Function("clusterdata", _clusterdata, "ends"),
    Function("diana", _diana),
    Function("mode_analysis", _mode_analysis),
]
