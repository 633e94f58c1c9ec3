"""The public `bootstrap`: how firmly the columns support each cluster of a tree.

Shimodaira, "An approximately unbiased test of phylogenetic tree selection" (2002). Suzuki and
Shimodaira (2006) applied it to hierarchical clustering.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr, ndtri

from gpuclust.agglomerate.job import Job
from gpuclust.agglomerate.linkage import linkage
from gpuclust.agglomerate.matrix_route import merge_matrix
from gpuclust.agglomerate.merges import MergeList, by_least_names, in_order
from gpuclust.agglomerate.methods import Method, read_method
from gpuclust.agglomerate.replicates import SAMPLES_A_PASS, Resampler
from gpuclust.agglomerate.route import THRESHOLDS
from gpuclust.agglomerate.scale import Scale, working_copy, working_scale
from gpuclust.aliases import Data, Floats, Integers, MetricLike
from gpuclust.clusters.updates import SINGLE, WARD
from gpuclust.cpu_fallback.backend import CPU
from gpuclust.inputs.counts import read_count
from gpuclust.jit.compiler import call
from gpuclust.jit.decorators import Array, formula
from gpuclust.metrics.dissimilarities import Distances, Rows, identify
from gpuclust.pairs.condensed import Condensed
from gpuclust.runtime.limits import require_matrix_memory
from gpuclust.runtime.progress import Progress
from gpuclust.runtime.warn import warn_caller
from gpuclust.tree.layout import first_places
from gpuclust.tree.record import Tree, read_tree

_TENTHS = np.arange(5, 15)  # samples have 0.5 to 1.4 times as many columns as X
_WHOLE = 5  # the place of the scale 1 among them
_FEWEST_COLUMNS = 4  # half of them still have a correlation
_BYTES_A_PAIR = 8 * (SAMPLES_A_PASS + 10)
# The curve has two parameters. It is fitted only if this many scales had both outcomes twice.
_FEWEST_SCALES = 3
_FITTING_STEPS, _LARGEST_Z = 30, 7.0


@dataclass(frozen=True)
class Bootstrap:
    """What `bootstrap` found. `dendrogram` and `to_newick` take it as their `support`.

    Attributes
    ----------
    Z : the tree of all the columns, as `linkage` returns it
    bp : n - 1 values from 0 to 1
        For each row of Z, the bootstrap probability: the share of the replicates of X's own size
        that have its cluster.
    au : n - 1 values from 0 to 1
        The approximately unbiased p-value, from how that share changes with the size. Where a
        cluster is in nearly all replicates or nearly none, no change shows, and it equals `bp`.
    counts : (n - 1) x 10 array
        The replicates that have each cluster, at the scales 0.5, 0.6, ..., 1.4.
    undefined : how many replicates were left out, because a distance in them is undefined
    """

    Z: Floats = field(repr=False)
    bp: Floats
    au: Floats
    counts: Integers = field(repr=False)
    undefined: int


def _merges_of(y: Array, job: Job) -> MergeList:
    """Children first, by least names. `linkage`'s checks and Z take longer than a small tree."""
    n, method = len(job.name), job.method
    if method.code == SINGLE:
        return by_least_names(in_order(method, merge_matrix(job, y)), n)
    distances = Distances(Condensed(y, n), float(y.max()), y)
    scale = working_scale(distances, method.on_squares) if method.code >= WARD else Scale()
    return merge_matrix(job, working_copy(CPU, distances, scale))


@formula
def _count_spans(merges: MergeList, spans: Array, found: Array) -> None:
    """Add 1 to `found[low, high]` for each cluster whose leaves fill the places low to high.

    `spans` starts with each name's least place, greatest place and size.
    """
    for i in range(len(merges.value)):
        kept, gone = spans[merges.first[i]], spans[merges.second[i]]
        kept[0], kept[1], kept[2] = min(kept[0], gone[0]), max(kept[1], gone[1]), kept[2] + gone[2]
        found[kept[0], kept[1]] += kept[1] - kept[0] + 1 == kept[2]


def _count_clusters(
    tree: Tree, method: Method, replicates: Iterable[Array], progress: Progress
) -> tuple[Array, int]:
    """How many of the replicates' distances give each of the tree's clusters, and any tree."""
    n, first, total = tree.n, first_places(tree), 0
    names = np.arange(n)[:: -1 if method.code == SINGLE else 1].copy()  # `linkage`'s order of ties
    job = Job(method, THRESHOLDS, names, np.ones(n), CPU, Progress(False))
    leaves = np.column_stack([first[names], first[names], tree.size[:n]])
    found = np.zeros((n, n), np.int64)
    for y in replicates:
        if np.isfinite(y).all():
            call(_count_spans, _merges_of(y, job), leaves.copy(), found)
            total += 1
        progress.advance(1)
    return found[first[n:], first[n:] + tree.size[n:] - 1], total


