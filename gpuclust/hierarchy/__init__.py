"""A stand-in for `scipy.cluster.hierarchy`: SciPy's names, arguments and format of Z.

Z has four columns here, and clusters count from 0. `gpuclust.from_scipy` gives MATLAB's format.
A malformed Z or an unknown choice raises ValueError or TypeError. docs/scipy.md lists every
difference from SciPy.
"""

from scipy.cluster.hierarchy import (
    ClusterNode,
    ClusterWarning,
    DisjointSet,
    is_valid_im,
)

from gpuclust.hierarchy.building import (
    average,
    centroid,
    complete,
    fclusterdata,
    linkage,
    median,
    optimal_leaf_ordering,
    single,
    ward,
    weighted,
)
from gpuclust.hierarchy.diagram import dendrogram, set_link_color_palette
from gpuclust.hierarchy.flat_clusters import cut_tree, fcluster, is_isomorphic, leaders
from gpuclust.hierarchy.matrix import (
    correspond,
    from_mlab_linkage,
    is_monotonic,
    is_valid_linkage,
    leaves_list,
    num_obs_linkage,
    to_mlab_linkage,
    to_tree,
)
from gpuclust.hierarchy.measures import cophenet, inconsistent, maxdists, maxinconsts, maxRstat

__all__ = [
    "ClusterNode", "ClusterWarning", "DisjointSet", "average", "centroid", "complete", "cophenet",
    "correspond", "cut_tree", "dendrogram", "fcluster", "fclusterdata", "from_mlab_linkage",
    "inconsistent", "is_isomorphic", "is_monotonic", "is_valid_im", "is_valid_linkage", "leaders",
    "leaves_list", "linkage", "maxRstat", "maxdists", "maxinconsts", "median", "num_obs_linkage",
    "optimal_leaf_ordering", "set_link_color_palette", "single", "to_mlab_linkage", "to_tree",
    "ward", "weighted",
]  # fmt: skip
