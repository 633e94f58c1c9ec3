"""The dendrogram."""

from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpuclust.aliases import Axes, Integers, Noise, Support, Values
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.labels import USUAL_NOISE
from gpuclust.jit.decorators import Array
from gpuclust.plot import canvas
from gpuclust.plot.canvas import ORIENTATIONS, Orientation
from gpuclust.plot.classes import Classes, draw_strip, explain_strips, read_leaf_classes
from gpuclust.plot.links import draw_clusters, draw_links, read_clusters, write_support
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.cuts import (
    by_first_row,
    cluster_tops,
    fewest_clusters,
    first_rows,
    node_labels,
    tree_above,
)
from gpuclust.tree.layout import inverse, leaf_order, turned_as_in_matlab, turned_to
from gpuclust.tree.record import (
    Tree,
    read_leaf_names,
    read_order,
    read_support,
    read_tree,
    require_finite_heights,
)
from gpuclust.tree.walks import MIXED, subtree_maxima

# The leaves drawn by default, and the most that are drawn to show every name or every cluster.
_USUAL_LEAVES, _MOST_NAMED, _MOST_FOR_CLUSTERS = 30, 100, 2000
_INCHES_A_LEAF, _INCHES_A_SUPPORTED_LEAF = 0.17, 0.25
_STRIP_SHARE = 0.04  # of the height axis
_INCHES_HIGH, _INCHES_WIDE = 4.0, 6.0  # the length of the height axis, upright and sideways
# A new figure's length. It grows further for labels that the user wants to read.
_SHORTEST_INCHES, _LONGEST_INCHES, _LONGEST_LABELLED_INCHES = 4.5, 10.0, 60.0


class Dendrogram(NamedTuple):
    """What `dendrogram` drew.

    Attributes
    ----------
    ax : matplotlib Axes
        The leaves stand at 0, 1, 2, ... along it.
    leaf_of_row : n labels
        MATLAB's T: the drawn leaf that holds each row, numbered from 1 by their first rows.
    order : the drawn leaves along the axis, counting from 0
        Place i shows the rows with `leaf_of_row == order[i] + 1`. When every row is drawn, that is
        row `order[i]`.
    """

    ax: Axes
    leaf_of_row: Integers
    order: Integers


class _Leaves(NamedTuple):
    """The drawn leaves, which are the clusters of a cut, in the order of their first rows."""

    of_row: Array  # the leaf that holds each row of X, from 0
    first_row: Array
    sizes: Array


def _top_of(tree: Tree, count: int) -> tuple[Tree, Array, _Leaves]:
    """The tree of the last `count - 1` merges, its nodes' numbers in Z, and its leaves."""
    is_kept = first_rows(tree, count)
    label = node_labels(tree, is_kept)[: tree.n]
    of_row = by_first_row(label) - 1
    first_row = np.searchsorted(np.maximum.accumulate(of_row), np.arange(count))
    tops = cluster_tops(tree, is_kept)[label[first_row] - 1]
    return *tree_above(tree, is_kept, tops), _Leaves(of_row, first_row, tree.size[tops])


def _default_count(n: int, is_named: bool, cut: Classes | None) -> int:
    """How many leaves to draw: enough to show every name or cluster, if a page has room."""
    if is_named and n <= _MOST_NAMED:
        return n
    unmixed = 0 if cut is None else fewest_clusters(cut.codes[n:] == MIXED)
    return max(_USUAL_LEAVES, min(unmixed, _MOST_FOR_CLUSTERS))


def _read_threshold(color_threshold: Any, tree: Tree) -> float | None:
    if color_threshold is None:
        return None
    if isinstance(color_threshold, str):
        named = {"default": canvas.DEFAULT_THRESHOLD * tree.highest}
        return choose_by_name(color_threshold, named, "color_threshold")
    if not isinstance(color_threshold, Real) or isinstance(color_threshold, bool):
        raise TypeError(f'color_threshold must be a height or "default", not {color_threshold!r}')
    if not float(color_threshold) >= 0:
        raise ValueError(f"color_threshold must be at least 0, not {color_threshold}")
    return float(color_threshold)


