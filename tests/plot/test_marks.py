"""The dendrogram's long labels, cuts, classes and support."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

from gpuclust import bootstrap, cluster, dendrogram, linkage
from gpuclust.plot.canvas import INK, NOISE, PALETTE
from tests.plot.reading import colour_at, is_inside_figure, legend_of, texts
from tests.tree.shapes import balanced, chain, random_tree

COLOURS = [to_hex(colour) for colour in (NOISE, *PALETTE)]  # of the labels 0, 1, 2, ...


def test_it_unpacks_as_in_matlab(ax):
    H, T, perm = dendrogram([[1, 2, 1], [3, 4, 2], [5, 6, 5]], 3, ax=ax)
    assert (H, T.tolist(), perm.tolist()) == (ax, [1, 1, 2, 3], [1, 2, 0])


@pytest.mark.parametrize(
    ("n", "named", "p", "drawn"),
    [(100, True, None, 100), (101, True, None, 30), (50, False, None, 30), (50, True, 30, 30)],
)
def test_up_to_100_named_leaves_are_all_drawn(n, named, p, drawn, ax):
    assert len(dendrogram(chain(n), p, labels=range(n) if named else None, ax=ax).order) == drawn


@pytest.mark.parametrize("orientation", ["top", "left"])
def test_long_labels_fit_and_stay_distinct(orientation):
    names = [f"{'W' * 48}{k}" for k in range(3)] + [f"{'a' * 90}{k}{'b' * 90}" for k in range(3)]
    ax = dendrogram(chain(6), labels=names, leaf_classes=[*"aabbcc"], orientation=orientation).ax
    axis = ax.xaxis if orientation == "top" else ax.yaxis
    assert is_inside_figure([*axis.get_ticklabels(), ax.get_legend()])
    assert texts(axis)[:3] == names[:3] and len(set(texts(axis))) == 6
    assert min(ax.bbox.size) > 3 * ax.figure.dpi


@pytest.mark.parametrize("orientation", ["top", "left"])
def test_a_wide_legend_does_not_squeeze_the_tree(orientation):
    classes = [f"{'W' * 50}{k % 2}" for k in range(20)]
    ax = dendrogram(chain(20), leaf_classes=classes, orientation=orientation).ax
    assert is_inside_figure([ax.get_legend()]) and min(ax.bbox.size) > 3 * ax.figure.dpi


@pytest.mark.parametrize("cut", [{"maxclust": 12}, {"maxclust": 7, "min_size": 8}])
def test_each_branch_within_a_cluster_has_its_colour(cut, ax):
    Z = linkage(np.random.default_rng(0).normal(size=(120, 2)), "average")
    labels = cluster(Z, **cut)
    drawn = dendrogram(Z, 0, clusters=labels if "min_size" in cut else 12, ax=ax)
    under = [{label} for label in labels]
    for a, b, _ in Z.astype(int):
        under.append(under[a - 1] | under[b - 1])
    expected = [COLOURS[min(own)] if len(own) == 1 else INK for own in under[120:]]
    assert list(map(to_hex, ax.collections[0].get_colors())) == expected
    assert len(ax.texts) == labels.max()
    for text in ax.texts:
        assert text.get_text() == str(labels[drawn.order[round(text.get_position()[0])]])


def test_enough_leaves_are_drawn_to_show_every_cluster(ax):
    Z = random_tree(np.random.default_rng(1), 200)
    assert len(dendrogram(Z, clusters=45, ax=ax).order) == 45


def test_the_numbers_of_neighbouring_lone_leaves_make_room_for_each_other(ax):
    rows = np.append(np.arange(97) / 100, [50, 101, 153])[:, None]
    dendrogram(linkage(rows), 0, clusters=4, ax=ax)
    assert sorted(text.get_text() for text in ax.texts) == list("1234")


def test_noise_can_be_another_label_or_none(ax):
    dendrogram(balanced(4), clusters=[0, 0, 1, 1], noise=None, ax=ax)
    assert sorted(text.get_text() for text in ax.texts) == ["0", "1"]


def test_a_leaf_shares_its_width_among_its_classes(ax):
    classes = pd.Series(["_b", "$a$", "_b", "_b", "$a$"], name=r"$\kind$")
    dendrogram(chain(5), 2, leaf_classes=classes, ax=ax)
    legend, y = legend_of(ax), ax.get_ylim()[0] / 2
    assert list(legend) == [r"$\kind$", "$a$", "_b"]
    seen = [colour_at(ax, x, y) for x in (-0.4, -0.1, 0.4, 1)]
    assert seen == [legend[name] for name in ("$a$", "_b", "_b", "$a$")]


def test_support_stands_at_its_merge(ax):
    dendrogram(chain(6), 4, support=[0.1, 0.2, 0.3, 0.996, 1], ax=ax)
    written = {text.get_text(): text.xy[1] for text in ax.texts[:-1]}
    assert written == {"30": chain(6)[2][2], "100": chain(6)[3][2]}


def test_a_bootstrap_shows_au_and_then_bp(ax):
    found = bootstrap(np.random.default_rng(0).normal(size=(5, 30)), replicates=20)
    dendrogram(found.Z, support=found, ax=ax)
    au, bp = ([f"{100 * share:.0f}" for share in own[:-1]] for own in (found.au, found.bp))
    assert [text.get_text() for text in ax.texts] == [*au, "AU %", *bp, "BP %"]
    with pytest.raises(ValueError, match="bootstrap of another tree"):
        dendrogram(chain(5), support=found)
    with pytest.raises(TypeError, match=r"result of bootstrap: pass its \.Z"):
        dendrogram(found)


@pytest.mark.parametrize(("p", "k"), [(1, 2), (3, 1), (3, 9)])
def test_the_least_and_the_most_clusters_take_every_mark(p, k, ax):
    marks = {"clusters": k, "leaf_classes": [*"aab"], "support": [1, 1]}
    assert len(dendrogram(chain(3), p, **marks, ax=ax).order) == p and is_inside_figure([ax])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": 0}, "clusters must be at least 1"),
        ({"clusters": [1, 2]}, "clusters must have one entry for each of 4 rows"),
        ({"clusters": 2, "color_threshold": 1}, "pass only one"),
        ({"leaf_classes": [*"abc"]}, "leaf_classes must have one entry for each of 4 rows"),
        ({"support": [1, 1]}, "a value for each of Z's 3 rows"),
        ({"support": [95, 80, 100]}, "from 0 to 1, but holds 95"),
    ],
)
def test_marks_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        dendrogram(chain(4), **options)
