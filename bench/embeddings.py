"""`linkage` on embeddings and on noise of their shape, beside release 0.1.0, and on a million.

GPUCLUST_BENCH_EMBEDDINGS may name a .npy file of real ones. Otherwise made rows stand in.
The release is read from this repository's history.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gpuclust
from bench.case import Case
from bench.data import rows, sentence_like
from bench.timing import Timed
from bench.verify import cosine_means_hold, sampled_merges_hold
from gpuclust.jit.products import HAS_BYTE_PRODUCTS

RELEASE, ROWS, COLUMNS, HEIGHT = "eaa2237", 60_000, 384, 0.05
_REAL = os.environ.get("GPUCLUST_BENCH_EMBEDDINGS")
_ROOT = Path(__file__).parents[1]

_IN_THE_RELEASE = """
import pickle, sys, warnings
import gpuclust
from bench.timing import median_seconds
warnings.simplefilter("ignore")
name, X, options = pickle.load(sys.stdin.buffer)
call = lambda X: getattr(gpuclust, name)(X, **options)
call(X[:17_000])  # which takes the same route, and so compiles it
pickle.dump(median_seconds(call, X, warm_up=False), sys.stdout.buffer)
"""


def _release(name, options, X):
    """Its folder is kept, and its compiled kernels with it."""
    folder = Path(tempfile.gettempdir(), f"gpuclust-{RELEASE}")
    if not (folder / "gpuclust").exists():
        folder.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "gpuclust"], cwd=_ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    command = sys.executable, "-c", _IN_THE_RELEASE
    request, paths = pickle.dumps((name, X, options)), {**os.environ, "PYTHONPATH": str(_ROOT)}
    return Timed(
        *pickle.loads(subprocess.check_output(command, input=request, cwd=folder, env=paths))
    )


def _same(X, ours, release):
    return np.allclose(ours, release, rtol=1e-9, atol=1e-14)


def _case(kind, make, method, metric, height=None, **targets):
    name, options = "linkage", {"method": method, "metric": metric}
    if height is not None:
        name, options["height"] = "clusterdata", height
    job = f"{method}{' cosine' * (metric == 'cosine')}{f' to height {height}' * bool(height)}"
    return Case(
        f"{job}, {kind} {ROWS:,} x {COLUMNS}",
        make,
        partial(getattr(gpuclust, name), **options),
        _same,
        {"release 0.1.0": partial(_release, name, options)},
        **targets,
    )


def _embeddings():
    return np.load(_REAL)[:ROWS] if _REAL else sentence_like(ROWS)


def _noise():
    return rows("gaussian", ROWS, COLUMNS).astype(np.float32)


# The method, metric and height, and the targets with and without 8-bit products.
_JOBS = [
    ("single", "euclidean", None, 4, 2),
    ("average", "cosine", None, 4, 2),
    ("ward", "euclidean", None, 4, 2),
    ("complete", "cosine", None, 8, 5),
    ("average", "euclidean", None, 3, 2.5),
    ("centroid", "euclidean", None, 5, 3),
    ("single", "cosine", HEIGHT, 10, 6),
    ("average", "cosine", HEIGHT, 10, 6),
    ("complete", "cosine", HEIGHT, 100, 60),
]
_CHAINING = "average", "euclidean"  # on noise, the release takes too long to wait for
_KIND = "real embeddings" if _REAL else "made embeddings"

CASES = [
    *(_case(_KIND, _embeddings, *job[:3], speedup=job[4 - HAS_BYTE_PRODUCTS]) for job in _JOBS),
    *(_case("noise", _noise, *job[:2], speedup=1) for job in _JOBS[:6] if job[:2] != _CHAINING),
    Case(
        f"average, noise {ROWS:,} x {COLUMNS}",
        _noise,
        partial(gpuclust.linkage, method="average"),
        lambda X, Z, _: sampled_merges_hold(X.astype(np.float64), Z, *_CHAINING),
    ),
    Case(
        f"average cosine, made embeddings 1,000,000 x {COLUMNS}",
        partial(sentence_like, 1_000_000),
        partial(gpuclust.linkage, method="average", metric="cosine"),
        lambda X, Z, _: cosine_means_hold(X, Z),
        gigabytes=5,
        modes=("full", "gpu"),
    ),
]
