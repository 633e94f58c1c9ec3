"""gpuclust demo [--rows ROWS] [--device DEVICE]

It runs Ward linkage on seeded points, and cuts the tree into the groups that were planted.
"""

import argparse
from time import perf_counter

import numpy as np

import gpuclust
from gpuclust.cli.arguments import add_device

_GROUPS, _COLUMNS = 8, 3
_SIDE = 7.0  # of the cube whose corners are the groups' centres, in standard deviations
_RUNS = {
    "First run:": "with compiling, or loading what was compiled before",
    "Second run:": "the work alone",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=300_000, help="how many (default: %(default)s)")
    add_device(parser)


def run(arguments: argparse.Namespace) -> int:
    rows = arguments.rows
    if rows < _GROUPS:
        raise ValueError(f"--rows must be at least {_GROUPS}, one for each group, not {rows}")
    group = np.arange(rows) % _GROUPS
    corners = (np.arange(_GROUPS)[:, None] >> np.arange(_COLUMNS) & 1) * _SIDE
    X = np.random.default_rng(0).normal(corners[group])
    print(
        f"X is {rows:,} x {_COLUMNS}, seeded, in {_GROUPS} groups. Its pairwise distances would "
        f"take {4e-9 * rows * (rows - 1):,.2f} GB.\n\n"
        '    Z = gpuclust.linkage(X, "ward")\n'
        f"    T = gpuclust.cluster(Z, maxclust={_GROUPS})\n",
        flush=True,
    )
    for title, remark in _RUNS.items():
        started = perf_counter()
        Z = gpuclust.linkage(X, "ward", device=arguments.device)
        labels = gpuclust.cluster(Z, maxclust=_GROUPS)
        print(f"{title:11} {perf_counter() - started:6.2f} s, {remark}")
    print("\nThe last merges of Z:")
    for left, right, height in Z[-3:]:
        print(f"{left:11.0f}{right:11.0f}{height:11.3f}")
    counts = np.bincount((labels - 1) * _GROUPS + group, minlength=_GROUPS**2).reshape(_GROUPS, -1)
    print("\nCluster sizes:", *counts.sum(axis=1))
    print(f"Rows from their cluster's main group: {counts.max(axis=1).sum() / rows:.2%}")
    return 0
