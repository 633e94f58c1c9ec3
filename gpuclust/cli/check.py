"""gpuclust check

It runs jobs that reach every route and kernel, and exits with 1 if any bit differs.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

import gpuclust
from gpuclust import distance
from gpuclust.device.choice import choose_backend, describe_gpu
from gpuclust.jit.decorators import Array


class Sizes(NamedTuple):
    rows: int  # too many for the host's small routes
    many_rows: int  # too many for a matrix of members


SIZES = Sizes(4201, 42011)  # neither is a multiple of any tile


def _rows(kind: str, n: int, d: int) -> Array:
    noise, row = np.random.default_rng(0).standard_normal((n, d)), np.arange(n)
    match kind:
        case "small integers":  # ties everywhere, and in few columns equal rows too
            levels = 3 if d > 4 else 2 * round(n ** (1 / d))
            return np.random.default_rng(1).integers(0, levels, (n, d))
        case "bits":
            return noise > 0.5
        case "line":  # ever wider gaps, so that a round merges one pair
            return np.outer(row**2, np.linspace(1, 2, d))
        case "far groups":  # so tight that the quantised copy separates nothing inside them
            return noise + 1e7 * (row % 3)[:, None]
        case "loose groups":  # too tight for an 8-bit screen, but not for the 16-bit copy
            return noise + 30.0 * (row % 3)[:, None]
        case "unequal":  # rows of ever greater length, which one cluster swallows in turn
            return noise * np.geomspace(1, 1e6, n)[:, None]
        case "fading":  # ever smaller columns, so that a screen keeps only the leading components
            return noise * np.geomspace(1, 1e-3, d)
        case "triplets":  # nearly equal in threes; under a low cut, a screen passes only those
            return noise[row // 3] + noise[::-1] / 16
        case "tiny":  # distances that are subnormal in float32
            return noise * 1e-41
        case "NaN and inf":
            noise[1, 0], noise[[3, n - 1], 1] = np.nan, np.inf
            return noise
        case "missing values":  # in rows that can all be compared
            return np.where((noise > 1) & (np.arange(d) > 1), np.nan, noise)
        case "mixed":
            classes = _rows("small integers", n, 1) % 3
            return np.column_stack(
                [classes, _rows("bits", n, 1), _rows("missing values", n, d - 2)]
            )
        case "sparse":
            return csr_array(np.where(noise > 1, noise, 0) + np.eye(d)[row % d])
        case "float32" | "float16":
            return noise.astype(kind)
    assert kind == "noise"
    return noise


def _pdist_from_the_device(X: Array, device: str, **options: Any) -> Array:
    backend = choose_backend(device, 0)
    return backend.get(gpuclust.pdist(backend.put(X), device=device, **options))


def _linkage_of_y(X: Array, method: str, dtype: type = np.float64, **options: Any) -> Array:
    return gpuclust.linkage(gpuclust.pdist(X, dtype=dtype, device="cpu"), method, **options)


def _linkage_of_y_with_weights(X: Array, method: str, **options: Any) -> Array:
    return _linkage_of_y(X, method, weights=1 + np.arange(len(X)) % 3, **options)


def _pdist2(X: Array, **options: Any) -> Array:
    return gpuclust.pdist2(X, X[: len(X) // 3], **options)


def _nearest(X: Array, **options: Any) -> Array:
    return gpuclust.pdist2(X, X[::-1][:999] + 0.25, smallest=2, **options)


def _silhouette_of_matrix_on_the_device(X: Array, device: str, **options: Any) -> Array:
    D = choose_backend(device, 0).put(gpuclust.pdist2(X, X, device="cpu"))
    return _silhouette(D, metric="precomputed", device=device, **options)


def _pdist_with_weights(X: Array, **options: Any) -> Array:
    return distance.pdist(X, w=np.linspace(0.1, 2, X.shape[1]), **options)


def _gower_linkage(X: Array, **options: Any) -> Array:
    metric = "gower", {"types": {0: "nominal", 1: "asymmetric"}, "weights": {2: 0.3}}
    return gpuclust.linkage(X, metric=metric, **options)


def _cophenet(X: Array, **options: Any) -> Array:
    return gpuclust.cophenet(gpuclust.linkage(X, device="cpu"), X, **options)


def _silhouette(X: Array, **options: Any) -> Array:
    return gpuclust.silhouette(X, 1 + np.arange(X.shape[0]) % 7, **options)


def _kmeans(X: Array, **options: Any) -> Array:
    found = gpuclust.kmeans(X, 11, replicates=1, **options)
    return np.concatenate([found.labels, found.centers.ravel(), found.withinss])


def _kmedoids(X: Array, **options: Any) -> Array:
    found = gpuclust.kmedoids(X, 3, **options)
    return np.concatenate([found.labels, found.av_diss, found.diameter, found.separation])


def _representatives(X: Array, **options: Any) -> Array:
    return gpuclust.representatives(X, np.arange(len(X)) % 7, **options)


def _predict(X: Array, method: str, **options: Any) -> Array:
    summary = gpuclust.summarize(X, np.arange(len(X)) % 7, method, noise=0, device="cpu")
    return summary.predict(X[:99] + 0.25, **options)


class Case(NamedTuple):
    name: str
    job: Callable[..., Array]  # of X, `device` and `progress`
    kind: str  # of rows
    columns: int
    is_large: bool

    def run(self, device: str) -> Array:
        X = _rows(self.kind, SIZES.many_rows if self.is_large else SIZES.rows, self.columns)
        with warnings.catch_warnings(action="ignore", category=gpuclust.NonMonotonicWarning):
            return np.atleast_1d(self.job(X, device=device, progress=False))


def _case(job: Any, kind: str, columns: int, is_large: bool = False, **options: Any) -> Case:
    values = [getattr(value, "__name__", str(value)) for value in options.values()]
    name = " ".join([job.__name__.strip("_").replace("_", " "), *values, f"on {kind} x {columns}"])
    return Case(name, partial(job, **options), kind, columns, is_large)


def cases() -> list[Case]:
    pdist, tree = gpuclust.pdist, gpuclust.linkage
    few, many = 3, 37  # columns for a k-d tree, and for sweeps
    metrics = "euclidean", "cosine", "cityblock", "chebychev", ("minkowski", 3), ("minkowski", 1.5)
    on_counts = "hamming", "jaccard", "tanimoto", "braycurtis", "jensenshannon"
    on_bits = "hamming", "jaccard", "russellrao", "yule"
    return [
        *(_case(pdist, "noise", many, metric=metric) for metric in metrics),
        *(_case(pdist, "small integers", many, metric=name) for name in on_counts),
        *(_case(pdist, "bits", 1100, metric=name) for name in on_bits),
        _case(_pdist_with_weights, "noise", many, metric="canberra"),
        *(_case(pdist, "tiny", few, metric=name, dtype=np.float32) for name in ("l2", "l1")),
        _case(pdist, "NaN and inf", few),
        _case(pdist, "sparse", many),
        _case(pdist, "sparse", many, metric="tanimoto"),
        _case(_pdist_from_the_device, "float16", many, metric="correlation"),
        _case(_pdist2, "NaN and inf", many),
        _case(_pdist2, "small integers", few, metric="cityblock", smallest=5),
        *(_case(_nearest, "noise", columns, is_large=True) for columns in (2, many)),
        *(
            _case(tree, rows, columns, method=method)
            for method in ("single", "complete", "average", "weighted", "ward", "centroid")
            for rows, columns in (("noise", few), ("small integers", few), ("small integers", many))
        ),
        _case(tree, "noise", many, method="median"),
        _case(tree, "noise", many, method="average", metric="cosine"),
        _case(tree, "noise", few + 1, method="single", metric="cityblock"),
        _case(tree, "bits", 200, method="single", metric="jaccard"),
        _case(tree, "far groups", many, method="single"),
        _case(tree, "far groups", many, method="ward"),
        _case(tree, "fading", 3 * many, method="ward", is_large=True),
        _case(gpuclust.clusterdata, "triplets", many, method="complete", height=0.8, is_large=True),
        _case(tree, "loose groups", many, method="single", is_large=True),
        _case(tree, "noise", many, method="complete", is_large=True),
        _case(tree, "noise", many, method="average", is_large=True),
        _case(gpuclust.clusterdata, "noise", many, method="complete", height=6.5, is_large=True),
        _case(gpuclust.clusterdata, "noise", many, method="single", height=5.5),
        _case(tree, "unequal", many, method="complete", is_large=True),
        _case(tree, "far groups", many, method="average", is_large=True),
        _case(tree, "sparse", many, method="single", metric="cosine"),
        _case(tree, "sparse", many, method="ward", is_large=True),
        _case(tree, "float32", many, method="ward"),
        _case(tree, "float32", many, method="ward", metric="chord"),
        _case(tree, "line", few, method="ward"),
        _case(tree, "line", many, method="ward"),
        _case(tree, "line", many, method="weighted", is_large=True),
        _case(_linkage_of_y, "line", few, method="average"),
        _case(_linkage_of_y, "small integers", many, method="single", dtype=np.float32),
        _case(_linkage_of_y_with_weights, "noise", few, method="ward"),
        _case(gpuclust.clusterdata, "noise", few, method="ward", height=1.0),
        _case(_kmeans, "noise", few, metric="cosine"),
        _case(_kmeans, "small integers", many, metric="cityblock"),
        _case(_kmeans, "noise", many, metric="cosine"),
        _case(_kmedoids, "noise", few),
        _case(_kmedoids, "noise", few, algorithm="pam"),
        _case(_representatives, "bits", 200, metric="russellrao"),
        *(
            _case(pdist, "missing values", many, metric=name, missing="pairwise")
            for name in ("l2", "pearson", "chord", "canberra", "jaccard")
        ),
        _case(pdist, "NaN and inf", 2, metric="l2", missing="pairwise"),
        _case(_gower_linkage, "mixed", 7, method="single"),
        _case(gpuclust.diana, "noise", few),
        _case(gpuclust.mode_analysis, "noise", many),
        _case(gpuclust.mode_analysis, "small integers", 2, is_large=True),
        _case(gpuclust.mode_analysis, "bits", 200, metric="jaccard"),
        _case(_predict, "noise", few, method="average"),
        _case(_cophenet, "noise", few),
        _case(_silhouette, "sparse", many, metric="euclidean"),
        _case(_silhouette_of_matrix_on_the_device, "noise", few),
        _case(_silhouette, "noise", few, metric="euclidean"),
        *(_case(_silhouette, "noise", many, metric=name) for name in ("euclidean", "cosine")),
    ]


def compare(case: Case) -> str | None:
    """How the GPU's result differs from the CPU's, if any bit does."""
    cpu, gpu = case.run("cpu"), case.run("gpu")
    if (cpu.shape, cpu.dtype) != (gpu.shape, gpu.dtype):
        return f"the GPU gave {gpu.shape} {gpu.dtype} and the CPU {cpu.shape} {cpu.dtype}"
    bits = f"u{cpu.itemsize}"
    wrong = np.flatnonzero(cpu.view(bits) != gpu.view(bits))
    if not len(wrong):
        return None
    return (
        f"{len(wrong):,} of {cpu.size:,} values differ; entry {wrong[0]:,} is "
        f"{float(gpu.flat[wrong[0]])!r} on the GPU and {float(cpu.flat[wrong[0]])!r} on the CPU"
    )


def run(arguments: argparse.Namespace) -> int:
    choose_backend("gpu", 0)  # without one, its error says what is missing
    print(describe_gpu())
    print("The first run compiles every kernel for both devices.", file=sys.stderr)
    jobs, same = cases(), 0
    for case in jobs:
        try:
            fault = compare(case)
        except Exception as error:  # CUDA's packages share no base class for their errors
            fault = f"{type(error).__name__}: {error}"
        same += fault is None
        print(f"FAILED {case.name}: {fault}" if fault else f"same   {case.name}", flush=True)
    print(f"{same} of {len(jobs)} jobs gave the same bits on the GPU and the CPU.")
    return 0 if same == len(jobs) else 1
