"""A checkpoint on disk. docs/batch.md describes the format."""

import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from gpuclust.inputs.table import home_of
from gpuclust.jit.decorators import Array
from gpuclust.runtime.slices import row_slices
from gpuclust.runtime.whole_file import written_whole

FORMAT_VERSION = 2
WORK_FILE, DISTANCES_FILE = "checkpoint.npz", "distances.f64"
# Stands for the schedule of every checkpoint of format 1.
FORMAT_1_TAG = "format 1"
# Saved distances are between rows, or between groups of rows, which depend on the schedule.
BETWEEN_ROWS, BETWEEN_GROUPS = "rows", "groups"
_NO_MERGES = np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0)

type Arrays = tuple[Array, ...]


def between_prepared(count: int) -> str:
    """Labels the saved matrix of prepared rows, of which duplicates may have been left out."""
    return f"{count} prepared rows"


class Entry(NamedTuple):
    kind: str
    arrays: Arrays


class Work(NamedTuple):
    """What a job has achieved. The journal can be replayed only under the schedule that made it."""

    merges: Arrays = _NO_MERGES  # a row of each of two clusters, and the height; children first
    tree: Arrays | None = None  # the result, which replaces all else
    schedule: str = ""  # the tag of the journal's schedule
    start: Arrays = _NO_MERGES  # the merges that it inherited from another, before its first step
    steps: Sequence[Entry] = ()  # the results of its finished steps, in order
    unfinished: Entry | None = None  # how far the next one had come

    @property
    def entries(self) -> list[Entry]:
        return [*self.steps, *filter(None, [self.unfinished])]


class SavedDistances(NamedTuple):
    between: str
    length: int  # how many of the matrix's first entries are in DISTANCES_FILE
    digest: str


class Saved(NamedTuple):
    fingerprint: dict[str, str]
    work: Work
    distances: SavedDistances


def damaged(folder: Path, cause: object) -> ValueError:
    return ValueError(
        f"the checkpoint in {folder} is damaged ({cause}). It was left as it is: "
        "remove that folder to start again"
    )


def _parsed(header: dict[str, Any], arrays: Any) -> Saved:
    def group(name: object, count: int) -> Arrays:
        return tuple(arrays[f"{name}.{k}"] for k in range(count))

    entries = [Entry(kind, group(i, count)) for i, (kind, count) in enumerate(header["entries"])]
    steps, rest = entries[: header["finished"]], entries[header["finished"] :]
    if header["version"] == 1:  # which has only steps. The route later finds their merges
        tree = next((step.arrays for step in steps if step.kind == "tree"), None)
        work = Work(tree=tree, schedule=FORMAT_1_TAG)
        distances = SavedDistances(BETWEEN_ROWS, header["distances"], header["distances_digest"])
    else:
        tree = group("tree", header["tree"]) or None
        work = Work(group("merges", 3), tree, header["schedule"], group("start", 3))
        distances = SavedDistances(**header["distances"])
    work = work._replace(steps=steps, unfinished=rest[0] if rest else None)
    return Saved(header["fingerprint"], work, distances)


def read_work(folder: Path) -> Saved | None:
    if not (path := folder / WORK_FILE).exists():
        return None
    with path.open("rb") as file:
        try:
            # NumPy checks an array's CRC only if it reads as far as the array's end.
            if (name := zipfile.ZipFile(file).testzip()) is not None:
                raise ValueError(f"{name} fails its CRC")
            file.seek(0)
            arrays = np.load(file, allow_pickle=False)
            header = json.loads(arrays["header"].item())
            if (version := header["version"]) in (1, FORMAT_VERSION):
                return _parsed(header, arrays)
        except MemoryError:
            raise
        except Exception as error:  # zipfile's errors on a broken file share no base class
            raise damaged(folder, error) from error
    raise ValueError(
        f"the checkpoint in {folder} has format version {version}, and this gpuclust reads "
        f"versions up to {FORMAT_VERSION}: upgrade gpuclust. The checkpoint was left as it is"
    )


def write_work(folder: Path, saved: Saved) -> None:
    work, tree = saved.work, saved.work.tree or ()
    header = {
        "version": FORMAT_VERSION,
        "fingerprint": saved.fingerprint,
        "tree": len(tree),
        "distances": saved.distances._asdict(),
        "schedule": work.schedule,
        "entries": [(kind, len(arrays)) for kind, arrays in work.entries],
        "finished": len(work.steps),
    }
    groups = {"merges": work.merges, "tree": tree, "start": work.start}
    groups |= {str(i): entry.arrays for i, entry in enumerate(work.entries)}
    arrays = {f"{name}.{k}": a for name, group in groups.items() for k, a in enumerate(group)}
    with written_whole(folder / WORK_FILE) as temporary:
        np.savez(temporary, header=json.dumps(header), **arrays)


class DistancesFile:
    """The first `count` entries of a matrix. Any bytes after them are from an interrupted save."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DISTANCES_FILE
        self.start_afresh(BETWEEN_ROWS)

    def start_afresh(self, between: str) -> None:
        """The file is left as it is, since the checkpoint on disk may still need it."""
        self.between, self.count, self._digest = between, 0, xxhash.xxh3_128()

    def inherit(self, between: str) -> None:
        """Take over the distances of another schedule, unless they depend on it."""
        self.between = between
        if between == BETWEEN_GROUPS:
            self.start_afresh(between)

    @property
    def saved(self) -> SavedDistances:
        return SavedDistances(self.between, self.count, self._digest.hexdigest())

    def verify(self, saved: SavedDistances) -> None:
        if not saved.length:
            return
        if not self.path.exists() or self.path.stat().st_size < 8 * saved.length:
            raise damaged(self.path.parent, f"{DISTANCES_FILE} is missing or cut short")
        self.between, self.count = saved.between, saved.length
        for part in row_slices(self.count, 1):
            self._digest.update(self.read(part))
        if self.saved != saved:
            raise damaged(self.path.parent, f"{DISTANCES_FILE} fails its checksum")

    def read(self, part: slice) -> Array:
        return np.fromfile(self.path, "<f8", part.stop - part.start, offset=8 * part.start)

    def extend_to(self, distances: Array) -> None:
        """Append all the new entries or none, so that a failure does not leave the disk full."""
        if not len(fresh := distances[self.count :]):
            return
        digest = self._digest.copy()
        self.path.touch()
        try:
            with self.path.open("r+b") as file:
                file.truncate(file.seek(8 * self.count))
                for part in row_slices(len(fresh), 1):
                    values = home_of(fresh).get(fresh[part]).astype("<f8", copy=False)
                    file.write(values)
                    digest.update(values)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(self.path, 8 * self.count)
            raise
        self._digest, self.count = digest, len(distances)
