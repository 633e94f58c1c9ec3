"""A checkpoint on disk. docs/batch.md describes the format."""

import json
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from gpuclust.formulas.jit import Array
from gpuclust.inputs.table import home_of
from gpuclust.runtime.slices import row_slices
from gpuclust.runtime.whole_file import written_whole

FORMAT_VERSION = 1
STEPS_FILE, DISTANCES_FILE = "checkpoint.npz", "distances.f64"


class Entry(NamedTuple):
    kind: str
    arrays: tuple[Array, ...]


class Saved(NamedTuple):
    fingerprint: dict[str, str]
    steps: list[Entry]  # the results of the finished steps, in order
    unfinished: Entry | None  # how far the next one had come
    distances: int  # how many of the matrix's first entries are in DISTANCES_FILE
    distances_digest: str


def damaged(folder: Path, cause: object) -> ValueError:
    return ValueError(
        f"the checkpoint in {folder} is damaged ({cause}). It was left as it is: "
        "remove that folder to start again"
    )


def read_steps(folder: Path) -> Saved | None:
    if not (path := folder / STEPS_FILE).exists():
        return None
    with path.open("rb") as file:
        try:
            # NumPy checks an array's CRC only if it reads as far as the array's end.
            if (name := zipfile.ZipFile(file).testzip()) is not None:
                raise ValueError(f"{name} fails its CRC")
            file.seek(0)
            arrays = np.load(file, allow_pickle=False)
            header = json.loads(arrays["header"].item())
            if (version := header["version"]) == FORMAT_VERSION:
                entries = [
                    Entry(kind, tuple(arrays[f"{i}.{k}"] for k in range(count)))
                    for i, (kind, count) in enumerate(header["entries"])
                ]
                steps = header["finished"]
                unfinished = entries[steps] if entries[steps:] else None
                distances = header["distances"], header["distances_digest"]
                return Saved(header["fingerprint"], entries[:steps], unfinished, *distances)
        except MemoryError:
            raise
        except Exception as error:  # zipfile's errors on a broken file share no base class
            raise damaged(folder, error) from error
    raise ValueError(
        f"the checkpoint in {folder} has format version {version}, and this gpuclust reads "
        f"version {FORMAT_VERSION}: upgrade gpuclust. The checkpoint was left as it is"
    )


def write_steps(folder: Path, saved: Saved) -> None:
    entries = [*saved.steps, *filter(None, [saved.unfinished])]
    header = {
        "version": FORMAT_VERSION,
        "fingerprint": saved.fingerprint,
        "entries": [(kind, len(arrays)) for kind, arrays in entries],
        "finished": len(saved.steps),
        "distances": saved.distances,
        "distances_digest": saved.distances_digest,
    }
    arrays = {f"{i}.{k}": a for i, entry in enumerate(entries) for k, a in enumerate(entry.arrays)}
    with written_whole(folder / STEPS_FILE) as temporary:
        np.savez(temporary, header=json.dumps(header), **arrays)


class DistancesFile:
    """The start of a matrix, which only grows. What lies past `count` is from a broken save."""

    def __init__(self, folder: Path) -> None:
        self._path, self._digest, self.count = folder / DISTANCES_FILE, xxhash.xxh3_128(), 0

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    def verify(self, saved: Saved) -> None:
        if not saved.distances:
            return
        if not self._path.exists() or self._path.stat().st_size < 8 * saved.distances:
            raise damaged(self._path.parent, f"{DISTANCES_FILE} is missing or cut short")
        self.count = saved.distances
        for part in row_slices(self.count, 1):
            self._digest.update(self.read(part))
        if self.digest != saved.distances_digest:
            raise damaged(self._path.parent, f"{DISTANCES_FILE} fails its checksum")

    def read(self, part: slice) -> Array:
        return np.fromfile(self._path, "<f8", part.stop - part.start, offset=8 * part.start)

    def extend_to(self, distances: Array) -> None:
        """All of the new entries or none, since half of them would leave the disk full."""
        if not len(fresh := distances[self.count :]):
            return
        digest = self._digest.copy()
        self._path.touch()
        try:
            with self._path.open("r+b") as file:
                file.seek(8 * self.count)
                for part in row_slices(len(fresh), 1):
                    values = home_of(fresh).get(fresh[part]).astype("<f8", copy=False)
                    file.write(values)
                    digest.update(values)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            os.truncate(self._path, 8 * self.count)
            raise
        self._digest, self.count = digest, len(distances)

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
