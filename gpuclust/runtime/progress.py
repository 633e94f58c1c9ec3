"""A progress bar that costs nothing until a call turns out to be long."""

import sys
import time
from typing import Any, Self

_DELAY_SECONDS = 2.0


def _is_watched() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, ValueError):  # standard error is gone, closed, or not quite a file
        return False


class Progress:
    """Counts work done. `show` is the user's `progress` argument; use it in a `with` block."""

    def __init__(self, show: bool | None, label: str = "", total: int = 0, unit: str = "") -> None:
        if show is not None and not isinstance(show, bool):
            raise TypeError(f"progress must be None, True or False, not {show!r}")
        self._show, self._label, self._total, self._unit = show, label, total, unit
        self._due = time.monotonic() + (0.0 if show else _DELAY_SECONDS)
        self._done = 0
        self._bar: Any = None
        self._parent: Progress | None = None

    def part(self, label: str, total: int, unit: str) -> "Progress":
        """A second bar for one step of the work, shown only if that step is long by itself."""
        part = Progress(self._show, label, total, unit)
        part._due, part._parent = time.monotonic() + _DELAY_SECONDS, self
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
            unit=f" {self._unit}",
            unit_scale=True,
            miniters=0,
            leave=self._parent is None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
