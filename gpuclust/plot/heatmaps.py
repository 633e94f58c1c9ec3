"""The clustered heat map."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuclust.agglomerate.linkage import linkage
from gpuclust.agglomerate.methods import read_method
from gpuclust.aliases import Axes, Data, FigureBase, Integers, MetricLike, Noise, Values
from gpuclust.inputs.table import Table, read_table, require_finite
from gpuclust.jit.decorators import Array
from gpuclust.metrics.registry import read_metric
from gpuclust.mixed.zscore import zscore
from gpuclust.plot import canvas
from gpuclust.plot.classes import Classes, draw_cells, draw_strip, explain_strips, read_strips
from gpuclust.plot.links import draw_links
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.layout import leaf_order, turned_as_in_matlab
from gpuclust.tree.record import Tree, read_tree, require_finite_heights

# A page shows no more lines than this, so neighbours beyond it are averaged.
_MOST_BANDS = 800
_SHADES = 200  # a branch with under one in this many rows is too narrow to draw
_OUTLYING_PERCENT = 1  # of the values may lie beyond the colour scale, so that none washes it out
_MOST_NAMED = 120  # a new figure has room for this many names on a side
_INCHES_A_NAME, _SHORTEST_INCHES, _UNNAMED_INCHES = 0.15, 2.5, 7.0
_TREE_INCHES, _STRIP_INCHES, _MARGIN_INCHES = 1.1, 0.16, 0.1
# In a grid of 3 x 3: the values, the rows' tree and strips, the columns', and the colour scale.
_CELLS = (2, 2), (2, 0), (2, 1), (0, 2), (1, 2), (0, 0)


@dataclass(frozen=True)
class Heatmap:
    """What `heatmap` drew.

    Attributes
    ----------
    ax : matplotlib Axes
        The values. Rows and columns stand at 0, 1, 2, ... along it.
    row_ax, column_ax, colorbar_ax : the Axes of the two trees and of the colour scale
    row_order, column_order : from top to bottom and from left to right, counting from 0
    """

    ax: Axes
    row_ax: Axes
    column_ax: Axes
    colorbar_ax: Axes
    row_order: Integers
    column_order: Integers


class _Side(NamedTuple):
    """The rows, or the columns."""

    tree: Tree | None
    order: Array
    names: Any
    strips: list[Classes]

    @property
    def inches(self) -> list[float]:
        """The lengths of its tree, of its strips, and of the values along it."""
        n = len(self.order)
        length = max(_INCHES_A_NAME * n, _SHORTEST_INCHES) if n <= _MOST_NAMED else _UNNAMED_INCHES
        return [_TREE_INCHES, _STRIP_INCHES * len(self.strips), length]

    def texts(self, order: Array) -> list[str]:
        names = order + 1 if self.names is None else np.asarray(self.names, object)[order]
        return canvas.short_names(names, order + 1)


def _read_side(table: Table, Z: Any, unit: str, strips: list[Classes], build: Any) -> _Side:
    n, name = table.shape[0], f"{unit}_tree"
    if Z is False:
        return _Side(None, np.arange(n), table.row_labels, strips)
    tree = require_finite_heights(read_tree(build(table) if Z is None else Z, name), "heatmap")
    if tree.n != n:
        raise ValueError(f"{name} has {tree.n:,} leaves, but X has {n:,} {unit}s")
    tree = turned_as_in_matlab(tree)
    return _Side(tree, leaf_order(tree), table.row_labels, strips)


def _in_bands(values: Array) -> tuple[Array, Array]:
    """The means of runs of rows, without their missing values, and the runs' edges."""
    starts = np.linspace(0, len(values), min(len(values), _MOST_BANDS) + 1).astype(np.int64)
    totals = np.add.reduceat(np.nan_to_num(values), starts[:-1])
    counts = np.add.reduceat(~np.isnan(values), starts[:-1], dtype=np.int64)
    return totals / np.where(counts, counts, np.nan), starts - 0.5


