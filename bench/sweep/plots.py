"""The plots, each from an empty figure to its pixels."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

import gpuclust
from bench.faces import agree
from bench.sweep import checks
from bench.sweep.cell import Cell, Function, K, like, ward_labels
from bench.sweep.checks import close
from gpuclust import plot

# We leave out labels that would be too small to read, so the peer is spared them too.
_MOST_LABELS = 80


def _rendered(draw, *arguments, **keywords):
    def call():
        canvas = FigureCanvasAgg(Figure())
        result = draw(*arguments, ax=canvas.figure.subplots(), **keywords)
        canvas.draw()
        return result

    return call


def _link_heights(drawn):
    return np.sort([link[1, 1] for link in drawn.ax.collections[0].get_segments()])


def _dendrogram(p, X):
    Z, leaves = gpuclust.linkage(X, "ward"), p or len(X)
    theirs = _rendered(
        hierarchy.dendrogram, gpuclust.to_scipy(Z), p, "lastp", no_labels=leaves > _MOST_LABELS
    )
    return Cell(
        _rendered(gpuclust.dendrogram, Z, p),
        {"SciPy": theirs},
        lambda drawn: np.array_equal(_link_heights(drawn), Z[1 - leaves :, 2]),
    )


def _scipys_dendrogram(X):
    Z, style = gpuclust.hierarchy.ward(X), {"no_labels": len(X) > _MOST_LABELS}
    calls = (_rendered(face.dendrogram, Z, **style) for face in (gpuclust.hierarchy, hierarchy))
    return like("SciPy", *calls, agree)


def _silhouette(X):
    labels = ward_labels(X)

    def theirs(ax):
        values = silhouette_samples(X, labels)
        for k in range(K):
            own = np.sort(values[labels == k + 1])
            ax.fill_betweenx(np.sum(labels <= k) + np.arange(len(own)), 0, own)
        ax.axvline(values.mean())

    def check(drawn):
        longest = [bars.vertices[1, 0] for bars in drawn.ax.collections[0].get_paths()]
        is_drawn = close(longest, pd.Series(drawn.values).groupby(labels).max())
        return is_drawn and checks.has_silhouettes(X, labels, "euclidean", drawn.values)

    ours = _rendered(plot.silhouette, X, labels, "euclidean")
    return Cell(ours, {"scikit-learn and matplotlib": _rendered(theirs)}, check)


def _clusplot(X):
    labels = ward_labels(X)

    def theirs(ax):
        """Without the ellipses."""
        scores = PCA(2).fit_transform(X)
        for k in range(K):
            ax.plot(*scores[labels == k + 1].T, "o", label=k + 1)
        ax.legend(loc="upper left")

    def check(drawn):
        points = np.concatenate([line.get_xydata() for line in drawn.ax.lines])
        scores = PCA(2, svd_solver="full").fit_transform(X)[np.argsort(labels, kind="stable")]
        return np.allclose(abs(points), abs(scores))

    ours = _rendered(plot.clusplot, X, labels)
    return Cell(ours, {"scikit-learn and matplotlib": _rendered(theirs)}, check)


def _profiles(X):
    labels = ward_labels(X)

    def means():
        return pd.DataFrame(X).groupby(labels).mean()

    return Cell(
        _rendered(plot.profiles, X, labels),
        {"pandas": _rendered(lambda ax: means().T.plot(ax=ax))},
        lambda drawn: close([line.get_ydata() for line in drawn.ax.lines], means()),
    )


def _tanglegram(X):
    trees = [gpuclust.linkage(X, method) for method in ("average", "ward")]

    def check(drawn):
        ends = np.array([line[-1, 1] for line in drawn.ax.collections[2].get_segments()], int)
        is_joined = np.array_equal(drawn.right_order[ends], drawn.left_order)
        return is_joined and np.triu(ends[:, None] > ends).sum() == drawn.crossings

    return Cell(_rendered(plot.tanglegram, *trees), {}, check)


FUNCTIONS = [
    Function("dendrogram of 30 leaves", partial(_dendrogram, 30), "rows"),
    Function("dendrogram of every leaf", partial(_dendrogram, 0), "rows"),
    Function("hierarchy.dendrogram", _scipys_dendrogram, "ends"),
    Function("plot.silhouette", _silhouette, "ends"),
    Function("plot.clusplot", _clusplot, "ends"),
    Function("plot.profiles", _profiles, "ends"),
    Function("plot.tanglegram", _tanglegram, "ends"),
]
