"""Plots. They need matplotlib, and raise ImportError without it.

Each draws on `ax`, or on a new figure, and returns a record of the Axes and of what it drew. None
calls `show()`.
"""

from gpuclust.plot.clustered_rows import Clusplot, Profiles, clusplot, profiles
from gpuclust.plot.dendrograms import Dendrogram, dendrogram
from gpuclust.plot.heatmaps import Heatmap, heatmap
from gpuclust.plot.silhouettes import SilhouettePlot, silhouette
from gpuclust.plot.tanglegrams import Tanglegram, tanglegram

__all__ = [
    "Clusplot",
    "Dendrogram",
    "Heatmap",
    "Profiles",
    "SilhouettePlot",
    "Tanglegram",
    "clusplot",
    "dendrogram",
    "heatmap",
    "profiles",
    "silhouette",
    "tanglegram",
]
