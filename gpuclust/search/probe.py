"""Probes of a sample of the rows, which tell the route whether a k-d tree or the filter will work.

The route changes roundings, so these are counts on a fixed sample, and not timings.
"""

from typing import Any

from gpuclust.backend.protocol import Backend
from gpuclust.jit.arithmetic import fma, larger
from gpuclust.jit.decorators import Array, Record, formula
from gpuclust.tiles.row_sets import widened

_LEVELS, _LEAF, _QUERIES, _MOST_COLUMNS = 7, 16, 16, 64
_SAMPLE = _LEAF << _LEVELS
# With fewer rows, a sweep is quick whatever the data.
FEWEST_ROWS = 4 * _SAMPLE
# A curve needs about 1.5 of the 128 leaves for a query, and a sheet about 3. Even if more rows
# bring no better share than this, the tree costs only a small multiple of the sweep.
_MOST_LEAVES = 4
# The filter cannot order squared distances under this share of a row's from the table's median.
_BLURRED = 2.0**-12


def _sample(backend: Backend, points: Record) -> Array:
    chosen = backend.xp.arange(_SAMPLE) * points.shape[0] // _SAMPLE
    return widened(backend, points.take(chosen)).rows


@formula
def _square_to_box(i: int, j: int, queries: Array, low: Array, high: Array, out: Array) -> None:
    square = 0.0
    for k in range(queries.shape[1]):
        separation = larger(larger(low[j, k] - queries[i, k], queries[i, k] - high[j, k]), 0.0)
        square = fma(separation, separation, square)
    out[i, j] = square


def _squares(backend: Backend, sample: Array, low: Array, high: Array) -> Array:
    """The squared distance from each query to each box, with the same bits on every device."""
    queries = sample[_SAMPLE // _QUERIES // 2 :: _SAMPLE // _QUERIES].copy()
    out = backend.xp.empty((_QUERIES, len(low)))
    backend.each_pair(_square_to_box, *out.shape, queries, low, high, out)
    return out


def _to_nearest(backend: Backend, sample: Array) -> Array:
    """Each query's squared distance to the nearest other row of the sample, as a column."""
    return backend.xp.sort(_squares(backend, sample, sample, sample), axis=1)[:, 1:2]


def _leaves(xp: Any, sample: Array) -> Array:
    """The leaves of a k-d tree of the sample: leaves x rows x columns."""
    nodes = sample[None]
    for _ in range(_LEVELS):
        index = xp.arange(len(nodes))
        along = nodes[index, :, xp.ptp(nodes, axis=1).argmax(axis=1)] + 0.0  # -0.0 ties with 0.0
        nodes = nodes[index[:, None], xp.argsort(along, axis=1, kind="stable")]
        nodes = nodes.reshape(2 * len(nodes), -1, sample.shape[1])
    return nodes


def has_tight_groups(backend: Backend, points: Record) -> bool:
    """Whether most rows lie in large groups, within which the filter tells no distances apart."""
    if points.shape[0] < FEWEST_ROWS:
        return False
    sample = _sample(backend, points)[:, :_MOST_COLUMNS].copy()
    middle = backend.xp.sort(sample, axis=0)[_SAMPLE // 2][None].copy()
    from_middle = _squares(backend, sample, middle, middle)
    return 2 * int((_to_nearest(backend, sample) < _BLURRED * from_middle).sum()) > _QUERIES


def lies_flat(backend: Backend, points: Record) -> bool:
    """Whether the rows lie so near a curve or a sheet that a k-d tree prunes well."""
    if points.shape[0] < FEWEST_ROWS:
        return False
    xp, sample = backend.xp, _sample(backend, points)
    widest = xp.argsort(0.0 - xp.ptp(sample, axis=0), kind="stable")[:_MOST_COLUMNS]
    sample = sample.take(xp.sort(widest), axis=1)
    leaves = _leaves(xp, sample)
    to_leaves = _squares(backend, sample, leaves.min(axis=1), leaves.max(axis=1))
    return int((to_leaves <= _to_nearest(backend, sample)).sum()) <= _MOST_LEAVES * _QUERIES