def _draw_values(ax: Any, bar_ax: Any, values: Array, is_standardised: bool) -> None:
    from matplotlib import colormaps

    is_signed = is_standardised or np.nanmin(values) < 0 < np.nanmax(values)
    values, y = _in_bands(values)
    values, x = _in_bands(values.T)
    known = values[~np.isnan(values)]
    shares = _OUTLYING_PERCENT / 2, 100 - _OUTLYING_PERCENT / 2
    low, high = np.percentile(known, shares, method="nearest")
    low, high = (low, high) if low < high else (known.min(), known.max())
    low, high = np.array([-1, 1]) * max(-low, high) if is_signed else (low, high)
    colours = colormaps["RdBu_r" if is_signed else "viridis"].with_extremes(bad=canvas.NOISE)
    cells = draw_cells(ax, x, y, values.T, cmap=colours, vmin=low, vmax=high)
    ax.set(xlim=x[[0, -1]], ylim=y[[-1, 0]], frame_on=False)
    beyond = ["neither", "min", "max", "both"][(known.min() < low) + 2 * (known.max() > high)]
    bar = ax.figure.colorbar(cells, bar_ax, orientation="horizontal", extend=beyond)
    bar_ax.set_title("z-score" if is_standardised else "Value", size="small")
    bar_ax.tick_params(labelsize="x-small", length=2)
    bar_ax.locator_params(nbins=3)
    bar.outline.set_visible(False)


def _draw_side(tree_ax: Any, strip_ax: Any, side: _Side, is_rows: bool) -> None:
    n, facing = len(side.order), canvas.ORIENTATIONS["left" if is_rows else "top"]
    highest, edges = 0.0, np.arange(n + 1) - 0.5
    if (tree := side.tree) is not None:
        highest, is_wide = tree.highest, tree.size[n:] * _SHADES > n
        corners = draw_links(tree_ax, facing, tree, canvas.INK, is_wide)
        if not is_wide.all():  # lines would run together, so the area under them is shaded
            tops, places = np.zeros(_SHADES), corners[~is_wide, 1, int(is_rows)]
            np.maximum.at(tops, (places * _SHADES / n).astype(int), tree.height[~is_wide])
            way, steps = "horizontal" if is_rows else "vertical", np.linspace(0, n, _SHADES + 1)
            tree_ax.stairs(tops, steps, orientation=way, fill=True, color="0.85", zorder=0)
    for k, classes in enumerate(side.strips):
        draw_strip(strip_ax, classes, side.order, edges, (k + 0.1, k + 0.85), is_rows)
    along = edges[[-1, 0] if is_rows else [0, -1]]
    facing.set_limits(tree_ax, along, (0, 1.03 * (highest or 1)))
    facing.set_limits(strip_ax, along, (len(side.strips) or 1, 0))
    tree_ax.set_axis_off()
    strip_ax.set_axis_off()


def _arrange(axes: list[Any], lengths: Array, room: Array, is_new: bool) -> None:
    """Place the grid of `lengths`, and leave `room` inches at the right and below.

    A new figure grows to hold it all. matplotlib's own layout fails on cells as thin as the strips.
    """
    figure, edges = axes[0].figure, np.cumsum(np.pad(lengths, ((0, 0), (1, 0))), axis=1)
    if is_new:
        figure.set_size_inches(edges[:, -1] + room + 2 * _MARGIN_INCHES)
    size = figure.bbox.size / figure.dpi
    free: Array = np.maximum(size - room - 2 * _MARGIN_INCHES, 0 if is_new else size / 3)
    x, y = (_MARGIN_INCHES + edges * (free / edges[:, -1])[:, None]) / size[:, None]
    for ax, (i, j) in zip(axes, _CELLS, strict=True):
        ax.set_position((x[j], 1 - y[i + 1], x[j + 1] - x[j], y[i + 1] - y[i]))


