"""The command, from its start to a .npy file, beside a script that does the same with a peer."""

import os
import subprocess
import sys
import tempfile
from functools import cache, partial

import numpy as np

import gpuclust
from bench.sweep.cell import Cell, Function, K, ward_labels
from bench.sweep.checks import has_distances, same_clusters
from gpuclust.cli import main

_SCRIPT = "import sys, numpy as np; X = np.load(sys.argv[1]); {}; np.save(sys.argv[2], result)"
_PATIENCE_SECONDS = 30  # a script that was stopped would run on, and slow the next cell


def _python(*words):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, *words], env=environment, check=True)


@cache
def _write_bytecode(script):
    """Without it, importing scikit-learn takes several times as long."""
    _python("-c", f"import numpy as np; X = np.tri({2 * K}, 9); {script}")


def _cell(options, peer, script, is_right, X):
    folder = tempfile.TemporaryDirectory()
    data, theirs = f"{folder.name}/x.npy", f"{folder.name}/theirs.npy"
    np.save(data, X)
    words = [*options.split(), data, "--quiet", "--output"]
    main([*words, theirs])  # the sweep cannot see another process compile
    _write_bytecode(script)
    return Cell(
        partial(_python, "-m", "gpuclust", *words, f"{folder.name}/ours.npy"),
        {f"a script with {peer}": partial(_python, "-c", _SCRIPT.format(script), data, theirs)},
        lambda _: is_right(np.load(f"{folder.name}/ours.npy"), X),
        _PATIENCE_SECONDS,
    )


_COMMANDS = {
    "linkage --method ward": (
        "fastcluster",
        "import fastcluster; result = fastcluster.ward(X)",
        lambda Z, X: np.array_equal(Z, gpuclust.linkage(X, "ward")),
    ),
    f"cluster --method ward -k {K}": (
        "SciPy",
        f"from scipy.cluster.hierarchy import *; result = fcluster(ward(X), {K}, 'maxclust')",
        lambda labels, X: same_clusters(labels, ward_labels(X)),
    ),
    "pdist": (
        "SciPy",
        "from scipy.spatial.distance import pdist; result = pdist(X)",
        lambda y, X: has_distances(X, y, "euclidean"),
    ),
    f"kmeans -k {K}": (
        "scikit-learn",
        f"from sklearn.cluster import KMeans; result = KMeans({K}).fit_predict(X)",
        lambda labels, X: np.array_equal(labels, gpuclust.kmeans(X, K).labels),
    ),
    f"kmedoids -k {K}": (
        "FasterPAM",
        "import kmedoids; from sklearn.metrics import pairwise_distances; "
        f"result = kmedoids.fasterpam(pairwise_distances(X), {K}).labels",
        lambda labels, X: np.array_equal(labels, gpuclust.kmedoids(X, K).labels),
    ),
}
FUNCTIONS = [
    Function(f"command {options.split()[0]}", partial(_cell, options, *rest), "ends")
    for options, rest in _COMMANDS.items()
]
