import matplotlib
import numpy as np
import pandas as pd
import pytest
import seaborn
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy as scipy

from gpuclust import hierarchy
from tests.hierarchy.trees import TREES

matplotlib.use("Agg")

OPTIONS = [
    {},
    *({"truncate_mode": "lastp", "p": p} for p in (0, 1, 2, 11, 1000)),
    *({"truncate_mode": "level", "p": p} for p in range(9)),
    *({sort: way} for sort in ("count_sort", "distance_sort") for way in (True, "descending")),
    *({"color_threshold": height} for height in (0, 0.08, 2, "default", np.inf)),
    {"truncate_mode": "lastp", "p": 5, "show_leaf_counts": False},
    {"truncate_mode": "lastp", "p": 5, "leaf_label_func": hex, "link_color_func": str},
]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("Z", TREES.values(), ids=TREES)
def test_the_result_is_scipys(Z):
    for options in [*OPTIONS, {"labels": [f"row {i}" for i in range(len(Z) + 1)]}]:
        ours, theirs = (
            module.dendrogram(Z, no_plot=True, **options) for module in (hierarchy, scipy)
        )
        assert_allclose(ours.pop("icoord"), theirs.pop("icoord"), 1e-15, err_msg=str(options))
        assert ours == theirs, options


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"orientation": "left", "leaf_font_size": 4},
        {"orientation": "right", "no_labels": True, "above_threshold_color": "k"},
        {"orientation": "bottom", "truncate_mode": "lastp", "p": 25},
        {"orientation": "left", "truncate_mode": "lastp", "p": 4, "show_contracted": True},
    ],
)
def test_the_picture_is_scipys(options):
    pictures = []
    for module in hierarchy, scipy:
        figure, ax = pyplot.subplots()
        module.dendrogram(TREES["ward"], ax=ax, **options)
        figure.canvas.draw()
        pictures.append(np.asarray(figure.canvas.buffer_rgba(), int))
    assert (pictures[0] < 128).any()
    assert np.abs(pictures[0] - pictures[1]).max() < 32  # smoothing may differ


def test_labels_go_by_position_and_leaves_can_be_left_out():
    labels = pd.Series(["p", "q"], index=[1, 0])
    found = hierarchy.dendrogram(TREES["two leaves"], labels=labels, get_leaves=False, no_plot=True)
    assert (found["ivl"], found["leaves"]) == (["p", "q"], None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"truncate_mode": "last"}, ValueError, "Did you mean 'lastp'"),
        ({"count_sort": "up"}, ValueError, "ascending, descending"),
        ({"p": "3"}, TypeError, "p must be a number"),
        ({"link_color_func": int}, TypeError, "colour string"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        hierarchy.dendrogram(TREES["ward"], no_plot=True, **options)


@pytest.mark.parametrize(
    ("palette", "error"), [("rgb", TypeError), ([1], TypeError), ([], ValueError)]
)
def test_bad_palettes(palette, error):
    with pytest.raises(error, match="palette must"):
        hierarchy.set_link_color_palette(palette)


def test_seaborn_draws_from_our_trees():
    X = np.random.default_rng(0).normal(size=(23, 7))
    rows, columns = hierarchy.ward(X), hierarchy.linkage(X.T, "average", optimal_ordering=True)
    grid = seaborn.clustermap(X, row_linkage=rows, col_linkage=columns)
    grid.figure.canvas.draw()
    assert_array_equal(
        grid.data2d, X[hierarchy.leaves_list(rows)][:, hierarchy.leaves_list(columns)]
    )


@pytest.mark.parametrize("orientation", ["top", "left"])
def test_labels_stay_text(orientation):
    figure, ax = pyplot.subplots()
    labels = ["$5 or $6", r"$\nonsense{$"]
    hierarchy.dendrogram(TREES["two leaves"], labels=labels, orientation=orientation, ax=ax)
    figure.canvas.draw()  # as mathematics, the second label fails here
    drawn = ax.get_xticklabels() if orientation == "top" else ax.get_yticklabels()
    assert [(text.get_text(), text.get_parse_math()) for text in drawn] == [
        (label, False) for label in labels
    ]
