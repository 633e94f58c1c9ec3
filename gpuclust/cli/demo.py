"""`gpuclust demo`: Ward linkage of seeded points, cut into the groups that were planted."""

import argparse
from time import perf_counter
from typing import Any

import numpy as np

import gpuclust
from gpuclust.cli.arguments import add_device

_GROUPS, _COLUMNS = 8, 3
_SIDE = 7.0  # of the cube whose corners are the groups' centres, in standard deviations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rows", type=int, default=300_000, help="how many points (default: %(default)s)"
    )
    add_device(parser)


def _planted_points(rows: int) -> tuple[Any, Any]:
    """The points, and the group of each."""
    group = np.arange(rows) % _GROUPS
    corners = (np.arange(_GROUPS)[:, None] >> np.arange(_COLUMNS) & 1) * _SIDE
    return np.random.default_rng(0).normal(corners[group]), group


def _timed_job(X: Any, device: str | None) -> tuple[Any, Any, float]:
    started = perf_counter()
    Z = gpuclust.linkage(X, "ward", device=device)
    labels = gpuclust.cluster(Z, maxclust=_GROUPS)
    return Z, labels, perf_counter() - started


def run(arguments: argparse.Namespace) -> int:
    rows = arguments.rows
    if rows < _GROUPS:
        raise ValueError(f"--rows must be at least {_GROUPS}, one for each group, not {rows}")
    X, group = _planted_points(rows)
    print(
        f"X is {rows:,} x {_COLUMNS}, seeded, in {_GROUPS} groups. Its pairwise distances would "
        f"take {4e-9 * rows * (rows - 1):,.2f} GB.\n\n"
        '    Z = gpuclust.linkage(X, "ward")\n'
        f"    T = gpuclust.cluster(Z, maxclust={_GROUPS})\n",
        flush=True,
    )
    first = _timed_job(X, arguments.device)[2]
    print(f"First run:  {first:6.2f} s, with compiling, or loading what was compiled before")
    Z, labels, second = _timed_job(X, arguments.device)
    print(f"Second run: {second:6.2f} s, the work alone\n\nThe last merges of Z:")
    for left, right, height in Z[-3:]:
        print(f"{left:11.0f}{right:11.0f}{height:11.3f}")
    counts = np.bincount((labels - 1) * _GROUPS + group, minlength=_GROUPS**2).reshape(_GROUPS, -1)
    print("\nCluster sizes:", *counts.sum(axis=1))
    print(f"Rows from their cluster's main group: {counts.max(axis=1).sum() / rows:.2%}")
    return 0
