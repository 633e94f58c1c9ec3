"""Plots, drawn with matplotlib. Each takes `ax=`, and none calls `show()`."""

from gpuclust.plot.dendrograms import Dendrogram, dendrogram
from gpuclust.plot.silhouettes import SilhouettePlot, silhouette
from gpuclust.plot.tanglegrams import Tanglegram, tanglegram

__all__ = ["Dendrogram", "SilhouettePlot", "Tanglegram", "dendrogram", "silhouette", "tanglegram"]
