"""What the sequential driver asks of a finder, a search for one cluster at a time."""

from gpuclust.formulas.jit import Array, Record, generic


@generic
def nearest(finder: Record, clusters: Record, query: int) -> tuple[int, float]:
    """The first neighbour and its value, or NOBODY and LARGEST.

    Every pair must be seen from at least one side: the side that merged last, if either has.
    """
    raise NotImplementedError


@generic
def merge(finder: Record, clusters: Record, neighbours: Record, kept: int, gone: int) -> None:
    """Join two clusters, and keep the finder up to date. `neighbours` holds the merge already."""
    raise NotImplementedError


@generic
def update_values(clusters: Record, kept: int, gone: int, live: Array, fresh: Array) -> None:
    """Before a join, bring stored values up to date, and copy those to `live` into `fresh`.

    `live` is some of the live slots but `gone`, and may hold NOBODY. Parts run at the same time.
    """
    raise NotImplementedError


@generic
def expect(clusters: Record, query: int, other: int) -> None:
    """Start fetching a stored value that will soon be read. `other` may be NOBODY."""


@generic
def is_ready(clusters: Record, slot: int) -> bool:
    """Whether the cluster can be searched from and merged without the host's help."""
    return True


@generic
def member_count(clusters: Record, slot: int) -> int:
    """How many rows each of the cluster's values has to go through."""
    return 1
