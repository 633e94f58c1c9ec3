"""The command, from its start to a .npy file, beside a script that does the same with a peer."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import gpuclust
from bench.sweep.cell import Cell, Function, K, ward_labels
from bench.sweep.checks import has_distances, same_clusters

_SCRIPT = "import numpy as np; X = np.load('x.npy'); {}; np.save('theirs.npy', result)"


def _cell(options, peer, script, is_right, X):
    np.save(f"{(folder := tempfile.TemporaryDirectory()).name}/x.npy", X)
    # From the temporary folder, a checkout that is not installed would not be found.
    environment = {**os.environ, "PYTHONPATH": str(Path(gpuclust.__file__).parents[1])}

    def run(*words):
        subprocess.run([sys.executable, *words], cwd=folder.name, env=environment, check=True)

    ours = partial(run, "-m", "gpuclust", *options.split(), "x.npy", "-q", "-o", "ours.npy")
    ours()  # the sweep cannot see another process compile
    return Cell(
        ours,
        {f"a script with {peer}": partial(run, "-c", _SCRIPT.format(script))},
        lambda _: is_right(np.load(f"{folder.name}/ours.npy"), X),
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