def _link_colours(tree: Tree, count: int, threshold: float | None) -> list[str]:
    """The drawn links' colours, from `cluster`'s labels. Call it before swapping children."""
    if threshold is None:
        return [canvas.INK] * (count - 1)
    is_kept = subtree_maxima(tree, tree.height) < threshold
    labels = node_labels(tree, is_kept)[2 * tree.n - count :]
    return np.where(labels > 0, canvas.colours_of(labels), canvas.INK).tolist()


def _leaf_texts(leaves: _Leaves, names: list[Any] | None, order: Array) -> list[str]:
    rows, sizes = leaves.first_row[order], leaves.sizes[order]
    if names is None:
        texts, more = order + 1, [f" ({size:,})" for size in sizes]
    else:
        texts = canvas.short_names((names[row] for row in rows), rows + 1)
        more = [f" (+{size - 1:,})" for size in sizes]
    return [f"{t}{m if size > 1 else ''}" for t, m, size in zip(texts, more, sizes, strict=True)]


def _frame(ax: Any, side: Orientation, top: Tree, threshold: float | None, strip: float) -> None:
    """Set the axes. `strip` is the share of the heights to leave free below the leaves."""
    highest = top.highest or 1.0
    if threshold is not None and 0 < threshold <= highest:
        line = ax.axvline if side.is_sideways else ax.axhline
        line(threshold, color="0.6", linewidth=0.7, linestyle=canvas.DASHED, zorder=1)
    margin = 0.6 + top.n / 200
    side.set_limits(ax, (-margin, top.n - 1 + margin), (-strip * highest, 1.03 * highest))
    (ax.xaxis if side.is_sideways else ax.yaxis).set_label_text("Height")
    canvas.keep_one_spine(ax, "bottom" if side.is_sideways else "left")
    side.leaf_axis(ax).set_ticks_position(side.leaf_side)


def _show_classes(
    ax: Any, side: Orientation, leaves: _Leaves, order: Array, classes: Classes
) -> None:
    """A leaf of several rows shares its width among their classes."""
    rows = np.lexsort((classes.codes, inverse(order)[leaves.of_row]))
    widths = 1 / leaves.sizes[leaves.of_row[rows]]
    depth = max(map(np.negative, ax.get_xlim() if side.is_sideways else ax.get_ylim()))
    edges = np.append(0, np.cumsum(widths)) - 0.5
    draw_strip(ax, classes, rows, edges, (-depth, 0), side.is_sideways)
    explain_strips(ax, [classes], is_after_labels=side.leaf_side == "right")


