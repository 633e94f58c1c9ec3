"""Exact hierarchical clustering on GPUs and CPUs, with MATLAB's interface.

Start with `linkage` and `cluster`. Labels count from 1, and rows count from 0.
"""

# SciPy imports this on our first call, which Python refuses once the main thread has ended.
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuclust import plot as plot
    from gpuclust.agglomerate.bootstrap import Bootstrap as Bootstrap
    from gpuclust.agglomerate.bootstrap import bootstrap as bootstrap
    from gpuclust.agglomerate.clusterdata import clusterdata as clusterdata
    from gpuclust.agglomerate.linkage import NonEuclideanWarning as NonEuclideanWarning
    from gpuclust.agglomerate.linkage import NonMonotonicWarning as NonMonotonicWarning
    from gpuclust.agglomerate.linkage import linkage as linkage
    from gpuclust.agglomerate.mode_analysis import mode_analysis as mode_analysis
    from gpuclust.batch.saver import Checkpoint as Checkpoint
    from gpuclust.divisive.diana import diana as diana
    from gpuclust.inputs.packed import PackedBits as PackedBits
    from gpuclust.mixed.daisy import daisy as daisy
    from gpuclust.mixed.variables import variable_dissimilarity as variable_dissimilarity
    from gpuclust.mixed.zscore import zscore as zscore
    from gpuclust.pairwise.pdist import pdist as pdist
    from gpuclust.pairwise.pdist2 import pdist2 as pdist2
    from gpuclust.pairwise.squareform import squareform as squareform
    from gpuclust.partition.evalclusters import Evaluation as Evaluation
    from gpuclust.partition.evalclusters import evalclusters as evalclusters
    from gpuclust.partition.kmeans import ConvergenceWarning as ConvergenceWarning
    from gpuclust.partition.kmeans import KMeansResult as KMeansResult
    from gpuclust.partition.kmeans import kmeans as kmeans
    from gpuclust.partition.kmedoids import KMedoidsResult as KMedoidsResult
    from gpuclust.partition.kmedoids import kmedoids as kmedoids
    from gpuclust.partition.representatives import representatives as representatives
    from gpuclust.partition.silhouette import silhouette as silhouette
    from gpuclust.partition.summarize import Summary as Summary
    from gpuclust.partition.summarize import summarize as summarize
    from gpuclust.plot.dendrograms import dendrogram as dendrogram
    from gpuclust.tree.cluster import cluster as cluster
    from gpuclust.tree.collapse import collapse as collapse
    from gpuclust.tree.convert import from_scipy as from_scipy
    from gpuclust.tree.convert import to_scipy as to_scipy
    from gpuclust.tree.cophenet import cophenet as cophenet
    from gpuclust.tree.cophenetic_distances import compare_trees as compare_trees
    from gpuclust.tree.cophenetic_distances import cophenetic_distances as cophenetic_distances
    from gpuclust.tree.newick import to_newick as to_newick
    from gpuclust.tree.optimal_order import optimalleaforder as optimalleaforder
    from gpuclust.tree.statistics import agglomerative_coefficient as agglomerative_coefficient
    from gpuclust.tree.statistics import inconsistent as inconsistent

__version__ = "0.1.0"

# Names load on first use, because importing Numba takes longer than everything else together.
_MODULE_OF = {
    "Bootstrap": "agglomerate.bootstrap",
    "Checkpoint": "batch.saver",
    "ConvergenceWarning": "partition.kmeans",
    "Evaluation": "partition.evalclusters",
    "KMeansResult": "partition.kmeans",
    "KMedoidsResult": "partition.kmedoids",
    "NonEuclideanWarning": "agglomerate.linkage",
    "NonMonotonicWarning": "agglomerate.linkage",
    "PackedBits": "inputs.packed",
    "Summary": "partition.summarize",
    "agglomerative_coefficient": "tree.statistics",
    "bootstrap": "agglomerate.bootstrap",
    "cluster": "tree.cluster",
    "clusterdata": "agglomerate.clusterdata",
    "collapse": "tree.collapse",
    "compare_trees": "tree.cophenetic_distances",
    "cophenet": "tree.cophenet",
    "cophenetic_distances": "tree.cophenetic_distances",
    "daisy": "mixed.daisy",
    "dendrogram": "plot.dendrograms",
    "diana": "divisive.diana",
    "evalclusters": "partition.evalclusters",
    "from_scipy": "tree.convert",
    "inconsistent": "tree.statistics",
    "kmeans": "partition.kmeans",
    "kmedoids": "partition.kmedoids",
    "linkage": "agglomerate.linkage",
    "mode_analysis": "agglomerate.mode_analysis",
    "optimalleaforder": "tree.optimal_order",
    "pdist": "pairwise.pdist",
    "pdist2": "pairwise.pdist2",
    "representatives": "partition.representatives",
    "silhouette": "partition.silhouette",
    "squareform": "pairwise.squareform",
    "summarize": "partition.summarize",
    "to_newick": "tree.newick",
    "to_scipy": "tree.convert",
    "variable_dissimilarity": "mixed.variables",
    "zscore": "mixed.zscore",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in ("distance", "hierarchy", "plot", "sklearn"):
        return import_module(f"gpuclust.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gpuclust' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gpuclust.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
