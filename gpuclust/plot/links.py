"""A dendrogram's links, and what marks them: the clusters of a cut, and support."""

from typing import Any

import numpy as np

from gpuclust.inputs.counts import read_count
from gpuclust.inputs.labels import NO_CLUSTER
from gpuclust.jit.decorators import Array
from gpuclust.plot import canvas
from gpuclust.plot.canvas import Orientation
from gpuclust.plot.classes import Classes, read_classes
from gpuclust.tree.cuts import first_rows, node_labels
from gpuclust.tree.layout import first_places, link_corners
from gpuclust.tree.record import Tree
from gpuclust.tree.walks import MIXED, common_labels

# A link gets thinner, in points, as its share of the axis falls below about 1/30.
_LINE_WIDTHS, _CROWDED_LINE = (0.4, 1.2), 7.0
_MOST_NAMES = 60
_NAMES_ALONG = 40, 16  # how many names of clusters fit along the leaves, and along the heights
_ALONG_A_STEM = 0.5, 0.2, 0.8  # where a name may stand, in order of preference
_SUPPORT_COLOURS, _SUPPORT_FONT = ("#B2182B", "#2166AC"), 7


def _line_widths(tree: Tree) -> Array:
    return np.clip(_CROWDED_LINE * np.sqrt(tree.size[tree.n :] / tree.n), *_LINE_WIDTHS)


def draw_links(
    ax: Any, side: Orientation, tree: Tree, colours: Any, rows: Any = slice(None)
) -> Array:
    """Draw the links of these rows of Z. Returns the corners of all the links."""
    corners, widths = side.points(*link_corners(tree)), _line_widths(tree)
    canvas.draw_lines(ax, corners[rows], colors=colours, linewidths=widths[rows], joinstyle="miter")
    return corners


def read_clusters(clusters: Any, tree: Tree, noise: Any) -> Classes:
    """The result has a code for each node, which is MIXED if its rows are in several clusters."""
    if np.ndim(clusters) == 0:
        is_kept = first_rows(tree, read_count(clusters, "clusters"))
        clusters, noise = node_labels(tree, is_kept)[: tree.n], None
    cut = read_classes(clusters, tree.n, "clusters", noise)
    return cut._replace(codes=common_labels(tree, cut.codes))


def draw_clusters(ax: Any, side: Orientation, top: Tree, cut: Classes) -> None:
    """Colour each branch that lies within one cluster, with its stem, and name the largest."""
    codes = cut.codes
    colours = np.where(codes == MIXED, canvas.INK, np.take(cut.colours, codes))
    corners = draw_links(ax, side, top, colours[top.n :].tolist())
    if top.n == 1:
        return
    is_stem = (codes[top.children] != MIXED) & (codes[top.n :] == MIXED)[:, None]
    nodes, stems = top.children[is_stem], corners.reshape(-1, 2, 2, 2)[is_stem]
    widths = _line_widths(top)[is_stem.nonzero()[0]]
    canvas.draw_lines(ax, stems, colors=colours[nodes].tolist(), linewidths=widths)
    size = np.ptp(corners, axis=(0, 1)) / side.points(*_NAMES_ALONG)
    named: dict[int, Array] = {}
    largest = np.argsort(-top.size[nodes], kind="stable")
    for k in largest[codes[nodes[largest]] != NO_CLUSTER][:_MOST_NAMES]:
        code = codes[nodes[k]]
        places = (stems[k, 0] + share * (stems[k, 1] - stems[k, 0]) for share in _ALONG_A_STEM)
        free = [p for p in places if all((abs(p - at) > size).any() for at in named.values())]
        if free and code not in named:
            named[code], name = free[0], canvas.short_names([cut.names[code]], [code + 1])[0]
            box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": cut.colours[code]}
            style = {"ha": "center", "va": "center", "fontsize": "small", "bbox": box}
            ax.text(*free[0], name, **style, **canvas.AS_TEXT)


def write_support(ax: Any, side: Orientation, top: Tree, shares: Array) -> None:
    """In percent, under each merge but the root, if there is room to read it.

    Each merge has a gap to itself, between the leaves of its two sides, where no line runs.
    """
    if canvas.fitting_font(side.leaf_axis(ax), 1 / top.n) is None:
        return
    places = side.points(first_places(top)[top.children[:, 1]] - 0.5, top.height)[:-1]
    down = 1 if side.is_reversed else -1
    for k, key in enumerate(["AU %", "BP %"] if shares.shape[1] == 2 else ["Support %"]):
        shift = (down * (9 + 15 * k), 0) if side.is_sideways else (0, down * (6 + 8 * k))
        style = {"color": _SUPPORT_COLOURS[k], "textcoords": "offset points", "size": _SUPPORT_FONT}
        for place, share in zip(places, shares[:, k], strict=True):
            ax.annotate(f"{100 * share:.0f}", place, shift, ha="center", va="center", **style)
        corner, rise = ((1, 0), -10) if side.leaf_side == "top" else ((1, 1), 3)  # clear of labels
        ax.annotate(key, corner, (25 * k - 50, rise), "axes fraction", **style)
