"""SciPy's `dendrogram`, with its coordinates, its colours and its look."""

from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuclust.aliases import Axes
from gpuclust.hierarchy.matrix import read_linkage
from gpuclust.jit.decorators import Array
from gpuclust.plot import canvas
from gpuclust.plot.canvas import ORIENTATIONS, Orientation
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.cuts import cluster_tops, first_rows, node_labels, tree_above
from gpuclust.tree.layout import (
    first_places,
    in_post_order,
    inverse,
    leaf_order,
    link_corners,
    row_depths,
    turned_by,
    turned_where,
)
from gpuclust.tree.record import Tree, require_finite_heights

_TRUNCATIONS = {"none": "none", "lastp": "lastp", "level": "level", "mtica": "level"}
_IS_DESCENDING = {"ascending": False, "descending": True}
_DEFAULT_PALETTE = tuple(f"C{k}" for k in range(1, 10))
_LEAF_SPACING, _HEADROOM = 10.0, 1.05
# Labels shrink and turn as the leaves outnumber each of these counts.
_FONT_COUNTS, _FONT_SIZES = (20, 30, 50, 85), (12, 10, 8, 6, 5)
_ROTATION_COUNTS, _ROTATIONS = (20, 40), (0, 45, 90)

_palette = list(_DEFAULT_PALETTE)


def set_link_color_palette(palette: Sequence[str] | None) -> None:
    """Set the colours that `dendrogram` gives to clusters in turn; None restores the default.

    Examples
    --------
    >>> set_link_color_palette(["teal", "plum"])
    >>> dendrogram([[0, 1, 1, 2], [2, 3, 4, 3]], no_plot=True)["color_list"]
    ['teal', 'C0']
    >>> set_link_color_palette(None)
    """
    colours = _DEFAULT_PALETTE if palette is None else palette
    if not isinstance(colours, list | tuple) or not all(isinstance(c, str) for c in colours):
        raise TypeError(f"palette must be a list or tuple of colour strings, not {palette!r}")
    if not colours:
        raise ValueError("palette must hold at least one colour")
    _palette[:] = colours


def _sorted_children(tree: Tree, count_sort: Any, distance_sort: Any) -> Tree:
    way = count_sort or distance_sort
    if not way:
        return tree
    tree = turned_by(tree, tree.size if count_sort else tree.node_heights)
    descends = way is not True and choose_by_name(way, _IS_DESCENDING, "direction of sorting")
    return turned_where(tree, np.full(tree.n - 1, descends))


def _hidden_rows(tree: Tree, truncate_mode: Any, p: Any) -> Array:
    if not isinstance(p, Real):
        raise TypeError(f"p must be a number, not {p!r}")
    mode = choose_by_name(truncate_mode or "none", _TRUNCATIONS, "truncate_mode")
    count = int(float(p))
    if mode == "lastp" and count != 0:
        return first_rows(tree, count)
    if mode == "level" and count > 0:
        depths = row_depths(tree)
        depths[0] -= 1  # SciPy draws the children of Z's first row whenever it draws its parent
        return depths > count
    return np.zeros(tree.n - 1, bool)


def _link_colours(shown: Tree, threshold: float, above: str) -> Array:
    """From left to right, each run of links below the threshold takes the next colour."""
    gap = first_places(shown)[shown.children[:, 1]] - 1
    is_below = shown.height[inverse(gap)] < threshold
    run = np.cumsum(np.diff(is_below, prepend=False) & is_below) - 1
    choices = np.fromiter([*_palette, above], object)
    return choices[np.where(is_below, run % len(_palette), len(_palette))[gap]]


def _leaf_labels(tree: Tree, nodes: list[int], labels: Any, show_counts: bool) -> list[Any]:
    n, name = tree.n, str if labels is None else list(labels).__getitem__
    return [name(own) if own < n else f"({tree.size[own]})" * bool(show_counts) for own in nodes]


def _along_axis(places: Array) -> Array:
    return (places + 0.5) * _LEAF_SPACING


def _draw_links(ax: Any, corners: Array, colours: Array) -> None:
    """As in SciPy, each colour has its own collection. The root's goes last, to lie on top."""
    for colour in sorted(dict.fromkeys(colours), key=lambda colour: colour == colours[-1]):
        is_own = np.fromiter((other == colour for other in colours), bool)
        canvas.draw_lines(ax, corners[is_own], colors=[colour])


def _label_leaves(ax: Any, side: Orientation, texts: list[Any], font: Any, rotation: Any) -> None:
    axis, count = side.leaf_axis(ax), len(texts)
    if font is None:
        font = _FONT_SIZES[np.searchsorted(_FONT_COUNTS, count)]
    if rotation is None:
        rotation = 0 if side.is_sideways else _ROTATIONS[np.searchsorted(_ROTATION_COUNTS, count)]
    axis.set_ticks_position(side.leaf_side)
    axis.set_tick_params(**{side.leaf_side: False})
    places = _along_axis(np.arange(count))
    axis.set_ticks(places, texts, fontsize=font, rotation=rotation, **canvas.AS_TEXT)


