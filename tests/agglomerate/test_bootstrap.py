import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance

from gpuclust import bootstrap, linkage, pdist

# R's pvclust 2.2-0 on `grouped(12, 100)` transposed, with iseed=1: its nboot, and then the AU, BP
# and standard error of AU of each merge below the root, in thousandths.
PVCLUST = {
    ("average", "correlation"): (
        5000,
        [988, 836, 708, 933, 752, 837, 664, 805, 827, 816],
        [944, 480, 415, 494, 398, 302, 279, 214, 122, 92],
        [1.6, 8.6, 12.0, 4.6, 11.1, 9.2, 13.6, 11.1, 12.2, 13.8],
    ),
    ("ward.D2", "euclidean"): (
        3000,
        [985, 699, 877, 741, 782, 801, 920, 798, 930, 873],
        [903, 280, 505, 286, 246, 316, 423, 108, 99, 258],
        [2.2, 16.7, 9.2, 15.6, 14.7, 13.3, 6.8, 17.8, 9.2, 10.4],
    ),
}


def grouped(n, d, strength=0.5):
    random = np.random.RandomState(0)  # whose stream NumPy never changes
    noise = random.normal(size=(n, d))
    return (noise + strength * random.normal(size=(4, d))[np.arange(n) % 4]).round(3)


def clusters_of(Z):
    found = [frozenset([row]) for row in range(len(Z) + 1)]
    for a, b in Z[:, :2].astype(int):
        found.append(found[a] | found[b])
    return found[len(Z) + 1 :]


def naive_counts(d, distances, method, replicates, build=hierarchy.linkage):
    """SciPy's trees of the same samples. Also counts those with an undefined distance."""
    random, own = np.random.default_rng(0), clusters_of(build(distances(...), method))
    counts, undefined = np.zeros((len(own), 10), int), 0
    for scale in range(10):
        for sample in random.integers(d, size=(replicates, d * (5 + scale) // 10)):
            if np.isnan(y := distances(sample)).any():
                undefined += 1
                continue
            found = clusters_of(build(y, method))
            counts[:, scale] += [cluster in found for cluster in own]
    return counts, undefined


@pytest.mark.parametrize(("method", "metric"), PVCLUST)
def test_it_agrees_with_pvclust_within_sampling_error(method, metric):
    theirs, *thousandths = PVCLUST[method, metric]
    (au, bp, au_error), ours = np.divide(thousandths, 1000), 300
    found = bootstrap(grouped(12, 100), method, metric, replicates=ours)
    assert (abs(found.au[:-1] - au) < 3.5 * au_error * np.sqrt(1 + theirs / ours)).all()
    assert (abs(found.bp[:-1] - bp) < 3.5 * np.sqrt(bp * (1 - bp) * (1 / ours + 1 / theirs))).all()


@pytest.mark.filterwarnings("ignore::gpuclust.NonMonotonicWarning")
@pytest.mark.parametrize(
    ("method", "metric", "scale"),
    [
        ("average", "correlation", 1),
        ("single", "cosine", 1e-200),
        ("complete", "seuclidean", 1),
        ("ward", "euclidean", 1e200),
        ("centroid", "euclidean", 1),
        ("weighted", "sqeuclidean", 1),
        ("average", "cityblock", 1),
    ],
)
def test_the_counts_are_those_of_scipys_trees(method, metric, scale):
    X = np.random.default_rng(1).normal(3, size=(9, 141))
    found = bootstrap(X * scale, method, metric, replicates=5)
    counts, _ = naive_counts(141, lambda s: distance.pdist(X[:, s], metric), method, 5)
    assert_array_equal(found.counts, counts)
    assert_array_equal(found.bp, counts[:, 5] / 5)
    assert_array_equal(found.Z, linkage(X * scale, method, metric))


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_ties_are_broken_as_linkage_breaks_them(method):
    X = np.random.default_rng(5).integers(2, size=(14, 8))
    found = bootstrap(X, method, "cityblock", replicates=4)
    counts, _ = naive_counts(
        8, lambda s: distance.pdist(X[:, s], "cityblock"), method, 4, lambda *y: linkage(*y) - 1
    )
    assert_array_equal(found.counts, counts)


@pytest.mark.parametrize("metric", ["spearman", "correlation", "chord"])
@pytest.mark.parametrize("added", [0, np.nan])
def test_each_sample_is_ranked_or_scaled_afresh(metric, added):
    X = np.random.default_rng(2).normal(size=(4, 200))
    X[2, ::7] += added
    found = bootstrap(X, "average", metric, replicates=3, missing="pairwise")
    counts, _ = naive_counts(
        200, lambda s: pdist(X[:, s], metric, missing="pairwise"), "average", 3
    )
    assert_array_equal(found.counts, counts)


def test_mixed_columns_keep_their_types_and_weights():
    table = pd.DataFrame(np.random.default_rng(3).random((6, 20))).assign(kind=[*"aabbcc"])
    weights = np.arange(1, 22)
    found = bootstrap(table, metric=("gower", {"weights": weights}), replicates=3)

    def distances(sample):
        times = np.bincount(np.arange(21)[sample], minlength=21)
        return pdist(table, "gower", {"weights": weights * times})

    assert_array_equal(found.counts, naive_counts(21, distances, "average", 3)[0])


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_undefined_replicates_are_counted_and_left_out(metric):
    X = np.random.default_rng(4).normal(size=(5, 30))
    X[3, 1:] = 0
    counts, undefined = naive_counts(30, lambda s: distance.pdist(X[:, s], metric), "average", 66)
    with pytest.warns(RuntimeWarning, match=f"{undefined} of 660 replicates have an undefined"):
        found = bootstrap(X, metric=metric, replicates=66)
    assert_array_equal(found.counts, counts)
    assert found.undefined == undefined > 100 and found.bp[-1] == 1


def test_firm_clusters_have_full_support_and_the_seed_matters():
    first, second = (bootstrap(grouped(12, 40, 3), replicates=30, seed=seed) for seed in (0, 1))
    firm = [len(rows) == 3 for rows in clusters_of(first.Z - 1)]
    assert first.au[firm].tolist() == first.bp[firm].tolist() == [1] * 4
    assert (first.counts != second.counts).any()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.eye(5, 3), {}, "needs at least 4, not 3"),
        ([1, 2, 3], {}, "takes rows, not distances"),
        (1 - np.eye(5), {}, "may hold distances"),
        (np.eye(1, 5), {"metric": "cosine"}, "one row"),
        (np.eye(9, 4), {"metric": "mahalanobis"}, "drawn twice"),
        (np.eye(5, 4), {"metric": "cosine"}, "row 4 of X is all zeros"),
        (np.eye(4, 5), {"replicates": 0}, "replicates must be at least 1"),
        (np.eye(30, 31), {"metric": "cosine", "replicates": 1}, "none of X's own size is left"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        bootstrap(X, **options)


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(MemoryError, match="bootstrap on 1,000,000 rows"):
        bootstrap(np.zeros((10**6, 4)))
