"""When a checkpoint is written: seldom enough to cost little, and at once on a signal."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from time import monotonic
from typing import Any, Self

from gpuclust.batch import checkpoint_files as files
from gpuclust.batch.checkpoint_files import Arrays, DistancesFile, Saved, Work
from gpuclust.batch.claim import Claim
from gpuclust.batch.fingerprint import differences
from gpuclust.jit.decorators import Array
from gpuclust.runtime.signals import handling
from gpuclust.runtime.warn import warn_caller

_log = logging.getLogger("gpuclust")

# Work goes on for this many times as long as a save takes.
_WORK_TO_SAVING = 100
# Distances are saved if they took this many times as long to compute. Each is written only once.
_WORK_TO_DISTANCES = 50
# Saves come after this share of the time so far, within these bounds in seconds.
_SHARE_AT_RISK, _SHORTEST_WAIT, _LONGEST_WAIT = 0.1, 1.0, 600.0
# Bytes a second, assumed for a shared disk, and for the fingerprint.
_WRITING, _HASHING = 2e8, 5e9
_UNNOTICED_SECONDS = 0.005  # a result that is saved this quickly is always saved


@dataclass(frozen=True)
class Checkpoint:
    """Where `linkage` saves its work, and how often. A plain path will do in its place.

    Parameters
    ----------
    folder : path
        It is made if need be, and serves one job. While that runs, another is refused.
    every : float, optional
        Seconds between saves. By default they come after a tenth of the time so far and at least
        every ten minutes, unless that would spend more than 1% of the time on saving.

    Examples
    --------
    >>> import gpuclust, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gpuclust.linkage([[0], [1], [5]], checkpoint=Checkpoint(folder, every=60))
    array([[1., 2., 1.],
           [3., 4., 4.]])
    """

    folder: str | os.PathLike[str]
    every: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.folder, str | os.PathLike):
            raise TypeError(f"checkpoint must be the path of a folder, not {self.folder!r}")
        if not os.fspath(self.folder):
            raise ValueError("checkpoint must be the path of a folder, but it is empty")
        if self.every is not None and not (isinstance(self.every, Real) and self.every >= 0):
            raise ValueError(f"every must be a number of seconds from 0 up, not {self.every!r}")


class HeldSignals(ExitStack):
    """Holds back a job scheduler's signals until the work is at a point where it can be saved."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: list[int] = []
        self._before: dict[str, Any] = {}

    def __enter__(self) -> Self:
        for name in "SIGTERM", "SIGUSR1":
            self._before[name] = self.enter_context(handling(name, self.heard.append))
        return self

    def pass_on(self) -> None:
        """Call the program's own handlers. Without one, SIGTERM exits and SIGUSR1 is ignored."""
        while self.heard:
            handler = self._before[signal.Signals(number := self.heard.pop(0)).name]
            if callable(handler):
                handler(number, None)
            elif number == signal.SIGTERM and handler == signal.SIG_DFL:
                raise SystemExit(128 + number)


class Saver:
    """Rank 0's access to the folder. The fingerprint reads all the input, so it is taken late."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        fingerprint: Callable[[], dict[str, str]],
        input_bytes: int,
        signals: HeldSignals,
    ) -> None:
        self.folder, self._every = Path(checkpoint.folder).absolute(), checkpoint.every
        self._fingerprint, self._hashing = fingerprint, input_bytes / _HASHING
        self.distances, self.signals = DistancesFile(self.folder), signals
        self._started = self._last = monotonic()
        self._writing, self._exists, self._has_room = 0.0, False, True
        self._promised = 0  # how many distances the checkpoint on disk says that there are
        self._claim = Claim(self.folder)

    def close(self) -> None:
        self._claim.release()

    def read(self) -> Work:
        if (saved := files.read_work(self.folder)) is not None:
            if differing := differences(self._fingerprint(), saved.fingerprint):
                raise ValueError(
                    f"the checkpoint in {self.folder} belongs to another job, with different "
                    f"{differing}. It was left as it is: choose another folder, or remove that one"
                )
            self.distances.verify(saved.distances)
            self._hashing, self._exists, self._promised = 0.0, True, saved.distances.length
            _log.info("resuming from the checkpoint in %s", self.folder)
        self._claim.take_over()
        return Work() if saved is None else saved.work

    def _seconds_for(self, nbytes: int) -> float:
        return max(self._writing, nbytes / _WRITING) + self._hashing

    def is_due(self, nbytes: int = 0) -> bool:
        waited = (now := monotonic()) - self._last
        if self._every is not None:
            return waited >= self._every
        wait = min(max(_SHARE_AT_RISK * (now - self._started), _SHORTEST_WAIT), _LONGEST_WAIT)
        return waited >= max(wait, _WORK_TO_SAVING * self._seconds_for(nbytes))

    def repays(self, seconds_a_distance: float) -> bool:
        """Whether distances that take so long to compute are worth the time to write them."""
        return self._every == 0 or seconds_a_distance >= _WORK_TO_DISTANCES * 8 / _WRITING

    def _write(self, fingerprint: dict[str, str], work: Work) -> None:
        files.write_work(self.folder, Saved(fingerprint, work, self.distances.saved))
        self._promised = self.distances.count

    def _extend_distances(self, distances: Array) -> None:
        """After one failure no more distances are saved, which leaves room for the merges."""
        try:
            self.distances.extend_to(distances if self._has_room else ())
        except OSError as error:
            self._has_room = False
            message = f"no more distances are saved in {self.folder} ({error.strerror or error})"
            warn_caller(message, RuntimeWarning)

    def save(self, work: Work, distances: Array = ()) -> bool:
        """`distances` is the start of a matrix. A failed save must not end a job that can go on."""
        fingerprint, self._hashing = self._fingerprint(), 0.0
        try:
            self._claim.require()
            if len(distances) and self._promised > self.distances.count:
                self._write(fingerprint, work)  # before the forgotten distances are overwritten
            self._extend_distances(distances)
            started = monotonic()
            self._write(fingerprint, work)
        except OSError as error:
            message = f"no checkpoint could be saved in {self.folder} ({error.strerror or error})"
            warn_caller(f"{message}. Any earlier one is kept", RuntimeWarning)
            return False
        finally:
            self._last = monotonic()
        self._writing, self._exists = self._last - started, True
        _log.info("saved a checkpoint in %s", self.folder)
        return True

    def save_tree(self, tree: Arrays) -> None:
        """Replace all saved work by the result, unless the call was too quick to repay that."""
        allowed = max((monotonic() - self._started) / _WORK_TO_SAVING, _UNNOTICED_SECONDS)
        is_cheap = self._seconds_for(tree[0].nbytes) <= allowed
        if is_cheap or self.signals.heard or self._exists or self._every is not None:
            self.distances.start_afresh(files.BETWEEN_ROWS)
            if self.save(Work(tree=tree)):
                self.distances.path.unlink(missing_ok=True)