def _unbiased(counts: Array, totals: Array, scales: Array) -> Array:
    """Fit `share = Phi(v sqrt(r) + c / sqrt(r))` by maximum likelihood, and give `Phi(v - c)`."""
    design = np.column_stack([np.sqrt(scales), 1 / np.sqrt(scales)])
    shares, z = counts / np.maximum(totals, 1), ndtri((counts + 0.5) / (totals + 1))
    for _ in range(_FITTING_STEPS):  # of Fisher's scoring
        density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        weighted = design.T * (totals * density**2 / (ndtr(z) * ndtr(-z)))[:, None]
        target = z + (shares - ndtr(z)) / density
        v, c = np.linalg.solve(weighted @ design, weighted @ target[..., None])[..., 0].T
        z = np.clip(np.column_stack([v, c]) @ design.T, -_LARGEST_Z, _LARGEST_Z)
    return ndtr(v - c)


def _read_rows(X: Data, metric: MetricLike | None, missing: str | None) -> Rows:
    given = identify(X, metric, missing=missing)
    if given.form != "rows":
        raise ValueError("bootstrap resamples the columns of X, so it takes rows, not distances")
    if (d := given.table.shape[1]) < _FEWEST_COLUMNS:
        raise ValueError(
            f"bootstrap resamples the columns of X, and needs at least {_FEWEST_COLUMNS}, not {d}"
        )
    if given.metric.name == "mahalanobis":
        raise ValueError("mahalanobis is undefined once a column is drawn twice: whiten X first")
    if given.n < 2:
        raise ValueError("X has one row, and so no cluster to support")
    require_matrix_memory(given.n, "bootstrap", itemsize=_BYTES_A_PAIR)
    return Rows(given.table, given.metric)


def bootstrap(
    X: Data,
    method: str = "average",
    metric: MetricLike | None = None,
    *,
    replicates: int = 1000,
    seed: int = 0,
    missing: str | None = None,
    progress: bool | None = None,
) -> Bootstrap:
    """The tree of the rows, and the support for each of its clusters, by multiscale bootstrap.

    A replicate is the tree of a sample of the columns, drawn with replacement. Replicates are made
    on the CPU, at ten sizes of sample. R's pvclust clusters columns, so its table is X transposed.

    Parameters
    ----------
    X : n x d array or DataFrame
        The columns, such as genes, stand for independent observations of the rows.
    method, metric, missing, progress
        As for `linkage`. Euclidean by default. A sample leaves "mahalanobis" undefined.
    replicates : int
        How many at each size. With 1,000, the standard error of BP is at most 0.016.
    seed : int

    Returns
    -------
    Bootstrap
        A replicate with an undefined distance, as for a row that is constant in its sample under
        correlation, is left out and counted. A RuntimeWarning says so.

    Raises
    ------
    ValueError, MemoryError
        As for `linkage`, and if X holds distances or has fewer than four columns.

    See Also
    --------
    dendrogram
    to_newick

    Examples
    --------
    >>> X = [[0, 1, 0, 1], [1, 1, 0, 0], [8, 9, 9, 8], [9, 9, 8, 8]]
    >>> bootstrap(X, replicates=20)
    Bootstrap(bp=array([1., 1., 1.]), au=array([1., 1., 1.]), undefined=0)
    """
    chosen, rows = read_method(method), _read_rows(X, metric, missing)
    replicates, (n, d) = read_count(replicates, "replicates"), rows.table.shape
    random = np.random.default_rng(read_count(seed, "seed", least=0))
    Z = linkage(X, method, metric, missing=missing, device="cpu", progress=False)
    resampler, tree = Resampler(rows, metric or "euclidean", missing), read_tree(Z)
    sizes = d * _TENTHS // 10
    counts, totals = np.zeros((n - 1, len(sizes)), np.int64), np.zeros(len(sizes), np.int64)
    with Progress(progress, "bootstrap", replicates * len(sizes), "trees") as bar:
        for scale, size in enumerate(sizes.tolist()):
            drawn = resampler.replicates(replicates, size, random)
            counts[:, scale], totals[scale] = _count_clusters(tree, chosen, drawn, bar)
    if undefined := int((replicates - totals).sum()):
        message = (
            f"{undefined:,} of {replicates * len(sizes):,} replicates have an undefined "
            f"{rows.metric.name} distance, as where a row is constant or empty in their columns"
        )
        if not totals[_WHOLE]:
            raise ValueError(f"{message}, and none of X's own size is left: drop such rows")
        warn_caller(f"{message}, and were left out", RuntimeWarning)
    bp = counts[:, _WHOLE] / totals[_WHOLE]
    is_telling = (np.minimum(counts, totals - counts) > 1)[:, np.unique(sizes, True)[1]]
    au, is_fitted = bp.copy(), is_telling.sum(axis=1) >= _FEWEST_SCALES
    au[is_fitted] = _unbiased(counts[is_fitted], totals, sizes / d)
    return Bootstrap(Z, bp, au, counts, undefined)
