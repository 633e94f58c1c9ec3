"""The dendrogram."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gpuclust.aliases import Axes, Integers, Noise, Support, Values
from gpuclust.inputs.counts import read_count
from gpuclust.inputs.labels import USUAL_NOISE
from gpuclust.jit.decorators import Array
from gpuclust.plot import canvas
from gpuclust.plot.canvas import ORIENTATIONS, Orientation
from gpuclust.plot.classes import (
    Classes,
    add_legend,
    draw_strip,
    has_names,
    matched_by_name,
    read_classes,
)
from gpuclust.plot.links import (
    draw_links,
    leaves_to_show,
    read_clusters,
    show_clusters,
    write_support,
)
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.cuts import node_labels, subtree_maxima
from gpuclust.tree.layout import inverse, leaf_order, turned_to
from gpuclust.tree.outline import Outline, collapse, link_corners, turned_as_in_matlab
from gpuclust.tree.record import (
    Tree,
    read_leaf_names,
    read_order,
    read_support,
    read_tree,
    require_finite_heights,
)

_DEFAULT_THRESHOLD = 0.7  # of the greatest height, as in MATLAB
# The leaves drawn by default, and the most rows that are all drawn because they have names.
_USUAL_LEAVES, _MOST_NAMED = 30, 100
_INCHES_A_LEAF, _INCHES_A_SUPPORTED_LEAF = 0.17, 0.25
_STRIP_SHARE = 0.04  # of the height axis
_INCHES_HIGH, _INCHES_WIDE = 4.0, 6.0  # the length of the height axis, upright and sideways
# A new figure's length. It grows further for labels that the user wants to read.
_SHORTEST_INCHES, _LONGEST_INCHES, _LONGEST_LABELLED_INCHES = 4.5, 10.0, 60.0


@dataclass(frozen=True)
class Dendrogram:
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

    def __iter__(self) -> Iterator[Axes | Integers]:
        """So that MATLAB's `H, T, perm = dendrogram(Z)` unpacks. Its `perm` is `order + 1`."""
        return iter((self.ax, self.leaf_of_row, self.order))


def _read_threshold(color_threshold: Any, tree: Tree) -> float | None:
    if color_threshold is None:
        return None
    if isinstance(color_threshold, str):
        share = choose_by_name(color_threshold, {"default": _DEFAULT_THRESHOLD}, "color_threshold")
        return share * float(tree.height.max(initial=0))
    if not isinstance(color_threshold, Real) or isinstance(color_threshold, bool):
        raise TypeError(f'color_threshold must be a height or "default", not {color_threshold!r}')
    if not float(color_threshold) >= 0:
        raise ValueError(f"color_threshold must be at least 0, not {color_threshold}")
    return float(color_threshold)


def _read_leaf_classes(
    classes: Any, n: int, names: list[Any] | None, cut: Classes | None
) -> Classes:
    """Labels need not come from the index, and numbers among them may match it by chance."""
    index: Any = getattr(classes, "index", None)
    if names and has_names(index) and all(isinstance(own, str) and own in index for own in names):
        classes = matched_by_name(classes, names, "leaf_classes", "leaf")
    return read_classes(classes, n, "leaf_classes", beside=[] if cut is None else [cut])


def _link_colours(tree: Tree, leaves: int, threshold: float | None) -> list[str]:
    """The drawn links' colours, from `cluster`'s labels. Call it before swapping children."""
    if threshold is None:
        return [canvas.INK] * (leaves - 1)
    is_kept = subtree_maxima(tree, tree.height) < threshold
    labels = node_labels(tree, is_kept)[2 * tree.n - leaves :]
    return np.where(labels > 0, canvas.colours_of(labels), canvas.INK).tolist()


def _leaf_texts(outline: Outline, names: list[Any] | None, order: Array) -> list[str]:
    rows, sizes = outline.first_row[order], outline.rows[order]
    if names is None:
        texts, more = order + 1, [f" ({size:,})" for size in sizes]
    else:
        texts = canvas.short_names((names[row] for row in rows), rows + 1)
        more = [f" (+{size - 1:,})" for size in sizes]
    return [f"{t}{m if size > 1 else ''}" for t, m, size in zip(texts, more, sizes, strict=True)]