def dendrogram(
    Z: Values,
    p: int | None = None,
    *,
    color_threshold: float | str | None = None,
    orientation: str = "top",
    labels: Values | None = None,
    reorder: Values | None = None,
    clusters: int | Values | None = None,
    noise: Noise = USUAL_NOISE,
    leaf_classes: Values | None = None,
    support: Support | None = None,
    ax: Axes | None = None,
) -> Dendrogram:
    """Draw a tree, or its top.

    Parameters
    ----------
    Z : (n - 1) x 3 array
        A tree as `linkage` returns it.
    p : int, optional
        The most leaves to draw; 0 draws every row. A leaf that stands for several rows shows how
        many. By default up to 100 rows are all drawn if they have labels, classes or support.
        Otherwise it is 30, or as many more as show all the `clusters`, up to 2,000.
    color_threshold : float or "default", optional
        Colour each cluster that lies wholly below this height. "default" is 70% of the greatest.
        A cluster has the colour that the other plots give to its label from `cluster`.
    orientation : "top", "bottom", "left" or "right"
        Where the root is.
    labels : n names, optional
        Shown as plain text. A leaf of several rows has the name of its first. Labels are left out
        where they would be too small to read. One of over 60 characters loses its middle.
    reorder : n rows, counting from 0, optional
        The order of the leaves, such as `optimalleaforder` returns.
    clusters : int or n labels, optional
        Colour and name the clusters of a cut: of `cluster(Z, maxclust=clusters)`, or of labels.
    noise : label, list of labels or None
        The labels in `clusters` of rows in no cluster, which are grey.
    leaf_classes : n numbers or strings, optional
        A known class for each row, shown as a strip under the leaves, with a legend. A missing one
        is grey. A Series whose index holds all the `labels`, as text, is matched to them by name.
    support : the result of `bootstrap`, or a value from 0 to 1 for each row of Z, optional
        Written under each merge in percent: AU in red and BP in blue, or the one value.
    ax : matplotlib Axes, optional
        Without it, a new figure is made to fit the labels.

    Returns
    -------
    Dendrogram
        It unpacks as MATLAB's `H, T, perm` does, but MATLAB's `perm` is `order + 1`.

    Raises
    ------
    ValueError
        If Z is malformed, labels, classes or support do not fit it, `reorder` would make branches
        cross, or both `clusters` and `color_threshold` are given.

    See Also
    --------
    gpuclust.bootstrap
    gpuclust.optimalleaforder
    gpuclust.plot.heatmap
    gpuclust.plot.tanglegram

    Examples
    --------
    >>> drawn = dendrogram([[1, 2, 1], [3, 4, 2], [5, 6, 5]], 3)
    >>> drawn.leaf_of_row, drawn.order
    (array([1, 1, 2, 3]), array([1, 2, 0]))
    """
    canvas.require_matplotlib()
    tree = require_finite_heights(read_tree(Z), "dendrogram")
    n, side = tree.n, choose_by_name(orientation, ORIENTATIONS, "orientation")
    threshold = _read_threshold(color_threshold, tree)
    if threshold is not None and clusters is not None:
        raise ValueError("clusters and color_threshold both colour the branches: pass only one")
    names = None if labels is None else read_leaf_names(labels, n)
    cut = None if clusters is None else read_clusters(clusters, tree, noise)
    classes = None if leaf_classes is None else read_leaf_classes(leaf_classes, n, names, cut)
    shares = None if support is None else read_support(support, tree)
    is_named = any(own is not None for own in (names, classes, shares))
    wanted = _default_count(n, is_named, cut) if p is None else read_count(p, "p", least=0)
    count = min(wanted or n, n)
    colours = _link_colours(tree, count, threshold)
    if reorder is not None:
        tree = turned_to(tree, read_order(reorder, n, "reorder"), "reorder")
    top, nodes, leaves = _top_of(tree, count)
    top = turned_as_in_matlab(top) if reorder is None else top

    names_set_length = names is not None and (p is not None or count <= _MOST_NAMED)
    longest = _LONGEST_LABELLED_INCHES if names_set_length else _LONGEST_INCHES
    pitch = _INCHES_A_LEAF if shares is None else _INCHES_A_SUPPORTED_LEAF
    length, is_new = min(max(1 + pitch * count, _SHORTEST_INCHES), longest), ax is None
    ax = canvas.axes_for(ax, (_INCHES_WIDE, length) if side.is_sideways else (length, _INCHES_HIGH))
    if cut is None:
        draw_links(ax, side, top, colours)
    else:
        draw_clusters(ax, side, top, cut._replace(codes=cut.codes[nodes]))
    _frame(ax, side, top, threshold, 0 if classes is None else _STRIP_SHARE)
    order = leaf_order(top)
    canvas.label_places(side.leaf_axis(ax), order, partial(_leaf_texts, leaves, names))
    if shares is not None:
        write_support(ax, side, top, shares[n - count : -1])
    if classes is not None:
        _show_classes(ax, side, leaves, order, classes)
    if is_new:  # so that long labels and the legend do not squeeze the tree
        room = side.points(0.0, canvas.label_inches(side.leaf_axis(ax)))
        if classes is not None:
            room[0] += ax.get_legend().get_window_extent().width / ax.figure.dpi
        ax.figure.set_size_inches(ax.figure.get_size_inches() + room)
    return Dendrogram(ax, leaves.of_row + 1, order)
