"""Holding a scheduler's signals until the work is at a point where it can be saved."""

import signal
from contextlib import ExitStack
from typing import Any, Self

from gpuclust.runtime.signals import handling


class HeldSignals(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.heard: list[int] = []
        self._before: dict[str, Any] = {}

    def __enter__(self) -> Self:
        for name in "SIGTERM", "SIGUSR1":
            self._before[name] = self.enter_context(handling(name, self.heard.append))
        return self

    def pass_on(self) -> None:
        """To the program's own handlers. Without one, SIGTERM ends it and SIGUSR1 does not."""
        while self.heard:
            handler = self._before[signal.Signals(number := self.heard.pop(0)).name]
            if callable(handler):
                handler(number, None)
            elif number == signal.SIGTERM and handler == signal.SIG_DFL:
                raise SystemExit(128 + number)
