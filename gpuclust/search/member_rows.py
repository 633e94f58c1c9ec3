"""Exact values between clusters of members, from tiles of their rows."""

from collections.abc import Iterator

import numpy as np

from gpuclust.distances.between_groups import group_distances
from gpuclust.formulas.bounds import CodedRows
from gpuclust.formulas.coarse import Coarse
from gpuclust.formulas.groups import Groups
from gpuclust.formulas.jit import Array
from gpuclust.formulas.members import Members, centre_band, lay_out
from gpuclust.formulas.methods import COMPLETE, WARD
from gpuclust.runtime.backend import Backend
from gpuclust.runtime.progress import Progress


def groups_of(
    backend: Backend, members: Members, slots: Array, coarse: Coarse | None = None
) -> Groups:
    """`coarse` is a copy of all the rows, for distances that go through it."""
    xp = backend.xp
    start = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(members.count[slots])])
    rows, mass = xp.empty(int(start[-1]), np.int64), xp.empty(len(slots))
    backend.each(lay_out, len(slots), members, slots, start, rows, mass)
    points = (
        members.points.take(rows) if coarse is None else CodedRows(members.points, coarse, rows)
    )
    return Groups(points, members.weight[rows], start, mass, members.method == COMPLETE)


def member_rows(
    backend: Backend,
    members: Members,
    queries: Array,
    targets: Array,
    progress: Progress,
    coarse: Coarse | None = None,
) -> Iterator[tuple[Array, Array]]:
    """Bands of queries, each with its values to all the targets. A band's memory is reused.

    With `coarse`, means are lower bounds.
    """
    right = groups_of(backend, members, targets, coarse)
    band = backend.xp.empty((min(len(queries), backend.band_rows(len(targets))), len(targets)))
    for first in range(0, len(queries), len(band)):
        slots = queries[first : first + len(band)]
        values = band[: len(slots)]
        left = groups_of(backend, members, slots, coarse)
        group_distances(backend, left, right, values.reshape(-1), progress)
        if members.method >= WARD:
            backend.each_pair(centre_band, *values.shape, members, slots, targets, values)
        yield slots, values
