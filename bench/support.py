"""The bootstrap, beside R's pvclust. Without R and that package, the case is skipped."""

import io
import shutil
import subprocess
from functools import partial

import numpy as np

import gpuclust
from bench.case import Case
from bench.timing import Timed
from gpuclust.runtime.limits import thread_count

REPLICATES = 1000
# pvclust's time is proportional to its replicates, and would be minutes for all of them.
THEIR_REPLICATES = 100
# "all.obs" is its quickest correlation. The first row printed holds its processor time.
_SCRIPT = f"""
X <- as.matrix(read.table(file("stdin")))
time <- system.time(
  fit <- pvclust::pvclust(X, use.cor="all.obs", nboot={THEIR_REPLICATES}, iseed=1, quiet=TRUE)
)
write.table(rbind(sum(time[1:2]), cbind(fit$hclust$height, fit$edges$bp)), "", row.names=FALSE)
"""


def _samples(n, d):
    random = np.random.default_rng(0)
    return random.normal(size=(n, d)) + 0.2 * random.normal(size=(6, d))[np.arange(n) % 6]


def _pvclust(X):
    found = ["Rscript", "-e", "library(pvclust)"]
    if not shutil.which("Rscript") or subprocess.run(found, capture_output=True).returncode:
        raise ModuleNotFoundError("R's pvclust is not installed")
    np.savetxt(table := io.StringIO(), X.T)
    command = ["Rscript", "-e", _SCRIPT]
    printed = subprocess.check_output(command, input=table.getvalue(), text=True)
    rows = np.loadtxt(io.StringIO(printed), skiprows=1)
    # It is credited with a perfect division of its work among the cores.
    return Timed(rows[0, 0] * REPLICATES / THEIR_REPLICATES / thread_count(), rows[1:].T)


def _agrees(X, ours, theirs):
    """The same tree, and BP within four standard errors. pvclust fits its BP to all ten scales."""
    heights, bp = theirs
    error = 0.5 * np.sqrt(1 / REPLICATES + 1 / (10 * THEIR_REPLICATES))
    return np.allclose(ours.Z[:, 2], heights) and np.abs(ours.bp - bp).max() < 4 * error


CASES = [
    Case(
        "bootstrap, correlation, 60 x 5,000",
        partial(_samples, 60, 5000),
        partial(gpuclust.bootstrap, metric="correlation", replicates=REPLICATES),
        _agrees,
        {"pvclust": _pvclust},
        speedup=20,
    )
]
