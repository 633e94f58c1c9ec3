import numpy as np
import pytest

import gpuclust

GOOD = [[1, 2, 1.0], [3, 4, 2.0], [5, 6, 3.0]]
X = np.array([[0.0], [1], [5], [7]])
TAKERS = {
    "cluster": lambda Z: gpuclust.cluster(Z, maxclust=2),
    "inconsistent": gpuclust.inconsistent,
    "cophenet": lambda Z: gpuclust.cophenet(Z, X),
    "cophenetic_distances": gpuclust.cophenetic_distances,
    "optimalleaforder": lambda Z: gpuclust.optimalleaforder(Z, X),
    "dendrogram": gpuclust.dendrogram,
    "to_scipy": gpuclust.to_scipy,
    "to_newick": gpuclust.to_newick,
}


def changed(row, column, entry):
    Z = np.array(GOOD)
    Z[row, column] = entry
    return Z


@pytest.mark.parametrize("name", TAKERS)
@pytest.mark.parametrize(
    ("Z", "message"),
    [
        (changed(1, 0, 2), "row 1 of Z merges cluster 2, which row 0 has used"),
        (changed(1, 0, 4), "row 1 of Z merges cluster 4 with itself"),
        (changed(1, 1, 6), "row 1 of Z merges cluster 6 before it exists"),
        (changed(2, 1, np.inf), "row 2 of Z merges cluster inf"),
        (changed(2, 1, 1e30), "row 2 of Z merges cluster .* before it exists"),
        (changed(1, 0, 3.5), "row 1 of Z merges cluster 3.5, which is not a whole number"),
        (changed(2, 0, np.nan), "row 2 of Z holds NaN in column 0"),
        (changed(1, 2, np.nan), "row 1 of Z holds NaN in column 2"),
        (changed(1, 2, -1), "row 1 of Z has a negative height"),
        (np.array(GOOD) - [1, 1, 0], "row 0 of Z .* count from 1.*gpuclust.from_scipy"),
        ([[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 3, 4]], r"four columns.*gpuclust.from_scipy\(Z\)"),
        ([1, 2, 1], r"\(n - 1\) x 3, not shape \(3,\)"),
    ],
)
def test_a_malformed_tree_is_refused(name, Z, message):
    with pytest.raises(ValueError, match=message):
        TAKERS[name](Z)


@pytest.mark.parametrize("Z", [GOOD, np.column_stack([GOOD, [2, 2, 4]])])
def test_matlabs_format_is_not_read_as_scipys(Z):
    with pytest.raises(ValueError, match=r"gpuclust\.to_scipy"):
        gpuclust.from_scipy(Z)


@pytest.mark.parametrize("name", ["inconsistent", "cophenet", "dendrogram", "to_newick"])
def test_an_infinite_height_is_refused_where_it_would_give_nan(name):
    with pytest.raises(ValueError, match="row 2 of Z has height inf"):
        TAKERS[name](changed(2, 2, np.inf))


@pytest.mark.parametrize("name", ["cophenet", "optimalleaforder"])
def test_the_data_must_have_the_trees_rows(name):
    with pytest.raises(ValueError, match="tree of 3 rows, but the data given with it has 4"):
        TAKERS[name]([[1, 2, 1], [3, 4, 2]])


@pytest.mark.parametrize("form", [np.float32, np.int16, np.asfortranarray, np.array])
def test_any_array_of_numbers_is_read_and_left_as_it_was(form):
    Z = form(GOOD)
    assert gpuclust.to_scipy(Z, [3, 2, 1, 0])[:, :2].tolist() == [[1, 0], [3, 2], [5, 4]]
    assert Z.tolist() == GOOD and Z.flags.writeable


def test_the_tree_of_one_row():
    Z = gpuclust.linkage(np.ones((1, 300)), metric="euclidean")
    assert gpuclust.cluster(Z, maxclust=3).tolist() == [1]
    assert gpuclust.cluster(Z, cutoff=1, criterion="inconsistent").tolist() == [1]
    assert gpuclust.inconsistent(Z).shape == gpuclust.to_scipy(Z, [0]).shape == (0, 4)
    assert gpuclust.cophenetic_distances(Z).shape == (0,)
    assert gpuclust.optimalleaforder(Z, [[1, 2]], "euclidean").tolist() == [0]
    assert np.isnan(gpuclust.cophenet(Z, [[1, 2]], "euclidean"))
    assert gpuclust.to_newick(Z, ["only"]) == "only;"