def _mark_hidden(ax: Any, side: Orientation, tree: Tree, is_hidden: Array, shown: Tree) -> None:
    """A small dot above each drawn leaf for every merge inside it."""
    from matplotlib.collections import EllipseCollection

    label = node_labels(tree, is_hidden)
    label[cluster_tops(tree, is_hidden)] = 0
    rows = np.flatnonzero(label[tree.n :])
    along = _along_axis(first_places(shown)[label[tree.n + rows] - 1])
    place = {"offsets": side.points(along, tree.height[rows]), "offset_transform": ax.transData}
    width, height = side.points(_LEAF_SPACING / 10, _HEADROOM * tree.highest / 100)
    marks = EllipseCollection(width, height, 0, units="xy", facecolors="k", alpha=0.5, **place)
    ax.add_collection(marks, autolim=False)


def dendrogram(
    Z: Sequence[Any] | NDArray[Any],
    p: int = 30,
    truncate_mode: str | None = None,
    color_threshold: float | str | None = None,
    get_leaves: bool = True,
    orientation: str = "top",
    labels: Collection[Any] | None = None,
    count_sort: bool | str = False,
    distance_sort: bool | str = False,
    show_leaf_counts: bool = True,
    no_plot: bool = False,
    no_labels: bool = False,
    leaf_font_size: float | None = None,
    leaf_rotation: float | None = None,
    leaf_label_func: Callable[[int], Any] | None = None,
    show_contracted: bool = False,
    link_color_func: Callable[[int], str] | None = None,
    ax: Axes | None = None,
    above_threshold_color: str = "C0",
) -> dict[str, Any]:
    """Draw a tree of any depth as `scipy.cluster.hierarchy.dendrogram` does.

    Parameters
    ----------
    Z : (n - 1) x 4 array
    p, truncate_mode
        "lastp" shows p clusters, and "level" shows p levels of merges under the root.
    color_threshold, above_threshold_color, link_color_func
        Each cluster below the threshold, by default 0.7 of the highest merge, has its own colour.
        A function from a cluster's number to a colour overrides that.
    orientation : "top", "bottom", "left" or "right"
        Where the root is.
    labels, leaf_label_func, show_leaf_counts, no_labels, leaf_font_size, leaf_rotation
        The leaves' text: n labels, or a function of a cluster's number.
    count_sort, distance_sort : False, "ascending" (or True) or "descending"
        Order each pair of children by size, or by height.
    show_contracted : bool
        Mark the heights of the merges that truncation hides.
    get_leaves, no_plot, ax

    Returns
    -------
    dict
        "icoord", "dcoord" and "color_list" have an entry for each link, children first; "leaves",
        "ivl" (the labels) and "leaves_color_list" have one for each leaf, from left to right.

    Examples
    --------
    >>> dendrogram([[0, 1, 1, 2], [2, 3, 4, 3]], labels="abc", no_plot=True)["ivl"]
    ['c', 'a', 'b']
    """
    side = choose_by_name(orientation, ORIENTATIONS, "orientation")
    if labels is not None and len(labels) != len(Z) + 1:
        raise ValueError(  # callers match SciPy's sentence
            "Dimensions of Z and labels must be consistent. "
            f"There are {len(labels):,} labels for {len(Z) + 1:,} leaves"
        )
    tree = _sorted_children(read_linkage(Z), count_sort, distance_sort)
    is_hidden = _hidden_rows(tree, truncate_mode, p)
    shown, nodes = tree_above(tree, is_hidden, cluster_tops(tree, is_hidden))
    order, links = leaf_order(shown), in_post_order(shown, np.arange(shown.n - 1))
    if link_color_func is None:
        if color_threshold is None or color_threshold == "default":
            color_threshold = canvas.DEFAULT_THRESHOLD * tree.highest
        colours = _link_colours(shown, float(color_threshold or 0), above_threshold_color)[links]
    else:
        colours = np.fromiter(map(link_color_func, nodes[shown.n + links].tolist()), object)
        if others := [colour for colour in colours if not isinstance(colour, str)]:
            raise TypeError(f"link_color_func must return a colour string, not {others[0]!r}")
    positions, heights = link_corners(shown)
    xs, ys = _along_axis(positions[links]), heights[links]
    colour_above = np.empty(len(nodes), object)
    colour_above[shown.children[links]] = colours[:, None]
    leaves = nodes[order].tolist()
    if leaf_label_func is None:
        texts = _leaf_labels(tree, leaves, labels, show_leaf_counts)
    else:
        texts = list(map(leaf_label_func, leaves))
    if not no_plot:
        require_finite_heights(tree, "dendrogram")
        canvas.require_matplotlib()
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        _draw_links(ax, side.points(xs, ys), colours)
        side.set_limits(ax, (0, shown.n * _LEAF_SPACING), (0, _HEADROOM * (tree.highest or 1)))
        if no_labels:
            side.leaf_axis(ax).set_ticks([])
        else:
            _label_leaves(ax, side, texts, leaf_font_size, leaf_rotation)
        if show_contracted:
            _mark_hidden(ax, side, tree, is_hidden, shown)
    return {
        "icoord": xs.tolist(),
        "dcoord": ys.tolist(),
        "ivl": texts,
        "leaves": leaves if get_leaves else None,
        "color_list": colours.tolist(),
        "leaves_color_list": colour_above[order].tolist(),
    }
