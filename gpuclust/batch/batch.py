"""Cutting a long step into tasks, which ranks share, and between which the work can be saved."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

from gpuclust.backend.protocol import Backend, TaskSize
from gpuclust.batch.fingerprint import differences, fingerprint, input_bytes, schedule_tag
from gpuclust.batch.journal import Journal
from gpuclust.batch.ranks import ALONE, Ranks
from gpuclust.batch.saver import Checkpoint, HeldSignals, Saver
from gpuclust.jit.decorators import Array
from gpuclust.metrics.dissimilarities import Given


def even_part(items: Array, index: int, count: int) -> Array:
    """One of `count` runs of about equal length. A checkpoint relies on where they are cut."""
    return items[len(items) * index // count : len(items) * (index + 1) // count]


class Batch(NamedTuple):
    """The MPI ranks and the checkpoint of one call. PLAIN has one rank, and saves nothing."""

    ranks: Ranks
    journal: Journal

    @property
    def cuts_steps(self) -> bool:
        return self.ranks.size > 1 or self.journal.is_saved

    def task_size(self, backend: Backend) -> TaskSize:
        """The smallest that any rank's back end asks for, so that all cut a step alike."""
        return min(self.ranks.exchange(backend.task_size()))

    def pool(self, backend: Backend, rows: Array, columns: Sequence[Array]) -> None:
        """Each rank has written its own `rows` of the `columns`. Copy those to every other rank."""
        if self.ranks.size == 1:
            return
        own = backend.get((rows, *(column.take(rows, axis=0) for column in columns)))
        for rank, passed in enumerate(self.ranks.exchange(own)):
            if rank != self.ranks.rank:
                their_rows, *parts = backend.put(passed)
                for column, part in zip(columns, parts, strict=True):
                    column[their_rows] = part

    def share_of(self, items: Array) -> Array:
        return even_part(items, self.ranks.rank, self.ranks.size)


PLAIN = Batch(ALONE, Journal())


@contextmanager
def open_batch(
    ranks: Ranks, given: Given, checkpoint: Any = None, thresholds: object = None, **options: Any
) -> Iterator[Batch]:
    """`options` are what the result depends on besides `given`, and `thresholds` set the schedule.

    Only rank 0 touches the checkpoint. The others hold signals, so as not to die before it.
    """
    identity = cache(partial(fingerprint, given, **options))  # it reads all the input
    prints = ranks.exchange(identity()) if ranks.size > 1 else []
    for rank, other in enumerate(prints):
        if differing := differences(prints[0], other):
            raise ValueError(
                f"every rank must make the same call, but ranks 0 and {rank} have different "
                f"{differing}"
            )
    if checkpoint is None:
        yield Batch(ranks, Journal(ranks))
        return
    checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
    with HeldSignals() as signals:
        if ranks.rank:
            yield Batch(ranks, Journal(ranks))
            return
        with closing(Saver(checkpoint, identity, input_bytes(given), signals)) as saver:
            yield Batch(ranks, Journal(ranks, saver, schedule_tag(thresholds)))
