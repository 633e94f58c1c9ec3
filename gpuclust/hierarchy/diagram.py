"""SciPy's `dendrogram`: where its leaves and links lie, and their colours and labels."""

from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuclust.aliases import Axes
from gpuclust.hierarchy.matrix import read_linkage
from gpuclust.jit.decorators import Array
from gpuclust.plot.canvas import AS_TEXT, ORIENTATIONS, Orientation, require_matplotlib
from gpuclust.runtime.option_names import choose_by_name
from gpuclust.tree.cuts import node_labels
from gpuclust.tree.layout import first_places, in_post_order, inverse, row_depths, turned_where
from gpuclust.tree.outline import link_corners
from gpuclust.tree.record import SCIPY, Tree, read_tree, require_finite_heights

_LEAF_SPACING = 10.0
_HEADROOM = 1.05
# Labels shrink and turn as the leaves outnumber each of these counts.
_FONT_COUNTS, _FONT_SIZES = (20, 30, 50, 85), (12, 10, 8, 6, 5)
_ROTATION_COUNTS, _ROTATIONS = (20, 40), (0, 45, 90)


def along_axis(places: Array) -> Array:
    return (places + 0.5) * _LEAF_SPACING


def _points(side: Orientation, along: Any, up: Any) -> Array:
    return np.stack([up, along] if side.is_sideways else [along, up], axis=-1)


def _label_leaves(axis: Any, side: Orientation, texts: list[Any], style: dict[str, Any]) -> None:
    count = len(texts)
    default = {
        "fontsize": _FONT_SIZES[np.searchsorted(_FONT_COUNTS, count)],
        "rotation": 0 if side.is_sideways else _ROTATIONS[np.searchsorted(_ROTATION_COUNTS, count)],
    }
    axis.set_ticks_position(side.leaf_side)
    axis.set_tick_params(**{side.leaf_side: False})
    chosen = {name: value for name, value in style.items() if value is not None}
    axis.set_ticks(along_axis(np.arange(count)), texts, **(default | chosen | AS_TEXT))


def draw(
    ax: Any,
    side: Orientation,
    along: Array,
    up: Array,
    colours: Array,
    top: float,
    texts: list[Any] | None,
    style: dict[str, Any],
) -> Any:
    """`along` and `up` hold the position and height of each link's corners. Returns the axes."""
    require_matplotlib()
    from matplotlib.collections import LineCollection

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    corners = _points(side, along, up)
    # The root's colour goes last, so that it lies on top.
    for colour in sorted(dict.fromkeys(colours), key=lambda colour: colour == colours[-1]):
        is_own = np.fromiter((other == colour for other in colours), bool)
        ax.add_collection(LineCollection(list(corners[is_own]), colors=[colour]), autolim=False)
    heights = np.array([0, _HEADROOM * (top or 1)])[:: -1 if side.is_reversed else 1]
    limits = _points(side, [0, (len(along) + 1) * _LEAF_SPACING], heights)
    ax.set(xlim=limits[:, 0], ylim=limits[:, 1])
    leaf_axis = side.leaf_axis(ax)
    if texts is None:
        leaf_axis.set_ticks([])
    else:
        _label_leaves(leaf_axis, side, texts, style)
    return ax


def draw_marks(ax: Any, side: Orientation, along: Array, up: Array, top: float) -> None:
    """A small dot for each merge that is hidden."""
    from matplotlib.collections import EllipseCollection

    width, height = _points(side, _LEAF_SPACING / 10, _HEADROOM * top / 100)
    place = {"offsets": _points(side, along, up), "offset_transform": ax.transData}
    marks = EllipseCollection(width, height, 0, units="xy", facecolors="k", alpha=0.5, **place)
    ax.add_collection(marks, autolim=False)


_TRUNCATIONS = {"none": "none", "lastp": "lastp", "level": "level", "mtica": "level"}
_DEFAULT_PALETTE = tuple(f"C{k}" for k in range(1, 10))
_DEFAULT_THRESHOLD = 0.7  # of the highest merge

_palette = list(_DEFAULT_PALETTE)


class _Layout(NamedTuple):
    """The part of a tree that is drawn. Its leaves are called tips, and may be whole clusters."""

    shown: Tree
    node: Array  # the number in Z of each of its nodes
    place: Array  # the position along the axis of each node's leftmost tip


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
    direction = count_sort or distance_sort
    if not direction:
        return tree
    directions = {"ascending": False, "descending": True}
    descends = direction is not True and choose_by_name(
        direction, directions, "direction of sorting"
    )
    key = tree.size if count_sort else np.concatenate([np.zeros(tree.n), tree.height])
    swaps = (key[tree.children[:, 0]] > key[tree.children[:, 1]]) != descends
    return turned_where(tree, swaps)