def _frame(ax: Any, side: Orientation, top: Tree, cut: float | None, strip: float) -> None:
    """Set the axes. `strip` is the share of the heights to leave free below the leaves."""
    highest = float(top.height.max(initial=0)) or 1.0
    if cut is not None and 0 < cut <= highest:
        line = ax.axvline if side.is_sideways else ax.axhline
        line(cut, color="0.6", linewidth=0.7, linestyle=(0, (4, 3)), zorder=1)
    along, up = "yx" if side.is_sideways else "xy"
    margin, heights = 0.6 + top.n / 200, (-strip * highest, 1.03 * highest)
    ax.set(**{f"{along}lim": (-margin, top.n - 1 + margin), f"{up}label": "Height"})
    ax.set(**{f"{up}lim": heights[::-1] if side.is_reversed else heights})
    canvas.keep_one_spine(ax, "bottom" if side.is_sideways else "left")
    side.leaf_axis(ax).set_ticks_position(side.leaf_side)


def _show_classes(
    ax: Any, side: Orientation, outline: Outline, order: Array, classes: Classes
) -> None:
    """A leaf of several rows shares its width among their classes."""
    rows = np.lexsort((classes.codes, inverse(order)[outline.leaf_of_row - 1]))
    widths = 1 / outline.rows[outline.leaf_of_row[rows] - 1]
    depth = max(map(np.negative, ax.get_xlim() if side.is_sideways else ax.get_ylim()))
    edges = np.append(0, np.cumsum(widths)) - 0.5
    draw_strip(ax, classes, rows, edges, (-depth, 0), side.is_sideways)
    add_legend(ax, [classes], is_after_labels=side.leaf_side == "right")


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
        It unpacks as MATLAB's `H, T, perm` does, but `perm` counts from 0.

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
    classes = None if leaf_classes is None else _read_leaf_classes(leaf_classes, n, names, cut)
    shares = None if support is None else read_support(support, tree)
    if p is None:
        is_named = n <= _MOST_NAMED and any(own is not None for own in (names, classes, shares))
        p = n if is_named else max(_USUAL_LEAVES, 0 if cut is None else leaves_to_show(tree, cut))
        names_set_length = names is not None and p <= _MOST_NAMED
    else:
        names_set_length = names is not None
    leaves = min(read_count(p, "p", least=0) or n, n)
    colours = _link_colours(tree, leaves, threshold)
    if reorder is not None:
        tree = turned_to(tree, read_order(reorder, n, "reorder"), "reorder")
    outline = collapse(tree, leaves)
    top = turned_as_in_matlab(outline.tree) if reorder is None else outline.tree

    longest = _LONGEST_LABELLED_INCHES if names_set_length else _LONGEST_INCHES
    pitch = _INCHES_A_LEAF if shares is None else _INCHES_A_SUPPORTED_LEAF
    length, is_new = min(max(1 + pitch * leaves, _SHORTEST_INCHES), longest), ax is None
    ax = canvas.axes_for(ax, (_INCHES_WIDE, length) if side.is_sideways else (length, _INCHES_HIGH))
    order, corners = leaf_order(top), link_corners(top)[:, :, :: -1 if side.is_sideways else 1]
    draw_links(ax, top, corners, colours)
    _frame(ax, side, top, threshold, 0 if classes is None else _STRIP_SHARE)
    canvas.label_places(side.leaf_axis(ax), order, partial(_leaf_texts, outline, names))
    if cut is not None:
        show_clusters(ax, side, outline._replace(tree=top), corners, cut)
    if shares is not None:
        write_support(ax, side, top, shares[n - leaves : -1])
    if classes is not None:
        _show_classes(ax, side, outline, order, classes)
    if is_new:  # so that long labels do not squeeze the tree
        figure, inches = ax.figure, canvas.label_inches(side.leaf_axis(ax))
        figure.set_size_inches(figure.get_size_inches() + np.roll([0, inches], side.is_sideways))
    return Dendrogram(ax, outline.leaf_of_row, order)
