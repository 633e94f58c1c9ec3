"""Clusters on the first two principal components (Pison, Struyf and Rousseeuw, 1999)."""

from dataclasses import dataclass

import numpy as np

from gpuclust.aliases import Axes, Data, Floats, Noise, Values
from gpuclust.jit.decorators import Array
from gpuclust.pairs.power import scale_under
from gpuclust.plot import canvas
from gpuclust.plot.labelled_rows import name_clusters, read_labelled_rows

_INCHES = 5.8, 4.5
_OUTLINE_POINTS = 181
_MOST_VECTOR_POINTS = 5000  # more are drawn as one image, even in a PDF


@dataclass(frozen=True)
class Clusplot:
    """The Axes, the n x 2 coordinates of the rows, and the share of the variance along each."""

    ax: Axes
    scores: Floats
    explained: Floats


def _components(rows: Array) -> tuple[Array, Array]:
    """Scores on two principal components, and their shares of the variance."""
    zoom = scale_under(np.abs(rows).max())
    centred = rows * zoom - (rows * zoom).mean(axis=0)
    scale = np.abs(centred).max() or 1.0
    _, spread, axes = np.linalg.svd(np.linalg.qr(centred / scale, "r"), full_matrices=False)
    axes, variance = axes[:2], spread**2
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    missing = 0, 2 - len(axes)
    explained = np.pad(variance[:2] / (variance.sum() or 1.0), missing)
    return np.pad(centred @ axes.T / zoom, ((0, 0), missing)), explained


def _ellipse(points: Array) -> Array:
    """The outline with the points' mean and covariance that just holds them all."""
    centre = points[0] + ((points - points[0]) / len(points)).sum(axis=0)
    whitened, spread, axes = np.linalg.svd(points - centre, full_matrices=False)
    rank = int(np.count_nonzero(spread > 1e-9 * spread[0]))
    radius = np.linalg.norm(whitened[:, :rank], axis=1).max()
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])[:, :rank]
    return centre + (radius * circle * spread[:rank]) @ axes[:rank]


def clusplot(X: Data, labels: Values, *, noise: Noise = None, ax: Axes | None = None) -> Clusplot:
    """Draw the rows on their first two principal components, with an ellipse around each cluster.

    Columns are centred, but not scaled: pass `zscore(X)` if their units differ.

    Parameters
    ----------
    X : n x d array or DataFrame
    labels : n numbers or strings
        The cluster of each row. Labels are shown as plain text.
    noise : label or list of labels, optional
        Rows with these labels are in no cluster. They are grey, and have no ellipse.
    ax : matplotlib Axes, optional

    Raises
    ------
    ValueError
        If a value is NaN or infinite, or there are not n labels.

    See Also
    --------
    profiles

    Examples
    --------
    >>> clusplot([[0, 1], [0, -1], [4, 1], [4, -1]], [1, 1, 2, 2]).explained.round(2)
    array([0.8, 0.2])
    """
    canvas.require_matplotlib()
    _, rows, members, names, others = read_labelled_rows(X, labels, noise)
    scores, explained = _components(rows)
    ax, marks = canvas.axes_for(ax, _INCHES), []
    is_dense = len(rows) > _MOST_VECTOR_POINTS
    style = {"markersize": 1.5 if is_dense else 4, "markeredgewidth": 0, "rasterized": is_dense}
    if len(others):
        ax.plot(*scores[others].T, "o", color=canvas.NOISE, zorder=0, **style)
    for colour, own in zip(canvas.colours_of(names), members, strict=True):
        outline = _ellipse(scores[own])
        ax.fill(*outline.T, facecolor=(colour, 0.08), edgecolor=colour, linewidth=0.9)
        marks += ax.plot(*scores[own].T, "o", color=colour, **style)
    for number, (axis, share) in enumerate(zip((ax.xaxis, ax.yaxis), explained, strict=True), 1):
        axis.set_label_text(f"Component {number} ({share:.1%} of the variance)")
    ax.set_aspect("equal", "datalim")
    ax.spines[["top", "right"]].set_visible(False)
    centres = [np.median(scores[own], axis=0) for own in members]
    name_clusters(ax, marks, names, members, centres)
    return Clusplot(ax, scores, explained)
