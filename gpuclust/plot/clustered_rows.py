"""Plots of a table's rows by cluster: on their principal components, and as profiles of means."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuclust.aliases import Axes, Data, Floats, Noise, Values
from gpuclust.inputs.labels import NO_CLUSTER, in_order_of, read_labels
from gpuclust.inputs.table import Table, read_table, require_finite
from gpuclust.jit.decorators import Array
from gpuclust.pairs.power import scale_under
from gpuclust.plot import canvas

_CLUSPLOT_INCHES, _PROFILES_INCHES = (5.8, 4.5), (7.5, 4.2)
_MOST_NAMED, _MOST_IN_LEGEND, _MOST_NAMED_COLUMNS = 50, 16, 40
_ELLIPSE_POINTS = 181


def _read_labelled_rows(
    X: Any, labels: Any, noise: Any, allow_missing: bool = False
) -> tuple[Table, Array, list[Array], Array, Array]:
    """The table, its rows as floats, each cluster's row numbers and label, and the rows in none."""
    table = read_table(X)
    rows = np.asarray(table.dense(), np.float64)
    require_finite(table, allow_missing)
    (cluster, members, start), names = read_labels(in_order_of(labels, table), len(rows), noise)
    rows_in_none = np.flatnonzero(cluster == NO_CLUSTER)
    return table, rows, np.split(members, start[1:-1]), names, rows_in_none


def _name_clusters(
    ax: Any, marks: list[Any], names: Array, members: list[Array], places: list[Any]
) -> None:
    """Name the clusters in a legend, or at their `places` if they are many or look alike."""
    colours = canvas.colours_of(names)
    if min(len(set(colours)), _MOST_IN_LEGEND) < len(names):
        style = {"textcoords": "offset points", "va": "center", **canvas.AS_TEXT}
        for c in range(len(names) if len(names) <= _MOST_NAMED else 0):
            ax.annotate(str(names[c]), places[c], (5, 0), color=colours[c], **style)
    else:
        texts = [f"{name} ({len(own):,})" for name, own in zip(names, members, strict=True)]
        canvas.add_legend(ax, marks, texts, title="Cluster (rows)")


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
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS)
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
    _, rows, members, names, others = _read_labelled_rows(X, labels, noise)
    scores, explained = _components(rows)
    ax, marks = canvas.axes_for(ax, _CLUSPLOT_INCHES), []
    is_dense = len(rows) > canvas.MOST_VECTOR_MARKS
    style = {"markersize": 1.5 if is_dense else 4, "markeredgewidth": 0, "rasterized": is_dense}
    if len(others):
        ax.plot(*scores[others].T, "o", color=canvas.NOISE, zorder=0, **style)
    for colour, own in zip(canvas.colours_of(names), members, strict=True):
        ax.fill(*_ellipse(scores[own]).T, facecolor=(colour, 0.08), edgecolor=colour, linewidth=0.9)
        marks += ax.plot(*scores[own].T, "o", color=colour, **style)
    for number, (axis, share) in enumerate(zip((ax.xaxis, ax.yaxis), explained, strict=True), 1):
        axis.set_label_text(f"Component {number} ({share:.1%} of the variance)")
    ax.set_aspect("equal", "datalim")
    ax.spines[["top", "right"]].set_visible(False)
    centres = [np.median(scores[own], axis=0) for own in members]
    _name_clusters(ax, marks, names, members, centres)
    return Clusplot(ax, scores, explained)


@dataclass(frozen=True)
class Profiles:
    """The Axes, and the means: a row for each cluster, in the order of the sorted labels."""

    ax: Axes
    means: Floats


def _known_means(rows: Floats) -> Floats:
    return np.ma.masked_invalid(rows).mean(axis=0).filled(np.nan)


def profiles(X: Data, labels: Values, *, noise: Noise = None, ax: Axes | None = None) -> Profiles:
    """Draw a line for each cluster through its means of the variables.

    Pass `zscore(X)` if the columns' units differ. Missing values are left out of the means.

    Parameters
    ----------
    X : n x d array or DataFrame
        A DataFrame's column names label the axis.
    labels : n numbers or strings
        The cluster of each row. Labels and names are shown as plain text.
    noise : label or list of labels, optional
        Rows with these labels are in no cluster. Their mean is a grey line, and not in `means`.
    ax : matplotlib Axes, optional

    Raises
    ------
    ValueError
        If there are not n labels.

    See Also
    --------
    clusplot

    Examples
    --------
    >>> profiles([[0, 1], [2, 3], [8, 4]], ["a", "a", "b"]).means
    array([[1., 2.],
           [8., 4.]])
    """
    canvas.require_matplotlib()
    table, rows, members, names, others = _read_labelled_rows(X, labels, noise, allow_missing=True)
    means = np.array([_known_means(rows[own]) for own in members])
    ax, lines, d = canvas.axes_for(ax, _PROFILES_INCHES), [], rows.shape[1]
    step = -(-d // _MOST_NAMED_COLUMNS)
    if len(others):
        ax.plot(_known_means(rows[others]), color=canvas.NOISE)
    for colour, mean in zip(canvas.colours_of(names), means, strict=True):
        lines += ax.plot(mean, color=colour, marker="o" if step == 1 else "", markersize=4)
    columns = range(d) if table.column_labels is None else table.column_labels
    texts = [str(name) for name in columns[::step]]
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    style = {} if table.column_labels is None else slant
    canvas.label_ticks(ax.xaxis, range(0, d, step), texts, **style)
    ax.set(xlim=(-0.5, d - 0.5), ylabel="Mean")
    ax.grid(color="0.92")
    canvas.keep_one_spine(ax, "left")
    _name_clusters(ax, lines, names, members, [(d - 1, mean[-1]) for mean in means])
    return Profiles(ax, means)
