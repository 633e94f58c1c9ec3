"""What a job says on standard error: notes, warnings, progress, and what it used."""

import logging
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from gpuclust.cli import one_line

LOG = logging.getLogger("gpuclust")


class _Lines(logging.Handler):
    """Prints the log. Notes wait for the next other record, so that an early error stands alone."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        self._waiting.append(prefix + record.getMessage())
        if hasattr(record, "is_note"):
            return
        with suppress(OSError):  # a log that cannot be written must not cost the result
            while self._waiting:
                print(f"gpuclust: {one_line(self._waiting.pop(0))}", file=sys.stderr, flush=True)


def note(path: Path, remarks: Sequence[str]) -> None:
    for remark in remarks:
        LOG.info("%s: %s", path, remark, extra={"is_note": True})


@contextmanager
def logging_from(level: int) -> Iterator[None]:
    lines, level_before, did_propagate = _Lines(), LOG.level, LOG.propagate
    LOG.addHandler(lines)
    LOG.setLevel(level)
    LOG.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: LOG.warning("%s", message)
            yield
    finally:
        LOG.removeHandler(lines)
        LOG.setLevel(level_before)
        LOG.propagate = did_propagate


def size(count: float) -> str:
    if count < 1e9:
        return f"{max(count / 1e6, 1):.0f} MB"
    return f"{count / 1e9:,.1f} GB" if count < 1e12 else f"{count / 1e12:,.1f} TB"


def peak_memory() -> str:
    if sys.platform == "win32":
        return size(psutil.Process().memory_info().peak_wset)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return size(peak * (1 if sys.platform == "darwin" else 1024))
