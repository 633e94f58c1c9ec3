"""Holding a scheduler's signals until the work is at a point where it can be saved."""

import signal
import threading
from typing import Any, Self

_HELD = [getattr(signal, name) for name in ("SIGTERM", "SIGUSR1") if hasattr(signal, name)]


class HeldSignals:
    """Python lets only the main thread hear signals, so on any other this holds none."""

    def __init__(self) -> None:
        self.heard: list[int] = []
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _HELD:
                before = signal.signal(number, lambda number, _: self.heard.append(number))
                self._before[number] = signal.SIG_DFL if before is None else before
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def pass_on(self) -> None:
        """To the program's own handlers. Without one, SIGTERM ends it and SIGUSR1 does not."""
        while self.heard:
            handler = self._before[number := self.heard.pop(0)]
            if callable(handler):
                handler(number, None)
            elif number == signal.SIGTERM and handler == signal.SIG_DFL:
                raise SystemExit(128 + number)
