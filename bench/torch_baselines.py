"""For a card: distances, k-means, k-medoids and silhouettes beside PyTorch, all in float64."""

import math
from functools import partial
from importlib import import_module

import numpy as np

import gpuclust
from bench.case import Case
from bench.data import rows

CARD = "cuda"
PAIRED_ROWS, CLUSTERS, ITERATIONS, BAND = 20_011, 20, 30, 4096
# An H100's bytes and float64 instructions a second, and the share of them that is the target.
BANDWIDTH, INSTRUCTIONS, SHARE = 3.0e12, 17e12, 0.7
OTHER_OPTIMUM = 1.01  # two searches for medoids end at different local optima

_case = partial(Case, modes=("gpu",))
_torch = partial(import_module, "torch")  # the CPU's cases run without it


def _on_card(X):
    return _torch().as_tensor(X, device=CARD)


def _awaited(function, **options):
    def call(X):
        result = function(X, **options)
        _torch().cuda.synchronize()
        return result

    return call


def _their_pdist(X, p):
    return _torch().pdist(X, p)


def _their_cdist(X, p, mode="donot_use_mm_for_euclid_dist"):
    return _torch().cdist(X, X, p, compute_mode=mode)


def _equals_theirs(p, X, ours, _):
    return _torch().allclose(_torch().from_dlpack(ours), _their_pdist(X, p), 1e-9, 0)


def _pdist(d, p, note="", **options):
    return _case(
        f"pdist on the card, p={p:g}, {PAIRED_ROWS:,} x {d}{note}",
        lambda: _on_card(rows("gaussian", PAIRED_ROWS, d)),
        _awaited(gpuclust.pdist, metric=("minkowski", p)),
        options.pop("check", partial(_equals_theirs, p)),
        **options,
    )


def _with_their_error(X, ours, square):
    print(f"torch.cdist by GEMM is off by {(square - _their_cdist(X, 2)).abs().max():.2g} at most")
    return _equals_theirs(2, X, ours, None)


def _distances():
    for d, p in (4, 2), (128, 2), (128, 1), (128, math.inf), (128, 3):
        peers = {"torch.pdist": _their_pdist, "torch.cdist": _their_cdist}
        yield _pdist(d, p, peers={name: _awaited(f, p=p) for name, f in peers.items()}, speedup=2)
    for d in 4, 128:  # a coordinate takes a subtraction and an fma
        limit = math.comb(PAIRED_ROWS, 2) * max(8 / BANDWIDTH, 2 * d / INSTRUCTIONS)
        yield _pdist(d, 2, ", against the H100's limit", seconds=limit / SHARE)
    by_gemm = {"torch.cdist by GEMM": _awaited(_their_cdist, p=2, mode="use_mm_for_euclid_dist")}
    yield _pdist(128, 2, ", beside an inexact peer", peers=by_gemm, check=_with_their_error)


def _their_means(X):
    """Lloyd's iterations from the first rows. Gives the cost."""
    torch, X = _torch(), _on_card(X)
    centres = X[:CLUSTERS]
    for _ in range(ITERATIONS):
        labels = torch.cdist(X, centres).argmin(dim=1)
        sums = torch.zeros_like(centres).index_add_(0, labels, X)
        centres = sums / labels.bincount(minlength=CLUSTERS)[:, None]
    return float(torch.cdist(X, centres).amin(dim=1).square().sum())


def _their_medoids(X):
    """The best of all swaps, from the first rows on, while one lowers the cost. Gives the cost."""
    torch, X = _torch(), _on_card(X)
    distances, medoids = torch.cdist(X, X), list(range(CLUSTERS))
    while True:
        nearest, labels = distances[:, medoids].topk(2, largest=False)
        kept, orphaned = (torch.minimum(distances, nearest[:, [k]]) for k in range(2))
        costs = kept.sum(dim=0).repeat(CLUSTERS, 1).index_add_(0, labels[:, 0], orphaned - kept)
        if costs.min() >= (cost := float(nearest[:, 0].sum())) * (1 - 1e-9):
            return cost / len(X)
        place, medoids[place] = divmod(int(costs.argmin()), len(X))


def _labels(X):
    return np.arange(len(X)) % CLUSTERS


def _their_silhouettes(X):
    torch, labels, X = _torch(), _on_card(_labels(X)), _on_card(X)
    is_member = torch.nn.functional.one_hot(labels).double()
    sums = torch.cat([torch.cdist(band, X) @ is_member for band in X.split(BAND)])
    sizes = is_member.sum(dim=0)
    own = (sums * is_member).sum(dim=1) / (sizes[labels] - 1)
    other = (sums / sizes).masked_fill(is_member > 0, math.inf).amin(dim=1)
    return ((other - own) / torch.maximum(own, other)).cpu().numpy()


CASES = [
    *_distances(),
    _case(
        f"kmeans from one start, gaussian 1,000,003 x 32, k={CLUSTERS}",
        partial(rows, "gaussian", 1_000_003, 32),
        lambda X: gpuclust.kmeans(X, CLUSTERS, start=X[:CLUSTERS], max_iter=ITERATIONS),
        lambda X, ours, theirs: np.isclose(ours.withinss.sum(), theirs, 1e-6),
        {"PyTorch": _their_means},
        speedup=2,
    ),
    _case(
        f"kmedoids, embeddings 20,011 x 32, k={CLUSTERS}",
        partial(rows, "embeddings", 20_011, 32),
        lambda X: gpuclust.kmedoids(X, CLUSTERS),
        lambda X, ours, theirs: ours.cost <= theirs * OTHER_OPTIMUM,
        {"PyTorch": _their_medoids},
        speedup=2,
    ),
    _case(
        "silhouette euclidean, 100,003 x 32",
        partial(rows, "embeddings", 100_003, 32),
        lambda X: gpuclust.silhouette(X, _labels(X), "euclidean"),
        lambda X, ours, theirs: np.allclose(ours, theirs, atol=1e-6),  # theirs is by GEMM
        {"PyTorch": _their_silhouettes},
        speedup=2,
    ),
]