def _shown_rows(tree: Tree, truncate_mode: Any, p: Any) -> Array:
    if not isinstance(p, Real):
        raise TypeError(f"p must be a number, not {p!r}")
    mode = choose_by_name(truncate_mode or "none", _TRUNCATIONS, "truncate_mode")
    count = int(float(p))
    if mode == "lastp" and count != 0:
        return np.arange(tree.n - 1) >= tree.n - count
    if mode == "level" and count > 0:
        depths = row_depths(tree)
        depths[0] -= 1  # SciPy draws the children of Z's first row whenever it draws its parent
        return depths <= count
    return np.ones(tree.n - 1, bool)


def _lay_out(tree: Tree, is_shown: Array) -> _Layout:
    rows = np.flatnonzero(is_shown)
    children, is_link = tree.children[rows], np.concatenate([np.zeros(tree.n, bool), is_shown])
    tips = children[~is_link[children]] if len(rows) else np.array([2 * tree.n - 2])
    node, number = np.concatenate([tips, tree.n + rows]), np.empty(len(tree.size), np.int64)
    number[node] = np.arange(len(node))
    shown = read_tree(np.c_[number[children], tree.height[rows], np.zeros(len(rows))], form=SCIPY)
    return _Layout(shown, node, first_places(shown))


def _link_colours(layout: _Layout, threshold: float, above: str) -> Array:
    """From left to right, each run of links below the threshold takes the next colour."""
    gap = layout.place[layout.shown.children[:, 1]] - 1
    is_below = layout.shown.height[inverse(gap)] < threshold
    run = np.cumsum(np.diff(is_below, prepend=False) & is_below) - 1
    choices = np.fromiter([*_palette, above], object)
    return choices[np.where(is_below, run % len(_palette), len(_palette))[gap]]


def _tip_labels(tree: Tree, tips: list[int], labels: Any, show_counts: bool) -> list[Any]:
    n, name = tree.n, str if labels is None else list(labels).__getitem__
    return [name(tip) if tip < n else f"({tree.size[tip]})" * bool(show_counts) for tip in tips]


def _hidden_merges(tree: Tree, is_shown: Array, layout: _Layout) -> tuple[Array, Array]:
    """The x and the height of each merge that lies under a tip."""
    cluster, tips = node_labels(tree, ~is_shown), layout.node[: layout.shown.n]
    x = np.empty(len(tips) + 1)
    x[cluster[tips]] = along_axis(layout.place[: len(tips)])
    cluster[tips] = 0
    rows = np.flatnonzero(cluster[tree.n :])
    return x[cluster[tree.n + rows]], tree.height[rows]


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
    is_shown, top = _shown_rows(tree, truncate_mode, p), float(tree.height.max())
    shown, node, place = layout = _lay_out(tree, is_shown)
    m, tips = shown.n, inverse(place[: shown.n])
    links = in_post_order(shown, np.arange(m - 1))
    if link_color_func is None:
        is_default = color_threshold is None or color_threshold == "default"
        threshold = _DEFAULT_THRESHOLD * top if is_default else float(color_threshold or 0)
        colours = _link_colours(layout, threshold, above_threshold_color)[links]
    else:
        colours = np.fromiter(map(link_color_func, node[m + links].tolist()), object)
        if others := [colour for colour in colours if not isinstance(colour, str)]:
            raise TypeError(f"link_color_func must return a colour string, not {others[0]!r}")
    corners = link_corners(shown)[links]
    xs, ys = along_axis(corners[:, :, 0]), corners[:, :, 1]
    colour_above = np.empty(len(node), object)
    colour_above[shown.children[links]] = colours[:, None]
    leaves = node[tips].tolist()
    if leaf_label_func is None:
        texts = _tip_labels(tree, leaves, labels, show_leaf_counts)
    else:
        texts = list(map(leaf_label_func, leaves))
    if not no_plot:
        require_finite_heights(tree, "dendrogram")
        style = {"fontsize": leaf_font_size, "rotation": leaf_rotation}
        ax = draw(ax, side, xs, ys, colours, top, None if no_labels else texts, style)
        if show_contracted:
            draw_marks(ax, side, *_hidden_merges(tree, is_shown, layout), top)
    return {
        "icoord": xs.tolist(),
        "dcoord": ys.tolist(),
        "ivl": texts,
        "leaves": leaves if get_leaves else None,
        "color_list": colours.tolist(),
        "leaves_color_list": colour_above[tips].tolist(),
    }