def _draw(
    figure: Any, values: Array, rows: _Side, columns: _Side, is_standardised: bool
) -> Heatmap:
    if is_new := figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="none")
    axes = [figure.add_axes((0, 0, 1, 1)) for _ in _CELLS]
    ax, row_ax, row_strips, column_ax, column_strips, corner = axes
    lengths = np.array(
        [[*a.inches[:2], b.inches[2]] for a, b in ((rows, columns), (columns, rows))]
    )
    _arrange(axes, lengths, figure.bbox.size / figure.dpi / 4, is_new)  # a guess, to size the fonts
    corner.set_axis_off()
    bar_ax = corner.inset_axes((0.05, 0.45, 0.8, 0.13))
    _draw_values(ax, bar_ax, values[np.ix_(rows.order, columns.order)], is_standardised)
    _draw_side(row_ax, row_strips, rows, True)
    _draw_side(column_ax, column_strips, columns, False)
    ax.yaxis.tick_right()
    for axis, side in (ax.yaxis, rows), (ax.xaxis, columns):
        canvas.label_places(axis, side.order, side.texts)
    room = np.array([canvas.label_inches(ax.yaxis), canvas.label_inches(ax.xaxis)])
    if strips := rows.strips + columns.strips:
        explain_strips(ax, strips, is_after_labels=True)
        width, height = ax.get_legend().get_window_extent().size / figure.dpi + _MARGIN_INCHES
        room = np.array([room[0] + width, max(room[1], height - rows.inches[2])])
    _arrange(axes, lengths, room, is_new)
    return Heatmap(ax, row_ax, column_ax, bar_ax, rows.order, columns.order)


def heatmap(
    X: Data,
    row_tree: Values | Literal[False] | None = None,
    column_tree: Values | Literal[False] | None = None,
    *,
    method: str = "average",
    metric: MetricLike | None = None,
    standardize: str | None = None,
    row_classes: Data | None = None,
    column_classes: Data | None = None,
    noise: Noise = None,
    missing: str | None = None,
    device: str | None = None,
    progress: bool | None = None,
    figure: FigureBase | None = None,
) -> Heatmap:
    """Draw a table as colours, with its rows and its columns in the order of their trees.

    Values of both signs get a scale that diverges from 0. Missing ones are grey. Beyond 800 rows
    or columns, neighbours are averaged. The scale leaves out the most extreme 1% of what is drawn.

    Parameters
    ----------
    X : n x d array or DataFrame
        A DataFrame's names are shown as plain text, where there is room to read them.
    row_tree, column_tree : trees as `linkage` returns them, or False, optional
        By default each is built from the values drawn. False keeps X's own order, with no tree.
    method, metric, missing, device, progress
        As for `linkage`, for the trees that are built. Euclidean by default.
    standardize : "rows" or "columns", optional
        Give each of them a mean of 0 and a standard deviation of 1, before all else.
    row_classes, column_classes : numbers or strings, or a DataFrame of several, optional
        Each is a strip of colours, with a legend. If both they and X have a pandas index of names,
        they are matched by name. A missing class is grey.
    noise : label or list of labels, optional
        The classes that mean none, such as the 0 of a cut by size. They are grey.
    figure : an empty matplotlib Figure or SubFigure, optional
        Without it, a new figure is made to fit the names.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage` and `zscore`, and if a tree or the classes do not fit X.

    See Also
    --------
    dendrogram
    gpuclust.zscore

    Examples
    --------
    >>> drawn = heatmap([[0, 9, 1], [7, 1, 8], [1, 8, 1], [9, 1, 9]], standardize="columns")
    >>> drawn.row_order, drawn.column_order
    (array([0, 2, 1, 3]), array([0, 2, 1]))
    """
    canvas.require_matplotlib()
    if figure is not None and not hasattr(figure, "add_axes"):
        raise TypeError(f"figure must be a matplotlib Figure, not {type(figure).__name__}")
    table = read_table(X)
    require_finite(table, allow_missing=True)
    if standardize is not None:
        axis = choose_by_name(standardize, {"columns": 0, "rows": 1}, "value of standardize")
        table = replace(table, values=zscore(table, axis))
    if np.isnan(values := np.asarray(table.dense(), np.float64)).all():
        raise ValueError("every value of X is missing")
    turned = Table(values.T, "X transposed", table.column_labels, table.row_labels)
    row_strips = read_strips(row_classes, table, "row", noise, [])
    column_strips = read_strips(column_classes, turned, "column", noise, row_strips)
    read_method(method), read_metric(metric or "euclidean")  # even if both trees are given
    options: dict[str, Any] = {"missing": missing, "device": device, "progress": progress}
    build = partial(linkage, method=method, metric=metric or "euclidean", **options)
    rows = _read_side(table, row_tree, "row", row_strips, build)
    columns = _read_side(turned, column_tree, "column", column_strips, build)
    return _draw(figure, values, rows, columns, standardize is not None)
