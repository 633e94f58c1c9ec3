import io

import numpy as np
from scipy.cluster import hierarchy

from gpuclust import from_scipy, to_scipy
from gpuclust.plot import tanglegram

X = np.random.default_rng(0).normal(size=(20, 2))
Z1, Z2 = (from_scipy(hierarchy.linkage(X, method)) for method in ("single", "complete"))


def test_lines_join_each_rows_two_leaves(ax):
    drawn = tanglegram(Z1, Z2, ax=ax)
    ends = np.array(ax.collections[-1].get_segments())[:, [0, -1], 1].astype(int)
    assert drawn.left_order[ends[:, 0]].tolist() == drawn.right_order[ends[:, 1]].tolist()
    assert drawn.crossings == np.triu(np.greater.outer(ends[:, 1], ends[:, 1])).sum()
    assert drawn.crossings < tanglegram(Z1, Z2, untangle=False, ax=ax).crossings
    assert hierarchy.leaves_list(to_scipy(Z2, drawn.right_order)).tolist() == list(
        drawn.right_order
    )


def test_a_tree_and_its_mirror_image_untangle_fully(ax):
    assert tanglegram(Z1, Z1[:, [1, 0, 2]], ax=ax).crossings == 0


def test_labels_stay_text(ax):
    names = [rf"$\bad{row}$" for row in range(20)]
    drawn = tanglegram(Z1, Z2, labels=names, ax=ax)
    ax.figure.savefig(io.BytesIO())
    rows = [*drawn.left_order, *drawn.right_order]
    assert [text.get_text() for text in ax.texts] == [names[row] for row in rows]


def test_one_row(ax):
    assert tanglegram(np.empty((0, 3)), np.empty((0, 3)), ax=ax).left_order.tolist() == [0]
