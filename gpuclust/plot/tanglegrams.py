"""The tanglegram: two trees face to face, turned so that few lines between their leaves cross."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuclust.aliases import Axes, Integers, Values
from gpuclust.jit.decorators import Array
from gpuclust.pairs.condensed import pair_count
from gpuclust.plot import canvas
from gpuclust.tree.layout import (
    first_places,
    inverse,
    leaf_order,
    link_corners,
    turned_by,
)
from gpuclust.tree.record import Tree, read_leaf_names, read_two_trees
from gpuclust.tree.walks import with_weights

# Distances from the middle of the axes: where the lines stop slanting, the leaves, and the root.
_SLANT, _LEAVES, _ROOT = 0.3, 0.8, 1.8
_INCHES_WIDE, _INCHES_A_LEAF, _INCHES_HIGH = 9.0, 0.16, (3.0, 12.0)
_MOST_SWEEPS = 20


@dataclass(frozen=True)
class Tanglegram:
    """What `tanglegram` drew.

    Attributes
    ----------
    ax : matplotlib Axes
    left_order, right_order : the rows from top to bottom, counting from 0
    crossings : how many pairs of lines cross
    """

    ax: Axes
    left_order: Integers
    right_order: Integers
    crossings: int


def _crossings(left: Tree, right: Tree) -> int:
    """The pairs of leaves that the two trees draw in opposite orders."""
    from scipy.stats import kendalltau

    if left.n < 2:
        return 0
    tau = kendalltau(first_places(left)[: left.n], first_places(right)[: left.n]).statistic
    return round((1 - tau) / 2 * pair_count(left.n))


def _turned_towards(tree: Tree, other: Tree) -> Tree:
    """Of two children, the one whose leaves come earlier on average in `other` goes first."""
    return turned_by(tree, with_weights(tree, first_places(other)[: tree.n]).size / tree.size)


def _untangled(left: Tree, right: Tree) -> tuple[Tree, Tree]:
    """The barycentre heuristic, on each side in turn while that helps."""
    fewest = _crossings(left, right)
    for _ in range(_MOST_SWEEPS):
        new_right = _turned_towards(right, left)
        new_left = _turned_towards(left, new_right)
        if (count := _crossings(new_left, new_right)) >= fewest:
            break
        left, right, fewest = new_left, new_right, count
    return left, right


def _draw_tree(ax: Any, tree: Tree, side: int) -> dict[float, str]:
    """Draw on the left (`side` is -1) or the right (1). Returns the ticks of the heights."""
    from matplotlib.ticker import MaxNLocator

    highest = tree.highest or 1.0
    places, heights = link_corners(tree)

    def across(height: Any) -> Any:
        return side * (_LEAVES + height / highest * (_ROOT - _LEAVES))

    canvas.draw_lines(ax, np.dstack([across(heights), places]), colors=canvas.INK, linewidths=0.9)
    ticks = MaxNLocator(4).tick_values(0, highest)
    return {across(height): f"{height:g}" for height in ticks if 0 <= height <= highest}


def _join_leaves(ax: Any, places: Array) -> None:
    """From place i on the left to `places[i]`. Lines that run side by side share a colour."""
    ends = np.column_stack([np.arange(len(places)), places]).repeat(2, axis=1)
    lines = np.dstack(np.broadcast_arrays([-_LEAVES, -_SLANT, _SLANT, _LEAVES], ends))
    bundle = np.append(0, np.cumsum(np.diff(places) != 1))
    colours = np.take(canvas.PALETTE, bundle, mode="wrap").tolist()
    canvas.draw_lines(ax, lines, colors=colours, linewidths=0.9)


def _label_leaves(ax: Any, texts: list[str], side: int, font: float) -> None:
    box = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "boxstyle": "square,pad=0.1"}
    style = {"fontsize": font, "va": "center", "ha": "left" if side < 0 else "right", "bbox": box}
    for place, text in enumerate(texts):
        ax.text(side * (_LEAVES - 0.01), place, text, **canvas.AS_TEXT, **style)


def tanglegram(
    Z1: Values,
    Z2: Values,
    *,
    labels: Values | None = None,
    untangle: bool = True,
    ax: Axes | None = None,
) -> Tanglegram:
    """Draw two trees of the same rows face to face, with a line between each row's two leaves.

    Parameters
    ----------
    Z1, Z2 : (n - 1) x 3 arrays
        The left tree and the right one, as `linkage` returns them.
    labels : n names, optional
        Shown as plain text, unless they would be too small to read. By default 1 to n.
    untangle : bool
        Turn branches so that fewer lines cross. It is a heuristic, which may miss the fewest.
    ax : matplotlib Axes, optional

    Raises
    ------
    ValueError
        As for `gpuclust.compare_trees`, and if there are not n labels.

    See Also
    --------
    dendrogram

    Examples
    --------
    >>> tanglegram([[1, 2, 1], [3, 4, 2]], [[2, 3, 1], [1, 4, 2]]).crossings
    1
    """
    canvas.require_matplotlib()
    trees = read_two_trees(Z1, Z2, "tanglegram")
    n = trees[0].n
    names = range(1, n + 1) if labels is None else read_leaf_names(labels, n)
    left, right = _untangled(*trees) if untangle else trees
    orders = leaf_order(left), leaf_order(right)

    ax = canvas.axes_for(ax, (_INCHES_WIDE, float(np.clip(1 + _INCHES_A_LEAF * n, *_INCHES_HIGH))))
    ticks = _draw_tree(ax, left, -1) | _draw_tree(ax, right, 1)
    _join_leaves(ax, inverse(orders[1])[orders[0]])
    ax.set(xlim=(-1.02 * _ROOT, 1.02 * _ROOT), ylim=(n - 0.2, -0.8), yticks=[], xlabel="Height")
    ax.set_xticks(list(ticks), list(ticks.values()))
    canvas.keep_one_spine(ax, "bottom")
    if (font := canvas.fitting_font(ax.yaxis, 1 / (n + 1))) is not None:
        for side, order in zip((-1, 1), orders, strict=True):
            _label_leaves(ax, [str(names[row]) for row in order], side, font)
    return Tanglegram(ax, *orders, _crossings(left, right))
