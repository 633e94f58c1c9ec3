import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gpuclust import dendrogram, linkage
from gpuclust.plot import heatmap
from gpuclust.plot.canvas import NOISE
from tests.plot.reading import colour_at, is_inside_figure, legend_of, texts
from tests.tree.shapes import balanced, chain

X = np.random.default_rng(0).gamma(2, size=(7, 5))
TABLE = pd.DataFrame(X, [f"$\\gene{i}$" for i in range(7)], [*"abcde"])


def cells(drawn):
    return drawn.ax.collections[0]


@pytest.mark.parametrize("standardize", [None, "rows", "columns"])
def test_the_values_stand_in_the_order_of_their_trees(standardize, ax):
    drawn = heatmap(TABLE, method="complete", metric="cityblock", standardize=standardize)
    values = X if standardize is None else stats.zscore(X, int(standardize == "rows"), ddof=1)
    for own, order in (values, drawn.row_order), (values.T, drawn.column_order):
        assert_array_equal(order, dendrogram(linkage(own, "complete", "cityblock"), ax=ax).order)
    assert_allclose(cells(drawn).get_array(), values[drawn.row_order][:, drawn.column_order])
    assert texts(drawn.ax.yaxis) == [*TABLE.index[drawn.row_order]]
    assert texts(drawn.ax.xaxis) == [*TABLE.columns[drawn.column_order]]
    assert drawn.row_ax.get_ylim() == drawn.ax.get_ylim() == (6.5, -0.5)
    assert drawn.column_ax.get_xlim() == drawn.ax.get_xlim()
    low, high = cells(drawn).get_clim()
    assert (low == -high) == (standardize is not None)


def test_a_given_tree_or_none_in_a_given_figure():
    drawn = heatmap(X, chain(7), False, figure=(part := Figure().subfigures(1, 2)[1]))
    assert_array_equal(cells(drawn).get_array(), X)
    assert drawn.ax.figure is part and not drawn.column_ax.collections
    assert len(drawn.row_ax.collections[0].get_segments()) == 6


def test_an_axes_is_no_figure(ax):
    with pytest.raises(TypeError, match="must be a matplotlib Figure, not Axes"):
        heatmap(X, figure=ax)


def test_many_rows_are_averaged_and_an_outlier_leaves_the_scale_alone():
    values = np.random.default_rng(0).normal(size=(4000, 3))
    values[0, 0], values[7, 1] = np.nan, 1e6
    drawn = heatmap(values, balanced(4000), False)
    expected = np.nanmean(values[drawn.row_order].reshape(800, 5, 3), axis=1)
    assert_allclose(cells(drawn).get_array(), expected)
    assert cells(drawn).get_clim()[1] < 2 and not texts(drawn.ax.yaxis)


def test_strips_match_their_legend_and_go_by_name():
    samples = pd.DataFrame({"dose": [*"lhlhlh"], "day": [*"xxxyyy"]}, [*"fedcba"])
    modules = [1, 0, 2, 2, 1, 1, 0]
    drawn = heatmap(TABLE, row_classes=modules, column_classes=samples, noise=0)
    legend, (_, _, row_strip, _, column_strips, _) = legend_of(drawn.ax), drawn.ax.figure.axes
    assert list(legend) == ["1", "2", "none", "dose", "h", "l", "day", "x", "y"]
    assert len(set(legend.values())) == 8 and legend["none"] == to_hex(NOISE)
    for place, row in enumerate(drawn.row_order[:4]):
        assert colour_at(row_strip, 0.4, place) == legend[str(modules[row] or "none")]
    for place, name in enumerate(texts(drawn.ax.xaxis)[:3]):
        seen = [colour_at(column_strips, place, k + 0.4) for k in range(2)]
        assert seen == [legend[own] for own in samples.loc[name]]


def test_classes_that_are_numbers_have_colours_of_their_own():
    drawn = heatmap(X, row_classes=[0, 20, 100, 0, 20, 100, 1], column_classes=[*"xxyyz"])
    assert len(set(legend_of(drawn.ax).values()) - {to_hex("none")}) == 7


@pytest.mark.parametrize(
    "classes",
    [[1, np.nan, 2, 2, 1], ["a", None, "b", "b", "a"], pd.array([1, None, 2, 2, 1]), [None] * 5],
)
def test_a_missing_class_is_grey(classes):
    drawn = heatmap(X, False, False, column_classes=classes)
    assert (
        colour_at(drawn.ax.figure.axes[4], 1, 0.4) == legend_of(drawn.ax)["none"] == to_hex(NOISE)
    )


@pytest.mark.parametrize("letters", [1, 50])
def test_long_names_fit_beside_the_legend(letters):
    table = TABLE.rename(index=lambda name: 6 * name, columns=lambda name: 50 * name)
    ax = heatmap(table, row_classes=[letters * name for name in "aabbccW"]).ax
    assert is_inside_figure([*ax.get_xticklabels(), *ax.get_yticklabels(), ax.get_legend()])
    legend = ax.get_legend().get_window_extent()
    assert not any(legend.overlaps(label.get_window_extent()) for label in ax.get_yticklabels())
    assert min(ax.bbox.size) > 2 * ax.figure.dpi


def test_a_missing_value_is_grey():
    drawn = heatmap(np.where(X[2, 3] == X, np.nan, X), missing="pairwise")
    place = drawn.column_order.tolist().index(3), drawn.row_order.tolist().index(2)
    assert colour_at(drawn.ax, *place) == to_hex(NOISE)


@pytest.mark.parametrize("values", [[[1]], [[1, 2, 3]], [[1], [2]], np.zeros((3, 3))])
def test_the_least_tables_are_drawn(values):
    drawn = heatmap(values)
    assert is_inside_figure([drawn.ax]) and cells(drawn).get_array().shape == np.shape(values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"row_tree": chain(5)}, "row_tree has 5 leaves, but X has 7 rows"),
        ({"column_classes": range(7)}, "column_classes must have one entry for each of 5 columns"),
        ({"row_classes": [1, 2]}, "row_classes must have one entry for each of 7 rows"),
        ({"column_classes": pd.Series([*"xxyyy"], [*"abcdz"])}, "no entry for the column 'e'"),
        ({"column_classes": pd.Series([*"xxyyyx"], [*"abcdeb"])}, "more than one entry for the"),
        ({"row_tree": False, "column_tree": False, "method": "wart"}, "wart"),
        ({"standardize": "genes"}, "unknown value of standardize"),
        ({"X": TABLE.assign(c=1), "metric": "correlation"}, r"\('c'\) of X transposed is constant"),
        ({"X": TABLE.assign(c=np.nan)}, 'missing="pairwise"'),
        ({"X": TABLE * np.nan}, "every value of X is missing"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        heatmap(**{"X": TABLE, **options})
