"""What the drivers ask of a device. A back end holds no clustering logic."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from gpuclust.jit.decorators import Array, Record
from gpuclust.pairs.groups import Groups
from gpuclust.pairs.points import Points
from gpuclust.runtime.progress import Progress


class FilterPrecision(NamedTuple):
    """How a back end multiplies the int16 codes of a quantised copy."""

    largest_code: float  # it holds codes up to this size exactly
    dot_error: float  # a dot product is off by at most this times the two rows' lengths


# For each type of codes that a back end can screen pairs by: a core's products in one cycle.
type Screening = dict[type, int]


class TaskSize(NamedTuple):
    """How a back end's long steps are cut up for ranks and checkpoints."""

    work: int  # coordinates compared
    reuses_pairs: bool  # whether a sweep computes a pair of two queries only once


class Backend(Protocol):
    xp: Any  # NumPy or CuPy
    longest_item: float  # the most coordinates that one item of `each` should compare

    def put(self, data: Any) -> Any:
        """An array or record on this device. What is there already is not copied."""

    def get(self, data: Any) -> Any:
        """An array or record on the host. What is there already is not copied."""

    def available_memory(self) -> float:
        """The bytes that this device can still give."""

    def release(self) -> None:
        """Give back the device memory that is no longer in use."""

    def each(self, body: Callable[..., None], count: int, *arguments: Any) -> None:
        """Run the formula `body(i, *arguments)` for every i in `range(count)`, in any order."""

    def each_pair(self, body: Callable[..., None], outer: int, inner: int, *arguments: Any) -> None:
        """Run `body(i, j, *arguments)` over a grid. Neighbours in j should be near in memory."""

    def band_rows(self, columns: int) -> int:
        """How many rows of `columns` float64 distances to work on at a time."""

    def task_size(self) -> TaskSize:
        """About a second's work."""

    def distances(self, left: Points, right: Points | None, out: Array, progress: Progress) -> None:
        """Fill the flat float64 or float32 `out` with left x right, row by row.

        Without `right`, fill it with left's own pairs in pdist order, for as many whole rows as it
        holds. Each argument may be on the host or on this device. `progress` advances by pairs.
        """

    def group_distances(
        self, left: Groups, right: Groups | None, out: Array, progress: Progress
    ) -> None:
        """As `distances`, between groups of rows, into a float64 `out` on this device.

        Each entry is folded in the order that `groups.py` defines. `progress` advances by pairs
        of rows.
        """

    def coded_group_distances(
        self, left: Groups, right: Groups | None, out: Array, progress: Progress
    ) -> bool:
        """As `group_distances`, for `CodedRows`. False if exact tiles would be quicker.

        Greatest distances are exact. Means, of Euclidean distances, are close lower bounds.
        """

    def kd_order(self, points: Array, depth: int) -> Array:
        """An order of the n rows of `points` that keeps near rows together, as int64.

        At each level l <= depth, node i of a k-d tree holds the places from `i * n >> l` up to
        `(i + 1) * n >> l`. Any order is correct; a good one makes the nodes' boxes small.
        """

    def filter_precision(self, columns: int) -> FilterPrecision:
        """The precision of `sweep` on a quantised copy of this many columns."""

    def screening(self) -> Screening:
        """The kinds of screen that its sweeps take in a `Filtered` source, with their speeds."""

    def sweep(
        self, source: Record, queries: Array, others: Array, lists: Record, progress: Progress
    ) -> None:
        """Refill each query's list with its first targets by `value(source, query, target)`.

        The targets are the queries and the others (disjoint int64 slots), less those of the
        query's own `lists.group`. Ties go to the lower `lists.name`. A list is sorted, and ends
        in slots of -1 with bounds of inf if there are too few targets. A `Keyed` source gives
        the values of its `exact` part.

        A `Filtered` source gives its `keys`, rounded as `filter_precision` says, and ties may go
        either way. Its lists may end early, in slots of -1 with a bound that no other key is under.
        """

    def sweep_across(
        self,
        source: Record,
        queries: Array,
        targets: Array,
        both_ways: bool,
        lists: Record,
        progress: Progress,
    ) -> None:
        """Go on with a `sweep`: offer other targets to the queries' lists as they stand.

        With `both_ways`, offer the queries to the targets' lists too. Slots are disjoint.
        """

    def select(self, values: Array, queries: Array, targets: Array, lists: Record) -> None:
        """As `sweep`, from `values` that are already there: queries x targets, float64."""
