"""What a call has achieved so far: its merges, and the results of its costly steps in order.

Which steps a driver takes, its schedule, depends on exact values alone. So under the same schedule
a resumed call starts again, takes each step's result from the journal while there is one, and comes
to the same bits on any device. Under another schedule it starts from the saved merges instead.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gpuclust.batch.checkpoint_files import FORMAT_1_TAG, Arrays, Entry, Work
from gpuclust.batch.ranks import ALONE, Ranks
from gpuclust.batch.saver import Saver
from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array
from gpuclust.runtime.slices import row_slices


def _on_host(arrays: Arrays) -> Arrays:
    return tuple(home_of(array).get(array) for array in arrays)


class Journal:
    """Every rank replays it, and rank 0 adds to it and saves it. Without a saver it is empty."""

    def __init__(
        self, ranks: Ranks = ALONE, saver: Saver | None = None, schedule: str = ""
    ) -> None:
        self._ranks, self._saver = ranks, saver
        saved = saver.read() if saver else Work()
        work, schedule, self.is_saved = ranks.of_first((saved, schedule, saver is not None))
        self._format_1 = work.entries if work.schedule == FORMAT_1_TAG else None
        if work.schedule != schedule:
            work = Work(work.merges, work.tree, schedule, start=work.merges)
            if saver:
                saver.distances.inherit(saver.distances.between)
        self._work, self._steps, self._taken = work, list(work.steps), 0
        self._merges: list[Arrays] = []  # in the route's own terms
        self._as_saved: Callable[..., Arrays]  # converts those, once `begin_merging` has set it

    def begin_merging(
        self,
        as_saved: Callable[..., Arrays],
        decode_format_1: Callable[[list[Entry]], tuple[Arrays, str]],
    ) -> Arrays:
        """The merges that the route must make before its first step, as (row, row, height).

        `as_saved` puts the route's own merges in those terms. `decode_format_1` finds such merges
        in that format's entries, and tells what its distances are between.
        """
        self._as_saved = as_saved
        if self._format_1 is not None:
            try:
                merges, between = decode_format_1(self._format_1)
            except IndexError as error:
                raise _misfit("a step") from error
            merges, self._format_1 = as_saved(*merges), None
            self._work = self._work._replace(merges=merges, start=merges)
            if self._saver:
                self._saver.distances.inherit(between)
        return self._work.start

    def note_merges(self, merges: Callable[[], Arrays]) -> None:
        """A route reports each of its merges once, children first, be it new or made again."""
        if self._saver:
            self._merges.append(_on_host(merges()))

    def _merges_so_far(self) -> Arrays:
        """The merges to save. Those on disk serve until a resumed call has made more than them."""
        if sum(len(part[0]) for part in self._merges) <= len(self._work.merges[0]):
            return self._work.merges
        self._merges = [tuple(map(np.concatenate, zip(*self._merges, strict=True)))]
        return self._as_saved(*self._merges[0])

    def require(self, fits: bool) -> None:
        if not fits:
            raise _misfit(f"step {self._taken}")

    def recall(self, kind: str) -> Arrays | None:
        """The next step's result, if it is known. The caller must not change it."""
        if self._taken == len(self._steps):
            return None
        entry, self._taken = self._steps[self._taken], self._taken + 1
        self.require(entry.kind == kind)
        return entry.arrays

    def record(self, kind: str, result: Callable[[], Arrays]) -> None:
        """Note the result of a step that was not recalled. Its arrays must not change later."""
        if self._saver:
            self._steps.append(Entry(kind, _on_host(result())))
            self._work, self._taken = self._work._replace(unfinished=None), self._taken + 1

    def step(self, kind: str, compute: Callable[[], Arrays]) -> Arrays:
        """The step's result: on the host if it is recalled, and else as `compute` gives it."""
        if (result := self.recall(kind)) is None:
            result = compute()
            self.record(kind, lambda: result)
        return result

    def unfinished(self, kind: str) -> Arrays | None:
        """The state that was saved midway through the next step, if any. It is given only once."""
        if (entry := self._work.unfinished) is None:
            return None
        self._work = self._work._replace(unfinished=None)
        self.require(entry.kind == kind)
        return entry.arrays

    def may_save(
        self,
        kind: str = "",
        state: Callable[[], Arrays] | None = None,
        distances: Array = (),
        is_last_chance: bool = False,
    ) -> None:
        """Offer a chance to save, midway through a step. A resumed call gets `state` back.

        `distances` is the part of a matrix that has been filled. A last chance is always taken.
        """
        self._ranks.stop_if_one_failed()
        if (saver := self._saver) is None:
            return
        is_asked = bool(saver.signals.heard)
        is_forced = is_asked or is_last_chance
        if not (is_forced or saver.is_due()):
            return
        work, arrays = self._work._replace(steps=self._steps), state() if state else ()
        parts = arrays, work.start, *self._merges, *(entry.arrays for entry in work.steps)
        is_due = saver.is_due(sum(array.nbytes for part in parts for array in part))
        # A file of format 1 must stay until its merges have been read.
        if (is_forced or is_due) and not self._format_1:
            unfinished = Entry(kind, _on_host(arrays)) if state else work.unfinished
            work = work._replace(merges=self._merges_so_far(), unfinished=unfinished)
            saver.save(work, distances)
        if is_asked:
            saver.signals.pass_on()

    def is_worth_saving(self, seconds_a_distance: float) -> bool:
        return self._saver is not None and self._saver.repays(seconds_a_distance)

    def saved_distances(self, between: str) -> Iterator[tuple[slice, Array]]:
        """The saved part of the matrix, in pieces, on every rank. That of another is dropped."""
        saver, ranks = self._saver, self._ranks
        if saver and saver.distances.between != between:
            saver.distances.start_afresh(between)
        for part in row_slices(ranks.of_first(saver.distances.count if saver else 0), 1):
            yield part, ranks.of_first(saver and saver.distances.read(part))

    def result(self, compute: Callable[[], Arrays]) -> Arrays:
        """The finished tree. It replaces all other saved work, so that a rerun returns at once."""
        tree = self._work.tree or compute()
        if self._saver:
            if self._work.tree is None:
                self._saver.save_tree(tree)
            self._saver.signals.pass_on()
        return tree


def _misfit(part: str) -> ValueError:
    return ValueError(
        f"{part} of the checkpoint does not fit this job. The checkpoint was left as it is: "
        "remove its folder to start again"
    )
