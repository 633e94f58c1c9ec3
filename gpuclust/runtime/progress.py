"""Progress that costs nothing until a call turns out to be long.

A terminal gets a bar. Elsewhere the logger "gpuclust" gets a line now and then, if it takes INFO.
"""

import logging
import math
import sys
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, Self

DELAY_SECONDS = 2.0
# The wait for the next line is a share of the time so far, so a job of days has a short log.
SHORTEST_WAIT, _WAIT_SHARE, _LONGEST_WAIT = 10.0, 0.25, 600.0
_LOG = logging.getLogger("gpuclust")

is_silenced = ContextVar("is_silenced", default=False)  # within a call with progress=False


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def _is_watched() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, ValueError):  # standard error is gone, closed, or not quite a file
        return False


class Notice:
    """Says why the user waits, once its `with` blocks in close succession have taken that long."""

    def __init__(self, text: str, after_seconds: float) -> None:
        self._text, self._delay = text, after_seconds
        self._due, self._last_ended = math.inf, -math.inf
        self._timer: threading.Timer | None = None

    def _say(self) -> None:
        self._due = math.inf
        if _is_watched():
            print(f"gpuclust: {self._text}", file=sys.stderr, flush=True)
        else:
            _LOG.info("%s", self._text)

    def __enter__(self) -> None:
        now = time.monotonic()
        pause = now - self._last_ended
        self._due = self._due + pause if pause < SHORTEST_WAIT else now + self._delay
        if self._due < math.inf and not is_silenced.get():
            self._timer = threading.Timer(self._due - now, self._say)
            with suppress(RuntimeError):  # the interpreter is shutting down
                self._timer.start()

    def __exit__(self, *exception: object) -> None:
        self._last_ended = time.monotonic()
        if self._timer is not None:
            self._timer.cancel()


class Progress:
    """Counts work done. `show` is the user's `progress` argument; use it in a `with` block."""

    def __init__(self, show: bool | None, label: str = "", total: int = 0, unit: str = "") -> None:
        if show is not None and not isinstance(show, bool):
            raise TypeError(f"progress must be None, True or False, not {show!r}")
        self._show, self._label, self._total, self.unit = show, label, total, unit
        self._started = time.monotonic()
        self._due = self._started + (0.0 if show else DELAY_SECONDS)
        self._done = 0
        self._first_line: tuple[float, int] | None = None  # its time, and what was done by then
        self._bar: Any = None
        self._parent: Progress | None = None
        self._step: Progress | None = None  # the part that is running
        self._ended: threading.Event | None = None  # set to stop the lines

    def part(self, label: str, total: int, unit: str) -> "Progress":
        """A second bar for one step of the work, shown only if that step is long by itself."""
        part = Progress(self._show, label, total, unit)
        part._due, part._parent = time.monotonic() + DELAY_SECONDS, self
        return part

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._parent is not None:
            self._parent.advance(0)
        if self._bar is not None:
            self._bar.update(amount)
        elif self._show is not False and time.monotonic() >= self._due:
            self._open()

    def _open(self) -> None:
        if not (self._show or _is_watched()):
            self._show = False
            return
        from tqdm.auto import tqdm

        self._bar = tqdm(
            desc=self._label,
            total=self._total,
            initial=self._done,
            unit=f" {self.unit}",
            unit_scale=True,
            miniters=0,
            leave=self._parent is None,
        )

    def line(self) -> str:
        """How far the work and its running step are, and the time left at their pace.

        The pace is taken from the first line on, since a resumed call starts with a leap.
        """
        now, done, total, step = time.monotonic(), self._done, self._total, self._step
        since, before = self._first_line or (self._started, 0)
        self._first_line = self._first_line or (now, done)
        text = f"{done:,} {self.unit}"
        if total:
            text = f"{min(100 * done // total, 100)}%, {done:,} of {total:,} {self.unit}"
        text = f"{self._label}: {text} after {duration(now - self._started)}"
        if before < done < total:
            text += f", about {duration((now - since) * (total - done) / (done - before))} left"
        return text if step is None else f"{text}; {step.line()}"

    def _log_until(self, ended: threading.Event) -> None:
        """On a thread of its own, so that lines also come from steps that count nothing."""
        waited, wait = 0.0, SHORTEST_WAIT
        while not ended.wait(wait):
            _LOG.info("%s", self.line())
            waited += wait
            wait = min(max(_WAIT_SHARE * waited, SHORTEST_WAIT), _LONGEST_WAIT)

    def __enter__(self) -> Self:
        self._was_silenced = is_silenced.get()
        is_silenced.set(self._show is False)
        if self._parent is not None:
            self._parent._step = self
        elif self._show is None and _LOG.isEnabledFor(logging.INFO) and not _is_watched():
            self._ended = threading.Event()
            threading.Thread(target=self._log_until, args=[self._ended], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        is_silenced.set(self._was_silenced)
        if self._parent is not None:
            self._parent._step = None
        if self._ended is not None:
            self._ended.set()
        if self._bar is not None:
            self._bar.close()
