"""Keeping a checkpoint's folder to one job at a time.

Each job locks an empty file of its own there. The system frees a lock when its process dies, so a
file that is not locked was left by a killed job, and the next one removes it. Where locks do not
work, or do not reach other nodes, that removes a live job's file, and so tells it to stop saving.
"""

import secrets
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX = ".running-"


def _lock(file: BinaryIO, is_own: bool) -> bool:
    """False only if another job holds it."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, (fcntl.LOCK_EX if is_own else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True


def _is_locked(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # its job may just have ended
        return not _lock(file, is_own=False)
    return False


class Claim:
    """Makes the folder. One that cannot be written to fails now, and not at the first save."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / (_PREFIX + secrets.token_hex(8))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("xb")
        except OSError as error:
            verb = "write to" if folder.is_dir() else "make"
            raise ValueError(
                f"cannot {verb} the checkpoint folder {folder}: {error.strerror}"
            ) from error
        if not _lock(self._file, is_own=True) or any(map(_is_locked, self._others())):
            self.release()
            raise ValueError(
                f"the checkpoint folder {folder} is in use by a job that is still running. It was "
                "left as it is: wait for that job to end, or choose another folder"
            )

    def _others(self) -> set[Path]:
        return set(self._path.parent.glob(f"{_PREFIX}*")) - {self._path}

    def take_over(self) -> None:
        """From earlier jobs. Call it once the checkpoint is known to be this job's."""
        for path in self._others():
            with suppress(OSError):
                path.unlink()

    def require(self) -> None:
        """Before each save."""
        if not self._path.exists():
            raise OSError("a later job has taken the folder over, or it was removed")

    def release(self) -> None:
        self._file.close()
        with suppress(OSError):
            self._path.unlink()
