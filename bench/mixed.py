"""Gower, missing values, and the divisive and density trees, beside their peers."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.cluster import hierarchy

import gpuclust
from bench.case import Case
from bench.data import rows

QUICK = "quick", "full"


def _close(data, ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-9, atol=1e-12)


def _frame(values):
    import pandas

    return pandas.DataFrame(values)


def _mixed(n, numbers, texts):
    rng, table = np.random.default_rng(n), _frame(rows("gaussian", n, numbers))
    for k in range(numbers, numbers + texts):
        table[k] = rng.choice(list("abcde"), n)
    return table


def _with_missing(n, d, kind="gaussian"):
    return _frame(np.where(rows("uniform", n, d) < 0.05, np.nan, rows(kind, n, d)))


def _upper(matrix):
    return np.asarray(matrix)[np.triu_indices(len(matrix), 1)]


def _gower_package(table):
    import gower

    is_text = np.array([dtype.kind != "f" for dtype in table.dtypes])
    return gower.gower_matrix(table.to_numpy(), cat_features=is_text)


def _first_merges_are_nearest(table, Z, _):
    """Under single linkage a row first merges at the distance of its nearest other row."""
    some, height = np.arange(0, len(table), 997), np.empty(2 * len(table))
    height[Z[:, :2].astype(int) - 1] = Z[:, 2:]
    nearest = gpuclust.pdist2(table, table.iloc[some], "gower", smallest=2)[0][1]
    return np.array_equal(height[some], nearest)


def _merges_are_mean_distances(table, Z, _):
    """For the merges, evenly spread over the tree, that join at most a million pairs."""
    nodes, checked = hierarchy.to_tree(gpuclust.to_scipy(Z), rd=True)[1][len(table) :], []
    numbers = table.select_dtypes("number")
    ends = [*numbers.idxmin(), *numbers.idxmax()]  # they set the ranges
    for node in nodes[::-499] + nodes[-300::25]:
        left, right = node.left.pre_order(), node.right.pre_order()
        if len(left) * len(right) <= 10**6:
            D = gpuclust.pdist2(table.iloc[[*left, *ends]], table.iloc[right], "gower")
            checked.append(np.isclose(D[: len(left)].mean(), node.dist, rtol=1e-9))
    return len(checked) > 100 and all(checked)


def numpy_diana(X, keeps_sums):
    """The sorted heights. The textbook adds each row's distances up again after every move."""
    from scipy.spatial.distance import cdist

    heights, clusters = [], [cdist(X, X)]
    while clusters:
        D = clusters.pop()
        total, is_splinter, near = D.sum(axis=1), np.zeros(len(D), bool), np.zeros(len(D))
        moved = total.argmax()
        for count in range(1, len(D)):
            is_splinter[moved] = True
            near = near + D[moved] if keeps_sums else D @ is_splinter
            gain = np.where(is_splinter, 0, (total - near) * count - near * (len(D) - count - 1))
            if gain[moved := gain.argmax()] <= 0:
                break
        heights.append(D.max())
        clusters += [D[np.ix_(p, p)] for p in (is_splinter, ~is_splinter) if p.sum() > 1]
    return np.sort(heights)


def _diana(label, keeps_sums, **targets):
    return Case(
        f"diana beside {label}, 2,000 x 8",
        partial(rows, "gaussian", 2000, 8),
        lambda X: gpuclust.diana(X)[:, 2],
        _close,
        {label: partial(numpy_diana, keeps_sums=keeps_sums)},
        **targets,
    )


def _hdbscan_heights(X):
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(min_samples=6, copy=True).fit(X)._single_linkage_tree_["value"]


def _chi2(table):
    from pandas import crosstab

    counts = (crosstab(table[i], table[j]) for i, j in combinations(table, 2))
    return [stats.chi2_contingency(count, correction=False).pvalue for count in counts]


def _two_trees(n):
    X = rows("gaussian", n, 3)
    trees = [gpuclust.linkage(X, method) for method in ("average", "ward")]
    return trees, [gpuclust.to_scipy(Z) for Z in trees]


def _nan_euclidean(table):
    from sklearn.metrics.pairwise import nan_euclidean_distances

    return nan_euclidean_distances(table)


CASES = [
    Case(
        "daisy, 2,003 x 12 mixed",
        partial(_mixed, 2003, 8, 4),
        gpuclust.daisy,
        lambda table, y, D: np.allclose(y, _upper(D), atol=1e-6),  # the peer works in float32
        {"gower": _gower_package},
        speedup=20,
        modes=QUICK,
    ),
    Case(
        "single under gower, 100,000 x 5 mixed",
        partial(_mixed, 100_000, 3, 2),
        partial(gpuclust.linkage, method="single", metric="gower"),
        _first_merges_are_nearest,
        gigabytes=2,
    ),
    Case(
        "average under gower, 100,000 x 5 mixed",
        partial(_mixed, 100_000, 3, 2),
        partial(gpuclust.linkage, method="average", metric="gower"),
        _merges_are_mean_distances,
        gigabytes=2,
    ),
    _diana("naive NumPy", keeps_sums=False, speedup=10, modes=QUICK),
    _diana("NumPy with running sums", keeps_sums=True, speedup=2),
    Case(
        "mode_analysis, 10,007 x 8",
        partial(rows, "gaussian", 10_007, 8),
        lambda X: gpuclust.mode_analysis(X, 5)[:, 2],
        _close,
        {"scikit-learn's HDBSCAN": _hdbscan_heights},
        speedup=2,
    ),
    Case(
        "zscore, 200,003 x 31",
        partial(rows, "gaussian", 200_003, 31),
        gpuclust.zscore,
        _close,
        {"SciPy": partial(stats.zscore, ddof=1)},
        speedup=2,
    ),
    Case(
        "pdist euclidean with NaN, 3,001 x 37",
        partial(_with_missing, 3001, 37),
        partial(gpuclust.pdist, missing="pairwise"),
        lambda table, y, D: _close(table, y, _upper(D)),
        {"scikit-learn": _nan_euclidean},
        speedup=2,
    ),
    Case(
        "pdist correlation with NaN, 1,501 x 37",
        partial(_with_missing, 1501, 37),
        partial(gpuclust.pdist, metric="correlation", missing="pairwise"),
        lambda table, y, r: _close(table, y, 1 - _upper(r)),
        {"pandas": lambda table: table.T.corr()},
        speedup=2,
    ),
    *(
        Case(
            f"variable_dissimilarity {kind}, 5,003 x {d} with NaN",
            partial(_with_missing, 5003, d),
            partial(gpuclust.variable_dissimilarity, kind=kind),
            lambda table, y, r: _close(table, y, (1 - _upper(r)) / 2),
            {"pandas": lambda table, kind=kind: table.corr(kind)},
            speedup=2,
        )
        for kind, d in (("pearson", 101), ("spearman", 31), ("kendall", 31))
    ),
    Case(
        "variable_dissimilarity chi2, 5,003 x 13 with NaN",
        partial(_with_missing, 5003, 13, "small integers"),
        partial(gpuclust.variable_dissimilarity, kind="chi2"),
        _close,
        {"pandas and SciPy": _chi2},
        speedup=2,
    ),
    Case(
        "compare_trees, 4,001 rows",
        partial(_two_trees, 4001),
        lambda trees: gpuclust.compare_trees(*trees[0]),
        _close,
        {"SciPy": lambda trees: np.corrcoef(*map(hierarchy.cophenet, trees[1]))[0, 1]},
        speedup=2,
    ),
]
