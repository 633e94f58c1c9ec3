"""The results of a call's costly steps, in order, which is all that a checkpoint holds.

A driver's course depends on exact values alone. So a resumed call simply starts again, takes each
step's result from the journal while there is one, and comes to the same state on any device.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from gpuclust.batch.checkpoint_files import Entry
from gpuclust.batch.ranks import ALONE, Ranks
from gpuclust.batch.saver import Saver
from gpuclust.batch.signals import HeldSignals
from gpuclust.formulas.jit import Array
from gpuclust.inputs.table import home_of
from gpuclust.runtime.slices import row_slices

Arrays: TypeAlias = tuple[Array, ...]
_RESULT = "tree"


def _on_host(kind: str, arrays: Arrays) -> Entry:
    return Entry(kind, tuple(np.array(a) if np.isscalar(a) else home_of(a).get(a) for a in arrays))


class Journal:
    """Every rank replays it, and rank 0 adds to it and saves it. Without a saver it is empty."""

    def __init__(
        self, ranks: Ranks = ALONE, saver: Saver | None = None, signals: HeldSignals | None = None
    ) -> None:
        self._ranks, self._saver, self._signals = ranks, saver, signals or HeldSignals()
        saved = saver.read() if saver else None
        self._steps, self._unfinished = ranks.of_first(saved[1:3] if saved else ([], None))
        self._taken = 0
        self.is_saved = ranks.of_first(saver is not None)

    def recall(self, kind: str) -> Arrays | None:
        """The next step's result, if it is known. The caller must not change it."""
        if self._taken == len(self._steps):
            return None
        entry, self._taken = self._steps[self._taken], self._taken + 1
        self.require(entry.kind == kind)
        return entry.arrays

    def require(self, fits: bool) -> None:
        if not fits:
            raise ValueError(
                f"step {self._taken} of the checkpoint does not fit this job. The checkpoint was "
                "left as it is: remove its folder to start again"
            )

    def record(self, kind: str, result: Callable[[], Arrays]) -> None:
        """After a step that could not be recalled. Its arrays must not change afterwards."""
        if self._saver is not None:
            self._steps.append(_on_host(kind, result()))
            self._taken, self._unfinished = len(self._steps), None

    def step(self, kind: str, compute: Callable[[], Arrays]) -> Arrays:
        """The step's result: on the host if it is recalled, and else as `compute` gives it."""
        if (result := self.recall(kind)) is not None:
            return result
        computed = compute()
        self.record(kind, lambda: computed)
        return computed

    def unfinished(self, kind: str) -> Arrays | None:
        """Once: what was saved of the step that could not be recalled."""
        if self._unfinished is None:
            return None
        entry, self._unfinished = self._unfinished, None
        self.require(entry.kind == kind)
        return entry.arrays

    def may_save(self, kind: str = "", state: Callable[[], Arrays] | None = None) -> None:
        """Call this often within a step. `state` gives what `unfinished` will."""
        self._save_if_due(kind, state, ())

    def may_save_distances(self, distances: Array, seconds_an_entry: float) -> None:
        """As `may_save`, while the call's one matrix is filled: `distances` is its start."""
        self._save_if_due("", None, distances if self._repays(seconds_an_entry) else ())

    def keep_distances(self, distances: Array, seconds_an_entry: float) -> None:
        """The last chance to save the whole matrix, since merging overwrites it."""
        saver = self._saver
        if saver and self._repays(seconds_an_entry) and saver.distances.count < len(distances):
            saver.save(self._steps, self._unfinished, distances)

    def _repays(self, seconds_an_entry: float) -> bool:
        return self._saver is not None and self._saver.repays(8, seconds_an_entry)

    def saved_distances(self) -> Iterator[tuple[slice, Array]]:
        """The start of the matrix, in parts, on every rank."""
        saver, ranks = self._saver, self._ranks
        for part in row_slices(ranks.of_first(saver.distances.count if saver else 0), 1):
            yield part, ranks.of_first(saver and saver.distances.read(part))

    def _save_if_due(self, kind: str, state: Callable[[], Arrays] | None, distances: Array) -> None:
        self._ranks.stop_if_one_failed()
        saver, is_asked = self._saver, bool(self._signals.heard)
        if saver is None or not (is_asked or saver.is_due()):
            return
        arrays = state() if state else ()
        held = [*arrays, *(array for entry in self._steps for array in entry.arrays)]
        if is_asked or saver.is_due(sum(array.nbytes for array in held)):
            saver.save(
                self._steps, _on_host(kind, arrays) if state else self._unfinished, distances
            )
        if is_asked:
            self._signals.pass_on()

    def result(self, compute: Callable[[], Arrays]) -> Arrays:
        """The call's result. It replaces the steps, so that a finished job is not done again."""
        if self._steps and self._steps[0].kind == _RESULT:
            result = self._steps[0].arrays
        else:
            result = compute()
            if self._saver is not None:
                self._saver.save_result(_on_host(_RESULT, result), bool(self._signals.heard))
        if self._saver is not None:
            self._signals.pass_on()
        return result
