"""The silhouette plot."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuclust.aliases import Axes, Data, Floats, MetricLike, Noise, Values
from gpuclust.inputs.labels import in_order_of, read_labels
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import identify
from gpuclust.partition.silhouette import DEFAULT_METRIC, silhouette_scores
from gpuclust.plot import canvas

_INCHES = 5.0, 4.5
# The gap between clusters, as a share of all rows, and the most that the gaps take together.
_GAP, _ALL_GAPS = 0.025, 0.3
# Sorted values fall steadily, so more bars than a page has dots would not change the picture.
_MOST_BARS = 4000


@dataclass(frozen=True)
class SilhouettePlot:
    """What `plot.silhouette` drew: the matplotlib Axes, and each row's silhouette in X's order."""

    ax: Axes
    values: Floats


def _bars(values: Array, top: float) -> Array:
    """The outline of a cluster's bars, longest first."""
    count = min(len(values), _MOST_BARS)
    lengths = np.sort(values)[::-1][np.linspace(0, len(values) - 1, count).round().astype(int)]
    edges = top + np.linspace(0, len(values), count + 1)
    return np.column_stack([np.pad(np.repeat(lengths, 2), 1), np.repeat(edges, 2)])


def _label_clusters(ax: Any, names: Array, middles: Array, extent: float) -> None:
    """Label every cluster whose label would not overlap the one before it."""
    spacing = max(np.diff(middles).min(), extent / 40)
    shown = [0]
    for k in range(1, len(names)):
        if middles[k] - middles[shown[-1]] >= spacing:
            shown.append(k)
    font = canvas.fitting_font(ax.yaxis, spacing / extent)
    shown = shown if font else []
    canvas.label_ticks(ax.yaxis, middles[shown], [str(names[k]) for k in shown], fontsize=font)


def silhouette(
    X_or_y: Data,
    labels: Values,
    metric: MetricLike | None = None,
    *,
    noise: Noise = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
    ax: Axes | None = None,
) -> SilhouettePlot:
    """Draw each row's silhouette as a bar, sorted within its cluster, and a line at their mean.

    Parameters
    ----------
    X_or_y, labels, metric, noise, missing, device, progress
        As for `gpuclust.silhouette`. Labels are shown as plain text. Rows in no cluster have no
        silhouette: a grey band below the bars shows how many they are.
    ax : matplotlib Axes, optional

    Raises
    ------
    ValueError, MemoryError
        As for `gpuclust.silhouette`.

    See Also
    --------
    gpuclust.evalclusters

    Examples
    --------
    >>> silhouette([[0], [1], [9], [11]], ["a", "a", "b", "b"]).values.round(2)
    array([0.99, 0.99, 0.94, 0.96])
    """
    canvas.require_matplotlib()
    from matplotlib.collections import PolyCollection

    given = identify(X_or_y, metric, DEFAULT_METRIC, resident=True, missing=missing)
    partition, names = read_labels(in_order_of(labels, given.table), given.n, noise)
    values, start = silhouette_scores(given, partition, device, progress), partition.start
    gap = given.n * min(_GAP, _ALL_GAPS / len(names))
    tops = start[:-1] + gap * np.arange(len(names))
    outlines = map(_bars, np.split(values[partition.members], start[1:-1]), tops)

    ax, mean = canvas.axes_for(ax, _INCHES), float(np.nanmean(values))
    bars = PolyCollection([*outlines], facecolors=canvas.colours_of(names), linewidths=0, alpha=0.7)
    ax.add_collection(bars, False)
    ax.axvline(0, color=canvas.INK, linewidth=0.8)
    ax.axvline(mean, color=canvas.INK, linewidth=0.8, linestyle=canvas.DASHED)
    above = ax.get_xaxis_transform()
    ax.text(mean, 1.01, f"mean {mean:.2f}", transform=above, ha="center", va="bottom")
    extent = given.n + gap * (len(names) + 1)
    if others := given.n - start[-1]:
        ax.axhspan(extent - gap - others, extent - gap, color=canvas.NOISE, alpha=0.5, linewidth=0)
    ax.set(xlim=(1.05 * min(np.nanmin(values), 0), 1), ylim=(extent - gap, -gap))
    ax.set(xlabel="Silhouette value", ylabel="Cluster")
    canvas.keep_one_spine(ax, "bottom")
    _label_clusters(ax, names, tops + np.diff(start) / 2, extent)
    return SilhouettePlot(ax, values)
