"""The sizes at which a `linkage` call changes its way of working. A `Route` carries them.

They change roundings, so none may depend on the machine. Tests and benchmarks lower them, to send
small inputs down the routes that large ones take.
"""

from typing import NamedTuple


class Thresholds(NamedTuple):
    # Up to this many rows, a matrix and one compiled loop beat any search.
    few_rows: int = 1024
    # In d columns, a k-d tree beats a sweep over all pairs from this many times 2.2^d rows on. The
    # first is for a sweep of exact distances, and the second for one through the filter.
    tree_rows: tuple[float, float] = (24, 110)
    # Whether to search a k-d tree wherever the metric allows one. None decides by the rows.
    in_tree: bool | None = None
    # Clusters that are lists of rows end in a matrix of at most this many, which takes 1 GiB.
    most_matrix_clusters: int = 16384
    # Up to this many rows, complete linkage is quicker on a matrix than through the filter.
    few_for_farthest_pairs: int = 8192
    # A matrix of this many clusters is finished sooner by one compiled loop than by rounds.
    sequential_clusters: int = 2048
    # While a scan of all centres reads at most this many codes, merging one by one beats rounds.
    quick_scan: int = 200_000
    # The most rows of the matrix that a window holds.
    window_rows: int = 1024
    # Rounds are thin when a merge costs this many searches...
    thin_searches: int = 24
    # ...or when fewer than one cluster in this many merges.
    thin_clusters: int = 512
    # With candidate lists, thin rounds go on until they have wasted this many searches for each
    # cluster, since a stretch of merges one by one would cost more.
    patience: int = 4
    # Larger clusters of members stop waiting when fewer than one cluster in this many merges.
    waiting_clusters: int = 64
    # Fewer clusters than this finish in rounds however thin, which spares compiling another driver.
    few_clusters: int = 256
    # The sequential driver gives Ctrl-C and a save their chance this often. It changes no rounding.
    seconds_a_call: float = 0.05
